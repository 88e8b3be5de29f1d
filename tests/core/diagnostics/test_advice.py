"""Suggested step sizes converge, advice identifies the cause, and every fix converges."""

import json
import os
from collections import Counter

import numpy as np
import pytest

import sa_core
from sa_core.cli import main
from sa_core.problems.supervised.least_squares_theory import compute_mean_square_stability_limit
from tests.builders import (
    CUBIC_ROOT_PROBLEM,
    MEAN_PROBLEM,
    build_experiment,
    list_compatible_rule_names,
    run_single_method,
)
from tests.random_problems import generate_random_problem, generate_supervised_problem

LINEAR_PROBLEM = {"kind": "root", "g": "w - 1", "noise": 1}
REGRESSION_PROBLEM = {"kind": "regression", "data": {"kind": "line", "dim": 4}}


def compute_method_summary(config):
    return sa_core.run(config).summary["methods"][0]


def run_and_verify_fixes(config, advice):
    results = [compute_method_summary(config.replace(fix["set"])) for fix in advice["fixes"]]
    for result in results:
        assert result["diverged_runs"] <= 0.01 * result["runs"]
        assert result["advice"] is None
    return results


def test_suggestions_and_fixes_converge_on_random_problems():
    """For a thorough search, set PROBLEM_CASES=240 and vary PROBLEM_SEED."""
    case_count = int(os.environ.get("PROBLEM_CASES", "20"))
    rng = np.random.default_rng(int(os.environ.get("PROBLEM_SEED", "0")))
    counts = Counter()
    for _ in range(case_count):
        problem, start = generate_random_problem(rng)
        config = build_experiment(
            problem, start=start, runs=100, steps=int(rng.choice([300, 2000]))
        )
        rule = rng.choice(list_compatible_rule_names(config.problem))
        config = config.replace({"method.rule": rule, "method.batch": int(rng.choice([1, 1, 4]))})
        context = (problem.get("g") or problem.get("f") or problem["kind"], start, rule)
        result = compute_method_summary(config)
        assert (result["diverged_runs"], result["advice"]) == (0, None), context

        step_size = config.plans[0].schedule.initial_step_size * rng.choice([1e-5, 1e-2, 30, 1000])
        mistuned_config = config.replace(
            {"method.step": f"{step_size:.3g}" + rng.choice(["", "/k", "/k^2"])}
        )
        advice = compute_method_summary(mistuned_config)["advice"]
        counts["advised" if advice else "withheld"] += 1
        if advice:
            counts["fixes"] += len(run_and_verify_fixes(mistuned_config, advice))
            counts["without a fix"] += not advice["fixes"]
    print(dict(counts))
    assert counts["advised"] > 7 / 12 * case_count
    assert counts["without a fix"] < 0.05 * counts["advised"]


@pytest.mark.parametrize(
    ("rule", "relative_tolerance"),
    [("plain", 0.01), ("momentum", 0.02), ("adam", 0.02), ("spsa", 0.1)],
)
def test_default_step_size_converges_on_random_regression_data(rule, relative_tolerance):
    rng = np.random.default_rng(1)
    for _ in range(8):
        problem, _start = generate_supervised_problem(rng, "regression")
        rows = np.array(problem["data"]["rows"])
        x = np.c_[np.ones(len(rows)), rows[:, :-1]]
        y = rows[:, -1]
        w = run_single_method(problem, {"rule": rule}, steps=200_000).w
        assert (
            np.mean((x @ w - y) ** 2) - np.linalg.lstsq(x, y)[1] / len(y)
            < relative_tolerance * y.var()
        )


def test_mean_square_stability_limit_matches_known_values():
    rows = [[0, 1], [1, 3.5], [2, 4], [3, 8], [6, 12]]
    problem = {"kind": "regression", "standardize": False, "data": {"kind": "values", "rows": rows}}
    problem = build_experiment(problem).problem
    assert compute_mean_square_stability_limit(problem, 1)[0] == pytest.approx(0.0706187, abs=5e-8)
    assert compute_mean_square_stability_limit(problem, np.inf)[0] == pytest.approx(
        0.1887, abs=5e-5
    )


@pytest.mark.parametrize(
    "problem", [CUBIC_ROOT_PROBLEM, REGRESSION_PROBLEM], ids=["cubic", "regression"]
)
def test_suggested_schedule_is_independent_of_seed_runs_and_steps(problem):
    config = build_experiment(problem, {"rule": "adam"})
    changed_config = config.replace({"method.average_from": 3}, seed=5, runs=7, steps=10**6)
    assert config.plans[0].schedule == changed_config.plans[0].schedule


def test_default_step_size_converges_to_extreme_quantile():
    problem = {"kind": "quantile", "level": 0.001, "data": {"kind": "uniform", "n": 1000}}
    assert run_single_method(problem, start=0.5, steps=1000, runs=100).ensemble.rms[-1] < 0.01


