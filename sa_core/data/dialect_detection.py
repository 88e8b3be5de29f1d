"""Detects the CSV dialect of a table from its first lines.

Each separator gives a parse candidate with its own header and preamble. Each candidate is
checked against the rules in `_list_anomalies`, and the one with the fewest anomalies is selected.
If another is as plausible, an `AmbiguousTableError` offers both.
"""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from sa_core.common.errors import InputError, shorten_text
from sa_core.common.i18n import _
from sa_core.data.cell_parser import is_number, is_text, normalize_cell, parse_cell_number
from sa_core.data.csv_dialect import SEPARATORS, CsvDialect, DialectHints
from sa_core.data.csv_footer import is_detached_phrase
from sa_core.data.csv_layout import Layout, TableSample, find_layout
from sa_core.data.csv_records import StrayQuoteError, iterate_records, remove_unbalanced_quotes
from sa_core.data.decimal_inference import (
    DecimalChoice,
    DecimalEvidence,
    describe_number,
    infer_decimals,
)
from sa_core.data.header_cells import is_column_name, is_units_line
from sa_core.data.parse_candidates import ParseCandidate, build_ambiguity_error

SAMPLE_LINE_COUNT = 500  # nonempty lines at the start of the file, and again from `first_line`
_EVIDENCE_ROW_COUNT = 120
_SNIFFER_LINE_COUNT = 30
_SNIFFER_CHARACTER_COUNT = 20_000
_MIN_REGULAR_FRACTION = 0.9


class _Anomaly(Enum):
    RAGGED_ROWS = auto()
    UNMATCHED_HEADER = auto()  # the line above the data is discarded, or has another length
    UNSPLIT_CELLS = auto()  # a text column consists of numbers and another separator
    SPLIT_NUMBERS = auto()  # the separator is part of the numbers


class _Candidate(NamedTuple):
    sample: TableSample
    layout: Layout
    anomalies: frozenset[_Anomaly]

    @property
    def separator(self) -> str:
        return self.sample.separator


def detect_dialect(lines: Sequence[str], hints: DialectHints) -> CsvDialect:
    """Detect the settings that `hints` leaves unspecified.

    The decimal separators are provisional, since any later cell can change them.

    Args:
        lines: The first lines of the file, with their line breaks.

    Raises:
        InputError: There is no numeric column, or the separator or the header is ambiguous.
    """
    lines = _mask_preamble_quotes(lines[: hints.last_line], hints)
    sample, layout, _anomalies = _select_candidate(_list_candidates(lines, hints), lines)
    if layout.ambiguity_error:
        raise layout.ambiguity_error
    if hints.header_line and not layout.header:
        reason = _("Line {line:,} is empty; expected the column names. Correct header_line.")
        raise InputError(reason.format(line=hints.header_line))

    rows = [record for record in sample.records if record.first_line >= layout.first_data_line]
    names = _list_column_names(sample, layout, lines)
    notes = [
        row
        for above, row in pairwise(rows)
        if row.first_line > sample.body[-1].first_line
        and is_detached_phrase(row, above, sample.row_length)
    ]
    numeric_rows = [r for r in rows if sample.is_data_row(r) and r not in notes] or sample.body
    column_count = len(names) or max(len(row.cells) for row in numeric_rows)
    max_cell_count = max(column_count, *(row.cell_count for row in numeric_rows))
    text_indices = {i for row in sample.body for i, cell in enumerate(row.cells) if is_text(cell)}
    evidence_by_column = {
        index: DecimalEvidence()
        for index in range(column_count)
        if index in sample.numeric_indices or index not in text_indices
    }
    for row in numeric_rows[:_EVIDENCE_ROW_COUNT]:
        for index, cell in enumerate(row.cells):
            if index in evidence_by_column and cell not in (hints.na_values or ()):
                evidence_by_column[index].add_cell(cell, row.first_line)
    header = layout.header
    start_line = header.first_line if header else layout.first_data_line
    preamble_lines = [row.last_line for row in sample.records if row.first_line < start_line]
    dialect = CsvDialect(
        separator=sample.separator,
        decimal=".",
        column_decimals=(),
        decimal_evidence=evidence_by_column,
        column_names=names,
        header_lines=range(header.first_line, header.last_line + 1) if header else range(0),
        data_line_offset=layout.first_data_line - 1,
        last_preamble_line=max(preamble_lines, default=0),
        column_count=column_count,
        max_cell_count=max_cell_count,
        numeric_indices=sample.numeric_indices,
    )
    return update_decimals(dialect, hints)[0]


