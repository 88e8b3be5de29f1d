"""The Results tab of a Markov decision process: the learned and the exact values."""

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import _
from sa_core.common.number_format import format_number
from sa_core.engine.results.snapshot import Snapshot
from sa_core.problems.mdp.base import MdpProblem
from sa_gui.figures.estimates import have_same_optimum, list_visible_estimates
from sa_gui.views.tabs.estimates_table import (
    DEFAULT_DIGITS,
    ResultsPanel,
    TableRows,
    format_distances,
    format_page_links,
    format_results,
    format_run_label,
    format_table,
)
from sa_gui.widgets.controls import format_colored
from sa_gui.widgets.theme import current_theme

_VALUE_DIGITS = 5


@format_results.register
def _format_value_table(_problem: MdpProblem, snapshot: Snapshot, panel: ResultsPanel) -> str:
    """Format the values, with one exact column per method if the methods' optima differ."""
    methods = list(snapshot.visible_methods.values())
    has_shared_optimum = have_same_optimum(methods)
    exact_header = format_colored(_("exact"), current_theme.foreground)
    columns: list[tuple[str, FloatArray, dict[str, str]]] = []
    for method, estimate, name, color in list_visible_estimates(snapshot):
        optimum = method.plan.problem.optima[0]
        if has_shared_optimum and not columns:
            columns.append((exact_header, optimum, {}))
        columns.append((format_colored(name, color), estimate.w, format_distances(estimate)))
        if not has_shared_optimum and estimate is method:
            columns.append((format_colored(_("exact value"), color, bold=False), optimum, {}))
    rows: TableRows = [(format_run_label(snapshot), [name for name, *_rest in columns])]
    for key in dict.fromkeys(key for *_rest, distances in columns for key in distances):
        cells = [distances.get(key, "") for *_rest, distances in columns]
        rows.append((_(key).format(runs=snapshot.experiment.runs), cells))
    plans_by_dim = {method.plan.problem.dim: method.plan for method in methods}
    entries = sorted(  # reachable entries, ordered by state
        (index / dim, dim, index)
        for dim, plan in plans_by_dim.items()
        for index in np.flatnonzero(plan.reachable_mask).tolist()
    )
    page = panel.select_page(len(entries))
    for _relative_index, dim, index in entries[page.start : page.stop]:
        cells = [
            format_number(w[index], _VALUE_DIGITS) if len(w) == dim else ""
            for _name, w, _distances in columns
        ]
        rows.append((plans_by_dim[dim].problem.get_coordinate_name(index), cells))
    width = panel.compute_column_width(DEFAULT_DIGITS, len(columns))
    return format_page_links(page, len(entries)) + format_table(rows, width)
