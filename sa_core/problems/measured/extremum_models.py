"""Estimates a minimum from the largest window of measurements that a polynomial fits."""

from typing import NamedTuple

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import _
from sa_core.problems.measured.polynomial_fit import count_terms
from sa_core.problems.measured.response_fit import ResponseFit
from sa_core.problems.measured.window_fit import INTERVAL_MODEL, WindowFit

_WINDOW_RATIO = 0.75  # the fraction of a rejected window's measurements that the next one keeps
_LIMIT_TOLERANCE = 0.02  # a window reaches a limit within this fraction of its own width
_ERROR_DECAY_RATE = 0.4  # the window shrinks as measurements are added, so this is below 1/2


class MinimumFit(NamedTuple):
    response_fit: ResponseFit
    # The last window, or None if there are too few measurements to fit one.
    window: WindowFit | None = None
    is_local: bool = False  # whether `window` omits measurements because of lack of fit


def compute_min_measurement_count(dim: int) -> int:
    """Return the smallest number of measurements that `fit_minimum` fits; it is even."""
    return 2 * count_terms(dim, INTERVAL_MODEL) + 10


def fit_minimum(
    x: FloatArray, y: FloatArray, limits: FloatArray, resolution: FloatArray
) -> MinimumFit:
    """Estimate the minimizer of the expected response, with a confidence interval if possible.

    While the lack-of-fit test rejects a window, its highest fitted responses are dropped.

    Args:
        x: Normalized parameter values, shape (measurement_count, dim).
        y: Responses, shape (measurement_count,).
        limits: The normalized box that constrains the minimizer, shape (2, dim).
        resolution: The normalized spacing of each parameter's valid values, or 0; shape (dim,).
    """
    min_count = compute_min_measurement_count(x.shape[1])
    if len(y) < min_count:
        reason = _("An interval requires at least {required:,} measurements, got {count:,}.")
        return MinimumFit(
            ResponseFit(
                x[len(x) // 4 * 2 :].mean(axis=0),
                None,
                lambda points: np.full(len(points), y.mean()),
                float(y.std()),
                reason.format(required=min_count, count=len(y)),
            )
        )
    windows: list[WindowFit] = []
    outlier_indexes: list[int] = []
    indexes = np.arange(len(y))
    while True:
        window = WindowFit(x[indexes], y[indexes], limits, resolution)
        _is_excluded, is_confirmed, is_gross = window.outliers
        # A gross outlier can hide smaller ones, and distorts the scale of the responses.
        if is_gross.any() and (~is_gross).sum() >= min_count:
            outlier_indexes += indexes[is_gross & is_confirmed].tolist()
            indexes = indexes[~is_gross]
            continue
        windows.append(window)
        is_inside = window.fitted_responses < np.quantile(window.fitted_responses, _WINDOW_RATIO)
        if x.shape[1] == 1:  # keep any maximum between two minima
            values = x[indexes, 0]
            is_inside = (values >= values[is_inside].min(initial=np.inf)) & (
                values <= values[is_inside].max(initial=-np.inf)
            )
        if window.lack_of_fit < 1 or not min_count <= is_inside.sum() < len(indexes):
            break
        indexes = indexes[is_inside]
    outlier_indexes += indexes[is_confirmed & (is_gross | window.is_accepted)].tolist()
    interval = None
    reason = _(
        "The lack-of-fit test rejects a smooth unimodal model, even near the best estimate. The "
        "response may have a kink or several optima; more measurements may resolve this."
    )
    if window.is_accepted:
        interval = window.bounds
        if x.shape[1] == 1:
            inliers = np.delete(np.column_stack([x, y]), outlier_indexes, axis=0)
            interval = np.where(
                np.isfinite(interval), interval, window.compute_outer_bounds(*inliers.T)
            )
        interval = _complete_bounds(interval, windows, limits)
        reason = _(
            "The {count:,} measurements do not yet show a significantly worse response on both "
            "sides of the best estimate."
        ).format(count=len(y))
    response_fit = ResponseFit(
        window.minimizer if interval is None else window.minimizer.clip(*interval),
        interval,
        window.predict_responses,
        window.noise_sd,
        reason if interval is None else "",
        tuple(sorted(outlier_indexes)),
        _ERROR_DECAY_RATE,
    )
    return MinimumFit(response_fit, window, len(windows) > 1)


def _complete_bounds(
    interval: FloatArray, windows: list[WindowFit], limits: FloatArray
) -> FloatArray | None:
    """Return `interval` with each infinite bound taken from the smallest of `windows` that has it.

    A bound that no window has is taken from `limits` if the measurements reach that limit or
    extend well beyond the estimate. Otherwise the result is None. Arrays have shape (2, dim).
    """
    for window in reversed(windows):
        if not np.isfinite(interval).all() and window.has_single_minimum:
            interval = np.where(np.isfinite(interval), interval, window.bounds)
    box = windows[0].box
    tolerance = _LIMIT_TOLERANCE * np.ptp(box, axis=0)
    is_limit_valid = (np.abs(box - limits) <= tolerance) | (
        np.abs(box - windows[-1].minimizer) > 5 * tolerance
    )
    interval = np.where(~np.isfinite(interval) & is_limit_valid, limits, interval)
    if not np.isfinite(interval).all():
        return None
    return np.sort(interval, axis=0).clip(*limits)
