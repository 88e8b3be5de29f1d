"""The Iterates tab: one coordinate of w or a rule variable, and of the noise, against k."""

from typing import NamedTuple

import numpy as np

from sa_core.algorithm.plan import SimulationPlan
from sa_core.common.array_types import FloatArray, IntArray
from sa_core.common.i18n import N_, _
from sa_core.common.limits import limit_point_count
from sa_core.engine.results.snapshot import Snapshot
from sa_gui.figures.axis_limits import select_in_range_iterates, select_in_range_points
from sa_gui.figures.estimates import have_same_optimum, list_visible_estimates
from sa_gui.figures.iteration_axis import (
    build_iteration_scale,
    build_step_markers,
    format_iterate_label,
)
from sa_gui.models.presentation import get_presentation
from sa_gui.models.view_state import CoordinateSelection, ViewState
from sa_gui.rendering import axis_scale
from sa_gui.rendering.curve_labels import CurveLabels, LabeledCurve, add_label_margin
from sa_gui.rendering.figure import Figure, build_message_figure, create_legend_entry
from sa_gui.rendering.primitives import Mark, ReferenceLine, Scatter, Series
from sa_gui.views.plots.coordinate_selector import (
    CoordinateSpinBox,
    compute_coordinate_indices,
    format_coordinate_names,
)
from sa_gui.views.plots.plot_view import PlotView
from sa_gui.widgets.controls import ComboBox
from sa_gui.widgets.layouts import NO_MARGINS, hbox
from sa_gui.widgets.snapshot_query import SnapshotQuery
from sa_gui.widgets.snapshot_view import SnapshotView
from sa_gui.widgets.theme import current_theme

_MAX_NOISE_POINTS = 1024


class IteratesTab(SnapshotView):
    def __init__(self, view: ViewState) -> None:
        super().__init__()
        self.query = _NOISE_QUERY
        self.coordinate_spin_box = CoordinateSpinBox(self, view.iterates_coordinate)
        self._view = view
        self.variable_selector = ComboBox(N_("Plotted variable"), fit_contents=True)
        self.variable_selector.activated.connect(self._select_variable)
        self.iterates_plot = _IteratesPlot(view)
        self.noise_plot = _NoisePlot(view.iterates_coordinate)
        self.iterates_plot.add_header_widget(self.variable_selector)
        self.variable_selector.hide()
        self.iterates_plot.add_header_widget(self.coordinate_spin_box)
        hbox((self.iterates_plot, 1), (self.noise_plot, 1), parent=self, margins=NO_MARGINS)

    def render_snapshot(self, snapshot: Snapshot) -> None:
        self.coordinate_spin_box.update_range(snapshot)
        self._update_variable_selector(snapshot)
        self.iterates_plot.set_snapshot(snapshot)
        self.noise_plot.setVisible(get_presentation(snapshot.experiment.problem).has_known_noise)
        self.noise_plot.set_snapshot(snapshot)

    def _update_variable_selector(self, snapshot: Snapshot) -> None:
        """List the rule variables of the visible methods. Hide the selector if there are none."""
        methods = snapshot.visible_methods.values()
        names = [*dict.fromkeys(name for method in methods for name in method.trail.variable_names)]
        if self._view.iterates_variable not in names:
            self._view.iterates_variable = ""
        labels = {"": _("Iterates")} | {name: name for name in names}
        self.variable_selector.set_choices(labels, self._view.iterates_variable)

    def _select_variable(self, index: int) -> None:
        self._view.iterates_variable = self.variable_selector.itemData(index)
        self.refresh_view()


class _CoordinatePlot(PlotView):
    def __init__(self, selection: CoordinateSelection) -> None:
        super().__init__()
        self._selection = selection


