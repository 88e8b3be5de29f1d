"""End-of-curve labels and hover highlighting for the methods' curves."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QFontMetricsF, QGuiApplication, QPainter

from sa_core.common.array_types import FloatArray
from sa_gui.rendering.axis_scale import AxisScale
from sa_gui.rendering.painter_utils import create_pen, get_color, normalize_number_width
from sa_gui.rendering.primitives import Mark, TextOverlay, Viewport
from sa_gui.widgets.theme import current_theme, get_theme_font

_HOVER_DISTANCE = 7  # pixels
_LABEL_OFFSET = 11  # pixels between a curve's endpoint and its label
_LABEL_GAP_RATIO = 0.35  # of a line, between labels if there is space; groups the lines of each
# In pixels at scale factor 1; the actual width is unknown when a figure is built.
_TYPICAL_PLOT_WIDTH = 430
TYPICAL_PROBLEM_PLOT_WIDTH = 340
_MIN_MARGIN_FRACTION, _MAX_MARGIN_FRACTION = 0.15, 0.34  # of the plot width, reserved for labels
_MIN_FONT_SCALE = 0.7  # a label shrinks to this scale before it may overlap its curve
# A name may wrap after its last comma outside brackets, or before a final full-width parenthesis.
_LINE_BREAK_PATTERN = re.compile(
    r"(?:(?<=,) |(?<=，))(?=(?:[^,，()[\]]|[([][^()[\]]*[)\]])*$)|(?=（[^（]*$)"
)


@dataclass(frozen=True, eq=False)
class LabeledCurve:
    name: str
    color: str  # also identifies the marks that belong to the curve
    x: FloatArray
    y: FloatArray
    sublabel: str = ""  # under the name
    is_secondary: bool = False
    build_highlight_marks: Callable[[], list[Mark]] = list  # painted only while highlighted


@dataclass(frozen=True, eq=False)
class CurveLabels:
    """Non-overlapping labels, each beside the last visible point of its curve."""

    curves: Sequence[LabeledCurve]
    reserved_line_count: int = 0  # text lines left free at the top for a notice
    highlighted_color: str = ""

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        font, placements = self.compute_layout(painter.font(), viewport)
        painter.save()
        for curve, endpoint, rect, lines in placements:
            is_faded = self.highlighted_color not in ("", curve.color)
            painter.setOpacity(0.3 if is_faded else 1)
            if abs(rect.center().y() - endpoint.y()) > 3 and rect.left() > endpoint.x():
                painter.setPen(create_pen(curve.color, 1, 0.6))
                painter.drawLine(QLineF(endpoint, QPointF(rect.left() - 1, rect.center().y())))
            painter.fillRect(rect, get_color(current_theme.background, 0.75))
            painter.setFont(_create_label_font(font, curve))
            painter.setPen(get_color(curve.color))
            baseline = rect.top() + QFontMetricsF(font).ascent()
            for row, line in enumerate(lines):  # Qt would space Chinese lines by their own font
                painter.drawText(
                    QPointF(rect.left(), baseline + row * rect.height() / len(lines)), line
                )
        painter.restore()

    def compute_layout(
        self, base_font: QFont, viewport: Viewport
    ) -> tuple[QFont, list[tuple[LabeledCurve, QPointF, QRectF, list[str]]]]:
        """Shrink `base_font` until the labels fit in `viewport`, and position them.

        Returns:
            The font, and (curve, endpoint, label rectangle, text lines) per label, in pixels.
        """
        endpoints = [
            (curve, point)
            for curve in self.curves
            if curve.name and (point := _find_endpoint(curve, viewport))
        ]
        endpoints.sort(key=lambda item: item[1].y())
        top = 0.0
        if self.reserved_line_count:
            top = QFontMetricsF(base_font).height() * self.reserved_line_count + 12
        offset = _LABEL_OFFSET * current_theme.scale_factor
        font = QFont(base_font)
        font.setBold(True)
        # A curve zoomed to the right edge is overlapped by its label at any font size.
        max_endpoint_x = (1 - _MIN_MARGIN_FRACTION / 2) * viewport.width
        has_margin = all(point.x() < max_endpoint_x for _curve, point in endpoints)
        for font_scale in (1, 0.85, 0.7, 0.55):
            font.setPointSizeF(base_font.pointSizeF() * font_scale)
            metrics = QFontMetricsF(font)
            texts = [
                _wrap_label(curve, metrics, viewport.width - point.x() - offset, viewport.width / 2)
                for curve, point in endpoints
            ]
            heights = [1.08 * metrics.height() * len(lines) for lines in texts]
            widths = [
                _measure_lines(lines, _create_label_font(font, curve))
                for (curve, _point), lines in zip(endpoints, texts, strict=True)
            ]
            right_edges = (
                point.x() + offset + width
                for (_curve, point), width in zip(endpoints, widths, strict=True)
            )
            has_overflow = max(right_edges, default=0) > viewport.width
            is_too_wide = font_scale > _MIN_FONT_SCALE and has_margin and has_overflow
            if sum(heights) <= viewport.height - top and not is_too_wide:
                break
        centers = [point.y() for _curve, point in endpoints]
        free_height = max(viewport.height - top - sum(heights), 0)
        gap = min(_LABEL_GAP_RATIO * metrics.height(), free_height / max(len(heights), 1))
        padded_heights = [height + gap for height in heights]
        tops = compute_stacked_positions(centers, padded_heights, top, viewport.height)
        placements = []
        for (curve, point), lines, y, width, height in zip(
            endpoints, texts, tops, widths, heights, strict=True
        ):
            rect = QRectF(
                min(point.x() + offset, viewport.width - width), y + gap / 2, width, height
            )
            placements.append((curve, point, rect, lines))
        return font, placements


def _create_label_font(base_font: QFont, curve: LabeledCurve) -> QFont:
    font = QFont(base_font)
    font.setBold(not curve.is_secondary)
    font.setItalic(curve.is_secondary)
    return font


def _measure_lines(lines: Sequence[str], font: QFont) -> float:
    return max(map(QFontMetricsF(font).horizontalAdvance, lines)) + 1


def _measure_label_width(curve: LabeledCurve) -> float:
    """Return the width in pixels of the wrapped label of `curve`.

    Unless `curve.is_secondary`, a number that ends the sublabel is measured at a fixed width.
    """
    sublabel = curve.sublabel if curve.is_secondary else normalize_number_width(curve.sublabel)
    lines = (*_LINE_BREAK_PATTERN.split(curve.name), sublabel)
    return _measure_lines(lines, _create_label_font(get_theme_font(current_theme), curve))


def _find_endpoint(curve: LabeledCurve, viewport: Viewport) -> QPointF | None:
    """Return the pixel position that the label of `curve` points to, or None if there is none.

    This is the last visible point, or a point on the edge if `curve` passes above or below
    `viewport`. A sublabel describes the final point, so a curve with a sublabel gets its final
    point clamped to `viewport`.
    """
    if curve.sublabel and len(curve.x):
        (final_x,), (final_y,) = viewport.to_pixels(curve.x[-1], curve.y[-1])
        return QPointF(
            min(max(0, final_x), viewport.width), min(max(0.01, final_y), viewport.height)
        )
    x, y = viewport.to_pixels(curve.x, curve.y)
    in_x_range = (x >= 0) & (x <= viewport.width) & ~np.isnan(y)
    for mask in (in_x_range & (y >= 0) & (y <= viewport.height), in_x_range):
        if mask.any():
            last_index = np.flatnonzero(mask)[-1]
            return QPointF(x[last_index], min(max(y[last_index], 0), viewport.height) or 0.01)
    return None


def _wrap_label(
    curve: LabeledCurve, metrics: QFontMetricsF, wrap_width: float, max_width: float
) -> list[str]:
    """Return the text lines of the name and sublabel of `curve`, elided to `max_width` pixels.

    The name wraps if it is wider than `wrap_width` or `max_width`.
    """
    name = " ".join(curve.name.split())
    needs_wrap = metrics.horizontalAdvance(name) > min(wrap_width, max_width)
    name_lines = _LINE_BREAK_PATTERN.split(name) if needs_wrap else [name]
    lines = [line for line in (*name_lines, curve.sublabel) if line] or [""]
    return [metrics.elidedText(line, Qt.TextElideMode.ElideRight, max_width) for line in lines]


def compute_stacked_positions(
    centers: list[float], heights: list[float], top: float, bottom: float
) -> list[float]:
    """Stack boxes in order without overlap, as close to `centers` as possible.

    Args:
        centers: Preferred vertical center of each box, ascending, in pixels.
        heights: Height of each box.
        top: Smallest y available.
        bottom: Largest y available.

    Returns:
        The top of each box.
    """
    offsets = [*accumulate(heights, initial=0.0)]
    groups: list[list[float]] = []  # touching boxes move together, by their mean preferred shift
    for center, height, offset in zip(centers, heights, offsets, strict=False):
        groups.append([center - height / 2 - offset])
        while len(groups) > 1 and _compute_mean(groups[-2]) > _compute_mean(groups[-1]):
            groups[-2:] = [groups[-2] + groups[-1]]
    shifts = [
        min(max(_compute_mean(group), top), bottom - offsets[-1])
        for group in groups
        for _box in group
    ]
    return [float(shift + offset) for shift, offset in zip(shifts, offsets, strict=False)]


def _compute_mean(values: list[float]) -> float:
    return sum(values) / len(values)


def add_label_margin(
    x_scale: AxisScale, curves: Sequence[LabeledCurve], plot_width: float = _TYPICAL_PLOT_WIDTH
) -> AxisScale:
    """Extend `x_scale` by a margin without ticks for the labels of `curves`.

    `plot_width` is the expected width of the plot, in pixels at scale factor 1.
    """
    max_width = max(map(_measure_label_width, curves), default=0)
    margin_width = max_width / current_theme.scale_factor + _LABEL_OFFSET
    fraction = min(
        max(math.ceil(100 * margin_width / plot_width) / 100, _MIN_MARGIN_FRACTION),
        _MAX_MARGIN_FRACTION,
    )
    return replace(
        x_scale,
        high=x_scale.low + (x_scale.high - x_scale.low) / (1 - fraction),
        max_tick_coordinate=min(x_scale.high, x_scale.max_tick_coordinate),
    )


def find_hovered_color(
    curves: Sequence[LabeledCurve], marks: Sequence[Mark], viewport: Viewport, position: QPointF
) -> str:
    """Return the color of the label or curve at the pixel `position`, or an empty string."""
    for labels in (mark for mark in marks if isinstance(mark, CurveLabels)):
        for curve, _endpoint, rect, _text in labels.compute_layout(
            QGuiApplication.font(), viewport
        )[1]:
            if rect.contains(position):
                return curve.color
    distances = [(_compute_distance(curve, viewport, position), curve.color) for curve in curves]
    distance, color = min(distances, default=(np.inf, ""))
    return color if distance <= _HOVER_DISTANCE * current_theme.scale_factor else ""


def _compute_distance(curve: LabeledCurve, viewport: Viewport, position: QPointF) -> float:
    """Return the distance in pixels from `position` to the polyline of `curve`."""
    x, y = viewport.to_pixels(curve.x, curve.y)
    with np.errstate(all="ignore"):
        points = (x - position.x()) + 1j * (y - position.y())
        segments = np.diff(points, append=points[-1:])
        fraction = np.nan_to_num((-points / segments).real).clip(0, 1)
        return float(np.fmin.reduce(np.abs(points + fraction * segments), initial=np.inf))


@dataclass(frozen=True, eq=False)
class FadedGroup:
    marks: list[Mark]

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        painter.save()
        painter.setOpacity(0.2)
        for mark in self.marks:
            mark.paint(painter, viewport)
        painter.restore()


def apply_highlight(color: str, curves: Sequence[LabeledCurve], marks: list[Mark]) -> list[Mark]:
    """Return `marks` with those of `color` in front and those of other curves faded."""
    other_colors = {curve.color for curve in curves} - {color}
    if len(other_colors) == len({curve.color for curve in curves}):
        return marks
    faded_marks: list[Mark] = []
    front_marks = [
        mark for curve in curves if curve.color == color for mark in curve.build_highlight_marks()
    ]
    for mark in marks:
        if isinstance(mark, CurveLabels):
            front_marks.append(replace(mark, highlighted_color=color))
        elif (
            isinstance(mark, TextOverlay) or not other_colors or getattr(mark, "color", "") == color
        ):
            front_marks.append(mark)
        else:
            faded_marks.append(mark)
    return [FadedGroup(faded_marks), *front_marks]
