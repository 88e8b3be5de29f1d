"""How the generic views present a measured system, which cannot be rerun and has an unknown g."""

from sa_core.common.i18n import _
from sa_core.engine.families.measured.session import get_measurement_session
from sa_core.engine.results.snapshot import Snapshot
from sa_core.problems.measured.problem import MeasuredProblem
from sa_core.problems.measured.search_driven import SearchDrivenProblem
from sa_gui.models.presentation import Presentation, get_presentation, precompute_results
from sa_gui.views.tabs.conditions import ConditionsFormatter, get_conditions_formatter
from sa_gui.views.tabs.step_format import StepFormatter, get_step_formatter


class MeasuredStepFormatter(StepFormatter):
    shows_gradients = False


class MeasuredConditionsFormatter(ConditionsFormatter):
    def get_pending_text(self) -> str:
        return _("Analyzing the measurements…")

    def get_fixes_heading(self, *, has_fixes: bool) -> str:
        return _("Suggested by the measurements, and not tested:") if has_fixes else ""


get_step_formatter.register(MeasuredProblem, lambda _problem: MeasuredStepFormatter())
get_conditions_formatter.register(MeasuredProblem, lambda _problem: MeasuredConditionsFormatter())


@get_presentation.register
def _build_measured_presentation(problem: MeasuredProblem) -> Presentation:
    return Presentation(
        excluded_tabs=("iterates", "spread", "sweep"),
        allows_multiple_methods=False,
        allows_replications=False,
        allows_rule_editing=not isinstance(problem, SearchDrivenProblem),
        has_sample_axis=False,
    )


@precompute_results.register
def _precompute_optimum_estimate(_problem: MeasuredProblem, snapshot: Snapshot) -> None:
    session = get_measurement_session(snapshot)
    _cached = session and session.optimum_estimate
