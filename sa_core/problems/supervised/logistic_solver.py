"""Maximum likelihood coefficients for two or more classes, by Newton's method."""

from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from sa_core.common.array_types import FloatArray
from sa_core.common.cancellation import check_cancellation
from sa_core.problems.supervised.design_matrix import (
    compute_linear_scores,
    compute_mean_gradient,
    compute_second_moments,
)

_SEPARATION_RIDGE = 1e-11  # regularizes the Hessian when the classes are separable
_SATURATION_MARGIN = 40.0  # the margin at which a row's loss is below the rounding error
_MAX_ITERATIONS = 100
_MIN_HESSIAN_EIGENVALUE = 1e-13  # at unit diagonal
_SCORE_TOLERANCE = 1e-7  # relative
_DECREMENT_TOLERANCE = 1e-10


def compute_log_losses(relative_scores: FloatArray) -> FloatArray:
    """Return the log loss of each point and row, shape (point_count, row_count).

    Args:
        relative_scores: Each other class's score minus that of the row's true class, with shape
            (class_count - 1, point_count, row_count).
    """
    # Sum the other classes' odds against the true class. logaddexp is four times slower.
    with np.errstate(over="ignore"):
        losses: FloatArray = np.log1p(np.exp(relative_scores).sum(axis=0))
    if (has_overflowed := np.isinf(losses)).any():
        losses[has_overflowed] = np.logaddexp.reduce(relative_scores[:, has_overflowed])
    return losses


def solve_maximum_likelihood(
    table: FloatArray, class_count: int, ridge_matrix: FloatArray, free_mask: NDArray[np.bool_]
) -> tuple[FloatArray, bool]:
    """Minimize the penalized log loss by damped Newton iteration.

    The minimizer is infinite exactly when some classes are separable. The iteration then continues
    with a small ridge until the loss is near its infimum.

    Args:
        table: Features and then the class index, shape (row_count, column_count).
        class_count: Number of classes.
        ridge_matrix: Quadratic penalty, shape (column_count, column_count).
        free_mask: The columns to use, shape (column_count,).

    Returns:
        The coefficients relative to class 0, shape (class_count - 1, column_count), and whether
        they converged to a finite minimizer.
    """
    # Center on the median, which unlike the mean is robust to outliers.
    center = np.median(table[:: len(table) // 1000 + 1, :-1], axis=0)
    table = table - np.append(center, 0)
    label_mask = table[:, -1] == np.arange(class_count)[:, None]
    output_count = class_count - 1
    active_mask = np.tile(free_mask, output_count)
    # With several classes, the penalty is on coefficients that add up to 0 over the classes.
    penalty = np.kron(np.eye(output_count) - (output_count > 1) / class_count, ridge_matrix)

    def compute_relative_scores(w: FloatArray) -> FloatArray:
        scores = np.vstack(
            [np.zeros(len(table)), compute_linear_scores(table, w.reshape(output_count, -1)).T]
        )
        return np.asarray(scores - (scores * label_mask).sum(axis=0))

    def compute_objective(w: FloatArray, losses: FloatArray) -> float:
        return float(losses.mean() + w @ penalty @ w / 2)

    w = np.zeros(len(active_mask))
    has_converged, is_finite = False, True
    relative_scores = compute_relative_scores(w)
    losses = _compute_log_sum_exp(relative_scores)
    for _iteration in range(_MAX_ITERATIONS):
        check_cancellation()
        if not ridge_matrix.any() and (margin := -relative_scores[~label_mask].max()) > 0:
            w, is_finite = w * max(_SATURATION_MARGIN / margin, 1), False
            break
        probabilities = np.exp(relative_scores - losses)
        complements = np.where(
            label_mask, -np.expm1(-losses), 1 - probabilities
        )  # exact even if tiny
        hessian = (_compute_hessian(table, probabilities[1:], complements[1:]) + penalty)[
            np.ix_(active_mask, active_mask)
        ]
        scale = np.sqrt(hessian.diagonal())
        hessian /= np.outer(scale, scale)
        if is_finite and (
            not scale.min() > 0 or np.linalg.eigvalsh(hessian)[0] < _MIN_HESSIAN_EIGENVALUE
        ):
            is_finite, penalty = False, penalty + _SEPARATION_RIDGE * np.eye(len(w))
            continue
        gradient = (
            compute_mean_gradient(
                table, np.where(label_mask, -complements, probabilities)[1:].T
            ).ravel()
            + penalty @ w
        )
        step = np.zeros_like(w)
        step[active_mask] = -np.linalg.solve(hessian, gradient[active_mask] / scale) / scale
        score_change = compute_relative_scores(step)
        max_objective = compute_objective(w, losses) * (1 + 1e-9)
        is_step_small = (
            np.abs(score_change) < _SCORE_TOLERANCE * (1 + np.abs(relative_scores))
        ).all()
        has_converged = bool(is_step_small) or (
            not is_finite and float(-gradient @ step) < _DECREMENT_TOLERANCE
        )
        if has_converged:
            w = w + step
            break
        while (
            compute_objective(
                w + step, losses := _compute_log_sum_exp(relative_scores + score_change)
            )
            > max_objective
        ):
            step, score_change = step / 2, score_change / 2
        w, relative_scores = w + step, relative_scores + score_change
    coefficients = w.reshape(output_count, -1)
    return np.column_stack(
        [coefficients[:, 0] - coefficients[:, 1:] @ center, coefficients[:, 1:]]
    ), has_converged and is_finite


def _compute_log_sum_exp(logarithms: FloatArray) -> FloatArray:
    return np.asarray(np.logaddexp.reduce(logarithms))


def _compute_hessian(
    table: FloatArray, probabilities: FloatArray, complements: FloatArray
) -> FloatArray:
    """Return the Hessian of the mean log loss, a square of side output_count * column_count.

    `probabilities` and `complements` (1 - p) have shape (output_count, row_count).
    """
    blocks = {
        (a, b): compute_second_moments(
            table, probabilities[a] * (complements[a] if a == b else -probabilities[b])
        )
        for a, b in combinations_with_replacement(range(len(probabilities)), 2)
    }
    class_indices = range(len(probabilities))
    return np.block([[blocks[min(a, b), max(a, b)] for b in class_indices] for a in class_indices])
