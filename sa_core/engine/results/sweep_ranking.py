"""Sweep results: the cells, their ranking, and its statistical significance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.errors import InputError
from sa_core.common.i18n import _
from sa_core.common.number_format import format_number
from sa_core.engine.results.paired_test import compute_interval_margins, subtract_paired_values
from sa_core.experiment.editing.sweep_ranges import is_integer_setting
from sa_core.experiment.experiment import Experiment


@dataclass(frozen=True, eq=False)
class SweepCell:
    """The final error of one method at one sweep point.

    Errors are those of the average if averaging is on. If `is_ranked_by_loss` is set, `rms` and
    `distances` use the square root of the loss (held out, if available) instead of the distance.
    If `observed_value` is set, they are the runs' observed values and their mean, of either sign.
    """

    method_name: str
    settings: dict[str, Any]  # empty for the experiment's current settings
    step_count: int
    run_count: int
    diverged_run_count: int
    rms: float  # over the runs that did not diverge
    distances: FloatArray  # of the first runs; infinite for a diverged run
    is_stochastic: bool
    mse: float
    losses: dict[str, float]  # means over the runs that did not diverge
    is_ranked_by_loss: bool
    observed_value: float | None = None  # the mean at the last step, if there is no other score

    @property
    def display_error(self) -> float:
        """The RMS distance, or the mean loss if `is_ranked_by_loss` is set."""
        error = self.ranking_error
        return error * error if self.is_ranked_by_loss else error

    @property
    def ranking_error(self) -> float:
        """The sort key of cells: `rms`, or infinity if a run diverged."""
        return math.inf if self.diverged_run_count or math.isnan(self.rms) else self.rms

    def compute_subset_error(self, run_count: int) -> float:
        """Compute `ranking_error` over the first `run_count` runs."""
        if run_count >= self.run_count or not self.is_stochastic:
            return self.ranking_error
        if self.observed_value is not None:
            return float(self.distances[:run_count].mean())
        return math.hypot(*self.distances[:run_count]) / math.sqrt(run_count)

    def to_row(self, is_best: bool) -> dict[str, Any]:
        """Convert the cell to a row of `sweep`. A missing or non-finite metric is None."""
        metrics = {
            "mse": self.mse,
            "loss": self.losses.get("training"),
            "holdout_loss": self.losses.get("held out"),
        }
        if self.observed_value is not None:
            metrics["observed_value"] = self.observed_value
        finite_metrics = {
            key: value if value is not None and math.isfinite(value) else None
            for key, value in metrics.items()
        }
        return {
            "method": self.method_name,
            **self.settings,
            "steps": self.step_count,
            "runs": self.run_count,
            "diverged_runs": self.diverged_run_count,
            **finite_metrics,
            "best": is_best,
        }


def rank_cells(cells: Sequence[SweepCell]) -> list[SweepCell]:
    """Sort `cells` by ascending error, excluding those in which a run diverged."""
    return sorted(
        (cell for cell in cells if cell.ranking_error < math.inf),
        key=lambda cell: cell.ranking_error,
    )


def is_within_noise(first: SweepCell, second: SweepCell) -> bool:
    """Return whether the errors of `first` and `second` do not differ at the 5% level.

    The test is that of `compare_methods`, on the cells' squared distances or losses.
    """
    scale = max(first.ranking_error, second.ranking_error)
    run_count = min(first.run_count, second.run_count)
    if scale == math.inf:
        return False
    if first.ranking_error == second.ranking_error:
        return True
    if not (first.is_stochastic or second.is_stochastic):
        return False
    if run_count == 1:
        return True
    pair_count = min(len(cell.distances) for cell in (first, second) if cell.is_stochastic)
    scale, power = (scale, 2) if first.observed_value is None else (1, 1)
    first_scores, second_scores = (
        (cell.distances[:pair_count] / scale) ** power for cell in (first, second)
    )
    differences = subtract_paired_values(first_scores, second_scores)
    ((lower_margin, upper_margin),) = compute_interval_margins(differences[None], run_count)
    mean_difference = (first.ranking_error / scale) ** power - (
        second.ranking_error / scale
    ) ** power
    return bool(-upper_margin <= mean_difference <= lower_margin or not differences.any())


@dataclass(frozen=True)
class RankingWarnings:
    """The reasons why the lowest-error cell of a sweep may not have the optimal settings."""

    boundary_keys: tuple[str, ...] = ()  # settings whose range could extend beyond the cell
    is_single_run: bool = False
    is_tied_with_runner_up: bool = False
    is_tied_with_baseline: bool = False

    def format_sentences(self, setting_labels: Mapping[str, str]) -> list[str]:
        sentences = []
        if self.boundary_keys:
            names = ", ".join(setting_labels.get(key, key) for key in self.boundary_keys)
            template = _("The best cell is at the edge of the range of {names}.")
            sentences.append(template.format(names=names))
        if self.is_single_run:
            sentences.append(
                _("With one run per cell, its lead may not be statistically significant.")
            )
        elif self.is_tied_with_runner_up:
            sentences.append(
                _("Its difference from the second best is not statistically significant.")
            )
        return sentences


def find_ranking_warnings(
    experiment: Experiment,
    best_cell: SweepCell,
    cells: Sequence[SweepCell],
    ranges: Mapping[str, Sequence[Any]],
) -> RankingWarnings:
    other_cells = [cell for cell in rank_cells(cells) if cell is not best_cell]
    return RankingWarnings(
        boundary_keys=tuple(
            key
            for key, values in ranges.items()
            if _is_at_extensible_boundary(experiment, best_cell, key, values)
        ),
        is_single_run=bool(other_cells) and best_cell.is_stochastic and best_cell.run_count == 1,
        is_tied_with_runner_up=bool(other_cells) and is_within_noise(best_cell, other_cells[0]),
    )


def _is_at_extensible_boundary(
    experiment: Experiment, cell: SweepCell, key: str, values: Sequence[Any]
) -> bool:
    """Return whether `cell` is at an end of `values`, and the setting accepts a value beyond it."""
    numbers = [value for value in values if isinstance(value, int | float)]
    value = cell.settings[key]
    if len(numbers) < 2 or value not in (min(numbers), max(numbers)):
        return False
    direction = -1 if value == min(numbers) else 1
    next_value = (
        value + direction
        if is_integer_setting(experiment, key)
        else math.nextafter(value, direction * math.inf)
    )
    try:
        experiment.replace(cell.settings | {key: next_value})
    except InputError:
        return False
    return True


def find_best_cells(cells: Sequence[SweepCell]) -> list[SweepCell]:
    """Return each method's cell of lowest `ranking_error`, among cells without diverged runs."""
    return [cell for group in _group_by_method(cells).values() for cell in rank_cells(group)[:1]]


