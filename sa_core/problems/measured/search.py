"""Adaptive searches that propose the next parameter values to measure.

Steps deliberately stay large: the optimum is estimated from all measurements, which must be spread
widely enough to determine the slope.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.problems.measured.search_space import SearchSpace


class SearchUpdate(NamedTuple):
    """The update `previous_center - a * g` before clipping, in normalized coordinates."""

    previous_center: FloatArray
    a: FloatArray
    g: FloatArray


class AdaptiveSearch(ABC):
    def __init__(
        self,
        space: SearchSpace,
        start: FloatArray,
        run_count: int = 1,
        limits: FloatArray | None = None,
    ) -> None:
        """`limits`, of shape (2, dim) in the user's units, narrows the ranges of `space`."""
        self.limits = np.array([space.low, space.high]) if limits is None else limits
        self._normalized_limits = space.to_normalized(self.limits)
        start = start.clip(*self._normalized_limits)
        self.search_space = space
        self.center = np.tile(start, (run_count, 1))
        self.measurement_count = 0
        self._x, self._y = np.empty((run_count, 64, len(start))), np.empty((run_count, 64))
        self.response_only_indexes: frozenset[int] = frozenset()

    def set_response_only_indexes(self, indexes: frozenset[int]) -> None:
        """Declare which measurements, past or future, are recorded without settings."""
        self.response_only_indexes = indexes

    def compute_response_only_key(self, measurement_count: int) -> Hashable:
        """Return what the first `measurement_count` updates read of `response_only_indexes`."""
        return frozenset(index for index in self.response_only_indexes if index < measurement_count)

    @property
    def measurement_log(self) -> tuple[FloatArray, FloatArray]:
        """Normalized parameter values and responses; the response is NaN if excluded.

        Their shapes are (run_count, measurement_count, dim) and (run_count, measurement_count).
        """
        return self._x[:, : self.measurement_count], self._y[:, : self.measurement_count]

    def ask(self) -> FloatArray:
        """Return the next parameter values to measure, in user units; shape (run_count, dim)."""
        return np.asarray(
            self.search_space.to_feasible_values(self._compute_proposal()).clip(*self.limits)
        )

    def tell(self, parameter_values: FloatArray, responses: FloatArray) -> SearchUpdate:
        """Record `responses`, shape (run_count,), at `parameter_values`, and update `center`."""
        if self.measurement_count == self._y.shape[1]:
            self._x = np.hstack([self._x, self._x])  # double the capacity
            self._y = np.hstack([self._y, self._y])
        self._x[:, self.measurement_count] = self.search_space.to_normalized(parameter_values)
        self._y[:, self.measurement_count] = responses
        self.measurement_count += 1
        with np.errstate(all="ignore"):
            previous_center, a, g = self._compute_update()
            is_finite = np.isfinite(a) & np.isfinite(g).all(axis=1)
            update = SearchUpdate(
                previous_center, np.where(is_finite, a, 0), np.where(is_finite[:, None], g, 0)
            )
            self.center = (previous_center - update.a[:, None] * update.g).clip(
                *self._normalized_limits
            )
        return update

    @abstractmethod
    def _compute_proposal(self) -> FloatArray: ...

    @abstractmethod
    def _compute_update(self) -> SearchUpdate:
        """Return the update for the latest measurement in `measurement_log`."""
