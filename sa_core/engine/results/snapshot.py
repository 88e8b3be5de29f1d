"""The immutable, size-bounded results of an experiment at one step."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any, SupportsIndex, overload

import numpy as np

from sa_core.algorithm.plan import SimulationPlan
from sa_core.common.array_types import FloatArray, IntArray
from sa_core.common.cancellation import map_progress
from sa_core.common.errors import InputError, format_spelling_hint
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_vector
from sa_core.common.read_only_series import format_repr
from sa_core.common.validation import format_received_value
from sa_core.engine.checkpoints import CheckpointProvider
from sa_core.engine.results import fit_metrics
from sa_core.engine.results.dataframe import build_dataframe, build_runs_dataframe
from sa_core.engine.results.episodes import EpisodeStatistics
from sa_core.engine.results.notebook_image import render_png_in_subprocess
from sa_core.engine.results.series import Ensemble, LossCurve, Trajectory
from sa_core.experiment.experiment import Experiment
from sa_core.simulation.step_details import StepDetails, compute_observation_noise
from sa_core.theory.curve import TheoryCurve

_MAX_QUOTED_NAME_LENGTH = 80
DIVERGENCE_DISTANCE_RATIO = 1000
FIT_METRIC_LABELS = {
    "loss": N_("Loss"),
    "holdout_loss": N_("Held-out loss"),
    "r2": "R²",
    "holdout_r2": N_("Held-out R²"),
    "accuracy": N_("Accuracy"),
    "holdout_accuracy": N_("Held-out accuracy"),
}


def resolve_method_index(method: object, names: Sequence[str]) -> int:
    """Convert a method's name or index to a non-negative index into `names`.

    A name is matched exactly if possible, and otherwise case-insensitively.
    """
    if isinstance(method, str):
        for normalize_name in (str, str.casefold):
            normalized_names = [normalize_name(name) for name in names]
            if normalize_name(method) in normalized_names:
                return normalized_names.index(normalize_name(method))
    elif isinstance(method, Integral) and -len(names) <= int(method) < len(names):
        return int(method) % len(names)
    reason = _('There is no method "{name}". {hint}')
    name = str(method)[:_MAX_QUOTED_NAME_LENGTH]
    raise InputError(reason.format(name=name, hint=format_spelling_hint(name, names)))


def _return_constant(value: object, *_arguments: object) -> object:
    """Return `value`. Unlike a lambda, a partial application of this function can be pickled."""
    return value


@dataclass(frozen=True, eq=False, repr=False)
class EstimateSnapshot:
    """The results of one estimate: the iterate or its average."""

    trail: Trajectory
    ensemble: Ensemble | None  # None for a single run
    theory_provider: Callable[[], TheoryCurve | str] = field(compare=False, repr=False)
    loss_provider: Callable[[bool], dict[str, LossCurve]] = field(compare=False, repr=False)

    def __repr__(self) -> str:
        return format_repr(self, "name", "w", "distance", "diverged_at")

    def __reduce__(self) -> tuple[Any, ...]:
        """Evaluate the lazy providers, because the engine state that they use is not pickled."""
        values = {spec.name: getattr(self, spec.name) for spec in fields(self)}
        values |= {
            "theory_provider": partial(_return_constant, self._theory_or_reason),
            "loss_provider": partial(_return_constant, self.loss_curves),
        }
        if "checkpoint_provider" in values:
            values["checkpoint_provider"] = None
        return type(self), tuple(values.values())

    @cached_property
    def loss_curves(self) -> dict[str, LossCurve]:
        """The "training", "held out" and "excess" curves that exist, over all runs.

        The first access may be slow. It reports progress and can be canceled.
        """
        return self.loss_provider(True)

    @cached_property
    def _preview_losses(self) -> dict[str, LossCurve]:
        return self.loss_provider(False)

    @property
    def available_losses(self) -> dict[str, LossCurve]:
        """`loss_curves` if computed; otherwise the curves of the first runs, at bounded cost."""
        return self.loss_curves if "loss_curves" in vars(self) else self._preview_losses

    @property
    def has_exact_losses(self) -> bool:
        """Whether `available_losses` is already computed and covers all runs."""
        if vars(self).keys().isdisjoint({"loss_curves", "_preview_losses"}):
            return False
        run_count = len(self.ensemble.run_indices) if self.ensemble else 1
        return all(curve.run_count == run_count for curve in self.available_losses.values())

    @cached_property
    def _theory_or_reason(self) -> TheoryCurve | str:
        return self.theory_provider()

    @property
    def theory(self) -> TheoryCurve | None:
        """The theoretical curve. For a single long run, the first access may take seconds."""
        return self._theory_or_reason if isinstance(self._theory_or_reason, TheoryCurve) else None

    @property
    def why_no_theory(self) -> str | None:
        return _(self._theory_or_reason) if isinstance(self._theory_or_reason, str) else None

    @property
    def theory_contradicted(self) -> bool:
        """Whether the theory is approximate and `matches_rms` rejects the current RMS distance."""
        ensemble = self.ensemble
        theory = self.theory if ensemble else None
        if not ensemble or not theory or theory.is_exact or math.isnan(theory.mse[-1]):
            return False
        return not theory.matches_rms(ensemble.rms[-1], ensemble.run_count)

    @property
    def w(self) -> FloatArray:
        """The primary run's current value, in user units."""
        return np.asarray(self.trail.w[-1])

    @property
    def distance(self) -> float:
        """The primary run's current distance."""
        return float(self.trail.distance[-1])

    @property
    def diverged_run_count(self) -> int:
        is_primary_diverged = self.trail.current_record[0]["diverged_at"] > 0
        return int(self.ensemble.diverged[-1] if self.ensemble else is_primary_diverged)

    @property
    def mse(self) -> float:
        """The mean squared distance over the runs that have not diverged."""
        if self.ensemble is None and self.diverged_run_count:
            return math.nan
        rms = float(self.ensemble.rms[-1]) if self.ensemble else self.distance
        return rms * rms


