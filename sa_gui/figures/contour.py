"""The contour plot of an objective over two coordinates, with samples and trajectories."""

from collections.abc import Sequence
from functools import partial

import contourpy
import numpy as np
from PySide6.QtGui import QColor

from sa_core.algorithm.plot_specs import ContourPlotSpec
from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import _
from sa_core.engine.results.snapshot import EstimateSnapshot, MethodSnapshot, Snapshot
from sa_gui.figures.axis_limits import select_in_range_points
from sa_gui.figures.cross_section import PlaneSlice, get_start_point
from sa_gui.figures.downsampling import (
    MAX_HIGHLIGHTED_SAMPLES,
    downsample_evenly,
    sample_ensemble_points,
    subsample_rows,
)
from sa_gui.figures.end_markers import compute_overlap_distance, enlarge_overlapped_markers
from sa_gui.figures.estimates import list_visible_estimates
from sa_gui.figures.layers import LayerGroup
from sa_gui.figures.legend_entries import build_batch_entries
from sa_gui.rendering import axis_scale
from sa_gui.rendering.axis_scale import AxisScale
from sa_gui.rendering.figure import BackgroundLayer, Figure, create_legend_entry
from sa_gui.rendering.layer_cache import CachedLayer
from sa_gui.rendering.legend import LegendEntry
from sa_gui.rendering.primitives import (
    Arrow,
    CrossMarkers,
    FilledPolygon,
    Line,
    Mark,
    Scatter,
    Viewport,
)
from sa_gui.widgets.theme import current_theme

_CONTOUR_GRID_SIZE = 120
_CONTOUR_LEVEL_COUNT = 11
_MAX_TRAJECTORY_POINTS = 500
_UNDECIMATED_POINT_COUNT = 100  # the first steps are the longest
_MAX_COVERED_OPTIMA = 4
MAX_FULL_RESOLUTION_DIM = 10  # objectives with more unknowns are evaluated on a coarser grid


def build_contour_figure(snapshot: Snapshot, spec: ContourPlotSpec, plane: PlaneSlice) -> Figure:
    samples = select_plotted_samples(spec)
    margin = 0.04 if samples.size else 0.15  # samples already extend the axis range
    batch_marks = [
        mark
        for visible_index, (index, method) in enumerate(snapshot.visible_methods.items())
        for mark in _build_batch_marks(
            method, spec, current_theme.get_method_color(index), marker_size=9 + 4 * visible_index
        )
    ]
    figure = build_trajectory_figure(snapshot, spec.title, plane, samples, margin, batch_marks)
    cache_key = (*snapshot.experiment.problem.to_dict().values(), plane)
    figure.background_layer = BackgroundLayer(
        cache_key, partial(_build_background_marks, spec, plane, samples)
    )
    figure.legend.append(
        create_legend_entry("▇", _("f (darker is lower)"), current_theme.axis_color)
    )
    if samples.size:
        figure.legend += build_batch_entries(snapshot)
    return figure


def build_trajectory_figure(
    snapshot: Snapshot,
    title: str,
    plane: PlaneSlice,
    extra_points: FloatArray,
    margin: float,
    underlay_marks: Sequence[Mark] = (),
) -> Figure:
    """Build a figure of the start point, the optima and the trajectories in `plane`.

    Args:
        extra_points: Additional points that the axes cover, shape (point_count, 2).
        margin: Padding at each end of an axis, as a fraction of its range.
        underlay_marks: Marks to draw below the trajectories.
    """
    project_points = plane.project_points
    x_scale, y_scale = build_plane_scales(snapshot, plane, extra_points, margin)
    start_x, start_y = project_points(get_start_point(snapshot))
    figure = Figure(
        title, x_scale, y_scale, has_equal_aspect=True, handle_position=(start_x, start_y)
    )
    figure.marks.append(
        LayerGroup(
            "cloud",
            [
                _build_scatter(project_points(w), color, 2, 0.4)
                for w, color in sample_ensemble_points(snapshot)
            ],
        )
    )
    figure.marks += underlay_marks
    figure.marks += _build_trajectory_marks(snapshot, plane, compute_overlap_distance(x_scale))
    optima = project_points(snapshot.experiment.problem.optima)
    figure.marks.append(CrossMarkers(optima[:, 0], optima[:, 1], current_theme.foreground))
    if reference := snapshot.methods[0].plan.reference:
        figure.marks.append(
            _build_scatter(project_points(np.array([reference])), current_theme.foreground, 5)
        )
    figure.legend += build_plane_legend(snapshot, plane)
    return figure


