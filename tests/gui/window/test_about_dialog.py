from types import SimpleNamespace

import pytest
from PySide6.QtWidgets import QMessageBox

from sa_gui.dialogs import about


@pytest.mark.parametrize(
    ("platform", "executable", "expected_directory"),
    [
        ("linux", "sa-lab/sa-lab", "sa-lab/licenses"),
        ("darwin", "SA Lab.app/Contents/MacOS/sa-lab", "SA Lab.app/Contents/Resources/licenses"),
    ],
)
def test_bundle_links_to_license_directory(
    tmp_path, monkeypatch, platform, executable, expected_directory
):
    frozen_sys = SimpleNamespace(frozen=True, platform=platform, executable=tmp_path / executable)
    monkeypatch.setattr(about, "sys", frozen_sys)
    texts = []
    monkeypatch.setattr(QMessageBox, "about", lambda _window, _title, text: texts.append(text))
    about.show_about_dialog(None)
    assert f'href="{(tmp_path / expected_directory).as_uri()}"' in texts[0]
