"""Episode statistics of episodic Markov decision processes."""

import math

import numpy as np

from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.sampling import DISTANCE_COLUMN
from sa_core.engine.results.episodes import (
    EpisodeStatistics,
    collect_episode_statistics,
    is_compared_by_reward,
)
from sa_core.problems.mdp.base import MdpProblem
from sa_core.problems.mdp.episode_counter import LOGGED_EPISODE_NUMBERS, RECENT_EPISODE_COUNT
from sa_core.simulation.ensemble import EnsembleState


@collect_episode_statistics.register
def _read_episode_logs(problem: MdpProblem, runs: EnsembleState) -> EpisodeStatistics | None:
    if not problem.mdp.is_episodic:
        return None
    finished_counts = runs.read_field("episodes")
    samplers = [batch.sampler for batch in runs.run_batches]
    state_size = samplers[0].extra_state_size
    reward_sums = np.concatenate(
        [
            sampler.extra_state.reshape(-1, state_size)[:, :RECENT_EPISODE_COUNT].sum(1)
            for sampler in samplers
        ]
    )[: len(finished_counts)]  # without the padding of the last SIMD block
    finished_mask = finished_counts > 0
    recent_counts = np.minimum(finished_counts[finished_mask], RECENT_EPISODE_COUNT)
    mean_rewards = reward_sums[finished_mask] / recent_counts
    logged_run_count = sum(sampler.logged_run_count for sampler in samplers)
    logged_episode_count = runs.read_field("logged")[:logged_run_count].min()
    distance_count = runs.read_field("logged_distance_count")[:logged_run_count].min()
    # After a backward seek, the entries beyond these counts can be from later steps.
    logs = [sampler.episode_log[:logged_episode_count] for sampler in samplers]
    return EpisodeStatistics(
        finished_count=int(finished_counts[0]),
        recent_reward=float(mean_rewards.mean()) if len(mean_rewards) else None,
        run_rewards=mean_rewards,
        numbers=LOGGED_EPISODE_NUMBERS[: len(logs[0])],
        logs=tuple(log[:, :, :DISTANCE_COLUMN] for log in logs),
        distance_logs=tuple(log[:distance_count, :, DISTANCE_COLUMN] for log in logs),
        initial_distance=math.dist(runs.plan.internal_start, runs.plan.target_point.ravel()),
        value_count=problem.reachable_value_count,
    )


@is_compared_by_reward.register
def _is_compared_by_reward(problem: MdpProblem, plan: SimulationPlan) -> bool:
    return has_reward_metric(plan)


def has_reward_metric(plan: SimulationPlan) -> bool:
    """Return whether episode rewards measure learning: the agent acts on its value estimates."""
    problem = plan.problem
    return (
        isinstance(problem, MdpProblem)
        and problem.mdp.is_episodic
        and problem.mdp.is_controlled
        and problem.learner.epsilon_schedule.limit < 1
    )
