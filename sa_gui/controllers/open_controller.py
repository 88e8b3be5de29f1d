"""Opening of experiments, courses, data files and autosave files."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from sa_core.common.errors import InputError
from sa_core.common.i18n import _
from sa_core.data.parse_candidates import AmbiguousTableError, ParseCandidate
from sa_core.data.workbook import WORKBOOK_SUFFIXES
from sa_core.experiment.course import list_lesson_files
from sa_core.experiment.editing.ambiguous_rules import load_for_editing
from sa_core.experiment.editing.overrides import parse_overrides
from sa_core.experiment.editing.table_preview import build_candidate_previews, read_data_config
from sa_core.experiment.experiment import Experiment
from sa_core.experiment.preset_catalog import (
    DEFAULT_PRESET,
    PRESET_DIRECTORY,
    get_preset_path,
    presets,
)
from sa_core.experiment.storage import resolve_experiment_path
from sa_gui.controllers.autosave import AutosaveFile, AutosaveManager
from sa_gui.controllers.save_controller import SaveController
from sa_gui.dialogs.data_import import DataImportDialog, prompt_parse_candidate
from sa_gui.dialogs.gallery import GalleryDialog
from sa_gui.dialogs.message_boxes import prompt_choice, show_warning
from sa_gui.models import preferences
from sa_gui.models.document import Document, precompute_caches
from sa_gui.models.document_state import DocumentState, compute_content_hash
from sa_gui.models.edits import EditResult, apply_texts
from sa_gui.models.progress_dialog import run_with_progress_dialog
from sa_gui.widgets.controls import commit_pending_input
from sa_gui.widgets.file_dialog import choose_file

_DATA_SUFFIXES = f"csv tsv txt tab dat {WORKBOOK_SUFFIXES}"

# Document.open_state or Document.switch_page.
type _StateActivator = Callable[[DocumentState], None]


class OpenController(QObject):
    """Opens sources into the document. On failure, warns and keeps the current experiment."""

    notification_posted = Signal(str)  # non-modal message for the status bar

    def __init__(
        self, document: Document, save_controller: SaveController, window: QWidget
    ) -> None:
        super().__init__(window)
        self._document, self._save_controller, self._window = document, save_controller, window
        self.autosave = AutosaveManager(document)
        self._last_start_preset = DEFAULT_PRESET
        document.data_import_requested.connect(self._on_data_import_requested)

    def open_source(self, source: str | Path) -> None:
        """Open an experiment file, a preset name, a data file or a course directory."""
        if os.path.isdir(source) and source not in presets():
            self._open_course(Path(source).absolute())
        elif Path(source).suffix.lower()[1:] in _DATA_SUFFIXES.split():
            self._import_data_file(Path(source))
        elif page := self._find_page(source):
            self._open_page(page)
        elif self._save_controller.confirm_replace_document():
            self._open_experiment(source, self._document.open_state)

    def navigate_to_page(self, page: Path) -> None:
        """Activate `page` and restore its unsaved edits, without prompting or saving a page."""
        commit_pending_input()
        document = self._document
        state = document.course.find_state(page)
        if document.state.is_start_page:
            self._open_preset_course(page)
        if not (document.lesson_number or document.state.is_start_page):
            self.open_source(page)
        elif state and (state.has_user_data or not state.is_changed_on_disk):
            document.switch_page(state)
        else:
            if state:
                document.course.inactive_states.remove(state)
            self._open_experiment(page, document.switch_page)

    def open_start_page(self, preset_name: str | None = None) -> None:
        """Activate a page of the start screen, by default the last one shown, with its edits.

        The edits of another start page or a built-in lesson are retained. Files are closed.
        """
        commit_pending_input()
        document = self._document
        active_state = document.state
        if active_state.is_start_page and preset_name in (None, active_state.preset):
            if preset_name and active_state.original_preset and not active_state.has_source_kind:
                document.switch_problem_kind(active_state.original_preset)
            return
        is_retained = active_state.is_start_page or bool(
            active_state.preset and document.lesson_number
        )
        if not (is_retained or self._save_controller.confirm_close_files()):
            return

        def activate_state(state: DocumentState) -> None:
            state.is_start_page = True
            if is_retained:
                document.switch_page(state)
            else:
                document.close_files(state)

        self._last_start_preset = preset_name or self._last_start_preset
        path = get_preset_path(self._last_start_preset)
        if state := document.course.find_state(path, is_start_page=True):
            activate_state(state)
        else:
            self._open_experiment(path, activate_state)

    def _find_page(self, source: str | Path) -> Path | None:
        """Return the page of the open course that `source` resolves to, or None."""
        with suppress(InputError):
            path = resolve_experiment_path(source).absolute()
            if self._document.lesson_number and path in self._document.course.pages:
                return path
        return None

    def _open_page(self, page: Path) -> None:
        """Open `page` within the course, reloading it if it is active or changed on disk."""
        document = self._document
        if page != document.source_path:
            self.navigate_to_page(page)
            if page != document.source_path or not document.state.is_changed_on_disk:
                return
        if self._save_controller.confirm_reload_page():
            self._open_experiment(page, document.switch_page)

    def _open_course(self, directory: Path) -> None:
        try:
            pages = list_lesson_files(directory)
        except InputError as error:
            show_warning(self._window, error)
            return
        if self._save_controller.confirm_replace_document():
            course = self._document.course
            activate_state = self._document.open_state
            previous_pages, course.pages = course.pages, pages
            # Tolerate an invalid first page, but stop early in a directory of unrelated files.
            if not any(self._open_experiment(page, activate_state) for page in pages[:2]):
                course.pages = previous_pages
                self._document.state_changed.emit()

    def _open_experiment(self, source: str | Path, activate_state: _StateActivator) -> bool:
        """Open `source`, or its orphaned autosave if any. Return False after an `InputError`.

        An invalid page is removed from the course so that navigation can skip it.
        """
        try:
            path = resolve_experiment_path(source).absolute()
            if not self._recover_first_valid_autosave(
                self._find_autosave_files(path), activate_state
            ):
                self._open_file(path, activate_state)
        except InputError as error:
            show_warning(self._window, _("This experiment could not be opened."), error)
            pages = self._document.course.pages
            if source in pages:
                self._document.course.pages = tuple(page for page in pages if page != source)
                self._document.state_changed.emit()
            return False
        return True

    def _open_file(self, path: Path, activate_state: _StateActivator) -> None:
        # Hash before loading, so that a concurrent modification is detected later.
        content_hash = compute_content_hash(path)
        experiment, data_overrides = self._load_with_parse_prompts(path)
        if experiment:
            saved_experiment = None if data_overrides else experiment
            self._open_preset_course(path)
            activate_state(DocumentState(experiment, path, saved_experiment, content_hash))
            if self._document.save_path:
                preferences.add_recent_file(path)
            if self._has_related_autosaves():
                self._notify_orphaned_autosaves()
            if (data_file := experiment.data_file) and data_file.change_warning:
                show_warning(self._window, data_file.change_warning)

    def _open_preset_course(self, path: Path | None) -> None:
        """Use the preset directory as the course if `path` is a preset file."""
        if path and path.parent == PRESET_DIRECTORY:
            self._document.course.pages = list_lesson_files(PRESET_DIRECTORY)

    def open_preset(self, name: str) -> None:
        self.open_source(get_preset_path(name))

    def prompt_open_file(self) -> None:
        filters = {_("Experiments and data"): f"toml {_DATA_SUFFIXES}"}
        if path := choose_file(self._window, _("Open"), filters):
            self.open_source(path)

    def prompt_open_course(self) -> None:
        if directory := QFileDialog.getExistingDirectory(
            self._window, _("Open a directory as a course")
        ):
            self.open_source(directory)

    def prompt_open_data(self) -> None:
        if path := choose_file(self._window, _("Open data"), {_("Data"): _DATA_SUFFIXES}):
            self._import_data_file(path)

    def prompt_open_preset(self) -> None:
        gallery = GalleryDialog(self._window)
        if gallery.exec():
            self.open_preset(gallery.selected_preset)
        gallery.deleteLater()

    def open_at_startup(self, source: str | None, overrides: Sequence[str] = ()) -> None:
        """Open the command-line `source`, or recover the newest valid autosave if it is None.

        If `source` has an orphaned autosave file, that file is recovered instead.
        `overrides` are the arguments of --set. Without `source`, they apply to the start screen.
        """
        initial_state = self._document.state
        if source:
            self.open_source(source)
            if self._document.state is not initial_state:  # opening can fail or be canceled
                self._apply_overrides(overrides)
            return
        self._apply_overrides(overrides)
        autosave_files = self.autosave.find_orphaned_files()
        if autosave_files and (
            overrides
            or not self._recover_first_valid_autosave(autosave_files, self._document.open_state)
        ):
            self._notify_orphaned_autosaves()

    def _apply_overrides(self, overrides: Sequence[str]) -> None:
        try:
            if overrides:
                self._document.apply_changes(parse_overrides(overrides))
        except InputError as error:
            show_warning(self._window, _("The --set overrides were not applied."), error)

    def recover_autosave(self, autosave_file: AutosaveFile) -> None:
        try:
            if self._save_controller.confirm_replace_document():
                self._restore_autosave(autosave_file, self._document.open_state)
        except InputError as error:
            message = f"{_('These unsaved changes could not be opened.')}\n\n{error}"
            if prompt_choice(self._window, message, _("Keep them"), _("Delete them")) == 1:
                autosave_file.delete_files()

    def _find_autosave_files(self, path: Path) -> list[AutosaveFile]:
        """Return the orphaned autosave files with source file `path`, newest first."""
        autosave_files = self.autosave.find_orphaned_files()
        return [
            autosave_file
            for autosave_file in autosave_files
            if autosave_file.source_path and _is_same_file(autosave_file.source_path, path)
        ]

    def _has_related_autosaves(self) -> bool:
        """Return whether the active file or any page of its course has an orphaned autosave."""
        document = self._document
        paths = (
            document.course.pages
            if document.lesson_number
            else filter(None, [document.source_path])
        )
        autosave_sources = {
            os.path.realpath(autosave_file.source_path)
            for autosave_file in self.autosave.find_orphaned_files()
            if autosave_file.source_path
        }
        return bool(autosave_sources) and not autosave_sources.isdisjoint(
            map(os.path.realpath, paths)
        )

    def _recover_first_valid_autosave(
        self, autosave_files: list[AutosaveFile], activate_state: _StateActivator
    ) -> bool:
        """Recover the first valid file of `autosave_files`, and return whether one was recovered.

        Invalid and stale files are skipped and stay listed in the Open recent menu.
        """
        for autosave_file in autosave_files:
            with suppress(InputError):
                if not autosave_file.is_stale and self._restore_autosave(
                    autosave_file, activate_state
                ):
                    return True
        return False

    def _restore_autosave(
        self, autosave_file: AutosaveFile, activate_state: _StateActivator
    ) -> bool:
        """Load and activate `autosave_file`. Return False if the user cancels the load."""
        metadata = autosave_file.read_metadata()

        def load_autosave() -> EditResult:
            experiment, rejected_edits = apply_texts(
                load_for_editing(autosave_file.path), dict(metadata.field_texts)
            )
            return EditResult(precompute_caches(experiment), rejected_edits)

        result = run_with_progress_dialog(
            self._window, _("Reading…"), load_autosave, join_on_cancel=False
        )
        if not result:
            return False
        source_path = autosave_file.source_path
        is_stale = autosave_file.is_stale
        state = DocumentState(
            result.experiment,
            None if is_stale else source_path,
            content_hash=autosave_file.content_hash,
            rejected_edits=result.rejected_edits,
            unsubmitted_text=metadata.unsubmitted_text,
            is_start_page=not metadata.is_course_page,
        )
        self._open_preset_course(source_path)
        course = self._document.course
        if metadata.is_course_page and state.path and state.path not in course.pages:
            with suppress(InputError):
                course.pages = list_lesson_files(state.path.parent)
        self.autosave.adopt_orphaned_file(autosave_file, state)
        activate_state(state)
        if is_stale:
            message = _('"{name}" was modified after this autosave, so Save asks for another name.')
            message = message.format(name=source_path and source_path.name)
        else:
            message = _("SA Lab did not close properly. These are your unsaved changes.")
        if self._has_related_autosaves():
            message += " " + _("More unsaved changes are listed under File → Open recent.")
        self.notification_posted.emit(message)
        return True

    def _notify_orphaned_autosaves(self) -> None:
        self.notification_posted.emit(
            _("Unsaved changes from an earlier crash are listed under File → Open recent.")
        )

    def _load_with_parse_prompts(self, path: Path) -> tuple[Experiment | None, dict[str, Any]]:
        """Load `path`, prompting for a parse candidate while its table is ambiguous.

        Returns the experiment, or None if the user cancels, and the `problem.data` overrides.
        """
        data_overrides: dict[str, Any] = {}
        while True:
            try:
                return self._load_experiment(path, data_overrides), data_overrides
            except AmbiguousTableError as error:
                if not (data_config := read_data_config(path)):
                    raise
                if not (
                    candidate := self._prompt_parse_candidate(data_config | data_overrides, error)
                ):
                    return None, {}
                data_overrides |= candidate.overrides

    def _prompt_parse_candidate(
        self, data_config: dict[str, Any], error: AmbiguousTableError
    ) -> ParseCandidate | None:
        build_previews = partial(build_candidate_previews, data_config, error.candidates)
        previews = run_with_progress_dialog(
            self._window, _("Reading…"), build_previews, join_on_cancel=False
        )
        return prompt_parse_candidate(self._window, error.reason, previews) if previews else None

    def _load_experiment(self, path: Path, data_overrides: dict[str, Any]) -> Experiment | None:
        """Load `path` on a background thread. Return None if the user cancels."""
        return run_with_progress_dialog(
            self._window,
            _("Reading…"),
            lambda: precompute_caches(load_for_editing(path, data_overrides)),
            join_on_cancel=False,
        )

    def _on_data_import_requested(self, use_new_file: bool) -> None:
        current_experiment = self._document.experiment
        if use_new_file or not current_experiment.data_file:
            self.prompt_open_data()
        elif experiment := self._run_import_dialog(
            current_experiment.data_file.path, current_experiment
        ):
            self._document.replace_experiment(experiment)

    def _import_data_file(self, path: Path) -> None:
        if self._save_controller.confirm_replace_document() and (
            experiment := self._run_import_dialog(path, None)
        ):
            self._document.open_experiment(experiment, None, is_unsaved=True)

    def _run_import_dialog(
        self, path: Path, previous_experiment: Experiment | None
    ) -> Experiment | None:
        dialog = DataImportDialog(self._window, path, previous_experiment)
        experiment = dialog.experiment if dialog.exec() else None
        dialog.deleteLater()
        return experiment


def _is_same_file(first_path: Path, second_path: Path) -> bool:
    return Path(os.path.realpath(first_path)) == Path(os.path.realpath(second_path))
