import gc
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from PySide6.QtCore import QEvent, Qt, QThread, QTimer
from PySide6.QtWidgets import QApplication, QMessageBox
from pytestqt.logging import QtLoggingPlugin

from sa_gui.app import configure_application
from sa_gui.window.main_window import MainWindow
from tests.gui.window_driver import WindowDriver


@pytest.fixture(scope="session")
def application(qapp):
    configure_application(qapp)
    qapp.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    yield qapp
    gc.enable()


@pytest.fixture
def subtests(subtests, request):
    """Restart pytest-qt's check for Qt warnings, which the report of each subtest stops."""

    @contextmanager
    def run_subtest(*arguments, **parameters):
        with subtests.test(*arguments, **parameters):
            yield
        QtLoggingPlugin(request.config).pytest_runtest_setup(request.node)

    return SimpleNamespace(test=run_subtest)


@pytest.fixture
def driver(application, qtbot, monkeypatch, isolated_settings_directory):
    """Yield the driver of a new window; on teardown, check that closing it stops all activity."""
    window = MainWindow()
    window_driver = WindowDriver(window, qtbot)
    try:
        monkeypatch.setattr(QMessageBox, "question", window_driver.answer_question)
        window.resize(1280, 720)
        with qtbot.waitActive(window):
            window.show()
        window_driver.wait_until_idle()
        yield window_driver

        window_driver.question_response = QMessageBox.StandardButton.Discard
        assert window.close()
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        assert not [thread for thread in window.findChildren(QThread) if thread.isRunning()]
        assert not [timer for timer in window.findChildren(QTimer) if timer.isActive()]
    finally:
        window_driver.destroy_window()


@pytest.fixture
def launch_app(application, qtbot, monkeypatch, isolated_settings_directory):
    """Yield a function that starts a new window on an optional source and returns its driver."""
    drivers = []

    def dispatch_question(window, *arguments):
        window_driver = next(candidate for candidate in drivers if candidate.window is window)
        return window_driver.answer_question(window, *arguments)

    def launch_window(source=None):
        window_driver = WindowDriver(MainWindow(), qtbot)
        drivers.append(window_driver)
        window_driver.window.show()
        window_driver.window.open_controller.open_at_startup(source and str(source))
        return window_driver

    monkeypatch.setattr(QMessageBox, "question", dispatch_question)
    yield launch_window
    for window_driver in drivers:
        window_driver.destroy_window()
