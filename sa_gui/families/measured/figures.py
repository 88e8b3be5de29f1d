"""The response figure and the measurement history figure of a measured system."""

import math
from typing import Any

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import _
from sa_core.common.limits import MAX_METHODS
from sa_core.engine.families.measured.session import MeasurementSession, get_measurement_session
from sa_core.engine.results.snapshot import Snapshot
from sa_core.problems.measured.plot_spec import MeasurementPlotSpec
from sa_core.problems.measured.problem import MeasuredProblem
from sa_gui.figures.convergence_figure import get_convergence_override
from sa_gui.figures.downsampling import subsample_rows
from sa_gui.figures.problem_figure import register_problem_figure, supports_iterate_history
from sa_gui.rendering import axis_scale
from sa_gui.rendering.figure import Figure, create_legend_entry
from sa_gui.rendering.primitives import (
    CrossMarkers,
    Line,
    Mark,
    Rectangles,
    ReferenceLine,
    Scatter,
    Series,
    TextOverlay,
)
from sa_gui.widgets.theme import current_theme

_BIN_COUNT = 25  # across the x axis
_UNBOUNDED_RANGE = (-1e300, 1e300)
_DASH_PATTERNS = ((), (4, 2), (1, 2))  # distinguish curves when the colors repeat
_LEGEND_SYMBOLS = ("━", "╍╍", "···")  # one per dash pattern


def build_response_figure(snapshot: Snapshot, _spec: object) -> Figure:
    """Plot response against parameter or, if the goal is an extremum, the parameter history."""
    session = get_measurement_session(snapshot)
    assert session
    if session.problem.goal != "target":
        return _build_parameter_history(session)
    problem = session.problem
    color = current_theme.get_method_color(0)
    w, y = session.parameter_values[:, 0], session.responses
    x_scale = _build_parameter_scale(session)
    figure = Figure(
        _("Measurements"), x_scale, axis_scale.build_linear_scale(_("response"), y, problem.target)
    )
    _add_optimum_estimate(figure, session, is_vertical=True)
    if session.has_binary_responses:
        figure.title = _("Proportion of yes")
        figure.y_scale = axis_scale.build_linear_scale(_("proportion of yes"), 0, 1)
        _add_binned_proportions(figure, session)
    else:
        figure.marks += [Scatter(w, y, color, 7, 0.5), Scatter(w[-1:], y[-1:], color, 11)]
        figure.legend.insert(0, create_legend_entry("●", _("measurements"), color))
        _add_excluded_markers(figure, session, w, _collect_raw_responses(session))
    _add_fit(figure, session)
    figure.marks += [
        ReferenceLine(problem.target, current_theme.foreground),
        ReferenceLine(session.proposal[0], color, is_vertical=True, dash_pattern=(2, 3)),
        _build_empty_hint(session),
    ]
    figure.legend += [
        create_legend_entry("╌╌", _("the target")),
        create_legend_entry("┊", _("next measurement point"), color),
    ]
    return figure


def build_measurement_history_figure(snapshot: Snapshot) -> Figure:
    """Plot the parameter by measurement number or, if the goal is an extremum, the response."""
    session = get_measurement_session(snapshot)
    assert session
    if session.problem.goal != "target":
        return _build_response_history(session)
    measurement_numbers = _list_measurement_numbers(session)
    w = session.parameter_values[:, 0]
    color = current_theme.get_method_color(0)
    y = session.responses
    marker_size = _select_marker_size(session)
    title = (
        _("Staircase") if session.has_binary_responses else _("Parameter value of each measurement")
    )
    figure = Figure(
        title, _build_measurement_number_scale(session), _build_parameter_scale(session)
    )
    if len(w):
        figure.marks.append(Series(measurement_numbers, w, current_theme.axis_color, width=1))
    if session.has_binary_responses:
        negative_color = current_theme.get_method_color(1)
        figure.marks += [
            Scatter(measurement_numbers[y == 1], w[y == 1], color, marker_size),
            Scatter(
                measurement_numbers[y == 0],
                w[y == 0],
                negative_color,
                marker_size - 1,
                is_hollow=True,
            ),
        ]
        figure.legend += [
            create_legend_entry("●", _("yes"), color),
            create_legend_entry("○", _("no"), negative_color),
        ]
    else:
        figure.marks.append(
            Scatter(measurement_numbers[~np.isnan(y)], w[~np.isnan(y)], color, marker_size)
        )
        figure.legend.append(create_legend_entry("●", _("measurements"), color))
    _add_excluded_markers(figure, session, measurement_numbers, w)
    _add_optimum_estimate(figure, session, is_vertical=False)
    figure.marks += [
        Scatter(len(w) + 1, session.proposal[0], current_theme.foreground, 10, is_hollow=True)
    ]
    figure.legend.append(create_legend_entry("◯", _("next measurement point")))
    return figure


