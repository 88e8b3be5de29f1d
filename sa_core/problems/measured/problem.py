"""A real system whose responses are measured, and supplied by the user or a program.

In a `MeasuredProblem`, the method's rule and step size process each response. `bind_method` turns
one that has a range into a `SearchDrivenProblem`; see `search_driven.py`.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, model_validator

from sa_core.algorithm.capabilities import ExternallyObserved
from sa_core.algorithm.method_settings import MethodSettings, RunSettings
from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.plot_specs import PlotSpec
from sa_core.algorithm.problem import Problem
from sa_core.algorithm.rules.sgd import SGD
from sa_core.algorithm.sampling import StepSampler
from sa_core.algorithm.schedules import PowerSchedule
from sa_core.common.array_types import FloatArray, StateRecord
from sa_core.common.errors import InputError, prefix_error_path
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_exact, format_number
from sa_core.common.settings import (
    FloatSetting,
    FloatTupleSetting,
    IntSetting,
    declare_setting,
    enum_validator,
)
from sa_core.formula import Expression, evaluate_expression, parse_formula
from sa_core.jit import (
    Buffer,
    RunState,
    ScalarTracer,
    VectorTracer,
    as_traced_array,
    broadcast,
    where,
)
from sa_core.problems.measured.plot_spec import MeasurementPlotSpec
from sa_core.problems.measured.search_goal import SearchGoal
from sa_core.problems.measured.search_space import ParameterRanges, RangeSetting, SearchSpace
from sa_core.problems.measured.tolerance import ToleranceSetting, broadcast_tolerance

ResponseTrend = Literal["rising", "falling"]
GoalKind = Literal["target", "minimum", "maximum"]


def _coerce_boolean_response(entry: Any) -> Any:
    *settings, response = entry if isinstance(entry, list | tuple) and entry else [entry]
    return [*settings, float(response)] if isinstance(response, bool | np.bool_) else entry


class MeasuredProblem(Problem, ExternallyObserved):
    label = N_("Measured system")
    observation_label = N_("g")
    sgd_label = N_("Robbins-Monro")
    inapplicable_settings = ("batch", "count", "draws", "sampling")
    digest_excluded_keys = ("measurements", "struck", "tolerance", "guess_rate", "lapse_rate")
    example_config: ClassVar[dict[str, Any]] = {"range": (0, 100)}

    kind: str = "measured"
    goal: Annotated[GoalKind, enum_validator(GoalKind)] = declare_setting(
        "target",
        N_("Goal"),
        N_("Whether to reach a target response, or to minimize or maximize the response."),
        choices={
            "target": N_("Reach a target"),
            "minimum": N_("Minimum"),
            "maximum": N_("Maximum"),
        },
    )
    target: FloatSetting = declare_setting(
        0.0, N_("Target"), N_("The target value of the response.")
    )
    range: RangeSetting | None = declare_setting(
        None,
        N_("Range"),
        N_(
            "Lower bound, upper bound and optional resolution: 0, 100. For several parameters, "
            "write a = 0, 1; b = 2, 9, 1."
        ),
        placeholder=N_("such as 0, 100"),
    )
    tolerance: ToleranceSetting | None = declare_setting(
        None,
        N_("Tolerance"),
        N_(
            "The half-width of the 95% interval at which to stop, in the parameter's units: 0.5. "
            "For several parameters, write a = 0.1; b = 2."
        ),
        placeholder=N_("none"),
    )
    yes_no: bool = declare_setting(
        False,
        N_("Binary response"),
        N_("Each response is yes or no, and the target is the probability of yes."),
    )
    guess_rate: FloatSetting | None = declare_setting(
        None,
        N_("Guess rate"),
        N_("The lowest probability of yes, such as 0.5 for two choices. Estimated if not set."),
        placeholder=N_("estimated"),
    )
    lapse_rate: FloatSetting | None = declare_setting(
        None,
        N_("Lapse rate"),
        N_("1 minus the highest probability of yes. Estimated if not set."),
        placeholder=N_("estimated"),
    )
    response: Annotated[ResponseTrend, enum_validator(ResponseTrend)] = declare_setting(
        "rising",
        N_("Response"),
        N_("Whether the response increases or decreases with the parameter w."),
        choices={"rising": N_("Increasing in w"), "falling": N_("Decreasing in w")},
    )
    measurements: tuple[
        Annotated[FloatTupleSetting, BeforeValidator(_coerce_boolean_response)], ...
    ] = ()
    struck: tuple[IntSetting, ...] = ()  # indices of the excluded measurements
    hidden: str = ""  # a formula that simulates the real system in a lesson

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.goal != "target" and self.range is None:
            reason = _(
                'goal = "{goal}" requires a range, but none is set. Set one, such as 0, 100.'
            )
            raise InputError(reason.format(goal=self.goal), ("range",))
        if self.goal == "target" and self.dim > 1:
            reason = _(
                "A target requires exactly one parameter, got {count}. "
                "For several, use the goal minimum or maximum."
            )
            raise InputError(reason.format(count=self.dim), ("range",))
        if self.yes_no and self.goal == "target" and not 0 < self.target < 1:
            reason = _(
                "For yes/no responses, expected a probability between 0 and 1 (exclusive), got "
                "{value}. Use a value such as 0.75."
            )
            raise InputError(reason.format(value=format_exact(self.target)), ("target",))
        self._check_asymptotes()
        for index, measurement in enumerate(self.measurements):
            if len(measurement) not in (1, self.dim + 1):
                reason = _(
                    "Expected {names} and then the response, or the response alone, got {count} "
                    "numbers. Add or remove numbers."
                )
                raise InputError(
                    reason.format(names=", ".join(self.parameter_names), count=len(measurement)),
                    ("measurements", index),
                )
        vars(self)["struck"] = tuple(
            sorted({index for index in self.struck if 0 <= index < len(self.measurements)})
        )
        with prefix_error_path("tolerance"):
            broadcast_tolerance(self.tolerance, self.parameter_names)
        with prefix_error_path("hidden"):
            _expression = self._hidden_formula
        return self

    def _check_asymptotes(self) -> None:
        """Raise `InputError` unless `target` is between `guess_rate` and 1 - `lapse_rate`."""
        for key, rate, limit in (
            ("guess_rate", self.guess_rate, self.target),
            ("lapse_rate", self.lapse_rate, round(1 - self.target, 15)),
        ):
            if rate is None:
                continue
            if not (self.yes_no and self.goal == "target"):
                reason = _(
                    'The rate {value} requires yes_no = true and goal = "target". Set these, or '
                    "remove the rate."
                )
                raise InputError(reason.format(value=format_exact(rate)), (key,))
            if not 0 <= rate < limit:
                reason = _(
                    "For the target {target}, expected a rate of at least 0 and below {limit}, "
                    "got {value}. Correct the rate or the target."
                ).format(
                    target=format_exact(self.target),
                    limit=format_exact(limit),
                    value=format_exact(rate),
                )
                raise InputError(reason, (key,))

    def bind_method(self, method: MethodSettings, run_settings: RunSettings) -> MeasuredProblem:
        if not self.uses_search(method):
            return self
        # Deferred, because that module imports its base class from this one.
        from sa_core.problems.measured.search_driven import SearchDrivenProblem, build_search_config

        config = build_search_config(self, method, run_settings)
        return SearchDrivenProblem.from_table_and_context(self.to_dict(), config)

    def uses_search(self, method: MethodSettings) -> bool:
        """Return whether an adaptive search computes the updates of `method`."""
        has_own_update = method.step or not isinstance(method.rule, SGD)
        return self.range is not None and not (has_own_update and self.goal == "target")

    def find_incompatible_settings(self, method: MethodSettings) -> dict[str, str]:
        if self.goal == "target":
            return super().find_incompatible_settings(method)
        rule = method.rule
        reasons = {}
        base_rule = rule.to_dict().get("then", rule)
        if not (isinstance(base_rule, SGD) and (rule is base_rule or rule.is_gradient_free)):
            reasons["rule"] = _(
                'goal = "{goal}" requires the rule SPSA or Kiefer-Wolfowitz with the base rule '
                'SGD, got "{rule}". Select one of these.'
            ).format(goal=self.goal, rule=rule.title)
        if method.step:
            reasons["step"] = _(
                "The search computes its step sizes from the measurements. Remove this setting."
            )
        return reasons

    def adapt_plan(self, plan: SimulationPlan) -> SimulationPlan:
        """Constrain the start and the iterates to `range`."""
        if self.range is None:
            return plan
        space = self.search_goal.search_space
        bounds = tuple(zip(space.low.tolist(), space.high.tolist(), strict=True))
        start = tuple(np.clip(plan.start, space.low, space.high).tolist())
        return replace(plan, start=start).with_options(bounds=bounds)

    @property
    def observation_count(self) -> int:
        return len(self.measurements)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(self.range) if isinstance(self.range, ParameterRanges) else ("w",)

    @cached_property
    def search_goal(self) -> SearchGoal:
        """The goal and search space. Without `range`, the measurements determine the scale."""
        has_named_parameters = isinstance(self.range, ParameterRanges)
        ranges = self.range
        if ranges is None:
            settings = [
                measurement[0] for measurement in self.measurements if len(measurement) > 1
            ] or [0]
            margin = 2 * (max(settings) - min(settings)) or abs(settings[0]) or 1
            ranges = (min(settings) - margin, max(settings) + margin)
        space = SearchSpace(ranges if isinstance(ranges, ParameterRanges) else {"w": ranges})
        return SearchGoal(
            space,
            self.goal,
            self.target,
            has_named_parameters,
            self.range is not None,
            guess_rate=self.guess_rate,
            lapse_rate=self.lapse_rate,
        )

    @cached_property
    def measurement_matrix(self) -> FloatArray:
        """Parameter values and then the response, shape (observation_count + 1, dim + 1).

        A NaN parameter means the proposed value, and a NaN response an excluded measurement. The
        last row, all NaN, is the pending measurement.
        """
        return self._build_measurement_matrix()

    def _build_measurement_matrix(self) -> FloatArray:
        nan_row = (math.nan,) * (self.dim + 1)
        rows = np.array(
            [(*nan_row, *measurement)[-len(nan_row) :] for measurement in (*self.measurements, ())]
        )
        rows[list(self.struck), -1] = math.nan
        return rows

    @cached_property
    def _hidden_formula(self) -> Expression:
        return parse_formula(self.hidden or "0", (*self.parameter_names, "noise"))

    def simulate_response(
        self, parameter_values: FloatArray, measurement_index: int, seed: int
    ) -> float:
        """Evaluate `hidden`, with normal `noise` determined by `seed` and `measurement_index`."""
        noise = np.random.default_rng([seed, measurement_index]).normal()
        values = dict(zip(self.parameter_names, parameter_values, strict=True))
        return float(evaluate_expression(self._hidden_formula, **values | {"noise": noise}))

    @property
    def dim(self) -> int:
        return len(self.parameter_names)

    def get_coordinate_name(self, index: int) -> str:
        return self.parameter_names[index]

    @property
    def observation_latex(self) -> str:  # type: ignore[override]
        if self.goal == "target":
            return r"\tilde g(w_k) = \pm(y_k - y^*)"
        return r"\tilde g \propto \pm(y_k - y_{k-1})\,(x_k - x_{k-1})"

    @property
    def is_noisy(self) -> bool:
        return False

    @property
    def optima(self) -> FloatArray:
        return np.empty((0, self.dim))

    @property
    def optimum_name(self) -> str:
        return _("the target")

    @property
    def distance_name(self) -> str:
        return (
            _("Distance of the response from the target")
            if self.goal == "target"
            else _("Magnitude of the response")
        )

    def sample_gradient(self, w: Buffer, sampler: StepSampler) -> VectorTracer:
        """Set `w` to the measured setting, and return the signed response minus `target`."""
        setting, response = self._emit_measurement_row(self._emit_next_index(sampler))
        is_included = response.equals(response)
        w.value = where(setting.equals(setting) & is_included, setting, w.value)  # NaN: as proposed
        sign = 1.0 if self.response == "rising" else -1.0
        return broadcast(where(is_included, sign * (response - self.target), 0.0), 1)

    def _emit_next_index(self, sampler: StepSampler) -> ScalarTracer:
        """Return the index of this step's measurement, and increment the run's counter."""
        counter = sampler.run_state.declare_field("measurement_count", value_type=int)
        index: ScalarTracer = counter.value
        counter.value = index + 1
        return index

    def emit_error(self, w: VectorTracer, run: RunState) -> VectorTracer:
        """Return the response measured at `w`, minus any `target`, in the first coordinate."""
        baseline = self.target if self.goal == "target" else 0.0
        return w.build_basis_vector(0) * (
            self._emit_measurement_row(run.fields["measurement_count"].value)[len(w)] - baseline
        )

    def _emit_measurement_row(self, index: ScalarTracer) -> VectorTracer:
        measurements = as_traced_array(self.measurement_matrix)
        return measurements.get_row(index % measurements.row_count)

    def compute_gradient(self, w: FloatArray) -> FloatArray:
        return np.full_like(w, np.nan)

    def suggest_schedule(self, start: FloatArray, batch_size: float) -> PowerSchedule:
        return PowerSchedule()

    def describe_draws(
        self, record: StateRecord, draws: FloatArray, batch_size: int
    ) -> dict[str, str]:
        response = self.measurement_matrix[record["measurement_count"] - 1, -1]
        descriptions = {
            _("response"): _("excluded") if math.isnan(response) else format_number(response, 7)
        }
        if self.goal == "target":
            descriptions[_("target")] = format_number(self.target, 7)
        return descriptions

    def get_draw_header(self, plan: SimulationPlan) -> tuple[str, str]:
        return "yₖ", _("The response of measurement k")

    def get_draw_value(
        self, plan: SimulationPlan, record: StateRecord, draws: FloatArray
    ) -> NDArray[Any] | str:
        response = self.measurement_matrix[record["measurement_count"] - 1, -1:]
        return "" if math.isnan(response[0]) else np.asarray(response)

    def explain_skipped_update(self, k: int, step_size: float) -> str:
        is_excluded = np.isnan(self.measurement_matrix[k - 1, -1])
        return _("No update: this measurement is excluded.") if is_excluded else ""

    def build_plot_spec(self) -> PlotSpec:
        return MeasurementPlotSpec()
