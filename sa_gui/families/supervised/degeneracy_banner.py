"""The banner that explains why a fit has no unique optimum, and suggests a ridge penalty."""

from functools import partial

from PySide6.QtWidgets import QFrame

from sa_core.common.i18n import N_, _
from sa_core.engine.families.supervised.fit_metrics import get_degeneracy
from sa_gui.models.document import Document
from sa_gui.views.banners import register_banner
from sa_gui.widgets.bindings import bind
from sa_gui.widgets.controls import create_button, create_label
from sa_gui.widgets.layouts import hbox

_SUGGESTED_RIDGE = 0.001
RIDGE_FIX = {"problem.ridge": _SUGGESTED_RIDGE}


def format_ridge_suggestion() -> str:
    return _("Set Ridge to {ridge}").format(ridge=_SUGGESTED_RIDGE)


class DegeneracyBanner(QFrame):
    """A banner that is hidden while the optimum is unique."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.setProperty("role", "banner")
        self.message_label = create_label(word_wrap=True)
        self.fix_button = create_button("", N_("Ridge gives a unique optimum."), "link")
        for setter in (self.fix_button.setText, self.fix_button.setAccessibleName):
            bind(setter, format_ridge_suggestion)
        self.fix_button.clicked.connect(partial(document.apply_changes, RIDGE_FIX))
        hbox((self.message_label, 1), 8, self.fix_button, parent=self, margins=(10, 4, 10, 4))
        document.state_changed.connect(self._update_message)
        self.hide()

    def _update_message(self) -> None:
        degeneracy = get_degeneracy(self._document.experiment.plans[0])
        self.message_label.setText(degeneracy)
        self.setVisible(bool(degeneracy))


register_banner("degeneracy", DegeneracyBanner)
