"""Convergence guarantees of tabular learners (Zhao, chapter 7; Watkins and Dayan, 1992).

The conditions on Σ α and Σ α² apply to each value separately, over the steps that update it.
"""

from enum import Enum, auto

from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.schedules import (
    PowerSchedule,
    analyze_schedule_growth,
    check_step_sum_conditions,
)
from sa_core.formula.asymptotics import CONSTANT_ORDER
from sa_core.problems.mdp.base import MdpProblem
from sa_core.problems.mdp.learners.temporal_difference import ExpectedSarsa, QLearning


class ExplorationRegime(Enum):
    PERSISTENT = auto()
    NONE = auto()
    FINITE = auto()
    VANISHING = auto()
    UNKNOWN = auto()


class ConvergenceGuarantee(Enum):
    CONVERGES = auto()
    DETERMINISTIC_TARGETS = auto()
    FLUCTUATES = auto()
    NOT_SQUARE_SUMMABLE = auto()
    UNKNOWN_SUMS = auto()
    INSUFFICIENT_EXPLORATION = auto()
    UNDISCOUNTED = auto()
    NONSTATIONARY_POLICY = auto()
    MULTI_STEP_TARGETS = auto()
    MONTE_CARLO_CONTROL = auto()
    BOUNDED = auto()


def classify_exploration(problem: MdpProblem) -> ExplorationRegime:
    """Classify the long-run exploration of `problem` by the growth order of ε.

    Every transition is reversible or resets to the start, so persistent random actions visit every
    reachable state.
    """
    epsilon = problem.learner.epsilon_schedule.epsilon
    if problem.mdp.has_slip and not problem.uses_action_values:
        return ExplorationRegime.PERSISTENT
    if not isinstance(epsilon, str):
        return ExplorationRegime.PERSISTENT if epsilon else ExplorationRegime.NONE
    if not (growth := analyze_schedule_growth(epsilon)):
        return ExplorationRegime.UNKNOWN
    if growth.is_summable():  # the agent then explores only finitely often
        return ExplorationRegime.FINITE
    if growth.order < CONSTANT_ORDER:
        return ExplorationRegime.VANISHING
    return (
        ExplorationRegime.PERSISTENT
        if growth.order == CONSTANT_ORDER and growth.low > 0
        else ExplorationRegime.UNKNOWN
    )


def check_per_value_sum_conditions(
    plan: SimulationPlan, problem: MdpProblem
) -> tuple[bool | None, bool | None]:
    """Return whether Σ α diverges and whether Σ α² converges for every value; None if unknown.

    Persistent exploration updates each value in a positive fraction of the steps, so its sums
    behave like those over all steps.
    """
    sum_diverges, squares_converge = check_step_sum_conditions(plan.schedule)
    is_undetermined = (
        sum_diverges and classify_exploration(problem) is not ExplorationRegime.PERSISTENT
    )
    return None if is_undetermined else sum_diverges, squares_converge


def classify_guarantee(plan: SimulationPlan, problem: MdpProblem) -> ConvergenceGuarantee:
    """Return the guarantee for the SGD rule, assuming that Σ α is not known to be finite."""
    learner, epsilon_schedule = problem.learner, problem.learner.epsilon_schedule
    if learner.requires_episodes and problem.uses_action_values and epsilon_schedule.epsilon != 1:
        return ConvergenceGuarantee.MONTE_CARLO_CONTROL
    if learner.requires_episodes or learner.lookahead > 1:
        return ConvergenceGuarantee.MULTI_STEP_TARGETS
    if classify_exploration(problem) is not ExplorationRegime.PERSISTENT:
        return ConvergenceGuarantee.INSUFFICIENT_EXPLORATION
    if learner.is_on_policy and not epsilon_schedule.is_constant:
        return ConvergenceGuarantee.NONSTATIONARY_POLICY
    if not has_unique_solution(problem):
        return ConvergenceGuarantee.UNDISCOUNTED
    return ConvergenceGuarantee.BOUNDED if plan.bounds else _classify_by_step_sizes(plan, problem)


def has_unique_solution(problem: MdpProblem) -> bool:
    """Return whether the Bellman equation has a unique solution.

    Without discounting, each candidate policy must terminate or have a return of -∞.
    """
    mdp = problem.mdp
    if mdp.discount < 1:
        return True
    terminal_mask = mdp.terminal_mask[mdp.reachable_mask]
    reward = mdp.reward[mdp.reachable_mask]
    return bool(
        terminal_mask.any()
        and (problem.learner.is_on_policy or (reward[terminal_mask == 0] < 0).all())
    )


def _classify_by_step_sizes(plan: SimulationPlan, problem: MdpProblem) -> ConvergenceGuarantee:
    sum_diverges, squares_converge = check_step_sum_conditions(plan.schedule)
    growth = analyze_schedule_growth(plan.schedule)
    if not (growth and sum_diverges) or squares_converge is None:
        return ConvergenceGuarantee.UNKNOWN_SUMS
    if squares_converge:
        return ConvergenceGuarantee.CONVERGES
    is_constant_order = growth.order == CONSTANT_ORDER
    is_bounded_by_one = growth.high < 1 or (
        growth.high == 1 and isinstance(plan.schedule, PowerSchedule)
    )
    if not (growth.order < CONSTANT_ORDER or (is_constant_order and is_bounded_by_one)):
        return ConvergenceGuarantee.NOT_SQUARE_SUMMABLE
    if isinstance(problem.learner, QLearning | ExpectedSarsa) and not problem.mdp.has_slip:
        # The updates are then asynchronous value iteration.
        return ConvergenceGuarantee.DETERMINISTIC_TARGETS
    return (
        ConvergenceGuarantee.FLUCTUATES
        if is_constant_order
        else ConvergenceGuarantee.NOT_SQUARE_SUMMABLE
    )
