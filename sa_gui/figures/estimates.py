"""The estimates that the views show, with their labels, colors and theory curves."""

import math

import numpy as np

from sa_core.common.i18n import _
from sa_core.engine.results.snapshot import EstimateSnapshot, MethodSnapshot, Snapshot
from sa_core.theory.curve import TheoryCurve
from sa_gui.models.presentation import get_presentation
from sa_gui.widgets.theme import current_theme


def list_visible_estimates(
    snapshot: Snapshot,
) -> list[tuple[MethodSnapshot, EstimateSnapshot, str, str]]:
    """Return (method, estimate, label, color) for the visible iterates, then their averages."""
    visible_methods = snapshot.visible_methods.items()
    iterates = [
        (method, method, method.name, current_theme.get_method_color(index))
        for index, method in visible_methods
    ]
    averages = [
        (
            method,
            method.average,
            _("{method}, averaged").format(method=method.name),
            current_theme.get_average_color(index),
        )
        for index, method in visible_methods
        if method.average
    ]
    return [*iterates, *averages]


def list_estimates_by_z_order(
    snapshot: Snapshot,
) -> list[tuple[MethodSnapshot, EstimateSnapshot, str, str]]:
    """Return the visible estimates back to front: averages, then iterates, by decreasing MSE."""

    def compute_z_order(
        item: tuple[MethodSnapshot, EstimateSnapshot, str, str],
    ) -> tuple[bool, float]:
        method, estimate, _name, _color = item
        return estimate is method, 0.0 if math.isnan(estimate.mse) else -estimate.mse

    return sorted(list_visible_estimates(snapshot), key=compute_z_order)


def have_same_optimum(methods: list[MethodSnapshot]) -> bool:
    """Return whether `methods` share an optimum; tabular learners can differ in shape or value."""
    optima = [
        method.plan.problem.optima
        for method in methods
        if get_presentation(method.plan.problem).has_optimum_per_method
    ]
    return all(np.array_equal(optimum, optima[0]) for optimum in optima[1:])


def get_displayable_theory(estimate: EstimateSnapshot) -> TheoryCurve | None:
    """Return the theory curve of `estimate`, or None if it is missing or inapplicable.

    A local (inexact) theory is inapplicable once any run has diverged.
    """
    theory = estimate.theory
    return theory if theory and (theory.is_exact or not estimate.diverged_run_count) else None


def is_mostly_diverged(estimate: EstimateSnapshot) -> bool:
    """Return whether more than half of the runs of `estimate` diverged."""
    return bool(estimate.ensemble and 2 * estimate.diverged_run_count > estimate.ensemble.run_count)


def format_diverged_runs(estimate: EstimateSnapshot) -> str:
    assert estimate.ensemble
    template = _("{count:,} of {runs:,} runs diverged")
    return template.format(count=estimate.diverged_run_count, runs=estimate.ensemble.run_count)
