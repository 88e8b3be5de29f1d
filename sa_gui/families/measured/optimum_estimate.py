"""The Results tab of a measured system: its optimum estimate."""

import re

import numpy as np

from sa_core.common.i18n import _
from sa_core.engine.families.measured.session import get_measurement_session
from sa_core.engine.results.snapshot import Snapshot
from sa_core.problems.measured.problem import MeasuredProblem
from sa_gui.views.tabs.estimates_table import ResultsPanel, format_results
from sa_gui.widgets.controls import format_colored, format_muted_text
from sa_gui.widgets.theme import current_theme


@format_results.register
def _format_optimum_estimate(
    _problem: MeasuredProblem, snapshot: Snapshot, _panel: ResultsPanel
) -> str:
    session = get_measurement_session(snapshot)
    assert session
    used_count = int((~np.isnan(session.responses)).sum())
    estimate = session.optimum_estimate
    if not used_count:
        return format_muted_text(_("No estimate yet. Enter responses in the Measure tab."))
    has_interval = estimate.low is not None
    parameters_html = " &nbsp; ".join(
        format_colored(
            f"{name} {'=' if has_interval else '≈'} {text}".replace(" ", "\xa0"),
            current_theme.foreground,
            bold=has_interval,
        )
        for name, text in zip(
            session.problem.parameter_names, estimate.formatted_values, strict=True
        )
    )
    count_text = _("Measurements used: {count:,}").format(count=used_count)
    if excluded_count := len(session.responses) - used_count:
        count_text += " · " + _("excluded: {count:,}").format(count=excluded_count)
    verdict_lines = [
        format_colored(sentence, current_theme.foreground, bold=False)
        for sentence in re.split(r"(?<=[.。]) ", estimate.verdict)
    ]
    lines = (
        [f"<big>{parameters_html}</big>", *verdict_lines]
        if has_interval
        else [*verdict_lines, parameters_html]
    )
    return "<br>".join([*lines, format_muted_text(count_text)])
