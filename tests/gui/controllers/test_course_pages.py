"""Each page of a course keeps its edits until the course is closed."""

import pytest
from PySide6.QtWidgets import QMessageBox

import sa_core
from tests.builders import build_experiment

Button = QMessageBox.StandardButton
STEP_PATH = ("method", 0, "step")


@pytest.fixture
def course_directory(tmp_path):
    (directory := tmp_path / "course").mkdir()
    page = build_experiment({"kind": "root", "g": "w - 1"}, {"step": "1/k"}).replace(steps=20)
    for number in (1, 2, 3):
        sa_core.save(page.replace(title=f"Page {number}"), directory / f"{number}.toml")
    return directory


def read_step_counts(course_directory):
    return [sa_core.load(path).steps for path in sorted(course_directory.iterdir())]


def edit_first_two_pages(driver):
    for steps in ("41", "42"):
        driver.type_text(steps, "steps")
        driver.click_widget(driver.workspace.lesson_banner.next_button)


@pytest.mark.parametrize("is_built_in", [False, True])
def test_page_keeps_edits_invalid_text_and_pinned_curves(driver, course_directory, is_built_in):
    driver.window.open_controller.open_source("running-mean" if is_built_in else course_directory)
    banner = driver.workspace.lesson_banner
    plot = driver.workspace.convergence_view
    original = driver.experiment
    driver.trigger_playback_actions("end")
    driver.assert_matches_fresh_run()
    driver.click_widget(plot.pin_button)
    driver.click_widget(plot.log_x_button)
    driver.type_text("7", "steps")
    driver.type_text("1/(k", *STEP_PATH, commit=False)
    driver.question_response = Button.Save
    driver.click_widget(banner.next_button)
    driver.assert_matches_fresh_run()
    assert driver.experiment.title != original.title
    assert not plot.pin_button.isChecked()
    assert not driver.window.isWindowModified()
    driver.click_widget(banner.previous_button)
    snapshot = driver.assert_matches_fresh_run()
    assert driver.experiment == original.replace(steps=7)
    assert driver.reveal_form_row(*STEP_PATH).editor.text_input.text() == "1/(k"
    assert (plot.pin_button.isChecked(), plot.log_x_button.isChecked()) == (
        True,
        not original.view.log_x,
    )
    assert any(curve.is_secondary for curve in plot.build_figure(snapshot).curves)
    driver.trigger_action("Undo")
    assert driver.experiment == original
    assert (driver.question_count, read_step_counts(course_directory)) == (0, [20, 20, 20])


def test_closing_a_course_prompts_for_each_edited_page(driver, course_directory):
    driver.window.open_controller.open_source(course_directory)
    edit_first_two_pages(driver)
    driver.question_response = Button.Cancel
    assert not driver.window.close()
    assert (driver.question_count, driver.experiment.title) == (1, "Page 3")
    driver.question_response = Button.Save
    driver.window.open_controller.open_preset("valley")
    assert ['"1.toml"' in prompt.text for prompt in driver.prompts] == [True, True, False]
    assert {prompt.default_button for prompt in driver.prompts} == {Button.Cancel}
    assert read_step_counts(course_directory) == [41, 42, 20]


def test_no_to_all_discards_every_page(driver, course_directory):
    open_controller = driver.window.open_controller
    open_controller.open_source(course_directory)
    edit_first_two_pages(driver)
    driver.question_response = Button.NoToAll
    open_controller.open_source(course_directory)
    assert (driver.question_count, bool(driver.prompts[0].buttons & Button.NoToAll)) == (1, True)
    driver.click_widget(driver.workspace.lesson_banner.next_button)
    assert (driver.experiment.steps, read_step_counts(course_directory)) == (20, [20, 20, 20])
    assert not list(open_controller.autosave.directory.iterdir())


def test_inactive_builtin_lesson_prompts_only_for_user_content(driver):
    driver.trigger_action("1. §6.1 Incremental mean estimation")
    driver.type_text("7", "steps")
    driver.click_widget(driver.workspace.lesson_banner.next_button)
    driver.type_text("many", "steps")
    driver.trigger_action("1. §6.1 Incremental mean estimation")
    assert (driver.question_count, driver.experiment.steps) == (0, 7)
    driver.workspace.lesson_banner.navigate_relative(2)
    assert driver.window.close()
    assert ["steps: many" in prompt.text for prompt in driver.prompts] == [True]


def test_edits_on_every_page_are_recovered_after_crash(launch_app, course_directory):
    crashed_driver = launch_app(course_directory)
    edit_first_two_pages(crashed_driver)
    crashed_driver.simulate_crash()
    driver = launch_app()
    assert "More unsaved changes" in driver.status_message
    step_counts = {driver.window.document.lesson_number: driver.experiment.steps}
    driver.workspace.lesson_banner.navigate_relative(
        1 if driver.window.document.lesson_number == 1 else -1
    )
    step_counts[driver.window.document.lesson_number] = driver.experiment.steps
    assert (step_counts, read_step_counts(course_directory)) == ({1: 41, 2: 42}, [20, 20, 20])
