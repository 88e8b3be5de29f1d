"""Validates the constraints between an experiment's problem, methods and run settings."""

from collections.abc import Sequence

from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.schedules import PowerSchedule, check_step_sizes
from sa_core.common.errors import InputError, prefix_error_path
from sa_core.common.i18n import _
from sa_core.common.limits import (
    MAX_CALL_VALUES_PER_STEP,
    MAX_CALLS_PER_STEP,
    MAX_STATE_VALUES,
    MAX_STEP_COST,
)
from sa_core.experiment.compatibility import find_incompatible_settings
from sa_core.experiment.method import Method
from sa_core.experiment.planner import Planner


def check_point_dimensions(planner: Planner, methods: Sequence[Method]) -> None:
    for method in methods:
        dim = planner.problem.count_unknowns(method)
        for key, point in (("start", planner.start), ("reference", planner.reference)):
            if point is not None and len(point) not in (1, dim):
                reason = _(
                    "Expected one number, or one per unknown ({dim}), got {count}. Add or "
                    "remove numbers."
                )
                raise InputError(reason.format(dim=dim, count=len(point)), (key,))


def check_methods(planner: Planner, methods: Sequence[Method]) -> None:
    """Raise `InputError` if one of `methods` is invalid. The slow optimum check runs last."""
    for index, method in enumerate(methods):
        with prefix_error_path("method", index):
            _check_method(planner, method)
    plans = list(map(planner.build_unresolved_plan, methods))
    _check_resource_limits(plans)
    for plan in plans:
        with prefix_error_path("problem"):
            plan.problem.validate_optima()


def _check_method(planner: Planner, method: Method) -> None:
    for key, reason in find_incompatible_settings(method, planner.problem).items():
        raise InputError(reason, (key,))
    with prefix_error_path("step"):
        check_step_sizes(method.step or PowerSchedule(), planner.step_count or 1)
    planner.bind_method(method).validate_bound_method(planner.step_count)


def _check_call_count(plans: Sequence[SimulationPlan]) -> None:
    call_count = sum(plan.distinct_run_count * round(plan.samples_per_step) for plan in plans)
    max_call_count = min(MAX_CALLS_PER_STEP, MAX_CALL_VALUES_PER_STEP // plans[0].problem.dim)
    if call_count > max_call_count:
        reason = _(
            "A single step needs {count:,} calls of the function; the maximum is {limit:,}. "
            "Use fewer runs or smaller batches."
        )
        raise InputError(reason.format(count=call_count, limit=max_call_count), ("runs",))


def _check_resource_limits(plans: Sequence[SimulationPlan]) -> None:
    value_count = sum(plan.state_value_count for plan in plans)
    if value_count > MAX_STATE_VALUES:
        reason = _(
            "The runs need {count:,} values in memory; the maximum is {limit:,}. Use fewer runs."
        )
        raise InputError(reason.format(count=value_count, limit=MAX_STATE_VALUES), ("runs",))
    if plans[0].calls_python:
        _check_call_count(plans)
    step_cost = sum(plan.cost_per_step for plan in plans)
    if step_cost > MAX_STEP_COST:
        reason = _(
            "A single step needs {count:,.0f} operations; the maximum is {limit:,.0f}. "
            "Use fewer runs or smaller batches."
        )
        raise InputError(reason.format(count=step_cost, limit=MAX_STEP_COST), ("runs",))