def summarize_sweep(
    experiment: Experiment, cells: Sequence[SweepCell], ranges: Mapping[str, Sequence[Any]]
) -> list[str]:
    """Return one summary line per method."""
    return [
        f"{method_name}: {' '.join(_summarize_method(experiment, method_cells, ranges))}"
        for method_name, method_cells in _group_by_method(cells).items()
    ]


def _summarize_method(
    experiment: Experiment, cells: list[SweepCell], ranges: Mapping[str, Sequence[Any]]
) -> list[str]:
    ranked_cells = rank_cells(cells)
    if not ranked_cells:
        return [_("Runs diverged in every cell.")]
    if len(cells) > 1 and all(
        np.array_equal(cell.distances, cells[0].distances) for cell in cells[1:]
    ):
        return [_("Every cell gives the same result.")]
    best_cell = ranked_cells[0]
    settings_text = ", ".join(f"{key}={value}" for key, value in best_cell.settings.items())
    return [
        _("Best: {cell}.").format(cell=settings_text),
        *find_ranking_warnings(experiment, best_cell, cells, ranges).format_sentences({}),
    ]


def _group_by_method(cells: Sequence[SweepCell]) -> dict[str, list[SweepCell]]:
    groups: dict[str, list[SweepCell]] = {}
    for cell in cells:
        groups.setdefault(cell.method_name, []).append(cell)
    return groups


