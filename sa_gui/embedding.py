"""Windows in the process of a host: a script, IPython or Jupyter.

The process-wide settings that a window requires are restored when the last window closes.
"""

import atexit
import os
import signal
import sys
import threading
from contextlib import ExitStack
from functools import partial

from PySide6.QtCore import QEventLoop, Qt, QThread
from PySide6.QtWidgets import QApplication

from sa_core.common.i18n import _, get_language, set_language
from sa_core.experiment.storage import ExperimentSource, coerce_experiment
from sa_gui.app import override_process_settings, show_unhandled_exception
from sa_gui.models.document import precompute_caches
from sa_gui.widgets import theme
from sa_gui.widgets.icons import get_icon
from sa_gui.window.main_window import MainWindow

_open_windows: list[MainWindow] = []  # Python owns them, so they need a reference
_host_settings = ExitStack()  # closing it restores the settings


def open_embedded_window(source: ExperimentSource) -> None:
    """Implement `sa_gui.open_window`."""
    if threading.current_thread() is not threading.main_thread():
        message = _('Expected the main thread, got "{name}". Call open_window on the main thread.')
        raise RuntimeError(message.format(name=threading.current_thread().name))
    experiment = precompute_caches(coerce_experiment(source))
    application = QApplication.instance() or QApplication(sys.argv[:1])
    assert isinstance(application, QApplication)
    if not _open_windows:
        _override_host_settings(application)
    try:
        window = MainWindow()
    except BaseException:
        _restore_settings_if_unused()
        raise
    _open_windows.append(window)
    window.closed.connect(partial(_release_window, window))
    window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    window.setWindowIcon(get_icon("app", theme.Theme.accent_color))
    window.show()
    if isinstance(source, str | os.PathLike):  # Save then writes to that file
        window.open_controller.open_source(os.fspath(source))
    else:
        window.document.open_experiment(experiment, None)
    if not _has_host_event_loop():
        _wait_until_closed(window)


def _has_host_event_loop() -> bool:
    ipython = sys.modules.get("IPython")
    loop_name = getattr(ipython and ipython.get_ipython(), "active_eventloop", None) or ""
    return loop_name.startswith("qt") or QThread.currentThread().loopLevel() > 0


def _override_host_settings(application: QApplication) -> None:
    _host_settings.callback(set_language, get_language())
    _host_settings.callback(application.setFont, application.font())
    _host_settings.callback(application.setPalette, application.palette())
    _host_settings.callback(application.setStyleSheet, application.styleSheet())
    _host_settings.callback(application.styleHints().unsetColorScheme)
    _host_settings.enter_context(override_process_settings(application))
    atexit.register(_stop_open_windows)  # Qt aborts if it destroys a running thread
    _host_settings.callback(atexit.unregister, _stop_open_windows)


def _restore_settings_if_unused() -> None:
    if not _open_windows:
        _host_settings.close()


def _release_window(window: MainWindow) -> None:
    if window in _open_windows:
        _open_windows.remove(window)
        _restore_settings_if_unused()


def _stop_open_windows() -> None:
    for window in _open_windows:
        window.stop_threads()


def _wait_until_closed(window: MainWindow) -> None:
    """Run an event loop until `window` is destroyed, or raise KeyboardInterrupt on SIGINT."""
    event_loop = QEventLoop()
    window.destroyed.connect(event_loop.quit)
    is_interrupted = False

    def handle_interrupt(*_arguments: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        event_loop.quit()

    previous_handler = signal.signal(signal.SIGINT, handle_interrupt)
    previous_hook, sys.excepthook = sys.excepthook, show_unhandled_exception
    try:
        event_loop.exec()
    finally:
        sys.excepthook = previous_hook
        signal.signal(signal.SIGINT, previous_handler)
    if is_interrupted:
        window.hide()
        window.stop_threads()  # autosaved changes remain recoverable
        window.deleteLater()
        _release_window(window)
        raise KeyboardInterrupt
