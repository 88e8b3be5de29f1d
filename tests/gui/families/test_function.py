"""A Python function in the window, which must call it only for the steps that the user requests."""

import csv
import threading

import numpy as np
import pytest
from PySide6.QtWidgets import QMessageBox

import sa_core
from sa_gui.views.settings.field_editors import FormulaEditor
from sa_gui.views.tabs.iteration_table import IterationTable


class Simulator:
    """A noisy quadratic with its minimum at 1, which logs its calls."""

    def __init__(self):
        self.call_threads = []
        self.before_call = lambda: None

    @property
    def call_count(self):
        return len(self.call_threads)

    def sample_gradient(self, w, rng):
        self.call_threads.append(threading.get_ident())
        return self.before_call() or w - 1 + rng.normal(size=len(w))

    def sample_cost(self, w, rng):
        return float(np.square(self.sample_gradient(w, rng)).sum())


@pytest.fixture
def simulator():
    simulator = Simulator()
    yield simulator
    assert threading.get_ident() not in simulator.call_threads


def open_function(driver, problem, rule="plain", **settings):
    config = {
        "format": 1,
        "problem": {"kind": "function", **problem},
        "method": [{"rule": rule, "step": 0.1}],
        "start": [3.0],
        "steps": 40,
    }
    return driver.open_experiment(sa_core.Experiment.from_table(config | settings))


def step_forward(driver, step_count):
    driver.trigger_playback_actions(*["step"] * step_count)
    return driver.wait_until_idle()


def visit_views(driver):
    workspace = driver.workspace
    for name in workspace.tab_panel.get_tab_titles(driver.experiment):
        driver.select_tab(workspace.tab_panel.views[name])
        driver.wait_until_idle()
        if name == "step":
            driver.wait_until(lambda: workspace.findChild(IterationTable).is_up_to_date)
        driver.wait_until(lambda: not workspace.conditions_panel.task_runner.is_running)
    combo = workspace.convergence_view.metric_combo
    for index in range(combo.count() if combo.isVisible() else 0):
        driver.select_metric(combo.itemText(index))
        driver.wait_until_idle()


@pytest.mark.parametrize(
    ("key", "rule", "start", "optimum", "run_count", "calls_per_step", "title"),
    [
        ("g", "plain", [3.0], None, 1, 1, "Norm of the observed g"),
        ("objective", "spsa", [3.0, 2.0], None, 3, 6, "Observed objective"),
        ("g", "plain", [3.0] * 12, [1.0], 3, 3, "Distance to the optimum"),
    ],
)
def test_views_backward_seeks_and_edits_do_not_call_function(
    driver, simulator, key, rule, start, optimum, run_count, calls_per_step, title
):
    function = simulator.sample_gradient if key == "g" else simulator.sample_cost
    open_function(driver, {key: function, "optimum": optimum}, rule, start=start, runs=run_count)
    form = driver.workspace.sidebar.problem_form
    assert form.rows["problem", key].editor.value_label.text() == f"{function.__name__}(w, rng)"
    assert not [row for row in form.rows.values() if isinstance(row.editor, FormulaEditor)]
    assert driver.workspace.convergence_view.canvas.figure.title == title
    visit_views(driver)
    assert simulator.call_count == 0

    w = step_forward(driver, 5)[0].w
    visit_views(driver)
    driver.trigger_playback_actions("back", "back")
    assert driver.wait_until_idle().k == 3
    visit_views(driver)
    assert np.array_equal(step_forward(driver, 2)[0].w, w)
    driver.type_text("Renamed", "method", 0, "name")
    assert driver.wait_until_idle().k == 5
    driver.type_text("0.05", "method", 0, "step")
    assert driver.wait_until_idle().k == 0
    driver.click_widget(driver.workspace.sidebar.add_method_button)
    assert len(driver.wait_until_idle().methods) == 2
    visit_views(driver)
    assert simulator.call_count == 5 * calls_per_step
    assert not driver.window.open_controller.autosave.files_by_state
    assert not driver.status_message


def test_observed_plot_shows_the_returned_values(driver):
    open_function(driver, {"g": lambda w, _rng: w - 1})
    step_forward(driver, 3)
    (curve,) = driver.workspace.convergence_view.canvas.figure.curves
    assert curve.y == pytest.approx([2, 1.8, 1.62])


