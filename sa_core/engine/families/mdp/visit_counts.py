"""A text summary of the primary run's visit counts."""

import numpy as np

from sa_core.common.i18n import _
from sa_core.engine.results.snapshot import MethodSnapshot
from sa_core.problems.mdp.base import MdpProblem

_LOW_VISIT_THRESHOLD = 10
_MAX_LISTED_ENTRY_COUNT = 3


def describe_visit_counts(method: MethodSnapshot) -> list[str]:
    """Summarize the visit counts of the reachable table entries.

    Returns no lines if the problem is not an MDP, or before step 1.
    """
    problem = method.plan.problem
    if not isinstance(problem, MdpProblem) or not method.last_step:
        return []
    reachable_indices = np.flatnonzero(problem.reachable_mask)
    visit_counts = method.trail.current_record[0]["visits"][reachable_indices].astype(int)
    range_text = _(
        "Visit counts in the displayed run: {minimum:,} to {maximum:,} per value."
    ).format(minimum=visit_counts.min(), maximum=visit_counts.max())
    rare_entry_count = int((visit_counts < _LOW_VISIT_THRESHOLD).sum())
    if not rare_entry_count:
        return [range_text]
    lowest_indices = np.argsort(visit_counts, kind="stable")[
        : min(rare_entry_count, _MAX_LISTED_ENTRY_COUNT)
    ]
    labels = [
        f"{problem.get_coordinate_name(int(reachable_indices[index]))} ×{visit_counts[index]}"
        for index in lowest_indices
    ]
    template = _(
        "{rare_count:,} of {values:,} have fewer than {threshold}, and "
        "{unvisited_count:,} have none."
    )
    count_text = template.format(
        threshold=_LOW_VISIT_THRESHOLD,
        rare_count=rare_entry_count,
        values=len(visit_counts),
        unvisited_count=(visit_counts == 0).sum(),
    )
    return [
        f"{range_text} {count_text}",
        _("Least visited: {names}").format(names="; ".join(labels)),
    ]
