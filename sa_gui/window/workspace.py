"""Creates the sidebar, plots and tabs, and connects them to the document and playback."""

from functools import partial

from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QWidget

from sa_core.engine.results.snapshot import Snapshot
from sa_gui import families  # noqa: F401 (registers their views and figures)
from sa_gui.models.document import Document
from sa_gui.models.playback import PlaybackController
from sa_gui.views.banners import create_banners
from sa_gui.views.breakpoint_bar import BreakpointBar
from sa_gui.views.evaluation_error_banner import EvaluationErrorBanner
from sa_gui.views.exact_loss_progress import ExactLossProgress
from sa_gui.views.lesson import LessonBanner
from sa_gui.views.plots.convergence_view import ConvergenceView
from sa_gui.views.plots.problem_view import ProblemView
from sa_gui.views.run_selector import RunSelectorBanner
from sa_gui.views.settings.sidebar import Sidebar
from sa_gui.widgets.bindings import bind
from sa_gui.widgets.controls import create_scroll_area
from sa_gui.widgets.layouts import NO_MARGINS, vbox
from sa_gui.widgets.snapshot_view import SnapshotView
from sa_gui.window.splitter_layout import SplitterLayout
from sa_gui.window.tab_panel import TabPanel


class Workspace(QWidget):
    def __init__(self, document: Document, playback: PlaybackController) -> None:
        super().__init__()
        self._document, self._playback = document, playback
        self.sidebar = Sidebar(document)
        self.lesson_banner = LessonBanner(document)
        self.problem_view = ProblemView(document)
        self.convergence_view = ConvergenceView(document.view)
        self.tab_panel = TabPanel(document, playback)
        tabs = self.tab_panel.views
        self.step_inspector = tabs["step"]
        self.iterates_tab = tabs["iterates"]
        self.results_panel = tabs["answer"]
        self.conditions_panel = tabs["conditions"]
        self.histogram_view = tabs["spread"]
        self.sweep_panel = tabs["sweep"]
        self.breakpoint_bar = BreakpointBar(playback)
        self.evaluation_error_banner = EvaluationErrorBanner(playback)
        self.run_selector = RunSelectorBanner(document)
        self.banners = create_banners(document)
        self.exact_losses = ExactLossProgress()
        self.convergence_view.add_row(self.exact_losses)
        self._create_layout()
        playback.snapshot_changed.connect(self.set_snapshot)
        playback.state_changed.connect(self._update_tab_panel)
        self.exact_losses.finished.connect(self.convergence_view.refresh_view)
        self.exact_losses.finished.connect(self.conditions_panel.refresh_view)
        self.conditions_panel.drawn.connect(self._request_exact_losses)
        self.convergence_view.drawn.connect(self._request_exact_losses)
        playback.state_changed.connect(self._request_exact_losses)
        self.problem_view.start_dragged.connect(
            partial(document.set_value, ("start",), is_dragging=True)
        )
        self.problem_view.width_requested.connect(self.splitter_layout.reserve_plot_width)
        for view in (self.convergence_view, *tabs.values()):
            view.query_requested.connect(self._update_queries)
        document.experiment_opened.connect(self.problem_view.canvas.reset_zoom)
        document.experiment_opened.connect(self.convergence_view.suspend_pinned_curves)
        document.experiment_opened.connect(self.breakpoint_bar.clear_and_hide)
        document.view_loaded.connect(self._refresh_views)

    def _create_layout(self) -> None:
        self.settings_scroll_area = create_scroll_area(self.sidebar)
        self.sidebar.setBackgroundRole(QPalette.ColorRole.AlternateBase)
        bind(
            self.settings_scroll_area.setMinimumWidth,
            lambda: self.fontMetrics().horizontalAdvance("0") * 38,
        )
        banners: list[QWidget] = [
            self.lesson_banner,
            *self.banners.values(),
            self.evaluation_error_banner,
            self.breakpoint_bar,
            self.run_selector,
        ]
        self.splitter_layout = SplitterLayout(
            self.settings_scroll_area,
            banners,
            (self.problem_view, self.convergence_view),
            self.tab_panel,
            self._document.view,
        )
        vbox(self.splitter_layout, parent=self, margins=NO_MARGINS)

    def set_snapshot(self, snapshot: Snapshot) -> None:
        self.problem_view.set_snapshot(snapshot)
        self.convergence_view.set_snapshot(snapshot)
        self._update_tab_panel()
        self._update_queries()

    def _update_queries(self) -> None:
        """Send the snapshot queries of the visible views to the playback controller."""
        if snapshot := self.convergence_view.snapshot:
            queries = [view.get_query(snapshot) for view in self._views if view.isVisible()]
            self._playback.set_queries(tuple(filter(None, queries)))

    def _update_tab_panel(self) -> None:
        if snapshot := self.convergence_view.snapshot:
            self.tab_panel.set_snapshot(
                snapshot, self._playback.steps_per_second if self._playback.is_running else 0
            )

    def _request_exact_losses(self) -> None:
        estimates = []
        if (snapshot := self.convergence_view.snapshot) and self._playback.is_idle:
            for view in filter(SnapshotView.isVisible, self._views):
                estimates += view.list_loss_estimates(snapshot)
        self.exact_losses.request_losses(list(dict.fromkeys(estimates)))

    @property
    def _views(self) -> tuple[SnapshotView, ...]:
        return self.problem_view, self.convergence_view, *self.tab_panel.views.values()

    def _refresh_views(self) -> None:
        self.convergence_view.canvas.reset_zoom()
        for view in self._views:
            view.refresh_view()
