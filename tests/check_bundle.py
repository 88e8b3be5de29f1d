"""End-to-end test of a copy of dist/sa-lab, with no Python on PATH and a minimal environment.

Requires an X display with a window manager, and xdotool: python -m tests.check_bundle
"""

import json
import math
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

BUNDLE_DIRECTORY = Path(__file__).parent.parent / "dist" / "sa-lab"
TIMEOUT_SECONDS = 60
MAX_BUNDLE_MEGABYTES = 500
FORMULA_FIELD_POSITION = "200", "135"  # of g(w), in pixels from the window's top left corner
LICENSE_PATTERNS = [
    "LGPL-3.0.txt",
    "Python.txt",
    "llvmlite-*/*thirdparty",
    "scipy-*/LICENSE.txt",
    "scipy-*/*QHULL*",
    "STIX*",
    "system/lib*",
]


def run_xdotool(*arguments):
    return subprocess.run(["xdotool", *arguments], capture_output=True, text=True).stdout.strip()


def type_and_submit(text):
    run_xdotool("type", text)
    run_xdotool("key", "Return")


def wait_until(condition, description):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"Timed out waiting for {description}"
        time.sleep(0.1)


def wait_for_window(title):
    wait_until(
        lambda: title in run_xdotool("getactivewindow", "getwindowname"), f"the window {title}"
    )
    time.sleep(0.4)


class BundleDriver:
    def __init__(self, home):
        self.home = home
        self.bundle_directory = shutil.copytree(BUNDLE_DIRECTORY, home / "我的 copy", symlinks=True)
        self.environment = {"HOME": str(home), "PATH": "/nowhere", "LANG": "C.UTF-8"}
        self.display_environment = {
            key: os.environ[key] for key in ("DISPLAY", "XAUTHORITY") if key in os.environ
        }

    def run_command(self, name, *arguments):
        command = [self.bundle_directory / name, *arguments]
        process = subprocess.run(command, env=self.environment, cwd=self.home, capture_output=True)
        # A command that takes several seconds draws a progress bar on stderr.
        error_output = re.sub(rb"\r *\d+%\|[^\r\n]*", b"", process.stderr).strip()
        assert (process.returncode, error_output) == (0, b""), error_output.decode()
        return process.stdout

    @contextmanager
    def launch_window(self, *arguments, **environment_overrides):
        environment = self.environment | self.display_environment | environment_overrides
        with subprocess.Popen(
            [self.bundle_directory / "sa-lab", *arguments], env=environment, cwd="/"
        ) as process:
            try:
                wait_for_window("— SA Lab")
                yield
            finally:
                process.kill()

    def submit_file_dialog(self, shortcut, dialog_title, path):
        run_xdotool("key", shortcut)
        wait_for_window(dialog_title)
        type_and_submit(str(path))

    def export_svg(self, preview_title="Export", dialog_title="Save the plots"):
        """Export the current plots through the dialogs and return the SVG text."""
        path = self.home / "shown.svg"
        path.unlink(missing_ok=True)
        run_xdotool("key", "ctrl+p")
        wait_for_window(preview_title)
        self.submit_file_dialog("Return", dialog_title, path)
        wait_until(path.exists, "the figure")
        wait_for_window("— SA Lab")
        return path.read_text(encoding="utf-8")


def check_deferred_imports(driver):
    """Run the features that import SciPy and pandas on first use."""

    def compute_optimum(*arguments):
        return json.loads(driver.run_command("sa-run", *arguments, "--json"))["optimum"]

    (root,) = compute_optimum("figure-6-4", "--set", "problem.g=atan(w) - 1/2")  # scipy.optimize
    assert math.isclose(root, math.tan(0.5), rel_tol=1e-9)
    (driver.home / "sample.csv").write_text("x\n1\n2\n6\n")  # pandas
    (driver.home / "mean.toml").write_text(
        'format = 1\nsteps = 9\n[problem]\nkind = "mean"\n'
        'data = { kind = "file", path = "sample.csv" }\n[[method]]\nstep = "1/k"\n'
    )
    (mean,) = compute_optimum("mean.toml")
    assert math.isclose(mean, 3)
    (driver.home / "system.toml").write_text(
        'format = 1\nsteps = 9\nstart = [1, 1]\n[problem]\nkind = "root"\nunknowns = ["x", "y"]\n'
        'g = ["x^3 + x - y", "x + y"]\n[[method]]\nstep = "0.1"\n'
    )
    driver.run_command("sa-lab", "system.toml", "--export", "system.png")  # scipy.integrate
    print("SciPy and pandas load.")


