import pickle
from itertools import islice

import numpy as np
import pytest

import sa_core
from sa_core.export.step_csv import generate_step_csv_chunks
from sa_core.simulation.ensemble import EnsembleState
from tests.builders import build_experiment, is_mean_close, run_single_method, serialize_snapshot
from tests.reference_learners import (
    CLIFF_WALKING_PROBLEM,
    ReferenceGridWorld,
    ReferenceLearner,
    generate_grid_world,
)

LEARNERS = [
    ("q-learning", 1),
    ("sarsa", 1),
    ("sarsa", 5),
    ("expected-sarsa", 1),
    ("expected-sarsa", 3),
    ("td", 1),
    ("td", 4),
    ("monte-carlo", 1),
]
EPSILONS = {0.3: 0.3, "0.2 + 0.8/sqrt(k)": lambda k: 0.2 + 0.8 / np.sqrt(k)}


@pytest.mark.parametrize(("learner", "lookahead"), LEARNERS)
@pytest.mark.parametrize(("seed", "epsilon"), [(1, 0.3), (2, "0.2 + 0.8/sqrt(k)"), (4, 0.3)])
def test_learner_matches_reference_loop_at_every_step(learner, lookahead, seed, epsilon):
    method = {"learner": learner, "lookahead": lookahead, "epsilon": epsilon, "step": "20/(k+50)"}
    plan = build_experiment(generate_grid_world(seed), method, seed=seed, runs=3).plans[0]
    ensemble = EnsembleState(plan)
    step_count = 1500
    records = ensemble.advance_steps(0, range(1, step_count + 1))
    for run_index in (2, 0):
        reference_learner = ReferenceLearner(
            generate_grid_world(seed),
            learner,
            lambda k: 20 / (k + 50),
            EPSILONS[epsilon],
            lookahead,
            seed,
            run_index,
        )
        expected_iterates = np.array(list(islice(reference_learner, step_count)))
        assert ensemble.read_field("w")[run_index] == pytest.approx(
            expected_iterates[-1], abs=1e-12
        )
    np.testing.assert_allclose(records["w"], expected_iterates, rtol=0, atol=1e-12)
    distances = np.linalg.norm(expected_iterates - plan.problem.optima, axis=1)
    np.testing.assert_allclose(records["w_distance"], distances, rtol=1e-11)


def test_monte_carlo_truncates_episode_exceeding_buffer():
    method = {"learner": "monte-carlo", "step": 0.1}
    reference_learner = ReferenceLearner(CLIFF_WALKING_PROBLEM, "monte-carlo", lambda _k: 0.1, 1.0)
    *_earlier, expected_w = islice(reference_learner, 4500)
    assert max(map(len, reference_learner.episode_rewards)) > 1000
    assert run_single_method(CLIFF_WALKING_PROBLEM, method, steps=4500).w == pytest.approx(
        expected_w, abs=1e-9
    )


@pytest.mark.parametrize("seed", range(24))
def test_learner_optimum_matches_value_iteration(seed):
    methods = [{"learner": name, "epsilon": 0.25} for name in ("q-learning", "sarsa", "td")]
    grid = ReferenceGridWorld(generate_grid_world(seed))
    config = build_experiment(generate_grid_world(seed), *methods)
    epsilon_greedy_values = grid.run_value_iteration(0.25)
    expected = (
        grid.run_value_iteration(0),
        epsilon_greedy_values,
        0.75 * epsilon_greedy_values.max(axis=1) + 0.25 * epsilon_greedy_values.mean(axis=1),
    )
    for plan, values in zip(config.plans, expected, strict=True):
        assert plan.problem.optima[0] == pytest.approx(values.ravel(), abs=1e-9)
        assert plan.problem.compute_gradient(plan.problem.optima) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("learner", "lookahead"), LEARNERS)
@pytest.mark.parametrize("seed", [1, 10])
def test_learner_converges_to_optimum(learner, lookahead, seed):
    method = {"learner": learner, "lookahead": lookahead, "epsilon": 0.8}
    method |= {"step": "5/(k+4)", "count": "visits"}
    result = run_single_method(generate_grid_world(seed), method, steps=3_000_000, start=2)
    assert result.distance < 0.02 * result.trail.distance[0]


