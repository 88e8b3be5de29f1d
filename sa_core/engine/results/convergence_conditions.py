"""The convergence theorem that covers a method, and the status of each of its conditions.

Theorem numbers are those of Zhao, Mathematical Foundations of Reinforcement Learning. A condition
holds or fails only if that is proved; otherwise it is unknown.
"""

from dataclasses import dataclass
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from sa_core.algorithm.capabilities import Differentiable
from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.problem import Problem
from sa_core.algorithm.rules.sgd import SGD
from sa_core.algorithm.schedules import check_step_sum_conditions, is_finite_horizon
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_number
from sa_core.engine.results.snapshot import MethodSnapshot
from sa_core.theory.linearization import are_optima_out_of_bounds, linearize_plan

_EIGENVALUE_TOLERANCE = 1e-12  # relative to the largest eigenvalue
_STATUS_LABELS = {True: N_("Holds"), False: N_("Fails"), None: N_("Unknown")}


class Requirement(NamedTuple):
    """The statement of a condition: a text template, and its formula as plain text and LaTeX.

    `template` is untranslated, and contains {formula} unless the requirement has no formula.
    """

    template: str = "{formula}"
    formula: str = ""
    latex: str = ""

    def __str__(self) -> str:
        return _(self.template).format(formula=self.formula)


FOR_ALL_W = N_("{formula} for all w")
SLOPE_REQUIREMENT = Requirement(FOR_ALL_W, "0 < c₁ ≤ g′(w) ≤ c₂", r"0 < c_1 \le g'(w) \le c_2")
CURVATURE_REQUIREMENT = Requirement(
    FOR_ALL_W, "0 < c₁ ≤ ∇²f(w, X) ≤ c₂", r"0 < c_1 \le \nabla^2 f(w, X) \le c_2"
)
NOISE_REQUIREMENT = Requirement(
    formula="E[ηₖ | Hₖ] = 0, E[ηₖ² | Hₖ] < ∞",
    latex=r"E[\eta_k | H_k] = 0,\; E[\eta_k^2 | H_k] < \infty",
)
_SUM_REQUIREMENTS = (
    Requirement(formula="Σaₖ = ∞", latex=r"\Sigma\, a_k = \infty"),
    Requirement(formula="Σaₖ² < ∞", latex=r"\Sigma\, a_k^2 < \infty"),
)
_IID_REQUIREMENT = Requirement(N_("{formula} are i.i.d."), "x₁, x₂, …", r"x_1, x_2, \ldots")


@dataclass(frozen=True)
class ConvergenceCondition:
    requirement: Requirement
    is_satisfied: bool | None  # None if unknown
    reason: str

    @property
    def status_label(self) -> str:
        return _(_STATUS_LABELS[self.is_satisfied])

    def __str__(self) -> str:
        """Return the condition as plain text, for screen readers."""
        return _("Requires {requirement}. {status}: {reason}").format(
            requirement=self.requirement, status=self.status_label, reason=self.reason
        )


class Theorem(NamedTuple):
    """The theorem that covers a method. If none does, `name` is empty and `notes` explains why."""

    name: str
    notes: tuple[str, ...] = ()  # for a theorem, where its use here extends the cited source


def select_theorem(plan: SimulationPlan) -> Theorem:
    if not plan.uses_schedule:
        return Theorem("", (_("The search selects its own step sizes."),))
    if not isinstance(plan.rule, SGD):
        reason = _("The book's theorems are for the Robbins-Monro (SGD) update, not for {rule}.")
        return Theorem("", (reason.format(rule=plan.rule.title),))
    if plan.problem.has_moving_optimum:
        return Theorem("", (_("The book's theorems assume a fixed optimum, and this one moves."),))
    return select_problem_theorem(plan.problem)


@singledispatch
def select_problem_theorem(problem: Problem) -> Theorem:
    """Return the theorem for the SGD rule on `problem`: 6.4 if it samples data, else 6.1."""
    if problem.row_count:
        return Theorem(_("Theorem 6.4 (convergence of SGD)"))
    note = _(
        "The book states the theorem for one unknown. Here the slopes are the eigenvalues of the "
        "symmetrized Jacobian; for a linear g, the real parts of the Jacobian's eigenvalues."
    )
    return Theorem(_("Theorem 6.1 (Robbins-Monro)"), (note,) if problem.dim > 1 else ())


def describe_guarantee(conditions: list[ConvergenceCondition]) -> str:
    """Return what a theorem with these `conditions` guarantees."""
    statuses = {condition.is_satisfied for condition in conditions}
    if False in statuses:
        return _("No guarantee: a condition fails. The conditions are sufficient, not necessary.")
    if None in statuses:
        return _("No guarantee is established: a condition is unknown.")
    return _("All conditions hold, so the iterates converge almost surely.")


