"""The data source that reads a CSV file or a workbook."""

import codecs
import json
import os
import zlib
from contextlib import suppress
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from sa_core.common.array_types import IntArray
from sa_core.common.errors import InputError, prefix_error_path, shorten_text
from sa_core.common.i18n import N_, _, get_language
from sa_core.common.limits import MAX_DATA_BYTES, MAX_NA_VALUES, MAX_START_LINE
from sa_core.common.number_format import format_exact
from sa_core.common.settings import REQUIRED, compute_digest, declare_setting, limit_length
from sa_core.data.cell_parser import PANDAS_NA_VALUES
from sa_core.data.column import DataTable
from sa_core.data.column_selection import ColumnNamesSetting, TabularSource
from sa_core.data.csv_dialect import SEPARATORS, DialectHints
from sa_core.data.csv_reader import FileTable, read_table_file
from sa_core.data.parse_candidates import format_overrides
from sa_core.data.parse_notes import format_possible_level_notes, format_skipped_line_notes
from sa_core.data.saved_table import ResolvedTable, iterate_candidate_tables, read_saved_table
from sa_core.data.summary_notes import (
    build_summary_row_error,
    classify_summary_rows,
    format_skipped_rows_note,
    format_used_rows_note,
)
from sa_core.data.summary_rows import Confidence, SummaryRow
from sa_core.data.workbook import is_workbook

# The base of relative data paths. While an experiment file loads, it is that file's directory.
base_directory_var: ContextVar[str] = ContextVar("base_directory", default="")

_SHORT_CHECKSUM_LENGTH = 8
_ALLOWED_CHARACTERS = {
    "separator": tuple(SEPARATORS),
    "decimal": (".", ","),
    "thousands": (",", ".", " ", "'", ""),
}


