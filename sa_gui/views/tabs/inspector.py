"""The "Current step" tab: the equations with the last step's values, and the iteration table."""

import math
from html import escape
from itertools import starmap

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QSplitter, QWidget

from sa_core.algorithm.plan import SimulationPlan
from sa_core.common.i18n import N_
from sa_core.engine.results import update_notation
from sa_core.engine.results.snapshot import Snapshot
from sa_core.simulation.displayed_step import build_displayed_step
from sa_gui.models.document import Document
from sa_gui.models.playback import PlaybackController
from sa_gui.models.worker import BreakpointHit
from sa_gui.views.tabs.iteration_table import IterationTable
from sa_gui.views.tabs.step_format import (
    DETAIL_SEPARATOR,
    format_coordinate_row,
    format_labeled_value,
    format_step_row,
    get_step_formatter,
)
from sa_gui.widgets.controls import TextBlock, create_scroll_area, format_muted_text
from sa_gui.widgets.equation_layout import EquationView
from sa_gui.widgets.layouts import NO_MARGINS, vbox
from sa_gui.widgets.snapshot_query import SnapshotQuery
from sa_gui.widgets.snapshot_view import SnapshotView

_MARGINS = (12, 6, 8, 0)
_MAX_TABLE_WIDTH_FRACTION = 0.64
_MIN_TABLE_WIDTH_FRACTION = 0.45
_TABLE_WIDTH_INCREMENT = 0.04  # of the width, so that the splitter seldom moves while stepping
_DETAIL_LINE_BUDGET = 4  # lines for the details of all methods
_EQUATION_LINE_COUNT = 2  # height of a row of equations, in text lines
_LINE_PADDING = 4  # pixels


def _precompute_gradients(snapshot: Snapshot) -> None:
    for method in snapshot.visible_methods.values():
        if step := method.last_step:
            _cached_value = step.observation_scale
            if get_step_formatter(method.plan.problem).shows_gradients:
                _cached_value = step.true_gradient


# A query, because computing a true gradient may read every data row.
_TRUE_GRADIENT_QUERY = SnapshotQuery(_precompute_gradients)


