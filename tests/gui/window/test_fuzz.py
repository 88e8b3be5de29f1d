"""Fuzz test of the main window. FUZZ_ACTIONS sets the action count and FUZZ_SEED the seed."""

import os
import random

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QApplication

from tests.gui.window.fuzz_actions import ACTION_WEIGHTS
from tests.gui.window.fuzz_tab_actions import WindowFuzzer

ACTION_COUNT = int(os.environ.get("FUZZ_ACTIONS", "400"))
SEED = int(os.environ.get("FUZZ_SEED", "0"))


def test_idle_snapshot_matches_fresh_run_after_random_actions(driver, tmp_path):
    rng = random.Random(SEED)
    fuzzer = WindowFuzzer(driver, tmp_path, rng)
    driver.window.open_controller.open_source("sgd-mbgd-bgd")
    dialog_timer = QTimer(interval=20, timeout=fuzzer.answer_modal_dialog)
    dialog_timer.start()
    for index, action in enumerate(
        rng.choices(list(ACTION_WEIGHTS), list(ACTION_WEIGHTS.values()), k=ACTION_COUNT)
    ):
        print(index, action.__name__)  # pytest shows these after a failure
        action(fuzzer)
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    fuzzer.pause_and_verify_snapshot()
    dialog_timer.stop()
    driver.trigger_playback_actions("play")  # the fixture then closes it during playback


def test_pending_sweep_waits_for_snapshot_with_sweep_parameters(driver):
    previous_snapshot = driver.open_experiment("measure-by-hand")
    snapshot = driver.open_experiment("robbins-monro")
    panel = driver.workspace.sweep_panel
    driver.select_tab(panel)
    panel.set_snapshot(previous_snapshot)  # as it is until the worker delivers the new one
    assert not panel.axis_rows[0].selected_setting
    driver.click_widget(panel.start_button)
    driver.wait_until(lambda: not panel.task_runner.is_running)
    assert panel.plot_view.results is None
    panel.set_snapshot(snapshot)
    driver.wait_until(lambda: panel.plot_view.results)
    assert panel.plot_view.results.axes
