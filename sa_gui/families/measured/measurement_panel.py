"""The Measure tab: shows the next proposal, accepts responses and reports when to stop."""

import math
from collections.abc import Callable
from contextlib import suppress
from html import escape

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QLineEdit, QPushButton

from sa_core.common.errors import InputError, KeyPath, shorten_text
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_number, parse_number
from sa_core.engine.families.measured.session import MeasurementSession, get_measurement_session
from sa_core.engine.results.snapshot import Snapshot
from sa_core.experiment.editing.families.measured.measurement_io import (
    EXCLUDED_MEASUREMENTS_KEY_PATH,
    MEASUREMENTS_KEY_PATH,
    MeasurementRows,
    parse_binary_response,
    round_proposal,
)
from sa_core.experiment.key_paths import get_value_at_path
from sa_core.problems.measured.problem import MeasuredProblem
from sa_core.problems.measured.search_driven import SearchDrivenProblem
from sa_gui.families.measured.measurement_table import (
    MeasurementLogMenuButton,
    MeasurementTableModel,
    MeasurementTableView,
)
from sa_gui.models.document import Document
from sa_gui.models.playback import PlaybackController
from sa_gui.views.tabs.registry import register_tab
from sa_gui.widgets.bindings import bind
from sa_gui.widgets.controls import create_button, create_label, create_push_button
from sa_gui.widgets.layouts import hbox, vbox
from sa_gui.widgets.snapshot_view import SnapshotView

_SEARCH_PROPOSAL_DIGITS = 12
_DEFAULT_PROPOSAL_DIGITS = 7
_MAX_LARGE_FONT_DIM = 4


