"""Exports a measurement log to CSV, and imports one from a file or from pasted text."""

import math
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.atomic_write import write_csv
from sa_core.common.errors import InputError, KeyPath, shorten_text
from sa_core.common.i18n import _, get_language
from sa_core.common.number_format import format_exact
from sa_core.data.column import Column, DataTable
from sa_core.data.csv_dialect import DialectHints
from sa_core.data.csv_reader import read_table_file
from sa_core.data.parse_candidates import AmbiguousTableError
from sa_core.experiment.experiment import Experiment
from sa_core.problems.measured.problem import MeasuredProblem
from sa_core.problems.measured.search_driven import SearchDrivenProblem

type MeasurementRows = tuple[tuple[float, ...], ...]

MEASUREMENTS_KEY_PATH = ("problem", "measurements")
EXCLUDED_MEASUREMENTS_KEY_PATH = ("problem", "struck")
_EXCLUDED_COLUMN_NAME = "struck out"  # cannot collide: parameter names contain no spaces
_RANGE_DIGITS = 4


def round_proposal(problem: MeasuredProblem, proposal: FloatArray) -> tuple[float, ...]:
    """Round `proposal`, of shape (dim,), to about 1/10,000 of each parameter's range.

    The value of a parameter with a resolution is already quantized, and is not rounded again.
    """
    if not isinstance(problem, SearchDrivenProblem):
        return tuple(proposal.tolist())
    search_space = problem.search_goal.search_space
    rounded_values = [
        value if resolution else round(value, _RANGE_DIGITS - math.floor(math.log10(width) + 0.5))
        for value, resolution, width in zip(
            proposal.tolist(), search_space.resolution, search_space.width, strict=True
        )
    ]
    return tuple((np.clip(rounded_values, *problem.create_search().limits) + 0.0).tolist())


def parse_binary_response(text: str) -> float | None:
    """Return 1.0 if `text` means yes, 0.0 if it means no, and None otherwise."""
    normalized_text = text.strip().lower()
    if normalized_text in ("yes", "y", "true", "是", _("yes")):
        return 1.0
    return 0.0 if normalized_text in ("no", "n", "false", "否", _("no")) else None


def write_measurements_csv(experiment: Experiment, path: Path) -> None:
    """Write the measurement log to `path`.

    Parameter names start with a letter, so the header needs no spreadsheet formula escaping.
    """
    problem = _get_measured_problem(experiment)
    lines = [[*problem.parameter_names, "response", _EXCLUDED_COLUMN_NAME]]
    for index, row in enumerate(problem.measurements):
        empty_cells = [""] * (problem.dim + 1 - len(row))
        lines.append([*empty_cells, *map(format_exact, row), str(int(index in problem.struck))])
    write_csv(path, (",".join(line) + "\n" for line in lines), problem.parameter_names)


def import_measurements_from_file(
    experiment: Experiment, path: Path, **overrides: Any
) -> dict[KeyPath, Any]:
    """Return the changes that append the rows of the file at `path` to the measurement log.

    `overrides` are the fields of `DialectHints`, such as those of a `ParseCandidate`.
    """
    problem = _get_measured_problem(experiment)
    table = read_table_file(path, DialectHints(**overrides), None, get_language(), None)
    rows, excluded_indices = _parse_measurements(problem, table)
    offset = len(problem.measurements)
    return {
        MEASUREMENTS_KEY_PATH: (*problem.measurements, *rows),
        EXCLUDED_MEASUREMENTS_KEY_PATH: (
            *problem.struck,
            *(offset + index for index in excluded_indices),
        ),
    }


def import_measurements_from_text(
    experiment: Experiment, text: str, **overrides: Any
) -> dict[KeyPath, Any]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "pasted.csv"
        path.write_bytes(text.encode(errors="replace") + b"\n")
        try:
            return import_measurements_from_file(experiment, path, **overrides)
        except InputError as error:
            reason = error.reason.replace(str(path), _("clipboard"))
            if isinstance(error, AmbiguousTableError):
                raise AmbiguousTableError(reason, candidates=error.candidates) from None
            raise InputError(reason) from None


