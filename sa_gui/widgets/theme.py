"""Colors and sizes for the light and dark themes and for presentation mode."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, cast

from PySide6.QtCore import QEvent
from PySide6.QtGui import QColor, QFont, QFontDatabase, QFontInfo, QPalette
from PySide6.QtWidgets import QApplication

_PRESENTATION_ZOOM = 1.45
# Without explicit families, Qt may fall back to a font with Japanese glyph variants.
_CHINESE_FONTS = ("Microsoft YaHei UI", "PingFang SC", "Noto Sans CJK SC")


@dataclass
class Theme:
    is_dark: bool = False
    is_presenting: bool = False
    foreground: str = "#1f2933"
    muted_color: str = "#5f6b7a"
    axis_color: str = "#aab4c0"
    border_color: str = "#dde2e8"
    background: str = "#ffffff"
    panel_color: str = "#f3f5f8"
    selection_color: str = "#e6eefb"
    accent_color: str = "#2b5fb4"
    success_color: str = "#1b7f4b"
    error_color: str = "#b3261e"
    # Colorblind-safe: six colors from the Okabe-Ito palette and two from Paul Tol's.
    method_palette: str = "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #332288 #882255"

    @property
    def scale_factor(self) -> float:
        """The multiplier for font sizes and line widths."""
        return _PRESENTATION_ZOOM if self.is_presenting else 1

    def get_method_color(self, index: int) -> str:
        return self.method_palette.split()[index]

    def get_average_color(self, index: int) -> str:
        color = QColor(self.get_method_color(index))
        return (color.lighter(150) if self.is_dark else color.darker(190)).name()


_DARK_THEME = Theme(
    is_dark=True,
    foreground="#e6eaef",
    muted_color="#a3adb9",
    axis_color="#66717f",
    border_color="#38414c",
    background="#1b2027",
    panel_color="#242b34",
    selection_color="#25344b",
    accent_color="#7fb0ff",
    success_color="#5fd095",
    error_color="#ff8f87",
    method_palette="#3fa3e0 #ff8534 #1fc596 #e294c0 #f0e442 #a6dcff #9d8cff #e0607e",
)

_window_theme = Theme()
_theme_override: ContextVar[Theme] = ContextVar("theme_override")


class _CurrentThemeProxy:
    def __getattribute__(self, name: str) -> Any:
        return getattr(_theme_override.get(_window_theme), name)


# Resolves to the window's theme, except inside `override_theme`.
current_theme = cast(Theme, _CurrentThemeProxy())


@contextmanager
def override_theme(theme: Theme) -> Iterator[None]:
    """Make `current_theme` resolve to `theme` inside the block, on the calling thread only."""
    token = _theme_override.set(theme)
    try:
        yield
    finally:
        _theme_override.reset(token)


def copy_current_theme() -> Theme:
    """Return a copy of `current_theme` that later theme changes do not affect."""
    return replace(_theme_override.get(_window_theme))


def create_default_theme(is_dark: bool) -> Theme:
    return replace(_DARK_THEME) if is_dark else Theme()


def get_theme_font(theme: Theme) -> QFont:
    font = QApplication.font()
    font.setPointSizeF(font.pointSizeF() * theme.scale_factor / _window_theme.scale_factor)
    return font


def apply_theme(is_dark: bool, is_presenting: bool) -> None:
    """Set the application's font and palette. Call `apply_style_sheet` afterward."""
    vars(_window_theme).update(vars(create_default_theme(is_dark)), is_presenting=is_presenting)
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.GeneralFont)
    font.setFamilies([QFontInfo(font).family(), *_CHINESE_FONTS])
    font.setPointSizeF(font.pointSizeF() * current_theme.scale_factor)
    _get_application().setStyleSheet("")
    QApplication.setFont(font)
    QApplication.setPalette(_build_palette())
    # Deliver the font change now; otherwise new widgets inherit their window's previous font.
    QApplication.sendPostedEvents(None, QEvent.Type.ApplicationFontChange)


def apply_style_sheet() -> None:
    """Set the application's style sheet.

    Call this after building the widgets: an active style sheet doubles the construction time.
    """
    _get_application().setStyleSheet(_build_style_sheet())


def _get_application() -> QApplication:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    return application


