"""A figure's legend: its entries, symbols and layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter

from sa_core.experiment.view_settings import LayerName
from sa_gui.rendering.painter_utils import create_pen, get_color, normalize_number_width
from sa_gui.widgets.theme import current_theme

# (width, opacity, dash pattern) by symbol.
_LINE_STYLES: dict[str, tuple[float, float, tuple[float, ...]]] = {
    "─": (1.2, 1, ()),
    "━": (2.5, 1, ()),
    "▬": (3.5, 1, ()),
    "═": (2.5, 0.45, ()),
    "╌╌": (1.4, 1, (4, 3)),
    "┄": (1.4, 1, (3, 2)),
    "╍": (2.2, 1, (3, 1.5)),
    "╍╍": (2.2, 1, (3, 1.5)),
    "···": (1.5, 1, (1, 2)),
    "-·-": (1.4, 1, (6, 2, 1, 2)),
    "▪▪▪": (2.5, 1, (1, 1)),
}
_VERTICAL_DASH_PATTERNS: dict[str, tuple[float, ...]] = {"│": (), "┆": (3, 2), "┊": (1, 2)}
# The following geometry is in pixels, relative to the symbol's center.
_DISCS: dict[str, tuple[float, list[tuple[float, float]]]] = {
    "●": (4, [(0, 0)]),
    "•": (2.2, [(0, 0)]),
    "◉": (2, [(0, 0)]),
    "∙∙": (1.6, [(-3, 0), (3, 0)]),
    "∷": (1.2, [(-4, -2), (0, -4), (4, -1), (-2, 3), (3, 4), (0, 0)]),
}
_RING_RADII = {"○": 4.2, "◯": 5.2, "◉": 5}
_BOX_SIZES = {"▇": (12, 10), "■": (10, 10), "▮": (6, 11), "▪": (4, 4)}
_STROKES: dict[str, list[tuple[float, float, float, float]]] = {
    "✕": [(-4, -4, 4, 4), (-4, 4, 4, -4)],
    "×": [(-3, -3, 3, 3), (-3, 3, 3, -3)],
    "→": [(-6, 0, 6, 0), (6, 0, 2, -3), (6, 0, 2, 3)],
    "↑": [(0, 5, 0, -5), (0, -5, -3, -1), (0, -5, 3, -1)],
    "↓": [(0, -5, 0, 5), (0, 5, -3, 1), (0, 5, 3, 1)],
    "□": [(-5, -5, 5, -5), (5, -5, 5, 5), (5, 5, -5, 5), (-5, 5, -5, -5)],
    "▱": [(-3, -4, 6, -4), (6, -4, 3, 4), (3, 4, -6, 4), (-6, 4, -3, -4)],
    "|||": [(x, -4, x, 4) for x in (-5, -1, 1.5, 5)],
}
_SHAPE_SYMBOLS = {
    *_LINE_STYLES,
    *_VERTICAL_DASH_PATTERNS,
    *_DISCS,
    *_RING_RADII,
    *_BOX_SIZES,
    *_STROKES,
}


def compute_symbol_width(symbol: str) -> float:
    if not symbol:
        return 0
    return current_theme.scale_factor * (19 if symbol in _LINE_STYLES else 12)


def paint_symbol(painter: QPainter, symbol: str, color: str, rect: QRectF) -> None:
    """Paint `symbol` centered in `rect`: as shapes if it has a definition, else as text."""
    center = rect.center()
    scale = current_theme.scale_factor
    painter.setPen(create_pen(color, 1.5))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    if symbol not in _SHAPE_SYMBOLS:
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, symbol)
    for endpoints in _STROKES.get(symbol, ()):
        painter.drawLine(QLineF(*(scale * length for length in endpoints)).translated(center))
    if symbol in _RING_RADII:
        painter.drawEllipse(center, scale * _RING_RADII[symbol], scale * _RING_RADII[symbol])
    if symbol in _LINE_STYLES:
        painter.setPen(create_pen(color, *_LINE_STYLES[symbol]))
        painter.drawLine(QLineF(rect.left(), center.y(), rect.right(), center.y()))
    if symbol in _VERTICAL_DASH_PATTERNS:
        painter.setPen(create_pen(color, 1.4, 1, _VERTICAL_DASH_PATTERNS[symbol]))
        painter.drawLine(QLineF(0, -6 * scale, 0, 6 * scale).translated(center))
    if symbol in _BOX_SIZES:
        width, height = (scale * length for length in _BOX_SIZES[symbol])
        fill_rect = QRectF(-width / 2, -height / 2, width, height).translated(center)
        painter.fillRect(fill_rect, get_color(color, 0.6 if symbol == "▇" else 1))
    if symbol in _DISCS:
        radius, offsets = _DISCS[symbol]
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(get_color(color))
        for offset in offsets:
            painter.drawEllipse(center + QPointF(*offset) * scale, scale * radius, scale * radius)


_PREFERRED_MAX_LINE_COUNT = 2
_SWATCH_WIDTH = 8
_LINE_BREAK_PATTERN = re.compile(r"(?<=[ ，。：；])")  # Chinese has no spaces between its words


@dataclass(frozen=True)
class LegendEntry:
    symbol: str  # empty for a note, whose text is painted in `color`
    text: str
    color: str
    layer: LayerName | None = None  # the entry is omitted while this layer is hidden
    color_ramp: tuple[str, ...] = ()  # colors from low to high, painted instead of a symbol
    prefix: str = ""  # text before the color ramp
    has_changing_number: bool = False  # reserves a fixed width for the number that ends `text`

    def compute_text_offset(self, metrics: QFontMetricsF) -> float:
        """Return the total width of the prefix, the symbol or ramp, and the padding."""
        ramp_width = _SWATCH_WIDTH * current_theme.scale_factor * len(self.color_ramp)
        icon_width = compute_symbol_width(self.symbol) + ramp_width
        padding = 4 * current_theme.scale_factor if icon_width else 0
        return metrics.horizontalAdvance(self.prefix) + icon_width + padding

    def compute_width(self, metrics: QFontMetricsF) -> float:
        text = normalize_number_width(self.text) if self.has_changing_number else self.text
        return self.compute_text_offset(metrics) + metrics.horizontalAdvance(text)


@dataclass(frozen=True)
class LegendLayout:
    """Entries with their rectangles, relative to the legend's top-left corner."""

    font: QFont
    entry_rects: list[tuple[LegendEntry, QRectF]]

    @property
    def height(self) -> float:
        return self.entry_rects[-1][1].bottom() if self.entry_rects else 0

    @property
    def line_count(self) -> int:
        return len({rect.top() for _entry, rect in self.entry_rects})

    def paint(self, painter: QPainter, top_left: QPointF) -> None:
        painter.save()
        painter.translate(top_left)
        painter.setFont(self.font)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for entry, rect in self.entry_rects:
            _paint_entry(painter, entry, rect, QFontMetricsF(self.font))
        painter.restore()


