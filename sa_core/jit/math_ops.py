"""Mathematical primitives on scalar and vector tracers."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sa_core.jit.buffers import allocate_buffer
from sa_core.jit.control_flow import (
    MutableScalar,
    emit_with_builder,
    masked_if,
    memoize_last,
    open_preheader,
    range_loop,
)
from sa_core.jit.scalar import ScalarOperand, ScalarTracer, call_libm, emit_select, get_vector_width
from sa_core.jit.vector import Operand, VectorTracer, map_elementwise

# Each emits a call to the C function on one scalar operand.
exp = partial(call_libm, "exp")
log = partial(call_libm, "log")
sqrt = partial(call_libm, "sqrt")

_ANCHOR_INTERVAL = 32  # steps between calls to `pow` in `emit_step_power`
_MIN_SERIES_STEP = 2**13
_MAX_SERIES_POWER = 4
_SERIES_DEGREE = 7


def where(condition: ScalarTracer | VectorTracer, if_true: Operand, if_false: Operand) -> Any:
    """Emit an elementwise select: `if_true` where `condition` holds, else `if_false`."""
    return map_elementwise(emit_select, condition, if_true, if_false)


def minimum(candidate: Operand, current: Operand) -> Any:
    """Emit the elementwise minimum, which is `current` where either operand is NaN."""
    return map_elementwise(lambda u, v: _select_extremum(u < v, u, v), candidate, current)


def maximum(candidate: Operand, current: Operand) -> Any:
    """Emit the elementwise maximum, which is `current` where either operand is NaN."""
    return map_elementwise(lambda u, v: _select_extremum(u > v, u, v), candidate, current)


def _select_extremum(
    condition: ScalarTracer, candidate: ScalarOperand, current: ScalarOperand
) -> ScalarTracer:
    """Emit `candidate` where `condition` holds, else `current`.

    Adding 0 keeps LLVM from using a masked store, which is very slow on AMD.
    """
    choice = emit_select(condition, candidate, current)
    return choice + 0 if get_vector_width(choice.ir_value) > 1 else choice


def clip(w: Operand, low: Operand, high: Operand) -> Any:
    """Emit an elementwise clamp of `w` to [`low`, `high`]. NaN in `w` is preserved."""
    return minimum(high, maximum(low, w))


def emit_step_power(k: ScalarTracer, offset: ScalarOperand, power: ScalarOperand) -> ScalarTracer:
    """Emit (k + offset)^power for the step index `k`. All arguments are uniform.

    A call to `pow` costs more than the rest of a step. For large `k`, it is therefore made only at
    an anchor step shortly before `k`, and the cached result is scaled by a binomial series.
    """
    power = ScalarTracer.from_value(power)
    result = MutableScalar(k + offset, 1)
    with masked_if(~power.equals(1)):
        rounded_k = call_libm("floor", k * (1 / _ANCHOR_INTERVAL)) * _ANCHOR_INTERVAL
        is_positive = power > 0
        needs_direct_call = (k < _MIN_SERIES_STEP) | (power > _MAX_SERIES_POWER)
        anchor = emit_select(is_positive, emit_select(needs_direct_call, k, rounded_k), 1)
        x = (k - anchor) / (anchor + offset)
        # Horner form of (1 + x)^power, accurate to rounding error because x < 2⁻⁸.
        series = ScalarTracer.from_value(1.0)
        for n in range(_SERIES_DEGREE, 0, -1):
            series = 1 + x * ((power - (n - 1)) / n) * series
        series = emit_select(power > 0, series, 1.0)
        result.value = memoize_last(anchor, lambda: (anchor + offset) ** power) * series
    return result.value


def broadcast(operand: Operand, length: int) -> VectorTracer:
    """Repeat a scalar `operand` as a lazy vector of `length`; return a vector unchanged."""
    if isinstance(operand, VectorTracer):
        return operand
    return VectorTracer(
        length, lambda vector_slice: ScalarTracer.from_value(operand, vector_slice.width)
    )


def emit_mean(term_count: ScalarOperand, emit_term: Callable[[], Any]) -> Any:
    """Emit a loop that averages `term_count` evaluations of a term, and return the mean.

    Args:
        term_count: Uniform integer, at least 1.
        emit_term: Emits one evaluation, as a scalar or vector tracer.
    """
    with open_preheader() as preheader_builder:
        for _index in range_loop(term_count):
            term = emit_term()
            total = allocate_buffer(len(term) if isinstance(term, VectorTracer) else 1)
            total.assign(total + term)
        with emit_with_builder(preheader_builder):
            total.assign(-0.0)  # the identity of addition; 0.0 + -0.0 would change the sign
    return total / term_count if isinstance(term, VectorTracer) else total.value / term_count
