"""Caches expensive marks as an image between frames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter

from sa_gui.rendering.painter_utils import get_pixel_ratio
from sa_gui.rendering.primitives import Mark, Viewport


@dataclass(eq=False)
class CachedLayer:
    """Rasterizes `marks` once per viewport and pixel ratio. Vector output bypasses the cache."""

    marks: Sequence[Mark]
    _cache_key: tuple[Viewport, float] | None = None
    _image: QImage = field(default_factory=QImage)

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        pixel_ratio = get_pixel_ratio(painter)
        if pixel_ratio is None:
            self._paint_marks(painter, viewport)
            return
        width, height = (
            max(math.ceil(pixel_ratio * side), 1) for side in (viewport.width, viewport.height)
        )
        if self._cache_key != (viewport, pixel_ratio):
            self._cache_key = (viewport, pixel_ratio)
            self._image = QImage(width, height, QImage.Format.Format_ARGB32_Premultiplied)
            self._image.fill(Qt.GlobalColor.transparent)
            with QPainter(self._image) as image_painter:
                image_painter.scale(pixel_ratio, pixel_ratio)
                image_painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                self._paint_marks(image_painter, viewport)
        painter.drawImage(QRectF(0, 0, width / pixel_ratio, height / pixel_ratio), self._image)

    def _paint_marks(self, painter: QPainter, viewport: Viewport) -> None:
        for mark in self.marks:
            mark.paint(painter, viewport)
