"""The experiment model, shared by the settings form, the file format and the Python API."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from sa_core.algorithm.capabilities import ExternallyObserved
from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.problem import Problem
from sa_core.common.array_types import FloatArray
from sa_core.common.errors import InputError, KeyPath
from sa_core.common.i18n import N_, _
from sa_core.common.limits import MAX_METHODS, MAX_POINT_LENGTH, MAX_RUNS, MAX_STEPS
from sa_core.common.numpy_conversion import convert_to_builtin
from sa_core.common.settings import (
    REQUIRED,
    FloatTupleSetting,
    IntSetting,
    Settings,
    declare_setting,
    limit_length,
    tagged_union,
)
from sa_core.common.validation import format_received_value
from sa_core.data import FileSource
from sa_core.experiment.key_paths import get_value_at_path, replace_value_at_path, resolve_changes
from sa_core.experiment.method import Method
from sa_core.experiment.method_names import build_method_labels, build_method_names
from sa_core.experiment.planner import Planner
from sa_core.experiment.validation import check_methods, check_point_dimensions
from sa_core.experiment.view_settings import ViewSettings
from sa_core.problems import ALL_PROBLEMS, PROBLEMS

FILE_FORMAT_VERSION = 1

_PointSetting = Annotated[FloatTupleSetting, limit_length(MAX_POINT_LENGTH)]


class Experiment(Settings):
    """An immutable problem, list of methods and run settings. `replace` returns a modified copy.

    The keyword arguments are the keys of an experiment file.
    """

    format: IntSetting
    title: str = declare_setting(
        "", N_("Title"), N_("The name of this experiment."), is_advanced=True, max_length=200
    )
    description: str = ""
    steps: IntSetting = declare_setting(
        REQUIRED, N_("Steps"), N_("The number of updates."), ge=0, le=MAX_STEPS
    )
    runs: IntSetting = declare_setting(
        1,
        N_("Runs"),
        N_("The number of independent replications. Stepping shows the first."),
        ge=1,
        le=MAX_RUNS,
    )
    # Index of the primary run. Run 0 is used if `follow` is not below `runs`.
    follow: IntSetting = Field(0, ge=0, lt=MAX_RUNS)
    start: _PointSetting = declare_setting(
        (0.0,),
        N_("Start"),
        N_("The initial iterate w₁. A single number applies to every coordinate."),
    )
    seed: IntSetting = declare_setting(
        0,
        N_("Seed"),
        N_("The random seed. The same seed gives the same samples and noise."),
        ge=0,
        lt=2**63,
        is_advanced=True,
    )
    reference: _PointSetting | None = declare_setting(
        None,
        N_("Reference point"),
        N_("The point to which distance is measured, instead of the optimum."),
        is_advanced=True,
        placeholder=N_("the optimum"),
    )
    problem: Annotated[Problem, tagged_union(ALL_PROBLEMS)] = declare_setting(
        REQUIRED, N_("Type"), N_("The problem that the methods solve.")
    )
    methods: tuple[Method, ...] = Field(alias="method", min_length=1, max_length=MAX_METHODS)
    view: ViewSettings = ViewSettings()

    def replace(
        self, changes: Mapping[Any, Any] | None = None, /, **keyword_changes: Any
    ) -> Experiment:
        """Return a validated copy with `changes` applied. A value of None restores the default.

        Keys are those of `--set`, or key paths. For example, `replace(runs=100)` or
        `replace({"method.SGD.step": "0.5/k"})`.
        """
        if not isinstance(changes, Mapping | None) or not all(map(_is_valid_key, changes or ())):
            reason = _(
                "Expected a dict of settings such as {example}, got {value}. Correct the value."
            )
            raise InputError(
                reason.format(example='{"runs": 100}', value=format_received_value(changes))
            )
        changes_by_path = {
            path: None if isinstance(value, str) and not value else value
            for path, value in resolve_changes(self, {**(changes or {}), **keyword_changes}).items()
        }
        return apply_changes(self, changes_by_path)

    def with_presentation(self, **changes: Any) -> Experiment:
        """Return a copy with `changes` to the text or view, reusing the unaffected `plans`."""
        copy = self.model_copy(update=changes)
        vars(copy)["plans"] = self.plans
        return copy

    def __repr__(self) -> str:
        problem = self.problem
        fields = {
            "problem": problem.kind,
            "unknowns": problem.dim,
            "rows": problem.row_count or None,
        }
        fields |= {"steps": self.steps, "runs": self.runs, "seed": self.seed}
        lines = [
            " ".join(filter(None, ("Experiment", self.title and repr(self.title)))),
            ", ".join(f"{key}={value}" for key, value in fields.items() if value is not None),
            *(
                f"{name!r}: rule={plan.rule.kind}, step={plan.schedule!s:.60}, "
                f"batch={plan.batch_size}"
                for name, plan in zip(self.method_names, self.plans, strict=True)
            ),
        ]
        return "\n  ".join(lines)

    __str__ = __repr__

    def __eq__(self, other: object) -> bool:
        if not (isinstance(other, Experiment) and super().__eq__(other)):
            return False
        suggestions = [method.suggested for method in self.methods]
        other_suggestions = [method.suggested for method in other.methods]
        return suggestions == other_suggestions or self.plans == other.plans

    __hash__ = Settings.__hash__

    def get_variant_examples(self, key: str) -> dict[str, dict[str, Any]]:
        """Return the example of each problem kind that a file can hold."""
        examples = super().get_variant_examples(key)
        return {kind: example for kind, example in examples.items() if kind in PROBLEMS}

    def compute_suggestion_digest(self, method: Method) -> str:
        """Return a digest of the settings that the suggestions for `method` depend on."""
        return self._planner.compute_suggestion_digest(method)

    def to_file_dict(self, directory: Path) -> dict[str, Any]:
        """Return the keys and values of a file in `directory`, including suggested step sizes."""
        return self.to_dict() | {
            "follow": self.follow or None,
            "view": self.view if self.view.to_file_dict(directory) else None,
            "method": tuple(
                map(self._planner.attach_suggestion, self.methods, self.plans, strict=True)
            ),
        }

    @property
    def _planner(self) -> Planner:
        return Planner(
            self.problem, self.steps, self.runs, self.follow, self.start, self.seed, self.reference
        )

    @cached_property
    def plans(self) -> tuple[SimulationPlan, ...]:
        """The simulation plan of each method, with all defaults resolved."""
        return tuple(map(self._planner.build_plan, self.methods))

    @cached_property
    def method_names(self) -> tuple[str, ...]:
        """The name of each method. Names are unique, so that results can be indexed by name."""
        return build_method_names(self.methods, self.plans)

    @cached_property
    def method_labels(self) -> tuple[str, ...]:
        """The unique text that identifies each method in the window and in figures."""
        return build_method_labels(self.methods, self.plans)

    @property
    def measurement_count(self) -> int:
        """The number of recorded measurements; 0 for a simulated problem."""
        return self.steps if isinstance(self.problem, ExternallyObserved) else 0

    @property
    def data_file(self) -> FileSource | None:
        """The problem's data file, or None if it has none."""
        return self.problem.data_file

    def broadcast_point(self, coordinates: tuple[float, ...]) -> FloatArray:
        """Return `coordinates` with shape (dim,), repeating a single value for every unknown."""
        return self.problem.broadcast_point(coordinates)

    @model_validator(mode="before")
    @classmethod
    def _check_format_version(cls, config: Any) -> Any:
        """Check `format` first, so that a newer file is not rejected for its unknown keys."""
        if not isinstance(config, dict):
            return config
        config = convert_to_builtin(config)
        if str(config.get("format", FILE_FORMAT_VERSION)) not in (
            str(FILE_FORMAT_VERSION),
            str(float(FILE_FORMAT_VERSION)),
        ):
            reason = _(
                "Expected format {supported}, got {value}. A later format requires a later "
                "version of SA Lab. Upgrade SA Lab, or correct the format."
            )
            version_text = format_received_value(config["format"])
            raise InputError(
                reason.format(supported=FILE_FORMAT_VERSION, value=version_text), ("format",)
            )
        return _add_external_defaults(config)

    @field_validator("methods", mode="before")
    @classmethod
    def _wrap_single_method(cls, methods: Any) -> Any:
        return [methods] if isinstance(methods, dict) else methods

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if isinstance(self.problem, ExternallyObserved):
            vars(self)["steps"] = self.problem.observation_count
            if len(self.methods) > 1 or self.runs > 1:
                reason = _(
                    "Measurements require 1 run of 1 method, got {runs} run(s) of {methods} "
                    "method(s). Set runs = 1 and keep one method."
                )
                raise InputError(
                    reason.format(runs=self.runs, methods=len(self.methods)),
                    ("runs" if self.runs > 1 else "method",),
                )
        elif not self.steps:
            reason = _("Expected a number of at least {ge}, got {value}. Increase it.")
            raise InputError(reason.format(ge=1, value=self.steps), ("steps",))
        vars(self)["problem"] = self.problem.bind_start(self.start)
        check_point_dimensions(self._planner, self.methods)
        vars(self)["problem"] = self._planner.bind_method(self.methods[0])
        check_methods(self._planner, self.methods)
        return self


