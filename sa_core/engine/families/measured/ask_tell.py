"""The ask-and-tell interface, for optimizing a system that a program measures."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.errors import InputError
from sa_core.common.i18n import _
from sa_core.common.validation import format_received_value, validate_real
from sa_core.engine.families.measured.session import MeasurementSession
from sa_core.experiment.experiment import Experiment, apply_changes
from sa_core.experiment.storage import ExperimentSource, coerce_experiment
from sa_core.problems.measured.optimum_estimate import OptimumEstimate
from sa_core.problems.measured.problem import MeasuredProblem
from sa_core.problems.measured.replay import resolve_measured_parameters
from sa_core.problems.measured.search_driven import SearchDrivenProblem
from sa_core.simulation.ensemble import EnsembleState


class AskTell:
    """Continues a measured experiment: `ask` proposes a setting and `tell` records its response."""

    def __init__(self, experiment: ExperimentSource) -> None:
        experiment = coerce_experiment(experiment)
        problem = experiment.problem
        if not isinstance(problem, MeasuredProblem):
            reason = _(
                'AskTell expected the kind "measured", got "{kind}". Use sa_core.run for this '
                "experiment."
            )
            raise InputError(reason.format(kind=problem.kind), ("problem", "kind"))
        self._empty_experiment = apply_changes(experiment, {("problem", "measurements"): ()})
        assert isinstance(self._empty_experiment.problem, MeasuredProblem)
        self._problem = self._empty_experiment.problem
        self._excluded_indices = problem.struck
        # Either the adaptive search or the method's update rule makes the proposals.
        self._search = problem.create_search() if isinstance(problem, SearchDrivenProblem) else None
        self._rule_state = None if self._search else EnsembleState(self._empty_experiment.plans[0])
        self._measurements: list[tuple[float, ...]] = []
        for row, measurement in zip(
            problem.measurement_matrix[:-1], problem.measurements, strict=True
        ):
            parameter_values = resolve_measured_parameters(row, self._proposal)
            self._record_measurement(parameter_values, measurement[-1])

    @property
    def _proposal(self) -> FloatArray:
        if self._rule_state:
            return np.array(self._rule_state.primary_run.read_field("w")[0])
        assert self._search
        return np.asarray(self._search.ask()[0])

    def ask(self) -> Any:
        """Return the next setting to measure, as a dict if the parameters are named.

        The result is the same until the next call of `tell`.
        """
        return self._problem.search_goal.to_user_value(self._proposal)

    def tell(
        self, response: float | bool, setting: float | Mapping[str, float] | None = None
    ) -> None:
        """Record a measurement.

        Args:
            response: The measured number, or True or False for a binary response.
            setting: The setting that was used, if it differs from the result of `ask`.
        """
        problem = self._problem
        if isinstance(response, bool | np.bool_):
            if problem.goal == "target" and not 0 < problem.target < 1:
                reason = _(
                    "For yes or no responses, expected a target probability between 0 and 1, "
                    "such as 0.75, got {value:g}. Correct the value."
                )
                raise InputError(reason.format(value=problem.target), ("problem", "target"))
            response = float(response)
        parameter_values = self._proposal if setting is None else self._parse_setting(setting)
        response = validate_real(response, "response")
        for value in parameter_values:
            _validate_finite(value, "setting")
        _validate_finite(response, "response")
        self._record_measurement(parameter_values, response)

    def _parse_setting(self, setting: float | Mapping[str, float]) -> FloatArray:
        names = self._problem.parameter_names
        values = setting if isinstance(setting, Mapping) else {names[0]: setting}
        if set(values) != set(names):
            reason = _("Expected a number for each of {names}, got {value}. Correct the value.")
            raise InputError(
                reason.format(names=", ".join(names), value=format_received_value(setting)),
                ("setting",),
            )
        return np.array([validate_real(values[name], "setting") for name in names])

    def _record_measurement(self, parameter_values: FloatArray, response: float) -> None:
        index = len(self._measurements)
        effective_response = math.nan if index in self._excluded_indices else response
        if self._search:
            self._search.tell(parameter_values[None], np.array([effective_response]))
        elif self._rule_state:
            if diverged_at := self._rule_state.primary_run.read_field("diverged_at")[0]:
                raise InputError(_("diverged at step {k:,}").format(k=diverged_at))
            # The matrix of a problem without measurements has one row, which every step reads.
            self._problem.measurement_matrix[0] = (*parameter_values, effective_response)
            self._rule_state.advance_steps(index, [index + 1])
        self._measurements.append((*parameter_values.tolist(), response))

    @property
    def _log_settings(self) -> dict[str, Any]:
        return {"measurements": self._measurements, "struck": self._excluded_indices}

    def _build_session(self) -> MeasurementSession:
        # Building `self.experiment` instead would replay the search from the first measurement.
        problem = self._problem.model_copy(update=self._log_settings)
        if isinstance(self._problem, SearchDrivenProblem):
            problem = problem.with_context(self._problem.search_config)
        rows = problem.measurement_matrix[:-1]
        center = self._proposal
        if self._search:
            center = problem.search_goal.search_space.from_normalized(self._search.center[0])
        return MeasurementSession(problem, rows[:, :-1], rows[:, -1], self._proposal, center)

    def answer(self) -> OptimumEstimate:
        """Estimate the optimum from all measurements.

        The result has a `setting`, its 95% confidence interval `low` to `high`, and a `verdict`.
        `is_done` and `remaining_count` compare the interval with the problem's `tolerance`, and
        `outlier_indexes` are indexes into its `measurements`.
        """
        return self._build_session().optimum_estimate

    @property
    def experiment(self) -> Experiment:
        """The experiment with all measurements so far, to save or to open in the window."""
        changes = self._log_settings.items()
        return apply_changes(
            self._empty_experiment, {("problem", key): value for key, value in changes}
        )


def _validate_finite(value: float, name: str) -> None:
    if not math.isfinite(value):
        raise InputError(
            _("Expected a finite number, got {value}. Write it like 12, 0.5 or 1e-3.").format(
                value=value
            ),
            (name,),
        )
