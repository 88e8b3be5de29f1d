"""Results are independent of a run's SIMD lane and of the vector width of reductions."""

from dataclasses import replace

import numpy as np
import pytest

from sa_core.jit import tracing
from sa_core.jit.ir_builder import current_function
from sa_core.problems import PROBLEMS
from sa_core.problems.mdp.learners.agent import Agent
from sa_core.simulation.ensemble import EnsembleState
from tests.builders import (
    CUBIC_ROOT_PROBLEM,
    build_example_experiment,
    build_experiment,
    list_compatible_rule_names,
    run_single_method,
)

RUN_COUNT, STEP_COUNT = 20, 40  # the primary run, two full blocks and a partial block
DIMENSIONS = [1, 3, 4, 8, 9, 15, 16, 17, 32, 47, 48, 53, 200]


def simulate_ensemble(plan):
    ensemble = EnsembleState(plan)
    ensemble.advance_steps(0, [STEP_COUNT])
    return ensemble


def assert_ensemble_matches_single_runs(plan, tolerance=0):
    ensemble = simulate_ensemble(plan)
    diverged_at = ensemble.read_field("diverged_at")
    assert len(diverged_at) == RUN_COUNT
    fields = [name + suffix for name in plan.estimate_fields for suffix in ("", "_distance")]
    fields += [
        f"{name}_error" for name in plan.estimate_fields if not plan.has_sparse_updates(name)
    ]
    for run_index in range(RUN_COUNT):
        single_run = simulate_ensemble(replace(plan, primary_run_index=run_index, run_count=1))
        assert single_run.read_field("diverged_at")[0] == diverged_at[run_index], run_index
        for name in [] if diverged_at[run_index] else fields:
            np.testing.assert_allclose(
                ensemble.read_field(name)[run_index],
                single_run.read_field(name)[0],
                rtol=tolerance,
                atol=tolerance,
                equal_nan=False,
                err_msg=f"{name} of run {run_index}",
            )
    assert len(np.unique(ensemble.read_field("rng_state"))) == RUN_COUNT
    # On mean and quantile problems, SVRG cancels all noise in a short run.
    is_noiseless = plan.rule.kind == "svrg" and plan.problem.kind in ("mean", "quantile")
    assert is_noiseless or len(np.unique(ensemble.read_field("w"), axis=0)) > 1
    return ensemble


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        (kind, rule)
        for kind in PROBLEMS
        if kind != "measured"
        for rule in list_compatible_rule_names(build_example_experiment(kind).problem)
    ],
)
def test_ensemble_matches_single_runs_for_every_problem_and_rule(kind, rule):
    method = {"rule": rule, "step": "0.02/k^0.6", "average_from": 9}
    plan = build_example_experiment(kind, method, steps=STEP_COUNT, runs=RUN_COUNT).plans[0]
    ensemble = assert_ensemble_matches_single_runs(plan)
    assert not ensemble.read_field("diverged_at").any()


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("mean", {"batch": 3}),
        ("mean", {"batch": 7, "sampling": "shuffle"}),
        ("logistic", {"batch": 7, "sampling": "shuffle", "rule": "spsa", "step": 0.01}),
        ("regression", {"batch": "all", "rule": "spsa", "step": 0.01}),
        ("root", {"batch": 3, "bounds": [1, 1.75]}),
        ("random-walk", {"step": "1/k", "count": "visits"}),
    ],
    ids=str,
)
def test_ensemble_matches_single_runs_with_batching_bounds_and_visit_counts(kind, method):
    assert_ensemble_matches_single_runs(
        build_example_experiment(kind, method, steps=STEP_COUNT, runs=RUN_COUNT).plans[0]
    )


@pytest.mark.parametrize(
    "method",
    [
        {"epsilon": 0.3},
        {"epsilon": "1/sqrt(k)", "learner": "sarsa", "lookahead": 3},
        {"epsilon": 0.3, "learner": "expected-sarsa", "bounds": [-0.5, 0.5]},
        {"learner": "td"},
        {"step": 3000},  # some runs diverge
        {"step": 3000, "learner": "sarsa", "lookahead": 8},  # some diverge with pending updates
    ],
    ids=str,
)
def test_simd_blocks_of_value_tables_match_single_runs(method):
    problem = {"kind": "grid-world", "map": "S...\n.T#.\n....", "episodic": True, "slip": 0.2}
    experiment = build_experiment(problem, {"step": 0.5} | method, steps=STEP_COUNT, runs=RUN_COUNT)
    (plan,) = experiment.plans
    ensemble = assert_ensemble_matches_single_runs(plan, 1e-12)
    assert ensemble.secondary_runs.lane_count == 8
    assert ensemble.read_field("diverged_at").any() == ("step" in method)
    for run_index in range(1, RUN_COUNT):
        single_run = simulate_ensemble(replace(plan, primary_run_index=run_index, run_count=1))
        episode_count = single_run.read_field("episodes")[0]
        assert ensemble.read_field("episodes")[run_index] == episode_count
        np.testing.assert_allclose(
            ensemble.secondary_runs.sampler.episode_log[:, run_index - 1],
            single_run.primary_run.sampler.episode_log[:, 0],
            rtol=1e-12,
        )


