"""Root finding in one variable: a cached global scan, extended by a dense scan around the start.

Roots are stored as closed intervals in an array of shape (root_count, 2), in ascending order.
The two endpoints of an isolated root are equal.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sa_core.common.array_types import FloatArray
from sa_core.common.cancellation import check_cancellation
from sa_core.formula.derivative import compute_derivative, simplify_expression
from sa_core.formula.expression import (
    DISCONTINUOUS_FUNCTIONS,
    CallNode,
    Expression,
    build_call,
    estimate_evaluation_cost,
    evaluate_expression,
    evaluate_expressions,
    list_subexpressions,
)
from sa_core.formula.solvers.error_bounds import evaluate_with_error_bounds

_BoolArray = NDArray[np.bool_]
_DENSE_GRID = np.sinh(np.linspace(0, np.arcsinh(1e6), 20_000))  # neighbors differ by 0.07%
_NONNEGATIVE_GRID = np.unique(
    [*_DENSE_GRID, *np.geomspace(1e-300, 1e300, 2401), *np.geomspace(1e-15, 1e15, 2000)]
)
_GLOBAL_GRID = np.concatenate([-_NONNEGATIVE_GRID[:0:-1], _NONNEGATIVE_GRID])
_LOCAL_OFFSETS = np.geomspace(1e-15, 10, 1500)  # relative to the magnitude of the center
_PROBE_OFFSETS = np.geomspace(5e-16, 0.2, 16)  # relative to the magnitude of the candidate
_PROBE_OFFSETS_AT_ZERO = np.geomspace(1e-27, 1e9, len(_PROBE_OFFSETS))
_OUTWARD_SIGNS = np.array([-1, 1])
# This fraction is irrational, so it never lands on a root between two evenly spaced roots.
_GOLDEN_SECTION = (3 - 5**0.5) / 2

_OPERATION_BUDGET = 100_000  # candidates in one scan times the evaluation cost
_MIN_CANDIDATE_LIMIT = 30
_MAX_ROUNDS = 3
_MAX_REFINED_ROOTS = 6  # per round
_MANY_ROOTS_THRESHOLD = 100
_NEAR_ZERO_RADIUS = 1e-3
_UNDERFLOW_THRESHOLD = 1e-290
_SIGNIFICANCE_FACTOR = 4  # a value is nonzero if it exceeds this multiple of its error bound
_MIN_MARGIN = 1e-14
# Relative tolerances.
_MERGE_TOLERANCE = 2e-15
_ENDPOINT_TOLERANCE = 1e-14
_MIN_INTERVAL_WIDTH = 1e-13
_BRANCH_PROBE_OFFSET = 1e-9

_MAX_REFINEMENT_ITERATIONS = 100
# With these tolerances, refinement ends at an exact zero or at two adjacent floats.
_REFINEMENT_TOLERANCES = {"xrtol": 1.000001 * np.finfo(float).eps, "xatol": 1e-323, "fatol": 0.0}


@lru_cache(maxsize=64)
def find_roots(expression: Expression, variable: str, start: float) -> FloatArray:
    """Find the roots of `expression`. Poles and intervals of underflow are not roots.

    Args:
        variable: The name of the unknown.
        start: The point around which the search is densest.

    Returns:
        Ascending intervals, shape (root_count, 2).
    """
    search, known_roots = _run_global_search(expression, variable)
    with np.errstate(all="ignore"):
        grid = _build_local_grid(np.array([start]), _LOCAL_OFFSETS)
        return search.extend_roots(known_roots, grid, start)


@lru_cache(maxsize=64)
def _run_global_search(expression: Expression, variable: str) -> tuple[_RootSearch, FloatArray]:
    search = _RootSearch(simplify_expression(expression), variable)
    with np.errstate(all="ignore"):
        roots = search.extend_roots(np.empty((0, 2)), _GLOBAL_GRID, 0.0)
    # Beyond the dense grid, the scan undersamples an oscillating function.
    is_in_dense_grid = np.abs(roots).min(axis=1) <= _DENSE_GRID[-1]
    if is_in_dense_grid.sum() > _MANY_ROOTS_THRESHOLD:
        roots = roots[is_in_dense_grid]
    return search, roots


def _build_local_grid(centers: FloatArray, relative_offsets: FloatArray) -> FloatArray:
    offsets = np.concatenate([-relative_offsets, [0], relative_offsets])
    points = centers[:, None] + np.where(centers, np.abs(centers), 1)[:, None] * offsets
    return np.unique(points[np.isfinite(points)])


def _compute_margins(intervals: FloatArray, relative_size: float) -> FloatArray:
    """Return a small outward offset for each endpoint of `intervals`."""
    return np.asarray((relative_size * np.abs(intervals) + _MIN_MARGIN) * _OUTWARD_SIGNS)


def _overlaps_roots(roots: FloatArray, low: FloatArray, high: FloatArray) -> _BoolArray:
    """Return a mask of the intervals [`low`, `high`] that intersect an interval in `roots`."""
    next_root_starts = np.append(roots[:, 0], np.inf)[np.searchsorted(roots[:, 1], low)]
    return np.asarray(next_root_starts <= high)


def _refine_brackets(
    function: Callable[..., FloatArray], low: FloatArray, high: FloatArray, *arguments: FloatArray
) -> Any:
    """Narrow each sign change of `function(x, *arguments)` and return SciPy's result object."""
    from scipy.optimize.elementwise import find_root  # deferred: slow to import

    # With a `callback`, SciPy would build a result object in every iteration.
    def evaluate_cancellably(*values: FloatArray) -> FloatArray:
        check_cancellation()
        return function(*values)

    return find_root(
        evaluate_cancellably,
        (low, high),
        args=arguments,
        tolerances=_REFINEMENT_TOLERANCES,
        maxiter=_MAX_REFINEMENT_ITERATIONS,
    )


