"""Clipping and resampling of polylines."""

import numpy as np

from sa_core.common.array_types import FloatArray

_BOUNDARY_TOLERANCE = 1e-12  # a line along the boundary counts as inside


def resample_polyline(
    points: FloatArray, size: tuple[float, float], spacing: float, max_count: int
) -> FloatArray:
    """Clip a polyline to the box from (0, 0) to `size`, and subdivide its segments.

    Args:
        points: Shape (point_count, 2).
        size: Width and height of the box.
        spacing: Maximum distance between output points.
        max_count: Approximate limit on added points; `spacing` grows to meet it.

    Returns:
        Shape (output_count, 2). A row of NaN ends each connected part.
    """
    with np.errstate(all="ignore"):
        start, delta = points[:-1], np.diff(points, axis=0)
        crossings = (
            (-_BOUNDARY_TOLERANCE - start) / delta,
            (np.array(size) + _BOUNDARY_TOLERANCE - start) / delta,
        )
        t_enter = np.maximum(np.maximum(*np.minimum(*crossings).T), 0)
        t_exit = np.minimum(np.minimum(*np.maximum(*crossings).T), 1)
        is_inside = (t_enter < t_exit) & np.isfinite(delta[:, 0] + delta[:, 1])
        delta = delta[is_inside]
        start = start[is_inside] + t_enter[is_inside, None] * delta
        delta = delta * (t_exit - t_enter)[is_inside, None]
    if not len(start):
        return np.empty((0, 2))
    lengths = np.hypot(*delta.T)
    subdivision_counts = (
        np.ceil(lengths / max(spacing, lengths.sum() / max_count)).astype(int).clip(min=1)
    )
    is_part_end = np.append(
        np.abs(start[1:] - (start + delta)[:-1]).sum(axis=1) > spacing / 1000, True
    )
    # A part's last segment adds its endpoint and a NaN row.
    output_counts = subdivision_counts + 2 * is_part_end
    segment_indices = np.repeat(np.arange(len(start)), output_counts)
    fraction = (
        np.arange(len(segment_indices)) - (output_counts.cumsum() - output_counts)[segment_indices]
    ) / subdivision_counts[segment_indices]
    fraction[fraction > 1] = np.nan
    return np.asarray(
        start.take(segment_indices, axis=0)
        + fraction[:, None] * delta.take(segment_indices, axis=0)
    )
