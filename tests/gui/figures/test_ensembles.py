import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

from sa_core.engine import successive_halving
from sa_gui.rendering.primitives import Band, Line, Series, TextOverlay
from sa_gui.widgets.theme import current_theme
from tests.builders import CUBIC_ROOT_PROBLEM, MEAN_PROBLEM, build_experiment


def find_primitives(plot, primitive_type):
    return [mark for mark in plot.canvas.figure.marks if isinstance(mark, primitive_type)]


def run_sweep(driver):
    panel = driver.workspace.sweep_panel
    driver.select_tab(panel)
    driver.click_widget(panel.start_button)
    driver.wait_until(lambda: not panel.task_runner.is_running)
    return panel


def test_replications_add_bands_and_theory_and_preserve_primary_run(driver):
    driver.trigger_playback_actions("end")
    single_run_iterate = driver.assert_matches_fresh_run().methods[0].w.tolist()
    driver.trigger_playback_actions("replications")
    snapshot = driver.assert_matches_fresh_run()
    plot = driver.workspace.convergence_view
    assert snapshot.methods[0].w.tolist() == single_run_iterate
    driver.toggle_layer(plot, "band")
    assert len(find_primitives(plot, Band)) == 3
    assert "RMS of 1,000 runs; 10th–90th percentile" in plot.legend.get_text()
    assert "exact theory" in plot.legend.get_text()
    dashed_series = [series for series in find_primitives(plot, Series) if series.dash_pattern]
    assert any(
        series.y == pytest.approx(snapshot.methods[0].ensemble.rms, rel=0.1)
        for series in dashed_series
    )
    driver.toggle_layer(plot, "bias-and-noise")
    assert len([series for series in find_primitives(plot, Series) if series.dash_pattern]) == 9
    driver.trigger_playback_actions("replications")
    assert driver.assert_matches_fresh_run().experiment.runs == 1


def test_missing_theory_and_diverged_runs_are_reported(driver):
    driver.open_experiment(build_experiment(MEAN_PROBLEM, {"sampling": "shuffle"}, runs=9))
    assert (
        "No theory: Samples drawn without replacement"
        in driver.workspace.convergence_view.legend.get_text()
    )
    driver.open_experiment(
        build_experiment(CUBIC_ROOT_PROBLEM, {"step": "1/(k+1)", "name": "A"}, runs=1000)
    )
    driver.trigger_playback_actions("end")
    diverged_count = driver.wait_until_idle().methods[0].diverged_run_count
    assert (
        find_primitives(driver.workspace.convergence_view, TextOverlay)[0].lines[0][0]
        == f"A: {diverged_count} of 1,000 runs diverged"
    )


def test_histogram_matches_predicted_density(driver):
    driver.open_experiment(build_experiment(MEAN_PROBLEM, {"step": "1/k"}, runs=50_000))
    driver.select_tab(driver.workspace.histogram_view)
    driver.trigger_playback_actions("end")
    driver.wait_until_idle()
    outline, curve = find_primitives(driver.workspace.histogram_view, Line)
    bin_centers = (outline.x[1:-1:2] + outline.x[2::2]) / 2
    assert outline.y[1:-1:2] == pytest.approx(np.interp(bin_centers, curve.x, curve.y), abs=0.03)


def test_fix_link_removes_divergence_in_divergence_lesson(driver):
    driver.open_experiment("divergence")
    panel = driver.workspace.conditions_panel
    driver.select_tab(panel)
    driver.trigger_playback_actions("replications", "end")
    diverged_count = driver.assert_matches_fresh_run().methods[0].diverged_run_count
    driver.wait_until(lambda: f"{diverged_count} of 1,000 runs diverged" in panel.text_view.text())
    panel.text_view.setFocus(Qt.FocusReason.TabFocusReason)
    for key in (Qt.Key.Key_Tab, Qt.Key.Key_Return):
        driver.qtbot.keyClick(panel.text_view, key)
    method = driver.assert_matches_fresh_run().methods[0]
    assert (diverged_count > 980, method.diverged_run_count, method.distance < 0.1) == (
        True,
        0,
        True,
    )
    driver.wait_until(lambda: not panel.task_runner.is_running)
    assert not panel.fixes


def test_sweep_computes_all_cells_and_click_applies_cell(driver):
    driver.open_experiment(build_experiment(CUBIC_ROOT_PROBLEM, {"step": 0.01}, {"step": "0.1/k"}))
    panel = driver.workspace.sweep_panel
    driver.select_tab(panel)
    driver.qtbot.keyClick(panel.method_combo, Qt.Key.Key_Down)
    run_sweep(driver)
    results = panel.plot_view.results
    canvas = panel.plot_view.canvas
    assert len(results.cells) == 400
    assert "runs diverged" in panel.plot_view.legend.get_text()
    scale = results.axes[0].values[7]
    power = results.axes[1].values[12]
    point = canvas.mapFromScene(canvas.view_box.mapViewToScene(QPointF(np.log10(scale), power)))
    driver.qtbot.mouseClick(canvas.viewport(), Qt.MouseButton.LeftButton, pos=point)
    assert str(driver.assert_matches_fresh_run().methods[1].plan.schedule) == f"{scale}/k^{power}"
    assert "Before" not in panel.plot_view.title_label.text()
    driver.type_text("5", "problem", "noise")
    driver.assert_matches_fresh_run()
    assert "Before the last edits" in panel.plot_view.title_label.text()


