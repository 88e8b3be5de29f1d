"""The exact mean and variance of TD(0) under Markov sampling.

Let z be the errors followed by a 1, so that a transition is z <- M z. It suffices to track S = E[z
zᵀ; state = s] for each state s: a transition of probability p adds p M S Mᵀ to the S of its next
state.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.schedules import parse_schedule_expression
from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import N_
from sa_core.formula import NumberNode
from sa_core.formula.codegen import FormulaProgram, build_formula_program
from sa_core.jit import (
    as_traced_array,
    load_kernel_arguments,
    materialize_vector,
    range_loop,
    where,
)
from sa_core.jit.tracing import compile_kernel
from sa_core.problems.mdp.base import MdpProblem
from sa_core.problems.mdp.transition_chain import (
    TransitionTable,
    compute_td_step_budget,
    estimate_td_step_cost,
    explain_missing_td_theory,
)
from sa_core.theory.curve import TheoryCurve
from sa_core.theory.linearization import compute_rounding_tolerance
from sa_core.theory.resumable_recursion import UNDERFLOW_THRESHOLD, CheckpointedRecursion

_NO_AVERAGE_THEORY_MESSAGE = N_("TD's exact curve is for the iterate, not its average.")
_CHECKPOINT_SPACING = 8  # states are large, so fewer checkpoints are stored


@dataclass(frozen=True, eq=False)
class _KernelInputs:
    plan: SimulationPlan
    epsilon: FormulaProgram
    transitions: TransitionTable
    moments: FloatArray  # each state's flattened S, shape (state_count, (state_count + 1)²)
    next_moments: FloatArray  # accumulates `moments` of the next step; 0 between steps


def _emit_steps(inputs: _KernelInputs, z_length: int) -> None:
    """Emit the recursion over a range of steps.

    M = I + α u dᵀ, where u is the unit vector of the source state and d·z is the TD error.
    """
    arguments = load_kernel_arguments(("start_step", "end_step"))
    transitions = inputs.transitions
    last_index = z_length - 1
    moments, next_moments = (
        as_traced_array(inputs.moments, True),
        as_traced_array(inputs.next_moments, True),
    )
    for k in range_loop(arguments["end_step"] + 1, arguments["start_step"] + 1):
        alpha, epsilon = inputs.plan.step_size_source.emit_value(k), inputs.epsilon.emit_value(k)
        for transition_index in range_loop(as_traced_array(transitions.state_pairs).row_count):
            source, destination = as_traced_array(transitions.state_pairs).get_row(transition_index)
            greedy_probability, random_probability = as_traced_array(
                transitions.probabilities
            ).get_row(transition_index)
            td_offset, discount = as_traced_array(transitions.td_coefficients).get_row(
                transition_index
            )
            probability = (1 - epsilon) * greedy_probability + epsilon * random_probability
            source_moments, new_moments = (
                moments.get_row(source),
                next_moments.get_writable_row(destination),
            )
            source_row, destination_row, mean = (
                source_moments.get_subvector(row * z_length, z_length)
                for row in (source, destination, last_index)
            )
            # p α S d
            increment = materialize_vector(
                (mean * td_offset + destination_row * discount - source_row) * (probability * alpha)
            )
            new_moments.assign(new_moments + source_moments * probability)
            row = new_moments.get_view(source * z_length, z_length)
            row.assign(row + increment)
            for i in range_loop(z_length):
                new_moments[i * z_length + source] += increment[i]
            row[source] += alpha * (
                td_offset * increment[last_index]
                + discount * increment[destination]
                - increment[source]
            )
        for state in range_loop(last_index):
            new_moments = next_moments.get_writable_row(state)
            moments.get_writable_row(state).assign(
                where(abs(new_moments) <= UNDERFLOW_THRESHOLD, 0.0, new_moments)
            )
            new_moments.assign(0.0)


class _TdMomentRecursion(CheckpointedRecursion[FloatArray, FloatArray]):
    def __init__(self, plan: SimulationPlan, problem: MdpProblem) -> None:
        transitions = TransitionTable.from_problem(problem)
        epsilon = problem.learner.epsilon_schedule.epsilon
        tree = (
            parse_schedule_expression(epsilon) if isinstance(epsilon, str) else NumberNode(epsilon)
        )
        self._settings = plan, build_formula_program((tree,), ("k",)), transitions
        z = np.append((plan.internal_start - problem.optima[0])[problem.reachable_mask], 1)
        initial_moments = np.zeros((len(z) - 1, len(z) ** 2))
        with np.errstate(over="ignore"):
            initial_moments[transitions.start_state] = np.outer(z, z).ravel()
        super().__init__(initial_moments, _CHECKPOINT_SPACING)

    def build_stepper(self, state: FloatArray) -> Callable[[int, int], None]:
        inputs = _KernelInputs(*self._settings, state, np.zeros_like(state))
        z_length = len(state) + 1
        kernel = compile_kernel(
            lambda inputs: _emit_steps(inputs, z_length),
            inputs,
            (_TdMomentRecursion, z_length),
            1,
            2,
        )
        return kernel.bind_arguments(inputs)

    def copy_state(self, state: FloatArray) -> FloatArray:
        return state.copy()

    def summarize_state(self, state: FloatArray) -> FloatArray:
        """Return the mean and variance of each error, shape (2, state_count)."""
        with np.errstate(all="ignore"):
            total = state.sum(axis=0).reshape(len(state) + 1, -1)
            mean = total[-1, :-1]
            variance = (total.diagonal()[:-1] - mean**2).clip(min=0)
        return np.array([mean, np.where(np.isnan(variance), np.inf, variance)])  # overflowed


class TdMsePredictor:
    """Predicts the MSE of a plan for which `explain_missing_td_theory` returns None."""

    def __init__(self, plan: SimulationPlan, problem: MdpProblem) -> None:
        self._plan, self._problem = plan, problem
        self.cost_per_step = estimate_td_step_cost(problem)
        self.max_step = compute_td_step_budget(plan, problem)

    @cached_property
    def _moments(self) -> _TdMomentRecursion:
        return _TdMomentRecursion(self._plan, self._problem)

    def precompute_moments(self, k: int) -> None:
        if k <= self.max_step:
            self._moments.compute_state(k)

    def predict_curve(
        self, k: int, step_count: int, estimate: str, ensemble: object
    ) -> TheoryCurve | str:
        plan, problem = self._plan, self._problem
        if reason := explain_missing_td_theory(plan, problem, k):
            return reason
        if estimate == "average":
            return _NO_AVERAGE_THEORY_MESSAGE
        summary_steps, summaries = self._moments.compute_history(k)
        bias, variance = statistics = np.zeros((2, len(summary_steps), problem.dim))
        statistics[..., problem.reachable_mask] = np.swapaxes(summaries, 0, 1)
        with np.errstate(all="ignore"):
            return TheoryCurve(
                is_exact=True,
                k=summary_steps,
                bias_squared=np.square(bias + (problem.optima - plan.target_point)).sum(axis=1),
                variance=variance.sum(axis=1),
                mean=problem.optima[0] + bias[-1],
                sd=np.sqrt(variance[-1]),
                rounding_tolerance=compute_rounding_tolerance(plan),
            )
