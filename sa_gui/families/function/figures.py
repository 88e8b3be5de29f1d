"""The plots of a Python function. They use only the recorded iterates and observations."""

import numpy as np

from sa_core.algorithm.plot_specs import BarPlotSpec, IteratesPlotSpec
from sa_core.common.i18n import _
from sa_core.common.number_format import format_number
from sa_core.engine.results.snapshot import Snapshot
from sa_gui.figures.axis_limits import select_in_range_iterates
from sa_gui.figures.bars import build_bar_figure
from sa_gui.figures.estimates import list_visible_estimates
from sa_gui.figures.iterate_history import build_iterate_history_figure
from sa_gui.figures.iteration_axis import build_iteration_scale, build_step_markers
from sa_gui.figures.legend_entries import format_primary_run_name
from sa_gui.figures.metrics import Chart, ChartContext, Metric, register_metric
from sa_gui.figures.problem_figure import register_problem_figure
from sa_gui.rendering.axis_scale import AxisScale, build_linear_scale, build_log_scale
from sa_gui.rendering.curve_labels import (
    TYPICAL_PROBLEM_PLOT_WIDTH,
    CurveLabels,
    LabeledCurve,
    add_label_margin,
)
from sa_gui.rendering.figure import Figure, create_legend_entry
from sa_gui.rendering.legend import LegendEntry
from sa_gui.rendering.primitives import Mark, ReferenceLine, Scatter, Series
from sa_gui.widgets.theme import current_theme

_MAX_COORDINATE_CURVES = 8  # more are drawn as a bar chart


def _build_iterates_figure(snapshot: Snapshot, _spec: IteratesPlotSpec) -> Figure:
    """Build the figure of every coordinate against k."""
    problem, estimates = snapshot.experiment.problem, list_visible_estimates(snapshot)
    if problem.dim == 1:
        return build_iterate_history_figure(snapshot)
    if problem.dim * len(estimates) > _MAX_COORDINATE_CURVES:
        return build_bar_figure(snapshot, BarPlotSpec())
    optimum = problem.optima.ravel()
    marks: list[Mark] = [ReferenceLine(value, current_theme.foreground) for value in optimum]
    curves = []
    for _method, estimate, name, color in estimates:
        k, method_label = estimate.trail.k, name if len(estimates) > 1 else ""
        for index, w in enumerate(estimate.trail.w.T):
            curve = LabeledCurve(
                problem.get_coordinate_name(index), color, k * 1.0, w, method_label
            )
            curves.append(curve)
            marks += [Series(curve.x, w, color), *build_step_markers(k, curve.x, w, color)]
    values = (trajectory.w[mask] for trajectory, mask in select_in_range_iterates(snapshot))
    has_ensemble = snapshot.experiment.runs > 1
    return Figure(
        format_primary_run_name(snapshot).capitalize() if has_ensemble else _("Iterates"),
        add_label_margin(build_iteration_scale(snapshot), curves, TYPICAL_PROBLEM_PLOT_WIDTH),
        build_linear_scale("wₖ₊₁", optimum, *values),
        [*marks, CurveLabels(curves)],
        curves=curves,
    )


class _ObservedValueChart:
    """The primary run's observed objective, or norm of g, at each recorded step."""

    def __init__(self, context: ChartContext) -> None:
        self._snapshot = context.snapshot
        self._curves = []
        for index, method in context.snapshot.visible_methods.items():
            if len(steps := method.trail.k[1:]):
                x = context.x_converter.convert_steps(method, steps)
                y = method.trail.read_field("observed_value")[1:]
                color = current_theme.get_method_color(index)
                self._curves.append(LabeledCurve(method.name, color, x, y, format_number(y[-1])))

    def build_curves(self) -> list[LabeledCurve]:
        return self._curves

    def build_marks(self) -> list[Mark]:
        return [
            mark
            for curve in self._curves
            for mark in (
                Series(curve.x, curve.y, curve.color, width=1.5),
                Scatter(curve.x[-1], curve.y[-1], curve.color, 7),
            )
        ]

    def build_legend(self) -> list[LegendEntry]:
        if self._snapshot.experiment.runs == 1:
            return []
        return [create_legend_entry("─", format_primary_run_name(self._snapshot))]

    def build_hover_items(self, x: float, /) -> list[tuple[Scatter, str]]:
        items = []
        for curve in self._curves:
            index = np.abs(curve.x - x).argmin()
            marker = Scatter(curve.x[index], curve.y[index], curve.color, 8)
            items.append((marker, f"{curve.name}: {format_number(curve.y[index])}"))
        return items


class ObservedValueMetric(Metric):
    def get_title(self, snapshot: Snapshot) -> str | None:
        plans = snapshot.experiment.plans
        if not plans[0].calls_python:
            return None
        if all(plan.rule.is_gradient_free for plan in plans):
            return _("Observed objective")
        if any(plan.rule.is_gradient_free for plan in plans):
            return _("Observed objective (gradient-free rules) or norm of g (others)")
        return _("Norm of the observed g")

    def is_default(self, snapshot: Snapshot) -> bool:
        plan = snapshot.experiment.plans[0]
        return plan.calls_python and not plan.has_distance

    def supports_log_y(self, context: ChartContext) -> bool:
        return not any(plan.rule.is_gradient_free for plan in context.snapshot.experiment.plans)

    def build_chart(self, context: ChartContext) -> tuple[Chart, AxisScale, AxisScale]:
        chart, view = _ObservedValueChart(context), context.view_settings
        is_logarithmic = view.log_y and self.supports_log_y(context)
        build_y_scale = build_log_scale if is_logarithmic else build_linear_scale
        y_scale = build_y_scale(_("value"), *(curve.y for curve in chart.build_curves()))
        return chart, context.x_converter.build_x_scale(view.log_x), y_scale


register_problem_figure(IteratesPlotSpec, _build_iterates_figure)
register_metric("observed", ObservedValueMetric())
