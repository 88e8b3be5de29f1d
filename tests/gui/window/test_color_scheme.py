"""Native frames follow the theme preference, and "System default" follows the system."""

import pytest
from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication

from sa_gui.models import preferences
from sa_gui.window.appearance import AppearanceManager

LIGHT, DARK, UNKNOWN = Qt.ColorScheme.Light, Qt.ColorScheme.Dark, Qt.ColorScheme.Unknown


class FakeStyleHints(QObject):
    """Implements the color scheme override, which the offscreen platform ignores."""

    colorSchemeChanged = Signal(Qt.ColorScheme)

    def __init__(self):
        super().__init__()
        self.is_deferred = False  # Qt's GNOME theme applies a request in the event loop
        self.system_scheme = self.effective_scheme = LIGHT
        self.requested_scheme = UNKNOWN

    def colorScheme(self):
        return self.effective_scheme

    def setColorScheme(self, scheme):
        self.requested_scheme = scheme
        if self.is_deferred:
            QTimer.singleShot(0, self, self.update_effective_scheme)
        else:
            self.update_effective_scheme()

    def set_system_scheme(self, scheme):
        self.system_scheme = scheme
        self.update_effective_scheme()

    def update_effective_scheme(self):
        scheme = self.system_scheme if self.requested_scheme == UNKNOWN else self.requested_scheme
        if scheme != self.effective_scheme:
            self.effective_scheme = scheme
            self.colorSchemeChanged.emit(scheme)


@pytest.fixture
def style_hints(application, monkeypatch):
    fake = FakeStyleHints()
    monkeypatch.setattr(QGuiApplication, "styleHints", lambda: fake)
    return fake


@pytest.mark.parametrize("is_deferred", [False, True])
def test_window_and_frame_follow_preference_then_system(style_hints, driver, is_deferred):
    style_hints.is_deferred = is_deferred
    emissions = []
    driver.window.appearance.appearance_changed.connect(lambda: emissions.append(None))

    def assert_appearance(expected_scheme, expected_emission_count):
        for _iteration in range(4):  # a feedback loop would emit in every iteration
            QApplication.processEvents()
        is_dark = driver.window.palette().window().color().lightnessF() < 0.5
        assert (DARK if is_dark else LIGHT) == style_hints.colorScheme() == expected_scheme
        assert len(emissions) == expected_emission_count
        emissions.clear()

    driver.change_appearance("Dark")
    assert_appearance(DARK, 1)
    driver.change_appearance("System default")
    assert_appearance(LIGHT, 2)  # the preference and the scheme both changed
    style_hints.set_system_scheme(DARK)
    assert_appearance(DARK, 1)
    driver.change_appearance("Light")
    assert_appearance(LIGHT, 1)
    for scheme in (LIGHT, DARK):
        style_hints.set_system_scheme(scheme)
        assert_appearance(LIGHT, 0)


def test_saved_theme_applies_to_frame_at_startup(style_hints, isolated_settings_directory):
    preferences.set_preferences({"theme": "dark"})
    AppearanceManager(None)
    assert style_hints.colorScheme() == DARK
