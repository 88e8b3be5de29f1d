"""Formats a method's last update, with numeric values, as a rich-text paragraph."""

from collections.abc import Sequence
from functools import singledispatch
from html import escape

from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.problem import Problem
from sa_core.common.i18n import _
from sa_core.common.number_format import count_distinguishing_digits, format_number, format_vector
from sa_core.engine.results import update_notation
from sa_core.engine.results.snapshot import MethodSnapshot
from sa_core.experiment.view_settings import ViewSettings
from sa_core.simulation.step_details import StepDetails
from sa_gui.widgets.controls import format_colored, format_muted_text
from sa_gui.widgets.theme import current_theme

_SUBSCRIPT_DIGITS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
DETAIL_SEPARATOR = " &nbsp;·&nbsp; "


class StepFormatter:
    """The text of the "Current step" tab. A family overrides it to use its own notation."""

    shows_gradients = True  # whether to list the noisy observation and the true value of g

    def format_equations(
        self, plans: Sequence[SimulationPlan], view: ViewSettings
    ) -> tuple[str, ...]:
        """Return the LaTeX lines of the rule that `plans` share.

        A one-line rule precedes the definitions that it uses; a longer rule follows them.
        """
        rule_lines = plans[0].rule.equations.latex_lines
        equations = update_notation.format_update_equations(plans[0])
        return (*equations[len(rule_lines) :], *rule_lines) if len(rule_lines) > 1 else equations

    def format_start(self, method: MethodSnapshot) -> list[str]:
        """Return the rich-text lines that are shown before the first step."""
        start = f"<i>w</i><sub>1</sub> = <b>{format_vector(method.w)}</b>"
        return [start, format_muted_text(_("initial iterate"))]

    def format_step(self, step: StepDetails, details: str, color: str) -> list[str]:
        """Return the rich-text lines of `step`. `details` is the formatted `list_details`."""
        if reason := step.no_update_reason:
            value = format_colored(format_vector(step.w_after), color)
            return [
                f"<i>w</i><sub>{step.k + 1}</sub> = {value}",
                format_colored(reason, current_theme.foreground, bold=False),
                details,
            ]
        return [*self.format_update(step, color), details]

    def format_update(self, step: StepDetails, color: str) -> list[str]:
        """Return the rule's assignments with the values of `step` substituted."""
        if step.direction is not None and len(step.plan.rule.equations.assignments) == 1:
            return [_format_single_assignment(step, color)]
        return format_assignment_lines(step, color)

    def list_details(self, step: StepDetails, view: ViewSettings) -> dict[str, str]:
        """Return formatted values by label, in order of decreasing importance."""
        gradients = self.list_gradients(step, view) if self.shows_gradients else {}
        quantities = gradients | self.list_extra_values(step)
        details = step.draw_descriptions | {f"{name} =": text for name, text in quantities.items()}
        subscript = str(step.k).translate(_SUBSCRIPT_DIGITS)
        return {label.replace("ₖ", subscript): text for label, text in details.items()}

    def list_extra_values(self, step: StepDetails) -> dict[str, str]:
        """Return the formatted values of `step` that have no assignment line."""
        assigned_labels = step.plan.rule.equations.assignment_labels
        return {
            name: format_vector(value, count_step_digits(step))
            for name, value in step.extra_values.items()
            if name not in assigned_labels
        }

    def list_gradients(self, step: StepDetails, view: ViewSettings) -> dict[str, str]:
        values = {}
        if "relative-error" in view.show:
            values[_("relative error")] = f"{format_number(100 * step.relative_error, 3)}%"
        if step.plan.problem.observation_label != Problem.observation_label:
            values[_("noisy observation g̃")] = format_vector(step.observation)
            values[_("true value g(wₖ)")] = format_vector(step.true_gradient)
        else:
            if not step.plan.is_noiseless:
                values[_("stochastic gradient")] = format_vector(step.observation)
            values[_("true gradient")] = format_vector(step.true_gradient)
        return values

    def format_tooltip(self, method: MethodSnapshot) -> str:
        """Return the estimate and its distance at full precision."""
        w = format_vector(method.w, 16)
        if not method.plan.has_distance:
            return f"w = {w}"
        distance = format_number(method.distance, 16)
        return _("w = {w}, distance {distance}").format(w=w, distance=distance)


