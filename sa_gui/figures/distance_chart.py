"""The chart of the distance to the optimum: one run, or an ensemble with band and theory."""

from functools import partial

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import _
from sa_core.common.number_format import format_number
from sa_core.engine.results.snapshot import EstimateSnapshot, MethodSnapshot, Snapshot
from sa_gui.figures.axis_limits import compute_distance_limit, select_in_range_points
from sa_gui.figures.current_distance import compute_zero_threshold, format_current_distance
from sa_gui.figures.estimates import (
    get_displayable_theory,
    list_estimates_by_z_order,
    list_visible_estimates,
)
from sa_gui.figures.iteration_axis import build_step_markers
from sa_gui.figures.layers import LayerVisibility
from sa_gui.figures.legend_entries import build_rms_entries, format_primary_run_name
from sa_gui.figures.x_axis import XAxisConverter
from sa_gui.rendering import axis_scale
from sa_gui.rendering.curve_labels import LabeledCurve
from sa_gui.rendering.figure import create_legend_entry
from sa_gui.rendering.legend import LegendEntry
from sa_gui.rendering.primitives import Band, Mark, Scatter, Series
from sa_gui.widgets.theme import current_theme

_DOTTED, _DASH_DOT, _SHORT_DASHES, _DASHED = (1, 2), (6, 2, 1, 2), (1, 1), (4, 3)


