"""The RMS error of the value table against steps or episodes, and the distance against episodes."""

from typing import NamedTuple

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import _
from sa_core.common.number_format import format_number
from sa_core.engine.results.episodes import EpisodeStatistics
from sa_core.engine.results.snapshot import EstimateSnapshot, MethodSnapshot, Snapshot
from sa_core.problems.mdp.base import MdpProblem
from sa_gui.families.mdp.episodes import build_episode_scale, is_episodic
from sa_gui.figures.axis_limits import RELATIVE_ZERO_TOLERANCE
from sa_gui.figures.estimates import list_visible_estimates
from sa_gui.figures.iteration_axis import build_step_markers
from sa_gui.figures.legend_entries import build_mean_entries, build_rms_entries
from sa_gui.figures.metrics import (
    Chart,
    ChartContext,
    Metric,
    register_episode_metric,
    register_metric,
)
from sa_gui.rendering import axis_scale
from sa_gui.rendering.axis_scale import AxisScale
from sa_gui.rendering.curve_labels import LabeledCurve
from sa_gui.rendering.figure import create_legend_entry
from sa_gui.rendering.legend import LegendEntry
from sa_gui.rendering.primitives import Band, Mark, Scatter, Series
from sa_gui.widgets.snapshot_query import SnapshotQuery
from sa_gui.widgets.theme import current_theme


class ErrorSeries(NamedTuple):
    """An error at the steps or episodes `x`. All arrays have shape (point_count,)."""

    x: FloatArray
    y: FloatArray  # aggregated over the runs
    band: tuple[FloatArray, FloatArray] | None  # None for a single run


class ErrorChart:
    def __init__(
        self,
        context: ChartContext,
        named_series: list[tuple[str, str, ErrorSeries]],
        legend: list[LegendEntry],
        position_template: str,
    ) -> None:
        """`named_series` holds (name, color, series). `position_template` formats a hovered x."""
        self._named_series = named_series
        self._legend = legend
        self._position_template = position_template
        self._shows_band = context.layers.is_visible("band", context.snapshot)
        self._is_logarithmic = context.view_settings.log_y

    def build_y_scale(self, label: str) -> AxisScale:
        values = [series.y for _name, _color, series in self._named_series]
        initial_error = max((float(y[0]) for y in values), default=0.0)
        if self._shows_band:
            values += [edge for *_rest, series in self._named_series for edge in series.band or ()]
        if not self._is_logarithmic:
            return axis_scale.build_linear_scale(label, 0, *values)
        zero_threshold = RELATIVE_ZERO_TOLERANCE * initial_error
        return axis_scale.build_log_scale(label, *values, zero_threshold=zero_threshold)

    def build_curves(self) -> list[LabeledCurve]:
        return [
            LabeledCurve(name, color, series.x, series.y, format_number(series.y[-1], 3))
            for name, color, series in self._named_series
        ]

    def build_marks(self) -> list[Mark]:
        bands: list[Mark] = []
        lines: list[Mark] = []
        for _name, color, (x, y, band) in self._named_series:
            if band and self._shows_band:
                bands.append(Band(x, *band, color))
            lines += build_step_markers(x.astype(int), x, y, color)
            lines += [Series(x, y, color, width=3 if band else 2), Scatter(x[-1], y[-1], color, 7)]
        return bands + lines

    def build_legend(self) -> list[LegendEntry]:
        return list(self._legend)

    def build_hover_items(self, hover_x: float) -> list[tuple[Scatter, str]]:
        items = []
        for name, color, (x, y, _band) in self._named_series:
            index = np.abs(x - hover_x).argmin()
            position_text = self._position_template.format(number=int(x[index]))
            hover_marker = Scatter(x[index], y[index], color, 11, is_hollow=True)
            items.append((hover_marker, f"{name}  {position_text}:  {format_number(y[index])}"))
        return items


def _get_rms_error_title(snapshot: Snapshot) -> str | None:
    problems = [plan.problem for plan in snapshot.experiment.plans]
    action_value_flags = [
        problem.uses_action_values for problem in problems if isinstance(problem, MdpProblem)
    ]
    if not action_value_flags:
        return None
    if all(action_value_flags):
        return _("RMS error per action value")
    return _("RMS error per value") if any(action_value_flags) else _("RMS error per state")


