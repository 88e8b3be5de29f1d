"""Data sources that generate pseudorandom rows from a seed."""

from typing import Any, Self

import numpy as np
from pydantic import model_validator

from sa_core.common.array_types import FloatArray
from sa_core.common.errors import InputError
from sa_core.common.i18n import N_, _
from sa_core.common.limits import MAX_DATA_VALUES, MAX_DIMENSIONS
from sa_core.common.number_format import format_exact
from sa_core.common.settings import FloatSetting, IntSetting, SliderRange, declare_setting
from sa_core.data.base import ComputedSource


def _declare_dim_setting(default: int) -> Any:
    return declare_setting(
        default,
        N_("Dimensions"),
        N_("The dimension of each sample."),
        ge=1,
        le=MAX_DIMENSIONS,
        is_advanced=True,
    )


class SyntheticSource(ComputedSource):
    n: IntSetting = declare_setting(
        100, N_("Samples"), N_("The number of samples in the dataset."), ge=1
    )
    dim: IntSetting = _declare_dim_setting(1)
    seed: IntSetting = declare_setting(
        0,
        N_("Data seed"),
        N_("The random seed that generates the dataset."),
        ge=0,
        lt=2**32,
        is_advanced=True,
    )

    @model_validator(mode="after")
    def _check_value_count(self) -> Self:
        if self.n * self.dim > MAX_DATA_VALUES:
            reason = _("Expected n × dim to be at most {limit:,}, got {count:,}. Use fewer rows.")
            raise InputError(reason.format(limit=MAX_DATA_VALUES, count=self.n * self.dim), ("n",))
        return self


class UniformSource(SyntheticSource):
    label = N_("Uniform")
    kind: str = "uniform"
    low: FloatSetting = declare_setting(
        0.0, N_("Lower bound"), N_("The lower bound of every coordinate."), is_advanced=True
    )
    high: FloatSetting = declare_setting(
        1.0, N_("Upper bound"), N_("The upper bound of every coordinate."), is_advanced=True
    )

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if not 0 <= self.high - self.low < np.inf:
            reason = _(
                "Expected low ≤ high with a finite difference, got low = {low} and high = "
                "{high}. Change low or high."
            )
            raise InputError(
                reason.format(low=format_exact(self.low), high=format_exact(self.high)), ("high",)
            )
        return self

    def generate_rows(self) -> FloatArray:
        return np.random.RandomState(self.seed).uniform(self.low, self.high, (self.n, self.dim))


class NormalSource(SyntheticSource):
    label = N_("Normal")
    kind: str = "normal"
    mean: FloatSetting = declare_setting(
        0.0, N_("Mean"), N_("The mean of every coordinate."), is_advanced=True
    )
    sd: FloatSetting = declare_setting(
        1.0,
        N_("Std. dev."),
        N_("The standard deviation of every coordinate."),
        ge=0,
        is_advanced=True,
    )

    def generate_rows(self) -> FloatArray:
        return np.random.RandomState(self.seed).normal(self.mean, self.sd, (self.n, self.dim))


class NoisyLineSource(SyntheticSource):
    """Features uniform on [0, 10), then a target that is linear in their sum, plus noise."""

    label = N_("Linear model")
    kind: str = "line"
    noise: FloatSetting = declare_setting(
        3.0,
        N_("Noise std. dev."),
        N_("The standard deviation of the noise added to the target."),
        ge=0,
        slider=SliderRange(0, 10),
    )
    slope: FloatSetting = declare_setting(
        2.0, N_("Slope"), N_("The true coefficient of each feature."), is_advanced=True
    )
    intercept: FloatSetting = declare_setting(
        5.0, N_("Intercept"), N_("The true intercept."), is_advanced=True
    )

    def build_column_names(self, column_count: int) -> tuple[str, ...]:
        return (*super().build_column_names(column_count - 1), "y")

    def generate_rows(self) -> FloatArray:
        rng = np.random.RandomState(self.seed)
        x = rng.uniform(0, 10, (self.n, self.dim))
        y = rng.normal(self.intercept + self.slope * x.sum(axis=1), self.noise)
        return np.column_stack([x, y])


class TwoClassSource(SyntheticSource):
    """Features from two unit-variance Gaussians with means `gap` apart, then the class label."""

    label = N_("Two classes")
    kind: str = "classes"
    dim: IntSetting = _declare_dim_setting(2)
    gap: FloatSetting = declare_setting(
        2.0,
        N_("Separation"),
        N_("The distance between the class means."),
        ge=0,
        slider=SliderRange(0, 4),
    )

    def build_column_names(self, column_count: int) -> tuple[str, ...]:
        return (*super().build_column_names(column_count - 1), "y")

    def generate_rows(self) -> FloatArray:
        y = np.arange(self.n) % 2
        means = y[:, None] * self.gap / np.sqrt(self.dim)
        return np.column_stack(
            [np.random.RandomState(self.seed).normal(means, 1, (self.n, self.dim)), y]
        )
