"""Headless stochastic approximation: load an experiment, then run it or step through it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sa_core.algorithm.function_call import create_rng
    from sa_core.common.errors import EvaluationError, InputError
    from sa_core.engine.families.measured.ask_tell import AskTell
    from sa_core.engine.sweep import sweep
    from sa_core.experiment.experiment import Experiment
    from sa_core.experiment.preset_catalog import presets
    from sa_core.experiment.storage import load, save
    from sa_core.export.script import script
    from sa_core.runner import Run, run

__version__ = "0.3.0"
__all__ = [
    "AskTell",
    "EvaluationError",
    "Experiment",
    "InputError",
    "Run",
    "create_rng",
    "load",
    "presets",
    "run",
    "save",
    "script",
    "sweep",
]

# Names are imported lazily, because importing NumPy would slow down `sa-run --help`.
_MODULE_BY_NAME = {
    "AskTell": "engine.families.measured.ask_tell",
    "create_rng": "algorithm.function_call",
    "EvaluationError": "common.errors",
    "Experiment": "experiment.experiment",
    "InputError": "common.errors",
    "Run": "runner",
    "run": "runner",
    "sweep": "engine.sweep",
    "load": "experiment.storage",
    "presets": "experiment.preset_catalog",
    "save": "experiment.storage",
    "script": "export.script",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"sa_core.{_MODULE_BY_NAME[name]}"), name)
