"""Dummy coding of categorical columns: one indicator column per level except the baseline."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.errors import InputError
from sa_core.common.i18n import _
from sa_core.common.limits import MAX_CATEGORY_LEVELS, MAX_DATA_VALUES, MAX_DIMENSIONS
from sa_core.common.number_format import format_exact
from sa_core.data.column import Column

COLUMNS_KEY_PATH = ("data", "columns")
_MAX_NORMALIZED_TEXT_COUNT = 20 * MAX_CATEGORY_LEVELS


class CategoryEncoding(NamedTuple):
    level_names: tuple[str, ...]  # in level order; empty for a numeric column
    values: FloatArray  # each row's level index or numeric value; NaN for a missing value


def _normalize_level(text: str) -> str:
    return "".join(text.casefold().split()).removesuffix(".")


def count_levels(column: Column) -> int:
    """Count the distinct normalized texts in `column`.

    Far above `MAX_CATEGORY_LEVELS`, normalization is skipped and the result is an upper bound.
    """
    if len(column.text_codes) > _MAX_NORMALIZED_TEXT_COUNT:
        return len(column.text_codes)
    return len(set(map(_normalize_level, column.text_codes)))


def encode_levels(column: Column) -> CategoryEncoding:
    """Map each cell to a level index. Numeric levels sort before text levels.

    A text level is named by its first spelling in `column`.
    """
    numeric_mask = ~np.isnan(column.numeric_values)
    numeric_levels, numeric_indices = np.unique(
        column.numeric_values[numeric_mask], return_inverse=True
    )
    first_spellings = {_normalize_level(text): text for text in reversed(column.text_codes)}
    text_levels = sorted(first_spellings.values(), key=str.casefold)
    index_by_level = {
        _normalize_level(text): index for index, text in enumerate(text_levels, len(numeric_levels))
    }
    level_indices = np.full(len(numeric_mask), np.nan)
    if column.cell_codes is not None:
        index_by_code = [index_by_level[_normalize_level(text)] for text in column.text_codes]
        level_indices = np.array([*index_by_code, np.nan])[column.cell_codes]  # code -1 gives NaN
    level_indices[numeric_mask] = numeric_indices
    level_names = (*map(format_exact, numeric_levels.tolist()), *text_levels)
    return CategoryEncoding(level_names, level_indices)


def encode_dummy_columns(
    names: tuple[str, ...], values: FloatArray, level_names: Sequence[tuple[str, ...]]
) -> tuple[tuple[str, ...], FloatArray, list[str]]:
    """Replace each categorical column with indicator columns.

    Args:
        names: The name of each column of `values`.
        values: Shape (row_count, column_count). A categorical column holds level indices.
        level_names: The levels of each leading column; empty for a numeric one. Columns beyond
            its length, such as the target, are not encoded.

    Returns:
        The output column names, the output values, and notes that name the baseline levels.
    """
    if not (any(level_names) and len(values)):
        return names, values, []
    output_names, baseline_names = [], []
    # For each output column: its input column, and the level that it indicates, if any.
    output_sources: list[tuple[int, int | None]] = []
    for index, name in enumerate(names):
        if index >= len(level_names) or not level_names[index]:
            output_names.append(name)
            output_sources.append((index, None))
            continue
        # A level that occurs only in dropped rows would produce a column of zeros.
        used_levels = np.flatnonzero(np.bincount(values[:, index].astype(int))).tolist()
        _check_level_count(name, len(used_levels))
        baseline_name, *dummy_names = (
            f"{name} = {level_names[index][level]}" for level in used_levels
        )
        baseline_names.append(f'"{baseline_name}"')
        output_names += dummy_names
        output_sources += [(index, level) for level in used_levels[1:]]
    max_column_count = min(MAX_DIMENSIONS, MAX_DATA_VALUES // len(values))
    if len(output_sources) > max_column_count:
        reason = _(
            "Expected at most {limit:,} columns after encoding the categories, got {count:,}. "
            "Exclude a categorical column."
        )
        raise InputError(
            reason.format(limit=max_column_count, count=len(output_sources)), COLUMNS_KEY_PATH
        )
    output_values = values.take([index for index, _level in output_sources], axis=1)
    for output_index, (_index, level) in enumerate(output_sources):
        if level is not None:
            output_values[:, output_index] = output_values[:, output_index] == level
    note = _("Baseline levels of the categorical columns: {names}.")
    return tuple(output_names), output_values, [note.format(names=", ".join(baseline_names))]


def _check_level_count(column_name: str, level_count: int) -> None:
    if not 2 <= level_count <= MAX_CATEGORY_LEVELS:
        reason = _(
            'Expected 2 to {limit} levels in the categorical column "{name}", got {count:,}. '
            "Exclude the column."
        )
        raise InputError(
            reason.format(name=column_name, count=level_count, limit=MAX_CATEGORY_LEVELS),
            COLUMNS_KEY_PATH,
        )
