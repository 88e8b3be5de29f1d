"""Temporal-difference learners: Q-learning, TD, Sarsa and Expected Sarsa.

After a transition from state s by action a, with reward r and next state s', each learner updates
one value w by w <- w - α (w - target). They differ in the target. `NStepLearner` extends the
one-step targets below to n rewards.

The methods are traced once and compiled, so they use `where` and `masked_if` in place of `if`.
"""

from sa_core.common.i18n import N_
from sa_core.jit import Buffer, MutableScalar, ScalarTracer, masked_if, maximum, where
from sa_core.problems.mdp.learners.agent import Agent
from sa_core.problems.mdp.learners.base import Learner, TargetSample
from sa_core.problems.mdp.learners.n_step import NStepLearner


class QLearning(Learner):
    """Updates q(s, a) toward r + γ max q(s', ·), whichever action the agent takes next."""

    name = "q-learning"
    label = N_("Q-learning")
    bootstrap_latex = r"\max_{ACTION}\,q(STATE, ACTION)"
    is_on_policy = False

    def sample_target(self, agent: Agent) -> TargetSample:
        transition = agent.take_action(agent.choose_action())
        bootstrap_value = where(transition.is_terminal, 0.0, agent.compute_max_value())
        return TargetSample(
            value_index=transition.value_index,
            discounted_reward=transition.reward,
            bootstrap_discount=agent.discount,
            bootstrap_value=bootstrap_value,
            transition_count=1,
        )


class TD(NStepLearner):
    """Updates v(s) toward r + γ v(s')."""

    name = "td"
    label = N_("TD")
    bootstrap_latex = "v(STATE)"
    learns_state_values = True

    @property
    def title(self) -> str:
        return "TD(0)" if self.lookahead == 1 else super().title

    def compute_bootstrap_value(self, agent: Agent) -> ScalarTracer:
        return agent.get_state_value()


class Sarsa(NStepLearner):
    """Updates q(s, a) toward r + γ q(s', a'), where a' is the action that the agent takes next."""

    name = "sarsa"
    label = N_("Sarsa")
    bootstrap_latex = "q(STATE, ACTION)"

    def compute_bootstrap_value(self, agent: Agent) -> ScalarTracer:
        """Choose a', store it for the next transition, and return q(s', a')."""
        action = agent.choose_action()
        _get_pending_action_field(agent).value = action + 1
        return agent.get_action_values()[action]

    def select_action(self, agent: Agent) -> ScalarTracer:
        """Return and clear the stored a', or choose a new action if none is stored."""
        field = _get_pending_action_field(agent)
        stored_value = field.value
        field.value = 0
        # Inactive SIMD lanes keep this initial value and use it as an index, so it cannot be -1.
        action = MutableScalar(maximum(stored_value - 1, 0))
        with masked_if(stored_value.equals(0)):
            action.value = agent.choose_action()
        return action.value


def _get_pending_action_field(agent: Agent) -> Buffer:
    """Return the run-state field that holds a' + 1, or 0 if none. Declare it on first use."""
    if "pending_action" not in agent.run_state.fields:
        agent.run_state.declare_field("pending_action", value_type=int)
    return agent.run_state.fields["pending_action"]


class ExpectedSarsa(NStepLearner):
    """Updates q(s, a) toward r + γ E[q(s', a')], with a' drawn from the ε-greedy policy π."""

    name = "expected-sarsa"
    label = N_("Expected Sarsa")
    bootstrap_latex = r"\Sigma_{ACTION}\,\pi(ACTION|STATE)\,q(STATE, ACTION)"

    def compute_bootstrap_value(self, agent: Agent) -> ScalarTracer:
        return agent.compute_expected_value()