@singledispatch
def get_step_formatter(problem: Problem) -> StepFormatter:
    return StepFormatter()


def format_step_row(
    method: MethodSnapshot, index: int, step: StepDetails | None, details: str
) -> str:
    """Format `step`, the last step of method `index`, or the initial iterate if it is None."""
    formatter = get_step_formatter(method.plan.problem)
    if step is None:
        return _format_method_lines(method.name, index, formatter.format_start(method))
    lines = formatter.format_step(step, details, current_theme.get_method_color(index))
    if step.failure:
        lines[-1] += f"<br>{format_colored(str(step.failure), current_theme.error_color)}"
    return _format_method_lines(method.name, index, lines)


def format_coordinate_row(
    method_name: str, method_index: int, step: StepDetails, coordinate_index: int
) -> str:
    """Format the values of `step` in the coordinate that triggered a breakpoint."""
    name = step.plan.problem.get_coordinate_name(coordinate_index)
    heading = escape(_("Breakpoint in coordinate {name}:").format(name=name))
    values = DETAIL_SEPARATOR.join(
        format_labeled_value(f"{label} =", format_number(value, 6))
        for label, value in step.get_coordinate_values(coordinate_index).items()
    )
    return _format_method_lines(method_name, method_index, [f"<b>{heading}</b> {values}"])


def _format_method_lines(name: str, index: int, lines: list[str]) -> str:
    name_html = format_colored(name, current_theme.get_method_color(index))
    text = "<br>".join(filter(None, lines))
    return f'<div style="margin-top: 4px">{name_html} &nbsp; {text}</div>'


def format_assignment_lines(step: StepDetails, color: str) -> list[str]:
    significant_digits = count_step_digits(step)
    lines = []
    *intermediate_assignments, final_assignment = step.format_assignments(significant_digits)
    for assignment, name in zip(
        intermediate_assignments, step.plan.rule.equations.assignment_labels, strict=True
    ):
        value = format_vector(assignment.value, significant_digits if assignment.name == "w" else 4)
        lines.append(
            _format_equation(
                f"<i>{escape(name)}</i>",
                assignment.expression_text,
                value,
                current_theme.foreground,
            )
        )
    left_side = f"{_format_coordinate_prefix(step)}<i>w</i><sub>{step.k + 1}</sub>"
    result = _format_equation(
        left_side,
        step.format_with_clip(final_assignment.expression_text),
        format_vector(final_assignment.value, significant_digits),
        color,
    )
    return [*lines, result]


def _format_equation(left_side: str, expression: str, value: str, color: str) -> str:
    """Return "left_side = expression = value", omitting an `expression` equal to `value`."""
    intermediate_terms = [escape(expression)] if expression != value else []
    return " = ".join([left_side, *intermediate_terms, format_colored(value, color)])


def _format_coordinate_prefix(step: StepDetails) -> str:
    return f"{escape(step.updated_coordinate_name)}: &nbsp;" if step.updated_coordinate_name else ""


def _format_single_assignment(step: StepDetails, color: str) -> str:
    k = step.k
    significant_digits = count_step_digits(step)
    direction = format_vector(() if step.direction is None else step.direction)
    if direction.startswith("−"):
        direction = f"({direction})"
    w_before_text = format_vector(step.w_before, significant_digits)
    update = f"{w_before_text} − {format_number(step.step_size)} × {direction}"
    update = escape(step.format_with_clip(update))
    result = format_colored(format_vector(step.w_after, significant_digits), color)
    left_side = f"{_format_coordinate_prefix(step)}<i>w</i><sub>{k + 1}</sub>"
    return f"{left_side} = {update} = {result}"


def count_step_digits(step: StepDetails) -> int:
    return count_distinguishing_digits(step.w_before, step.w_after)


def format_labeled_value(name: str, value: str) -> str:
    return f'<span style="white-space: nowrap">{format_muted_text(name)} {escape(value)}</span>'
