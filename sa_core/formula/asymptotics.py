"""Asymptotic analysis of a formula in the step number k, as k tends to infinity."""

import math
from typing import NamedTuple

import numpy as np

from sa_core.formula.derivative import simplify_expression
from sa_core.formula.expression import (
    COMPARISON_OPERATORS,
    FORMULA_FUNCTIONS,
    CallNode,
    Expression,
    NumberNode,
    build_call,
)

# An order is (r, p, q) in e^(r k) k^p (ln k)^q, so orders compare lexicographically.
CONSTANT_ORDER = (0.0, 0.0, 0.0)  # the growth order of a formula that neither grows nor decays
_LINEAR_ORDER = (0, 1, 0)
_LOGARITHMIC_ORDER = (0, 0, 1)
_SUMMABILITY_BOUNDARY = (0, -1, -1)  # 1/(k ln k); the sum converges for every lower order
_EXPONENT_DECIMALS = 12  # so that 1/3 + 2/3 equals 1
_CANCELLATION_TOLERANCE = 1e-12
_INCREASING_FUNCTIONS = {"tanh", "atan", "exp", "sinh"}
_IDENTITY_NEAR_ZERO_FUNCTIONS = {"sin", "tan", "asin", "atan", "sinh", "tanh"}
_ROOT_EXPONENTS = {"sqrt": 1 / 2, "cbrt": 1 / 3}


class AsymptoticGrowth(NamedTuple):
    """For large k, the formula divided by e^(r k) k^p (ln k)^q lies in [`low`, `high`].

    If r is nonzero, only r is reliable.
    """

    low: float
    high: float
    order: tuple[float, ...] = CONSTANT_ORDER  # r, p and q

    def is_summable(self, power: int = 1) -> bool | None:
        """Return whether the sum over k of formula^`power` converges, or None if unknown."""
        if tuple(power * exponent for exponent in self.order) < _SUMMABILITY_BOUNDARY:
            return True
        return False if self.low > 0 else None

    def to_power_law(self) -> tuple[float, float] | None:
        """Return (c, p) if the formula is asymptotic to c / k^p with c > 0, else None."""
        rate, power, log_power = self.order
        if rate == log_power == 0 and 0 < self.low == self.high:
            return self.low, 0.0 - power
        return None


class _UnknownGrowthError(ArithmeticError):
    pass


def analyze_growth(expression: Expression) -> AsymptoticGrowth | None:
    """Return the growth of `expression` in its only variable, or None if it cannot be derived."""
    try:
        with np.errstate(all="raise"):
            return _derive_growth(simplify_expression(expression))
    except ArithmeticError:
        return None


def _derive_growth(node: Expression) -> AsymptoticGrowth:
    """Return the growth of `node` for large k, or raise `ArithmeticError` if it is unknown."""
    match node:
        case NumberNode(value):
            return AsymptoticGrowth(value, value)
        case CallNode("-", (left, right)):
            return _derive_growth(build_call("+", left, build_call("negative", right)))
        case CallNode("negative", (argument,)):
            return _derive_growth(build_call("*", NumberNode(-1), argument))
        case CallNode("/", (numerator, denominator)):
            reciprocal = _raise_to_power(_derive_growth(denominator), -1)
            return _multiply_growths(_derive_growth(numerator), reciprocal)
        case CallNode("^", (base, NumberNode(power))):
            return _raise_to_power(_derive_growth(base), power)
        case CallNode("^", (base, exponent)):
            logarithm = build_call("*", exponent, build_call("log", base))
            return _derive_growth(build_call("exp", logarithm))
        case CallNode("log2" | "log10" as name, (argument,)):
            log_base = NumberNode(math.log(float(name.removeprefix("log"))))
            return _derive_growth(build_call("/", build_call("log", argument), log_base))
        case CallNode("*", (left, right)):
            return _multiply_growths(_derive_growth(left), _derive_growth(right))
        case CallNode("if", (condition, true_branch, false_branch)):
            bounds = _derive_growth(condition)[:2]
            low_branch, high_branch = (true_branch if bound else false_branch for bound in bounds)
            if low_branch == high_branch:
                return _derive_growth(low_branch)
            return _merge_branches(_derive_growth(low_branch), _derive_growth(high_branch))
        case CallNode("==", (left, right)):
            return _derive_growth(build_call("not", build_call("!=", left, right)))
        case CallNode("!=", arguments):
            return _derive_growth(build_call("or", *(CallNode(name, arguments) for name in "<>")))
        case CallNode("not", (argument,)):
            low, high = _derive_growth(argument)[:2]
            return AsymptoticGrowth(1 - high, 1 - low)
        case CallNode("and" | "or" as name, (left, right)):
            first, second = _derive_growth(left), _derive_growth(right)
            combine = min if name == "and" else max
            return AsymptoticGrowth(
                combine(first.low, second.low), combine(first.high, second.high)
            )
        case CallNode(name, (left, right)) if name in COMPARISON_OPERATORS:
            operands = (left, right) if ">" in name else (right, left)
            difference = _derive_growth(build_call("-", *operands))
            return AsymptoticGrowth(float(difference.low > 0), float(not difference.high < 0))
        case CallNode("mod", (_, NumberNode(period))):
            return _enclose_values([0.0, period])
        case CallNode("mod"):
            raise _UnknownGrowthError
        case CallNode(name, (left, right)):
            return _apply_binary_function(name, _derive_growth(left), _derive_growth(right))
        case CallNode(name, (argument,)):
            return _apply_unary_function(name, _derive_growth(argument))
    return AsymptoticGrowth(1, 1, _LINEAR_ORDER)  # the variable k


