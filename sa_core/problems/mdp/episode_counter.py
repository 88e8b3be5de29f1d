"""Traced code that counts and logs the episodes of each run."""

from collections.abc import Callable

import numpy as np

from sa_core.algorithm.sampling import DISTANCE_COLUMN, LENGTH_COLUMN, REWARD_COLUMN, StepSampler
from sa_core.common.limits import MAX_STEPS
from sa_core.jit import ScalarTracer, as_constant_array, masked_if

# Length of the reward ring buffer at the start of each run's extra state
RECENT_EPISODE_COUNT = 100
# The episode numbers to log: all below 1,000, then geometrically spaced.
LOGGED_EPISODE_NUMBERS = np.append(
    np.arange(1, 1000), np.geomspace(1000, 1000 * MAX_STEPS, 1400)
).astype(np.int64)


class EpisodeCounter:
    def __init__(self, sampler: StepSampler) -> None:
        self._sampler = sampler
        run_state = sampler.run_state
        # In a SIMD block, a diverged run continues to step, but must count no more episodes.
        self._is_active = run_state.diverged_at.value.equals(0)
        self._episode_count = run_state.declare_field("episodes", value_type=int)
        self._logged_count = run_state.declare_field("logged", value_type=int)
        self._reward = run_state.declare_field("episode_reward")
        self._length = run_state.declare_field("episode_length")
        # Each transition has one update, so this is also the step of an episode's last update.
        self._finished_transition_count = run_state.declare_field("finished_transition_count")

    def record_transition(self, reward: ScalarTracer, is_terminal: ScalarTracer) -> None:
        """Add the undiscounted `reward` to the current episode, and end it if `is_terminal`."""
        self._reward.value += reward
        self._length.value += 1
        with masked_if(is_terminal & self._is_active):
            ring_index = self._episode_count.value % RECENT_EPISODE_COUNT
            self._sampler.get_extra_state(ring_index).value = self._reward.value
            self._episode_count.value += 1
            self._finished_transition_count.value += self._length.value
            next_logged_number = as_constant_array(LOGGED_EPISODE_NUMBERS)[self._logged_count.value]
            with masked_if(self._episode_count.value.equals(next_logged_number)):
                self._sampler.log_episode(
                    self._logged_count.value,
                    {REWARD_COLUMN: self._reward.value, LENGTH_COLUMN: self._length.value},
                )
                self._logged_count.value += 1
            self._reward.value = self._length.value = 0.0


def log_episode_distance(sampler: StepSampler, emit_distance: Callable[[], ScalarTracer]) -> None:
    """Log the distance to the exact values if this step is a logged episode's last update.

    Monte Carlo and n-step learners reach that update several steps after the terminal transition.
    """
    fields = sampler.run_state.fields
    distance_count = sampler.run_state.declare_field("logged_distance_count", value_type=int)
    is_last_update = fields["finished_transition_count"].value.equals(sampler.k)
    diverged_at = sampler.run_state.diverged_at.value
    is_active = diverged_at.equals(0) | diverged_at.equals(sampler.k)
    with masked_if(is_active & is_last_update & (distance_count.value < fields["logged"].value)):
        sampler.log_episode(distance_count.value, {DISTANCE_COLUMN: emit_distance()})
        distance_count.value += 1
