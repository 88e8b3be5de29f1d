"""The form fields of a measured system."""

from dataclasses import replace

from sa_core.algorithm.rules import RULES
from sa_core.common.i18n import _
from sa_core.common.number_format import format_exact
from sa_core.experiment.editing.form_schema import (
    FieldChoice,
    FormField,
    annotate_rule_choices,
    customize_method_fields,
    customize_problem_fields,
    customize_run_fields,
    format_setting_value,
    generate_fields,
)
from sa_core.experiment.method import Method
from sa_core.problems.measured.problem import MeasuredProblem
from sa_core.problems.measured.search_driven import SearchDrivenProblem
from sa_core.problems.measured.search_space import ParameterRanges
from sa_core.problems.measured.tolerance import ParameterTolerances

_OMITTED_RUN_KEYS = {"steps", "runs", "seed", "reference"}


@format_setting_value.register
def _format_ranges(value: ParameterRanges) -> str:
    return str(value)


@format_setting_value.register
def _format_tolerances(value: ParameterTolerances) -> str:
    return "; ".join(f"{name} = {format_exact(tolerance)}" for name, tolerance in value.items())


@customize_problem_fields.register
def _customize_problem_fields(problem: MeasuredProblem, fields: list[FormField]) -> list[FormField]:
    omitted_keys = {"response"} if isinstance(problem, SearchDrivenProblem) else set()
    if problem.goal != "target":
        omitted_keys |= {"target", "yes_no"}
    if not (problem.yes_no and problem.goal == "target"):
        omitted_keys |= {"guess_rate", "lapse_rate"}
    return [field for field in fields if field.path[-1] not in omitted_keys]


@customize_run_fields.register
def _customize_run_fields(problem: MeasuredProblem, fields: list[FormField]) -> list[FormField]:
    return [
        _customize_search_start(field)
        if isinstance(problem, SearchDrivenProblem) and field.path == ("start",)
        else field
        for field in fields
        if field.path[0] not in _OMITTED_RUN_KEYS
    ]


def _customize_search_start(field: FormField) -> FormField:
    """Return `field`, empty for the default start, which selects the range's midpoint."""
    value = None if field.value == (0.0,) else field.value
    return replace(field, value=value, placeholder=_("the middle"))


@customize_method_fields.register
def _customize_method_fields(
    problem: MeasuredProblem, fields: list[FormField], method: Method, index: int
) -> list[FormField]:
    if isinstance(problem, SearchDrivenProblem):
        return _build_search_fields(problem, method, index)
    if problem.range is not None:
        return [field for field in fields if field.path[2] != "bounds"]
    return fields


def _build_search_fields(
    problem: SearchDrivenProblem, method: Method, index: int
) -> list[FormField]:
    """Return the fields that apply to an adaptive search, which computes its own step sizes."""
    fields = {field.path[2:]: field for field in generate_fields(method, ("method", index))}
    name_field, rule_field = fields["name",], fields["rule",]
    bounds_fields = [fields["bounds",]] if method.bounds else []
    if problem.goal == "target":
        rule_field = replace(annotate_rule_choices(rule_field, problem), is_advanced=True)
        return [name_field, rule_field, *bounds_fields]
    is_spsa = problem.search_config.is_simultaneous
    choices = tuple(
        FieldChoice(_(RULES[kind].label), {"kind": kind}, is_selected)
        for kind, is_selected in (("spsa", is_spsa), ("kiefer-wolfowitz", not is_spsa))
    )
    return [name_field, replace(rule_field, choices=choices), *bounds_fields]
