"""A collapsible card with one method's settings. The header shows the method's plot color."""

from dataclasses import replace

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QSizePolicy

from sa_core.common.i18n import N_, _
from sa_core.experiment.editing.custom_rule import build_custom_rule_changes
from sa_core.experiment.editing.form_schema import FieldChoice, FormField, build_method_fields
from sa_core.experiment.editing.labels import summarize_method_settings
from sa_core.experiment.experiment import Experiment
from sa_gui.models.document import Document
from sa_gui.models.presentation import get_presentation
from sa_gui.views.settings.form import SettingsForm
from sa_gui.views.settings.rule_editor import RuleEditor
from sa_gui.widgets.controls import (
    create_button,
    create_check_box,
    create_label,
    format_colored,
    format_muted_text,
)
from sa_gui.widgets.icons import bind_muted_icon, set_arrow_icon
from sa_gui.widgets.layouts import hbox, vbox
from sa_gui.widgets.theme import current_theme

_BOLD_WIDTH_RATIO = 1.15
# The header width, in unscaled pixels, that the buttons and margins take.
_EXPANDED_CONTROLS_WIDTH = 130
_COLLAPSED_CONTROLS_WIDTH = 70


class MethodCard(QFrame):
    expansion_toggled = Signal()

    def __init__(self, document: Document, index: int) -> None:
        super().__init__()
        self._document = document
        self._index = index
        self._name = self._summary = ""
        self.setProperty("role", "card")
        self.setProperty("methodIndex", index)

        self.visibility_check_box = create_check_box(N_("Show this method in the plots"))
        self.visibility_check_box.clicked.connect(
            lambda checked: document.set_value(("method", index, "hidden"), not checked)
        )
        self.title_label = create_label(rich_text=True)
        self.title_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.duplicate_button = create_button("", N_("Duplicate this method"))
        bind_muted_icon(self.duplicate_button, "duplicate")
        self.remove_button = create_button("", N_("Remove this method"))
        bind_muted_icon(self.remove_button, "remove")
        self.expand_button = create_button("", N_("Show or hide this method's settings"), "link")
        self.expand_button.clicked.connect(self.expansion_toggled)
        self.form = SettingsForm(document)

        buttons = self.duplicate_button, self.remove_button, self.expand_button
        header = hbox(self.visibility_check_box, 5, (self.title_label, 1), *buttons, spacing=0)
        vbox(header, self.form, parent=self, margins=(6, 4, 6, 4), spacing=2)

    def set_experiment(self, experiment: Experiment, is_expanded: bool) -> None:
        method = experiment.methods[self._index]
        self.visibility_check_box.setChecked(not method.hidden)
        set_arrow_icon(self.expand_button, points_up=is_expanded)
        self.form.setVisible(is_expanded)
        allows_multiple_methods = get_presentation(experiment.problem).allows_multiple_methods
        self.duplicate_button.setVisible(is_expanded and allows_multiple_methods)
        self.remove_button.setVisible(is_expanded and len(experiment.methods) > 1)
        self.visibility_check_box.setVisible(method.hidden or allows_multiple_methods)
        if is_expanded:
            self.form.set_fields(
                list(map(self._add_edit_rule_choice, build_method_fields(experiment, self._index)))
            )
        self._name = experiment.method_labels[self._index]
        self._summary = (
            "" if is_expanded else ", ".join(summarize_method_settings(experiment, self._index))
        )
        self._update_title()

    def _add_edit_rule_choice(self, field: FormField) -> FormField:
        problem = self._document.experiment.plans[self._index].problem
        if field.path[2:] != ("rule",) or not get_presentation(problem).allows_rule_editing:
            return field
        edit_choice = FieldChoice(_("Edit this rule…"), self._edit_rule, False)
        return replace(field, choices=(*field.choices, edit_choice))

    def _edit_rule(self) -> None:
        self._document.apply_changes(
            build_custom_rule_changes(self._document.experiment, self._index)
        )
        for row in self.form.rows.values():
            if isinstance(row.editor, RuleEditor):
                row.editor.begin_editing()

    def _update_title(self) -> None:
        metrics = self.fontMetrics()
        elide_mode = Qt.TextElideMode.ElideRight
        is_expanded = self.form.isVisibleTo(self)
        controls_width = _EXPANDED_CONTROLS_WIDTH if is_expanded else _COLLAPSED_CONTROLS_WIDTH
        available_width = self.width() - round(current_theme.scale_factor * controls_width)
        name = metrics.elidedText(self._name, elide_mode, int(available_width / _BOLD_WIDTH_RATIO))
        name_width = int(_BOLD_WIDTH_RATIO * metrics.horizontalAdvance(name + "  "))
        summary = metrics.elidedText(self._summary, elide_mode, available_width - name_width)
        color = current_theme.get_method_color(self._index)
        self.title_label.setText(
            f"{format_colored(name, color)}&nbsp; {format_muted_text(summary)}"
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_title()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.position().y() <= self.title_label.geometry().bottom() + 4:
            self.expansion_toggled.emit()
