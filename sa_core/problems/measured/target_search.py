"""The Robbins-Monro search for the setting whose response equals a target."""

from collections.abc import Hashable

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.problems.measured.local_line import fit_local_line
from sa_core.problems.measured.search import AdaptiveSearch, SearchUpdate
from sa_core.problems.measured.search_space import SearchSpace

_FULL_STEP_COUNT = 20  # this many steps correct the full residual; later gains decay
# A fit reads the whole measurement log. Beyond this count, it is repeated only when the log has
# grown by the fraction `_REFIT_GROWTH`, so that a replay takes linear time.
_DEFAULT_REFIT_COUNT = 1000
_REFIT_GROWTH = 0.005


class TargetSearch(AdaptiveSearch):
    def __init__(
        self,
        space: SearchSpace,
        start: FloatArray,
        target: float,
        run_count: int = 1,
        limits: FloatArray | None = None,
    ) -> None:
        super().__init__(space, start, run_count, limits)
        self.target = target
        self._refit_count = _DEFAULT_REFIT_COUNT
        self._last_refit_count = 0
        self._slope = np.full(run_count, np.nan)
        self._direction = np.ones(run_count)
        # The endpoint to measure next, or NaN.
        self._probe = np.full(run_count, self._normalized_limits[0, 0])
        self._is_binary = np.full(run_count, 0 < target < 1)

    def set_response_only_indexes(self, indexes: frozenset[int]) -> None:
        super().set_response_only_indexes(indexes)
        # In the file format, a response saved without settings assumes that the trend was
        # refitted after every earlier measurement.
        self._refit_count = max(max(indexes, default=0) + 1, _DEFAULT_REFIT_COUNT)

    def compute_response_only_key(self, measurement_count: int) -> Hashable:
        return min(self._refit_count, measurement_count)

    def _compute_proposal(self) -> FloatArray:
        return np.where(np.isnan(self._probe), self.center[:, 0], self._probe)[:, None]

    def _compute_update(self) -> SearchUpdate:
        x, y = self.measurement_log
        x = x[..., 0]
        k = self.measurement_count
        residual = y[:, -1] - self.target
        self._is_binary &= (y[:, -1] == 0) | (y[:, -1] == 1) | np.isnan(residual)
        if k <= self._refit_count or k - self._last_refit_count > _REFIT_GROWTH * k:
            self._fit_trend(x, y)
        max_step_length = 0.5 / max(k - 2, 1) ** 0.6
        gain = min(_FULL_STEP_COUNT / k, 1) ** 0.6 / np.abs(self._slope)
        a = np.where(
            self._is_binary, max_step_length, np.fmin(gain, max_step_length / np.abs(residual))
        )
        g = self._direction * residual

        # Neither probing an endpoint nor rounding to the resolution moves the center.
        was_probe = ~np.isnan(self._probe)
        keeps_center = (
            was_probe
            | np.isnan(residual)
            | (self.search_space.to_normalized(self.ask())[:, 0] == x[:, -1])
        )
        previous_center = np.where(keeps_center, self.center[:, 0], x[:, -1])
        a = np.where(was_probe, 0, a)
        next_center = previous_center - a * g
        # When stuck at one endpoint, periodically probe the other in case the direction is wrong.
        low, high = self._normalized_limits[:, 0]
        is_stuck = (
            ((next_center < low) | (next_center > high))
            & (k % 3 == 0)
            & ((previous_center <= low) | (previous_center >= high))
        )
        self._probe = np.where(
            is_stuck, np.where(next_center < low, high, low), high if k == 1 else np.nan
        )
        return SearchUpdate(previous_center[:, None], a, g[:, None])

    def _fit_trend(self, x: FloatArray, y: FloatArray) -> None:
        """Fit the slope and direction to `x` and `y`, shape (run_count, measurement_count)."""
        self._last_refit_count = self.measurement_count
        if not self._is_binary.all():
            self._slope = fit_local_line(x, y, x[:, -1], min_t_statistic=4).slope
        self._direction = np.sign(self._slope)
        lacks_slope = self._is_binary | ~(np.abs(self._slope) > 0)
        if lacks_slope.any():
            is_included = ~np.isnan(y)
            included_counts = is_included.sum(axis=1, keepdims=True)
            x_mean = (x * is_included).sum(axis=1, keepdims=True) / included_counts
            y_mean = np.nansum(y, axis=1, keepdims=True) / included_counts
            covariance = np.where(is_included, (x - x_mean) * (y - y_mean), 0).sum(axis=1)
            self._direction[lacks_slope] = np.where(covariance < 0, -1.0, 1.0)[lacks_slope]
