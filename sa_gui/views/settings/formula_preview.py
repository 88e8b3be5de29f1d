"""A popup under a formula field that shows the typeset formula or the parse error."""

from html import escape

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QFrame, QLineEdit

from sa_core.common.errors import InputError
from sa_core.formula import format_latex, parse_formula
from sa_core.formula.parser import normalize_formula_text
from sa_gui.widgets.controls import create_label, format_colored
from sa_gui.widgets.equation_layout import EquationView
from sa_gui.widgets.layouts import vbox
from sa_gui.widgets.theme import current_theme

_CONTEXT_CHARACTERS = 30  # shown on each side of the error position
_MAX_PREVIEW_FORMULAS = 4


class FormulaPreviewPopup(QFrame):
    """Overlays the window, so that the layout does not change during typing."""

    def __init__(self, text_input: QLineEdit) -> None:
        super().__init__(text_input)
        self._text_input = text_input
        self.setProperty("role", "popup")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.equation_view = EquationView(zoom=1.5)
        self.error_label = create_label(rich_text=True)
        self.equation_view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.equation_view.typesetter.typesetting_finished.connect(self._update_size)
        vbox(self.equation_view, self.error_label, parent=self)
        self.hide()
        text_input.destroyed.connect(self.deleteLater)

    def preview_formula(self, text: str, variable_names: tuple[str, ...]) -> None:
        # Semicolons separate the formulas of a system.
        formulas = [part for part in normalize_formula_text(text).split(";") if part.strip()]
        trees = []
        try:
            for formula in formulas:
                trees.append(parse_formula(formula, variable_names))
            lines = [format_latex(tree) for tree in trees[:_MAX_PREVIEW_FORMULAS]]
            if len(trees) > _MAX_PREVIEW_FORMULAS:
                lines.append("…")
            self.equation_view.set_lines(tuple(lines))
            self.error_label.clear()
        except InputError as error:
            self.error_label.setText(_format_parse_error(formulas[len(trees)], error))
        self.error_label.setVisible(bool(self.error_label.text()))
        self.equation_view.setVisible(not self.error_label.text())
        window = self._text_input.window()
        self.setParent(window)
        self.move(self._text_input.mapTo(window, QPoint(0, self._text_input.height() + 2)))
        self.setVisible(bool(text.strip()))
        self.raise_()
        self._update_size()

    def _update_size(self) -> None:
        max_size = self._text_input.window().size() * 0.8
        self.equation_view.setFixedWidth(
            min(self.equation_view.single_row_width, max_size.width() - 30)
        )
        self.resize(self.sizeHint().boundedTo(max_size))


def _format_parse_error(text: str, error: InputError) -> str:
    """Return rich text with the reason, and an excerpt of `text` around `error.position`."""
    reason = format_colored(error.reason, current_theme.error_color, bold=False)
    position = error.position
    if position is None:
        return reason
    prefix = text[max(position - _CONTEXT_CHARACTERS, 0) : position]
    suffix = text[position + 1 : position + _CONTEXT_CHARACTERS]
    character = format_colored(text[position : position + 1] or "?", current_theme.error_color)
    return f"<big>{escape(prefix)}<u>{character}</u>{escape(suffix)}</big><br>{reason}"
