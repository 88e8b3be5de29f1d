"""Mouse and keyboard automation of the main window."""

from collections import namedtuple

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel, QLineEdit, QMessageBox

import sa_core
from tests.builders import serialize_snapshot

TIMEOUT_MS = 120_000  # allows for JIT compilation on first use
DIALOG_POLL_INTERVAL_MS = 10

Prompt = namedtuple("Prompt", "text buttons default_button")


class WindowDriver:
    """Operates a `MainWindow` through mouse and keyboard events.

    Attributes:
        question_response: The button that `answer_question` returns.
        prompts: A `Prompt` for each call of `answer_question`.
    """

    def __init__(self, window, qtbot):
        self.window = window
        self.qtbot = qtbot
        self.question_response = QMessageBox.StandardButton.Discard
        self.prompts = []

    @property
    def workspace(self):
        return self.window.workspace

    @property
    def experiment(self):
        return self.window.document.experiment

    @property
    def question_count(self):
        return len(self.prompts)

    @property
    def autosave_path(self):
        return self.window.open_controller.autosave.files_by_state[self.window.document.state].path

    @property
    def status_message(self):
        status_bar = self.window.statusBar()
        return status_bar.findChild(QLabel).text() if status_bar.isVisible() else ""

    def wait_until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)

    def wait_until_idle(self):
        """Wait until playback is idle, repaint the window and return the displayed snapshot."""
        self.wait_until(lambda: self.window.playback.is_idle)
        self.window.repaint()
        return self.workspace.convergence_view.snapshot

    def assert_matches_fresh_run(self):
        """Assert that the displayed snapshot, once idle, equals a new run to the same step.

        Returns the displayed snapshot.
        """
        snapshot = self.wait_until_idle()
        fresh_run = sa_core.Run(self.experiment)
        fresh_run.seek(snapshot.k)
        assert serialize_snapshot(snapshot) == serialize_snapshot(
            fresh_run.snapshot().with_method_labels()
        )
        return snapshot

    def open_experiment(self, source):
        """Open `source`, an experiment or a preset name, and return the displayed snapshot."""
        experiment = sa_core.load(source) if isinstance(source, str) else source
        self.window.document.open_experiment(experiment, None)
        return self.wait_until_idle()

    def simulate_crash(self):
        """Release the autosave locks and stop the window without running its close handler."""
        for autosave_file in self.window.open_controller.autosave.files_by_state.values():
            autosave_file.lock_file.unlock()
        self.window.hide()
        self.window.stop_threads()

    def destroy_window(self):
        if self.window:
            self.window.stop_threads()
            self.window.deleteLater()
            self.window = None
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def answer_question(self, _parent, _title, text, buttons=None, default_button=None):
        """Record the prompt and return `question_response`; replaces `QMessageBox.question`."""
        self.prompts.append(Prompt(text, buttons, default_button))
        return self.question_response

    def handle_next_dialog(self, dialog_type, handler):
        """Call `handler` with the next modal `dialog_type`; reject the dialog if still open."""

        def poll_for_dialog():
            dialog = QApplication.activeModalWidget()
            if not isinstance(dialog, dialog_type):
                QTimer.singleShot(DIALOG_POLL_INTERVAL_MS, self.window, poll_for_dialog)
                return
            try:
                handler(dialog)
            finally:
                if dialog.isVisible():
                    dialog.reject()

        QTimer.singleShot(0, self.window, poll_for_dialog)

    def expect_message_box(self, button_text):
        """Click `button_text` in the next message box; return a list that receives its text."""
        messages = []

        def click_button(message_box):
            messages.append(message_box.text())
            buttons = message_box.buttons()
            next(button for button in buttons if button.text().strip("&") == button_text).click()

        self.handle_next_dialog(QMessageBox, click_button)
        return messages

    def capture_next_message(self):
        """Dismiss the next message box; return a list that receives its text."""
        messages = []
        self.handle_next_dialog(QMessageBox, lambda dialog: messages.append(dialog.text()))
        return messages

    def expect_file_dialog(self, path):
        """Select `path` in the next file dialog."""

        def enter_path(dialog):
            dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
            dialog.accept()

        self.handle_next_dialog(QFileDialog, enter_path)

    def click_widget(self, widget):
        assert widget.isVisible()
        self.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton)

    def click_menu_item(self, menu, text):
        """Click the action labeled `text` in `menu`, which must be open."""
        action = next(action for action in menu.actions() if action.text() == text)
        position = menu.actionGeometry(action).center()
        self.qtbot.mouseClick(menu, Qt.MouseButton.LeftButton, pos=position)

    def trigger_action(self, prefix):
        """Trigger the first action whose text, without mnemonics, starts with `prefix`."""
        next(
            action
            for action in self.window.findChildren(QAction)
            if action.text().replace("&", "").startswith(prefix)
        ).trigger()

    def change_appearance(self, prefix):
        """Trigger a language, theme or presentation action and wait until it is applied."""
        self.trigger_action(prefix)
        QApplication.processEvents()
        self.wait_until_idle()

    def trigger_playback_actions(self, *action_names):
        playback_bar = self.window.playback_bar
        for name in action_names:
            action = playback_bar.actions_by_name[name]
            if button := playback_bar.widgetForAction(action):
                self.click_widget(button)
            else:  # the action is only in the menu
                action.trigger()

    def set_max_speed(self):
        slider = self.window.playback_bar.speed_slider
        slider.setValue(slider.maximum())

    def set_breakpoint(self, condition):
        self.trigger_action("Breakpoint")
        condition_input = self.workspace.breakpoint_bar.condition_input
        self.qtbot.keyClick(condition_input, Qt.Key.Key_Delete)
        self.qtbot.keyClicks(condition_input, condition)
        self.qtbot.keyClick(condition_input, Qt.Key.Key_Return)

    def reveal_form_row(self, *path):
        """Expand the sidebar until the row of the setting at `path` is visible; return the row."""
        sidebar = self.workspace.sidebar
        if path[0] == "method":
            card = sidebar.method_cards[path[1]]
            if not card.form.isVisible():
                self.click_widget(card.expand_button)
            form = card.form
        else:
            form = sidebar.problem_form if path[0] == "problem" else sidebar.run_form
        editor = form.rows[path].editor
        if editor.form_field.is_advanced and not form.advanced_button.isChecked():
            self.click_widget(form.advanced_button)
        if editor.form_field.is_step_parameter and not editor.isVisible():
            self.click_widget(form.rows[path[:-1]].editor.parameters_button)
        return form.rows[path]

    def type_text(self, text, *path, commit=True):
        """Replace the text of the setting at `path`, and press Return if `commit` is true."""
        text_input = self.reveal_form_row(*path).editor.text_input
        self._clear_input(text_input)
        self.qtbot.keyClicks(text_input, text)
        if commit:
            self.qtbot.keyClick(text_input, Qt.Key.Key_Return)

    def type_rule(self, text, *path, commit=True):
        """Replace the rule at `path` (default: that of method 0) and return its editor."""
        editor = self.reveal_form_row(*path or ("method", 0, "rule", "update")).editor
        self._clear_input(editor.text_input)
        for line_index, line in enumerate(text.split("\n")):
            if line_index:
                self.qtbot.keyClick(editor.text_input, Qt.Key.Key_Return)
            self.qtbot.keyClicks(editor.text_input, line)
        if commit:
            self.qtbot.keyClick(
                editor.text_input, Qt.Key.Key_Return, Qt.KeyboardModifier.ControlModifier
            )
        return editor

    def enter_measurements(self, *responses):
        for response in responses:
            self.window.playback.seek_to_end()
            self.wait_until(lambda: self.window.playback.is_idle)
            response_input = self.workspace.tab_panel.views["measure"].response_input
            self.qtbot.keyClicks(response_input, str(response))
            self.qtbot.keyClick(response_input, Qt.Key.Key_Return)

    def select_option(self, label, *path):
        combo_box = self.reveal_form_row(*path).editor.combo_box
        combo_box.setCurrentText(label)
        assert combo_box.currentText() == label
        combo_box.activated.emit(combo_box.currentIndex())

    def select_x_unit(self, label):
        self._select_popup_item(self.workspace.convergence_view.x_unit_combo, label)

    def select_metric(self, label):
        self._select_popup_item(self.workspace.convergence_view.metric_combo, label)

    def select_tab(self, view):
        tab_panel = self.workspace.tab_panel
        views = [tab_panel.widget(index).widget() for index in range(tab_panel.count())]
        tab_panel.setCurrentIndex(views.index(view))

    def toggle_layer(self, plot, layer):
        """Open the Layers menu of `plot` and click the item for `layer`, a `LayerName`."""
        button = plot.layers_button
        label = next(option.label for option in button.options if option.layer == layer)
        self.click_widget(button)
        self.click_menu_item(button.menu(), label)

    def _clear_input(self, text_input):
        if not QApplication.activeWindow():  # on a slow machine, a progress dialog was active
            self.window.activateWindow()
            self.wait_until(self.window.isActiveWindow)
        text_input.setFocus()
        text_input.selectAll()
        self.qtbot.keyClick(text_input, Qt.Key.Key_Delete)

    def _select_popup_item(self, combo_box, label):
        self.click_widget(combo_box)
        row = combo_box.findText(label)
        assert row >= 0
        combo_box.view().setCurrentIndex(combo_box.model().index(row, 0))
        self.qtbot.keyClick(combo_box.view(), Qt.Key.Key_Return)
