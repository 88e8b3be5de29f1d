import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QMessageBox

import sa_core
from sa_core.algorithm.rules import RULES
from sa_core.engine.results import update_notation
from sa_core.problems import PROBLEMS
from sa_gui.models import preferences


def test_edit_preserves_current_step_and_random_draws(driver):
    driver.trigger_playback_actions("+10")
    before = driver.assert_matches_fresh_run().methods[0].last_step
    driver.type_text("1e-8", "method", 0, "step")
    after = driver.assert_matches_fresh_run().methods[0].last_step
    assert (after.k, after.step_size, after.draws.tolist()) == (10, 1e-8, before.draws.tolist())


def test_slider_updates_step_size_and_is_undone_as_one_edit(driver):
    driver.trigger_playback_actions("step")
    slider = driver.reveal_form_row("method", 0, "step", "power").editor.slider
    for _ in range(30):
        driver.qtbot.keyClick(slider, Qt.Key.Key_Down)
    assert driver.reveal_form_row("method", 0, "step").editor.text_input.text() == "2/(k+9)^0.7"
    assert driver.assert_matches_fresh_run().methods[0].last_step.step_size == 2 / 10**0.7
    driver.qtbot.keyClick(driver.window, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert driver.assert_matches_fresh_run().methods[0].last_step.step_size == 0.2


def test_invalid_text_shows_inline_error_and_keeps_snapshot(driver):
    driver.trigger_playback_actions("+10")
    valid_snapshot = driver.assert_matches_fresh_run()
    driver.type_text("1/(k", "method", 0, "step")
    row = driver.reveal_form_row("method", 0, "step")
    assert row.error_label.isVisible()
    assert "never closed" in row.error_label.text()
    assert row.editor.text_input.text() == "1/(k"
    assert driver.assert_matches_fresh_run() is valid_snapshot
    driver.type_text("2/(k+9)", "method", 0, "step")
    assert not row.error_label.isVisible()


def test_playback_commits_pending_text(driver):
    driver.type_text("7", "steps", commit=False)
    driver.trigger_playback_actions("end")
    assert driver.assert_matches_fresh_run().k == 7


def test_methods_are_added_duplicated_hidden_and_removed(driver):
    sidebar = driver.workspace.sidebar
    driver.click_widget(sidebar.method_cards[0].duplicate_button)
    driver.click_widget(sidebar.add_method_button)
    assert driver.assert_matches_fresh_run().experiment.method_names == (
        "SGD",
        "MBGD",
        "BGD",
        "SGD (2)",
        "SGD (3)",
    )
    driver.click_widget(sidebar.method_cards[1].visibility_check_box)
    assert list(driver.assert_matches_fresh_run().visible_methods) == [0, 2, 3, 4]
    assert "MBGD" not in [
        curve.name for curve in driver.workspace.convergence_view.canvas.figure.curves
    ]
    driver.click_widget(sidebar.method_cards[2].expand_button)
    driver.click_widget(sidebar.method_cards[2].remove_button)
    assert driver.assert_matches_fresh_run().experiment.method_names == (
        "SGD",
        "MBGD",
        "SGD (2)",
        "SGD (3)",
    )
    assert len(sidebar.method_cards) == 4


def test_inline_data_and_problem_change_update_optimum(driver):
    driver.select_option("Inline values", "problem", "data")
    driver.type_text("1, 2; 3, 6", "problem", "data", "rows")
    assert driver.assert_matches_fresh_run().optimum.tolist() == [2, 4]
    driver.select_option("Root (Robbins-Monro)", "problem")
    driver.type_text("2w - 6", "problem", "g")
    driver.trigger_playback_actions("end")
    assert driver.assert_matches_fresh_run().optimum.tolist() == [3]


def test_dragging_start_handle_moves_initial_iterate(driver):
    driver.trigger_playback_actions("+10")
    driver.assert_matches_fresh_run()
    canvas = driver.workspace.problem_view.canvas
    left_button = Qt.MouseButton.LeftButton

    def map_to_pixel(x, y):
        return canvas.mapFromScene(canvas.view_box.mapViewToScene(QPointF(x, y)))

    driver.qtbot.mouseMove(canvas.viewport(), map_to_pixel(-20, 20))
    driver.qtbot.mousePress(canvas.viewport(), left_button, pos=map_to_pixel(-20, 20))
    for point in ((-15, 15), (0, 10), (5, -5)):
        driver.qtbot.wait(30)
        driver.qtbot.mouseMove(canvas.viewport(), map_to_pixel(*point))
    driver.qtbot.mouseRelease(canvas.viewport(), left_button, pos=map_to_pixel(5, -5))
    snapshot = driver.assert_matches_fresh_run()
    assert snapshot.k == 10
    assert abs(snapshot.methods[0].trail.w[0] - [5, -5]).max() < 0.4


def test_saved_experiment_round_trips_through_open_dialog(driver, tmp_path):
    path = tmp_path / "我的 实验.toml"
    driver.type_text("42", "steps")
    edited_experiment = driver.window.document.experiment
    driver.expect_file_dialog(path)
    driver.trigger_action("Save as")
    assert sa_core.load(path) == edited_experiment
    driver.trigger_action("1. §6.1 Incremental mean estimation")
    assert driver.assert_matches_fresh_run().experiment != edited_experiment
    driver.expect_file_dialog(path)
    driver.trigger_action("Open…")
    assert driver.assert_matches_fresh_run().experiment == edited_experiment
    assert driver.question_count == 0
    assert preferences.get_recent_files() == [path]


def test_reopening_file_loads_changes_saved_at_prompt(driver, tmp_path):
    sa_core.save(sa_core.load("valley"), tmp_path / "e.toml")
    driver.window.open_controller.open_source(tmp_path / "e.toml")
    driver.type_text("42", "steps")
    driver.question_response = QMessageBox.StandardButton.Save
    driver.window.open_controller.open_source(tmp_path / "e.toml")
    assert driver.assert_matches_fresh_run().experiment.steps == 42


def test_switching_problem_preserves_save_path_and_measurements(driver, tmp_path):
    sa_core.save(sa_core.load("measure-by-hand"), tmp_path / "e.toml")
    document = driver.window.document
    driver.window.open_controller.open_source(tmp_path / "e.toml")
    document.set_value(("problem", "measurements"), [[1, 2]])
    measured_experiment = document.experiment
    driver.select_option("Drifting mean", "problem")
    assert (driver.question_count, document.save_path) == (1, None)
    driver.select_option("Measured system", "problem")
    assert (document.experiment, document.save_path) == (measured_experiment, tmp_path / "e.toml")


def test_invalid_file_shows_error_and_keeps_snapshot(driver, tmp_path):
    (tmp_path / "bad.toml").write_text("format = 1\nstpes = 3")
    before = driver.assert_matches_fresh_run()
    messages = driver.capture_next_message()
    driver.window.open_controller.open_source(tmp_path / "bad.toml")
    assert '"steps"' in messages[0]
    assert driver.assert_matches_fresh_run() is before


def test_formula_preview_updates_while_typing(driver):
    driver.open_experiment("valley")
    popup = driver.reveal_form_row("problem", "f").editor.preview_popup
    driver.type_text("x^2/2 + c(y", "problem", "f", commit=False)
    assert "never closed" in popup.error_label.text()
    driver.qtbot.keyClicks(driver.reveal_form_row("problem", "f").editor.text_input, "-c)^2")
    assert popup.isVisible()
    driver.wait_until(lambda: "".join(popup.equation_view.lines).startswith(r"\frac{{x}^{2}}{2}"))
    driver.trigger_playback_actions("step")
    assert not popup.isVisible()
    assert driver.assert_matches_fresh_run().optimum == pytest.approx([0, 25])
    driver.qtbot.keyClick(
        driver.reveal_form_row("problem", "constants", "c").editor.slider, Qt.Key.Key_Up
    )
    assert driver.assert_matches_fresh_run().optimum == pytest.approx([0, 25.5])


@pytest.mark.parametrize("kind", PROBLEMS)
def test_each_problem_opens_and_steps(driver, kind):
    driver.select_option(PROBLEMS[kind].label, "problem")
    driver.trigger_playback_actions("step", "step")
    snapshot = driver.assert_matches_fresh_run()
    assert (snapshot.experiment.problem.kind, snapshot.k) == (
        kind,
        min(2, snapshot.experiment.steps),
    )
    if snapshot.k:
        driver.trigger_playback_actions("replications")
    for index in range(driver.workspace.tab_panel.count()):
        driver.workspace.tab_panel.setCurrentIndex(index)
        driver.assert_matches_fresh_run()


def test_each_rule_opens_and_steps(driver, subtests):
    experiment = driver.experiment
    for kind in RULES:
        with subtests.test(kind):
            driver.open_experiment(experiment)
            driver.select_option(RULES[kind].label, "method", 0, "rule")
            driver.trigger_playback_actions("step", "step")
            plan = driver.assert_matches_fresh_run().methods[0].plan
            assert plan.rule.kind == kind
            inspector_html = driver.workspace.step_inspector.rule_blocks[
                update_notation.format_update_equations(plan)
            ].text_view.text()
            assert all(
                f">{symbol}<" in inspector_html for symbol in plan.rule.equations.state_names
            )


def test_incompatible_rule_is_disabled_with_tooltip(driver):
    driver.open_experiment("figure-6-3")
    combo_box = driver.reveal_form_row("method", 0, "rule").editor.combo_box
    item = combo_box.model().item(combo_box.findText("SPSA"))
    assert not item.isEnabled()
    assert "requires an objective function" in item.toolTip()


def test_unsaved_changes_prompt_on_close_and_open(driver):
    driver.open_experiment("running-mean")  # opened as a user document, not as a preset
    driver.type_text("42", "steps", commit=False)
    driver.question_response = QMessageBox.StandardButton.Cancel
    assert not driver.window.close()
    driver.window.open_controller.open_source("notebook-mean")
    assert (driver.question_count, driver.assert_matches_fresh_run().experiment.steps) == (2, 42)
