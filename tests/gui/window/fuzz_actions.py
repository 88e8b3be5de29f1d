"""Fuzzer actions on the settings, playback and files."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QApplication,
    QFileDialog,
    QInputDialog,
    QLineEdit,
    QMenu,
    QMessageBox,
    QProgressDialog,
    QPushButton,
    QToolButton,
)

import sa_core
from sa_core.common.i18n import _
from sa_core.problems.measured.problem import MeasuredProblem
from sa_gui.views.settings.field_editors import FILE_CHOICE, ChoiceEditor, SliderEditor, TextEditor
from sa_gui.views.settings.form import SettingsForm
from sa_gui.views.settings.rule_editor import RuleEditor
from sa_gui.views.settings.step_editor import StepSizeEditor

FIELD_TEXTS = [
    "",
    "0",
    "1",
    "3",
    "40",
    "-2",
    "0.5",
    "1e-300",
    "1e300",
    "nan",
    "all",
    "1/k",
    "w^3",
    "1, 2",
    "2 x 9",
    "S.#/..T",
    "<b>",
]
RULE_TEXTS = [
    "",
    "w = w - a*sign(g)",
    "b = mu*b + g\nw = w - a*b",
    "w = w/0",
    "w = (",
    "w = w - a*g/norm(g)",
    "h = w - a*g\nw = w - a*grad(h) + a*randn()/steps",
    "w = w - a*g*(loss > 1 and not k == 2)",
    "<b>",
]
BREAKPOINT_CONDITIONS = ["", "k > 3", "distance < 1", "b > 0", "k == 2 or not w != 0", "w", "<b>"]
PLAYBACK_COMMANDS = ["play", "play", "step", "back", "+10", "+100", "reset", "end"]
CANCELED_JOB_LABELS = ["Copying rows…", "Comparing methods…"]  # these can take many seconds
ACTION_WEIGHTS = {}


def register_action(weight):
    """Return a decorator that registers an action with the relative frequency `weight`.

    Slow actions have low weights.
    """

    def store_weight(action):
        ACTION_WEIGHTS[action] = weight
        return action

    return store_weight


class EditingFuzzer:
    def __init__(self, driver, directory, rng):
        self.driver = driver
        self.window = driver.window
        self.directory = directory
        self.rng = rng
        self.choose_item = rng.choice
        self.is_function_failing = False

    def draw_random_flag(self, denominator):
        """Return True with probability 1 / `denominator`."""
        return not self.rng.randrange(denominator)

    def sample_optional_item(self, options):
        """Return a list of one random item of `options`, or an empty list if there are none."""
        return [self.choose_item(options)] if options else []

    def trigger_translated_action(self, text):
        """Trigger the action whose untranslated text is `text`."""
        next(
            action for action in self.window.findChildren(QAction) if action.text() == _(text)
        ).trigger()

    def click_random_control(self, *controls):
        for control in self.sample_optional_item(
            [candidate for candidate in controls if candidate.isVisible()]
        ):
            self.driver.click_widget(control)

    def find_editors(self, editor_type):
        """Return the editors of `editor_type` in the sidebar and the lesson's quick settings."""
        forms = [
            form for form in self.driver.workspace.findChildren(SettingsForm) if form.isVisible()
        ]
        rows = [row for form in forms for row in form.rows.values()]
        return [row.editor for row in rows if isinstance(row.editor, editor_type)]

    @property
    def is_sidebar_visible(self):
        return self.driver.workspace.sidebar.isVisible()

    @property
    def is_function_problem(self):
        return self.driver.experiment.plans[0].calls_python

    def pause_playback(self):
        if self.window.playback.is_running:
            self.window.playback_bar.actions_by_name["play"].trigger()
        self.driver.wait_until_idle()

    def answer_modal_dialog(self):
        """Dismiss a message box, answer a file dialog, or cancel a slow job."""
        match dialog := QApplication.activeModalWidget():
            case QFileDialog() if dialog.acceptMode() == QFileDialog.AcceptMode.AcceptSave:
                path = self.directory / "exported.txt"
                path.unlink(missing_ok=True)
                dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
                dialog.accept()
            case QProgressDialog() if dialog.labelText() in map(_, CANCELED_JOB_LABELS):
                self.driver.click_widget(dialog.findChild(QPushButton))
            case QMessageBox():
                print("message:", dialog.text())
                dialog.reject()
            case QFileDialog() | QInputDialog():
                dialog.reject()

    @register_action(90)
    def trigger_playback_commands(self):
        for command in self.rng.choices(PLAYBACK_COMMANDS, k=self.choose_item([1, 1, 2, 3])):
            self.window.playback_bar.actions_by_name[command].trigger()

    @register_action(120)
    def move_playback_slider(self):
        slider = self.choose_item(
            [self.window.playback_bar.speed_slider, self.window.playback_bar.timeline_slider]
        )
        slider.setValue(self.rng.randint(0, slider.maximum()))

    @register_action(40)
    def type_field_text(self):
        for editor in self.sample_optional_item(self.find_editors(TextEditor)):
            if not editor.isVisible():
                self.driver.reveal_form_row(*editor.form_field.path)
            editor.text_input.setFocus()
            editor.text_input.selectAll()
            self.driver.qtbot.keyClick(editor.text_input, Qt.Key.Key_Delete)
            self.driver.qtbot.keyClicks(editor.text_input, self.choose_item(FIELD_TEXTS))
            self.driver.qtbot.keyClick(editor.text_input, Qt.Key.Key_Return)

    @register_action(20)
    def move_setting_slider(self):
        for editor in self.sample_optional_item(self.find_editors(SliderEditor)):
            editor.slider.setValue(self.rng.randint(0, 200))

    @register_action(14)
    def select_setting_option(self):
        for editor in self.sample_optional_item(self.find_editors(ChoiceEditor)):
            choice = self.choose_item(editor.form_field.choices)
            if choice.value != FILE_CHOICE and not choice.disabled_reason:
                editor.combo_box.setCurrentText(choice.label)
                editor.combo_box.activated.emit(editor.combo_box.currentIndex())

    @register_action(4)
    def edit_custom_rule(self):
        if not self.is_sidebar_visible:
            return
        for choice in self.sample_optional_item(
            [
                candidate
                for candidate in self.find_editors(ChoiceEditor)
                if "rule" in candidate.form_field.path
            ]
        ):
            if choice.combo_box.findText(_("Edit this rule…")) >= 0:
                self.driver.select_option(_("Edit this rule…"), *choice.form_field.path)
        for editor in self.sample_optional_item(self.find_editors(RuleEditor)):
            self.driver.type_rule(
                self.choose_item(RULE_TEXTS),
                *editor.form_field.path,
                commit=self.draw_random_flag(2),
            )
            if self.draw_random_flag(2):
                self.click_random_control(editor.declare_constant_button)

    @register_action(5)
    def select_schedule_template(self):
        for editor in self.sample_optional_item(
            [candidate for candidate in self.find_editors(StepSizeEditor) if candidate.isVisible()]
        ):
            self.driver.click_widget(editor.text_input.findChild(QToolButton))
            self.driver.click_menu_item(
                editor.schedule_menu, self.choose_item(editor.schedule_menu.actions()).text()
            )

    @register_action(10)
    def toggle_step_sliders(self):
        editors = self.find_editors(StepSizeEditor)
        self.click_random_control(*(editor.parameters_button for editor in editors))

    @register_action(8)
    def edit_breakpoint(self):
        self.trigger_translated_action("Brea&kpoint…")
        breakpoint_bar = self.driver.workspace.breakpoint_bar
        condition = self.choose_item(BREAKPOINT_CONDITIONS)
        self.driver.qtbot.keyClick(breakpoint_bar.condition_input, Qt.Key.Key_Delete)
        self.driver.qtbot.keyClicks(breakpoint_bar.condition_input, condition)
        self.driver.qtbot.keyClick(breakpoint_bar.condition_input, Qt.Key.Key_Return)
        if not condition:
            self.driver.click_widget(breakpoint_bar.remove_button)

    @register_action(8)
    def follow_random_run(self):
        experiment = self.driver.experiment
        if (
            self.is_sidebar_visible
            and experiment.runs == 1
            and not isinstance(experiment.problem, MeasuredProblem)
        ):
            self.driver.type_text("3", "runs")
        self.window.playback_bar.run_menu.aboutToShow.emit()
        menu = self.window.menu_bar.run_selector_menu
        while menu and menu.actions():
            action = self.choose_item(menu.actions())
            if not (menu := QMenu.menuInAction(action)):
                action.trigger()

    @register_action(20)
    def edit_method_list(self):
        sidebar = self.driver.workspace.sidebar
        card = self.choose_item(sidebar.method_cards)
        self.click_random_control(
            sidebar.add_method_button,
            card.visibility_check_box,
            card.expand_button,
            card.remove_button,
            card.duplicate_button,
        )

    @register_action(20)
    def undo_or_redo(self):
        self.trigger_translated_action(self.choose_item(["&Undo", "&Undo", "&Redo"]))

    @register_action(6)
    def open_random_preset(self):
        self.window.open_controller.open_source(self.choose_item(list(sa_core.presets())))

    @register_action(6)
    def start_sweep_or_submit_measurement(self):
        workspace = self.driver.workspace
        if isinstance(self.driver.experiment.problem, MeasuredProblem):
            self.driver.select_tab(workspace.tab_panel.views["measure"])
            workspace.tab_panel.views["measure"].response_input.setText("0.3")
            self.click_random_control(workspace.tab_panel.views["measure"].submit_button)
        else:
            self.driver.select_tab(workspace.sweep_panel)
            self.click_random_control(workspace.sweep_panel.start_button)

    @register_action(3)
    def save_and_reopen_file(self):
        """Save to one of three files, which together form a course, and reopen that file."""
        if self.is_function_problem:  # cannot be saved
            return
        saved_experiment = self.window.document.experiment_with_view
        path = self.directory / f"{self.choose_item('123')}.toml"
        sa_core.save(saved_experiment, path)
        self.window.open_controller.open_source(path)
        assert self.driver.experiment == saved_experiment
        assert self.window.save_controller.save_document()
        assert sa_core.load(path).with_presentation(view=saved_experiment.view) == saved_experiment

    @register_action(8)
    def cancel_close_prompt(self):
        if self.window.document.is_modified:
            self.driver.question_response = QMessageBox.StandardButton.Cancel
            assert not self.window.close()
            self.driver.question_response = QMessageBox.StandardButton.Discard

    @register_action(5)
    def pause_and_verify_snapshot(self):
        self.is_function_failing = False
        self.pause_playback()
        if self.window.playback.evaluation_error:
            self.driver.click_widget(self.driver.workspace.evaluation_error_banner.retry_button)
            self.driver.wait_until_idle()
            assert not self.window.playback.evaluation_error
        assert self.driver.assert_matches_fresh_run().k == self.window.playback.target_step
