import re

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QWidget

from sa_gui.rendering.canvas import Canvas
from sa_gui.widgets.equation_layout import EquationView
from sa_gui.widgets.latex_text import convert_latex_to_text

MARKUP_PATTERN = re.compile(r"[\\{}$]|</?[a-z]+>")


@pytest.mark.parametrize(
    ("latex", "expected_text"),
    [
        (r"w_{k+1} = w_k - a_k\,\tilde g", "w_(k+1) = w_k - a_k g̃"),
        (r"\frac{\hat{m}}{\sqrt{v} + \epsilon}", "m̂/(√v + ε)"),
        (r"\sum_{k} a_k^{2} < \infty", "Σ_k a_k^2 < ∞"),
        (r"\operatorname{sin}\left(w\right) \in \mathbb{R}", "sin(w) ∈ R"),
        (r"\frac{1", "1/"),
    ],
)
def test_latex_is_converted_to_linear_notation(latex, expected_text):
    assert convert_latex_to_text(latex) == expected_text


def requires_accessible_name(widget):
    if isinstance(widget, EquationView):
        return bool(widget.lines)
    is_tab_stop = widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy()
    return is_tab_stop or isinstance(widget, Canvas)


def test_equations_plots_and_tab_stops_have_plain_text_names(driver, subtests):
    cases = ["robbins-monro", "write-momentum", "overfitting", "q-learning", "measure-by-hand"]
    for preset_name in cases:
        with subtests.test(preset_name):
            driver.window.open_controller.open_preset(preset_name)
            driver.trigger_playback_actions("step")
            tab_panel = driver.workspace.tab_panel
            invalid_names = set()
            for index in filter(tab_panel.isTabVisible, range(tab_panel.count())):
                tab_panel.setCurrentIndex(index)
                driver.wait_until_idle()
                for widget in driver.window.findChildren(QWidget):
                    if widget.isVisible() and requires_accessible_name(widget):
                        name = QAccessible.queryAccessibleInterface(widget).text(
                            QAccessible.Text.Name
                        )
                        if not name.strip() or MARKUP_PATTERN.search(name):
                            invalid_names.add(
                                (type(widget.parent()).__name__, type(widget).__name__, name)
                            )
            assert not invalid_names
