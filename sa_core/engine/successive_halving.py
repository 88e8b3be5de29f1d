"""A sweep by successive halving: each round gives a larger budget to fewer, lower-error cells.

Early rounds reduce the run count before the step count. Fewer runs only add noise to a ranking,
whereas fewer steps bias it toward large step sizes.
"""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from statistics import fmean

from sa_core.common.limits import MAX_STATE_VALUES
from sa_core.engine.results.sweep_ranking import SweepCell, SweepRanking, rank_cells
from sa_core.engine.sweep import (
    SweepPoint,
    SweepRanges,
    compute_cell_step_count,
    evaluate_cell,
    evaluate_cells_in_parallel,
    list_sweep_points,
)
from sa_core.experiment.experiment import Experiment

# Costs are in values read.
_SAMPLE_OVERHEAD_COST = 4
_FIRST_ROUND_COST = 5e8  # of all cells together
_MIN_BUDGETED_CELL_COUNT = 100  # a smaller sweep gets the same first-round budget per cell
_FINALIST_COST = 1e8  # the run count is raised above the experiment's up to this cost
_MIN_RUN_COUNT = 4
_MAX_RAISED_RUN_COUNT = 100
_REDUCTION_FACTOR = 4  # ratio of the cell counts of consecutive rounds
_FINALIST_COUNT = 8
_MAX_REPLACEMENT_COUNT = 3 * _FINALIST_COUNT  # eliminated cells that replace diverged finalists


def run_successive_halving(
    experiment: Experiment,
    ranges: SweepRanges,
    sample_budget: int | None,
    report_ranking: Callable[[SweepRanking], None],
) -> SweepRanking:
    """Rank the sweep points of an experiment with one method against its current settings.

    Args:
        experiment: Provides the baseline settings.
        ranges: The values of each swept setting.
        sample_budget: Samples per run in the final round, or None for the experiment's steps.
        report_ranking: Called periodically with the partial ranking.
    """
    points = list_sweep_points(experiment, ranges)
    final_run_count, budget_fractions = _allocate_rounds(experiment, ranges, sample_budget)
    round_count = len(budget_fractions)

    def evaluate_point(budget_fraction: float, point: SweepPoint) -> list[SweepCell]:
        run_count, step_fraction = _split_budget(budget_fraction, final_run_count)
        (variant,) = experiment.replace(point).plans
        average_from = variant.average_from and math.ceil(variant.average_from * step_fraction)
        full_step_count = compute_cell_step_count(variant, experiment.steps, sample_budget)
        step_count = math.ceil(full_step_count * step_fraction)
        trial_plan = replace(variant, run_count=run_count).with_options(average_from=average_from)
        return [evaluate_cell(experiment.method_names[0], point, trial_plan, step_count)]

    rounds: list[list[SweepCell]] = []

    def run_round(budget_fraction: float, candidates: list[SweepPoint]) -> list[SweepCell]:
        # The empty point is the baseline, which partial rankings omit.
        cell_count = sum(1 for point in candidates if point)
        evaluate_candidate = partial(evaluate_point, budget_fraction)
        is_serial = experiment.plans[0].calls_python
        partial_results = evaluate_cells_in_parallel(evaluate_candidate, candidates, is_serial)
        with closing(partial_results):
            for cells in partial_results:
                swept_cells = [cell for cell in cells if cell.settings]
                report_ranking(SweepRanking((*rounds, swept_cells), round_count, cell_count))
        return cells

    eliminated_points: list[SweepPoint] = []
    for budget_fraction in budget_fractions[:-1]:
        rounds.append(run_round(budget_fraction, points))
        ranked_points = [cell.settings for cell in rank_cells(rounds[-1])]
        promoted_count = _count_promoted_cells(len(points))
        points = ranked_points[:promoted_count]
        eliminated_points = ranked_points[promoted_count:] + eliminated_points
    baseline_cell, *final_cells = run_round(1, [{}, *points])
    # A rare divergence appears only with many runs, and may disqualify most finalists.
    for start in range(0, _MAX_REPLACEMENT_COUNT, _FINALIST_COUNT):
        if len(rank_cells(final_cells)) < _FINALIST_COUNT / 2:
            final_cells += run_round(1, eliminated_points[start : start + _FINALIST_COUNT])
    return SweepRanking(
        (*rounds, final_cells), round_count, len(final_cells), baseline_cell, experiment.runs
    ).with_warnings(experiment, ranges)


