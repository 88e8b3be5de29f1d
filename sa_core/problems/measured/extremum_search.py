"""A search for a minimum or maximum that spreads its probes around the fitted optimum."""

import math
from typing import NamedTuple

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.problems.measured.extremum_models import compute_min_measurement_count, fit_minimum
from sa_core.problems.measured.pair_search import PairSearch
from sa_core.problems.measured.search import SearchUpdate
from sa_core.problems.measured.search_space import SearchSpace

_REFIT_GROWTH = 1.25  # refitting at geometric intervals keeps the total cost linear
_DEFAULT_RADIUS = 0.35  # the distance of the region's boundary from the estimate, if the model fits
# The log likelihood ratio above which the recorded settings are attributed to the probe region.
_MIN_EVIDENCE = math.log(1e5)
_MATCH_TOLERANCE = 0.01


class ProbeRegion(NamedTuple):
    """The normalized box in which probes are spread."""

    estimate: FloatArray  # shape (dim,)
    box: FloatArray  # shape (2, dim)
    fitted_count: int  # the number of measurements from which it was computed


class ExtremumSearch(PairSearch):
    """Starts as a `PairSearch`, and probes a `ProbeRegion` once the response can be fitted.

    Until the recorded settings match the region's proposals (`follows_region`), the pair search
    updates `center`, and a response saved without settings is assigned to its proposal. The run
    count is always 1.
    """

    def __init__(
        self,
        space: SearchSpace,
        start: FloatArray,
        sign: int,
        is_simultaneous: bool,
        seed: int,
        limits: FloatArray | None = None,
    ) -> None:
        super().__init__(space, start, sign, is_simultaneous, seed, 1, limits)
        self._resolution = space.resolution / space.width
        self._next_fit_count = compute_min_measurement_count(len(start))
        self._region: ProbeRegion | None = None
        self._offsets = np.empty((0, len(start)))
        self._evidence = 0.0

    @property
    def follows_region(self) -> bool:
        """Whether `center` is the fitted optimum, rather than the pair search's iterate."""
        return self._evidence >= _MIN_EVIDENCE

    @property
    def proposal_region(self) -> ProbeRegion | None:
        """The region of the next proposal, or None if the pair search makes it."""
        index = self.measurement_count
        if self.follows_region or self.response_only_indexes.isdisjoint((index - 1, index)):
            return self._region
        return None

    def _compute_proposal(self) -> FloatArray:
        region = self.proposal_region
        return super()._compute_proposal() if region is None else self._compute_probe(region)

    def _compute_probe(self, region: ProbeRegion) -> FloatArray:
        """Return the next probe in `region`. Consecutive probes lie on opposite sides."""
        offsets = self._offsets[self.measurement_count - region.fitted_count]
        radii = np.where(offsets < 0, *np.abs(region.box - region.estimate))
        return np.asarray(region.estimate + offsets * radii)[None]

    def tell(self, parameter_values: FloatArray, responses: FloatArray) -> SearchUpdate:
        if (region := self.proposal_region) and not self.follows_region:
            self._update_evidence(region, self.search_space.to_normalized(parameter_values))
        return super().tell(parameter_values, responses)

    def _update_evidence(self, region: ProbeRegion, point: FloatArray) -> None:
        """Accumulate the evidence that the normalized `point` was taken from `region`."""
        space = self.search_space
        region_errors, pair_errors = (
            np.abs(space.to_normalized(space.to_feasible_values(probe).clip(*self.limits)) - point)
            for probe in (self._compute_probe(region), super()._compute_proposal())
        )
        if region_errors.max() > _MATCH_TOLERANCE:
            self._evidence = 0.0
        elif pair_errors.max() > _MATCH_TOLERANCE:
            # Clipping makes a match on a limit probable under either proposal.
            is_on_limit = np.isclose(point, self._normalized_limits[:, None]).any(axis=0)
            match_probabilities = np.maximum(10 * region_errors, 2 * self._resolution).clip(
                1e-3, 0.8
            )
            self._evidence -= float(np.log(np.where(is_on_limit, 0.8, match_probabilities)).sum())

    def _compute_update(self) -> SearchUpdate:
        if self.measurement_count == self._next_fit_count:
            self._refit_region()
        if self._region and self.follows_region:
            return SearchUpdate(
                self._region.estimate[None], np.zeros(1), np.zeros_like(self.center)
            )
        return super()._compute_update()

    def _refit_region(self) -> None:
        measurement_count, dim = self.measurement_count, self.center.shape[1]
        x, y = (values[0] for values in self.measurement_log)
        is_included = ~np.isnan(y)
        if is_included.sum() < compute_min_measurement_count(dim):
            self._next_fit_count += 2
            return
        fit, window, is_local = fit_minimum(
            x[is_included],
            self.objective_sign * y[is_included],
            self._normalized_limits,
            self._resolution,
        )
        assert window
        estimate = fit.optimum
        radii = np.abs(window.box - estimate)
        width = radii.sum(axis=0)
        if not window.is_accepted:
            radii = np.maximum(0.7 * radii, width / 4)
        else:
            # Probe beyond each bound, and beyond the window on a side that has no bound yet.
            distances = np.abs(window.bounds - estimate)
            radii = np.maximum(
                radii * 0.9 if is_local else _DEFAULT_RADIUS,
                np.where(np.isfinite(distances), 1.5 * distances, radii + width / 4),
            )
        radii = np.maximum(radii, np.maximum(1.5 * self._resolution, 1e-6))
        box = (estimate + radii * [[-1], [1]]).clip(*self._normalized_limits)
        self._region = ProbeRegion(estimate, box, measurement_count)
        pair_count = math.ceil(measurement_count * (_REFIT_GROWTH - 1) / 2)
        self._next_fit_count += 2 * pair_count
        generator = np.random.default_rng([self._seed, measurement_count, 1])
        # A Latin hypercube, with half of the pairs contracted to populate the smaller windows.
        strata = generator.permuted(np.tile(np.arange(pair_count), (dim, 1)), axis=1).T
        offsets = (strata + generator.random(strata.shape)) / pair_count
        offsets = np.minimum(1.05 * offsets, 1)  # a few probes lie on the boundary
        offsets *= generator.choice([-1, 1], strata.shape)
        offsets[1::2] *= 0.6 if dim > 1 else 1
        self._offsets = np.stack([offsets, -offsets], axis=1).reshape(-1, dim)
