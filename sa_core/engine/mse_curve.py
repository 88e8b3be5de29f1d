"""The theoretical mean squared error curve of a plan, computed on request."""

import math
from functools import cached_property, singledispatch
from typing import ClassVar, Protocol

import numpy as np

from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.problem import Problem
from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import N_
from sa_core.engine.results.series import Ensemble
from sa_core.simulation.trial import run_trial
from sa_core.theory.curve import TheoryCurve
from sa_core.theory.linear_rule import derive_linear_form
from sa_core.theory.linearization import (
    compute_noise_variance_factor,
    compute_rounding_tolerance,
    explain_missing_theory,
    is_theory_exact,
    linearize_plan,
)
from sa_core.theory.moment_recursion import LinearErrorModel, MomentRecursion, MomentState
from sa_core.theory.trial_plans import MAX_THEORY_DIVERGED_FRACTION, plan_trial_within_budget

_DIVERGENCE_MESSAGE = N_("Some runs diverge, which the local theory does not model.")
_TRIAL_MISMATCH_MESSAGE = N_("The pilot runs did not follow the local theory.")


class MsePredictor(Protocol):
    """Predicts the error of a plan for which `explain_missing_theory` returns None."""

    @property
    def max_step(self) -> float:
        """The step at which the cost budget is exhausted. It may be infinite."""

    @property
    def cost_per_step(self) -> int:
        """The approximate number of multiplications per step."""

    def precompute_moments(self, k: int) -> None:
        """Advance the moment recursion to step `k`, so that `predict_curve` is fast."""

    def predict_curve(
        self, k: int, step_count: int, estimate: str, ensemble: Ensemble | None
    ) -> TheoryCurve | str:
        """Return the curve up to step `k`, or a message that explains why there is none.

        Args:
            k: Last step of the curve.
            step_count: Step count of the experiment.
            estimate: "w" or "average".
            ensemble: Simulated ensemble at step `k`, used to validate a local curve.
        """


