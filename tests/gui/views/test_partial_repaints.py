"""Partial repaints and deferred updates must give the same pixels as a full repaint."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QApplication, QWidget

from sa_gui.models.iteration_rows import IterationRows
from sa_gui.rendering.axis_scale import AxisScale
from sa_gui.rendering.primitives import Scatter, Viewport
from sa_gui.widgets.controls import TextBlock
from sa_gui.widgets.equation_layout import EquationView
from sa_gui.widgets.layouts import vbox
from sa_gui.widgets.virtual_table import VirtualTable
from tests.builders import MEAN_PROBLEM, build_experiment


def read_screen(widget):
    """Return the displayed pixels. `QWidget.grab` would repaint them first."""
    QApplication.processEvents()
    return widget.screen().grabWindow(widget.winId()).toImage()


def test_partial_repaints_of_table_match_full_repaint(application, qtbot):
    table = VirtualTable()
    qtbot.addWidget(table)
    qtbot.addWidget(table.scroll_bar)
    table.set_headers([("k", ""), ("value", "")])
    values = {k: str(k * k) for k in range(100)}

    def show_rows():
        rows = table.visible_rows
        colors = ["red" if k == table.current_row else "black" for k in rows]
        table.set_texts(rows, [[str(k), values[k]] for k in rows], colors)

    def select_rows():
        modifier = Qt.KeyboardModifier.ShiftModifier
        qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, modifier, QPoint(9, 40))

    def change_value(text):
        values[table.visible_rows[1]] = text
        show_rows()

    table.view_changed.connect(show_rows)
    table.resize(300, 200)
    with qtbot.waitExposed(table):
        table.show()
    actions = {
        "append": lambda: table.set_position(2, 3),
        "jump": lambda: table.set_position(40, 41),
        "step": lambda: table.set_position(41, 42),
        "steps between paints": lambda: [table.set_position(k, k + 1) for k in (42, 43, 45)],
        "back": lambda: table.set_position(44, 46),
        "select": select_rows,
        "scroll": lambda: table.scroll_bar.setValue(table.scroll_bar.value() - 2),
        "change": lambda: change_value("7"),
        "widen": lambda: change_value("1234567890"),
        "truncate": lambda: table.set_position(1, 2),
    }
    previous_image = read_screen(table)
    for name, action in actions.items():
        action()
        QApplication.processEvents()  # Qt repaints resized columns from a timer
        image = read_screen(table)
        table.viewport().repaint()
        assert previous_image != image == read_screen(table), name
        previous_image = image


def test_rapid_edits_defer_rows_and_keep_table_width(driver, monkeypatch):
    driver.open_experiment(build_experiment(MEAN_PROBLEM, {"step": 0.5}, steps=9, start=20))
    driver.trigger_playback_actions("end")
    driver.wait_until_idle()
    panel = driver.workspace.step_inspector.iteration_table
    # Opening the experiment also started the timer.
    driver.wait_until(lambda: panel.is_up_to_date and not panel._edit_timer.isActive())
    panel._edit_timer.setInterval(60_000)  # every further edit belongs to one drag

    def set_step_size(step_size):
        driver.window.document.set_value(("method", 0, "step"), step_size, is_dragging=True)
        driver.wait_until_idle()

    def read_last_step_size():
        return panel.table.item(panel.table.rowCount() - 1, 1).text()

    set_step_size(0.4)
    driver.wait_until(lambda: read_last_step_size() == "0.4")
    width = panel.width()
    with monkeypatch.context() as patch:
        patch.setattr(IterationRows, "load_rows", lambda *_arguments: pytest.fail("not deferred"))
        set_step_size(0.3)
        set_step_size(0.2)
        driver.wait_until(lambda: read_last_step_size() == "…")
    assert panel.width() == width
    panel._edit_timer.start(0)  # the drag ends
    driver.wait_until(lambda: read_last_step_size() == "0.2")


def test_content_that_wraps_after_a_resize_is_not_clipped(application, qtbot):
    window, equation_view, text_block = QWidget(), EquationView(), TextBlock("text")
    qtbot.addWidget(window)
    vbox(equation_view, text_block, None, parent=window)
    equation_view.set_lines(("a + b + c + d", "e + f + g + h"))
    text_block.setText("word " * 12)
    window.resize(700, 300)
    window.show()
    qtbot.waitUntil(lambda: bool(equation_view.lines))
    initial_heights = {view: view.height() for view in (equation_view, text_block)}
    window.resize(200, 300)
    for view, initial_height in initial_heights.items():
        qtbot.waitUntil(lambda view=view, height=initial_height: view.height() > height)
        QApplication.processEvents()
        assert view.viewport().height() == view.height()


def paint_point(x, pixel_ratio):
    """Return the opacities around a point of size 3 at (`x`, 5) in a 10 x 10 viewport."""
    side = round(10 * pixel_ratio)
    image = QImage(side, side, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(0)
    scale = AxisScale("", 0, 10)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(pixel_ratio, pixel_ratio)
        Scatter(x, 5, "black", 3).paint(painter, Viewport(scale, scale, 10, 10))
    return (np.frombuffer(image.constBits(), np.uint32).reshape(side, side) >> 24) / 255


def test_small_point_is_a_disc_at_its_position_in_print_resolution(application):
    opacities = paint_point(4.2, pixel_ratio=8)
    assert opacities.sum() == pytest.approx(np.pi * 12**2, rel=0.03)
    center_x = np.average(np.arange(80) + 0.5, weights=opacities.sum(axis=0))
    assert center_x == pytest.approx(8 * 4.2, abs=0.2)


def test_small_points_have_equal_sizes_at_fractional_scale(application):
    assert {paint_point(x, pixel_ratio=1.5).sum() for x in np.linspace(3, 7, 17)} == {16}
