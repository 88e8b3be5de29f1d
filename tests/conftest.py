import gc
import os
import tempfile
from pathlib import Path

import pytest
from tqdm import tqdm

from sa_core.common import i18n
from sa_gui.launcher import import_qt_without_hook

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ["LANGUAGE"] = "en"
if "PYTEST_XDIST_WORKER" in os.environ:  # other workers use the remaining cores
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import_qt_without_hook()
# Tracing a kernel allocates many objects that stay alive until it ends.
gc.set_threshold(50_000)
tqdm.monitor_interval = 0  # its monitor thread never exits, and would count as a leak

pytest_plugins = ["tests.jit_cache_plugin", "tests.leak_check_plugin"]


@pytest.fixture(autouse=True, scope="module")
def freeze_gc():
    """Exclude all surviving objects from later garbage collections."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def settings_root_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("settings")


@pytest.fixture(autouse=True)
def isolated_settings_directory(settings_root_directory, monkeypatch):
    # `tmp_path_factory.mktemp` would list every existing directory on each call.
    home = Path(tempfile.mkdtemp(dir=settings_root_directory))
    (home / "settings.ini").write_text("[General]\nlanguage=en\ntheme=light\n")
    monkeypatch.setenv("SA_LAB_HOME", str(home))
    yield home
    i18n.set_language("en")
