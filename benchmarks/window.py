"""Times the main window from an input event to the completed paint. Needs a display or Xvfb.

Arguments select benchmarks from `BENCHMARK_NAMES`.
"""

import itertools
import math
import sys
import time
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

import sa_core
from benchmarks.driver import WindowDriver, create_driver
from benchmarks.workloads import (
    BATCH_SIZE_METHODS,
    CUBIC_PROBLEM,
    MEAN_PROBLEM,
    build_example_experiment,
    build_experiment,
    select_problem_kind,
)
from sa_core.algorithm.rules import RULES
from sa_core.engine.results.snapshot import Snapshot
from sa_core.experiment.preset_catalog import LESSON_PRESETS
from sa_core.experiment.view_settings import ViewSettings
from sa_core.problems import PROBLEMS
from sa_gui.dialogs.gallery import GalleryDialog

# Each name has a method `WindowBenchmarks.benchmark_<name>`.
BENCHMARK_NAMES = (
    "cold_start",  # must run first, before anything is compiled or drawn
    "max_speed",
    "surface_rotation",
    "pause",
    "timeline_seek",
    "single_step",
    "components",
    "sweep",
    "advice",
    "formula_edit",
    "loss_plot",
)


def build_cubic_experiment(step_count: int) -> sa_core.Experiment:
    return build_experiment(CUBIC_PROBLEM, [{"step": "1/(k+5)"}], steps=step_count)


def format_percentiles(durations_ms: Any) -> str:
    if not len(durations_ms):
        return "no samples"
    return "median {:.1f} ms, 99% {:.1f} ms".format(*np.percentile(durations_ms, [50, 99]))


