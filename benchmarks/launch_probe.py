"""Runs `sa-lab`, prints a line once the first screen is complete, and exits."""

import os

from sa_gui import launcher


def run_until_painted() -> int:
    """Replace the event loop by one that polls the main window."""
    from PySide6.QtCore import QEventLoop
    from PySide6.QtWidgets import QApplication

    (window,) = (top for top in QApplication.topLevelWidgets() if top.inherits("QMainWindow"))
    while True:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        blocks = window.workspace.step_inspector.rule_blocks.values()
        is_typeset = blocks and all(block.equation_view.lines for block in blocks)
        if window.playback.is_idle and is_typeset:
            QApplication.processEvents()
            print("painted", flush=True)
            os._exit(0)


if __name__ == "__main__":
    launcher.import_application().Application.exec = staticmethod(run_until_painted)
    launcher.main()