def test_inactive_lanes_of_n_step_sarsa_hold_valid_actions(monkeypatch):
    """A gather also loads the inactive lanes, so their indices must be within the arrays."""
    take_action = Agent.take_action

    def check_all_lanes(agent, action):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(current_function.get(), "active_mask", None)
            agent.run_state.mark_diverged_unless(action >= 0, 1)
        return take_action(agent, action)

    monkeypatch.setattr(Agent, "take_action", check_all_lanes)
    monkeypatch.setattr(tracing, "_kernel_cache", [])
    problem = {"kind": "grid-world", "map": "S.T", "episodic": True}
    method = {"step": 0.5, "learner": "sarsa", "lookahead": 3}
    (plan,) = build_experiment(problem, method, steps=STEP_COUNT, runs=RUN_COUNT).plans
    assert not simulate_ensemble(plan).read_field("diverged_at").any()


def test_diverged_run_does_not_affect_other_lanes():
    plan = build_experiment(
        CUBIC_ROOT_PROBLEM, {"step": "0.6/k"}, steps=STEP_COUNT, runs=RUN_COUNT
    ).plans[0]
    ensemble = assert_ensemble_matches_single_runs(plan)
    assert ensemble.secondary_runs.lane_count == 8
    assert 0 < np.count_nonzero(ensemble.read_field("diverged_at")[1:]) < RUN_COUNT - 1


@pytest.mark.parametrize(("dim", "lane_count"), [(3, 8), (4, 8), (8, 8), (9, 1), (53, 1)])
def test_ensemble_matches_single_runs_in_higher_dimensions(dim, lane_count):
    """For dim >= 4, a single-lane block sums coordinates in a different order."""
    problem = {"kind": "regression", "data": {"kind": "line", "dim": dim - 1, "n": 200}}
    plan = build_experiment(
        problem, {"step": 0.01, "batch": 2}, steps=STEP_COUNT, runs=RUN_COUNT
    ).plans[0]
    ensemble = assert_ensemble_matches_single_runs(
        plan, 1e-12 if dim >= 4 and lane_count > 1 else 0
    )
    assert ensemble.secondary_runs.lane_count == lane_count


@pytest.mark.parametrize("dim", DIMENSIONS)
def test_vectorized_means_and_norms_match_numpy(dim):
    rows = np.random.RandomState(dim).normal(size=(12, dim))
    problem = {"kind": "mean", "data": {"kind": "values", "rows": rows.tolist()}}
    trajectory = run_single_method(
        problem, {"step": 0.3, "batch": 3, "sampling": "in-order"}, steps=4
    ).trail
    w = np.zeros(dim)
    for k, batch in enumerate(np.split(rows, 4), 1):
        w = w - 0.3 * (w - batch.mean(axis=0))
        assert trajectory.w[k] == pytest.approx(w, abs=1e-13)
        assert trajectory.distance[k] == pytest.approx(
            np.linalg.norm(w - rows.mean(axis=0)), abs=1e-12
        )


@pytest.mark.parametrize("batch", [5, "all"])
@pytest.mark.parametrize("dim", DIMENSIONS[1:])
def test_vectorized_dot_products_match_numpy(dim, batch):
    rows = np.random.RandomState(dim).normal(size=(2 * dim + 20, dim))
    data = {"kind": "values", "rows": rows.tolist()}
    method = {"step": 0.01, "batch": batch, "sampling": "in-order"}
    trajectory = run_single_method(
        {"kind": "regression", "standardize": False, "data": data}, method, steps=4
    ).trail
    x = np.c_[np.ones(len(rows)), rows[:, :-1]]
    y = rows[:, -1]
    w = np.zeros(dim)
    for k in range(1, 5):
        batch_slice = slice(None) if batch == "all" else slice(batch * (k - 1), batch * k)
        w = w - 0.01 * (x[batch_slice] @ w - y[batch_slice]) @ x[batch_slice] / len(y[batch_slice])
        assert trajectory.w[k] == pytest.approx(w, abs=1e-12)
