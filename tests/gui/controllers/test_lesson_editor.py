import tomllib
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QTextCursor
from PySide6.QtWidgets import QFileDialog, QMessageBox

import sa_core
from sa_core.experiment.lesson_parser import parse_lesson_sections
from sa_gui.dialogs.lesson_editor import LessonEditor
from sa_gui.views.markdown_view import MarkdownView

IMAGE_PLACEHOLDER = "\ufffc"


@pytest.fixture
def markdown_view(application, qtbot):
    qtbot.addWidget(widget := MarkdownView("text"))
    widget.show()
    return widget


def click_text(qtbot, markdown_view, text):
    cursor = markdown_view.document().find(text)
    cursor.movePosition(QTextCursor.MoveOperation.Left, n=3)
    position = markdown_view.cursorRect(cursor).center()
    position.setX(position.x() + 30)
    qtbot.mouseClick(markdown_view.viewport(), Qt.MouseButton.LeftButton, pos=position)


def edit_lesson(driver, command, title, text="", customize=lambda editor: None):
    def fill_editor(editor):
        editor.title_input.setText(title)
        editor.text_input.setPlainText(text)
        customize(editor)
        editor.accept()

    driver.handle_next_dialog(LessonEditor, fill_editor)
    driver.trigger_action(command)


def test_plain_text_is_rendered_verbatim(markdown_view):
    text = (
        "w_k and _a_, 2*k*a, w**2 + x**2, (a+b)*(c)*d, w* and q*, w^* or v_*\n"
        "<b>x</b> &amp; ~5 to ~6, C:\\data\\_new, w[1](2)\n   indented\n> 0\n$5 and $6, or $5-$6"
    )
    markdown_view.set_sections(parse_lesson_sections(text))
    assert markdown_view.toPlainText() == text


def test_markdown_and_formulas_render_and_invalid_formulas_stay_text(markdown_view, qtbot):
    markdown_view.set_sections(
        parse_lesson_sections("**重点**是 *this* $w_{k+1}$ $\\frac{1$ $a^$ `$b$`\n- one\nend")
    )
    qtbot.waitUntil(lambda: IMAGE_PLACEHOLDER in markdown_view.toPlainText(), timeout=60_000)
    assert (
        markdown_view.toPlainText()
        == f"重点是 this {IMAGE_PLACEHOLDER} $\\frac{{1$ $a^$ $b$\none\nend"
    )
    assert markdown_view.document().find("this").charFormat().fontItalic()


def test_latex_commands_are_preserved_despite_toml_escape_sequences():
    text = r"$\theta_k - \beta \nabla f$, $\frac{\tau_1}{\rho} \times \text{x}$ as $k \to 9$"
    assert parse_lesson_sections(tomllib.loads(f'text = "{text}"')["text"])[0].text == text
    assert parse_lesson_sections("$5:\ttotal\nable")[0].text == "$5:\ttotal\nable"


def test_images_and_links_are_rendered_as_text(markdown_view, tmp_path):
    image = QImage(40, 40, QImage.Format.Format_RGB32)
    image.fill(0)
    path = tmp_path / "a.png"
    assert image.save(str(path))
    url = path.as_uri()
    text = f'![a]({url}) <img src="{path}"> [b]({url}) <{url}> www.example.invalid\n[c]: {url}'
    markdown_view.set_sections(parse_lesson_sections(text))
    assert markdown_view.toPlainText() == text
    assert "<img" not in markdown_view.toHtml()
    assert not markdown_view.document().find("example").charFormat().isAnchor()


def test_authored_lessons_are_saved_and_open_as_course(driver, tmp_path):
    (directory := tmp_path / "homework").mkdir()
    banner = driver.workspace.lesson_banner
    suggested_paths = []

    def add_question_and_view_settings(editor):
        driver.click_widget(editor.add_question_button)
        driver.qtbot.keyClicks(editor.text_input, "Why?")
        driver.qtbot.keyClick(
            editor.text_input, Qt.Key.Key_End, Qt.KeyboardModifier.ControlModifier
        )
        driver.qtbot.keyClicks(editor.text_input, "Noise.")
        editor.quick_setting_combos[0].setCurrentText("MBGD · Step size c")
        editor.tab_check_boxes["sweep"].setChecked(False)

    def accept_suggested_path(dialog):
        suggested_paths.append(Path(dialog.selectedFiles()[0]))
        dialog.accept()

    edit_lesson(driver, "New…", "One", "Look.", add_question_and_view_settings)
    driver.expect_file_dialog(directory / "page9.toml")
    driver.trigger_action("Save")
    for title in ("Two", "Three"):
        edit_lesson(driver, "New…", title)
        driver.handle_next_dialog(QFileDialog, accept_suggested_path)
        driver.trigger_action("Save")
    assert suggested_paths == [directory / "page10.toml", directory / "page11.toml"]
    assert banner.position_label.text() == "3 / 3"
    driver.click_widget(driver.workspace.convergence_view.log_x_button)
    assert not driver.window.document.is_modified
    driver.trigger_action("Save")
    view = sa_core.load(suggested_paths[1]).view
    assert (view.log_x, view.hidden_tabs) == (True, ("sweep",))
    assert view.at_hand == ("method.1.step.scale", "runs")

    driver.window.open_controller.open_preset("valley")
    driver.window.open_controller.open_at_startup(str(directory))
    driver.assert_matches_fresh_run()
    assert (banner.title_label.text(), banner.position_label.text()) == ("One", "1 / 3")
    assert banner.text_view.toPlainText().split() == [
        "Look.",
        "Q:",
        "Why?",
        "Show",
        "the",
        "answer",
    ]
    click_text(driver.qtbot, banner.text_view, "Show the answer")
    assert banner.text_view.toPlainText().endswith("A: Noise.")
    assert driver.question_count == 0
    driver.type_text("7", "steps")
    driver.click_widget(banner.next_button)
    assert (driver.question_count, banner.title_label.text()) == (0, "Two")


