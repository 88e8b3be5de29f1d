"""Reads a CSV file or a workbook into a `FileTable`."""

import codecs
import csv
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sa_core.common.array_types import IntArray
from sa_core.common.errors import InputError
from sa_core.common.i18n import _
from sa_core.common.limits import MAX_DATA_BYTES, MAX_PREAMBLE_CHARACTERS
from sa_core.data.chunk_evidence import collect_decimal_evidence
from sa_core.data.column import ColumnBuilder, DataTable, build_columns, check_table_size
from sa_core.data.csv_chunks import build_extra_cells_error, read_csv_chunks
from sa_core.data.csv_dialect import CsvDialect, DialectHints
from sa_core.data.dialect_detection import detect_dialect, update_decimals
from sa_core.data.line_roles import LineRange, build_line_ranges
from sa_core.data.parse_candidates import AmbiguousTableError, ParseCandidate
from sa_core.data.workbook import is_workbook, read_worksheet

_HEAD_BYTE_COUNT = 200_000
_CRC_BLOCK_BYTE_COUNT = 2**18
# For each UI language, the order of preference among encodings that match equally well.
_LEGACY_ENCODINGS = {"en": ["cp1252", "gb18030"], "zh_CN": ["gb18030", "cp1252"]}


@dataclass(frozen=True, eq=False)
class FileTable(DataTable):
    encoding: str
    dialect: CsvDialect
    line_count: int
    footer_line_count: int
    last_line_numbers: IntArray  # differs from `line_numbers` where a cell has a line break
    name: str = ""  # the sheet name, if the file is a workbook
    is_only_sheet: bool = True

    def list_line_ranges(self, used_lines: IntArray | None = None) -> tuple[LineRange, ...]:
        """Return the role of every line. Rows that are not in `used_lines` are dropped."""
        return build_line_ranges(
            self.line_count,
            self.dialect.header_lines,
            (self.line_numbers, self.last_line_numbers),
            self.line_numbers if used_lines is None else used_lines,
        )


def read_table_file(
    path: Path, hints: DialectHints, encoding: str | None, language: str, sheet_name: str | None
) -> FileTable:
    """Read the table at `path`. The last result is cached until the file's content changes.

    Args:
        encoding: The text encoding, or None to detect it.
        language: The UI language code, which breaks ties in encoding detection.
        sheet_name: A sheet's name or index, or None for the first sheet that holds a table.

    Raises:
        InputError: The file cannot be read or parsed. The message includes `path`.
    """
    with convert_read_errors(path, encoding, language):
        head, content_hash = _read_head_and_hash(path)
        if is_workbook(path):
            return _read_workbook(path, sheet_name, hints, content_hash)
        encoding = encoding or _detect_encoding(head, language)
        if "\0" in codecs.getincrementaldecoder(encoding)().decode(head):
            raise UnicodeError
        return _read_csv(path, encoding, hints, content_hash)


@contextmanager
def convert_read_errors(path: Path, encoding: str | None, language: str) -> Iterator[None]:
    """Check the file at `path`, and raise any error in reading it as an `InputError`."""
    candidates: tuple[ParseCandidate, ...] = ()
    try:
        _check_file(path)
        yield
        return
    except AmbiguousTableError as error:
        cause, candidates = error.reason, error.candidates
    except FileNotFoundError:
        cause = _("The file is missing. Restore it, or correct the path.")
    except InputError as error:
        cause = error.reason
    except OSError as error:
        cause = f"{error.strerror}."
    except UnicodeError:
        cause = _(
            "The file is not text in the expected encoding ({encoding}). "
            "Save it as CSV in UTF-8, or set the encoding."
        ).format(encoding=encoding or ", ".join(_list_candidate_encodings(language)))
    except (ValueError, csv.Error) as error:
        detail = str(error).split("error: ")[-1].strip()
        cause = _(
            "The file is not a well-formed table: {detail}. Expected closed quotes and the same "
            "number of cells on each line. Correct the file, or set the separator."
        ).format(detail=detail)
    reason = _('Could not read "{path}". {cause}').format(path=path, cause=cause)
    raise AmbiguousTableError(reason, candidates=candidates) if candidates else InputError(reason)


def detect_file_encoding(path: Path, language: str) -> str:
    return _detect_encoding(_read_head_and_hash(path)[0], language)


def _check_file(path: Path) -> None:
    byte_count = path.stat().st_size
    if not path.is_file():
        raise InputError(
            _(
                "Expected a regular file, got a directory or a special file. Choose a CSV file "
                "or a workbook."
            )
        )
    if byte_count > MAX_DATA_BYTES:
        reason = _(
            "Expected a file of at most {limit:,} bytes, got {count:,}. Remove rows or columns."
        )
        raise InputError(reason.format(limit=MAX_DATA_BYTES, count=byte_count))


def _read_head_and_hash(path: Path) -> tuple[bytes, int]:
    """Return the first lines of the file and the CRC-32 of its entire content.

    The CRC serves as a cache key, because an edit can preserve the size and modification time.
    """
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTE_COUNT) + file.readline(_HEAD_BYTE_COUNT)
        content_hash = zlib.crc32(head)
        while block := file.read(_CRC_BLOCK_BYTE_COUNT):
            content_hash = zlib.crc32(block, content_hash)
    return head, content_hash


