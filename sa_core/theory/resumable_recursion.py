"""Checkpointing for the theory's recursions, so that seeking does not restart them at step 0."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from sa_core.common.array_types import IntArray
from sa_core.simulation.history_steps import (
    SUMMARY_STEPS,
    count_elapsed_steps,
    select_steps_between,
)

UNDERFLOW_THRESHOLD = 1e-300  # smaller values are flushed to zero, since subnormals are slow


class CheckpointedRecursion[State, Summary](ABC):
    """Caches a summary at each of `SUMMARY_STEPS`, and the state at every `spacing`-th of them.

    Threads may share an instance without a lock, because they write identical values.
    """

    def __init__(self, initial_state: State, spacing: int = 1) -> None:
        self._checkpoint_steps = set(SUMMARY_STEPS[::spacing].tolist())
        self._states = {0: initial_state}
        self._summaries = {0: self.summarize_state(initial_state)}
        self._latest = 0, initial_state

    @abstractmethod
    def build_stepper(self, state: State) -> Callable[[int, int], None]:
        """Return a function of (start_step, end_step) that advances `state` in place."""

    @abstractmethod
    def copy_state(self, state: State) -> State: ...

    @abstractmethod
    def summarize_state(self, state: State) -> Summary:
        """Return the part of `state` that `compute_history` reports."""

    def compute_history(self, k: int) -> tuple[IntArray, list[Summary]]:
        """Return the `SUMMARY_STEPS` before `k` followed by `k`, and the summary at each step."""
        last_summary = self.summarize_state(self.compute_state(k))
        earlier_steps = SUMMARY_STEPS[: count_elapsed_steps(SUMMARY_STEPS, k - 1)]
        summaries = [self._summaries[step] for step in earlier_steps.tolist()]
        return np.append(earlier_steps, k), [*summaries, last_summary]

    def compute_state(self, k: int) -> State:
        """Return the state after `k` steps, resuming from the nearest earlier cached state."""
        current_step, state = self._latest
        if current_step == k:
            return state
        checkpoint_step = max(step for step in list(self._states) if step <= k)
        if not checkpoint_step <= current_step <= k:
            current_step, state = checkpoint_step, self._states[checkpoint_step]
        if current_step < k:
            state = self.copy_state(state)
            advance_state = self.build_stepper(state)
            for summary_step in select_steps_between(SUMMARY_STEPS, current_step, k).tolist():
                advance_state(current_step, summary_step)
                current_step = summary_step
                state_copy = self.copy_state(state)
                self._summaries[summary_step] = self.summarize_state(state_copy)
                if summary_step in self._checkpoint_steps:
                    self._states[summary_step] = state_copy
            advance_state(current_step, k)
        self._latest = k, state
        return state
