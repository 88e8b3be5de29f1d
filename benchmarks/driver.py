"""Drives the real main window for a benchmark. Needs a display or Xvfb."""

import math
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import sa_core
from sa_core.engine.results.snapshot import Snapshot
from sa_gui.app import configure_application
from sa_gui.window.main_window import MainWindow

# To bound memory, only the first frames and every tenth frame retain their snapshots.
_INITIAL_SNAPSHOT_COUNT = 50
_SNAPSHOT_INTERVAL = 10


class FrameTiming(NamedTuple):
    snapshot: Snapshot | None
    start_time: float  # `time.perf_counter()` seconds
    end_time: float

    @property
    def duration_ms(self) -> float:
        return 1000 * (self.end_time - self.start_time)


class WindowDriver:
    def __init__(self) -> None:
        self.window = MainWindow()
        self.window.resize(1400, 900)
        self.window.show()
        self.playback = self.window.playback
        self.frames: list[FrameTiming] = []
        self._pending_frame: tuple[Snapshot | None, float] | None = None  # with its start time
        # A zero-interval timer fires after all queued events, including paints, are processed.
        self._paint_timer = QTimer(singleShot=True)
        self._paint_timer.timeout.connect(self._finish_frame)
        self.playback.snapshot_changed.connect(self._begin_frame)

    def _begin_frame(self, snapshot: Snapshot | None, start_time: float | None = None) -> None:
        if self._pending_frame is None:
            self._pending_frame = (snapshot, start_time or time.perf_counter())
        self._paint_timer.start()

    def _finish_frame(self) -> None:
        assert self._pending_frame is not None
        snapshot, start_time = self._pending_frame
        frame_index = len(self.frames)
        if frame_index >= _INITIAL_SNAPSHOT_COUNT and frame_index % _SNAPSHOT_INTERVAL:
            snapshot = None
        self.frames.append(FrameTiming(snapshot, start_time, time.perf_counter()))
        self._pending_frame = None

    def wait_until(self, predicate: Callable[[], bool]) -> None:
        while not predicate():
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)

    def wait_until_painted(self) -> None:
        self.wait_until(lambda: self._pending_frame is None)

    def run_event_loop(self, seconds: float) -> None:
        loop = QEventLoop()
        QTimer.singleShot(round(1000 * seconds), loop.quit)
        loop.exec()

    def measure_action_ms(self, action: Callable[[], object]) -> float:
        """Return the milliseconds from calling `action` until its result is painted."""
        start_time = time.perf_counter()
        action()
        self.wait_until(lambda: self.playback.is_idle and self._pending_frame is None)
        return 1000 * (time.perf_counter() - start_time)

    def measure_click_ms(self, action_name: str) -> float:
        return self.measure_action_ms(lambda: self.click_playback_button(action_name))

    def click_playback_button(self, action_name: str) -> None:
        playback_bar = self.window.playback_bar
        button = playback_bar.widgetForAction(playback_bar.actions_by_name[action_name])
        QTest.mouseClick(button, Qt.MouseButton.LeftButton)

    def open_experiment(self, experiment: sa_core.Experiment) -> None:
        """Open and compile `experiment`, and leave it at step 0 with unlimited playback speed."""
        self.measure_action_ms(lambda: self.window.document.open_experiment(experiment, None))
        self.measure_click_ms("step")  # triggers compilation
        self.measure_click_ms("reset")
        self.playback.set_speed(math.inf)
        self.run_event_loop(0.2)
        self.frames.clear()


def exit_on_exception(*exc_info: Any) -> None:
    """Print the traceback and exit. Qt would continue, and `wait_until` would never return."""
    traceback.print_exception(*exc_info)
    sys.stdout.flush()
    os._exit(1)


@contextmanager
def create_driver[Driver: WindowDriver](driver_class: type[Driver]) -> Iterator[Driver]:
    """Start the application with a temporary settings directory, and yield a driver."""
    application = QApplication([])
    configure_application(application)
    if interval := os.environ.get("BENCHMARK_SWITCH_INTERVAL"):  # 0.001 imitates Windows
        sys.setswitchinterval(float(interval))
    sys.excepthook = exit_on_exception
    with tempfile.TemporaryDirectory() as settings_directory:
        os.environ["SA_LAB_HOME"] = settings_directory
        driver = driver_class()
        yield driver
        driver.window.stop_threads()