def _compute_step_series(method: MethodSnapshot, estimate: EstimateSnapshot) -> ErrorSeries:
    assert isinstance(method.plan.problem, MdpProblem)
    divisor = np.sqrt(method.plan.problem.reachable_value_count)
    if not (ensemble := estimate.ensemble):
        return ErrorSeries(estimate.trail.k * 1.0, estimate.trail.distance / divisor, None)
    mean = np.where(ensemble.diverged > 0, np.inf, ensemble.mean)
    band = ensemble.low_of_all / divisor, ensemble.high_of_all / divisor
    return ErrorSeries(ensemble.k * 1.0, mean / divisor, band)


class RmsErrorMetric(Metric):
    shows_distance = True

    def get_title(self, snapshot: Snapshot) -> str | None:
        return _get_rms_error_title(snapshot)

    def supports_log_y(self, context: ChartContext) -> bool:
        return True

    def build_chart(self, context: ChartContext) -> tuple[Chart, AxisScale, AxisScale]:
        named_series = [
            (name, color, _compute_step_series(method, estimate))
            for method, estimate, name, color in list_visible_estimates(context.snapshot)
        ]
        run_count = context.snapshot.experiment.runs
        legend = build_mean_entries(run_count) if run_count > 1 else []
        chart = ErrorChart(context, named_series, legend, "k = {number:,}")
        x_scale = context.x_converter.build_x_scale(context.view_settings.log_x)
        return chart, x_scale, chart.build_y_scale(_("RMS error"))


class EpisodeErrorMetric(Metric):
    """The error after each episode, aggregated over the runs.

    The aggregate is the root mean square if `plots_distance` is true, and otherwise the mean.
    """

    def __init__(self, *, plots_distance: bool) -> None:
        self._plots_distance = plots_distance
        self.query: SnapshotQuery[dict[int, ErrorSeries]] = SnapshotQuery(
            self._compute_all_series, always_expensive=True
        )

    def get_title(self, snapshot: Snapshot) -> str | None:
        if not is_episodic(snapshot):
            return None
        return snapshot.distance_name if self._plots_distance else _get_rms_error_title(snapshot)

    def supports_log_y(self, context: ChartContext) -> bool:
        return True

    def _compute_all_series(self, snapshot: Snapshot) -> dict[int, ErrorSeries]:
        return {
            index: self._compute_series(method.episodes)
            for index, method in snapshot.visible_methods.items()
            if method.episodes
        }

    def _compute_series(self, episodes: EpisodeStatistics) -> ErrorSeries:
        _first, y, low, high = episodes.rms_error
        if self._plots_distance:
            scaled_distances = episodes.distances / np.sqrt(episodes.run_count)
            y = np.asarray(np.hypot.reduce(scaled_distances, axis=1))
            low, high = (edge * np.sqrt(episodes.value_count) for edge in (low, high))
        band = (low, high) if episodes.run_count > 1 else None
        return ErrorSeries(episodes.error_numbers * 1.0, y, band)

    def _build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        methods = snapshot.visible_methods.values()
        run_count = min(
            (method.episodes.run_count for method in methods if method.episodes), default=1
        )
        legend = build_mean_entries(run_count) if run_count > 1 else []
        if legend and self._plots_distance:
            legend = build_rms_entries(run_count)
        if any(method.average for method in methods):
            legend.append(
                create_legend_entry("", _("Averaged iterates are plotted only against steps."))
            )
        return legend

    def build_chart(self, context: ChartContext) -> tuple[Chart, AxisScale, AxisScale]:
        snapshot = context.snapshot
        named_series = [
            (snapshot.methods[index].name, current_theme.get_method_color(index), series)
            for index, series in self.query(snapshot).items()
        ]
        legend = self._build_legend(snapshot)
        chart = ErrorChart(context, named_series, legend, _("episode {number:,}"))
        episode_count = max((series.x[-1] for *_rest, series in named_series), default=0)
        return (
            chart,
            build_episode_scale(snapshot, episode_count, context.view_settings.log_x),
            chart.build_y_scale(_("distance") if self._plots_distance else _("RMS error")),
        )


register_metric("rms-error", RmsErrorMetric())
register_episode_metric("rms-error", EpisodeErrorMetric(plots_distance=False))
register_episode_metric("distance", EpisodeErrorMetric(plots_distance=True))
