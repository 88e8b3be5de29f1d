"""The drawing primitives of a figure, in data coordinates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath

from sa_core.common.array_types import FloatArray, IntArray
from sa_gui.rendering.axis_scale import AxisScale
from sa_gui.rendering.painter_utils import (
    MAX_PIXEL_COORDINATE,
    create_pen,
    create_polygon,
    draw_polyline,
    fill_between,
    fill_squares,
    get_color,
    is_high_resolution,
)
from sa_gui.widgets.theme import current_theme

_MAX_SQUARE_POINT_SIZE = 3  # pixels; on screen, such a square looks like a disc and paints faster
_COLUMN_WIDTH = 2  # pixels; lines are decimated per column


@dataclass(frozen=True)
class Viewport:
    """The visible range of both scales, and its size in pixels."""

    x_scale: AxisScale
    y_scale: AxisScale
    width: float
    height: float

    def to_pixels(self, x: ArrayLike, y: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """Convert data values to pixels from the top-left corner, as arrays of at least 1-D."""
        x_scale, y_scale = self.x_scale, self.y_scale
        with np.errstate(all="ignore"):
            return (
                _scale_to_pixels(x_scale, x, x_scale.low, self.width),
                _scale_to_pixels(y_scale, y, y_scale.high, -self.height),
            )


def _scale_to_pixels(
    axis: AxisScale, values: ArrayLike, origin: float, length: float
) -> FloatArray:
    coordinates = np.array(axis.to_coordinate(values), copy=None, ndmin=1)
    pixels = (coordinates - origin) * (length / (axis.high - axis.low))
    return np.minimum(np.maximum(pixels, -1e300), 1e300)


class Mark(Protocol):
    """A drawing primitive."""

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        """Paint the mark.

        Args:
            painter: Uses pixel coordinates, with the origin at the plot's top-left corner.
            viewport: Maps data values to those pixels.
        """


def _find_column_starts(x: FloatArray, width: float) -> IntArray:
    """Return the index of the first point in each column of `_COLUMN_WIDTH` pixels.

    `x` holds ascending pixel positions. All points left of 0 form one column, as do all points
    right of `width`.
    """
    column = np.minimum(np.maximum(x, -_COLUMN_WIDTH), width + _COLUMN_WIDTH) // _COLUMN_WIDTH
    is_start = np.ones(len(x), bool)
    is_start[1:] = column[1:] != column[:-1]
    return is_start.nonzero()[0]


def _find_column_extrema(y: FloatArray, starts: IntArray, ends: IntArray) -> IntArray:
    """Return the indices of the minimum and maximum of `y` in each column, ignoring NaN.

    `starts` and `ends` hold the indices of the first and the last point in each column.
    """
    counts = ends - starts + 1
    indices = []
    for reduction in (np.fmin, np.fmax):
        is_extremum = y == reduction.reduceat(y, starts).repeat(counts)
        indices.append(np.maximum.reduceat(np.arange(len(y)) * is_extremum, starts))
    return np.concatenate(indices)


@dataclass(frozen=True, eq=False)
class Line:
    x: ArrayLike
    y: ArrayLike
    color: str
    width: float = 2.0
    alpha: float = 1.0
    dash_pattern: tuple[float, ...] = ()

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        x, y = viewport.to_pixels(self.x, self.y)
        cells = np.floor(np.array([x, y]) / _COLUMN_WIDTH)
        enters_cell = np.ones(len(x), bool)
        enters_cell[1:-1] = (cells[:, 1:-1] != cells[:, :-2]).any(axis=0)
        draw_polyline(
            painter,
            x[enters_cell],
            y[enters_cell],
            create_pen(self.color, self.width, self.alpha, self.dash_pattern),
        )


@dataclass(frozen=True, eq=False)
class Series:
    """A line over ascending `x`, decimated per pixel column.

    If `y_range` is set, the extrema of each column are drawn as a translucent envelope.
    Otherwise the extrema are vertices of the line.
    """

    x: FloatArray
    y: FloatArray
    color: str
    y_range: FloatArray | None = None  # shape (point_count, 2): min, max since the previous point
    width: float = 2.0
    alpha: float = 1.0
    dash_pattern: tuple[float, ...] = ()

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        x, y = viewport.to_pixels(self.x, self.y)
        starts = _find_column_starts(x, viewport.width)
        ends = np.concatenate([starts[1:], [len(x)]]) - 1
        is_vertex = np.zeros(len(x), bool)
        is_vertex[ends] = is_vertex[starts[-1:]] = is_vertex[0] = True
        if self.y_range is None and len(starts) < len(x):
            is_vertex[_find_column_extrema(y, starts, ends)] = True
        elif self.y_range is not None:
            bottom, top = viewport.to_pixels(0, self.y_range.T)[1]
            top, bottom = np.fmin.reduceat(top, starts), np.fmax.reduceat(bottom, starts)
            if (top < bottom).any():
                fill_between(painter, x[ends], top, bottom, get_color(self.color, 0.3 * self.alpha))
        draw_polyline(
            painter,
            x[is_vertex],
            y[is_vertex],
            create_pen(self.color, self.width, self.alpha, self.dash_pattern),
        )


@dataclass(frozen=True, eq=False)
class Band:
    x: FloatArray
    low: FloatArray
    high: FloatArray
    color: str
    alpha: float = 0.14

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        x, (bottom, top) = viewport.to_pixels(self.x, [self.low, self.high])
        fill_between(painter, x, top, bottom, get_color(self.color, self.alpha))


@dataclass(frozen=True, eq=False)
class Scatter:
    x: ArrayLike
    y: ArrayLike
    color: str
    size: float
    alpha: float = 1.0
    is_hollow: bool = False

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        x, y = viewport.to_pixels(self.x, self.y)
        diameter = current_theme.scale_factor * self.size
        color = get_color(self.color, self.alpha)
        is_small_disc = self.size <= _MAX_SQUARE_POINT_SIZE and not self.is_hollow
        if is_small_disc and not is_high_resolution(painter):
            fill_squares(painter, x, y, diameter, color)
            return
        if self.is_hollow:
            painter.setPen(create_pen(self.color, 1.6, self.alpha))
            painter.setBrush(Qt.BrushStyle.NoBrush)
        else:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(color)
        for center_x, center_y in zip(x.tolist(), y.tolist(), strict=True):
            if abs(center_x) + abs(center_y) < MAX_PIXEL_COORDINATE:
                painter.drawEllipse(QPointF(center_x, center_y), diameter / 2, diameter / 2)


@dataclass(frozen=True, eq=False)
class Rug:
    """A rug plot of `x` along the bottom edge, with opacity increasing with density."""

    x: FloatArray
    color: str
    row_index: int

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        x = viewport.to_pixels(self.x, 0)[0]
        height = 8 * current_theme.scale_factor
        counts = np.bincount(
            (x[(x >= 0) & (x < viewport.width)] / _COLUMN_WIDTH).astype(int), minlength=1
        )
        top = viewport.height - (self.row_index + 1) * (height + 1)
        max_count = counts.max()
        for column in np.flatnonzero(counts).tolist():
            color = get_color(self.color, 0.2 + 0.8 * counts[column] / max_count)
            painter.fillRect(
                column * _COLUMN_WIDTH, round(top), _COLUMN_WIDTH, round(height), color
            )


@dataclass(frozen=True)
class ReferenceLine:
    """A horizontal or vertical line at `value`, spanning the viewport.

    A dashed horizontal line ends before the margin that is reserved for curve labels.
    """

    value: float
    color: str
    is_vertical: bool = False
    dash_pattern: tuple[float, ...] = (5, 4)

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        x, y = viewport.to_pixels([self.value] * 2, [self.value] * 2)
        x_extent, y_extent = np.array([0, viewport.width]), np.array([0, viewport.height])
        if self.dash_pattern:
            scale = viewport.x_scale
            fraction = (scale.max_tick_coordinate - scale.low) / (scale.high - scale.low)
            x_extent = x_extent * np.clip(fraction, 0, 1)
        x, y = (x, y_extent) if self.is_vertical else (x_extent, y)
        draw_polyline(painter, x, y, create_pen(self.color, 1, dash_pattern=self.dash_pattern))


@dataclass(frozen=True)
class Arrow:
    x: tuple[float, float]
    y: tuple[float, float]
    color: str

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        x, y = viewport.to_pixels(self.x, self.y)
        dx, dy = x[1] - x[0], y[1] - y[0]
        length = math.hypot(dx, dy)
        if not 2 < length < MAX_PIXEL_COORDINATE:
            return
        head_fraction = min(13 * current_theme.scale_factor, 4 + length / 2) / length
        base_x, base_y = x[1] - head_fraction * dx, y[1] - head_fraction * dy
        offset_x, offset_y = 0.42 * head_fraction * dy, -0.42 * head_fraction * dx
        draw_polyline(
            painter, np.array([x[0], base_x]), np.array([y[0], base_y]), create_pen(self.color, 3)
        )
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(get_color(self.color))
        corners_x = np.array([x[1], base_x + offset_x, base_x - offset_x])
        corners_y = np.array([y[1], base_y + offset_y, base_y - offset_y])
        painter.drawPolygon(create_polygon(corners_x, corners_y))


@dataclass(frozen=True, eq=False)
class Rectangles:
    """Filled rectangles, each between two x and two y."""

    x: tuple[ArrayLike, ArrayLike]
    y: tuple[ArrayLike, ArrayLike]
    color: str
    alpha: float = 1.0

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        corners = (
            *viewport.to_pixels(self.x[0], self.y[0]),
            *viewport.to_pixels(self.x[1], self.y[1]),
        )
        edges = np.column_stack(np.broadcast_arrays(*corners)).clip(
            -MAX_PIXEL_COORDINATE, MAX_PIXEL_COORDINATE
        )
        color = get_color(self.color, self.alpha)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)  # avoids seams
        for left, bottom, right, top in edges.round():
            if not math.isnan(left + bottom + right + top):
                rect = QRectF(QPointF(left, top), QPointF(right, bottom))
                painter.fillRect(rect.normalized(), color)
        painter.restore()


@dataclass(frozen=True, eq=False)
class TextLabels:
    """Texts centered on points, scaled down together until all fit in `available_width`."""

    x: ArrayLike
    y: ArrayLike
    texts: Sequence[str]
    color: str
    available_width: float  # in the units of x

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        max_text_width = max(map(painter.fontMetrics().horizontalAdvance, self.texts), default=0)
        available_pixels = np.diff(viewport.to_pixels([0, self.available_width], 0)[0])[0]
        font = painter.font()
        font.setPointSizeF(
            max(font.pointSizeF() * min(1, available_pixels / (max_text_width or 1)), 1)
        )
        painter.save()
        painter.setFont(font)
        painter.setPen(get_color(self.color))
        for x, y, text in np.broadcast(
            *viewport.to_pixels(self.x, self.y), np.array(self.texts, object)
        ):
            if abs(x) + abs(y) < MAX_PIXEL_COORDINATE:
                painter.drawText(
                    QRectF(x - 900, y - 30, 1800, 60), Qt.AlignmentFlag.AlignCenter, text
                )
        painter.restore()


@dataclass(frozen=True)
class TextOverlay:
    """Lines of (text, color) in a corner of the viewport."""

    lines: tuple[tuple[str, str], ...]
    align_left: bool = False
    hint: str = ""  # usage hint on the last line; omitted from exports
    align_bottom: bool = False
    avoid_x: float | None = None  # if set, the overlay goes on the side opposite this x value

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        metrics = painter.fontMetrics()
        lines = list(self.lines)
        if self.hint:
            lines.append((self.hint, current_theme.muted_color))
        available_width = int(viewport.width) - 20
        texts = [
            metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, available_width)
            for text, _ in lines
        ]
        if not texts:
            return
        width = max(map(metrics.horizontalAdvance, texts)) + 12
        height = metrics.height() * len(texts) + 6
        align_left = (
            self.align_left
            if self.avoid_x is None
            else viewport.to_pixels(self.avoid_x, 0)[0][0] > viewport.width / 2
        )
        left = 4 if align_left else viewport.width - width - 4
        rect = QRectF(left, viewport.height - height - 4 if self.align_bottom else 4, width, height)
        painter.setPen(get_color(current_theme.border_color))
        painter.setBrush(get_color(current_theme.background, 0.9))
        painter.drawRoundedRect(rect, 4, 4)
        for row, (text, (_, color)) in enumerate(zip(texts, lines, strict=True)):
            painter.setPen(get_color(color))
            painter.drawText(
                rect.topLeft() + QPointF(6, 3 + metrics.ascent() + row * metrics.height()), text
            )


@dataclass(frozen=True, eq=False)
class CrossMarkers:
    x: ArrayLike
    y: ArrayLike
    color: str
    arm_length: float = 5

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        x, y = viewport.to_pixels(self.x, self.y)
        is_inside = (abs(x) < 2 * viewport.width) & (abs(y) < 2 * viewport.height)
        shape = np.array([[-1, 1, np.nan, -1, 1, np.nan], [-1, 1, np.nan, 1, -1, np.nan]])
        arms = current_theme.scale_factor * self.arm_length * shape
        strokes = (x[is_inside, None] + arms[0]).ravel(), (y[is_inside, None] + arms[1]).ravel()
        draw_polyline(painter, *strokes, create_pen(self.color, min(self.arm_length / 2.5, 1.6)))


@dataclass(frozen=True, eq=False)
class FilledPolygon:
    rings: Sequence[FloatArray]  # each of shape (point_count, 2); a nested ring is a hole
    color: str

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        path = QPainterPath()
        for ring in self.rings:
            path.addPolygon(create_polygon(*viewport.to_pixels(ring[:, 0], ring[:, 1])))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)  # avoids seams
        painter.fillPath(path, get_color(self.color))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
