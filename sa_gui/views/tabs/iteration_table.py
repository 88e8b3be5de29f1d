"""The iteration table: one row per update of the selected method, up to the last step reached."""

from dataclasses import dataclass
from html import escape

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QApplication, QMenu, QMessageBox, QWidget

from sa_core.common.errors import InputError
from sa_core.common.i18n import N_, _
from sa_core.engine.results.snapshot import Snapshot
from sa_core.export.iteration_table import format_table_tsv, list_columns
from sa_gui.models.iteration_rows import IterationRow, IterationRows, format_cell
from sa_gui.models.playback import PlaybackController
from sa_gui.models.progress_dialog import run_with_progress_dialog
from sa_gui.models.view_state import ViewState
from sa_gui.widgets.bindings import bind
from sa_gui.widgets.controls import create_action
from sa_gui.widgets.layouts import NO_MARGINS, hbox, vbox
from sa_gui.widgets.method_tab_bar import MethodTabBar
from sa_gui.widgets.theme import current_theme
from sa_gui.widgets.virtual_table import VirtualTable

_PLACEHOLDER_DELAY_MS = 150  # the previous rows stay this long while new rows load
_EDIT_INTERVAL_MS = 100  # while edits come faster, as in a slider drag, no rows load
_IDLE_TO_REPLAY_TIME_RATIO = 30  # bounds the CPU time that replays take from playback
_MAX_COOLDOWN_SECONDS = 60


@dataclass
class IterationTableOptions:
    method_index: int = 0  # in the experiment


