"""Converts NumPy values in a config to the built-in types that validation expects."""

from collections.abc import Mapping
from typing import Any

from sa_core.common.limits import MAX_DATA_VALUES

_TABLE_KEYS = ("data", "frame")  # a data source converts the arrays under these keys itself


def convert_to_builtin(value: Any) -> Any:
    """Return `value` with arrays as lists and NumPy scalars as Python scalars, at any depth."""
    if type(value) in (float, int, str):
        return value
    if type(value) in (list, tuple):
        return type(value)(map(convert_to_builtin, value))
    if isinstance(value, Mapping):
        return {
            key: item
            if str(key).lower() in _TABLE_KEYS and not isinstance(item, Mapping)
            else convert_to_builtin(item)
            for key, item in value.items()
        }
    is_array_or_scalar = hasattr(type(value), "tolist")  # includes a pandas Series or Index
    # An oversized array is left for its setting's validator to reject, without a copy.
    return (
        value.tolist()
        if is_array_or_scalar and getattr(value, "size", 0) <= MAX_DATA_VALUES
        else value
    )
