"""The data import dialog: raw lines, parsed table, format, and problem and column selection."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QListWidget,
    QListWidgetItem,
    QProgressBar,
    QWidget,
)

from sa_core.common.errors import InputError
from sa_core.common.i18n import _, get_language
from sa_core.data import FileSource
from sa_core.data.parse_candidates import AmbiguousTableError, ParseCandidate
from sa_core.data.raw_lines import RawLine, read_raw_lines
from sa_core.data.workbook import is_workbook, read_sheet_names
from sa_core.experiment.editing.data_import import (
    LINE_KEYS,
    build_experiment_from_file,
    extract_format_settings,
    find_line_roles,
    infer_feature_columns,
    infer_problem_config,
    infer_target_column,
    list_dataset_problem_kinds,
    match_selected_columns,
    replace_format_setting,
    requires_target,
)
from sa_core.experiment.editing.table_preview import (
    CandidatePreview,
    build_candidate_previews,
    build_table_preview,
)
from sa_core.experiment.experiment import Experiment
from sa_gui.background_jobs import TaskRunner, run_cancellable
from sa_gui.dialogs.data_import.candidate_selector import CandidateSelector
from sa_gui.dialogs.data_import.format_fields import FormatFields
from sa_gui.dialogs.data_import.line_picker import LinePicker
from sa_gui.dialogs.data_import.tables import PreviewTable
from sa_gui.models.document import precompute_caches
from sa_gui.widgets.controls import ComboBox, commit_pending_input, create_label, format_colored
from sa_gui.widgets.layouts import NO_MARGINS, hbox, vbox
from sa_gui.widgets.theme import current_theme

_RAW_LINE_LIMIT = 100  # at each end of the file
_DEFAULT_SIZE = QSize(1120, 580)


class DataImportDialog(QDialog):
    """Builds an experiment from a data file. `experiment` holds the result once accepted."""

    def __init__(
        self, parent: QWidget, path: Path, previous_experiment: Experiment | None = None
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(path.name)
        self._path, self._previous_experiment = path, previous_experiment
        previous_file = previous_experiment.data_file if previous_experiment else None
        # The keys of `data` that are not detected.
        self._settings = extract_format_settings(previous_file) if previous_file else {}
        self._file: FileSource | None = None
        # The start point and the bounds of the previous experiment use this order.
        self._previous_column_order: list[str] = []
        self._is_selection_edited = False
        self.experiment: Experiment | None = None
        self.format_fields = FormatFields(path)
        self.line_picker = LinePicker()
        self.preview_table = PreviewTable()
        self.candidate_selector = CandidateSelector()
        self.problem_combo = ComboBox(_("Problem"))
        self.target_combo = ComboBox(_("Target"))
        self.problem_combo.set_items(list_dataset_problem_kinds())
        self.column_list = QListWidget()
        self.column_list.setAccessibleName(_("Selected columns"))
        self._caption_label = create_label(role="note", word_wrap=True)
        self.status_label = create_label(rich_text=True, word_wrap=True)
        self.progress_bar = QProgressBar(textVisible=False)
        self.progress_bar.setMaximumHeight(6)
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        self.ok_button = buttons.button(QDialogButtonBox.StandardButton.Ok)
        self.ok_button.pressed.connect(commit_pending_input)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self._create_layout(buttons)
        self._create_tasks()
        self.format_fields.setting_changed.connect(self._change_setting)
        self.line_picker.line_picked.connect(self._change_setting)
        self.line_picker.reset_requested.connect(self._reset_lines)
        self.candidate_selector.candidate_selected.connect(self._apply_candidate)
        self.problem_combo.activated.connect(self._on_problem_kind_changed)
        self.target_combo.activated.connect(self._on_selection_edited)
        self.column_list.itemChanged.connect(self._on_selection_edited)
        if is_workbook(path):
            self._sheet_list_task.start(lambda _report: read_sheet_names(path))
        self._start_raw_line_read()
        self._start_file_read()

    def _create_layout(self, buttons: QDialogButtonBox) -> None:
        self._preview_panel, self._selection_panel = QWidget(), QWidget()
        vbox(
            self._caption_label, self.preview_table, parent=self._preview_panel, margins=NO_MARGINS
        )
        self._form = QFormLayout(self._selection_panel)
        self._form.setContentsMargins(*NO_MARGINS)
        self._form.addRow(create_label(_("Problem"), "note"), self.problem_combo)
        self._form.addRow(create_label(_("Target"), "note"), self.target_combo)
        self._form.addRow(create_label(_("Selected columns"), "note"))
        self._form.addRow(self.column_list)
        table_layout = hbox(
            (self._preview_panel, 2), (self.candidate_selector, 2), (self._selection_panel, 1)
        )
        content_layout = hbox((self.line_picker, 3), (table_layout, 5), spacing=12)
        vbox(
            self.format_fields,
            6,
            (content_layout, 1),
            self.progress_bar,
            self.status_label,
            buttons,
            parent=self,
        )
        self.candidate_selector.hide()
        size = _DEFAULT_SIZE * current_theme.scale_factor
        self.resize(size.boundedTo(self.screen().availableSize() * 0.95))

    def _create_tasks(self) -> None:
        # The sheet names and the raw lines are needed most when the table cannot be read.
        self._sheet_list_task = TaskRunner(self)
        self._raw_line_task = TaskRunner(self)
        self._read_task = TaskRunner(self)
        self._build_task = TaskRunner(self)
        self._role_task = TaskRunner(self)
        self._candidate_task = TaskRunner(self)
        self._sheet_list_task.succeeded.connect(self._show_sheets)
        self._raw_line_task.succeeded.connect(self._show_raw_lines)
        self._raw_line_task.failed.connect(self._clear_raw_lines)
        self._read_task.progress_reported.connect(self._show_progress)
        self._read_task.succeeded.connect(self._show_file)
        self._build_task.succeeded.connect(self._show_experiment)
        self._role_task.succeeded.connect(self.line_picker.show_roles)
        self._candidate_task.succeeded.connect(self._show_candidates)
        self._read_task.failed.connect(self._show_error)
        self._build_task.failed.connect(self._show_error)
        for task in self.findChildren(TaskRunner):
            self.finished.connect(task.close)

    def _show_sheets(self, sheet_names: list[str]) -> None:
        self.format_fields.sheet_combo.set_items({name: name for name in sheet_names})
        self._show_current_sheet()

    def _show_current_sheet(self) -> None:
        combo = self.format_fields.sheet_combo
        name = self._file.sheet.name if self._file else self._settings.get("sheet")
        combo.setCurrentIndex(combo.findData(name))

    def _change_setting(self, key: str, value: object) -> None:
        self._apply_settings(replace_format_setting(self._settings, key, value))

    def _reset_lines(self) -> None:
        self._apply_settings(self._settings | dict.fromkeys(LINE_KEYS))

    def _apply_candidate(self, candidate: ParseCandidate) -> None:
        overrides = dict(candidate.overrides)
        if isinstance(column_names := overrides.pop("columns", None), list):
            for row in range(self.column_list.count()):
                if (item := self.column_list.item(row)).text() not in column_names:
                    item.setCheckState(Qt.CheckState.Unchecked)
        self._apply_settings(self._settings | overrides)

    def _apply_settings(self, settings: dict[str, Any]) -> None:
        """Read the file with `settings`, in which None stands for detection."""
        previous_settings = self._settings
        self._settings = {key: value for key, value in settings.items() if value is not None}
        if any(previous_settings.get(key) != settings.get(key) for key in ("sheet", "encoding")):
            self._start_raw_line_read()
        self._start_file_read()

    @property
    def _data_config(self) -> dict[str, Any]:
        return self._settings | {"path": self._path}

    def _start_raw_line_read(self) -> None:
        encoding, sheet_name = self._settings.get("encoding"), self._settings.get("sheet")
        read_lines = partial(
            read_raw_lines, self._path, encoding, get_language(), sheet_name, _RAW_LINE_LIMIT
        )
        self._raw_line_task.start(lambda _report: read_lines())

    def _show_raw_lines(self, lines: list[RawLine]) -> None:
        self.line_picker.show_lines(lines)
        self._start_role_lookup()

    def _clear_raw_lines(self) -> None:
        self.line_picker.show_lines([])

    def _start_role_lookup(self) -> None:
        if self._file is None:
            self._role_task.cancel()
            self.line_picker.show_roles({})
            return
        find_roles = partial(
            find_line_roles, self._file, self.experiment, self.line_picker.line_numbers
        )
        self._role_task.start(lambda _report: find_roles())

    def _start_file_read(self) -> None:
        self.format_fields.show_settings(self._settings)
        self.line_picker.show_settings(self._settings)
        data_config = self._data_config
        self._file = None
        self._build_task.cancel()
        self._show_busy_status(_("Reading…"))
        self._read_task.start(lambda _report: FileSource.from_table(data_config))

    def _show_busy_status(self, status_text: str) -> None:
        self.experiment = None
        self._role_task.cancel()
        self._candidate_task.cancel()
        self.candidate_selector.setEnabled(False)
        self._show_status(status_text, current_theme.muted_color)
        self.progress_bar.setMaximum(0)
        self.progress_bar.show()

    def _show_status(self, message: str, color: str) -> None:
        self.ok_button.setEnabled(self.experiment is not None)
        self.status_label.setText(format_colored(message, color, bold=False))

    def _show_progress(self, fraction: float) -> None:
        self.progress_bar.setMaximum(100)
        self.progress_bar.setValue(round(100 * fraction))

    def _show_file(self, file: FileSource) -> None:
        self._file = file
        sheet = file.sheet
        self._show_current_sheet()
        self.format_fields.show_detected_values(sheet)
        caption = _("{rows:,} rows, read as {encoding}. The first, by their line numbers:")
        if sheet.name:
            caption = _("{rows:,} rows. The first, by their numbers in the sheet:")
        self._caption_label.setText(
            caption.format(rows=len(sheet.line_numbers), encoding=sheet.encoding.upper())
        )
        self.preview_table.show_preview(build_table_preview(sheet))
        listed_names = [
            self.column_list.item(row).text() for row in range(self.column_list.count())
        ]
        if listed_names != [column.name for column in sheet.columns]:
            self._is_selection_edited = False
        if not self._is_selection_edited:
            self._select_default_columns(file)
        self._start_experiment_build()

    def _select_default_columns(self, file: FileSource) -> None:
        """Select the problem and the columns of the previous experiment, or else infer them."""
        sheet = file.sheet
        problem_config = (
            self._previous_experiment.problem.to_dict()
            if self._previous_experiment
            else infer_problem_config(file)
        )
        selected_columns = (
            match_selected_columns(self._previous_experiment, file)
            if self._previous_experiment
            else []
        )
        if self._previous_experiment and requires_target(problem_config["kind"]):
            problem_config["target"] = selected_columns.pop()
        self._previous_column_order = selected_columns = list(filter(None, selected_columns))
        self.problem_combo.setCurrentIndex(self.problem_combo.findData(problem_config["kind"]))
        self.target_combo.set_items({column.name: column.name for column in sheet.columns})
        target_index = self.target_combo.findData(problem_config.get("target"))
        self.target_combo.setCurrentIndex(
            target_index if target_index >= 0 else len(sheet.columns) - 1
        )
        self.column_list.clear()
        checked_names = set(selected_columns or infer_feature_columns(file, problem_config["kind"]))
        for column in sheet.columns:
            item = QListWidgetItem(column.name)
            is_checked = column.name in checked_names and column.name != problem_config.get(
                "target"
            )
            item.setCheckState(Qt.CheckState.Checked if is_checked else Qt.CheckState.Unchecked)
            self.column_list.addItem(item)

    def _on_problem_kind_changed(self) -> None:
        if self._file and (
            target := infer_target_column(self._file, self.problem_combo.currentData())
        ):
            self.target_combo.setCurrentText(target)
        self._on_selection_edited()

    def _on_selection_edited(self) -> None:
        self._is_selection_edited = True
        self._start_experiment_build()

    def _start_experiment_build(self) -> None:
        if self._file is None:
            return
        problem_config = {"kind": self.problem_combo.currentData()}
        if requires_target(problem_config["kind"]):
            problem_config["target"] = self.target_combo.currentData()
        self._form.setRowVisible(self.target_combo, "target" in problem_config)
        items = [self.column_list.item(row) for row in range(self.column_list.count())]
        for item in items:
            item.setHidden(item.text() == problem_config.get("target"))
        selected_columns = [
            item.text()
            for item in items
            if item.checkState() == Qt.CheckState.Checked and not item.isHidden()
        ]
        if set(selected_columns) == set(self._previous_column_order):
            selected_columns = self._previous_column_order
        build_experiment = partial(
            build_experiment_from_file,
            self._file,
            problem_config,
            selected_columns,
            self._previous_experiment,
        )
        self._show_busy_status(_("Computing the exact solution…"))
        self._build_task.start(
            lambda _report: run_cancellable(lambda: precompute_caches(build_experiment()))
        )

    def _show_experiment(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self._show_status(" ".join(experiment.problem.notes), current_theme.success_color)
        self._start_role_lookup()
        self._show_candidates([])

    def _show_error(self, error: InputError | None) -> None:
        self._show_status(error.reason if error else "", current_theme.error_color)
        self._start_role_lookup()
        if self._file is None:
            self._caption_label.clear()
            self.preview_table.clear_preview()
        if isinstance(error, AmbiguousTableError):
            build_previews = partial(build_candidate_previews, self._data_config, error.candidates)
            self._candidate_task.start(lambda _report: build_previews())
        else:
            self._show_candidates([])

    def _show_candidates(self, previews: list[CandidatePreview]) -> None:
        """Show `previews` in place of the parsed table, or that table if there are none."""
        self.progress_bar.hide()
        self.candidate_selector.show_previews(previews)
        self.candidate_selector.setEnabled(True)
        self._selection_panel.setEnabled(self._file is not None)
        self._preview_panel.setVisible(not previews)
        # Excluding a column can resolve an error in a table that was read.
        self._selection_panel.setVisible(not previews or self._file is not None)
