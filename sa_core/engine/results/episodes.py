"""Reward, length and error per episode, aggregated over a method's runs."""

from dataclasses import dataclass
from functools import cached_property, singledispatch
from typing import NamedTuple

import numpy as np

from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.problem import Problem
from sa_core.algorithm.sampling import LENGTH_COLUMN, REWARD_COLUMN
from sa_core.common.array_types import FloatArray, IntArray
from sa_core.engine.results.series import BAND_QUANTILES
from sa_core.simulation.ensemble import EnsembleState


class EpisodeCurve(NamedTuple):
    """One quantity per logged episode. Each array has shape (episode_count,)."""

    first: FloatArray  # the primary run
    mean: FloatArray
    low: FloatArray  # the quantiles at BAND_QUANTILES
    high: FloatArray


@dataclass(frozen=True, eq=False, repr=False)
class EpisodeStatistics:
    """The episode logs of a method's runs.

    Attributes:
        finished_count: Number of episodes that the primary run has finished.
        recent_reward: Mean reward of each run's last 100 episodes, averaged over the runs that
            have finished an episode. None if no run has.
        run_rewards: The terms of `recent_reward`, one for each run that has finished an episode.
        numbers: One-based numbers of the logged episodes: consecutive at first, then sparser.
        logs: For each run batch, an array of shape (len(numbers), run_count, 2) with reward and
            length. It covers the episodes that all logged runs have finished.
        distance_logs: For each run batch, the distances, shape (episode_count, run_count). The
            last episode of `logs` is omitted while some run has pending updates from it.
        initial_distance: Distance to the exact values before the first episode.
        value_count: Number of reachable entries of the value table.
    """

    finished_count: int
    recent_reward: float | None
    run_rewards: FloatArray
    numbers: IntArray
    logs: tuple[FloatArray, ...]
    distance_logs: tuple[FloatArray, ...]
    initial_distance: float
    value_count: int

    @property
    def run_count(self) -> int:
        return sum(log.shape[1] for log in self.logs)

    @cached_property
    def reward(self) -> EpisodeCurve:
        return _summarize_runs(self._read_column(REWARD_COLUMN))

    @cached_property
    def length(self) -> EpisodeCurve:
        return _summarize_runs(self._read_column(LENGTH_COLUMN))

    @property
    def error_numbers(self) -> IntArray:
        """The episode numbers of `distances` and `rms_error`. 0 denotes the initial values."""
        return np.append(0, self.numbers[: len(self.distance_logs[0])])

    @cached_property
    def distances(self) -> FloatArray:
        """The distance after each episode's last update, shape (len(error_numbers), run_count)."""
        initial_row = np.full(self.run_count, self.initial_distance)
        return np.vstack([initial_row, np.hstack(self.distance_logs)])

    @cached_property
    def rms_error(self) -> EpisodeCurve:
        """Each run's RMS error over the reachable values, after `error_numbers` episodes."""
        return _summarize_runs(self.distances / np.sqrt(self.value_count))

    def _read_column(self, column: int) -> FloatArray:
        return np.hstack([log[:, :, column] for log in self.logs])


def _summarize_runs(values: FloatArray) -> EpisodeCurve:
    """Reduce `values`, shape (episode_count, run_count), over the runs."""
    with np.errstate(over="ignore", invalid="ignore"):  # a diverged run's distance can be infinite
        band = np.quantile(values, BAND_QUANTILES, axis=1) if len(values) else np.empty((2, 0))
        return EpisodeCurve(values[:, 0], values.mean(axis=1), *band)


@singledispatch
def is_compared_by_reward(problem: Problem, plan: SimulationPlan) -> bool:
    """Return whether methods are compared by episode reward instead of by error."""
    return False


@singledispatch
def collect_episode_statistics(problem: Problem, runs: EnsembleState) -> EpisodeStatistics | None:
    """Read the episode logs of `runs`. Return None if `problem` has no episodes."""
    return None
