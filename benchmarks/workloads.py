"""Experiments and data files that the benchmarks share."""

import io
import sys
from pathlib import Path

import numpy as np

from sa_core import Experiment
from sa_core.algorithm.rules import RULES
from sa_core.problems import PROBLEMS

SA_RUN_PATH = Path(sys.executable).with_name("sa-run")
CUBIC_PROBLEM = {"kind": "root", "g": "w^3 - 5", "noise": 1}
MEAN_PROBLEM = {"kind": "mean", "data": {"kind": "uniform", "low": -10, "high": 10, "dim": 2}}
BATCH_SIZE_METHODS = [{"step": "2/(k+9)", "batch": batch} for batch in (1, 5, "all")]
_CSV_COLUMN_COUNT = 20
_CSV_BLOCK_ROW_COUNT = 10_000


def build_experiment(problem, methods, **settings) -> Experiment:
    return Experiment.from_table({"format": 1, "problem": problem, "method": methods, **settings})


def build_example_experiment(kind, rule="plain", dim=None, **settings) -> Experiment:
    """Build the experiment that the GUI creates when the problem `kind` is selected."""
    problem_class = PROBLEMS[kind]
    problem = {"kind": kind, **problem_class.example_config}
    if dim:
        problem["data"] = problem["data"] | {"dim": dim}
    defaults = {"start": problem_class.example_start, "steps": problem_class.example_step_count}
    return build_experiment(problem, [{"rule": rule}], **defaults | settings)


def select_problem_kind(rule: str) -> str:
    """Return "surface", or "regression" if `rule` requires a dataset."""
    surface = build_example_experiment("surface").problem
    incompatibility = RULES[rule].from_table({}).check_compatibility(surface)
    return "regression" if incompatibility else "surface"


def write_csv(directory: Path, row_count: int) -> Path:
    """Write a numeric CSV file. `row_count` must be a multiple of `_CSV_BLOCK_ROW_COUNT`."""
    block = np.random.default_rng(0).normal(50, 20, (_CSV_BLOCK_ROW_COUNT, _CSV_COLUMN_COUNT))
    buffer = io.StringIO()
    np.savetxt(buffer, block, "%.6f", ",")
    header = ",".join(f"c{index}" for index in range(_CSV_COLUMN_COUNT))
    path = directory / f"{row_count}.csv"
    path.write_text(header + "\n" + buffer.getvalue() * (row_count // _CSV_BLOCK_ROW_COUNT))
    return path
