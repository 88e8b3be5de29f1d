"""The curves of a pinned snapshot, drawn behind the current curves for comparison."""

from collections.abc import Callable, Hashable
from dataclasses import replace

from sa_core.common.i18n import _
from sa_core.engine.results.snapshot import Snapshot
from sa_core.experiment.diff import (
    describe_experiment_diff,
    describe_method_diff,
    find_matching_method_index,
)
from sa_core.experiment.experiment import Experiment
from sa_core.experiment.view_settings import MetricName
from sa_gui.rendering.axis_scale import merge_scales
from sa_gui.rendering.curve_labels import LabeledCurve
from sa_gui.rendering.figure import Figure, create_legend_entry
from sa_gui.rendering.primitives import Series
from sa_gui.widgets.theme import current_theme

_MAX_LABELED_DIFFERENCES = 2


class PinnedCurves:
    def __init__(self, snapshot: Snapshot, metric: MetricName) -> None:
        self.snapshot, self.metric = snapshot, metric
        self._cache_key: Hashable = None
        self._labeled_experiment: Experiment | None = None
        self._curves: list[LabeledCurve] = []
        self._experiment_differences: list[str] = []  # differences that apply to all methods

    def build_comparison_figure(
        self, snapshot: Snapshot, cache_key: Hashable, build_figure: Callable[[Snapshot], Figure]
    ) -> Figure:
        """Build the figure of `snapshot` with the pinned curves added.

        The axis ranges only grow until `cache_key` changes.
        """
        if cache_key != self._cache_key:
            self._cache_key = cache_key
            self._labeled_experiment = None
            self._pinned_figure = build_figure(self.snapshot)
        pinned_figure = self._pinned_figure
        figure = build_figure(snapshot)
        current_experiment = snapshot.experiment
        if pinned_figure.y_scale.label != figure.y_scale.label:
            return figure
        if current_experiment is not self._labeled_experiment:
            self._labeled_experiment = current_experiment
            self._curves = _deduplicate_labels(
                [self._restyle_curve(curve, current_experiment) for curve in pinned_figure.curves]
            )
            self._experiment_differences = describe_experiment_diff(
                self.snapshot.experiment, current_experiment
            )
        pinned_figure.x_scale = figure.x_scale = merge_scales(figure.x_scale, pinned_figure.x_scale)
        pinned_figure.y_scale = figure.y_scale = merge_scales(figure.y_scale, pinned_figure.y_scale)
        figure.marks[:0] = [
            Series(curve.x, curve.y, curve.color, width=2.5, alpha=0.45) for curve in self._curves
        ]
        figure.curves += self._curves
        label = (
            _("pinned: {difference}").format(difference=self._experiment_differences[0])
            if self._experiment_differences
            else _("pinned")
        )
        if len(self._experiment_differences) > 1:
            label += " …"
        figure.legend.append(create_legend_entry("═", label, current_theme.muted_color))
        return figure

    def _restyle_curve(self, curve: LabeledCurve, current_experiment: Experiment) -> LabeledCurve:
        """Give `curve` its method's current color and a label that lists the changed settings."""
        pinned_experiment = self.snapshot.experiment
        index, get_color = next(
            (index, get_color)
            for index in range(len(pinned_experiment.methods))
            for get_color in (current_theme.get_method_color, current_theme.get_average_color)
            if get_color(index) == curve.color
        )
        current_index = find_matching_method_index(pinned_experiment, current_experiment, index)
        differences = describe_method_diff(
            pinned_experiment, current_experiment, index
        ) + describe_experiment_diff(pinned_experiment, current_experiment)
        name, *other_differences = (
            differences[:_MAX_LABELED_DIFFERENCES] if differences and curve.name else [""]
        )
        sublabel = "".join(other_differences)
        if len(differences) > _MAX_LABELED_DIFFERENCES:
            sublabel += " …"
        color = current_theme.muted_color if current_index is None else get_color(current_index)
        return replace(
            curve,
            name=name,
            sublabel=sublabel,
            color=color,
            is_secondary=True,
            build_highlight_marks=list,
        )


def _deduplicate_labels(curves: list[LabeledCurve]) -> list[LabeledCurve]:
    """Among curves with identical labels, keep only the label of the lowest curve."""
    descending_curves = sorted(curves, key=lambda curve: -curve.y[-1])
    labeled_curves = {(curve.name, curve.sublabel): curve for curve in descending_curves}.values()
    return [
        curve if curve in labeled_curves else replace(curve, name="", sublabel="")
        for curve in curves
    ]
