"""The compiled loop around the update step: over record steps, steps and blocks of runs."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.sampling import SamplerState, StepSampler
from sa_core.algorithm.update_step import emit_update_step
from sa_core.common.array_types import IntArray
from sa_core.jit import (
    MutableScalar,
    RunState,
    ScalarTracer,
    as_traced_array,
    block_loop_scope,
    load_kernel_arguments,
    masked_if,
    minimum,
    range_loop,
)
from sa_core.simulation.breakpoint import Breakpoint
from sa_core.simulation.distance_monitor import DistanceMonitor
from sa_core.simulation.observed_value import record_observed_value

KERNEL_ARGUMENT_NAMES = (
    "state",  # shape (block_count, values per run, lane_count)
    "block_count",
    "block_size",  # values per block
    "tile_size",  # blocks that stay in the CPU cache together for all steps
    "start_step",  # the step that the runs have completed
    "record_steps",  # increasing steps at which the runs are measured
    "reset_flags",  # per record step, nonzero to reset the running extrema before advancing to it
    "record_count",  # length of `record_steps`
    "output",  # the primary run's records, or distances indexed by [record, estimate, run]
    "output_stride",  # values per estimate in `output`
    "iterates",  # output indexed by [record, estimate, block, coordinate, lane]
    "traced_block_count",  # leading blocks that write to `iterates`
    "iterate_stride",  # values per estimate in `iterates`
)


@dataclass(frozen=True, eq=False)
class KernelInputs:
    """The values that are bound to a kernel once, and not passed with each call."""

    plan: SimulationPlan
    sampler: SamplerState
    stop_condition: Breakpoint | None
    # Receives the first step after which `stop_condition` is true, and the triggering coordinate.
    breakpoint_step: IntArray


def emit_simulation_loop(inputs: KernelInputs, dim: int, is_instrumented: bool) -> Any:
    """Emit a kernel that takes `KERNEL_ARGUMENT_NAMES` and advances a batch of runs.

    Args:
        inputs: The traced plan, sampler state and breakpoint.
        dim: The number of unknowns.
        is_instrumented: Whether the batch is the primary run, which outputs its full state at each
            record step. Secondary runs output only their distances and some iterates.

    Returns:
        The structured dtype of one run's state.
    """
    plan = inputs.plan
    arguments = load_kernel_arguments(KERNEL_ARGUMENT_NAMES)
    run = RunState(arguments["state"], dim, is_instrumented)
    monitor = DistanceMonitor(plan, run)
    record_steps = arguments["record_steps"].as_int_buffer()

    def iterate_tile_blocks(first_block: Any) -> Iterator[Any]:
        """Emit a loop that selects each block of the tile that starts at `first_block`."""
        if is_instrumented:
            yield 0
            return
        end_block = minimum(first_block + arguments["tile_size"], arguments["block_count"])
        for block in range_loop(end_block, first_block):
            run.select_block(block * arguments["block_size"])
            yield block

    def emit_monitored_step(k: ScalarTracer, a: ScalarTracer) -> None:
        # In a SIMD block, a diverged run continues to compute values that are never read.
        with masked_if(run.diverged_at.value.equals(0)) if run.lane_count == 1 else nullcontext():
            sampler = StepSampler(inputs.sampler, run, k)
            g = emit_update_step(plan, run, sampler, k, a)
            monitor.track_step(g, k)
            if plan.calls_python:
                record_observed_value(plan, run, sampler, g)
            plan.problem.emit_after_update(sampler, lambda: monitor.emit_error_and_distance("w")[2])
            if inputs.stop_condition is not None:
                breakpoint_step = as_traced_array(inputs.breakpoint_step, writable=True)
                w, _error, distance = monitor.emit_error_and_distance("w")
                if plan.output_field:
                    w = plan.problem.emit_user_units(run.fields[plan.iterate_field])
                is_hit, coordinate_index = inputs.stop_condition.emit_condition(run, k, w, distance)
                with masked_if(is_hit & breakpoint_step.value.equals(0), unlikely=True):
                    breakpoint_step.value = k
                    breakpoint_step[1] = coordinate_index

    def emit_output(record_index: ScalarTracer, block: Any) -> None:
        distances = monitor.record_distances()
        if is_instrumented:
            run.copy_to_records(arguments["output"], record_index)
            return
        for estimate_index, distance in enumerate(distances):
            row = record_index * len(distances) + estimate_index
            first_run = block * run.lane_count
            distance_offset = row * arguments["output_stride"] + first_run
            arguments["output"].get_block_buffer(distance_offset).value = distance
            with masked_if(block < arguments["traced_block_count"]):
                iterate_offset = row * arguments["iterate_stride"] + first_run * dim
                estimate = run.fields[plan.estimate_fields[estimate_index]]
                arguments["iterates"].get_block_buffer(iterate_offset, dim).assign(estimate)

    tile_starts = (
        [0] if is_instrumented else range_loop(arguments["block_count"], 0, arguments["tile_size"])
    )
    for first_block in tile_starts:
        completed_step = MutableScalar(arguments["start_step"], 1)
        for record_index in range_loop(arguments["record_count"]):
            if is_instrumented:
                monitor.reset_extrema(arguments["reset_flags"].as_int_buffer()[record_index] > 0)
            for k in range_loop(record_steps[record_index] + 1, completed_step.value + 1):
                a = plan.step_size_source.emit_value(k)
                with block_loop_scope():
                    for _block in iterate_tile_blocks(first_block):
                        emit_monitored_step(k, a)
            completed_step.value = record_steps[record_index]
            for block in iterate_tile_blocks(first_block):
                emit_output(record_index, block)
    return run.dtype