@pytest.mark.parametrize(
    ("problem", "method", "settings", "expected_cause", "max_rms_error"),
    [
        (CUBIC_ROOT_PROBLEM, {"step": "1/k"}, {"steps": 100}, "runs diverged. At step", 0.1),
        (
            CUBIC_ROOT_PROBLEM | {"noise": 0},
            {"step": "1/k"},
            {},
            "the secant slope to the root was 1 × 2.92",
            0.1,
        ),
        (CUBIC_ROOT_PROBLEM, {"step": "2/(2k-1)"}, {}, "runs diverged", 0.1),
        (CUBIC_ROOT_PROBLEM, {"step": "0.01/k"}, {}, "too small", 0.1),
        (LINEAR_PROBLEM, {"step": "1/(k+1)^2"}, {"start": 5}, "stalls at the distance 2.01", 0.2),
        (LINEAR_PROBLEM, {"step": 1e-6}, {"start": 5}, "hardly moved", 0.2),
        (LINEAR_PROBLEM, {"step": 2.05}, {"start": 5}, "2.05", 0.3),
        (
            LINEAR_PROBLEM,
            {"step": "1/k", "bounds": [2, 9]},
            {"start": 5},
            "outside the bounds",
            0.2,
        ),
        (LINEAR_PROBLEM | {"g": "1 - w"}, {}, {}, "is decreasing at its root", 0.2),
        (
            LINEAR_PROBLEM | {"g": "200(w-1)"},
            {"step": "0.1min(k/100,1)"},
            {"start": 5},
            "diverged",
            0.2,
        ),
        (
            LINEAR_PROBLEM | {"g": "log(w) - 1"},
            {"step": "5/k"},
            {"start": 1},
            "undefined at −",
            0.4,
        ),
        (
            LINEAR_PROBLEM | {"g": "exp(w) - 2"},
            {"step": "1/k"},
            {"start": 5},
            "overshot",
            0.3,
        ),
        (
            LINEAR_PROBLEM | {"g": "tanh(w-1)", "noise": 3},
            {"step": 1},
            {"start": 2},
            "stays too large",
            0.5,
        ),
        (REGRESSION_PROBLEM, {"step": 0.9}, {}, "too large", 1.5),
        ({"kind": "drift"}, {"step": "1/k"}, {"start": 2, "steps": 1000}, "tracking error", 0.5),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_advice_names_cause_and_each_fix_converges(
    problem, method, settings, expected_cause, max_rms_error
):
    config = build_experiment(problem, method, **{"steps": 300, "runs": 400} | settings)
    advice = compute_method_summary(config)["advice"]
    assert expected_cause in advice["cause"]
    errors = [result["mse"] ** 0.5 for result in run_and_verify_fixes(config, advice)]
    assert max(errors) < max_rms_error


@pytest.mark.parametrize(
    ("problem", "method", "settings"),
    [
        (LINEAR_PROBLEM | {"g": "w^2 - 4"}, {}, {"start": -1, "runs": 100}),
        (REGRESSION_PROBLEM, {"step": "20/k"}, {"steps": 20_000}),
        (LINEAR_PROBLEM, {"step": 0.1}, {"start": 0, "runs": 100}),
        (LINEAR_PROBLEM, {"step": 0.1}, {"start": 1, "runs": 100}),
        (LINEAR_PROBLEM, {"step": 0.1}, {"start": 5, "reference": 30}),
        (MEAN_PROBLEM, {"step": 1, "average_from": 1}, {"start": 3}),
    ],
)
def test_converged_run_has_no_advice(problem, method, settings):
    assert (
        compute_method_summary(build_experiment(problem, method, **{"steps": 1000} | settings))[
            "advice"
        ]
        is None
    )


def test_divergence_preset_fixes_converge_via_cli(capsys):
    def run_cli_with_overrides(*settings):
        assert main(["divergence", "--json", *(f"--set={setting}" for setting in settings)]) == 0
        return json.loads(capsys.readouterr().out)["methods"][0]

    fixes = run_cli_with_overrides("runs=1000")["advice"]["fixes"]
    assert len(fixes) == 3
    for fix in fixes:
        result = run_cli_with_overrides(
            "runs=1000", *(f"{key}={value}" for key, value in fix["set"].items())
        )
        assert (result["diverged_runs"], result["advice"]) == (0, None)
        assert result["w"] == pytest.approx([5 ** (1 / 3)], abs=0.1)


@pytest.mark.parametrize("rule", ["spsa", "kiefer-wolfowitz"])
def test_coinciding_probes_are_reported_as_failure(rule):
    method = {"rule": rule, "step": "1/(k+1)^0.602"}
    result = run_single_method({"kind": "surface", "f": "100x^2"}, method, start=[1, 0], steps=100)
    assert "below the floating-point resolution" in str(result.last_step.failure)


def test_schedule_with_steps_variable_gets_same_advice_as_with_its_value():
    def compute_advice(step):
        experiment = build_experiment(LINEAR_PROBLEM, {"step": step}, start=5, steps=200)
        summary = sa_core.run(experiment).summary
        return summary["methods"][0]["advice"]

    advice = compute_advice("50*(1 + cos(pi*(k - 1)/steps))")
    assert any("steps" in str(fix["set"]) for fix in advice["fixes"])
    expected = compute_advice("50*(1 + cos(pi*(k - 1)/200))")
    assert str(advice).replace("steps)", "200)") == str(expected)
