"""A text summary of a method's asymptotic behavior."""

import math
from collections.abc import Sequence
from functools import singledispatch

from sa_core.algorithm.problem import Problem
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_number, round_significant
from sa_core.engine.results.snapshot import MethodSnapshot
from sa_core.theory.convergence import ConvergenceAnalysis, ConvergenceRegime, classify_convergence

_LATE_START_RATIO = 2  # a regime that starts after this multiple of the step count gets a note
_MAX_DECIMAL_FACTOR = 0.999  # a larger contraction factor is formatted as 1 − x
_STALL_TEMPLATE = N_("Σaₖ < ∞, so the iterates can stall before they reach the optimum.")
_NOISE_FLOOR_TEMPLATE = N_(
    "With a constant step size, the RMS distance levels off at {floor}, the noise floor."
)
DIVERGED_RUN_MESSAGE = N_(
    "The theoretical rate assumes that a run stays near the optimum, and this one did not."
)
REGIME_TEMPLATES = {
    ConvergenceRegime.FINITE_HORIZON: [
        N_("This schedule ends with the run, with Σaₖ = {total}."),
        N_("The theorem assumes an infinite schedule, so compare the final distance."),
    ],
    ConvergenceRegime.ASYMPTOTIC_CONTRACTION: [
        N_("With no noise, each step asymptotically multiplies the error by {factor}.")
    ],
    ConvergenceRegime.UNSUPPORTED_RULE: [N_("No convergence rate is known for this update rule.")],
    ConvergenceRegime.NOISE_VIOLATION: [
        N_("With this noise, the iterates need not converge to the optimum.")
    ],
    ConvergenceRegime.OPTIMUM_OUT_OF_BOUNDS: [
        N_("The optimum lies outside the bounds, so no run can reach it.")
    ],
    ConvergenceRegime.MOVING_OPTIMUM: [
        N_(
            "The optimum moves: with a decaying step size the tracking error grows, and with a "
            "constant one it can stay bounded."
        )
    ],
    ConvergenceRegime.NOT_INCREASING: [
        N_("The slope of g is not positive at the optimum, so no rate is guaranteed.")
    ],
    ConvergenceRegime.SUMMABLE_STEPS: [_STALL_TEMPLATE],
    ConvergenceRegime.SUMMABLE_STEPS_KNOWN_RESIDUAL: [
        _STALL_TEMPLATE,
        N_("{percentage}% of the initial error remains in the limit."),
    ],
    ConvergenceRegime.UNKNOWN: [N_("No rate is known for this case.")],
    ConvergenceRegime.DEPENDENT_SAMPLES: [N_("No rate is known for samples that are not i.i.d.")],
    ConvergenceRegime.LIMIT_CYCLE: [
        N_(
            "With a constant step size the iterates do not converge: they keep oscillating around"
            " the optimum."
        )
    ],
    ConvergenceRegime.OVERSHOOT: [
        N_(
            "Step size × slope = {product} is not below 2: every step "
            "overshoots, and the error does not shrink."
        )
    ],
    ConvergenceRegime.UNSTABLE: [
        N_("The mean squared distance diverges for step sizes of {limit} and above.")
    ],
    ConvergenceRegime.NOISE_FLOOR: [_NOISE_FLOOR_TEMPLATE],
    ConvergenceRegime.HEAVY_TAILED_NOISE_FLOOR: [
        _NOISE_FLOOR_TEMPLATE,
        N_("The error is heavy-tailed, so most runs stay below that level."),
    ],
    ConvergenceRegime.NONSTATIONARY: [
        N_("A trial of {trial_steps} steps reached no steady state.")
    ],
    ConvergenceRegime.DIVERGING: [
        N_("In a trial {percentage}% of the runs diverged, so no rate is guaranteed.")
    ],
    ConvergenceRegime.MULTIPLE_LIMITS: [
        N_("Runs converge to different optima, so no single rate holds.")
    ],
    ConvergenceRegime.OUTSIDE_LINEAR_REGION: [
        N_(
            "After a trial of {trial_steps} steps, runs were still outside the region where g "
            "is nearly linear, so no rate is guaranteed."
        )
    ],
    ConvergenceRegime.PIECEWISE_CONSTANT: [
        N_("Near the optimum g is piecewise constant, so no rate is known.")
    ],
    ConvergenceRegime.REFERENCE_OFFSET: [
        N_(
            "The iterates converge to the optimum, so the distance to the reference tends to "
            "{floor}."
        )
    ],
    ConvergenceRegime.EXACT_CONVERGENCE: [
        N_("With no noise, the error vanishes to within rounding.")
    ],
    ConvergenceRegime.CONTRACTION: [
        N_("With no noise, each step multiplies the error by {factor}.")
    ],
    ConvergenceRegime.SUPERPOLYNOMIAL: [
        N_("With no noise, the distance falls faster than any power of k.")
    ],
    ConvergenceRegime.SLOW_DECAY: [
        N_("The step size decays as k^−{power}: the asymptotic log-log slope is {slope}.")
    ],
    ConvergenceRegime.NOISELESS_RATE: [
        N_(
            "For aₖ ≈ c/k, c × slope = {product} and there is no noise: the asymptotic log-log "
            "slope is {slope}."
        )
    ],
    ConvergenceRegime.OPTIMAL_RATE: [
        N_(
            "For aₖ ≈ c/k, c × slope = {product} is above ½: the asymptotic log-log slope is "
            "{slope}, the optimal rate."
        )
    ],
    ConvergenceRegime.SMALL_GAIN: [
        N_(
            "For aₖ ≈ c/k, c × slope = {product} is not above ½: the asymptotic log-log slope is "
            "only {slope}."
        )
    ],
}


