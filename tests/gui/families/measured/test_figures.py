from itertools import product

import numpy as np

import sa_core
from sa_core.engine.families.measured.session import get_measurement_session
from sa_gui.rendering.primitives import CrossMarkers, Rectangles
from tests.gui.figures.test_views import get_inspector_text, render_all_views

RANGES = {"gain": [0, 10], "delay": [0.001, 0.05], "heat": [20, 90], "turns": [1, 30, 1]}


def measure_noisy_quadratic(setting, rng):
    normalized_offsets = (
        (setting["gain"] - 3) / 10,
        (setting["delay"] - 0.03) / 0.05,
        (setting["heat"] - 70) / 70,
    )
    return (
        5
        + np.square([*normalized_offsets, (setting["turns"] - 12) / 30]).sum()
        + 0.01 * rng.normal()
    )


SYSTEMS = {
    "yes or no": (
        {"target": 0.75, "range": [0, 100], "yes_no": True},
        lambda w, rng: bool(rng.random() < 1 / (1 + np.exp((50 - w) / 5))),
    ),
    "numbers": ({"target": 3, "range": [0, 100]}, lambda w, rng: 20 - w / 3 + rng.normal()),
    "minimum": ({"goal": "minimum", "range": RANGES}, measure_noisy_quadratic),
    "maximum": ({"goal": "maximum", "range": [0, 9]}, lambda w, rng: rng.normal() - (w - 3) ** 2),
    "wrong way": ({"target": 3}, lambda w, rng: 20 - w / 3 + rng.normal()),
}


def build_measured_experiment(name, measurement_count, **problem_overrides):
    problem, system = SYSTEMS[name]
    rng = np.random.default_rng(0)
    config = {"format": 1, "problem": {"kind": "measured", **problem}}
    session = sa_core.AskTell(sa_core.Experiment.from_table(config))
    for _ in range(measurement_count):
        session.tell(system(session.ask(), rng))
    config = session.experiment.to_dict()
    return sa_core.Experiment.from_table(
        config | {"problem": config["problem"].to_dict() | problem_overrides}
    )


def open_at_last_step(driver, experiment, tab):
    driver.open_experiment(experiment)
    driver.window.playback.seek_to_end()
    driver.select_tab(tab)
    return driver.assert_matches_fresh_run()


def test_measured_problem_renders_without_simulation_controls(driver, subtests):
    for name, measurement_count in product(SYSTEMS, [0, 1, 30]):
        with subtests.test(name, measurement_count=measurement_count):
            open_at_last_step(
                driver,
                build_measured_experiment(name, measurement_count, struck=[0]),
                driver.workspace.results_panel,
            )
            plot = driver.workspace.convergence_view
            assert not any(button.isVisible() for button in plot.toggle_buttons)
            assert any(
                isinstance(mark, CrossMarkers) for mark in plot.build_figure(plot.snapshot).marks
            ) == bool(measurement_count)
            render_all_views(driver)


def test_results_show_optimum_estimate(driver):
    estimate = get_measurement_session(
        open_at_last_step(
            driver, build_measured_experiment("numbers", 40), driver.workspace.results_panel
        )
    ).optimum_estimate
    assert (
        f"w = {estimate.formatted_values[0]}\n"
        in driver.workspace.results_panel.text_view.toPlainText()
    )
    plot = driver.workspace.problem_view
    band = next(
        mark for mark in plot.build_figure(plot.snapshot).marks if isinstance(mark, Rectangles)
    )
    assert band.x == (estimate.low, estimate.high)


def test_adaptive_search_has_no_step_size_conditions(driver):
    open_at_last_step(
        driver,
        experiment := build_measured_experiment("numbers", 5),
        driver.workspace.conditions_panel,
    )
    text_view = driver.workspace.conditions_panel.text_view
    driver.wait_until(lambda: "The search" in text_view.toPlainText())
    assert "Σ" not in text_view.toPlainText()
    assert sa_core.run(experiment).summary["methods"][0]["conditions"] is None


def test_fixes_for_measured_problem_are_labeled_untested(driver):
    open_at_last_step(
        driver, build_measured_experiment("wrong way", 30), driver.workspace.conditions_panel
    )
    driver.wait_until(lambda: driver.workspace.conditions_panel.fixes)
    assert "not tested" in driver.workspace.conditions_panel.text_view.toPlainText()


def test_inspector_explains_measurement_without_update(driver, subtests):
    cases = [
        ("numbers", 2, [], "at a boundary of the range"),
        ("minimum", 3, [], "second measurement of this pair"),
        ("numbers", 5, [4], "this measurement is excluded"),
    ]
    for name, measurement_count, excluded_indices, expected_text in cases:
        with subtests.test(expected_text):
            open_at_last_step(
                driver,
                build_measured_experiment(name, measurement_count, struck=excluded_indices),
                driver.workspace.step_inspector,
            )
            assert expected_text in get_inspector_text(driver)


def test_inspector_shows_the_region_of_a_fitted_proposal(driver):
    experiment = build_measured_experiment("minimum", 120)
    open_at_last_step(driver, experiment, driver.workspace.step_inspector)
    assert "fitted to the first 110 measurements" in get_inspector_text(driver)
    assert "No gradient step" in get_inspector_text(driver)