def _build_parameter_history(session: MeasurementSession) -> Figure:
    """Plot the parameter history, normalizing multiple parameters to their ranges."""
    problem = session.problem
    measurement_numbers = _list_measurement_numbers(session)
    estimate = session.optimum_estimate
    if problem.dim == 1:
        color = current_theme.get_method_color(0)
        figure = Figure(
            _("Parameter value of each measurement"),
            _build_measurement_number_scale(session),
            _build_parameter_scale(session),
        )
        w = np.where(np.isnan(session.responses), np.nan, session.parameter_values[:, 0])
        figure.marks += [
            Scatter(measurement_numbers, w, color, _select_marker_size(session)),
            _build_empty_hint(session),
        ]
        figure.legend.append(create_legend_entry("●", _("measurements"), color))
        _add_excluded_markers(figure, session, measurement_numbers, session.parameter_values[:, 0])
        _add_optimum_estimate(figure, session, is_vertical=False)
        return figure
    search_space = problem.search_goal.search_space
    y_scale = axis_scale.build_linear_scale(_("normalized value"), 0, 1)
    figure = Figure(_("Parameter trajectories"), _build_measurement_number_scale(session), y_scale)
    normalized_values = search_space.to_normalized(session.parameter_values)
    measurement_count = len(measurement_numbers)
    paired_count = measurement_count // 2 * 2
    pair_centers = (normalized_values[:paired_count:2] + normalized_values[1:paired_count:2]) / 2
    centers = np.vstack([pair_centers, search_space.to_normalized(session.center)])
    center_x = np.append(measurement_numbers[:paired_count:2] + 0.5, measurement_count + 1)
    drawn_indices = subsample_rows(np.arange(measurement_count))
    for index, name in enumerate(problem.parameter_names):
        color = current_theme.get_method_color(index % MAX_METHODS)
        style_index = index // MAX_METHODS % len(_DASH_PATTERNS)
        dash_pattern = _DASH_PATTERNS[style_index]
        figure.marks += [
            Scatter(
                measurement_numbers[drawn_indices],
                normalized_values[drawn_indices, index],
                color,
                3,
                0.13 if measurement_count > 40 else 0.7,
            ),
            Series(center_x, centers[:, index], color, dash_pattern=dash_pattern),
            Scatter(center_x[-1], centers[-1, index], color, 7),
        ]
        figure.legend.append(create_legend_entry(_LEGEND_SYMBOLS[style_index], name, color))
    if estimate.low is not None:
        low, high = (
            search_space.to_normalized(_convert_to_vector(setting))
            for setting in (estimate.low, estimate.high)
        )
        interval_x = (
            center_x[-1] + 0.015 * figure.x_scale.high,
            center_x[-1] + 0.035 * figure.x_scale.high,
        )
        figure.marks += [
            Rectangles(interval_x, bounds, current_theme.get_method_color(index % MAX_METHODS), 0.7)
            for index, bounds in enumerate(zip(low, high, strict=True))
        ]
        figure.legend.append(create_legend_entry("▮", _("95% interval"), current_theme.axis_color))
    figure.legend.append(create_legend_entry("∙∙", _("probe points"), current_theme.axis_color))
    figure.marks.append(_build_empty_hint(session))
    return figure


def _build_response_history(session: MeasurementSession) -> Figure:
    measurement_numbers = _list_measurement_numbers(session)
    y = session.responses
    color = current_theme.get_method_color(0)
    optimum_response = session.predict_responses(
        _convert_to_vector(session.optimum_estimate.setting)[None]
    )
    y_scale = axis_scale.build_linear_scale(
        _("response"), y, () if optimum_response is None else optimum_response
    )
    figure = Figure(
        _("The response of each measurement"), _build_measurement_number_scale(session), y_scale
    )
    figure.marks.append(Scatter(measurement_numbers, y, color, _select_marker_size(session), 0.6))
    figure.legend.append(create_legend_entry("●", _("measurements"), color))
    _add_excluded_markers(figure, session, measurement_numbers, _collect_raw_responses(session))
    if optimum_response is not None:
        figure.marks.append(ReferenceLine(float(optimum_response[0]), current_theme.success_color))
        figure.legend.append(
            create_legend_entry(
                "╌╌", _("fitted response at the estimate"), current_theme.success_color
            )
        )
    return figure


def _add_binned_proportions(figure: Figure, session: MeasurementSession) -> None:
    included_mask = ~np.isnan(session.responses)
    color = current_theme.get_method_color(0)
    w, y = session.parameter_values[included_mask, 0], session.responses[included_mask]
    normalized_x = (figure.x_scale.to_coordinate(w) - figure.x_scale.low) / (
        figure.x_scale.high - figure.x_scale.low
    )
    bins = np.floor(normalized_x * _BIN_COUNT)
    group_masks = [bins == bin_index for bin_index in np.unique(bins)]
    max_count = max([20, *(int(group_mask.sum()) for group_mask in group_masks)])
    figure.marks += [
        Scatter(
            w[group_mask].mean(),
            y[group_mask].mean(),
            color,
            4 + 18 * math.sqrt(group_mask.sum() / max_count),
            0.55,
        )
        for group_mask in group_masks
    ]
    figure.legend.insert(0, create_legend_entry("●", _("binned trials, sized by count"), color))


