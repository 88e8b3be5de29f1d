"""Text annotations that avoid each other and stay inside the viewport."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter

from sa_gui.rendering.painter_utils import get_color
from sa_gui.rendering.primitives import Viewport
from sa_gui.widgets.theme import current_theme

_VIEWPORT_MARGIN = 20  # pixels; anchors farther outside the viewport are skipped


class Annotation(NamedTuple):
    text: str
    anchor: tuple[float, float]
    direction: tuple[float, float]  # from `anchor` to the text; positive is right and up
    color: str
    offset_lines: float = 0.25  # distance from `anchor`, in line heights


@dataclass(frozen=True)
class AnnotationGroup:
    """Annotations painted in order without overlap.

    An annotation that overlaps an earlier one is moved if `has_background` is set, and skipped
    otherwise.
    """

    annotations: Sequence[Annotation]
    has_background: bool = False

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        metrics = painter.fontMetrics()
        occupied_rects: list[QRectF] = []
        for text, anchor, (dx, dy), color, offset_lines in self.annotations:
            (x,), (y,) = viewport.to_pixels(*anchor)
            if not (
                -_VIEWPORT_MARGIN <= x <= viewport.width + _VIEWPORT_MARGIN
                and -_VIEWPORT_MARGIN <= y <= viewport.height + _VIEWPORT_MARGIN
            ):
                continue
            width, height = metrics.horizontalAdvance(text) + 6, metrics.height()
            length = math.hypot(dx, dy) or 1
            offset = offset_lines * height
            x += dx / length * (offset + width / 2) - width / 2
            y -= dy / length * (offset + height / 2) + height / 2
            x, y = max(min(x, viewport.width - width), 0), max(min(y, viewport.height - height), 0)
            rect = QRectF(x, y, width, height)
            if overlapped_rect := next(filter(rect.intersects, occupied_rects), None):
                if not self.has_background:
                    continue
                rect.moveTopLeft(
                    QPointF(
                        x, overlapped_rect.top() + math.copysign(height, y - overlapped_rect.y())
                    )
                )
            occupied_rects.append(rect)
            if self.has_background:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(get_color(current_theme.background, 0.85))
                painter.drawRoundedRect(rect, 4, 4)
            painter.setPen(get_color(color))
            painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)
