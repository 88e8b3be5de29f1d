"""Fast painting in pixel coordinates, tolerating NaN and far out-of-range points."""

import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPaintEngine, QPainter, QPen, QPolygonF

from sa_core.common.array_types import FloatArray
from sa_gui.widgets.theme import current_theme

MAX_PIXEL_COORDINATE = 1e5  # pixels; Qt cannot draw toward points much beyond this
_MAX_SCREEN_PIXEL_RATIO = 3


def get_pixel_ratio(painter: QPainter) -> float | None:
    """Return the device pixels per viewport pixel, or None for vector output (SVG, PDF)."""
    if painter.paintEngine().type() != QPaintEngine.Type.Raster:
        return None
    return painter.deviceTransform().m11()


def is_high_resolution(painter: QPainter) -> bool:
    """Return whether the output resolves more detail than a screen, as print and vectors do."""
    pixel_ratio = get_pixel_ratio(painter)
    return pixel_ratio is None or pixel_ratio > _MAX_SCREEN_PIXEL_RATIO


@lru_cache(maxsize=1024)
def get_color(color: str, alpha: float = 1.0) -> QColor:
    """Return a shared QColor, which callers must not modify. Parsing `color` releases the GIL."""
    alpha_color = QColor(color)
    alpha_color.setAlphaF(alpha)
    return alpha_color


def normalize_number_width(text: str) -> str:
    """Replace a number at the end of `text` with a fixed-width one, for a stable layout."""
    return re.sub(r"\d[\d.]*(e−?\d+)?$", "0.0000000", text)


def create_polygon(x: FloatArray, y: FloatArray) -> QPolygonF:
    if not len(x):  # pyqtgraph cannot fill an empty polygon
        return QPolygonF()
    polygon: QPolygonF = pg.functions.arrayToQPolygonF(
        x.clip(-MAX_PIXEL_COORDINATE, MAX_PIXEL_COORDINATE),
        y.clip(-MAX_PIXEL_COORDINATE, MAX_PIXEL_COORDINATE),
    )
    return polygon


def draw_polyline(painter: QPainter, x: FloatArray, y: FloatArray, pen: QPen) -> None:
    """Draw a line through the pixels (`x`, `y`). A solid line has a gap at each NaN."""
    painter.setPen(pen)
    if pen.style() != Qt.PenStyle.SolidLine:
        is_finite = np.isfinite(x + y)
        painter.drawPolyline(create_polygon(x[is_finite], y[is_finite]))
        return
    # Separate segments are a hundred times faster than a wide, antialiased, self-crossing line.
    segments = _build_segments(x, y)
    if pen.color().alphaF() == 1:  # flat caps leave gaps at joints; translucent caps would overlap
        capped_pen, caps = QPen(pen), Qt.PenCapStyle
        capped_pen.setCapStyle(caps.RoundCap if is_high_resolution(painter) else caps.SquareCap)
        painter.setPen(capped_pen)
    if len(segments):
        draw_primitives(painter.drawLines, QLineF, segments)


def fill_squares(
    painter: QPainter, x: FloatArray, y: FloatArray, side: float, color: QColor
) -> None:
    """Fill a square of about `side` pixels around each point, aligned to the device pixels."""
    in_range = np.abs(x) + np.abs(y) < MAX_PIXEL_COORDINATE
    if not in_range.any():
        return
    pixel_ratio = painter.deviceTransform().m11()
    device_side = max(round(side * pixel_ratio), 1)
    rects = np.full((in_range.sum(), 4), float(device_side))
    rects[:, :2] = np.rint(np.array([x[in_range], y[in_range]]).T * pixel_ratio - device_side / 2)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(color)
    draw_primitives(painter.drawRects, QRectF, rects / pixel_ratio)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, True)


def draw_primitives(draw: Callable[..., None], primitive_type: type, rows: FloatArray) -> None:
    """Pass `rows`, shape (count, 4), to `draw` as QLineF or QRectF, without Python objects.

    `PrimitiveArray` is not public, so pyproject.toml bounds the version of pyqtgraph.
    """
    primitives = pg.Qt.internals.PrimitiveArray(primitive_type, 4)
    primitives.resize(len(rows))
    primitives.ndarray()[:] = rows
    draw(*primitives.drawargs())  # a raw pointer, which is valid only while `primitives` exists


def _build_segments(x: FloatArray, y: FloatArray) -> FloatArray:
    """Convert the points (`x`, `y`) to rows of (x1, y1, x2, y2).

    A segment is shortened if one endpoint exceeds `MAX_PIXEL_COORDINATE`, and dropped if both do.
    """
    segments = np.array([x[:-1], y[:-1], x[1:], y[1:]], float).T
    magnitudes = np.maximum(np.abs(x), np.abs(y))
    in_range = magnitudes < MAX_PIXEL_COORDINATE
    if in_range.all():
        return segments
    if not (magnitudes >= MAX_PIXEL_COORDINATE).any():  # the other points are NaN
        return segments[in_range[:-1] & in_range[1:]]
    segments[in_range[1:]] = segments[in_range[1:]][:, [2, 3, 0, 1]]
    segments = segments[(in_range[:-1] | in_range[1:]) & np.isfinite(segments).all(axis=1)]
    delta = segments[:, 2:] - segments[:, :2]
    shrink_factor = np.maximum(
        np.abs(delta).max(axis=1, keepdims=True) / (2 * MAX_PIXEL_COORDINATE), 1
    )
    return np.hstack([segments[:, :2], segments[:, :2] + delta / shrink_factor])


def create_pen(
    color: str, width: float, alpha: float = 1.0, dash_pattern: tuple[float, ...] = ()
) -> QPen:
    pen = QPen(get_color(color, alpha), width * current_theme.scale_factor)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap)
    if dash_pattern:
        pen.setDashPattern(dash_pattern)
    return pen


def fill_between(
    painter: QPainter, x: FloatArray, top: FloatArray, bottom: FloatArray, color: QColor
) -> None:
    is_finite = np.isfinite(top + bottom)
    outline = np.append(top[is_finite], bottom[is_finite][::-1])
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(color)
    painter.drawPolygon(create_polygon(np.append(x[is_finite], x[is_finite][::-1]), outline))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, True)
