"""The base class of tabular reinforcement learning problems. Each step updates one value."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import NDArray

from sa_core.algorithm.capabilities import CustomTheory
from sa_core.algorithm.method_settings import MethodSettings, RunSettings
from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.problem import Problem, SparseGradient
from sa_core.algorithm.sampling import StepSampler
from sa_core.algorithm.schedules import bind_horizon
from sa_core.common.array_types import FloatArray, IntArray, StateRecord, StateRecordArray
from sa_core.common.errors import InputError, prefix_error_path
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_exact, format_number
from sa_core.jit import Buffer, ScalarTracer, VectorTracer, as_traced_array
from sa_core.problems.mdp.environment import TabularMdp, compute_state_values
from sa_core.problems.mdp.episode_counter import (
    LOGGED_EPISODE_NUMBERS,
    RECENT_EPISODE_COUNT,
    log_episode_distance,
)
from sa_core.problems.mdp.epsilon_schedule import EpsilonSchedule
from sa_core.problems.mdp.exact_values import compute_exact_greedy_policy, solve_action_values
from sa_core.problems.mdp.learner_settings import LearnerSettings
from sa_core.problems.mdp.learners import LEARNERS
from sa_core.problems.mdp.learners.agent import RECENT_TRANSITION_COUNT, Agent
from sa_core.problems.mdp.learners.base import Learner
from sa_core.problems.mdp.transition_chain import explain_missing_td_theory


class MdpProblem(Problem, CustomTheory):
    """Solves a Bellman equation as the root of g(w) = w - E[target].

    `learner` determines the equation, and whether the unknowns are state or action values.
    """

    learner_names: ClassVar[tuple[str, ...]]  # the first is the default
    observation_label = N_("g")
    step_size_symbol = "α"
    has_sparse_updates = True
    family_setting_keys = tuple(LearnerSettings.model_fields)
    method_name_parts = ("ε = {epsilon}",)
    inapplicable_settings = ("batch", "draws", "sampling")

    kind: str

    @property
    @abstractmethod
    def mdp(self) -> TabularMdp: ...

    @abstractmethod
    def get_cell_name(self, cell_index: int) -> str:
        """Return the display name of a state, or of another cell that a transition can enter."""

    @property
    @abstractmethod
    def action_names(self) -> tuple[str, ...]: ...

    # The learner (stored as the context)

    @cached_property
    def learner(self) -> Learner:
        learner: Learner = self._context
        return learner

    def create_default_context(self) -> Learner:
        return self._get_learner_class(None)()

    def _get_learner_class(self, name: str | None) -> type[Learner]:
        return LEARNERS[name or self.learner_names[0]]

    def bind_method(self, method: MethodSettings, run_settings: RunSettings) -> Self:
        settings = _get_learner_settings(method)
        epsilon = settings.epsilon
        if isinstance(epsilon, str):
            epsilon = cast(str, bind_horizon(epsilon, run_settings.step_count))
        learner_class = self._get_learner_class(settings.learner)
        return self.with_context(learner_class(EpsilonSchedule(epsilon), settings.lookahead))

    def count_unknowns(self, method: MethodSettings) -> int:
        return self._count_values(self._get_learner_class(_get_learner_settings(method).learner))

    def check_learner_compatibility(self, name: str | None) -> str:
        """Return why the learner `name` cannot be used here, or an empty string if it can."""
        if name and name not in self.learner_names:
            return _(
                'The learner "{name}" requires actions, and this problem has none. Use TD or '
                "Monte Carlo."
            ).format(name=name)
        if name and LEARNERS[name].requires_episodes and not self.mdp.is_episodic:
            return _("Monte Carlo requires complete episodes. Set episodic = true.")
        return ""

    def find_incompatible_settings(self, method: MethodSettings) -> dict[str, str]:
        reasons = super().find_incompatible_settings(method)
        if reason := self.check_learner_compatibility(_get_learner_settings(method).learner):
            reasons["learner"] = reason
        return reasons

    def find_inapplicable_settings(self, method: MethodSettings) -> dict[str, str]:
        reasons = {}
        if not self.mdp.is_controlled:
            reasons["epsilon"] = _(
                "This problem has no actions to explore: all transitions are random. Remove "
                "this setting."
            )
        name = _get_learner_settings(method).learner
        compatible_name = None if self.check_learner_compatibility(name) else name
        if not self._get_learner_class(compatible_name).supports_n_step:
            reasons["lookahead"] = _(
                "Only TD, Sarsa and Expected Sarsa have n-step forms. Select one of them, or "
                "remove this setting."
            )
        return reasons

    def validate_bound_method(self, step_count: int) -> None:
        with prefix_error_path("epsilon"):
            self.learner.epsilon_schedule.check_range(step_count)

    def validate_optima(self) -> None:
        _values = self.exact_action_values  # raises if they are not finite

    @property
    def method_title(self) -> str:
        return self.learner.title

    @property
    def method_name_values(self) -> dict[str, str]:
        return {"epsilon": str(self.learner.epsilon_schedule)}

    def explain_missing_theory(self, plan: SimulationPlan, k: int) -> str | None:
        return explain_missing_td_theory(plan, self, k)

    # Traced code for one step

    def sample_gradient(self, w: Buffer, sampler: StepSampler) -> VectorTracer:
        """Return the negative TD error, one value minus its sampled target, as a sparse vector."""
        epsilon = self.learner.epsilon_schedule.emit_value(sampler.k)
        policy = None if self.uses_action_values else as_traced_array(self.evaluation_policy)
        sample = self.learner.sample_target(Agent(self.mdp, w, sampler, epsilon, policy))
        for name, value in (*sample._asdict().items(), ("epsilon", epsilon)):
            sampler.run_state.record_debug_value(f"sample {name}", value)
        target = sample.discounted_reward + sample.bootstrap_discount * sample.bootstrap_value
        return SparseGradient(
            sample.value_index, w[sample.value_index], w[sample.value_index] - target
        )

    def emit_after_update(
        self, sampler: StepSampler, emit_distance: Callable[[], ScalarTracer]
    ) -> None:
        if self.mdp.is_episodic:
            log_episode_distance(sampler, emit_distance)

    # The value table and its exact solution

    @property
    def uses_action_values(self) -> bool:
        """Whether the unknowns are action values, and not state values."""
        return bool(self.mdp.is_controlled and not self.learner.learns_state_values)

    @property
    def dim(self) -> int:
        return self._count_values(type(self.learner))

    def _count_values(self, learner_class: type[Learner]) -> int:
        has_action_values = self.mdp.is_controlled and not learner_class.learns_state_values
        return int(self.mdp.state_count * (self.mdp.action_count if has_action_values else 1))

    @property
    def initial_fields(self) -> dict[str, float]:
        return {"state": self.mdp.start_state}

    @property
    def has_divergent_loops(self) -> bool:
        return self.learner.requires_episodes

    @property
    def episode_log_length(self) -> int:
        return len(LOGGED_EPISODE_NUMBERS) if self.mdp.is_episodic else 0

    @property
    def budgeted_state_size(self) -> int:
        return self.learner.extra_state_size

    @property
    def extra_state_size(self) -> int:
        """The number of values that each run stores outside its state record."""
        reward_buffer_size = RECENT_EPISODE_COUNT if self.mdp.is_episodic else 0
        return reward_buffer_size + self.learner.extra_state_size

    @property
    def reachable_mask(self) -> NDArray[np.bool_]:
        """The mask of unknowns whose state is reachable, shape (dim,)."""
        return np.repeat(self.mdp.reachable_mask, self.dim // self.mdp.state_count)

    @property
    def reachable_value_count(self) -> int:
        """The number of values that the RMS error averages over."""
        return int(self.reachable_mask.sum())

    @property
    def target_epsilon(self) -> float:
        """The ε of the optimal ε-greedy policy whose values the learner estimates."""
        return self.learner.epsilon_schedule.limit if self.learner.is_on_policy else 0.0

    @cached_property
    def exact_action_values(self) -> FloatArray:
        if (q := solve_action_values(self.mdp, self.target_epsilon)) is None:
            reason = _(
                "With discount = {discount} the values are not finite: the agent can collect "
                "rewards or penalties indefinitely. Use a discount below 1, or make every "
                "trajectory end at a target."
            )
            raise InputError(reason.format(discount=format_exact(self.mdp.discount)), ("discount",))
        return q

    @cached_property
    def evaluation_policy(self) -> FloatArray:
        """The greedy component of the evaluated policy, shape (state_count, action_count)."""
        return compute_exact_greedy_policy(self.exact_action_values)

    @cached_property
    def optima(self) -> FloatArray:
        q = self.exact_action_values
        return (
            q if self.uses_action_values else compute_state_values(q, self.target_epsilon)
        ).reshape(1, -1)

    def compute_gradient(self, w: FloatArray) -> FloatArray:
        """Return `w` minus its expected one-step target. Both have shape (point_count, dim)."""
        mdp, epsilon = self.mdp, self.target_epsilon
        if self.uses_action_values:
            q = w.reshape(len(w), mdp.state_count, mdp.action_count)
            return w - mdp.compute_action_values(compute_state_values(q, epsilon)).reshape(w.shape)
        policy = (1 - epsilon) * self.evaluation_policy + epsilon / mdp.action_count
        return np.asarray(w - (policy * mdp.compute_action_values(w)).sum(axis=2))

    def compute_true_gradients(self, records: StateRecordArray) -> FloatArray:
        """Return the exact g of each updated value, shape (len(records), 1).

        The result is NaN for multi-step targets, and for on-policy learning with a varying ε.
        """
        learner = self.learner
        is_nonstationary = learner.is_on_policy and not learner.epsilon_schedule.is_constant
        if learner.lookahead > 1 or learner.requires_episodes or is_nonstationary:
            return np.full((len(records), 1), np.nan)
        w_before, rows = records["w"].copy(), np.arange(len(records))
        updated_indices = records["sample value_index"].astype(int)
        w_before[rows, updated_indices] = records["previous"][:, 0]
        return self.compute_gradient(w_before)[rows, updated_indices, None]

    # Presentation

    @property
    def value_latex(self) -> str:
        return "q(s, a)" if self.uses_action_values else "v(s)"

    @property
    def error_latex(self) -> str:
        return f"{self.value_latex} - ({self.learner.target_latex})"

    @property
    def observation_latex(self) -> str:  # type: ignore[override]
        return rf"w_k = {self.value_latex},\quad \tilde g = {self.error_latex}"

    @property
    def optimum_name(self) -> str:
        epsilon = self.target_epsilon
        if not self.mdp.is_controlled:
            return _("the exact values")
        if epsilon == 1:
            return _("the random policy's values")
        if epsilon:
            return _("the best {epsilon}-greedy values").format(epsilon=format_number(epsilon))
        return (
            _("the optimal action values")
            if self.uses_action_values
            else _("the optimal state values")
        )

    def get_coordinate_name(self, index: int) -> str:
        if not self.uses_action_values:
            return f"v({self.get_cell_name(index)})"
        state, action = divmod(index, self.mdp.action_count)
        return f"q({self.get_cell_name(state)}, {self.action_names[action]})"

    def get_updated_index(self, record: StateRecord) -> int:
        """Return the index of the value that the last step updated."""
        return int(record["sample value_index"])

    def get_updated_indices(self, record: StateRecord) -> list[int]:
        return [self.get_updated_index(record)]

    def get_recent_transitions(self, record: StateRecord) -> IntArray:
        """Return recent (state, entered cell) pairs, oldest first; shape (pair_count, 2)."""
        total_count = record["transition_count"]
        transitions = np.roll(record["recent_transitions"].reshape(-1, 2), -total_count, axis=0)
        stored_count = min(total_count, RECENT_TRANSITION_COUNT)
        return np.asarray(transitions[RECENT_TRANSITION_COUNT - stored_count :])

    def has_episode_ended(self, record: StateRecord) -> bool:
        """Return whether the latest transition of `record` was terminal."""
        state, entered_cell = self.get_recent_transitions(record)[-1]
        return bool(
            self.mdp.terminal_mask[state, self.mdp.entered_cell[state] == entered_cell].any()
        )

    def describe_draws(
        self, record: StateRecord, draws: FloatArray, batch_size: int
    ) -> dict[str, str]:
        """Describe the transitions from the updated state to the last cell of the target."""
        first_state = self.get_updated_index(record) * self.mdp.state_count // self.dim
        entered_cell = self.get_recent_transitions(record)[-1, 1]
        current_state = record["state"].item()
        cell_names = [self.get_cell_name(first_state)]
        if record["sample transition_count"].item() > 1:
            cell_names.append("…")
        cell_names.append(self.get_cell_name(entered_cell))
        # Reset from a cliff cell
        if current_state != entered_cell and not self.has_episode_ended(record):
            cell_names.append(self.get_cell_name(current_state))
        return {_("transition"): " → ".join(cell_names)}

    def get_draw_header(self, plan: SimulationPlan) -> tuple[str, str]:
        return _("transition"), _("The transition of update k")

    def get_draw_value(
        self, plan: SimulationPlan, record: StateRecord, draws: FloatArray
    ) -> NDArray[Any] | str:
        return self.describe_draws(record, draws, plan.batch_size)[_("transition")]

    def compute_observation_scale(self, w: FloatArray) -> FloatArray:
        return np.abs(w)

    def build_step_details(self, record: StateRecord) -> dict[str, FloatArray]:
        return {
            _("visits"): record["visits"][[self.get_updated_index(record)]],
            _("exact value"): self.optima[:, self.get_updated_index(record)],
        }


def _get_learner_settings(method: MethodSettings) -> LearnerSettings:
    assert isinstance(method, LearnerSettings), "Every method has the settings of all families."
    return method
