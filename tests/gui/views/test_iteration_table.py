"""Tests of the iteration table, and of rounding residue in the Current step tab."""

import csv
import io

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractSlider, QApplication

from sa_core.export.step_csv import generate_step_csv_chunks
from sa_core.problems import PROBLEMS
from sa_gui.widgets.virtual_table import VirtualTable
from tests.builders import MEAN_PROBLEM, build_example_experiment, build_experiment
from tests.gui.figures.test_views import get_inspector_text

IN_ORDER = {"step": "1/k", "sampling": "in-order"}


def build_mean_problem(*rows):
    return {"kind": "mean", "data": {"kind": "values", "rows": list(rows)}}


def get_panel(driver):
    return driver.workspace.step_inspector.iteration_table


def read_rows(driver):
    driver.wait_until_idle()
    driver.wait_until(lambda: get_panel(driver).is_up_to_date)
    table = get_panel(driver).table
    return [
        [table.item(row, column).text() for column in range(table.columnCount())]
        for row in range(table.rowCount())
    ]


def click_row(driver, k, modifier=Qt.KeyboardModifier.NoModifier):
    table = get_panel(driver).table
    rect = table.visualItemRect(table.item(k - table.displayed_rows.start, 1))
    driver.qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, modifier, rect.center())


def press_control_key(driver, key):
    driver.qtbot.keyClick(get_panel(driver).table, key, Qt.KeyboardModifier.ControlModifier)


def copy_selection(driver):
    press_control_key(driver, Qt.Key.Key_C)
    return list(csv.reader(io.StringIO(QApplication.clipboard().text()), delimiter="\t"))


def run_to_end(driver, experiment):
    driver.open_experiment(experiment)
    driver.trigger_playback_actions("end")
    return driver.wait_until_idle()


def test_incremental_mean_rows_match_arithmetic_and_click_seeks(driver):
    driver.open_experiment(build_experiment(build_mean_problem(4, 8, 6, 2), IN_ORDER, start=0))
    expected_rows = [
        ["0", "", "", "", "", "0", "5"],
        ["1", "1", "4", "−4", "0", "4", "1"],
        ["2", "0.5", "8", "−4", "4", "6", "1"],
        ["3", "0.3333", "6", "0", "6", "6", "1"],
        ["4", "0.25", "2", "4", "6", "5", "0"],
    ]
    assert read_rows(driver) == expected_rows[:1]
    for k in range(1, 5):
        driver.trigger_playback_actions("step")
        assert read_rows(driver) == expected_rows[: k + 1]
    click_row(driver, 2)
    assert driver.wait_until_idle().k == 2
    assert read_rows(driver) == expected_rows
    assert "x₂ = 8" in get_inspector_text(driver)
    click_row(driver, 3, Qt.KeyboardModifier.ShiftModifier)
    assert [row[1:] for row in copy_selection(driver)] == [
        ["k", "aₖ", "xₖ", "g̃", "wₖ", "wₖ₊₁", "distance"],
        ["2", "0.5", "8.0", "-4.0", "4.0", "6.0", "1.0"],
        ["3", repr(1 / 3), "6.0", "0.0", "6.0", "6.0", "1.0"],
    ]


