"""Displays a `Figure` with pyqtgraph, with zoom, hover readout, a drag handle and a brush."""

from collections.abc import Hashable
from dataclasses import replace
from html import escape
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFont, QMouseEvent, QPainter
from PySide6.QtWidgets import QGraphicsItem

from sa_core.common.i18n import _, get_language
from sa_gui.models.view_state import ZoomState
from sa_gui.rendering.axis_scale import TICK_SPACING_PIXELS, AxisScale
from sa_gui.rendering.curve_labels import apply_highlight, find_hovered_color
from sa_gui.rendering.figure import Figure
from sa_gui.rendering.primitives import Mark, Viewport
from sa_gui.widgets.bindings import on_appearance_change
from sa_gui.widgets.exception_guard import report_exceptions
from sa_gui.widgets.theme import current_theme

_MAX_ZOOM_FACTOR = 1e9
_MIN_RELATIVE_SPAN = 1e-13  # near the resolution of float64
_MAX_PAN_SPANS = 1e4
_MAX_LOG_COORDINATE = 310


class Canvas(pg.GraphicsView):
    """A plot of one view box and two axes, without the 70 menu widgets of a `PlotWidget`."""

    handle_dragged = Signal(float, float)
    drag_finished = Signal()
    point_clicked = Signal(float, float)
    zoom_changed = Signal(bool)
    brush_moved = Signal(float, float)
    brush_released = Signal()
    rotation_dragged = Signal(float, float)  # dx and dy in pixels; positive is right and down

    def __init__(self, zoom: ZoomState | None = None) -> None:
        super().__init__()
        self.figure = Figure("", AxisScale("", 0, 1), AxisScale("", 0, 1))
        self.zoom = zoom or ZoomState()
        self._figure_language = get_language()
        self.highlighted_color = ""  # color of the hovered curve
        self._cursor_position: QPointF | None = None
        self._background_key: Hashable = None
        self._background_marks: list[Mark] = []
        self._fitted_scales: Hashable = None
        self._is_brush_enabled = self._is_brushing = False
        self._overlay_marks: list[Mark] = []
        self.is_rotatable = False  # if set, a left drag rotates instead of panning
        self.rotation_drag_position: QPointF | None = None

        self.view_box = pg.ViewBox(enableMenu=False)
        self.view_box.setMinimumSize(1, 1)  # a zero size makes the view transform singular
        self._axes = {side: _ScaleAxis(side, self.view_box) for side in TICK_SPACING_PIXELS}
        grid = pg.GraphicsLayout()
        grid.setContentsMargins(1, 3, 9, 1)
        grid.setSpacing(0)
        grid.addItem(self._axes["left"], 0, 0)
        grid.addItem(self.view_box, 0, 1)
        grid.addItem(self._axes["bottom"], 1, 1)
        self.setCentralItem(grid)
        self.setAntialiasing(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        for widget in (self, self.viewport()):
            widget.setAcceptDrops(False)  # the main window handles dropped files
        self.view_box.disableAutoRange()
        self.view_box.sigRangeChangedManually.connect(self._on_zoomed)
        self._layer = _MarkLayer(self)
        self.handle = pg.TargetItem(symbol="o")
        self.handle.hide()
        self.handle.sigPositionChanged.connect(self._on_handle_moved)
        self.handle.sigPositionChangeFinished.connect(lambda: self.drag_finished.emit())
        self.view_box.addItem(self.handle, ignoreBounds=True)
        self.scene().sigMouseMoved.connect(self._update_hover)
        self.scene().sigMouseClicked.connect(self._on_scene_clicked)
        self._apply_appearance()
        on_appearance_change(self, self._apply_appearance)

    def _apply_appearance(self) -> None:
        self.setBackground(current_theme.background)
        self.scene().setFont(self.font())
        for axis in self._axes.values():
            axis.apply_appearance(self.font())
        self.handle.scale = 15 * current_theme.scale_factor  # pyqtgraph's name for the size
        self.handle.setPen(current_theme.foreground, width=2)
        self.handle.setBrush(current_theme.background + "96")
        self.handle.setHoverPen(current_theme.accent_color, width=3)
        self.handle.setHoverBrush(current_theme.background)
        self.handle.setToolTip(_("Drag to move the initial iterate w₁"))
        self.handle.viewTransformChanged()
        self._background_key = None

    def set_figure(self, figure: Figure) -> None:
        previous_figure = self.figure
        if self.handle.moving:  # freeze the axes during a drag
            figure.x_scale, figure.y_scale = previous_figure.x_scale, previous_figure.y_scale
        self.figure = figure
        self._axes["bottom"].set_axis_scale(figure.x_scale)
        self._axes["left"].set_axis_scale(figure.y_scale)
        # Translated axis labels still name the same quantities.
        is_same_language = self._figure_language == get_language()
        self._figure_language = get_language()
        if not self.is_zoomed or (
            _build_coordinate_system_key(figure, is_same_language)
            != _build_coordinate_system_key(previous_figure, is_same_language)
        ):
            self.reset_zoom()
        self.handle.setVisible(figure.handle_position is not None)
        if figure.handle_position and not self.handle.moving:
            self.handle.setPos(
                float(figure.x_scale.to_coordinate(figure.handle_position[0])),
                float(figure.y_scale.to_coordinate(figure.handle_position[1])),
            )
        self._update_marks()

    def _update_marks(self) -> None:
        """Repaint the marks with the other widgets. An item's update would paint separately."""
        self.viewport().update(self.mapFromScene(self.view_box.sceneBoundingRect()).boundingRect())

    def reset_zoom(self) -> None:
        x, y = self.figure.x_scale, self.figure.y_scale
        has_equal_aspect = self.figure.has_equal_aspect
        if self._fitted_scales != (x, y, has_equal_aspect):
            self._fitted_scales = (x, y, has_equal_aspect)
            self.view_box.setAspectLocked(
                has_equal_aspect, ratio=x.unit / y.unit if has_equal_aspect else 1
            )
            self.view_box.setLimits(**_compute_view_limits("x", x), **_compute_view_limits("y", y))
            self.view_box.setRange(xRange=(x.low, x.high), yRange=(y.low, y.high), padding=0)
            self.zoom.ranges = None
            self.zoom_changed.emit(False)

    @property
    def is_zoomed(self) -> bool:
        return self.zoom.ranges is not None

    def get_viewport(self) -> Viewport:
        (left, right), (bottom, top) = self.view_box.viewRange()
        x = replace(self.figure.x_scale, low=left, high=right)
        y = replace(self.figure.y_scale, low=bottom, high=top)
        return Viewport(x, y, self.view_box.width(), self.view_box.height())

    def collect_marks(self, viewport: Viewport) -> list[Mark]:
        """Return all marks to paint, from back to front."""
        figure = self.figure
        background = figure.background_layer
        cache_key = (background.cache_key if background else None, viewport)
        if cache_key != self._background_key:
            self._background_marks = background.build_marks(viewport) if background else []
            self._background_key = cache_key
        hover_marks: list[Mark] = []
        # With the brush enabled, a readout would hide the cells to paint.
        if figure.build_hover_marks and self._cursor_position and not self._is_brush_enabled:
            hover_marks = figure.build_hover_marks(*self._map_to_data(self._cursor_position))
        marks = apply_highlight(self.highlighted_color, figure.curves, figure.marks)
        return [*self._background_marks, *marks, *self._overlay_marks, *hover_marks]

    def highlight_curve(self, color: str) -> None:
        if color != self.highlighted_color:
            self.highlighted_color = color
            self._update_marks()

    def set_brush_enabled(self, is_enabled: bool) -> None:
        """Set whether a left drag paints instead of panning."""
        self._is_brush_enabled = is_enabled
        self.setCursor(Qt.CursorShape.CrossCursor if is_enabled else Qt.CursorShape.ArrowCursor)

    def set_overlay(self, marks: list[Mark]) -> None:
        """Paint `marks` above the figure without adding them to the figure."""
        self._overlay_marks = marks
        self._update_marks()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._is_brush_enabled and event.button() == Qt.MouseButton.LeftButton:
            self._is_brushing = True
            self.mouseMoveEvent(event)
        elif self.is_rotatable and event.button() == Qt.MouseButton.LeftButton:
            self.rotation_drag_position = event.position()
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._is_brushing:
            self.brush_moved.emit(*self._map_to_data(self.mapToScene(event.position().toPoint())))
        elif self.rotation_drag_position is not None:
            delta = event.position() - self.rotation_drag_position
            self.rotation_drag_position = event.position()
            self.rotation_dragged.emit(delta.x(), delta.y())
        else:
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._is_brushing and event.button() == Qt.MouseButton.LeftButton:
            self._is_brushing = False
            self.brush_released.emit()
        elif (
            self.rotation_drag_position is not None and event.button() == Qt.MouseButton.LeftButton
        ):
            self.rotation_drag_position = None
            self.drag_finished.emit()
        else:
            super().mouseReleaseEvent(event)

    def _map_to_data(self, scene_point: QPointF) -> tuple[float, float]:
        point = self.view_box.mapSceneToView(scene_point)
        return self.figure.x_scale.to_value(point.x()), self.figure.y_scale.to_value(point.y())

    def _on_zoomed(self) -> None:
        self.zoom.ranges, self._fitted_scales = self.view_box.viewRange(), None
        self.zoom_changed.emit(True)

    def _on_handle_moved(self) -> None:
        if self.handle.moving:
            position = self.handle.pos()
            self.handle_dragged.emit(
                self.figure.x_scale.to_value(position.x()),
                self.figure.y_scale.to_value(position.y()),
            )

    def _update_hover(self, scene_point: QPointF | None) -> None:
        is_inside = scene_point is not None and self.view_box.sceneBoundingRect().contains(
            scene_point
        )
        self._cursor_position = scene_point if is_inside else None
        figure = self.figure
        position = self._cursor_position and self.view_box.mapFromScene(self._cursor_position)
        color = ""
        if position:
            color = find_hovered_color(figure.curves, figure.marks, self.get_viewport(), position)
        self.highlight_curve(color)
        if figure.build_hover_marks:
            self._update_marks()

    def _on_scene_clicked(self, event: Any) -> None:
        if self.view_box.sceneBoundingRect().contains(event.scenePos()):
            self.point_clicked.emit(*self._map_to_data(event.scenePos()))

    def sizeHint(self) -> QSize:
        return QSize(200, 100)

    def leaveEvent(self, event: QEvent) -> None:
        self._update_hover(None)
        super().leaveEvent(event)

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        # pyqtgraph also calls this from its constructor.
        if "handle" in vars(self) and not self.is_zoomed:
            self._fitted_scales = None
            self.reset_zoom()


def _build_coordinate_system_key(figure: Figure, include_labels: bool) -> Hashable:
    """Return a key for the axes' coordinate system. The zoom resets when the key changes."""
    return tuple(
        (include_labels and scale.label, scale.is_logarithmic, scale.unit)
        for scale in (figure.x_scale, figure.y_scale)
    )


def _compute_view_limits(axis: str, scale: AxisScale) -> dict[str, float]:
    """Return the pan and zoom arguments of `ViewBox.setLimits` for `axis`, "x" or "y"."""
    span = scale.high - scale.low
    low, high = scale.low - _MAX_PAN_SPANS * span, scale.high + _MAX_PAN_SPANS * span
    if scale.is_logarithmic:
        low, high = -_MAX_LOG_COORDINATE, _MAX_LOG_COORDINATE
    min_span = max(
        span / _MAX_ZOOM_FACTOR, _MIN_RELATIVE_SPAN * max(abs(scale.low), abs(scale.high))
    )
    return {f"{axis}Min": low, f"{axis}Max": high, f"min{axis.upper()}Range": min_span}


class _MarkLayer(pg.GraphicsObject):
    """Paints all marks in pixel coordinates, so no scene item is created or deleted per frame."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas.view_box)
        self._canvas = canvas
        self.setZValue(-200)  # under the handle
        canvas.view_box.sigResized.connect(self.prepareGeometryChange)
        canvas.view_box.sigRangeChanged.connect(lambda: self.update())

    def boundingRect(self) -> QRectF:
        return QRectF(self._canvas.view_box.rect())

    def paint(self, painter: QPainter, *_unused: Any) -> None:
        with report_exceptions():
            viewport = self._canvas.get_viewport()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for mark in self._canvas.collect_marks(viewport):
                mark.paint(painter, viewport)


class _ScaleAxis(pg.AxisItem):
    def __init__(self, side: str, view_box: pg.ViewBox) -> None:
        self._scale = AxisScale("", 0, 1)
        self._ticks: dict[float, str] = {}
        super().__init__(side, linkView=view_box, maxTickLength=4)
        self.enableAutoSIPrefix(False)
        # Each update of the marks touches the rectangle of the axis.
        self.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        self.setStyle(hideOverlappingLabels=False)

    def apply_appearance(self, font: QFont) -> None:
        self.setPen(current_theme.axis_color)
        self.setTextPen(current_theme.muted_color)
        self.label.setFont(font)
        self.setTickFont(font)
        self._reset_text_size()
        self.resizeEvent()  # centers the label

    def _reset_text_size(self) -> None:
        """Clear the cached tick label size, of which pyqtgraph would keep up to 10 pixels."""
        self.textWidth = self.textHeight = 0

    def set_axis_scale(self, scale: AxisScale) -> None:
        if self.isVisible() != bool(scale.label):
            # Unlike `setVisible`, `show` and `hide` update the space that the axis takes.
            if scale.label:
                self.show()
            else:
                self.hide()
        if scale.label != self._scale.label:
            self.setLabel(escape(scale.label))
            self._reset_text_size()
            self.resizeEvent()  # pyqtgraph centers the label only on a resize
        if scale != self._scale:
            self._scale = scale
            self.picture = None
            self.update()

    def paint(self, *arguments: Any) -> None:
        with report_exceptions():
            super().paint(*arguments)

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        self._ticks = self._scale.compute_ticks(
            low, high, size / TICK_SPACING_PIXELS[self.orientation] / current_theme.scale_factor
        )
        return [(1.0, [coordinate for coordinate in self._ticks if low <= coordinate <= high])]

    def tickStrings(self, values: list[float], *_unused: float) -> list[str]:
        return [self._ticks[value] for value in values]
