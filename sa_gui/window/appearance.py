"""Stores and applies the language, theme and presentation mode preferences."""

from PySide6.QtCore import QLibraryInfo, QLocale, QObject, Qt, QTranslator, Signal
from PySide6.QtGui import QGuiApplication

from sa_core.common import i18n
from sa_gui.models import preferences
from sa_gui.widgets import theme

_COLOR_SCHEMES = {"light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}


class AppearanceManager(QObject):
    appearance_changed = Signal()  # a preference or the system color scheme changed

    def __init__(self, parent: QObject | None) -> None:
        super().__init__(parent)
        # An empty string selects the system setting.
        self.preference_values = {
            key: preferences.get_preference(key, "") for key in ("language", "theme")
        }
        self.is_presenting = False
        self._translator = QTranslator(self)
        self._request_native_color_scheme()
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._on_color_scheme_changed)

    def set_preference(self, key: str, value: str) -> None:
        self.preference_values[key] = value
        preferences.set_preferences({key: value})
        self._request_native_color_scheme()
        self.appearance_changed.emit()

    def toggle_presentation_mode(self) -> None:
        self.is_presenting = not self.is_presenting
        self.appearance_changed.emit()

    def apply_preferences(self) -> None:
        language = i18n.set_language(
            self.preference_values["language"] or QLocale.system().uiLanguages()[0]
        )
        QGuiApplication.removeTranslator(self._translator)
        translations_directory = QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)
        if self._translator.load(f"qtbase_{language}", translations_directory):
            QGuiApplication.installTranslator(self._translator)
        # The preference takes precedence: a platform may ignore or defer `setColorScheme`.
        color_scheme = _COLOR_SCHEMES.get(
            self.preference_values["theme"], QGuiApplication.styleHints().colorScheme()
        )
        theme.apply_theme(color_scheme == Qt.ColorScheme.Dark, self.is_presenting)

    def _request_native_color_scheme(self) -> None:
        """Apply the theme preference to native window frames, menus and dialogs.

        This can emit `colorSchemeChanged`, so `apply_preferences` must not call it.
        """
        QGuiApplication.styleHints().setColorScheme(  # `Unknown` removes the override
            _COLOR_SCHEMES.get(self.preference_values["theme"], Qt.ColorScheme.Unknown)
        )

    def _on_color_scheme_changed(self) -> None:
        if self.preference_values["theme"] not in _COLOR_SCHEMES:
            self.appearance_changed.emit()
