"""Loss curves over all runs, and the loss-based diagnostics of supervised problems."""

import pickle

import numpy as np
import pytest

import sa_core
from sa_core.common.cancellation import progress_callback_var
from sa_core.engine.exact_loss_history import ExactLossHistory
from sa_core.engine.families.supervised.collinearity import describe_near_collinearity
from sa_core.engine.results import snapshot as snapshot_module
from sa_core.engine.results.convergence_conditions import (
    list_convergence_conditions,
)
from sa_core.engine.results.convergence_summary import describe_convergence
from sa_core.engine.results.measured_rate import estimate_log_log_slope
from tests.builders import build_experiment

LOGISTIC_PROBLEM = {"kind": "logistic", "data": {"kind": "classes", "n": 2000}}


def compute_reference_losses(config, estimate):
    rows = config.problem.samples
    scores = estimate.ensemble.w @ np.c_[np.ones(len(rows)), rows[:, :-1]].T
    return np.mean(np.logaddexp(0, scores) - rows[:, -1] * scores, axis=1)


@pytest.mark.parametrize("run_count", [40, 230], ids=["stored", "replayed"])
def test_loss_curves_cover_all_runs(run_count):
    config = build_experiment(
        LOGISTIC_PROBLEM, {"step": 0.5, "average_from": 2}, steps=21, runs=run_count
    )
    run = sa_core.Run(config)
    run.seek(21)
    final_result = run.snapshot()[0]
    run.seek(9)  # the snapshot must not depend on the engine's current state
    assert final_result.available_losses["training"].run_count < run_count
    assert not final_result.has_exact_losses
    for select_estimate in (lambda method: method, lambda method: method.average):
        curve = select_estimate(pickle.loads(pickle.dumps(final_result))).loss_curves["training"]
        assert curve.run_count == run_count
        for index in (3, -2, -1):
            run.seek(curve.k[index])
            estimate = select_estimate(run.snapshot()[0])
            expected = compute_reference_losses(config, estimate)
            assert curve.mean[index] == pytest.approx(expected.mean(), rel=1e-10)
            assert curve.high[index] == pytest.approx(np.quantile(expected, 0.9, method="nearest"))
        assert select_estimate(final_result).has_exact_losses


def test_canceled_computation_resumes_with_equal_result():
    config = build_experiment(LOGISTIC_PROBLEM, {"step": 0.5}, steps=12, runs=210)
    method = sa_core.run(config)[0]
    fractions = []

    def cancel_halfway(fraction):
        fractions.append(fraction)
        if fraction > 0.5:
            raise InterruptedError

    token = progress_callback_var.set(cancel_halfway)
    with pytest.raises(InterruptedError):
        _losses = method.loss_curves
    progress_callback_var.reset(token)
    assert fractions == sorted(fractions)
    expected = sa_core.run(config)[0].loss_curves["training"].mean
    assert np.array_equal(method.loss_curves["training"].mean, expected)


@pytest.mark.parametrize(("plot", "call_count"), [("distance", 0), ("loss", 1)])
def test_notebook_image_computes_losses_only_if_plotted(monkeypatch, plot, call_count):
    calls = []
    monkeypatch.setattr(snapshot_module, "render_png_in_subprocess", pickle.dumps)
    monkeypatch.setattr(ExactLossHistory, "compute_curves", lambda *arguments: calls.append(1))
    config = build_experiment(
        LOGISTIC_PROBLEM, {"step": 0.5}, steps=5, runs=40, view={"plot": plot}
    )
    assert sa_core.run(config)._repr_png_()
    assert len(calls) == call_count


def test_overfitting_advice_reports_mean_of_all_runs():
    result = sa_core.run(sa_core.load("overfitting").replace({"runs": 12, "method.batch": 8}))
    cause = sa_core.diagnostics.diagnose_method(
        sa_core.diagnostics.build_diagnostic_input(result, 0)
    ).cause
    assert cause.message_arguments["final_loss"] == pytest.approx(
        result[0].loss_curves["held out"].mean[-1]
    )


def run_regression(features, target, step_count, **settings):
    data = {"kind": "values", "rows": np.c_[features, target].tolist()}
    problem = {"kind": "regression", "data": data}
    method = {"batch": "all", "step": 0.1}
    return sa_core.run(build_experiment(problem, method, steps=step_count, **settings))[0]


def test_regression_slope_uses_loss_while_distance_increases():
    rng = np.random.RandomState(0)
    x = rng.normal(size=(50, 1)) + 0.3 * rng.normal(size=(50, 2)) + [0, 1000]
    method = run_regression(x, (x[:, 0] - x[:, 0].mean()) * 5, 14, runs=2)
    tail_mask = method.trail.k >= 14 / 4
    residuals = (method.trail.w[tail_mask] - method.optimum) @ np.c_[np.ones(50), x].T
    expected = np.polyfit(
        np.log(method.trail.k[tail_mask]), np.log((residuals**2).mean(axis=1)), 1
    )[0]
    assert method.distance > method.trail.distance[tail_mask][0]
    assert estimate_log_log_slope(method) == pytest.approx(expected)
    assert expected < 0


@pytest.mark.parametrize(
    ("difference", "step_count", "has_note"),
    [(0.01, 100, True), (0.01, 2, False), (3, 100, False), (0.3, 5000, False)],
)
def test_collinearity_note_requires_low_loss_and_large_error(difference, step_count, has_note):
    x = np.random.RandomState(0).normal(size=(80, 3))
    x[:, 2] = x[:, 0] + difference * x[:, 2]
    note = describe_near_collinearity(run_regression(x, x @ [3, 1, -1], step_count))
    assert ('nearly collinear, chiefly "x1" and "x3"' in note) if has_note else not note


def test_ill_conditioned_regression_satisfies_slope_condition():
    x = np.linspace(3, 9, 25)
    method = run_regression(np.vander(x, 11)[:, :-1], np.sin(x), 20)
    assert list_convergence_conditions(method)[2].is_satisfied
    assert "ill-conditioned" in describe_convergence(method, 20)
