"""Reads a table as it was read when its experiment was saved, using the saved checksum."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sa_core.common.errors import InputError
from sa_core.data.csv_reader import FileTable
from sa_core.data.parse_candidates import AmbiguousTableError

type TableReader = Callable[[dict[str, Any]], FileTable]  # takes overrides of the keys of `data`

_MAX_AMBIGUITY_COUNT = 3  # the separator, the header and the decimal separator


class ResolvedTable(NamedTuple):
    table: FileTable
    overrides: dict[str, Any]


def iterate_candidate_tables(
    read: TableReader, overrides: dict[str, Any], depth: int = 0
) -> Iterator[ResolvedTable]:
    """Yield the table of each parse candidate, the most probable first."""
    try:
        yield ResolvedTable(read(overrides), overrides)
    except AmbiguousTableError as error:
        for candidate in error.candidates if depth < _MAX_AMBIGUITY_COUNT else ():
            with suppress(InputError):
                yield from iterate_candidate_tables(
                    read, overrides | candidate.overrides, depth + 1
                )


def read_saved_table(read: TableReader, checksum: str) -> ResolvedTable:
    """Return the candidate table that has `checksum`, or else the table without overrides.

    Raises:
        InputError: No candidate has `checksum`, and parsing without overrides fails.
    """
    for resolved in iterate_candidate_tables(read, {}):
        if table := _match_checksum(resolved.table, checksum):
            return resolved._replace(table=table)
        for overrides in _list_equivalent_overrides(resolved.table):
            with suppress(InputError):
                table = _match_checksum(read(resolved.overrides | overrides), checksum)
                if table and _has_same_numbers(table, resolved.table):
                    return resolved._replace(table=table)
    return ResolvedTable(read({}), {})


def _match_checksum(table: FileTable, checksum: str) -> FileTable | None:
    """Return `table` with the column names that give `checksum`, or None if there are none."""
    if table.checksum == checksum:
        return table
    # A checksum can include the quotes around the first name of a commented header.
    first, *others = table.columns
    table = replace(table, columns=(replace(first, name=f'"{first.name}"'), *others))
    return table if table.checksum == checksum else None


def _list_equivalent_overrides(table: FileTable) -> Iterator[dict[str, Any]]:
    """Yield overrides that can change the checksum of `table` through its text alone."""
    dialect = table.dialect
    if table.footer_line_count:
        yield {"last_line": table.line_count}
    if dialect.header_lines and dialect.data_line_offset >= dialect.header_lines.stop:
        yield {"first_line": dialect.header_lines.stop}
        yield {"header_line": dialect.data_line_offset}
    if len(set(dialect.column_decimals)) > 1:
        yield from ({"decimal": decimal} for decimal in ".,")


def _has_same_numbers(first: FileTable, second: FileTable) -> bool:
    """Return whether no cell is a different number in the two tables."""
    _lines, first_rows, second_rows = np.intersect1d(
        first.line_numbers, second.line_numbers, return_indices=True
    )
    return not any(
        (np.abs(left.numeric_values[first_rows] - right.numeric_values[second_rows]) > 0).any()
        for left, right in zip(first.columns, second.columns, strict=False)
    )
