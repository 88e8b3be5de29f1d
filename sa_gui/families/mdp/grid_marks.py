"""The marks of a value grid: cells, labels, greedy actions, the agent and its last update."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sa_core.common.number_format import format_number, round_significant
from sa_core.engine.families.mdp.value_grid import ValueGrid
from sa_core.problems.mdp.grid_map import FORBIDDEN, TARGET
from sa_core.problems.mdp.plot_spec import ValueGridPlotSpec
from sa_gui.families.mdp.cell_colors import compute_cell_colors, get_cell_fill_color
from sa_gui.families.mdp.cell_geometry import (
    ComplexPoints,
    build_cell_outlines,
    build_polylines,
    compute_cell_centers,
    compute_label_scale,
)
from sa_gui.families.mdp.grid_primitives import (
    CellLabels,
    GridCells,
    can_fit_cell_labels,
    compute_cell_size,
)
from sa_gui.rendering.primitives import Line, Mark, Rectangles, Scatter, TextLabels, Viewport
from sa_gui.widgets.theme import current_theme

# These offsets are in cells.
_LABEL_OFFSET = 0.28j  # from the cell center to the value label
_ARROW_OFFSET = -0.17j  # from the cell center to the origin of the action arrows
_MIN_NAME_SPACING = 26  # pixels between the names of cells


class LabeledValueGrid(NamedTuple):
    name: str
    color: str
    value_grid: ValueGrid


def build_grid_marks(
    spec: ValueGridPlotSpec,
    selected_grid: LabeledValueGrid,
    shows_visits: bool,
    viewport: Viewport,
) -> list[Mark]:
    grid = selected_grid.value_grid
    colors = compute_cell_colors(spec, grid, shows_visits)
    cells = compute_cell_centers(spec, np.arange(len(colors)) - spec.first_state_cell)
    shows_labels = can_fit_cell_labels(viewport)
    cell_size = compute_cell_size(viewport) / current_theme.scale_factor
    centers = compute_cell_centers(spec, np.arange(len(grid.state_values)))
    arrow_offset = _ARROW_OFFSET if shows_labels else 0j
    visible_mask = (
        abs(centers.real - np.clip(centers.real, viewport.x_scale.low, viewport.x_scale.high)) < 0.5
    ) & (
        abs(centers.imag - np.clip(centers.imag, viewport.y_scale.low, viewport.y_scale.high)) < 0.5
    )
    border_width = 1 / compute_cell_size(viewport)
    marks: list[Mark] = [
        Rectangles(
            (-border_width, len(spec.map_rows[0])),
            (-len(spec.map_rows), border_width),
            current_theme.axis_color,
        ),
        GridCells(cells.real, cells.imag, colors),
    ]
    if shows_visits:
        marks += _build_cell_type_outlines(spec, cells, cell_size)
    if spec.action_offsets:
        marks += _build_greedy_path_marks(spec, selected_grid, arrow_offset, cell_size)
    transitions = compute_cell_centers(spec, grid.recent_transitions) + arrow_offset
    marks += [
        build_polylines(
            transitions[[index]],
            current_theme.foreground,
            min(cell_size / 9, 5),
            0.1 + 0.25 * (index + 1) / len(transitions),
        )
        for index in range(len(transitions))
    ]
    if spec.action_offsets:
        marks += _build_action_arrows(
            spec,
            centers + arrow_offset,
            grid.greedy_mask & visible_mask[:, None],
            shows_labels,
            cell_size,
        )
    if grid.updated_entry:
        marks += _build_update_marks(spec, grid, centers, arrow_offset, cell_size, shows_visits)
    if shows_labels:
        background_colors = np.array(colors[spec.first_state_cell :][: len(centers)])[
            visible_mask
        ].tolist()
        positions = centers[visible_mask] + _LABEL_OFFSET
        marks.append(
            CellLabels(
                positions.real,
                positions.imag,
                (_format_visit_counts if shows_visits else _format_state_values)(
                    grid, visible_mask
                ),
                background_colors,
                current_theme.foreground,
            )
        )
    if spec.cell_names:
        marks.append(_build_cell_names(spec, cells, cell_size))
    start_offset = -0.35 - 0.35j if shows_labels else 0j
    start = centers[[grid.start_state]] + start_offset
    marks.append(
        Scatter(
            start.real,
            start.imag,
            current_theme.foreground,
            min(max(cell_size / 6, 7), 16),
            is_hollow=True,
        )
    )
    if grid.agent_state is not None:
        positions = centers[[grid.agent_state]] + arrow_offset
        marker_size = min(max(cell_size / 4.5, 6), 24)
        marks += [
            Scatter(positions.real, positions.imag, current_theme.foreground, marker_size + 3),
            Scatter(positions.real, positions.imag, selected_grid.color, marker_size),
        ]
    return marks


def _build_cell_names(spec: ValueGridPlotSpec, cells: ComplexPoints, cell_size: float) -> Mark:
    """Label all `cells` if the names fit in `cell_size` pixels, else an evenly spaced subset."""
    can_fit_all_names = cell_size >= 1.5 * _MIN_NAME_SPACING
    labeled_slice = (
        slice(None) if can_fit_all_names else slice(1, -1, math.ceil(_MIN_NAME_SPACING / cell_size))
    )
    y = cells.imag[labeled_slice] - 0.5 - 0.22 * compute_label_scale(spec)
    return TextLabels(
        cells.real[labeled_slice], y, spec.cell_names[labeled_slice], current_theme.foreground, 0.9
    )


def _build_greedy_path_marks(
    spec: ValueGridPlotSpec,
    selected_grid: LabeledValueGrid,
    arrow_offset: complex,
    cell_size: float,
) -> list[Mark]:
    positions = compute_cell_centers(spec, selected_grid.value_grid.greedy_path) + arrow_offset
    width = min(max(cell_size * 0.1, 2), 14)
    return [
        Line(positions.real, positions.imag, selected_grid.color, width),
        Scatter(positions.real[1:], positions.imag[1:], selected_grid.color, width),
    ]


def _build_cell_type_outlines(
    spec: ValueGridPlotSpec, cells: ComplexPoints, cell_size: float
) -> list[Mark]:
    """Outline the forbidden and target cells, whose fill color the visit counts replace."""
    symbols = np.array(list("".join(spec.map_rows)))
    return [
        build_cell_outlines(
            cells[symbols == symbol], get_cell_fill_color(symbol), min(max(cell_size / 12, 1), 5)
        )
        for symbol in (FORBIDDEN, TARGET)
        if symbol in symbols
    ]


def _compute_action_directions(spec: ValueGridPlotSpec) -> ComplexPoints:
    return np.array([complex(right, -down) for right, down in spec.action_offsets])


def _build_action_arrows(
    spec: ValueGridPlotSpec,
    origins: ComplexPoints,
    greedy_mask: NDArray[np.bool_],
    shows_labels: bool,
    cell_size: float,
) -> list[Mark]:
    """Build an arrow for each (state, action) pair that is true in `greedy_mask`.

    The arrow of a unique greedy action passes through the state's point in `origins`, and the
    arrows of tied actions start at that point. The stay action is drawn as a dot.
    """
    states, actions = np.nonzero(greedy_mask)
    positions, directions = origins[states], _compute_action_directions(spec)[actions]
    is_move, is_unique = directions != 0, greedy_mask.sum(axis=1)[states] == 1
    length, head_size = (0.21, 0.1) if shows_labels else (0.36, 0.22)
    tips = positions + directions * np.where(is_unique & (not shows_labels), 0.18, length)
    arrowheads = (directions * np.where(is_unique, head_size * 1.3, head_size * 0.7))[:, None] * [
        -1 + 0.8j,
        0,
        -1 - 0.8j,
    ]
    # Qt draws one-pixel lines much faster than wider ones.
    width = min(cell_size / 28, 2.5) if shows_labels else 1 / current_theme.scale_factor
    marks: list[Mark] = [
        build_polylines((tips[:, None] + arrowheads)[is_move], current_theme.foreground, width),
        Scatter(
            positions[~is_move].real,
            positions[~is_move].imag,
            current_theme.foreground,
            min(max(cell_size / 8, 2), 10),
        ),
    ]
    if shows_labels:
        shafts = np.column_stack([positions - directions * length * is_unique, tips])
        marks.append(build_polylines(shafts[is_move], current_theme.foreground, width))
    return marks


def _build_update_marks(
    spec: ValueGridPlotSpec,
    grid: ValueGrid,
    centers: ComplexPoints,
    arrow_offset: complex,
    cell_size: float,
    shows_visits: bool,
) -> list[Mark]:
    """Outline the updated cell and mark the updated action with a dot on the cell's edge.

    With `shows_visits`, the outline surrounds that of the cell's type instead of covering it.
    """
    assert grid.updated_entry
    state, action = grid.updated_entry
    marks: list[Mark] = [
        build_cell_outlines(
            centers[[state]],
            current_theme.error_color,
            min(max(cell_size / 20, 1.5), 4),
            0.535 if shows_visits else 0.47,
        )
    ]
    if grid.value_table.shape[1] > 1:
        directions = _compute_action_directions(spec)[[action]]
        positions = centers[state] + (
            0.5 * directions if directions.any() else directions + arrow_offset
        )
        marks.append(
            Scatter(
                positions.real,
                positions.imag,
                current_theme.error_color,
                min(max(cell_size / 6, 4), 16),
            )
        )
    return marks


def _format_visit_counts(grid: ValueGrid, visible_mask: NDArray[np.bool_]) -> list[str]:
    counts = np.where(grid.problem.mdp.reachable_mask, grid.state_visit_counts, np.nan)
    return ["" if math.isnan(count) else f"{count:,.0f}" for count in counts[visible_mask].tolist()]


def _format_state_values(grid: ValueGrid, visible_mask: NDArray[np.bool_]) -> list[str]:
    """Format the visible state values, to three significant digits of the largest exact value."""
    max_magnitude = round_significant(float(np.nanmax(np.abs(grid.exact_grid.state_values)))) or 1
    default_decimal_count = max(2 - math.floor(math.log10(max_magnitude)), 1)

    def format_value(value: float) -> str:
        if abs(value) >= 1e4 or default_decimal_count > 4:
            return format_number(value, 2)
        if abs(value) >= 99.95:
            decimal_count = 0
        elif abs(value) >= 9.995:
            decimal_count = 1
        else:
            decimal_count = default_decimal_count
        return f"{round(value, decimal_count) + 0.0:.{decimal_count}f}".replace("-", "−")

    return [
        "" if math.isnan(value) else format_value(value)
        for value in grid.state_values[visible_mask].tolist()
    ]
