"""Builds a `Dataset` from a table that has named columns, text and missing values."""

from abc import abstractmethod
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from sa_core.common.array_types import FloatArray, IntArray
from sa_core.common.errors import InputError, KeyPath, shorten_text
from sa_core.common.i18n import _
from sa_core.common.limits import MAX_CATEGORY_LEVELS
from sa_core.common.number_format import format_exact
from sa_core.data.base import Dataset, DataSource, check_class_count, resolve_column_index
from sa_core.data.categories import (
    COLUMNS_KEY_PATH,
    CategoryEncoding,
    encode_dummy_columns,
    encode_levels,
)
from sa_core.data.cell_parser import is_spreadsheet_error
from sa_core.data.column import Column, DataTable
from sa_core.data.column_inference import find_exclusion_reason
from sa_core.data.missing_values import IncompleteColumns
from sa_core.data.sentinels import find_sentinels
from sa_core.data.summary_notes import format_line_list

_MAX_LISTED_SENTINEL_COUNT = 5
_COPY_BLOCK_ROW_COUNT = 4096
_TARGET_KEY_PATH = ("target",)


def _wrap_scalar(value: Any) -> Any:
    return value if isinstance(value, list | tuple | None) else [value]


ColumnNamesSetting = Annotated[tuple[str, ...] | None, BeforeValidator(_wrap_scalar)]


class TabularSource(DataSource):
    """A source that selects columns from a `DataTable`."""

    has_column_names = True

    columns: ColumnNamesSetting = None

    @property
    @abstractmethod
    def data_table(self) -> DataTable: ...

    def get_source_notes(self) -> list[str]:
        """Return translated notes about how the table was read."""
        return []

    @abstractmethod
    def format_summary_row_notes(self, used_lines: IntArray) -> list[str]:
        """Return translated notes about rows of totals or means, given the lines in use."""

    @abstractmethod
    def format_sentinel_fix(self, sentinels: list[float]) -> str:
        """Return a translated sentence on how to read `sentinels` as missing values."""

    def is_selected_by_default(self, column: Column, has_target: bool) -> bool:
        """Return whether `column` is used when the `columns` setting is None."""
        return column.is_selected_by_default

    def is_category(self, column: Column) -> bool:
        """Return whether `column` is categorical. Text in a mostly numeric column is an error."""
        return bool(column.text_codes) and not column.is_numeric

    def select_dataset(self, target: str | None) -> Dataset:
        target_column = None if target is None else self.get_column(target, _TARGET_KEY_PATH)
        if self.columns is None:
            selected_columns = [
                column
                for column in self.data_table.columns
                if self.is_selected_by_default(column, has_target=target is not None)
            ]
        else:
            selected_columns = [self.get_column(name, COLUMNS_KEY_PATH) for name in self.columns]
        features = [column for column in selected_columns if column is not target_column]
        if not features:
            reason = _("Expected at least one feature column, got none. Select a numeric column.")
            raise InputError(reason, COLUMNS_KEY_PATH)
        return self._build_dataset(features, target_column)

    def get_column(self, name: str, key_path: KeyPath) -> Column:
        """Return the column that `name` identifies, or raise an `InputError` at `key_path`."""
        columns = self.data_table.columns
        return columns[resolve_column_index([column.name for column in columns], name, key_path)]

    def _build_dataset(self, features: list[Column], target: Column | None) -> Dataset:
        table = self.data_table
        used_columns = list(features)
        encodings = [self._encode_column(column, COLUMNS_KEY_PATH) for column in features]
        feature_levels = [encoding.level_names for encoding in encodings]
        class_names: tuple[str, ...] = ()
        if target is not None:
            used_columns.append(target)
            encodings.append(self._encode_column(target, _TARGET_KEY_PATH))
            class_names = encodings[-1].level_names

        values = _stack_columns([encoding.values for encoding in encodings])
        if class_names:
            check_class_count(used_columns[-1].name, len(class_names))
        line_numbers = table.line_numbers
        source_names = tuple(column.name for column in used_columns)
        incomplete_columns = None
        if not all(column.is_all_finite for column in used_columns):
            complete_mask = ~np.isnan(values).any(axis=1)
            values = values.compress(complete_mask, axis=0)
            line_numbers = line_numbers[complete_mask]
            if not complete_mask.all():
                incomplete_columns = IncompleteColumns(
                    source_names,
                    tuple(encoding.values for encoding in encodings),
                    tuple(index for index, levels in enumerate(feature_levels) if levels),
                    has_target=target is not None,
                    first_dropped_line=int(table.line_numbers[complete_mask.argmin()]),
                )
                incomplete_columns.check_complete_rows(values)

        names, values, baseline_notes = encode_dummy_columns(source_names, values, feature_levels)
        notes = (
            _format_row_count_note(table, len(values)),
            *self.format_summary_row_notes(line_numbers),
            *self._format_sentinel_notes(used_columns),
            *baseline_notes,
            *_format_excluded_column_notes(table, source_names),
            *self.get_source_notes(),
        )
        return Dataset(
            names, values, class_names, notes, line_numbers, source_names, incomplete_columns
        )

    def _format_sentinel_notes(self, columns: list[Column]) -> list[str]:
        """Return one note that lists the probable missing-value codes in `columns`, or []."""
        matches = [
            (column, value)
            for column in columns
            if not self.is_category(column)
            for value in find_sentinels(column.numeric_values)
        ]
        if not matches:
            return []
        template = _(
            '{value} in "{name}" on line {lines} is probably a missing-value code, but is used '
            "as a number."
        )
        sentences = [
            template.format(
                value=format_exact(value),
                name=column.name,
                lines=format_line_list(
                    self.data_table.line_numbers[column.numeric_values == value].tolist()
                ),
            )
            for column, value in matches[:_MAX_LISTED_SENTINEL_COUNT]
        ]
        fix = self.format_sentinel_fix(sorted({value for _column, value in matches}))
        return [" ".join([*sentences, fix])]

    def _encode_column(self, column: Column, key_path: KeyPath) -> CategoryEncoding:
        """Validate `column` and return its level indices or numbers. Errors carry `key_path`."""
        if self.is_category(column):
            _check_no_spreadsheet_errors(column, self.data_table.line_numbers, key_path)
            return encode_levels(column)
        _check_single_unit(column, key_path)
        _check_finite_numbers(column, self.data_table.line_numbers, key_path)
        return CategoryEncoding((), column.numeric_values)