def _get_measured_problem(experiment: Experiment) -> MeasuredProblem:
    assert isinstance(experiment.problem, MeasuredProblem)
    return experiment.problem


def _parse_measurements(
    problem: MeasuredProblem, table: DataTable
) -> tuple[list[tuple[float, ...]], list[int]]:
    """Return the measurement rows of `table` and the indices of the excluded rows."""
    flag_columns = [
        column for column in table.columns if column.name.strip().lower() == _EXCLUDED_COLUMN_NAME
    ]
    value_columns = [column for column in table.columns if column not in flag_columns]
    columns = _match_columns(problem, value_columns)
    matrix = np.column_stack([_parse_column_values(column, table) for column in columns])
    rows = []
    for line_number, row in zip(table.line_numbers.tolist(), matrix, strict=True):
        # Only an exported log, which has the flag column, omits the proposed parameter values.
        values = row[-1:] if flag_columns and np.isnan(row[:-1]).all() else row
        if not np.isfinite(values).all():
            column_index = np.flatnonzero(~np.isfinite(row))[-1]
            reason = _(
                'Line {line}: Expected a finite number in column "{column}", got a missing or '
                "non-finite value. Correct that cell."
            )
            raise InputError(
                reason.format(line=line_number, column=shorten_text(columns[column_index].name))
            )
        if problem.yes_no and values[-1] not in (0, 1):
            reason = _(
                "Line {line}: Expected yes or no as the response, got {response:g}. Correct "
                "that cell."
            )
            raise InputError(reason.format(line=line_number, response=values[-1]))
        rows.append(tuple(values.tolist()))
    if not flag_columns:
        return rows, []
    return rows, np.flatnonzero(_parse_column_values(flag_columns[0], table) > 0).tolist()


def _match_columns(problem: MeasuredProblem, columns: list[Column]) -> list[Column]:
    """Return the parameter columns and the response column, matched by name or else by order."""
    required_names = (*problem.parameter_names, "response")
    unmatched_columns = list(columns)
    matches: dict[int, Column] = {}
    for normalize in (str, str.lower, _strip_unit):
        for index, name in enumerate(required_names):
            candidates = [
                column
                for column in unmatched_columns
                if normalize(column.name.strip()) == normalize(name)
            ]
            if candidates and index not in matches:
                matches[index] = candidates[0]
                unmatched_columns.remove(candidates[0])
    missing_indices = [index for index in range(len(required_names)) if index not in matches]
    if len(unmatched_columns) > len(missing_indices):
        unmatched_columns = [
            column
            for column in unmatched_columns
            if not column.is_row_index and _is_parsable(column)
        ]
    if missing_indices and len(unmatched_columns) != len(missing_indices):
        reason = _(
            "Expected the columns {names}, either with these names or as the only columns in "
            "this order. The table's column count is {count:,}. Rename or remove columns."
        )
        raise InputError(reason.format(names=", ".join(required_names), count=len(columns)))
    matches |= zip(missing_indices, unmatched_columns, strict=False)
    return [matches[index] for index in range(len(required_names))]


def _strip_unit(header: str) -> str:
    """Return `header` in lowercase without its unit: "Delay (s)", "delay [s]" or "delay / s"."""
    return re.split(r"[(\[（/]", header)[0].strip().lower()


def _is_parsable(column: Column) -> bool:
    return column.is_numeric or any(
        parse_binary_response(text) is not None for text in column.text_codes
    )


def _parse_column_values(column: Column, table: DataTable) -> FloatArray:
    """Return the values of `column`, of shape (row_count,), with yes as 1 and no as 0."""
    values = column.numeric_values.copy()
    for text, code in column.text_codes.items():
        row_indices = np.flatnonzero(column.cell_codes == code)
        if not len(row_indices):
            continue
        response = parse_binary_response(text)
        if response is None:
            reason = _(
                'Line {line}: Expected a number, yes or no, got "{text}". Correct that cell.'
            )
            raise InputError(
                reason.format(line=table.line_numbers[row_indices[0]], text=shorten_text(text))
            )
        values[row_indices] = response
    return values
