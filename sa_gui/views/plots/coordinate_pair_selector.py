"""Selects the two coordinates of w on the axes of the problem plot."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from sa_core.common.i18n import N_, get_language
from sa_gui.models.view_state import ViewState
from sa_gui.widgets.bindings import bind
from sa_gui.widgets.controls import ComboBox
from sa_gui.widgets.layouts import NO_MARGINS, hbox


class CoordinatePairSelector(QWidget):
    """Selects the coordinates of the x and y axes. Hidden if there are at most two."""

    pair_changed = Signal()

    def __init__(self, view: ViewState) -> None:
        super().__init__()
        self._view = view
        self._names: list[str] = []
        self._language = get_language()
        self.combo_boxes = (
            ComboBox(N_("Unknown on the x axis")),
            ComboBox(N_("Unknown on the y axis")),
        )
        hbox(*self.combo_boxes, parent=self, margins=NO_MARGINS)
        for combo_box in self.combo_boxes:
            bind(combo_box.setToolTip, combo_box.accessibleName)
            bind(combo_box.setFixedWidth, self._compute_combo_width)
            combo_box.activated.connect(self._on_combo_activated)
        self.hide()

    def set_choices(self, names: list[str]) -> None:
        """List the coordinate `names`. New names reset the pair, unless they are a translation."""
        is_translation = self._language != get_language() and len(names) == len(self._names)
        self._language = get_language()
        if names != self._names:
            self._names = names
            for combo_box in self.combo_boxes:
                combo_box.set_items(dict(enumerate(names)))
                combo_box.setFixedWidth(self._compute_combo_width())
            self.select_pair(self._view.coordinate_pair if is_translation else (0, 1))
            self.setVisible(len(names) > 2)

    def _compute_combo_width(self) -> int:
        text_width = max(map(self.fontMetrics().horizontalAdvance, self._names), default=0)
        return min(text_width, 80) + 40

    def _on_combo_activated(self) -> None:
        """Apply the selection, swapping the axes if both have the same coordinate."""
        x_index, y_index = (combo_box.currentIndex() for combo_box in self.combo_boxes)
        self.select_pair(
            (x_index, y_index)
            if x_index != y_index
            else (self._view.coordinate_pair[1], self._view.coordinate_pair[0])
        )
        self.pair_changed.emit()

    def select_pair(self, pair: tuple[int, int]) -> None:
        self._view.coordinate_pair = pair
        for combo_box, index in zip(self.combo_boxes, pair, strict=True):
            combo_box.setCurrentIndex(index)
