"""Fails any test that leaves a thread running or a top-level widget alive."""

import gc
import threading

import pytest
from PySide6.QtCore import QEvent, QThread
from PySide6.QtWidgets import QApplication
from shiboken6 import isValid

THREAD_EXIT_TIMEOUT_SECONDS = 10
_GC_PASS_COUNT = 2  # deleting a widget can release the last reference to another one


@pytest.fixture(autouse=True)
def check_for_leaks():
    """Report the leaks of the test and its function-scoped fixtures, and release them."""
    previous_threads = set(threading.enumerate())
    previous_widgets = set(QApplication.topLevelWidgets())
    qt_threads = []  # Qt has no list of its threads
    start_qt_thread = QThread.start

    def record_and_start(thread, *arguments):
        qt_threads.append(thread)
        start_qt_thread(thread, *arguments)

    QThread.start = record_and_start
    yield
    QThread.start = start_qt_thread
    # Threads come first: deleting the parent of a running QThread aborts the process.
    leaks = [
        *stop_qt_threads(qt_threads),
        *join_python_threads(previous_threads),
        *delete_widgets(previous_widgets),
    ]
    if leaks:
        pytest.fail(f"The test leaked: {', '.join(leaks)}", pytrace=False)


def stop_qt_threads(threads):
    """Stop those of `threads` that are running, and return their descriptions."""
    running_threads = [thread for thread in threads if isValid(thread) and thread.isRunning()]
    for thread in running_threads:
        thread.quit()
        thread.wait(int(THREAD_EXIT_TIMEOUT_SECONDS * 1000))
    threads.clear()
    return [f"QThread of {type(thread.parent()).__name__}" for thread in running_threads]


def join_python_threads(previous_threads):
    """Join the threads not in `previous_threads`, and return descriptions of the leaked ones.

    A daemon thread, such as that of a canceled job, is leaked only if it exceeds the timeout.
    """
    leaks = []
    for thread in set(threading.enumerate()) - previous_threads:
        if isinstance(thread, threading._DummyThread):  # a QThread that ran Python code
            continue
        thread.join(THREAD_EXIT_TIMEOUT_SECONDS)
        if thread.is_alive() or not thread.daemon:
            leaks.append(f"thread {thread.name}")
    return leaks


def delete_widgets(previous_widgets):
    """Delete the top-level widgets not in `previous_widgets`.

    Returns descriptions of those that garbage collection does not free.
    """

    def find_new_widgets():
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        return set(QApplication.topLevelWidgets()) - previous_widgets

    for _ in range(_GC_PASS_COUNT):
        if not find_new_widgets():
            return []
        gc.collect()
    leaks = []
    for widget in find_new_widgets():
        leaks.append(f"widget {type(widget).__name__}")
        widget.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    return sorted(leaks)
