"""The state of all runs of one method: the instrumented primary run and the secondary runs."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sa_core.algorithm.capabilities import SupportsLoss
from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.rng import RULE_RNG_FIELD, RULE_RNG_MASK, generate_rng_states
from sa_core.algorithm.sampling import (
    DRAW_LOG_LENGTH,
    EPISODE_LOG_COLUMN_COUNT,
    CallChannel,
    SamplerState,
)
from sa_core.common.array_types import FloatArray, IntArray, StateRecordArray
from sa_core.common.limits import MAX_STATE_VALUES
from sa_core.jit.tracing import compile_kernel
from sa_core.simulation.breakpoint import Breakpoint, BreakpointTrigger
from sa_core.simulation.evaluator import EvaluationLogs, Evaluator
from sa_core.simulation.kernel import KERNEL_ARGUMENT_NAMES, KernelInputs, emit_simulation_loop
from sa_core.simulation.memory_budget import SHARED_BUDGET

CHUNK_OPERATION_BUDGET = 6_000_000  # array elements read per chunk, which takes milliseconds
_SIMD_LANE_COUNT = 8  # runs per block
_MAX_SIMD_DIM = 8  # above this, vectorizing over coordinates is faster than over runs
_TILE_BYTES = 24_000
_CACHE_VALUE_COUNT = 100_000  # dataset elements that fit in the CPU cache
# Limits on the secondary runs that store their iterates at each summary step.
_TRACED_VALUE_BUDGET = 4000
_MIN_TRACED_RUN_COUNT = 7
_MAX_TRACED_RUN_COUNT = 199
_MAX_LOGGED_RUN_COUNT = 500  # runs that log their episodes
_NO_ITERATES = np.empty((0, 0, 0))

SimulationJob = Callable[[], None]


def list_run_indices(plan: SimulationPlan) -> IntArray:
    """Return the indices of the plan's distinct runs, with `plan.primary_run_index` first."""
    indices = np.arange(plan.distinct_run_count)
    secondary_indices = indices[indices != plan.primary_run_index]
    return np.append(plan.primary_run_index, secondary_indices)[: len(indices)]


def compute_lane_count(plan: SimulationPlan) -> int:
    """Return the number of secondary runs per SIMD block, including the last block's padding."""
    problem = plan.problem
    exceeds_budget = (1 + _SIMD_LANE_COUNT) * plan.state_values_per_run > MAX_STATE_VALUES
    if exceeds_budget or plan.calls_python or plan.rule.get_row_state_size(problem):
        return 1
    if problem.has_divergent_loops or plan.uses_visit_counts:  # a step size must be uniform
        return 1
    if problem.has_sparse_updates:
        return 1 if plan.is_averaged else _SIMD_LANE_COUNT  # averaging updates every coordinate
    return _SIMD_LANE_COUNT if problem.dim <= _MAX_SIMD_DIM else 1