def _find_boundaries(
    predicate: Callable[[FloatArray], _BoolArray],
    inner_points: FloatArray,
    outer_points: FloatArray,
) -> FloatArray:
    """Return the last point where `predicate` holds, from each inner to its outer point.

    `inner_points`, `outer_points` and the result have the same shape.
    """
    if not inner_points.size:
        return inner_points
    result = _refine_brackets(
        lambda x: np.where(predicate(x), 1.0, -1.0),
        np.minimum(inner_points, outer_points),
        np.maximum(inner_points, outer_points),
    )
    return np.asarray(np.where(result.f_bracket[0] > 0, result.bracket[0], result.bracket[1]))


class _RootSearch:
    """The search for the roots of one expression g. An expensive g gets fewer candidates."""

    def __init__(self, expression: Expression, variable: str) -> None:
        self._expression = expression
        self._variable = variable
        self._derivative = compute_derivative(expression, variable)
        self._candidate_limit = max(
            _OPERATION_BUDGET // estimate_evaluation_cost(expression), _MIN_CANDIDATE_LIMIT
        )
        self._branch_selectors = tuple(
            filter(None, map(_build_branch_selector, list_subexpressions(expression)))
        )

    def extend_roots(self, known_roots: FloatArray, x: FloatArray, center: float) -> FloatArray:
        """Return `known_roots` merged with the roots on the ascending grid `x`.

        Further rounds rescan around the new roots that are nearest to `center`. `known_roots` and
        the result have shape (root_count, 2).
        """
        for _round in range(_MAX_ROUNDS):
            roots = self._merge_roots(known_roots, self._scan_grid(known_roots, x, center))
            new_roots = roots[~_overlaps_roots(known_roots, *roots.T), 0]
            new_roots = new_roots[np.isfinite(new_roots)]
            if not len(new_roots):
                return roots
            nearest_roots = new_roots[np.argsort(np.abs(new_roots - center))[:_MAX_REFINED_ROOTS]]
            known_roots = roots
            x = _build_local_grid(nearest_roots, _LOCAL_OFFSETS[::6])
        return known_roots

    def _evaluate_expression(self, expression: Expression, x: FloatArray) -> FloatArray:
        return evaluate_expression(expression, **{self._variable: x})

    def _evaluate_with_errors(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        check_cancellation()
        values, errors = evaluate_with_error_bounds((self._expression,), {self._variable: x})
        return values[0], errors[0]

    def _is_zero_within_error(self, x: FloatArray) -> _BoolArray:
        values, errors = self._evaluate_with_errors(x)
        return (np.abs(values) <= errors) & np.isfinite(values)

    def _is_exactly_zero(self, x: FloatArray) -> _BoolArray:
        return np.asarray(self._evaluate_expression(self._expression, x) == 0)

    def _is_defined(self, x: FloatArray) -> _BoolArray:
        return np.asarray(~np.isnan(self._evaluate_expression(self._expression, x)))

    def _select_candidates(self, x: FloatArray, center: float) -> NDArray[np.intp]:
        """Return the indices of the `_candidate_limit` points of `x` nearest to `center`.

        The same number is also selected among the points outside `_NEAR_ZERO_RADIUS`.
        """
        order = np.argsort(np.abs(x - center))
        # Otherwise a function like sin(1/w) would spend the whole budget next to 0.
        nonzero_order = order[np.abs(x[order]) > _NEAR_ZERO_RADIUS]
        return np.union1d(order[: self._candidate_limit], nonzero_order[: self._candidate_limit])

    def _scan_grid(self, known_roots: FloatArray, x: FloatArray, center: float) -> FloatArray:
        """Return unsorted root intervals on the grid `x` that are not among `known_roots`."""
        values, derivatives = evaluate_expressions(
            (self._expression, self._derivative), {self._variable: x}
        )
        # Only at a local minimum of |g| can g touch 0 or cross it twice between grid points.
        low, high, signs = _find_sign_changes(x, derivatives)
        is_candidate = signs * values[np.searchsorted(x, low)] <= 0
        is_candidate &= ~_overlaps_roots(known_roots, low, high)
        extrema = self._refine_zeros(
            self._derivative, low[is_candidate], high[is_candidate], signs[is_candidate], center
        )
        indices = np.searchsorted(x, extrema)
        x = np.insert(x, indices, extrema)
        values = np.insert(values, indices, self._evaluate_expression(self._expression, extrema))

        low, high, signs = _find_sign_changes(x, values)
        is_new = ~_overlaps_roots(known_roots, low, high)
        crossings = self._refine_zeros(
            self._expression, low[is_new], high[is_new], signs[is_new], center
        )
        is_zero = values == 0
        isolated_zeros = x[is_zero & ~np.roll(is_zero, 1) & ~np.roll(is_zero, -1)]
        domain_boundaries = self._find_domain_boundaries(x, values, center)
        touch_points = np.concatenate([extrema, isolated_zeros, domain_boundaries])
        touch_points = touch_points[~_overlaps_roots(known_roots, touch_points, touch_points)]
        if len(touch_points):
            touch_points = touch_points[self._select_candidates(touch_points, center)]
            touch_points = touch_points[self._is_zero_within_error(touch_points)]
        # Extrema come first, because they locate a double root most accurately.
        candidates = np.concatenate([touch_points, crossings])
        points = self._filter_isolated_roots(candidates) if len(candidates) else candidates
        isolated_roots = np.column_stack([points, points])
        if not self._branch_selectors:
            return isolated_roots
        is_transition = (is_zero != np.roll(is_zero, 1)) | (is_zero != np.roll(is_zero, -1))
        coarse_grid = np.unique(np.concatenate([x[::8], x[-1:], x[is_transition], candidates]))
        intervals = self._find_root_intervals(known_roots, coarse_grid, center)
        return np.vstack([intervals, isolated_roots])

    def _refine_zeros(
        self,
        expression: Expression,
        low: FloatArray,
        high: FloatArray,
        signs: FloatArray,
        center: float,
    ) -> FloatArray:
        """Locate the sign change of `expression` in the brackets nearest to `center`.

        Args:
            low, high: Endpoints of the brackets, shape (bracket_count,).
            signs: The sign of `expression` at `low`.

        Returns:
            One point for each bracket that `_select_candidates` selects.
        """

        def evaluate_oriented(x: FloatArray, sign: FloatArray) -> FloatArray:
            values = self._evaluate_expression(expression, x) * sign
            return np.where(np.isnan(values), -np.inf, values)  # NaN would invalidate the bracket

        indices = self._select_candidates(low, center)
        if not len(indices):
            return low
        result = _refine_brackets(evaluate_oriented, low[indices], high[indices], signs[indices])
        return np.asarray(result.x)

    def _find_domain_boundaries(
        self, x: FloatArray, values: FloatArray, center: float
    ) -> FloatArray:
        """Return the outermost points at which g is defined, such as 3 for sqrt(w - 3)."""
        is_undefined = np.isnan(values)
        indices = np.flatnonzero(is_undefined[:-1] != is_undefined[1:])
        indices = indices[self._select_candidates(x[indices], center)]
        left, right = x[indices], x[indices + 1]
        inner_points = np.where(is_undefined[indices], right, left)
        outer_points = np.where(is_undefined[indices], left, right)
        return _find_boundaries(self._is_defined, inner_points, outer_points)

    def _filter_isolated_roots(self, x: FloatArray) -> FloatArray:
        """Return the candidates in `x`, of shape (candidate_count,), that are isolated roots.

        On each side, g is probed for the nearest value above `_SIGNIFICANCE_FACTOR` × its error
        bound. Those values distinguish a root from a pole or an interval of zeros.
        """
        # A candidate that only rounding error separates from a root at 0 is that root.
        values, errors = self._evaluate_with_errors(x * np.array([[0], [_GOLDEN_SECTION]]))
        x = np.where((np.abs(values[0]) <= errors[0]) & (np.abs(values[1]) < errors[1]), 0, x)

        # The axes are side, candidate and probe offset.
        offsets = np.where(x[:, None], np.abs(x[:, None]) * _PROBE_OFFSETS, _PROBE_OFFSETS_AT_ZERO)
        values, errors = self._evaluate_with_errors(x[:, None] + np.array([-offsets, offsets]))
        is_significant = np.abs(values) > _SIGNIFICANCE_FACTOR * errors
        is_undefined = np.isnan(values[..., 2])
        first_indices = is_significant.argmax(axis=2)[..., None]
        side_values = np.take_along_axis(values, first_indices, axis=2)[..., 0]
        relative_indices = np.arange(len(_PROBE_OFFSETS)) - first_indices
        is_next_probe = (relative_indices > 0) & (relative_indices < 5)
        next_magnitudes = np.where(is_next_probe, np.abs(values), np.nan)
        is_pole_like = (np.fmax.reduce(next_magnitudes, axis=2) < np.abs(side_values)).any(axis=0)
        is_isolated = (is_significant.any(axis=2) | is_undefined).all(axis=0)
        is_isolated &= ~is_undefined.all(axis=0)
        # A jump across 0 counts as a root: the iterates converge to it as to any other.
        changes_sign = np.sign(side_values).prod(axis=0) < 0
        is_zero = self._is_zero_within_error(x)
        is_root = np.where(is_pole_like, is_zero & self._is_exactly_zero(x), is_zero | changes_sign)
        return x.compress(is_isolated & is_root)

    def _find_root_intervals(
        self, known_roots: FloatArray, x: FloatArray, center: float
    ) -> FloatArray:
        """Return the intervals on which g is 0, with shape (interval_count, 2).

        An interval of roots ends where a piecewise function, such as abs, changes branch.
        An interval of underflow ends elsewhere and is rejected.
        """
        is_zero = np.concatenate([[False], self._is_zero_within_error(x), [False]])
        starts, stops = np.flatnonzero(is_zero[:-1] != is_zero[1:]).reshape(-1, 2).T
        is_new = ~_overlaps_roots(known_roots, x[starts], x[stops - 1])
        indices = np.column_stack([starts, stops - 1])[is_new]
        indices = indices[self._select_candidates(np.clip(center, *x[indices].T), center)]
        if len(indices):  # most are isolated roots, which need no boundary search
            neighbors = x[indices] + _compute_margins(x[indices], _MIN_INTERVAL_WIDTH)
            has_zero_neighbor = self._is_zero_within_error(neighbors).any(axis=1)
            indices = indices[has_zero_neighbor | (indices[:, 0] < indices[:, 1])]
        if not len(indices):
            return np.empty((0, 2))

        inner_points = x[indices]
        outer_points = x[np.clip(indices + _OUTWARD_SIGNS, 0, len(x) - 1)]
        endpoints = _find_boundaries(self._is_zero_within_error, inner_points, outer_points)
        midpoints = endpoints.mean(axis=1, keepdims=True)
        margins = _compute_margins(endpoints, _BRANCH_PROBE_OFFSET)
        fits_margin = np.abs(margins) < np.abs(endpoints - midpoints)
        inner_probes = np.where(fits_margin, endpoints - margins, midpoints)
        outer_probes = endpoints + margins
        probes = {self._variable: [inner_probes, outer_probes]}
        branches = np.array(evaluate_expressions(self._branch_selectors, probes))
        is_branch_point = (branches[:, 0] != branches[:, 1]).any(axis=0)
        values, errors = self._evaluate_with_errors(outer_probes)
        is_branch_point &= np.abs(values) > _SIGNIFICANCE_FACTOR * errors + _UNDERFLOW_THRESHOLD
        is_wide = np.diff(endpoints)[:, 0] > _compute_margins(endpoints, _MIN_INTERVAL_WIDTH)[:, 1]
        spans_grid = (inner_points == outer_points).all(axis=1)
        is_valid = is_wide & (is_branch_point.any(axis=1) | spans_grid)

        # The error bound widens an interval by a few ulps, so prefer the exact endpoints.
        exact_endpoints = _find_boundaries(self._is_exactly_zero, inner_probes, outer_probes)
        is_close = np.abs(exact_endpoints - endpoints) <= _ENDPOINT_TOLERANCE * np.abs(endpoints)
        endpoints = np.where(is_close, exact_endpoints, endpoints)
        endpoints = np.where(np.abs(endpoints) > _UNDERFLOW_THRESHOLD, endpoints, 0)
        return np.asarray(endpoints[is_valid])

    def _merge_roots(self, known_roots: FloatArray, new_roots: FloatArray) -> FloatArray:
        """Sort all roots and merge those between which g is 0 within its error bound.

        A merged group becomes the hull of its intervals or, if it has none, its earliest root.
        """
        if not len(new_roots):
            return known_roots
        roots = np.vstack([known_roots, new_roots]) + 0.0
        order = np.argsort(roots[:, 0], kind="stable")
        low, high = roots[order].T
        previous_high = np.maximum.accumulate(high)[:-1]
        gaps = low[1:] - previous_high
        values, errors = self._evaluate_with_errors(previous_high + _GOLDEN_SECTION * gaps)
        is_merged = (gaps <= _MERGE_TOLERANCE * np.abs(previous_high)) | (np.abs(values) < errors)
        group_starts = np.flatnonzero(np.append(True, ~is_merged))
        is_interval = high > low
        hulls = np.column_stack(
            [
                np.fmin.reduceat(np.where(is_interval, low, np.nan), group_starts),
                np.fmax.reduceat(np.where(is_interval, high, np.nan), group_starts),
            ]
        )
        return np.where(np.isnan(hulls), roots[np.minimum.reduceat(order, group_starts)], hulls)


def _find_sign_changes(
    x: FloatArray, values: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the left endpoint, right endpoint and left sign of each sign change of `values`."""
    is_nonzero = values != 0
    x = x[is_nonzero]
    signs = np.sign(values[is_nonzero])
    indices = np.flatnonzero(signs[:-1] * signs[1:] < 0)
    return x[indices], x[indices + 1], signs[indices]


def _build_branch_selector(node: Expression) -> Expression | None:
    """Return an expression that changes value where `node` changes branch; None if it is smooth."""
    match node:
        case CallNode("abs", (argument,)):
            return build_call("sign", argument)
        case CallNode("min" | "max", arguments):
            return build_call("sign", build_call("-", *arguments))
        case CallNode(function) if function in DISCONTINUOUS_FUNCTIONS:
            return node
    return None
