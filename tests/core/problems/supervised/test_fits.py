"""Ridge, holdout, multiclass models and losses, compared with NumPy reference computations."""

import numpy as np
import pytest

import sa_core
from sa_core.problems.supervised.logistic_solver import compute_log_losses
from sa_core.theory.noise_floor import compute_max_stable_step, predict_noise_floor
from tests.builders import build_experiment, is_mean_close, run_single_method

RNG = np.random.RandomState(3)
X = RNG.normal([5, -2, 0], [1, 3, 0.2], (90, 3))
Y = X @ [1, -0.5, 4] + RNG.normal(size=90)
THREE_CLASS_LABELS = np.digitize(Y, np.quantile(Y, [0.3, 0.7]))


def build_supervised_problem(kind, x, y, **settings):
    return {"kind": kind, "data": {"kind": "values", "rows": np.c_[x, y].tolist()}, **settings}


def compute_summary(problem, method=None, **settings):
    return sa_core.run(build_experiment(problem, method or {}, **settings)).summary


def add_intercept_column(x):
    return np.c_[np.ones(len(x)), x]


def compute_class_probabilities(x, w):
    scores = add_intercept_column(x) @ np.reshape(w, (-1, x.shape[1] + 1)).T
    scores = scores if scores.shape[1] > 1 else np.c_[np.zeros(len(x)), scores]
    return np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)


@pytest.mark.parametrize("standardize", [True, False])
def test_ridge_regression_matches_normal_equations(standardize):
    summary = compute_summary(
        build_supervised_problem("regression", X, Y, ridge=0.3, standardize=standardize), steps=200
    )
    design_matrix = add_intercept_column(X)
    penalty = 0.3 * np.diag(np.r_[0, X.var(axis=0) ** standardize])
    expected_optimum = np.linalg.solve(
        design_matrix.T @ design_matrix / 90 + penalty, design_matrix.T @ Y / 90
    )
    assert summary["optimum"] == pytest.approx(expected_optimum, rel=1e-10)
    assert summary["optimum_loss"] == pytest.approx(
        np.mean((design_matrix @ expected_optimum - Y) ** 2)
    )
    (method,) = summary["methods"]
    assert method["loss"] == pytest.approx(np.mean((design_matrix @ method["w"] - Y) ** 2))
    assert method["r2"] == pytest.approx(1 - method["loss"] / Y.var())
    assert (method["accuracy"], method["holdout_loss"]) == (None, None)


@pytest.mark.parametrize(
    "labels", [THREE_CLASS_LABELS, THREE_CLASS_LABELS > 0], ids=["three", "two"]
)
@pytest.mark.parametrize("ridge", [0, 0.05])
def test_logistic_optimum_is_stationary_and_batch_descent_converges(labels, ridge):
    method = {"batch": "all", "step": 0.5, "rule": "momentum"}
    summary = compute_summary(
        build_supervised_problem("logistic", X, labels, ridge=ridge), method, steps=3000
    )
    optimum = np.reshape(summary["optimum"], (-1, 4))
    probabilities = compute_class_probabilities(X, summary["optimum"])
    residuals = (probabilities - np.eye(probabilities.shape[1])[labels * 1])[:, -len(optimum) :]
    penalty_gradient = ridge * optimum * np.r_[0, X.var(axis=0)]
    assert residuals.T @ add_intercept_column(X) / 90 + penalty_gradient == pytest.approx(
        0 * optimum, abs=1e-10
    )
    assert summary["optimum_loss"] == pytest.approx(
        -np.log(probabilities[np.arange(90), labels * 1]).mean()
    )
    (method,) = summary["methods"]
    assert method["w"] == pytest.approx(summary["optimum"], abs=1e-7)
    assert method["distance"] < 1e-6
    assert method["accuracy"] == np.mean(probabilities.argmax(axis=1) == labels)