def update_decimals(dialect: CsvDialect, hints: DialectHints) -> tuple[CsvDialect, DecimalChoice]:
    """Return `dialect` with the decimal separators that its evidence supports, and that choice."""
    if hints.decimal:
        choice = DecimalChoice(hints.decimal, {}, None)
    else:
        # A single column has no separator that could suggest a convention.
        separator = dialect.separator if dialect.column_count > 1 else ""
        choice = infer_decimals(dialect.decimal_evidence, separator, hints.thousands)
    decimals = tuple(choice.by_column.get(i, choice.default) for i in range(dialect.max_cell_count))
    return dialect._replace(decimal=choice.default, column_decimals=decimals), choice


def _mask_preamble_quotes(lines: Sequence[str], hints: DialectHints) -> list[str]:
    """Remove the unbalanced quotes of comments and of lines that `hints` skips."""
    start_line = hints.header_line or hints.first_line or 0
    comment_count = len(list(takewhile(lambda line: line.startswith("#"), lines)))
    masked_count = max(start_line - 1, comment_count)
    return [
        remove_unbalanced_quotes(line) if index < masked_count else line
        for index, line in enumerate(lines)
    ]


def _list_candidates(lines: list[str], hints: DialectHints) -> list[_Candidate]:
    """Return a candidate for each separator that gives a numeric column."""
    text = "".join(lines)
    separators = hints.separator or "".join(filter(text.__contains__, SEPARATORS))
    if not hints.separator:  # a separator that does not occur gives a single column
        separators += next((separator for separator in ";|\t" if separator not in text), "")
    candidates = []
    quote_errors = []
    for separator in separators:
        try:
            sample = _read_sample(lines, separator, hints)
        except StrayQuoteError as error:
            quote_errors.append(error)
            continue
        if sample.numeric_indices:
            layout = find_layout(sample)
            candidates.append(_Candidate(sample, layout, _list_anomalies(sample, layout, text)))
    if quote_errors and all(candidate.anomalies for candidate in candidates):
        raise quote_errors[0]
    if candidates:
        return candidates
    if start_line := hints.first_line or hints.header_line:
        reason = _(
            "No numeric column was found from line {line:,} on; expected at least one. Correct "
            "header_line, first_line, last_line or the separator."
        )
        raise InputError(reason.format(line=start_line))
    reason = _(
        "No numeric column was found with the separator {separator!r}; expected at least "
        "one. Set the separator that the file uses."
    )
    raise InputError(reason.format(separator=max(separators, key=text.count)))


def _read_sample(lines: list[str], separator: str, hints: DialectHints) -> TableSample:
    records = (record for record in iterate_records(lines, separator) if record.cells)
    selected_records = list(islice(records, SAMPLE_LINE_COUNT))
    if hints.first_line or hints.header_line:
        specified_records = (
            record
            for record in records
            if record.first_line >= (hints.first_line or 0)
            or record.first_line == hints.header_line
            if record.first_line >= (hints.header_line or 0)
        )
        selected_records += islice(specified_records, SAMPLE_LINE_COUNT)
    return TableSample(selected_records, separator, hints)


def _list_anomalies(sample: TableSample, layout: Layout, text: str) -> frozenset[_Anomaly]:
    rules = {
        _Anomaly.RAGGED_ROWS: _has_ragged_rows(sample),
        _Anomaly.UNMATCHED_HEADER: _has_unmatched_header(sample, layout),
        _Anomaly.UNSPLIT_CELLS: _has_unsplit_cells(sample, layout, text),
        _Anomaly.SPLIT_NUMBERS: _has_split_numbers(sample, text),
    }
    return frozenset(anomaly for anomaly, applies in rules.items() if applies)


