"""A problem whose observations come from the user's Python functions."""

import math
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import PlainValidator, model_validator

from sa_core.algorithm.capabilities import CallsPython, CustomTheory, Objective, RestrictedDomain
from sa_core.algorithm.function_call import FUNCTION_KEYS, UserFunction
from sa_core.algorithm.method_settings import MethodSettings
from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.plot_specs import IteratesPlotSpec, PlotSpec
from sa_core.algorithm.problem import Problem
from sa_core.algorithm.sampling import StepSampler
from sa_core.algorithm.schedules import PowerSchedule
from sa_core.common.array_types import FloatArray, StateRecord
from sa_core.common.errors import InputError
from sa_core.common.i18n import N_, _
from sa_core.common.limits import MAX_DIMENSIONS
from sa_core.common.settings import FloatTupleSetting, limit_length
from sa_core.common.validation import format_received_value
from sa_core.jit import RunState, ScalarTracer, VectorTracer
from sa_core.problems.unknowns import UnknownsSetting

NO_THEORY_MESSAGE = N_("No theory applies, because the function's slope and noise are unknown.")


def _validate_callable(value: Any) -> Any:
    if not callable(value):
        reason = _(
            "Expected a Python function of (w, rng), got {value}. A file cannot contain code; "
            "pass the function from Python."
        )
        raise InputError(reason.format(value=format_received_value(value)))
    return value


_FunctionSetting = Annotated[Any, PlainValidator(_validate_callable)]


class FunctionProblem(Problem, CallsPython, Objective, RestrictedDomain, CustomTheory):
    """Observes `objective(w, rng)` or `g(w, rng)`. The context is the number of unknowns."""

    label = N_("Python function")
    observation_latex = r"\tilde g(w_k) = g(w_k, \xi_k)"
    has_fallback_distance = False
    inapplicable_settings = ("count", "sampling", "draws")
    no_optimum_message = N_("The optimum is unknown.")

    kind: str = "function"
    objective: _FunctionSetting | None = None
    g: _FunctionSetting | None = None
    optimum: Annotated[FloatTupleSetting, limit_length(MAX_DIMENSIONS)] | None = None
    unknowns: UnknownsSetting | None = None

    @model_validator(mode="after")
    def _check_functions(self) -> Self:
        if self.objective is None and self.g is None:
            reason = _(
                "Expected a Python function as objective or g, got neither. A file cannot "
                "contain code; pass the function from Python."
            )
            raise InputError(reason)
        return self

    def get_equality_key(self) -> tuple[Any, ...]:
        """Compare the functions by identity, since a callable object may be unhashable."""
        return id(self.objective), id(self.g), self.optimum, self.unknowns, self._context

    def create_default_context(self) -> int:
        return len(self.unknowns or self.optimum or (0,))

    def bind_start(self, start: tuple[float, ...]) -> Problem:
        dim = len(start) if len(start) > 1 else self.create_default_context()
        if dim > MAX_DIMENSIONS:
            reason = _("Expected at most {limit:,} unknowns, got {count:,}. Use fewer unknowns.")
            raise InputError(reason.format(limit=MAX_DIMENSIONS, count=dim), ("start",))
        for key, values in (("unknowns", self.unknowns), ("optimum", self.optimum)):
            if values is not None and len(values) not in (dim, 1 if key == "optimum" else dim):
                reason = _("Expected one value per unknown ({dim}), got {count}. Correct the list.")
                raise InputError(reason.format(dim=dim, count=len(values)), ("problem", key))
        return self.with_context(dim)

    @property
    def functions(self) -> tuple[UserFunction, ...]:
        return self.objective, self.g  # type: ignore[return-value]

    @property
    def dim(self) -> int:
        return int(self._context)

    @cached_property
    def optima(self) -> FloatArray:
        if self.optimum is None:
            return np.empty((0, self.dim))
        return np.array([self.broadcast_point(self.optimum)])

    @property
    def optimum_name(self) -> str:
        return _("the optimum")

    @property
    def distance_name(self) -> str:
        return _("Distance to {target}").format(target=self.optimum_name)

    @property
    def initial_fields(self) -> dict[str, float]:
        return {"observed_value": math.nan}

    def get_coordinate_name(self, index: int) -> str:
        return self.unknowns[index] if self.unknowns else super().get_coordinate_name(index)

    def sample_gradient(self, w: VectorTracer, sampler: StepSampler) -> VectorTracer:
        return sampler.sample_function_mean(FUNCTION_KEYS.index("g"), w, len(w))

    def sample_objective(self, w: VectorTracer, sampler: StepSampler) -> ScalarTracer:
        return sampler.sample_function_mean(FUNCTION_KEYS.index("objective"), w, 1)[0]

    def emit_error(self, w: VectorTracer, run: RunState) -> VectorTracer:
        return super().emit_error(w, run) if self.has_optimum else w * math.nan

    def compute_gradient(self, w: FloatArray) -> FloatArray:
        """Return NaN: the expected value of an observation is unknown."""
        return np.full(np.shape(w), math.nan)

    def are_valid_probes(self, points: FloatArray) -> bool:
        """Return True without a call. The result affects only pilot runs, and there are none."""
        return True

    def compute_distance_scale(self, start: FloatArray) -> float:
        """Return the max-norm of `start`, or 1, so that `optimum` does not affect the iterates."""
        return float(np.abs(start).max() or 1.0)

    def suggest_schedule(self, start: FloatArray, batch_size: float) -> PowerSchedule:
        return PowerSchedule(scale=1, offset=10)

    def build_plot_spec(self) -> PlotSpec:
        return IteratesPlotSpec()

    def explain_missing_theory(self, plan: SimulationPlan, k: int) -> str:
        return _("The function's slope and noise are unknown.")

    def get_draw_value(self, plan: SimulationPlan, record: StateRecord, draws: FloatArray) -> str:
        return ""

    def find_incompatible_settings(self, method: MethodSettings) -> dict[str, str]:
        if method.rule.is_gradient_free and self.objective is None:
            reason = _(
                'The rule "{rule}" requires problem.objective, and only g is given. Add the '
                'objective, or use a rule that observes g, such as "plain".'
            )
        elif method.rule.equations.uses_loss and self.objective is None:
            reason = _(
                'The rule "{rule}" reads loss, which requires problem.objective, and only g is '
                "given. Add the objective, or remove loss."
            )
        elif not method.rule.is_gradient_free and self.g is None:
            reason = _(
                'The rule "{rule}" requires problem.g, and only the objective is given. Add g, '
                'or use a gradient-free rule: "spsa" or "kiefer-wolfowitz".'
            )
        else:
            return super().find_incompatible_settings(method)
        return {"rule": reason.format(rule=method.rule.title)}

    def validate_serializable(self) -> None:
        reason = _(
            "An experiment on a Python function cannot be written as a file or a script, because "
            "files never contain code. Keep the program that defines it, and export the results."
        )
        raise InputError(reason, ("problem",))
