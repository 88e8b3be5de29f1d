"""Tests of the update rule editor, the step inspector and the schedule templates."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton

from sa_core.algorithm.schedules import SCHEDULE_TEMPLATES
from tests.builders import MEAN_PROBLEM, build_experiment
from tests.custom_rules import CUSTOM_RULE_SOURCES, OPTAX_FINAL_ITERATES, ROSENBROCK_PROBLEM
from tests.gui.figures.test_views import get_inspector_text

QUADRATIC_PROBLEM = {"kind": "surface", "f": "x^2 + 3*y^2", "noise": 0.5}
RULE_PATH = ("method", 0, "rule")


def open_rule_editor(driver, problem=QUADRATIC_PROBLEM, **method):
    """Seek to step 10, convert the rule to a custom rule and return the earlier snapshot."""
    driver.open_experiment(build_experiment(problem, method, start=2, steps=50))
    driver.trigger_playback_actions("+10")
    before = driver.assert_matches_fresh_run()
    driver.select_option("Edit this rule…", *RULE_PATH)
    return before


def test_converting_to_custom_rule_preserves_iterate(driver, subtests):
    for kind in ["plain", "nesterov", "adam", "adamw", "spsa", "saga"]:
        with subtests.test(kind):
            before = open_rule_editor(
                driver, MEAN_PROBLEM if kind == "saga" else QUADRATIC_PROBLEM, rule=kind
            )
            assert np.array_equal(
                driver.assert_matches_fresh_run().methods[0].w, before.methods[0].w
            )
            inner_path = ["then"] if kind in ("spsa", "saga") else []
            assert driver.reveal_form_row(
                *RULE_PATH, *inner_path, "update"
            ).editor.text_input.hasFocus()
            driver.trigger_action("Undo")
            assert driver.assert_matches_fresh_run().experiment == before.experiment


def test_rule_editor_typesets_input_and_consumes_playback_keys(driver, qtbot):
    open_rule_editor(driver, step=0.1)
    editor = driver.type_rule("w = w - a*sign(g)", commit=False)
    for key in (Qt.Key.Key_Space, Qt.Key.Key_Left, Qt.Key.Key_Home, Qt.Key.Key_End):
        qtbot.keyClick(editor.text_input, key)
    driver.wait_until(lambda: "sign" in "".join(editor.equation_view.lines))
    assert (driver.assert_matches_fresh_run().k, driver.experiment.methods[0].rule.update) == (
        10,
        "w = w - a*g",
    )
    driver.click_widget(editor.apply_button)
    assert driver.assert_matches_fresh_run().methods[0].w == pytest.approx([1, 1])
    assert not editor.apply_button.isVisible()


def test_invalid_rule_is_highlighted_and_last_valid_run_is_preserved(driver):
    before = open_rule_editor(driver, step=0.1)
    text = "b = 0.9*b + g\nw = w - a*sqr(b)"
    editor = driver.type_rule(text, commit=False)
    driver.wait_until(editor.error_label.isVisible)
    driver.trigger_playback_actions("back", "step")
    assert np.array_equal(driver.assert_matches_fresh_run().methods[0].w, before.methods[0].w)
    assert editor.text_input.toPlainText() == text
    assert editor.error_label.text().startswith(
        'Line 2: "sqr" is not defined. Did you mean "sqrt"?'
    )
    selections = editor.text_input.extraSelections()
    assert selections[0].cursor.selectedText() == "sqr"
    assert not editor.declare_constant_button.isVisible()
    assert not driver.reveal_form_row(*RULE_PATH, "update").error_label.isVisible()


def test_undefined_names_are_declared_as_constants_by_button(driver):
    open_rule_editor(driver, step=0.1)
    text = "b = mu*b + g\nw = w - a*b - decay*w"
    editor = driver.type_rule(text)
    for name in ("mu", "decay"):
        assert name in editor.declare_constant_button.text()
        driver.click_widget(editor.declare_constant_button)
    assert driver.experiment.methods[0].rule.update == text
    assert not editor.error_label.isVisible()
    driver.reveal_form_row(*RULE_PATH, "constants", "mu").editor.slider.setValue(25)
    assert driver.assert_matches_fresh_run().methods[0].plan.rule.constants == {
        "mu": 0.5,
        "decay": 1,
    }


def test_incompatible_rule_shows_error(driver):
    open_rule_editor(driver, {"kind": "grid-world"}, step=0.1)
    driver.type_rule("b = b + g\nw = w - a*b")
    assert "optimizer state" in driver.reveal_form_row(*RULE_PATH, "update").error_label.text()
    assert driver.reveal_form_row(*RULE_PATH, "update").error_label.isVisible()


def test_save_includes_uncommitted_rule_text(driver, tmp_path):
    open_rule_editor(driver, step=0.1)
    driver.type_rule("w = w - 2*a*g", commit=False)
    driver.expect_file_dialog(tmp_path / "mine.toml")
    driver.trigger_action("Save as")
    assert "w = w - 2*a*g" in (tmp_path / "mine.toml").read_text(encoding="utf-8")


def test_inspector_evaluates_each_rule_line_once(driver):
    data = {"kind": "values", "rows": [2, 4, 9]}
    rule = {"kind": "typed", "update": "b = 0.5*b + g\nw = w - a*if(b < 0, b, 0)"}
    method = {"step": 0.25, "sampling": "in-order", "rule": rule}
    driver.open_experiment(build_experiment({"kind": "mean", "data": data}, method))
    driver.trigger_playback_actions("step", "step")
    driver.assert_matches_fresh_run()
    text = get_inspector_text(driver)
    assert "b = 0.5 × (−2) + (−3.5) = −4.5" in text
    assert "w3 = 0.5 − 0.25 × if(" in text
    assert "< 0" in text
    assert "b = −4.5" not in text


def test_many_equations_wrap_and_long_equation_scrolls(driver):
    lines = [f"m_{n}_hat = 0.5*m_{n}_hat + g" for n in range(12)]
    lines.append("w = w - a*g" + " + 0.001*sin(g)" * 25)
    driver.open_experiment(
        build_experiment(
            QUADRATIC_PROBLEM, {"step": 0.1, "rule": {"kind": "typed", "update": "\n".join(lines)}}
        )
    )
    (block,) = driver.workspace.step_inspector.rule_blocks.values()
    driver.wait_until(lambda: block.equation_view.lines)
    assert block.equation_view.height() > 4 * block.fontMetrics().height()
    assert block.equation_view.horizontalScrollBar().maximum() > 0
    assert driver.window.width() == 1280


@pytest.mark.parametrize("template_name", ["Warm-up and cosine annealing", "Step decay"])
def test_schedule_template_fills_step_size_field(driver, template_name):
    driver.open_experiment(build_experiment(QUADRATIC_PROBLEM, {"step": "0.2/k"}))
    editor = driver.reveal_form_row("method", 0, "step").editor
    driver.click_widget(editor.text_input.findChild(QToolButton))
    driver.click_menu_item(editor.schedule_menu, template_name)
    driver.trigger_playback_actions("end")
    driver.assert_matches_fresh_run()
    assert editor.text_input.text() == SCHEDULE_TEMPLATES[template_name].format(peak=0.2)


def test_custom_rules_match_optax_final_iterates(driver, subtests):
    for name in CUSTOM_RULE_SOURCES:
        with subtests.test(name):
            driver.open_experiment(
                build_experiment(ROSENBROCK_PROBLEM, {"step": 0.01}, start=[-1.2, 1], steps=300)
            )
            driver.select_option("Edit this rule…", *RULE_PATH)
            driver.type_rule(CUSTOM_RULE_SOURCES[name])
            driver.trigger_playback_actions("end")
            assert driver.assert_matches_fresh_run().methods[0].w == pytest.approx(
                OPTAX_FINAL_ITERATES[name], abs=1e-9
            )
