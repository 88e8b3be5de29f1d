"""Compares the window's latency with that of `bare_window.py`. Needs a display or Xvfb.

Each time runs from the input event to the completed paint. The two windows alternate, and each
round gives the ratio of their median times. Arguments select benchmarks from `BENCHMARK_NAMES`.
"""

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import sa_core
from benchmarks.bare_window import BareWindow
from benchmarks.driver import WindowDriver, create_driver
from benchmarks.timing import format_spread, measure_seconds
from benchmarks.workloads import BATCH_SIZE_METHODS, MEAN_PROBLEM, build_experiment
from sa_core.experiment.preset_catalog import DEFAULT_PRESET

# Each name has a method `FrameRateBenchmarks.benchmark_<name>`.
BENCHMARK_NAMES = (
    "first_screen",
    "robbins_monro",
    "ensemble",
    "grid",
    "surface",
    "slider_drag",
    "playback",
    "launch",
)
ROUND_COUNT = int(os.environ.get("BENCHMARK_ROUNDS", 7))
_STEPS_PER_ROUND = 40


def report_ratio(title: str, durations_ms: list[tuple[float, float]]) -> None:
    """Print the ratios of `durations_ms`, which holds SA Lab's and the baseline's per round."""
    own_ms, baseline_ms = np.transpose(durations_ms)
    times = f"{median(own_ms):.1f} ms against {median(baseline_ms):.1f}"
    print(f"  {title:52}{format_spread(own_ms / baseline_ms):24}{times}", flush=True)


def measure_launch_ms(module_name: str) -> float:
    """Return the milliseconds until the script `module_name` prints its first line."""
    start_time = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", module_name], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline(), f"{module_name} exited before it painted."
        return 1000 * (time.perf_counter() - start_time)


class FrameRateBenchmarks(WindowDriver):
    def __init__(self) -> None:
        super().__init__()
        self.bare_window = BareWindow()

    def measure_baseline_ms(self) -> float:
        """Return the median time of a step in the bare window, which covers SA Lab meanwhile."""
        self.bare_window.show()
        QTest.qWaitForWindowExposed(self.bare_window)
        self.run_event_loop(0.05)

        def click_step() -> None:
            QTest.mouseClick(self.bare_window.step_button, Qt.MouseButton.LeftButton)
            self._begin_frame(None)

        duration_ms = median(self.measure_action_ms(click_step) for _ in range(_STEPS_PER_ROUND))
        self.bare_window.hide()
        self.run_event_loop(0.05)
        return duration_ms

    def compare_with_baseline(self, title: str, measure_round_ms: Callable[[int], float]) -> None:
        """Report the rounds of `measure_round_ms(round_index)`, after one warm-up round."""
        round_indices = range(ROUND_COUNT + 1)
        durations_ms = [(measure_round_ms(i), self.measure_baseline_ms()) for i in round_indices]
        report_ratio(title, durations_ms[1:])

    def compare_steps(self, title: str, experiment: sa_core.Experiment) -> None:
        def measure_round_ms(round_index: int) -> float:
            self.open_experiment(experiment.replace(seed=round_index))  # nothing is cached
            step_count = min(_STEPS_PER_ROUND, experiment.steps)
            return median(self.measure_click_ms("step") for _ in range(step_count))

        self.compare_with_baseline(f"Step: {title}", measure_round_ms)

    def benchmark_first_screen(self) -> None:
        self.compare_steps("first screen", sa_core.load(DEFAULT_PRESET))

    def benchmark_robbins_monro(self) -> None:
        self.compare_steps("Robbins-Monro", sa_core.load("robbins-monro"))

    def benchmark_ensemble(self) -> None:
        self.compare_steps("1,000 runs", sa_core.load(DEFAULT_PRESET).replace(runs=1000))

    def benchmark_grid(self) -> None:
        self.compare_steps("grid", sa_core.load("q-learning"))

    def benchmark_surface(self) -> None:
        experiment = sa_core.load("rosenbrock")
        view = experiment.view.model_copy(update={"picture": "surface"})
        self.compare_steps("3D view", experiment.with_presentation(view=view))

    def benchmark_slider_drag(self) -> None:
        experiment = build_experiment(
            MEAN_PROBLEM, BATCH_SIZE_METHODS, steps=1000, runs=200, start=20
        )
        self.open_experiment(experiment)
        self.measure_click_ms("end")
        form = self.window.workspace.sidebar.method_cards[0].form
        step_editor: Any = form.rows["method", 0, "step"].editor
        step_editor.parameters_button.click()
        editor: Any = form.rows["method", 0, "step", "scale"].editor
        self.compare_with_baseline(
            "Slider drag: 3 methods x 200 runs x 1,000 steps",
            lambda _round_index: median(
                self.measure_action_ms(partial(editor.slider.setValue, tick))
                for tick in range(60, 140, 2)
            ),
        )

    def benchmark_playback(self) -> None:
        methods = [{"step": f"{scale}/(k+9)"} for scale in range(1, 7)]
        experiment = build_experiment(MEAN_PROBLEM, methods, steps=50_000, runs=1000, start=20)
        throughputs = []

        def measure_round_ms(round_index: int) -> float:
            self.open_experiment(experiment.replace(seed=round_index))
            self.playback.set_speed(math.inf)
            playback_seconds = self.measure_click_ms("play") / 1000
            throughputs.append(measure_seconds(partial(sa_core.run, experiment)) / playback_seconds)
            return 1000 * np.median(np.diff([frame.end_time for frame in self.frames]))

        self.compare_with_baseline("Between frames: 6 methods x 1,000 runs", measure_round_ms)
        print(f"  {'Its throughput over that of sa_core.run':52}{format_spread(throughputs[1:])}")

    def benchmark_launch(self) -> None:
        module_names = "benchmarks.launch_probe", "benchmarks.bare_window"
        durations_ms = [tuple(map(measure_launch_ms, module_names)) for _ in range(ROUND_COUNT + 1)]
        report_ratio("Launch to the complete first screen", durations_ms[1:])


def main() -> None:
    print(f"Time over the bare window's: median of {ROUND_COUNT} rounds (minimum to maximum).")
    with create_driver(FrameRateBenchmarks) as benchmarks:
        for name in sys.argv[1:] or BENCHMARK_NAMES:
            getattr(benchmarks, f"benchmark_{name}")()


if __name__ == "__main__":
    main()
