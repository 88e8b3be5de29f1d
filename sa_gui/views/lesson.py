"""The banner above the plots: lesson text, quick settings and course navigation."""

import math

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QSizePolicy

from sa_core.common.i18n import N_, _
from sa_core.experiment.course import list_lesson_files
from sa_core.experiment.lesson_parser import LessonSection, parse_lesson_sections
from sa_core.experiment.preset_catalog import PRESET_DIRECTORY
from sa_gui.models.document import Document
from sa_gui.views.markdown_view import MarkdownView
from sa_gui.views.settings.quick_settings import QuickSettingsForm
from sa_gui.views.start_page_selector import StartPageSelector
from sa_gui.widgets.bindings import bind
from sa_gui.widgets.controls import create_button, create_label, set_scroll_area_height
from sa_gui.widgets.layouts import hbox, vbox
from sa_gui.widgets.theme import current_theme

_EXPANDED_LINE_COUNT = 8
_COLLAPSED_LINE_COUNT = 3.5  # three lines, which are taller if they contain formulas


def _select_prompts(sections: list[LessonSection]) -> list[LessonSection]:
    """Return the first question and the first task of `sections`, in their original order."""
    first_section_by_kind: dict[str, LessonSection] = {}
    for section in sections:
        if section.kind in ("question", "try"):
            first_section_by_kind.setdefault(section.kind, section)
    return list(first_section_by_kind.values())


class LessonBanner(QFrame):
    lesson_requested = Signal(object)  # the path of a file or a preset

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.setProperty("role", "lesson")
        self.start_page_selector = StartPageSelector()
        self.start_screen_button = create_button(
            N_("‹ Start screen"),
            N_("Return to Incremental mean, Robbins-Monro and SGD / MBGD / BGD"),
            "link",
        )
        self._has_answers = False
        self.title_label = create_label(role="heading")
        self.position_label = create_label(role="note")
        self.title_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.text_view = MarkdownView(N_("Lesson text"))
        self.quick_settings = QuickSettingsForm(document)
        self.text_view.document().documentLayout().documentSizeChanged.connect(
            self._update_text_height
        )
        self.start_button = create_button(
            N_("Start the course ›"), N_("Open the first lesson"), "link"
        )
        self.previous_button = create_button(
            N_("‹ Previous"), N_("Open the previous lesson"), "link"
        )
        self.next_button = create_button(N_("Next ›"), N_("Open the next lesson"), "link")
        self.collapse_button = create_button("", N_("Show or hide this text"), "link")
        self.collapse_button.setCheckable(True)
        bind(self.collapse_button.setChecked, lambda: current_theme.is_presenting)
        self.collapse_button.toggled.connect(self._sync_with_document)
        for button, offset in (
            (self.start_button, 1),
            (self.previous_button, -1),
            (self.next_button, 1),
        ):
            button.clicked.connect(
                lambda _checked=False, offset=offset: self.navigate_relative(offset)
            )
        header_widgets = (
            self.collapse_button,
            self.previous_button,
            self.position_label,
            self.next_button,
            self.start_button,
        )
        body = hbox((self.text_view, 1), None, self.quick_settings, spacing=16)
        for widget in (self.text_view, self.quick_settings):
            body.setAlignment(widget, Qt.AlignmentFlag.AlignTop)
        header = hbox(
            self.start_page_selector,
            self.start_screen_button,
            (self.title_label, 1),
            *header_widgets,
            spacing=12,
        )
        vbox(header, body, parent=self, margins=(12, 2, 8, 3), spacing=0)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        document.state_changed.connect(self._sync_with_document)
        document.experiment_opened.connect(self._clear_text)

    def navigate_relative(self, offset: int) -> None:
        """Request the page `offset` pages from the current one, if it exists.

        The start screen counts as page 0 of the built-in course.
        """
        document = self._document
        if document.state.is_start_page:
            pages = list_lesson_files(PRESET_DIRECTORY)
        elif document.lesson_number:
            pages = document.course.pages
        else:
            return
        page_number = document.lesson_number + offset
        if 1 <= page_number <= len(pages):
            self.lesson_requested.emit(pages[page_number - 1])

    def _clear_text(self) -> None:
        self.text_view.set_sections([])

    def _sync_with_document(self) -> None:
        document = self._document
        is_collapsed = self.collapse_button.isChecked()
        experiment = document.experiment
        # A start page shows its text and quick settings only if the user has edited them.
        start_preset = document.state.original_preset if document.state.is_start_page else None
        has_preset_text = start_preset and experiment.description == start_preset.description
        sections = [] if has_preset_text else parse_lesson_sections(experiment.description)
        collapsed_sections = _select_prompts(sections) if current_theme.is_presenting else []
        visible_sections = collapsed_sections if is_collapsed else sections
        self._has_answers = any(section.kind == "answer" for section in visible_sections)
        self.text_view.set_sections(visible_sections)
        reserves_height = document.lesson_number and (
            current_theme.is_presenting or not is_collapsed
        )
        self.text_view.setVisible(bool(visible_sections or reserves_height))
        self.collapse_button.setText(_("Show the text") if is_collapsed else _("Hide the text"))
        self.collapse_button.setAccessibleName(self.collapse_button.text())
        self.collapse_button.setVisible(sections != collapsed_sections)
        self.quick_settings.sync_with_document()
        if start_preset and experiment.view.at_hand == start_preset.view.at_hand:
            self.quick_settings.hide()
        self._update_header()
        self._update_text_height()

    def _update_header(self) -> None:
        document = self._document
        page_number = document.lesson_number
        page_count = len(document.course.pages)
        title = document.experiment.title
        if page_number and document.preset_name:
            title = _("Lesson {number}: {title}").format(number=page_number, title=title)
        state = document.state
        if not state.is_start_page:
            title = title or (document.source_path.stem if document.source_path else "")
        elif state.original_preset and title == state.original_preset.title:
            title = ""  # the selected segment states it
        self.title_label.setText(title)
        self.start_page_selector.setVisible(state.is_start_page)
        self.start_page_selector.set_selected_preset(
            state.preset if state.has_source_kind else None
        )
        self.start_screen_button.setVisible(not state.is_start_page)
        self.position_label.setText(f"{page_number} / {page_count}")
        self.start_button.setVisible(state.is_start_page)
        for widget in (self.previous_button, self.position_label, self.next_button):
            widget.setVisible(page_number > 0)
        self.previous_button.setEnabled(page_number > 1)
        self.next_button.setEnabled(page_number < page_count)

    def _update_text_height(self) -> None:
        """Use a fixed height if a page change or an expanded answer would move the plots."""
        is_collapsed = self.collapse_button.isChecked()
        line_count = _COLLAPSED_LINE_COUNT if is_collapsed else _EXPANDED_LINE_COUNT
        max_height = round(line_count * self.fontMetrics().lineSpacing()) + 6
        text_height = math.ceil(self.text_view.document().size().height())
        is_fixed = self._document.lesson_number or self._has_answers
        height = max_height if is_fixed else min(text_height, max_height)
        set_scroll_area_height(self.text_view, height)
