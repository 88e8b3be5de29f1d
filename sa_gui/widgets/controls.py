"""Factories and subclasses for Qt's basic widgets. Text marked with `N_` follows the language."""

import math
import re
from collections.abc import Callable, Iterator
from html import escape
from typing import Any

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QAction, QKeySequence, QMouseEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractScrollArea,
    QApplication,
    QCheckBox,
    QComboBox,
    QFrame,
    QLabel,
    QLineEdit,
    QMenu,
    QMenuBar,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QSlider,
    QStyle,
    QTextBrowser,
    QToolButton,
    QWidget,
)

from sa_gui.widgets.bindings import bind, on_appearance_change
from sa_gui.widgets.theme import current_theme

_POPUP_PADDING = 30  # pixels


def create_label(
    text: str = "", role: str = "", word_wrap: bool = False, rich_text: bool = False
) -> QLabel:
    """Create a label. Markup such as <b> in `text` is literal unless `rich_text` is set."""
    widget = QLabel(textFormat=Qt.TextFormat.RichText if rich_text else Qt.TextFormat.PlainText)
    widget.setProperty("role", role)
    widget.setWordWrap(word_wrap)
    bind(widget.setText, text)
    return widget


def format_colored(text: str, color: str, bold: bool = True) -> str:
    """Escape `text`, and wrap it in an HTML span of the given `color`."""
    return f'<span style="color:{color};font-weight:{600 if bold else 400}">{escape(text)}</span>'


def format_muted_text(text: str) -> str:
    return format_colored(text, current_theme.muted_color, bold=False)


def format_method_row(name: str, index: int, lines: list[str]) -> str:
    """Format an HTML table row: `name` in the color of method `index`, then the HTML `lines`."""
    name_html = format_colored(name, current_theme.get_method_color(index))
    return (
        f'<tr><td style="padding: 6px 14px 0 0; white-space: nowrap">{name_html}</td>'
        f'<td style="padding-top: 6px" width="100%">{"<br>".join(lines)}</td></tr>'
    )


def create_button(text: str, tooltip: str, role: str = "") -> QToolButton:
    widget = QToolButton()
    bind(widget.setText, text)
    bind(widget.setToolTip, tooltip)
    bind(widget.setAccessibleName, text or tooltip)
    widget.setProperty("role", role)
    widget.setCheckable(role == "toggle")
    widget.pressed.connect(commit_pending_input)
    return widget


def create_push_button(text: str) -> QPushButton:
    button = QPushButton()
    bind(button.setText, text)
    return button


def create_menu(parent: QMenu | QMenuBar, title: str) -> QMenu:
    """Append a submenu to `parent`."""
    menu = QMenu(parent)
    bind(menu.setTitle, title)
    parent.addMenu(menu)
    return menu


def create_check_box(name: str) -> QCheckBox:
    check_box = QCheckBox()
    bind(check_box.setToolTip, name)
    bind(check_box.setAccessibleName, name)
    check_box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    check_box.pressed.connect(commit_pending_input)
    return check_box


def escape_mnemonics(text: str) -> str:
    """Escape each & in `text`, which a menu or button would treat as a mnemonic marker."""
    return text.replace("&", "&&")


def strip_mnemonics(text: str) -> str:
    """Remove mnemonic markers and ellipses from `text`, including the Chinese form "(&F)"."""
    return re.sub(r"\(&.\)|&|…", "", text)


def create_scroll_area(content: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(content)
    return area


def set_scroll_area_height(area: QAbstractScrollArea, height: int) -> None:
    """Set a fixed `height`, even while `area` handles a resize.

    Qt ignores a nested resize, which would leave the viewport at its previous height.
    """
    if height != area.maximumHeight():
        area.setFixedHeight(height)
        QApplication.postEvent(area, QEvent(QEvent.Type.LayoutRequest))


def create_action(
    owner: QWidget,
    text: str,
    shortcuts: str | QKeySequence.StandardKey,
    callback: Callable[[], object],
    role: QAction.MenuRole = QAction.MenuRole.NoRole,
) -> QAction:
    """Create an action that commits the focused field's text, then calls `callback`."""

    def on_triggered() -> None:
        commit_pending_input()
        callback()

    action = QAction(owner)
    # Without an explicit role, macOS infers one from the text and may move the action.
    action.setMenuRole(role)
    action.setShortcuts(
        QKeySequence.listFromString(shortcuts)
        if isinstance(shortcuts, str)
        else QKeySequence.keyBindings(shortcuts)
    )
    action.triggered.connect(on_triggered)
    bind(action.setText, text)
    bind(action.setIconText, lambda: strip_mnemonics(action.text()))
    if action.shortcuts():
        bind(action.setToolTip, lambda: _format_action_tooltip(action))
    return action


def _format_action_tooltip(action: QAction) -> str:
    return f"{action.iconText()} ({format_shortcut(action)})"


def format_shortcut(action: QAction) -> str:
    return action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)


