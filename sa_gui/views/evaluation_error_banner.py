"""The banner that shows where a problem's Python function failed, with its traceback."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QFrame, QPlainTextEdit

from sa_core.common.i18n import N_
from sa_gui.models.playback import PlaybackController
from sa_gui.widgets.bindings import bind, on_appearance_change
from sa_gui.widgets.code_field import create_monospace_font
from sa_gui.widgets.controls import create_button, create_label
from sa_gui.widgets.layouts import hbox, vbox

_MAX_VISIBLE_TRACEBACK_LINES = 6


class EvaluationErrorBanner(QFrame):
    def __init__(self, playback: PlaybackController) -> None:
        super().__init__()
        self._playback = playback
        self.setProperty("role", "banner")
        self.summary_label = create_label(role="error", word_wrap=True)
        self.summary_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.retry_button = create_button(N_("Retry"), N_("Repeat the call that failed"), "link")
        self.retry_button.clicked.connect(playback.retry_failed_step)
        self.traceback_view = QPlainTextEdit(readOnly=True)
        bind(self.traceback_view.setFont, create_monospace_font)
        bind(self.traceback_view.setAccessibleName, N_("Traceback"))
        summary_row = hbox((self.summary_label, 1), self.retry_button, spacing=8)
        vbox(summary_row, self.traceback_view, parent=self, margins=(10, 4, 10, 4), spacing=4)
        playback.evaluation_error_changed.connect(self._update_message)
        on_appearance_change(self, self._update_message)
        self.hide()

    def _update_message(self) -> None:
        error, view = self._playback.evaluation_error, self.traceback_view
        self.setVisible(error is not None)
        if error is None:
            return
        self.summary_label.setText(str(error).partition("\n")[0])
        view.setPlainText(error.traceback_text.rstrip())
        view.setVisible(bool(error.traceback_text))
        line_count = min(view.blockCount(), _MAX_VISIBLE_TRACEBACK_LINES)
        view.setFixedHeight((line_count + 1) * view.fontMetrics().lineSpacing())
        view.moveCursor(QTextCursor.MoveOperation.End)