def check_bundle(driver):
    home = driver.home
    summary = json.loads(driver.run_command("sa-run", "notebook-robbins-monro", "--json"))
    assert abs(summary["methods"][0]["w"][0] - 1.587877087760074) < 1e-12
    for name, signature in {"f.png": b"\x89PNG", "f.svg": b"<?xml", "f.pdf": b"%PDF"}.items():
        driver.run_command("sa-lab", "figure-6-4", "--export", name)
        assert (home / name).read_bytes().startswith(signature)
    print("Both commands work, and all three formats are written.")

    with driver.launch_window("figure-6-4"):
        wait_for_window("Figure 6.4")
        time.sleep(3)
        initial_svg = driver.export_svg()
        assert driver.export_svg() == initial_svg
        run_xdotool("key", "Right")
        stepped_svg = driver.export_svg()
        assert stepped_svg != initial_svg
        run_xdotool("key", "space", "sleep", "1", "key", "space")
        played_svg = driver.export_svg()
        assert played_svg != stepped_svg
        print("The window steps and plays.")

        window_id = run_xdotool("getactivewindow")
        run_xdotool("mousemove", "--window", window_id, *FORMULA_FIELD_POSITION, "click", "1")
        run_xdotool("key", "ctrl+a")
        type_and_submit("atan(w) - 1/2")
        wait_until(lambda: driver.export_svg() != played_svg, "the custom formula")
        driver.submit_file_dialog("ctrl+shift+s", "Save", home / "mine.toml")
        wait_for_window("mine.toml")
        assert 'g = "atan(w) - 1/2"' in (home / "mine.toml").read_text(encoding="utf-8")
        print("A custom formula runs, and is saved.")

        (home / "d.csv").write_bytes("剂量;产量\n1;3,1\n2;4,9\n3;7,2\n".encode("gbk"))
        driver.submit_file_dialog("ctrl+d", "Open data", home / "d.csv")
        wait_for_window("d.csv")
        wait_until(
            lambda: (
                run_xdotool("key", "Return")
                or "SA Lab" in run_xdotool("getactivewindow", "getwindowname")
            ),
            "the data",
        )
        wait_until(lambda: "剂量" in driver.export_svg(), "the fit")
        print("A CSV file loads.")

    with driver.launch_window(LANG="zh_CN.UTF-8"):
        wait_for_window("d.csv*")
        time.sleep(3)
        assert "数据与拟合模型" in driver.export_svg("导出", "保存图")
        print("Unsaved changes are recovered after a kill, and the UI language is Chinese.")


if __name__ == "__main__":
    files = [
        file for file in BUNDLE_DIRECTORY.rglob("*") if file.is_file() and not file.is_symlink()
    ]
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print(f"The bundle size is {megabytes:.0f} MB.")
    assert megabytes < MAX_BUNDLE_MEGABYTES
    assert not [file for file in files if re.search("readline|gdbm|libssl|libmpdec", file.name)]
    for license_pattern in LICENSE_PATTERNS:
        assert any(BUNDLE_DIRECTORY.glob(f"licenses/{license_pattern}")), license_pattern
    with tempfile.TemporaryDirectory() as home_directory:
        bundle_driver = BundleDriver(Path(home_directory))
        check_bundle(bundle_driver)
        check_deferred_imports(bundle_driver)
