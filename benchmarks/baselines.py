"""Compares sa_core.run with baselines in numba, JAX, optax, NumPy and scikit-learn.

sa_core.run includes its history, statistics and theory; the baselines keep only the last iterate.
Arguments select workloads: `regression` selects three, and `regression-20` selects one.
"""

import argparse
import json
import subprocess
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from sklearn.linear_model import SGDClassifier, SGDRegressor

import sa_core
from benchmarks.timing import Job, format_spread, measure_interleaved
from benchmarks.workloads import CUBIC_PROBLEM, MEAN_PROBLEM, build_experiment

jax.config.update("jax_enable_x64", True)
ROSENBROCK_PROBLEM = {"kind": "surface", "f": "(1 - x)^2 + 100(y - x^2)^2", "noise": 1}
GRID_CELLS = "......##....#...#T#..#..."  # row-major; T is the target and # is forbidden
GRID_SIDE_LENGTH = 5
CELL_REWARDS = {"T": 1.0, "#": -1.0, ".": 0.0}
ACTION_OFFSETS = [(-1, 0), (0, 1), (1, 0), (0, -1), (0, 0)]  # (row, column)
DATASET_ROW_COUNT = 20_000
NUMBA_PYTHON = ".venv-numba/bin/python"  # created by `make bench`
ROUND_COUNT = 9

# An experiment, and the equivalent baseline jobs by name.
type Comparison = tuple[sa_core.Experiment, dict[str, Job]]


