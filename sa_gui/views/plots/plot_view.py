"""The base plot widget: title, toggle buttons, canvas and legend."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QToolButton, QWidget

from sa_core.common.i18n import N_, _
from sa_core.engine.results.snapshot import Snapshot
from sa_core.experiment.view_settings import LayerName
from sa_gui.figures.layers import LayerVisibility
from sa_gui.models.view_state import ViewState, ZoomState
from sa_gui.rendering.canvas import Canvas
from sa_gui.rendering.figure import Figure
from sa_gui.views.plots.layers_button import LayersButton
from sa_gui.views.plots.plot_header import LegendWidget, PlotTitleLabel
from sa_gui.widgets.bindings import bind
from sa_gui.widgets.controls import create_button
from sa_gui.widgets.layouts import hbox, vbox
from sa_gui.widgets.snapshot_view import SnapshotView


class PlotView(SnapshotView):
    context_menu_requested = Signal(object, object)  # this PlotView, and a global QPoint

    def __init__(self, view: ViewState | None = None, zoom: ZoomState | None = None) -> None:
        super().__init__()
        self.canvas = Canvas(zoom)
        self.canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.title_label = PlotTitleLabel(_("Loading…"))
        self.legend = LegendWidget()
        self.layers = LayerVisibility(view or ViewState())
        self.layers_button = LayersButton()
        self.layers_button.layer_toggled.connect(self._toggle_layer)
        self.legend.entry_hovered.connect(self.canvas.highlight_curve)
        self.reset_zoom_button = create_button(
            N_("Reset zoom"), N_("Fit the axes to the data"), "link"
        )
        self.reset_zoom_button.clicked.connect(self.canvas.reset_zoom)
        self.canvas.zoom_changed.connect(self.reset_zoom_button.setVisible)
        self.canvas.drag_finished.connect(self.refresh_view)

        self.toggle_buttons: list[QToolButton] = []
        self._header = hbox(
            (self.title_label, 1), self.reset_zoom_button, self.layers_button, spacing=3
        )
        self._layout = vbox(
            self._header,
            (self.canvas, 1),
            self.legend,
            parent=self,
            margins=(10, 4, 6, 4),
            spacing=0,
        )
        bind(self.title_label.setMinimumHeight, lambda: self.fontMetrics().height() + 8)
        self.reset_zoom_button.hide()

    def add_toggle_button(
        self, text: str, tooltip: str, on_toggled: Callable[[bool], None]
    ) -> QToolButton:
        button = create_button(text, tooltip, "toggle")
        button.clicked.connect(lambda: on_toggled(button.isChecked()))
        self.add_header_widget(button)
        self.toggle_buttons.append(button)
        return button

    def add_header_widget(self, widget: QWidget) -> None:
        self._header.addWidget(widget)

    def add_row(self, row: QWidget) -> None:
        """Insert `row` directly above the canvas."""
        self._layout.insertWidget(self._layout.indexOf(self.canvas), row)

    def _toggle_layer(self, layer: LayerName) -> None:
        if self.snapshot:
            self.layers.toggle_layer(layer, self.snapshot)
            self.refresh_view()

    def update_controls(self, snapshot: Snapshot) -> None:
        """Update the visibility and state of the controls for `snapshot`."""

    def build_figure(self, snapshot: Snapshot) -> Figure:
        """Return the figure of `snapshot`.

        An override must not modify widgets, because exports also build figures of other steps.
        """
        raise NotImplementedError

    def render_snapshot(self, snapshot: Snapshot) -> None:
        self.update_controls(snapshot)
        figure = self.build_figure(snapshot)
        self.title_label.set_title(figure.title)
        self.canvas.setAccessibleName(figure.title)
        self.legend.set_entries(figure.build_full_legend(_("w₁ (draggable)")))
        self.layers_button.set_options(figure.layer_options)
        self.canvas.set_figure(figure)

    def build_zoomed_figure(self, snapshot: Snapshot) -> Figure:
        """Return the figure of `snapshot` with the current zoom of the canvas applied."""
        figure = self.build_figure(snapshot)
        if not self.canvas.is_zoomed:
            return figure
        viewport = self.canvas.get_viewport()
        return replace(figure, x_scale=viewport.x_scale, y_scale=viewport.y_scale)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.context_menu_requested.emit(self, event.globalPos())