class FileSource(TabularSource):
    label = N_("From a file…")
    # These keys affect results only through the parsed table, which `checksum` covers.
    digest_excluded_keys = (
        *("path", "sheet", "encoding", "separator", "decimal", "thousands", "na_values"),
        *("header", "header_line", "first_line", "last_line"),
    )

    kind: str = "file"
    path: Path = declare_setting(REQUIRED, N_("File"), N_("Choose the columns and the target."))
    worksheet: str | None = Field(None, alias="sheet")
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header: bool | None = None
    header_line: int | None = Field(None, ge=1, le=MAX_START_LINE)
    first_line: int | None = Field(None, ge=1, le=MAX_START_LINE)
    last_line: int | None = Field(None, ge=1, le=MAX_DATA_BYTES)
    na_values: Annotated[ColumnNamesSetting, limit_length(MAX_NA_VALUES)] = None
    encoding: str | None = None
    checksum: str | None = None

    @field_validator("path", mode="before")
    @classmethod
    def _resolve_path(cls, raw_path: Any) -> Path:
        """Make the path absolute, and resolve symbolic links in its directory only."""
        joined_path = Path(base_directory_var.get(), str(raw_path).replace("\\", "/"))
        absolute_path = Path(os.path.abspath(joined_path))
        return Path(os.path.realpath(absolute_path.parent), absolute_path.name)

    @field_validator("encoding")
    @classmethod
    def _normalize_encoding(cls, name: str | None) -> str | None:
        if name is None:
            return None
        try:
            "a".encode(name)  # unlike `codecs.lookup`, this rejects non-text codecs
        except LookupError, ValueError:
            reason = _(
                'Expected a text encoding such as utf-8, cp1252 or gb18030, got "{name}". '
                "Correct the name, or remove the setting."
            )
            raise InputError(reason.format(name=shorten_text(name))) from None
        return codecs.lookup(name).name

    @model_validator(mode="after")
    def _load_file(self) -> Self:
        self._check_format_settings()
        self._check_line_settings()
        self._check_summary_rows()
        # The model is frozen, so the detected values are stored in its `__dict__`.
        vars(self).update(self._collect_detected_settings())
        return self

    def _check_format_settings(self) -> None:
        for key, allowed_values in _ALLOWED_CHARACTERS.items():
            value = getattr(self, key)
            if value not in (None, *allowed_values):
                choices = ", ".join(map(repr, allowed_values))
                reason = _("Expected one of {choices}, got {value}. Use one of these values.")
                raise InputError(
                    reason.format(choices=choices, value=repr(shorten_text(value))), (key,)
                )
        if self.thousands and self.thousands == self.decimal:
            reason = _("Expected a value other than the decimal mark, got {value}. Change one.")
            raise InputError(reason.format(value=repr(self.thousands)), ("thousands",))
        if self.worksheet is not None and not is_workbook(self.path):
            reason = _('Expected a workbook for a sheet, got the file "{name}". Remove the sheet.')
            raise InputError(reason.format(name=self.path.name), ("sheet",))

    def _check_summary_rows(self) -> None:
        """Ask about an ambiguous summary row, unless these data were saved with it as a sample."""
        for row in self._summary_rows:
            if (
                row.confidence == Confidence.AMBIGUOUS
                and self.last_line is None
                and not (self.has_short_checksum or self.checksum == self.sheet.checksum)
            ):
                raise build_summary_row_error(self.sheet, row.row_index).with_path_prefix("path")

    def _check_line_settings(self) -> None:
        if self.header is False and self.header_line:
            reason = _("Expected no header_line with header = false, got {line}. Remove one.")
            raise InputError(reason.format(line=self.header_line), ("header_line",))
        min_line = (self.header_line or 0) + 1
        for key, line in (("first_line", self.first_line), ("last_line", self.last_line)):
            if line and line < min_line:
                reason = _("Expected a number of at least {ge}, got {value}. Increase it.")
                raise InputError(reason.format(ge=min_line, value=line), (key,))
            min_line = line or min_line

    def _collect_detected_settings(self) -> dict[str, Any]:
        """Read the file, and return the detected values that Save must record, by field name."""
        table = self.sheet
        settings: dict[str, Any] = {"checksum": self.checksum or table.checksum}
        if not table.is_only_sheet:  # so that adding or reordering sheets has no effect
            settings["worksheet"] = table.name
        if not table.encoding.startswith("utf"):  # detection depends on the UI language
            settings["encoding"] = table.encoding
        if self.has_short_checksum:
            # With the 16-digit checksum that Save writes, an ambiguous dialect is an error.
            settings |= self._resolved_table.overrides
        return settings

    @property
    def has_short_checksum(self) -> bool:
        """Whether `checksum` has the 8-digit form that format 1 allows, which is not verified."""
        return len(self.checksum or "") == _SHORT_CHECKSUM_LENGTH

    @cached_property
    def _saved_checksum(self) -> str | None:
        """The `checksum` key as given. It is first read before validation fills in `checksum`."""
        return self.checksum

    @property
    def sheet(self) -> FileTable:
        """The parsed table, read once during validation."""
        return self._resolved_table.table

    @property
    def saved_overrides(self) -> dict[str, Any]:
        """The keys that select the parse candidate that `checksum` identifies."""
        return self._resolved_table.overrides

    @cached_property
    def _resolved_table(self) -> ResolvedTable:
        with prefix_error_path("path"):
            if self._saved_checksum and not self.has_short_checksum:
                return read_saved_table(self._read_table, self._saved_checksum)
            # A short checksum identifies no candidate, so the most probable one is used.
            candidates = (
                iterate_candidate_tables(self._read_table, {}) if self._saved_checksum else iter(())
            )
            return next(candidates, None) or ResolvedTable(self._read_table({}), {})

    def _read_table(self, overrides: dict[str, Any]) -> FileTable:
        hints = DialectHints(**{key: getattr(self, key) for key in DialectHints._fields})
        # A file with a short checksum was saved with GB18030 preferred to Windows-1252.
        language = "zh_CN" if self.has_short_checksum else get_language()
        return read_table_file(
            self.path, hints._replace(**overrides), self.encoding, language, self.worksheet
        )

    def to_dict(self) -> dict[str, Any]:
        """Omit a computed `checksum`, so that a copy with other keys reports no changed data."""
        return super().to_dict() | {"checksum": self._saved_checksum}

    def get_equality_key(self) -> tuple[Any, ...]:
        """Include the content, since equal settings can read a file before and after an edit."""
        return (*super().to_dict().values(), self.sheet.checksum, self._line_numbers_checksum)

    @cached_property
    def _line_numbers_checksum(self) -> int:
        return zlib.crc32(self.sheet.line_numbers.data)

    @property
    def change_warning(self) -> str:
        """A warning if the data are known to differ from the saved `checksum`, otherwise ""."""
        if self.has_short_checksum or self.checksum == self.sheet.checksum:
            return ""
        message = _('The data in "{name}" have changed since this experiment was saved.')
        return message.format(name=self.path.name)

    def to_file_dict(self, directory: Path) -> dict[str, Any]:
        path = self.path
        with suppress(ValueError):  # on Windows, there is no relative path to another drive
            path = Path(os.path.relpath(path, directory))
        return self.to_dict() | {"path": path.as_posix(), "checksum": self.sheet.checksum}

    @cached_property
    def _summary_rows(self) -> list[SummaryRow]:
        return classify_summary_rows(self.sheet)

    @cached_property
    def _skipped_row_indices(self) -> list[int]:
        """The summary rows to skip. With `last_line`, every row up to that line is a sample."""
        if self.last_line is not None:
            return []
        return [row.row_index for row in self._summary_rows if row.confidence == Confidence.CERTAIN]

    @cached_property
    def data_table(self) -> DataTable:
        """`sheet` without the skipped summary rows."""
        if not self._skipped_row_indices:
            return self.sheet
        row_mask = np.ones(len(self.sheet.line_numbers), bool)
        row_mask[self._skipped_row_indices] = False
        columns = tuple(column.filter_rows(row_mask) for column in self.sheet.columns)
        return DataTable(columns, self.sheet.line_numbers[row_mask])

    def compute_overridden_digest(self, overrides: dict[str, Any]) -> str:
        """Include the skipped summary rows, since `checksum` covers them as if they were used."""
        digest = super().compute_overridden_digest(overrides)
        indices = self._skipped_row_indices
        return compute_digest(digest, indices) if indices else digest

    def format_summary_row_notes(self, used_lines: IntArray) -> list[str]:
        if self._skipped_row_indices:
            notes = [format_skipped_rows_note(self.sheet, self._skipped_row_indices)]
        else:
            notes = []
        indices = [row.row_index for row in self._summary_rows]
        lines = (
            np.intersect1d(
                self.sheet.line_numbers[indices], used_lines, assume_unique=True
            ).tolist()
            if indices
            else []
        )
        if lines and lines != [self.last_line]:
            is_footer = indices[0] > 0 and indices[0] + len(indices) == len(self.sheet.line_numbers)
            last_sample_line = int(self.sheet.line_numbers[indices[0] - 1]) if is_footer else None
            notes.append(format_used_rows_note(lines, last_sample_line))
        return notes

    def format_sentinel_fix(self, sentinels: list[float]) -> str:
        texts = [
            format_exact(value).replace(".", self.sheet.dialect.decimal) for value in sentinels
        ]
        # `na_values` replaces the default list, which the missing values of this table may need.
        if self.na_values is not None:
            texts += self.na_values
        else:
            missing_texts = set[str]()
            for column in self.sheet.columns:
                missing_texts |= column.missing_texts
                if column.is_numeric and not column.is_all_finite:
                    missing_texts.update(PANDAS_NA_VALUES)
            texts += sorted(missing_texts - {""})
        fix = _("To read it as missing, set na_values = {values}.")
        return fix.format(values=json.dumps(texts, ensure_ascii=False))

    def get_source_notes(self) -> list[str]:
        notes = []
        if not self.sheet.is_only_sheet:
            notes.append(_('Read from the sheet "{name}".').format(name=self.sheet.name))
        notes += format_skipped_line_notes(self.sheet)
        notes += format_possible_level_notes(self.sheet, self.columns or ())
        if self._resolved_table.overrides.keys() & {"decimal", "thousands"}:
            note = _("An ambiguous number is read as when the experiment was saved: {keys}.")
            notes.append(note.format(keys=format_overrides(self._resolved_table.overrides)))
        if self.has_short_checksum:
            note = _(
                'The data in "{name}" were not verified, because the saved checksum has 8 digits. '
                "Save the experiment to record a 16-digit checksum."
            )
            notes.append(note.format(name=self.path.name))
        if self.change_warning:
            notes.append(self.change_warning)
        return notes