@pytest.mark.parametrize("batch", [1, 3])
def test_theory_is_exact_with_ridge(batch):
    problem = build_supervised_problem("regression", X[:6, :2], Y[:6], ridge=0.7, standardize=False)
    method = run_single_method(problem, {"step": 0.01, "batch": batch}, steps=30, runs=40_000)
    assert method.theory.is_exact
    assert is_mean_close(method.ensemble.distances**2, method.theory.mse[-1])
    rows = add_intercept_column(X[:6, :2])
    ridge = np.diag([0, 0.7, 0.7])
    hessians = [np.outer(x, x) + ridge for x in rows]
    mean_hessian = np.mean(hessians, axis=0)
    a = compute_max_stable_step(method.plan)
    hessian_covariance = (
        np.mean(
            [np.kron(hessian - mean_hessian, hessian - mean_hessian) for hessian in hessians],
            axis=0,
        )
        / batch
    )
    moment_operator = (
        np.kron(np.eye(3) - a * mean_hessian, np.eye(3) - a * mean_hessian)
        + a * a * hessian_covariance
    )
    assert np.abs(np.linalg.eigvals(moment_operator)).max() == pytest.approx(1, abs=1e-6)
    long_run = run_single_method(problem, {"step": 0.01, "batch": batch}, steps=60_000)
    assert predict_noise_floor(long_run.plan) ** 2 == pytest.approx(
        long_run.theory.mse[-1], rel=1e-6
    )


@pytest.mark.parametrize(("kind", "y"), [("regression", Y), ("logistic", THREE_CLASS_LABELS)])
def test_holdout_rows_are_excluded_from_training_and_standardization(kind, y):
    config = build_experiment(build_supervised_problem(kind, X, y, holdout=0.2), steps=300)
    holdout_mask = ~np.isin(X[:, 0], config.problem.samples[:, 0])
    assert holdout_mask.sum() == 18
    assert np.array_equal(config.replace(seed=5).problem.samples, config.problem.samples)
    with_holdout, training_only = (
        sa_core.run(variant)
        for variant in (
            config,
            build_experiment(
                build_supervised_problem(kind, X[~holdout_mask], y[~holdout_mask]), steps=300
            ),
        )
    )
    assert np.array_equal(with_holdout.methods[0].trail.w, training_only.methods[0].trail.w)
    w = with_holdout.methods[0].w
    if kind == "regression":
        losses = (add_intercept_column(X) @ w - y) ** 2
    else:
        losses = -np.log(compute_class_probabilities(X, w)[np.arange(90), y])
    method = with_holdout.summary["methods"][0]
    assert [method["loss"], method["holdout_loss"]] == pytest.approx(
        [losses[~holdout_mask].mean(), losses[holdout_mask].mean()]
    )


@pytest.mark.parametrize(
    ("problem", "expected_note", "expected_min_loss"),
    [
        (
            build_supervised_problem("regression", np.c_[X, X[:, 0] - X[:, 1]], Y),
            "is collinear with",
            None,
        ),
        (build_supervised_problem("regression", np.c_[X, np.full(90, 7.0)], Y), "constant", None),
        (
            build_supervised_problem("regression", RNG.normal(size=(8, 20)), Y[:8]),
            "8 rows cannot determine",
            0,
        ),
        (build_supervised_problem("logistic", X, X[:, 0] > 5), "linearly separable", 0),
        (
            build_supervised_problem(
                "logistic", X, np.where(X[:, 0] > 6, 2, THREE_CLASS_LABELS > 0)
            ),
            "linearly separable",
            None,
        ),
        (
            build_supervised_problem("logistic", np.c_[X, 2 * X[:, 0]], THREE_CLASS_LABELS > 0),
            "is collinear with",
            None,
        ),
    ],
)
def test_problem_without_unique_optimum_runs_and_minimizes_loss(
    problem, expected_note, expected_min_loss
):
    summary = compute_summary(problem, steps=20_000, runs=3)
    (method,) = summary["methods"]
    assert (summary["optimum"], method["distance"], method["advice"]) == (None, None, None)
    assert expected_note in summary["notes"][-1]
    assert "Ridge" in summary["notes"][-1]
    if expected_min_loss is None and problem["kind"] == "regression":
        expected_min_loss = np.linalg.lstsq(add_intercept_column(X), Y)[1][0] / 90
    assert expected_min_loss is None or summary["optimum_loss"] == pytest.approx(
        expected_min_loss, abs=1e-12
    )
    assert -1e-9 < method["loss"] - summary["optimum_loss"] < 0.05
    assert compute_summary(problem | {"ridge": 0.001})["optimum"]


