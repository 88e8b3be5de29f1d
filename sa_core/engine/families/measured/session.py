"""The state of a measured system's optimization after a number of measurements."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.engine.results.series import Trajectory
from sa_core.engine.results.snapshot import Snapshot
from sa_core.problems.measured.optimum_estimate import OptimumEstimate, estimate_optimum
from sa_core.problems.measured.problem import MeasuredProblem
from sa_core.problems.measured.replay import resolve_measured_parameters
from sa_core.problems.measured.search_driven import SearchDrivenProblem
from sa_core.problems.measured.tolerance import broadcast_tolerance


@dataclass(frozen=True, eq=False)
class MeasurementSession:
    """The measurements so far, the next proposal and the estimate of the optimum."""

    problem: MeasuredProblem
    parameter_values: FloatArray  # shape (measurement_count, dim)
    responses: FloatArray  # NaN for an excluded measurement
    proposal: FloatArray  # parameter values of the next measurement
    center: FloatArray  # the current iterate

    @property
    def _included_responses(self) -> FloatArray:
        return self.responses[~np.isnan(self.responses)]

    @property
    def has_binary_responses(self) -> bool:
        responses = self._included_responses
        return self.problem.yes_no or (
            len(responses) > 1 and self.problem.search_goal.is_binary_response(responses)
        )

    @cached_property
    def optimum_estimate(self) -> OptimumEstimate:
        goal = self.problem.search_goal
        return estimate_optimum(
            goal,
            goal.search_space.to_normalized(self.parameter_values),
            self.responses,
            goal.search_space.to_normalized(self.center),
            broadcast_tolerance(self.problem.tolerance, self.problem.parameter_names),
        )

    def predict_responses(self, parameter_values: FloatArray) -> FloatArray | None:
        """Evaluate the fitted response, or the probability of "yes" for binary responses.

        Args:
            parameter_values: Shape (point_count, dim), in user units.

        Returns:
            Shape (point_count,), or None until the optimum has a confidence interval.
        """
        fit = self.optimum_estimate.response_fit
        if not fit or self.optimum_estimate.low is None:
            return None
        search_space = self.problem.search_goal.search_space
        return fit.response_function(search_space.to_normalized(parameter_values))


_sessions: WeakKeyDictionary[Snapshot, MeasurementSession] = WeakKeyDictionary()


def get_measurement_session(snapshot: Snapshot) -> MeasurementSession | None:
    """Return the session at the step of `snapshot`, or None if its problem is not measured.

    The session is built once per snapshot, so that all readers share its cached estimate.
    """
    problem = snapshot.experiment.problem
    if not isinstance(problem, MeasuredProblem):
        return None
    if snapshot not in _sessions:
        _sessions[snapshot] = _build_session(problem, snapshot.methods[0].trail)
    return _sessions[snapshot]


def _build_session(problem: MeasuredProblem, trajectory: Trajectory) -> MeasurementSession:
    k = int(trajectory.k[-1])
    iterates = np.column_stack(
        [np.interp(np.arange(k + 1), trajectory.k, coordinate) for coordinate in trajectory.w.T]
    )
    proposals = (
        problem.search_replay.proposals[: k + 1]
        if isinstance(problem, SearchDrivenProblem)
        else iterates
    )
    measurements = problem.measurement_matrix[:k]
    parameter_values = resolve_measured_parameters(measurements, proposals[:-1])
    return MeasurementSession(
        problem, parameter_values, measurements[:, -1], proposals[-1], iterates[-1]
    )
