"""The menu bar."""

from functools import partial

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QWidget
from shiboken6 import delete

from sa_core.common.i18n import LANGUAGES, N_, _
from sa_core.experiment.view_settings import TabName
from sa_gui.controllers.export_menu import ExportMenu
from sa_gui.controllers.lesson_controller import LessonController
from sa_gui.controllers.open_controller import OpenController
from sa_gui.controllers.save_controller import SaveController
from sa_gui.dialogs.about import show_about_dialog
from sa_gui.dialogs.gallery import build_preset_labels
from sa_gui.dialogs.shortcuts import ShortcutsDialog
from sa_gui.models import preferences
from sa_gui.models.document import Document
from sa_gui.views.plots.plot_view import PlotView
from sa_gui.widgets.bindings import bind, on_appearance_change
from sa_gui.widgets.controls import create_action, create_menu, escape_mnemonics
from sa_gui.window import presenter_remote
from sa_gui.window.appearance import AppearanceManager
from sa_gui.window.playback_bar import PlaybackBar
from sa_gui.window.workspace import Workspace

_Keys = QKeySequence.StandardKey
_Role = QAction.MenuRole


class MainMenuBar(QMenuBar):
    def __init__(
        self,
        document: Document,
        open_controller: OpenController,
        save_controller: SaveController,
        workspace: Workspace,
        playback_bar: PlaybackBar,
        appearance: AppearanceManager,
    ) -> None:
        super().__init__()
        self._open_controller, self._document, self._workspace = (
            open_controller,
            document,
            workspace,
        )
        self._lesson_controller = LessonController(document, save_controller, workspace)
        self.export_menu = ExportMenu(
            workspace, [workspace.problem_view, workspace.convergence_view]
        )
        self.export_menu.context_menu_opening.connect(self._add_run_selection_actions)
        save_controller.export_requested.connect(self.export_menu.trigger_export)
        self._add_file_menu(save_controller)
        self._undo_action = create_action(self, N_("&Undo"), _Keys.Undo, document.undo)
        self._redo_action = create_action(self, N_("&Redo"), _Keys.Redo, document.redo)
        create_menu(self, N_("&Edit")).addActions([self._undo_action, self._redo_action])
        self._add_lessons_menu()
        self._add_run_menu(playback_bar)
        self._add_view_menu(appearance, workspace.settings_scroll_area)
        create_menu(self, N_("&Help")).addActions(
            [
                create_action(self, N_("&Keyboard shortcuts"), "F1", self._show_shortcuts),
                create_action(
                    self,
                    N_("&About SA Lab"),
                    "",
                    lambda: show_about_dialog(self.window()),
                    _Role.AboutRole,
                ),
            ]
        )
        document.state_changed.connect(self._update_undo_actions)
        document.rejected_edits_changed.connect(self._update_undo_actions)

    def _add_file_menu(self, save_controller: SaveController) -> None:
        open_controller = self._open_controller
        menu = create_menu(self, N_("&File"))
        menu.addAction(
            create_action(
                self,
                N_("&New…"),
                "Ctrl+N",
                lambda: self._lesson_controller.create_lesson(self._get_tab_titles()),
            )
        )
        menu.addAction(
            create_action(self, N_("&Open…"), _Keys.Open, open_controller.prompt_open_file)
        )
        menu.addAction(
            create_action(self, N_("Open &course…"), "", open_controller.prompt_open_course)
        )
        menu.addAction(
            create_action(self, N_("Open &data…"), "Ctrl+D", open_controller.prompt_open_data)
        )
        self.recent_menu = create_menu(menu, N_("Open &recent"))
        menu.aboutToShow.connect(self._populate_recent_menu)
        menu.addSeparator()
        menu.addAction(create_action(self, N_("&Save"), _Keys.Save, save_controller.save_document))
        menu.addAction(
            create_action(self, N_("Save &as…"), "Ctrl+Shift+S", save_controller.prompt_save_as)
        )
        menu.addMenu(self.export_menu)
        menu.addSeparator()
        menu.addAction(
            create_action(
                self, N_("&Quit"), "Ctrl+Q", lambda: self.window().close(), _Role.QuitRole
            )
        )

    def _populate_recent_menu(self) -> None:
        self.recent_menu.clear()
        entries = []
        for autosave_file in self._open_controller.autosave.find_orphaned_files():
            name = (
                autosave_file.source_path.name
                if autosave_file.source_path
                else _("Untitled experiment")
            )
            label_template = (
                _("Older changes: {name}")
                if autosave_file.is_stale
                else _("Unsaved changes: {name}")
            )
            entries.append(
                (
                    label_template.format(name=name),
                    partial(self._open_controller.recover_autosave, autosave_file),
                )
            )
        entries += [
            (str(path), partial(self._open_controller.open_source, path))
            for path in preferences.get_recent_files()
        ]
        self.recent_menu.addActions(
            [
                create_action(self.recent_menu, escape_mnemonics(text), "", callback)
                for text, callback in entries
            ]
        )
        self.recent_menu.setEnabled(not self.recent_menu.isEmpty())

    def _add_lessons_menu(self) -> None:
        open_controller = self._open_controller
        lessons_menu = create_menu(self, N_("&Lessons"))
        for text, shortcut, callback in (
            (N_("&Start screen"), "Alt+Home", open_controller.open_start_page),
            (N_("&Gallery…"), "Ctrl+L", open_controller.prompt_open_preset),
            (
                N_("&Edit lesson text…"),
                "Ctrl+T",
                lambda: self._lesson_controller.edit_lesson(self._get_tab_titles()),
            ),
            (
                N_("Next &quick setting"),
                "F6",
                self._workspace.lesson_banner.quick_settings.focus_next_editor,
            ),
        ):
            lessons_menu.addAction(create_action(self, text, shortcut, callback))
        lessons_menu.addSeparator()
        self._preset_menus: list[QMenu] = []
        self._populate_preset_menus(lessons_menu)
        on_appearance_change(lessons_menu, partial(self._populate_preset_menus, lessons_menu))

    def _populate_preset_menus(self, parent: QMenu) -> None:
        """Rebuild the preset submenus. Titles come from the preset files, not the catalog."""
        while self._preset_menus:
            delete(self._preset_menus.pop())
        for heading, labels in build_preset_labels().items():
            menu = create_menu(parent, heading)
            self._preset_menus.append(menu)
            for name, text in labels.items():
                open_preset = partial(self._open_controller.open_preset, name)
                menu.addAction(create_action(menu, escape_mnemonics(text), "", open_preset))

    def _get_tab_titles(self) -> dict[TabName, str]:
        return self._workspace.tab_panel.get_tab_titles(self._document.experiment)

    def _add_run_menu(self, playback_bar: PlaybackBar) -> None:
        menu = playback_bar.run_menu
        self.addMenu(menu)
        for text, shortcut, handler in (
            (N_("Play, finish, next lesson"), "PgDown", presenter_remote.advance_presentation),
            (N_("Reset, previous lesson"), "PgUp", presenter_remote.rewind_presentation),
        ):
            callback = partial(
                handler, playback_bar.playback, self._workspace.lesson_banner.navigate_relative
            )
            menu.insertAction(
                playback_bar.actions_by_name["faster"],
                create_action(self, text, shortcut, callback),
            )
        menu.addSeparator()
        show_breakpoint_bar = self._workspace.breakpoint_bar.show_and_focus
        menu.addAction(create_action(self, N_("Brea&kpoint…"), "Ctrl+B", show_breakpoint_bar))
        self.run_selector_menu = create_menu(menu, N_("Follow &another run"))
        menu.aboutToShow.connect(self._populate_run_selector_menu)

    def _populate_run_selector_menu(self) -> None:
        for submenu in self.run_selector_menu.findChildren(QMenu):
            submenu.deleteLater()
        self.run_selector_menu.clear()
        self._add_run_selection_actions(self.run_selector_menu, self._workspace.convergence_view)
        self.run_selector_menu.menuAction().setVisible(not self.run_selector_menu.isEmpty())

    def _add_run_selection_actions(self, menu: QMenu, plot: PlotView) -> None:
        workspace = self._workspace
        if plot in (workspace.problem_view, workspace.convergence_view, workspace.histogram_view):
            workspace.run_selector.populate_menu(menu, plot.snapshot)

    def _add_view_menu(self, appearance: AppearanceManager, settings_panel: QWidget) -> None:
        def toggle_settings() -> None:
            settings_panel.setVisible(settings_panel.isHidden())

        menu = create_menu(self, N_("&View"))
        presentation_action = create_action(
            self, N_("&Presentation mode"), "F5", appearance.toggle_presentation_mode
        )
        self.settings_panel_action = create_action(
            self, N_("&Settings panel"), "F9", toggle_settings
        )
        for action in (presentation_action, self.settings_panel_action):
            menu.addAction(action)
            action.setCheckable(True)
        bind(presentation_action.setChecked, lambda: appearance.is_presenting)
        self.settings_panel_action.setChecked(True)
        menu.addAction(
            create_action(
                self, N_("P&in the curves"), "P", self._workspace.convergence_view.toggle_pin
            )
        )
        for plot_index, text in enumerate(
            (N_("Maximize &first plot"), N_("M&aximize second plot"))
        ):
            toggle_maximized = partial(self._workspace.splitter_layout.toggle_maximized, plot_index)
            menu.addAction(create_action(self, text, str(plot_index + 1), toggle_maximized))
        menu.addSeparator()
        for key, title, choices in (
            ("theme", N_("&Theme"), {"light": N_("Light"), "dark": N_("Dark")}),
            ("language", "&Language / 语言", LANGUAGES),
        ):
            group = QActionGroup(self)
            for value, text in {"": N_("System default"), **choices}.items():
                action = create_action(
                    self, text, "", partial(appearance.set_preference, key, value)
                )
                group.addAction(action)
                action.setCheckable(True)
                action.setChecked(value == appearance.preference_values[key])
            create_menu(menu, title).addActions(group.actions())

    def _update_undo_actions(self) -> None:
        self._undo_action.setEnabled(self._document.can_undo)
        self._redo_action.setEnabled(bool(self._document.state.redo_stack))

    def _show_shortcuts(self) -> None:
        dialog = ShortcutsDialog(self)
        dialog.exec()
        dialog.deleteLater()
