import itertools

import pytest

from sa_core.algorithm.schedules import check_step_sum_conditions
from sa_core.engine.results.convergence_conditions import (
    describe_guarantee,
    list_convergence_conditions,
    select_theorem,
)
from sa_core.engine.results.measured_rate import estimate_log_log_slope
from tests.builders import CUBIC_ROOT_PROBLEM, MEAN_PROBLEM, run_single_method


@pytest.mark.parametrize(
    ("expected", "formulas"),
    [
        ((True, True), "1/k; 1/k^0.51; k^-1; 1/(2k+1); k/(k^2+1); 1/((k+1)*log(k+1)); log(k+1)/k"),
        (
            (True, True),
            "1/(sqrt(k)*log(k+1)); min(0.1, 10/k); (2+sin(k))/k; sin(1/k); 1/ceil(k/10)",
        ),
        ((True, True), "1/k + 1/k^2; 1/(k^(1/3))^3; tanh(k)/k; 1/k + exp(-k); 1/(k+(-1)^2)"),
        (
            (True, False),
            "0.1; 1/sqrt(k); 1/k^0.3; 1/log(k+1); max(0.01, 1/k); k/(k+1); k; exp(1/k)",
        ),
        ((True, False), "1/sqrt(k*log2(k+1)); 0.1 + 0.5^k"),
        (
            (False, True),
            "1/k^2; 1/k^1.001; 0.99^k; exp(-k/100); 1/(k*log(k+1)^2); 0.5^floor(k/100)",
        ),
        ((False, True), "k^3/2^k; abs(sin(k))/k^2"),
    ],
)
def test_step_sum_conditions_match_known_series(expected, formulas):
    assert {
        formula: check_step_sum_conditions(formula) for formula in formulas.split(";")
    } == dict.fromkeys(formulas.split(";"), expected)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("1/k - 1/(k+1)", (False, True)),
        ("sqrt(k+1) - sqrt(k)", (True, False)),
        ("abs(sin(k))/k", (True, True)),
        ("1/k^(1+1/k)", (True, True)),
        ("exp(k - 2*log(k))/exp(k)", (False, True)),
        ("log(1 + 1/k)", (True, True)),
        ("max(0, 1 - k/100)", (False, True)),
        ("exp(-sqrt(k))", (False, True)),
        ("1 - cos(1/k)", (False, True)),
    ],
)
def test_difficult_series_are_classified_correctly_or_unknown(formula, expected):
    assert all(
        actual in (None, expected_value)
        for actual, expected_value in zip(check_step_sum_conditions(formula), expected, strict=True)
    )


@pytest.mark.parametrize("formula", ["1/k - 1/(k+1)", "abs(sin(k))/k"])
def test_upper_bound_proves_convergence_of_squared_sum(formula):
    assert check_step_sum_conditions(formula)[1] is True


def test_equivalent_power_schedules_are_never_misclassified_and_mostly_decided():
    """The sum of 1/(k^p log(k)^q) is finite if p > 1, or if p = 1 and q > 1."""
    templates = [
        "3X", "X/(1 + X)", "min(0.1, X)", "tanh(X)", "(2 + cos(k))*X", "X + 0.5^k", "sqrt(X^2)",
        "X*k/(k+7)", "log(1 + X)", "1 - exp(-X)",
    ]  # fmt: skip
    decided_flags = []
    for template, p, q in itertools.product(templates, [0.3, 0.5, 0.75, 1, 1.5], [0, 0.5, 1, 2]):
        formula = template.replace("X", f"(1/(k^{p}*log(k+1)^{q}))")
        expected = (p, q) <= (1, 1), (2 * p, 2 * q) > (1, 1)
        for actual, expected_value in zip(
            check_step_sum_conditions(formula), expected, strict=True
        ):
            assert actual in (None, expected_value), formula
            decided_flags.append(actual is not None)
    assert sum(decided_flags) >= 0.8 * len(decided_flags)


def list_conditions(problem, method=None, **settings):
    method = run_single_method(problem, {"step": "1/k"} | (method or {}), steps=1, **settings)
    return list_convergence_conditions(method)


