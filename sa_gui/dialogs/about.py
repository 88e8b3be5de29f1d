"""The About dialog, with the version and third-party licenses."""

import sys
from html import escape
from pathlib import Path

from PySide6.QtWidgets import QMessageBox, QWidget

from sa_core import __version__
from sa_core.common.i18n import _


def show_about_dialog(window: QWidget) -> None:
    paragraphs = [
        f"<b>SA Lab {__version__}</b>",
        escape(_("Stochastic approximation, one step at a time.")),
        escape(
            _(
                "It uses Qt and PySide6 (© The Qt Company and others, GNU LGPL 3), Python (PSF), "
                "LLVM (Apache 2.0 with exceptions), NumPy, SciPy, pandas and llvmlite (BSD), "
                "pyqtgraph and ziamath (MIT), the fonts STIX Two Math (SIL OFL) and DejaVu "
                "(Bitstream Vera), and smaller libraries."
            )
        ),
    ]
    if getattr(sys, "frozen", False):  # set by PyInstaller
        directory = _get_license_directory()
        link = f'<a href="{escape(directory.as_uri())}">{escape(_("Show all licenses"))}</a>'
        paragraphs.append(f"{link}<br>{escape(str(directory))}")
    QMessageBox.about(window, "SA Lab", "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs))


def _get_license_directory() -> Path:
    """Return the directory in which sa-lab.spec puts the bundle's licenses."""
    executable_directory = Path(sys.executable).parent
    if sys.platform == "darwin":  # the executable is in Contents/MacOS
        return executable_directory.with_name("Resources") / "licenses"
    return executable_directory / "licenses"
