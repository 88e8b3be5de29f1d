"""The intermediate values of one update, read from the primary run's state record."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from sa_core.algorithm.capabilities import Differentiable
from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.rules.base import PREVIOUS_STATE_PREFIX, RULE_FIELD_PREFIX
from sa_core.algorithm.rules.finite_difference import FiniteDifferenceEstimator
from sa_core.common.array_types import FloatArray, StateRecord
from sa_core.common.i18n import _
from sa_core.common.number_format import format_number, format_vector
from sa_core.common.rounding import remove_roundoff
from sa_core.formula.printing import format_expression

_UNIT_CONVERSION_TOLERANCE = 1e-12  # relative


def compute_observation_noise(observation: FloatArray, true_gradient: FloatArray) -> FloatArray:
    """Return `observation` - `true_gradient`, with differences due to rounding set to 0."""
    with np.errstate(all="ignore"):
        return remove_roundoff(observation - true_gradient, true_gradient)


@dataclass(frozen=True)
class StepFailure:
    summary: str
    reason: str

    def __str__(self) -> str:
        return f"{self.summary}: {self.reason}"


class EvaluatedAssignment(NamedTuple):
    name: str
    expression_text: str
    value: FloatArray


@dataclass(frozen=True, eq=False)
class StepDetails:
    """Step `k` of the primary run, as the step inspector displays it."""

    plan: SimulationPlan
    k: int
    record: StateRecord
    draws: FloatArray  # row indices, or noise values

    @property
    def step_size(self) -> float:
        return float(self.record["step_size"])

    @property
    def w_before(self) -> FloatArray:
        return self._read_vector("previous")

    @property
    def w_after(self) -> FloatArray:
        return self._read_vector(self.plan.iterate_field)[self._updated_indices or slice(None)]

    @property
    def _updated_indices(self) -> list[int]:
        return self.plan.problem.get_updated_indices(self.record)

    @property
    def observation(self) -> FloatArray:
        return self._read_vector("observation")

    @property
    def direction(self) -> FloatArray | None:
        """The d in w - a*d, or None if the rule does not have that form."""
        name = self.plan.rule.equations.direction_name
        if not name:
            return None
        return self._read_vector("observation" if name == "g" else RULE_FIELD_PREFIX + name)

    def format_assignments(self, digits: int = 4) -> list[EvaluatedAssignment]:
        """Return the rule's equations with this step's values substituted.

        `digits` is the number of significant digits of w.
        """
        rule = self.plan.rule
        values = {name: np.array([value]) for name, value in rule.constants_by_name.items()}
        values |= {
            name: self._read_vector(PREVIOUS_STATE_PREFIX + name)
            for name in rule.equations.state_names
        }
        values |= {"w": self.w_before, "g": self.observation, "a": self._read_vector("step_size")}
        if rule.equations.uses_loss:
            values["loss"] = self._read_vector(RULE_FIELD_PREFIX + "loss")
        counter_texts = {"k": str(self.k)}
        if rule.equations.uses_steps:
            counter_texts["steps"] = str(self.plan.rule_step_count)
        assignments = []
        for (name, formula), label in zip_longest(
            rule.equations.assignments, rule.equations.assignment_labels
        ):
            substitutions = {
                variable: format_vector(value, digits if variable == "w" else 4)
                for variable, value in values.items()
            }
            expression_text = format_expression(formula, substitutions | counter_texts)
            values[name] = self._read_vector(RULE_FIELD_PREFIX + label) if label else self.w_after
            assignments.append(EvaluatedAssignment(name, expression_text, values[name]))
        return assignments

    @property
    def updated_coordinate_name(self) -> str:
        """The name of the coordinate that a sparse step updated; empty for a dense step."""
        return "".join(map(self.plan.problem.get_coordinate_name, self._updated_indices))

    @cached_property
    def true_gradient(self) -> FloatArray:
        with np.errstate(all="ignore"):
            return np.asarray(self.plan.problem.compute_true_gradients(np.array([self.record]))[0])

    @cached_property
    def observation_scale(self) -> FloatArray:
        """The magnitude of the terms that cancel in the observation; 0 where it is unknown."""
        problem, w = self.plan.problem, self.w_before
        scale = problem.compute_observation_scale(w)
        if scale.any() or not (isinstance(problem, Differentiable) and problem.has_optimum):
            return scale
        # At a root, the terms of g cancel, and a relative error e in w changes g by e |J| |w|.
        with np.errstate(all="ignore"):
            if remove_roundoff(w - problem.find_nearest_optimum(w[None]), w).any():
                return scale
            jacobian = problem.compute_jacobian(w[None])
            return scale if jacobian is None else np.asarray(np.abs(jacobian[0]) @ np.abs(w))

    @property
    def relative_error(self) -> float:
        """The norm of the noise divided by the norm of the true gradient."""
        if self.plan.is_noiseless:
            return 0.0
        noise_norm = math.hypot(*compute_observation_noise(self.observation, self.true_gradient))
        if noise_norm == 0:
            return 0.0
        gradient_norm = math.hypot(*self.true_gradient)
        return noise_norm / gradient_norm if gradient_norm else math.inf

    @property
    def is_clipped(self) -> bool:
        """Whether an updated coordinate of w equals one of its bounds."""
        plan = self.plan
        if not plan.has_bounds:
            return False
        if plan.has_per_coordinate_bounds:
            w = plan.problem.to_user_units(self._read_vector(plan.iterate_field)[None])[0]
            tolerance = _UNIT_CONVERSION_TOLERANCE
        else:
            w = self.record[plan.iterate_field]
            tolerance = 0.0
        is_at_bound = np.isclose(w, plan.bound_matrix, rtol=tolerance, atol=0).any(axis=0)
        return bool(is_at_bound[self._updated_indices or slice(None)].any())

    def format_with_clip(self, expression_text: str) -> str:
        """Return `expression_text`, wrapped in "clip[...]" if `is_clipped`."""
        return f"{_('clip')}[{expression_text}]" if self.is_clipped else expression_text

    @property
    def draw_descriptions(self) -> dict[str, str]:
        """The step's random draws as text, keyed by label."""
        problem = self.plan.problem
        if self.plan.is_full_batch:
            return {_("full batch"): _("all {count:,} rows").format(count=problem.row_count)}
        return problem.describe_draws(self.record, self.draws, self.plan.batch_size)

    @property
    def extra_values(self) -> dict[str, FloatArray]:
        """The rule's variables, the average and the problem's details after this step, by label."""
        values = {
            name.removeprefix(RULE_FIELD_PREFIX): self._read_vector(name)
            for name in self.record.dtype.names
            if name.startswith(RULE_FIELD_PREFIX)
        }
        if self.plan.average_from and self.k >= self.plan.average_from:
            values[_("average")] = self._read_vector("average")[
                self._updated_indices or slice(None)
            ]
        return values | self.plan.problem.build_step_details(self.record)

    def get_coordinate_values(self, index: int) -> dict[str, float]:
        """Return w before the step, g, the rule's variables and the new w in coordinate `index`."""
        if self.plan.problem.has_sparse_updates:
            return {"wₖ₊₁": float(self.record["w"][index])}
        vectors = {"wₖ": self.w_before, "g": self.observation}
        vectors |= self.extra_values | {"wₖ₊₁": self.w_after}
        dim = self.plan.problem.dim
        return {name: float(value[index]) for name, value in vectors.items() if len(value) == dim}

    @property
    def no_update_reason(self) -> str:
        """Why this step made no update; empty if it made one."""
        return self.plan.problem.explain_skipped_update(self.k, self.step_size)

    def find_undefined_probe(self) -> FloatArray | None:
        """Return the first probe of a finite difference whose value was not finite, if any."""
        plan = self.plan
        if not isinstance(plan.rule, FiniteDifferenceEstimator):
            return None
        center = (
            self.w_before.clip(*plan.bound_matrix) if plan.has_bounded_probes else self.w_before
        )
        values = np.append(
            self.record[RULE_FIELD_PREFIX + "f₊"], self.record[RULE_FIELD_PREFIX + "f₋"]
        )
        with np.errstate(all="ignore"):
            probes = plan.rule.reconstruct_probes(self.record, center)[~np.isfinite(values)]
        return probes[0] if len(probes) else None

    @property
    def failure(self) -> StepFailure | None:
        """The reason that the run ended at this step, or None if it did not end."""
        if not self.record["diverged_at"]:
            return None
        before_text, after_text = format_vector(self.w_before, 2), format_vector(self.w_after, 2)
        stopped_summary = _("stopped at step {k:,}").format(k=self.k)
        diverged_summary = _("diverged at step {k:,}").format(k=self.k)
        if not 0 <= self.step_size < math.inf:
            return StepFailure(
                stopped_summary,
                _("its step size is {size}").format(size=format_number(self.step_size)),
            )
        if np.isnan(self.observation).any() and (reason := self._explain_nan_observation()):
            return StepFailure(stopped_summary, reason)
        if (
            self.plan.rule.is_gradient_free
            and (self.w_before + self.record[RULE_FIELD_PREFIX + "c"] == self.w_before).any()
        ):
            reason = _(
                "at {w} the perturbation size is below the floating-point resolution"
            ).format(w=before_text)
            return StepFailure(diverged_summary, reason)
        reason = _("w went from {before} to {after}").format(before=before_text, after=after_text)
        return StepFailure(diverged_summary, reason)

    def _explain_nan_observation(self) -> str:
        """Name the formula or Python function that caused the NaN, or return "" if none did."""
        probe = self.find_undefined_probe()
        point_text = format_vector(self.w_before, 2) if probe is None else format_vector(probe, 3)
        if self.plan.calls_python:
            is_gradient_free = self.plan.rule.is_gradient_free
            if is_gradient_free and probe is None:  # the difference of finite values overflowed
                return ""
            name = "problem.objective" if is_gradient_free else "problem.g"
            reason = _("{function} returned a non-finite value at {w}")
            return reason.format(function=name, w=point_text)
        if probe is None:
            return _("the formula has no value at {w}").format(w=point_text)
        return _("the formula has no value at the probe {probe}").format(probe=point_text)

    def _read_vector(self, field: str) -> FloatArray:
        return np.array(self.record[field], ndmin=1, copy=None)