def select_plotted_samples(spec: ContourPlotSpec) -> FloatArray:
    return np.empty((0, 2)) if spec.samples is None else subsample_rows(spec.samples)


def build_plane_scales(
    snapshot: Snapshot, plane: PlaneSlice, extra_points: FloatArray, margin: float
) -> tuple[AxisScale, AxisScale]:
    iterates = [
        trajectory.w.compress(in_range, axis=0)
        for trajectory, in_range in select_in_range_points(snapshot)
    ]
    points = np.vstack(
        [
            *map(
                plane.project_points,
                [get_start_point(snapshot), *_list_covered_optima(snapshot), *iterates],
            ),
            extra_points,
        ]
    )
    x_scale, y_scale = (
        axis_scale.build_linear_scale(
            snapshot.experiment.problem.get_coordinate_name(index), values, margin=margin
        )
        for index, values in zip(plane.coordinate_pair, points.T, strict=True)
    )
    return x_scale, y_scale


def _list_covered_optima(snapshot: Snapshot) -> list[FloatArray]:
    """Return the optima that the axes cover.

    These are `snapshot.optimum`, and all other optima if the problem has at most
    `_MAX_COVERED_OPTIMA`.
    """
    nearest_optima = [] if snapshot.optimum is None else [snapshot.optimum]
    optima = snapshot.experiment.problem.optima
    return nearest_optima + list(optima) if len(optima) <= _MAX_COVERED_OPTIMA else nearest_optima


def build_plane_legend(snapshot: Snapshot, plane: PlaneSlice) -> list[LegendEntry]:
    """Build the legend entries that the 2D and 3D figures share."""
    legend = []
    if _list_covered_optima(snapshot):
        legend.append(create_legend_entry("✕", snapshot.experiment.problem.optimum_name))
    if snapshot.methods[0].plan.reference:
        legend.append(create_legend_entry("•", _("reference point")))
    if snapshot.experiment.runs > 1:
        legend.append(create_legend_entry("∷", _("ensemble iterates"), layer="cloud"))
    if plane.description:
        legend.append(create_legend_entry("▱", plane.description, current_theme.axis_color))
    return legend


def _build_scatter(points: FloatArray, color: str, size: float, alpha: float = 1.0) -> Scatter:
    return Scatter(points[:, 0], points[:, 1], color, size, alpha)


def _build_background_marks(
    spec: ContourPlotSpec, plane: PlaneSlice, samples: FloatArray, viewport: Viewport
) -> list[Mark]:
    is_expensive = len(plane.base_point) > MAX_FULL_RESOLUTION_DIM
    grid_size = _CONTOUR_GRID_SIZE // 2 if is_expensive else _CONTOUR_GRID_SIZE
    x, y = (
        np.linspace(scale.to_value(scale.low), scale.to_value(scale.high), grid_size)
        for scale in (viewport.x_scale, viewport.y_scale)
    )
    marks: list[Mark] = []
    with np.errstate(all="ignore"):
        grid = plane.embed_points(np.dstack(np.meshgrid(x, y)).reshape(-1, 2))
        heights = spec.objective(grid).reshape(len(y), len(x))
        if (finite_heights := heights[np.isfinite(heights)]).size:
            # Area quantiles give evenly spaced levels on a quadratic and resolve narrow valleys.
            levels = np.quantile(finite_heights, np.linspace(0.06, 0.97, _CONTOUR_LEVEL_COUNT) ** 2)
            generator = contourpy.contour_generator(
                x, y, heights, line_type="ChunkCombinedNan", fill_type="ChunkCombinedOffset"
            )
            marks += _build_filled_contours(generator, np.unique([-np.inf, *levels, np.inf]))
            line_x, line_y = compute_contour_lines(generator, levels).T
            marks.append(
                Line(line_x, line_y, current_theme.axis_color, 1, 0.3 if samples.size else 0.5)
            )
    marks.append(_build_scatter(samples, current_theme.axis_color, 5 if len(samples) < 300 else 3))
    return [CachedLayer(marks)]


