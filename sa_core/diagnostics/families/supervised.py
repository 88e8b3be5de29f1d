"""Diagnoses overfitting: the training loss decreases while the holdout loss increases."""

from dataclasses import replace
from enum import Enum

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import N_
from sa_core.common.number_format import round_significant
from sa_core.diagnostics.cause_analysis import has_bounded_objective
from sa_core.diagnostics.context import DiagnosticContext
from sa_core.diagnostics.diagnosis import (
    Diagnosis,
    diagnose_stable_run,
)
from sa_core.diagnostics.failure_modes import FailureCause
from sa_core.diagnostics.fixes import Fix
from sa_core.problems.supervised.base import SupervisedProblem
from sa_core.simulation.trial import run_trial

_MIN_LOSS_RATIO = 1.2  # two losses with a smaller ratio are treated as equal
_TRIAL_RUN_COUNT = 4
_LOSS_SAMPLE_COUNT = 40  # log-spaced steps at which the losses are evaluated
_CANDIDATE_RIDGES = (0.001, 0.01, 0.1, 1.0, 10.0)


class SupervisedFailureMode(Enum):
    OVERFIT = N_(
        "The model overfits: the held-out loss was {min_loss} near step {k:,}, and has risen to "
        "{final_loss} while the training loss fell."
    )


class SupervisedFixKind(Enum):
    ADD_RIDGE = N_("Use a ridge penalty of {ridge}")
    STOP_EARLY = N_("Stop after {steps:,} steps")


@has_bounded_objective.register
def _has_bounded_objective(problem: SupervisedProblem) -> bool:
    return True


@diagnose_stable_run.register
def diagnose_overfitting(
    problem: SupervisedProblem, context: DiagnosticContext
) -> Diagnosis | None:
    """Return a diagnosis if the holdout loss increases while the training loss decreases.

    The fixes are those that lowered the final holdout loss in a trial, lowest loss first.
    """
    if not (problem.holdout_row_count and context.covers_all_steps):
        return None
    last_step = context.trial_step_count
    rounded_steps = {
        int(round_significant(k)) for k in np.geomspace(1, last_step, _LOSS_SAMPLE_COUNT)[:-1]
    }
    steps = [*sorted(k for k in rounded_steps if 0 < k < last_step), last_step]
    training_losses, holdout_losses = _compute_mean_losses(context, *steps).T
    best_index = int(holdout_losses.argmin())
    has_holdout_increased = holdout_losses[-1] > _MIN_LOSS_RATIO * holdout_losses[best_index]
    has_training_decreased = training_losses[-1] < training_losses[best_index] / _MIN_LOSS_RATIO
    if not (has_holdout_increased and has_training_decreased):
        return None
    # The first runs locate the minimum; the reported losses are means over all runs.
    best_step = steps[best_index]
    mean_losses = _compute_mean_losses(
        context, best_step, last_step, run_count=context.plan.run_count
    )
    min_loss, final_loss = mean_losses[:, 1]
    if not _MIN_LOSS_RATIO * min_loss < final_loss < np.inf:
        return None
    ridge_changes = [
        {"problem.ridge": ridge} for ridge in _CANDIDATE_RIDGES if ridge > problem.ridge
    ]
    ridge_results = [
        (_compute_final_holdout_loss(context, changes), Fix(SupervisedFixKind.ADD_RIDGE, changes))
        for changes in ridge_changes
    ]
    early_stop = Fix(SupervisedFixKind.STOP_EARLY, {"steps": best_step})
    results = [(_compute_final_holdout_loss(context, early_stop.changes), early_stop)]
    results += sorted(ridge_results, key=lambda result: result[0])[:1]
    results.sort(key=lambda result: result[0])
    fixes = tuple(fix for loss, fix in results if loss * _MIN_LOSS_RATIO < holdout_losses[-1])
    message_arguments = {
        "k": best_step,
        "min_loss": float(min_loss),
        "final_loss": float(final_loss),
    }
    return Diagnosis(FailureCause(SupervisedFailureMode.OVERFIT, message_arguments), fixes)


def _compute_final_holdout_loss(context: DiagnosticContext, changes: dict[str, float]) -> float:
    changed_context = DiagnosticContext(context.experiment.replace(changes), context.method_index)
    return float(_compute_mean_losses(changed_context, changed_context.trial_step_count)[0, 1])


def _compute_mean_losses(
    context: DiagnosticContext, *steps: int, run_count: int = _TRIAL_RUN_COUNT
) -> FloatArray:
    """Return the mean training and holdout loss of the first `run_count` runs at `steps`.

    The shape is (len(steps), 2). A row is infinite if any run has diverged by that step.
    """
    problem = context.plan.problem
    rows = []
    assert isinstance(problem, SupervisedProblem)
    for trial in run_trial(
        replace(context.plan, run_count=min(context.plan.run_count, run_count)), *steps
    ):
        losses = (
            {} if trial.diverged_fraction else problem.compute_losses_in_batches(trial.estimates)
        )
        rows.append([np.mean(losses.get(name, np.inf)) for name in ("training", "held out")])
    return np.array(rows)