def _list_candidate_encodings(language: str) -> list[str]:
    return ["utf_8", "utf_16", *_LEGACY_ENCODINGS[language]]


def _detect_encoding(head: bytes, language: str) -> str:
    import charset_normalizer  # deferred: slow to import, and needed only for files

    candidates = _list_candidate_encodings(language)
    if len(head) % 2 and b"\0" in head:  # `head` can end within a UTF-16 code unit
        head = head[:-1]
    # Punctuation gives tables a high chaos score, so `threshold` is set to exclude no encoding.
    matches = charset_normalizer.from_bytes(head, cp_isolation=candidates, threshold=100)
    ranks = [
        ("utf" not in match.encoding, match.chaos, candidates.index(match.encoding))
        for match in matches
    ]
    if not ranks:
        raise UnicodeError
    return codecs.lookup(candidates[min(ranks)[-1]]).name


@lru_cache(maxsize=1)
def _read_csv(path: Path, encoding: str, hints: DialectHints, _content_hash: int) -> FileTable:
    return _read_table(lambda: path.open("rb"), encoding, hints)


@lru_cache(maxsize=1)
def _read_workbook(
    path: Path, sheet_name: str | None, hints: DialectHints, _content_hash: int
) -> FileTable:
    worksheet = read_worksheet(path, sheet_name, hints.decimal)
    hints = hints._replace(separator="\t")
    table = _read_table(lambda: io.BytesIO(worksheet.csv_bytes), "utf-8", hints)
    return replace(table, name=worksheet.name, is_only_sheet=worksheet.is_only_sheet)


def _read_preamble(stream: io.TextIOWrapper, hints: DialectHints) -> list[str]:
    """Read through `first_line`, or else `header_line`, or else line 1."""
    key = "first_line" if hints.first_line else "header_line"
    start_line = hints.first_line or hints.header_line or 1
    lines: list[str] = []
    character_count = 0
    for line in islice(stream, start_line):
        if character_count > MAX_PREAMBLE_CHARACTERS:
            reason = _(
                "{key} = {line} skips more than the maximum of {limit:,} characters. Delete the "
                "skipped lines from the file."
            )
            raise InputError(reason.format(key=key, line=start_line, limit=MAX_PREAMBLE_CHARACTERS))
        lines.append(line)
        character_count += len(line)
    return lines


def _read_table(
    open_stream: Callable[[], BinaryIO], encoding: str, hints: DialectHints
) -> FileTable:
    """Detect the dialect from the first lines, and validate it against the entire file."""
    with io.TextIOWrapper(open_stream(), encoding, errors="backslashreplace") as stream:
        lines = _read_preamble(stream, hints)
        lines += stream.readlines(_HEAD_BYTE_COUNT)
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    dialect = detect_dialect(lines, hints)
    check_table_size(0, dialect.max_cell_count)
    table = _parse_table(open_stream(), encoding, dialect, hints)
    final_dialect, choice = update_decimals(dialect, hints)
    if choice.ambiguity_error:
        raise choice.ambiguity_error
    if final_dialect.column_decimals == dialect.column_decimals:
        return table
    return _parse_table(open_stream(), encoding, final_dialect, hints)


def _parse_table(
    stream: BinaryIO, encoding: str, dialect: CsvDialect, hints: DialectHints
) -> FileTable:
    """Parse and close `stream`, and extend the decimal evidence of `dialect`.

    Rows in which every cell is missing are omitted.
    """
    builders = [
        ColumnBuilder(
            na_values=hints.na_values, is_text_column=index not in dialect.decimal_evidence
        )
        for index in range(dialect.max_cell_count)
    ]
    nonempty_masks = []
    bound_chunks = [np.array([dialect.data_line_offset + 1])]
    footer_line_count = 0
    for chunk in read_csv_chunks(stream, encoding, dialect, hints):
        lines = chunk.line_bounds
        has_value = np.array(  # shape (max_cell_count, len(chunk.frame))
            [
                builder.append_chunk(chunk.frame[index], dialect.column_decimals[index], lines)
                for index, builder in enumerate(builders)
            ]
        )
        has_extra_cells = has_value[dialect.column_count :].any(axis=0)
        if has_extra_cells.any():
            row_index = int(has_extra_cells.argmax())
            cell_count = int(np.flatnonzero(has_value[:, row_index])[-1]) + 1
            raise build_extra_cells_error(int(lines[row_index]), cell_count, dialect)
        if not hints.decimal:
            collect_decimal_evidence(chunk, dialect)
        nonempty_masks.append(has_value.any(axis=0))
        bound_chunks.append(lines[1:])
        footer_line_count = chunk.skipped_line_count
        check_table_size(sum(map(len, nonempty_masks)), dialect.column_count)
    bounds = np.concatenate(bound_chunks)
    is_nonempty = np.concatenate(nonempty_masks)
    # Indexing with a slice avoids a copy of each column.
    selected_rows = slice(None) if is_nonempty.all() else np.flatnonzero(is_nonempty)
    headers = dialect.column_names or [""] * dialect.column_count
    return FileTable(
        columns=tuple(build_columns(builders, headers, selected_rows)),
        line_numbers=bounds[:-1][selected_rows],
        encoding=encoding,
        dialect=dialect,
        line_count=int(bounds[-1]) - 1 + footer_line_count,
        footer_line_count=footer_line_count,
        last_line_numbers=bounds[1:][selected_rows] - 1,
    )