def _has_ragged_rows(sample: TableSample) -> bool:
    rows = list(filter(sample.is_data_row, sample.body)) or sample.body
    counts = Counter(len(row.cells) if sample.separator == " " else row.cell_count for row in rows)
    return max(counts.values()) < _MIN_REGULAR_FRACTION * len(rows)


def _has_unmatched_header(sample: TableSample, layout: Layout) -> bool:
    if layout.header is None:
        above = [record for record in sample.records if record.first_line < layout.first_data_line]
        return bool(above) and not above[-1].is_comment
    header = layout.header
    rows_below = (r for r in sample.records if r.first_line > header.last_line and not r.is_comment)
    row = next(rows_below, header)
    # Between spaces, a column without a unit has no cell.
    can_be_short = sample.separator == " " and is_units_line(row.cells)
    has_names = all(map(is_column_name, row.cells)) and not can_be_short
    if has_names and row.cell_count < sample.row_length:
        return True  # `row` is the header of fewer columns
    if any(re.search(r' "[^"]+$', cell) for cell in header.cells[:-1]):
        return True  # the separator splits a quoted name
    name_count = len(sample.parse_names(layout.header))
    is_too_long = name_count > max(row.cell_count for row in sample.body)
    return is_too_long or layout.header.cell_count < sample.row_length


def _has_unsplit_cells(sample: TableSample, layout: Layout, text: str) -> bool:
    def is_unsplit(cell: str) -> bool:
        if not is_text(cell) or f'"{cell}"' in text:
            return False
        if sample.separator == "," and "   " in cell and any(map(is_number, cell.split())):
            return True  # columns that are aligned with spaces
        if cell[0] in SEPARATORS or cell[-1] in SEPARATORS:
            return True
        # Text often contains spaces, and seldom a separator that is rarer than the candidate's.
        rank = SEPARATORS.index(sample.separator)
        return any(
            (any if index < rank else all)(map(is_number, filter(None, cell.split(separator))))
            for index, separator in enumerate(SEPARATORS)
            if separator in cell
        )

    if sample.row_length == 1 and layout.header and "," in layout.header.cells[0]:
        return f'"{layout.header.cells[0]}"' not in text
    rows = [row.cells for row in sample.body[:_SNIFFER_LINE_COUNT]]
    counts = Counter(i for cells in rows for i, cell in enumerate(cells) if is_unsplit(cell))
    return 2 * max(counts.values(), default=0) > len(rows)


def _has_split_numbers(sample: TableSample, text: str) -> bool:
    separator = sample.separator
    if separator not in ", " or sample.row_length == 1:
        return False
    rows = [row.cells for row in sample.body]
    if all(is_number(separator.join(cells)) for cells in rows):
        has_fragment = any(re.match(r"0\d|\D+$", cell) for cells in rows for cell in cells[1:])
        has_prefix = any(is_text(cells[0]) for cells in rows)
        is_specified = separator in (sample.hints.decimal, sample.hints.thousands)
        return has_fragment or has_prefix or is_specified
    # With `decimal = ","`, a comma-separated file quotes its numbers.
    return separator == sample.hints.decimal and '"' not in text


def _select_candidate(candidates: list[_Candidate], lines: list[str]) -> _Candidate:
    min_count = min(len(candidate.anomalies) for candidate in candidates)
    best = [candidate for candidate in candidates if len(candidate.anomalies) == min_count]
    if all(candidate.sample.row_length == 1 for candidate in best):
        single = best[-1]
        for alternative in candidates:
            if _is_alternative_to_single_column(alternative):
                raise _build_separator_ambiguity_error([alternative, single], lines)
        return single
    multicolumn = [candidate for candidate in best if candidate.sample.row_length > 1]
    winner = _break_tie(multicolumn, lines)
    alternatives = [
        candidate
        for candidate in best
        if not _is_tie_decisive(winner, candidate)
        and _list_numbers(candidate) != _list_numbers(winner)
        and _count_data_rows(candidate) >= _count_data_rows(winner)
    ]
    if alternatives:
        raise _build_separator_ambiguity_error([winner, alternatives[-1]], lines)
    return winner


