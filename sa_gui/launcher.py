"""The entry point of `sa-lab`, which imports the application as fast as possible."""

import builtins
import gc
from importlib import import_module
from types import ModuleType


def import_qt_without_hook() -> None:
    """Import PySide6, and remove the wrapper that it installs around `__import__`.

    The wrapper slows every later import statement, and reads the source of every new module in
    search of `from __feature__ import`. SA Lab uses no such feature.
    """
    original_import = builtins.__import__
    import_module("PySide6.QtCore")
    builtins.__import__ = original_import


def import_application() -> ModuleType:
    """Import and return `sa_gui.app`."""
    gc.disable()  # collections slow the imports; `configure_application` schedules later ones
    import_qt_without_hook()

    from sa_gui import app

    return app


def main() -> int:
    return int(import_application().run_application())
