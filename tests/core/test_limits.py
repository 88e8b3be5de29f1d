"""Input above a limit is rejected and input just below it runs, both within 2 GB of memory."""

import json
import signal
import subprocess
import sys

import pytest

from sa_core.common.limits import MAX_DATA_BYTES, MAX_DATA_VALUES, MAX_EXPERIMENT_BYTES

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="requires Linux rlimits and signals"
)

MEMORY_LIMIT_SETUP = """
import os, resource, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # each thread reserves memory
os.cpu_count = lambda: 2
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
"""
MEMORY_LIMITED_SCRIPT = MEMORY_LIMIT_SETUP + "from sa_core.cli import main; sys.exit(main())"
# Prints the error message and the CPU seconds of each expression in its arguments.
PYTHON_API_SCRIPT = """
import json, time
import numpy as np, sa_core
from sa_core.export.iteration_table import format_table_tsv

def run_problem(problem, method={}, executor=None, **settings):
    config = {"problem": problem, "method": [{"step": 0.1} | method], "steps": 1} | settings
    return sa_core.run(config, executor=executor)
def run_data(data): return run_problem({"kind": "regression", "data": data})
def run_file(name="short.csv", **keys):
    return run_data({"kind": "file", "path": os.path.join(sys.argv[1], name), **keys})
def run_formula(g): return run_problem({"kind": "root", "g": g})
def run_measured(**keys): return run_problem({"kind": "measured", "range": [0, 1], **keys})
def run_function(keys={}, **settings):
    return run_problem({"kind": "function", "g": lambda w, rng: w} | keys, **settings)
def run_rule(update, **keys):
    rule = {"kind": "typed", "update": update, **keys}
    return run_problem({"kind": "root", "g": "w"}, {"rule": rule})
def create_view(*shape): return np.broadcast_to(1.0, shape)  # allocates nothing

wide_mean = {"kind": "mean", "data": {"kind": "normal", "n": 5, "dim": 1000}}
wide_result = run_problem(wide_mean, {"batch": "all"}, runs=100_000)
run_function(), run_file()  # exclude compilation and imports from the durations
for expression in sys.argv[2:]:
    start_time, message = time.process_time(), "no error"
    try:
        eval(expression)
    except Exception as error:
        message = f"{type(error).__name__}: {error}"
    print(json.dumps([message, time.process_time() - start_time]))
"""
# Maps each expression to the field, the limit and the value that its error must state.
OVERSIZED_INPUTS = {
    "run_file(header_line=100_001)": ("data.header_line", "100000,", "100001"),
    "run_file(first_line=10**30)": ("data.first_line", "100000,", "got 1000"),
    "run_file(last_line=10**9 + 1)": ("data.last_line", "1000000000", "1000000001"),
    "run_file('wide.csv', first_line=20_000)": ("first_line", "10,000,000", "20000"),
    "run_file(na_values=['NA'] * 10**5)": ("data.na_values", "1,000,", "100,000"),
    "run_file(thousands='x' * 10**7)": ("data.thousands", "one of", "'xxx"),
    "run_problem({'kind': 'random-walk', 'length': 101})": ("problem.length", "100,", "101"),
    "run_measured(tolerance={f'x{i}': 1 for i in range(21)})": ("tolerance", "20,", "21"),
    "run_measured(tolerance=1e999)": ("problem.tolerance", "finite", "got"),
    "run_measured(yes_no=True, target=0.75, guess_rate=0.8)": ("guess_rate", "below 0.75", "0.8"),
    "run_measured(yes_no=True, target=0.75, lapse_rate=0.3)": ("lapse_rate", "below 0.25", "0.3"),
    "run_function(start=[0] * 1001)": ("start", "1,000 ", "1,001"),
    "run_function(start=create_view(10**9))": ("start", "100,000,", "1,000,000,000"),
    "run_function(reference=[0] * 100_001)": ("reference", "100,000,", "100,001"),
    "run_function({'optimum': [0] * 1001})": ("problem.optimum", "1,000,", "1,001"),
    "run_function({'optimum': create_view(10**9)})": ("problem.optimum", "1,000,000,000"),
    "run_function({'unknowns': ['x'] * 51})": ("problem.unknowns", "50 ", "51"),
    "run_function({'g': lambda w, rng: create_view(10**9)})": ("problem.g", "(1,)", "1000000000"),
    "run_function(method={'batch': 10**6}, runs=50)": ("runs", "500,000", "50,000,000"),
    "run_function(method={'batch': 101}, runs=100, start=[0] * 1000)": ("10,000.", "10,100"),
    "run_function(executor=4)": ("executor", "Executor", "got 4"),
    "run_data(create_view(10**8, 10))": ("problem.data", "30,000,000", "1,000,000,000"),
    "run_data(create_view(2, 10**8))": ("problem.data", "1,000 ", "100,000,000"),
    "run_data((create_view(9, 2), create_view(10**9)))": ("problem.data", "1,000,000,000"),
    "run_data([[0.0] * 1000] * 10**6)": ("problem.data", "30,000,000", "1,000,000,000"),
    "run_rule('w = ' + 'grad(' * 17 + 'w' + ')' * 17)": ("rule.update", "is 16", "is 17"),
    "run_rule('w = w' + ' + randn()' * 17)": ("rule.update", "is 16", "is 17"),
    "run_rule('w = w', output='x' * 10**7)": ("rule.output", "assigns", '"xxx'),
    "run_formula('not ' * 1200 + 'w')": ("problem.g", "200 levels", "character"),
    "run_formula('w or ' * 900 + 'w')": ("problem.g", "200 levels", "character"),
    "run_formula('(w and ' * 41 + 'w' + ')' * 41)": ("problem.g", "40 levels", "character"),
    "wide_result.to_frame(runs='all')": ("runs", "30,000,000", "100,000,000"),
    "format_table_tsv('SGD', wide_result[0].plan, range(10**9))": ("1,248", "1,000,000,000"),
}
REGRESSION_SETTING_TEMPLATE = "problem={kind='regression', data={kind='line', n=%d, dim=19}}"
LARGE_GRID_WORLD_SETTING = "problem={{kind='grid-world', episodic=true, map='{}'}}".format(
    "/".join(["." * 30] * 29 + ["T" * 30])
)