class StepInspector(SnapshotView):
    def __init__(self, document: Document, playback: PlaybackController) -> None:
        super().__init__()
        self._view = document.view
        self._playback = playback
        self._displayed_hit: BreakpointHit | None = None
        self._rendered_size: tuple[int, int] | None = None  # None if the equations are outdated
        playback.breakpoint_changed.connect(self._refresh_if_hit_changed)
        self.query = _TRUE_GRADIENT_QUERY
        self.rule_blocks: dict[tuple[str, ...], _RuleBlock] = {}  # one for each rule in use
        self.iteration_table = IterationTable(document.view, playback)
        equation_panel = QWidget()
        self._layout = vbox((None, 1), parent=equation_panel, margins=_MARGINS)
        self._equation_area = create_scroll_area(equation_panel)
        self._splitter = QSplitter(childrenCollapsible=False, handleWidth=1)
        self._splitter.addWidget(self._equation_area)
        self._splitter.addWidget(self.iteration_table)
        # The two halves scroll separately, so the tab's scroll area must not.
        self._splitter.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        vbox(self._splitter, parent=self, margins=NO_MARGINS)
        self._is_split_manual = False
        self._splitter.splitterMoved.connect(self._on_splitter_moved)
        self.iteration_table.content_width_changed.connect(self._fit_table_width)
        document.experiment_opened.connect(self.iteration_table.reset_max_step)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_table_width()

    def refresh_appearance(self) -> None:
        self.iteration_table.clear_rows()
        super().refresh_appearance()

    def _refresh_if_hit_changed(self) -> None:
        if self._playback.breakpoint_hit != self._displayed_hit:
            self.refresh_view()

    def _on_splitter_moved(self) -> None:
        self._is_split_manual = True
        self.refresh_view()

    def _fit_table_width(self) -> None:
        if not self._is_split_manual:
            panel = self.iteration_table
            required_width = panel.content_width + panel.table.scroll_bar.width() + 2
            fraction = required_width / max(self.width(), 1)
            fraction = math.ceil(fraction / _TABLE_WIDTH_INCREMENT) * _TABLE_WIDTH_INCREMENT
            fraction = min(max(fraction, _MIN_TABLE_WIDTH_FRACTION), _MAX_TABLE_WIDTH_FRACTION)
            table_width = round(fraction * self.width())
            self._splitter.setSizes([self.width() - table_width, table_width])
        if self.snapshot and self.isVisible() and _TRUE_GRADIENT_QUERY.is_ready(self.snapshot):
            self._render_equations(self.snapshot)

    def render_snapshot(self, snapshot: Snapshot) -> None:
        self._rendered_size = None
        self.iteration_table.set_snapshot(snapshot)  # first, because it may move the splitter
        self._render_equations(snapshot)

    def _render_equations(self, snapshot: Snapshot) -> None:
        size = self._equation_area.width(), self.height()
        if size == self._rendered_size:
            return
        self._rendered_size = size
        formatter = get_step_formatter(snapshot.experiment.problem)
        rows: dict[tuple[str, ...], str] = {}
        plans: dict[tuple[str, ...], list[SimulationPlan]] = {}
        tooltip_lines = []
        hit = self._displayed_hit = self._playback.breakpoint_hit
        line_counts = self._allocate_detail_lines(len(snapshot.visible_methods))
        line_width = self._equation_area.width() - _MARGINS[0] - _MARGINS[2]
        for (index, method), line_count in zip(
            snapshot.visible_methods.items(), line_counts, strict=True
        ):
            equations = update_notation.format_update_equations(method.plan)
            step = method.last_step and build_displayed_step(
                method.last_step, method.trail.find_record(method.last_step.k - 1)
            )
            detail_values = formatter.list_details(step, self._view.settings) if step else {}
            details, overflow_items = self._split_details(detail_values, line_width, line_count)
            row = format_step_row(method, index, step, details)
            if (
                step
                and hit
                and hit.coordinate_index is not None
                and (hit.method, hit.k) == (method.name, step.k)
            ):
                row = format_coordinate_row(method.name, index, step, hit.coordinate_index) + row
            rows[equations] = rows.get(equations, "") + row
            plans.setdefault(equations, []).append(method.plan)
            summary = (
                f"<nobr><b>{escape(method.name)}</b> {formatter.format_tooltip(method)}</nobr>"
            )
            tooltip_lines.append(DETAIL_SEPARATOR.join([summary, *overflow_items]))
        if list(rows) != list(self.rule_blocks):
            for block in self.rule_blocks.values():
                block.hide()
                block.deleteLater()
            self.rule_blocks = {equations: _RuleBlock() for equations in rows}
            for index, block in enumerate(self.rule_blocks.values()):
                self._layout.insertWidget(index, block)
        for equations, html in rows.items():
            self.rule_blocks[equations].text_view.setText(html)
            self.rule_blocks[equations].equation_view.set_lines(
                formatter.format_equations(plans[equations], self._view.settings)
            )
        self.setToolTip("<br>".join(tooltip_lines))

    def _allocate_detail_lines(self, method_count: int) -> list[int]:
        """Return the detail line count per method, after reserving one update line for each."""
        line_spacing = self.fontMetrics().lineSpacing()
        text_height = self.height() - _MARGINS[1] - _EQUATION_LINE_COUNT * line_spacing
        free_line_count = max(text_height // (line_spacing + _LINE_PADDING) - method_count, 0)
        max_line_count = max(_DETAIL_LINE_BUDGET // max(method_count, 1), 1)
        return [
            min(math.ceil((free_line_count - index) / method_count), max_line_count)
            for index in range(method_count)
        ]

    def _split_details(
        self, values: dict[str, str], line_width: int, line_count: int
    ) -> tuple[str, list[str]]:
        """Return the `values` that fit in `line_count` wrapped lines, and the overflow items.

        The caller shows the overflow in the tooltip.
        """
        visible_count = line_index = right_edge = 0
        for name, value in values.items():
            width = self.fontMetrics().horizontalAdvance(f"{name} {value}  ·  ")
            if right_edge and right_edge + width > line_width:
                line_index, right_edge = line_index + 1, 0
            right_edge += width
            visible_count += line_index < line_count
        items = list(starmap(format_labeled_value, values.items()))
        visible_items, overflow_items = items[:visible_count], items[visible_count:]
        if visible_items and overflow_items:
            visible_items.append(format_muted_text("…"))
        return DETAIL_SEPARATOR.join(visible_items), overflow_items


class _RuleBlock(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.text_view = TextBlock(N_("Current step"))
        self.equation_view = EquationView()
        vbox(self.equation_view, self.text_view, parent=self, margins=NO_MARGINS, spacing=0)
