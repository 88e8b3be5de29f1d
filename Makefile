PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(shell command -v python$(PYTHON_VERSION) || echo python3)
BIN := .venv/bin
BENCHMARKS ?= frame_rate window ui_latency entry_points commands all_components function_problem \
	measured_systems measured_targets extremum_coverage

define PYTHON_REMEDY
Install Python $(PYTHON_VERSION) and run make again. If python$(PYTHON_VERSION) is not on PATH, run:
  make PYTHON=path/to/python$(PYTHON_VERSION)
endef
define CLEVERCSV_ERROR

Could not install clevercsv. It has no wheel for Python versions after $(PYTHON_VERSION), so pip must compile it.
$(PYTHON_REMEDY)
To keep this Python, install a C compiler and the Python headers instead. See docs/installation.md.
endef
export PYTHON_REMEDY CLEVERCSV_ERROR

.PHONY: run test check bench bundle bytecode system

run: system .venv/.ready
	$(BIN)/python main.py

test: system bytecode
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

check: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The two OpenBLAS variables can restrict NumPy to slower kernels than the CPU supports.
bench: system bytecode .venv-numba/.ready
	$(BIN)/python -m pip install --quiet --editable '.[baselines]'
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.baselines
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

# numba requires an older NumPy than SA Lab.
.venv-numba/.ready: | .venv/.ready
	$(BIN)/python -m venv --clear --without-pip .venv-numba
	$(BIN)/python -m pip --python .venv-numba/bin/python install --quiet numba
	touch $@

# Under PYTHONDONTWRITEBYTECODE, every subprocess would compile the sources again.
bytecode: .venv/.ready
	$(BIN)/python -m compileall -q sa_core sa_gui

bundle: system .venv/.ready
	$(BIN)/python -m pip install --quiet --editable '.[bundle]'
	$(BIN)/pyinstaller --noconfirm --log-level WARN sa-lab.spec

# Without python3-venv, Debian's Python cannot add pip to a venv, so the fallback uses the system pip.
# A newer Python installs clevercsv first, so that a failed build is reported before the large downloads.
.venv/.ready: pyproject.toml .python-version
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
		{ echo "$(PYTHON) is not Python $(PYTHON_VERSION) or newer. $$PYTHON_REMEDY" >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv || { $(PYTHON) -m venv --without-pip .venv && $(PYTHON) -m pip --python $(BIN)/python install --quiet pip; }
	@test -d .venv/lib/python$(PYTHON_VERSION) || $(BIN)/python -m pip install --quiet --no-deps clevercsv || \
		{ echo "$$CLEVERCSV_ERROR" >&2; exit 1; }
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

system:
	@PYTHON=$(PYTHON) sh .ci/system-packages
