"""The Results tab of a supervised model: its fit metrics beside its coefficients."""

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import _
from sa_core.engine.results.snapshot import Snapshot
from sa_core.problems.supervised.base import SupervisedProblem
from sa_gui.families.supervised.degeneracy_banner import RIDGE_FIX, format_ridge_suggestion
from sa_gui.figures.axis_limits import RELATIVE_ZERO_TOLERANCE
from sa_gui.views.tabs.estimates_table import (
    ResultsPanel,
    build_coordinate_rows,
    build_distance_rows,
    build_metric_rows,
    elide_name,
    format_page_links,
    format_results,
    format_run_label,
    format_table,
)
from sa_gui.widgets.controls import format_colored
from sa_gui.widgets.theme import current_theme

_COEFFICIENT_DIGITS = 4
_GAP_CHARACTERS = 5  # between the two tables
_MARGIN_CHARACTERS = 24  # all horizontal spacing, when the tables are side by side


@format_results.register
def _format_model_tables(
    problem: SupervisedProblem, snapshot: Snapshot, panel: ResultsPanel
) -> str:
    page = panel.select_page(problem.dim)
    optimum = None if snapshot.optimum is None else _zero_roundoff_coefficients(snapshot.optimum)
    names, coefficient_rows = build_coordinate_rows(snapshot, optimum, page, _COEFFICIENT_DIGITS)
    metric_rows = build_metric_rows(snapshot, _(problem.loss_name)) + build_distance_rows(snapshot)
    column_width = panel.compute_column_width(_COEFFICIENT_DIGITS, len(names))
    metrics_html = format_table([(format_run_label(snapshot), names), *metric_rows], column_width)
    coefficients_html = format_page_links(page, problem.dim) + format_table(
        [(_("Coefficients"), names), *coefficient_rows], column_width
    )

    measure_text = panel.fontMetrics().horizontalAdvance
    label_width = sum(
        max((measure_text(elide_name(name)) for name, _cells in rows), default=0)
        for rows in (metric_rows, coefficient_rows)
    )
    digit_width = measure_text("0")
    total_width = label_width + 2 * len(names) * column_width + _MARGIN_CHARACTERS * digit_width
    separator = "<br>"
    if total_width < panel.table_width:
        separator = f'</td><td style="padding-left: {_GAP_CHARACTERS * digit_width}px">'
    tables = f"<table><tr><td>{metrics_html}{separator}{coefficients_html}</td></tr></table>"

    if not (degeneracy := problem.solution.degeneracy):
        return tables
    warning = format_colored(degeneracy, current_theme.error_color, bold=False)
    fix_link = panel.create_fix_link("ridge", format_ridge_suggestion(), RIDGE_FIX)
    return f"{warning} {fix_link}{tables}"


def _zero_roundoff_coefficients(w: FloatArray) -> FloatArray:
    return np.where(np.abs(w) < RELATIVE_ZERO_TOLERANCE * np.abs(w).max(), 0, w)
