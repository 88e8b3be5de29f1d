"""The editor for a lesson's title, text, quick settings and hidden tabs."""

from collections.abc import Mapping

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFrame,
    QGridLayout,
    QLineEdit,
    QPlainTextEdit,
    QWidget,
)

from sa_core.common.i18n import _
from sa_core.experiment.editing.quick_settings import (
    format_quick_setting_label,
    list_quick_setting_candidates,
    list_quick_settings,
)
from sa_core.experiment.experiment import Experiment
from sa_core.experiment.key_paths import format_setting_key
from sa_core.experiment.lesson_parser import parse_lesson_sections
from sa_core.experiment.view_settings import MAX_QUICK_SETTINGS, TabName
from sa_gui.dialogs.message_boxes import prompt_choice
from sa_gui.views.markdown_view import MarkdownView
from sa_gui.widgets.controls import ComboBox, create_button, create_label
from sa_gui.widgets.layouts import hbox, vbox
from sa_gui.widgets.theme import current_theme

_Button = QDialogButtonBox.StandardButton


class LessonEditor(QDialog):
    """Edits a lesson. `experiment` holds the result once accepted."""

    edited = Signal(object)  # `experiment`, after each change

    def __init__(
        self, parent: QWidget, experiment: Experiment, tab_titles: Mapping[TabName, str]
    ) -> None:
        super().__init__(parent)
        self._original_experiment = experiment
        self.setWindowTitle(_("Lesson text"))
        constraints = Experiment.model_fields["title"].metadata
        max_title_length = next(
            constraint.max_length for constraint in constraints if hasattr(constraint, "max_length")
        )
        self.title_input = QLineEdit(experiment.title, maxLength=max_title_length)
        self.title_input.setAccessibleName(_("Title"))
        self.text_input = QPlainTextEdit(experiment.description, tabChangesFocus=True)
        self.text_input.setAccessibleName(_("Text"))
        self.text_input.setStyleSheet(
            f"QPlainTextEdit {{ border: 1px solid {current_theme.border_color}; }}"
        )
        self.preview_view = MarkdownView(_("Preview"))
        self.text_input.textChanged.connect(self._update_preview)
        self.add_question_button = create_button(
            _("+ Question"), _("Add a question and its answer"), "link"
        )
        self.add_question_button.clicked.connect(self._add_question)
        self.quick_setting_combos = self._create_quick_setting_combos()
        self.tab_check_boxes = {name: QCheckBox(title) for name, title in tab_titles.items()}
        for name, check_box in self.tab_check_boxes.items():
            check_box.setChecked(name not in experiment.view.hidden_tabs)
            check_box.toggled.connect(self._disable_last_checked_tab)
        for signal in (
            self.title_input.textChanged,
            self.text_input.textChanged,
            *(combo.currentIndexChanged for combo in self.quick_setting_combos),
            *(check_box.toggled for check_box in self.tab_check_boxes.values()),
        ):
            signal.connect(self._emit_edited)
        self._create_layout()
        self._disable_last_checked_tab()
        self._update_preview()
        self.resize(QSize(70, 33) * self.fontMetrics().height())
        self.resize(self.size().boundedTo(parent.window().size() - QSize(40, 40)))

    @property
    def experiment(self) -> Experiment:
        setting_keys = dict.fromkeys(
            combo.currentData() for combo in self.quick_setting_combos if combo.currentData()
        )
        hidden_tabs = [
            name
            for name in self._original_experiment.view.hidden_tabs
            if name not in self.tab_check_boxes
        ]
        hidden_tabs += [
            name for name, check_box in self.tab_check_boxes.items() if not check_box.isChecked()
        ]
        view = self._original_experiment.view.model_copy(
            update={"at_hand": tuple(setting_keys), "hidden_tabs": tuple(hidden_tabs)}
        )
        return self._original_experiment.with_presentation(
            title=self.title_input.text().strip(),
            description=self.text_input.toPlainText(),
            view=view,
        )

    def reject(self) -> None:
        """Ask before discarding edited text, because Escape is easily pressed by accident."""
        question = _("Keep the text that you typed?")
        texts = self.title_input.text(), self.text_input.toPlainText()
        if texts == (self._original_experiment.title, self._original_experiment.description):
            super().reject()
        elif (choice_index := prompt_choice(self, question, _("Keep"), _("Discard"))) is not None:
            self.done(QDialog.DialogCode.Rejected if choice_index else QDialog.DialogCode.Accepted)

    def _emit_edited(self) -> None:
        self.edited.emit(self.experiment)

    def _create_quick_setting_combos(self) -> list[ComboBox]:
        experiment = self._original_experiment
        labels = {
            format_setting_key(experiment, setting.path): format_quick_setting_label(
                experiment, setting
            )
            for setting in list_quick_setting_candidates(experiment)
        }
        combos = [ComboBox(_("Quick settings")) for _index in range(MAX_QUICK_SETTINGS)]
        for combo in combos:
            combo.set_items({"": _("(none)"), **labels})
            combo.setMaxVisibleItems(20)
        for combo, setting in zip(combos, list_quick_settings(experiment), strict=False):
            combo.setCurrentIndex(combo.findData(format_setting_key(experiment, setting.path)))
        return combos

    def _create_layout(self) -> None:
        syntax_help = _(
            "**bold**, *italic*, - a list, $w_{k+1}$. Begin a line with Try: for a task, with "
            "Q: for a question, and with A: for its collapsible answer."
        )
        view_note = _("The current plot options and the open tab are saved too.")
        preview_frame = QFrame()
        preview_frame.setProperty("role", "lesson")
        vbox(self.preview_view, parent=preview_frame)
        editor_grid = QGridLayout()
        editor_grid.addLayout(
            hbox((create_label(_("Text"), "heading"), 1), self.add_question_button), 0, 0
        )
        editor_grid.addWidget(create_label(_("Preview"), "heading"), 0, 1)
        for column, widget in enumerate((self.text_input, preview_frame)):
            editor_grid.addWidget(widget, 1, column)
            editor_grid.setColumnStretch(column, 1)
        buttons = QDialogButtonBox(_Button.Ok | _Button.Cancel, Qt.Orientation.Horizontal)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        vbox(
            hbox(create_label(_("Title"), "heading"), self.title_input),
            (editor_grid, 1),
            create_label(syntax_help, "note", word_wrap=True),
            create_label(_("Quick settings"), "heading"),
            hbox(*((combo, 1) for combo in self.quick_setting_combos)),
            create_label(_("Visible tabs"), "heading"),
            hbox(*self.tab_check_boxes.values(), None, spacing=14),
            hbox((create_label(view_note, "note", word_wrap=True), 1), buttons),
            parent=self,
        )
        self.title_input.setFocus()
        QWidget.setTabOrder(self.title_input, self.text_input)

    def _update_preview(self) -> None:
        self.preview_view.set_sections(parse_lesson_sections(self.text_input.toPlainText()))

    def _disable_last_checked_tab(self) -> None:
        """Disable the only checked tab check box, so that at least one tab stays visible."""
        checked_boxes = [
            check_box for check_box in self.tab_check_boxes.values() if check_box.isChecked()
        ]
        for check_box in self.tab_check_boxes.values():
            check_box.setEnabled(checked_boxes != [check_box])

    def _add_question(self) -> None:
        """Append a question template at the end, so that its answer collapses no existing text."""
        cursor = self.text_input.textCursor()
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.insertText(("\n\n" if cursor.position() else "") + _("Q: ") + "\n" + _("A: "))
        cursor.movePosition(QTextCursor.MoveOperation.PreviousBlock)
        cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock)
        self.text_input.setTextCursor(cursor)
        self.text_input.setFocus()
