"""A Python function as the problem: results, call counts, failures and timeouts."""

import runpy
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sa_core
from sa_core import EvaluationError, Experiment, InputError, Run, create_rng
from sa_core.common.cancellation import progress_callback_var
from sa_core.engine.results.convergence_conditions import list_convergence_conditions
from sa_core.engine.results.convergence_summary import describe_convergence
from sa_core.engine.step_replay import StepReplay

EXAMPLE_DIRECTORY = Path(sa_core.__file__).parents[1] / "examples"
TYPED_RULE = {"kind": "typed", "update": "w = w - a*grad(w - a*g)/(1 + loss^2)"}


def sample_gradient(w, rng):
    return w - [1, 2] + rng.normal(size=2)


def sample_objective(w, rng):
    return np.square(w - [1, 2]).sum() / 2 + 0.1 * rng.normal()


class RecordedFunction:
    """Records each call, and passes the result through `transform(call_count, result)`."""

    def __init__(self, function=sample_gradient, transform=lambda _count, result: result):
        self.function = function
        self.transform = transform
        self.points = []

    def __call__(self, w, rng):
        self.points.append(w.copy())
        return self.transform(len(self.points), self.function(w, rng))


def build_experiment(problem, *methods, **settings):
    settings = {"format": 1, "start": [4, -3], "steps": 40, "seed": 7} | settings
    methods = methods or [{"step": "1/(k+1)"}]
    return Experiment(problem={"kind": "function", **problem}, method=methods, **settings)


@pytest.mark.parametrize("batch_size", [1, 3])
def test_sgd_matches_plain_loop_in_every_run(batch_size):
    method = {"step": "1/(k+1)", "batch": batch_size}
    result = sa_core.run(build_experiment({"g": sample_gradient}, method, runs=3))[0]
    for run_index in range(3):
        w = np.array([4.0, -3.0])
        for k in range(1, 41):
            rngs = [create_rng(7, run_index, k, index) for index in range(batch_size)]
            g = np.mean([sample_gradient(w, rng) for rng in rngs], axis=0)
            w = w - g / (k + 1)
        np.testing.assert_allclose(result.ensemble.w[run_index], w, rtol=0, atol=1e-12)
        if run_index == 0:
            assert result.trail.read_field("observed_value")[-1] == pytest.approx(np.hypot(*g))


def test_kiefer_wolfowitz_matches_plain_loop():
    method = {"step": "1/(k+1)", "rule": {"kind": "kiefer-wolfowitz", "width": 0.5}}
    result = sa_core.run(build_experiment({"objective": sample_objective}, method))[0]
    w = np.array([4.0, -3.0])
    for k in range(1, 41):
        c = 0.5 / k ** (1 / 6)
        probes = [w + sign * c * axis for axis in np.eye(2) for sign in (1, -1)]
        values = np.array(
            [sample_objective(x, create_rng(7, 0, k, index)) for index, x in enumerate(probes)]
        )
        w = w - (values[::2] - values[1::2]) / (2 * c) / (k + 1)
    np.testing.assert_allclose(result.w, w, rtol=0, atol=1e-12)
    assert result.trail.read_field("observed_value")[-1] == pytest.approx(values.mean())


@pytest.mark.parametrize("has_executor", [False, True])
def test_custom_rule_evaluations_use_rng_stream_of_current_step(has_executor):
    g, objective = RecordedFunction(), RecordedFunction(sample_objective)
    method = {"step": 0.3, "rule": TYPED_RULE, "batch": 2}
    experiment = build_experiment({"g": g, "objective": objective}, method, steps=10)
    with ThreadPoolExecutor(1) as pool:
        result = sa_core.run(experiment, executor=pool if has_executor else None)[0]

    def compute_mean(function, point, k):
        return sum(function(point, create_rng(7, 0, k, index)) for index in range(2)) / 2

    w = np.array([4.0, -3.0])
    for k in range(1, 11):
        lookahead = w - 0.3 * compute_mean(sample_gradient, w, k)
        loss = compute_mean(sample_objective, w, k)
        w = w - 0.3 * compute_mean(sample_gradient, lookahead, k) / (1 + loss**2)
    np.testing.assert_allclose(result.w, w, rtol=0, atol=1e-12)
    assert (len(g.points), len(objective.points)) == (40, 20)