class DistanceChart:
    def __init__(
        self, snapshot: Snapshot, x_converter: XAxisConverter, layers: LayerVisibility
    ) -> None:
        self._snapshot = snapshot
        self._convert_steps = x_converter.convert_steps
        self._is_layer_visible = partial(layers.is_visible, snapshot=snapshot)
        self._zero_threshold = compute_zero_threshold(snapshot)

    def build_marks(self) -> list[Mark]:
        """Build the marks back to front, with the thin theory lines above the simulated curves."""
        estimates = list_estimates_by_z_order(self._snapshot)
        builders = [
            self._build_primary_run_marks,
            self._build_ensemble_marks,
            self._build_theory_marks,
        ]
        if self._is_layer_visible("band"):
            builders.insert(0, self._build_band_marks)
        return [
            mark
            for build_layer in builders
            for method, estimate, _name, color in estimates
            for mark in build_layer(method, estimate, color)
        ]

    def build_curves(self) -> list[LabeledCurve]:
        curves = []
        for method, estimate, name, color in list_visible_estimates(self._snapshot):
            k, y = estimate.trail.k, estimate.trail.distance
            if ensemble := estimate.ensemble:
                k, y = (
                    ensemble.k,
                    np.where(ensemble.diverged > 0, ensemble.median_of_all, ensemble.rms),
                )
            build_highlight_marks = partial(self._build_highlight_marks, method, estimate, color)
            curves.append(
                LabeledCurve(
                    name,
                    color,
                    self._convert_steps(method, k),
                    y,
                    format_current_distance(estimate, self._zero_threshold),
                    build_highlight_marks=build_highlight_marks,
                )
            )
        return curves

    def _build_highlight_marks(
        self, method: MethodSnapshot, estimate: EstimateSnapshot, color: str
    ) -> list[Mark]:
        band = (
            []
            if self._is_layer_visible("band")
            else self._build_band_marks(method, estimate, color)
        )
        return band + self._build_theory_marks(method, estimate, color)

    def _build_band_marks(
        self, method: MethodSnapshot, estimate: EstimateSnapshot, color: str
    ) -> list[Mark]:
        if not (ensemble := estimate.ensemble):
            return []
        return [
            Band(
                self._convert_steps(method, ensemble.k),
                ensemble.low_of_all,
                ensemble.high_of_all,
                color,
            )
        ]

    def _build_ensemble_marks(
        self, method: MethodSnapshot, estimate: EstimateSnapshot, color: str
    ) -> list[Mark]:
        if not (ensemble := estimate.ensemble):
            return []
        # An average often coincides with the best iterate, so its line is wider.
        x = self._convert_steps(method, ensemble.k)
        width = 3 if estimate is method else 5.5
        marks: list[Mark] = [Series(x, ensemble.rms_of_all, color, width=width)]
        if estimate.diverged_run_count:  # the RMS is infinite after the first divergence
            marks.append(
                Series(x, ensemble.median_of_all, color, width=2.5, dash_pattern=_SHORT_DASHES)
            )
        marks += build_step_markers(ensemble.k, x, ensemble.rms_of_all, color)
        return [*marks, Scatter(x[-1], ensemble.rms_of_all[-1], color, 7)]

    def _build_theory_marks(
        self, method: MethodSnapshot, estimate: EstimateSnapshot, color: str
    ) -> list[Mark]:
        if not (estimate.ensemble and (theory := get_displayable_theory(estimate))):
            return []
        curves: list[tuple[FloatArray, str, float, tuple[float, ...]]] = []
        if self._is_layer_visible("theory"):
            curves.append((theory.mse, current_theme.foreground, 1.4, _DASHED))
        if self._is_layer_visible("bias-and-noise"):
            components = ((theory.bias_squared, _DASH_DOT), (theory.variance, _DOTTED))
            curves += [
                (np.where(y > 0, y, np.nan), color, 1.5, dash_pattern)
                for y, dash_pattern in components
            ]
        first_index = (
            0 if theory.is_exact else _find_overshoot_end(theory.mse, estimate.ensemble.rms)
        )
        x = self._convert_steps(method, theory.k[first_index:])
        with np.errstate(all="ignore"):
            return [
                Series(
                    x, np.sqrt(y[first_index:]), line_color, width=width, dash_pattern=dash_pattern
                )
                for y, line_color, width, dash_pattern in curves
                if len(x)
            ]

    def _build_primary_run_marks(
        self, method: MethodSnapshot, estimate: EstimateSnapshot, color: str
    ) -> list[Mark]:
        if estimate.ensemble and not self._is_layer_visible("first-run"):
            return []
        trajectory, x = estimate.trail, self._convert_steps(method, estimate.trail.k)
        if estimate.ensemble:
            line = Series(
                x, trajectory.distance, color, width=1, alpha=0.7 if len(x) <= 200 else 0.3
            )
            return [line, Scatter(x[-1], estimate.distance, color, 5)]
        return [
            Series(x, trajectory.distance, color, trajectory.distance_range),
            *build_step_markers(trajectory.k, x, trajectory.distance, color),
            Scatter(x[-1], estimate.distance, color, 7),
        ]

    def build_y_scale(self, is_logarithmic: bool) -> axis_scale.AxisScale:
        snapshot = self._snapshot
        divergence_factor = 30 if is_logarithmic else 2
        values = [
            trajectory.distance[in_range]
            for trajectory, in_range in select_in_range_points(snapshot, divergence_factor)
        ]
        values += [
            method.average.trail.distance
            for method in snapshot.visible_methods.values()
            if method.average and not method.is_diverging
        ]
        if snapshot.experiment.runs > 1:
            # The band sets the lower limit; the primary run's random minima are far below it.
            shows_primary_run = self._is_layer_visible("first-run")
            values = [
                np.array([curve.max(), curve[-1]])
                for curve in values
                if curve.size and shows_primary_run
            ]
            limit = compute_distance_limit(snapshot, divergence_factor)
            for _method, estimate, *_rest in list_visible_estimates(snapshot):
                if ensemble := estimate.ensemble:
                    low = (
                        ensemble.low_of_all
                        if self._is_layer_visible("band")
                        else ensemble.median_of_all / 2
                    )
                    curves = (low, ensemble.high_of_all, ensemble.rms_of_all, ensemble.rms[:1])
                    values += [curve[curve <= limit] for curve in curves]
        if not is_logarithmic:
            return axis_scale.build_linear_scale(_("distance"), 0, *values)
        first_trajectory = snapshot.methods[0].trail
        # The range initially extends one decade below the first positive distance.
        initial_lower_limit = first_trajectory.distance[first_trajectory.distance > 0][:1] / 10
        return axis_scale.build_log_scale(
            _("distance"),
            initial_lower_limit,
            *values,
            zero_threshold=self._zero_threshold,
        )

    def build_hover_items(self, x: float) -> list[tuple[Scatter, str]]:
        items = []
        for method, estimate, name, color in list_visible_estimates(self._snapshot):
            ensemble = estimate.ensemble
            k, distance = (
                (ensemble.k, ensemble.rms_of_all)
                if ensemble
                else (estimate.trail.k, estimate.trail.distance)
            )
            index = np.abs(self._convert_steps(method, k) - x).argmin()
            is_zero = distance[index] <= self._zero_threshold
            text = format_number(0 if is_zero else distance[index], 4 if ensemble else 6)
            if ensemble and ensemble.diverged[index]:
                distance = ensemble.median_of_all
                text = _("{count:,} diverged, median {median}").format(
                    count=ensemble.diverged[index], median=format_number(distance[index])
                )
            elif ensemble:
                text = _("RMS {distance}").format(distance=text)
            if ensemble and (theory := get_displayable_theory(estimate)) and theory.mse[index] >= 0:
                text += _(", theory {rms}").format(rms=format_number(abs(theory.mse[index]) ** 0.5))
            hover_marker = Scatter(
                self._convert_steps(method, k)[index], distance[index], color, 11, is_hollow=True
            )
            items.append((hover_marker, f"{name}  k = {k[index]:,}:  {text}"))
        return items

    def build_legend(self) -> list[LegendEntry]:
        snapshot = self._snapshot
        if snapshot.experiment.runs == 1:
            return []
        legend = build_rms_entries(snapshot.experiment.runs)
        if any(method.diverged_run_count for method in snapshot.visible_methods.values()):
            legend.append(create_legend_entry("▪▪▪", _("median"), current_theme.muted_color))
        legend.append(
            create_legend_entry(
                "─", format_primary_run_name(snapshot), current_theme.muted_color, "first-run"
            )
        )
        return legend + _build_theory_legend(snapshot)


