"""The base class of models that predict a target column from weighted sums of the features."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from sa_core.algorithm.capabilities import ComparedByLoss
from sa_core.algorithm.pilot_profile import PilotProfile
from sa_core.algorithm.sampling import StepSampler
from sa_core.algorithm.schedules import PowerSchedule, build_power_schedule
from sa_core.common.array_types import FloatArray, IntArray, StateRecord
from sa_core.common.errors import InputError
from sa_core.common.i18n import N_, _
from sa_core.common.limits import MAX_DIMENSIONS
from sa_core.common.settings import FloatSetting, SliderRange, declare_setting
from sa_core.data import Dataset
from sa_core.jit import Buffer, ScalarTracer, VectorTracer, as_traced_array, concatenate_vectors
from sa_core.problems.supervised.conditioning import (
    compute_triangular_factor,
    compute_whitening_matrix,
    find_independent_columns,
    is_well_conditioned,
)
from sa_core.problems.supervised.design_matrix import build_design_matrix, compute_second_moments
from sa_core.problems.supervised.plot_spec import FitPlotSpec
from sa_core.problems.supervised.scaling import LinearModelProblem

_EXPONENTIAL_COST = 16  # in array elements read
_RIDGE_HINT = N_("A Ridge above 0, such as 0.001, gives a unique optimum.")


@dataclass(frozen=True, eq=False)
class FitSolution:
    w: FloatArray  # a minimizer or, if none exists, a point whose loss is near the infimum
    degeneracy: str = ""  # why there is no unique minimizer; empty if there is one


class SupervisedProblem(LinearModelProblem, ComparedByLoss):
    no_optimum_message = N_("There is no unique optimum.")
    has_fallback_distance = False
    has_constant_noise: ClassVar[bool] = False
    example_step_count = 300
    max_link_derivative: ClassVar[float]  # the maximum slope of `apply_inverse_link`

    ridge: FloatSetting = declare_setting(
        0.0,
        N_("Ridge"),
        N_(
            "The L2 penalty λ: adds λ/2 times the sum of the squared coefficients, except the "
            "intercept."
        ),
        ge=0,
        le=1e100,
        slider=SliderRange(0, 1, sweep_range=(0, 1)),
        is_advanced=True,
    )
    holdout: FloatSetting = declare_setting(
        0.0,
        N_("Holdout"),
        N_("The fraction of the rows that is excluded from training and used for validation."),
        ge=0,
        lt=1,
        is_advanced=True,
    )

    @abstractmethod
    def emit_row_loss(self, scores: list[ScalarTracer], y: ScalarTracer) -> ScalarTracer:
        """Return the loss of a row with target `y` and a score w · x for each output."""

    @abstractmethod
    def emit_residuals(self, scores: list[ScalarTracer], y: ScalarTracer) -> list[ScalarTracer]:
        """Return the derivative of `emit_row_loss` with respect to each of `scores`."""

    @abstractmethod
    def apply_inverse_link(self, scores: FloatArray) -> FloatArray: ...

    @abstractmethod
    def solve_coefficients(
        self,
        table: FloatArray,
        moments: FloatArray,
        penalty: FloatArray,
        free_mask: NDArray[np.bool_],
    ) -> FitSolution:
        """Minimize the loss plus wᵀ `penalty` w / 2 over the coefficients in `free_mask`.

        Args:
            table: Centered features and then the target, shape (row_count, column_count).
            moments: Second moments of (1, features), shape (column_count, column_count).
            penalty: Same shape. `moments + penalty` is well-conditioned on `free_mask`.
            free_mask: Shape (column_count,). The other coefficients are fixed at 0.
        """

    @abstractmethod
    def compute_fit_metrics(self, w: FloatArray) -> dict[str, float | None]:
        """Return the training and holdout quality metrics of `w`, of shape (dim,), by name."""

    # Traced code for one step

    def sample_gradient(self, w: Buffer, sampler: StepSampler) -> VectorTracer:
        return sampler.sample_batch_mean(
            self.sample_matrix, lambda row: self.emit_row_gradient(w, row)
        )

    def emit_row_gradient(self, w: VectorTracer, row: VectorTracer) -> VectorTracer:
        x, y = row.get_subvector(0, len(row) - 1), row[len(row) - 1]
        residuals = self.emit_residuals([coefficients @ x for coefficients in w.split(len(x))], y)
        gradient = concatenate_vectors([x * residual for residual in residuals])
        return (
            gradient + as_traced_array(self.ridge_weights) * w if self.is_regularized else gradient
        )

    def sample_objective(self, w: VectorTracer, sampler: StepSampler) -> ScalarTracer:
        def emit_loss(row: VectorTracer) -> ScalarTracer:
            x, y = row.get_subvector(0, len(row) - 1), row[len(row) - 1]
            return self.emit_row_loss([coefficients @ x for coefficients in w.split(len(x))], y)

        loss = sampler.sample_batch_mean(self.sample_matrix, emit_loss)
        return (
            loss + (as_traced_array(self.ridge_weights) * w) @ w / 2
            if self.is_regularized
            else loss
        )

    # Training and holdout data

    @cached_property
    def full_dataset(self) -> Dataset:
        return self.data.select_dataset(self.target or "-1")

    @cached_property
    def _holdout_mask(self) -> NDArray[np.bool_]:
        """The mask of held-out rows. It depends only on the row count and `holdout`."""
        total_row_count = len(self.full_dataset.values)
        holdout_count = min(max(round(self.holdout * total_row_count), 1), total_row_count - 1)
        return np.random.RandomState(0).permutation(total_row_count) < holdout_count

    @cached_property
    def dataset(self) -> Dataset:
        return (
            self.full_dataset.filter_rows(~self._holdout_mask)
            if self.holdout
            else self.full_dataset
        )

    @cached_property
    def row_numbers(self) -> IntArray:
        if self.holdout and self.dataset.line_numbers is None:
            return np.flatnonzero(~self._holdout_mask) + 1
        return super().row_numbers

    @property
    def holdout_row_count(self) -> int:
        return len(self.full_dataset.values) - self.row_count

    @cached_property
    def holdout_design_matrix(self) -> FloatArray:
        rows = self.full_dataset.values[self._holdout_mask]
        return build_design_matrix(rows, self._feature_scaling if self.standardize else None)[:, 1:]

    @cached_property
    def second_moments(self) -> FloatArray:
        return compute_second_moments(self.design_matrix)

    # Exact solution

    @property
    def is_regularized(self) -> bool:
        return self.ridge > 0

    @cached_property
    def ridge_weights(self) -> FloatArray:
        """The penalty weight of each coordinate of w, shape (dim,); 0 for intercepts."""
        return np.tile(np.append(0, np.full(self.column_count - 1, self.ridge)), self.output_count)

    @model_validator(mode="after")
    def _check_solvable(self) -> Self:
        if self.column_count < 2:
            raise InputError(
                _(
                    "Expected at least one feature column in addition to the target, got none. "
                    "Add a feature column."
                ),
                ("data",),
            )
        if self.dim > MAX_DIMENSIONS:
            reason = _(
                "The model has {count:,} coefficients; the maximum is {limit:,}. Use fewer columns."
            )
            raise InputError(reason.format(count=self.dim, limit=MAX_DIMENSIONS), ("data",))
        with np.errstate(all="ignore"):
            if not (np.isfinite(self.second_moments).all() and np.isfinite(self.solution.w).all()):
                reason = _(
                    "The data overflow the floating-point range: expected finite second moments "
                    "and coefficients, below 1.8e308. Rescale the data."
                )
                raise InputError(reason, ("data",))
        return self

    @cached_property
    def solution(self) -> FitSolution:
        table = (
            self.design_matrix
            if self.standardize
            else build_design_matrix(self.samples, self._feature_scaling)[:, 1:]
        )
        moments = self.second_moments if self.standardize else compute_second_moments(table)
        ridges = (
            self.ridge_weights[: self.column_count]
            / (1 if self.standardize else np.append(1, self._feature_scaling[1])) ** 2
        )
        fit, free_mask = self._solve_standardized(table, moments, ridges)
        w, degeneracy = fit.w, fit.degeneracy
        if not degeneracy and not free_mask.all():
            degeneracy = self._explain_rank_deficiency(moments, int(free_mask.argmin()))
        return FitSolution(w if self.standardize else self._to_data_units(w[None])[0], degeneracy)

    def _solve_standardized(
        self, table: FloatArray, moments: FloatArray, ridges: FloatArray
    ) -> tuple[FitSolution, NDArray[np.bool_]]:
        """Return a loss minimizer, and the mask of the linearly independent columns that it uses.

        `table` and `moments` are the arguments of `solve_coefficients`. `ridges` holds the penalty
        on each standardized coefficient, and has the mask's shape (column_count,).
        """
        penalty, free_mask = np.diag(ridges), np.ones(self.column_count, bool)
        if is_well_conditioned(moments + penalty):
            return self.solve_coefficients(table, moments, penalty, free_mask), free_mask
        factor = compute_triangular_factor(table, moments)
        free_mask = find_independent_columns(
            factor, ridges, self.samples[:, :-1], self._feature_scaling
        )
        if is_well_conditioned((moments + penalty)[np.ix_(free_mask, free_mask)]):
            return self.solve_coefficients(table, moments, penalty, free_mask), free_mask
        whitening = compute_whitening_matrix(factor, ridges, free_mask)
        table = np.column_stack(
            [table[:, :-1] @ whitening[1:, 1:] + whitening[0, 1:], table[:, -1]]
        )
        whitened_solution = self.solve_coefficients(
            table, compute_second_moments(table), whitening.T @ penalty @ whitening, free_mask
        )
        w = whitened_solution.w.reshape(self.output_count, -1) @ whitening.T
        return FitSolution(w.ravel(), whitened_solution.degeneracy), free_mask

    def _explain_rank_deficiency(self, moments: FloatArray, index: int) -> str:
        names = self.dataset.column_names
        if self.row_count < self.column_count:
            template = _(
                "{rows} rows cannot determine {count} coefficients, so the optimum is not unique."
            )
            return template.format(rows=self.row_count, count=self.column_count)
        if moments[index, index] < 0.5:
            template = _('The column "{name}" is constant, so the optimum is not unique.')
            return template.format(name=names[index - 1])
        template = _(
            'The column "{name}" is collinear with "{other}" or a combination of columns, so '
            "the optimum is not unique."
        )
        return template.format(
            name=names[index - 1], other=names[np.abs(moments[index, 1:index]).argmax()]
        )

    @cached_property
    def optima(self) -> FloatArray:
        return np.empty((0, self.dim)) if self.solution.degeneracy else self.solution.w[None]

    @cached_property
    def optimum_boxes(self) -> FloatArray:
        """`solution.w` in user units as a box of zero width, shape (1, 2 * dim).

        It is defined even without a unique minimizer, because losses are computed from the errors.
        """
        return np.tile(self.to_user_units(self.solution.w[None]), 2)

    @property
    def loss_minimizer(self) -> FloatArray:
        return self.solution.w

    def compute_errors(self, w: FloatArray) -> FloatArray:
        return self.to_user_units(w - self.solution.w)

    @property
    def distance_name(self) -> str:
        return (
            super().distance_name
            if self.has_optimum
            else _("Distance (there is no unique optimum)")
        )

    def compute_metrics(self, w: FloatArray) -> dict[str, float | None]:
        with np.errstate(all="ignore"):
            return super().compute_metrics(w) | self.compute_fit_metrics(w)

    @cached_property
    def optimum_metrics(self) -> dict[str, float | None]:
        return self.compute_metrics(self.solution.w)

    # Step size selection and presentation

    @property
    def pilot_profile(self) -> PilotProfile:
        """A larger budget and finer scale factors than the default, for ill-conditioned fits."""
        return PilotProfile(
            operation_budget=8_000_000,
            max_step_count=200_000,
            sample_overhead=0 if self.is_linear else _EXPONENTIAL_COST,
            default_condition_number=100,
            scale_factors=(4.0, 2.0, 1.4),
            uses_closed_form_for_momentum=True,
        )

    def suggest_schedule(self, start: FloatArray, batch_size: float) -> PowerSchedule:
        """Return a schedule that starts at 1 over the maximum curvature of a mini-batch.

        It decays with a gain of about 1 over the minimum curvature, and is constant for a full
        batch.
        """
        with np.errstate(all="ignore"):
            squared_norms = 1 + np.einsum(
                "ij,ij->i", self.design_matrix[:, :-1], self.design_matrix[:, :-1]
            )
            weighted_squared_norm = float(
                np.average(squared_norms, weights=squared_norms / squared_norms.max())
            )
            max_eigenvalue = np.linalg.eigvalsh(self.second_moments)[-1]
            max_curvature = (
                self.max_link_derivative
                * (max_eigenvalue + (weighted_squared_norm - max_eigenvalue) / batch_size)
                + self.ridge
            )
        hessians = self.compute_jacobian(self.optima) if self.has_optimum else None
        min_curvature = 0.0 if hessians is None else float(np.linalg.eigvalsh(hessians[0])[0])
        offset = max_curvature / max(min_curvature, 1e-4 * max_curvature)
        return build_power_schedule(1 / max_curvature, None if math.isinf(batch_size) else offset)

    @property
    def notes(self) -> list[str]:
        notes = list(super().notes)
        if self.holdout_row_count:
            template = _(
                "{holdout_count:,} of the rows are held out, and {rows:,} are used for training."
            )
            notes.append(template.format(holdout_count=self.holdout_row_count, rows=self.row_count))
        if self.standardize:
            notes.append(_("Updates use standardized features; results are in the data's units."))
        if self.solution.degeneracy:
            notes.append(f"{self.solution.degeneracy} {_(_RIDGE_HINT)}")
        return notes

    sample_symbol: ClassVar[str] = "(xₖ, yₖ)"

    @property
    def is_standardized(self) -> bool:
        return self.standardize

    def build_step_details(self, record: StateRecord) -> dict[str, FloatArray]:
        details = {_("w in the data's units"): record["w_user_units"]} if self.standardize else {}
        return details | {
            _("exact solution"): optimum for optimum in self.to_user_units(self.optima)
        }

    def build_curve_plot_spec(self) -> FitPlotSpec:
        """Return the plot of the data and the fitted curve for a single feature."""
        low, high = self.samples[:, 0].min(), self.samples[:, 0].max()
        x = np.linspace(
            low - (high - low) / 4, high + (high - low) / 4, 2 if self.is_linear else 60
        )
        return FitPlotSpec(
            self.samples,
            self.dataset.column_names,
            lambda w: (x, self.apply_inverse_link(w[0] + w[1] * x)),
        )
