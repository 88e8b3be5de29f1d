"""The editor widgets for each type of form field."""

import math

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QLineEdit, QPushButton, QSizePolicy, QWidget

from sa_core.common.number_format import round_significant
from sa_core.common.settings import SliderRange
from sa_core.experiment.editing.form_schema import EditorType, FormField
from sa_gui.views.settings.formula_preview import FormulaPreviewPopup
from sa_gui.widgets.bindings import bind
from sa_gui.widgets.controls import (
    ComboBox,
    Slider,
    create_check_box,
    create_label,
    escape_mnemonics,
    set_invalid_style,
)
from sa_gui.widgets.layouts import NO_MARGINS, hbox

FILE_CHOICE = {"kind": "file"}  # has no path; selecting it opens the import dialog
_TICK_COUNT = 200


class FieldEditor(QWidget):
    value_committed = Signal(object, bool)  # the new value, and whether it is part of a drag
    related_value_committed = Signal(object, object)  # another setting's path, and its new value
    text_typed = Signal(str)  # the uncommitted text
    data_import_requested = Signal(bool)  # opens the import dialog; True asks for a new file
    is_full_width = False  # if True, the editor has no label and displays its own errors

    def __init__(self, field: FormField, *widgets: QWidget) -> None:
        super().__init__()
        self.form_field = field
        self.row_layout = hbox(*widgets, parent=self, margins=NO_MARGINS)
        for widget in widgets:
            widget.setAccessibleName(field.label)
            widget.setToolTip(field.help_text)

    def set_form_field(self, field: FormField) -> None:
        self.form_field = field

    def show_rejected_text(self, field: FormField, rejected_text: str) -> None:
        """Show `rejected_text` instead of the value of `field`, if the editor accepts text."""
        self.set_form_field(field)

    def set_invalid(self, is_invalid: bool, position: int | None = None) -> None:
        """Mark the input as invalid at character `position`, or as valid.

        The default reverts to the current value; text editors keep the input for correction.
        """
        if is_invalid:
            self.set_form_field(self.form_field)


class TextEditor(FieldEditor):
    def __init__(self, field: FormField, *leading_widgets: QWidget) -> None:
        self.text_input = QLineEdit(placeholderText=field.placeholder, maxLength=2**30)
        super().__init__(field, *leading_widgets, self.text_input)
        self.text_input.textEdited.connect(self.text_typed)
        self.text_input.editingFinished.connect(self._commit_text)
        self.text_input.returnPressed.connect(self._commit_and_clear_focus)

    def set_form_field(self, field: FormField) -> None:
        is_typing = self.text_input.isModified() and field.value == self.form_field.value
        super().set_form_field(field)
        if not is_typing and self.text_input.text() != field.text:
            self.text_input.setText(field.text)
            self.text_input.setCursorPosition(0)

    def show_rejected_text(self, field: FormField, rejected_text: str) -> None:
        self.form_field = field
        if not self.text_input.isModified() and self.text_input.text() != rejected_text:
            self.text_input.setText(rejected_text)

    def set_invalid(self, is_invalid: bool, position: int | None = None) -> None:
        set_invalid_style(self.text_input, is_invalid)
        if position is not None:
            self.text_input.setSelection(position, 1)

    def _commit_text(self) -> None:
        if self.text_input.isModified():
            self.text_input.setModified(False)
            text = self.text_input.text()
            self.value_committed.emit(text if text.strip() else None, False)

    def _commit_and_clear_focus(self) -> None:
        """Commit the text and, if it is valid, return Space and the arrow keys to playback."""
        self._commit_text()
        if not self.text_input.property("invalid"):
            self.text_input.clearFocus()


