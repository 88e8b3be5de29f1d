"""A replay that resumes from an earlier one, against a replay from the first measurement."""

from collections import deque
from functools import partial

import numpy as np
import pytest

import sa_core
from sa_core.problems.measured import extremum_search, replay, target_search
from tests.builders import build_experiment

TARGET = {"range": [0, 10], "target": 4}
MINIMUM = {"range": {"a": [0, 10], "b": [0, 10]}, "goal": "minimum"}


@pytest.fixture(autouse=True)
def reset_checkpoints(monkeypatch):
    monkeypatch.setattr(replay, "_checkpoints", deque(maxlen=replay._checkpoints.maxlen))
    monkeypatch.setattr(target_search, "_DEFAULT_REFIT_COUNT", 10)
    monkeypatch.setattr(target_search, "_REFIT_GROWTH", 0.2)


@pytest.fixture
def refit_sizes(monkeypatch):
    """The measurement count of each refit, by either search."""
    sizes = []

    def record_fit(fit, x, y, *arguments, **keywords):
        sizes.append(y.size)
        return fit(x, y, *arguments, **keywords)

    for module, name in ((extremum_search, "fit_minimum"), (target_search, "fit_local_line")):
        monkeypatch.setattr(module, name, partial(record_fit, getattr(module, name)))
    return sizes


def build_measured_experiment(problem, rows, method=None, seed=0):
    config = {"kind": "measured", **problem, "measurements": rows}
    return build_experiment(config, method or {}, start=0, seed=seed)


def record_log(problem, measurement_count):
    session, rng = sa_core.AskTell(build_measured_experiment(problem, [])), np.random.default_rng(0)
    rows = []
    for _ in range(measurement_count):
        setting = session.ask()
        x = np.array([*setting.values()] if isinstance(setting, dict) else [setting])
        rows.append((*x, np.square(x - 3 * (len(x) > 1)).sum() / 4 + rng.normal()))
        session.tell(rows[-1][-1])
    return rows


def serialize_replay(*arguments, **keywords):
    result = build_measured_experiment(*arguments, **keywords).problem.search_replay
    regions = {index: [*map(bytes, r[:2]), r.fitted_count] for index, r in result.regions.items()}
    return bytes(result.proposals), bytes(result.updates), regions, result.first_fitted_index


def serialize_full_replay(*arguments, **keywords):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(replay, "_checkpoints", deque(maxlen=0))
        return serialize_replay(*arguments, **keywords)


@pytest.mark.parametrize("problem", [TARGET, MINIMUM])
def test_appending_measurements_repeats_no_refit(problem, refit_sizes):
    rows = record_log(problem, 70)
    refit_sizes.clear()
    expected = serialize_full_replay(problem, rows)
    expected_sizes = sorted(set(refit_sizes))
    refit_sizes.clear()
    for row_count in range(20, 71):
        actual = serialize_replay(problem, rows[:row_count])
    assert actual == expected
    assert refit_sizes == expected_sizes
    assert expected_sizes[-1] > 50
    assert len(replay._checkpoints) == 4

    undone = serialize_replay(problem, rows[:-2])
    assert refit_sizes == expected_sizes
    assert undone == serialize_full_replay(problem, rows[:-2])


@pytest.mark.parametrize("problem", [TARGET, MINIMUM])
@pytest.mark.parametrize("method", [{}, {"bounds": [1, 8]}])
def test_resumed_replay_equals_full_replay_with_response_only_entries(problem, method):
    rows = record_log(problem, 40)
    for index in (33, 34, 38):
        rows[index] = rows[index][-1:]
    for row_count in range(32, 41):
        arguments = problem, rows[:row_count], method
        assert serialize_replay(*arguments) == serialize_full_replay(*arguments)


@pytest.mark.parametrize(
    ("problem", "changes", "keywords"),
    [
        (TARGET, {"target": 6}, {}),
        (TARGET, {"range": [0, 20]}, {}),
        (TARGET, {"struck": [3]}, {}),
        (MINIMUM, {"goal": "maximum"}, {}),
        (MINIMUM, {}, {"seed": 1}),
    ],
)
def test_edited_setting_invalidates_earlier_replay(problem, changes, keywords):
    rows = record_log(problem, 12)
    original = serialize_replay(problem, rows)
    expected = serialize_full_replay(problem | changes, rows, **keywords)
    assert serialize_replay(problem | changes, rows, **keywords) == expected != original
