"""Formatting of the incremental mean update, w − (1/k)(w − x), which does not refer to g."""

from collections.abc import Sequence
from html import escape

from sa_core.algorithm.plan import SimulationPlan
from sa_core.common.i18n import _
from sa_core.common.number_format import format_number, format_vector
from sa_core.engine.families.mean import is_incremental_mean_update
from sa_core.experiment.view_settings import ViewSettings
from sa_core.problems.mean import SAMPLE_MEAN_LABEL, MeanProblem
from sa_core.simulation.step_details import StepDetails
from sa_gui.views.tabs.step_format import StepFormatter, count_step_digits, get_step_formatter
from sa_gui.widgets.controls import format_colored


class MeanStepFormatter(StepFormatter):
    """Omits g when `view.picture` is "iterates", which introduces the mean before g is defined."""

    def format_equations(
        self, plans: Sequence[SimulationPlan], view: ViewSettings
    ) -> tuple[str, ...]:
        if all(map(is_incremental_mean_update, plans)):
            return format_mean_update_latex(plans, include_g=view.picture != "iterates")
        return super().format_equations(plans, view)

    def format_update(self, step: StepDetails, color: str) -> list[str]:
        if is_incremental_mean_update(step.plan):
            return [format_mean_update(step, count_step_digits(step), color)]
        return super().format_update(step, color)

    def list_extra_values(self, step: StepDetails) -> dict[str, str]:
        values = super().list_extra_values(step)
        if step.plan.batch_size > 1 and (text := values.pop(_(SAMPLE_MEAN_LABEL), "")):
            values[_("mean of all samples drawn")] = text
        return values

    def list_gradients(self, step: StepDetails, view: ViewSettings) -> dict[str, str]:
        if view.picture == "iterates" and is_incremental_mean_update(step.plan):
            return {}
        return super().list_gradients(step, view)


get_step_formatter.register(MeanProblem, lambda _problem: MeanStepFormatter())


def format_mean_update_latex(plans: Sequence[SimulationPlan], include_g: bool) -> tuple[str, ...]:
    """Return the LaTeX equations of `plans`, which share one equation block."""
    x = r"\bar x_k" if any(plan.batch_size > 1 for plan in plans) else "x_k"
    step_sizes = dict.fromkeys(
        r"\frac{1}{k}" if _has_harmonic_schedule(plan) else "a_k" for plan in plans
    )
    if include_g and len(step_sizes) > 1:
        step_sizes = {"a_k": None}
    updates = tuple(rf"w_{{k+1}} = w_k - {step_size}\,(w_k - {x})" for step_size in step_sizes)
    return (*updates, rf"\tilde g(w_k) = w_k - {x}") if include_g else updates


def format_mean_update(step: StepDetails, digits: int, color: str) -> str:
    problem = step.plan.problem
    assert isinstance(problem, MeanProblem)
    w = format_vector(step.w_before, digits)
    x = format_vector(problem.compute_batch_mean(step.plan, step.record, step.draws), digits)
    subtrahend = f"({x})" if x.startswith("−") else x
    step_size = (
        f"(1/{step.k})" if _has_harmonic_schedule(step.plan) else format_number(step.step_size)
    )
    update = f"{w} − {step_size} × ({w} − {subtrahend})"
    update = step.format_with_clip(update)
    result = format_colored(format_vector(step.w_after, digits), color)
    return f"<i>w</i><sub>{step.k + 1}</sub> = {escape(update)} = {result}"


def _has_harmonic_schedule(plan: SimulationPlan) -> bool:
    return str(plan.schedule) == "1/k"
