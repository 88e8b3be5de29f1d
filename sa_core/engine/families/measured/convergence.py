"""Convergence summaries of measured systems."""

from sa_core.common.i18n import _
from sa_core.engine.results.convergence_summary import describe_problem_convergence, describe_regime
from sa_core.engine.results.snapshot import MethodSnapshot
from sa_core.problems.measured.problem import MeasuredProblem
from sa_core.problems.measured.search_driven import SearchDrivenProblem


@describe_problem_convergence.register
def _describe_measured_convergence(
    problem: MeasuredProblem, method: MethodSnapshot, step_count: int
) -> str:
    if not isinstance(problem, SearchDrivenProblem):
        return describe_regime(method, step_count)
    if problem.goal == "target":
        return _(
            "The search estimates its direction and step sizes from the measurements, and stays "
            "within the range. Its step sizes stay large to identify the slope. The estimate is "
            "fitted to all measurements, and is not the last iterate."
        )
    return _(
        "The search first measures pairs of points around the iterate, and steps toward the "
        "better one. Once there are enough measurements for a fit, it spreads its probes around "
        "the fitted optimum, over the region in which the model fits."
    )
