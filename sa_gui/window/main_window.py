"""The main window, which owns the document, the playback controller and the top-level widgets."""

from functools import partial

from PySide6.QtCore import QByteArray, QSize, Qt, QThread, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QApplication, QMainWindow

from sa_core.common.i18n import N_, _, get_language
from sa_core.experiment.preset_catalog import DEFAULT_PRESET, get_preset_path
from sa_core.experiment.storage import load
from sa_gui.background_jobs import TaskRunner
from sa_gui.controllers.open_controller import OpenController
from sa_gui.controllers.save_controller import SaveController
from sa_gui.models import preferences
from sa_gui.models.document import Document
from sa_gui.models.document_state import DocumentState
from sa_gui.models.playback import PlaybackController
from sa_gui.widgets import theme
from sa_gui.widgets.bindings import bind, reapply_bindings
from sa_gui.widgets.controls import (
    commit_pending_input,
    create_action,
    create_label,
    iter_menu_actions,
)
from sa_gui.window.appearance import AppearanceManager
from sa_gui.window.keyboard import ShortcutOverrideFilter, update_tab_order
from sa_gui.window.menus import MainMenuBar
from sa_gui.window.playback_bar import PlaybackBar
from sa_gui.window.precompiler import Precompiler
from sa_gui.window.workspace import Workspace

_APPEARANCE_RETRY_MS = 200


