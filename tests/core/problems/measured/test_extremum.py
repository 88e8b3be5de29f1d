"""The probe design and the interval for a measured minimum or maximum."""

import numpy as np
import pytest

import sa_core
from benchmarks.extremum_coverage import SHAPES, ConvexSystem, run_search
from sa_core.problems.measured.pair_search import PairSearch


def create_session(seed=0, method=None, **problem):
    problem = {"kind": "measured", "goal": "minimum", **problem}
    config = {"format": 1, "seed": seed, "problem": problem, "method": [method or {}]}
    return sa_core.AskTell(sa_core.Experiment.from_table(config))


def measure_function(function, noise_sd, measurement_count, seed=0, **problem):
    session, rng = create_session(seed, **problem), np.random.default_rng(seed)
    for _ in range(measurement_count):
        session.tell(function(session.ask()) + noise_sd * rng.normal())
    return session


def compute_queueing_cost(w):
    return 1 / (w - 1) + w


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_cover_the_minimizer(shape):
    runs = [
        dict(run_search(ConvexSystem(shape, dim, seed), seed, 200))
        for dim in (1, 2)
        for seed in (1, 2, 3)
    ]
    assert not any(np.isnan(run[200]).any() for run in runs)
    _errors, low, high = np.hstack([rows for run in runs for rows in run.values()])
    assert ((low <= 0) & (high >= 0))[~np.isnan(low)].mean() >= 0.9


def test_queueing_cost_is_estimated_without_bias_or_false_outliers():
    answers = [
        measure_function(compute_queueing_cost, 0.1, 800, seed, range=[1.1, 6]).answer()
        for seed in range(5)
    ]
    assert all(answer.low < 2 < answer.high and not answer.outlier_indexes for answer in answers)
    assert np.sqrt(np.mean([(answer.setting - 2) ** 2 for answer in answers])) < 0.05


@pytest.mark.parametrize("spike", [5, -5, 0.4, 1e12])
def test_outliers_are_reported_and_do_not_shift_estimate(spike):
    rng = np.random.default_rng(0)
    x = rng.random((200, 2))
    x[[20, 150]] = [0.5, 0.3], [0.35, 0.6]
    y = np.square(x - [0.3, 0.6]).sum(axis=1) + 0.02 * rng.normal(size=200)
    y[[20, 150]] += spike
    answer = create_session(
        range={"p": [0, 1], "q": [0, 1]}, measurements=np.c_[x, y].tolist(), struck=[3]
    ).answer()
    assert answer.outlier_indexes == [20, 150]
    assert answer.setting == pytest.approx({"p": 0.3, "q": 0.6}, abs=0.01)
    assert answer.low["p"] < 0.3 < answer.high["p"]


@pytest.mark.parametrize(
    ("responses", "expected"),
    [([1, 0, 1], 1), ([0, 1, 3], 0), ([1, 0], 1), ([9, 1, 0, 5], 2), ([*range(9, -1, -1), 20], 9)],
)
def test_optimal_level_of_discrete_range_is_identified(responses, expected):
    answer = measure_function(
        lambda w: responses[int(w)], 0.3, 200, range=[0, len(responses) - 1, 1]
    ).answer()
    assert (answer.setting, answer.low, answer.high) == (expected,) * 3


def test_tied_levels_are_both_in_the_interval():
    answer = measure_function(lambda w: (w - 1.5) ** 2, 0.3, 200, range=[0, 3, 1]).answer()
    assert (answer.low, answer.high) == (1, 2)


def test_two_minima_yield_no_confidence_interval():
    w = np.linspace(-1.5, 1.5, 300)
    y = (w**2 - 1) ** 2 + 0.05 * np.random.default_rng(0).normal(size=300)
    answer = create_session(range=[-1.5, 1.5], measurements=np.c_[w, y].tolist()).answer()
    assert answer.low is None
    assert "lack-of-fit" in answer.verdict


@pytest.mark.parametrize(("method", "limit"), [({}, 0), ({"bounds": [0.2, 0.9]}, 0.2)])
def test_constrained_maximum_is_estimated_on_the_limit(method, limit):
    def compute_response(setting):
        assert min(setting.values()) >= limit
        return -((setting["a"] + 0.3) ** 2) - (setting["b"] - 0.5 - setting["a"] / 2) ** 2

    ranges = {"a": [0, 1], "b": [0, 1]}
    answer = measure_function(
        compute_response, 0.02, 200, goal="maximum", range=ranges, method=method
    ).answer()
    assert answer.setting == pytest.approx({"a": limit, "b": 0.5 + limit / 2}, abs=0.02)
    assert answer.low["a"] == pytest.approx(limit)
    assert answer.low["b"] < 0.5 + limit / 2 < answer.high["b"]


@pytest.mark.parametrize("function", [abs, np.square, lambda w: 1e200 * w**2])
def test_noise_free_minimum_is_within_a_narrow_interval(function):
    answer = measure_function(lambda w: function(w - 0.3), 0, 300, range=[0, 1]).answer()
    assert answer.setting == pytest.approx(0.3, abs=0.005)
    assert answer.low is None or 0.29 < answer.low <= 0.3 <= answer.high < 0.31


def test_constant_response_yields_no_confidence_interval():
    assert measure_function(lambda w: 7, 0, 60, range=[0, 1]).answer().low is None


def test_twenty_settings_yield_confidence_interval():
    minimizer = np.linspace(0.3, 0.7, 20)
    answer = measure_function(
        lambda setting: np.square(list(setting.values()) - minimizer).sum(),
        0.02,
        900,
        range={f"x{index}": [0, 1] for index in range(20)},
    ).answer()
    assert list(answer.setting.values()) == pytest.approx(minimizer, abs=0.02)
    assert (list(answer.low.values()) < minimizer).all()
    assert (list(answer.high.values()) > minimizer).all()


@pytest.mark.parametrize("explicit_count", [0, 50])
def test_response_only_entries_are_paired_with_pair_search_proposals(explicit_count):
    space = create_session(range=[1.1, 6]).experiment.problem.search_goal.search_space
    search, rows = PairSearch(space, np.array([0.5]), 1, True, 0), []
    for _ in range(80):
        w = search.ask()
        search.tell(w, compute_queueing_cost(w[0]))
        rows.append((w.item(), compute_queueing_cost(w.item())))
    entries = [*rows[:explicit_count], *(response for _w, response in rows[explicit_count:])]
    session = create_session(range=[1.1, 6], measurements=entries)
    assert session.experiment.problem.measurements == tuple(rows)
    assert session.ask() == search.ask().item()


def test_response_only_entry_is_paired_with_region_search_proposal():
    session = measure_function(compute_queueing_cost, 0.1, 40, range=[1.1, 6])
    entries = [*session.experiment.problem.measurements, 3.0]
    extended = create_session(range=[1.1, 6], measurements=entries)
    assert extended.experiment.problem.measurements[-1] == (session.ask(), 3.0)


def test_inspector_explains_a_proposal_from_the_region():
    problem = measure_function(compute_queueing_cost, 0.1, 40, range=[1.1, 6]).experiment.problem
    explanation = problem.describe_draws({"measurement_count": 40}, np.empty(0), 1)["proposal"]
    assert "fitted to the first 34 measurements" in explanation
    assert "fitted optimum" in problem.explain_skipped_update(40, 0)
    assert "pair" in problem.explain_skipped_update(5, 0)