def test_first_run_is_independent_of_run_count_and_of_mutation():
    def mutate_argument(w, rng):
        value = sample_objective(w, rng)
        w[:] = np.nan
        return value

    method = {"rule": "spsa", "step": "1/(k+5)"}
    expected = sa_core.run(build_experiment({"objective": sample_objective}, method))
    actual = sa_core.run(build_experiment({"objective": mutate_argument}, method, runs=11))
    np.testing.assert_array_equal(actual[0].trail.w, expected[0].trail.w)


def test_rng_streams_are_independent_and_can_spawn():
    keys = np.ndindex(4, 10, 10, 5)
    draws = np.array([create_rng(*key).normal() for key in keys])
    assert len(set(draws)) == 2000
    assert abs(draws.mean()) < 0.08
    assert abs(draws.std() - 1) < 0.06
    first, second = ([rng.random() for rng in create_rng(0, 0, 1, 0).spawn(2)] for _ in range(2))
    assert first == second
    assert first[0] != first[1]


@pytest.mark.parametrize("optimum", [None, [1, 2]])
def test_only_the_updates_call_the_function(optimum):
    g = RecordedFunction()
    methods = {"step": 0.1, "average_from": 5}, {"rule": "adam"}, {"step": 3}
    run = Run(build_experiment({"g": g, "optimum": optimum}, *methods, runs=3))
    assert run.play(40, "k > 11")
    assert (run.k, len(g.points)) == (12, 12 * 9)
    run.seek(40)
    expected_w = run.snapshot()[1].w
    for k in (3, 0, 39, 17):
        run.seek(k)
    run.play(40, "k > 100")
    snapshot = run.snapshot()
    np.testing.assert_array_equal(snapshot[1].w, expected_w)
    for method, summary in zip(snapshot, snapshot.summary["methods"], strict=True):
        assert (summary["distance"] is None) == (optimum is None)
        assert summary["theory_mse"] is summary["predicted_floor"] is summary["advice"] is None
        assert "No theory" in describe_convergence(method, 40)
        list_convergence_conditions(method, 40)
        assert np.isnan(method.last_step.true_gradient).all()
        replay = StepReplay(method.plan, method.checkpoint_provider)
        *_, last_step = replay.generate_steps(range(41))
        np.testing.assert_array_equal(last_step.w_after, method.w)
    assert len(snapshot.to_frame()) == 3 * 41
    assert len(g.points) == 40 * 9


def test_discarded_calls_are_repeated_with_the_same_results(monkeypatch):
    monkeypatch.setattr("sa_core.simulation.evaluation_log.MAX_EVALUATION_LOG_BYTES", 4000)
    g = RecordedFunction()
    run = Run(build_experiment({"g": g}))
    for k in range(41):
        run.seek(k)
    method = run.snapshot()[0]
    steps = StepReplay(method.plan, method.checkpoint_provider).generate_steps(range(1, 41))
    np.testing.assert_array_equal([step.w_after for step in steps], method.trail.w[1:])
    assert len(g.points) > 40


@pytest.mark.parametrize("failing_call", [1, 2, 58, 131, 240])
def test_exception_stops_run_before_failed_step_and_allows_retry(failing_call):
    def fail_once(call_count, result):
        if call_count == failing_call:
            raise ZeroDivisionError("empty queue")
        return result

    g = RecordedFunction(transform=fail_once)
    methods = {"step": "1/(k+1)"}, {"step": 0.1}
    run = Run(build_experiment({"g": g}, *methods, runs=3))
    with pytest.raises(EvaluationError, match="ZeroDivisionError: empty queue") as caught:
        run.seek(40)
    error = caught.value
    assert error.run is run
    assert run.k == run.snapshot().k == error.k - 1
    assert isinstance(error.__cause__, ZeroDivisionError)
    assert "in fail_once" in error.traceback_text
    assert "sa_core" not in error.traceback_text
    np.testing.assert_array_equal(error.w, g.points[failing_call - 1])
    run.seek(40)
    expected = sa_core.run(build_experiment({"g": sample_gradient}, *methods, runs=3))
    for actual_method, expected_method in zip(run.snapshot(), expected, strict=True):
        np.testing.assert_array_equal(actual_method.ensemble.w, expected_method.ensemble.w)
        np.testing.assert_array_equal(actual_method.trail.w, expected_method.trail.w)
    assert len(g.points) == 241