def test_cliff_walking_rewards_match_sutton_and_barto():
    expected_rewards = {"sarsa": -26.9, "q-learning": -50.3, "expected-sarsa": -20.8}
    methods = [{"learner": name, "epsilon": 0.1, "step": 0.5} for name in expected_rewards]
    result = sa_core.run(build_experiment(CLIFF_WALKING_PROBLEM, *methods, steps=30_000, runs=500))
    for method, summary, reward in zip(
        result, result.summary["methods"], expected_rewards.values(), strict=True
    ):
        assert method.episodes.numbers[400:500].tolist() == list(range(401, 501))
        assert method.episodes.reward.mean[400:500].mean() == pytest.approx(reward, abs=0.9)
        assert summary["episode_reward"] == pytest.approx(reward, abs=1.5)
    assert result.experiment.method_names == ("Sarsa", "Q-learning", "Expected Sarsa")


def test_episode_statistics_match_reference_loop():
    method = {"learner": "sarsa", "epsilon": 0.1, "step": 0.5}
    episodes = run_single_method(CLIFF_WALKING_PROBLEM, method, steps=8000, runs=3).episodes
    reference_learners = [
        ReferenceLearner(CLIFF_WALKING_PROBLEM, "sarsa", lambda _k: 0.5, 0.1, run_index=run_index)
        for run_index in range(3)
    ]
    for reference_learner in reference_learners:
        list(islice(reference_learner, 8000))
    rewards = [
        list(map(sum, reference_learner.episode_rewards[:-1]))
        for reference_learner in reference_learners
    ]
    common_episode_count = min(map(len, rewards))
    assert episodes.finished_count == len(rewards[0])
    assert episodes.recent_reward == pytest.approx(
        np.mean([run_rewards[-100:] for run_rewards in rewards])
    )
    assert episodes.reward.mean == pytest.approx(
        np.mean([run_rewards[:common_episode_count] for run_rewards in rewards], axis=0)
    )
    assert episodes.length.first.tolist() == list(
        map(len, reference_learners[0].episode_rewards[:common_episode_count])
    )


def test_episode_reward_is_none_without_finished_episode():
    for problem, steps in (("grid-world", 100), (CLIFF_WALKING_PROBLEM, 3)):
        summary = sa_core.run(build_experiment(problem, steps=steps)).summary
        assert summary["methods"][0]["episode_reward"] is None


def test_monte_carlo_averages_returns_on_random_walk():
    method = {"learner": "monte-carlo", "step": "1/k", "count": "visits"}
    result = run_single_method("random-walk", method, steps=20_000, runs=200, start=0.5)
    assert is_mean_close(result.ensemble.w[:, 2], 0.5)
    assert result.mse**0.5 < 0.04


def test_backward_seek_reproduces_episode_statistics():
    method = {"learner": "sarsa", "lookahead": 3, "epsilon": 0.1, "step": 0.5}
    config = build_experiment(
        CLIFF_WALKING_PROBLEM, method, {"learner": "monte-carlo"}, steps=9000, runs=4
    )
    reused_run = sa_core.Run(config)
    fresh_run = sa_core.Run(config)
    for k in (3000, 9000, 100, 5000):
        reused_run.seek(k)
    fresh_run.seek(5000)
    assert serialize_snapshot(reused_run.snapshot().methods) == serialize_snapshot(
        fresh_run.snapshot().methods
    )


def test_experiment_supports_both_state_and_action_value_learners(tmp_path):
    config = build_experiment(
        generate_grid_world(1), {"learner": "td"}, {"epsilon": "1/sqrt(k)"}, steps=3
    )
    cell_count = len("".join(generate_grid_world(1)["map"]))
    result = sa_core.run(config)
    assert [len(summary["optimum"]) for summary in result.summary["methods"]] == [
        cell_count,
        5 * cell_count,
    ]
    assert {"v((1, 1))", "q((1, 1), up)"} <= set(result.to_frame())
    assert {line.count(",") for line in "".join(generate_step_csv_chunks(config)).splitlines()} == {
        3 + 5 * cell_count
    }
    sa_core.save(config, tmp_path / "grid.toml")
    assert sa_core.load(tmp_path / "grid.toml").plans == config.plans
    assert pickle.loads(pickle.dumps(result)).experiment.plans == config.plans