class _IteratesPlot(_CoordinatePlot):
    def __init__(self, view: ViewState) -> None:
        super().__init__(view.iterates_coordinate)
        self._view_state = view

    def build_figure(self, snapshot: Snapshot) -> Figure:
        columns = compute_coordinate_indices(snapshot, self._selection)
        if name := self._view_state.iterates_variable:
            return _build_variable_figure(snapshot, name, columns)
        problem = snapshot.experiment.problem
        method_points = zip(
            snapshot.visible_methods.values(), select_in_range_iterates(snapshot), strict=True
        )
        y_values = [
            trajectory.w[in_range_mask, columns[method.plan]]
            for method, (trajectory, in_range_mask) in method_points
        ]
        title = _("Iterates")
        marks: list[Mark] = []
        curves = []
        for method, estimate, name, color in list_visible_estimates(snapshot):
            trajectory = estimate.trail
            column = columns[method.plan]
            curves.append(LabeledCurve(name, color, trajectory.k * 1.0, trajectory.w[:, column]))
            marks += [
                Series(
                    trajectory.k * 1.0,
                    trajectory.w[:, column],
                    color,
                    trajectory.w_range[:, :, column],
                ),
                *build_step_markers(
                    trajectory.k, trajectory.k * 1.0, trajectory.w[:, column], color
                ),
                Scatter(trajectory.k[-1], estimate.w[column], color, 7),
            ]
        if snapshot.optimum is not None:
            title, optimum_lines = _build_optimum_lines(snapshot, columns)
            y_values.append(np.array([line.value for line in optimum_lines]))
            marks += optimum_lines
        if problem.has_moving_optimum:
            trajectory = snapshot.methods[0].trail
            column = next(iter(columns.values()))
            y_values.append(problem.get_run_optimum(trajectory.records)[:, column])
            marks[-1] = Series(
                trajectory.k * 1.0,
                y_values[-1],
                current_theme.foreground,
                width=1,
                dash_pattern=(5, 4),
            )
        return Figure(
            title,
            add_label_margin(build_iteration_scale(snapshot), curves),
            axis_scale.build_linear_scale(
                format_iterate_label(format_coordinate_names(columns)), *y_values
            ),
            [*marks, CurveLabels(curves)],
            curves=curves,
        )


def _build_variable_figure(
    snapshot: Snapshot, name: str, columns: dict[SimulationPlan, int]
) -> Figure:
    """Plot the rule variable `name` after each update, for the visible methods that define it."""
    marks: list[Mark] = []
    curves = []
    y_values = []
    label = name
    for (index, method), (trajectory, in_range_mask) in zip(
        snapshot.visible_methods.items(), select_in_range_iterates(snapshot), strict=True
    ):
        if name not in trajectory.variable_names:
            continue
        values = trajectory.read_variable(name)
        is_vector = values.shape[1] > 1
        if is_vector:
            label = f"{name} ({format_coordinate_names(columns)})"
        y = values[:, columns[method.plan] if is_vector else 0]
        y_values.append(y[in_range_mask & (trajectory.k > 0) & np.isfinite(y)])
        if len(k := trajectory.k[1:]):  # most variables have no value before the first update
            color = current_theme.get_method_color(index)
            curves.append(LabeledCurve(method.name, color, k * 1.0, y[1:]))
            marks += [Series(k * 1.0, y[1:], color), *build_step_markers(k, k * 1.0, y[1:], color)]
    return Figure(
        _("Rule variable {name}").format(name=name),
        add_label_margin(build_iteration_scale(snapshot), curves),
        axis_scale.build_linear_scale(label, *y_values),
        [*marks, CurveLabels(curves)],
        curves=curves,
    )


