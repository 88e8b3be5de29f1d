"""SVG icons. They replace glyphs, such as check marks, that a Chinese font may lack."""

from functools import cache

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QAction, QColor, QFontInfo, QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication, QToolButton

from sa_gui.widgets.bindings import bind
from sa_gui.widgets.png_encoding import encode_data_url
from sa_gui.widgets.theme import current_theme

_SVG_BY_ICON_NAME = {
    "play": '<path d="M7 4l13 8-13 8z" fill="COLOR"/>',
    "pause": '<path d="M7 5h3v14H7zM14 5h3v14h-3z" fill="COLOR"/>',
    "reset": '<path d="M6 5v14"/><path d="M19 6l-9 6 9 6z" fill="COLOR"/>',
    "end": '<path d="M18 5v14"/><path d="M5 6l9 6-9 6z" fill="COLOR"/>',
    "back": '<path d="M15 5l-7 7 7 7"/>',
    "step": '<path d="M9 5l7 7-7 7"/>',
    "seed": '<rect x="4" y="4" width="16" height="16" rx="3"/>'
    '<path d="M8.5 8.5h.1M12 12h.1M15.5 15.5h.1" stroke-width="2.6"/>',
    "replications": '<path d="M3 4c5 8 9 4 18 4M3 4c4 11 9 9 18 10M3 4c2 14 8 16 18 16"/>',
    "duplicate": '<rect x="9" y="9" width="11" height="11" rx="2"/><path d="M5 15V5h10"/>',
    "schedule": '<path d="M3 19L7 6c8 0 7 13 14 13"/>',
    "remove": '<path d="M6 6l12 12M18 6L6 18"/>',
    "down": '<path d="M6 9h12l-6 8z" fill="COLOR" stroke="none"/>',
    "up": '<path d="M6 16h12l-6-8z" fill="COLOR" stroke="none"/>',
    "check": '<path d="M4 14l6 6L21 7" stroke-width="3"/>',
    "cross": '<path d="M6 8l12 12M18 8L6 20" stroke-width="3"/>',
    "app": '<rect width="24" height="24" rx="5" fill="COLOR" stroke="none"/>'
    '<path d="M4 4l3 14 3-9 3 6 3-3h4" stroke="white" stroke-width="1.8"/>',
}


@cache
def get_icon(name: str, color: str) -> QIcon:
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="COLOR" '
        f'stroke-width="2" stroke-linecap="round" stroke-linejoin="round">'
        f"{_SVG_BY_ICON_NAME[name]}</svg>"
    )
    renderer = QSvgRenderer(QByteArray(svg.replace("COLOR", color).encode()))
    icon = QIcon()
    for size in (16, 24, 32, 64, 256 if name == "app" else 48):
        pixmap = QPixmap(size, size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            renderer.render(painter)
        icon.addPixmap(pixmap)
    return icon


def bind_muted_icon(target: QToolButton | QAction, name: str) -> None:
    bind(target.setIcon, lambda: get_icon(name, current_theme.muted_color))


def set_arrow_icon(button: QToolButton, points_up: bool = False) -> None:
    """Set an up or down arrow as the icon of `button`, before its text."""
    icon_size = _get_font_pixel_size()
    button.setIcon(get_icon("up" if points_up else "down", current_theme.accent_color))
    button.setIconSize(QSize(icon_size, icon_size))
    if button.text():
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)


def format_inline_icon(name: str, color: str) -> str:
    """Return an HTML image tag for icon `name`, sized to the application font."""
    return _build_image_tag(name, color, _get_font_pixel_size())


@cache
def _build_image_tag(name: str, color: str, icon_size: int) -> str:
    data_url = encode_data_url(get_icon(name, color).pixmap(icon_size).toImage())
    return f'<img src="{data_url}" width="{icon_size}" height="{icon_size}" alt="{name}">'


def _get_font_pixel_size() -> int:
    return QFontInfo(QApplication.font()).pixelSize()


def create_swatch_icon(color: str) -> QIcon:
    pixmap = QPixmap(32, 32)
    pixmap.fill(QColor(color))
    return QIcon(pixmap)
