"""Downsampling of the samples and the ensemble iterates that plots draw."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sa_core.common.array_types import FloatArray
from sa_core.engine.results.snapshot import Snapshot
from sa_gui.figures.estimates import is_mostly_diverged
from sa_gui.widgets.theme import current_theme

_MAX_DRAWN_SAMPLES = 1000
_MAX_ENSEMBLE_POINTS = 3000
MAX_HIGHLIGHTED_SAMPLES = 200  # per batch
_INVERSE_GOLDEN_RATIO = 0.6180339887


def sample_ensemble_points(snapshot: Snapshot) -> list[tuple[FloatArray, str]]:
    """Return each method's color with the current iterates of a sample of its runs.

    Returns:
        Pairs of an array of shape (sample_count, dim) and a color.
    """
    max_count = _MAX_ENSEMBLE_POINTS // max(len(snapshot.visible_methods), 3)
    return [
        (downsample_evenly(method.ensemble.w, max_count), current_theme.get_method_color(index))
        for index, method in snapshot.visible_methods.items()
        if method.ensemble and not is_mostly_diverged(method)
    ]


def downsample_evenly(rows: NDArray[Any], max_count: int) -> NDArray[Any]:
    """Return at most `max_count` rows at a constant stride, starting with the first."""
    stride = math.ceil(len(rows) / max_count) or 1
    return rows[::stride]


def subsample_rows(rows: NDArray[Any]) -> NDArray[Any]:
    """Return at most `_MAX_DRAWN_SAMPLES` rows, selected by a low-discrepancy sequence.

    A constant stride could select only one class from periodically ordered data.
    """
    if len(rows) <= _MAX_DRAWN_SAMPLES:
        return rows
    fractions = np.arange(_MAX_DRAWN_SAMPLES) * _INVERSE_GOLDEN_RATIO % 1
    return rows.take((fractions * len(rows)).astype(int), axis=0)
