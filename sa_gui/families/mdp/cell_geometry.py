"""The positions and outlines of grid cells, as complex numbers x + iy."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sa_core.experiment.editing.families.mdp.map_editing import GridCell
from sa_core.problems.mdp.plot_spec import ValueGridPlotSpec
from sa_gui.rendering.primitives import Line

type ComplexPoints = NDArray[Any]
_LINE_BREAK_POINT = complex(math.nan, math.nan)  # separates the segments of a polyline


def compute_cell_centers(spec: ValueGridPlotSpec, states: ArrayLike) -> ComplexPoints:
    """Return the centers of `states` as x + iy. Cells are unit squares; the top left is (0, 0)."""
    row, column = np.divmod(np.asarray(states) + spec.first_state_cell, len(spec.map_rows[0]))
    return np.asarray(column + 0.5 - 1j * (row + 0.5))


def find_cell(x: float, y: float) -> GridCell:
    return math.floor(-y), math.floor(x)


def build_polylines(vertices: ComplexPoints, color: str, width: float, alpha: float = 1.0) -> Line:
    """Build one polyline per row of `vertices`, shape (line_count, vertex_count)."""
    points = np.column_stack([vertices, np.full(len(vertices), _LINE_BREAK_POINT)]).ravel()
    return Line(points.real, points.imag, color, width, alpha)


def build_cell_outlines(
    centers: ComplexPoints, color: str, width: float, half_side: float = 0.47
) -> Line:
    corners = half_side * np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j, -1 - 1j])
    return build_polylines(centers[:, None] + corners, color, width)


def compute_label_scale(spec: ValueGridPlotSpec) -> float:
    """Return the factor for label offsets in cells, because cells shrink as a walk gets longer."""
    return max(len(spec.map_rows[0]) / 7, 1)
