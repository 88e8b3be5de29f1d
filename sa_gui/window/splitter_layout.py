"""The splitter layout of the settings panel, the two plots and the tab panel."""

from PySide6.QtCore import QByteArray, QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QSplitter, QWidget

from sa_gui.models import preferences
from sa_gui.models.view_state import ViewState
from sa_gui.views.plots.plot_view import PlotView
from sa_gui.widgets.layouts import NO_MARGINS, vbox
from sa_gui.widgets.theme import current_theme
from sa_gui.window.tab_panel import TabPanel

_MAX_RESERVED_WIDTH_FRACTION = 0.66  # of the total width of both plots
_MAX_PRESENTATION_RESERVED_WIDTH_FRACTION = 0.58  # larger labels need a wider second plot
_PRESENTATION_HEIGHT_FRACTION = 0.605  # plot height / window height
# QSplitter scales these to the available space.
_DEFAULT_SIZES = {"plots": [9000, 11000], "views": [62000, 38000], "whole": [1, 1000]}


class SplitterLayout(QWidget):
    def __init__(
        self,
        settings_panel: QWidget,
        banners: list[QWidget],
        plots: tuple[PlotView, PlotView],
        tab_panel: TabPanel,
        view_state: ViewState,
    ) -> None:
        super().__init__()
        self.plots, self._tab_panel, self._view_state = plots, tab_panel, view_state
        self._unreserved_sizes: list[int] = []  # plot widths before a reservation
        self._reserved_width = 0
        self._plot_splitter = _create_splitter(Qt.Orientation.Horizontal, *plots)
        self._vertical_splitter = _create_splitter(
            Qt.Orientation.Vertical, self._plot_splitter, tab_panel
        )
        content_panel = QWidget()
        vbox(
            *banners,
            (self._vertical_splitter, 1),
            parent=content_panel,
            margins=NO_MARGINS,
            spacing=0,
        )
        root_splitter = _create_splitter(Qt.Orientation.Horizontal, settings_panel, content_panel)
        root_splitter.setStretchFactor(0, 0)
        vbox(root_splitter, parent=self, margins=NO_MARGINS)
        self._splitters = {
            "plots": self._plot_splitter,
            "views": self._vertical_splitter,
            "whole": root_splitter,
        }
        self.restore_splitter_state()
        tab_panel.visibility_changed.connect(self.update_layout)
        self._vertical_splitter.installEventFilter(self)
        self._plot_splitter.installEventFilter(self)
        self._plot_splitter.splitterMoved.connect(self._discard_reservation)

    def toggle_maximized(self, plot_index: int | None) -> None:
        """Maximize plot `plot_index`. Restore the layout if it is None or already maximized."""
        is_maximized = plot_index == self._view_state.maximized_plot_index
        self._set_overrides(None if is_maximized else plot_index, self._reserved_width)
        self.reset_focus()

    def reset_focus(self) -> None:
        """Move the focus to a plot, so that no input control consumes the shortcut keys."""
        self.default_focus_widget.setFocus()

    @property
    def default_focus_widget(self) -> QWidget:
        return self.plots[0] if self._view_state.maximized_plot_index == 0 else self.plots[1]

    def update_layout(self) -> None:
        for index, plot in enumerate(self.plots):
            plot.setVisible(self._view_state.maximized_plot_index in (None, index))
        self._tab_panel.setVisible(
            self._tab_panel.should_be_visible and self._view_state.maximized_plot_index is None
        )
        if current_theme.is_presenting:
            plot_height = round(_PRESENTATION_HEIGHT_FRACTION * self.window().height())
            self._vertical_splitter.setSizes(
                [plot_height, max(self._vertical_splitter.height() - plot_height, 1)]
            )

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_resize = event.type() == QEvent.Type.Resize
        if watched is self._vertical_splitter:
            if is_resize and current_theme.is_presenting:
                self.update_layout()
        elif self._reserved_width and (is_resize or event.type() == QEvent.Type.LayoutRequest):
            # The available width changes once the splitter has handled this event.
            QTimer.singleShot(0, self, lambda: self.reserve_plot_width(self._reserved_width))
        return False

    def reserve_plot_width(self, width: int) -> None:
        """Widen the first plot to `width` pixels at the expense of the second; 0 restores it."""
        self._reserved_width = width
        if self._view_state.maximized_plot_index is not None:  # a hidden plot reports width 0
            return
        self._plot_splitter.refresh()
        base_sizes = self._unreserved_sizes or self._plot_splitter.sizes()
        self._unreserved_sizes = []
        total_width = sum(self._plot_splitter.sizes())
        max_fraction = (
            _MAX_PRESENTATION_RESERVED_WIDTH_FRACTION
            if current_theme.is_presenting
            else _MAX_RESERVED_WIDTH_FRACTION
        )
        width = min(width, round(max_fraction * total_width))
        # Compare fractions, because `base_sizes` may be from another window size.
        if width * sum(base_sizes) > base_sizes[0] * total_width:
            self._unreserved_sizes = base_sizes
        self._plot_splitter.setSizes(
            [width, total_width - width] if self._unreserved_sizes else base_sizes
        )

    def _discard_reservation(self) -> None:
        """Clear the reserved width, so that sizes dragged by the user take precedence."""
        self._unreserved_sizes = []
        self._reserved_width = 0

    def save_splitter_state(self) -> None:
        """Store the sizes for the current mode, without a maximized plot or reserved width."""
        maximized_index, reserved_width = (
            self._view_state.maximized_plot_index,
            self._reserved_width,
        )
        self._set_overrides(None, 0)
        preferences.set_preferences(
            {
                _get_preference_key(name): splitter.saveState()
                for name, splitter in self._splitters.items()
            }
        )
        self._set_overrides(maximized_index, reserved_width)

    def restore_splitter_state(self) -> None:
        """Load the sizes that were stored for the current mode, or else the defaults."""
        self._unreserved_sizes = []
        for name, splitter in self._splitters.items():
            splitter.setSizes(_DEFAULT_SIZES[name])
            splitter.restoreState(
                preferences.get_preference(_get_preference_key(name), QByteArray())
            )

    def _set_overrides(self, maximized_index: int | None, reserved_width: int) -> None:
        self._view_state.maximized_plot_index = maximized_index
        self.update_layout()
        self.reserve_plot_width(reserved_width)


def _get_preference_key(splitter_name: str) -> str:
    return f"{splitter_name}-{current_theme.scale_factor}"


def _create_splitter(orientation: Qt.Orientation, *widgets: QWidget) -> QSplitter:
    splitter = QSplitter(orientation, childrenCollapsible=False, handleWidth=1)
    for index, widget in enumerate(widgets):
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, 1)
    return splitter