@pytest.mark.parametrize(("kind", "y"), [("regression", Y), ("logistic", THREE_CLASS_LABELS)])
def test_loss_curves_match_per_run_losses(kind, y):
    config = build_experiment(
        build_supervised_problem(kind, X, y, holdout=0.2),
        {"step": 0.01, "average_from": 5},
        steps=500,
        runs=21,
    )
    run = sa_core.Run(config)
    run.seek(500)
    method = run.snapshot().methods[0]
    for estimate, select_estimate in (
        (method, lambda result: result),
        (method.average, lambda result: result.average),
    ):
        curve = estimate.loss_curves["held out"]
        assert (curve.k[0], curve.k[-1], curve.run_count) == (0, 500, 21)
        for index in (20, len(curve.k) - 2, -1):
            run.seek(curve.k[index])
            w = config.problem.to_internal_units(
                select_estimate(run.snapshot().methods[0]).ensemble.w
            )
            losses = config.problem.compute_losses(w)["held out"]
            assert [curve.primary_run[index], curve.mean[index]] == pytest.approx(
                [losses[0], losses.mean()]
            )
            assert curve.low[index] < np.median(losses) < curve.high[index]
    single_run_curve = sa_core.run(config.replace(runs=1)).methods[0].loss_curves["training"]
    assert single_run_curve.primary_run[-1] == pytest.approx(method.metrics["loss"])


def test_supervised_sweep_ranks_by_loss():
    config = build_experiment(
        build_supervised_problem("regression", X + 50, Y, holdout=0.3), steps=300, runs=20
    )
    rows = sa_core.sweep(config, {"method.step": [0.003, 0.01, 0.03, 0.1, 0.3]})
    assert min(rows, key=lambda row: row["holdout_loss"])["best"]
    expected = sa_core.run(config.replace({"method.step": 0.01})).methods[0]
    assert [rows[1]["loss"], rows[1]["mse"]] == pytest.approx(
        [expected.loss_curves["training"].mean[-1], expected.mse]
    )


def test_surface_loss_equals_objective_value():
    result = sa_core.run(
        build_experiment({"kind": "surface", "f": "x^2 + 2y^2 - 3", "noise": 1}, start=2)
    )
    (method,) = result.methods
    summary = result.summary
    objective_values = method.trail.w**2 @ [1, 2] - 3
    assert method.loss_curves["training"].primary_run == pytest.approx(objective_values)
    assert method.loss_curves["excess"].primary_run == pytest.approx(objective_values + 3)
    assert [summary["optimum_loss"], summary["methods"][0]["loss"]] == pytest.approx(
        [-3, objective_values[-1]]
    )


@pytest.mark.parametrize("rule", ["plain", "momentum", "adam"])
def test_suggested_step_size_keeps_loss_bounded_on_separable_classes(rule):
    x = np.random.RandomState(0).normal(size=(300, 20))
    curve = run_single_method(
        build_supervised_problem("logistic", x, x.sum(axis=1) > 0), {"rule": rule}, steps=20_000
    ).loss_curves["training"]
    assert curve.primary_run.max() < 2 * curve.primary_run[0]
    assert curve.primary_run[-1] < (0.15 if rule == "adam" else 0.05)


@pytest.mark.parametrize(
    ("scores", "label", "expected_loss"),
    [
        ([800], 0, 800),
        ([-50], 0, np.exp(-50)),
        ([0, 900, 900], 0, 900 + np.log(2)),
        ([0, 50, 0], 1, 2 * np.exp(-50)),
        ([1, 2, 3], 2, np.log(np.exp([1, 2, 3]).sum()) - 3),
    ],
)
def test_log_loss_is_accurate_for_extreme_scores(scores, label, expected_loss):
    class_scores = np.array(scores if len(scores) > 1 else [0, *scores], float)
    relative_scores = np.delete(class_scores, label) - class_scores[label]
    actual_loss = compute_log_losses(relative_scores[:, None, None])
    assert actual_loss.item() == pytest.approx(expected_loss, rel=1e-14, abs=0)
