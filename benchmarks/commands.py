"""Measures sa-run's startup time and memory, and CSV writing and reading against pandas."""

import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import pandas as pd

import sa_core
from benchmarks.timing import Job, measure_minimums
from benchmarks.workloads import CUBIC_PROBLEM, SA_RUN_PATH, build_experiment, write_csv
from sa_core.data import csv_reader

MAX_RSS_SCRIPT = (
    "import resource, sa_core.cli; sa_core.cli.main(); "
    "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
)


def build_sa_run_job(*arguments: str | Path) -> Job:
    return partial(subprocess.run, [SA_RUN_PATH, *arguments], capture_output=True, check=True)


def benchmark_startup() -> None:
    jobs = {"--help": build_sa_run_job("--help"), "a preset": build_sa_run_job("notebook-sgd")}
    print(", ".join(f"{name} {seconds:.2f} s" for name, seconds in measure_minimums(jobs).items()))


def benchmark_csv_writing(directory: Path) -> None:
    path = directory / "steps.csv"
    export_csv = build_sa_run_job("notebook-robbins-monro", "--set", "steps=1e6", "--csv", path)
    export_csv()
    write_with_pandas = partial(pd.read_csv(path).to_csv, directory / "pandas.csv", index=False)
    seconds = measure_minimums({"sa-run": export_csv, "pandas": write_with_pandas}, round_count=3)
    ratio = seconds["sa-run"] / seconds["pandas"]
    print(
        f"--csv of 10^6 steps, with startup: {seconds['sa-run']:.2f} s, "
        f"{ratio:.2f} of to_csv's time"
    )


def measure_peak_megabytes(job: Job) -> float:
    tracemalloc.start()
    job()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


def load_csv_uncached(kind: str, path: Path) -> None:
    csv_reader._read_csv.cache_clear()
    build_experiment({"kind": kind, "data": {"kind": "file", "path": path}}, [{}], steps=1)


def benchmark_csv_reading(directory: Path) -> None:
    for row_count in (10**5, 10**6):
        path = write_csv(directory, row_count)
        jobs = {kind: partial(load_csv_uncached, kind, path) for kind in ("mean", "regression")}
        seconds = measure_minimums({"pandas": partial(pd.read_csv, path), **jobs}, round_count=3)
        for kind, job in jobs.items():
            ratio = seconds[kind] / seconds["pandas"]
            print(
                f"{row_count:,} x 20 as {kind}: {seconds[kind]:.2f} s, "
                f"{ratio:.2f} of read_csv's time, {measure_peak_megabytes(job):.0f} MB"
            )


def measure_max_rss(experiment_path: Path, step_count: int) -> int:
    """Return the peak resident set size of an sa-run process. Works on Linux and macOS."""
    arguments = [str(experiment_path), "--set", f"steps={step_count}"]
    output = subprocess.check_output([sys.executable, "-c", MAX_RSS_SCRIPT, *arguments])
    return int(output.split()[-1])


def benchmark_memory(directory: Path) -> None:
    path = directory / "experiment.toml"
    sa_core.save(build_experiment(CUBIC_PROBLEM, [{"step": "1/(k+5)"}], steps=1), path)
    ratio = measure_max_rss(path, 10**8) / measure_max_rss(path, 10**6)
    print(f"Peak memory at 10^8 steps relative to 10^6 steps: {ratio:.2f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        benchmark_memory(Path(directory))
        benchmark_startup()
        benchmark_csv_writing(Path(directory))
        benchmark_csv_reading(Path(directory))


if __name__ == "__main__":
    main()
