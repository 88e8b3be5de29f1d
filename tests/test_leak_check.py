"""A leak fails the test that caused it, and no later test."""

import os
import re
import subprocess
import sys

from tests.entry_points import PROJECT_ROOT

LEAKING_TESTS = """
import threading

from PySide6.QtCore import QThread
from PySide6.QtWidgets import QLabel, QWidget
from shiboken6 import isValid

from tests import leak_check_plugin

leak_check_plugin.THREAD_EXIT_TIMEOUT_SECONDS = 0.5
release = threading.Event()
widgets = []

def test_thread():
    threading.Thread(target=release.wait, name="regular").start()

def test_daemon_thread():
    threading.Thread(target=release.wait, name="daemon", daemon=True).start()

def test_widget(qapp):
    widgets.append(QLabel())

def test_qt_thread(qapp):
    widgets.append(QWidget())
    QThread(widgets[-1]).start()

def test_unreachable_widget(qapp):
    widget = QWidget()
    widget.reference_cycle = widget

def test_leaked_widgets_were_deleted():
    release.set()
    assert [isValid(widget) for widget in widgets] == [False, False]
"""


def test_each_kind_of_leak_fails_only_its_own_test(tmp_path):
    (tmp_path / "test_leaks.py").write_text(LEAKING_TESTS)
    environment = {
        "PYTHONPATH": str(PROJECT_ROOT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "",
    }
    plugin_options = ["-p", "pytestqt.plugin", "-p", "tests.leak_check_plugin"]
    process = subprocess.run(
        [sys.executable, "-m", "pytest", "--color=no", *plugin_options],
        cwd=tmp_path,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert dict(re.findall(r"teardown of (\w+) _+\nThe test leaked: (.+)", process.stdout)) == {
        "test_thread": "thread regular",
        "test_daemon_thread": "thread daemon",
        "test_widget": "widget QLabel",
        "test_qt_thread": "QThread of QWidget, widget QWidget",
    }
    assert "6 passed, 4 errors" in process.stdout
    assert process.returncode == 1
