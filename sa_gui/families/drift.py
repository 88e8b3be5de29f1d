"""The plot of a drifting optimum, the samples and the estimates against k."""

from sa_core.algorithm.plot_specs import DriftPlotSpec
from sa_core.common.i18n import _
from sa_core.engine.results.snapshot import Snapshot
from sa_gui.figures.axis_limits import select_in_range_points
from sa_gui.figures.downsampling import downsample_evenly
from sa_gui.figures.end_markers import compute_overlap_distance, enlarge_overlapped_markers
from sa_gui.figures.estimates import list_visible_estimates
from sa_gui.figures.iteration_axis import (
    build_iterate_series,
    build_iteration_scale,
    build_step_markers,
    format_iterate_label,
)
from sa_gui.figures.legend_entries import format_primary_run_name
from sa_gui.figures.problem_figure import register_problem_figure, supports_iterate_history
from sa_gui.rendering import axis_scale
from sa_gui.rendering.curve_labels import (
    TYPICAL_PROBLEM_PLOT_WIDTH,
    CurveLabels,
    LabeledCurve,
    add_label_margin,
)
from sa_gui.rendering.figure import Figure, create_legend_entry
from sa_gui.rendering.primitives import Mark, Scatter, Series
from sa_gui.widgets.theme import current_theme

_MAX_DRAWN_SAMPLES = 600


def build_drift_figure(snapshot: Snapshot, spec: DriftPlotSpec) -> Figure:
    problem = snapshot.experiment.problem
    longest_trajectory = max(snapshot.methods, key=lambda method: method.trail.k[-1]).trail
    optimum = problem.get_run_optimum(longest_trajectory.records)[:, 0]
    records = downsample_evenly(longest_trajectory.records[1:], _MAX_DRAWN_SAMPLES)
    samples = spec.sample_extractor(records)
    y_scale = axis_scale.build_linear_scale(
        format_iterate_label("w"),
        optimum,
        samples,
        *(
            trajectory.w_range[in_range].ravel()
            for trajectory, in_range in select_in_range_points(snapshot)
        ),
    )
    x_scale = build_iteration_scale(snapshot)
    marks: list[Mark] = [
        Scatter(
            downsample_evenly(longest_trajectory.k[1:], _MAX_DRAWN_SAMPLES),
            samples,
            current_theme.axis_color,
            3,
        ),
        Series(longest_trajectory.k * 1.0, optimum, current_theme.foreground, width=1.3),
    ]
    curves = [
        LabeledCurve(
            problem.optimum_name,
            current_theme.foreground,
            longest_trajectory.k * 1.0,
            optimum,
            is_secondary=True,
        )
    ]
    end_markers = []
    for _method, estimate, name, color in list_visible_estimates(snapshot):
        curve = LabeledCurve(name, color, estimate.trail.k * 1.0, estimate.trail.w[:, 0])
        curves.append(curve)
        marks += [
            build_iterate_series(estimate.trail, color),
            *build_step_markers(estimate.trail.k, curve.x, curve.y, color),
        ]
        end_markers.append(Scatter(estimate.trail.k[-1], estimate.w, color, 7))
    marks += enlarge_overlapped_markers(end_markers, compute_overlap_distance(y_scale))
    legend = [create_legend_entry("•", _("samples"), current_theme.axis_color)]
    title = format_primary_run_name(snapshot).capitalize()
    x_scale = add_label_margin(x_scale, curves, TYPICAL_PROBLEM_PLOT_WIDTH)
    return Figure(title, x_scale, y_scale, [*marks, CurveLabels(curves)], legend, curves=curves)


register_problem_figure(DriftPlotSpec, build_drift_figure)
supports_iterate_history.register(DriftPlotSpec, lambda _spec: False)
