"""State depends only on the experiment and k, for every problem, rule and sampling mode."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest

import sa_core
from sa_core.algorithm.rules import RULES
from sa_core.experiment.experiment import apply_changes
from sa_core.export.step_csv import generate_step_csv_chunks
from sa_core.problems import PROBLEMS
from tests.builders import (
    CUBIC_ROOT_PROBLEM,
    MEAN_PROBLEM,
    build_example_experiment,
    build_experiment,
    serialize_snapshot,
)

DATASET_KINDS = {"mean", "quantile", "regression", "logistic"}
MDP_KINDS = {"random-walk", "grid-world"}
# The compatible problem kinds for each sampling mode and each rule.
SAMPLING_CASES = [
    ({}, set(PROBLEMS)),
    ({"batch": 3}, DATASET_KINDS | {"root", "surface"}),
    ({"batch": 3, "sampling": "shuffle"}, DATASET_KINDS),
    ({"batch": 3, "sampling": "in-order"}, DATASET_KINDS),
    ({"batch": "all"}, DATASET_KINDS),
    ({"count": "visits"}, MDP_KINDS),
]
RESTRICTED_RULE_KINDS = {
    "spsa": DATASET_KINDS | {"surface"},
    "kiefer-wolfowitz": DATASET_KINDS | {"surface"},
}
RESTRICTED_RULE_KINDS |= {"svrg": DATASET_KINDS, "saga": DATASET_KINDS}
COMPATIBLE_KINDS_BY_RULE = {
    name: RESTRICTED_RULE_KINDS.get(name, set(PROBLEMS))
    - (MDP_KINDS if rule().equations.state_names else set())
    for name, rule in RULES.items()
}


def list_combinations(is_compatible):
    return [
        pytest.param(
            kind,
            {"rule": rule, "step": "0.05/k^0.6", "average_from": 9, **sampling},
            id="-".join(map(str, [kind, rule, *sampling.values()])),
        )
        for kind, rule, (sampling, sampling_kinds) in itertools.product(
            PROBLEMS, RULES, SAMPLING_CASES
        )
        if (kind in sampling_kinds & COMPATIBLE_KINDS_BY_RULE[rule]) == is_compatible
    ]


def test_incompatible_combinations_are_rejected():
    for combination in list_combinations(is_compatible=False):
        with pytest.raises(sa_core.InputError, match="method"):
            build_example_experiment(*combination.values, steps=40)


@pytest.mark.parametrize(("kind", "method"), list_combinations(is_compatible=True))
def test_stepping_seeking_and_serialization_give_identical_snapshots(kind, method, tmp_path):
    config = build_example_experiment(kind, method, steps=40, runs=3)
    final_snapshot = serialize_snapshot(sa_core.run(config))
    run = sa_core.Run(config)
    snapshots = []
    for k in range(config.steps + 1):
        run.seek(k)
        snapshots.append(serialize_snapshot(run.snapshot()))
    assert snapshots[-1] == final_snapshot
    assert snapshots[1] != snapshots[2]
    for k in (39, 40, 23, 24, 0, 1, 37, 0, 40):
        run.seek(k)
        assert serialize_snapshot(run.snapshot()) == snapshots[k]

    sa_core.save(config, tmp_path / "saved.toml")
    for copy in (sa_core.load(tmp_path / "saved.toml"), pickle.loads(pickle.dumps(config))):
        assert copy == config
        assert serialize_snapshot(sa_core.run(copy)) == final_snapshot


def test_long_run_is_independent_of_seek_order():
    config = build_experiment(
        CUBIC_ROOT_PROBLEM, {"step": "1/(k+5)"}, {"step": 0.01, "batch": 2}, steps=900_000, runs=2
    )
    reused_run = sa_core.Run(config)
    for k in (1500, 1501, 1503, 400_001, 17, 900_000, 123_457, 899_999, 2047):
        while reused_run.k != k:
            reused_run.seek(k, seconds=0)
        fresh_run = sa_core.Run(config)
        fresh_run.seek(k)
        assert serialize_snapshot(reused_run.snapshot()) == serialize_snapshot(fresh_run.snapshot())


def test_backward_seek_is_exact_after_checkpoint_thinning():
    config = build_experiment(MEAN_PROBLEM, {"sampling": "shuffle"}, steps=1500)
    run = sa_core.Run(config)
    iterates = []
    for k in range(1501):
        run.seek(k)
        iterates.append(run.snapshot().methods[0].w.tolist())
    for k in range(1500, -1, -37):
        run.seek(k)
        assert run.snapshot().methods[0].w.tolist() == iterates[k]


def test_set_experiment_matches_fresh_run():
    config = build_experiment(MEAN_PROBLEM, {"step": 0.1}, {"step": "1/k"}, steps=5000, runs=4)
    run = sa_core.Run(config)
    run.seek(5000)
    for changes in (
        {("method", 0, "step"): 0.2},
        {("steps",): 9000},
        {("steps",): 70},
        {("seed",): 1},
    ):
        config = apply_changes(config, changes)
        run.set_experiment(config)
        run.seek(config.steps)
        assert serialize_snapshot(run.snapshot()) == serialize_snapshot(sa_core.run(config))


@pytest.mark.parametrize("sampling", ["replacement", "shuffle"])
def test_primary_run_is_independent_of_run_count_threads_and_other_methods(sampling):
    method = {"step": "1/k", "batch": 5, "sampling": sampling}
    single_run = sa_core.run(build_experiment(MEAN_PROBLEM, method, steps=300)).methods[0]
    ensemble_config = build_experiment(MEAN_PROBLEM, {"step": 0.3}, method, steps=300, runs=1001)
    one_thread, two_threads, five_threads = (
        sa_core.run(ensemble_config, thread_count) for thread_count in (1, 2, 5)
    )
    assert (
        serialize_snapshot(one_thread)
        == serialize_snapshot(two_threads)
        == serialize_snapshot(five_threads)
    )
    assert serialize_snapshot(two_threads.methods[1].trail) == serialize_snapshot(single_run.trail)


def test_methods_with_equal_sampling_draw_same_rows():
    first, second = sa_core.run(
        build_experiment(MEAN_PROBLEM, {"step": 0.1, "batch": 4}, {"batch": 4})
    ).methods
    assert first.last_step.draws.tolist() == second.last_step.draws.tolist()


def test_downsampled_history_preserves_interval_extrema():
    config = build_experiment(CUBIC_ROOT_PROBLEM, {"step": 0.05}, steps=200_000)
    lines = "".join(generate_step_csv_chunks(config)).splitlines()[1:]
    distance, w = np.array([line.split(",")[-2:] for line in lines], float).T
    trajectory = sa_core.run(config).methods[0].trail
    assert len(trajectory.k) < 6000
    assert np.array_equal(trajectory.w[:, 0], w[trajectory.k])
    for all_values, recorded_ranges in (
        (w, trajectory.w_range[:, :, 0]),
        (distance, trajectory.distance_range),
    ):
        intervals = np.split(all_values, trajectory.k[:-1] + 1)[:-1]
        assert recorded_ranges[:-1].tolist() == [
            [interval.min(), interval.max()] for interval in intervals
        ]


def test_peak_memory_is_bounded_in_step_count():
    def measure_peak_memory(step_count):
        tracemalloc.start()
        sa_core.run(build_experiment(CUBIC_ROOT_PROBLEM, {"step": "1/(k+5)"}, steps=step_count))
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    sa_core.run(build_experiment(CUBIC_ROOT_PROBLEM))
    assert (
        measure_peak_memory(10**8) < measure_peak_memory(10**6) + 3e6
    )  # the full set of checkpoints


@pytest.mark.parametrize("k", [-1, 31, 1.5])
def test_seek_to_invalid_step_is_rejected(k):
    with pytest.raises(sa_core.InputError, match="0 to the experiment's 30"):
        sa_core.Run(build_experiment()).seek(k)


def test_backward_seek_discards_measured_throughput():
    """Diverged runs are skipped, so their throughput would make the earlier chunks too long."""
    run = sa_core.Run(build_experiment(MEAN_PROBLEM, {"step": 0.1}, steps=10))
    initial_budget = run._compute_chunk_budget(1.0)
    run.seek(10)
    run._operations_per_second = 1e12
    run.seek(0)
    assert run._compute_chunk_budget(1.0) == initial_budget
