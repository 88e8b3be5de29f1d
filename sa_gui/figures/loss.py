"""The chart of the excess loss, or of the training and held-out losses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_number
from sa_core.engine.results import fit_metrics
from sa_core.engine.results.series import LossCurve
from sa_core.engine.results.snapshot import DIVERGENCE_DISTANCE_RATIO, MethodSnapshot, Snapshot
from sa_gui.figures.axis_limits import RELATIVE_ZERO_TOLERANCE
from sa_gui.figures.estimates import list_visible_estimates
from sa_gui.figures.iteration_axis import build_step_markers
from sa_gui.figures.layers import LayerVisibility
from sa_gui.figures.legend_entries import (
    build_band_entry,
    build_mean_entries,
    format_primary_run_name,
)
from sa_gui.figures.x_axis import XAxisConverter
from sa_gui.models.presentation import get_presentation
from sa_gui.rendering import axis_scale
from sa_gui.rendering.curve_labels import LabeledCurve
from sa_gui.rendering.figure import create_legend_entry
from sa_gui.rendering.legend import LegendEntry
from sa_gui.rendering.primitives import Band, Mark, ReferenceLine, Scatter, Series
from sa_gui.widgets.snapshot_query import SnapshotQuery
from sa_gui.widgets.theme import current_theme

_HELD_OUT, _TRAINING = N_("held out"), N_("training")

LOSSES_QUERY = SnapshotQuery(
    lambda snapshot: [
        estimate.available_losses for _method, estimate, *_rest in list_visible_estimates(snapshot)
    ],
    always_expensive=True,
)


@dataclass(frozen=True)
class _LossTrace:
    method: MethodSnapshot
    name: str
    color: str
    kind: str
    curve: LossCurve
    x: FloatArray

    @property
    def values(self) -> FloatArray:
        return np.concatenate([self.curve.mean, self.curve.low, self.curve.high])

    def build_band_marks(self) -> list[Mark]:
        if self.curve.run_count <= 1:
            return []
        return [Band(self.x, self.curve.low, self.curve.high, self.color)]

    @property
    def is_stable(self) -> bool:
        mean = np.abs(self.curve.mean)
        return not (
            self.method.is_diverging
            or mean.max() / DIVERGENCE_DISTANCE_RATIO**2 > mean[:2].max() > 0
        )


class LossChart:
    def __init__(
        self,
        snapshot: Snapshot,
        subtracts_minimum: bool,
        x_converter: XAxisConverter,
        layers: LayerVisibility,
    ) -> None:
        self._shows_band = layers.is_visible("band", snapshot)
        self._snapshot = snapshot
        self._plan = snapshot.experiment.plans[0]
        self._subtracts_minimum = subtracts_minimum
        self._traces = [
            _LossTrace(
                method,
                name,
                color,
                kind,
                losses[kind],
                x_converter.convert_steps(method, losses[kind].k),
            )
            for method, estimate, name, color in list_visible_estimates(snapshot)
            for losses in [estimate.available_losses]
            for kind in (["excess"] if subtracts_minimum else [_TRAINING, _HELD_OUT])
            if kind in losses
        ]
        self._has_holdout_curves = (
            get_presentation(self._plan.problem).has_holdout_loss and not subtracts_minimum
        )
        self._min_loss = None if subtracts_minimum else fit_metrics.get_min_loss(self._plan)

    @cached_property
    def has_negative_values(self) -> bool:
        """Whether any loss is negative, which rules out a logarithmic axis."""
        return (self._min_loss or 0) < 0 or any((trace.values < 0).any() for trace in self._traces)

    def build_y_scale(self, is_logarithmic: bool) -> axis_scale.AxisScale:
        """Build the y scale, excluding the large losses of diverging methods."""
        stable_max_losses = [
            np.abs(trace.curve.mean).max() for trace in self._traces if trace.is_stable
        ]
        initial_losses = [abs(trace.curve.mean[0]) for trace in self._traces]
        limit: float
        if stable_max_losses:
            limit = (30 if is_logarithmic else 2) * max(stable_max_losses)
        else:
            limit = DIVERGENCE_DISTANCE_RATIO**2 * (max([0, *initial_losses]) or 1)
        values = [trace.values[np.abs(trace.values) <= limit] for trace in self._traces]
        min_loss_values = [self._min_loss] if self._min_loss else []
        label = _(fit_metrics.get_loss_name(self._plan))
        if self._subtracts_minimum:
            label = _("excess {loss}").format(loss=label)
        if not is_logarithmic:
            origin = [0] if self._subtracts_minimum and not self.has_negative_values else []
            return axis_scale.build_linear_scale(label, origin, min_loss_values, *values)
        magnitude = abs(fit_metrics.get_min_loss(self._plan) or 0) if self._subtracts_minimum else 0
        zero_threshold = max(
            RELATIVE_ZERO_TOLERANCE * magnitude,
            RELATIVE_ZERO_TOLERANCE**2 * max([0, *initial_losses]),
        )
        return axis_scale.build_log_scale(
            label,
            min_loss_values,
            *values,
            zero_threshold=zero_threshold,
            is_tight=not self._subtracts_minimum,
        )

    def build_marks(self) -> list[Mark]:
        marks: list[Mark] = (
            [ReferenceLine(self._min_loss, current_theme.foreground, dash_pattern=(1, 3))]
            if self._min_loss
            else []
        )
        if self._shows_band:
            marks += [band for trace in self._traces for band in trace.build_band_marks()]
        for trace in self._traces:
            x, curve = trace.x, trace.curve
            is_secondary = self._has_holdout_curves and trace.kind == _TRAINING
            width, dash_pattern = (1.5, (4, 3)) if is_secondary else (2.5, ())
            if self._has_infinite_mean(curve):
                marks.append(Series(x, curve.primary_run, trace.color, None, 1, 0.5, dash_pattern))
            marks += [
                Series(x, curve.mean, trace.color, width=width, dash_pattern=dash_pattern),
                *build_step_markers(curve.k, x, curve.mean, trace.color),
                Scatter(x[-1], curve.mean[-1], trace.color, 7),
            ]
        return marks + [
            Scatter(
                trace.x[min_index], trace.curve.mean[min_index], trace.color, 14, is_hollow=True
            )
            for trace, min_index in self._holdout_minima
        ]

    def build_curves(self) -> list[LabeledCurve]:
        """Build one curve per trace, labeled with the name of its method.

        If there are held-out losses, the training curves are unlabeled. The two curves of a single
        method are labeled "training" and "held out" instead.
        """
        curves = []
        for trace in self._traces:
            name = "" if self._has_holdout_curves and trace.kind == _TRAINING else trace.name
            if self._has_holdout_curves and len(self._traces) == 2:
                name = _(trace.kind)
            build_highlight_marks = list[Mark] if self._shows_band else trace.build_band_marks
            curves.append(
                LabeledCurve(
                    name,
                    trace.color,
                    trace.x,
                    trace.curve.mean,
                    build_highlight_marks=build_highlight_marks,
                )
            )
        return curves

    def build_legend(self) -> list[LegendEntry]:
        snapshot = self._snapshot
        legend = []
        if self._has_holdout_curves and len(self._traces) > 2:
            legend += [
                create_legend_entry("━", _(_HELD_OUT), current_theme.muted_color),
                create_legend_entry("╌╌", _(_TRAINING), current_theme.muted_color),
            ]
        if self._min_loss:
            template = _(get_presentation(self._plan.problem).optimum_loss_label)
            min_loss_label = template.format(target=snapshot.experiment.problem.optimum_name)
            legend.append(create_legend_entry("···", min_loss_label))
        if self._holdout_minima:
            trace, min_index = min(
                self._holdout_minima, key=lambda minimum: minimum[0].curve.mean[minimum[1]]
            )
            template = _("minimum held-out loss: {loss}, near k = {k:,}")
            holdout_label = template.format(
                loss=format_number(trace.curve.mean[min_index]), k=trace.curve.k[min_index]
            )
            legend.append(create_legend_entry("○", holdout_label, trace.color))
        partial_run_counts = [
            trace.curve.run_count
            for trace in self._traces
            if trace.curve.run_count < trace.method.plan.distinct_run_count
        ]
        if partial_run_counts:
            text = _("mean of the first {count:,} of {runs:,} runs")
            text = text.format(count=min(partial_run_counts), runs=snapshot.experiment.runs)
            legend += [
                create_legend_entry("▬", text, current_theme.muted_color),
                build_band_entry(),
            ]
        elif (run_count := max((trace.curve.run_count for trace in self._traces), default=1)) > 1:
            legend += build_mean_entries(run_count)
        elif snapshot.experiment.runs > 1:
            legend.append(create_legend_entry("", _("deterministic: all runs are identical")))
        if any(self._has_infinite_mean(trace.curve) for trace in self._traces):
            legend.append(
                create_legend_entry(
                    "─", format_primary_run_name(snapshot), current_theme.axis_color
                )
            )
        return legend

    def build_hover_items(self, x: float) -> list[tuple[Scatter, str]]:
        """Return a marker and a label for the point of each curve nearest to `x`."""
        items = []
        for trace in self._traces:
            index = np.abs(trace.x - x).argmin()
            loss = trace.curve.mean[index]
            name = f"{trace.name}, {_(trace.kind)}" if self._has_holdout_curves else trace.name
            hover_marker = Scatter(trace.x[index], loss, trace.color, 11, is_hollow=True)
            items.append(
                (hover_marker, f"{name}  k = {trace.curve.k[index]:,}:  {format_number(loss, 5)}")
            )
        return items

    @cached_property
    def _holdout_minima(self) -> list[tuple[_LossTrace, int]]:
        holdout_traces = [
            trace for trace in self._traces if trace.kind == _HELD_OUT and self._snapshot.k
        ]
        return [(trace, int(trace.curve.mean.argmin())) for trace in holdout_traces]

    @staticmethod
    def _has_infinite_mean(curve: LossCurve) -> bool:
        """Return whether the ensemble mean is infinite, which one diverged run causes."""
        return curve.run_count > 1 and bool(np.isinf(curve.mean[-1]))
