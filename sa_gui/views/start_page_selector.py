"""The segmented control that switches among the pages of the start screen."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from sa_core.common.i18n import N_
from sa_core.experiment.start_pages import START_PAGE_LABELS
from sa_gui.widgets.controls import create_button
from sa_gui.widgets.layouts import hbox


class StartPageSelector(QWidget):
    preset_requested = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.buttons: dict[str, QToolButton] = {}
        self._selected_preset: str | None = None
        for name, label in START_PAGE_LABELS.items():
            button = create_button(label, N_("Switch the algorithm. Edits are kept."), "segment")
            button.setCheckable(True)
            # Chinese and Latin labels have different line heights.
            button.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
            button.clicked.connect(partial(self._request_preset, name))
            self.buttons[name] = button
        hbox(*self.buttons.values(), parent=self, margins=(0, 2, 0, 1), spacing=0)

    def set_selected_preset(self, preset_name: str | None) -> None:
        self._selected_preset = preset_name
        for name, button in self.buttons.items():
            button.setChecked(name == preset_name)

    def _request_preset(self, name: str) -> None:
        self.set_selected_preset(self._selected_preset)  # the request may be canceled
        self.preset_requested.emit(name)
