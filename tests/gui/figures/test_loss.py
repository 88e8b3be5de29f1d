"""Tests of the loss chart and of supervised problems in the other views."""

import threading

import numpy as np
import pytest
from PySide6.QtCore import QUrl

import sa_core
from sa_core.engine.loss_history import LossHistory
from sa_core.experiment.view_settings import ViewSettings
from sa_core.problems.supervised.logistic import LogisticProblem
from sa_gui.figures.animation import create_main_figure_builders
from sa_gui.rendering.figure_renderer import FigureRenderer
from sa_gui.rendering.primitives import Band, Rectangles, Scatter, Series
from tests.builders import build_experiment

SEPARABLE_ROWS = [[1, 0], [2, 0], [3, 1], [4, 1]]
THREE_CLASS_ROWS = [[x, x * x % 5, x // 4] for x in range(12)]
COLLINEAR_ROWS = [[x, 2 * x, x * x] for x in range(6)]


def build_supervised_experiment(kind, rows, **settings):
    problem = {"kind": kind, "data": {"kind": "values", "rows": rows}}
    return build_experiment(problem, {"step": 0.1}, **{"steps": 200} | settings)


def run_to_end(driver, experiment):
    driver.open_experiment(experiment)
    driver.trigger_playback_actions("end")
    return driver.wait_until_idle()


def find_primitives(plot, primitive_type):
    return [mark for mark in plot.canvas.figure.marks if isinstance(mark, primitive_type)]


def list_metric_options(driver):
    combo_box = driver.workspace.convergence_view.metric_combo
    return (
        [combo_box.itemText(row) for row in range(combo_box.count())]
        if combo_box.isVisible()
        else []
    )


def test_problem_without_loss_offers_no_loss_metric(driver):
    driver.open_experiment("notebook-robbins-monro")
    assert list_metric_options(driver) == [
        "Distance to the root",
        "Relative error of the gradient",
        "Relative error against distance",
        "Dvoretzky decomposition",
    ]


def test_problem_with_one_metric_hides_metric_selector(driver):
    driver.open_experiment("measure-by-hand")
    assert not list_metric_options(driver)
    assert driver.workspace.convergence_view.title_label.isVisible()


def test_overfitting_lesson_plots_both_losses_and_marks_holdout_minimum(driver):
    method = run_to_end(driver, "overfitting").methods[0]
    holdout_curve = method.available_losses["held out"]
    plot = driver.workspace.convergence_view
    assert plot.metric_combo.currentText() == "Training and held-out loss"
    training_series, holdout_series = find_primitives(plot, Series)
    (minimum_marker,) = (mark for mark in find_primitives(plot, Scatter) if mark.is_hollow)
    assert np.array_equal(holdout_series.y, holdout_curve.mean)
    # BLAS rounds differently for one point than for a batch of points.
    assert holdout_series.y == pytest.approx(method.loss_curves["held out"].mean, rel=1e-14)
    assert training_series.color == holdout_series.color
    assert (minimum_marker.x, minimum_marker.y) == (
        holdout_curve.k[holdout_curve.mean.argmin()],
        holdout_curve.mean.min(),
    )
    exported_figure = create_main_figure_builders(ViewSettings())[1](plot.snapshot)
    assert exported_figure.title == plot.metric_combo.currentText()


def test_selected_metric_persists_until_another_experiment_opens(driver):
    run_to_end(driver, "overfitting")
    driver.select_metric("Excess loss")
    driver.type_text("4", "method", 0, "batch")
    driver.type_text("20", "runs")
    driver.change_appearance("Dark")
    assert driver.workspace.convergence_view.canvas.figure.title == "Excess loss"
    assert len(find_primitives(driver.workspace.convergence_view, Band)) == 1
    driver.open_experiment("overfitting")
    assert driver.workspace.convergence_view.canvas.figure.title == "Training and held-out loss"


def test_x_axis_counts_steps_samples_or_epochs(driver):
    run_to_end(driver, build_supervised_experiment("regression", COLLINEAR_ROWS, steps=3))
    plot = driver.workspace.convergence_view
    axis_endpoints = []
    for unit in ("samples", "epochs", "steps"):
        driver.select_x_unit(unit)
        axis_endpoints.append(
            (plot.canvas.figure.x_scale.label, find_primitives(plot, Series)[0].x[-1])
        )
    assert axis_endpoints == [("samples used", 3), ("epochs of 6 rows", 0.5), ("iteration k", 3)]


@pytest.mark.parametrize("runs", [1, 20])
@pytest.mark.parametrize(
    ("kind", "rows"),
    [("logistic", SEPARABLE_ROWS), ("logistic", THREE_CLASS_ROWS), ("regression", COLLINEAR_ROWS)],
)
def test_degenerate_problem_renders_all_views_and_offers_ridge(driver, kind, rows, runs):
    snapshot = run_to_end(driver, build_supervised_experiment(kind, rows, runs=runs))
    workspace = driver.workspace
    assert list_metric_options(driver) == [
        "Excess loss",
        "Training loss",
        "Relative error of the gradient",
    ]
    for view in (
        workspace.step_inspector,
        workspace.iterates_tab,
        workspace.histogram_view,
        workspace.conditions_panel,
        workspace.results_panel,
    ):
        driver.select_tab(view)
        driver.assert_matches_fresh_run()
    y_scale = workspace.iterates_tab.iterates_plot.canvas.figure.y_scale
    assert y_scale.low < snapshot.methods[0].w[0] < y_scale.high
    assert (
        "undefined"
        not in workspace.step_inspector.toolTip() + workspace.results_panel.text_view.toPlainText()
    )
    assert (
        workspace.banners["degeneracy"].message_label.text()
        in workspace.results_panel.text_view.toPlainText()
    )
    driver.click_widget(workspace.banners["degeneracy"].fix_button)
    assert driver.assert_matches_fresh_run().experiment.problem.ridge == 0.001
    assert not workspace.banners["degeneracy"].isVisible()
    assert list_metric_options(driver)[0] == "Distance to the ridge fit"
    driver.trigger_action("Undo")
    driver.assert_matches_fresh_run()
    workspace.results_panel.text_view.anchorClicked.emit(QUrl("ridge"))
    assert driver.experiment.problem.ridge == 0.001


def test_zero_diverged_or_hidden_loss_has_finite_axis(driver, subtests):
    for changes in [{}, {"method.step": 50}, {"method.hidden": True}]:
        with subtests.test(str(changes)):
            experiment = build_supervised_experiment(
                "regression", [[x, 2 * x] for x in range(6)], steps=3000, runs=5
            )
            run_to_end(driver, experiment.replace(changes))
            for title in list_metric_options(driver):
                driver.select_metric(title)
                driver.wait_until_idle()
                figure = driver.workspace.convergence_view.canvas.figure
                assert figure.title == title
                assert -np.inf < figure.y_scale.low < figure.y_scale.high < np.inf
                figure.build_hover_marks(100, 1)
                FigureRenderer([figure]).render_image(1)


def test_negative_loss_uses_linear_axis(driver, monkeypatch):
    monkeypatch.setattr(
        LogisticProblem, "compute_losses", lambda _problem, w: {"training": -1 - w[:, 1] ** 2}
    )
    snapshot = run_to_end(driver, build_supervised_experiment("logistic", SEPARABLE_ROWS))
    plot = driver.workspace.convergence_view
    y_scale = plot.canvas.figure.y_scale
    assert not y_scale.is_logarithmic
    assert y_scale.low < snapshot.methods[0].loss_curves["training"].mean[-1] < -1 < y_scale.high
    assert not plot.log_y_button.isVisible()


def test_results_panel_shows_fit_metrics_and_paginates_coefficients(driver):
    snapshot = run_to_end(
        driver, sa_core.load("overfitting").replace({"problem.data.dim": 50, "steps": 9})
    )
    driver.select_tab(results_panel := driver.workspace.results_panel)
    driver.wait_until_idle()
    text = results_panel.text_view.toPlainText()
    assert "Held-out R²" in text
    assert f"{snapshot.methods[0].metrics['r2']:.4g}".replace("-", "−") in text
    assert "x50" not in text
    results_panel.text_view.anchorClicked.emit(QUrl("40"))
    assert "x50" in results_panel.text_view.toPlainText()


def test_inspector_shows_standardized_step_in_data_units(driver):
    snapshot = run_to_end(
        driver, build_supervised_experiment("regression", [[100, 1], [200, 3], [400, 4]], steps=3)
    )
    (block,) = driver.workspace.step_inspector.rule_blocks.values()
    standardized_text, data_units_text = block.text_view.toPlainText().split("in the data's units")
    assert "standardized" in standardized_text
    assert f"{snapshot.methods[0].w[1]:.4g}" in data_units_text.split("→")[1]


def test_full_dataset_computations_run_off_the_gui_thread(driver, monkeypatch):
    threads_by_function = {}

    def record_calling_threads(owner, name):
        original = getattr(owner, name)

        def record_thread_and_call(*arguments):
            threads_by_function.setdefault(name, set()).add(threading.current_thread())
            return original(*arguments)

        monkeypatch.setattr(owner, name, record_thread_and_call)

    def wait_for_playback():
        driver.wait_until(lambda: driver.window.playback.is_idle)

    problem = {"kind": "logistic", "data": {"kind": "classes", "n": 30_000}}
    driver.open_experiment(build_experiment(problem, {"step": 0.1}, steps=20))
    for name in ("compute_gradient", "compute_jacobian", "compute_fit_metrics"):
        record_calling_threads(LogisticProblem, name)
    record_calling_threads(LossHistory, "compute_curves")
    driver.trigger_playback_actions("end")
    for view in (
        driver.workspace.results_panel,
        driver.workspace.iterates_tab,
        driver.workspace.step_inspector,
    ):
        wait_for_playback()
        driver.select_tab(view)
    wait_for_playback()
    assert "compute_curves" not in threads_by_function
    driver.select_metric("Training loss")
    driver.select_tab(driver.workspace.conditions_panel)
    wait_for_playback()
    assert {"compute_gradient", "compute_fit_metrics", "compute_curves"} <= set(threads_by_function)
    assert threading.main_thread() not in set.union(*threads_by_function.values())


def test_supervised_sweep_is_titled_and_colored_by_loss(driver):
    driver.open_experiment(
        sa_core.load("overfitting").replace({"steps": 40, "problem.data.dim": 3})
    )
    driver.select_tab(sweep_panel := driver.workspace.sweep_panel)
    driver.click_widget(sweep_panel.start_button)
    driver.wait_until(
        lambda: (
            sweep_panel.plot_view.results and sweep_panel.plot_view.results.ranking.baseline_cell
        )
    )
    sweep_panel.refresh_view()
    assert "final held-out loss" in sweep_panel.plot_view.title_label.text()
    assert len({mark.color for mark in find_primitives(sweep_panel.plot_view, Rectangles)}) > 15


def test_overflowing_min_loss_is_infinite(driver):
    driver.open_experiment(
        build_experiment({"kind": "regression", "data": {"kind": "line"}}, {"step": 0.01})
    )
    driver.type_text("1e300", "problem", "data", "noise")
    assert driver.assert_matches_fresh_run().experiment.problem.min_loss == np.inf


def test_loss_axis_spans_loss_range(driver):
    rows = [[1, 0], [2, 1], [3, 0], [4, 0], [5, 1], [6, 1]]
    experiment = build_supervised_experiment("logistic", rows).replace({"view.plot": "loss"})
    snapshot = run_to_end(driver, experiment)
    y_scale = driver.workspace.convergence_view.canvas.figure.y_scale
    losses = [method.loss_curves["training"].mean for method in snapshot.methods]
    values = np.concatenate([*losses, [snapshot.experiment.problem.min_loss]])
    coordinates = y_scale.to_coordinate(values)
    assert y_scale.low < coordinates.min() < coordinates.max() < y_scale.high
    assert np.ptp(coordinates) / (y_scale.high - y_scale.low) > 0.7