def test_rows_at_large_k_match_closed_form_and_oversized_copy_is_rejected(driver):
    samples = [4, 8, 6, 2, 11, -3, 7]
    run_to_end(driver, build_experiment(build_mean_problem(*samples), IN_ORDER, steps=10**7))
    assert read_rows(driver)[-1][0] == "10,000,000"
    k = 7_654_321
    get_panel(driver).table.scroll_bar.setValue(k)
    assert read_rows(driver)[0][:3] == ["7,654,321", "1.306e−7", str(samples[(k - 1) % 7])]
    click_row(driver, k)
    w = driver.wait_until_idle()[0].w[0]
    assert float(copy_selection(driver)[1][6]) == w
    assert w == pytest.approx((k // 7 * sum(samples) + sum(samples[: k % 7])) / k, abs=1e-10)
    press_control_key(driver, Qt.Key.Key_A)
    messages = driver.capture_next_message()
    press_control_key(driver, Qt.Key.Key_C)
    assert "Cannot copy 10,000,001 rows" in messages[0]


def test_copy_of_selected_method_matches_csv(driver):
    method = {"name": "=1+1\tx", "batch": 3, "sampling": "shuffle"}
    experiment = build_experiment(MEAN_PROBLEM, {}, method, steps=3000, runs=9, follow=4)
    driver.open_experiment(experiment)
    for k in (2000, 3000):  # the table starts from the engine's checkpoint at 2000
        driver.window.playback.seek(k)
        driver.wait_until_idle()
    bar = get_panel(driver).method_bar
    driver.qtbot.mouseClick(bar, Qt.MouseButton.LeftButton, pos=bar.tabRect(1).center())
    read_rows(driver)
    header, row = copy_selection(driver)
    *_rows, last_row = csv.reader(io.StringIO("".join(generate_step_csv_chunks(experiment))))
    assert header[-3:] == ["wₖ₊₁: w[1]", "wₖ₊₁: w[2]", "distance"]
    assert [*row[:3], row[-1], *row[-3:-1]] == last_row
    assert row[0].startswith("'=1+1")
    step_size, *values = map(float, row[2:-1])
    batch_mean, observation, w_before, w_after = np.reshape(values, (4, 2))
    assert observation == pytest.approx(w_before - batch_mean)
    assert w_after == pytest.approx(w_before - step_size * observation)


def test_rows_of_every_problem_end_at_current_distance(driver):
    for kind in PROBLEMS:
        method = run_to_end(driver, build_example_experiment(kind, steps=20))[0]
        driver.select_tab(driver.workspace.step_inspector)
        last_row = read_rows(driver)[-1]
        assert (last_row[0], all(last_row)) == ("20", True), kind
        press_control_key(driver, Qt.Key.Key_A)
        rows = copy_selection(driver)
        assert (len(rows), len({len(row) for row in rows})) == (22, 1), kind
        assert rows[-1][-1] == repr(method.distance), kind


def test_table_rows_end_at_divergence(driver):
    problem = {"kind": "root", "g": "w^3 - 5", "noise": 1}
    method = run_to_end(driver, build_experiment(problem, {"step": 1}, start=9))[0]
    assert [row[0] for row in read_rows(driver)] == [*map(str, range(method.diverged_at + 1))]


def test_scrolling_reaches_each_of_ten_billion_rows(application, qtbot):
    table = VirtualTable()
    qtbot.addWidget(table)
    qtbot.addWidget(table.scroll_bar)
    table.set_position(10**10, 10**10 + 1)
    assert table.visible_rows[-1] == 10**10
    for offset in range(1, 13):
        table.scroll_bar.triggerAction(QAbstractSlider.SliderAction.SliderSingleStepSub)
        assert table.visible_rows[-1] == 10**10 - offset
    table.scroll_bar.setValue(0)
    assert table.visible_rows[0] == 0


def test_roundoff_is_shown_as_zero_and_small_values_are_preserved(driver, subtests):
    cases = [
        (build_mean_problem(0.1, 0.2, -0.3), IN_ORDER, 0, 3, ["0.45", "0.15", "0", "0"]),
        (build_mean_problem(1e-20, 3e-20), IN_ORDER, 0, 1, ["−1e−20", "0", "1e−20", "1e−20"]),
        (build_mean_problem(4, 6), IN_ORDER, 1e15, 1, ["1e15", "1e15", "4", "1"]),
        (
            {"kind": "root", "g": "w^2 - 2", "noise": 0},
            {"step": 0.3},
            1,
            99,
            ["0", "1.414", "1.414", "0"],
        ),
    ]
    for problem, method, start, steps, expected_cells in cases:
        with subtests.test(str(problem)):
            run_to_end(driver, build_experiment(problem, method, start=start, steps=steps))
            assert read_rows(driver)[-1][3:] == expected_cells
            assert "e−1" not in get_inspector_text(driver)


def test_converged_td_error_is_zero(driver):
    problem = {"kind": "grid-world", "map": "T", "discount": 0.9, "episodic": False}
    method = {"learner": "q-learning", "step": 0.1}
    step = run_to_end(driver, build_experiment(problem, method, steps=200_000))[0].last_step
    assert 0 < abs(step.observation[0]) < 1e-13
    assert {row[4] for row in read_rows(driver)} == {"0"}
    assert "e−1" not in get_inspector_text(driver)
