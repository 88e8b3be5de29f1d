"""The docs' examples run, their links resolve, and they list every public name."""

import re
import shlex
import subprocess
import sys
from operator import attrgetter
from pathlib import Path
from urllib.parse import unquote

import pytest

import sa_core
import sa_gui
from sa_core.algorithm.rules import RULES
from sa_core.cli import main
from sa_core.common import limits
from sa_core.problems import PROBLEMS

PROJECT_ROOT = Path(__file__).parent.parent
PAGE_TEXTS = {
    page: page.read_text("utf-8")
    for page in [PROJECT_ROOT / "README.md", *sorted(PROJECT_ROOT.glob("docs/*.md"))]
}
REFERENCE_TEXT, PYTHON_TEXT, EXTENDING_TEXT = (
    PAGE_TEXTS[PROJECT_ROOT / "docs" / f"{name}.md"]
    for name in ("reference", "python", "extending")
)
CLOSE_WINDOW_SCRIPT = """
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
def close_windows():
    print([window.isVisible() for window in application.topLevelWidgets()].count(True))
    application.closeAllWindows()
application = QApplication([])
QTimer.singleShot(0, close_windows)
"""
EXTENSION_SCRIPT = """
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(1))
import sa_core, sa_core.problems, sa_core.algorithm.rules, added
sa_core.problems.PROBLEMS["coin"] = added.CoinProblem
sa_core.algorithm.rules.RULES["clipped"] = added.ClippedSGD
from PySide6.QtWidgets import QApplication
from sa_gui.window.main_window import MainWindow
application, window = QApplication([]), MainWindow()
config = {"format": 1, "steps": 9999, "problem": "coin", "method": [{"rule": "clipped"}]}
window.document.open_experiment(sa_core.Experiment.from_table(config), None)
window.show()
window.playback.seek_to_end()
while not window.playback.is_idle:
    application.processEvents()
window.repaint()
window.close()
assert window.workspace.convergence_view.snapshot.methods[0].distance < 0.02
"""


def extract_code_blocks(language, text):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


COMMANDS = [
    line
    for text in PAGE_TEXTS.values()
    for block in extract_code_blocks("sh", text)
    for line in block.splitlines()
    if line.startswith("sa-run") or "--export" in line
]


PYTHON_EXAMPLES = extract_code_blocks("python", PYTHON_TEXT)


def list_heading_anchors(text):
    """Return the anchor that GitHub generates for each heading of the Markdown `text`."""
    headings = re.findall(r"^#+ (.+)", strip_code_blocks(text), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def strip_code_blocks(text):
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def list_table_names(header):
    """Return the identifiers in the first column of the Python page's table with `header`."""
    (rows,) = re.findall(
        rf"^\| {re.escape(header)}.*\n.*\n((?:\|.*\n)+)", PYTHON_TEXT, re.MULTILINE
    )
    first_cells = " ".join(row.split("|")[1] for row in rows.splitlines())
    return set(re.findall(r"`([\w.]+)[^`]*`", first_cells))


def test_documented_commands_and_python_examples_are_collected():
    assert {line.split()[0] for line in COMMANDS} >= {"sa-run", "sa-lab"}
    assert any("sa_gui" in code for code in PYTHON_EXAMPLES)
    assert any("sa_gui" not in code for code in PYTHON_EXAMPLES)


@pytest.mark.parametrize("line", COMMANDS)
def test_documented_command_succeeds(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, *arguments = shlex.split(line, comments=True)
    if name == "sa-run":
        assert main(arguments) == 0
    else:
        assert (
            subprocess.run([sys.executable, PROJECT_ROOT / "main.py", *arguments]).returncode == 0
        )


def test_reference_toml_example_runs(tmp_path):
    (toml_text,) = extract_code_blocks("toml", REFERENCE_TEXT)
    path = tmp_path / "experiment.toml"
    path.write_text(toml_text, "utf-8")
    assert sa_core.run(path).k == 30


@pytest.mark.parametrize("index", range(len(PYTHON_EXAMPLES)))
def test_python_example_runs(index, tmp_path, monkeypatch):
    code = PYTHON_EXAMPLES[index]
    if "sa_gui" in code:  # `open_window` runs its own event loop
        command = [sys.executable, "-c", CLOSE_WINDOW_SCRIPT + code]
        process = subprocess.run(
            command, cwd=PROJECT_ROOT, capture_output=True, text=True, timeout=120
        )
        assert (process.returncode, process.stdout) == (0, "1\n"), process.stderr
        return
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    for name in re.findall(r'save\(.*"(.+)"\)', code):
        assert sa_core.load(name).steps == 1000


def test_python_page_lists_every_exported_name_and_example():
    assert list_table_names("Name in `sa_core`") == {*sa_core.__all__, "__version__"}
    assert [name for name in sa_gui.__all__ if f"`sa_gui.{name}(" not in PYTHON_TEXT] == []
    assert set(re.findall(r"\(\.\./examples/(.+?)\)", PYTHON_TEXT)) == {
        path.name for path in PROJECT_ROOT.glob("examples/*.py")
    }


def test_documented_members_exist():
    run = sa_core.Run(sa_core.load("td-learning").replace(runs=2))
    run.seek(100)
    snapshot, session = run.snapshot(), sa_core.AskTell("measure-by-hand")
    instances_by_header = {
        "`Experiment`": run.experiment,
        "`Run`": run,
        "a snapshot": snapshot,
        "a method's results": snapshot[0],
        "`trail`": snapshot[0].trail,
        "`ensemble`": snapshot[0].ensemble,
        "`episodes`": snapshot[0].episodes,
        "`EvaluationError`": sa_core.EvaluationError("g", 1, 0, None, "", ""),
        "`AskTell`": session,
        "`answer()`": session.answer(),
    }
    assert PYTHON_TEXT.count("\n| Member of ") == len(instances_by_header)
    for header, instance in instances_by_header.items():
        attrgetter(*list_table_names(f"Member of {header}"))(instance)
    assert list_table_names("Member of `answer()`") == session.answer().to_dict().keys()


def test_example_problem_and_rule_run_in_window(tmp_path):
    (tmp_path / "added.py").write_text(
        "\n".join(extract_code_blocks("python", EXTENDING_TEXT)), "utf-8"
    )
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r})\n{EXTENSION_SCRIPT}"
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=PROJECT_ROOT, capture_output=True, text=True, timeout=300
    )
    assert process.returncode == 0, process.stderr[-1500:]


def test_every_key_and_limit_is_documented():
    text = "".join(PAGE_TEXTS.values())
    for name, settings_class in (PROBLEMS | RULES).items():
        assert [key for key in (name, *settings_class.model_fields) if f"`{key}`" not in text] == []
    for name, limit in vars(limits).items():
        assert not name.startswith("MAX") or "BYTES" in name or f"{limit:,}" in REFERENCE_TEXT


@pytest.mark.parametrize("page", PAGE_TEXTS, ids=attrgetter("name"))
def test_links_and_anchors_resolve(page):
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", strip_code_blocks(PAGE_TEXTS[page])):
        path, _separator, anchor = unquote(link).partition("#")
        target = page.parent / (path or page.name)
        if not target.exists() or (
            anchor and anchor not in list_heading_anchors(target.read_text("utf-8"))
        ):
            broken_links.append(link)
    assert broken_links == []
