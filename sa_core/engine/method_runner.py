"""Advances one method's runs and records their history, statistics and theory."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sa_core.algorithm.capabilities import SupportsLoss
from sa_core.algorithm.plan import SimulationPlan
from sa_core.common.array_types import IntArray
from sa_core.engine.checkpoints import CheckpointStore
from sa_core.engine.ensemble_statistics import EnsembleStatistics
from sa_core.engine.exact_loss_history import ExactLossHistory
from sa_core.engine.history import RunHistory
from sa_core.engine.loss_history import LossHistory, count_preview_runs
from sa_core.engine.mse_curve import create_mse_predictor
from sa_core.engine.results.episodes import collect_episode_statistics
from sa_core.engine.results.series import LossCurve
from sa_core.engine.results.snapshot import EstimateSnapshot, MethodSnapshot
from sa_core.simulation.breakpoint import Breakpoint, BreakpointTrigger
from sa_core.simulation.ensemble import (
    CHUNK_OPERATION_BUDGET,
    EnsembleState,
    SimulationChunk,
    SimulationJob,
)
from sa_core.simulation.history_steps import SUMMARY_STEPS, select_steps_between
from sa_core.simulation.step_details import StepDetails
from sa_core.theory.curve import TheoryCurve
from sa_core.theory.linearization import explain_missing_theory

_THEORY_CHUNK_OPERATION_BUDGET = 30_000_000  # multiplications; a few milliseconds


class _PendingChunk(NamedTuple):
    """The state that `begin_chunk` passes to `finish_chunk`."""

    chunk: SimulationChunk
    record_steps: IntArray  # steps at which the chunk outputs the primary run's record
    new_history_steps: IntArray
    new_summary_steps: IntArray


class MethodRunner:
    """The simulation state of one plan, which can seek to any step."""

    def __init__(self, plan: SimulationPlan) -> None:
        self.plan = plan
        self.k = 0
        self._max_recorded_step = 0
        self._runs = EnsembleState(plan)
        self._history = RunHistory(plan, self._runs.current_record)
        self._statistics = {
            estimate: EnsembleStatistics(self._runs, estimate)
            for estimate in plan.estimate_fields
            if plan.run_count > 1
        }
        self._mse_predictor = create_mse_predictor(plan)
        self._preview_losses: dict[str, LossHistory] = {}
        self._exact_losses: dict[str, ExactLossHistory] = {}
        if isinstance(plan.problem, SupportsLoss):
            for estimate in plan.estimate_fields:
                self._preview_losses[estimate] = LossHistory(plan.problem)
                self._exact_losses[estimate] = ExactLossHistory(plan, plan.problem, estimate)
        logs = self._runs.evaluator.logs if self._runs.evaluator else None
        self._checkpoints = CheckpointStore(self._runs.mutable_arrays, plan.cost_per_step, logs)

    def count_chunk_steps(self, operation_budget: float) -> int:
        """Return the maximum steps per chunk, within `operation_budget` and the theory's budget."""
        if self.plan.calls_python:
            return self._runs.chunk_step_count
        step_count = max(int(operation_budget // self.plan.cost_per_step), 1)
        predictor = self._mse_predictor
        if predictor and self._statistics and self.k < predictor.max_step:
            theory_step_count = _THEORY_CHUNK_OPERATION_BUDGET // predictor.cost_per_step
            return min(step_count, max(theory_step_count, 1))
        return step_count

    @property
    def lookahead_step_count(self) -> int:
        """The step count per breakpoint search: 1 for a Python function, to avoid extra calls."""
        return 1 if self.plan.calls_python else self.count_chunk_steps(CHUNK_OPERATION_BUDGET)

    def restore_checkpoint(self, k: int) -> None:
        """Move to the latest step at or before `k` that is available without simulating."""
        self.k = self._checkpoints.restore_nearest(self.k, k)

    def discard_steps_after(self, k: int) -> None:
        """Restore a checkpoint at or before step `k`, even if the state is inconsistent."""
        self.k = self._checkpoints.restore_nearest(-1, k)
        self._max_recorded_step = min(self._max_recorded_step, k)
        self._checkpoints.discard_after(k)

    def find_breakpoint_step(
        self, condition: Breakpoint, end_step: int
    ) -> BreakpointTrigger | None:
        """Return the first step up to `end_step` that satisfies `condition`, without advancing."""
        return self._runs.find_breakpoint_step(condition, self.k, end_step)

    def begin_chunk(self, end_step: int, partition_count: int) -> list[SimulationJob]:
        """Create the jobs that advance all runs to `end_step`. They may run concurrently.

        The secondary runs are split into at most `partition_count` jobs.
        """
        last_recorded_step = max(self.k, self._max_recorded_step)
        history_steps = select_steps_between(self._history.history_steps, self.k - 1, end_step)
        summary_steps = select_steps_between(
            SUMMARY_STEPS, last_recorded_step, end_step if self._statistics else 0
        )
        record_steps = _merge_steps(
            history_steps[history_steps > self.k], summary_steps, [end_step]
        )
        # 1 for each segment that starts at a history step, where the running extrema are reset.
        segment_starts = np.concatenate([[self.k], record_steps[:-1]])
        reset_flags = history_steps.searchsorted(segment_starts, "right")
        reset_flags -= history_steps.searchsorted(segment_starts)
        ensemble_steps = _merge_steps(summary_steps, [end_step])
        chunk = SimulationChunk(
            self._runs, self.k, record_steps, reset_flags, ensemble_steps, partition_count
        )
        self._pending_chunk = _PendingChunk(
            chunk, record_steps, history_steps[history_steps > last_recorded_step], summary_steps
        )
        if self._mse_predictor and self._statistics:  # a single run's theory is computed lazily
            return [partial(self._mse_predictor.precompute_moments, end_step), *chunk.jobs]
        return chunk.jobs

    def finish_chunk(self, end_step: int) -> list[SimulationJob]:
        """Record the chunk after the jobs of `begin_chunk` have finished.

        Returns the jobs that compute its statistics. They may run during the next chunk.
        """
        chunk, record_steps, history_steps, summary_steps = self._pending_chunk
        if len(history_steps):
            rows = record_steps.searchsorted(history_steps)
            self._history.store_records(history_steps, chunk.records, rows)
        self.k = end_step
        self._max_recorded_step = max(end_step, self._max_recorded_step)
        self._checkpoints.save_if_due(end_step)
        if not len(summary_steps):
            return []
        diverged_at = self._runs.read_field("diverged_at")
        return [
            partial(statistics.record_chunk, summary_steps, chunk, diverged_at)
            for statistics in self._statistics.values()
        ]

    def build_snapshot(self, name: str, step_count: int) -> MethodSnapshot:
        """Build the current results of method `name` in an experiment of `step_count` steps."""
        iterate = self._build_estimate_snapshot("w", step_count)
        k = int(iterate.trail.k[-1])
        record = iterate.trail.current_record[0]
        last_step = StepDetails(self.plan, k, record, self._runs.get_last_draws(k)) if k else None
        is_averaging = self.plan.average_from and self.k >= self.plan.average_from
        return MethodSnapshot(
            **vars(iterate),
            name=name,
            plan=self.plan,
            diverged_at=int(record["diverged_at"]) or None,
            last_step=last_step,
            average=self._build_estimate_snapshot("average", step_count) if is_averaging else None,
            episodes=collect_episode_statistics(self.plan.problem, self._runs),
            checkpoint_provider=self._checkpoints.find_checkpoint,
        )

    def _build_estimate_snapshot(self, estimate: str, step_count: int) -> EstimateSnapshot:
        # The providers run later, so they must capture the current state instead of reading it.
        k, problem, record = self.k, self.plan.problem, self._runs.current_record
        statistics = self._statistics.get(estimate)
        ensemble = statistics.build_ensemble(k) if statistics else None
        get_iterates = statistics.build_iterate_provider(k) if statistics else None
        final_step = int(record[0]["diverged_at"]) or k
        trajectory = self._history.build_trajectory(final_step, record, estimate)
        current_w = self._runs.read_field(estimate) if isinstance(problem, SupportsLoss) else None

        @cache
        def predict_curve() -> TheoryCurve | str:
            if self._mse_predictor:
                return self._mse_predictor.predict_curve(k, step_count, estimate, ensemble)
            return str(explain_missing_theory(self.plan))

        def compute_losses(use_all_runs: bool) -> dict[str, LossCurve]:
            if current_w is None or not isinstance(problem, SupportsLoss):
                return {}
            if get_iterates:
                curve_steps, w = get_iterates()
            else:
                curve_steps, w = trajectory.k, trajectory.read_field(estimate)[:, None]
            diverged_at = ensemble.diverged_at if ensemble else record["diverged_at"]
            if use_all_runs and count_preview_runs(problem, w.shape[1]) < len(current_w):
                exact_losses = self._exact_losses[estimate]
                return exact_losses.compute_curves(curve_steps, w, current_w, diverged_at)
            return self._preview_losses[estimate].compute_curves(curve_steps, w, diverged_at)

        return EstimateSnapshot(trajectory, ensemble, predict_curve, compute_losses)


def _merge_steps(*step_arrays: ArrayLike) -> IntArray:
    """Return the sorted union of `step_arrays`. np.union1d is many times slower."""
    steps = np.sort(np.concatenate(step_arrays), kind="stable")
    return np.asarray(steps[np.concatenate([[True], steps[1:] > steps[:-1]])])