class MeasurementPanel(SnapshotView):
    seek_to_end_requested = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        # Rows submitted before their proposal was computed, which contain only a response.
        self._incomplete_row_indices: set[int] = set()
        self._pending_simulation_count = 0  # clicks on Measure that are waiting for a proposal
        self.proposal_label = create_label(rich_text=True, word_wrap=True)
        self.summary_label = create_label(rich_text=True, word_wrap=True)
        self.error_label = create_label(role="error", word_wrap=True)
        for label in (self.proposal_label, self.summary_label):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.response_input = QLineEdit()
        bind(self.response_input.setPlaceholderText, N_("response"))
        bind(self.response_input.setAccessibleName, N_("Response"))
        self.submit_button = create_push_button(N_("Enter"))
        self.simulate_button = create_push_button(N_("Measure"))
        self.yes_button = self._create_response_button(N_("Yes (Y)"), "Y", 1.0)
        self.no_button = self._create_response_button(N_("No (N)"), "N", 0.0)
        self.exclude_button = create_button(
            "", N_("An excluded measurement stays in the log, but is not used."), "link"
        )
        self.exclude_outliers_button = create_button(
            "", N_("An excluded measurement stays in the log, but is not used."), "link"
        )
        self.remove_button = create_button(N_("Remove the last"), "", "link")
        self.log_menu_button = MeasurementLogMenuButton(document)
        self.table_model = MeasurementTableModel(self)
        self.table_view = MeasurementTableView(self.table_model)

        document.experiment_opened.connect(self._reset_input)
        document.state_changed.connect(self._store_unsubmitted_response)
        self.response_input.textChanged.connect(self._store_unsubmitted_response)
        self.response_input.returnPressed.connect(self._submit_response)
        self.submit_button.clicked.connect(self._submit_response)
        self.simulate_button.clicked.connect(self._request_simulated_measurement)
        self.exclude_button.clicked.connect(self._toggle_exclusion)
        self.exclude_outliers_button.clicked.connect(self._exclude_outliers)
        self.remove_button.clicked.connect(lambda: self._set_measurements(self._rows[:-1]))
        self.log_menu_button.action_finished.connect(self._finish_edit)
        self.table_view.selectionModel().selectionChanged.connect(self._update_exclude_button)
        self.table_model.cell_edited.connect(self._edit_cell, Qt.ConnectionType.QueuedConnection)

        response_row = hbox(
            self.response_input,
            self.submit_button,
            self.yes_button,
            self.no_button,
        )
        input_column = vbox(
            hbox((self.proposal_label, 1), self.simulate_button),
            response_row,
            self.error_label,
            self.summary_label,
            hbox(self.exclude_outliers_button, None),
            None,
            spacing=8,
        )
        table_column = vbox(
            (self.table_view, 1),
            hbox(self.exclude_button, self.remove_button, None, self.log_menu_button),
            spacing=2,
        )
        hbox((input_column, 1), (table_column, 1), parent=self, margins=(12, 8, 8, 4), spacing=20)
        self._show_error("")
        self.exclude_outliers_button.hide()

    def _create_response_button(self, text: str, key: str, response: float) -> QPushButton:
        """Create a button that submits `response`.

        The shortcut `key` is active while the button is visible and no text field has the focus.
        """
        widget = create_push_button(text)
        widget.clicked.connect(
            lambda: self._ensure_latest_proposal() and self._append_measurement(response)
        )
        shortcut = QShortcut(QKeySequence(key), widget)
        shortcut.setAutoRepeat(False)
        shortcut.activated.connect(widget.click)
        return widget

    @property
    def _rows(self) -> MeasurementRows:
        """The document's measurements, which may be newer than those in `snapshot`."""
        return get_value_at_path(self._document.experiment, MEASUREMENTS_KEY_PATH) or ()

    @property
    def _excluded_indices(self) -> set[int]:
        return set(
            get_value_at_path(self._document.experiment, EXCLUDED_MEASUREMENTS_KEY_PATH) or ()
        )

    @property
    def _current_session(self) -> MeasurementSession | None:
        """The session, or None unless `snapshot` is at the document's latest measurement."""
        snapshot = self.snapshot
        if (
            snapshot
            and snapshot.experiment is self._document.experiment
            and snapshot.k == len(self._rows)
        ):
            return get_measurement_session(snapshot)
        return None

    def render_snapshot(self, snapshot: Snapshot) -> None:
        if not (session := get_measurement_session(snapshot)):
            return
        problem = session.problem
        rows = problem.measurements
        is_simulated = bool(problem.hidden)
        is_binary = problem.yes_no and problem.goal == "target"
        outlier_indexes = session.optimum_estimate.outlier_indexes
        self.table_view.set_measurements(
            problem.parameter_names, rows, problem.struck, outlier_indexes, is_binary
        )
        self._update_exclude_outliers_button(outlier_indexes)
        self.remove_button.setEnabled(bool(rows))
        self._update_exclude_button()
        self.simulate_button.setVisible(is_simulated)
        for widget in (self.yes_button, self.no_button):
            widget.setVisible(is_binary and not is_simulated)
        for input_widget in (self.response_input, self.submit_button):
            input_widget.setVisible(_accepts_typed_responses(problem))
        self.proposal_label.setText(_format_proposal(session, snapshot.k))
        self.summary_label.setText(_format_verdict(session) if snapshot.k else "")
        if self._incomplete_row_indices and self._current_session:
            self._fill_parameter_values(session)
        if self._pending_simulation_count:
            QTimer.singleShot(0, self, self._simulate_pending_measurement)

    def _fill_parameter_values(self, session: MeasurementSession) -> None:
        """Store the proposed parameter values in response-only rows, so edits cannot move them."""
        incomplete_indices, self._incomplete_row_indices = self._incomplete_row_indices, set()
        proposals = (
            session.problem.search_replay.proposals
            if isinstance(session.problem, SearchDrivenProblem)
            else session.parameter_values
        )
        rows = [
            (*proposals[index].tolist(), *row)
            if index in incomplete_indices and len(row) == 1
            else row
            for index, row in enumerate(self._rows)
        ]
        with suppress(InputError):
            self._document.amend_last_edit(MEASUREMENTS_KEY_PATH, rows)

    def _reset_input(self) -> None:
        self._incomplete_row_indices = set()
        self._pending_simulation_count = 0
        self.response_input.setText(self._document.state.unsubmitted_text)
        self._show_error("")

    def _store_unsubmitted_response(self) -> None:
        """Store the text of `response_input` in the document, or "" if the field is unused."""
        problem = self._document.experiment.problem
        has_field = isinstance(problem, MeasuredProblem) and _accepts_typed_responses(problem)
        text = self.response_input.text().strip()
        self._document.set_unsubmitted_text(text if has_field else "")

    def _ensure_latest_proposal(self) -> bool:
        """Return whether the latest proposal is displayed. If not, seek to it and show an error."""
        if self.snapshot and self.snapshot.k < self.snapshot.experiment.steps:
            self._finish_edit(
                _(
                    "The displayed proposal was for an earlier measurement. "
                    "Measure at the current proposal, then enter the response."
                )
            )
            return False
        return True

    def _submit_response(self) -> None:
        text = self.response_input.text()
        response = self._parse_finite_number(text) if self._ensure_latest_proposal() else None
        if response is None:
            return
        # Clear first, or the edit's autosave would also hold the response as unsubmitted text.
        self.response_input.setText("")
        if not self._append_measurement(response):
            self.response_input.setText(text)

    def _append_measurement(self, response: float) -> bool:
        """Append `response` at the current proposal. Return whether the document accepted it."""
        session = self._current_session
        rows = self._rows
        if not session:
            self._incomplete_row_indices.add(len(rows))
        parameter_values = round_proposal(session.problem, session.proposal) if session else ()
        self._set_measurements((*rows, (*parameter_values, response)))
        return len(self._rows) > len(rows)

    def _request_simulated_measurement(self) -> None:
        self._pending_simulation_count += 1
        self.seek_to_end_requested.emit()
        self._simulate_pending_measurement()

    def _simulate_pending_measurement(self) -> None:
        if self._pending_simulation_count and (session := self._current_session):
            self._pending_simulation_count -= 1
            parameter_values = np.array(round_proposal(session.problem, session.proposal))
            seed = self._document.experiment.seed
            self._append_measurement(
                session.problem.simulate_response(parameter_values, len(self._rows), seed)
            )

    def _update_exclude_button(self) -> None:
        selected_indices = self.table_view.selected_rows
        is_restoring = selected_indices and selected_indices <= self._excluded_indices
        self.exclude_button.setText(_("Restore") if is_restoring else _("Exclude"))
        self.exclude_button.setEnabled(bool(selected_indices))

    def _toggle_exclusion(self) -> None:
        selected_indices = self.table_view.selected_rows
        excluded_indices = self._excluded_indices
        new_excluded_indices = (
            excluded_indices - selected_indices
            if selected_indices <= excluded_indices
            else excluded_indices | selected_indices
        )
        self._set_excluded_indices(new_excluded_indices)

    def _update_exclude_outliers_button(self, outlier_indexes: list[int]) -> None:
        button = self.exclude_outliers_button
        button.setVisible(bool(outlier_indexes))
        button.setText(
            _("Exclude measurement {number}").format(number=outlier_indexes[0] + 1)
            if len(outlier_indexes) == 1
            else _("Exclude {count:,} outliers").format(count=len(outlier_indexes))
        )
        button.setAccessibleName(button.text())

    def _exclude_outliers(self) -> None:
        if outlier_indexes := self.table_model.outlier_indexes:
            self.table_view.scrollTo(self.table_model.index(outlier_indexes[0], 0))
            self._set_excluded_indices(self._excluded_indices.union(outlier_indexes))

    def _set_excluded_indices(self, indices: set[int]) -> None:
        """Set the excluded measurements as one undoable edit.

        An exclusion changes the later proposals, so response-only rows get their parameter values.
        """
        session, rows = self._current_session, self._rows
        changes: dict[KeyPath, object] = {EXCLUDED_MEASUREMENTS_KEY_PATH: sorted(indices)}
        if session:
            changes[MEASUREMENTS_KEY_PATH] = [
                (*values, row[-1]) if len(row) == 1 else row
                for values, row in zip(session.parameter_values.tolist(), rows, strict=True)
            ]
        self._apply_edit(lambda: self._document.apply_changes(changes))

    def _edit_cell(self, row: int, column: int, text: str) -> None:
        rows = list(self._rows)
        dim = len(self.table_model.parameter_names)
        is_response = column == dim
        is_binary_response = is_response and self.table_model.is_binary
        number = parse_binary_response(text) if is_binary_response else None
        if number is None:
            number = self._parse_finite_number(text)
        if number is None or row >= len(rows):
            return
        if is_binary_response and number not in (0, 1):
            message = _(
                "Expected yes or no as the response, got {value}. Enter 1 for yes or 0 for no."
            )
            self._show_error(message.format(value=shorten_text(text)))
            return
        row_values = list(rows[row])
        if column < dim and len(row_values) == 1:  # the row has no parameter values yet
            session = self._current_session
            if dim > 1 and not session:
                self.seek_to_end_requested.emit()
                return
            row_values[:0] = session.parameter_values[row].tolist() if session else [number]
        row_values[-1 if is_response else column] = number
        rows[row] = tuple(row_values)
        self._set_measurements(tuple(rows))

    def _parse_finite_number(self, text: str) -> float | None:
        """Parse `text`. If it is not a finite number, show an error and return None."""
        try:
            number = parse_number(text)
        except InputError as error:
            self._show_error(error.reason)
            return None
        if not math.isfinite(number):
            message = _("Expected a finite number, got {value}. Write it like 12, 0.5 or 1e-3.")
            self._show_error(message.format(value=shorten_text(text)))
            return None
        self._show_error("")
        return number

    def _set_measurements(self, rows: MeasurementRows) -> None:
        self._apply_edit(lambda: self._document.set_value(MEASUREMENTS_KEY_PATH, rows))

    def _apply_edit(self, edit: Callable[[], object]) -> None:
        try:
            edit()
        except InputError as error:
            self._finish_edit(error.reason)
        else:
            self._finish_edit("")

    def _finish_edit(self, error_message: str) -> None:
        self._show_error(error_message)
        self.seek_to_end_requested.emit()

    def _show_error(self, text: str) -> None:
        self.error_label.setText(text)
        self.error_label.setVisible(bool(text))


