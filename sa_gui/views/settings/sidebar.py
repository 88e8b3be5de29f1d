"""The experiment's settings: the problem, the methods and the run."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QFrame, QLayout, QWidget

from sa_core.common.errors import InputError
from sa_core.common.i18n import N_
from sa_core.common.limits import MAX_METHODS
from sa_core.experiment.editing.ambiguous_rules import find_ambiguous_methods
from sa_core.experiment.editing.form_schema import build_problem_fields, build_run_fields
from sa_gui.models.document import Document
from sa_gui.models.presentation import get_presentation
from sa_gui.views.settings.form import SettingsForm
from sa_gui.views.settings.method_card import MethodCard
from sa_gui.widgets.bindings import on_appearance_change
from sa_gui.widgets.controls import create_button, create_label
from sa_gui.widgets.layouts import hbox, vbox


class Sidebar(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._view = document.view
        self.problem_form = SettingsForm(document)
        self.run_form = SettingsForm(document)
        self.method_cards: list[MethodCard] = []
        self.add_method_button = create_button(
            N_("+ Add"), N_("Add a method with the step size of the selected method"), "link"
        )
        self.add_method_button.clicked.connect(partial(self._append_method, document.add_method))
        self._error_label = create_label(role="error", word_wrap=True)
        self.notes_label = create_label(role="note", word_wrap=True)
        self._cards_layout = vbox(spacing=4)
        problem_section = (
            _create_section_header(N_("Problem")),
            _create_card_frame(self.problem_form, self.notes_label),
        )
        methods_section = (
            _create_section_header(N_("Methods"), self.add_method_button),
            self._error_label,
            self._cards_layout,
        )
        run_section = _create_section_header(N_("Run")), _create_card_frame(self.run_form)
        vbox(
            *problem_section,
            4,
            *methods_section,
            4,
            *run_section,
            None,
            parent=self,
            margins=(10, 8, 10, 8),
            spacing=4,
        )
        document.experiment_opened.connect(self._expand_initial_card)
        document.experiment_edited.connect(self._sync_with_document)
        on_appearance_change(self, self._sync_with_document)
        self._sync_with_document()

    def _expand_initial_card(self) -> None:
        self.expand_card(min(find_ambiguous_methods(self._document.experiment), default=0))

    def _sync_with_document(self) -> None:
        experiment = self._document.experiment
        method_count = len(experiment.methods)
        self._error_label.hide()
        self.problem_form.set_fields(build_problem_fields(experiment))
        self.notes_label.setText("\n".join(experiment.problem.notes))
        self.notes_label.setVisible(bool(self.notes_label.text()))
        self.run_form.set_fields(build_run_fields(experiment))
        while len(self.method_cards) > method_count:
            self.method_cards[-1].hide()
            self.method_cards.pop().deleteLater()
        while len(self.method_cards) < method_count:
            self._add_card(len(self.method_cards))
        expanded_index = self._view.expanded_method_index
        if expanded_index is not None and expanded_index >= method_count:
            self._view.expanded_method_index = 0
        self.add_method_button.setEnabled(method_count < MAX_METHODS)
        self.add_method_button.setVisible(
            get_presentation(experiment.problem).allows_multiple_methods
        )
        for index, card in enumerate(self.method_cards):
            card.set_experiment(experiment, is_expanded=index == self._view.expanded_method_index)
            card.duplicate_button.setEnabled(self.add_method_button.isEnabled())

    def _add_card(self, index: int) -> None:
        card = MethodCard(self._document, index)
        card.expansion_toggled.connect(
            lambda: self.expand_card(None if self._view.expanded_method_index == index else index)
        )
        card.duplicate_button.clicked.connect(
            partial(self._append_method, partial(self._document.duplicate_method, index))
        )
        card.remove_button.clicked.connect(partial(self._remove_method, index))
        self.method_cards.append(card)
        self._cards_layout.addWidget(card)

    def expand_card(self, index: int | None) -> None:
        self._view.expanded_method_index = index
        self._sync_with_document()

    def _append_method(self, add_method: Callable[[], None]) -> None:
        try:
            add_method()
        except InputError as error:
            self._error_label.setText(error.reason)
            self._error_label.show()
        else:
            self.expand_card(len(self.method_cards) - 1)

    def _remove_method(self, index: int) -> None:
        # Collapsing all cards hides the remove buttons, so a double click removes only one method.
        self._view.expanded_method_index = None
        self._document.remove_method(index)


def _create_section_header(text: str, *buttons: QWidget) -> QLayout:
    return hbox((create_label(text, "heading"), 1), *buttons)


def _create_card_frame(*widgets: QWidget) -> QFrame:
    card = QFrame()
    card.setProperty("role", "card")
    vbox(*widgets, parent=card, margins=(9, 6, 6, 4))
    return card