class WindowBenchmarks(WindowDriver):
    def __init__(self) -> None:
        super().__init__()
        # Replace all slots, so that a frame's start time precedes the update of the views.
        self.playback.snapshot_changed.disconnect()
        self.playback.snapshot_changed.connect(self.draw_snapshot)

    def draw_snapshot(self, snapshot: Snapshot) -> None:
        start_time = time.perf_counter()
        self.window.workspace.set_snapshot(snapshot)
        self._begin_frame(snapshot, start_time)

    def wait_for_advice(self) -> None:
        self.wait_until(lambda: not self.window.workspace.conditions_panel.task_runner.is_running)

    def wait_for_sweep(self) -> None:
        self.wait_until(lambda: not self.window.workspace.sweep_panel.task_runner.is_running)

    def report_playback(self, title: str, experiment: sa_core.Experiment) -> None:
        """Play `experiment` to the end, then redraw its snapshots while the worker is idle."""
        self.open_experiment(experiment)
        playback_seconds = self.measure_click_ms("play") / 1000
        playback_frames = self.frames
        self.frames = []
        for snapshot in filter(None, (frame.snapshot for frame in playback_frames)):
            self.draw_snapshot(snapshot)
            self.wait_until_painted()
            self.run_event_loop(0.002)
        busy_ms = [frame.duration_ms for frame in playback_frames]
        idle_ms = [frame.duration_ms for frame in self.frames]
        intervals_ms = 1000 * np.diff([frame.end_time for frame in playback_frames])
        start_time = time.perf_counter()
        sa_core.run(experiment)
        relative_speed = (time.perf_counter() - start_time) / playback_seconds

        print(f"{title}: {playback_seconds:.2f} s, {relative_speed:.0%} of sa_core.run's speed")
        print(
            f"  {len(busy_ms)} frames; draw time: {format_percentiles(busy_ms)}; "
            f"frame interval: {format_percentiles(intervals_ms)}"
        )
        early_ms = np.median(busy_ms[: len(busy_ms) // 10 + 1])
        late_ms = np.median(busy_ms[-len(busy_ms) // 10 :])
        print(f"  median draw time: first tenth {early_ms:.1f} ms, last tenth {late_ms:.1f} ms")
        ratio = np.percentile(busy_ms, 99) / np.percentile(idle_ms, 99)
        print(f"  with the worker idle: {format_percentiles(idle_ms)}; ratio at 99%: {ratio:.2f}")

    def benchmark_max_speed(self) -> None:
        for step_count in (10**7, 10**8):
            self.report_playback(f"Cubic, {step_count:,} steps", build_cubic_experiment(step_count))
        self.report_playback(
            "SGD, MBGD and BGD, 10,000 runs",
            build_experiment(MEAN_PROBLEM, BATCH_SIZE_METHODS, steps=30_000, runs=10_000, start=20),
        )

    def benchmark_cold_start(self) -> None:
        start_time = time.perf_counter()
        self.window.precompiler.idle_timer.start()
        self.wait_until(lambda: not self.window.precompiler.idle_timer.isActive())
        print(f"Precompilation in an idle window: {time.perf_counter() - start_time:.0f} s")

        start_time = time.perf_counter()
        gallery = GalleryDialog(self.window)
        gallery.show()
        self.wait_until(lambda: not gallery.thumbnail_renderer.task_runner.is_running)
        gallery.repaint()
        print(f"Opening the gallery for the first time: {time.perf_counter() - start_time:.2f} s")
        gallery.reject()

        open_preset = self.window.open_controller.open_preset
        durations_ms = {
            name: self.measure_action_ms(partial(open_preset, name)) for name in LESSON_PRESETS
        }
        slowest_name = max(durations_ms, key=durations_ms.__getitem__)
        print(f"Opening a lesson: at most {durations_ms[slowest_name]:.0f} ms ({slowest_name})")

    def benchmark_surface_rotation(self) -> None:
        """Time each frame from a mouse move to the completed paint."""
        self.open_experiment(sa_core.load("rosenbrock").replace(steps=10**9))
        view = self.window.workspace.problem_view
        left_button = Qt.MouseButton.LeftButton
        QTest.mouseClick(view.surface_button, left_button)
        viewport = view.canvas.viewport()
        center = viewport.rect().center()
        for speed_label, speed in (("100 steps per second", 100), ("maximum speed", math.inf)):
            self.playback.set_speed(speed)
            self.click_playback_button("play")
            QTest.mousePress(viewport, left_button, pos=center)
            frame_times = [time.perf_counter()]
            for phase in np.linspace(0, 4 * math.pi, 300):
                offset = QPoint(round(200 * math.sin(phase)), round(40 * math.sin(2 * phase)))
                QTest.mouseMove(viewport, center + offset)
                view.refresh_view()  # synchronous, so that moves are not coalesced into one frame
                self._begin_frame(view.snapshot, frame_times[-1])
                self.wait_until_painted()
                frame_times.append(time.perf_counter())
            QTest.mouseRelease(viewport, left_button, pos=center)
            self.measure_click_ms("play")  # pauses
            summary = format_percentiles(1000 * np.diff(frame_times))
            print(f"Rotating the 3D view, 3 methods at {speed_label}: {summary}")

    def benchmark_pause(self) -> None:
        self.open_experiment(build_cubic_experiment(10**10))
        durations_ms = []
        for _ in range(20):
            self.click_playback_button("play")
            self.run_event_loop(0.15)
            durations_ms.append(self.measure_click_ms("play"))
        print(f"Pause, until the worker is idle: {format_percentiles(durations_ms)}")
        self.run_event_loop(0.3)
        start_cpu_time = time.process_time()
        self.run_event_loop(3)
        print(f"Paused: {(time.process_time() - start_cpu_time) / 3:.2%} of a core")

    def benchmark_timeline_seek(self) -> None:
        self.open_experiment(build_cubic_experiment(10**7))
        self.measure_click_ms("end")
        slider = self.window.playback_bar.timeline_slider
        ticks = np.random.default_rng(0).integers(slider.maximum(), size=60).tolist()
        durations_ms = [self.measure_action_ms(partial(slider.setValue, tick)) for tick in ticks]
        print(f"Timeline seek in 10^7 steps: {format_percentiles(durations_ms)}")

    def benchmark_single_step(self) -> None:
        p95_ms = {}
        for name in sa_core.presets():
            experiment = sa_core.load(name)
            self.open_experiment(experiment)
            self.measure_action_ms(partial(self.playback.seek, experiment.steps // 2))
            durations_ms = [self.measure_click_ms(action) for action in ["step", "back"] * 20]
            p95_ms[name] = np.percentile(durations_ms, 95)
        slowest_name = max(p95_ms, key=p95_ms.__getitem__)
        print(
            f"Step or Back, 95th percentile in the slowest preset ({slowest_name}): "
            f"{p95_ms[slowest_name]:.0f} ms"
        )

    def benchmark_components(self) -> None:
        cases = [(kind, build_example_experiment(kind)) for kind in PROBLEMS if kind != "measured"]
        cases += [
            (rule, build_example_experiment(select_problem_kind(rule), rule)) for rule in RULES
        ]
        for name, experiment in cases:
            self.open_experiment(experiment)
            end_ms = self.measure_click_ms("end")
            durations_ms = [self.measure_click_ms(action) for action in ["back", "step"] * 10]
            step_ms = np.percentile(durations_ms, 95)
            print(f"  {name}: to the end {end_ms:.0f} ms, one step {step_ms:.0f} ms")

    def benchmark_sweep(self) -> None:
        self.open_experiment(
            build_experiment(CUBIC_PROBLEM, [{"step": "0.1/k"}], steps=1000, runs=100)
        )
        workspace = self.window.workspace
        workspace.tab_panel.setCurrentIndex(workspace.tab_panel.count() - 1)
        self.wait_for_sweep()
        start_time = time.perf_counter()
        workspace.sweep_panel.start_button.click()
        self.wait_for_sweep()
        seconds = time.perf_counter() - start_time
        print(f"A 20 x 20 sweep of 100 runs x 1,000 steps: {seconds:.2f} s")
        workspace.tab_panel.setCurrentIndex(1)

    def benchmark_advice(self) -> None:
        view = ViewSettings(tab="conditions")  # overrides the tab that each lesson selects
        apply_edit = partial(self.window.document.apply_changes, {"start": 4.5, "seed": 3})
        durations_ms = {}
        for name in LESSON_PRESETS:
            for seed in (1, 2):  # the first seed compiles; the second misses every result cache
                experiment = sa_core.load(name).replace(seed=seed)
                self.open_experiment(experiment.with_presentation(view=view))
                self.wait_for_advice()
            start_time = time.perf_counter()
            self.measure_action_ms(apply_edit)
            self.wait_for_advice()
            durations_ms[name] = 1000 * (time.perf_counter() - start_time)
        slowest_name = max(durations_ms, key=durations_ms.__getitem__)
        print(
            f"Advice after an edit, in the slowest lesson ({slowest_name}): "
            f"{durations_ms[slowest_name]:.0f} ms"
        )
        self.window.workspace.tab_panel.setCurrentIndex(1)

    def benchmark_formula_edit(self) -> None:
        self.open_experiment(build_experiment(CUBIC_PROBLEM, [{}], steps=100))
        self.measure_click_ms("step")
        formula = "atan(w) + w/9 - exp(-w)"
        set_formula = partial(self.window.document.set_value, ("problem", "g"), formula)
        print(f"A new formula's first step: {self.measure_action_ms(set_formula):.0f} ms")

    def benchmark_loss_plot(self) -> None:
        combo = self.window.workspace.convergence_view.metric_combo
        for kind, run_count in itertools.product(("regression", "logistic"), (1, 1000)):
            step_count = 3 * 10**7 if run_count == 1 else 200_000
            durations_ms: dict[str, list[float]] = {"distance": [], "loss": []}
            # Each playback has a new seed, so that no cached result is reused.
            for seed, metric in enumerate(["distance", "loss"] * 3):
                experiment = build_example_experiment(
                    kind, dim=5, runs=run_count, steps=step_count, seed=seed
                )
                self.open_experiment(experiment)
                combo.setCurrentIndex(combo.findData(metric))
                self.measure_action_ms(partial(combo.activated.emit, combo.currentIndex()))
                durations_ms[metric].append(self.measure_click_ms("play"))
            ratio = min(durations_ms["loss"]) / min(durations_ms["distance"])
            print(f"{kind}, {run_count:,} runs: with the loss plotted, {ratio:.2f} of the time")


def main() -> None:
    with create_driver(WindowBenchmarks) as benchmarks:
        for name in sys.argv[1:] or BENCHMARK_NAMES:
            getattr(benchmarks, f"benchmark_{name}")()


if __name__ == "__main__":
    main()
