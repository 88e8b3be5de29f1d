"""The raw lines of a data file, in which a click selects the header, first or last line."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QButtonGroup, QHeaderView, QTableWidgetItem, QWidget

from sa_core.common.i18n import N_, _
from sa_core.data.line_roles import LineRole
from sa_core.data.raw_lines import RawLine
from sa_gui.dialogs.data_import.tables import ReadOnlyTable
from sa_gui.widgets.code_field import create_monospace_font
from sa_gui.widgets.controls import create_button, create_label
from sa_gui.widgets.layouts import NO_MARGINS, hbox, vbox
from sa_gui.widgets.theme import current_theme

_MAX_LINE_LENGTH = 300  # characters
_ROLE_COLUMN, _TEXT_COLUMN = range(2)
_KEY_LABELS = {
    "header_line": N_("Header line"),
    "first_line": N_("First line"),
    "last_line": N_("Last line"),
}
_ROLE_LABELS: dict[LineRole, str] = {
    "header": N_("header"),
    "data": N_("data"),
    "skipped": N_("skipped"),
    "dropped": N_("dropped"),
}


class _LineTable(ReadOnlyTable):
    row_picked = Signal(int)  # by a click or the space bar

    def __init__(self) -> None:
        super().__init__(_("Lines of the file"))
        self.setColumnCount(2)
        self.setShowGrid(False)
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.horizontalHeader().hide()
        self.horizontalHeader().setStretchLastSection(True)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.cellClicked.connect(self.row_picked)
        self.verticalHeader().sectionClicked.connect(self.row_picked)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and self.currentRow() >= 0:
            self.row_picked.emit(self.currentRow())
        else:
            super().keyPressEvent(event)


class LinePicker(QWidget):
    """Lists numbered lines with their roles. A click sets the key whose button is checked."""

    line_picked = Signal(str, int)  # the `FileSource` key, and the line number
    reset_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._line_numbers: list[int | None] = []  # by row; None stands for the omitted lines
        self._lines: Sequence[RawLine] = ()
        self._roles: dict[int, LineRole] = {}
        self.table = _LineTable()
        self.key_buttons = {
            key: create_button(label, "", "segment") for key, label in _KEY_LABELS.items()
        }
        button_group = QButtonGroup(self)
        for button in self.key_buttons.values():
            button.setCheckable(True)
            button_group.addButton(button)
        self.key_buttons["header_line"].setChecked(True)
        self.key_buttons["last_line"].toggled.connect(self._scroll_to_edge)
        self.reset_button = create_button(N_("Reset"), N_("Detect all three lines."), "link")
        self.reset_button.clicked.connect(self.reset_requested)
        self.table.row_picked.connect(self._on_row_picked)
        vbox(
            create_label(_("Lines of the file. Click one to set it as:"), "note"),
            hbox(*self.key_buttons.values(), 8, None, self.reset_button, spacing=0),
            self.table,
            parent=self,
            margins=NO_MARGINS,
        )

    @property
    def line_numbers(self) -> list[int]:
        return [line.number for line in self._lines]

    def show_settings(self, settings: dict[str, Any]) -> None:
        """Display the line numbers that `settings` overrides."""
        for key, button in self.key_buttons.items():
            label = _(_KEY_LABELS[key])
            button.setText(f"{label} {settings[key]}" if key in settings else label)
        self.reset_button.setEnabled(not settings.keys().isdisjoint(_KEY_LABELS))

    def show_lines(self, lines: Sequence[RawLine]) -> None:
        if lines == self._lines:
            return
        self._lines = lines
        rows: list[tuple[int | None, str]] = []
        previous_number = 0
        for number, text in lines:
            if omitted_count := number - previous_number - 1:
                rows.append((None, _("Lines not shown: {count:,}").format(count=omitted_count)))
            rows.append((number, text[:_MAX_LINE_LENGTH].expandtabs()))
            previous_number = number
        self._line_numbers = [number for number, _text in rows]
        self.table.setRowCount(len(rows))
        self.table.setVerticalHeaderLabels([str(number or "…") for number in self._line_numbers])
        font = create_monospace_font()
        for row, (line_number, text) in enumerate(rows):
            item = QTableWidgetItem(text)
            if line_number:
                item.setFont(font)
            self.table.setItem(row, _TEXT_COLUMN, item)
            self.table.setItem(row, _ROLE_COLUMN, QTableWidgetItem())
        role_widths = map(self.fontMetrics().horizontalAdvance, map(_, _ROLE_LABELS.values()))
        self.table.setColumnWidth(_ROLE_COLUMN, max(role_widths) + self.fontMetrics().height())
        self.table.resizeColumnToContents(_TEXT_COLUMN)
        self.show_roles(self._roles)

    def show_roles(self, roles: dict[int, LineRole]) -> None:
        """Mark each line with its role. A line number that is not in `roles` is unmarked."""
        self._roles = roles
        theme = current_theme
        colors = {
            "header": theme.accent_color,
            "data": theme.foreground,
            "skipped": theme.muted_color,
            "dropped": theme.error_color,
        }
        backgrounds = {"header": theme.selection_color, "skipped": theme.panel_color}
        for row, number in enumerate(self._line_numbers):
            role = roles.get(number) if number else None
            for column in (_ROLE_COLUMN, _TEXT_COLUMN):
                item = self.table.item(row, column)
                assert item
                item.setForeground(QColor(colors[role or ("data" if number else "skipped")]))
                item.setBackground(QColor(backgrounds.get(role or "", theme.background)))
                if column == _ROLE_COLUMN:
                    item.setText(_(_ROLE_LABELS[role]) if role else "")

    def _scroll_to_edge(self, is_bottom: bool) -> None:
        if is_bottom:
            self.table.scrollToBottom()
        else:
            self.table.scrollToTop()

    def _on_row_picked(self, row: int) -> None:
        if number := self._line_numbers[row]:
            key = next(key for key, button in self.key_buttons.items() if button.isChecked())
            self.line_picked.emit(key, number)
