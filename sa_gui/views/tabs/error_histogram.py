"""The Distribution tab: a histogram of the runs' errors, and the predicted normal density."""

import math
from typing import NamedTuple

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import _
from sa_core.engine.results.snapshot import EstimateSnapshot, MethodSnapshot, Snapshot
from sa_gui.figures.estimates import (
    format_diverged_runs,
    get_displayable_theory,
    is_mostly_diverged,
    list_visible_estimates,
)
from sa_gui.figures.iteration_axis import format_iterate_label
from sa_gui.models.presentation import get_presentation
from sa_gui.models.view_state import ViewState
from sa_gui.rendering import axis_scale
from sa_gui.rendering.curve_labels import LabeledCurve
from sa_gui.rendering.figure import Figure, build_message_figure, create_legend_entry
from sa_gui.rendering.primitives import Band, Line, Mark, ReferenceLine, TextOverlay
from sa_gui.views.plots.coordinate_selector import (
    CoordinateSpinBox,
    compute_coordinate_indices,
    format_coordinate_names,
)
from sa_gui.views.plots.plot_view import PlotView
from sa_gui.widgets.theme import current_theme

_LOW_QUANTILE = 0.002
_HIGH_QUANTILE = 0.998
_MAX_BIN_COUNT = 50
# A range narrower than these fractions of the axis span and of the value is drawn as one line.
_AXIS_SPAN_TOLERANCE = 1e-9
_RELATIVE_TOLERANCE = 1e-12


class _ErrorSample(NamedTuple):
    method: MethodSnapshot
    estimate: EstimateSnapshot
    name: str
    color: str
    errors: FloatArray  # of the selected coordinate, shape (run_count,)


class ErrorHistogramView(PlotView):
    def __init__(self, view: ViewState) -> None:
        super().__init__()
        self._selection = view.histogram_coordinate
        self.coordinate_spin_box = CoordinateSpinBox(self, self._selection)
        self.add_header_widget(self.coordinate_spin_box)

    def update_controls(self, snapshot: Snapshot) -> None:
        self.coordinate_spin_box.update_range(snapshot)

    def build_figure(self, snapshot: Snapshot) -> Figure:
        experiment = snapshot.experiment
        if experiment.runs == 1:
            return build_message_figure(
                _("Error distribution"),
                _("Turn on Replications in the toolbar to see the distribution."),
            )
        columns = compute_coordinate_indices(snapshot, self._selection)
        # With a non-unique optimum, the errors refer to a minimizer that no view shows; plot w.
        plan = experiment.plans[0]
        plots_iterates = (
            get_presentation(plan.problem).has_degenerate_optimum or not plan.has_distance
        )
        samples = []
        for method, estimate, name, color in list_visible_estimates(snapshot):
            if estimate.ensemble and not is_mostly_diverged(estimate):
                values = estimate.ensemble.w if plots_iterates else estimate.ensemble.errors
                samples.append(
                    _ErrorSample(method, estimate, name, color, values[:, columns[method.plan]])
                )
        ranges = [_compute_histogram_range(sample.errors) for sample in samples]
        x_label = format_iterate_label(format_coordinate_names(columns))
        if snapshot.optimum is not None:
            x_label = _("{coordinate} minus the optimum").format(coordinate=x_label)
        x_scale = axis_scale.build_linear_scale(x_label, [] if plots_iterates else 0, *ranges)

        marks: list[Mark] = []
        if not plots_iterates:
            marks.append(ReferenceLine(0, current_theme.axis_color, is_vertical=True))
        legend, peak_densities, curves = [], [], []
        shows_theory = self.layers.is_visible("theory", snapshot)
        axis_tolerance = _AXIS_SPAN_TOLERANCE * (x_scale.high - x_scale.low) * x_scale.unit
        for sample, (low, high) in zip(samples, ranges, strict=True):
            _method, estimate, name, color, errors = sample
            has_spread = high - low > axis_tolerance + _RELATIVE_TOLERANCE * abs(high)
            if not has_spread:
                marks.append(ReferenceLine(float(low), color, is_vertical=True, dash_pattern=()))
                template = (
                    _("{name}: identical in all non-diverged runs")
                    if estimate.diverged_run_count
                    else _("{name}: identical in all runs")
                )
                legend.append(create_legend_entry("│", template.format(name=name), color))
                continue
            legend.append(create_legend_entry("▇", name, color))
            bin_count = min(round(2 * len(errors) ** (1 / 3)) + 3, _MAX_BIN_COUNT)
            counts, edges = np.histogram(errors, bin_count, (low, high))
            nondiverged_fraction = 1 - estimate.diverged_run_count / experiment.runs
            density = nondiverged_fraction * counts / len(errors) / (edges[1] - edges[0])
            x, y = edges.repeat(2), np.pad(density.repeat(2), 1)
            curves.append(LabeledCurve(name, color, x, y))
            opacity = 0.22 if len(samples) <= 2 else 0.1
            marks += [Band(x, np.zeros(len(y)), y, color, opacity), Line(x, y, color, 2)]
            peak_densities.append(density.max())
            if shows_theory:
                marks += _build_theory_marks(snapshot, sample, columns[sample.method.plan])

        theories = [
            theory for sample in samples if (theory := get_displayable_theory(sample.estimate))
        ]
        if theories:
            is_exact = all(theory.is_exact for theory in theories)
            text = (
                _("normal density from theory")
                if is_exact
                else _("normal density from local theory")
            )
            legend.append(create_legend_entry("╌╌", text, layer="theory"))
        marks.append(_build_divergence_overlay(snapshot))
        title = _("Distribution of {runs:,} runs at k = {k:,}").format(
            runs=experiment.runs, k=snapshot.k
        )
        y_scale = axis_scale.build_linear_scale(_("density"), 0, peak_densities or 1)
        figure = Figure(title, x_scale, y_scale, marks, legend, curves=curves)
        return self.layers.filter_figure(figure, snapshot)