def test_invalid_course_page_is_reported_then_skipped(driver, tmp_path):
    for name in "ac":
        sa_core.save(driver.experiment.replace(title=name), tmp_path / f"{name}.toml")
    (tmp_path / "b.toml").write_text("steps =")
    driver.window.open_controller.open_source(tmp_path)
    messages = driver.capture_next_message()
    driver.workspace.lesson_banner.navigate_relative(1)
    driver.workspace.lesson_banner.navigate_relative(1)
    assert "b.toml" in messages[0]
    assert driver.experiment.title == "c"


def test_first_screen_offers_course_and_prompts_only_for_user_content(driver):
    banner = driver.workspace.lesson_banner
    assert "Lesson" not in banner.title_label.text()
    assert not banner.text_view.isVisible()
    driver.type_text("7", "steps")
    driver.click_widget(banner.start_button)
    banner.navigate_relative(-1)
    assert banner.title_label.text().startswith("Lesson 1:")
    banner.navigate_relative(4)
    assert banner.title_label.text().startswith("Lesson 5:")
    assert (driver.question_count, banner.text_view.isVisible()) == (0, True)
    driver.window.open_controller.open_preset("measure-by-hand")
    driver.enter_measurements(3)
    driver.window.open_controller.open_preset("valley")
    assert driver.question_count == 1
    edit_lesson(driver, "Edit lesson text", "Mine", "My words")
    driver.question_response = QMessageBox.StandardButton.Cancel
    driver.window.open_controller.open_preset("saddle")
    assert (driver.question_count, driver.experiment.title) == (2, "Mine")


def test_language_change_retranslates_edited_lesson_and_keeps_undo(driver):
    driver.window.open_controller.open_preset("write-momentum")
    document = driver.window.document
    english_experiment = driver.experiment
    driver.type_text("7", "steps")
    driver.change_appearance("简体中文")
    chinese_experiment = sa_core.load("write-momentum")
    assert chinese_experiment.method_names != english_experiment.method_names
    assert driver.assert_matches_fresh_run().experiment == chinese_experiment.replace(steps=7)
    document.undo()
    assert (driver.experiment, document.is_modified) == (chinese_experiment, False)


def test_quick_setting_responds_to_keys_in_presentation_mode(driver):
    driver.window.open_controller.open_preset("two-sums")
    keys = ["method.0.step.power", "problem.noise", "steps"]
    driver.window.document.apply_changes({"runs": 1, "view.at_hand": keys})
    driver.change_appearance("Presentation")
    banner = driver.workspace.lesson_banner
    lines = banner.text_view.toPlainText().splitlines()
    assert [line.split()[0] for line in lines] == ["Q:", "Try:"]
    assert len(banner.quick_settings.rows) == 2
    slider = banner.quick_settings.rows["method", 0, "step", "power"].editor.slider
    banner.quick_settings.focus_next_editor()
    powers = []
    for _press in range(2):  # each edit renames the method; the slider must keep focus
        assert driver.window.focusWidget() is slider
        driver.qtbot.keyClick(slider, Qt.Key.Key_Left)
        powers.append(driver.experiment.methods[0].step.power)
    assert 1 > powers[0] > powers[1]
    driver.click_widget(banner.collapse_button)
    assert banner.text_view.toPlainText().startswith("Theorem 6.1")


def test_oversized_lesson_text_is_truncated_on_screen_and_saved_in_full(driver, tmp_path):
    for text in ("word " * 100_000, "Q: a\nA: b\n" * 900):
        sa_core.save(
            driver.experiment.with_presentation(description=text), path := tmp_path / "long.toml"
        )
        driver.window.open_controller.open_source(path)
        displayed_text = driver.workspace.lesson_banner.text_view.toPlainText()
        assert len(displayed_text) < 10_100
        assert displayed_text.endswith("several lessons.")
        assert driver.window.save_controller.save_document()
        assert sa_core.load(path).description == text


def test_formulas_exceeding_size_depth_or_count_limits_stay_text(markdown_view, qtbot):
    oversized_formulas = (
        r"$a\hspace{9999999em}b$ $\rule{1em}{9999em}$ $" + "a^{" * 9 + "2" + "}" * 9 + "$"
    )
    markdown_view.set_sections(parse_lesson_sections(oversized_formulas + " $w$" * 98))
    qtbot.waitUntil(lambda: IMAGE_PLACEHOLDER in markdown_view.toPlainText(), timeout=60_000)
    assert markdown_view.toPlainText() == oversized_formulas + f" {IMAGE_PLACEHOLDER}" * 97 + " $w$"
