"""Runs an experiment. The state of a run depends only on the experiment and the step k."""

import math
import os
import time
from collections.abc import Hashable, Iterable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from sa_core.algorithm.plan import SimulationPlan
from sa_core.common.cancellation import report_progress
from sa_core.common.errors import EvaluationError, InputError
from sa_core.common.i18n import _, get_language
from sa_core.common.validation import format_received_value, validate_real
from sa_core.diagnostics.json_summary import build_json_summary
from sa_core.engine.method_runner import MethodRunner
from sa_core.engine.results.snapshot import MethodSnapshot, MethodSnapshots, Snapshot
from sa_core.experiment.storage import ExperimentSource, coerce_experiment
from sa_core.simulation.breakpoint import Breakpoint, parse_breakpoints
from sa_core.simulation.ensemble import CHUNK_OPERATION_BUDGET, SimulationJob
from sa_core.simulation.evaluator import (
    EvaluationTimeoutError,
    configure_evaluation,
    validate_executor,
)

_MIN_PARALLEL_COST = 200_000  # values read; below this, thread overhead exceeds the gain
_PARTITIONS_PER_THREAD = 5  # for load balancing, so that a delayed thread blocks no others
_PROGRESS_INTERVAL_SECONDS = 0.1
_MIN_CHUNK_SECONDS = 0.003  # no chunk starts this close to a deadline
_MAX_CHUNK_SECONDS = 0.025  # bounds the replay from a checkpoint, and the response to an interrupt


