"""Collects the license of every component in the PyInstaller bundle."""

import re
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from ziafont import Font

_STATIC_LICENSE_DIRECTORY = Path(__file__).with_name("licenses")  # texts that no wheel includes
_LICENSE_FILE_PATTERN = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)


def collect_licenses(source_paths: list[str], output_directory: Path) -> None:
    """Recreate `output_directory` with the licenses of the files in `source_paths`."""
    shutil.rmtree(output_directory, ignore_errors=True)
    shutil.copytree(_STATIC_LICENSE_DIRECTORY, output_directory)
    bundled_paths = set(map(Path, source_paths))
    _copy_python_license(output_directory)
    _copy_wheel_licenses(bundled_paths, output_directory)
    _extract_font_licenses(bundled_paths, output_directory)
    _copy_debian_licenses(bundled_paths, output_directory / "system")


def _copy_python_license(output_directory: Path) -> None:
    directories = Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)
    license_paths = [path for directory in directories for path in directory.glob("LICENSE*.txt")]
    shutil.copy(license_paths[0], output_directory / "Python.txt")


def _copy_wheel_licenses(bundled_paths: set[Path], output_directory: Path) -> None:
    for distribution in metadata.distributions():
        files = distribution.files or []
        is_bundled = any(Path(file.locate()) in bundled_paths for file in files)
        if distribution.name == "sa-lab" or not (is_bundled or distribution.name == "pyinstaller"):
            continue
        directory = output_directory / f"{distribution.name}-{distribution.version}"
        directory.mkdir(exist_ok=True)
        # Some wheels state their authors and license terms only in METADATA.
        metadata_text = distribution.read_text("METADATA") or ""
        (directory / "METADATA.txt").write_text(metadata_text, encoding="utf-8")
        for file in files:
            # Vendored libraries, such as SciPy's Qhull, have license files inside the package.
            if _LICENSE_FILE_PATTERN.search(str(file)) and file.suffix not in (".py", ".pyc"):
                name = "-".join(part for part in file.parts[1:] if part != "licenses")
                shutil.copy(file.locate(), directory / name)


def _extract_font_licenses(bundled_paths: set[Path], output_directory: Path) -> None:
    for font_path in (path for path in bundled_paths if path.suffix == ".ttf"):
        name_table = Font(font_path).info.names
        text = f"{name_table.copyright}\n\n{name_table.license}\n"
        (output_directory / f"{font_path.stem}.txt").write_text(text, encoding="utf-8")


def _copy_debian_licenses(bundled_paths: set[Path], output_directory: Path) -> None:
    """Copy the licenses of the system libraries that PyInstaller bundles on Linux."""
    library_patterns = [
        f"*/{path.name}"
        for path in bundled_paths
        if re.match(r"(/usr)?/lib/.*\.so", path.as_posix())
    ]
    if not (library_patterns and shutil.which("dpkg-query")):
        return
    search_output = subprocess.run(
        ["dpkg-query", "--search", *library_patterns], capture_output=True, text=True
    ).stdout
    shutil.copytree("/usr/share/common-licenses", output_directory / "common-licenses")
    for package in set(re.findall(r"^([\w.+-]+):", search_output, re.MULTILINE)):
        shutil.copy(f"/usr/share/doc/{package}/copyright", output_directory / f"{package}.txt")