def _find_overshoot_end(mse: FloatArray, rms: FloatArray) -> int:
    """Return the first index after a local theory curve overshoots the simulated runs, or 0.

    The descent from such an overshoot would be mistaken for the behavior of the runs.

    Args:
        mse: Predicted mean squared error, shape (point_count,).
        rms: Simulated RMS distance, shape (point_count,).
    """
    exceeds_runs = ~(np.sqrt(np.abs(mse)) / 2 <= rms)
    overshoot_indices = np.flatnonzero(exceeds_runs & (mse > mse[0]))
    if not overshoot_indices.size:
        return 0
    last_index = overshoot_indices[-1]
    return int(last_index + np.append(exceeds_runs[last_index:], False).argmin())


def _build_theory_legend(snapshot: Snapshot) -> list[LegendEntry]:
    methods = snapshot.visible_methods.values()
    legend = []
    if theories := [theory for method in methods if (theory := get_displayable_theory(method))]:
        is_exact = all(theory.is_exact for theory in theories)
        legend.append(
            create_legend_entry(
                "╌╌", _("exact theory") if is_exact else _("local theory"), "", "theory"
            )
        )
        legend += [
            create_legend_entry("-·-", _("bias"), layer="bias-and-noise"),
            create_legend_entry("···", _("standard deviation"), layer="bias-and-noise"),
        ]
    if contradicted_names := [
        method.name
        for method in methods
        if get_displayable_theory(method) and method.theory_contradicted
    ]:
        text = _("The runs of {names} do not follow the local theory here.")
        legend.append(
            create_legend_entry(
                "", text.format(names="; ".join(contradicted_names)), current_theme.error_color
            )
        )
    names_by_reason: dict[str, list[str]] = {}
    for method in methods:
        reason = _("Runs diverged.") if method.theory else method.why_no_theory
        if reason and not get_displayable_theory(method):
            names_by_reason.setdefault(reason, []).append(method.name)
    for reason, names in names_by_reason.items():
        text = (
            _("No theory for {names}: {reason}")
            if theories or len(names_by_reason) > 1
            else _("No theory: {reason}")
        )
        legend.append(create_legend_entry("", text.format(names="; ".join(names), reason=reason)))
    return legend
