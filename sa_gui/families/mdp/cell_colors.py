"""The fill colors of grid cells: by cell type, by value or by visit count."""

from functools import lru_cache

import numpy as np
from PySide6.QtGui import QColor

from sa_core.common.array_types import FloatArray
from sa_core.engine.families.mdp.value_grid import ValueGrid
from sa_core.problems.mdp.grid_map import CLIFF, FORBIDDEN, FREE, TARGET
from sa_core.problems.mdp.plot_spec import EXIT, ValueGridPlotSpec
from sa_gui.widgets.theme import current_theme

_SHADE_COUNT = 10


def get_cell_fill_color(symbol: str) -> str:
    """Return the color of a map `symbol`: forbidden is orange, target blue, as in Zhao's book."""
    light, dark = {
        FORBIDDEN: ("#f5bd3d", "#94650a"),
        TARGET: ("#62c8f2", "#13689a"),
        CLIFF: ("#39424e", "#050608"),
        EXIT: (current_theme.border_color, current_theme.border_color),
    }.get(symbol, (current_theme.background, current_theme.panel_color))
    return dark if current_theme.is_dark else light


def compute_shade(fraction: float, shows_visits: bool) -> str:
    """Interpolate by `fraction` in [0, 1] to green for values, or to purple for visit counts."""
    light, dark = ("#a582d9", "#6d47b0") if shows_visits else ("#a9dcb9", "#23674a")
    return _mix_colors(get_cell_fill_color(""), dark if current_theme.is_dark else light, fraction)


@lru_cache(maxsize=256)
def _mix_colors(first: str, second: str, fraction: float) -> str:
    channels = (
        (color.red(), color.green(), color.blue()) for color in map(QColor, (first, second))
    )
    return QColor(
        *(round(low + fraction * (high - low)) for low, high in zip(*channels, strict=True))
    ).name()


def _compute_shade_fractions(grid: ValueGrid, shows_visits: bool) -> FloatArray:
    """Return each state's log visit count relative to the maximum, or its normalized value."""
    if shows_visits:
        log_counts = np.log1p(grid.state_visit_counts)
        return np.asarray(log_counts / (log_counts.max() or 1))
    exact_values = grid.exact_grid.state_values
    low, high = np.nanmin(exact_values), np.nanmax(exact_values)
    with np.errstate(all="ignore"):
        fractions = np.nan_to_num((grid.state_values - low) / (high - low or 1)).clip(0, 1)
    return np.asarray(fractions * grid.visited_mask)


def compute_cell_colors(spec: ValueGridPlotSpec, grid: ValueGrid, shows_visits: bool) -> list[str]:
    """Return each cell's color.

    Free cells are shaded by value. With `shows_visits`, all reachable cells are shaded by visit
    count instead.
    """
    symbols = np.array(list("".join(spec.map_rows)))
    fractions = _compute_shade_fractions(grid, shows_visits)
    state_cells = slice(spec.first_state_cell, spec.first_state_cell + len(fractions))
    levels = np.zeros(len(symbols), int)
    levels[state_cells] = (fractions * _SHADE_COUNT).round()
    if shows_visits:
        symbols[state_cells][grid.problem.mdp.reachable_mask] = FREE
    shades = [
        compute_shade(level / _SHADE_COUNT, shows_visits) for level in range(_SHADE_COUNT + 1)
    ]
    fill_colors = {
        symbol: get_cell_fill_color(symbol) for symbol in (FORBIDDEN, TARGET, CLIFF, EXIT)
    }
    return [
        fill_colors.get(symbol) or shades[level]
        for symbol, level in zip(symbols.tolist(), levels.tolist(), strict=True)
    ]
