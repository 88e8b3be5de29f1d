"""The loss curve covers all runs once playback is paused, and in every export."""

import threading

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication

from sa_core.common.cancellation import report_progress
from sa_core.engine.exact_loss_history import ExactLossHistory
from sa_gui.controllers.headless_export import export_plots
from sa_gui.dialogs.export import ExportDialog
from sa_gui.figures.loss import LossChart
from tests.builders import build_experiment

ALL_RUNS_LABEL = "mean of 30 runs"
FIRST_RUNS_LABEL = "mean of the first 25 of 30 runs"


def build_logistic_experiment(step_count=14):
    problem = {"kind": "logistic", "data": {"kind": "classes", "n": 2000}}
    return build_experiment(
        problem, {"step": 0.5}, steps=step_count, runs=30, view={"plot": "loss"}
    )


def has_legend(driver, text):
    return text in str(driver.workspace.convergence_view.canvas.figure.legend)


@pytest.fixture
def compute_allowed_event(monkeypatch):
    """Yield an event; until it is set, `compute_curves` blocks at 40% progress."""
    event = threading.Event()
    compute_curves = ExactLossHistory.compute_curves

    def compute_when_allowed(*arguments):
        assert threading.current_thread() is not threading.main_thread()
        while not event.wait(0.01):
            report_progress(0.4)
        return compute_curves(*arguments)

    monkeypatch.setattr(ExactLossHistory, "compute_curves", compute_when_allowed)
    yield event
    event.set()


@pytest.fixture
def legends(monkeypatch):
    """Return a list that receives the legend of every loss chart that is built."""
    recorded_legends = []
    build_legend = LossChart.build_legend

    def record_legend(chart):
        recorded_legends.append(str(legend := build_legend(chart)))
        return legend

    monkeypatch.setattr(LossChart, "build_legend", record_legend)
    return recorded_legends


def test_subset_is_labeled_while_playing_and_replaced_on_pause(driver, compute_allowed_event):
    driver.open_experiment(build_logistic_experiment(10_000))
    driver.select_tab(driver.workspace.conditions_panel)
    progress = driver.workspace.exact_losses
    conditions = driver.workspace.conditions_panel.text_view
    driver.trigger_playback_actions("play")
    driver.wait_until(lambda: "on the first 25 runs" in conditions.toPlainText())
    assert has_legend(driver, FIRST_RUNS_LABEL)
    assert not progress.task_runner.is_running
    driver.click_widget(driver.workspace.convergence_view.pin_button)
    pinned_snapshot = driver.window.document.view.pinned_curves.snapshot
    driver.wait_until(lambda: driver.window.playback.target_step > pinned_snapshot.k)
    driver.trigger_playback_actions("play")
    driver.wait_until(lambda: progress.isVisible() and progress.progress_bar.value() > 0)
    compute_allowed_event.set()
    driver.wait_until(lambda: has_legend(driver, ALL_RUNS_LABEL))
    assert not progress.isVisible()
    assert "slope of the excess loss so far" in conditions.toPlainText()
    curves = driver.workspace.convergence_view.canvas.figure.curves
    for curve, snapshot in zip(
        curves, (driver.assert_matches_fresh_run(), pinned_snapshot), strict=True
    ):
        assert np.array_equal(curve.y, snapshot[0].loss_curves["training"].mean)


def cancel_background_losses(driver):
    driver.open_experiment(build_logistic_experiment())
    driver.trigger_playback_actions("end")
    driver.wait_until_idle()
    progress = driver.workspace.exact_losses
    driver.wait_until(progress.isVisible)
    driver.click_widget(progress.cancel_button)
    driver.workspace.convergence_view.refresh_view()
    assert not progress.task_runner.is_running
    assert has_legend(driver, FIRST_RUNS_LABEL)


@pytest.mark.parametrize("kind_index", [0, 1], ids=["figure", "animation"])
def test_export_dialog_waits_for_all_runs(driver, compute_allowed_event, legends, kind_index):
    cancel_background_losses(driver)
    legends.clear()

    def wait_for_preview(dialog):
        dialog.options_form.output_type_combo.setCurrentIndex(kind_index)
        driver.wait_until(lambda: "Computing the loss of all runs" in dialog.status_label.text())
        assert not dialog.save_button.isEnabled()
        compute_allowed_event.set()
        driver.wait_until(dialog.save_button.isEnabled)

    driver.handle_next_dialog(ExportDialog, wait_for_preview)
    driver.trigger_action("Plots as PNG")
    assert legends
    assert all(ALL_RUNS_LABEL in legend for legend in legends)


def test_copied_figure_covers_all_runs(driver, compute_allowed_event, legends):
    cancel_background_losses(driver)
    compute_allowed_event.set()
    driver.trigger_action("Copy the plots")
    assert ALL_RUNS_LABEL in legends[-1]
    assert not QApplication.clipboard().image().isNull()


@pytest.mark.parametrize("name", ["figure.png", "animation.gif"])
def test_headless_export_covers_all_runs(application, legends, tmp_path, name):
    export_plots(build_logistic_experiment(2), tmp_path / name)
    assert legends
    assert all(ALL_RUNS_LABEL in legend for legend in legends)


def test_conditions_panel_reports_near_collinearity(driver):
    x = np.random.RandomState(0).normal(size=(80, 2)) @ [[1, 1], [0, 0.01]]
    data = {"kind": "values", "rows": np.c_[x, x @ [3, -1]].tolist()}
    driver.open_experiment(
        build_experiment({"kind": "regression", "data": data}, {"step": 0.1}, steps=100, runs=20)
    )
    driver.select_tab(driver.workspace.conditions_panel)
    driver.trigger_playback_actions("end")
    text = driver.workspace.conditions_panel.text_view
    driver.wait_until(lambda: "nearly collinear" in text.toPlainText())
    assert "log-log slope of the excess loss" in text.toPlainText()