class LinearMsePredictor:
    """An `MsePredictor` that uses the moment recursion of the problem's linearization."""

    has_additive_noise: ClassVar[bool] = True  # the noise does not depend on the error

    def __init__(self, plan: SimulationPlan) -> None:
        linearization = linearize_plan(plan)
        variance_factor = compute_noise_variance_factor(plan)
        assert linearization is not None
        assert variance_factor is not None
        self._plan = plan
        self.linearization = linearization
        self.variance_factor = variance_factor
        self.max_step = math.inf
        self._trial_failures: dict[tuple[str, int], str | None] = {}
        # By estimate, the bias and the total variance at the leading `SUMMARY_STEPS`.
        self._past_moments: dict[str, tuple[FloatArray, FloatArray]] = {}
        eigenvalues = linearization.eigenvalues
        if self.has_additive_noise and linearization.is_symmetric:
            # Axes with equal eigenvalues form one mode, as they share their covariance recursion.
            self._mode_eigenvalues, self._axis_modes = np.unique(eigenvalues, return_inverse=True)
        else:
            self._mode_eigenvalues, self._axis_modes = eigenvalues, np.arange(len(eigenvalues))

    def build_noise_model(self) -> tuple[FloatArray, FloatArray]:
        """Return the noise matrix of `LinearErrorModel` and the scale of its covariance.

        The noise matrix has one column per pair of modes. The scale has shape (dim, dim) and
        multiplies the covariance that the recursion computes.
        """
        covariance = self.linearization.noise_covariance
        mode_count = len(self._mode_eigenvalues)
        if not self.linearization.is_symmetric:
            noise_matrix = covariance[np.triu_indices(mode_count)][None] * self.variance_factor
            return noise_matrix, np.ones_like(covariance)
        noise_matrix = np.ones((1, mode_count * (mode_count + 1) // 2))
        if not self.variance_factor:
            return noise_matrix, np.zeros_like(covariance)
        return noise_matrix, covariance * self.variance_factor

    @cached_property
    def _scaled_recursion(self) -> tuple[MomentRecursion, FloatArray]:
        """The moment recursion and the scale of its covariance."""
        plan, linearization = self._plan, self.linearization
        noise_matrix, covariance_scale = self.build_noise_model()
        optimum = linearization.optimum
        initial_error = (plan.internal_start - optimum) @ linearization.basis
        offsets = np.array([optimum, np.ones_like(optimum)]) @ linearization.basis
        if linearization.is_symmetric:
            mean_jacobian = linearization.eigenvalues[None]
            mode_jacobian = self._mode_eigenvalues[None]
        else:
            mean_jacobian = mode_jacobian = linearization.jacobian
        model = LinearErrorModel(mean_jacobian, initial_error, offsets, mode_jacobian, noise_matrix)
        return MomentRecursion(plan, derive_linear_form(plan.rule) or (), model), covariance_scale

    @property
    def cost_per_step(self) -> int:
        block_count = len(derive_linear_form(self._plan.rule) or ()) + int(self._plan.is_averaged)
        mode_count = len(self._mode_eigenvalues)
        coupling_cost = 0 if self.linearization.is_symmetric else mode_count
        return (block_count * mode_count) ** 2 * (8 * block_count + coupling_cost)

    def precompute_moments(self, k: int) -> None:
        if k < self.max_step:
            self._scaled_recursion[0].compute_state(k)

    def predict_curve(
        self, k: int, step_count: int, estimate: str, ensemble: Ensemble | None
    ) -> TheoryCurve | str:
        if k >= self.max_step and (reason := explain_missing_theory(self._plan, k)):
            return reason
        curve = self._compute_curve(k, estimate)
        if curve.is_exact:
            return curve
        if ensemble and ensemble.diverged[-1] > MAX_THEORY_DIVERGED_FRACTION * ensemble.run_count:
            return _DIVERGENCE_MESSAGE
        trial_plan, trial_step_count = plan_trial_within_budget(self._plan, step_count)
        if (
            ensemble
            and k > trial_step_count
            and ensemble.run_count >= trial_plan.run_count
            and curve.matches_rms(ensemble.rms[-1], ensemble.run_count)
        ):
            return curve  # the ensemble confirms the curve beyond the trial's last step
        if (estimate, step_count) not in self._trial_failures:
            self._trial_failures[estimate, step_count] = self._check_trial(
                trial_step_count, estimate
            )
        return self._trial_failures[estimate, step_count] or curve

    def _check_trial(self, step_count: int, estimate: str) -> str | None:
        """Compare the local curve with a trial at `step_count`, or at the curve's last valid step.

        Returns an untranslated message if they disagree, otherwise None.
        """
        curve = self._compute_curve(step_count, estimate)
        plan = self._plan.with_options(average_from=None) if estimate == "w" else self._plan
        last_defined_step = int(curve.k[~np.isnan(curve.mse)][-1])
        trial_plan, end_step = plan_trial_within_budget(plan, last_defined_step)
        (trial,) = run_trial(trial_plan, end_step)
        if trial.diverged_fraction > MAX_THEORY_DIVERGED_FRACTION:
            return _DIVERGENCE_MESSAGE
        # Doubling the run count narrows the tolerance from four standard errors to about three.
        trial_curve = self._compute_curve(end_step, estimate)
        is_match = trial_curve.matches_rms(trial.rms, 2 * trial_plan.run_count)
        return None if is_match and (end_step or not step_count) else _TRIAL_MISMATCH_MESSAGE

    @cached_property
    def _variance_weights(self) -> FloatArray:
        """The weights of the modes' covariance in each coordinate's variance, in user units.

        The shape is (dim, mode_count, mode_count).
        """
        basis, covariance_scale = self.linearization.user_units_basis, self._scaled_recursion[1]
        membership = np.eye(len(self._mode_eigenvalues))[self._axis_modes]
        weights = [
            (basis[:, axes] @ covariance_scale[axes] * basis) @ membership
            for axes in membership.T.astype(bool)
        ]
        return np.stack(weights, axis=1)

    def _extract_moments(self, k: int, state: MomentState, estimate: str) -> MomentState:
        """Return the bias in user units and the modes' covariance of `estimate` at step `k`."""
        mode_count, average_from = len(self._mode_eigenvalues), self._plan.average_from
        basis = self.linearization.user_units_basis
        if estimate == "average" and average_from and k >= average_from:
            term_count = k - average_from + 1.0
            covariance = state.covariance[-mode_count:, -mode_count:] / term_count**2
            return MomentState(basis @ state.mean[-1] / term_count, covariance)
        return MomentState(basis @ state.mean[0], state.covariance[:mode_count, :mode_count])

    def _compute_curve(self, k: int, estimate: str) -> TheoryCurve:
        plan, linearization = self._plan, self.linearization
        steps, states = self._scaled_recursion[0].compute_history(k)
        optimum = plan.problem.to_user_units(linearization.optimum[None])[0]
        no_moments = np.empty((0, len(optimum))), np.empty(0)
        past_bias, past_variance = self._past_moments.get(estimate, no_moments)
        known_count = min(len(past_variance), len(steps) - 1)
        with np.errstate(all="ignore"):
            new_moments = [
                self._extract_moments(int(steps[row]), states[row], estimate)
                for row in range(known_count, len(steps))
            ]
            new_bias, covariances = map(np.array, zip(*new_moments, strict=True))
            new_variance = _sum_weighted(covariances, self._variance_weights.sum(axis=0))
            bias = np.concatenate([past_bias[:known_count], new_bias])
            variance = np.concatenate([past_variance[:known_count], new_variance])
            if len(steps) - 1 > known_count:
                self._past_moments[estimate] = bias[:-1].copy(), variance[:-1]
            variance = np.maximum(variance, 0)
            variance[np.isnan(variance)] = np.inf  # overflow

            sd = np.sqrt(np.maximum(_sum_weighted(covariances[-1], self._variance_weights), 0))

            if linearization.resolution:
                mse = np.square(bias).sum(axis=1) + variance
                is_undefined = (mse < np.square(linearization.resolution)) & (steps > 0)
                bias[is_undefined] = variance[is_undefined] = np.nan
                sd[np.isnan(bias[-1])] = np.nan
            reference_offset = optimum - (plan.reference or optimum)
            return TheoryCurve(
                is_exact=is_theory_exact(plan),
                k=steps,
                bias_squared=np.square(bias + reference_offset).sum(axis=1),
                variance=variance,
                mean=optimum + bias[-1],
                sd=sd,
                rounding_tolerance=compute_rounding_tolerance(plan),
            )


def _sum_weighted(covariances: FloatArray, weights: FloatArray) -> FloatArray:
    """Sum the product over its last two axes. An overflowed entry of weight 0 is ignored."""
    return np.asarray(np.where(weights, covariances * weights, 0).sum(axis=(-2, -1)))


def create_mse_predictor(plan: SimulationPlan) -> MsePredictor | None:
    """Create the predictor for `plan`, or return None if no theory covers the plan."""
    if explain_missing_theory(plan):
        return None
    return create_problem_predictor(plan.problem, plan)


@singledispatch
def create_problem_predictor(problem: Problem, plan: SimulationPlan) -> MsePredictor:
    """Create the predictor for the family of `problem`. The default linearizes g."""
    return LinearMsePredictor(plan)