@pytest.mark.parametrize(
    ("epsilon", "limit"),
    [
        ("1/k", 0),
        ("1/log(k+2)", 0),
        ("max(0.1, 1 - k/500)", 0.1),
        ("1 - k/steps", 0),
        ("1/4", 0.25),
    ],
)
def test_sarsa_target_uses_limit_of_epsilon(epsilon, limit):
    config = build_experiment("grid-world", {"learner": "sarsa", "epsilon": epsilon})
    assert config.problem.target_epsilon == limit


@pytest.mark.parametrize(
    "raw_map", ["s.#/c.t", "\n  S . #\r\n\r\n  C . T\n", ["S.#", "C.T"], "Ｓ。＃;C.T"]
)
def test_map_input_formats_are_normalized(raw_map):
    assert build_experiment({"kind": "grid-world", "map": raw_map}).problem.map == "S.#\nC.T"


@pytest.mark.parametrize(
    ("problem_overrides", "method", "expected_path", "expected_message"),
    [
        ({"map": "S..\n.T"}, {}, "problem.map", "Row 2 has 2 cells"),
        ({"map": "S.\nXT"}, {}, "problem.map", 'Row 2 has the unknown symbol "X"'),
        ({"map": "SS"}, {}, "problem.map", "at most one start"),
        ({"map": "." * 31}, {}, "problem.map", "1 to 30"),
        ({"map": ""}, {}, "problem.map", "1 to 30"),
        ({"map": "CT", "episodic": True}, {}, "problem.map", "no cell"),
        ({"map": "S.", "episodic": True}, {}, "problem.map", "Add one"),
        ({"discount": 1}, {}, "problem.discount", "no finite sum"),
        (CLIFF_WALKING_PROBLEM | {"map": "S.CT"}, {}, "problem.discount", "not finite"),
        (
            CLIFF_WALKING_PROBLEM | {"rewards": {"other": 0.001}},
            {},
            "problem.discount",
            "not finite",
        ),
        ({}, {"epsilon": 1.5}, "method.0.epsilon", "from 0 to 1"),
        ({}, {"epsilon": "2/k"}, "method.0.epsilon", "got 2 at k = 1"),
        ({}, {"learner": "monte-carlo"}, "method.0.learner", "complete episodes"),
        ({}, {"learner": "sarza"}, "method.0.learner", "sarsa"),
        ({}, {"lookahead": 2}, "method.0.lookahead", "n-step"),
        (
            {"kind": "random-walk"},
            {"learner": "sarsa"},
            "method.0.learner",
            'sarsa" requires actions',
        ),
        ({"kind": "drift"}, {"epsilon": 0.1}, "method.0.epsilon", "no states"),
    ],
)
def test_invalid_settings_are_rejected_with_key_path(
    problem_overrides, method, expected_path, expected_message
):
    with pytest.raises(sa_core.InputError, match=expected_message) as exc_info:
        build_experiment({"kind": "grid-world"} | problem_overrides, method)
    assert ".".join(map(str, exc_info.value.path)) == expected_path


def test_slowly_converging_mdp_is_solved_exactly():
    """Value iteration would need 10^6 sweeps to find that terminating is optimal."""
    problem = CLIFF_WALKING_PROBLEM | {
        "map": "S.T",
        "rewards": {"other": -1e-6, "wall": -1e-6, "target": -1},
    }
    assert build_experiment(problem).problem.optima[0, 1] == pytest.approx(-1 - 1e-6, abs=1e-12)


def test_episode_statistics_after_seeking_back_contain_nothing_from_later_steps():
    problem = {"kind": "random-walk"}
    method = {"learner": "monte-carlo", "step": 0.1}
    experiment = build_experiment(problem, method, steps=200, runs=5)
    run, fresh_run = sa_core.Run(experiment), sa_core.Run(experiment)
    run.seek(experiment.steps)
    for k in range(40):
        run.seek(k)
        fresh_run.seek(k)
        actual, expected = (item.snapshot()[0].episodes for item in (run, fresh_run))
        assert serialize_snapshot(actual) == serialize_snapshot(expected), k
