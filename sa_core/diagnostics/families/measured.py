"""Diagnoses a measurement session that uses a user-defined step size and direction."""

from collections.abc import Hashable
from enum import Enum
from typing import Any

import numpy as np

from sa_core.common.i18n import N_
from sa_core.common.number_format import round_significant
from sa_core.diagnostics.diagnosis import (
    Diagnosis,
    DiagnosticInput,
    compute_diagnosis,
    extract_observations,
)
from sa_core.diagnostics.failure_modes import FailureCause
from sa_core.diagnostics.fixes import Fix
from sa_core.diagnostics.json_summary import build_answer_summary
from sa_core.engine.families.measured.session import MeasurementSession, get_measurement_session
from sa_core.engine.results.snapshot import Snapshot
from sa_core.problems.measured.local_line import fit_local_line
from sa_core.problems.measured.problem import MeasuredProblem
from sa_core.problems.measured.search_driven import SearchDrivenProblem

_MIN_MEASUREMENT_COUNT = 8
_SIGNIFICANCE_THRESHOLD = 3.5  # in standard errors
_MIN_RANGE_HALF_WIDTH = 1e-9
_RANGE_SPREAD_FACTOR = 20  # suggested half-width / spread of the measured parameter values
_MIN_STALL_ERROR_RATIO = 0.5  # mean error in the last quarter of the log / in the third quarter


class MeasuredFailureMode(Enum):
    WRONG_RESPONSE_SIGN = N_(
        "The updates have the wrong sign: the measured slope is opposite to the configured "
        "direction."
    )
    MEASUREMENTS_STALLED = N_(
        "The iterate has stalled: the last {count:,} responses average {mean}, which is not "
        "the target."
    )


class MeasuredFixKind(Enum):
    REVERSE_RESPONSE_SIGN = N_("Reverse the direction")
    USE_ADAPTIVE_SEARCH = N_("Set a range, and use adaptive step sizes")


@extract_observations.register
def _extract_session(problem: MeasuredProblem, snapshot: Snapshot) -> Hashable:
    return get_measurement_session(snapshot)


@build_answer_summary.register
def _build_answer_summary(problem: MeasuredProblem, snapshot: Snapshot) -> dict[str, Any] | None:
    session = get_measurement_session(snapshot)
    assert session is not None
    return session.optimum_estimate.to_dict()


@compute_diagnosis.register
def _compute_diagnosis(problem: MeasuredProblem, inputs: DiagnosticInput) -> Diagnosis | None:
    assert isinstance(inputs.observations, MeasurementSession)
    return diagnose_measurements(inputs.observations)


def diagnose_measurements(session: MeasurementSession) -> Diagnosis | None:
    """Return the diagnosis of the measurement log of `session`, or None if no failure is found.

    The fixes are not verified, because a measured system cannot be simulated.
    """
    problem = session.problem
    valid_mask = ~np.isnan(session.responses)
    x = session.parameter_values[valid_mask, 0]
    errors = session.responses[valid_mask] - problem.target
    if isinstance(problem, SearchDrivenProblem) or len(x) < _MIN_MEASUREMENT_COUNT:
        return None
    recent_errors = errors[len(x) // 2 :]
    expected_sign = 1 if problem.response == "rising" else -1
    with np.errstate(all="ignore"):
        line = fit_local_line(x[None], errors[None], x[-1:], _SIGNIFICANCE_THRESHOLD, len(x))
        t_statistic = float((line.slope * np.sqrt(line.x_sum_of_squares) / line.residual_sd)[0])
        response_sd = (
            np.sqrt(problem.target * (1 - problem.target))
            if session.has_binary_responses
            else recent_errors.std(ddof=1)
        )
        if (
            not abs(recent_errors.mean()) * np.sqrt(len(recent_errors))
            > _SIGNIFICANCE_THRESHOLD * response_sd
        ):
            return None
    half_width = max(abs(x[-1]), _RANGE_SPREAD_FACTOR * np.ptp(x), _MIN_RANGE_HALF_WIDTH)
    search_range = problem.range or [
        round_significant(x[-1] - half_width),
        round_significant(x[-1] + half_width),
    ]
    search_fix = Fix(
        MeasuredFixKind.USE_ADAPTIVE_SEARCH,
        {"problem.range": search_range, "method.step": "", "method.rule": ""},
    )
    if expected_sign * t_statistic < -_SIGNIFICANCE_THRESHOLD:
        sign_fix = Fix(
            MeasuredFixKind.REVERSE_RESPONSE_SIGN,
            {"problem.response": "falling" if expected_sign > 0 else "rising"},
        )
        return Diagnosis(
            FailureCause(MeasuredFailureMode.WRONG_RESPONSE_SIGN), (search_fix, sign_fix)
        )
    if abs(recent_errors[len(recent_errors) // 2 :].mean()) < _MIN_STALL_ERROR_RATIO * abs(
        recent_errors[: len(recent_errors) // 2].mean()
    ):
        return None
    message_arguments = {
        "count": len(recent_errors),
        "mean": float(recent_errors.mean() + problem.target),
    }
    return Diagnosis(
        FailureCause(MeasuredFailureMode.MEASUREMENTS_STALLED, message_arguments), (search_fix,)
    )
