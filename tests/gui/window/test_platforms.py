"""Tests of Windows and macOS requirements that can run on any platform."""

import shutil
import subprocess
import sys
import textwrap
import threading

import pytest
from PySide6.QtCore import QThread
from PySide6.QtGui import QAction

from sa_core.experiment.preset_catalog import get_preset_path
from sa_gui.widgets.controls import iter_menu_actions

_LAUNCH_SCRIPT_TEMPLATE = """
import sys
from PySide6.QtCore import QTimer
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication, QMessageBox
from sa_gui import app
{setup_code}
sys.exit(app.run_application())
"""


def run_sa_lab(setup_code, *arguments):
    code = _LAUNCH_SCRIPT_TEMPLATE.format(setup_code=textwrap.dedent(setup_code))
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)


@pytest.mark.parametrize(
    ("arguments", "expected_exit_code", "expected_text"),
    [(["--help"], 0, "course"), (["--export", "a.doc"], 2, '.pdf or .gif, got "a.doc"')],
)
def test_cli_output_uses_message_box_without_stdout(arguments, expected_exit_code, expected_text):
    setup_code = """
        sys.stdout = sys.stderr = None
        QMessageBox.exec = lambda box: print(box.text(), file=sys.__stdout__)
    """
    process = run_sa_lab(setup_code, *arguments)
    assert process.returncode == expected_exit_code
    assert expected_text in process.stdout


def test_file_open_event_opens_file(tmp_path):
    path = shutil.copy(get_preset_path("figure-6-3"), tmp_path / "from-finder.toml")
    setup_code = f"""
        def send_open_event(window):
            window.windowTitleChanged.connect(report_title)
            event = QFileOpenEvent({str(path)!r})
            QTimer.singleShot(0, lambda: QApplication.sendEvent(QApplication.instance(), event))
        def report_title(title):
            if ".toml" in title:
                print(title)
                QApplication.exit()
        app.MainWindow.show = send_open_event
    """
    assert "from-finder.toml" in run_sa_lab(setup_code).stdout


def test_only_about_and_quit_have_macos_menu_roles(driver):
    actions = [
        action for action in iter_menu_actions(driver.window.menu_bar) if not action.isSeparator()
    ]
    relocatable_texts = [
        action.text() for action in actions if action.menuRole() != QAction.MenuRole.NoRole
    ]
    assert relocatable_texts == ["&Quit", "&About SA Lab"]


def test_thread_stacks_meet_8_mib_minimum(driver):
    qt_sizes = [thread.stackSize() for thread in driver.window.findChildren(QThread)]
    assert qt_sizes
    python_size = threading.stack_size()  # this call also resets the size
    threading.stack_size(python_size)
    sizes = [*qt_sizes, python_size]
    assert min(sizes) >= 8 * 2**20
