"""Compares confidence intervals with their tolerances, and extrapolates the remaining count."""

import math
from typing import NamedTuple

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import _
from sa_core.common.number_format import format_exact, format_number, round_significant
from sa_core.problems.measured.response_fit import ResponseFit
from sa_core.problems.measured.search_space import SearchSpace

_MAX_REMAINING_COUNT = 10**9
NEGLIGIBLE_HALF_WIDTH = 1e-9  # as a fraction of the range


class StoppingStatus(NamedTuple):
    remaining_count: int | None  # 0 if every tolerance is reached; None if unknown
    message: str


def evaluate_stopping_rule(
    space: SearchSpace,
    fit: ResponseFit,
    estimate: FloatArray,
    half_widths: FloatArray,
    tolerances: FloatArray,
    measurement_count: int,
) -> StoppingStatus:
    """Return how many more measurements would bring `half_widths` within `tolerances`.

    Args:
        space: The parameters' names and ranges.
        fit: A fit that has a confidence interval.
        estimate: The reported setting, rounded to the resolution; shape (dim,), in user units.
        half_widths: The half-widths of the reported intervals; shape (dim,), in user units.
        tolerances: Shape (dim,), in user units; infinity for a parameter without a tolerance.
        measurement_count: The number of fitted measurements.
    """
    if np.isinf(tolerances).all():
        message = _describe_precision_gain(space, fit, half_widths, measurement_count)
        return StoppingStatus(None, message)
    is_pending = half_widths > tolerances
    if not is_pending.any():
        return StoppingStatus(0, _("The tolerance is reached. You can stop measuring."))
    assert fit.confidence_interval is not None
    # Measurements narrow the fitted interval, but not the distance from it to the rounded estimate.
    rounding_errors = np.abs(estimate - space.from_normalized(fit.optimum.clip(0, 1)))
    rounding_errors = np.where(space.resolution, rounding_errors, 0)
    fitted_half_widths = np.ptp(fit.confidence_interval, axis=0) / 2 * space.width
    with np.errstate(all="ignore"):
        required_half_widths = np.minimum(tolerances, 2 * tolerances - rounding_errors)
        ratios = np.where(
            required_half_widths > 0, fitted_half_widths / required_half_widths, np.inf
        )
    index = int(np.where(is_pending, ratios, -1).argmax())
    additional_count = _extrapolate_count(fit, ratios[index], measurement_count)
    bounds = fit.confidence_interval
    grid_offsets = np.abs(space.to_normalized(space.to_feasible_values(bounds)) - bounds)
    is_on_grid = (grid_offsets <= NEGLIGIBLE_HALF_WIDTH).all(axis=0)
    if (
        fit.error_decay_rate
        and is_on_grid[index]
        and 2 * tolerances[index] < space.resolution[index]
    ):
        additional_count = (
            None  # an interval of whole levels collapses at once, and follows no power law
        )
        template = _(
            "Several values of {name} may still be the best. The number of measurements that "
            "separates them is unknown."
        )
    elif required_half_widths[index] <= 0:
        template = _(
            "The tolerance of {name}, ± {tolerance}, is too small for its resolution of "
            "{resolution}. Increase the tolerance."
        )
    elif not fit.error_decay_rate:
        template = _(
            "The interval of {name} exceeds ± {tolerance}, and repeating the same settings does "
            "not narrow it. Measure at new values inside the interval."
        )
    elif additional_count is None:
        template = _(
            "The tolerance of {name}, ± {tolerance}, requires over {limit:,} more measurements. "
            "Increase the tolerance."
        )
    else:
        template = _(
            "Measurements remaining until {name} is within ± {tolerance}: about {count:,}."
        )
    message = template.format(
        name=space.names[index],
        tolerance=format_exact(tolerances[index]),
        resolution=format_exact(space.resolution[index]),
        limit=_MAX_REMAINING_COUNT,
        count=additional_count,
    )
    return StoppingStatus(additional_count, message)


def _extrapolate_count(fit: ResponseFit, ratio: float, measurement_count: int) -> int | None:
    """Return the additional count, at least 1, that divides the half-width by `ratio`.

    The result has two significant digits, and is None above `_MAX_REMAINING_COUNT`.
    """
    if not fit.error_decay_rate:
        return None
    with np.errstate(over="ignore"):
        additional_count = measurement_count * (np.power(ratio, 1 / fit.error_decay_rate) - 1)
    return (
        max(math.ceil(round_significant(additional_count)), 1)
        if additional_count <= _MAX_REMAINING_COUNT
        else None
    )


def _describe_precision_gain(
    space: SearchSpace, fit: ResponseFit, half_widths: FloatArray, measurement_count: int
) -> str:
    """Return a sentence on the measurement count that would halve the widest interval.

    It is empty if each of `half_widths` is negligible or within its parameter's resolution.
    """
    is_improvable = half_widths > np.maximum(NEGLIGIBLE_HALF_WIDTH * space.width, space.resolution)
    additional_count = _extrapolate_count(fit, 2, measurement_count)
    if additional_count is None or not is_improvable.any():
        return ""
    index = int((is_improvable * half_widths / space.width).argmax())
    return _("About {count:,} more measurements would give {name} to ± {half_width}.").format(
        count=additional_count,
        name=space.names[index],
        half_width=format_number(round_significant(half_widths[index] / 2), 2),
    )
