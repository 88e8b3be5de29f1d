from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QTextDocument

import sa_core
from sa_gui.rendering.figure_renderer import FigureRenderer
from sa_gui.rendering.primitives import TextOverlay
from sa_gui.widgets.theme import current_theme
from tests.builders import CUBIC_ROOT_PROBLEM, MEAN_PROBLEM, build_experiment


def get_plain_text(label):
    document = QTextDocument()
    document.setHtml(label.text())
    return document.toPlainText().replace("\xa0", " ")


def get_inspector_text(driver):
    return "\n".join(
        get_plain_text(block.text_view)
        for block in driver.workspace.step_inspector.rule_blocks.values()
    )


def get_overlay_texts(canvas):
    marks = canvas.collect_marks(canvas.get_viewport())
    return [text for mark in marks if isinstance(mark, TextOverlay) for text, _ in mark.lines]


def get_pixels(image):
    return np.array(image.constBits()).view(np.uint32).reshape(image.height(), -1)


def find_painted_rows(canvas, method_index):
    """Return the row index of each pixel that has the color of method `method_index`."""
    return np.nonzero(
        get_pixels(canvas.grab().toImage())
        == QColor(current_theme.get_method_color(method_index)).rgb()
    )[0]


def count_covered_pixels(figure, marks):
    """Return the number of pixels that `marks` change, relative to `figure` without marks."""
    with_marks, without_marks = (
        get_pixels(FigureRenderer([replace(figure, marks=primitives)]).render_image(2))
        for primitives in (marks, [])
    )
    return np.count_nonzero(with_marks != without_marks)


def render_all_views(driver):
    window = driver.window
    for index in range(window.workspace.tab_panel.count()):
        window.workspace.tab_panel.setCurrentIndex(index)
        driver.wait_until_idle()
    plot = window.workspace.convergence_view
    for button in (plot.log_x_button, plot.log_y_button):
        if button.isVisible():
            driver.click_widget(button)
        window.repaint()
    if plot.x_unit_combo.isVisible():
        driver.select_x_unit(plot.x_unit_combo.itemText(1))  # "samples" or "episodes"
        window.repaint()


def test_every_preset_plays_to_last_step(driver, subtests):
    for name in sa_core.presets():
        with subtests.test(name):
            step_count = driver.open_experiment(name).experiment.steps
            driver.set_max_speed()
            driver.trigger_playback_actions("play")
            assert driver.assert_matches_fresh_run().k == step_count
            assert (
                len(find_painted_rows(driver.workspace.convergence_view.canvas, 0))
                or not step_count
            )
            render_all_views(driver)


def test_inspector_shows_notebook_reference_values(driver, subtests):
    cases = [
        ("notebook-mean", "10.0386641116446"),
        ("notebook-robbins-monro", "1.58787708776007"),
        ("notebook-sgd", "3.09639277459608"),
    ]
    for name, expected_digits in cases:
        with subtests.test(name):
            driver.open_experiment(name)
            driver.trigger_playback_actions("end")
            driver.assert_matches_fresh_run()
            assert expected_digits in driver.workspace.step_inspector.toolTip()


def test_inspector_shows_last_update(driver):
    data = {"kind": "values", "rows": [2, 4, 9]}
    driver.open_experiment(
        build_experiment({"kind": "mean", "data": data}, {"step": "1/k", "sampling": "in-order"})
    )
    driver.trigger_playback_actions("step", "step")
    driver.assert_matches_fresh_run()
    for expected_text in (
        "w3 = 2 − (1/2) × (2 − 4) = 3",
        "x₂ = 4 (row 2)",
        "stochastic gradient = −2",
        "true gradient = −3",
        "sample mean of x₁ … x₂ = 3",
    ):
        assert expected_text in get_inspector_text(driver)
    assert "relative error" not in get_inspector_text(driver)
    driver.window.document.set_value(("view", "show"), ["relative-error"])
    driver.assert_matches_fresh_run()
    assert "relative error = 33.3%" in get_inspector_text(driver)


@pytest.mark.parametrize("is_logarithmic", [True, False])
def test_divergence_is_reported_and_does_not_flatten_other_curve(driver, is_logarithmic):
    driver.open_experiment(
        build_experiment(
            CUBIC_ROOT_PROBLEM | {"noise": 0}, {"step": "1/k", "name": "wild"}, {"step": "0.1/k"}
        )
    )
    driver.workspace.convergence_view.log_y_button.setChecked(is_logarithmic)
    driver.trigger_playback_actions("end")
    driver.wait_until_idle()
    canvas = driver.workspace.convergence_view.canvas
    assert get_overlay_texts(canvas)[0] == "wild: diverged at step 5"
    assert np.ptp(find_painted_rows(canvas, 1)) > canvas.height() / 5