def _build_theory_marks(snapshot: Snapshot, sample: _ErrorSample, column: int) -> list[Mark]:
    """Return the predicted normal density of coordinate `column`, or [] if there is none."""
    theory = get_displayable_theory(sample.estimate)
    if not theory or not 0 < theory.sd[column] < math.inf:
        return []
    sd = theory.sd[column]
    is_per_method = get_presentation(sample.method.plan.problem).has_optimum_per_method
    optimum = sample.method.optimum if is_per_method else snapshot.optimum
    center = 0.0 if optimum is None else optimum[column]
    z = np.linspace(-4, 4, 81)
    x = theory.mean[column] - center + sd * z
    density = np.exp(-z * z / 2) / (sd * math.sqrt(math.tau))
    return [Line(x, density, current_theme.foreground, 1.3, dash_pattern=(4, 3))]


def _build_divergence_overlay(snapshot: Snapshot) -> TextOverlay:
    lines = [
        (f"{method.name}: {format_diverged_runs(method)}", current_theme.get_method_color(index))
        for index, method in snapshot.visible_methods.items()
        if method.diverged_run_count
    ]
    return TextOverlay(tuple(lines))


def _compute_histogram_range(errors: FloatArray) -> FloatArray:
    """Return [low, high], from `_LOW_QUANTILE` to `_HIGH_QUANTILE` of the 1-D array `errors`.

    The range extends at most 4 interquartile ranges beyond the quartiles, so that a heavy tail
    does not compress the center of the histogram.
    """
    low, q1, q3, high = np.quantile(errors, [_LOW_QUANTILE, 0.25, 0.75, _HIGH_QUANTILE])
    max_tail_length = 4 * (q3 - q1) or high - low
    return np.array([max(low, q1 - max_tail_length), min(high, q3 + max_tail_length)])
