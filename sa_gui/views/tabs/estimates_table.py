"""The Results tab: each method's current estimate and fit metrics, beside the optimum."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QResizeEvent

from sa_core.algorithm.capabilities import ExternallyObserved
from sa_core.algorithm.problem import Problem
from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_number
from sa_core.engine.results import fit_metrics
from sa_core.engine.results.comparison import (
    Comparison,
    compare_methods,
    estimate_comparison_cost,
    has_comparisons,
)
from sa_core.engine.results.snapshot import FIT_METRIC_LABELS, EstimateSnapshot, Snapshot
from sa_core.export.result_tables import (
    build_comparison_table,
    build_results_table,
    compute_distances,
    compute_estimate_metrics,
    format_comparison,
    format_comparison_title,
)
from sa_core.export.table import Table
from sa_gui.figures.estimates import list_visible_estimates
from sa_gui.figures.legend_entries import format_primary_run_name
from sa_gui.models.progress_dialog import run_with_progress_dialog
from sa_gui.views.tabs.table_menu import TableMenuButton
from sa_gui.widgets.controls import TextBlock, create_push_button, format_colored, format_muted_text
from sa_gui.widgets.layouts import hbox, vbox
from sa_gui.widgets.snapshot_query import SnapshotQuery
from sa_gui.widgets.snapshot_view import SnapshotView
from sa_gui.widgets.theme import current_theme

_COORDINATES_PER_PAGE = 40
_MAX_NAME_LENGTH = 40
DEFAULT_DIGITS = 10
_MAX_AUTOMATIC_COMPARISON_COST = 20_000_000  # in units of `loss_cost`
_METRIC_ORDER = ("r2", "holdout_r2", "accuracy", "holdout_accuracy", "loss", "holdout_loss")
TableRows = list[tuple[str, Sequence[str]]]


def _compute_column_metrics(snapshot: Snapshot) -> list[dict[str, float | None]]:
    """Return the fit metrics of each column: the optimum, if known, then the estimates."""
    columns = []
    if snapshot.optimum is not None:
        columns.append(fit_metrics.get_optimum_metrics(snapshot.experiment.plans[0]))
    for method, estimate, _name, _color in list_visible_estimates(snapshot):
        columns.append(compute_estimate_metrics(method, estimate))
    return columns


_METRICS_QUERY = SnapshotQuery(_compute_column_metrics)


def _compute_metrics_and_comparisons(snapshot: Snapshot) -> list[Comparison]:
    _METRICS_QUERY(snapshot)
    return compare_methods(snapshot)


_COMPARISON_QUERY = SnapshotQuery(_compute_metrics_and_comparisons, always_expensive=True)


def _is_compared_automatically(snapshot: Snapshot) -> bool:
    return has_comparisons(snapshot) and (
        estimate_comparison_cost(snapshot) <= _MAX_AUTOMATIC_COMPARISON_COST
    )


def _list_visible_comparisons(snapshot: Snapshot) -> list[Comparison]:
    visible_indices = snapshot.visible_methods.keys()
    return [
        comparison
        for comparison in _COMPARISON_QUERY(snapshot)
        if visible_indices >= set(comparison.method_indices)
    ]


def _format_comparisons(snapshot: Snapshot) -> str:
    if not (comparisons := _list_visible_comparisons(snapshot)):
        return ""
    html_rows = []
    for comparison in comparisons:
        is_significant = comparison.better_method_index is not None
        names, interval, conclusion = format_comparison(snapshot, comparison)
        cells = (
            format_muted_text(names),
            format_colored(interval, current_theme.foreground, bold=False),
            format_colored(conclusion, current_theme.foreground, bold=is_significant),
        )
        html_cells = "".join(f'<td style="padding-right: 14px">{cell}</td>' for cell in cells)
        html_rows.append(f"<tr>{html_cells}</tr>")
    title = format_colored(format_comparison_title(comparisons[0]), current_theme.foreground)
    return f'{title}<table cellspacing="3">{"".join(html_rows)}</table>'


class ResultsPanel(SnapshotView):
    fix_selected = Signal(object)  # changes, with the keys of --set

    def __init__(self) -> None:
        super().__init__()
        self._page_start = 0
        self._fixes: dict[str, dict[str, Any]] = {}  # by link target
        self.text_view = TextBlock(N_("Results"))
        self.text_view.anchorClicked.connect(self._activate_link)
        self.comparison_view = TextBlock(N_("Comparison table"))
        self.compare_button = create_push_button(N_("Compare methods"))
        self.compare_button.clicked.connect(self._compare_methods)
        self.results_button = TableMenuButton(
            N_("Results table"), "results", self._build_results_table
        )
        self.comparison_button = TableMenuButton(
            N_("Comparison table"), "comparison", self._build_comparison_table
        )
        buttons = (self.compare_button, self.comparison_button, self.results_button)
        tables = vbox(self.comparison_view, self.text_view, None)
        hbox((tables, 1), vbox(*buttons, None, spacing=6), parent=self, margins=(12, 8, 12, 0))
        for widget in (self.comparison_view, *buttons):
            widget.hide()

    @property
    def table_width(self) -> int:
        """The width in pixels that the buttons leave for the tables."""
        return self.width() - self.comparison_button.sizeHint().width()

    def get_query(self, snapshot: Snapshot) -> SnapshotQuery[Any]:
        return _COMPARISON_QUERY if _is_compared_automatically(snapshot) else _METRICS_QUERY

    def _compare_methods(self) -> None:
        if snapshot := self.snapshot:
            run_with_progress_dialog(
                self, _("Comparing methods…"), lambda: _COMPARISON_QUERY(snapshot)
            )
            self.refresh_view()

    def _build_results_table(self) -> Table:
        assert self.snapshot
        return build_results_table(self.snapshot)

    def _build_comparison_table(self) -> Table:
        snapshot = self.snapshot
        assert snapshot
        return build_comparison_table(snapshot, _list_visible_comparisons(snapshot))

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():  # the column widths depend on it
            self.refresh_view()

    def render_snapshot(self, snapshot: Snapshot) -> None:
        problem = snapshot.experiment.plans[0].problem
        self.text_view.setText(format_results(problem, snapshot, self))
        is_compared = _COMPARISON_QUERY.is_ready(snapshot)
        comparison_html = _format_comparisons(snapshot) if is_compared else ""
        self.comparison_view.setText(comparison_html)
        self.comparison_view.setVisible(bool(comparison_html))
        self.comparison_button.setVisible(bool(comparison_html))
        self.compare_button.setVisible(has_comparisons(snapshot) and not is_compared)
        self.results_button.setVisible(not isinstance(problem, ExternallyObserved))

    def create_fix_link(self, target: str, text: str, changes: dict[str, Any]) -> str:
        """Return a rich-text link that emits `fix_selected` with `changes`."""
        self._fixes[target] = changes
        return _format_link(target, text)

    def select_page(self, row_count: int) -> range:
        """Return the row indices of the current page.

        If that page starts at or beyond `row_count`, the first page is selected instead.
        """
        if self._page_start >= row_count:
            self._page_start = 0
        return range(self._page_start, min(self._page_start + _COORDINATES_PER_PAGE, row_count))

    def compute_column_width(self, significant_digits: int, column_count: int) -> int:
        preferred_width = self.fontMetrics().horizontalAdvance("0") * (significant_digits + 7)
        return min(preferred_width, self.table_width // (column_count + 2))

    def _activate_link(self, link: QUrl) -> None:
        if link.path() in self._fixes:
            self.fix_selected.emit(self._fixes[link.path()])
        else:
            self._page_start = int(link.path())
            self.refresh_view()


@singledispatch
def format_results(problem: Problem, snapshot: Snapshot, panel: ResultsPanel) -> str:
    """Return the rich text of the Results tab. `panel` supplies the page and the widths."""
    page = panel.select_page(problem.dim)
    names, coordinate_rows = build_coordinate_rows(snapshot, snapshot.optimum, page, DEFAULT_DIGITS)
    rows = [
        (format_run_label(snapshot), names),
        *coordinate_rows,
        *build_metric_rows(snapshot),
        *build_distance_rows(snapshot),
    ]
    width = panel.compute_column_width(DEFAULT_DIGITS, len(names))
    return format_page_links(page, problem.dim) + format_table(rows, width)


def build_coordinate_rows(
    snapshot: Snapshot, optimum: FloatArray | None, page: range, significant_digits: int
) -> tuple[list[str], TableRows]:
    """Return the column headers, and one row for each coordinate index in `page`."""
    columns = [
        (format_colored(name, color), estimate.w)
        for _method, estimate, name, color in list_visible_estimates(snapshot)
    ]
    if optimum is not None:
        columns.insert(0, (format_colored(_("exact"), current_theme.foreground), optimum))
    problem = snapshot.experiment.plans[0].problem
    rows: TableRows = [
        (
            problem.get_coordinate_name(index),
            [format_number(w[index], significant_digits) for _name, w in columns],
        )
        for index in page
    ]
    return [name for name, _w in columns], rows


def format_run_label(snapshot: Snapshot) -> str:
    """Return the name of the run that the table shows, or "" if there is only one."""
    return format_primary_run_name(snapshot) if snapshot.experiment.runs > 1 else ""


def format_table(rows: TableRows, column_width: int) -> str:
    html_rows = []
    for name, cells in rows:
        label = format_colored(elide_name(name), current_theme.muted_color, bold=False)
        html_cells = "".join(
            f'<td width="{column_width}" align="right">{cell}</td>' for cell in cells
        )
        html_rows.append(f'<tr><td style="white-space: nowrap">{label}</td>{html_cells}</tr>')
    return f'<table cellspacing="3">{"".join(html_rows)}</table>'


def elide_name(name: str) -> str:
    half_length = _MAX_NAME_LENGTH // 2
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[:half_length]}…{name[-half_length:]}"


def _format_link(target: object, text: str) -> str:
    return f'<a href="{target}">{format_colored(text, current_theme.accent_color)}</a>'


def format_page_links(page: range, dim: int) -> str:
    if len(page) == dim:
        return ""
    template = _("{first:,} to {last:,} of {count:,}")
    parts = [template.format(first=page.start + 1, last=page.stop, count=dim)]
    if page.start > 0:
        parts.append(_format_link(page.start - _COORDINATES_PER_PAGE, _("previous")))
    if page.stop < dim:
        parts.append(_format_link(page.stop, _("next")))
    return " &nbsp; ".join(parts)


def build_metric_rows(snapshot: Snapshot, loss_name: str = "") -> TableRows:
    rows = TableRows()
    for key in _METRIC_ORDER:
        values = [metrics.get(key) for metrics in _METRICS_QUERY(snapshot)]
        name = _(FIT_METRIC_LABELS[key])
        if key == "loss" and loss_name:
            name += f" ({loss_name})"
        if any(value is not None for value in values):
            rows.append((name, [_format_metric(key, value) for value in values]))
    return rows


def _format_metric(key: str, value: float | None) -> str:
    if value is None:
        return ""
    return f"{100 * value:.1f}%" if key.endswith("accuracy") else format_number(value)


def build_distance_rows(snapshot: Snapshot) -> TableRows:
    columns = [
        format_distances(estimate)
        for _method, estimate, _name, _color in list_visible_estimates(snapshot)
    ]
    optimum_cells = [] if snapshot.optimum is None else [""]
    rows = TableRows()
    for label in dict.fromkeys(label for column in columns for label in column):
        cells = optimum_cells + [column.get(label, "") for column in columns]
        rows.append((_(label).format(runs=snapshot.experiment.runs), cells))
    return rows


def format_distances(estimate: EstimateSnapshot) -> dict[str, str]:
    return {name: format_number(value) for name, value in compute_distances(estimate).items()}