def compute_exact_losses(estimates: Sequence[EstimateSnapshot]) -> None:
    """Compute and cache `loss_curves` for each estimate, reporting the overall progress."""
    for index, estimate in enumerate(estimates):
        with map_progress(index / len(estimates), (index + 1) / len(estimates)):
            _cached = estimate.loss_curves


def _drop_losses[Item: EstimateSnapshot](estimate: Item) -> Item:
    return replace(estimate, loss_provider=lambda _all_runs: {})


@dataclass(frozen=True, eq=False, repr=False)
class MethodSnapshot(EstimateSnapshot):
    """One method's results: the primary run's `trail` and, with several runs, the `ensemble`."""

    name: str
    plan: SimulationPlan
    diverged_at: int | None
    last_step: StepDetails | None  # the primary run's last update; None at k = 0
    average: EstimateSnapshot | None  # None until averaging starts
    episodes: EpisodeStatistics | None  # None unless the problem is episodic
    checkpoint_provider: CheckpointProvider | None = None  # None after unpickling

    @property
    def optimum(self) -> FloatArray | None:
        """The optimum nearest to the primary run. For an MDP, it depends on the learner."""
        problem = self.plan.problem
        if not problem.has_optimum:
            return None
        record = self.trail.past_records[:1] if self.diverged_at else self.trail.current_record
        return np.asarray(problem.to_user_units(problem.get_run_optimum(record))[0])

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        """The primary run's current losses and R² or accuracy, keyed as in the JSON summary."""
        metrics: dict[str, float | None] = dict.fromkeys(FIT_METRIC_LABELS)
        if not self.diverged_at:
            w = self.trail.current_record["w"][0]
            metrics |= fit_metrics.compute_point_metrics(self.plan, w)
        return metrics

    def compute_noise(self, point_indices: IntArray) -> FloatArray:
        """Return the observation noise, one row for each of the `point_indices` into `trail`."""
        records = self.trail.records[point_indices]
        with np.errstate(all="ignore"):
            noise = compute_observation_noise(
                records["observation"], self.plan.problem.compute_true_gradients(records)
            )
            # Multiplying by 0 removes rounding error but preserves NaN.
            return noise * 0.0 if self.plan.is_noiseless else noise

    @cached_property
    def is_diverging(self) -> bool:
        """Whether the primary run diverged or its distance grew by `DIVERGENCE_DISTANCE_RATIO`.

        Growth is relative to the larger of the distances at steps 0 and 1.
        """
        distance = self.trail.distance
        return bool(
            self.diverged_at or distance.max() / DIVERGENCE_DISTANCE_RATIO > distance[:2].max() > 0
        )


