"""Tick labels over axis lengths and ranges, and the category labels of exported figures."""

from itertools import pairwise

import numpy as np
import pytest
from PySide6.QtGui import QPainter

from sa_gui.rendering import axis_scale
from sa_gui.rendering.canvas import Canvas
from sa_gui.rendering.export_size import create_column_size, create_pixel_size, create_slide_size
from sa_gui.rendering.figure import Figure

SCALES = [
    *(
        axis_scale.build_count_scale("k", count, count, is_logarithmic)
        for count in (10, 30, 200, 5000, 10**5, 10**7)
        for is_logarithmic in (False, True)
    ),
    *(
        axis_scale.build_log_scale("y", [low, low * ratio], is_tight=is_tight)
        for low in (4e-9, 0.31, 7, 2e6)
        for ratio in (1.05, 2, 9, 40, 1e4, 1e13)
        for is_tight in (False, True)
    ),
    *(axis_scale.build_linear_scale("y", [low, low + 7]) for low in (-3, 0.6, 1000)),
    *(axis_scale.AxisScale("i", 0.4, count + 0.6, has_integer_ticks=True) for count in (4, 9, 60)),
]


@pytest.mark.parametrize("target_count", [1.5, 2, 3, 4, 5, 8, 20])
def test_every_axis_has_distinct_separated_labels(target_count):
    for scale in SCALES:
        ticks = scale.compute_ticks(scale.low, scale.high, target_count)
        coordinates = sorted(value for value in ticks if scale.low <= value <= scale.high)
        assert len(coordinates) == len(set(ticks.values())), scale
        assert len(coordinates) >= (3 if target_count >= 4 else 2), (scale, ticks)
        min_distance = min(upper - lower for lower, upper in pairwise(coordinates))
        if target_count >= 3:
            assert min_distance / (scale.high - scale.low) * target_count > 0.33, (scale, ticks)


def render_texts(monkeypatch, size, x_scale):
    texts, draw_text = [], QPainter.drawText

    def record_text(painter, *arguments):
        texts.append(arguments[-1])
        return draw_text(painter, *arguments)

    monkeypatch.setattr(QPainter, "drawText", record_text)
    figure = Figure("", x_scale, axis_scale.build_linear_scale("y", [0.2, 0.4]), [])
    size.render_image(size.create_renderer([figure]), 1)
    return set(texts)


def test_column_figure_labels_every_decade(qapp, monkeypatch):
    scale = axis_scale.build_count_scale("k", 5000, 5000, is_logarithmic=True)
    assert {"0", "1", "10", "100", "1000"} <= {
        text.replace(",", "") for text in render_texts(monkeypatch, create_column_size(1), scale)
    }


@pytest.mark.parametrize("count", [3, 9, 25])
@pytest.mark.parametrize(
    "size", [create_column_size(1), create_slide_size(), create_pixel_size(800, 600)]
)
def test_exported_figure_names_every_category(qapp, monkeypatch, size, count):
    names = tuple(f"feature {index}" for index in range(count))
    scale = axis_scale.AxisScale(
        "i", 0.4, count + 0.6, has_integer_ticks=True, category_labels=names
    )
    assert set(names) <= render_texts(monkeypatch, size, scale)


@pytest.mark.parametrize("values", [(0.61, 0.69), (3, 11), (0.02, 900)])
def test_tight_log_scale_spans_values(values):
    scale = axis_scale.build_log_scale("loss", values, is_tight=True)
    low, high = np.log10(values)
    assert scale.low < low < high < scale.high
    assert (high - low) / (scale.high - scale.low) > 0.75


def test_axis_labels_stay_centered_when_their_text_changes(application, qtbot):
    canvas = Canvas()
    qtbot.addWidget(canvas)
    for axis in canvas._axes.values():
        axis.set_axis_scale(axis_scale.AxisScale("w", 0, 1))
        axis.resize(300, 300)
        center = axis.label.mapRectToParent(axis.label.boundingRect()).center()
        axis.set_axis_scale(axis_scale.AxisScale("a much longer label", 0, 1))
        offset = axis.label.mapRectToParent(axis.label.boundingRect()).center() - center
        assert offset.manhattanLength() <= 1
