"""Declarative constructors for horizontal and vertical box layouts."""

from functools import partial

from PySide6.QtWidgets import QBoxLayout, QLayout, QWidget

NO_MARGINS = (0, 0, 0, 0)


def _create_box_layout(
    direction: QBoxLayout.Direction,
    *items: QWidget | QLayout | tuple[QWidget | QLayout | None, int] | int | None,
    parent: QWidget | None = None,
    margins: tuple[int, int, int, int] | None = None,
    spacing: int = -1,
) -> QBoxLayout:
    """Create a box layout that contains `items`.

    Args:
        items: Each is a widget, a layout, a fixed spacing in pixels, None for a stretchable
            spacer, or a tuple (widget, layout or None, stretch factor).
        parent: The widget to install the layout on.
        margins: Left, top, right and bottom, in pixels; None for Qt's default.
        spacing: Pixels between items; -1 for Qt's default.
    """
    layout = QBoxLayout(direction, parent)
    layout.setSpacing(spacing)
    if margins:
        layout.setContentsMargins(*margins)
    for item in items:
        content, stretch_factor = item if isinstance(item, tuple) else (item, 0)
        if isinstance(content, QWidget):
            layout.addWidget(content, stretch_factor)
        elif isinstance(content, QLayout):
            layout.addLayout(content, stretch_factor)
        elif content is None:
            layout.addStretch(stretch_factor)
        else:
            layout.addSpacing(content)
    return layout


hbox = partial(_create_box_layout, QBoxLayout.Direction.LeftToRight)
vbox = partial(_create_box_layout, QBoxLayout.Direction.TopToBottom)