def compute_contour_lines(generator: contourpy.ContourGenerator, levels: FloatArray) -> FloatArray:
    """Return the (x, y) vertices, shape (vertex_count, 2), with a NaN row after each line."""
    lines = [points[0] for points, *_rest in generator.multi_lines(levels) if points[0] is not None]
    separator = np.full((1, 2), np.nan)
    return np.vstack([separator, *(np.vstack([np.asarray(line), separator]) for line in lines)])


def _build_filled_contours(generator: contourpy.ContourGenerator, levels: FloatArray) -> list[Mark]:
    end_colors = ("#11151b", "#343e4b") if current_theme.is_dark else ("#cbd9ea", "#fbfcfd")
    low, high = (np.array(QColor(end_color).getRgb()) for end_color in end_colors)
    colors = np.linspace(low, high, len(levels) - 1).round().astype(int).tolist()
    return [
        FilledPolygon(
            np.split(np.asarray(points[0]), np.asarray(offsets[0])[1:-1]), QColor(*color).name()
        )
        for (points, offsets, *_rest), color in zip(
            generator.multi_filled(levels), colors, strict=True
        )
        if points[0] is not None
    ]


def _build_batch_marks(
    method: MethodSnapshot, spec: ContourPlotSpec, color: str, marker_size: float
) -> list[Mark]:
    """Build the markers of the samples in the current batch of `method`.

    `marker_size` differs by method, so that the markers of a shared sample are all visible.
    """
    if method.last_step is None or spec.samples is None or method.plan.is_full_batch:
        return []
    x, y = spec.samples[method.last_step.draws[:MAX_HIGHLIGHTED_SAMPLES].astype(int)].T
    return [
        Scatter(x, y, color, 6)
        if len(x) > 20
        else Scatter(x, y, color, marker_size, is_hollow=True)
    ]


def project_trajectory(estimate: EstimateSnapshot, plane: PlaneSlice) -> FloatArray:
    """Return the decimated trajectory of `estimate` in `plane`, shape (point_count, 2).

    The result includes the first `_UNDECIMATED_POINT_COUNT` points, the extrema of each
    coordinate and the last point.
    """
    points = plane.project_points(estimate.trail.w)
    is_selected = np.zeros(len(points), bool)
    downsample_evenly(is_selected, _MAX_TRAJECTORY_POINTS)[:] = True
    is_selected[:_UNDECIMATED_POINT_COUNT] = is_selected[-1] = True
    is_selected[points.argmin(axis=0)] = is_selected[points.argmax(axis=0)] = True
    return points.compress(is_selected, axis=0)


def _build_trajectory_marks(
    snapshot: Snapshot, plane: PlaneSlice, overlap_distance: float
) -> list[Mark]:
    lines, markers, arrows = [], [], []
    for method, estimate, _name, color in list_visible_estimates(snapshot):
        if method.last_step:
            x, y = project_trajectory(estimate, plane).T
            lines.append(Line(x, y, color, width=1.8 if len(x) <= 300 else 1))
            markers.append(Scatter(x[-1], y[-1], color, 6))
        if method.last_step and estimate is method:
            before, after = (
                plane.project_points(method.last_step.w_before),
                plane.project_points(method.last_step.w_after),
            )
            arrows.append(Arrow((before[0], after[0]), (before[1], after[1]), color))
    return [*lines, *arrows, *enlarge_overlapped_markers(markers, overlap_distance)]