def _build_palette() -> QPalette:
    palette = QPalette(QColor(current_theme.panel_color), QColor(current_theme.background))
    role = QPalette.ColorRole
    text_roles = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)
    for roles, color in (
        (text_roles, current_theme.foreground),
        ((role.Base, role.HighlightedText, role.ToolTipBase), current_theme.background),
        ((role.AlternateBase,), current_theme.panel_color),
        ((role.Highlight, role.Link, role.Accent), current_theme.accent_color),
        ((role.PlaceholderText,), current_theme.muted_color),
    ):
        for color_role in roles:
            palette.setColor(color_role, QColor(color))
    for color_role in text_roles:
        palette.setColor(QPalette.ColorGroup.Disabled, color_role, QColor(current_theme.axis_color))
    return palette


def _build_style_sheet() -> str:
    theme = current_theme
    method_card_rules = "\n".join(
        f'MethodCard[role="card"][methodIndex="{index}"] '
        f"{{ border-left: 4px solid {color}; border-radius: 2px; }}"
        for index, color in enumerate(theme.method_palette.split())
    )
    return f"""
{method_card_rules}
QTabBar[role="compact"]::tab {{ padding: 2px 6px; }}
QToolButton[role="link"]::menu-indicator {{ image: none; }}
QToolBar {{
    border: 0; border-bottom: 1px solid {theme.border_color}; padding: 4px 6px; spacing: 2px;
    background: {theme.background}; }}
QToolButton {{ border: 1px solid transparent; border-radius: 5px; padding: 3px 5px; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QToolButton:hover {{ background: {theme.border_color}; }}
QToolButton:focus {{ border-color: {theme.accent_color}; }}
QToolButton:checked {{ background: {theme.selection_color}; color: {theme.accent_color}; }}
QToolButton[role="toggle"] {{ border-color: {theme.border_color}; padding: 1px 2px; }}
QToolButton[role="toggle"]:focus {{ border-color: {theme.accent_color}; }}
QToolButton[role="menu"] {{ border-color: {theme.border_color}; padding: 1px 10px 1px 2px; }}
QToolButton[role="menu"]:focus {{ border-color: {theme.accent_color}; }}
QToolButton[role="menu"]::menu-indicator {{ subcontrol-position: right center; right: 2px; }}
QToolButton[role="segment"] {{
    background: {theme.background}; border-color: {theme.axis_color}; border-radius: 0;
    padding: 2px 10px; font-weight: bold; }}
QToolButton[role="segment"]:hover {{ background: {theme.panel_color}; }}
QToolButton[role="segment"]:checked {{
    background: {theme.accent_color}; border-color: {theme.accent_color};
    color: {theme.background}; }}
QToolButton[role="segment"]:focus {{ border-color: {theme.foreground}; }}
QToolButton[role="link"] {{ color: {theme.accent_color}; padding: 0; background: transparent; }}
QToolButton[role="link"]:disabled {{ color: {theme.axis_color}; }}
QToolButton#play {{ background: {theme.accent_color};
                    color: {theme.background}; font-weight: bold; padding: 6px 10px; }}
QLabel[role="heading"] {{ font-weight: bold; }}
QLabel[role="note"] {{ color: {theme.muted_color}; }}
QLabel[role="error"] {{ color: {theme.error_color}; }}
QLineEdit {{ padding: 2px 3px; }}
QLineEdit, CodeField {{ border: 1px solid {theme.border_color}; border-radius: 4px;
                        background: {theme.background}; }}
QLineEdit:focus, CodeField:focus {{ border-color: {theme.accent_color}; }}
QLineEdit[invalid="true"], CodeField[invalid="true"] {{ border-color: {theme.error_color}; }}
QFrame[role="card"] {{ background: {theme.background};
                       border: 1px solid {theme.border_color}; border-radius: 6px; }}
QFrame[role="lesson"] {{ background: {theme.selection_color}; }}
QFrame[role="banner"] {{
    background: {theme.panel_color}; border-bottom: 1px solid {theme.border_color}; }}
QFrame[role="popup"] {{ background: {theme.background}; border: 1px solid {theme.axis_color};
                         border-radius: 4px; }}
QCheckBox::indicator:unchecked, QListView::indicator:unchecked {{
    border: 1px solid {theme.axis_color}; border-radius: 2px; width: 12px; height: 12px; }}
QSplitter::handle {{ background: {theme.border_color}; }}
QTabWidget::pane {{ border: 0; border-top: 1px solid {theme.border_color}; }}
QTabBar::tab {{
    padding: 5px 12px; color: {theme.muted_color}; border-bottom: 2px solid transparent; }}
QTabBar::tab:focus {{ background: {theme.selection_color}; }}
QTabBar::tab:selected {{ color: {theme.accent_color}; border-bottom-color: {theme.accent_color}; }}
"""
