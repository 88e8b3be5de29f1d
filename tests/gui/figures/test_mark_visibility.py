"""Decimation and overlap must not hide peaks, steps, methods or labels."""

import numpy as np
import pytest
from PySide6.QtGui import QColor, QImage, QPainter

import sa_core
from sa_core.experiment.view_settings import ViewSettings
from sa_core.problems.mdp.grid_map import TARGET
from sa_gui.families.mdp.cell_colors import get_cell_fill_color
from sa_gui.figures.animation import create_main_figure_builders
from sa_gui.figures.iterate_history import build_iterate_history_figure
from sa_gui.rendering.annotations import AnnotationGroup
from sa_gui.rendering.axis_scale import AxisScale
from sa_gui.rendering.curve_labels import add_label_margin
from sa_gui.rendering.primitives import Arrow, Line, ReferenceLine, Scatter, Series, Viewport
from sa_gui.widgets.theme import current_theme
from tests.builders import MEAN_PROBLEM, build_experiment

pytestmark = pytest.mark.usefixtures("qapp")


def paint_marks(marks, x_scale, y_scale, size=100):
    """Return the RGB values of the painted pixels, shape (size, size)."""
    image = QImage(size, size, QImage.Format.Format_RGB32)
    image.fill("white")
    with QPainter(image) as painter:
        for mark in marks:
            mark.paint(painter, Viewport(x_scale, y_scale, size, size))
    return np.frombuffer(image.constBits(), np.uint32).reshape(size, size).copy()


def list_marks(figure, mark_type):
    return [mark for mark in figure.marks if isinstance(mark, mark_type)]


def build_problem_figure(snapshot, **view):
    return create_main_figure_builders(ViewSettings(**view))[0](snapshot)


def test_decimated_series_keeps_peaks():
    y = np.zeros(1000)
    y[[305, 707]] = 0.8, -0.8
    series = Series(np.arange(1000.0), y, "black")
    pixels = paint_marks([series], AxisScale("", 0, 1000), AxisScale("", -1, 1))
    rows = np.flatnonzero((pixels == QColor("black").rgb()).any(axis=1))
    assert [rows[0], rows[-1]] == pytest.approx([10, 90], abs=2)


def test_iterate_curve_keeps_extrema_of_unrecorded_steps():
    values = np.zeros(5000)
    values[[4002, 4502]] = 7, -3
    problem = {"kind": "mean", "data": {"kind": "values", "rows": values.tolist()}}
    method = {"step": 1, "sampling": "in-order"}
    snapshot = sa_core.run(build_experiment(problem, method, steps=5000, start=0))
    assert not snapshot[0].trail.w.any()
    (series,) = list_marks(build_iterate_history_figure(snapshot), Series)
    assert (series.y.min(), series.y.max()) == (-3, 7)


def test_decimated_path_keeps_first_steps():
    snapshot = sa_core.run(build_experiment(MEAN_PROBLEM, {"step": 0.1}, steps=2000, start=[9, 9]))
    (line,) = list_marks(build_problem_figure(snapshot), Line)
    points, w = np.column_stack([line.x, line.y]), snapshot[0].trail.w
    assert len(points) < len(w) / 2
    assert points[:50] == pytest.approx(w[:50])
    assert points.min(axis=0) == pytest.approx(w.min(axis=0))


def test_graph_of_g_shows_where_diverging_method_leaves():
    problem = {"kind": "root", "g": "w^3 - 5", "noise": 0}
    methods = {"step": "1/k", "name": "large"}, {"step": 0.05}
    figure = build_problem_figure(sa_core.run(build_experiment(problem, *methods, start=0)))
    arrow = list_marks(figure, Arrow)[0]
    assert (arrow.x, arrow.color) == ((0, figure.x_scale.high), current_theme.get_method_color(0))
    (group,) = list_marks(figure, AnnotationGroup)
    assert [annotation.text for annotation in group.annotations] == ["large: w = 5 at step 1"]


def test_highlighted_sample_has_legend_entry():
    figure = build_problem_figure(sa_core.run(sa_core.load("mean-as-root")))
    assert "current mini-batch" in [entry.text for entry in figure.legend]


def test_reference_line_ends_before_label_margin():
    x_scale = add_label_margin(AxisScale("", 0, 1), [])
    pixels = paint_marks([ReferenceLine(0.5, "black")], x_scale, AxisScale("", 0, 1))
    columns = np.flatnonzero((pixels != QColor("white").rgb()).any(axis=0))
    assert 75 < columns[-1] <= 85


def test_target_color_is_visible_on_visit_map():
    snapshot = sa_core.run(sa_core.load("exploration"))
    figure = build_problem_figure(snapshot, show=("visits",))
    marks = figure.background_layer.build_marks(Viewport(figure.x_scale, figure.y_scale, 280, 280))
    pixels = paint_marks(marks, figure.x_scale, figure.y_scale, 280)
    assert (pixels == QColor(get_cell_fill_color(TARGET)).rgb()).sum() > 500


@pytest.mark.parametrize(
    ("problem", "view"),
    [
        (MEAN_PROBLEM, {}),
        ({"kind": "root", "g": "w - 1"}, {}),
        ({"kind": "root", "g": "w - 1"}, {"picture": "iterates"}),
    ],
)
def test_coinciding_methods_have_nested_end_markers(problem, view):
    methods = {"step": 0.1, "name": "first"}, {"step": 0.1, "name": "second"}
    figure = build_problem_figure(sa_core.run(build_experiment(problem, *methods)), **view)
    lower, upper = list_marks(figure, Scatter)[-2:]
    assert (lower.x, lower.y) == (upper.x, upper.y)
    assert lower.color != upper.color
    assert lower.size >= upper.size + 4


@pytest.mark.parametrize("plot", ["relative-error", "error-decomposition"])
def test_update_plots_have_growing_axis_and_step_markers(plot):
    run = sa_core.Run(build_experiment(MEAN_PROBLEM, {"step": 0.1}, steps=1000, start=[9, 9]))
    run.seek(15)
    figure = create_main_figure_builders(ViewSettings(plot=plot))[1](run.snapshot())
    assert figure.x_scale.max_tick_coordinate == 20
    (series,) = list_marks(figure, Series)
    assert any(mark.y is series.y and mark.alpha == 1 for mark in list_marks(figure, Scatter))