def iter_menu_actions(menu: QMenu | QMenuBar) -> Iterator[QAction]:
    for action in menu.actions():
        submenu = QMenu.menuInAction(action)
        yield from iter_menu_actions(submenu) if submenu else [action]


def commit_pending_input() -> None:
    """Clear the focus of the focused text field, which makes the field commit its text."""
    if isinstance(field := QApplication.focusWidget(), QLineEdit | QPlainTextEdit):
        field.clearFocus()


def set_invalid_style(field: QWidget, is_invalid: bool) -> None:
    if is_invalid != bool(field.property("invalid")):
        field.setProperty("invalid", is_invalid)
        field.style().polish(field)


class Slider(QSlider):
    """A slider that jumps to the clicked position, and passes wheel events to its parent."""

    def __init__(self, name: str) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        bind(self.setAccessibleName, name)
        bind(self.setToolTip, name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def set_value_silently(self, value: int) -> None:
        """Set `value` without emitting signals, unless the user is dragging the handle."""
        if not self.isSliderDown():
            self.blockSignals(True)
            self.setValue(value)
            self.blockSignals(False)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        commit_pending_input()
        handle_width = self.style().pixelMetric(QStyle.PixelMetric.PM_SliderLength)
        x = round(event.position().x()) - handle_width // 2
        span = self.width() - handle_width
        handle_x = QStyle.sliderPositionFromValue(0, self.maximum(), self.value(), span)
        if abs(x - handle_x) > handle_width / 2:
            self.setValue(QStyle.sliderValueFromPosition(0, self.maximum(), x, span))
        super().mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class ComboBox(QComboBox):
    """A combo box that passes wheel events to its parent.

    By default it shrinks to the available width. With `fit_contents`, meant for a combo box
    without a label, it is as wide as its items and shows `name` as its tooltip.
    """

    def __init__(self, name: str, fit_contents: bool = False) -> None:
        super().__init__()
        bind(self.setAccessibleName, name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        if fit_contents:
            self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            bind(self.setToolTip, name)

    def showPopup(self) -> None:
        commit_pending_input()
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + _POPUP_PADDING)
        super().showPopup()

    def set_items(self, items: dict[Any, str]) -> None:
        """Replace the items with `items` (data to text), preserving the current index if valid."""
        if items != {self.itemData(row): self.itemText(row) for row in range(self.count())}:
            previous_index = self.currentIndex()
            self.clear()
            for data, text in items.items():
                self.addItem(text, data)
            self.setCurrentIndex(previous_index if 0 <= previous_index < len(items) else 0)
            # Qt caches the minimum size hint until the style changes.
            self.changeEvent(QEvent(QEvent.Type.StyleChange))

    def set_choices(self, items: dict[Any, str], selected_data: Any) -> None:
        """Set `items` and select `selected_data`. Hide the combo box if it has only one item."""
        self.set_items(items)
        self.setCurrentIndex(list(items).index(selected_data))
        self.setVisible(len(items) > 1)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class TextBlock(QTextBrowser):
    """Displays frequently updated rich text, with fewer layout passes than a wrapping QLabel."""

    def __init__(self, name: str) -> None:
        super().__init__(openLinks=False)
        bind(self.setAccessibleName, name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAcceptDrops(False)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().setDocumentMargin(0)
        self._html = ""
        on_appearance_change(self, self._reload_html)

    def text(self) -> str:
        return self._html

    def setText(self, html: str) -> None:
        if html != self._html:
            self._html = html
            self._reload_html()

    def _reload_html(self) -> None:
        self.setHtml(self._html)
        self._update_height()

    def _update_height(self) -> None:
        set_scroll_area_height(self, math.ceil(self.document().size().height()) + 2)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._update_height()