@pytest.mark.parametrize("value", [None, "1", 1.0, [1, 2, 3], [[1, 2]], [1, [2]], [1j, 2]])
def test_invalid_result_stops_run_before_failed_step(value):
    g = RecordedFunction(transform=lambda count, result: value if count == 9 else result)
    run = Run(build_experiment({"g": g}))
    with pytest.raises(EvaluationError, match=r"problem.g failed at k = 9.*shape \(2,\)"):
        run.seek(40)
    assert run.k == 8


def test_keyboard_interrupt_preserves_completed_calls():
    def interrupt_once(call_count, result):
        if call_count == 20:
            raise KeyboardInterrupt
        return result

    g = RecordedFunction(transform=interrupt_once)
    run = Run(build_experiment({"g": g}))
    with pytest.raises(KeyboardInterrupt):
        run.seek(40)
    run.seek(40)
    expected = sa_core.run(build_experiment({"g": sample_gradient}))
    np.testing.assert_array_equal(run.snapshot()[0].trail.w, expected[0].trail.w)
    assert len(g.points) == 41


def test_keyboard_interrupt_after_a_chunk_repeats_no_update(monkeypatch):
    def interrupt_chunk(_runner, _end_step):
        monkeypatch.undo()
        raise KeyboardInterrupt

    g = RecordedFunction()
    run = Run(build_experiment({"g": g}, runs=2))
    run.seek(10)
    monkeypatch.setattr("sa_core.engine.method_runner.MethodRunner.finish_chunk", interrupt_chunk)
    with pytest.raises(KeyboardInterrupt):
        run.seek(40)
    run.seek(40)
    expected = sa_core.run(build_experiment({"g": sample_gradient}, runs=2))
    np.testing.assert_array_equal(run.snapshot()[0].trail.w, expected[0].trail.w)
    assert len(g.points) == 80


@pytest.mark.parametrize("until", [None, "k > 100"])
def test_timeout_takes_effect_within_one_function_call(until):
    g = RecordedFunction(transform=lambda _count, result: time.sleep(0.05) or result)
    run = Run(build_experiment({"g": g}, runs=3, steps=2))
    while run.k < 2:
        call_count = len(g.points)
        run.play(2, until, seconds=0) if until else run.seek(2, seconds=0)
        assert len(g.points) <= call_count + 1
    assert len(g.points) == 6


def test_cancellation_takes_effect_within_one_function_call():
    def cancel_after_five_calls(_fraction):
        if len(g.points) >= 5:
            raise CancelledError

    g = RecordedFunction()
    run = Run(build_experiment({"g": g}, runs=50))
    token = progress_callback_var.set(cancel_after_five_calls)
    with pytest.raises(CancelledError):
        run.seek(40)
    progress_callback_var.reset(token)
    assert len(g.points) == 5


def test_sweep_calls_the_function_only_for_its_cells():
    g = RecordedFunction()
    experiment = build_experiment({"g": g, "optimum": [1, 2]}, runs=4)
    rows = sa_core.sweep(experiment, {"method.step": [0.001, 0.1]})
    assert [row["best"] for row in rows] == [False, True]
    assert len(g.points) == 2 * 4 * 40


def sample_negative_objective(w, rng):
    return sample_objective(w, rng) - 100


