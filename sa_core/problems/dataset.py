"""The base class of problems that sample rows from a data set."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from sa_core.algorithm.capabilities import Differentiable, FiniteSum, Objective
from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.problem import Problem
from sa_core.algorithm.sampling import DRAW_LOG_LENGTH
from sa_core.common.array_types import FloatArray, IntArray, StateRecord
from sa_core.common.errors import InputError
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_vector
from sa_core.common.settings import REQUIRED, declare_setting
from sa_core.data import Dataset, DataSourceSetting, FileSource

_MAX_LISTED_ROWS = 5


class DatasetProblem(Problem, FiniteSum, Objective, Differentiable):
    inapplicable_settings = ("count",)
    sample_symbol: ClassVar[str] = "xₖ"  # the row of `samples` that update k draws
    has_target: ClassVar[bool] = False  # whether it predicts one column from the others

    # The data kinds that the settings form offers in addition to a file.
    example_data: ClassVar[dict[str, dict[str, Any]]] = {
        "uniform": {"low": -10, "high": 10},
        "normal": {"sd": 4},
        "values": {"rows": [2, 4, 9, 1, 7]},
    }

    data: DataSourceSetting = declare_setting(
        REQUIRED, N_("Data"), N_("The dataset that the methods sample from.")
    )

    @model_validator(mode="after")
    def _check_has_rows(self) -> Self:
        if not self.row_count:
            raise InputError(
                _("Expected at least one data row, got none. Add rows to the data."),
                ("data",),
            )
        return self

    def get_variant_examples(self, key: str) -> dict[str, dict[str, Any]]:
        return self.example_data | {"file": {}}

    @cached_property
    def dataset(self) -> Dataset:
        return self.data.select_dataset(None)

    @cached_property
    def full_dataset(self) -> Dataset:
        """`dataset` together with any held-out rows."""
        return self.dataset

    @property
    def data_file(self) -> FileSource | None:
        return self.data if isinstance(self.data, FileSource) else None

    @property
    def samples(self) -> FloatArray:
        return self.dataset.values

    @property
    def sample_matrix(self) -> FloatArray:
        return self.samples

    @property
    def notes(self) -> list[str]:
        return list(self.dataset.notes)

    def get_coordinate_name(self, index: int) -> str:
        return (
            self.dataset.column_names[index]
            if self.data.has_column_names
            else super().get_coordinate_name(index)
        )

    @property
    def dim(self) -> int:
        return int(self.samples.shape[1])

    @property
    def row_count(self) -> int:
        return len(self.samples)

    def describe_draws(
        self, record: StateRecord, draws: FloatArray, batch_size: int
    ) -> dict[str, str]:
        numbers = self._get_row_numbers(draws[:_MAX_LISTED_ROWS])
        text = ", ".join(map(str, numbers)) + (", …" if len(draws) > _MAX_LISTED_ROWS else "")
        has_lines = self.dataset.line_numbers is not None
        if len(draws) == 1:
            template = _("{sample} (line {number})") if has_lines else _("{sample} (row {number})")
            sample = format_vector(self.samples[int(draws[0])])
            return {f"{self.sample_symbol} =": template.format(sample=sample, number=text)}
        template = _("lines {numbers}") if has_lines else _("rows {numbers}")
        return {_("current mini-batch"): template.format(numbers=text)}

    def get_draw_header(self, plan: SimulationPlan) -> tuple[str, str]:
        if plan.batch_size == 1:
            return self.sample_symbol, _("The sample of update k")
        if self.dataset.line_numbers is None:
            return _("mini-batch"), _("The data rows of update k, counted from 1")
        return _("mini-batch"), _("The file lines of update k")

    def get_draw_value(
        self, plan: SimulationPlan, record: StateRecord, draws: FloatArray
    ) -> NDArray[Any] | str:
        if plan.batch_size == 1 and len(draws):
            return np.asarray(self.samples[np.unique(draws).astype(int)].ravel())
        if plan.is_full_batch:
            return _("all {count:,} rows").format(count=self.row_count)
        return self._get_row_numbers(draws) if len(draws) < DRAW_LOG_LENGTH else _("not recorded")

    def _get_row_numbers(self, draws: FloatArray) -> IntArray:
        return np.asarray(self.row_numbers[draws.astype(int)])

    @cached_property
    def row_numbers(self) -> IntArray:
        """The file line of each row of `samples`, or else its position counted from 1."""
        line_numbers = self.dataset.line_numbers
        return np.arange(1, self.row_count + 1) if line_numbers is None else line_numbers
