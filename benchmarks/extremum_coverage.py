"""Measures the coverage, width and error of the interval for a measured minimum.

The arguments are the number of systems per family, the largest measurement count, and the first
seed. Widths and errors are fractions of the range.
"""

import sys
from collections.abc import Iterator

import numpy as np

import sa_core

MEASUREMENT_COUNTS = (50, 200, 800, 3200)
DIMS = (1, 2, 4)
SHAPES = ("quadratic", "skewed", "flat", "kinked")
TOLERANCE = 0.1


class ConvexSystem:
    """A random convex function on the unit cube. Odd seeds mix the settings before the shape."""

    def __init__(self, shape: str, dim: int, seed: int) -> None:
        self._rng = rng = np.random.default_rng([seed, dim, SHAPES.index(shape)])
        self._shape = shape
        self.minimizer = rng.uniform(0.2, 0.8, dim)
        mixing = np.eye(dim) + seed % 2 * rng.normal(0, 0.2, (dim, dim)) * (1 - np.eye(dim))
        self._transform = mixing * rng.choice([-1, 1], dim) / 0.3
        self._asymmetry = rng.uniform(1, 4, dim)
        self._noise_sd = 10 ** rng.uniform(-1.5, -0.5)

    def measure_response(self, point: np.ndarray) -> float:
        u, asymmetry = (point - self.minimizer) @ self._transform, self._asymmetry
        match self._shape:
            case "quadratic":
                terms = u**2
            case "skewed":
                v = u * asymmetry / 2
                terms = (np.expm1(v) - v) * 8 / asymmetry**2
            case "flat":
                terms = u**4
            case _:
                terms = np.maximum(-u, asymmetry * u)
        return float(terms.sum() + self._noise_sd * self._rng.normal())


def run_search(
    system: ConvexSystem, seed: int, max_count: int
) -> Iterator[tuple[int | str, np.ndarray]]:
    """Yield rows (setting, low, high) minus the minimizer, at each of `MEASUREMENT_COUNTS`.

    The key "done" marks the first interval within `TOLERANCE`, checked at intervals of 10%.
    """
    ranges = {f"x{index}": [0, 1] for index in range(len(system.minimizer))}
    problem = {"kind": "measured", "goal": "minimum", "range": ranges}
    session = sa_core.AskTell(
        sa_core.Experiment.from_table({"format": 1, "seed": seed, "problem": problem})
    )
    next_check_count = 20.0
    for count in range(1, max_count + 1):
        session.tell(system.measure_response(np.array(list(session.ask().values()))))
        if count < next_check_count and count not in MEASUREMENT_COUNTS:
            continue
        answer = session.answer()
        rows = np.array(
            [
                list(values.values()) if values else [np.nan] * len(ranges)
                for values in (answer.setting, answer.low, answer.high)
            ]
        )
        if count in MEASUREMENT_COUNTS:
            yield count, rows - system.minimizer
        if count >= next_check_count:
            next_check_count = 1.1 * count
            if (rows[2] - rows[1] <= 2 * TOLERANCE).all():
                next_check_count = np.inf
                yield "done", rows - system.minimizer


def format_results(results: list[np.ndarray]) -> str:
    """Format the number of intervals, their coverage and median half-width, and the RMS error."""
    if not results:
        return "none"
    errors, low, high = np.stack(results, axis=1)
    has_interval = ~np.isnan(low[:, 0])
    error_text = f"{np.sqrt(np.mean(errors**2)):.4f}"
    if not has_interval.any():
        return f"0, -, -, {error_text}"
    coverage = ((low <= 0) & (high >= 0))[has_interval].mean()
    half_width = np.median((high - low)[has_interval]) / 2
    return f"{has_interval.sum()}, {coverage:.0%}, {half_width:.3f}, {error_text}"


def main(system_count: int = 20, max_count: int = 3200, first_seed: int = 1000) -> None:
    keys = [*(count for count in MEASUREMENT_COUNTS if count <= max_count), "done"]
    print("Intervals given, coverage, median half-width, RMS error at", keys)
    for shape in SHAPES:
        for dim in DIMS:
            runs = [
                dict(run_search(ConvexSystem(shape, dim, seed), seed, max_count))
                for seed in range(first_seed, first_seed + system_count)
            ]
            cells = (format_results([run[key] for run in runs if key in run]) for key in keys)
            print(f"| {shape}, {dim} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