def test_sweep_without_optimum_ranks_by_observed_objective():
    objective = RecordedFunction(sample_negative_objective)
    method = {"rule": {"kind": "spsa", "width": 0.5}, "step": 0.1}
    experiment = build_experiment({"objective": objective}, method, runs=4)
    rows = sa_core.sweep(experiment, {"method.step": [1e-9, 0.1]})
    assert [(row["best"], row["mse"]) for row in rows] == [(False, None), (True, None)]
    assert [row["observed_value"] for row in rows] == pytest.approx([-83, -100], abs=0.3)
    assert len(objective.points) == 2 * 4 * 40 * 2


@pytest.mark.parametrize(("width", "better_method"), [(0.5, "fast"), (0.6, None)])
def test_comparison_without_optimum_requires_common_probes(width, better_method):
    methods = (
        {"name": "slow", "rule": {"kind": "spsa", "width": 0.5}, "step": 1e-9},
        {"name": "fast", "rule": {"kind": "spsa", "width": width}, "step": 0.1},
    )
    result = sa_core.run(
        build_experiment({"objective": sample_negative_objective}, *methods, runs=8)
    )
    (comparison,) = result.summary["comparisons"]
    assert comparison["better_method"] == better_method
    assert comparison["difference"] == (better_method and pytest.approx(17, abs=0.1))


@pytest.mark.parametrize(
    ("problem", "method", "message"),
    [
        ({}, {}, "got neither"),
        ({"objective": sample_objective}, {}, "gradient-free rule"),
        ({"g": sample_gradient}, {"rule": "spsa"}, "requires problem.objective"),
        ({"g": sample_gradient}, {"rule": TYPED_RULE}, "reads loss"),
        ({"g": sample_gradient}, {"rule": "svrg"}, "method.0.rule"),
        ({"g": sample_gradient, "optimum": [1, 2, 3]}, {}, r"problem.optimum.*\(2\), got 3"),
        ({"g": sample_gradient, "unknowns": ["x"]}, {}, r"problem.unknowns.*\(2\), got 1"),
    ],
)
def test_invalid_settings_are_rejected(problem, method, message):
    with pytest.raises(InputError, match=message):
        build_experiment(problem, method)


def test_start_sets_the_dimension():
    experiment = build_experiment({"g": sample_gradient})
    assert [experiment.replace(start=start).problem.dim for start in (1, [1, 2, 3])] == [1, 3]


def test_notebook_image_needs_no_picklable_function():
    result = sa_core.run(build_experiment({"g": lambda w, rng: w, "optimum": 0}))
    assert result._repr_png_().startswith(b"\x89PNG")


def test_save_script_and_load_reject_python_functions(tmp_path):
    experiment, path = build_experiment({"g": sample_gradient}), tmp_path / "function.toml"
    with pytest.raises(InputError, match="never contain code"):
        sa_core.save(experiment, path)
    with pytest.raises(InputError, match="never contain code"):
        sa_core.script(experiment)
    assert not path.exists()
    path.write_text('format = 1\nsteps = 1\n[problem]\nkind = "function"\ng = "print"\n[[method]]')
    with pytest.raises(InputError, match=r"problem\.g.*cannot contain code"):
        sa_core.load(path)


@pytest.mark.parametrize(("name", "optimum"), [("mm1_queue", 3), ("newsvendor", 91.629)])
def test_example_reaches_its_closed_form_optimum(name, optimum, capsys):
    runpy.run_path(str(EXAMPLE_DIRECTORY / f"{name}.py"), run_name="__main__")
    estimate = float(capsys.readouterr().out.split(";")[0].split()[-1])
    assert estimate == pytest.approx(optimum, rel=0.03)


@pytest.mark.parametrize(
    ("function_name", "function", "rule"),
    [("g", sample_gradient, "plain"), ("objective", sample_objective, "spsa")],
)
def test_nan_result_is_reported_with_function_name(function_name, function, rule):
    problem = {function_name: RecordedFunction(function, lambda _count, result: result * np.nan)}
    (method,) = sa_core.run(build_experiment(problem, {"step": 0.1, "rule": rule})).methods
    assert (
        f"problem.{function_name} returned a non-finite value at ("
        in method.last_step.failure.reason
    )
