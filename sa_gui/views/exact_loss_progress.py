"""Computes the losses of all runs while playback is paused, with a progress bar."""

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from sa_core.common.i18n import N_
from sa_core.engine.results.snapshot import EstimateSnapshot, compute_exact_losses
from sa_gui.background_jobs import TaskRunner
from sa_gui.widgets.bindings import bind
from sa_gui.widgets.controls import create_button, create_label
from sa_gui.widgets.layouts import hbox

_SHOW_DELAY_MS = 300  # a shorter computation shows no progress bar


class ExactLossProgress(QWidget):
    finished = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.task_runner = TaskRunner(self)
        self.progress_bar = QProgressBar(textVisible=False)
        self.progress_bar.setFixedHeight(8)
        bind(self.progress_bar.setAccessibleName, text := N_("Computing the loss of all runs…"))
        self.cancel_button = create_button(
            N_("Cancel"), N_("Keep the mean of the first runs"), "link"
        )
        hbox(
            create_label(text, role="note"), (self.progress_bar, 1), self.cancel_button, parent=self
        )
        self._requested_estimates: list[EstimateSnapshot] = []
        self._show_timer = QTimer(self, singleShot=True, interval=_SHOW_DELAY_MS)
        self._show_timer.timeout.connect(self.show)
        self.task_runner.progress_reported.connect(self._show_progress)
        self.task_runner.succeeded.connect(self._stop_task)
        self.task_runner.succeeded.connect(self.finished)
        self.task_runner.failed.connect(self._stop_task)
        self.cancel_button.clicked.connect(self._stop_task)
        self.hide()

    def request_losses(self, estimates: list[EstimateSnapshot]) -> None:
        """Replace the current request. Repeating a canceled request does not restart it."""
        if estimates == self._requested_estimates:
            return
        self._requested_estimates = estimates
        was_running = self.task_runner.is_running
        self._stop_task()
        # The views may not have drawn losses that the replaced task has just completed.
        if estimates and (
            was_running or not all(estimate.has_exact_losses for estimate in estimates)
        ):
            self.progress_bar.setValue(0)
            self._show_timer.start()
            self.task_runner.start(lambda _report: compute_exact_losses(estimates))

    def _show_progress(self, fraction: float) -> None:
        self.progress_bar.setValue(round(100 * fraction))

    def _stop_task(self) -> None:
        self.task_runner.cancel()
        self._show_timer.stop()
        self.hide()