def list_convergence_conditions(
    method: MethodSnapshot, step_count: int = 0
) -> list[ConvergenceCondition]:
    """Return the conditions of the theorem that covers `method`, or [] if no theorem does.

    `step_count` is the experiment's step count, used to detect a finite-horizon schedule.
    """
    plan = method.plan
    if not select_theorem(plan).name:
        return []
    conditions = list_problem_conditions(plan.problem, plan)
    horizon = getattr(plan.schedule, "step_count", step_count)
    if horizon and is_finite_horizon(plan.schedule, horizon):
        reason = _("The schedule ends with the run, so it defines no infinite series.")
        conditions[:2] = [
            ConvergenceCondition(condition.requirement, None, reason)
            for condition in conditions[:2]
        ]
    if plan.bounds:
        reason = (
            _("The bounds exclude the optimum.")
            if are_optima_out_of_bounds(plan)
            else _("The bounds clip the iterates, which the theorem does not cover.")
        )
        conditions.append(ConvergenceCondition(Requirement(N_("no projection")), False, reason))
    return conditions


@singledispatch
def list_problem_conditions(problem: Problem, plan: SimulationPlan) -> list[ConvergenceCondition]:
    """Return the two step-size sum conditions, followed by the conditions on `problem`."""
    return [
        *build_sum_conditions(plan, _SUM_REQUIREMENTS, check_step_sum_conditions(plan.schedule)),
        check_slope_condition(problem, plan),
        _check_sampling_condition(plan) if problem.row_count else check_noise_condition(problem),
    ]


def build_sum_conditions(
    plan: SimulationPlan,
    requirements: tuple[Requirement, Requirement],
    statuses: tuple[bool | None, bool | None],
) -> list[ConvergenceCondition]:
    """Build the conditions Σaₖ = ∞ and Σaₖ² < ∞ from their `statuses`."""
    unknown_reason = _("The series could not be decided for the step size {step}.")
    sum_reasons = {
        True: _("The step sizes {step} have an infinite sum."),
        False: _("The step sizes {step} have a finite sum."),
        None: unknown_reason,
    }
    square_reasons = {
        True: _("The squares of {step} have a finite sum."),
        False: _("The squares of {step} have an infinite sum."),
        None: unknown_reason,
    }
    return [
        ConvergenceCondition(requirement, status, reasons[status].format(step=plan.schedule))
        for requirement, status, reasons in zip(
            requirements, statuses, (sum_reasons, square_reasons), strict=True
        )
    ]


@singledispatch
def check_slope_condition(problem: Problem, plan: SimulationPlan) -> ConvergenceCondition:
    """Return the condition that the slope of g is positive and bounded for all w.

    The default implementation reports an unknown status unless g is linear.
    """
    requirement = CURVATURE_REQUIREMENT if problem.row_count else SLOPE_REQUIREMENT
    return ConvergenceCondition(requirement, *check_constant_slope(plan))


def check_constant_slope(plan: SimulationPlan) -> tuple[bool | None, str]:
    """Return whether the constant Jacobian of a linear g is positive stable, and the reason."""
    eigenvalues = _compute_constant_eigenvalues(plan)
    if not eigenvalues:
        return None, _("No bound on the slope of g is known.")
    low, high = eigenvalues[0], eigenvalues[-1]
    if 0 < abs(low) <= _EIGENVALUE_TOLERANCE * abs(high):
        return None, _("The smallest eigenvalue is within rounding error of 0.")
    low_text, high_text = format_number(low, 3), format_number(high, 3)
    template = (
        _("It equals {low} at every w.")
        if low_text == high_text
        else _("Its eigenvalues range from {low} to {high} at every w.")
    )
    return low > 0, template.format(low=low_text, high=high_text)


def _compute_constant_eigenvalues(plan: SimulationPlan) -> list[float]:
    """Return the ascending real parts of the Jacobian's eigenvalues; [] unless g is linear."""
    problem = plan.problem
    if not (problem.is_linear and isinstance(problem, Differentiable)):
        return []
    if linearization := linearize_plan(plan):  # cached
        return list(map(float, linearization.eigenvalues))
    jacobians = problem.compute_jacobian(plan.internal_start[None])
    if jacobians is None or not np.isfinite(jacobians).all():
        return []
    return sorted(map(float, np.linalg.eigvals(jacobians[0]).real))


@singledispatch
def check_noise_condition(problem: Problem) -> ConvergenceCondition:
    """Return the condition that the noise has conditional mean 0 and finite variance."""
    if violation := problem.noise_violation:
        return ConvergenceCondition(NOISE_REQUIREMENT, False, violation)
    if not problem.is_noisy:
        return ConvergenceCondition(NOISE_REQUIREMENT, True, _("There is no noise."))
    if isinstance(problem, Differentiable) and problem.has_constant_noise:
        reason = _("The noise is i.i.d., with mean 0 and finite variance.")
        return ConvergenceCondition(NOISE_REQUIREMENT, True, reason)
    reason = _("The distribution of the noise is not known.")
    return ConvergenceCondition(NOISE_REQUIREMENT, None, reason)


def _check_sampling_condition(plan: SimulationPlan) -> ConvergenceCondition:
    if plan.is_full_batch:
        reason = _("Trivially: every batch is the whole data set, so the gradient is exact.")
        return ConvergenceCondition(_IID_REQUIREMENT, True, reason)
    reasons = {
        "replacement": _("The samples are drawn uniformly with replacement."),
        "shuffle": _("Shuffling draws without replacement, so the samples are dependent."),
        "in-order": _("The samples are taken in a fixed order, not drawn at random."),
    }
    return ConvergenceCondition(
        _IID_REQUIREMENT, plan.sampling == "replacement", reasons[plan.sampling]
    )