def _format_cell_error(cell: SweepCell) -> str:
    return format_number(cell.display_error, 4 if cell.is_ranked_by_loss else 3)


@dataclass(frozen=True)
class SweepRanking:
    """The state of successive halving. Only cells of the same round have equal budgets."""

    rounds: tuple[Sequence[SweepCell], ...] = ((),)
    planned_round_count: int = 1  # the last round has the full budget
    round_cell_count: int = 0  # of the latest round, including unfinished cells
    baseline_cell: SweepCell | None = None  # the experiment's settings; None until the sweep ends
    experiment_run_count: int = 1  # may be less than the run count of the final round
    warnings: RankingWarnings = RankingWarnings()  # of `best_cell`

    @property
    def final_round_cells(self) -> Sequence[SweepCell]:
        return self.rounds[-1] if len(self.rounds) == self.planned_round_count else ()

    @cached_property
    def improved_cells(self) -> list[SweepCell]:
        """The final-round cells with lower `ranking_error` than `baseline_cell`, lowest first."""
        threshold = self.baseline_cell.ranking_error if self.baseline_cell else 0
        ranked_cells = rank_cells(self.final_round_cells)
        return [cell for cell in ranked_cells if cell.ranking_error < threshold]

    @cached_property
    def best_cell(self) -> SweepCell | None:
        """The first of `improved_cells` that is no worse than `baseline_cell` on the same runs.

        The comparison uses the first `experiment_run_count` runs. None if no cell qualifies.
        """
        if not self.baseline_cell:
            return None
        threshold = self.baseline_cell.compute_subset_error(self.experiment_run_count)
        for cell in self.improved_cells:
            if cell.compute_subset_error(self.experiment_run_count) <= threshold:
                return cell
        return None

    def with_warnings(
        self, experiment: Experiment, ranges: Mapping[str, Sequence[Any]]
    ) -> SweepRanking:
        """Return a copy with `warnings` computed. This is too slow for the GUI thread."""
        if not (self.best_cell and self.baseline_cell):
            return self
        warnings = find_ranking_warnings(experiment, self.best_cell, self.final_round_cells, ranges)
        is_tied = is_within_noise(self.best_cell, self.baseline_cell)
        return replace(self, warnings=replace(warnings, is_tied_with_baseline=is_tied))

    def format_summary(self, setting_labels: Mapping[str, str]) -> list[str]:
        """Return sentences on the progress or, once the sweep has ended, on its result."""
        baseline_cell, best_cell = self.baseline_cell, self.best_cell
        if not baseline_cell:
            progress_text = _("Round {round} of {rounds}: {completed} of {cells} cells").format(
                round=len(self.rounds),
                rounds=self.planned_round_count,
                completed=len(self.rounds[-1]),
                cells=self.round_cell_count,
            )
            return [progress_text]
        if not rank_cells(self.final_round_cells):
            return [_("Runs diverged in every cell of the final round.")]
        baseline_text = _format_cell_error(baseline_cell)
        if not self.improved_cells:
            template = _("No cell improves on the current settings, whose final error is {error}.")
            return [template.format(error=baseline_text)]
        if not best_cell:
            return [
                _(
                    "Some cells are better on average, but not on the current seed. Enable "
                    "Replications."
                )
            ]
        template = (
            _(
                "Over {runs:,} runs, the best final error is {best}; with the current settings, "
                "some runs diverge."
            )
            if baseline_cell.diverged_run_count
            else _(
                "Over {runs:,} runs, the best final error is {best}, and that of the current "
                "settings is {baseline}."
            )
        )
        best_text = _format_cell_error(best_cell)
        sentences = [
            template.format(runs=best_cell.run_count, best=best_text, baseline=baseline_text)
        ]
        if self.warnings.is_tied_with_baseline:
            sentences.append(_("That improvement is not statistically significant."))
        if best_cell is not self.improved_cells[0]:
            sentences.append(_("Cells that are worse on the current seed were excluded."))
        return sentences + self.warnings.format_sentences(setting_labels)
