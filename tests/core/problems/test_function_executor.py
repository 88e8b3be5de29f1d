"""`executor=` evaluates a function problem's calls without changing a result."""

import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster

import sa_core
from examples.mm1_queue import EXPERIMENT as QUEUE_EXPERIMENT
from examples.newsvendor import EXPERIMENT as NEWSVENDOR_EXPERIMENT
from sa_core import EvaluationError, InputError, Run


@pytest.fixture(scope="module", params=["processes", "dask"])
def executor(request):
    """Yield an executor that has run one task, so that its threads predate every test."""
    if request.param == "processes":
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            pool.submit(int).result()
            yield pool
        return
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    scheduler_options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler_options, **options
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.submit(int).result()
        yield client.get_executor()


def build_experiment(g, **settings):
    problem = {"kind": "function", "g": g}
    return {"problem": problem, "method": [{"step": 0.5}], "start": 8, "steps": 6} | settings


@pytest.mark.parametrize("experiment", [QUEUE_EXPERIMENT, NEWSVENDOR_EXPERIMENT])
def test_run_with_executor_matches_serial_run(executor, experiment):
    changes = {"steps": 6, "runs": 3, "method.batch": 2}
    expected = sa_core.run(experiment, changes)[0]
    actual = sa_core.run(experiment, changes, executor=executor)[0]
    assert actual.trail.records.tobytes() == expected.trail.records.tobytes()
    np.testing.assert_array_equal(actual.ensemble.w, expected.ensemble.w)


def test_sweep_with_executor_matches_serial_sweep(executor):
    experiment, ranges = QUEUE_EXPERIMENT | {"steps": 4, "runs": 2}, {"method.step": [0.1, 1]}
    assert sa_core.sweep(experiment, ranges, executor=executor) == sa_core.sweep(experiment, ranges)


def test_remote_exception_stops_run_before_failed_step(executor):
    run = Run(build_experiment(np.reshape, runs=2), executor=executor)
    with pytest.raises(EvaluationError, match=r"k = 1, run index 0, w = \[8.0\]. TypeError"):
        run.seek(6)
    assert run.k == 0


def test_probes_of_one_run_are_concurrent():
    barrier = threading.Barrier(2, timeout=30)

    def wait_for_other_probe(w, rng):
        barrier.wait()
        return w[0] ** 2

    problem = {"kind": "function", "objective": wait_for_other_probe}
    experiment = build_experiment(None, problem=problem, method=[{"rule": "spsa", "step": 0.25}])
    with ThreadPoolExecutor(2) as pool:
        assert sa_core.run(experiment, executor=pool)[0].w == pytest.approx(8 / 2**6)


def test_timeout_and_retry_repeat_no_completed_call():
    points, release_event = [], threading.Event()

    def fail_once(w, rng):
        release_event.wait(30)
        points.append(w[0])
        if len(points) == 8:
            raise ValueError("transient")
        return w

    with ThreadPoolExecutor(1) as pool:
        run = Run(build_experiment(fail_once, runs=3), executor=pool)
        run.seek(6, seconds=0)
        assert run.k == 0
        release_event.set()
        with pytest.raises(EvaluationError, match=r"(?s)transient.*in fail_once"):
            run.seek(6)
        assert run.k == 2
        run.seek(6)
    assert run.snapshot()[0].ensemble.w.tolist() == [[8 / 2**6]] * 3
    assert len(points) == 3 * 6 + 1


def test_invalid_executor_is_rejected():
    with pytest.raises(InputError, match=r"executor: Expected a concurrent\.futures\.Executor"):
        sa_core.run(QUEUE_EXPERIMENT, executor=2)