class MethodSnapshots(tuple[MethodSnapshot, ...]):
    """A tuple that can also be indexed by method name."""

    @overload
    def __getitem__(self, key: SupportsIndex | str, /) -> MethodSnapshot: ...
    @overload
    def __getitem__(self, key: slice, /) -> tuple[MethodSnapshot, ...]: ...
    def __getitem__(self, key: Any, /) -> Any:
        if not isinstance(key, slice) and not hasattr(key, "__index__"):
            key = resolve_method_index(key, [method.name for method in self])
        return super().__getitem__(key)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """The results of all methods after k steps. Index it by method, as in `result["SGD"]`."""

    experiment: Experiment
    k: int
    methods: MethodSnapshots
    summary_provider: Callable[[Snapshot], dict[str, Any]] = field(repr=False)

    def __getitem__(self, method: int | str) -> MethodSnapshot:
        return self.methods[resolve_method_index(method, self.experiment.method_names)]

    def __iter__(self) -> Iterator[MethodSnapshot]:
        return iter(self.methods)

    def with_method_labels(self) -> Snapshot:
        """Return the snapshot for display, in which each method's `name` is its label."""
        labels = self.experiment.method_labels
        if labels == self.experiment.method_names:
            return self
        methods = (replace(method, name=label) for method, label in zip(self, labels, strict=True))
        return replace(self, methods=MethodSnapshots(methods))

    def __repr__(self) -> str:
        experiment = self.experiment
        title = experiment.title or experiment.problem.kind
        header = (
            f"Snapshot of {title!r}: k={self.k}, steps={experiment.steps}, runs={experiment.runs}"
        )
        return "\n  ".join([header, *map(repr, self.methods)])

    def _repr_png_(self) -> bytes | None:
        """Return the image for a notebook, which falls back to `__repr__` if it is None."""
        return self._png

    @cached_property
    def _png(self) -> bytes | None:
        plot = self.experiment.view.plot
        if plot in ("loss", "excess") or fit_metrics.is_loss_default_plot(self.experiment):
            return render_png_in_subprocess(self)
        # Pickling would compute the losses of all runs, which this image does not show.
        methods = MethodSnapshots(
            replace(_drop_losses(method), average=method.average and _drop_losses(method.average))
            for method in self.methods
        )
        return render_png_in_subprocess(replace(self, methods=methods))

    def to_frame(self, runs: str = "first") -> Any:
        """Return a pandas DataFrame of each method's primary run, at the steps of its `trail`.

        The columns are `method`, `k`, `distance`, `loss` (NaN if there is none) and the unknowns.
        An underscore is appended to the name of an unknown that collides with another column.

        With `runs="all"`, there is one row per method and run at the current step, with the columns
        `method`, `run`, `distance`, `loss`, `diverged_at` and the unknowns.
        """
        if not isinstance(runs, str) or runs not in ("first", "all"):
            reason = _("Expected one of {choices}, got {value}. Use one of these values.")
            raise InputError(
                reason.format(choices='"first", "all"', value=format_received_value(runs)),
                ("runs",),
            )
        if runs == "all":
            return build_runs_dataframe(
                [
                    (method.name, method.plan, method.trail, method.ensemble)
                    for method in self.methods
                ]
            )
        return build_dataframe(
            (method.name, method.plan.problem, method.trail) for method in self.methods
        )

    @cached_property
    def optimum(self) -> FloatArray | None:
        """The optimum of the first method."""
        return self.methods[0].optimum

    @property
    def visible_methods(self) -> dict[int, MethodSnapshot]:
        """The methods that are not hidden, keyed by their index in the experiment."""
        settings = self.experiment.methods
        return {
            index: method for index, method in enumerate(self.methods) if not settings[index].hidden
        }

    @property
    def distance_name(self) -> str:
        """The translated label of the distance metric."""
        if reference := self.experiment.reference:
            return _("Distance to {target}").format(
                target=format_vector(self.experiment.broadcast_point(reference))
            )
        names = {method.plan.problem.distance_name for method in self.visible_methods.values()}
        if len(names) > 1:
            return _("Distance to each learner's own exact values")
        return str(names.pop() if names else self.experiment.problem.distance_name)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The output of `sa-run --json`. Unknown and non-finite values are None."""
        return self.summary_provider(self)
