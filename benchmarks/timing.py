"""Wall-clock timing for the benchmarks."""

import time
from collections.abc import Callable, Iterable, Mapping
from statistics import median

_SETTLE_DELAY_SECONDS = 0.1  # lets the threads of the previous job stop spin-waiting

type Job = Callable[[], object]


def measure_seconds(job: Job) -> float:
    time.sleep(_SETTLE_DELAY_SECONDS)
    start_time = time.perf_counter()
    job()
    return time.perf_counter() - start_time


def measure_interleaved(jobs: Mapping[str, Job], round_count: int = 5) -> dict[str, list[float]]:
    """Return each job's duration in seconds in each round, after one warm-up call.

    The jobs alternate, so that a burst of system load affects all of them equally.
    """
    for job in jobs.values():
        job()
    durations: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(round_count):
        for name, job in jobs.items():
            durations[name].append(measure_seconds(job))
    return durations


def measure_minimums(jobs: Mapping[str, Job], round_count: int = 5) -> dict[str, float]:
    """Return each job's minimum duration in seconds over `round_count` interleaved rounds."""
    durations = measure_interleaved(jobs, round_count)
    return {name: min(seconds) for name, seconds in durations.items()}


def measure_minimum(job: Job, round_count: int = 5) -> float:
    return measure_minimums({"job": job}, round_count)["job"]


def format_spread(values: Iterable[float]) -> str:
    """Format `values` as "median (minimum to maximum)"."""
    values = list(values)
    return f"{median(values):.2f} ({min(values):.2f} to {max(values):.2f})"
