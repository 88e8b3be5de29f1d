"""Diagnoses insufficient exploration: the error is concentrated in rarely visited entries."""

from enum import Enum

import numpy as np

from sa_core.common.errors import InputError
from sa_core.common.i18n import N_
from sa_core.diagnostics.context import CONVERGED_ERROR_FRACTION, DiagnosticContext
from sa_core.diagnostics.diagnosis import (
    Diagnosis,
    diagnose_stable_run,
)
from sa_core.diagnostics.failure_modes import FailureCause
from sa_core.diagnostics.fixes import Fix, qualify_method_keys
from sa_core.problems.mdp.base import MdpProblem

_RARE_VISIT_FRACTION = 0.1  # an entry is rare below this fraction of the mean visit count
_CANDIDATE_EPSILONS = (0.3, 0.5, 1.0)
_MIN_RARE_ERROR_FRACTION = 0.5  # of the squared error, in the rarely visited entries
_MAX_FIX_ERROR_RATIO = 0.5  # remaining error with a larger ε / with the current ε


class MdpFailureMode(Enum):
    INSUFFICIENT_EXPLORATION = N_(
        "Exploration is insufficient: after {steps:,} steps, {percentage}% of the squared error is"
        " in {count:,} values with at most {visits:,} visits each."
    )


class MdpFixKind(Enum):
    INCREASE_EPSILON = N_("Explore more: ε = {epsilon:g}")
    INCREASE_ON_POLICY_EPSILON = N_(
        "Learn the values of a policy that explores more: ε = {epsilon:g}"
    )


@diagnose_stable_run.register
def diagnose_exploration(problem: MdpProblem, context: DiagnosticContext) -> Diagnosis | None:
    """Return a diagnosis only if a larger ε halves the remaining error in a trial.

    The fixes set the qualifying ε with the lowest error, and the smallest qualifying ε.
    """
    if (
        not context.has_final_summary
        or context.observed_summary.remaining_error_fraction <= CONVERGED_ERROR_FRACTION
    ):
        return None
    current_epsilon = problem.learner.epsilon_schedule.limit
    is_on_policy = problem.learner.is_on_policy
    # At ε = 1, an on-policy learner evaluates the random policy instead of improving it.
    candidates = [
        epsilon
        for epsilon in _CANDIDATE_EPSILONS
        if epsilon > current_epsilon and not (is_on_policy and epsilon == 1)
    ]
    if not candidates:
        return None
    summary = context.summarize_sample_trial()
    if summary.diverged_run_count or summary.remaining_error_fraction <= CONVERGED_ERROR_FRACTION:
        return None
    record = context.run_sample_trial()[-1].primary_record[0]
    errors = np.abs(record["w"] - problem.optima[0])[problem.reachable_mask]
    squared_errors = np.square(errors / (errors.max() or 1))  # only their ratios are used
    visit_counts = record["visits"][problem.reachable_mask]
    rare_mask = visit_counts < _RARE_VISIT_FRACTION * visit_counts.mean()
    if not squared_errors[rare_mask].sum() > _MIN_RARE_ERROR_FRACTION * squared_errors.sum():
        return None
    error_by_epsilon = {epsilon: _evaluate_epsilon(context, epsilon) for epsilon in candidates}
    effective_epsilons = [
        epsilon
        for epsilon in candidates
        if error_by_epsilon[epsilon] <= _MAX_FIX_ERROR_RATIO * summary.remaining_error_fraction
    ]
    if not effective_epsilons:
        return None
    fix_kind = (
        MdpFixKind.INCREASE_ON_POLICY_EPSILON if is_on_policy else MdpFixKind.INCREASE_EPSILON
    )
    best_epsilon = min(effective_epsilons, key=error_by_epsilon.__getitem__)
    fixes = tuple(
        Fix(fix_kind, qualify_method_keys(context, {"method.epsilon": epsilon}))
        for epsilon in dict.fromkeys([best_epsilon, effective_epsilons[0]])
    )
    message_arguments = {
        "percentage": int(100 * squared_errors[rare_mask].sum() / squared_errors.sum()),
        "count": int(rare_mask.sum()),
        "visits": int(visit_counts[rare_mask].max()),
        "steps": context.trial_step_count,
    }
    return Diagnosis(
        FailureCause(MdpFailureMode.INSUFFICIENT_EXPLORATION, message_arguments), fixes
    )


def _evaluate_epsilon(context: DiagnosticContext, epsilon: float) -> float:
    """Return the final error with `epsilon`, as a fraction of the initial error.

    The error is relative because an on-policy learner's exact values depend on ε.
    """
    try:
        experiment = context.experiment.replace(
            qualify_method_keys(context, {"method.epsilon": epsilon})
        )
        return (
            DiagnosticContext(experiment, context.method_index)
            .summarize_sample_trial()
            .remaining_error_fraction
        )
    except InputError:  # the values are not finite
        return np.inf