class _RunBatch:
    """Runs that share a compiled kernel. `state` has shape (block_count, values per run, lanes).

    Args:
        plan: The method to simulate.
        rng_states: Shape (run_count,): the initial generator state of each run.
        run_numbers: Shape (run_count,): the index of each run among all runs of the method.
        call_channel: Required if the plan calls Python.
        is_instrumented: Whether the batch is the primary run, which records debug values.
        stop_condition: If given, `breakpoint_step` receives the first step at which it is true.
        is_scripted: Whether `plan.scripted_draws` replace the first random draws.
    """

    def __init__(
        self,
        plan: SimulationPlan,
        rng_states: IntArray,
        run_numbers: IntArray,
        call_channel: CallChannel | None,
        *,
        is_instrumented: bool,
        stop_condition: Breakpoint | None = None,
        is_scripted: bool = False,
    ) -> None:
        problem = plan.problem
        self.run_count = len(rng_states)
        self.lane_count = 1 if is_instrumented else compute_lane_count(plan)
        self.breakpoint_step = np.zeros(2, np.int64)
        block_count = math.ceil(self.run_count / self.lane_count)
        is_shuffled = plan.sampling == "shuffle"
        permutation = np.arange(problem.row_count if is_shuffled else 0, dtype=np.int32)
        row_state_size = plan.rule.get_row_state_size(problem)
        row_state_count = block_count * problem.row_count if row_state_size else 0
        logged_run_count = min(self.run_count, _MAX_LOGGED_RUN_COUNT - 1)
        self.sampler = SamplerState(
            sampling=plan.sampling,
            batch_size=plan.batch_size,
            is_full_pass=plan.is_full_batch and not (is_shuffled or plan.scripted_draws),
            exceeds_cache=problem.row_count * problem.dim > _CACHE_VALUE_COUNT,
            scripted_draws=np.array(plan.scripted_draws, float) if is_scripted else None,
            row_order=np.tile(permutation, block_count * self.lane_count),
            draw_log=np.zeros(DRAW_LOG_LENGTH if is_instrumented else 0),
            per_row_state=np.zeros((row_state_count, row_state_size)),
            extra_state=np.zeros(block_count * self.lane_count * problem.extra_state_size),
            extra_state_size=problem.extra_state_size,
            episode_log=np.zeros(
                (problem.episode_log_length, logged_run_count, EPISODE_LOG_COLUMN_COUNT)
            ),
            call_channel=call_channel,
        )

        inputs = KernelInputs(plan, self.sampler, stop_condition, self.breakpoint_step)
        cache_key = type(problem), type(plan.rule), problem.dim, is_instrumented, self.lane_count
        emit_loop = partial(emit_simulation_loop, dim=problem.dim, is_instrumented=is_instrumented)
        compiled_kernel = compile_kernel(
            emit_loop, inputs, cache_key, self.lane_count, len(KERNEL_ARGUMENT_NAMES)
        )
        self.kernel = compiled_kernel.bind_arguments(inputs)
        self.dtype = compiled_kernel.trace_result

        state_shape = block_count, self.dtype.itemsize // 8, self.lane_count
        self.state = _allocate_aligned_zeros(state_shape)
        run_indices = np.arange(block_count * self.lane_count).reshape(block_count, 1, -1)
        for name, initial_value in (
            ("rng_state", rng_states.take(run_indices, mode="clip")),
            (RULE_RNG_FIELD, rng_states.take(run_indices, mode="clip") ^ RULE_RNG_MASK),
            ("row_offset", run_indices * problem.row_count),
            ("run_index", run_indices),
            ("run_number", run_numbers.take(run_indices, mode="clip")),
            *plan.initial_fields.items(),
            *(
                (name, plan.internal_start[:, None])
                for name in (*plan.estimate_fields, plan.iterate_field, plan.output_field)
            ),
        ):
            if name in self.dtype.fields:
                self._get_field_view(name)[...] = initial_value

    @property
    def mutable_arrays(self) -> list[NDArray[Any]]:
        """The arrays that a checkpoint must store.

        The episode log is omitted: it is append-only, and a replay writes the same values.
        """
        return [
            self.state,
            self.sampler.row_order,
            self.sampler.draw_log,
            self.sampler.per_row_state,
            self.sampler.extra_state,
        ]

    def _get_field_view(self, name: str) -> NDArray[Any]:
        """Return a writable view of a field, with shape (block_count, length, lane_count)."""
        dtype, offset = self.dtype.fields[name]
        values = self.state[:, offset // 8 : (offset + dtype.itemsize) // 8]
        return np.asarray(values.view(dtype.base))

    def read_field(self, name: str) -> NDArray[Any]:
        """Return the field `name` with shape (run_count,) or (run_count, length)."""
        values = self._get_field_view(name).swapaxes(1, 2).reshape(-1, *self.dtype[name].shape)
        return values[: self.run_count]

    def create_job(
        self,
        start_step: int,
        record_steps: IntArray,
        reset_flags: IntArray,
        output: Any,
        blocks: slice,
        iterates: FloatArray = _NO_ITERATES,
    ) -> SimulationJob:
        """Return a kernel call that advances `blocks`; see `KERNEL_ARGUMENT_NAMES`."""
        state = self.state[blocks]
        block_size = self.state[0].size
        block_iterates = iterates[:, :, blocks]
        arguments = {
            "state": state,
            "block_count": len(state),
            "block_size": block_size,
            "tile_size": max(_TILE_BYTES // (8 * block_size), 1),
            "start_step": start_step,
            "record_steps": record_steps,
            "reset_flags": reset_flags,
            "record_count": len(record_steps),
            "output": output,
            "output_stride": len(self.state) * self.lane_count,
            "iterates": block_iterates,
            "traced_block_count": block_iterates.shape[2],
            "iterate_stride": math.prod(iterates.shape[2:]),
        }
        return partial(self.kernel, *[arguments[name] for name in KERNEL_ARGUMENT_NAMES])


class SimulationChunk:
    """Independent `jobs` that advance an ensemble, and the arrays that receive their output.

    Args:
        ensemble: The runs to advance.
        start_step: The step that the runs have completed.
        record_steps: Increasing steps at which the primary run's state is stored in `records`.
        reset_flags: Per record step, nonzero to reset the running extrema before advancing to it.
        summary_steps: The subset of `record_steps` at which the secondary runs are measured. It
            must include the last record step.
        job_count: The maximum number of jobs among which the secondary runs are divided.
    """

    def __init__(
        self,
        ensemble: EnsembleState,
        start_step: int,
        record_steps: IntArray,
        reset_flags: IntArray,
        summary_steps: IntArray,
        job_count: int,
    ) -> None:
        self._plan = ensemble.plan
        self._summary_indices = record_steps.searchsorted(summary_steps)
        self.records: StateRecordArray = np.empty(len(record_steps), ensemble.primary_run.dtype)
        self.jobs = [
            ensemble.primary_run.create_job(
                start_step, record_steps, reset_flags, self.records, slice(None)
            )
        ]
        if ensemble.secondary_runs:
            self._add_secondary_jobs(ensemble, start_step, summary_steps, job_count)
        if evaluator := ensemble.evaluator:
            step_count = int(record_steps[-1]) - start_step
            self.jobs = [
                partial(evaluator.run_jobs, self.jobs, ensemble.mutable_arrays, step_count)
            ]

    def _add_secondary_jobs(
        self, ensemble: EnsembleState, start_step: int, summary_steps: IntArray, job_count: int
    ) -> None:
        plan, batch = self._plan, ensemble.secondary_runs
        assert batch is not None
        block_count = len(batch.state)
        blocks_per_job = math.ceil(block_count / job_count)
        traced_block_count = math.ceil(ensemble.traced_run_count / batch.lane_count)
        shape = len(summary_steps), len(plan.estimate_fields)
        self._distances = np.empty((*shape, block_count * batch.lane_count))
        self._iterates = np.empty((*shape, traced_block_count, plan.problem.dim, batch.lane_count))
        for first_block in range(0, block_count, blocks_per_job):
            output = self._distances[0, 0, first_block * batch.lane_count :]
            blocks = slice(first_block, first_block + blocks_per_job)
            # Secondary runs track no extrema, so the kernel ignores their `reset_flags`.
            self.jobs.append(
                batch.create_job(
                    start_step, summary_steps, summary_steps, output, blocks, self._iterates
                )
            )

    def get_distances(self, estimate: str) -> FloatArray:
        """Return the distances of the field `estimate`, with shape (summary steps, runs)."""
        primary_distances = self.records[f"{estimate}_distance"][self._summary_indices, None]
        secondary_count = self._plan.distinct_run_count - 1
        if not secondary_count:
            return primary_distances
        estimate_index = self._plan.estimate_fields.index(estimate)
        return np.hstack([primary_distances, self._distances[:, estimate_index, :secondary_count]])

    def get_iterates(self, estimate: str, secondary_count: int) -> FloatArray:
        """Return the field `estimate`, with shape (summary steps, 1 + `secondary_count`, dim)."""
        primary_iterates = self.records[estimate][self._summary_indices, None]
        if not secondary_count:
            return primary_iterates
        blocks = self._iterates[:, self._plan.estimate_fields.index(estimate)].swapaxes(2, 3)
        secondary_iterates = blocks.reshape(len(primary_iterates), -1, primary_iterates.shape[2])
        return np.hstack([primary_iterates, secondary_iterates[:, :secondary_count]])


class EnsembleState:
    """The runs of `plan`, all at the same step.

    Args:
        run_indices: Selects a subset of the runs.
        evaluation_logs: The recorded calls of another simulation of `plan`, to replay.
    """

    def __init__(
        self,
        plan: SimulationPlan,
        run_indices: IntArray | None = None,
        evaluation_logs: EvaluationLogs | None = None,
    ) -> None:
        self.plan = plan
        self.evaluator = Evaluator(plan, evaluation_logs) if plan.calls_python else None
        channel = self.evaluator.channel if self.evaluator else None
        self.run_indices = list_run_indices(plan) if run_indices is None else run_indices
        rng_states = generate_rng_states(plan.seed, int(self.run_indices.max()) + 1)[
            self.run_indices
        ]
        # The number of secondary runs that store their iterates, from which losses are computed.
        self.traced_run_count = 0
        if isinstance(plan.problem, SupportsLoss):
            budgeted_count = max(_TRACED_VALUE_BUDGET // plan.problem.dim, _MIN_TRACED_RUN_COUNT)
            self.traced_run_count = min(budgeted_count, _MAX_TRACED_RUN_COUNT, len(rng_states) - 1)
        self._is_scripted = bool(plan.scripted_draws) and not (
            plan.primary_run_index or self.run_indices[0]
        )
        self.primary_run = _RunBatch(
            plan,
            rng_states[:1],
            self.run_indices[:1],
            channel,
            is_instrumented=True,
            is_scripted=self._is_scripted,
        )
        self.secondary_runs: _RunBatch | None = None
        self.run_batches = [self.primary_run]
        if len(rng_states) > 1:
            self.secondary_runs = _RunBatch(
                plan, rng_states[1:], self.run_indices[1:], channel, is_instrumented=False
            )
            self.run_batches.append(self.secondary_runs)
        self._max_chunk_step_count = max(1, CHUNK_OPERATION_BUDGET // plan.cost_per_step)
        self.advance_steps(0, [0], reset_extrema=True)  # records the distances at step 0

    @property
    def chunk_step_count(self) -> int:
        """The number of steps per chunk: at least 1, and sized to run for milliseconds."""
        return self.evaluator.chunk_step_count if self.evaluator else self._max_chunk_step_count

    @property
    def mutable_arrays(self) -> list[NDArray[Any]]:
        """The arrays that a checkpoint must store."""
        return [array for batch in self.run_batches for array in batch.mutable_arrays]

    @property
    def current_record(self) -> StateRecordArray:
        """A copy of the primary run's state, with shape (1,)."""
        return np.frombuffer(self.primary_run.state.copy(), self.primary_run.dtype)

    def read_field(self, name: str, max_run_count: int | None = None) -> NDArray[Any]:
        """Return the field `name` with one row per run, for at most `max_run_count` runs."""
        return np.concatenate(
            [batch.read_field(name)[:max_run_count] for batch in self.run_batches]
        )[:max_run_count]

    def read_observed_values(self) -> FloatArray:
        """Return each run's "observed_value", which is NaN unless the plan calls Python."""
        if self.evaluator:
            return self.read_field("observed_value")
        return np.broadcast_to(math.nan, len(self.run_indices))

    def advance_steps(
        self, start_step: int, record_steps: Any, reset_extrema: bool = False
    ) -> StateRecordArray:
        """Advance all runs on this thread; return the primary run's state at `record_steps`."""
        record_steps = np.array(record_steps, np.int64)
        reset_flags = np.full(len(record_steps), reset_extrema, np.int64)
        chunk = SimulationChunk(self, start_step, record_steps, reset_flags, record_steps[-1:], 1)
        for job in chunk.jobs:
            job()
        return chunk.records

    def find_breakpoint_step(
        self, condition: Breakpoint, start_step: int, end_step: int
    ) -> BreakpointTrigger | None:
        """Return the first step in (`start_step`, `end_step`] where `condition` is true, if any.

        A copy of the primary run is simulated, so the ensemble does not advance.
        """
        record_steps = np.array([end_step], np.int64)
        with SHARED_BUDGET.reserve_values(self.plan.state_values_per_run):
            lookahead_run = _RunBatch(
                self.plan,
                np.zeros(1, np.int64),
                self.run_indices[:1],
                self.primary_run.sampler.call_channel,
                is_instrumented=True,
                stop_condition=condition,
                is_scripted=self._is_scripted,
            )
            for target, source in zip(
                lookahead_run.mutable_arrays, self.primary_run.mutable_arrays, strict=True
            ):
                target[...] = source
            job = lookahead_run.create_job(
                start_step, record_steps, np.ones(1, np.int64), self.current_record, slice(None)
            )
            if self.evaluator:
                state = [*lookahead_run.mutable_arrays, lookahead_run.breakpoint_step]
                self.evaluator.run_jobs([job], state, end_step - start_step)
            else:
                job()
            k, index = lookahead_run.breakpoint_step.tolist()
        has_coordinate = index >= 0 and self.plan.problem.dim > 1
        return BreakpointTrigger(k, index if has_coordinate else None) if k else None

    def get_last_draws(self, k: int) -> FloatArray:
        """Return the primary run's draws of its last step `k`, at most `DRAW_LOG_LENGTH`."""
        total_draw_count = self.primary_run.read_field("draws")[0]
        step_draw_count = min(total_draw_count // k, DRAW_LOG_LENGTH)
        draw_indices = np.arange(total_draw_count - step_draw_count, total_draw_count)
        return self.primary_run.sampler.draw_log.take(draw_indices % DRAW_LOG_LENGTH)


def _allocate_aligned_zeros(shape: tuple[int, ...]) -> FloatArray:
    """Return zeros aligned to a 64-byte cache line, so that no SIMD vector spans two lines."""
    element_count = math.prod(shape)
    buffer = np.zeros(element_count + 7)
    offset = -buffer.ctypes.data // 8 % 8
    return buffer[offset : offset + element_count].reshape(shape)