def _check_no_spreadsheet_errors(column: Column, line_numbers: IntArray, key_path: KeyPath) -> None:
    for text, code in column.text_codes.items():
        if is_spreadsheet_error(text):
            reason = _(
                'The column "{name}" has the error {text} on line {line:,}; expected a value. '
                "Correct that cell."
            )
            line = line_numbers[np.argmax(column.cell_codes == code)]
            raise InputError(reason.format(name=column.name, text=text, line=line), key_path)


def _check_single_unit(column: Column, key_path: KeyPath) -> None:
    # A number without a unit is ambiguous among percentages, but not among currency or booleans.
    has_percentages = "%" in column.unit_first_lines
    units = [unit for unit in column.unit_first_lines if unit or has_percentages]
    if len(units) > 1:
        first_line, line = (column.unit_first_lines[unit] for unit in units[:2])
        reason = _(
            'The column "{name}" has the unit "{first_unit}" on line {first:,} and "{unit}" on '
            "line {line:,}. Use a single unit, or exclude the column."
        )
        raise InputError(
            reason.format(
                name=column.name, first_unit=units[0], first=first_line, unit=units[1], line=line
            ),
            key_path,
        )


def _check_finite_numbers(column: Column, line_numbers: IntArray, key_path: KeyPath) -> None:
    """Reject text and infinities. Missing values are allowed."""
    if column.is_all_finite:
        return
    invalid_mask = np.isinf(column.numeric_values)
    if column.cell_codes is not None:
        invalid_mask |= column.cell_codes >= 0
    if invalid_mask.any():
        row_index = int(invalid_mask.argmax())
        text = shorten_text(str(column.list_first_cells(row_index + 1)[-1]))
        reason = _(
            'The column "{name}" has "{text}" on line {line:,}; expected a finite number. '
            "Correct that cell, or exclude the column."
        )
        raise InputError(
            reason.format(name=column.name, text=text, line=line_numbers[row_index]), key_path
        )


def _format_excluded_column_notes(table: DataTable, used_names: tuple[str, ...]) -> list[str]:
    """Return one note per exclusion reason, listing the columns that are not in `used_names`."""
    names_by_reason: dict[str, list[str]] = {}
    for column in table.columns:
        if column.name not in used_names:
            names_by_reason.setdefault(find_exclusion_reason(column), []).append(f'"{column.name}"')
    return [
        _(reason).format(names=", ".join(names), limit=MAX_CATEGORY_LEVELS)
        for reason, names in names_by_reason.items()
    ]


def _format_row_count_note(table: DataTable, used_count: int) -> str:
    if dropped_count := len(table.line_numbers) - used_count:
        note = _("{used:,} rows used; {dropped:,} dropped for a missing value in a used column.")
        return note.format(used=used_count, dropped=dropped_count)
    return _("{used:,} rows used; none dropped.").format(used=used_count)


def _stack_columns(columns: list[FloatArray]) -> FloatArray:
    """Compute `np.column_stack(columns)` in row blocks that fit in the CPU cache."""
    values = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(values), _COPY_BLOCK_ROW_COUNT):
        rows = slice(start, start + _COPY_BLOCK_ROW_COUNT)
        for index, column in enumerate(columns):
            values[rows, index] = column[rows]
    return values
