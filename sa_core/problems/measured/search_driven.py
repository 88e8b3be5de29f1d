"""A measured system whose updates an adaptive search computes, and the compiled loop replays."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sa_core.algorithm.capabilities import SuppliesStepSizes
from sa_core.algorithm.method_settings import MethodSettings, RunSettings
from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.rules.finite_difference import KieferWolfowitz
from sa_core.algorithm.rules.sgd import SGD
from sa_core.algorithm.sampling import StepSampler
from sa_core.algorithm.schedules import PowerSchedule, StepSizeTable
from sa_core.common.array_types import FloatArray, StateRecord
from sa_core.common.i18n import _
from sa_core.common.number_format import format_vector
from sa_core.jit import Buffer, VectorTracer, as_traced_array
from sa_core.problems.measured.extremum_search import ExtremumSearch
from sa_core.problems.measured.problem import MeasuredProblem
from sa_core.problems.measured.replay import (
    SearchReplay,
    replay_measurements,
    resolve_measured_parameters,
)
from sa_core.problems.measured.search import AdaptiveSearch
from sa_core.problems.measured.search_goal import SearchGoal
from sa_core.problems.measured.target_search import TargetSearch


class SearchConfig(NamedTuple):
    """The experiment and method settings that configure an adaptive search."""

    start: tuple[float, ...] | None  # None for the center of the ranges
    is_simultaneous: bool  # SPSA if True; otherwise one parameter at a time
    seed: int
    bounds: tuple[Any, ...] | None = None  # the method's, which constrain the search


def build_search_config(
    problem: MeasuredProblem, method: MethodSettings, run_settings: RunSettings
) -> SearchConfig:
    start = tuple(problem.broadcast_point(run_settings.start).tolist())
    # Bounds with the wrong number of pairs are reported by the method's validation.
    has_valid_bounds = np.shape(method.bounds or ()) in ((2,), (problem.dim, 2))
    return SearchConfig(
        start=None if run_settings.start == (0.0,) else start,
        is_simultaneous=not isinstance(method.rule, KieferWolfowitz),
        seed=run_settings.seed,
        bounds=method.bounds if has_valid_bounds else None,
    )


class SearchDrivenProblem(MeasuredProblem, SuppliesStepSizes):
    """A measured system with a range. Its context is a `SearchConfig`."""

    @property
    def search_config(self) -> SearchConfig:
        config: SearchConfig = self._context
        return config

    def create_default_context(self) -> SearchConfig:
        return SearchConfig(start=None, is_simultaneous=True, seed=0)

    def bind_method(self, method: MethodSettings, run_settings: RunSettings) -> MeasuredProblem:
        if not self.uses_search(method):
            return MeasuredProblem.from_table(self.to_dict())
        return self.with_context(build_search_config(self, method, run_settings))

    @cached_property
    def search_goal(self) -> SearchGoal:
        return replace(super().search_goal, bounds=self.search_config.bounds)

    def create_search(self, run_count: int = 1) -> AdaptiveSearch:
        space = self.search_goal.search_space
        start, is_simultaneous, seed, bounds = self.search_config
        center = (
            np.full(self.dim, 0.5)
            if start is None
            else space.to_normalized(np.array(start)).clip(0, 1)
        )
        limits = None if bounds is None else space.intersect_bounds(bounds)
        search: AdaptiveSearch
        if self.goal == "target":
            search = TargetSearch(space, center, self.target, run_count, limits)
        else:
            sign = 1 if self.goal == "minimum" else -1
            search = ExtremumSearch(space, center, sign, is_simultaneous, seed, limits)
        search.set_response_only_indexes(
            frozenset(index for index, entry in enumerate(self.measurements) if len(entry) == 1)
        )
        return search

    def _build_measurement_matrix(self) -> FloatArray:
        rows = super()._build_measurement_matrix()
        if self.search_config.bounds and np.isnan(rows[:-1, 0]).any():
            # In the file format, a response alone belongs to the proposal without bounds.
            unbounded_problem = self.with_context(self.search_config._replace(bounds=None))
            proposals = unbounded_problem.search_replay.proposals
            rows[:-1, :-1] = resolve_measured_parameters(rows[:-1], proposals[:-1])
        return rows

    @cached_property
    def search_replay(self) -> SearchReplay:
        search_key = self.range, self.goal, self.target, self.search_config
        return replay_measurements(self.create_search(), search_key, self.measurement_matrix[:-1])

    @property
    def search_updates(self) -> FloatArray:
        """`search_replay.updates` as an attribute, since the JIT does not trace into tuples."""
        return self.search_replay.updates

    @property
    def step_sizes(self) -> StepSizeTable:
        return StepSizeTable(self.search_updates[:, -1].copy())

    def adapt_plan(self, plan: SimulationPlan) -> SimulationPlan:
        """Return a plan that replays the search with SGD updates, whatever the method."""
        search = self.create_search()
        start = tuple(search.search_space.from_normalized(search.center[0]).tolist())
        bounds = tuple(map(tuple, search.limits.T.tolist()))
        return SimulationPlan(self, start, SGD(), 1, "replacement", PowerSchedule()).with_options(
            bounds=bounds
        )

    @property
    def method_title(self) -> str:
        if self.goal == "target":
            return "Robbins-Monro"
        return "SPSA" if self.search_config.is_simultaneous else "Kiefer-Wolfowitz"

    def sample_gradient(self, w: Buffer, sampler: StepSampler) -> VectorTracer:
        """Set `w` to the search's center, and return the search's gradient estimate."""
        index = self._emit_next_index(sampler)
        update = as_traced_array(self.search_updates).get_row(index)
        w.assign(update.get_subvector(0, len(w)))
        return update.get_subvector(len(w), len(w))

    def describe_draws(
        self, record: StateRecord, draws: FloatArray, batch_size: int
    ) -> dict[str, str]:
        index = record["measurement_count"] - 1
        parameters = resolve_measured_parameters(
            self.measurement_matrix[index], self.search_replay.proposals[index]
        )
        location = {_("measured at"): format_vector(parameters)}
        if region := self.search_replay.regions.get(index):
            estimate, low, high = (
                format_vector(self.search_goal.to_parameter_values(point))
                for point in (region.estimate, *region.box)
            )
            location[_("proposal")] = _(
                "random, from {low} to {high}, around the optimum {estimate} fitted to the first "
                "{count:,} measurements"
            ).format(low=low, high=high, estimate=estimate, count=region.fitted_count)
        return location | super().describe_draws(record, draws, batch_size)

    def explain_skipped_update(self, k: int, step_size: float) -> str:
        if (reason := super().explain_skipped_update(k, step_size)) or step_size:
            return reason
        if k > self.search_replay.first_fitted_index:
            return _(
                "No gradient step: w is the fitted optimum, which is recomputed whenever the "
                "number of measurements has grown by a quarter."
            )
        if self.goal != "target":
            if k % 2:
                return _(
                    "No update yet: the finite difference requires the second measurement of "
                    "this pair."
                )
            return _(
                "No update: the finite difference is zero, or the first measurement of the pair "
                "is excluded."
            )
        if self.measurement_matrix[k - 1, -1] == self.target:
            return _("No update: the response equals the target.")
        return _(
            "No update: this measurement at a boundary of the range determines the sign of the "
            "slope."
        )
