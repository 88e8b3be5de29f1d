"""Decides from a column's own cells whether "." and "," are decimal or thousands separators."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sa_core.common.i18n import _
from sa_core.data.cell_parser import normalize_cell, parse_cell_number
from sa_core.data.parse_candidates import AmbiguousTableError, ParseCandidate, build_ambiguity_error

_OTHER_MARK = {".": ",", ",": "."}
_POINT_CURRENCIES = ("$", "£", "¥")  # conventionally written with a decimal point
_MIN_ROUND_CELL_COUNT = 3


class AmbiguousCell(NamedTuple):
    """A cell such as "1.200", which is a number with either decimal separator."""

    line: int
    text: str
    mark: str
    unit: str


@dataclass
class DecimalEvidence:
    """What the cells of one column show about its decimal separator."""

    votes: Counter[str] = field(default_factory=Counter)  # cells valid with only that separator
    has_only_digit_pairs: bool = True  # each vote is like "1,2", which can also be a list
    groups_thousands: bool = False  # a vote is like "1.203,25"
    first_ambiguous: AmbiguousCell | None = None
    ambiguous_count: int = 0
    trailing_zero_count: int = 0  # among the ambiguous cells
    max_integer: float = -1  # the largest magnitude among cells without a separator

    def add_cell(self, raw_cell: str, line: int) -> None:
        cell = normalize_cell(raw_cell)
        with_point, with_comma = parse_cell_number(cell, "."), parse_cell_number(cell, ",")
        if with_point and with_point == with_comma:
            if not re.fullmatch(r"-9+", cell):  # a missing-value code has no decimals
                self.max_integer = max(self.max_integer, abs(with_point[0]))
        elif with_point and with_comma:
            mark = "." if "." in cell else ","
            ambiguous_cell = AmbiguousCell(line, cell, mark, with_point[1])
            self.first_ambiguous = self.first_ambiguous or ambiguous_cell
            self.ambiguous_count += 1
            self.trailing_zero_count += bool(re.search(r"[.,]\d\d0", cell))
        elif with_point or with_comma:
            decimal = "." if with_point else ","
            self.votes[decimal] += 1
            self.has_only_digit_pairs &= bool(re.fullmatch(r"[1-9],[1-9]", cell))
            self.groups_thousands |= _OTHER_MARK[decimal] in cell


class DecimalChoice(NamedTuple):
    default: str  # for the columns that are not in `by_column`
    by_column: dict[int, str]
    ambiguity_error: AmbiguousTableError | None  # set if another choice is as plausible


def infer_decimals(
    evidence_by_column: Mapping[int, DecimalEvidence], separator: str, thousands: str | None
) -> DecimalChoice:
    """Return each column's decimal separator. `thousands` is `data.thousands`, or None if unset."""
    columns = evidence_by_column.values()
    has_points = any(
        evidence.votes["."] or (evidence.first_ambiguous and evidence.first_ambiguous.mark == ".")
        for evidence in columns
    )
    by_column = {}
    proven_decimals = Counter[str]()
    for index, evidence in evidence_by_column.items():
        if evidence.votes and separator == "," and has_points and evidence.has_only_digit_pairs:
            by_column[index] = "."  # the cells are lists, which are text
        elif evidence.votes:
            by_column[index] = evidence.votes.most_common(1)[0][0]
            proven_decimals[by_column[index]] += 1
    grouped_decimals = {by_column[i] for i in by_column if evidence_by_column[i].groups_thousands}

    ambiguity_error = None
    for index, evidence in evidence_by_column.items():
        if evidence.votes or not (cell := evidence.first_ambiguous):
            continue
        if thousands is not None:
            decimals = _OTHER_MARK[cell.mark] if cell.mark == thousands else cell.mark
        elif grouped_decimals == set(proven_decimals) == {_OTHER_MARK[cell.mark]}:
            decimals = _OTHER_MARK[cell.mark]
        else:
            decimals = _list_plausible_decimals(evidence, cell, separator, set(proven_decimals))
        by_column[index] = decimals[0]
        if len(decimals) > 1:
            ambiguity_error = ambiguity_error or _build_ambiguity_error(
                cell, decimals, set(proven_decimals)
            )
    default = max(".,", key=list(by_column.values()).count)
    return DecimalChoice(default, by_column, ambiguity_error)


def _list_plausible_decimals(
    evidence: DecimalEvidence, cell: AmbiguousCell, separator: str, proven_decimals: set[str]
) -> str:
    """Return the plausible decimal separators of an ambiguous column, the more probable first.

    The `proven_decimals` of other columns can confirm a convention or make it ambiguous, but they
    never overrule one.
    """
    mark, other_mark = cell.mark, _OTHER_MARK[cell.mark]
    is_confirmed = mark in proven_decimals
    is_contradicted = other_mark in proven_decimals and not is_confirmed
    has_point_currency = cell.unit.endswith(_POINT_CURRENCIES)
    has_currency = cell.unit not in ("", "%")
    # A program that writes 850.0 as "850" does not write 1.2 as "1.200".
    has_mixed_precision = evidence.max_integer > 0 and evidence.trailing_zero_count > 0
    has_large_integer = evidence.max_integer >= 100
    suggests_grouping = has_mixed_precision or has_large_integer
    both_marks = other_mark + mark if is_contradicted else mark + other_mark

    if mark == ",":
        if has_point_currency:
            return (
                both_marks
                if is_confirmed or (separator == ";" and not is_contradicted)
                else other_mark
            )
        if is_contradicted:
            return other_mark if separator == "," or suggests_grouping else both_marks
        is_conventional = is_confirmed or separator == ";"
        return mark if is_conventional and not suggests_grouping else both_marks

    is_comma_convention = separator == ";" or (has_currency and not has_point_currency)
    if suggests_grouping:
        is_decisive = is_comma_convention and has_mixed_precision and has_large_integer
        return other_mark if is_contradicted or (is_decisive and not is_confirmed) else both_marks
    if is_confirmed:
        return mark
    is_round = evidence.trailing_zero_count == evidence.ambiguous_count >= _MIN_ROUND_CELL_COUNT
    has_integer = evidence.max_integer >= 0
    is_suspect = is_comma_convention and (has_currency or is_round or has_integer)
    return both_marks if is_contradicted or is_suspect else mark


def describe_number(cell: str, decimal: str) -> str:
    """Return a translated phrase that gives the value of `cell` with the `decimal` separator."""
    value, _unit = parse_cell_number(normalize_cell(cell), decimal) or (math.nan, "")
    return _('"{cell}" is {value:g}').format(cell=cell, value=value)


def _build_ambiguity_error(
    cell: AmbiguousCell, decimals: str, proven_decimals: set[str]
) -> AmbiguousTableError:
    candidates = []
    for decimal in decimals:
        overrides: dict[str, object] = {"decimal": decimal}
        if proven_decimals - {decimal}:  # `decimal` would turn another column into text
            overrides = {"thousands": "" if decimal == cell.mark else cell.mark}
        candidates.append(ParseCandidate(describe_number(cell.text, decimal), overrides))
    cause = _(
        '"{cell}" on line {line:,} is ambiguous: "{mark}" could be a decimal mark or a thousands '
        "separator."
    )
    return build_ambiguity_error(
        cause.format(cell=cell.text, line=cell.line, mark=cell.mark), *candidates
    )
