"""Playback state, and the requests that it sends to the simulation worker, one at a time."""

import math
import time
from typing import Any

from PySide6.QtCore import QObject, Qt, QThread, QTimer, Signal, Slot

from sa_core.common.errors import EvaluationError, InputError
from sa_core.engine.results.snapshot import Snapshot
from sa_core.experiment.experiment import Experiment
from sa_core.simulation.breakpoint import parse_breakpoints
from sa_gui.background_jobs import THREAD_STACK_BYTES
from sa_gui.models.worker import BreakpointHit, SeekRequest, SimulationWorker, StopCause
from sa_gui.widgets.snapshot_query import SnapshotQuery

FRAME_INTERVAL_SECONDS = 0.016
_MAX_TIME_SLICE_SECONDS = 0.035
_CATCH_UP_SECONDS = 0.1  # a seek or replay shorter than this shows no intermediate snapshot


class PlaybackController(QObject):
    snapshot_changed = Signal(object)  # a Snapshot
    state_changed = Signal()  # `target_step`, `steps_per_second` or `is_running` changed
    breakpoint_changed = Signal()  # the breakpoint's condition, error or hit changed
    evaluation_error_changed = Signal()
    _seek_requested = Signal(object)

    def __init__(self, experiment: Experiment, parent: QObject) -> None:
        super().__init__(parent)
        self.experiment = experiment
        self.snapshot: Snapshot | None = None
        self.target_step = 0
        self.steps_per_second = 10.0  # infinity means maximum speed
        self.is_playing = False
        self.breakpoint_condition = ""  # playback pauses after a step that satisfies it
        self.breakpoint_error: InputError | None = None  # if set, the breakpoint is disabled
        self.breakpoint_hit: BreakpointHit | None = None  # the hit that paused playback
        self.evaluation_error: EvaluationError | None = None  # until its step succeeds
        self._queries: tuple[SnapshotQuery[Any], ...] = ()
        self._generation = 0  # results of requests from an earlier generation are discarded
        self._is_request_pending = False
        self._is_snapshot_invalid = False
        self._is_seek_incomplete = False  # `snapshot.k` has not reached `target_step`
        self._scheduled_until_time = 0.0  # steps due before this `perf_counter` time are requested
        self._time_slice_seconds = FRAME_INTERVAL_SECONDS
        self._last_thread_time = 0.0  # CPU seconds of the GUI thread at the previous result

        self._timer = QTimer(self, interval=round(FRAME_INTERVAL_SECONDS * 1000))
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._request_snapshot)
        self._thread = QThread(self)
        self._thread.setStackSize(THREAD_STACK_BYTES)
        self._worker = SimulationWorker()
        self._worker.moveToThread(self._thread)
        self._seek_requested.connect(self._worker.handle_request)
        self._worker.request_finished.connect(self._on_request_finished)
        self._thread.start(QThread.Priority.LowPriority)

    @property
    def is_running(self) -> bool:
        """Whether playback is on, or a seek has displayed a step short of its target."""
        return self.is_playing or self._is_seek_incomplete

    @property
    def is_idle(self) -> bool:
        """Whether `snapshot` is up to date, playback is paused and no request is pending."""
        return not self.is_playing and not self._is_request_pending and self._is_up_to_date

    def open_experiment(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self._generation += 1
        self._validate_breakpoint()
        self._set_evaluation_error(None)
        self.seek(experiment.measurement_count)

    def update_experiment(self, experiment: Experiment) -> None:
        """Switch to `experiment` at the current step.

        If replaying to that step would call a Python function, seek to step 0 instead.
        """
        if experiment.plans != self.experiment.plans:
            self._set_evaluation_error(None)
        if any(
            plan.calls_python and plan not in self.experiment.plans for plan in experiment.plans
        ):
            self.open_experiment(experiment)
            return
        if experiment.measurement_count and self.target_step == self.experiment.steps:
            self.target_step = experiment.steps  # follow the latest measurement
        self.experiment = experiment
        self.target_step = min(self.target_step, experiment.steps)
        self._validate_breakpoint()
        self._request_snapshot()
        self.state_changed.emit()

    def set_queries(self, queries: tuple[SnapshotQuery[Any], ...]) -> None:
        """Set the `queries` that the worker evaluates for the current and later snapshots."""
        if queries != self._queries:
            self._queries = queries
            self._request_snapshot()

    def retranslate(self) -> None:
        """Request a new snapshot, because the current one caches translated text."""
        self._generation += 1
        self._is_snapshot_invalid = True
        if self.breakpoint_error:
            self._validate_breakpoint()
        self._request_snapshot()

    def set_breakpoint(self, condition: str) -> None:
        self.breakpoint_condition = condition if condition.strip() else ""
        if self.is_playing:  # the pending request may run past the new breakpoint
            self._generation += 1
        self._validate_breakpoint()

    def _validate_breakpoint(self) -> None:
        self.breakpoint_error = self.breakpoint_hit = None
        try:
            if self.breakpoint_condition:
                parse_breakpoints(self.breakpoint_condition, self.experiment.plans)
        except InputError as error:
            self.breakpoint_error = error
        self.breakpoint_changed.emit()

    def _set_breakpoint_hit(self, hit: BreakpointHit | None) -> None:
        if hit != self.breakpoint_hit:
            self.breakpoint_hit = hit
            self.breakpoint_changed.emit()

    def _set_evaluation_error(self, error: EvaluationError | None) -> None:
        if error is not self.evaluation_error:
            self.evaluation_error = error
            self.evaluation_error_changed.emit()

    def retry_failed_step(self) -> None:
        if self.evaluation_error:
            self.seek(self.evaluation_error.k)

    def seek(self, k: int) -> None:
        self._set_breakpoint_hit(None)
        self._set_playing(False)
        self.target_step = min(max(k, 0), self.experiment.steps)
        if self.snapshot and self.experiment.plans[0].calls_python:
            # The first result may take seconds, and Pause must be available until then.
            self._is_seek_incomplete = self.target_step > self.snapshot.k + 1
        self._request_snapshot()
        self.state_changed.emit()

    def seek_relative(self, step_count: int) -> None:
        self.seek(self.target_step + step_count)

    def seek_to_end(self) -> None:
        self.seek(self.experiment.steps)

    def play(self) -> None:
        if not self.experiment.steps:
            return
        if self.target_step == self.experiment.steps:
            self.target_step = 0
        self._set_breakpoint_hit(None)
        self._set_playing(True)
        # Backdate the schedule so that the first step is due immediately.
        self._scheduled_until_time = time.perf_counter() - 1 / self.steps_per_second
        self._request_snapshot()
        self.state_changed.emit()

    def pause(self) -> None:
        """Stop playback, or an incomplete seek, at the displayed step."""
        self._generation += 1
        pause_step = (
            self.snapshot.k if self.snapshot and self._is_seek_incomplete else self.target_step
        )
        self._is_seek_incomplete = False
        self.seek(pause_step)

    def set_speed(self, steps_per_second: float) -> None:
        self.steps_per_second = steps_per_second
        self._scheduled_until_time = time.perf_counter()
        self.state_changed.emit()

    def close(self) -> None:
        """Stop the worker thread, blocking until its current time slice ends."""
        self._set_playing(False)
        self._generation += 1
        self._thread.quit()
        self._thread.wait()

    def _set_playing(self, is_playing: bool) -> None:
        if is_playing != self.is_playing:
            self.is_playing = is_playing
            self._generation += 1
            if is_playing:
                self._timer.start()
            else:
                self._timer.stop()

    @property
    def _is_up_to_date(self) -> bool:
        snapshot = self.snapshot
        return (
            snapshot is not None
            and not self._is_snapshot_invalid
            and snapshot.experiment is self.experiment
            and snapshot.k == self.target_step
            and all(query.is_ready(snapshot) for query in self._queries)
        )

    @Slot()
    def _request_snapshot(self) -> None:
        """Send a request if steps are due or `snapshot` is stale, unless one is pending."""
        if self._is_request_pending:
            return
        due_step_count = (
            self._consume_due_steps() if self.is_playing and not self._is_seek_incomplete else 0
        )
        if due_step_count or not self._is_up_to_date:
            self._is_request_pending = True
            time_budget_seconds = (
                self._time_slice_seconds if self._is_up_to_date else _CATCH_UP_SECONDS
            )
            checks_breakpoint = due_step_count and not self.breakpoint_error
            self._seek_requested.emit(
                SeekRequest(
                    generation=self._generation,
                    experiment=self.experiment,
                    target_step=self.target_step + due_step_count,
                    time_budget_seconds=time_budget_seconds,
                    reserved_core_count=1 if self.is_playing else 0,
                    start_step=self.target_step,
                    breakpoint_condition=self.breakpoint_condition if checks_breakpoint else "",
                    queries=self._queries,
                )
            )

    def _consume_due_steps(self) -> int:
        """Return the number of steps due at `steps_per_second`, and advance the schedule."""
        remaining_step_count = self.experiment.steps - self.target_step
        if math.isinf(self.steps_per_second):
            return remaining_step_count
        now = time.perf_counter()
        self._scheduled_until_time = max(
            self._scheduled_until_time, now - 1 / self.steps_per_second - _CATCH_UP_SECONDS
        )
        due_step_count = int((now - self._scheduled_until_time) * self.steps_per_second)
        self._scheduled_until_time += due_step_count / self.steps_per_second
        return min(due_step_count, remaining_step_count)

    @Slot(object, object, object)
    def _on_request_finished(
        self, request: SeekRequest, result: Snapshot | Exception, stop_cause: StopCause
    ) -> None:
        self._is_request_pending = False
        if request.generation != self._generation:
            self._request_snapshot()
            self.state_changed.emit()  # `is_idle` may have become true
            return
        if isinstance(result, Exception):
            self._set_playing(False)
            self._is_seek_incomplete = False
            self.state_changed.emit()
            raise result
        # A time slice as long as the rendering keeps the worker in compiled code, without the GIL.
        thread_time = time.thread_time()
        render_seconds = thread_time - self._last_thread_time
        self._last_thread_time = thread_time
        self._time_slice_seconds = min(
            max(render_seconds, FRAME_INTERVAL_SECONDS), _MAX_TIME_SLICE_SECONDS
        )
        self.snapshot = result
        self._is_snapshot_invalid = False
        if self.is_playing:
            self.target_step = min(max(self.target_step, result.k), self.experiment.steps)
            self._set_playing(stop_cause is None and self.target_step < self.experiment.steps)
        if isinstance(stop_cause, EvaluationError):
            self.target_step = min(self.target_step, result.k)
            self._set_evaluation_error(stop_cause)
        elif self.evaluation_error and result.k >= self.evaluation_error.k:
            self._set_evaluation_error(None)
        if isinstance(stop_cause, BreakpointHit):
            self._set_breakpoint_hit(stop_cause)
        self._is_seek_incomplete = result.k < min(request.target_step, self.target_step)
        # Send the next request first, so that the worker computes while the GUI thread renders.
        if math.isinf(self.steps_per_second) or not self._is_up_to_date:
            self._request_snapshot()
        self.snapshot_changed.emit(result)
        self.state_changed.emit()
