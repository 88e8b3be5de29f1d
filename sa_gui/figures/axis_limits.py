"""Selects the points that the axes cover, so that a divergence does not dominate their range."""

import math

import numpy as np
from numpy.typing import NDArray

from sa_core.engine.results.series import Trajectory
from sa_core.engine.results.snapshot import DIVERGENCE_DISTANCE_RATIO, MethodSnapshot, Snapshot

# A value below this fraction of the operands' magnitude is rounding error and counts as zero.
RELATIVE_ZERO_TOLERANCE = 64 * float(np.finfo(float).eps)
_OUTLIER_DISTANCE_RATIO = 10


def select_in_range_points(
    snapshot: Snapshot, divergence_factor: float = 0
) -> list[tuple[Trajectory, NDArray[np.bool_]]]:
    """Return each visible method's trajectory with a mask of the points that the axes cover.

    A diverging method is limited by `compute_distance_limit`, so that it does not dominate the
    axis range. If the problem has no distance, the limit is relative to the first two iterates.

    Returns:
        Pairs of a trajectory and a boolean mask of shape (point_count,).
    """
    if not snapshot.experiment.plans[0].has_distance:
        return [
            (method.trail, _compute_near_start_mask(method))
            for method in snapshot.visible_methods.values()
        ]
    limit = compute_distance_limit(snapshot, divergence_factor)
    return [
        (method.trail, method.trail.distance <= (limit if method.is_diverging else np.inf))
        for method in snapshot.visible_methods.values()
    ]


def select_in_range_iterates(snapshot: Snapshot) -> list[tuple[Trajectory, NDArray[np.bool_]]]:
    """Return each visible trajectory with a mask of the points that a linear axis covers.

    The masks of `select_in_range_points` are further restricted to exclude the early steps of a
    divergence, which dominate a linear axis before `is_diverging` is true. A method is restricted
    if its maximum distance exceeds `_OUTLIER_DISTANCE_RATIO` times the smallest maximum distance of
    any visible method.
    """
    selections = select_in_range_points(snapshot, 2)
    max_distances = [float(trajectory.distance.max()) for trajectory, _mask in selections]
    smallest_max_distance = min(filter(math.isfinite, max_distances), default=0)
    # Without an initial distance, the methods' distances differ only by their noise.
    if not (smallest_max_distance and snapshot.methods[0].trail.distance[0] > 0):
        return selections
    cutoff = _OUTLIER_DISTANCE_RATIO * smallest_max_distance
    limit = 2 * max(distance for distance in max_distances if distance <= cutoff)
    return [(trajectory, mask & (trajectory.distance <= limit)) for trajectory, mask in selections]


def _compute_near_start_mask(method: MethodSnapshot) -> NDArray[np.bool_]:
    magnitudes = np.abs(method.trail.w).max(axis=1)
    max_ratio = DIVERGENCE_DISTANCE_RATIO if method.is_diverging else DIVERGENCE_DISTANCE_RATIO**2
    return np.asarray(magnitudes / max_ratio <= (magnitudes[:2].max() or np.inf))


def compute_distance_limit(snapshot: Snapshot, divergence_factor: float) -> float:
    """Return the largest distance of a diverging method that the axes cover.

    This is `divergence_factor` times the maximum distance of the non-diverging methods or, if
    there are none, `DIVERGENCE_DISTANCE_RATIO` times the initial distance.
    """
    stable_max_distances = [
        float(method.trail.distance.max())
        for method in snapshot.visible_methods.values()
        if not method.is_diverging
    ]
    return (
        max(stable_max_distances) * divergence_factor
        if stable_max_distances
        else DIVERGENCE_DISTANCE_RATIO * float(snapshot.methods[0].trail.distance[0] or 1)
    )