def run_sa_run(settings, *arguments, source="figure-6-5"):
    command = [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, source, "--set=start=0", *arguments]
    return subprocess.run(
        command + [f"--set={setting}" for setting in settings], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "settings",
    [
        ["runs=1e9"],
        ["steps=1e11"],
        ["problem.data.dim=1e6"],
        ["problem.data.n=1e9"],
        ["method.batch=1e9"],
        ["method=[{},{},{},{},{},{},{},{},{}]"],
        ["runs=1e5", "problem.data.dim=1000"],
        ["runs=1e5", "method.batch=1e6"],
        ["runs=1e5", "problem.data.n=1e6", "method.sampling=shuffle"],
    ],
    ids=" ".join,
)
def test_settings_above_limits_are_rejected(settings):
    process = run_sa_run(settings)
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)


def test_oversized_files_and_sweeps_are_rejected(tmp_path):
    for name, size in (("e.toml", MAX_EXPERIMENT_BYTES), ("d.csv", MAX_DATA_BYTES)):
        with (tmp_path / name).open("wb") as file:
            file.truncate(size + 1)
    assert "100 MB" in run_sa_run([], source=tmp_path / "e.toml").stderr
    assert (
        "1,000,000,000 bytes"
        in run_sa_run([f"problem.data={{kind='file', path='{tmp_path}/d.csv'}}"]).stderr
    )
    assert (
        "10,000 cells" in run_sa_run([], "--sweep=start=0:1:999", "--sweep=seed=0:999:999").stderr
    )


@pytest.mark.parametrize(
    "settings",
    [
        ["runs=1e5", "problem.data.dim=9", "steps=100"],
        ["runs=900", "problem.data.dim=1000", "method.batch=1", "method.average_from=1"],
        ["problem.data.dim=1000", "method=[{},{batch=2},{batch=3},{batch=4}]", "steps=1e5"],
        [REGRESSION_SETTING_TEMPLATE % (MAX_DATA_VALUES // 20)],
        ["runs=100", "problem.data.n=1e5", "method.sampling=shuffle"],
    ],
    ids=" ".join,
)
def test_settings_within_limits_run(settings):
    process = run_sa_run(settings, "--json")
    assert process.returncode == 0, process.stderr[-500:]


@pytest.mark.parametrize(
    "settings",
    [
        [LARGE_GRID_WORLD_SETTING, "runs=1e5"],
        [LARGE_GRID_WORLD_SETTING, "runs=1e5", "method.learner=monte-carlo"],
        ["problem.map=T" + " " * 10_000 + "S"],
        ["view.show=" + "band," * 20 + "band"],
        ["view.at_hand=" + "a" * 201],
    ],
    ids=lambda settings: settings[-1][:30],
)
def test_oversized_grid_worlds_and_views_are_rejected(settings):
    process = run_sa_run(settings, source="cliff")
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)
    assert any(fragment in process.stderr for fragment in ("runs", "1 to 30", "List each key once"))


def test_oversized_python_inputs_are_rejected_within_one_second(tmp_path):
    (tmp_path / "short.csv").write_text("x,y\n1,2\n2,5\n3,5\n4,9\n")
    (tmp_path / "wide.csv").write_text(("10," * 200 + "10\n") * 20_010)
    script = MEMORY_LIMIT_SETUP + PYTHON_API_SCRIPT
    command = [sys.executable, "-c", script, tmp_path, *OVERSIZED_INPUTS]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr[-500:]
    outcomes = map(json.loads, process.stdout.splitlines())
    failures = [
        (expression, message[:300], seconds)
        for (expression, fragments), (message, seconds) in zip(
            OVERSIZED_INPUTS.items(), outcomes, strict=True
        )
        if not message.startswith(("InputError", "EvaluationError"))
        or not all(fragment in message for fragment in fragments)
        or len(message) > 400
        or seconds > 1
    ]
    assert not failures, "\n".join(map(str, failures))


def test_sigint_exits_without_traceback():
    command = [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, "figure-6-4", "--set=steps=1e10"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stderr.read(1)  # the progress bar has appeared
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
