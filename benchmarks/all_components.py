"""Times every problem and rule through the API and sa-run, relative to SGD on the cubic root."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import sa_core
from benchmarks.timing import measure_minimum, measure_minimums, measure_seconds
from benchmarks.workloads import (
    SA_RUN_PATH,
    build_example_experiment,
    build_experiment,
    select_problem_kind,
)
from sa_core.algorithm.rules import RULES
from sa_core.algorithm.rules.custom import CustomRule
from sa_core.problems import PROBLEMS
from sa_core.problems.mdp.learners import LEARNERS

STEP_COUNT_BY_RUN_COUNT = {1: 1_000_000, 1000: 3000}
ASK_TELL_COUNT = 10_000


def measure_component(kind: str, rule: str, directory: Path) -> tuple[list[float], list[float]]:
    """Return the API's nanoseconds per update and sa-run's seconds, for each run count."""
    update_times_ns, command_seconds = [], []
    path = directory / "experiment.toml"
    for run_count, step_count in STEP_COUNT_BY_RUN_COUNT.items():
        experiment = build_example_experiment(kind, rule, runs=run_count, steps=step_count)
        seconds = measure_minimum(partial(sa_core.run, experiment), round_count=3)
        update_times_ns.append(1e9 * seconds / run_count / step_count)
        sa_core.save(experiment, path)
        run_command = partial(subprocess.check_output, [SA_RUN_PATH, path])
        command_seconds.append(measure_seconds(run_command))
    return update_times_ns, command_seconds


def benchmark_problems_and_rules() -> None:
    print("Problem or rule: ns per update (relative) at 1 and 1,000 runs; sa-run's seconds")
    cases = {kind: (kind, "plain") for kind in PROBLEMS if kind != "measured"}
    cases |= {rule: (select_problem_kind(rule), rule) for rule in RULES if rule != "plain"}
    with tempfile.TemporaryDirectory() as directory:
        results = {name: measure_component(*case, Path(directory)) for name, case in cases.items()}
    baseline_times_ns = results["root"][0]
    for name, (update_times_ns, command_seconds) in results.items():
        cells = [
            f"{time_ns:.1f} ({time_ns / baseline_ns:.1f}x)"
            for time_ns, baseline_ns in zip(update_times_ns, baseline_times_ns, strict=True)
        ]
        cells += [f"{seconds:.1f}" for seconds in command_seconds]
        print(f"| {name} | {' | '.join(cells)} |")


def benchmark_custom_rule() -> None:
    rules = {"built-in": "adam", "custom": CustomRule.from_rule(RULES["adam"].from_table({}))}
    for run_count, step_count in STEP_COUNT_BY_RUN_COUNT.items():
        jobs = {}
        for name, rule in rules.items():
            experiment = build_example_experiment("surface", rule, runs=run_count, steps=step_count)
            jobs[name] = partial(sa_core.run, experiment)
        seconds = measure_minimums(jobs)
        ratio = seconds["custom"] / seconds["built-in"]
        print(f"Adam as a custom rule, {run_count} runs: {ratio:.2f} of the built-in's time")


def build_grid_problem(side_length: int) -> dict[str, object]:
    rows = ["." * side_length] * (side_length - 1) + ["." * (side_length - 1) + "T"]
    return {"kind": "grid-world", "map": rows, "episodic": True, "discount": 0.99}


def benchmark_learner(learner: str) -> None:
    methods = [{"learner": learner, "epsilon": 0.5}]
    summaries = []
    for run_count, step_count in ((1, 5_000_000), (200, 100_000)):
        jobs = {}
        for name, side_length in (("small", 5), ("large", 30)):
            problem = build_grid_problem(side_length)
            experiment = build_experiment(problem, methods, runs=run_count, steps=step_count)
            jobs[name] = partial(sa_core.run, experiment)
        durations = measure_minimums(jobs, round_count=3).values()
        small_ns, large_ns = (1e9 * seconds / run_count / step_count for seconds in durations)
        summaries.append(
            f"{run_count} runs {small_ns:.1f} and {large_ns:.1f} ({large_ns / small_ns:.2f}x)"
        )
    print(f"{learner}, ns per update on 5 x 5 and 30 x 30: {'; '.join(summaries)}")


def benchmark_ask_tell() -> None:
    session = sa_core.AskTell(sa_core.load("measure-by-hand"))

    def submit_measurements() -> None:
        for _ in range(ASK_TELL_COUNT):
            session.tell(session.ask())

    microseconds = 1e6 * measure_minimum(submit_measurements) / ASK_TELL_COUNT
    print(f"Ask and tell: {microseconds:.0f} microseconds")


def main() -> None:
    benchmark_problems_and_rules()
    benchmark_custom_rule()
    for learner in LEARNERS:
        benchmark_learner(learner)
    benchmark_ask_tell()


if __name__ == "__main__":
    main()
