"""Converts an array, or a tuple `(X, y)`, to the config of a DataFrame source."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sa_core.common.errors import InputError
from sa_core.common.i18n import _
from sa_core.data.column import check_table_size


def wrap_arrays(value: Any) -> Any:
    """Convert an array, a list of rows or `(X, y)` to a `DataFrameSource` config.

    Every column is selected, and `y` is the last. Any other `value` is returned unchanged.
    """
    if isinstance(value, tuple) and len(value) == 2 and not np.isscalar(value[0]):
        frame = _join_target(_convert_to_frame(value[0], "X"), _convert_to_frame(value[1], "y"))
    elif isinstance(value, np.ndarray | list | tuple):
        frame = _convert_to_frame(value, "data")
    else:
        return value
    return {"kind": "frame", "frame": frame, "columns": [*map(str, frame.columns)]}


def _convert_to_frame(value: Any, name: str) -> Any:
    """Convert `value`, the argument `name`, to a DataFrame. Default names are x1, x2, … or y."""
    import pandas as pd  # slow to import

    if isinstance(value, Sequence) and value:  # `np.shape` copies a sequence
        check_table_size(len(value), len(value[0]) if isinstance(value[0], list | tuple) else 1)
    try:
        shape = np.shape(value)
    except ValueError:
        reason = _("Expected rows of equal length in {name}. Give all rows the same length.")
        raise InputError(reason.format(name=name)) from None
    if len(shape) not in (1, 2) or 0 in shape:
        reason = _(
            "Expected {name} to be a non-empty array of shape (rows, columns) or (rows,), got "
            "shape {shape}. Reshape it."
        )
        raise InputError(reason.format(name=name, shape=shape))
    check_table_size(shape[0], math.prod(shape[1:]))
    frame = pd.DataFrame(value).reset_index(drop=True)
    if list(frame.columns) == list(range(frame.shape[1])):
        frame.columns = ["y" if name == "y" else f"x{index + 1}" for index in frame.columns]
    return frame


def _join_target(features: Any, target: Any) -> Any:
    """Append the only column of the DataFrame `target` to `features`, matching rows by index."""
    if target.shape != (len(features), 1):
        reason = _(
            "Expected y of shape ({count},), one value per row of X, got shape {shape}. Pass "
            "arrays with matching rows."
        )
        shape = target.shape[:1] if target.shape[1] == 1 else target.shape
        raise InputError(reason.format(count=len(features), shape=shape))
    name = str(target.columns[0])
    while name in features.columns:
        name += "_"
    features[name] = target.iloc[:, 0]
    return features
