"""The interface of a problem: find w with g(w) = 0, given only noisy observations of g."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PrivateAttr

from sa_core.algorithm.nearest_optimum import emit_nearest_optimum
from sa_core.algorithm.pilot_profile import PilotProfile
from sa_core.algorithm.plot_specs import PlotSpec
from sa_core.algorithm.sampling import DRAW_LOG_LENGTH, StepSampler
from sa_core.algorithm.schedules import PowerSchedule
from sa_core.common.array_types import FloatArray, StateRecord, StateRecordArray
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_vector
from sa_core.common.settings import TaggedSettings
from sa_core.jit import Buffer, RunState, ScalarTracer, VectorTracer, broadcast, clip

if TYPE_CHECKING:
    from sa_core.algorithm.method_settings import MethodSettings, RunSettings
    from sa_core.algorithm.plan import SimulationPlan
    from sa_core.data import FileSource


class SparseGradient(VectorTracer):
    """An observation that is zero except in one coordinate, stored as a vector of length 1.

    Args:
        index: The coordinate to update.
        previous_value: `w[index]` before the update.
        value: The observation of g in that coordinate.
    """

    def __init__(
        self, index: ScalarTracer, previous_value: ScalarTracer, value: ScalarTracer
    ) -> None:
        super().__init__(1, lambda _index: value)
        self.index = index
        self.previous_value = previous_value


class Problem(TaggedSettings):
    """Find the w where g(w) = 0, given only noisy observations of g.

    To minimize a function, g is its gradient. A subclass implements the members of the first
    section; every later member has a default. `capabilities.py` defines optional interfaces.

    Conventions:
        A NumPy argument `w` has shape (point_count, dim), with one point per row.
        A tracer argument `w` is one point of length `dim` in the compiled loop; `update_step.py`
        explains tracers.
        Points are in internal units unless stated otherwise; see `to_user_units`.
    """

    # --- Required members ---

    observation_latex: ClassVar[str]  # the formula of one observation

    @property
    @abstractmethod
    def dim(self) -> int:
        """The number of unknowns."""

    @property
    @abstractmethod
    def optima(self) -> FloatArray:
        """The solutions of g(w) = 0, with shape (optimum_count, dim). There may be none."""

    @property
    @abstractmethod
    def optimum_name(self) -> str:
        """The translated noun phrase that completes the label "Distance to {target}"."""

    @abstractmethod
    def sample_gradient(self, w: Buffer, sampler: StepSampler) -> VectorTracer:
        """Emit one noisy observation of g at `w`, taking all random numbers from `sampler`."""

    @abstractmethod
    def compute_gradient(self, w: FloatArray) -> FloatArray:
        """Return g(w), the expected value of an observation, with shape (point_count, dim)."""

    @abstractmethod
    def suggest_schedule(self, start: FloatArray, batch_size: float) -> PowerSchedule:
        """Return a schedule with which SGD is stable and converges.

        Args:
            start: The initial iterate, with shape (dim,).
            batch_size: Samples per step; infinite for full-batch gradient descent.
        """

    @abstractmethod
    def build_plot_spec(self) -> PlotSpec:
        """Return the data from which a view plots the problem."""

    # --- Mathematical properties, used by the theory and the diagnostics ---

    @property
    def is_linear(self) -> bool:
        """Whether g is an affine function of w."""
        return False

    @property
    def is_noisy(self) -> bool:
        """Whether two observations at the same w can differ."""
        return True

    @property
    def noise_violation(self) -> str | None:
        """Why the noise violates the Robbins-Monro noise condition, or None if it does not."""
        return None

    @property
    def has_moving_optimum(self) -> bool:
        """Whether the optimum changes from step to step."""
        return False

    # --- Data and computational cost ---

    @property
    def row_count(self) -> int:
        """The number of data rows to sample from; 0 if the problem has no dataset."""
        return 0

    @property
    def data_file(self) -> FileSource | None:
        """The file that the rows are read from, if any."""
        return None

    @property
    def gradient_cost(self) -> int:
        """The number of array elements that `compute_gradient` reads per point."""
        return self.dim

    @property
    def pilot_profile(self) -> PilotProfile:
        """The parameters of the pilot runs that select a step size."""
        return PilotProfile()

    # --- Units. Internal and user units differ if, for example, features are standardized. ---

    def to_user_units(self, w: FloatArray) -> FloatArray:
        """Convert `w` from internal units to user units. The map must be linear."""
        return w

    def to_internal_units(self, w: FloatArray) -> FloatArray:
        """Apply the inverse of `to_user_units`."""
        return w

    def emit_user_units(self, w: VectorTracer) -> VectorTracer:
        """Emit the conversion of `to_user_units` in the compiled loop."""
        return w

    def clip_to_bounds(
        self, w: VectorTracer, low: VectorTracer, high: VectorTracer
    ) -> VectorTracer:
        """Emit `w` clipped to the bounds `low` and `high`, which are in user units."""
        return broadcast(clip(w, low, high), len(w))

    def broadcast_point(self, coordinates: tuple[float, ...]) -> FloatArray:
        """Return `coordinates` with shape (dim,), repeating a single value for every unknown."""
        return np.broadcast_to(np.array(coordinates), self.dim)

    # --- Optima, and the error of an iterate ---

    # Whether the norm of `emit_error` is reported as the distance if there is no optimum.
    has_fallback_distance: ClassVar[bool] = True

    @property
    def has_optimum(self) -> bool:
        return len(self.optima) > 0

    @cached_property
    def optimum_boxes(self) -> FloatArray:
        """The optima as boxes in user units, sorted by their first coordinate.

        The shape is (optimum_count, 2 * dim): the lower corner, then the upper corner. The corners
        are equal for an isolated optimum, and differ for an interval of optima.
        """
        points = self.to_user_units(self.optima)
        return np.tile(points[points[:, 0].argsort()], 2)

    @cached_property
    def optimum_shape(self) -> str:
        """The geometry of `optimum_boxes`: one "point", one "box", or "multiple" boxes."""
        low, high = np.hsplit(self.optimum_boxes, 2)
        if len(low) > 1:
            return "multiple"
        return "point" if (low == high).all() else "box"

    def find_nearest_optimum(self, w: FloatArray) -> FloatArray:
        """Return the optimum nearest to each row of `w`, or a single row if it is unique."""
        if len(self.optima) == 1:
            return self.optima
        if self.dim == 1:
            midpoints = self.optima[:-1, 0] / 2 + self.optima[1:, 0] / 2
            return self.optima[np.searchsorted(midpoints, w[:, 0])]
        with np.errstate(all="ignore"):
            indices = [int(np.square(self.optima - point).sum(axis=1).argmin()) for point in w]
        return self.optima.take(indices, axis=0)

    def find_reported_optimum(self, w: FloatArray) -> FloatArray:
        """Return the optimum to display for each row of `w`; by default the nearest one.

        For an interval of optima, a subclass may return a conventional representative instead.
        """
        return self.find_nearest_optimum(w)

    def get_run_optimum(self, records: StateRecordArray) -> FloatArray:
        """Return the optimum to display for the run state in `records`."""
        return self.find_reported_optimum(records["w"])

    def compute_errors(self, w: FloatArray) -> FloatArray:
        """Return `w` minus its nearest optimum in user units, or g(w) if there is no optimum."""
        if not self.has_optimum:
            return self.compute_gradient(w)
        return self.to_user_units(w - self.find_nearest_optimum(w))

    def emit_error(self, w: VectorTracer, run: RunState) -> VectorTracer:
        """Emit `w` minus its nearest optimum. Both `w` and the result are in user units."""
        return w - emit_nearest_optimum(w, self.optimum_boxes, self.optimum_shape, run)

    def compute_distance_scale(self, start: FloatArray) -> float:
        """Return the max-norm distance from `start`, of shape (dim,), to its nearest optimum.

        The origin replaces a missing optimum. A distance of 0 is replaced by 1.
        """
        optimum = self.find_nearest_optimum(start[None])[0] if self.has_optimum else 0
        with np.errstate(all="ignore"):
            return float(np.clip(np.abs(start - optimum).max() or 1.0, 1e-300, 1e300))

    # --- Per-run state, for problems that store more than the iterate ---

    # Whether `sample_gradient` returns a `SparseGradient`, so that a step updates one coordinate.
    has_sparse_updates: ClassVar[bool] = False

    @property
    def reachable_mask(self) -> NDArray[np.bool_]:
        """Shape (dim,): True for each unknown that a step can update."""
        return np.ones(self.dim, bool)

    @property
    def initial_fields(self) -> dict[str, float]:
        """The nonzero initial values of the fields that `sample_gradient` declares."""
        return {}

    @property
    def has_divergent_loops(self) -> bool:
        """Whether a step's cost differs so much between runs that SIMD over runs is slower."""
        return False

    @property
    def extra_state_size(self) -> int:
        """The number of values per run that `StepSampler.get_extra_state` provides."""
        return 0

    @property
    def budgeted_state_size(self) -> int:
        """The part of `extra_state_size` that counts toward the memory limit."""
        return self.extra_state_size

    @property
    def episode_log_length(self) -> int:
        """The number of entries per run that `StepSampler.log_episode` may write."""
        return 0

    def resample_gradient(
        self, point: Buffer, sampler: StepSampler, w: Buffer, g: VectorTracer
    ) -> VectorTracer:
        """Emit a rule's grad(`point`), while `sampler` replays the draws that gave `g` at `w`.

        A problem must override this if its `sample_gradient` declares or changes run state.
        """
        return self.sample_gradient(point, sampler)

    def emit_after_update(
        self, sampler: StepSampler, emit_distance: Callable[[], ScalarTracer]
    ) -> None:
        """Emit code that runs at the end of each step, when the run state has the new iterate.

        `emit_distance` emits the distance of that iterate to the target.
        """

    # --- Binding and validating a method ---

    # The keys of the method settings that have no effect on this problem.
    inapplicable_settings: ClassVar[tuple[str, ...]] = ("count", "sampling")
    # The keys of `FamilyMethodSettings` that this problem uses.
    family_setting_keys: ClassVar[tuple[str, ...]] = ()

    def bind_start(self, start: tuple[float, ...]) -> Problem:
        """Return the problem with the dimension of `start`, if it has no dimension of its own."""
        return self

    def bind_method(self, method: MethodSettings, run_settings: RunSettings) -> Problem:
        """Return the problem with the context that `method` and `run_settings` determine."""
        return self

    def count_unknowns(self, method: MethodSettings) -> int:
        """Return the `dim` that the problem has after `bind_method`."""
        return self.dim

    def find_incompatible_settings(self, method: MethodSettings) -> dict[str, str]:
        """Return an error message for each key of `method` that has an unsupported value."""
        reason = method.rule.check_compatibility(self)
        return {"rule": reason} if reason else {}

    def find_inapplicable_settings(self, method: MethodSettings) -> dict[str, str]:
        """Map each key of `method` that has no effect to the reason.

        Keys listed in `inapplicable_settings` are omitted.
        """
        return {}

    def validate_bound_method(self, step_count: int) -> None:
        """Raise `InputError` if the method given to `bind_method` is invalid for `step_count`.

        The error's path is a key of the method.
        """

    def validate_optima(self) -> None:
        """Raise `InputError` if `optima` cannot be computed. This slow check runs last."""

    def validate_serializable(self) -> None:
        """Raise `InputError` if the problem cannot be written as a file or a script."""

    def adapt_plan(self, plan: SimulationPlan) -> SimulationPlan:
        """Return `plan` with the constraints that the problem imposes, such as bounds."""
        return plan

    # --- The context ---
    # A hashable value that the experiment supplies. It affects results and equality, but is not a
    # setting of the problem and is not saved with it.

    _context: Any = PrivateAttr()

    @classmethod
    def from_table_and_context(cls, config: dict[str, Any], context: object) -> Self:
        """Construct a problem from a valid `config`. A `context` of None selects the default."""
        return cls.model_validate(config, context=context)

    def model_post_init(self, context: Any, /) -> None:
        self._context = self.create_default_context() if context is None else context

    def create_default_context(self) -> object:
        return None

    def with_context(self, context: object) -> Self:
        """Return a copy with `context`, or `self` with its caches if the context is equal."""
        if context == self._context:
            return self
        return self.from_table_and_context(self.to_dict(), context)

    def get_equality_key(self) -> tuple[Any, ...]:
        return (*super().get_equality_key(), self._context)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_table_and_context, (self.to_dict(), self._context)

    # --- Labels, messages and defaults for the user interface ---

    observation_label: ClassVar[str] = N_("gradient")  # the name of g in the step inspector
    sgd_label: ClassVar[str] = ""  # the problem-specific name of the rule w - a*g, if any
    # If set, an unnamed method with that rule is labeled `sgd_label`, or with this abbreviation
    # if the label also has to state the step size.
    sgd_abbreviation: ClassVar[str] = ""
    step_size_symbol: ClassVar[str] = "a"
    no_optimum_message: ClassVar[str] = N_("No optimum was found.")
    # Name templates that distinguish methods with the same `method_title`, besides the step size.
    method_name_parts: ClassVar[tuple[str, ...]] = ()
    # The initial iterate and the step count of a new experiment on this problem.
    example_start: ClassVar[tuple[float, ...]] = (0.0,)
    example_step_count: ClassVar[int] = 100

    @property
    def method_title(self) -> str:
        """The algorithm's name if the context determines it; otherwise empty."""
        return ""

    @property
    def method_name_values(self) -> dict[str, str]:
        """The values of additional placeholders in a method's name."""
        return {}

    @property
    def distance_name(self) -> str:
        """The translated axis label of the plotted distance."""
        if self.has_optimum:
            return _("Distance to {target}").format(target=self.optimum_name)
        return _("Norm of {observed} (no solution was found)").format(
            observed=_(self.observation_label)
        )

    @property
    def notes(self) -> list[str]:
        """Translated messages about the problem's setup, such as dropped rows."""
        return []

    def get_coordinate_name(self, index: int) -> str:
        """Return the display name of the unknown with the zero-based `index`."""
        return f"w[{index + 1}]" if self.dim > 1 else "w"

    # --- The step inspector. A record is the state of the primary run after a step. ---

    def get_updated_indices(self, record: StateRecord) -> list[int]:
        """Return the coordinates that the step updated if it was sparse; otherwise []."""
        return []

    def explain_skipped_update(self, k: int, step_size: float) -> str:
        """Return why step `k` made no update, or an empty string if it made one."""
        return ""

    def compute_true_gradients(self, records: StateRecordArray) -> FloatArray:
        """Return the noise-free value of each record's observation, one per row."""
        return self.compute_gradient(records["previous"])

    def describe_draws(
        self, record: StateRecord, draws: FloatArray, batch_size: int
    ) -> dict[str, str]:
        """Format the step's `draws` (row indices or noise values) as text, keyed by label."""
        label = _("noise ηₖ =") if batch_size == 1 else _("noise values")
        return {label: format_vector(draws)} if len(draws) else {}

    def get_draw_header(self, plan: SimulationPlan) -> tuple[str, str]:
        """Return the header and the description of the table column of `get_draw_value`."""
        if plan.batch_size == 1:
            return "ηₖ", _("The noise of update k")
        return _("mean ηₖ"), _("The mean noise of the mini-batch of update k")

    def get_draw_value(
        self, plan: SimulationPlan, record: StateRecord, draws: FloatArray
    ) -> NDArray[Any] | str:
        """Return the step's sample or noise for the iteration table, as a vector or as text."""
        if len(draws) >= DRAW_LOG_LENGTH:  # the log is incomplete
            return _("not recorded")
        return np.asarray(draws.reshape(-1, plan.batch_size).mean(axis=1)) if len(draws) else ""

    def compute_observation_scale(self, w: FloatArray) -> FloatArray:
        """Return |t| if the observation at `w` is a difference with a term t; otherwise 0."""
        return np.zeros_like(w)

    @property
    def is_standardized(self) -> bool:
        """Whether the internal units, which the observation uses, differ from the user's."""
        return False

    def build_step_details(self, record: StateRecord) -> dict[str, FloatArray]:
        """Return additional values to display for the step, keyed by label."""
        return {}
