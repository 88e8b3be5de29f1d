"""Locates the header and the first data row among the records of one candidate separator."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, islice
from typing import NamedTuple

from sa_core.common.errors import shorten_text
from sa_core.common.i18n import _
from sa_core.data.cell_parser import is_number, is_text
from sa_core.data.csv_dialect import DialectHints
from sa_core.data.csv_records import Record
from sa_core.data.header_cells import (
    is_column_name,
    is_horizontal_rule,
    is_prose,
    is_unambiguous_units_line,
    is_units_line,
    list_year_steps,
)
from sa_core.data.parse_candidates import AmbiguousTableError, ParseCandidate, build_ambiguity_error

_BODY_ROW_COUNT = 120
_MAX_YEAR_STEP = 10
_MAX_SETTING_COUNT = 30  # lines such as "Interval,10" above a table


@dataclass(frozen=True)
class TableSample:
    """The nonempty leading records of a file, split at `separator`."""

    records: list[Record]
    separator: str
    hints: DialectHints

    @cached_property
    def body(self) -> list[Record]:
        """Records that represent the data rows."""
        start_line = self.hints.first_line or (self.hints.header_line or 0) + 1
        records = [record for record in self.records if record.first_line >= start_line]
        records = list(dropwhile(lambda record: record.is_comment, records)) or records
        numeric_records = (record for record in records if any(map(is_number, record.cells)))
        records = list(islice(numeric_records, _BODY_ROW_COUNT))
        records = records[len(records) // 3 :]  # the first third can be a preamble
        row_length = _find_row_length(records) if records else 0
        while records and _is_note(records[-1], row_length):
            records.pop()
        return records

    @cached_property
    def row_length(self) -> int:
        return _find_row_length(self.body)

    @cached_property
    def numeric_indices(self) -> frozenset[int]:
        """The columns that have numbers, and no more text cells than numbers."""
        cells = [item for record in self.body for item in enumerate(record.cells)]
        number_counts = Counter(index for index, cell in cells if is_number(cell))
        text_counts = Counter(index for index, cell in cells if self._is_text(cell))
        return frozenset(i for i, count in number_counts.items() if count >= text_counts[i])

    def _is_text(self, cell: str) -> bool:
        return is_text(cell) and cell not in (self.hints.na_values or ())

    def select_numeric_cells(self, cells: list[str]) -> list[str]:
        return [cell for index, cell in enumerate(cells) if index in self.numeric_indices]

    def list_misplaced_texts(self, cells: list[str]) -> list[str]:
        """Return the text that `cells` has in numeric columns."""
        return list(filter(self._is_text, self.select_numeric_cells(cells)))

    def is_data_row(self, record: Record) -> bool:
        has_number = any(map(is_number, self.select_numeric_cells(record.cells)))
        return has_number and not self.list_misplaced_texts(record.cells)

    def parse_names(self, record: Record) -> list[str]:
        """Return the cells of `record`, without the "#" of a comment as `np.savetxt` writes it."""
        cells = record.cells
        if cells[0].startswith("# "):
            return [cells[0][2:], *cells[1:]]
        has_marker = cells[0] == "#" and self.separator == " " and len(cells) != self.row_length
        return cells[1:] if has_marker else cells


def _find_row_length(records: list[Record]) -> int:
    """Return the length of those `records` that hold the most numbers in total."""
    number_counts = Counter[int]()
    for record in records:
        number_counts[len(record.cells)] += sum(map(is_number, record.cells))
    return max(number_counts, key=lambda length: (number_counts[length], length))


def _is_note(record: Record, row_length: int) -> bool:
    has_mostly_text = sum(map(is_text, record.cells)) >= sum(map(is_number, record.cells))
    return has_mostly_text and len(record.cells) != row_length


class Layout(NamedTuple):
    header: Record | None
    first_data_line: int
    ambiguity_error: AmbiguousTableError | None = None  # set if another layout is as plausible


def find_layout(sample: TableSample) -> Layout:
    """Return the most plausible layout of `sample`, which must have a numeric column."""
    hints = sample.hints
    if hints.header_line:
        header = next((r for r in sample.records if r.first_line == hints.header_line), None)
        data_line = _skip_subheaders(sample, header, True) if header else hints.header_line + 1
        return Layout(header, hints.first_line or data_line)
    layout = _detect_layout(sample)
    if not hints.first_line:
        return layout
    if layout.header and layout.header.first_line < hints.first_line:
        return layout._replace(first_data_line=hints.first_line)
    return Layout(None, hints.first_line)


def _detect_layout(sample: TableSample) -> Layout:
    anchor_index = _find_anchor_index(sample)
    anchor, leading_records = sample.records[anchor_index], sample.records[:anchor_index]
    candidates = _list_header_candidates(sample, leading_records)
    if not candidates:
        first_row = anchor
        for record in reversed(leading_records):  # rows whose last cells are missing
            if record.is_comment or not sample.is_data_row(record):
                break
            first_row = record
        return _choose_numeric_header(sample, first_row)

    header, alternative = _select_header(sample, candidates)
    cells = sample.select_numeric_cells(header.cells)
    has_values = not header.is_comment and any(
        re.search(r"\d", cell) and not is_column_name(cell) for cell in cells
    )
    data_line = _skip_subheaders(sample, header, False)
    if sample.hints.header is False:
        return Layout(None, header.first_line if has_values else data_line)
    ambiguity_error = None
    if sample.hints.header is None and sample.hints.first_line is None:
        if has_values and list_year_steps(list(filter(is_number, cells))) is None:
            ambiguity_error = _build_header_ambiguity_error(sample, header, None, data_line)
        elif alternative or _is_prose_comment(sample, header, data_line):
            ambiguity_error = _build_header_ambiguity_error(sample, header, alternative, data_line)
        ambiguity_error = (
            _build_section_ambiguity_error(sample, header, anchor_index) or ambiguity_error
        )
    return Layout(header, data_line, ambiguity_error)


def _is_prose_comment(sample: TableSample, header: Record, data_line: int) -> bool:
    if not header.is_comment:
        return False
    records_above = sample.records[: sample.records.index(header)]
    has_marker_name = sample.separator == " " and sample.parse_names(header)[0] == "#"
    if has_marker_name and any(record.is_comment for record in records_above):
        return True  # "#" can name a column, or continue the comment
    rows_below = [
        sample.parse_names(record)
        for record in sample.records
        if header.last_line < record.first_line < data_line
    ]
    is_adjacent = all(is_horizontal_rule(cells) or is_units_line(cells) for cells in rows_below)
    return is_prose(sample.parse_names(header), is_adjacent)


def _find_anchor_index(sample: TableSample) -> int:
    """Return the index of the first complete data row below any preamble."""
    records = sample.records
    comment_count = next((i for i, record in enumerate(records) if not record.is_comment), 0)
    data_indices = [i for i in range(comment_count, len(records)) if sample.is_data_row(records[i])]
    length = sample.row_length
    complete_indices = [
        index
        for index in data_indices
        if len(records[index].cells) >= length and not _is_note(records[index], length)
    ]
    indices = complete_indices or data_indices or [records.index(sample.body[0])]
    # Settings such as "Interval,10" resemble data, but an empty line and a header follow them.
    if not _list_header_candidates(sample, records[: indices[0]]):
        for index in indices[1 : len(indices) // 2 + 1]:
            has_units = index > 2 and is_units_line(records[index - 1].cells)
            if _starts_section(sample, index - 1) or (
                has_units and _starts_section(sample, index - 2)
            ):
                return index
    return indices[0]


def _starts_section(sample: TableSample, index: int) -> bool:
    """Return whether record `index` has only names, below an empty line or other text."""
    record, above = sample.records[index], sample.records[index - 1]
    follows_break = record.first_line > above.last_line + 1 or all(map(is_column_name, above.cells))
    has_row_length = len(record.cells) == sample.row_length > 1
    return follows_break and has_row_length and all(map(is_column_name, record.cells))


def _build_section_ambiguity_error(
    sample: TableSample, header: Record, anchor_index: int
) -> AmbiguousTableError | None:
    """Ask which table to read if another starts shortly after `header`, such as below settings."""
    records = sample.records
    for index in range(anchor_index + 1, min(len(records) - 1, anchor_index + _MAX_SETTING_COUNT)):
        record = records[index]
        is_second_header = _starts_section(sample, index) and record.cells != header.cells
        if is_second_header and any(map(sample.is_data_row, records[index + 1 : index + 3])):
            last_line = max(r.last_line for r in records[:index] if sample.is_data_row(r))
            description = _("Line {line:,} holds the column names")
            cause = _('Line {line:,} has "{text}", which could be a column name or data.')
            text = shorten_text(sample.list_misplaced_texts(record.cells)[0])
            return build_ambiguity_error(
                cause.format(line=record.first_line, text=text),
                ParseCandidate(
                    description.format(line=record.first_line), {"header_line": record.first_line}
                ),
                ParseCandidate(
                    description.format(line=header.first_line),
                    {"header_line": header.first_line, "last_line": last_line},
                ),
            )
    return None


def _list_header_candidates(sample: TableSample, records: list[Record]) -> list[Record]:
    """Return those of `records` that span the table and have text above a numeric column."""
    length = sample.row_length
    candidates = []
    comments = []
    for record in records:
        names = sample.parse_names(record)
        if not sample.list_misplaced_texts(names) or is_horizontal_rule(names):
            continue
        if record.is_comment and (names != record.cells or record is not records[-1]):
            if len(names) == length and names != record.cells:
                comments.append(record)
        elif len(names) >= max(length - 1, min(length, 2)):
            candidates.append(record)
    if candidates or comments or not records:
        return candidates or comments
    # A merged header cell leaves the cells to its right empty.
    last = records[-1]
    is_merged = last.cell_count >= length and sum(map(is_column_name, last.cells)) > 1
    is_long_row = len(last.cells) > length and sample.is_data_row(last)
    return [last] if is_merged and not (last.is_comment or is_long_row) else []


def _select_header(sample: TableSample, candidates: list[Record]) -> tuple[Record, Record | None]:
    """Return the candidate with the most names, and the line above it if that is as plausible.

    Of several such candidates, one above a line of units is preferred, and then the last.
    """

    def count_names(record: Record) -> int:
        cells = sample.select_numeric_cells(sample.parse_names(record))
        return sum(map(is_column_name, cells))

    header = max(reversed(candidates), key=count_names)
    by_last_line = {record.last_line: record for record in candidates}
    for record in reversed(candidates):
        above = by_last_line.get(record.first_line - 1)
        if (
            above
            and is_unambiguous_units_line(sample.select_numeric_cells(sample.parse_names(record)))
            and count_names(above) == count_names(header)
        ):
            return above, None
    above = by_last_line.get(header.first_line - 1)
    is_tied = above and not header.is_comment and count_names(above) >= count_names(header)
    return header, above if is_tied else None


def _skip_subheaders(sample: TableSample, header: Record, is_specified: bool) -> int:
    """Return the first line below `header` and its units, rules, comments and further labels."""
    line = header.last_line + 1
    accepts_labels = is_specified or header.is_comment
    for record in sample.records[sample.records.index(header) + 1 :]:
        cells = sample.select_numeric_cells(record.cells)
        texts = sample.list_misplaced_texts(record.cells)
        has_number = any(map(is_number, cells))
        if not has_number and is_units_line(texts):
            accepts_labels = True
        elif not (
            is_horizontal_rule(record.cells)
            or (record.is_comment and not sample.is_data_row(record))
            or (accepts_labels and not has_number and any(map(is_column_name, texts)))
        ):
            break
        line = record.last_line + 1
    return line


def _choose_numeric_header(sample: TableSample, row: Record) -> Layout:
    """Decide whether the first `row`, which has no text above the numbers, is a header."""
    as_header = Layout(row, _skip_subheaders(sample, row, False))
    as_data = Layout(None, row.first_line)
    if sample.hints.header is not None:
        return as_header if sample.hints.header else as_data
    cells = sample.select_numeric_cells(row.cells)
    steps = list_year_steps(cells)
    rows_below = [sample.select_numeric_cells(r.cells) for r in sample.body if r is not row]
    year_row_count = sum(list_year_steps(below) is not None for below in rows_below)
    if steps is None or 2 * year_row_count >= len(rows_below) or len(row.cells) == 1:
        return as_data
    has_years_below = any(list_year_steps([cell]) == [] for below in rows_below for cell in below)
    is_regular = bool(steps) and max(steps) <= _MAX_YEAR_STEP
    if (is_regular and len(steps) > 1) or (not has_years_below and (is_regular or len(steps) > 1)):
        return as_header
    if has_years_below and not is_regular:
        return as_data
    ambiguity_error = _build_header_ambiguity_error(sample, row, None, as_header.first_data_line)
    candidates = ambiguity_error.candidates[::-1]  # the more probable candidate is first
    return as_data._replace(
        ambiguity_error=AmbiguousTableError(ambiguity_error.reason, candidates=candidates)
    )


def _build_header_ambiguity_error(
    sample: TableSample, header: Record, alternative: Record | None, data_line: int
) -> AmbiguousTableError:
    """Return the error for a `header` that may also be data, or labels below `alternative`."""
    line = header.first_line
    names_text = _("Line {line:,} holds the column names")
    texts = sample.list_misplaced_texts(header.cells)
    candidates = [ParseCandidate(names_text.format(line=line), {"header_line": line})]
    if alternative:
        overrides: dict[str, object] = {
            "header_line": alternative.first_line,
            "first_line": data_line,
        }
        candidates.append(ParseCandidate(names_text.format(line=alternative.first_line), overrides))
    elif texts:
        description = _("Line {line:,} is skipped").format(line=line)
        candidates.append(ParseCandidate(description, {"header": False, "first_line": data_line}))
    else:
        candidates.append(
            ParseCandidate(_("Line {line:,} is data").format(line=line), {"header": False})
        )
    cause = _('Line {line:,} has "{text}", which could be a column name or data.')
    text = shorten_text((texts or sample.select_numeric_cells(header.cells))[0])
    return build_ambiguity_error(cause.format(line=line, text=text), *candidates)
