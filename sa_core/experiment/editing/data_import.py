"""Builds an experiment from a data file."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from sa_core.common.i18n import _
from sa_core.data import FileSource
from sa_core.data.column import Column
from sa_core.data.column_inference import is_suggested_column
from sa_core.data.line_roles import LineRole
from sa_core.experiment.editing.problem_edits import apply_problem_edit, reset_incompatible_settings
from sa_core.experiment.experiment import FILE_FORMAT_VERSION, Experiment
from sa_core.problems import PROBLEMS
from sa_core.problems.dataset import DatasetProblem

_DEFAULT_STEP_COUNT = 200_000
_MAX_TITLE_LENGTH = 200
_TARGET_NAMES = {
    "target", "label", "class", "outcome", "response", "species", "diagnosis", "survived",
    "目标", "标签", "类别",
}  # fmt: skip
_YEAR_NAMES = {"year", "年", "年份"}
LINE_KEYS = ("header_line", "first_line", "last_line")  # in file order

# Maps each problem kind that has a target to a predicate for the columns that it can predict.
# The families insert their entries in order of preference.
TARGET_PREDICATES: dict[str, Callable[[Column], bool]] = {}


def extract_format_settings(file: FileSource) -> dict[str, Any]:
    """Return the keys of `file` that determine how its table is read, except `path`."""
    return {
        key: value
        for key, value in (file.to_dict() | file.saved_overrides).items()
        if key in file.digest_excluded_keys and key != "path" and value is not None
    }


def replace_format_setting(settings: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    """Return `settings` with `key` set to `value`, and without the keys that contradict it."""
    updated_settings = settings | {key: value}
    if key == "sheet" and value != settings.get("sheet"):
        obsolete_keys = set(LINE_KEYS)
    else:
        obsolete_keys = {
            other_key
            for pair in _list_contradictions(updated_settings)
            if key in pair
            for other_key in pair
        } - {key}
    return {name: item for name, item in updated_settings.items() if name not in obsolete_keys}


def _list_contradictions(settings: dict[str, Any]) -> list[tuple[str, str]]:
    """Return the pairs of keys whose values in `settings` cannot both hold."""
    header_line, first_line, last_line = map(settings.get, LINE_KEYS)
    thousands = settings.get("thousands")
    is_contradictory = {
        ("header", "header_line"): header_line and settings.get("header") is False,
        ("header_line", "first_line"): header_line and first_line and header_line >= first_line,
        ("header_line", "last_line"): header_line and last_line and header_line >= last_line,
        ("first_line", "last_line"): first_line and last_line and first_line > last_line,
        ("decimal", "thousands"): thousands and thousands == settings.get("decimal"),
    }
    return [pair for pair, contradicts in is_contradictory.items() if contradicts]


def find_line_roles(
    file: FileSource, experiment: Experiment | None, line_numbers: Sequence[int]
) -> dict[int, LineRole]:
    """Return the `LineRole` of each of `line_numbers` in `file`, keyed by line number.

    If `experiment` is given, the roles also identify the rows that its dataset excludes.
    """
    used_lines = None
    if experiment:
        assert isinstance(experiment.problem, DatasetProblem)
        used_lines = experiment.problem.full_dataset.line_numbers
    ranges = file.sheet.list_line_ranges(used_lines)
    roles: dict[int, LineRole] = {}
    for line in line_numbers:
        line_range = ranges[bisect_right(ranges, line, key=attrgetter("first_line")) - 1]
        roles[line] = line_range.role if line <= line_range.last_line else "skipped"
    return roles


def list_dataset_problem_kinds() -> dict[str, str]:
    """Return the label of each problem kind that accepts a data file, keyed by kind."""
    return {
        kind: _(problem_type.label)
        for kind, problem_type in PROBLEMS.items()
        if issubclass(problem_type, DatasetProblem)
    }


def requires_target(kind: str) -> bool:
    problem_class = PROBLEMS[kind]
    return issubclass(problem_class, DatasetProblem) and problem_class.has_target


def infer_target_column(file: FileSource, kind: str) -> str | None:
    """Return the name of the most likely target column for the problem `kind`, if any."""
    can_predict = TARGET_PREDICATES.get(kind, lambda column: column.is_numeric)
    return next((column.name for column in _rank_target_columns(file) if can_predict(column)), None)


def _rank_target_columns(file: FileSource) -> list[Column]:
    """Return the candidate target columns, most likely first.

    Columns named in `_TARGET_NAMES` come first. All candidates follow from right to left,
    with year columns last.
    """
    candidates = [
        column
        for column in file.sheet.columns[::-1]
        if is_suggested_column(column, allow_categories=True)
    ]
    name_matches = [
        column for column in reversed(candidates) if column.name.casefold() in _TARGET_NAMES
    ]
    return name_matches + sorted(
        candidates, key=lambda column: column.name.casefold() in _YEAR_NAMES
    )


def infer_problem_config(file: FileSource) -> dict[str, Any]:
    """Return the problem config that predicts the most likely target column of `file`.

    If no column can be predicted, the config estimates the mean.
    """
    targets = _rank_target_columns(file)
    if len({*targets}) > 1:
        for column in targets:
            for kind, can_predict in TARGET_PREDICATES.items():
                if can_predict(column):
                    return {"kind": kind, "target": column.name}
    return {"kind": "mean"}


def infer_feature_columns(file: FileSource, kind: str) -> list[str]:
    """Return the names of the columns to preselect, which may include the target."""
    columns = file.sheet.columns
    names = [
        column.name for column in columns if is_suggested_column(column, requires_target(kind))
    ]
    return names or [column.name for column in columns if column.is_selected_by_default]


def match_selected_columns(previous: Experiment, file: FileSource) -> list[str]:
    """Return the names in `file` of the columns that `previous` uses, with the target last.

    A column that is missing from `file` is returned as "". If only the encoding differs, the
    columns are matched by index.
    """
    assert isinstance(previous.problem, DatasetProblem)
    names = [column.name for column in file.sheet.columns]
    selected_names = previous.problem.dataset.source_column_names
    old_file = previous.data_file
    if (
        old_file
        and old_file.sheet.encoding != file.sheet.encoding
        and len(old_file.sheet.columns) == len(names)
    ):
        new_names = {old.name: new for old, new in zip(old_file.sheet.columns, names, strict=True)}
        return [new_names[name] for name in selected_names]
    return [name if name in names else "" for name in selected_names]


def build_experiment_from_file(
    file: FileSource,
    problem_config: dict[str, Any],
    column_names: list[str],
    previous: Experiment | None = None,
) -> Experiment:
    """Return an experiment on the columns `column_names` of `file`.

    The settings of `previous` that are compatible with `problem_config` are retained.
    """
    problem_config = problem_config | {
        "data": file.model_copy(update={"columns": tuple(column_names)})
    }
    if previous:
        return _replace_problem(previous, problem_config)
    config = {
        "format": FILE_FORMAT_VERSION,
        "title": file.path.name[:_MAX_TITLE_LENGTH],
        "steps": _DEFAULT_STEP_COUNT,
        "method": [{}],
    }
    # Use a logarithmic x axis, because most of the progress occurs in the first 1% of the steps.
    return Experiment.from_table(config | {"problem": problem_config, "view": {"log_x": True}})


def _replace_problem(previous: Experiment, problem_config: dict[str, Any]) -> Experiment:
    field_names = PROBLEMS[problem_config["kind"]].model_fields
    common_settings = {
        key: value for key, value in previous.problem.to_dict().items() if key in field_names
    }
    edited_experiment = apply_problem_edit(previous, ("problem",), common_settings | problem_config)
    if edited_experiment.problem.kind == previous.problem.kind:
        return edited_experiment
    # These settings do not depend on the problem kind, so they are retained when it changes.
    retained_settings = {
        key: getattr(previous, key) for key in ("title", "description", "steps", "runs")
    }
    # A step size and bounds are in the units of the problem that they were set for.
    methods = [
        reset_incompatible_settings(method, edited_experiment.problem, "step", "bounds")
        for method in previous.methods
    ]
    return Experiment.from_table(
        edited_experiment.to_dict() | retained_settings | {"method": methods}
    )