def test_trials_run_on_request_and_apply_a_step_size(driver):
    open_function(driver, {"g": lambda w, _rng: w - 1, "optimum": [1]}, steps=10)
    driver.select_tab(driver.workspace.conditions_panel)
    panel = driver.workspace.conditions_panel.tools["trials"]
    assert not panel.outcomes
    driver.click_widget(panel.run_button)
    driver.wait_until(lambda: not panel.task_runner.is_running)
    distances = [float(outcome.describe_result().split()[-1]) for outcome in panel.outcomes]
    assert distances == pytest.approx([2 * 0.99**10, 2 * 0.9**10, 0], abs=1e-3)
    panel.outcome_label.linkActivated.emit("2")
    assert driver.experiment.plans[0].schedule.scale == 1


@pytest.mark.parametrize("action", ["play", "end"])
def test_pause_waits_for_one_call(driver, simulator, action):
    call_released = threading.Event()

    def block_call():
        call_released.wait(60)
        threading.Event().wait(0.3)

    simulator.before_call = block_call
    open_function(driver, {"g": simulator.sample_gradient}, runs=5)
    driver.trigger_playback_actions(action)
    driver.wait_until(lambda: simulator.call_count)
    driver.trigger_playback_actions("play")
    assert not driver.window.playback.is_running
    call_released.set()
    assert driver.wait_until_idle().k == 0
    assert simulator.call_count == 1

    driver.trigger_playback_actions(action)
    driver.wait_until(lambda: simulator.call_count == 2)
    assert driver.window.close()
    assert simulator.call_count == 2


@pytest.mark.parametrize(
    ("fail", "reason"), [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: [1, 2], "shape (2,)")]
)
def test_failed_call_pauses_playback_and_preserves_completed_steps(driver, simulator, fail, reason):
    simulator.before_call = lambda: fail() if simulator.call_count == 4 else None
    open_function(driver, {"g": simulator.sample_gradient})
    driver.set_max_speed()
    driver.trigger_playback_actions("play")
    snapshot = driver.wait_until_idle()
    banner = driver.workspace.evaluation_error_banner
    assert snapshot.k == 3
    assert banner.isVisible()
    for expected_text in ("k = 4", repr(float(snapshot[0].w[0])), reason):
        assert expected_text in banner.summary_label.text()
    assert ("in sample_gradient" in banner.traceback_view.toPlainText()) == ("Zero" in reason)
    visit_views(driver)
    driver.trigger_playback_actions("back")
    driver.wait_until_idle()
    driver.click_widget(banner.retry_button)
    assert driver.wait_until_idle().k == 4
    assert not banner.isVisible()
    assert simulator.call_count == 5
    expected = sa_core.run(driver.experiment.replace({"problem.g": Simulator().sample_gradient}))
    assert driver.wait_until_idle()[0].w == expected[0].trail.w[4]


def test_save_offers_export_of_recorded_steps(driver, simulator, tmp_path):
    open_function(driver, {"g": simulator.sample_gradient})
    driver.type_text("0.2", "method", 0, "step")
    snapshot = step_forward(driver, 3)
    messages = driver.expect_message_box("Steps as CSV…")
    driver.expect_file_dialog(tmp_path / "steps.csv")
    driver.trigger_action("Save")
    assert "cannot be saved" in messages[0]
    rows = list(csv.DictReader((tmp_path / "steps.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["w1"]) for row in rows] == snapshot[0].trail.w[:, 0].tolist()
    assert simulator.call_count == 3

    driver.question_response = QMessageBox.StandardButton.Cancel
    assert not driver.window.close()
    assert not driver.prompts[-1].buttons & QMessageBox.StandardButton.Save


def test_opening_start_screen_prompts_before_discarding_function_experiment(driver, simulator):
    open_function(driver, {"g": simulator.sample_gradient})
    step_forward(driver, 2)
    driver.question_response = QMessageBox.StandardButton.Cancel
    driver.click_widget(driver.workspace.lesson_banner.start_screen_button)
    assert "cannot be saved" in driver.prompts[-1].text
    assert driver.wait_until_idle().k == 2


def test_sweep_shows_a_failed_call_and_keeps_the_run_count(driver, simulator):
    open_function(driver, {"g": simulator.sample_gradient}, steps=3, runs=4)
    panel = driver.workspace.sweep_panel
    driver.select_tab(panel)

    def run_sweep():
        driver.click_widget(panel.start_button)
        driver.wait_until(lambda: panel.start_button.text() == "Sweep")

    driver.wait_until(panel.call_count_label.isVisible)
    call_count_text = panel.call_count_label.text()
    assert simulator.call_count == 0
    run_sweep()
    assert f" {simulator.call_count:,} times" in call_count_text
    assert not panel.error_label.isVisible()
    assert 0 < simulator.call_count <= 500 * 4 * 3  # cells, runs and steps
    simulator.before_call = lambda: 1 / 0
    run_sweep()
    assert "ZeroDivisionError" in panel.error_label.text()
