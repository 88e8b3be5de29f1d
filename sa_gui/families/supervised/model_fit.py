"""The scatter plot of a dataset with each method's fitted line or decision boundary."""

import numpy as np

from sa_core.common.i18n import _
from sa_core.engine.results.snapshot import Snapshot
from sa_core.problems.supervised.plot_spec import FitPlotSpec
from sa_gui.figures.downsampling import (
    MAX_HIGHLIGHTED_SAMPLES,
    sample_ensemble_points,
    subsample_rows,
)
from sa_gui.figures.estimates import list_visible_estimates
from sa_gui.figures.layers import LayerGroup
from sa_gui.figures.legend_entries import build_batch_entries, build_optimum_entries
from sa_gui.figures.problem_figure import register_problem_figure
from sa_gui.rendering import axis_scale
from sa_gui.rendering.figure import Figure, create_legend_entry
from sa_gui.rendering.primitives import Line, Scatter
from sa_gui.widgets.theme import current_theme

_MAX_ENSEMBLE_LINES = 15


def build_model_fit_figure(snapshot: Snapshot, spec: FitPlotSpec) -> Figure:
    rows = subsample_rows(spec.samples)
    x_scale, y_scale = (
        axis_scale.build_linear_scale(spec.column_names[i], rows[:, i]) for i in (0, 1)
    )
    figure = Figure(
        _("Data and decision boundary") if spec.class_names else _("Data and fitted model"),
        x_scale,
        y_scale,
    )
    marker_size = 5 if len(rows) < 300 else 3
    if spec.class_names:
        negative_rows, positive_rows = rows[rows[:, 2] == 0], rows[rows[:, 2] == 1]
        figure.marks += [
            Scatter(
                negative_rows[:, 0], negative_rows[:, 1], current_theme.axis_color, marker_size
            ),
            Scatter(
                positive_rows[:, 0], positive_rows[:, 1], current_theme.foreground, marker_size, 0.8
            ),
        ]
        names = (f"{spec.column_names[-1]} = {name}" for name in spec.class_names)
        figure.legend += [
            create_legend_entry("●", name, color)
            for name, color in zip(
                names, (current_theme.axis_color, current_theme.foreground), strict=True
            )
        ]
    else:
        figure.marks.append(Scatter(rows[:, 0], rows[:, 1], current_theme.axis_color, marker_size))
    with np.errstate(all="ignore"):
        for ensemble_w, color in sample_ensemble_points(snapshot):
            lines = (
                Line(*spec.line_function(w), color, 1, 0.15)
                for w in ensemble_w[:_MAX_ENSEMBLE_LINES]
            )
            figure.marks.append(LayerGroup("cloud", [*lines]))
        for method, estimate, _name, color in list_visible_estimates(snapshot):
            figure.marks.append(Line(*spec.line_function(estimate.w), color))
            if estimate is method and method.last_step and not method.plan.is_full_batch:
                batch = spec.samples[method.last_step.draws[:MAX_HIGHLIGHTED_SAMPLES].astype(int)]
                figure.marks.append(Scatter(batch[:, 0], batch[:, 1], color, 11, is_hollow=True))
        if snapshot.optimum is not None:
            figure.marks.append(
                Line(
                    *spec.line_function(snapshot.optimum),
                    current_theme.foreground,
                    1.3,
                    dash_pattern=(4, 3),
                )
            )
    figure.legend += [
        *build_optimum_entries(snapshot, "╌╌"),
        *build_batch_entries(snapshot),
    ]
    if snapshot.experiment.runs > 1:
        figure.legend.append(
            create_legend_entry("─", _("ensemble iterates"), current_theme.axis_color, "cloud")
        )
    return figure


register_problem_figure(FitPlotSpec, build_model_fit_figure)