def count_max_function_calls(
    experiment: Experiment, ranges: SweepRanges, sample_budget: int | None
) -> int:
    """Return an upper bound on the calls of a Python function in `run_successive_halving`.

    The bound is attained by a sweep of one round in which no run diverges.
    """
    (plan,) = experiment.plans
    final_run_count, budget_fractions = _allocate_rounds(experiment, ranges, sample_budget)

    def count_cell_calls(budget_fraction: float, batch_size: int) -> int:
        run_count, step_fraction = _split_budget(budget_fraction, final_run_count)
        variant = replace(plan, batch_size=batch_size)
        full_step_count = compute_cell_step_count(variant, experiment.steps, sample_budget)
        step_count = math.ceil(full_step_count * step_fraction)
        loss_call_count = step_count * batch_size if plan.rule.equations.uses_loss else 0
        return run_count * (int(variant.count_samples(step_count)) + loss_call_count)

    batch_sizes = ranges.get("method.batch", [plan.batch_size])
    call_count = count_cell_calls(1, plan.batch_size)  # of the baseline
    total_cell_count = cell_count = math.prod(map(len, ranges.values()))
    for round_index, budget_fraction in enumerate(budget_fractions):
        cell_calls = [count_cell_calls(budget_fraction, size) for size in batch_sizes]
        if round_index == 0:
            call_count += sum(cell_calls) * (cell_count // len(batch_sizes))
        else:  # any batch size may be promoted
            cell_count = _count_promoted_cells(cell_count)
            call_count += max(cell_calls) * cell_count
    return call_count + max(cell_calls) * min(total_cell_count - cell_count, _MAX_REPLACEMENT_COUNT)


def _allocate_rounds(
    experiment: Experiment, ranges: SweepRanges, sample_budget: int | None
) -> tuple[int, list[float]]:
    """Return the run count of the final round, and each round's fraction of its budget."""
    (plan,) = experiment.plans
    batch_ratio = fmean(ranges.get("method.batch", [plan.batch_size])) / plan.batch_size
    sample_count = sample_budget or experiment.steps * plan.samples_per_step * batch_ratio
    run_cost = sample_count * (plan.problem.dim + _SAMPLE_OVERHEAD_COST)
    run_capacity = MAX_STATE_VALUES // replace(plan, run_count=1).state_value_count
    budgeted_run_count = max(int(_FINALIST_COST / run_cost), _MIN_RUN_COUNT)
    if plan.calls_python:  # a call may take seconds, which `run_cost` does not include
        budgeted_run_count = _MIN_RUN_COUNT
    final_run_count = max(
        experiment.runs, min(budgeted_run_count, _MAX_RAISED_RUN_COUNT, run_capacity)
    )
    cell_count = math.prod(map(len, ranges.values()))
    return final_run_count, _compute_budget_fractions(cell_count, run_cost * final_run_count)


def _split_budget(budget_fraction: float, final_run_count: int) -> tuple[int, float]:
    """Return the run count and the fraction of the steps that `budget_fraction` allows."""
    run_budget = budget_fraction * final_run_count
    run_count = min(max(round(run_budget), _MIN_RUN_COUNT), final_run_count)
    return run_count, min(run_budget / run_count, 1)


def _count_promoted_cells(cell_count: int) -> int:
    return min(max(cell_count // _REDUCTION_FACTOR, _FINALIST_COUNT), cell_count)


def _compute_budget_fractions(cell_count: int, finalist_cost: float) -> list[float]:
    """Return a cell's budget in each round as a fraction of `finalist_cost`. The last is 1."""
    first_fraction = _FIRST_ROUND_COST / max(cell_count, _MIN_BUDGETED_CELL_COUNT) / finalist_cost
    log_reduction = min(math.log(cell_count / _FINALIST_COUNT) + 1, -math.log(first_fraction))
    early_round_count = math.floor(log_reduction / math.log(_REDUCTION_FACTOR))
    early_fractions = [
        first_fraction ** (1 - index / early_round_count) for index in range(early_round_count)
    ]
    return [*early_fractions, 1]
