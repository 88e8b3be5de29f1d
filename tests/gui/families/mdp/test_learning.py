"""Tests of the tabs and the convergence plot for reinforcement-learning methods."""

import re

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextDocumentFragment

import sa_core
from sa_core.engine.results import update_notation
from sa_gui.rendering.primitives import Band, ReferenceLine, Series
from tests.builders import build_experiment
from tests.gui.controllers.test_export import export_file
from tests.reference_learners import CLIFF_WALKING_PROBLEM

CORRIDOR_PROBLEM = {
    "kind": "grid-world",
    "map": "S.T",
    "episodic": True,
    "discount": 0.5,
    "stay": False,
}
NUMBER_PATTERN = r"\(?(−?[\d.]+(?:e−?\d+)?)\)?"


def seek_to_step(driver, k):
    driver.window.playback.seek(k)
    return driver.assert_matches_fresh_run()


def convert_to_plain_text(html):
    return QTextDocumentFragment.fromHtml(html).toPlainText()


def get_step_text(driver, method):
    return convert_to_plain_text(
        driver.workspace.step_inspector.rule_blocks[
            update_notation.format_update_equations(method.plan)
        ].text_view.text()
    )


def parse_numbers(pattern, text):
    """Return the numbers in `text` that match the `#` placeholders in `pattern`."""
    match = re.search(pattern.replace("#", NUMBER_PATTERN), text)
    return [float(group.replace("−", "-")) for group in match.groups()]


def test_inspector_td_update_matches_value_tables(driver):
    methods = [{"learner": name, "step": 0.25} for name in ("q-learning", "monte-carlo")]
    driver.open_experiment(build_experiment(CORRIDOR_PROBLEM, *methods, steps=50, start=2))
    terminal_flags = set()
    for k in range(20, 32):
        previous_values = seek_to_step(driver, k)[0].w.reshape(3, 4)
        q_learning, monte_carlo = seek_to_step(driver, k + 1)
        text = get_step_text(driver, q_learning)
        state, next_state = (
            int(n) - 1 for n in parse_numbers(r"transition \(1, #\) → \(1, #\)", text)
        )
        action = ["up", "right", "down", "left"].index(re.search(r"\), (\w+)\) ←", text)[1])
        is_terminal = next_state == 2
        if is_terminal:
            reward = 1
            bootstrap_value = 0
        else:
            reward = -1 if next_state == state else 0
            bootstrap_value = previous_values[next_state].max()
        target = reward + 0.5 * bootstrap_value
        td_error = previous_values[state, action] - target
        updated_value = q_learning.w[4 * state + action]
        assert parse_numbers(r"TD error g̃ = # − # = #", text) == pytest.approx(
            [previous_values[state, action], target, td_error], abs=1e-3
        )
        assert parse_numbers("← # − # × # = #", text) == pytest.approx(
            [previous_values[state, action], 0.25, td_error, updated_value], abs=1e-3
        )
        assert ("the episode ends" in text) == is_terminal
        terminal_flags.add(is_terminal)
        text = get_step_text(driver, monte_carlo)
        assert re.search(r"→ \(1, 3\).*\sreturn ", text, re.S)
        assert not re.search("undefined|relative|TD", text)
    assert terminal_flags == {True, False}


def test_cliff_reward_plot_is_scaled_to_late_episodes(driver, tmp_path):
    methods = [{"learner": name, "epsilon": 0.1, "step": 0.5} for name in ("sarsa", "q-learning")]
    driver.open_experiment(build_experiment(CLIFF_WALKING_PROBLEM, *methods, steps=12_000, runs=30))
    plot = driver.workspace.convergence_view
    snapshot = seek_to_step(driver, 12_000)
    figure = plot.build_figure(snapshot)
    assert figure.title == "Total reward"
    assert -150 < figure.y_scale.low < -60 < -13 < figure.y_scale.high
    assert "outside the axis range" in plot.legend.get_text()
    assert not plot.x_unit_combo.isVisible()
    assert sum(isinstance(mark, Band) for mark in figure.marks) == 2
    export_file(driver, "figure", tmp_path / "cliff.svg")
    assert "outside the axis range" in (tmp_path / "cliff.svg").read_text("utf-8").replace(
        "\xa0", " "
    )
    driver.select_metric("Episode length")
    lines = [
        mark
        for mark in plot.build_figure(driver.wait_until_idle()).marks
        if isinstance(mark, Series)
    ]
    assert 13 < lines[1].y[-100:].mean() < lines[0].y[-100:].mean() < 30
    driver.open_experiment("td-learning")
    assert plot.metric_combo.currentText() == "RMS error per state"


