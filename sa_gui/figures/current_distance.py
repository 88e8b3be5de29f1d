"""The current distance of each estimate, as text."""

import math

import numpy as np

from sa_core.common.i18n import _
from sa_core.common.number_format import format_number
from sa_core.engine.results.snapshot import DIVERGENCE_DISTANCE_RATIO, EstimateSnapshot, Snapshot
from sa_gui.figures.axis_limits import RELATIVE_ZERO_TOLERANCE
from sa_gui.figures.estimates import list_visible_estimates
from sa_gui.rendering.figure import create_legend_entry
from sa_gui.rendering.legend import LegendEntry


def compute_zero_threshold(snapshot: Snapshot) -> float:
    """Return the largest distance that counts as rounding error.

    It scales with the optimum and the initial iterate. The latter's contribution is capped, so
    that a very distant start does not hide real distances.
    """
    optima = [method.optimum for method in snapshot.methods]
    optimum_magnitude = max((float(np.abs(w).max()) for w in optima if w is not None), default=0)
    start_magnitude = min(
        float(np.abs(snapshot.methods[0].trail.w[0]).max()),
        DIVERGENCE_DISTANCE_RATIO * max(optimum_magnitude, 1),
    )
    return RELATIVE_ZERO_TOLERANCE * max(optimum_magnitude, start_magnitude)


def format_current_distance(estimate: EstimateSnapshot, zero_threshold: float) -> str:
    """Format the distance of a single run, or the RMS distance of an ensemble.

    One diverged run makes the RMS infinite, so the median of all runs then replaces it.
    """
    ensemble = estimate.ensemble
    if not ensemble:
        template = "{distance}"
        distance = math.inf if estimate.diverged_run_count else estimate.distance
    elif estimate.diverged_run_count:
        template, distance = _("median {distance}"), float(ensemble.median_of_all[-1])
    else:
        template, distance = _("RMS {distance}"), float(ensemble.rms[-1])
    if not math.isfinite(distance):
        return _("diverged")
    return template.format(distance=format_number(0 if distance <= zero_threshold else distance))


def build_distance_readout(snapshot: Snapshot) -> list[LegendEntry]:
    """Build a heading and one entry per visible estimate, or [] if there is no distance."""
    if not (snapshot.experiment.plans[0].has_distance and snapshot.visible_methods):
        return []
    zero_threshold = compute_zero_threshold(snapshot)
    return [
        create_legend_entry("", _("Distance:")),
        *(
            LegendEntry(
                "●",
                f"{name}: {format_current_distance(estimate, zero_threshold)}",
                color,
                has_changing_number=True,
            )
            for _method, estimate, name, color in list_visible_estimates(snapshot)
        ),
    ]