def describe_convergence(method: MethodSnapshot, step_count: int) -> str:
    """Summarize the asymptotic behavior of `method` in an experiment of `step_count` steps.

    The first call for a plan may run a trial simulation.
    """
    return describe_problem_convergence(method.plan.problem, method, step_count)


@singledispatch
def describe_problem_convergence(problem: Problem, method: MethodSnapshot, step_count: int) -> str:
    """Return the summary for the family of `problem`. The default is `describe_regime`."""
    return describe_regime(method, step_count)


def describe_regime(method: MethodSnapshot, step_count: int) -> str:
    """Classify the convergence regime of `method` and format its standard description."""
    analysis = classify_convergence(method.plan, step_count)
    return format_analysis(method, analysis, step_count, REGIME_TEMPLATES[analysis.regime])


def format_analysis(
    method: MethodSnapshot, analysis: ConvergenceAnalysis, step_count: int, templates: Sequence[str]
) -> str:
    """Translate `templates`, insert the values of `analysis`, and append the applicable limits."""
    is_quantitative = bool(
        analysis.noise_floor or analysis.log_log_slope or analysis.contraction_factor
    )
    if method.is_diverging and (is_quantitative or analysis.start_step):
        return _(DIVERGED_RUN_MESSAGE)
    values = _format_placeholders(analysis)
    sentences = [_(template).format(**values) for template in templates]
    if analysis.max_stable_step and analysis.regime is not ConvergenceRegime.UNSTABLE:
        sentences.append(_("Step sizes below {limit} are stable.").format(**values))
    if analysis.start_step > _LATE_START_RATIO * max(step_count, 1):
        template = _(
            "This regime begins only near step {start_step}, far beyond these {steps:,} steps."
        )
        start_text = _format_rounded_step(analysis.start_step)
        sentences.append(template.format(start_step=start_text, steps=step_count))
    if analysis.log_log_slope and analysis.end_step < math.inf:
        template = _("It lasts until near step {end_step}, when the spacing of the data dominates.")
        sentences.append(template.format(end_step=_format_rounded_step(analysis.end_step)))
    if is_quantitative and method.plan.average_from:
        sentences.append(_("This applies to the iterate, not its average."))
    return " ".join(sentences)


def _format_rounded_step(step: float) -> str:
    """Format `step` with two significant digits."""
    return format_number(round_significant(step))


def _format_placeholders(analysis: ConvergenceAnalysis) -> dict[str, str]:
    """Return the text for each placeholder of `REGIME_TEMPLATES`."""
    values_and_digits = {
        "floor": (analysis.noise_floor, 3),
        "product": (analysis.gain_slope_product, 3),
        "limit": (analysis.max_stable_step, 3),
        "total": (analysis.step_size_sum, 3),
        "power": (analysis.decay_power, 6),
        "slope": (analysis.log_log_slope, 2),
        "percentage": (analysis.failure_percentage, 2),
    }
    texts = {
        name: format_number(value or 0, digit_count)
        for name, (value, digit_count) in values_and_digits.items()
    }
    if analysis.failure_percentage == 100:
        texts["percentage"] = "100"
    factor = analysis.contraction_factor or 0
    # 0.999999 must not be rounded to 1.
    texts["factor"] = (
        f"1 − {format_number(1 - factor, 3)}"
        if factor > _MAX_DECIMAL_FACTOR
        else format_number(factor, 3)
    )
    return texts | {"trial_steps": f"{analysis.trial_step_count or 0:,}"}