def test_each_learner_is_compared_with_own_exact_values(driver):
    methods = [{"learner": "td", "lookahead": 2, "step": 0.1}, {"step": 0.1}]
    driver.open_experiment(build_experiment(CORRIDOR_PROBLEM, *methods, steps=100, runs=5))
    snapshot = seek_to_step(driver, 100)
    # Under the uniform policy, v1 = -3/4 + (3 v1 + v2)/8, and v2 = -1/4 + (v1 + 2 v2)/8.
    v2 = np.linalg.solve([[5, -1], [-1, 6]], [-6, -2])[1]
    driver.select_tab(driver.workspace.iterates_tab)
    driver.workspace.iterates_tab.coordinate_spin_box.setValue(6)
    figure = driver.workspace.iterates_tab.iterates_plot.build_figure(snapshot)
    assert figure.y_scale.label == "v((1, 2)); q((1, 2), right) in wₖ₊₁"
    assert [
        mark.value for mark in figure.marks if isinstance(mark, ReferenceLine)
    ] == pytest.approx([v2, 1])
    assert "2-step TD: unknown" in driver.workspace.iterates_tab.noise_plot.legend.get_text()
    driver.select_tab(driver.workspace.results_panel)
    driver.wait_until_idle()
    text = convert_to_plain_text(driver.workspace.results_panel.text_view.text())
    assert parse_numbers(r"v\(\(1, 2\)\)\s+#\s+#", text) == pytest.approx(
        [snapshot[0].w[1], v2], 1e-4
    )
    assert parse_numbers(r"q\(\(1, 2\), right\)\s+#\s+#", text)[1] == 1
    assert "(1, 3)" not in text
    driver.select_tab(driver.workspace.histogram_view)
    driver.workspace.histogram_view.coordinate_spin_box.setValue(6)
    assert driver.workspace.histogram_view.build_figure(snapshot).x_scale.label.startswith(
        "v((1, 2)); q((1, 2), right)"
    )


def test_error_is_plotted_against_episodes_or_steps(driver):
    driver.open_experiment("td-learning")
    plot = driver.workspace.convergence_view
    snapshot = seek_to_step(driver, 1150)
    figure = plot.canvas.figure
    assert (figure.x_scale.label, plot.x_unit_combo.currentData()) == ("episode", "episodes")
    assert [curve.y[100] for curve in figure.curves] == pytest.approx([0.036, 0.055, 0.069], 0.04)
    driver.select_metric("Distance to the exact values")
    driver.wait_until_idle()
    assert plot.canvas.figure.curves[0].y[0] == pytest.approx(np.sqrt(10) / 6)
    driver.select_metric("RMS error per state")
    driver.qtbot.keyClick(plot.x_unit_combo, Qt.Key.Key_Up)
    driver.wait_until_idle()
    curve = plot.canvas.figure.curves[0]
    run_errors = np.sqrt(np.mean((snapshot[0].ensemble.w - np.arange(1, 6) / 6) ** 2, axis=1))
    assert (curve.x[-1], curve.y[-1]) == pytest.approx((1150, run_errors.mean()))


def test_error_per_episode_tolerates_overflow_of_squared_distance(driver):
    experiment = sa_core.load("td-learning").replace({"runs": 3})
    final_errors = []
    for start in (1e100, 1e300):  # at this scale, the error is proportional to the start
        driver.open_experiment(experiment.replace({"start": start}))
        seek_to_step(driver, 200)
        driver.select_metric("Distance to the exact values")
        driver.wait_until_idle()
        curve = driver.workspace.convergence_view.canvas.figure.curves[0]
        assert curve.y[0] == pytest.approx(np.sqrt(5) * start)
        final_errors.append(curve.y[-1] / start)
    assert final_errors[1] == pytest.approx(final_errors[0])
    driver.open_experiment(experiment.replace({"start": 1e20, "method.0.step": 1e300}))
    assert seek_to_step(driver, 200)[0].diverged_at


@pytest.mark.parametrize("preset", ["q-learning", "sgd-mbgd-bgd"])
def test_episode_axis_falls_back_to_steps_without_episodes(driver, preset):
    driver.open_experiment(sa_core.load(preset).replace({"view.x": "episodes"}))
    combo_box = driver.workspace.convergence_view.x_unit_combo
    assert (combo_box.currentData(), combo_box.findData("episodes")) == ("steps", -1)