class MainWindow(QMainWindow):
    closed = Signal()  # emitted after the threads have stopped

    def __init__(self) -> None:
        super().__init__()
        self.appearance = AppearanceManager(self)
        self.appearance.apply_preferences()
        self.appearance.appearance_changed.connect(
            self._apply_appearance, Qt.ConnectionType.QueuedConnection
        )
        experiment = load(get_preset_path(DEFAULT_PRESET))
        self.document = Document(experiment, self)
        self.playback = PlaybackController(experiment, self)
        self.playback.seek(0)  # the worker compiles the kernels while the widgets are built
        self.save_controller = SaveController(self.document, self)
        self.open_controller = OpenController(self.document, self.save_controller, self)
        self.document.experiment_opened.connect(self.playback.open_experiment)
        self.document.experiment_edited.connect(self.playback.update_experiment)
        self.document.state_changed.connect(self._update_document_status)
        self.document.rejected_edits_changed.connect(self._update_document_status)
        self.open_controller.notification_posted.connect(self._show_notification)
        # A label is used because opening a menu clears `QStatusBar.showMessage` text.
        self._notification_label = create_label(role="error", word_wrap=True)
        self.statusBar().addPermanentWidget(self._notification_label, 1)
        self.precompiler = Precompiler(self, self.playback)
        self._shortcut_filter = ShortcutOverrideFilter(self)
        self.setAcceptDrops(True)
        self.setAnimated(False)
        self.resize(QSize(1400, 860).boundedTo(self.screen().availableSize() - QSize(16, 48)))
        self.restoreGeometry(preferences.get_preference("geometry", QByteArray()))
        # True if presentation mode, rather than the user, made the window full screen.
        self._is_presentation_full_screen = False
        self._create_widgets()
        self.document.open_state(
            DocumentState(
                experiment, get_preset_path(DEFAULT_PRESET), experiment, is_start_page=True
            )
        )

    def _create_widgets(self) -> None:
        self.workspace = Workspace(self.document, self.playback)
        banner, open_controller = self.workspace.lesson_banner, self.open_controller
        banner.lesson_requested.connect(open_controller.navigate_to_page)
        banner.start_page_selector.preset_requested.connect(open_controller.open_start_page)
        banner.start_screen_button.clicked.connect(lambda: open_controller.open_start_page())
        self.playback_bar = PlaybackBar(self.playback, self.document, self)
        self.menu_bar = MainMenuBar(
            self.document,
            self.open_controller,
            self.save_controller,
            self.workspace,
            self.playback_bar,
            self.appearance,
        )
        self.setCentralWidget(self.workspace)
        self.addToolBar(self.playback_bar)
        self.setMenuBar(self.menu_bar)
        exit_action = create_action(
            self.playback_bar, N_("Exit"), "", self.appearance.toggle_presentation_mode
        )
        bind(exit_action.setToolTip, N_("Exit presentation mode (Esc)"))
        tab_action = self.playback_bar.addWidget(self.workspace.tab_panel.tab_combo)
        self.playback_bar.addAction(exit_action)
        for action in (tab_action, exit_action):
            bind(action.setVisible, lambda: self.appearance.is_presenting)
        # Shortcuts stay active while the menu bar is hidden.
        self.addActions(
            [action for action in iter_menu_actions(self.menu_bar) if action.shortcuts()]
        )
        theme.apply_style_sheet()
        self.workspace.splitter_layout.reset_focus()

    def _apply_appearance(self) -> None:
        """Retranslate and restyle the existing widgets."""
        # Dialogs have no bindings, and a nested event loop may be waiting for an edit.
        if QApplication.activeModalWidget() or QThread.currentThread().loopLevel() > 1:
            QTimer.singleShot(_APPEARANCE_RETRY_MS, self, self._apply_appearance)
            return
        commit_pending_input()
        is_mode_change = theme.current_theme.is_presenting != self.appearance.is_presenting
        if is_mode_change:
            self.workspace.splitter_layout.save_splitter_state()
        previous_language = get_language()
        self.appearance.apply_preferences()
        theme.apply_style_sheet()
        if get_language() != previous_language:
            self.document.retranslate()
            self.playback.retranslate()
        if is_mode_change:
            self._set_presentation_mode(self.appearance.is_presenting)
        reapply_bindings(self)
        if is_mode_change:  # after the bindings, which set the widgets' minimum sizes
            self.workspace.splitter_layout.restore_splitter_state()
            self.workspace.splitter_layout.update_layout()
        self.document.state_changed.emit()

    def _set_presentation_mode(self, is_presenting: bool) -> None:
        """Enter or leave presentation mode: full screen, without the menu bar and sidebar."""
        self.workspace.settings_scroll_area.setVisible(not is_presenting)
        self.menu_bar.settings_panel_action.setChecked(not is_presenting)
        self.menu_bar.setVisible(not is_presenting)
        self.workspace.splitter_layout.reset_focus()
        if is_presenting != self.isFullScreen() and (
            is_presenting or self._is_presentation_full_screen
        ):
            self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)
            self._is_presentation_full_screen = is_presenting

    def _update_document_status(self) -> None:
        document = self.document
        name = document.save_path.name if document.save_path else document.experiment.title
        self.setWindowTitle(
            (name or _("Untitled experiment")).replace("[*]", "[*][*]") + "[*] — SA Lab"
        )
        self.setWindowModified(document.is_modified)
        self._show_notification("")

    def _show_notification(self, message: str) -> None:
        if self.open_controller.autosave.has_write_error:
            message = _(
                'Autosave cannot write to "{directory}". A crash would lose changes; save often.'
            )
            message = message.format(directory=self.open_controller.autosave.directory)
        self._notification_label.setText(message)
        self.statusBar().setVisible(bool(message))

    def focusNextPrevChild(self, forward: bool) -> bool:
        update_tab_order(self)
        return super().focusNextPrevChild(forward)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            splitter_layout = self.workspace.splitter_layout
            if (
                splitter_layout.default_focus_widget.hasFocus()
                and self.document.view.maximized_plot_index is not None
            ):
                splitter_layout.toggle_maximized(None)
            elif splitter_layout.default_focus_widget.hasFocus() and self.appearance.is_presenting:
                self.appearance.toggle_presentation_mode()
            splitter_layout.reset_focus()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()[:1]))

    def dropEvent(self, event: QDropEvent) -> None:
        path = event.mimeData().urls()[0].toLocalFile()
        # Deferred, so that a dialog does not block the drag source application.
        QTimer.singleShot(0, self, partial(self.open_controller.open_source, path))

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self.save_controller.confirm_quit())
        if event.isAccepted():
            self.open_controller.autosave.close()
            if not self._is_presentation_full_screen:
                preferences.set_preferences({"geometry": self.saveGeometry()})
            self.workspace.splitter_layout.save_splitter_state()
            self.hide()  # joining the worker blocks until its current step ends
            self.stop_threads()
            self.closed.emit()

    def stop_threads(self) -> None:
        self.open_controller.autosave.wait_for_pending_write()
        self.precompiler.idle_timer.stop()
        for task_runner in self.findChildren(TaskRunner):
            task_runner.close()
        self.playback.close()