@cache
def start_numba_process() -> subprocess.Popen[str]:
    """Start the server of the numba loops. It exits when this process closes its input."""
    command = [NUMBA_PYTHON, "-P", Path(__file__).with_name("numba_loops.py")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def build_numba_job(loop_name: str, run_count: int, *arguments: object) -> Job:
    """Build a job that runs a loop of `numba_loops.py` and returns the mean last iterate."""
    request = json.dumps([loop_name, run_count, *arguments])

    def run_loop():
        process = start_numba_process()
        print(request, file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return run_loop


def build_jax_scan(update_state, initial_state, draw_inputs, step_count) -> Job:
    """Build a jitted scan over random inputs drawn in bulk, which is the fastest method in JAX.

    Args:
        update_state: Maps (state, k, one step's inputs) to the next state.
        draw_inputs: Maps a PRNG key to an array whose first axis has length `step_count`.
    """

    def scan_step(state, step_inputs):
        return update_state(state, *step_inputs), None

    @jax.jit
    def run_scan(key):
        inputs = (jnp.arange(1.0, step_count + 1), draw_inputs(key))
        return jax.lax.scan(scan_step, initial_state, inputs)[0]

    return lambda: jax.block_until_ready(run_scan(jax.random.key(0)))


def get_run_shape(run_count: int) -> tuple[int, ...]:
    """Return the shape of the run axis. A single run is faster without that axis."""
    return (run_count,) if run_count > 1 else ()


def build_cubic_comparison(step_count: int, run_count: int) -> Comparison:
    def run_numpy():
        rng = np.random.Generator(np.random.SFC64(0))
        w = np.zeros(run_count)
        for k in range(1, step_count + 1):
            w -= (w * w * w - 5 + rng.standard_normal(run_count)) * (1 / (k + 5))
        return w

    run_shape = get_run_shape(run_count)
    baselines = {
        "JAX": build_jax_scan(
            lambda w, k, noise: w - 1 / (k + 5) * (w**3 - 5 + noise),
            jnp.zeros(run_shape),
            lambda key: jax.random.normal(key, (step_count, *run_shape)),
            step_count,
        ),
        "numba": build_numba_job("cubic", run_count, step_count),
    }
    if run_count > 1:
        baselines["NumPy"] = run_numpy
    methods = [{"step": "1/(k+5)"}]
    return build_experiment(CUBIC_PROBLEM, methods, runs=run_count, steps=step_count), baselines


def build_mean_comparison(step_count: int, run_count: int) -> Comparison:
    methods = [{"step": "1/k", "batch": 5}]
    experiment = build_experiment(MEAN_PROBLEM, methods, runs=run_count, steps=step_count, start=20)
    points = get_samples(experiment)
    device_points = jnp.array(points)

    def run_numpy():
        rng = np.random.Generator(np.random.SFC64(0))
        w = np.full((run_count, 2), 20.0)
        for k in range(1, step_count + 1):
            batch = points.take(rng.integers(len(points), size=(5, run_count)), axis=0)
            w -= (w - batch.mean(axis=0)) * (1 / k)
        return w

    run_shape = get_run_shape(run_count)
    baselines = {
        "JAX": build_jax_scan(
            lambda w, k, row_indices: w - (w - device_points[row_indices].mean(axis=0)) / k,
            jnp.full((*run_shape, 2), 20.0),
            lambda key: jax.random.randint(
                key, (step_count, 5, *run_shape), 0, len(points), jnp.int32
            ),
            step_count,
        ),
        "numba": build_numba_job("mean", run_count, step_count, points.tolist(), 5),
    }
    if run_count > 1:
        baselines["NumPy"] = run_numpy
    return experiment, baselines


def build_adam_comparison(step_count: int, run_count: int) -> Comparison:
    optimizer = optax.adam(0.01)
    shape = (2, *get_run_shape(run_count))
    compute_gradient = jax.grad(lambda w: ((1 - w[0]) ** 2 + 100 * (w[1] - w[0] ** 2) ** 2).sum())

    def update_state(state, k, noise):
        w, optimizer_state = state
        updates, optimizer_state = optimizer.update(compute_gradient(w) + noise, optimizer_state)
        return optax.apply_updates(w, updates), optimizer_state

    run_optax = build_jax_scan(
        update_state,
        (jnp.zeros(shape), optimizer.init(jnp.zeros(shape))),
        lambda key: jax.random.normal(key, (step_count, *shape)),
        step_count,
    )
    methods = [{"step": 0.01, "rule": "adam"}]
    experiment = build_experiment(ROSENBROCK_PROBLEM, methods, runs=run_count, steps=step_count)
    return experiment, {"optax": run_optax, "numba": build_numba_job("adam", run_count, step_count)}


def build_supervised_experiment(kind, data_kind, feature_count, method, step_count):
    """Return the experiment, its standardized features and its target values."""
    data = {"kind": data_kind, "n": DATASET_ROW_COUNT, "dim": feature_count}
    experiment = build_experiment({"kind": kind, "data": data}, [method], steps=step_count)
    samples = get_samples(experiment)
    x, y = samples[:, :-1], samples[:, -1]
    return experiment, np.ascontiguousarray((x - x.mean(axis=0)) / x.std(axis=0)), y.copy()


def get_samples(experiment):
    return experiment.problem.samples


def build_sklearn_comparison(kind, data_kind, model_class, step_count, feature_count) -> Comparison:
    """Compare shuffled SGD. `step_count` is rounded to whole epochs, as scikit-learn requires."""
    epoch_count = max(step_count // DATASET_ROW_COUNT, 1)
    method = {"step": "0.005/k^0.25", "sampling": "shuffle"}
    experiment, x, y = build_supervised_experiment(
        kind, data_kind, feature_count, method, epoch_count * DATASET_ROW_COUNT
    )
    schedule = {"learning_rate": "invscaling", "eta0": 0.005, "power_t": 0.25}
    model = model_class(penalty=None, max_iter=epoch_count, tol=None, random_state=0, **schedule)
    return experiment, {"scikit-learn": partial(model.fit, x, y)}


build_regression_comparison = partial(build_sklearn_comparison, "regression", "line", SGDRegressor)
build_logistic_comparison = partial(
    build_sklearn_comparison, "logistic", "classes", partial(SGDClassifier, "log_loss")
)


def build_bgd_comparison(step_count: int, feature_count: int) -> Comparison:
    experiment, features, y = build_supervised_experiment(
        "regression", "line", feature_count, {"step": 0.1, "batch": "all"}, step_count
    )
    design_matrix = np.column_stack([np.ones(len(features)), features])

    def run_numpy(x):
        w = np.zeros(x.shape[1])
        for _ in range(step_count):
            w -= 0.1 / len(x) * (x.T @ (x @ w - y))
        return w

    # The faster memory layout depends on the CPU.
    return experiment, {
        "NumPy row-major": partial(run_numpy, design_matrix),
        "NumPy column-major": partial(run_numpy, np.asfortranarray(design_matrix)),
    }


def compute_transition(state: int, row_offset: int, column_offset: int) -> tuple[int, float]:
    """Return the next state and the reward. A move off the grid leaves the state unchanged."""
    row = state // GRID_SIDE_LENGTH + row_offset
    column = state % GRID_SIDE_LENGTH + column_offset
    if not (0 <= row < GRID_SIDE_LENGTH and 0 <= column < GRID_SIDE_LENGTH):
        return state, -1.0
    next_state = row * GRID_SIDE_LENGTH + column
    return next_state, CELL_REWARDS[GRID_CELLS[next_state]]


def build_q_learning_comparison(step_count: int, run_count: int) -> Comparison:
    transitions = np.array(
        [
            [compute_transition(state, *offset) for offset in ACTION_OFFSETS]
            for state in range(len(GRID_CELLS))
        ]
    )
    next_states = jnp.array(transitions[..., 0], jnp.int32)
    rewards = jnp.array(transitions[..., 1])

    def update_q(carry, action):
        q, state = carry
        next_state = next_states[state, action]
        td_error = q[state, action] - (rewards[state, action] + 0.9 * q[next_state].max())
        return (q.at[state, action].add(-0.1 * td_error), next_state), None

    def simulate_run(actions):
        return jax.lax.scan(update_q, (jnp.zeros(rewards.shape), jnp.int32(0)), actions)[0][0]

    @jax.jit
    def simulate_runs(key):
        shape = (step_count, *get_run_shape(run_count))
        actions = jax.random.randint(key, shape, 0, len(ACTION_OFFSETS), jnp.int32)
        return jax.vmap(simulate_run, 1)(actions) if run_count > 1 else simulate_run(actions)

    problem = {"kind": "grid-world"}
    experiment = build_experiment(problem, [{"step": 0.1}], runs=run_count, steps=step_count)
    return experiment, {
        "JAX": lambda: jax.block_until_ready(simulate_runs(jax.random.key(0))),
        "numba": build_numba_job(
            "q-learning", run_count, step_count, next_states.tolist(), rewards.tolist()
        ),
    }


class Workload(NamedTuple):
    group: str
    build_comparison: Callable[[int, int], Comparison]
    step_count: int
    size: int  # the run count, or the feature count of a supervised problem

    @property
    def name(self) -> str:
        return f"{self.group}-{self.size}"


WORKLOADS = [
    Workload("cubic", build_cubic_comparison, 5_000_000, 1),
    Workload("cubic", build_cubic_comparison, 10_000, 1000),
    Workload("mean", build_mean_comparison, 2_000_000, 1),
    Workload("mean", build_mean_comparison, 4000, 1000),
    Workload("adam", build_adam_comparison, 2_000_000, 1),
    Workload("adam", build_adam_comparison, 4000, 1000),
    Workload("regression", build_regression_comparison, 3_000_000, 5),
    Workload("regression", build_regression_comparison, 2_000_000, 20),
    Workload("regression", build_regression_comparison, 400_000, 200),
    Workload("logistic", build_logistic_comparison, 1_000_000, 30),
    Workload("bgd", build_bgd_comparison, 400, 30),
    Workload("q-learning", build_q_learning_comparison, 2_000_000, 1),
    Workload("q-learning", build_q_learning_comparison, 5000, 1000),
]


def measure_speedups(experiment: sa_core.Experiment, baselines: dict[str, Job]) -> str:
    """Return a report of the per-round speedups over numba and over the fastest other baseline."""
    jobs = {"SA Lab": partial(sa_core.run, experiment), **baselines}
    durations = measure_interleaved(jobs, ROUND_COUNT)
    fastest_other = min(baselines.keys() - {"numba"}, key=lambda name: median(durations[name]))
    update_count = experiment.runs * experiment.steps

    def format_update_time(name: str) -> str:
        return f"{name} {1e9 * median(durations[name]) / update_count:,.1f} ns"

    columns = [f"{format_update_time('SA Lab'):18}"]
    for name in (fastest_other, "numba"):
        if name in durations:
            speedups = np.divide(durations[name], durations["SA Lab"])
            columns.append(f"{format_update_time(name) + ': ' + format_spread(speedups):46}")
    return "".join(columns).rstrip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument(
        "--step-fraction", type=float, default=1, help="fraction of the default step count to run"
    )
    options = parser.parse_args()
    requested_names = set(options.workloads)
    names = [workload.name for workload in WORKLOADS]
    groups = [workload.group for workload in WORKLOADS]
    if unknown_names := requested_names - {*names, *groups}:
        parser.error(f"expected one of {', '.join(names)}; got {', '.join(sorted(unknown_names))}")
    print(f"Time per update, and speedup: median of {ROUND_COUNT} rounds (minimum to maximum).")
    print("A name ends with the run count or the feature count.")
    for workload in WORKLOADS:
        if not requested_names or requested_names & {workload.name, workload.group}:
            step_count = max(round(workload.step_count * options.step_fraction), 1)
            experiment, baselines = workload.build_comparison(step_count, workload.size)
            print(f"  {workload.name:16}{measure_speedups(experiment, baselines)}", flush=True)


if __name__ == "__main__":
    main()
