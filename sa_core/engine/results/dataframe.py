"""Converts trajectories, the current state of all runs, and sweep rows to a pandas DataFrame."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from sa_core.algorithm.capabilities import SupportsLoss
from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.problem import Problem
from sa_core.common.array_types import FloatArray
from sa_core.common.errors import InputError
from sa_core.common.i18n import _
from sa_core.common.limits import MAX_DATA_VALUES
from sa_core.engine.results.series import Ensemble, Trajectory

_LOSS_BATCH_COST = 20_000_000  # in units of `loss_cost`; a logistic loss reads every row per point


class SweepRows(list[dict[str, Any]]):
    """The rows of a sweep: one dict per method and combination of values."""

    def to_frame(self) -> Any:
        """Return the rows as a pandas DataFrame."""
        import pandas as pd  # slow to import

        return pd.DataFrame(list(self))


def build_dataframe(methods: Iterable[tuple[str, Problem, Trajectory]]) -> Any:
    """Build one DataFrame from each method's name, problem and primary run."""
    import pandas as pd

    frames = []
    for method_name, problem, trajectory in methods:
        columns = {
            "method": method_name,
            "k": trajectory.k,
            "distance": trajectory.distance,
            "loss": _compute_training_losses(problem, trajectory.read_field("w")),
        }
        frames.append(_build_method_frame(columns, problem, trajectory.w))
    return pd.concat(frames, ignore_index=True)


def build_runs_dataframe(
    methods: Sequence[tuple[str, SimulationPlan, Trajectory, Ensemble | None]],
) -> Any:
    """Build a DataFrame with the current state of each run of each method, NaN if it diverged."""
    import pandas as pd

    value_count = sum(plan.run_count * plan.problem.dim for _name, plan, *_results in methods)
    if value_count > MAX_DATA_VALUES:
        reason = _(
            "Expected at most {limit:,} values (runs × unknowns, over all methods), got "
            "{count:,}. Use fewer runs."
        )
        raise InputError(reason.format(limit=MAX_DATA_VALUES, count=value_count), ("runs",))
    frames = []
    for method_name, plan, trajectory, ensemble in methods:
        problem = plan.problem
        diverged_at = ensemble.diverged_at if ensemble else trajectory.current_record["diverged_at"]
        active_mask = diverged_at == 0
        active_w = ensemble.w if ensemble else trajectory.w[-1:][active_mask]
        w = np.full((len(active_mask), problem.dim), np.nan)
        losses = np.full(len(active_mask), np.nan)
        if active_mask.any():
            w[active_mask] = active_w
            losses[active_mask] = _compute_training_losses(
                problem, problem.to_internal_units(active_w)
            )
        distances = ensemble.distances if ensemble else trajectory.distance[-1:]
        # A deterministic plan is simulated once, and its state is repeated for every run.
        order = (
            ensemble.run_indices.argsort()
            if ensemble and len(w) > 1
            else np.zeros(plan.run_count, int)
        )
        columns = {
            "method": method_name,
            "run": np.arange(plan.run_count),
            "distance": np.where(active_mask, distances, np.nan)[order],
            "loss": losses[order],
            "diverged_at": pd.array(np.where(active_mask, np.nan, diverged_at)[order], "Int64"),
        }
        frames.append(_build_method_frame(columns, problem, w[order]))
    return pd.concat(frames, ignore_index=True)


def _build_method_frame(columns: dict[str, Any], problem: Problem, w: FloatArray) -> Any:
    """Build a DataFrame of `columns`, followed by a uniquely named column for each unknown."""
    import pandas as pd

    names = dict.fromkeys(columns)
    for name in map(problem.get_coordinate_name, range(problem.dim)):
        while name in names:
            name += "_"
        names[name] = None
    unknowns = pd.DataFrame(w, columns=[*names][len(columns) :])
    return pd.concat([pd.DataFrame(columns), unknowns], axis=1)


def _compute_training_losses(problem: Problem, w: FloatArray) -> FloatArray:
    """Compute the loss at each row of `w`, in internal units; NaN if `problem` has no loss."""
    if not isinstance(problem, SupportsLoss):
        return np.full(len(w), np.nan)

    def compute_batch_losses(w: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            return problem.compute_losses(w)["training"]

    batch_count = min(len(w) * problem.loss_cost // _LOSS_BATCH_COST + 1, len(w))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.concatenate([*pool.map(compute_batch_losses, np.array_split(w, batch_count))])