class SliderEditor(TextEditor):
    def __init__(self, field: FormField, slider_range: SliderRange) -> None:
        self.slider = Slider(field.label)
        super().__init__(field, self.slider)
        self._slider_range = slider_range
        self.slider.setMaximum(_TICK_COUNT)
        self.slider.valueChanged.connect(
            lambda tick: self.value_committed.emit(self._convert_tick_to_value(tick), True)
        )
        bind(
            self.text_input.setFixedWidth,
            lambda: self.fontMetrics().horizontalAdvance("0.00025") + 14,
        )
        self.text_input.setAlignment(Qt.AlignmentFlag.AlignRight)

    def set_form_field(self, field: FormField) -> None:
        super().set_form_field(field)
        # Several ticks round to one value; resetting the handle would block keyboard stepping.
        if self._convert_tick_to_value(self.slider.value()) != field.value:
            self._slider_range = field.slider or self._slider_range
            low, high = (
                self._apply_scale(self._slider_range.low),
                self._apply_scale(self._slider_range.high),
            )
            value = min(max(field.value, self._slider_range.low), self._slider_range.high)
            self.slider.set_value_silently(
                round((self._apply_scale(value) - low) / (high - low) * _TICK_COUNT)
            )

    @property
    def _log_offset(self) -> float:
        """The offset that makes a logarithmic range positive, so that it can start at 0."""
        return 0 if self._slider_range.low > 0 else 1 - self._slider_range.low

    def _apply_scale(self, value: float) -> float:
        return math.log(value + self._log_offset) if self._slider_range.is_logarithmic else value

    def _convert_tick_to_value(self, tick: int) -> float:
        low, high = (
            self._apply_scale(self._slider_range.low),
            self._apply_scale(self._slider_range.high),
        )
        scaled_value = low + (high - low) * tick / _TICK_COUNT
        if self._slider_range.is_logarithmic:
            return round_significant(
                round_significant(math.exp(scaled_value)) - self._log_offset, 3
            )
        return round(scaled_value, 3 - math.floor(math.log10(high - low)))


class ChoiceEditor(FieldEditor):
    def __init__(self, field: FormField) -> None:
        self.combo_box = ComboBox(field.label)
        super().__init__(field, self.combo_box)
        self.combo_box.setMaxVisibleItems(20)
        self.combo_box.activated.connect(self._activate_choice)

    def set_form_field(self, field: FormField) -> None:
        super().set_form_field(field)
        self.combo_box.set_items({row: choice.label for row, choice in enumerate(field.choices)})
        model = self.combo_box.model()
        assert isinstance(model, QStandardItemModel)
        for row, choice in enumerate(field.choices):
            model.item(row).setEnabled(not choice.disabled_reason)
            model.item(row).setToolTip(choice.disabled_reason)
            if choice.is_selected:
                self.combo_box.setCurrentIndex(row)

    def _activate_choice(self, row: int) -> None:
        choice = self.form_field.choices[row]
        if choice.value == FILE_CHOICE:
            self.data_import_requested.emit(True)
        elif callable(choice.value):  # this choice is an action, not a value
            self.set_form_field(self.form_field)
            choice.value()
        elif not choice.is_selected:
            self.value_committed.emit(choice.value, False)


class BoolEditor(FieldEditor):
    def __init__(self, field: FormField) -> None:
        self.check_box = create_check_box(field.label)
        super().__init__(field, self.check_box)
        self.check_box.clicked.connect(lambda checked: self.value_committed.emit(checked, False))

    def set_form_field(self, field: FormField) -> None:
        super().set_form_field(field)
        self.check_box.setChecked(field.value)


class FormulaEditor(TextEditor):
    """A text editor that previews the parsed formula during typing."""

    def __init__(self, field: FormField) -> None:
        super().__init__(field)
        self.preview_popup = FormulaPreviewPopup(self.text_input)
        self.text_input.textEdited.connect(
            lambda text: self.preview_popup.preview_formula(text, self.form_field.formula_variables)
        )
        self.text_input.editingFinished.connect(self.preview_popup.hide)


class FileEditor(FieldEditor):
    def __init__(self, field: FormField) -> None:
        self.file_button = QPushButton()
        super().__init__(field, self.file_button)
        self.file_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.file_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.file_button.clicked.connect(lambda: self.data_import_requested.emit(False))

    def set_form_field(self, field: FormField) -> None:
        super().set_form_field(field)
        self.file_button.setText(escape_mnemonics(field.text))


class ReadOnlyEditor(FieldEditor):
    def __init__(self, field: FormField) -> None:
        self.value_label = create_label()
        super().__init__(field, self.value_label)
        self.value_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def set_form_field(self, field: FormField) -> None:
        super().set_form_field(field)
        self.value_label.setText(field.text)
        self.value_label.setAccessibleDescription(field.text)


def create_field_editor(field: FormField) -> FieldEditor:
    match field.editor_type:
        case EditorType.READ_ONLY:
            return ReadOnlyEditor(field)
        case EditorType.CHOICE:
            return ChoiceEditor(field)
        case EditorType.CHECK_BOX:
            return BoolEditor(field)
        case EditorType.FILE:
            return FileEditor(field)
        case EditorType.SLIDER:
            assert field.slider
            return SliderEditor(field, field.slider)
        case EditorType.FORMULA:
            return FormulaEditor(field)
    return TextEditor(field)