def _is_tie_decisive(winner: _Candidate, loser: _Candidate) -> bool:
    """Return whether `_break_tie` suffices to reject `loser`, which has as many anomalies."""
    if winner.anomalies != loser.anomalies:
        return False
    if winner.separator == ",":  # a doubtful header can result from splitting decimal commas
        return winner.layout.ambiguity_error is None
    # Without a header, "unit 1,5" has two cells with either separator.
    return bool(winner.layout.header) or (winner.separator, loser.separator) != (" ", ",")


def _is_alternative_to_single_column(candidate: _Candidate) -> bool:
    """Return whether a line such as "1,5" could be two cells below a title."""
    sample = candidate.sample
    return (
        sample.row_length > 1
        and _Anomaly.SPLIT_NUMBERS not in candidate.anomalies
        and sample.hints.decimal is None
        and (sample.separator == "," or _Anomaly.RAGGED_ROWS not in candidate.anomalies)
        and all(cell.lstrip("-−+").isdigit() for row in sample.body for cell in row.cells)
    )


def _break_tie(candidates: list[_Candidate], lines: list[str]) -> _Candidate:
    """Return the first of `candidates`, or the one that clevercsv detects if the first is ","."""
    if len(candidates) == 1 or candidates[0].separator != ",":
        return candidates[0]
    import clevercsv  # deferred: slow to import, and needed only for ties

    rows = candidates[0].sample.body[:_SNIFFER_LINE_COUNT]
    text = "".join(lines[rows[0].first_line - 1 : rows[-1].last_line])
    by_separator = {candidate.separator: candidate for candidate in candidates}
    dialect = clevercsv.Sniffer().detect(
        text[:_SNIFFER_CHARACTER_COUNT], list(by_separator), method="consistency"
    )
    return by_separator.get(dialect.delimiter if dialect else "", candidates[0])


def _count_data_rows(candidate: _Candidate) -> int:
    sample = candidate.sample
    return sum(sample.is_data_row(record) for record in sample.records if not record.is_comment)


def _list_numbers(candidate: _Candidate) -> list[list[str]]:
    return [candidate.sample.select_numeric_cells(row.cells) for row in candidate.sample.body]


def _build_separator_ambiguity_error(candidates: list[_Candidate], lines: list[str]) -> InputError:
    line = max(candidates[0].sample.body, key=lambda row: len(row.cells)).first_line
    parse_candidates = []
    for sample, _layout, _anomalies in candidates:
        row = next((row for row in sample.records if row.last_line >= line), sample.body[-1])
        description = _("The cells are {cells}").format(
            cells=", ".join(f'"{shorten_text(cell)}"' for cell in row.cells[:4])
        )
        overrides: dict[str, object] = {"separator": sample.separator}
        if len(row.cells) > 1 or "," not in row.cells[0] or not is_number(row.cells[0]):
            parse_candidates.append(ParseCandidate(description, overrides))
            continue
        for decimal in ",.":
            if all(parse_cell_number(normalize_cell(row.cells[0]), decimal) for row in sample.body):
                description = describe_number(row.cells[0], decimal)
                parse_candidates.append(
                    ParseCandidate(description, overrides | {"decimal": decimal})
                )
    cause = _(
        '"{text}" on line {line:,} is ambiguous: a comma or a space could be a separator, a '
        "decimal mark or part of a cell."
    )
    text = shorten_text(lines[line - 1].strip())
    return build_ambiguity_error(cause.format(text=text, line=line), *parse_candidates)


def _list_column_names(sample: TableSample, layout: Layout, lines: list[str]) -> tuple[str, ...]:
    if layout.header is None:
        return ()
    names = sample.parse_names(layout.header)
    row = sample.body[0]
    has_quoted_row_name = lines[row.first_line - 1].startswith(f'"{row.cells[0]}"')
    if len(names) == sample.row_length - 1 == layout.header.cell_count and has_quoted_row_name:
        return ("", *names)  # R's write.table quotes its row names and gives them no header cell
    # A merged header cell leaves the cells to its right empty.
    column_count = min(layout.header.cell_count, sample.row_length)
    return (*names, *[""] * (column_count - len(names)))