class Run:
    """Steps through an experiment, a preset or a file, starting at k = 0.

    `threads` is the thread count, by default the number of cores. `executor` evaluates the
    functions of a function problem. Neither argument affects the results.
    """

    def __init__(
        self,
        experiment: ExperimentSource,
        threads: int | None = None,
        *,
        executor: Executor | None = None,
    ) -> None:
        validate_executor(executor)
        self.executor = executor
        if threads is not None and (validate_real(threads, "threads") % 1 or threads < 1):
            reason = _(
                "Expected an integer of at least {minimum}, got {value}. Use a value in that range."
            )
            raise InputError(reason.format(minimum=1, value=threads), ("threads",))
        self.threads = int(threads or os.cpu_count() or 1)
        self._runners: dict[SimulationPlan, MethodRunner] = {}
        self._last_snapshots: dict[Hashable, MethodSnapshot] = {}
        # The index of the coordinate that triggered the last breakpoint of `play`, if one did.
        self.breakpoint_coordinate: int | None = None
        self.set_experiment(experiment)

    def set_experiment(self, experiment: ExperimentSource) -> None:
        """Switch to `experiment` at k = 0, reusing the computed state of unchanged methods."""
        experiment = coerce_experiment(experiment)
        self._runners = {
            plan: self._runners.get(plan) or MethodRunner(plan) for plan in experiment.plans
        }
        self.experiment = experiment
        self.k = 0
        self._operations_per_second = 0.0  # measured on the last long chunk

    def seek(self, k: int, seconds: float = math.inf) -> None:
        """Move forward or backward to the state after `k` updates.

        If the timeout `seconds` expires first, `self.k` is the step that was reached.

        Raises:
            EvaluationError: A problem's function failed. `self.k` is the step before the failure.
        """
        if validate_real(k, "k") % 1 or not 0 <= k <= self.experiment.steps:
            reason = _(
                "Expected an integer from 0 to the experiment's {steps} steps, got {value}. Use "
                "a value in that range."
            )
            raise InputError(reason.format(steps=self.experiment.steps, value=k), ("k",))
        deadline = time.perf_counter() + validate_real(seconds, "seconds")
        with configure_evaluation(self.executor, deadline), suppress(EvaluationTimeoutError):
            self._seek_or_stop_at_failure(int(k), deadline)

    def _seek_or_stop_at_failure(self, k: int, deadline: float = math.inf) -> None:
        try:
            self._seek_runners(k, deadline)
        except EvaluationError as error:
            error.run = self
            with configure_evaluation(self.executor):  # another run may fail at an earlier step
                self._seek_or_stop_at_failure(error.k - 1)
            raise

    def _seek_runners(self, k: int, deadline: float) -> None:
        runners = self._runners.values()
        chunk_start_step = min(k, self.k)
        if k < self.k:  # fewer runs may have diverged at `k`, which lowers the throughput
            self._operations_per_second = 0.0
        deferred_jobs: list[SimulationJob] = []  # a chunk's statistics, run during the next chunk
        pool = ThreadPoolExecutor(self.threads)
        try:
            for runner in runners:
                runner.restore_checkpoint(k)
            while pending_runners := [runner for runner in runners if runner.k < k]:
                chunk_start_step = min(runner.k for runner in runners)
                if pending_runners[0].plan.calls_python:  # a failure then affects one runner
                    pending_runners = [min(pending_runners, key=lambda runner: runner.k)]
                cost_per_step = sum(runner.plan.cost_per_step for runner in pending_runners)
                start_time = time.perf_counter()
                budget = self._compute_chunk_budget(deadline - start_time)
                max_step_count = max(int(budget // cost_per_step), 1)
                chunk_ends = (
                    runner.k + min(max_step_count, runner.count_chunk_steps(budget))
                    for runner in pending_runners
                )
                end_step = min(k, *chunk_ends)
                active_runners = [runner for runner in pending_runners if runner.k < end_step]
                cost = _compute_chunk_cost(active_runners, end_step)
                deferred_jobs = self._advance_runners(
                    active_runners, end_step, cost, deferred_jobs, pool
                )
                end_time = time.perf_counter()
                if cost >= CHUNK_OPERATION_BUDGET / 2:
                    self._operations_per_second = cost / (end_time - start_time)
                if end_time > deadline - _MIN_CHUNK_SECONDS:
                    break
        except KeyboardInterrupt:  # it may arrive between a chunk and the recording of its results
            pool.shutdown()
            for runner in runners:
                runner.discard_steps_after(chunk_start_step)
            raise
        finally:
            pool.shutdown()
            _run_jobs(deferred_jobs)
            self.k = min(runner.k for runner in runners)

    def _compute_chunk_budget(self, remaining_seconds: float) -> float:
        """Return the operation count of the next chunk. Long chunks amortize its Python code."""
        seconds = min(remaining_seconds, _MAX_CHUNK_SECONDS)
        return max(self._operations_per_second * max(seconds, 0), CHUNK_OPERATION_BUDGET)

    def play(self, k: int, until: str, seconds: float = math.inf) -> str | None:
        """Advance toward step `k`, stopping after the first update that satisfies `until`.

        Args:
            k: The last step. A larger value than the experiment's steps, even infinity, is clipped.
            until: A comparison such as "distance > 10", tested on each visible method.
            seconds: Timeout.

        Returns:
            The name of the method whose primary run satisfied `until`, or None.
        """
        if not isinstance(until, str):
            reason = _(
                'Expected a comparison as text, such as "distance > 10", got {value}. Correct '
                "the condition."
            )
            raise InputError(reason.format(value=format_received_value(until)), ("until",))
        if validate_real(k, "k") < 0 or k % 1 > 0:
            reason = _(
                "Expected an integer of at least {minimum}, got {value}. Use a value in that range."
            )
            raise InputError(reason.format(minimum=0, value=k), ("k",))
        experiment = self.experiment
        deadline = time.perf_counter() + validate_real(seconds, "seconds")
        k = int(min(k, experiment.steps))
        conditions = parse_breakpoints(until, experiment.plans)
        monitored_plans = {
            name: plan
            for name, plan, method in zip(
                experiment.method_names, experiment.plans, experiment.methods, strict=True
            )
            if plan in conditions and not method.hidden
        }
        self.breakpoint_coordinate = None
        self.seek(self.k)
        with configure_evaluation(self.executor, deadline), suppress(EvaluationTimeoutError):
            try:
                return self._play_to_breakpoint(k, monitored_plans, conditions, deadline)
            except EvaluationError as error:
                error.run = self
                raise
        return None

    def _play_to_breakpoint(
        self,
        k: int,
        monitored_plans: dict[str, SimulationPlan],
        conditions: dict[SimulationPlan, Breakpoint],
        deadline: float,
    ) -> str | None:
        while self.k < k:
            step_count = min(runner.lookahead_step_count for runner in self._runners.values())
            end_step = min(k, self.k + step_count)
            hit_steps = {
                name: step
                for name, plan in monitored_plans.items()
                if (step := self._runners[plan].find_breakpoint_step(conditions[plan], end_step))
            }
            if hit_steps:
                method_name = min(hit_steps, key=lambda name: hit_steps[name].k)
                self._seek_or_stop_at_failure(hit_steps[method_name].k)
                self.breakpoint_coordinate = hit_steps[method_name].coordinate_index
                return method_name
            self._seek_or_stop_at_failure(end_step)
            if time.perf_counter() > deadline:
                break
        return None

    def seek_with_progress(self, k: int) -> None:
        """Seek to step `k`, calling `report_progress` several times per second."""
        while self.k != validate_real(k, "k"):
            self.seek(k, seconds=_PROGRESS_INTERVAL_SECONDS)
            report_progress(self.k / self.experiment.steps)

    def snapshot(self) -> Snapshot:
        """Return the results at the current step. Later steps do not modify them."""
        if any(runner.k != self.k for runner in self._runners.values()):
            self.seek(self.k)
        step_count = self.experiment.steps
        # An edit of one method leaves the others' results unchanged. They contain translated text.
        previous_snapshots, self._last_snapshots = self._last_snapshots, {}
        for name, plan in zip(self.experiment.method_names, self.experiment.plans, strict=True):
            runner = self._runners[plan]
            key = runner, name, self.k, step_count, get_language()
            method = previous_snapshots.get(key) or runner.build_snapshot(name, step_count)
            self._last_snapshots[key] = method
        methods = MethodSnapshots(self._last_snapshots.values())
        return Snapshot(self.experiment, self.k, methods, build_json_summary)

    def _advance_runners(
        self,
        runners: list[MethodRunner],
        end_step: int,
        cost: float,
        deferred_jobs: list[SimulationJob],
        pool: Executor,
    ) -> list[SimulationJob]:
        """Advance `runners` to `end_step` and run `deferred_jobs`. Return the new deferred jobs.

        `cost` is the chunk's operation count, which determines whether it uses several threads.
        """
        is_parallel = cost >= _MIN_PARALLEL_COST and not runners[0].plan.calls_python
        thread_count = self.threads if is_parallel else 1
        partition_count = 1
        if thread_count > 1:
            partition_count = math.ceil(_PARTITIONS_PER_THREAD * thread_count / len(runners))
        jobs = [job for runner in runners for job in runner.begin_chunk(end_step, partition_count)]
        # The deferred jobs hold the GIL, so the other threads should be in compiled code by then.
        job_queue = iter([*jobs[: len(jobs) // 2], *deferred_jobs, *jobs[len(jobs) // 2 :]])
        extra_thread_count = min(thread_count, len(jobs) + len(deferred_jobs)) - 1
        futures = [pool.submit(_run_jobs, job_queue) for _thread in range(extra_thread_count)]
        _run_jobs(job_queue)
        for future in futures:
            future.result()
        return [job for runner in runners for job in runner.finish_chunk(end_step)]


def _compute_chunk_cost(runners: list[MethodRunner], end_step: int) -> float:
    return sum((end_step - runner.k) * runner.plan.cost_per_step for runner in runners)


def _run_jobs(jobs: Iterable[SimulationJob]) -> None:
    for job in jobs:
        job()


def run(
    experiment: ExperimentSource,
    changes: Mapping[Any, Any] | int | None = None,
    *,
    threads: int | None = None,
    executor: Executor | None = None,
    **keyword_changes: Any,
) -> Snapshot:
    """Run an experiment, a dict, a preset or a file to its last step, and return the results.

    `changes` and `keyword_changes` are overrides, as in `Experiment.replace`. If `changes` is
    an integer, it is used as `threads`.
    """
    if not isinstance(changes, Mapping | None):
        changes, threads = None, changes
    if changes or keyword_changes:
        experiment = coerce_experiment(experiment).replace(changes, **keyword_changes)
    experiment_run = Run(experiment, threads, executor=executor)
    experiment_run.seek_with_progress(experiment_run.experiment.steps)
    return experiment_run.snapshot()