def _build_optimum_lines(
    snapshot: Snapshot, columns: dict[SimulationPlan, int]
) -> tuple[str, list[ReferenceLine]]:
    """Return the plot title and the dashed lines at the optimum.

    Methods with the same optimum share one line; otherwise each has a line in its own color.
    """
    title = _("Iterates, and {target} (dashed)")
    methods = list(snapshot.visible_methods.values())
    if not have_same_optimum(methods):
        return title.format(target=_("the exact values")), [
            ReferenceLine(optimum[columns[method.plan]], current_theme.get_method_color(index))
            for index, method in snapshot.visible_methods.items()
            if (optimum := method.optimum) is not None
        ]
    is_per_method = get_presentation(snapshot.experiment.problem).has_optimum_per_method
    reference_method = methods[0] if methods and is_per_method else snapshot.methods[0]
    assert reference_method.optimum is not None
    line = ReferenceLine(
        reference_method.optimum[next(iter(columns.values()))], current_theme.foreground
    )
    return title.format(target=reference_method.plan.problem.optimum_name), [line]


class _NoisePlot(_CoordinatePlot):
    def build_figure(self, snapshot: Snapshot) -> Figure:
        columns = compute_coordinate_indices(snapshot, self._selection)
        samples = _NOISE_QUERY(snapshot)
        marker_size = 5 if snapshot.k <= 200 else 3
        scatters = []
        unknown_noise_methods = []
        for (index, method), sample in zip(snapshot.visible_methods.items(), samples, strict=True):
            is_sparse = method.plan.problem.has_sparse_updates
            noise = sample.noise[:, 0 if is_sparse else columns[method.plan]]
            if is_sparse and len(noise) and np.isnan(noise).all():
                unknown_noise_methods.append(method.name)
            color = current_theme.get_method_color(index)
            scatters.append(Scatter(sample.k, noise, color, marker_size, 0.75))
        legend = []
        if unknown_noise_methods:
            if len(unknown_noise_methods) == len(scatters):
                reason = _("Unknown for a multi-step target or a changing policy.")
                return build_message_figure(_("Observation noise"), reason)
            method_names = "; ".join(unknown_noise_methods)
            legend.append(create_legend_entry("", f"{method_names}: {_('unknown')}"))
        is_subsampled = any(sample.is_subsampled for sample in samples)
        return Figure(
            _("Observation noise (subsampled)") if is_subsampled else _("Observation noise"),
            build_iteration_scale(snapshot),
            axis_scale.build_linear_scale(_("noise ηₖ"), 0, *(scatter.y for scatter in scatters)),
            [ReferenceLine(0, current_theme.axis_color, dash_pattern=()), *scatters],
            legend,
        )


class _NoiseSample(NamedTuple):
    k: IntArray  # shape (point_count,)
    noise: FloatArray  # one row per element of `k`
    is_subsampled: bool  # whether `k` omits steps


def _sample_noise(snapshot: Snapshot) -> list[_NoiseSample]:
    """Return the noise of each visible method, at up to `_MAX_NOISE_POINTS` steps."""
    gradient_cost = max(plan.problem.gradient_cost for plan in snapshot.experiment.plans)
    max_count = limit_point_count(gradient_cost, _MAX_NOISE_POINTS)
    samples = []
    for method, (trajectory, in_range_mask) in zip(
        snapshot.visible_methods.values(), select_in_range_points(snapshot, 100), strict=True
    ):
        indices = _select_evenly_spaced_indices(trajectory.k[1:], max_count)
        is_subsampled = bool(len(indices) < trajectory.k[-1])
        # At out-of-range iterates, rounding error dominates the difference of the gradients.
        indices = indices[in_range_mask[indices]] + 1
        samples.append(
            _NoiseSample(trajectory.k[indices], method.compute_noise(indices), is_subsampled)
        )
    return samples


_NOISE_QUERY = SnapshotQuery(_sample_noise)


def _select_evenly_spaced_indices(k: IntArray, max_count: int) -> IntArray:
    """Return at most `max_count` indices into the sorted array `k`, evenly spaced in k."""
    if len(k) <= max_count:
        return np.arange(len(k))
    return np.unique(k.searchsorted(np.linspace(1, k[-1], max_count // 2 + 1)))
