"""Distance statistics over all runs of a method, in bounded memory."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from sa_core.common.array_types import FloatArray, IntArray
from sa_core.engine.results.fit_metrics import has_error_origin
from sa_core.engine.results.series import BAND_QUANTILES, Ensemble
from sa_core.simulation.ensemble import EnsembleState, SimulationChunk
from sa_core.simulation.history_steps import SUMMARY_STEPS, count_elapsed_steps

_STATISTIC_COUNT = 8  # columns of `compute_distance_statistics`
_OVERALL_QUANTILES = np.array([BAND_QUANTILES[0], 0.5, BAND_QUANTILES[1]])
_MIN_DISTANCE_SCALE = 1e-300


class EnsembleStatistics:
    """Stores one estimate's statistics, and the traced runs' iterates, at `SUMMARY_STEPS`."""

    def __init__(self, runs: EnsembleState, estimate: str) -> None:
        self._runs = runs
        self._estimate = estimate
        self._statistics = np.empty((len(SUMMARY_STEPS), _STATISTIC_COUNT))
        self._statistics[0] = self._compute_current_statistics()
        self._iterates = np.empty(
            (len(SUMMARY_STEPS), 1 + runs.traced_run_count, runs.plan.problem.dim)
        )
        self._iterates[0] = runs.plan.internal_start

    def record_chunk(self, steps: IntArray, chunk: SimulationChunk, diverged_at: IntArray) -> None:
        """Store the results of `chunk` at its summary steps.

        Args:
            steps: The entries of `SUMMARY_STEPS` that `chunk` covers.
            chunk: A chunk whose jobs have finished.
            diverged_at: Step at which each run diverged or 0, shape (run_count,).
        """
        indices = SUMMARY_STEPS.searchsorted(steps)
        distances = chunk.get_distances(self._estimate)[: len(steps)]
        iterates = chunk.get_iterates(self._estimate, self._runs.traced_run_count)
        self._iterates[indices] = iterates[: len(steps)]
        diverged_mask = (
            (diverged_at > 0) & (diverged_at <= steps[:, None]) if diverged_at.any() else False
        )
        self._statistics[indices] = compute_distance_statistics(distances, diverged_mask)

    def _compute_current_statistics(self) -> FloatArray:
        distances = self._runs.read_field(f"{self._estimate}_distance")
        diverged_at = self._runs.read_field("diverged_at")
        return compute_distance_statistics(distances[None], diverged_at[None] > 0)

    def build_iterate_provider(self, k: int) -> Callable[[], tuple[IntArray, FloatArray]]:
        """Return a function that concatenates the stored iterates up to the current step `k`.

        The function returns the steps and the iterates, shape (step_count, stored_run_count, dim).
        """
        past_count = count_elapsed_steps(SUMMARY_STEPS, k - 1)
        current_w = self._runs.read_field(self._estimate, max_run_count=self._iterates.shape[1])
        return lambda: (
            np.append(SUMMARY_STEPS[:past_count], k),
            np.vstack([self._iterates[:past_count], current_w[None]]),
        )

    def build_ensemble(self, k: int) -> Ensemble:
        """Build the statistics at the summary steps before the current step `k`, and at `k`."""
        runs, plan = self._runs, self._runs.plan
        past_count = count_elapsed_steps(SUMMARY_STEPS, k - 1)
        rows = np.concatenate([self._statistics[:past_count], self._compute_current_statistics()])
        rms, low, high, diverged_counts, low_of_all, median_of_all, high_of_all, mean = rows.T
        active_mask = runs.read_field("diverged_at") == 0
        run_multiplicity = plan.run_count // plan.distinct_run_count

        @cache
        def read_active_field(name: str) -> FloatArray:
            values = runs.read_field(name)
            return values if active_mask.all() else values.compress(active_mask, axis=0)

        w = plan.problem.to_user_units(read_active_field(self._estimate))
        errors = w
        if has_error_origin(plan.problem):
            errors = plan.read_errors(read_active_field, self._estimate)
        return Ensemble(
            run_count=plan.run_count,
            k=np.append(SUMMARY_STEPS[:past_count], k),
            rms=rms,
            mean=mean,
            low=low,
            high=high,
            diverged=diverged_counts.astype(int) * run_multiplicity,
            w=w,
            internal_w=read_active_field(self._estimate),
            errors=errors,
            low_of_all=low_of_all,
            median_of_all=median_of_all,
            high_of_all=high_of_all,
            run_indices=runs.run_indices,
            distances=runs.read_field(f"{self._estimate}_distance"),
            diverged_at=runs.read_field("diverged_at"),
            observed_values=runs.read_observed_values(),
        )


def compute_distance_statistics(distances: FloatArray, diverged_mask: Any) -> FloatArray:
    """Reduce the distances of all runs to eight statistics per step.

    Args:
        distances: Shape (step_count, run_count). The array is overwritten.
        diverged_mask: Boolean mask of the same shape, or False if no run has diverged.

    Returns:
        Shape (step_count, 8). The columns are the RMS distance and the two `BAND_QUANTILES` of
        the runs that have not diverged; the number of diverged runs; the lower quantile,
        median and upper quantile of all runs, where a diverged run has infinite distance; and
        the mean distance of the runs that have not diverged.
    """
    step_count, run_count = distances.shape
    diverged_counts = np.zeros(step_count, int)
    if np.any(diverged_mask):
        distances[diverged_mask] = np.inf
        diverged_counts = diverged_mask.sum(axis=1)
    distances.sort(axis=1)
    active_counts = run_count - diverged_counts
    last_active_indices = np.maximum(active_counts - 1, 0)[:, None]
    positions = np.empty((step_count, 2 + len(_OVERALL_QUANTILES)))
    positions[:, :2] = last_active_indices * BAND_QUANTILES
    positions[:, 2:] = (run_count - 1) * _OVERALL_QUANTILES
    rows = np.arange(step_count)[:, None]
    with np.errstate(all="ignore"):
        # Unlike np.quantile, this excludes a different number of runs in each row.
        lower = distances[rows, np.floor(positions).astype(int)]
        upper = distances[rows, np.ceil(positions).astype(int)]
        quantiles = lower + (upper - lower) * (positions % 1)
        overall_quantiles = quantiles[:, 2:]
        overall_quantiles[np.isnan(overall_quantiles) & (diverged_counts > 0)[:, None]] = np.inf

        # Dividing by the largest distance prevents overflow and underflow of the squares.
        scale = np.fmax(distances[rows, last_active_indices], _MIN_DISTANCE_SCALE)
        if not np.isfinite(distances[:, -1]).all():
            distances[distances == np.inf] = 0
        distances /= scale
        mean = scale[:, 0] * (distances.sum(axis=1) / active_counts)
        squared_sums = np.square(distances, out=distances).sum(axis=1)
        rms = scale[:, 0] * np.sqrt(squared_sums / active_counts)
    return np.column_stack([rms, quantiles[:, :2], diverged_counts, overall_quantiles, mean])
