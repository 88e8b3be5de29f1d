"""Replays recorded measurements through a search, and logs its updates in the user's units."""

from collections import deque
from collections.abc import Hashable
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.problems.measured.extremum_search import ExtremumSearch, ProbeRegion
from sa_core.problems.measured.search import AdaptiveSearch

_MAX_CHECKPOINT_COUNT = 4  # each takes 9 MB for 10,000 measurements of 20 parameters


class SearchReplay(NamedTuple):
    """Arrays with a row for each measurement, and one for the pending measurement."""

    proposals: FloatArray
    updates: FloatArray  # w, g and the step size
    # The region of each measurement's proposal, by index; absent if it was not drawn from one.
    regions: dict[int, ProbeRegion]
    # The first measurement after which w is the fitted extremum, rather than an iterate.
    first_fitted_index: int


class _Checkpoint(NamedTuple):
    """A finished replay. It is never modified, so threads may share it."""

    search_key: Hashable
    log_bytes: bytes  # the replayed measurements
    search: AdaptiveSearch  # after the last measurement
    replay: SearchReplay


_checkpoints: deque[_Checkpoint] = deque(maxlen=_MAX_CHECKPOINT_COUNT)


def resolve_measured_parameters(measurements: FloatArray, proposed: FloatArray) -> FloatArray:
    """Return the parameter values of `measurements`, with NaN replaced by `proposed`.

    `measurements` has shape (..., dim + 1), with the response last; `proposed` has (..., dim).
    """
    recorded_values = measurements[..., :-1]
    return np.where(np.isnan(recorded_values), proposed, recorded_values)


def replay_measurements(
    search: AdaptiveSearch, search_key: Hashable, measurements: FloatArray
) -> SearchReplay:
    """Return the proposals and updates of `search` on `measurements`.

    The replay resumes from the longest recent one whose log is a prefix of `measurements`, so an
    appended measurement costs one update. The result is identical to that of a full replay.

    Args:
        search: A search without measurements. The caller must not use it afterward.
        search_key: The settings that `search` was constructed from.
        measurements: Shape (measurement_count, dim + 1), with the response last.
    """
    log_bytes = measurements.tobytes()
    checkpoint = _find_checkpoint(search, search_key, log_bytes)
    if checkpoint:
        response_only_indexes = search.response_only_indexes
        search = deepcopy(checkpoint.search)
        search.set_response_only_indexes(response_only_indexes)
    is_extended = search.measurement_count < len(measurements)
    replay = _extend_replay(search, measurements, checkpoint.replay if checkpoint else None)
    if is_extended:
        _checkpoints.append(_Checkpoint(search_key, log_bytes, search, replay))
    return replay


def _find_checkpoint(
    search: AdaptiveSearch, search_key: Hashable, log_bytes: bytes
) -> _Checkpoint | None:
    """Return the latest state that `search` passes through on the log `log_bytes`, if cached."""

    def is_prefix(checkpoint: _Checkpoint) -> bool:
        measurement_count = checkpoint.search.measurement_count
        return (
            checkpoint.search_key == search_key
            and log_bytes.startswith(checkpoint.log_bytes)
            and checkpoint.search.compute_response_only_key(measurement_count)
            == search.compute_response_only_key(measurement_count)
        )

    # The copy is atomic, whereas iterating would fail if another thread appended.
    prefixes = filter(is_prefix, _checkpoints.copy())
    return max(prefixes, key=lambda checkpoint: len(checkpoint.log_bytes), default=None)


@np.errstate(all="ignore")
def _extend_replay(
    search: AdaptiveSearch, measurements: FloatArray, prefix: SearchReplay | None
) -> SearchReplay:
    """Pass the remaining rows of `measurements` to `search`, whose replay so far is `prefix`."""
    space, start_index = search.search_space, search.measurement_count
    reference_width = space.width[0]
    proposals = np.empty((len(measurements) + 1, len(space.names)))
    updates = np.zeros((len(measurements) + 1, 2 * len(space.names) + 1))
    regions: dict[int, ProbeRegion] = {}
    first_fitted_index = len(measurements)
    if prefix:
        proposals[:start_index], updates[:start_index] = prefix.proposals[:-1], prefix.updates[:-1]
        regions |= prefix.regions
        if prefix.first_fitted_index < start_index:
            first_fitted_index = prefix.first_fitted_index
    proposals[start_index] = search.ask()[0]
    for index, measurement in enumerate(measurements[start_index:], start_index):
        if isinstance(search, ExtremumSearch) and (region := search.proposal_region):
            regions[index] = region
        parameter_values = resolve_measured_parameters(measurement, proposals[index])
        previous_center, a, g = (
            field[0] for field in search.tell(parameter_values[None], measurement[-1:])
        )
        if isinstance(search, ExtremumSearch) and search.follows_region:
            first_fitted_index = min(first_fitted_index, index)
        updates[index] = np.concatenate(
            [
                space.from_normalized(previous_center),
                g * space.width / reference_width,
                [a * reference_width],
            ]
        )
        proposals[index + 1] = search.ask()[0]
    return SearchReplay(proposals, updates, regions, first_fitted_index)
