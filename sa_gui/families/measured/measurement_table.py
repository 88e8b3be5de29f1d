"""The table of measurements and its import and export menu."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QFont
from PySide6.QtWidgets import (
    QApplication,
    QHeaderView,
    QInputDialog,
    QMenu,
    QSizePolicy,
    QTableView,
    QToolButton,
)

from sa_core.common.errors import InputError, KeyPath
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_exact, format_number
from sa_core.data.parse_candidates import AmbiguousTableError
from sa_core.experiment.editing.families.measured.measurement_io import (
    MEASUREMENTS_KEY_PATH,
    MeasurementRows,
    import_measurements_from_file,
    import_measurements_from_text,
    write_measurements_csv,
)
from sa_gui.models.document import Document
from sa_gui.widgets.bindings import bind, on_appearance_change
from sa_gui.widgets.controls import create_action
from sa_gui.widgets.file_dialog import choose_file
from sa_gui.widgets.icons import set_arrow_icon
from sa_gui.widgets.theme import current_theme

_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_DISPLAY_DIGITS = 7
_MAX_STRETCHED_COLUMNS = 5  # a table with more columns keeps their widths and scrolls


class MeasurementTableModel(QAbstractTableModel):
    """One row per measurement. Edits are emitted through `cell_edited`, not stored."""

    cell_edited = Signal(int, int, str)  # row, column, text

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.parameter_names: tuple[str, ...] = ("w",)
        self.rows: MeasurementRows = ()
        self.excluded_indices: tuple[int, ...] = ()
        self.outlier_indexes: list[int] = []
        self.is_binary = False

    def rowCount(self, parent: _Index | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: _Index | None = None) -> int:
        return len(self.parameter_names) + 1

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> Any:
        if role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal:
            names = (_("parameter w"),) if self.parameter_names == ("w",) else self.parameter_names
            return names[section] if section < len(names) else _("response")
        return super().headerData(section, orientation, role)

    def flags(self, index: _Index) -> Qt.ItemFlag:
        return super().flags(index) | Qt.ItemFlag.ItemIsEditable

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        if role in (_Role.FontRole, _Role.ForegroundRole) and index.row() in self.excluded_indices:
            font = QFont()
            font.setStrikeOut(True)
            return font if role == _Role.FontRole else QColor(current_theme.muted_color)
        if role == _Role.ForegroundRole and index.row() in self.outlier_indexes:
            return QColor(current_theme.error_color)
        if role == _Role.ToolTipRole:
            return _("Double-click an entry to correct it.")
        if role not in (_Role.DisplayRole, _Role.EditRole):
            return None
        row = self.rows[index.row()]
        is_response = index.column() == len(self.parameter_names)
        if len(row) == 1 and not is_response:
            return _("as proposed") if role == _Role.DisplayRole else None
        value = row[-1 if is_response else index.column()]
        if is_response and self.is_binary and value in (0, 1):
            return _("yes") if value else _("no")
        return (
            format_number(value, _DISPLAY_DIGITS)
            if role == _Role.DisplayRole
            else format_exact(value)
        )

    def setData(self, index: _Index, value: Any, role: int = _Role.EditRole) -> bool:
        if value:
            self.cell_edited.emit(index.row(), index.column(), value)
        return False


class MeasurementTableView(QTableView):
    def __init__(self, model: MeasurementTableModel) -> None:
        super().__init__()
        self._model = model
        self.setModel(model)
        bind(self.setAccessibleName, N_("Measurements"))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.setTabKeyNavigation(False)
        bind(self.verticalHeader().setDefaultSectionSize, lambda: self.fontMetrics().height() + 6)
        bind(
            self.horizontalHeader().setMinimumSectionSize,
            lambda: 10 * self.fontMetrics().averageCharWidth(),
        )

    @property
    def selected_rows(self) -> set[int]:
        return {index.row() for index in self.selectedIndexes()}

    def set_measurements(
        self,
        names: tuple[str, ...],
        rows: MeasurementRows,
        excluded_indices: tuple[int, ...],
        outlier_indexes: list[int],
        is_binary: bool,
    ) -> None:
        model = self._model
        resize_modes = QHeaderView.ResizeMode
        if (names, rows) != (model.parameter_names, model.rows):
            has_new_rows = len(rows) > len(model.rows)
            model.beginResetModel()
            model.parameter_names, model.rows = names, rows
            model.endResetModel()
            if has_new_rows:
                self.scrollToBottom()
        model.excluded_indices = excluded_indices
        model.outlier_indexes = outlier_indexes
        model.is_binary = is_binary
        mode = (
            resize_modes.Stretch
            if len(names) < _MAX_STRETCHED_COLUMNS
            else resize_modes.Interactive
        )
        self.horizontalHeader().setSectionResizeMode(mode)
        self.viewport().update()


class MeasurementLogMenuButton(QToolButton):
    action_finished = Signal(str)  # the error message; empty on success

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        bind(self.setText, N_("Log"))
        set_arrow_icon(self)
        on_appearance_change(self, partial(set_arrow_icon, self))
        self.setProperty("role", "link")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        menu = QMenu(self)
        self.setMenu(menu)
        for text, command in (
            (N_("Export the log as CSV…"), self._export_csv),
            (N_("Add measurements from a file…"), self._import_file),
            (N_("Add measurements from the clipboard"), self._import_clipboard),
            (N_("Clear the log"), self._clear_measurements),
        ):
            menu.addAction(create_action(menu, text, "", partial(self._run_command, command)))

    def _run_command(self, command: Callable[[], None]) -> None:
        """Run `command`, and emit `action_finished` with the reason of any InputError."""
        try:
            command()
        except InputError as error:
            self.action_finished.emit(error.reason)
        else:
            self.action_finished.emit("")

    def _export_csv(self) -> None:
        if path := choose_file(self, _("Measurements"), {"CSV": "csv"}, "record.csv"):
            write_measurements_csv(self._document.experiment, path)

    def _import_file(self) -> None:
        if path := choose_file(self, _("Measurements"), {}):
            self._import_rows(partial(import_measurements_from_file, path=path))

    def _import_clipboard(self) -> None:
        text = QApplication.clipboard().text()
        self._import_rows(partial(import_measurements_from_text, text=text))

    def _import_rows(self, read_changes: Callable[..., dict[KeyPath, Any]]) -> None:
        """Apply the changes that `read_changes` returns. Prompt if the table is ambiguous."""
        try:
            changes = read_changes(self._document.experiment)
        except AmbiguousTableError as error:
            overrides = {
                candidate.description: candidate.overrides for candidate in error.candidates
            }
            description, is_accepted = QInputDialog.getItem(
                self, _("Measurements"), _("Read the table so that:"), list(overrides), 0, False
            )
            if is_accepted:
                self._import_rows(partial(read_changes, **overrides[description]))
        else:
            self._document.apply_changes(changes)

    def _clear_measurements(self) -> None:
        if self._document.experiment.measurement_count and self._document.confirm_discard():
            self._document.set_value(MEASUREMENTS_KEY_PATH, ())