def test_growing_distance_is_reported(driver):
    driver.open_experiment(build_experiment(MEAN_PROBLEM, {"step": 5, "name": "wild"}, start=20))
    driver.trigger_playback_actions("end")
    driver.wait_until_idle()
    assert get_overlay_texts(driver.workspace.convergence_view.canvas)[0].startswith(
        "wild: is diverging"
    )


def test_zero_distance_has_own_tick_on_log_axis(driver):
    driver.open_experiment(
        build_experiment(MEAN_PROBLEM, {"step": "1/k", "batch": "all"}, {"step": "1/k"}, start=20)
    )
    driver.trigger_playback_actions("end")
    driver.wait_until_idle()
    canvas = driver.workspace.convergence_view.canvas
    viewport = canvas.get_viewport()
    assert (
        viewport.y_scale.compute_ticks(viewport.y_scale.low, viewport.y_scale.high, 8)[
            viewport.y_scale.zero_coordinate
        ]
        == "0"
    )
    zero_row = canvas.mapFromScene(
        canvas.view_box.mapViewToScene(QPointF(0, viewport.y_scale.zero_coordinate))
    ).y()
    assert (abs(find_painted_rows(canvas, 0) - zero_row) <= 2).sum() > viewport.width / 2
    assert find_painted_rows(canvas, 1).max() < zero_row - 10


def test_hover_readout_shows_values_at_cursor(driver):
    driver.open_experiment("notebook-sgd")
    driver.trigger_playback_actions("end")
    driver.wait_until_idle()
    canvas = driver.workspace.convergence_view.canvas
    driver.qtbot.mouseMove(
        canvas.viewport(), canvas.mapFromScene(canvas.view_box.mapViewToScene(QPointF(10, 0)))
    )
    driver.wait_until(lambda: get_overlay_texts(canvas))
    assert get_overlay_texts(canvas) == ["SGD  k = 10:  4.51181", "MBGD  k = 10:  0.854591"]


def test_method_names_are_not_interpreted_as_html(driver):
    driver.type_text("<b>x", "method", 0, "name")
    driver.wait_until_idle()
    assert driver.workspace.convergence_view.canvas.figure.curves[0].name == "<b>x"
    assert "<b>x" in get_plain_text(driver.workspace.sidebar.method_cards[0].title_label)
    assert "<b>x" in get_inspector_text(driver)


def build_inline_mean_problem(rows):
    return {"kind": "mean", "data": {"kind": "values", "rows": rows}}


EDGE_CASE_EXPERIMENTS = {
    "start on the optimum": build_experiment(build_inline_mean_problem([3]), start=3),
    "huge": build_experiment(build_inline_mean_problem([[1e300, -1e300], [-3e299, 1]]), runs=3),
    "tiny": build_experiment(build_inline_mean_problem([1e-300, 3e-300]), runs=3),
    "narrow": build_experiment(
        build_inline_mean_problem([[1e8, 1], [1e8 + 1e-6, 1]]), start=[1e8, 1]
    ),
    "all diverge": build_experiment(CUBIC_ROOT_PROBLEM, {"step": 50}, runs=20),
    "overflow": build_experiment({"kind": "root", "g": "exp(w^2) - 2"}, {"step": 1}, start=99),
    "undefined": build_experiment({"kind": "root", "g": "log(w)"}, start=-1, runs=2),
    "no root": build_experiment({"kind": "root", "g": "w^2 + 1", "noise": 1}, runs=9),
    "all hidden": build_experiment(MEAN_PROBLEM, {"hidden": True}, runs=2),
    "wide": build_experiment(
        {"kind": "mean", "data": {"kind": "normal", "dim": 100, "n": 3}}, {"batch": 2000}
    ),
}


def test_extreme_values_render_with_finite_axes(driver, subtests):
    for name in EDGE_CASE_EXPERIMENTS:
        with subtests.test(name):
            driver.open_experiment(EDGE_CASE_EXPERIMENTS[name])
            driver.trigger_playback_actions("end")
            assert driver.assert_matches_fresh_run().k == 30
            render_all_views(driver)
            for plot in (driver.workspace.problem_view, driver.workspace.convergence_view):
                figure = plot.build_zoomed_figure(plot.snapshot)
                for axis in (figure.x_scale, figure.y_scale):
                    assert -np.inf < axis.low < axis.high < np.inf
                method_marks = [
                    mark
                    for mark in figure.marks
                    if getattr(mark, "color", "") == current_theme.get_method_color(0)
                ]
                if name == "all hidden":
                    assert not method_marks
                else:
                    # A run that diverges at step 1 draws only a cross marker or a text overlay.
                    marks = figure.marks if name in ("overflow", "undefined") else method_marks
                    assert count_covered_pixels(figure, marks) > 100
                for factor in (1e6, 1e-30):
                    plot.canvas.view_box.scaleBy((factor, factor))
                    plot.repaint()
