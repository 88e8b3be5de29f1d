"""The causes of failure that any problem can have, and the step-size changes that they imply."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from sa_core.algorithm.schedules import PowerSchedule, bind_horizon
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_number, format_vector
from sa_core.diagnostics.context import DiagnosticContext
from sa_core.diagnostics.step_comparison import StepChange, compare_schedules


class FailureMode(Enum):
    """Each value is a message template. A family declares its own modes in another enum."""

    STOPPED = N_("A run {failure}.")
    OUTSIDE_DOMAIN = N_("An update left the domain of the formula, which is undefined at {w}.")
    UNDEFINED_AT_START = N_(
        "The formula is undefined at the start, {w}. Choose a start within its domain."
    )
    NO_OPTIMUM = N_("No solution was found, so the iterates have no optimum to converge to.")
    OVERSHOOT = N_(
        "At step {k:,}, from w = {w}, step size × the secant slope to the root was {size} × "
        "{slope} = {product}. Above 2, an update overshoots and increases the error."
    )
    STEP_TOO_LARGE = N_(
        "The step size is too large for the region that the runs reach: a smaller one was stable."
    )
    UNSUITABLE_SCHEDULE = N_("The step-size schedule is the cause: another one did better.")
    PERSISTENT_DIVERGENCE = N_("The runs diverge, and a smaller step size did not prevent that.")
    OPTIMUM_OUT_OF_BOUNDS = N_(
        "The optimum lies outside the bounds, which hold the distance at {distance}."
    )
    EARLY_OVERSHOOT = N_(
        "Large initial step sizes overshot, and the later ones are too small to recover: the "
        "final distance is {distance}."
    )
    OSCILLATION = N_("The step size stays too large: the distance went from {start} to {distance}.")
    TRACKING_LAG = N_("The step size decays while the optimum moves, so the tracking error grows.")
    SUMMABLE_STEPS = N_("Σaₖ < ∞, and the iterate stalls at the distance {distance}.")
    NEGLIGIBLE_PROGRESS = N_(
        "The iterate has hardly moved: the step size is far too small for {steps:,} steps."
    )
    STEP_TOO_SMALL = N_(
        "The step size is too small: after {steps:,} steps the distance is still {distance}."
    )


# For each failure mode attributed to the step sizes: a fix must make at least one of these changes.
_IMPLIED_CHANGES: dict[Enum, set[StepChange]] = {
    FailureMode.OVERSHOOT: {StepChange.SMALLER_MAX, StepChange.SMALLER_SUM},
    FailureMode.STEP_TOO_LARGE: {StepChange.SMALLER_MAX, StepChange.SMALLER_SUM},
    FailureMode.EARLY_OVERSHOOT: {StepChange.SMALLER_MAX},
    FailureMode.OSCILLATION: {StepChange.SMALLER_LAST},
    FailureMode.TRACKING_LAG: {StepChange.LARGER_LAST},
    FailureMode.SUMMABLE_STEPS: {StepChange.LARGER_SUM},
    FailureMode.NEGLIGIBLE_PROGRESS: {StepChange.LARGER_SUM},
    FailureMode.STEP_TOO_SMALL: {StepChange.LARGER_SUM},
    FailureMode.PERSISTENT_DIVERGENCE: set(),  # claims that no schedule helped
}


def is_consistent(
    context: DiagnosticContext, failure_mode: Enum, schedule: PowerSchedule | str
) -> bool:
    """Return whether `schedule` changes the step sizes as a fix of `failure_mode` requires."""
    if failure_mode not in _IMPLIED_CHANGES:
        return True
    schedule = bind_horizon(schedule, context.experiment.steps or 1)
    changes = compare_schedules(context.plan.schedule, schedule, context.trial_step_count)
    return bool(changes & _IMPLIED_CHANGES[failure_mode])


@dataclass(frozen=True, eq=False)
class FailureCause:
    failure_mode: Enum
    message_arguments: Mapping[str, object] = field(default_factory=dict)
    diverged_run_count: int = 0
    run_count: int = 1

    def __str__(self) -> str:
        arguments = {key: _format_argument(value) for key, value in self.message_arguments.items()}
        message = _(self.failure_mode.value).format(**arguments)
        if self.diverged_run_count and self.run_count > 1:
            prefix = _("{count:,} of {runs:,} runs diverged.")
            return f"{prefix.format(count=self.diverged_run_count, runs=self.run_count)} {message}"
        return message


def _format_argument(value: object) -> object:
    if isinstance(value, np.ndarray):
        return format_vector(value, 3)
    return format_number(value, 3) if isinstance(value, float) else value
