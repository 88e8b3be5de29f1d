"""Measures the coverage, width and error of the intervals for yes/no and numeric targets.

Widths and errors are percentages of the range. "done" is the first checked count at which the
interval is as narrow as the family's median at 200 measurements.
"""

import argparse
import time

import numpy as np
from scipy.special import expit, ndtr

import sa_core
from sa_core.problems.measured.optimum_estimate import estimate_optimum

SAMPLE_SIZES = (50, 200, 800, 3200)
STOPPING_COUNTS = np.unique(np.append(200 * 1.15 ** np.arange(-12, 20), 3200).round().astype(int))
FIXED_LEVELS = np.linspace(0.1, 0.9, 9)

# Each maps (x - threshold) / width, and a uniform shape parameter, to a value that is 0.5 at 0.
BINARY_CURVES = {
    "logistic": lambda z, shape: expit(z),
    "probit": lambda z, shape: ndtr(z / 1.7),
    "Weibull": lambda z, shape: (
        1 - 0.5 ** ((1 + z / (1.4 * (1.5 + 2.5 * shape))).clip(min=0) ** (1.5 + 2.5 * shape))
    ),
}
# Each maps (x - crossing) / width to a value that is 0 at 0.
NUMERIC_CURVES = {
    "line": lambda z: z / 3,
    "exponential": lambda z: np.expm1(z / 3),
    "saturating": lambda z: np.tanh(z / 2 + 0.5) - np.tanh(0.5),
    "kinked": lambda z: np.maximum(z / 2, z / 6 - 0.1),
    "spikes": lambda z: z / 3,
}


def simulate_records(curve, guess_rate, is_adaptive, record_count, measurement_count, seed):
    """Return the problem, the settings and responses by record, and the true crossings.

    `guess_rate` is None for a numeric response.
    """
    rng = np.random.default_rng(seed)
    crossings = rng.uniform(0.3, 0.7, record_count)
    widths = rng.uniform(0.03, 0.08, record_count) * rng.choice([-1, 1], record_count)
    shapes, lapse_rates = rng.random(record_count), rng.choice([0, 0.02], record_count)
    min_probability = guess_rate or 0
    target = 0 if guess_rate is None else (1 + min_probability) / 2
    problem_config = {"kind": "measured", "target": target, "range": [0, 1]}
    problem = sa_core.Experiment.from_table({"format": 1, "problem": problem_config}).problem

    def compute_probabilities(x):
        values = BINARY_CURVES[curve]((x - crossings) / widths, shapes)
        return min_probability + (1 - min_probability - lapse_rates) * values

    def simulate_responses(x):
        if guess_rate is not None:
            return 1.0 * (rng.random(x.shape) < compute_probabilities(x))
        spikes = (curve == "spikes") * 10 * (rng.random(x.shape) < 0.01)
        noise = (0.05 + 0.25 * shapes) * rng.normal(size=x.shape)
        return NUMERIC_CURVES[curve]((x - crossings) / widths) + noise + spikes

    if is_adaptive:
        search = problem.create_search(record_count)
        for _ in range(measurement_count):
            x = search.ask()
            search.tell(x, simulate_responses(x[:, 0]))
        x, y = search.measurement_log
    else:
        x = np.tile(np.resize(FIXED_LEVELS, measurement_count), (record_count, 1))[..., None]
        y = simulate_responses(x[..., 0].T).T
    if guess_rate is None:
        return problem, x, y, crossings
    grid = np.linspace(0, 1, 20001)
    return problem, x, y, grid[np.abs(compute_probabilities(grid[:, None]) - target).argmin(axis=0)]


def estimate_crossing(problem, x, y):
    """Return the setting and its bounds, which are NaN if there is no interval."""
    estimate = estimate_optimum(problem.search_goal, x, y, x[-1], np.array([np.inf]))
    return np.array([estimate.setting, estimate.low, estimate.high], float)


def estimate_when_done(problem, x, y, tolerance):
    for count in STOPPING_COUNTS:
        estimate = estimate_crossing(problem, x[:count], y[:count])
        if estimate[2] - estimate[1] <= 2 * tolerance:
            return estimate
    return np.full(3, np.nan)


def format_statistics(estimates, crossings):
    has_interval = ~np.isnan(estimates[:, 1])
    if not has_interval.any():
        return "none"
    setting, low, high = (estimates - crossings[:, None])[has_interval].T
    return (
        f"{np.mean((low <= 0) & (high >= 0)):.0%} of {has_interval.sum()}, "
        f"{100 * np.median(high - low):.1f}, {100 * np.sqrt(np.mean(setting**2)):.2f}"
    )


def print_timings():
    rng = np.random.default_rng(0)
    for name, simulate_response in {
        "yes/no": lambda w: rng.random() < expit((w - 0.4) / 0.05),
        "numeric": lambda w: w + rng.normal(0, 0.1),
    }.items():
        problem_config = {"kind": "measured", "target": 0.75, "range": [0, 1]}
        session = sa_core.AskTell(
            sa_core.Experiment.from_table({"format": 1, "problem": problem_config})
        )
        for count, previous_count in ((1000, 0), (3000, 1000), (10000, 3000)):
            for _ in range(count - previous_count):
                response = simulate_response(session.ask())
                start = time.process_time()
                session.tell(response)
            times = [start, time.process_time()]
            session.answer()
            times.append(time.process_time())
            sa_core.AskTell(session.experiment)
            tell, answer, load = np.diff([*times, time.process_time()])
            print(f"{name}, {count}: tell {tell:.4f} s, answer {answer:.3f} s, load {load:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["yes-no", "numeric", "timing"])
    parser.add_argument("--records", type=int, default=100)
    parser.add_argument("--stopped-records", type=int, default=40)
    parser.add_argument("--curve", help="the only curve to simulate")
    parser.add_argument("--seed", type=int, default=1000)
    arguments = parser.parse_args()
    if arguments.kind == "timing":
        print_timings()
        return
    families = [(curve, None) for curve in NUMERIC_CURVES]
    if arguments.kind == "yes-no":
        families = [(curve, rate) for curve in BINARY_CURVES for rate in (0, 0.5)]
    print("Coverage of the intervals given, median width, RMS error at", *SAMPLE_SIZES, "and done")
    for index, (curve, guess_rate) in enumerate(families):
        for is_adaptive in (True, False) if arguments.curve in (None, curve) else ():
            problem, x, y, crossings = simulate_records(
                curve, guess_rate, is_adaptive, arguments.records, 3200, arguments.seed + index
            )
            records = list(zip(x, y, strict=True))
            columns = [
                np.array([estimate_crossing(problem, x[:size], y[:size]) for x, y in records])
                for size in SAMPLE_SIZES
            ]
            tolerance = np.nanmedian(columns[1][:, 2] - columns[1][:, 1]) / 2
            if stopped_records := records[: arguments.stopped_records]:
                columns.append(
                    np.array(
                        [
                            estimate_when_done(problem, *record, tolerance)
                            for record in stopped_records
                        ]
                    )
                )
            cells = [format_statistics(column, crossings[: len(column)]) for column in columns]
            design = "adaptive" if is_adaptive else "fixed"
            name = f"{curve}{', guessing' * bool(guess_rate)}, {design}"
            print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
