"""Finds rows of totals, subtotals and means by their values.

A row is compared with the sum and the mean of each numeric column above it. Each match has a
probability that a sample would match as closely, and their product decides the `Confidence`.
The probabilities are heuristic scores, not calibrated p-values.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.data.column import Column, DataTable

FOOTER_ROW_COUNT = 8
_MAX_COLUMN_COUNT = 24  # numeric columns that are compared
_SAMPLE_SIZE = 500  # rows that estimate a column's resolution and spread
_MAX_GROUP_ROW_COUNT = 2000  # rows above a subtotal
_MAX_DECIMAL_COUNT = 12
_RELATIVE_TOLERANCE = 1e-12
_LABEL_FACTOR = 0.02  # multiplies the probability if the row's label is unlike the others
_MISMATCH_FACTOR = 30  # multiplies it for each column that holds neither the sum nor the mean
# The probabilities below which a row is certain, ambiguous and possible, in that order.
_SUM_THRESHOLDS = (3e-4, 5e-3, 0.05)
_MEAN_THRESHOLDS = (1e-4, 1e-6, 1e-4)
_MAX_SUBTOTAL_PROBABILITY = 1e-6  # of all subtotals together
# Up to these counts, an unlabeled row that only approximates the sums can be a large sample.
_MAX_COINCIDENCE_ROW_COUNT = 8
_MAX_COINCIDENCE_MATCH_COUNT = 2


class Confidence(IntEnum):
    NONE = 0
    POSSIBLE = 1
    AMBIGUOUS = 2
    CERTAIN = 3


class SummaryRow(NamedTuple):
    row_index: int
    confidence: Confidence
    is_mean: bool = False
    probability: float = 1.0
    has_distinct_label: bool = False


def find_summary_rows(table: DataTable) -> list[SummaryRow]:
    """Return the subtotals and the summary rows at the end of `table`, in row order."""
    numeric_columns = [
        column.numeric_values for column in table.columns if column.is_selected_by_default
    ][:_MAX_COLUMN_COUNT]
    if not numeric_columns:
        return []
    subtotals = _find_subtotals(table, numeric_columns)
    if not subtotals:
        return _find_footer(table, numeric_columns, first_index=2)
    numeric_columns = [values.copy() for values in numeric_columns]
    for values in numeric_columns:
        values[[row.row_index for row in subtotals]] = np.nan
    footer = _find_footer(table, numeric_columns, subtotals[-1].row_index + 1)
    return subtotals + [
        row._replace(confidence=Confidence.CERTAIN)
        if row.confidence == Confidence.AMBIGUOUS
        else row
        for row in footer
    ]


def _find_footer(
    table: DataTable, numeric_columns: list[FloatArray], first_index: int
) -> list[SummaryRow]:
    """Return the block of summary rows that ends `table` and starts at or after `first_index`."""
    row_count = len(table.line_numbers)
    for _note_index in range(min(FOOTER_ROW_COUNT, row_count)):  # notes are rows without numbers
        if all(np.isnan(values[row_count - 1]) for values in numeric_columns):
            row_count -= 1
    first_index = max(first_index, row_count - FOOTER_ROW_COUNT)
    head_statistics = [_compute_statistics(values[:first_index]) for values in numeric_columns]
    best_footer: list[SummaryRow] = []
    for start in range(first_index, row_count):
        statistics = [
            head.with_values(values[first_index:start])
            for head, values in zip(head_statistics, numeric_columns, strict=True)
        ]
        footer: list[SummaryRow] = []
        for index in range(start, row_count):
            cells = [float(values[index]) for values in numeric_columns]
            row = _score_row(index, cells, statistics, _has_distinct_label(table, index, 0, start))
            # A labeled row below a summary, such as a standard deviation, is part of the footer.
            is_footer_row = (
                footer
                and row.has_distinct_label
                and _has_distinct_label(table, index, index - 1, index)
            )
            if not (row.confidence or is_footer_row):
                break
            footer.append(row)
        else:
            confidence = footer[0].confidence
            if not best_footer or confidence > best_footer[0].confidence:
                best_footer = [row._replace(confidence=confidence) for row in footer]
    return best_footer


def _find_subtotals(table: DataTable, numeric_columns: list[FloatArray]) -> list[SummaryRow]:
    """Return two or more rows that each sum the rows since the previous one, or []."""
    subtotals: list[SummaryRow] = []
    start = 0
    while row := _find_next_subtotal(table, numeric_columns, start):
        subtotals.append(row)
        start = row.row_index + 1
    is_structured = start >= len(table.line_numbers) - 1 or all(
        row.has_distinct_label for row in subtotals
    )
    probability = math.prod(row.probability for row in subtotals)
    if len(subtotals) < 2 or not is_structured or probability > _MAX_SUBTOTAL_PROBABILITY:
        return []
    return [row._replace(confidence=Confidence.CERTAIN) for row in subtotals]


def _find_next_subtotal(
    table: DataTable, numeric_columns: list[FloatArray], start: int
) -> SummaryRow | None:
    """Return the first row that sums the rows from index `start` up to it."""
    block = np.array([values[start : start + _MAX_GROUP_ROW_COUNT] for values in numeric_columns])
    with np.errstate(all="ignore"):
        sums, cells = np.nancumsum(block[:, :-1], axis=1), block[:, 1:]
        # This loose test only selects the rows to score.
        match_counts = ((np.abs(cells - sums) <= 0.02 * np.abs(sums)) & (sums != 0)).sum(axis=0)
    value_counts = ((cells != 0) & ~np.isnan(cells)).sum(axis=0)
    offsets = np.flatnonzero(2 * match_counts >= np.maximum(value_counts, 1))[:5] + 1
    for offset in offsets.tolist():
        index = start + offset
        has_label = _has_distinct_label(table, index, start, index)
        if offset == 1:  # the subtotal of a single row equals it, as a duplicate sample would
            if start and has_label and match_counts[0] == value_counts[0]:
                return SummaryRow(index, Confidence.POSSIBLE, has_distinct_label=True)
            continue
        statistics = [_compute_statistics(values[:offset]) for values in block]
        row = _score_row(index, block[:, offset].tolist(), statistics, has_label)
        if row.confidence and not row.is_mean:
            return row
    return None


class _Statistics(NamedTuple):
    """The non-missing values of a column above a candidate row."""

    total: float
    value_count: int
    sample: FloatArray  # up to `_SAMPLE_SIZE` evenly spaced values, then the appended values

    def with_values(self, values: FloatArray) -> _Statistics:
        tail = _compute_statistics(values)
        return _Statistics(
            self.total + tail.total,
            self.value_count + tail.value_count,
            np.concatenate([self.sample, tail.sample]),
        )


def _compute_statistics(values: FloatArray) -> _Statistics:
    with np.errstate(all="ignore"):
        total = float(values.sum())
        if not math.isfinite(total):
            values = values[np.isfinite(values)]
            total = float(values.sum())
    return _Statistics(total, len(values), values[:: len(values) // _SAMPLE_SIZE + 1])


def _score_row(
    index: int, cells: list[float], statistics: list[_Statistics], has_label: bool
) -> SummaryRow:
    """Return the confidence that row `index` holds the sums or means in `statistics`.

    `cells` and `statistics` have one item per numeric column.
    """
    # Sets, because proportional columns have equal probabilities and are not independent evidence.
    sum_probabilities, mean_probabilities = set[float](), set[float]()
    mismatch_count = 0
    is_approximate = False
    for cell, column in zip(cells, statistics, strict=True):
        if not math.isfinite(cell) or column.value_count < 2:
            continue
        if cell == 0 and not column.sample.any():
            continue
        with np.errstate(all="ignore"):
            sum_probability, mean_probability = _compute_match_probabilities(
                cell, column, has_label
            )
        if sum_probability is not None:
            sum_probabilities.add(float(f"{sum_probability:.6g}"))
            is_approximate |= not math.isclose(cell, column.total)
        elif mean_probability is not None:
            mean_probabilities.add(float(f"{mean_probability:.6g}"))
        else:
            mismatch_count += 1

    is_mean = min(sum_probabilities, default=1) > _SUM_THRESHOLDS[-1] and (
        len(mean_probabilities) > len(sum_probabilities)
    )
    matches = mean_probabilities if is_mean else sum_probabilities
    if not is_mean and not has_label:  # a sample is often near the mean
        mismatch_count += sum(probability > 0.05 for probability in mean_probabilities)
    if not matches or mismatch_count > len(matches) + has_label:
        return SummaryRow(index, Confidence.NONE, has_distinct_label=has_label)
    probability = math.prod(matches) * _MISMATCH_FACTOR**mismatch_count
    probability *= _LABEL_FACTOR if has_label else 1

    row_count = max(column.value_count for column in statistics)
    if is_mean:
        can_be_certain = has_label and len(matches) > max(1, 2 * mismatch_count)
    else:
        is_corroborated = len(matches) > 1 + mismatch_count and row_count > 2
        can_be_certain = has_label or is_corroborated or (row_count > 4 and not mismatch_count)
    certain, ambiguous, possible = _MEAN_THRESHOLDS if is_mean else _SUM_THRESHOLDS
    if can_be_certain and probability < certain:
        confidence = Confidence.CERTAIN
    elif probability < ambiguous:
        confidence = Confidence.AMBIGUOUS
    else:
        confidence = Confidence.POSSIBLE if probability < possible else Confidence.NONE
    is_small = (
        row_count <= _MAX_COINCIDENCE_ROW_COUNT and len(matches) <= _MAX_COINCIDENCE_MATCH_COUNT
    )
    if is_approximate and is_small and not has_label:
        confidence = min(confidence, Confidence.POSSIBLE)
    return SummaryRow(index, confidence, is_mean, probability, has_label)


def _compute_match_probabilities(
    cell: float, column: _Statistics, has_label: bool
) -> tuple[float | None, float | None]:
    """Return the probabilities that a sample is as near as `cell` to the sum and to the mean.

    Each is None if `cell` differs from that statistic by more than rounding explains.
    """
    sample, value_count = column.sample, column.value_count
    mean = column.total / value_count
    resolution, spacing = _measure_resolution(sample)
    cell_resolution, cell_spacing = _measure_resolution(np.array([cell]))
    spread = max(float(sample.std()), spacing, math.ulp(mean))
    # Trailing zeros are not recorded, so 3 can be a rounded 3.4, or 3.0.
    rounding_error = cell_resolution / 2 + _RELATIVE_TOLERANCE * abs(cell)
    if has_label and cell:
        rounding_error = max(rounding_error, _compute_significant_digit_error(cell, sample))
    # The rounding errors of the summands add up to at most 3.5 standard deviations.
    summand_error = resolution * min(value_count / 2, math.sqrt(value_count))
    if resolution == 1:  # integers are usually exact, so their error must be relatively small
        summand_error = min(summand_error, 0.01 * abs(cell))

    def compute_probability(expected: float, tolerance: float) -> float | None:
        error = abs(cell - expected)
        if not error <= tolerance:
            return None
        width = 2 * error + max(min(spacing, cell_spacing or spacing), math.ulp(cell))
        z = (cell - mean) / spread
        cauchy_probability = width / (math.pi * spread * (1 + z * z))
        frequency = float(np.mean(np.abs(sample - cell) <= width / 2))
        return min(max(cauchy_probability, frequency), 1.0)

    sum_probability = compute_probability(column.total, rounding_error + summand_error)
    # In a doubling series, every value is about the sum of those before it.
    is_doubling = len(sample) > 2 and np.allclose(sample[-2:], [cell / 4, cell / 2], atol=0)
    if sum_probability is not None and (is_doubling or np.count_nonzero(sample) < 2):
        sum_probability = 1.0
    return sum_probability, compute_probability(mean, rounding_error + summand_error / value_count)


def _compute_significant_digit_error(cell: float, sample: FloatArray) -> float:
    """Return the rounding error of `cell` if it has the significant digits of `sample`, or 0."""
    values = np.append(sample[sample != 0], cell)
    magnitudes = 10.0 ** np.floor(np.log10(np.abs(values)))
    resolution, _spacing = _measure_resolution(values / magnitudes)  # of the mantissas
    return float(magnitudes[-1]) * min(resolution, 0.1) / 2


def _measure_resolution(values: FloatArray) -> tuple[float, float]:
    """Return the unit of the last decimal place of `values`, and their greatest common divisor."""
    scaled = values * 10.0 ** np.arange(_MAX_DECIMAL_COUNT + 1)[:, None]
    rounded = scaled.round()
    is_exact = (np.abs(scaled - rounded) <= 1e-14 * np.abs(scaled)).all(axis=1)
    decimal_count = int(is_exact.argmax())
    if not is_exact.any() or np.abs(rounded[decimal_count]).max() > 2**53:
        return 0.0, 0.0
    resolution = 10.0**-decimal_count
    return resolution, resolution * int(np.gcd.reduce(rounded[decimal_count].astype(np.int64)))


def _has_distinct_label(table: DataTable, index: int, start: int, stop: int) -> bool:
    """Return whether row `index` is labeled unlike the rows from `start` up to `stop`."""
    rows = slice(max(start, stop - _SAMPLE_SIZE), stop)
    return any(
        _is_distinct_label(column, index, rows)
        for column in table.columns
        if column.cell_codes is not None or column is table.columns[0]
    )


def _is_distinct_label(column: Column, index: int, rows: slice) -> bool:
    has_numbers = not np.isnan(column.numeric_values[rows]).any()
    if column.cell_codes is None or has_numbers:  # an identifier is missing, or replaced by text
        return has_numbers and bool(np.isnan(column.numeric_values[index]))
    code, codes = column.cell_codes[index], column.cell_codes[rows]
    if code in codes:
        return False
    if code < 0 or len(np.unique(codes)) <= (len(codes) + 1) // 2:  # missing, or a new level
        return True
    # Otherwise the labels are mostly unique: p1, p2, ... or dates, unlike a word.
    has_digits = [any(map(str.isdigit, column.texts[other])) for other in (code, *codes[-3:])]
    return all(has_digits[1:]) and not has_digits[0]
