"""The figure of one method's values and greedy actions on a grid."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from sa_core.common.i18n import _
from sa_core.common.number_format import format_number
from sa_core.engine.families.mdp.value_grid import ValueGrid
from sa_core.problems.mdp.grid_map import CLIFF, FORBIDDEN, TARGET
from sa_core.problems.mdp.plot_spec import ValueGridPlotSpec
from sa_gui.families.mdp.cell_colors import compute_shade, get_cell_fill_color
from sa_gui.families.mdp.cell_geometry import (
    build_cell_outlines,
    compute_cell_centers,
    compute_label_scale,
    find_cell,
)
from sa_gui.families.mdp.grid_marks import LabeledValueGrid, build_grid_marks
from sa_gui.rendering.axis_scale import AxisScale
from sa_gui.rendering.figure import BackgroundLayer, Figure, create_legend_entry
from sa_gui.rendering.legend import LegendEntry
from sa_gui.rendering.primitives import Line, Mark, Scatter, TextLabels, TextOverlay
from sa_gui.widgets.theme import current_theme

_MARGIN = 0.06  # cells
_CHART_BOTTOM = 0.35  # cells; of the value chart above a single row of states
_CHART_ASPECT_RATIO = 3.2 / 7  # height per column


def build_value_grid_figure(
    spec: ValueGridPlotSpec,
    selected_grid: LabeledValueGrid,
    method_grids: Sequence[LabeledValueGrid],
    shows_visits: bool,
) -> Figure:
    """Build the figure of `selected_grid`. A random walk also plots all `method_grids`.

    With `shows_visits`, the cells show visit counts instead of values, unless the values are exact.
    """
    row_count, column_count = len(spec.map_rows), len(spec.map_rows[0])
    grid = selected_grid.value_grid
    shows_visits = shows_visits and grid.visit_counts is not None
    title_template = _("Visit counts: {name}") if shows_visits else spec.title_template
    label_height = 0.4 * compute_label_scale(spec) if spec.cell_names else 0
    x_margin = _MARGIN + (0.7 * (compute_label_scale(spec) - 1) if spec.cell_names else 0)
    top = (
        0
        if spec.action_offsets
        else _CHART_BOTTOM + _CHART_ASPECT_RATIO * column_count + label_height / 2
    )
    return Figure(
        title_template.format(name=selected_grid.name),
        AxisScale("", -x_margin, column_count + x_margin),
        AxisScale("", -row_count - _MARGIN - label_height, top + _MARGIN),
        [] if spec.action_offsets else _build_value_chart(spec, method_grids, grid.exact_grid),
        _build_legend(spec, selected_grid, method_grids, shows_visits),
        BackgroundLayer(
            (grid, shows_visits), partial(build_grid_marks, spec, selected_grid, shows_visits)
        ),
        has_equal_aspect=True,
        build_hover_marks=partial(_build_hover_marks, spec, grid),
    )


def _build_value_chart(
    spec: ValueGridPlotSpec, method_grids: Sequence[LabeledValueGrid], exact_grid: ValueGrid
) -> list[Mark]:
    """Plot each method's values above their states, as in Sutton and Barto's Example 6.2."""
    x = compute_cell_centers(spec, np.arange(len(exact_grid.state_values))).real
    height = _CHART_ASPECT_RATIO * len(spec.map_rows[0])
    label_x = x[0] - 0.5 - 0.35 * compute_label_scale(spec)
    marks: list[Mark] = []
    for level in (0, 0.5, 1):
        y = _CHART_BOTTOM + height * level
        marks += [
            Line([x[0] - 0.5, x[-1] + 0.5], [y, y], current_theme.border_color, 1),
            TextLabels(label_x, y, [format_number(level)], current_theme.muted_color, 0.7),
        ]
    marks.append(
        Line(
            x,
            _CHART_BOTTOM + height * exact_grid.state_values,
            current_theme.muted_color,
            1.5,
            dash_pattern=(4, 3),
        )
    )
    for labeled_grid in method_grids:
        heights = _CHART_BOTTOM + height * labeled_grid.value_grid.state_values
        marks += [Line(x, heights, labeled_grid.color), Scatter(x, heights, labeled_grid.color, 8)]
    return marks


def _build_legend(
    spec: ValueGridPlotSpec,
    selected_grid: LabeledValueGrid,
    labeled_grids: Sequence[LabeledValueGrid],
    shows_visits: bool,
) -> list[LegendEntry]:
    names = {FORBIDDEN: _("forbidden"), TARGET: _("target"), CLIFF: _("cliff")}
    symbols = "".join(spec.map_rows)
    legend = [
        create_legend_entry("■", name, get_cell_fill_color(symbol))
        for symbol, name in names.items()
        if symbol in symbols
    ]
    if not shows_visits:
        legend.append(create_legend_entry("■", _("higher value"), compute_shade(1, False)))
    if selected_grid.value_grid.visit_counts is not None:
        text = _("visit count (log scale)")
        legend.append(create_legend_entry("■", text, compute_shade(1, True), "visits"))
    legend.append(create_legend_entry("○", _("start")))
    if selected_grid.value_grid.agent_state is not None:
        legend += [
            create_legend_entry("●", _("agent and recent trajectory"), selected_grid.color),
            create_legend_entry("□", _("last update"), current_theme.error_color),
        ]
    if not spec.action_offsets:
        curves = [
            create_legend_entry("━", labeled_grid.name, labeled_grid.color)
            for labeled_grid in labeled_grids
        ]
        return [*curves, create_legend_entry("┄", _("exact"), current_theme.muted_color), *legend]
    if selected_grid.value_grid.exact_grid.greedy_mask.any():
        legend.append(create_legend_entry("━", _("greedy path"), selected_grid.color))
    return legend


def _build_hover_marks(spec: ValueGridPlotSpec, grid: ValueGrid, x: float, y: float) -> list[Mark]:
    row, column = find_cell(x, y)
    row_count, column_count = len(spec.map_rows), len(spec.map_rows[0])
    state = row * column_count + column - spec.first_state_cell
    if not (0 <= column < column_count and 0 <= state < len(grid.state_values)):
        return []
    lines = [(_("This cell is not a reachable state."), current_theme.muted_color)]
    if grid.exact_grid.visited_mask[state]:
        template = _("{name} = {value}, exact {exact}, visits {visits:,}")
        template = "{name} = {value}" if grid.visit_counts is None else template
        entries = grid.list_state_entries(state)
        greedy_mask = grid.greedy_mask[state] if len(entries) > 1 else [True]
        lines = [
            (
                template.format(
                    name=name,
                    value=format_number(value),
                    exact=format_number(exact_value),
                    visits=visit_count,
                ),
                current_theme.foreground if is_greedy else current_theme.muted_color,
            )
            for (name, value, exact_value, visit_count), is_greedy in zip(
                entries, greedy_mask, strict=True
            )
        ]
    align_bottom = bool(spec.action_offsets) and row < row_count / 2
    overlay = TextOverlay(tuple(lines), align_bottom=align_bottom, avoid_x=column + 0.5)
    return [
        build_cell_outlines(compute_cell_centers(spec, [state]), current_theme.accent_color, 2),
        overlay,
    ]
