"""A flow layout of typeset equations."""

import math
from functools import reduce

from PySide6.QtCore import QByteArray, QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from sa_gui.widgets.bindings import bind, on_appearance_change
from sa_gui.widgets.controls import set_scroll_area_height
from sa_gui.widgets.latex_text import convert_latex_to_text
from sa_gui.widgets.typesetting import Typesetter

_MIN_SCALE = 0.75  # an equation that is still too wide at this scale scrolls
_HORIZONTAL_SPACING = 32  # pixels
_ROW_SPACING = 3  # pixels
_DISABLED_OPACITY = 0.35


class EquationView(QAbstractScrollArea):
    """Displays equations in wrapping rows, or one per row if `is_stacked` is set."""

    def __init__(self, zoom: float = 1.35, is_stacked: bool = False) -> None:
        super().__init__()
        self._is_stacked = is_stacked
        self._requested_lines: tuple[str, ...] = ()
        self._renderers: list[QSvgRenderer] = []
        self._rects: list[QRectF] = []
        self._image: QImage | None = None  # of `_renderers` at `_rects`
        self.typesetter = Typesetter(self, zoom)
        self.typesetter.typesetting_finished.connect(self._load_renderers)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        bind(self.setFixedHeight, lambda: round(1.4 * zoom * self.fontInfo().pixelSize()))
        on_appearance_change(self, self._update_layout)

    @property
    def lines(self) -> tuple[str, ...]:
        """The LaTeX source of the displayed equations."""
        return self.typesetter.formulas

    @property
    def single_row_width(self) -> int:
        widths = [renderer.viewBoxF().width() for renderer in self._renderers]
        return math.ceil(sum(widths) + _HORIZONTAL_SPACING * len(widths[1:])) + 1

    def set_lines(self, lines: tuple[str, ...]) -> None:
        """Typeset the LaTeX `lines` asynchronously, then replace the displayed equations."""
        if lines != self._requested_lines:
            self._requested_lines = lines
            self.setAccessibleName("; ".join(map(convert_latex_to_text, lines)))
        self.typesetter.request_formulas(lines)

    def _load_renderers(self) -> None:
        for renderer in self._renderers:
            renderer.deleteLater()
        svg_documents = filter(None, map(self.typesetter.svg_by_formula.get, self.lines))
        self._renderers = [QSvgRenderer(QByteArray(svg), self) for svg in svg_documents]
        self._update_layout()

    def _update_layout(self) -> None:
        rows: list[list[QRectF]] = []
        for renderer in self._renderers:
            view_box = renderer.viewBoxF()  # the baseline is at y = 0
            scale = min(max(self.width() / (view_box.width() or 1), _MIN_SCALE), 1)
            rect = QRectF(
                0, view_box.top() * scale, view_box.width() * scale, view_box.height() * scale
            )
            left = (
                rows[-1][-1].right() + _HORIZONTAL_SPACING
                if rows and not self._is_stacked
                else math.inf
            )
            if left + rect.width() <= self.width():
                rows[-1].append(rect.translated(left, 0))
            else:
                rows.append([rect])
        self._rects, self._image = [], None
        bottom = 0.0
        for row in rows:
            baseline = bottom - min(rect.top() for rect in row)
            self._rects += [rect.translated(0, baseline) for rect in row]
            bottom = baseline + max(rect.bottom() for rect in row) + _ROW_SPACING
        overflow_width = int(max((rect.right() for rect in self._rects), default=0)) - self.width()
        scroll_bar = self.horizontalScrollBar()
        scroll_bar.setRange(0, max(overflow_width, 0))
        scroll_bar.setPageStep(self.width())
        if rows:
            scroll_bar_height = scroll_bar.sizeHint().height() if overflow_width > 0 else 0
            set_scroll_area_height(self, math.ceil(bottom) + scroll_bar_height)
        self.viewport().update()

    def _render_image(self) -> QImage:
        """Rasterize the equations, because the view repaints whenever the text above it wraps."""
        bounds = reduce(QRectF.united, self._rects, QRectF(0, 0, 1, 1))
        pixel_ratio = self.devicePixelRatioF()
        size = (bounds.size() * pixel_ratio).toSize() + QSize(1, 1)
        image = QImage(size, QImage.Format.Format_ARGB32_Premultiplied)
        image.setDevicePixelRatio(pixel_ratio)
        image.fill(Qt.GlobalColor.transparent)
        with QPainter(image) as painter:
            for renderer, rect in zip(self._renderers, self._rects, strict=True):
                renderer.render(painter, rect)
        return image

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._image is None or self._image.devicePixelRatio() != self.devicePixelRatioF():
            self._image = self._render_image()
        with QPainter(self.viewport()) as painter:
            painter.setOpacity(1 if self.isEnabled() else _DISABLED_OPACITY)
            painter.drawImage(-self.horizontalScrollBar().value(), 0, self._image)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()
