"""A multi-line text field for equations."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QFocusEvent, QFont, QFontDatabase, QKeyEvent, QTextCursor
from PySide6.QtWidgets import QApplication, QPlainTextEdit, QTextEdit

from sa_gui.widgets.bindings import bind, on_appearance_change
from sa_gui.widgets.controls import set_scroll_area_height
from sa_gui.widgets.theme import current_theme

_MIN_LINE_COUNT = 2
_MAX_LINE_COUNT = 10
_VERTICAL_PADDING = 14  # pixels


class CodeField(QPlainTextEdit):
    """A monospace editor that fits its height to its text.

    Like QLineEdit, it emits `editing_finished` when it loses the focus.
    """

    editing_finished = Signal()

    def __init__(self) -> None:
        super().__init__(tabChangesFocus=True)
        bind(self.setFont, create_monospace_font)
        self.setAcceptDrops(False)
        self.document().documentLayout().documentSizeChanged.connect(self._update_height)
        on_appearance_change(self, self._update_height)
        self._update_height()

    def isModified(self) -> bool:
        return self.document().isModified()

    def highlight_error(self, position: int | None) -> None:
        """Highlight the token at or before character index `position`; None clears the highlight.

        The text cursor does not move.
        """
        text = self.toPlainText()
        selections = []
        if position is not None and (prefix := text[: position + 1].rstrip()):
            cursor = QTextCursor(self.document())
            # Qt counts positions in UTF-16 code units.
            cursor.setPosition(len(prefix[:-1].encode("utf-16-le", "surrogatepass")) // 2)
            operations = QTextCursor.MoveOperation
            operation = operations.EndOfWord if prefix[-1].isalpha() else operations.NextCharacter
            cursor.movePosition(operation, QTextCursor.MoveMode.KeepAnchor)
            selection = QTextEdit.ExtraSelection()
            selection.cursor = cursor
            selection.format.setBackground(QColor(current_theme.error_color))
            selection.format.setForeground(QColor(current_theme.background))
            selections.append(selection)
        self.setExtraSelections(selections)

    def _update_height(self) -> None:
        line_count = min(
            max(round(self.document().size().height()), _MIN_LINE_COUNT), _MAX_LINE_COUNT
        )
        line_height = self.fontMetrics().lineSpacing() + 1
        set_scroll_area_height(self, line_count * line_height + _VERTICAL_PADDING)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_ctrl_enter(event):
            self.clearFocus()
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.editing_finished.emit()


def create_monospace_font() -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setPointSizeF(QApplication.font().pointSizeF())
    return font


def is_ctrl_enter(event: QKeyEvent) -> bool:
    is_enter_key = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
    return is_enter_key and bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier)
