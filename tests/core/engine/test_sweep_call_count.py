"""The predicted number of function calls in a sweep, against a counter in the function."""

import pytest

import sa_core
from sa_core.engine import successive_halving
from sa_core.engine.successive_halving import count_max_function_calls, run_successive_halving

LOSS_RULE = {"kind": "typed", "update": "w = w - a*grad(w + 0.1*g)/(1 + loss^2)"}


def count_calls(rule, ranges, sample_budget):
    """Return the predicted and the actual number of calls, and the number of rounds."""
    points = []

    def sample_gradient(w, rng):
        points.append(w)
        return w + rng.normal(size=2)

    problem = {
        "kind": "function",
        "g": sample_gradient,
        "objective": lambda w, rng: float(sample_gradient(w, rng)[0] ** 2),
    }
    method = {"rule": rule, "step": 0.01, "batch": 2}
    experiment = sa_core.Experiment.from_table(
        {"format": 1, "problem": problem, "method": [method], "start": [1, 2], "steps": 6}
    )
    predicted_count = count_max_function_calls(experiment, ranges, sample_budget)
    assert not points
    ranking = run_successive_halving(experiment, ranges, sample_budget, lambda _ranking: None)
    return predicted_count, len(points), len(ranking.rounds)


@pytest.mark.parametrize(
    ("rule", "sample_budget"), [("plain", 12), ("kiefer-wolfowitz", None), (LOSS_RULE, None)]
)
def test_call_count_of_one_round_is_exact(rule, sample_budget):
    ranges = {"method.batch": [1, 5], "method.step.scale": [0.01, 0.02]}
    predicted_count, actual_count, _round_count = count_calls(rule, ranges, sample_budget)
    assert predicted_count == actual_count


def test_call_count_of_several_rounds_is_an_upper_bound(monkeypatch):
    monkeypatch.setattr(successive_halving, "_FIRST_ROUND_COST", 3000)
    ranges = {"method.step.scale": [0.001 * factor for factor in range(1, 41)]}
    predicted_count, actual_count, round_count = count_calls("plain", ranges, None)
    assert round_count > 1
    # No finalist diverges, so 24 replacements of 4 runs, 6 steps and batch size 2 are unused.
    assert predicted_count == actual_count + 24 * 4 * 6 * 2