def test_sweep_rejects_invalid_range_and_stops_on_cancel_or_close(driver):
    driver.open_experiment(build_experiment(CUBIC_ROOT_PROBLEM, {"step": "0.001/k"}, steps=10**9))
    panel = driver.workspace.sweep_panel
    driver.select_tab(panel)
    driver.wait_until(lambda: not panel.task_runner.is_running)
    panel.axis_rows[0].max_input.setText("many")
    driver.click_widget(panel.start_button)
    assert "c: " in panel.error_label.text()
    panel.axis_rows[0].max_input.setText("0.01")
    for expected_running in (True, False, True):
        driver.click_widget(panel.start_button)
        driver.qtbot.wait(60)
        assert panel.task_runner.is_running == expected_running
        assert ("was stopped" in panel.summary_label.text()) != expected_running
        assert not panel.use_best_button.isEnabled()


def test_successive_halving_best_cell_improves_on_tiny_step_size(driver, monkeypatch):
    monkeypatch.setattr(successive_halving, "_FIRST_ROUND_COST", 1e6)
    driver.open_experiment(build_experiment(MEAN_PROBLEM, {"step": 1e-9}, steps=500, start=20))
    panel = run_sweep(driver)
    assert "eliminated early" in panel.plot_view.legend.get_text()
    assert "500 steps" in panel.plot_view.legend.get_text()
    assert "the best final error is" in panel.summary_label.text()
    driver.click_widget(panel.use_best_button)
    driver.trigger_playback_actions("end")
    assert driver.assert_matches_fresh_run().methods[0].distance < 1


def test_equal_sample_sweep_applies_step_count_of_cell(driver):
    driver.open_experiment(build_experiment(MEAN_PROBLEM, {"step": 0.5}, steps=200, runs=100))
    panel = driver.workspace.sweep_panel
    driver.select_tab(panel)
    driver.qtbot.keyClicks(panel.axis_rows[1].setting_combo, "Batch size")
    driver.click_widget(panel.equal_samples_check_box)
    best_cell = run_sweep(driver).plot_view.results.ranking.best_cell
    driver.click_widget(panel.use_best_button)
    driver.trigger_playback_actions("end")
    assert driver.assert_matches_fresh_run().methods[0].mse == pytest.approx(best_cell.rms**2)
    assert not panel.plot_view.is_stale


def test_sweep_ranges_track_problem_until_edited(driver):
    def get_scale_range():
        driver.wait_until_idle()
        driver.wait_until(lambda: not driver.workspace.sweep_panel.task_runner.is_running)
        axis_row = driver.workspace.sweep_panel.axis_rows[0]
        return axis_row.min_input.text(), axis_row.max_input.text()

    driver.open_experiment(build_experiment(CUBIC_ROOT_PROBLEM, {"step": 0.01}, {"step": 0.02}))
    driver.select_tab(driver.workspace.sweep_panel)
    driver.qtbot.keyClick(driver.workspace.sweep_panel.method_combo, Qt.Key.Key_Down)
    initial_range = get_scale_range()
    driver.type_text("1000w^3 - 5000", "problem", "g")
    assert float(get_scale_range()[1]) < float(initial_range[1]) / 100
    driver.workspace.sweep_panel.axis_rows[0].max_input.selectAll()
    driver.qtbot.keyClicks(driver.workspace.sweep_panel.axis_rows[0].max_input, "77")
    edited_range = get_scale_range()
    driver.type_text("w^3 - 5", "problem", "g")
    driver.change_appearance("Dark")
    assert get_scale_range() == edited_range
    assert driver.workspace.sweep_panel.method_combo.currentIndex() == 1


def test_ensemble_statistics_include_diverged_runs(driver, subtests):
    for step, finite_quantile_count in [("1/k", 0), ("1/(k+1)", 2), ("1/(k+1.5)", 3)]:
        with subtests.test(step):
            driver.open_experiment(
                build_experiment(CUBIC_ROOT_PROBLEM, {"step": step}, runs=1000, steps=100)
            )
            driver.trigger_playback_actions("end")
            method = driver.wait_until_idle().methods[0]
            plot = driver.workspace.convergence_view
            assert 0 < method.diverged_run_count < 1000
            assert method.mse < 0.01
            (band,) = find_primitives(plot, Band)
            rms, median = find_primitives(plot, Series)
            assert rms.y[-1] == np.inf
            assert (
                np.isfinite([band.low[-1], median.y[-1], band.high[-1]]).sum()
                == finite_quantile_count
            )
            assert "median" in plot.legend.get_text()
            assert "local theory" not in plot.legend.get_text().split("; ")
            assert "diverged" in plot.canvas.figure.build_hover_marks(100, 1)[-1].lines[0][0]
            driver.select_tab(driver.workspace.results_panel)
            assert "∞" in driver.workspace.results_panel.text_view.toPlainText()
            driver.select_tab(histogram_view := driver.workspace.histogram_view)
            assert "runs diverged" in find_primitives(histogram_view, TextOverlay)[0].lines[0][0]
            assert len(find_primitives(histogram_view, Line)) == bool(finite_quantile_count)


def test_theory_curves_stay_bounded_when_runs_diverge(driver):
    driver.open_experiment("divergence")
    driver.trigger_playback_actions("replications", "end")
    driver.wait_until_idle()
    theory_series = [
        series
        for series in find_primitives(driver.workspace.convergence_view, Series)
        if series.color == current_theme.foreground
    ]
    assert len(theory_series) == 2
    assert all(np.nanmax(series.y) < 2 for series in theory_series)


def test_sweep_started_before_first_snapshot_waits_for_ranges(driver):
    panel = driver.workspace.sweep_panel
    driver.window.document.open_experiment(
        build_experiment(CUBIC_ROOT_PROBLEM, {"step": 0.01}), None
    )
    driver.select_tab(panel)
    panel.start_button.click()
    driver.wait_until(lambda: panel.plot_view.results and not panel.task_runner.is_running)
    assert len(panel.plot_view.results.cells) == 400