def _accepts_typed_responses(problem: MeasuredProblem) -> bool:
    return not (problem.hidden or (problem.yes_no and problem.goal == "target"))


def _format_verdict(session: MeasurementSession) -> str:
    """Format the verdict as HTML. With a tolerance, its status comes first, in bold."""
    estimate = session.optimum_estimate
    if not (session.problem.tolerance and estimate.stopping_message):
        return escape(estimate.verdict)
    details = estimate.verdict.replace(f" {estimate.stopping_message}", "")
    return f"<b>{escape(estimate.stopping_message)}</b><br>{escape(details)}"


def _format_proposal(session: MeasurementSession, k: int) -> str:
    """Format the proposal for measurement `k` (0-based) as HTML."""
    problem = session.problem
    is_search = isinstance(problem, SearchDrivenProblem)
    digits = _SEARCH_PROPOSAL_DIGITS if is_search else _DEFAULT_PROPOSAL_DIGITS
    is_pending = k == len(problem.measurements)
    values = [
        f"<b>{format_number(value, digits)}</b>"
        for value in round_proposal(problem, session.proposal)
    ]
    if problem.parameter_names == ("w",):
        template = (
            _("Measurement {number}: set w to {w}")
            if is_pending
            else _("Measurement {number} was proposed at {w}")
        )
        return f"<big>{template.format(number=k + 1, w=values[0])}</big>"
    assignments = ", ".join(
        f"{escape(name)}&nbsp;=&nbsp;{value}"
        for name, value in zip(problem.parameter_names, values, strict=True)
    )
    template = (
        _("Measurement {number}: set {w}")
        if is_pending
        else _("Measurement {number} was proposed at {w}")
    )
    text = template.format(number=k + 1, w=assignments)
    return f"<big>{text}</big>" if problem.dim <= _MAX_LARGE_FONT_DIM else text


def _create_panel(document: Document, playback: PlaybackController) -> MeasurementPanel:
    panel = MeasurementPanel(document)
    panel.seek_to_end_requested.connect(playback.seek_to_end)
    return panel


register_tab("measure", N_("Measure"), _create_panel, MeasuredProblem)
