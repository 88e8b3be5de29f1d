"""Removal of roundoff from values that are displayed."""

import numpy as np
from numpy.typing import ArrayLike

from sa_core.common.array_types import FloatArray

# Relative errors: of one update, and of operands that are results of many updates.
OPERATION_TOLERANCE = 2 * float(np.finfo(float).eps)
ACCUMULATED_TOLERANCE = 1e-14


def remove_roundoff(
    result: ArrayLike, operand: ArrayLike, tolerance: float = ACCUMULATED_TOLERANCE
) -> FloatArray:
    """Return `result`, with 0 where its magnitude is at most `tolerance` * |`operand`|.

    `result` is a sum or difference that has `operand` as a term. Elements with a non-finite
    `operand` are returned unchanged.
    """
    values: FloatArray = np.asarray(result, float)
    magnitudes: FloatArray = np.abs(np.asarray(operand, float))
    is_roundoff = np.logical_and(np.abs(values) <= tolerance * magnitudes, np.isfinite(magnitudes))
    return np.asarray(np.where(is_roundoff, 0.0, values))
