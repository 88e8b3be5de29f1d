"""Logistic regression: a sigmoid model for two classes, and a softmax model for more."""

from functools import cached_property, reduce
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sa_core.algorithm.plot_specs import BarPlotSpec, PlotSpec
from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import N_, _
from sa_core.data import Dataset
from sa_core.jit import ScalarTracer, exp, log, maximum, where
from sa_core.problems.supervised.base import FitSolution, SupervisedProblem
from sa_core.problems.supervised.design_matrix import (
    compute_linear_scores,
    compute_mean_gradient,
    compute_second_moments,
)
from sa_core.problems.supervised.logistic_solver import compute_log_losses, solve_maximum_likelihood
from sa_core.problems.supervised.plot_spec import FitPlotSpec

_BLOCK_SCORE_COUNT = 48_000  # scores in memory per block
_MIN_BLOCK_POINT_COUNT = 16
_MAX_SAMPLED_ROWS = 1000  # maximum number of rows for `estimate_excess_loss`


class LogisticProblem(SupervisedProblem):
    label = N_("Logistic regression")
    loss_name = N_("log loss")
    max_link_derivative = 0.25
    example_config: ClassVar[dict[str, Any]] = {"data": {"kind": "classes"}}
    example_data: ClassVar[dict[str, dict[str, Any]]] = {
        "classes": {},
        "values": {"rows": [[1, 0], [2, 0], [3, 1], [4, 0], [5, 1]]},
    }
    example_step_count = 3000

    kind: str = "logistic"

    def emit_row_loss(self, scores: list[ScalarTracer], y: ScalarTracer) -> ScalarTracer:
        """Return the log loss, shifted by the maximum score to prevent overflow."""
        scores = scores if len(scores) > 1 else [ScalarTracer.from_value(0.0), *scores]
        max_score = reduce(maximum, scores)
        label_score = sum(where(y.equals(index), score, 0.0) for index, score in enumerate(scores))
        return ScalarTracer.from_value(
            max_score - label_score + log(sum(exp(score - max_score) for score in scores))
        )

    def emit_residuals(self, scores: list[ScalarTracer], y: ScalarTracer) -> list[ScalarTracer]:
        """Return each class's predicted probability, minus 1 for the true class `y`."""
        if len(scores) == 1:
            return [1 / (1 + exp(-scores[0])) - y]
        max_score = reduce(maximum, scores)
        weights = [exp(score - max_score) for score in scores]
        total = sum(weights)
        return [weight / total - y.equals(index) * 1.0 for index, weight in enumerate(weights)]

    @cached_property
    def full_dataset(self) -> Dataset:
        return self.data.select_dataset(self.target or "-1").encode_classes()

    @property
    def output_count(self) -> int:
        class_count = len(self.dataset.class_names)
        return class_count if class_count > 2 else 1

    @property
    def observation_latex(self) -> str:  # type: ignore[override]
        link = r"\sigma(w_k \cdot x_j)" if self.output_count == 1 else r"\text{softmax}(w_k x_j)"
        return rf"\tilde g(w_k) = \frac{{1}}{{m}}\sum_{{j \in I_k}} ({link} - y_j)\,x_j"

    @property
    def optimum_name(self) -> str:
        return _("the ridge fit") if self.ridge else _("the maximum likelihood fit")

    def apply_inverse_link(self, scores: FloatArray) -> FloatArray:
        return np.asarray((1 + np.tanh(scores / 2)) / 2)

    def solve_coefficients(
        self,
        table: FloatArray,
        moments: FloatArray,
        penalty: FloatArray,
        free_mask: NDArray[np.bool_],
    ) -> FitSolution:
        class_names = self.dataset.class_names
        degeneracy = ""
        coefficients, has_converged = solve_maximum_likelihood(
            table, len(class_names), penalty, free_mask
        )
        if not has_converged:
            degeneracy = _(
                "Some classes are linearly separable, so the optimal coefficients are infinite."
            )
        if self.output_count > 1:
            coefficients = (
                np.vstack([np.zeros(self.column_count), coefficients])
                - coefficients.sum(axis=0) / self.output_count
            )
        return FitSolution(coefficients.ravel(), degeneracy)

    @property
    def gradient_cost(self) -> int:
        return self.row_count * self.dim

    def _compute_scores(self, table: FloatArray, w: FloatArray) -> FloatArray:
        """Return the scores at each row of `w`, shape (output_count, point_count, row_count)."""
        coefficients = (
            w.reshape(len(w), self.output_count, -1).swapaxes(0, 1).reshape(-1, self.column_count)
        )
        scores = coefficients[:, 1:] @ table[:, :-1].T + coefficients[:, :1]
        return np.asarray(scores.reshape(self.output_count, len(w), -1))

    def _compute_residuals(self, table: FloatArray, point: FloatArray) -> FloatArray:
        """Return the values of `emit_residuals` at `point`, shape (output_count, row_count)."""
        scores = self._compute_scores(table, point[None])[:, 0]
        if self.output_count == 1:
            return self.apply_inverse_link(scores) - table[:, -1]
        probabilities = np.exp(scores - np.logaddexp.reduce(scores))
        return np.asarray(probabilities - (table[:, -1] == np.arange(self.output_count)[:, None]))

    def compute_gradient(self, w: FloatArray) -> FloatArray:
        rows = [
            compute_mean_gradient(
                self.design_matrix, self._compute_residuals(self.design_matrix, point).T
            )
            for point in w
        ]
        return np.reshape(rows, w.shape) + self.ridge_weights * w

    def compute_jacobian(self, w: FloatArray) -> FloatArray | None:
        if self.output_count > 1:  # singular: a common shift of all classes has no effect
            return None
        probabilities = (
            self.apply_inverse_link(compute_linear_scores(self.design_matrix, point)) for point in w
        )
        return np.array(
            [
                compute_second_moments(self.design_matrix, p * (1 - p))
                + np.diag(self.ridge_weights)
                for p in probabilities
            ]
        )

    def compute_noise_covariance(self, optimum: FloatArray) -> FloatArray:
        residuals = self._compute_residuals(self.design_matrix, optimum)[0]
        ridge_gradient = self.ridge_weights * optimum
        return compute_second_moments(self.design_matrix, residuals * residuals) - np.outer(
            ridge_gradient, ridge_gradient
        )

    def _compute_mean_loss(self, table: FloatArray, w: FloatArray) -> FloatArray:
        """Return the mean log loss at each row of `w`, in blocks that fit in the CPU cache."""
        coefficients = w.reshape(len(w), self.output_count, -1).swapaxes(0, 1)
        if self.output_count == 1:  # the score of class 0 is fixed at 0
            coefficients = np.concatenate([np.zeros_like(coefficients), coefficients])
        other_count = len(coefficients) - 1
        block_row_count = max(_BLOCK_SCORE_COUNT // _MIN_BLOCK_POINT_COUNT // other_count, 1)
        block_point_count = max(
            _BLOCK_SCORE_COUNT // min(block_row_count, len(table)) // other_count, 1
        )
        totals = np.zeros(len(w))
        for label, label_coefficients in enumerate(coefficients):
            # The intercept moves to the last column, where each block gets ones for its labels.
            differences = np.roll(np.delete(coefficients, label, 0) - label_coefficients, -1, 2)
            row_indices = np.flatnonzero(table[:, -1] == label)
            for first_row in range(0, len(row_indices), block_row_count):
                block = table[row_indices[first_row : first_row + block_row_count]]
                block[:, -1] = 1
                for first_point in range(0, len(w), block_point_count):
                    points = slice(first_point, first_point + block_point_count)
                    totals[points] += compute_log_losses(differences[:, points] @ block.T).sum(1)
        return totals / len(table)

    def compute_losses(self, w: FloatArray) -> dict[str, FloatArray]:
        training_loss = self._compute_mean_loss(self.design_matrix, w)
        w_optimal = self.solution.w
        excess_loss = (
            training_loss - self.min_loss + (w * w - w_optimal * w_optimal) @ self.ridge_weights / 2
        )
        losses = {"excess": excess_loss.clip(min=0), "training": training_loss}
        if self.holdout_row_count:
            losses["held out"] = self._compute_mean_loss(self.holdout_design_matrix, w)
        return losses

    def estimate_excess_loss(self, w: FloatArray) -> FloatArray:
        """Estimate the excess loss at each row of `w` from a subsample of the data.

        Subtracting the subsample's tangent at the optimum keeps the estimate nonnegative.
        """
        table = self.design_matrix[:: self.row_count // _MAX_SAMPLED_ROWS + 1]
        w_optimal = self.solution.w
        gradient = compute_mean_gradient(table, self._compute_residuals(table, w_optimal).T).ravel()
        e = w - w_optimal
        loss_increase = self._compute_mean_loss(table, w) - self._compute_mean_loss(
            table, w_optimal[None]
        )
        return np.asarray(loss_increase - e @ gradient + (e * e) @ self.ridge_weights / 2).clip(
            min=0
        )

    @property
    def loss_cost(self) -> int:
        return len(self.full_dataset.values) * self.output_count

    @cached_property
    def min_loss(self) -> float:
        loss = float(self._compute_mean_loss(self.design_matrix, self.solution.w[None])[0])
        # If all rows are classified correctly, scaling up w makes the loss tend to 0.
        is_separable = self.solution.degeneracy and not self.ridge and loss * self.row_count < 0.5
        return 0.0 if is_separable else loss

    def compute_fit_metrics(self, w: FloatArray) -> dict[str, float | None]:
        def compute_accuracy(table: FloatArray) -> float:
            scores = self._compute_scores(table, w[None])[:, 0]
            predictions = scores.argmax(axis=0) if self.output_count > 1 else scores[0] > 0
            return float(np.mean(predictions == table[:, -1]))

        holdout_accuracy = (
            compute_accuracy(self.holdout_design_matrix) if self.holdout_row_count else None
        )
        return {
            "accuracy": compute_accuracy(self.design_matrix),
            "holdout_accuracy": holdout_accuracy,
        }

    @property
    def notes(self) -> list[str]:
        negative_class, positive_class = self.dataset.class_names[:2]
        if self.output_count > 1 or (negative_class, positive_class) == ("0", "1"):
            return super().notes
        encoding_note = _('"{yes}" is encoded as 1 and "{no}" as 0.').format(
            yes=positive_class, no=negative_class
        )
        return [*super().notes, encoding_note]

    def build_plot_spec(self) -> PlotSpec:
        if self.dim != 3:
            return self.build_curve_plot_spec() if self.dim == 2 else BarPlotSpec()
        return FitPlotSpec(
            self.samples,
            self.dataset.column_names,
            self._compute_decision_boundary,
            self.dataset.class_names,
        )

    def _compute_decision_boundary(self, w: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the x and y of two distant points on the line of equal class probabilities."""
        mean, sd = self._feature_scaling
        intercept, slopes = w[0] + w[1:] @ mean, w[1:] * sd
        unit_normal = slopes / np.hypot(*slopes)
        nearest_point = -intercept / np.hypot(*slopes) * unit_normal
        x, y = (mean + sd * (nearest_point + np.outer([-20, 20], unit_normal[::-1] * [1, -1]))).T
        return x, y