def compute_legend_layout(
    entries: Sequence[LegendEntry], font: QFont, width: float
) -> LegendLayout:
    """Wrap `entries` to `width` pixels. An enlarged `font` shrinks to avoid a third line."""
    reduced_scales = [scale for scale in (0.9, 0.8, 0.7) if scale * current_theme.scale_factor >= 1]
    for font_scale in (1, *reduced_scales):
        scaled_font = QFont(font)
        scaled_font.setPointSizeF(font.pointSizeF() * font_scale)
        layout = LegendLayout(
            scaled_font, list(_position_entries(entries, QFontMetricsF(scaled_font), width))
        )
        if layout.line_count <= _PREFERRED_MAX_LINE_COUNT:
            break
    return layout


def paint_legend(painter: QPainter, entries: Sequence[LegendEntry], bounds: QRectF) -> float:
    """Paint `entries` at the bottom of `bounds`, and return the height used."""
    layout = compute_legend_layout(entries, painter.font(), bounds.width())
    layout.paint(painter, bounds.bottomLeft() - QPointF(0, layout.height))
    return layout.height


def _position_entries(
    entries: Sequence[LegendEntry], metrics: QFontMetricsF, width: float
) -> Iterator[tuple[LegendEntry, QRectF]]:
    left, top = 0.0, 0.0
    line_height = metrics.height() + 2
    for entry in (
        wrapped_entry
        for source_entry in entries
        for wrapped_entry in _wrap_entry(source_entry, metrics, width)
    ):
        if left and left + entry.compute_width(metrics) > width:
            left, top = 0, top + line_height
        yield entry, QRectF(left, top, entry.compute_width(metrics), line_height)
        left += entry.compute_width(metrics) + 0.75 * metrics.height()


def _wrap_entry(entry: LegendEntry, metrics: QFontMetricsF, width: float) -> Iterator[LegendEntry]:
    """Split a note wider than `width` at spaces or punctuation; elide any remaining overflow."""
    lines = [""]
    for part in [entry.text] if entry.symbol else _LINE_BREAK_PATTERN.split(entry.text):
        if lines[-1] and metrics.horizontalAdvance(lines[-1] + part.rstrip()) > width:
            lines.append("")
        lines[-1] += part
    for line in map(str.rstrip, lines):
        available_width = width - entry.compute_text_offset(metrics) + 1
        yield replace(
            entry, text=metrics.elidedText(line, Qt.TextElideMode.ElideRight, available_width)
        )


def _paint_entry(
    painter: QPainter, entry: LegendEntry, rect: QRectF, metrics: QFontMetricsF
) -> None:
    baseline = rect.top() + 1 + metrics.ascent()
    swatch_width = _SWATCH_WIDTH * current_theme.scale_factor
    painter.setPen(QColor(current_theme.muted_color if entry.symbol else entry.color))
    painter.drawText(QPointF(rect.left(), baseline), entry.prefix)
    painter.drawText(
        QPointF(rect.left() + entry.compute_text_offset(metrics), baseline), entry.text
    )
    left = rect.left() + metrics.horizontalAdvance(entry.prefix)
    for index, color in enumerate(entry.color_ramp):
        swatch_rect = QRectF(
            left + index * swatch_width, rect.top() + 3, swatch_width + 0.5, rect.height() - 6
        )
        painter.fillRect(swatch_rect, get_color(color))
    if entry.symbol:
        symbol_rect = QRectF(left, rect.top(), compute_symbol_width(entry.symbol), rect.height())
        paint_symbol(painter, entry.symbol, entry.color, symbol_rect)
