"""The plot of g for one unknown, with the iterates and the noisy observations."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sa_core.algorithm.plot_specs import FunctionPlotSpec
from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import _
from sa_core.common.number_format import format_number
from sa_core.engine.results.snapshot import MethodSnapshot, Snapshot
from sa_gui.figures.axis_limits import select_in_range_points
from sa_gui.figures.downsampling import (
    MAX_HIGHLIGHTED_SAMPLES,
    downsample_evenly,
    sample_ensemble_points,
    subsample_rows,
)
from sa_gui.figures.end_markers import compute_overlap_distance, enlarge_overlapped_markers
from sa_gui.figures.layers import LayerGroup
from sa_gui.figures.legend_entries import build_batch_entries
from sa_gui.rendering import axis_scale
from sa_gui.rendering.annotations import Annotation, AnnotationGroup
from sa_gui.rendering.figure import BackgroundLayer, Figure, create_legend_entry
from sa_gui.rendering.primitives import (
    Arrow,
    CrossMarkers,
    Line,
    Mark,
    ReferenceLine,
    Rug,
    Scatter,
    Viewport,
)
from sa_gui.widgets.theme import current_theme

_MAX_DRAWN_OBSERVATIONS = 150


def build_function_figure(snapshot: Snapshot, spec: FunctionPlotSpec) -> Figure:
    problem = snapshot.experiment.problem
    trajectories = select_in_range_points(snapshot)
    start = snapshot.methods[0].trail.w[0, 0]
    optimum = np.empty(0) if snapshot.optimum is None else snapshot.optimum
    samples = np.empty(0) if spec.samples is None else subsample_rows(spec.samples)[:, 0]
    iterates = [trajectory.w[in_range] for trajectory, in_range in trajectories]
    reference = snapshot.methods[0].plan.reference or ()
    padding_points = [target + (target - start) / 4 for target in optimum]
    x_scale = axis_scale.build_linear_scale(
        spec.x_label, start, optimum, padding_points, reference, samples, *iterates
    )
    observations = [
        trajectory.records["observation"][1:][in_range[:-1]]
        for trajectory, in_range in trajectories
    ]
    covered_w = np.concatenate([[start], optimum, padding_points, *map(np.ravel, iterates)])
    g_values = spec.g(np.linspace(covered_w.min(), covered_w.max(), 50)[:, None])
    figure = Figure(
        spec.title,
        x_scale,
        axis_scale.build_linear_scale(spec.y_label, 0, g_values, *observations),
        handle_position=(start, 0),
    )
    figure.background_layer = BackgroundLayer(
        tuple(problem.to_dict().values()), partial(_build_background_marks, spec.g, samples)
    )

    rugs = (
        Rug(w[:, 0], color, row) for row, (w, color) in enumerate(sample_ensemble_points(snapshot))
    )
    figure.marks.append(LayerGroup("cloud", [*rugs]))
    exit_annotations = _add_exit_arrows(figure, snapshot)
    end_markers = []
    for index, method in snapshot.visible_methods.items():
        color = current_theme.get_method_color(index)
        figure.marks += _build_method_marks(method, spec, color)
        if method.last_step and not method.last_step.failure:
            end_markers.append(Scatter(method.last_step.w_after[0], 0, color, 6))
        if method.average:
            figure.marks.append(
                Scatter(method.average.w, 0, current_theme.get_average_color(index), 8)
            )
    figure.marks += enlarge_overlapped_markers(end_markers, compute_overlap_distance(x_scale))
    figure.marks.append(AnnotationGroup(exit_annotations, has_background=True))
    figure.marks.append(
        CrossMarkers(problem.optima[:, 0], np.zeros(len(problem.optima)), current_theme.foreground)
    )
    figure.marks += [
        ReferenceLine(point, current_theme.foreground, is_vertical=True) for point in reference
    ]
    if len(optimum):
        figure.legend.append(create_legend_entry("✕", problem.optimum_name))
    if reference:
        figure.legend.append(create_legend_entry("┆", _("reference point")))
    if samples.size:
        figure.legend.append(create_legend_entry("•", _("samples"), current_theme.axis_color))
        figure.legend += build_batch_entries(snapshot)
    if snapshot.k:
        figure.legend.append(create_legend_entry("●", _("noisy observation g̃")))
    if snapshot.experiment.runs > 1:
        figure.legend.append(create_legend_entry("|||", _("ensemble iterates"), layer="cloud"))
    return figure


def _add_exit_arrows(figure: Figure, snapshot: Snapshot) -> list[Annotation]:
    """Add an arrow to the edge of `figure` for each diverging method's first step beyond it.

    Returns:
        The labels of the arrows.
    """
    low, high = map(figure.x_scale.to_value, (figure.x_scale.low, figure.x_scale.high))
    annotations = []
    for index, method in snapshot.visible_methods.items():
        k, w = method.trail.k, method.trail.w[:, 0]
        outside_indices = np.flatnonzero((w[1:] < low) | (w[1:] > high)) + 1
        if not (method.is_diverging and outside_indices.size):
            continue
        exit_index, color = outside_indices[0], current_theme.get_method_color(index)
        edge = float(np.clip(w[exit_index], low, high))
        figure.marks.append(Arrow((w[exit_index - 1], edge), (0, 0), color))
        text = _("{name}: w = {w} at step {k:,}").format(
            name=method.name, w=format_number(w[exit_index], 3), k=k[exit_index]
        )
        annotations.append(Annotation(text, (edge, 0), (0, -1), color, offset_lines=0.9))
        figure.legend.append(create_legend_entry("→", _("step that leaves the plot"), color))
    return annotations


def _build_background_marks(
    g: Callable[[FloatArray], FloatArray], samples: FloatArray, viewport: Viewport
) -> list[Mark]:
    w = np.linspace(
        viewport.x_scale.to_value(viewport.x_scale.low),
        viewport.x_scale.to_value(viewport.x_scale.high),
        400,
    )
    return [
        ReferenceLine(0, current_theme.axis_color, dash_pattern=()),
        Scatter(samples, np.zeros(len(samples)), current_theme.axis_color, 4, alpha=0.5),
        Line(w, g(w[:, None])[:, 0], current_theme.muted_color),
    ]


def _build_method_marks(method: MethodSnapshot, spec: FunctionPlotSpec, color: str) -> list[Mark]:
    step, trajectory = method.last_step, method.trail
    if step is None:
        return []
    records = downsample_evenly(trajectory.records[1:], _MAX_DRAWN_OBSERVATIONS)
    previous_w, observations = records["previous"][:, 0], records["observation"][:, 0]
    if step.failure:
        return [Scatter(previous_w, observations, color, 6, alpha=0.4)]
    w_before, w_after, observation = step.w_before[0], step.w_after[0], step.observation[0]
    marks: list[Mark] = [
        Scatter(previous_w, observations, color, 6, alpha=0.4),
        Line([w_before, w_before], [0, observation], color, width=1),
        Line([w_before, w_after], [observation, 0], color, width=1, dash_pattern=(4, 3)),
        Scatter(w_before, observation, color, 10),
        Arrow((w_before, w_after), (0, 0), color),
    ]
    if spec.samples is not None and not method.plan.is_full_batch:
        batch = spec.samples[step.draws[:MAX_HIGHLIGHTED_SAMPLES].astype(int), 0]
        marks.append(Scatter(batch, np.zeros(len(batch)), color, 10, is_hollow=True))
    return marks