def _add_external_defaults(config: dict[Any, Any]) -> dict[Any, Any]:
    """Make `steps` and `method` optional if the problem in `config` is `ExternallyObserved`."""
    problem = config.get("problem")
    kind = problem.get("kind") if isinstance(problem, dict) else problem
    problem_class = PROBLEMS.get(kind, Problem) if isinstance(kind, str) else type(problem)
    if not issubclass(problem_class, ExternallyObserved):
        return config
    existing_keys = {str(key).lower() for key in config}
    defaults = {"steps": 0, "method": [{}]}
    return {key: value for key, value in defaults.items() if key not in existing_keys} | config


def _is_valid_key(key: object) -> bool:
    parts = key if isinstance(key, tuple) else (key,)
    return (
        bool(parts)
        and isinstance(parts[0], str)
        and all(isinstance(part, str | int) for part in parts)
    )


def apply_changes(experiment: Experiment, changes: dict[KeyPath, Any]) -> Experiment:
    """Return `experiment` with the value at each path in `changes`. None restores a default."""
    config: Any = experiment
    for path, value in changes.items():
        is_schedule_field = path[0] == "method" and path[2:3] == ("step",) and len(path) > 3
        if is_schedule_field and not get_value_at_path(config, path[:3]):
            # When one field of a suggested schedule changes, the others keep their suggested
            # values.
            plan = experiment.plans[int(path[1])]
            rule_path = (*path[:2], "rule")
            config = replace_value_at_path(config, path[:3], plan.schedule)
            if get_value_at_path(config, rule_path) is experiment.methods[int(path[1])].rule:
                # Keep the width that was suggested together with the schedule.
                config = replace_value_at_path(config, rule_path, plan.rule)
        config = replace_value_at_path(config, path, value)
    return Experiment.from_table(config)