def _enclose_values(
    coefficients: list[float], order: tuple[float, ...] = CONSTANT_ORDER
) -> AsymptoticGrowth:
    """Return the growth of `order` whose bounds are the extrema of `coefficients`."""
    rounded_order = tuple(round(exponent, _EXPONENT_DECIMALS) for exponent in order)
    return AsymptoticGrowth(min(coefficients), max(coefficients), rounded_order)


def _merge_branches(first: AsymptoticGrowth, second: AsymptoticGrowth) -> AsymptoticGrowth:
    if first.order != second.order:
        raise _UnknownGrowthError
    return _enclose_values([first.low, first.high, second.low, second.high], first.order)


def _multiply_growths(left: AsymptoticGrowth, right: AsymptoticGrowth) -> AsymptoticGrowth:
    product = _enclose_values(
        [x * y for x in (left.low, left.high) for y in (right.low, right.high)],
        tuple(x + y for x, y in zip(left.order, right.order, strict=True)),
    )
    if left.order[0] and not product.order[0]:  # the exponential rates cancel
        raise _UnknownGrowthError
    return product


def _raise_to_power(base: AsymptoticGrowth, power: float) -> AsymptoticGrowth:
    if not (base.low > 0 or (base.low == 0 and power > 0)):
        raise _UnknownGrowthError
    order = tuple(exponent * power for exponent in base.order)
    return _enclose_values([base.low**power, base.high**power], order)


def _apply_binary_function(
    name: str, left: AsymptoticGrowth, right: AsymptoticGrowth
) -> AsymptoticGrowth:
    """Derive the growth of a call to `name`, which is "+", "min" or "max"."""
    lower_order, higher_order = sorted((left, right), key=lambda growth: growth.order)
    if name != "+" and not (lower_order.low > 0 and higher_order.low > 0):
        raise _UnknownGrowthError
    if (
        lower_order.order[0] == higher_order.order[0] != 0
        and not lower_order.low * higher_order.low > 0
    ):
        raise _UnknownGrowthError
    if lower_order.order != higher_order.order:
        return lower_order if name == "min" else higher_order
    low, high = FORMULA_FUNCTIONS[name].implementation(lower_order[:2], higher_order[:2])
    if abs(high) + abs(low) < _CANCELLATION_TOLERANCE * abs(higher_order.high):
        return AsymptoticGrowth(0, 0, higher_order.order)
    return AsymptoticGrowth(low, high, higher_order.order)


def _apply_unary_function(name: str, argument: AsymptoticGrowth) -> AsymptoticGrowth:
    low, high, order = argument
    has_constant_sign = low > 0 or high < 0
    tends_to_infinity = order > CONSTANT_ORDER and has_constant_sign
    tends_to_zero = order < CONSTANT_ORDER
    if name in _ROOT_EXPONENTS:
        return _raise_to_power(argument, _ROOT_EXPONENTS[name])
    if name == "abs":
        magnitudes = [abs(low), abs(high)]
        return _enclose_values(magnitudes if has_constant_sign else [*magnitudes, 0.0], order)
    if name == "log" and low > 0:
        rate, power, log_power = order
        if rate:
            return AsymptoticGrowth(rate, rate, _LINEAR_ORDER)
        if power:
            return AsymptoticGrowth(power, power, _LOGARITHMIC_ORDER)
        if not log_power:
            return AsymptoticGrowth(math.log(low), math.log(high))
    if tends_to_zero and name in _IDENTITY_NEAR_ZERO_FUNCTIONS:
        return argument
    if tends_to_zero and name in ("exp", "cos", "cosh"):
        return AsymptoticGrowth(1, 1)
    if name in ("sin", "cos"):
        return AsymptoticGrowth(-1, 1)
    if order == CONSTANT_ORDER and name in _INCREASING_FUNCTIONS:
        return _enclose_values(FORMULA_FUNCTIONS[name].implementation([low, high]).tolist())
    if tends_to_infinity and name in ("floor", "ceil"):
        return argument
    if tends_to_infinity and name in ("tanh", "atan"):
        return _enclose_values([float(FORMULA_FUNCTIONS[name].implementation(low * math.inf))])
    if name == "exp" and order == _LINEAR_ORDER and low == high != 0:
        return AsymptoticGrowth(1, 1, (low, 0, 0))
    raise _UnknownGrowthError