@pytest.mark.parametrize(
    ("g", "expected_status", "expected_reason"),
    [
        ("w^3 - 5", False, "The slope is 0 at w = 0."),
        ("w^3 + w", False, "301 at w = 10, and is unbounded as w → ∞"),
        ("tanh(w - 1)", False, "6.09e−8 at w = 10, and tends to 0 as w → ∞"),
        ("exp(w) - 2", False, "tends to 0 as w → −∞"),
        ("w + 2sin(w)", False, "The slope is −"),
        ("log(w)", False, "0.1 at w = 10, and tends to 0"),
        ("1 - w", False, "−1 at every w"),
        ("2w - 1", True, "2 at every w"),
        ("w + 0.5sin(w)", True, "between 0.5 and 1.5"),
        ("w + tanh(w)", True, "between 1 and 2"),
        # The slope is negative only in a narrow region far from any scanned point.
        ("w - 2tanh(w - 12345.678)", None, "no bound was proved"),
        ("w - floor(w/50)", None, "no bound was proved"),
        # This equals w, but the symbolic derivative is 0 at the kink of abs.
        ("sign(w)*abs(w)", None, "no bound was proved"),
    ],
)
def test_slope_condition_is_decided_for_all_w(g, expected_status, expected_reason):
    condition = list_conditions({"kind": "root", "g": g}, start=1)[2]
    assert condition.is_satisfied is expected_status
    assert expected_reason in condition.reason


@pytest.mark.parametrize(
    ("problem", "expected_status"),
    [
        ({"kind": "surface", "f": "x^2 + xy + 2y^2 + 0.3sin(x + y)"}, True),
        ({"kind": "surface", "f": "x^2 + 1e-9*y^2"}, True),
        ({"kind": "surface", "f": "(1 - x)^2 + 100(y - x^2)^2"}, False),
        ({"kind": "surface", "f": "x^2 - y^2"}, False),
        (MEAN_PROBLEM, True),
        (MEAN_PROBLEM | {"kind": "quantile"}, False),
        ({"kind": "logistic", "data": {"kind": "classes"}, "ridge": 0.1}, False),
    ],
)
def test_curvature_condition_is_classified(problem, expected_status):
    assert list_conditions(problem)[2].is_satisfied is expected_status


@pytest.mark.parametrize(
    ("method", "expected_status"),
    [
        ({"sampling": "replacement"}, True),
        ({"sampling": "shuffle"}, False),
        ({"sampling": "in-order"}, False),
        ({"batch": "all"}, True),
    ],
)
def test_sampling_condition_requires_iid_samples(method, expected_status):
    condition = list_conditions(MEAN_PROBLEM, method)[3]
    assert (str(condition.requirement), condition.is_satisfied) == (
        "x₁, x₂, … are i.i.d.",
        expected_status,
    )


@pytest.mark.parametrize(
    ("settings", "expected_status"),
    [
        ({"noise": 1}, True),
        ({"noise": "2 + sin(w)"}, True),
        ({"noise": "w^2"}, None),
        ({"noise": 1, "distribution": {"kind": "student", "df": 2}}, False),
        ({"noise": 1, "distribution": {"kind": "biased"}}, False),
    ],
)
def test_noise_condition_is_classified(settings, expected_status):
    assert list_conditions({"kind": "root", "g": "w"} | settings)[3].is_satisfied is expected_status


def test_failed_condition_states_requirement_and_not_its_negation():
    conditions = list_conditions(MEAN_PROBLEM, {"step": 0.1})
    assert (
        str(conditions[1]) == "Requires Σaₖ² < ∞. Fails: The squares of 0.1 have an infinite sum."
    )
    assert describe_guarantee(conditions).startswith("No guarantee")


def test_bounds_invalidate_convergence_guarantee():
    assert "almost surely" in describe_guarantee(list_conditions(MEAN_PROBLEM))
    assert "fails" in describe_guarantee(list_conditions(MEAN_PROBLEM, {"bounds": [-99, 99]}))


@pytest.mark.parametrize(
    ("problem", "method", "expected_name"),
    [
        (CUBIC_ROOT_PROBLEM, {}, "Theorem 6.1 (Robbins-Monro)"),
        (MEAN_PROBLEM, {}, "Theorem 6.4 (convergence of SGD)"),
        (MEAN_PROBLEM, {"rule": "adam"}, ""),
        ({"kind": "drift"}, {}, ""),
    ],
)
def test_theorem_matches_problem_and_rule(problem, method, expected_name):
    result = run_single_method(problem, {"step": "0.1/k"} | method)
    assert select_theorem(result.plan).name == expected_name
    assert bool(list_convergence_conditions(result)) == bool(expected_name)


def test_single_run_has_no_measured_slope():
    assert estimate_log_log_slope(run_single_method(MEAN_PROBLEM, steps=100)) is None
