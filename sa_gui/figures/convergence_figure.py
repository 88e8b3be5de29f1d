"""The convergence figure: a distance, loss or reward against steps, samples or epochs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, singledispatch
from typing import Any

import numpy as np

from sa_core.algorithm.problem import Problem
from sa_core.common.i18n import _
from sa_core.engine.results.snapshot import EstimateSnapshot, Snapshot, compute_exact_losses
from sa_core.experiment.view_settings import MetricName, XAxisUnitName
from sa_gui.figures import builtin_metrics  # noqa: F401 (registers the metrics)
from sa_gui.figures.estimates import format_diverged_runs, list_visible_estimates
from sa_gui.figures.layers import LayerVisibility
from sa_gui.figures.loss import LOSSES_QUERY
from sa_gui.figures.metrics import (
    METRICS,
    ChartContext,
    Metric,
    find_episode_metric,
    get_default_metric,
    list_metrics,
)
from sa_gui.figures.pinned_curves import PinnedCurves
from sa_gui.figures.x_axis import XAxisConverter, list_x_axis_units
from sa_gui.models.view_state import ViewState
from sa_gui.rendering.curve_labels import CurveLabels, LabeledCurve, add_label_margin
from sa_gui.rendering.figure import Figure
from sa_gui.rendering.primitives import Mark, ReferenceLine, Scatter, Series, TextOverlay
from sa_gui.widgets.snapshot_query import SnapshotQuery
from sa_gui.widgets.theme import current_theme

_OVERLAP_RELATIVE_TOLERANCE = 1e-6


@singledispatch
def get_convergence_override(problem: Problem) -> Callable[[Snapshot], Figure] | None:
    """Return the builder of a figure that replaces the metric charts, or None.

    Such a figure has fixed axis scales and cannot be pinned.
    """
    return None


@dataclass
class ConvergenceFigureBuilder:
    view: ViewState
    pinned_curves: PinnedCurves | None = None
    allow_preview: bool = False  # draw the losses of the first runs until all are computed

    def get_metric(self, snapshot: Snapshot) -> MetricName:
        requested_metric = self.view.settings.plot
        return (
            requested_metric
            if requested_metric and requested_metric in list_metrics(snapshot)
            else get_default_metric(snapshot)
        )

    def list_x_units(self, snapshot: Snapshot) -> dict[XAxisUnitName, str]:
        """Return the translated label of each x unit that the current metric supports."""
        labels = list_x_axis_units(snapshot)
        if find_episode_metric(self.get_metric(snapshot), snapshot):
            labels["episodes"] = _("episodes")
        return labels

    def get_x_unit(self, snapshot: Snapshot) -> XAxisUnitName:
        requested_unit = self.view.settings.x
        if requested_unit in self.list_x_units(snapshot):
            return requested_unit
        return XAxisConverter(requested_unit, snapshot).unit

    def _select_variant(self, name: MetricName, snapshot: Snapshot) -> Metric:
        """Return the implementation of the metric `name` for the requested x unit."""
        if self.view.settings.x == "episodes":
            return find_episode_metric(name, snapshot) or METRICS[name]
        return METRICS[name]

    def get_query(self, snapshot: Snapshot) -> SnapshotQuery[Any] | None:
        return self._select_variant(self.get_metric(snapshot), snapshot).query

    def list_loss_estimates(self, snapshot: Snapshot) -> list[EstimateSnapshot]:
        if self.get_query(snapshot) is not LOSSES_QUERY:
            return []
        pinned_snapshots = (
            [self.pinned_curves.snapshot]
            if self.pinned_curves and self.pinned_curves.metric == self.get_metric(snapshot)
            else []
        )
        return [
            estimate
            for source in (snapshot, *pinned_snapshots)
            for _method, estimate, *_rest in list_visible_estimates(source)
        ]

    def supports_log_y(self, snapshot: Snapshot) -> bool:
        if get_convergence_override(snapshot.experiment.problem):
            return False
        context = ChartContext(snapshot, self.view.settings, LayerVisibility(self.view))
        return self._select_variant(self.get_metric(snapshot), snapshot).supports_log_y(context)

    def build_figure(self, snapshot: Snapshot) -> Figure:
        if build_override := get_convergence_override(snapshot.experiment.problem):
            return build_override(snapshot)
        if not self.allow_preview:
            compute_exact_losses(self.list_loss_estimates(snapshot))
        metric = self.get_metric(snapshot)
        x_unit = self.get_x_unit(snapshot)
        pinned_curves = self.pinned_curves
        if (
            pinned_curves
            and pinned_curves.metric == metric
            and self.get_x_unit(pinned_curves.snapshot) == x_unit
        ):
            is_exact = all(
                estimate.has_exact_losses
                for _method, estimate, *_rest in list_visible_estimates(pinned_curves.snapshot)
            )
            cache_key = (
                x_unit,
                self.view.settings.log_x,
                self.view.settings.log_y,
                current_theme.foreground,
                is_exact,
            )
            figure = pinned_curves.build_comparison_figure(
                snapshot, cache_key, partial(self._build_metric_figure, metric)
            )
        else:
            figure = self._build_metric_figure(metric, snapshot)
        if figure.y_scale.zero_coordinate is not None:
            figure.marks.insert(0, ReferenceLine(0, current_theme.axis_color))
        overlay = _build_status_overlay(snapshot)
        overlay_line_count = len(overlay.lines) + (1 if overlay.hint else 0)
        figure.marks += [CurveLabels(figure.curves, overlay_line_count), overlay]
        return LayerVisibility(self.view).filter_figure(figure, snapshot)

    def _build_metric_figure(self, metric: MetricName, snapshot: Snapshot) -> Figure:
        context = ChartContext(snapshot, self.view.settings, LayerVisibility(self.view))
        chart, x_scale, y_scale = self._select_variant(metric, snapshot).build_chart(context)
        curves = chart.build_curves()
        figure = Figure(
            list_metrics(snapshot)[metric],
            add_label_margin(x_scale, curves),
            y_scale,
            curves=curves,
        )
        figure.marks = [*_build_overlap_outlines(curves), *chart.build_marks()]
        figure.legend = chart.build_legend()
        figure.build_hover_marks = partial(_build_hover_marks, chart.build_hover_items)
        return figure


def _build_overlap_outlines(curves: list[LabeledCurve]) -> list[Mark]:
    """Build a wider line below each curve that later, identical curves would hide."""
    marks: list[Mark] = []
    for index, curve in enumerate(curves):
        if overlap_count := sum(
            _are_curves_equal(curve, later_curve) for later_curve in curves[index + 1 :]
        ):
            marks.append(Series(curve.x, curve.y, curve.color, width=3 + 4 * min(overlap_count, 3)))
    return marks


def _are_curves_equal(first: LabeledCurve, second: LabeledCurve) -> bool:
    if len(first.y) != len(second.y) or not math.isclose(
        first.y[-1], second.y[-1], rel_tol=_OVERLAP_RELATIVE_TOLERANCE
    ):
        return False
    return np.array_equal(first.x, second.x) and np.allclose(
        first.y, second.y, rtol=_OVERLAP_RELATIVE_TOLERANCE, atol=0
    )


def _build_hover_marks(
    build_hover_items: Callable[[float], list[tuple[Scatter, str]]], x: float, _y: float
) -> list[Mark]:
    items = build_hover_items(x)
    return [
        ReferenceLine(x, current_theme.axis_color, is_vertical=True, dash_pattern=()),
        *(hover_marker for hover_marker, _text in items),
        TextOverlay(tuple((text, hover_marker.color) for hover_marker, text in items), avoid_x=x),
    ]


def _build_status_overlay(snapshot: Snapshot) -> TextOverlay:
    lines = []
    for index, method in snapshot.visible_methods.items():
        failure = method.last_step and method.last_step.failure
        messages = [failure.summary] if failure else []
        if not failure and method.is_diverging and method.distance > method.trail.distance[0]:
            messages = [_("is diverging")]
        if method.ensemble and method.diverged_run_count:
            template = (
                _("the followed run {status}")
                if method.plan.primary_run_index
                else _("the first run {status}")
            )
            messages = [
                format_diverged_runs(method),
                *(template.format(status=message) for message in messages),
            ]
        lines += [
            (f"{method.name}: {message}", current_theme.get_method_color(index))
            for message in messages
        ]
    if snapshot.experiment.steps and not snapshot.k:
        return TextOverlay((), hint=_("Press Play, or Step"))
    return TextOverlay(tuple(lines), hint=_("See the Conditions tab for fixes") if lines else "")
