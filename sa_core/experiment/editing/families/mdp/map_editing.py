"""Edits a grid world's map: paints cells and resizes the grid."""

import re
from collections.abc import Sequence

import numpy as np

from sa_core.common.errors import InputError, shorten_text
from sa_core.common.i18n import N_, _
from sa_core.common.limits import MAX_GRID_SIDE
from sa_core.common.number_format import normalize_characters
from sa_core.experiment.experiment import Experiment
from sa_core.problems.mdp.grid_map import CLIFF, FORBIDDEN, FREE, START, TARGET
from sa_core.problems.mdp.grid_world import GridWorldProblem

MAP_KEY_PATH = ("problem", "map")
GRID_SIZE_KEY_PATH = ("problem", "size")  # a form field that edits the map; not a setting
BRUSH_LABELS = {
    FORBIDDEN: N_("Forbidden cell"),
    TARGET: N_("Target cell"),
    START: N_("Start cell"),
    CLIFF: N_("Cliff"),
    FREE: N_("Free cell"),
}
GridCell = tuple[int, int]  # row and column, from 0


def paint_map_cells(map_text: str, stroke: Sequence[GridCell], symbol: str) -> str:
    """Return `map_text` with the cells of `stroke` set to `symbol`.

    The target and the start are unique, so they move to the last cell of `stroke`. Cells outside
    the map are ignored.
    """
    rows = [list(line) for line in map_text.split()]
    cells = [(r, c) for r, c in stroke if 0 <= r < len(rows) and 0 <= c < len(rows[r])]
    if cells and symbol in (TARGET, START):
        rows = [list(line) for line in map_text.replace(symbol, FREE).split()]
        cells = cells[-1:]
    for row, column in cells:
        rows[row][column] = symbol
    return "\n".join(map("".join, rows))


def format_map_size(map_text: str) -> str:
    lines = map_text.split()
    return f"{len(lines)} × {len(lines[0])}"


def resize_map(map_text: str, size_text: str) -> str:
    """Return `map_text` cropped or padded to `size_text`, anchored at the top left.

    A target or start that is cropped moves to the nearest remaining cell.
    """
    row_count, column_count = _parse_grid_size(size_text)
    old_grid = np.array([list(line) for line in map_text.split()])
    new_grid = np.full((row_count, column_count), FREE)
    new_grid[: len(old_grid), : old_grid.shape[1]] = old_grid[:row_count, :column_count]
    for symbol in (TARGET, START):
        available_cells = np.argwhere(~np.isin(new_grid, (TARGET, START)))
        if symbol in map_text and symbol not in new_grid and len(available_cells):
            distances = np.abs(available_cells - np.argwhere(old_grid == symbol)[0]).sum(axis=1)
            new_grid[tuple(available_cells[distances.argmin()])] = symbol
    return "\n".join(map("".join, new_grid))


def _parse_grid_size(size_text: str) -> GridCell:
    """Parse "ROWS x COLUMNS", or one number for a square, into (row count, column count)."""
    match = re.fullmatch(
        r"(\d{1,3})(?:[\sx×*,]+(\d{1,3}))?", normalize_characters(size_text).lower().strip()
    )
    side_lengths = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not all(1 <= side <= MAX_GRID_SIDE for side in side_lengths):
        reason = _(
            'Expected rows x columns, each from 1 to {limit}, such as 4 x 12, got "{text}". '
            "Correct the value."
        )
        raise InputError(
            reason.format(limit=MAX_GRID_SIDE, text=shorten_text(size_text)), GRID_SIZE_KEY_PATH
        )
    return side_lengths


def get_grid_map(experiment: Experiment) -> str:
    """Return the map of a grid world, or "" for any other problem."""
    return experiment.problem.map if isinstance(experiment.problem, GridWorldProblem) else ""
