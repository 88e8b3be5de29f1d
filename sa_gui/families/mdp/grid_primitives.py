"""Drawing primitives for a grid of unit cells. Each paints many cells, for performance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter

from sa_core.common.array_types import FloatArray
from sa_gui.rendering.painter_utils import MAX_PIXEL_COORDINATE, draw_primitives, get_color
from sa_gui.rendering.primitives import Viewport

_FONT_SIZE_RATIO = 0.28  # relative to the cell size; five characters fit in a cell
_MIN_FONT_SIZE = 8.5  # pixels
_MAX_FONT_SIZE = 40  # pixels
_MAX_TEXT_WIDTH_RATIO = 0.8  # relative to the cell size; clears the cell's outline


def compute_cell_size(viewport: Viewport) -> float:
    """Return the side length of a cell in pixels."""
    return viewport.width / (viewport.x_scale.high - viewport.x_scale.low)


def can_fit_cell_labels(viewport: Viewport) -> bool:
    return compute_cell_size(viewport) * _FONT_SIZE_RATIO >= _MIN_FONT_SIZE


@dataclass(frozen=True, eq=False)
class GridCells:
    """Filled unit cells centered at (`x`, `y`), separated by one pixel."""

    x: FloatArray
    y: FloatArray
    colors: Sequence[str]

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        corners = (
            *viewport.to_pixels(self.x - 0.5, self.y + 0.5),
            *viewport.to_pixels(self.x + 0.5, self.y - 0.5),
        )
        boxes = np.column_stack(corners).clip(-MAX_PIXEL_COORDINATE, MAX_PIXEL_COORDINATE).round()
        colors = np.array(self.colors)
        boxes[:, 2:] -= boxes[:, :2] + 1
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(Qt.PenStyle.NoPen)
        for color in set(self.colors):
            painter.setBrush(get_color(color))
            draw_primitives(painter.drawRects, QRectF, boxes[colors == color])
        painter.restore()


@dataclass(frozen=True, eq=False)
class CellLabels:
    """Labels that scale with the cell size, on opaque backgrounds that hide lines below them."""

    x: FloatArray
    y: FloatArray
    texts: Sequence[str]
    background_colors: Sequence[str]
    color: str

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        cell_size = compute_cell_size(viewport)
        font = painter.font()
        font_size = round(min(_FONT_SIZE_RATIO * cell_size, _MAX_FONT_SIZE))
        painter.save()
        painter.setPen(get_color(self.color))
        font.setPixelSize(font_size)
        painter.setFont(font)
        metrics = painter.fontMetrics()
        x_pixels, y_pixels = (axis.tolist() for axis in viewport.to_pixels(self.x, self.y))
        labels = zip(x_pixels, y_pixels, self.texts, self.background_colors, strict=True)
        for x, y, text, background_color in labels:
            if text and abs(x) + abs(y) < MAX_PIXEL_COORDINATE:
                width = metrics.horizontalAdvance(text)
                scale = min(_MAX_TEXT_WIDTH_RATIO * cell_size / width, 1) if width else 1
                if (pixel_size := max(int(font_size * scale), 1)) != font.pixelSize():
                    font.setPixelSize(pixel_size)
                    painter.setFont(font)
                half_width = width * scale / 2
                painter.fillRect(
                    QRectF(x - half_width, y - font_size / 2, 2 * half_width, font_size),
                    get_color(background_color),
                )
                text_rect = QRectF(x - 200, y - 50, 400, 100)
                painter.drawText(text_rect, Qt.AlignmentFlag.AlignCenter, text)
        painter.restore()
