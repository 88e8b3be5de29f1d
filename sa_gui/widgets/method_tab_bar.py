"""A compact tab bar that selects a method."""

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import QTabBar

from sa_gui.widgets.bindings import bind
from sa_gui.widgets.controls import escape_mnemonics
from sa_gui.widgets.icons import create_swatch_icon
from sa_gui.widgets.theme import current_theme


class MethodTabBar(QTabBar):
    """One tab with a color swatch per method. Hidden if there are fewer than two tabs."""

    def __init__(self, accessible_name: str) -> None:
        super().__init__(drawBase=False, expanding=False, elideMode=Qt.TextElideMode.ElideMiddle)
        self.tabs: list[tuple[str, str]] = []  # name and color
        bind(self.setAccessibleName, accessible_name)
        bind(self.setIconSize, lambda: QSize(10, 10) * current_theme.scale_factor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setProperty("role", "compact")
        self.hide()

    def set_tabs(self, tabs: list[tuple[str, str]], current_index: int) -> None:
        """Show the (name, color) pairs `tabs` and select `current_index`, without signals."""
        with QSignalBlocker(self):
            if tabs != self.tabs:
                self.tabs = tabs
                while self.count():
                    self.removeTab(0)
                for name, color in tabs:
                    self.addTab(create_swatch_icon(color), escape_mnemonics(name))
            self.setCurrentIndex(current_index)
        self.setVisible(len(tabs) > 1)