def _add_fit(figure: Figure, session: MeasurementSession) -> None:
    """Add the fitted curve. A numeric response's fit is local, so draw it near the estimate."""
    w = session.parameter_values[~np.isnan(session.responses), 0]
    estimate = session.optimum_estimate
    if estimate.low is None:
        return
    if session.has_binary_responses:
        bounds = (
            figure.x_scale.to_value(figure.x_scale.low),
            figure.x_scale.to_value(figure.x_scale.high),
        )
    else:
        optimum, low, high = (
            _convert_to_vector(setting)[0]
            for setting in (estimate.setting, estimate.low, estimate.high)
        )
        min_half_width = 0.08 * (
            figure.x_scale.to_value(figure.x_scale.high)
            - figure.x_scale.to_value(figure.x_scale.low)
        )
        half_width = max(
            1.5 * float(np.quantile(np.abs(w - optimum), 0.8)), high - low, min_half_width
        )
        bounds = optimum - half_width, optimum + half_width
    fit_x = np.linspace(*bounds, 200)
    if (predictions := session.predict_responses(fit_x[:, None])) is not None:
        figure.marks.append(Line(fit_x, predictions, current_theme.foreground, 1.6))
        figure.legend.append(create_legend_entry("─", _("fitted model")))


def _add_optimum_estimate(figure: Figure, session: MeasurementSession, is_vertical: bool) -> None:
    estimate = session.optimum_estimate
    if estimate.low is None:
        return
    optimum, low, high = (
        _convert_to_vector(setting)[0]
        for setting in (estimate.setting, estimate.low, estimate.high)
    )
    x, y = ((low, high), _UNBOUNDED_RANGE) if is_vertical else (_UNBOUNDED_RANGE, (low, high))
    figure.marks[:0] = [
        Rectangles(x, y, current_theme.success_color, 0.2),
        ReferenceLine(optimum, current_theme.success_color, is_vertical, dash_pattern=()),
    ]
    figure.legend.append(
        create_legend_entry("▇", _("estimate, with its 95% interval"), current_theme.success_color)
    )


def _add_excluded_markers(
    figure: Figure, session: MeasurementSession, x: FloatArray, y: FloatArray
) -> None:
    if (excluded_mask := np.isnan(session.responses)).any():
        figure.marks.append(
            CrossMarkers(x[excluded_mask], y[excluded_mask], current_theme.muted_color, 4)
        )
        figure.legend.append(create_legend_entry("×", _("excluded"), current_theme.muted_color))


def _collect_raw_responses(session: MeasurementSession) -> FloatArray:
    """Return the responses as entered, including the excluded ones."""
    return np.array(
        [measurement[-1] for measurement in session.problem.measurements[: len(session.responses)]]
    )


def _build_empty_hint(session: MeasurementSession) -> Mark:
    return TextOverlay((), hint="" if len(session.responses) else _("No measurements yet"))


def _convert_to_vector(setting: Any) -> FloatArray:
    """Convert `setting`, a number or a dict of numbers by name, to an array of shape (dim,)."""
    return np.array(list(setting.values()) if isinstance(setting, dict) else [setting], float)


def _list_measurement_numbers(session: MeasurementSession) -> FloatArray:
    return np.arange(1.0, len(session.responses) + 1)


def _select_marker_size(session: MeasurementSession) -> float:
    return 7 if len(session.responses) <= 80 else 5


def _build_measurement_number_scale(session: MeasurementSession) -> axis_scale.AxisScale:
    next_number = len(session.responses) + 1
    rounding_step = max(axis_scale.ceil_to_nice_number(next_number / 25), 10)
    high = math.ceil(next_number / rounding_step) * rounding_step
    return axis_scale.AxisScale(
        _("measurement number"), -0.02 * high, 1.04 * high, has_integer_ticks=True
    )


def _build_parameter_scale(session: MeasurementSession) -> axis_scale.AxisScale:
    search_goal = session.problem.search_goal
    bounds = (
        (search_goal.search_space.low, search_goal.search_space.high)
        if search_goal.has_bounds
        else ()
    )
    label = _("parameter {name}").format(name=session.problem.parameter_names[0])
    estimate = (
        ()
        if session.optimum_estimate.low is None
        else _convert_to_vector(session.optimum_estimate.setting)
    )
    return axis_scale.build_linear_scale(
        label, session.parameter_values, session.proposal, estimate, *bounds
    )


register_problem_figure(MeasurementPlotSpec, build_response_figure)
supports_iterate_history.register(MeasurementPlotSpec, lambda _spec: False)
get_convergence_override.register(
    MeasuredProblem, lambda _problem: build_measurement_history_figure
)
