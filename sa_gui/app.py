"""The `sa-lab` command."""

import argparse
import gc
import io
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QEvent, Qt, QTimer, Signal
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication, QMessageBox

import sa_core
from sa_core.cli import build_argument_parser
from sa_core.common.atomic_write import clean_up_on_signals
from sa_core.common.errors import InputError
from sa_core.common.i18n import _, detect_terminal_language, set_language
from sa_core.experiment.editing.overrides import apply_overrides
from sa_core.experiment.preset_catalog import DEFAULT_PRESET
from sa_gui import families  # noqa: F401 (registers their figures for headless export)
from sa_gui.background_jobs import THREAD_STACK_BYTES
from sa_gui.controllers.headless_export import export_plots, render_snapshot_png
from sa_gui.widgets import theme
from sa_gui.widgets.icons import get_icon
from sa_gui.window.main_window import MainWindow

_FILE_OPEN_RETRY_MS = 200
# On Windows, CPython rounds the interval down to whole milliseconds, and waiting threads spin at 0.
_GIL_SWITCH_INTERVAL_SECONDS = 1e-3 if sys.platform == "win32" else 50e-6
_ERROR_DIALOG_NAME = "unhandled_exception"
_GC_INTERVAL_MS = 1000
_FULL_GC_THRESHOLD = 100  # generation 1 collections between two full collections


class Application(QApplication):
    """Handles `QFileOpenEvent`, which the macOS Finder sends instead of a command-line path."""

    file_open_requested = Signal(str)

    def event(self, event: QEvent) -> bool:  # an event filter would also get all widget events
        if not isinstance(event, QFileOpenEvent):
            return super().event(event)
        self._request_file_open(event.file())
        return True

    def _request_file_open(self, path: str) -> None:
        if self.activeModalWidget():  # the modal dialog refers to the current experiment
            QTimer.singleShot(_FILE_OPEN_RETRY_MS, self, partial(self._request_file_open, path))
        else:
            self.file_open_requested.emit(path)


def run_application() -> int:
    """Run `sa-lab` with the arguments in `sys.argv`, and return the exit status."""
    set_language(detect_terminal_language())
    with _show_output_without_console():
        options = _parse_arguments()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        application = _create_application(is_headless=bool(options.export))
        if options.export:
            return _run_export_command(
                options.source or DEFAULT_PRESET, options.set, options.export
            )
    sys.excepthook = show_unhandled_exception
    window = MainWindow()
    window.show()
    window.precompiler.idle_timer.start()
    QTimer.singleShot(
        0, partial(window.open_controller.open_at_startup, options.source, options.set)
    )
    application.file_open_requested.connect(
        window.open_controller.open_source, Qt.ConnectionType.QueuedConnection
    )
    with clean_up_on_signals():
        exit_status = application.exec()
    window.stop_threads()
    return exit_status


def _parse_arguments() -> argparse.Namespace:
    parser = build_argument_parser(
        "sa-lab",
        _("Open the SA Lab window."),
        _("the experiment or the data to open; a directory opens as a course"),
    )
    parser.add_argument(
        "--export",
        type=Path,
        metavar="FIGURE",
        help=_("run to the end, write the plots to a .png, .svg, .pdf or .gif file, and exit"),
    )
    return parser.parse_args()


@contextmanager
def _show_output_without_console() -> Iterator[None]:
    """Show output in a message box if stdout or stderr is None, as in a Windows GUI process."""
    captured_output = io.StringIO()
    try:
        with (
            redirect_stdout(sys.stdout or captured_output),
            redirect_stderr(sys.stderr or captured_output),
        ):
            yield
    finally:
        if output_text := captured_output.getvalue().strip():
            if not QApplication.instance():
                _create_application(is_headless=False)
            message_box = QMessageBox(QMessageBox.Icon.NoIcon, "SA Lab", output_text)
            message_box.setTextFormat(Qt.TextFormat.PlainText)
            message_box.exec()


def _create_application(is_headless: bool) -> Application:
    # On Windows there is always a screen, and the offscreen platform finds no fonts.
    platform_arguments = (
        ["-platform", "offscreen"] if is_headless and sys.platform != "win32" else []
    )
    application = Application([*sys.argv[:1], *platform_arguments])
    configure_application(application)
    return application


def render_piped_snapshot() -> None:
    """Read a pickled snapshot from stdin and write its plots to stdout as PNG.

    Notebooks run this in a subprocess, with the language code in `sys.argv[1]`.
    """
    set_language(sys.argv[1])
    _create_application(is_headless=True)
    sys.stdout.buffer.write(render_snapshot_png(pickle.load(sys.stdin.buffer)))


def _run_export_command(source: str, overrides: list[str], path: Path) -> int:
    """Export the plots of `source` to `path`. Return the exit status: 0, or 2 for bad input."""
    try:
        export_plots(apply_overrides(sa_core.load(source), overrides), path)
    except InputError as error:
        print(f"sa-lab: {error}", file=sys.stderr)
        return 2
    return 0


def configure_application(application: QApplication) -> None:
    """Set the process-wide style, thread and garbage collection settings."""
    application.setApplicationName("SA Lab")
    application.setWindowIcon(get_icon("app", theme.Theme.accent_color))
    override_process_settings(application)
    gc.freeze()  # modules are never freed, and scanning them would block the GUI thread


def override_process_settings(application: QApplication) -> ExitStack:
    """Apply the settings that a window requires. Return an ExitStack that restores them."""
    previous_settings = ExitStack()
    previous_settings.callback(application.setStyle, application.style().name())
    application.setStyle("Fusion")
    previous_settings.callback(threading.stack_size, threading.stack_size(THREAD_STACK_BYTES))
    # Many Qt calls release the GIL, and the GUI thread waits this long to reacquire it.
    previous_settings.callback(sys.setswitchinterval, sys.getswitchinterval())
    sys.setswitchinterval(_GIL_SWITCH_INTERVAL_SECONDS)
    # Automatic garbage collection could run on a worker thread and destroy widgets there.
    previous_settings.callback(gc.enable if gc.isenabled() else gc.disable)
    gc.disable()
    gc_timer = QTimer(application, interval=_GC_INTERVAL_MS)
    gc_timer.timeout.connect(_collect_garbage)
    gc_timer.start()
    previous_settings.callback(gc_timer.deleteLater)
    return previous_settings


def _collect_garbage() -> None:
    counts, thresholds = gc.get_count(), gc.get_threshold()
    if counts[0] > thresholds[0]:
        gc.collect(1 if counts[2] < _FULL_GC_THRESHOLD else 2)


def show_unhandled_exception(
    exception_type: type[BaseException], error: BaseException, error_traceback: TracebackType | None
) -> None:
    """Show the traceback in a dialog, unless one is already open, without exiting."""
    if any(widget.objectName() == _ERROR_DIALOG_NAME for widget in QApplication.topLevelWidgets()):
        return
    text = _("SA Lab had an internal error. Your experiment is unchanged and can be saved.")
    message_box = QMessageBox(
        QMessageBox.Icon.Critical, "SA Lab", text, parent=QApplication.activeWindow()
    )
    message_box.setObjectName(_ERROR_DIALOG_NAME)
    message_box.setDetailedText(
        "".join(traceback.format_exception(exception_type, error, error_traceback))
    )
    message_box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    QTimer.singleShot(0, message_box.exec)  # deferred: the hook may run in a paint event
