"""The plot of the estimates against k, with the samples that produced them."""

from collections.abc import Callable

import numpy as np

from sa_core.algorithm.plot_specs import FunctionPlotSpec
from sa_core.common.array_types import FloatArray, StateRecordArray
from sa_core.common.i18n import _
from sa_core.common.number_format import format_number
from sa_core.engine.results import update_notation
from sa_core.engine.results.snapshot import Snapshot
from sa_gui.figures.axis_limits import select_in_range_iterates
from sa_gui.figures.downsampling import downsample_evenly, subsample_rows
from sa_gui.figures.end_markers import compute_overlap_distance, enlarge_overlapped_markers
from sa_gui.figures.estimates import list_estimates_by_z_order
from sa_gui.figures.iteration_axis import (
    build_iterate_series,
    build_iteration_scale,
    build_step_markers,
    format_iterate_label,
)
from sa_gui.figures.legend_entries import format_primary_run_name
from sa_gui.rendering import axis_scale
from sa_gui.rendering.curve_labels import (
    TYPICAL_PROBLEM_PLOT_WIDTH,
    CurveLabels,
    LabeledCurve,
    add_label_margin,
)
from sa_gui.rendering.figure import Figure, create_legend_entry
from sa_gui.rendering.primitives import Line, Mark, Scatter
from sa_gui.widgets.theme import current_theme

_MAX_DRAWN_STEPS = 400


def build_iterate_history_figure(snapshot: Snapshot) -> Figure:
    """Build the figure of the first coordinate against k."""
    problem = snapshot.experiment.problem
    spec = problem.build_plot_spec()
    values = [
        trajectory.w_range[in_range, :, 0].ravel()
        for trajectory, in_range in select_in_range_iterates(snapshot)
    ]
    marks: list[Mark] = []
    if isinstance(spec, FunctionPlotSpec) and spec.sample_extractor and spec.samples is not None:
        values.append(subsample_rows(spec.samples))
        marks += _build_sample_marks(snapshot, spec.sample_extractor)
    uses_batches = any(method.plan.batch_size > 1 for method in snapshot.visible_methods.values())
    sample_label = _("mini-batch means") if uses_batches else _("samples")
    has_samples = marks and snapshot.k
    legend = (
        [create_legend_entry("•", sample_label, current_theme.muted_color)] if has_samples else []
    )
    x_scale = build_iteration_scale(snapshot)
    curves, end_markers = [], []
    for optimum in _list_approached_optima(snapshot):
        optimum_x, optimum_y = np.array([0, x_scale.max_tick_coordinate]), np.full(2, optimum)
        values.append(optimum_y)
        curves.append(
            LabeledCurve(
                problem.optimum_name,
                current_theme.foreground,
                optimum_x,
                optimum_y,
                f"w* = {format_number(optimum)}",
                is_secondary=True,
            )
        )
        marks.append(Line(optimum_x, optimum_y, current_theme.foreground, 1.3, dash_pattern=(5, 4)))
    for method, estimate, name, color in list_estimates_by_z_order(snapshot):
        k, w = estimate.trail.k, estimate.trail.w[:, 0]
        curve = LabeledCurve(name, color, k * 1.0, w, _("diverged") if method.diverged_at else "")
        curves.append(curve)
        marks += [
            build_iterate_series(estimate.trail, color, width=2.5),
            *build_step_markers(k, curve.x, w, color),
        ]
        end_markers.append(Scatter(curve.x[-1], w[-1], color, 8))
    has_ensemble = snapshot.experiment.runs > 1
    title = format_primary_run_name(snapshot).capitalize() if has_ensemble else _("Iterates")
    x_scale = add_label_margin(x_scale, curves, TYPICAL_PROBLEM_PLOT_WIDTH)
    y_scale = axis_scale.build_linear_scale(
        format_iterate_label(problem.get_coordinate_name(0)), *values
    )
    marks += enlarge_overlapped_markers(end_markers, compute_overlap_distance(y_scale))
    return Figure(title, x_scale, y_scale, [*marks, CurveLabels(curves)], legend, curves=curves)


def _list_approached_optima(snapshot: Snapshot) -> list[float]:
    """Return the distinct optima that are nearest to the visible methods."""
    optima = [method.optimum for method in snapshot.visible_methods.values()] or [snapshot.optimum]
    return sorted({float(optimum[0]) for optimum in optima if optimum is not None})


def _build_sample_marks(
    snapshot: Snapshot, extract_samples: Callable[[StateRecordArray], FloatArray]
) -> list[Mark]:
    """Plot each sample at the step that drew it, colored by method if the methods' draws differ."""
    samples_by_color = {
        current_theme.get_method_color(index): (
            downsample_evenly(method.trail.k[1:], _MAX_DRAWN_STEPS),
            extract_samples(downsample_evenly(method.trail.records[1:], _MAX_DRAWN_STEPS)),
        )
        for index, method in snapshot.visible_methods.items()
        if update_notation.is_sgd_update(method.plan)
        and not method.plan.rule.estimate_latex
        and not method.is_diverging
    }
    marker_size = 6 if snapshot.k <= 50 else 4
    sequences = [values for _k, values in samples_by_color.values()]
    if sequences and all(
        len(values) == len(sequences[0]) and np.allclose(values, sequences[0])
        for values in sequences
    ):
        return [
            Scatter(
                *next(iter(samples_by_color.values())), current_theme.muted_color, marker_size, 0.6
            )
        ]
    return [
        Scatter(k, values, color, marker_size, 0.4)
        for color, (k, values) in samples_by_color.items()
    ]