class IterationTable(QWidget):
    content_width_changed = Signal()

    def __init__(self, view: ViewState, playback: PlaybackController) -> None:
        super().__init__()
        self._view, self._playback = view, playback
        self._snapshot: Snapshot | None = None
        self._method_index = 0
        self._max_step = 0  # the largest k shown since the experiment last changed
        self._diverged_at: int | None = None  # still known after seeking back
        self._column_keys: list[str] = []
        self._method_indices: list[int] = []  # of the tabs
        self._rows = IterationRows(self)
        self._rows.rows_loaded.connect(self._on_rows_loaded)
        self._placeholder_timer = QTimer(self, singleShot=True, interval=_PLACEHOLDER_DELAY_MS)
        self._placeholder_timer.timeout.connect(lambda: self._show_rows(self.table.visible_rows))
        self._cooldown_timer = QTimer(self, singleShot=True)
        self._cooldown_timer.timeout.connect(self._update_rows)
        self._edit_timer = QTimer(self, singleShot=True, interval=_EDIT_INTERVAL_MS)
        self._edit_timer.timeout.connect(self._update_rows)
        self._is_editing_rapidly = False
        self.content_width = 0  # pixels; of the last rows that were shown with their values
        playback.state_changed.connect(self._end_cooldown_if_paused)

        self.method_bar = MethodTabBar(N_("Method in the iteration table"))
        self.method_bar.currentChanged.connect(self._select_method)
        self.table: VirtualTable = VirtualTable()
        bind(self.table.setAccessibleName, N_("Iteration table"))
        self.table.setMouseTracking(True)
        self.table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.table.customContextMenuRequested.connect(self._show_context_menu)
        self.table.cellEntered.connect(self._update_tooltip)
        self.table.view_changed.connect(self._update_rows)
        self.table.row_activated.connect(playback.seek)
        self.table.copy_requested.connect(self._copy_selected_rows)
        self.context_menu = QMenu(self)
        for text, callback in (
            (N_("Copy selected rows"), self._copy_selected_rows),
            (N_("Copy all rows"), lambda: self._copy_rows(range(self.table.total_row_count))),
        ):
            self.context_menu.addAction(create_action(self, text, "", callback))
        table_row = hbox((self.table, 1), self.table.scroll_bar, spacing=0)
        vbox(self.method_bar, (table_row, 1), parent=self, margins=NO_MARGINS, spacing=0)

    @property
    def is_up_to_date(self) -> bool:
        """Whether every visible row shows its values."""
        steps = self.table.visible_rows
        return steps == self.table.displayed_rows and all(map(self._rows.get_row, steps))

    def clear_rows(self) -> None:
        """Discard the cached rows, which contain translated text."""
        self._rows.clear()

    def reset_max_step(self) -> None:
        """Make the next snapshot remove the rows after its step."""
        self._max_step = 0

    def set_snapshot(self, snapshot: Snapshot) -> None:
        if self._snapshot and self._snapshot.experiment.plans != snapshot.experiment.plans:
            self.reset_max_step()
            self._is_editing_rapidly = self._edit_timer.isActive()
            self._edit_timer.start()
        self._snapshot = snapshot
        self._max_step = min(max(self._max_step, snapshot.k), snapshot.experiment.steps)
        self._update_method_bar(snapshot)
        method = snapshot.methods[self._method_index]
        if self._rows.set_method(method, snapshot.experiment.steps):
            columns = list_columns(method.plan)
            self._column_keys = list(columns)
            hint = _("Click a row to go to its step. Right-click to copy rows.")
            headers = [(column.header, column.description) for column in columns.values()]
            self.table.set_headers([("k", hint), *headers])
            self._diverged_at = None
            if method.plan.calls_python:  # later steps may not be recorded
                self._max_step = snapshot.k
        self._diverged_at = method.diverged_at or self._diverged_at
        last_step = min(self._max_step, self._diverged_at or self._max_step)
        self.table.set_position(min(snapshot.k, last_step), last_step + 1)

    def _update_method_bar(self, snapshot: Snapshot) -> None:
        indices = self._method_indices = list(snapshot.visible_methods) or [0]
        selected_index = self._view.get_options(IterationTableOptions).method_index
        self._method_index = selected_index if selected_index in indices else indices[0]
        tabs = [
            (snapshot.methods[index].name, current_theme.get_method_color(index))
            for index in indices
        ]
        self.method_bar.set_tabs(tabs, indices.index(self._method_index))

    def _select_method(self, tab_index: int) -> None:
        self._view.get_options(IterationTableOptions).method_index = self._method_indices[tab_index]
        self._cooldown_timer.stop()
        if self._snapshot:
            self.set_snapshot(self._snapshot)

    def _update_rows(self) -> None:
        """Show the visible rows if they are cached. Otherwise load them, and keep the old rows."""
        if not (self._snapshot and self.isVisible()):
            return
        steps = self.table.visible_rows
        if all(map(self._rows.get_row, steps)):
            self._placeholder_timer.stop()
            self._show_rows(steps)
            return
        is_deferred = self._is_editing_rapidly and self._edit_timer.isActive()
        if not (is_deferred or self._cooldown_timer.isActive()):
            self._rows.load_rows(steps)
        if not (self._playback.is_running or self._placeholder_timer.isActive()):
            self._placeholder_timer.start()

    def _on_rows_loaded(self, steps: range, duration_seconds: float) -> None:
        if not self.isVisible():
            return
        if not all(map(self._rows.get_row, self.table.visible_rows)):
            self._show_rows(steps)  # the visible range changed during the load
        if self._playback.is_running:
            cooldown_seconds = min(
                _IDLE_TO_REPLAY_TIME_RATIO * duration_seconds, _MAX_COOLDOWN_SECONDS
            )
            self._cooldown_timer.start(round(1000 * cooldown_seconds))
        self._update_rows()

    def _end_cooldown_if_paused(self) -> None:
        if self._cooldown_timer.isActive() and not self._playback.is_running:
            self._cooldown_timer.stop()
            self._update_rows()

    def _show_rows(self, steps: range) -> None:
        rows = [self._rows.get_row(k) for k in steps]
        texts = [
            [f"{k:,}", *(row.texts.get(key, "") if row else "…" for key in self._column_keys)]
            for k, row in zip(steps, rows, strict=True)
        ]
        colors = [self._select_row_color(k, row) for k, row in zip(steps, rows, strict=True)]
        self.table.set_texts(steps, texts, colors)
        # The width of placeholders would move the splitter back and forth in a slider drag.
        if all(rows) and self.table.content_width != self.content_width:
            self.content_width = self.table.content_width
            self.content_width_changed.emit()

    def _select_row_color(self, k: int, row: IterationRow | None) -> str:
        if row and row.is_failure:
            return current_theme.error_color
        if k == self.table.current_row:
            return current_theme.accent_color
        return current_theme.muted_color if k > self.table.current_row else current_theme.foreground

    def _update_tooltip(self, row_index: int, column: int) -> None:
        row = self._rows.get_row(self.table.displayed_rows.start + row_index)
        value = row.values.get(self._column_keys[column - 1], "") if row and column else ""
        lines = filter(None, [format_cell(value, 16), row.note if row else ""])
        self.table.setToolTip("<br>".join(f"<nobr>{escape(line)}</nobr>" for line in lines))

    def _show_context_menu(self, position: QPoint) -> None:
        self.context_menu.popup(self.table.viewport().mapToGlobal(position))

    def _copy_selected_rows(self) -> None:
        self._copy_rows(self.table.selected_rows)

    def _copy_rows(self, steps: range) -> None:
        if not self._snapshot:
            return
        method = self._snapshot.methods[self._method_index]
        try:
            text = run_with_progress_dialog(
                self,
                _("Copying rows…"),
                lambda: format_table_tsv(
                    method.name, method.plan, steps, method.checkpoint_provider
                ),
            )
        except InputError as error:
            QMessageBox.warning(self, _("Iteration table"), str(error))
            return
        if text:
            QApplication.clipboard().setText(text)

    def hideEvent(self, event: QHideEvent) -> None:
        for timer in (self._placeholder_timer, self._cooldown_timer, self._edit_timer):
            timer.stop()
