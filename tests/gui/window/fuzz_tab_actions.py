"""Fuzzer actions on the tabs, on Python functions and on the data import dialog."""

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QSpinBox

import sa_core
from sa_gui.dialogs.data_import import DataImportDialog
from sa_gui.families.function.trials import TrialPanel
from sa_gui.views.tabs.table_menu import TableMenuButton
from tests.gui.window.fuzz_actions import register_action
from tests.gui.window.fuzz_view_actions import LEFT_BUTTON, ViewFuzzer

Key, Modifier = Qt.Key, Qt.KeyboardModifier
TABLE_KEYS = [
    *(
        (key, modifier)
        for key in (Key.Key_Up, Key.Key_Down, Key.Key_PageUp, Key.Key_PageDown)
        for modifier in (Modifier.NoModifier, Modifier.ShiftModifier)
    ),
    (Key.Key_A, Modifier.ControlModifier),
    (Key.Key_C, Modifier.ControlModifier),
]
DATA_FILE_TEXTS = [
    "rooms\trent\n2\t850\n3\t1.200\n4\t1.450\n",  # has two parse candidates
    "# logger\nt;v;y\ns;V;A\n1;2,5;1\n2;-999;0\n3;NA;1\n4;1,5;0\n5;3;1\nTotal;7;3\n\nnote\n",
    "x,y\n" + "".join(f"{index},{index % 7}\n" for index in range(300)),
    '1,"2\n3,4\n',
]
NA_VALUES_TEXTS = ["", "NA; -999", '"', "1;2;3", "<b>"]
MEASURED_PROBLEMS = [
    {"goal": "target", "target": 0.5, "range": {"x": [0, 1]}},
    {"goal": "target", "target": 0.75, "range": {"x": [0, 1]}, "yes_no": True},
    {"goal": "minimum", "range": {"x": [0, 1]}, "tolerance": 0.2},
]


class WindowFuzzer(ViewFuzzer):
    def show_tab(self, name):
        """Click the tab `name` if the tab bar has it, and return its view."""
        tabs = self.driver.workspace.tab_panel
        index, tab_bar = list(tabs.views).index(name), tabs.tabBar()
        if tab_bar.isVisible() and tabs.isTabVisible(index):
            self.driver.qtbot.mouseClick(tab_bar, LEFT_BUTTON, pos=tab_bar.tabRect(index).center())
        return tabs.views[name]

    def click_random_point(self, widget, modifier=Modifier.NoModifier):
        if widget.isVisible():
            position = self.draw_random_point(widget)
            self.driver.qtbot.mouseClick(widget, LEFT_BUTTON, modifier, position)

    def click_random_menu_item(self, menu):
        self.driver.click_menu_item(menu, self.choose_item(menu.actions()).text())

    def operate_random_control(self, container):
        """Operate one of the buttons, combo boxes and spin boxes in `container`."""
        controls = [
            control
            for control_type in (QAbstractButton, QComboBox, QSpinBox)
            for control in container.findChildren(control_type)
            if control.isVisible() and control.isEnabled()
        ]
        for control in self.sample_optional_item(controls):
            if not isinstance(control, QAbstractButton):
                keys = [Key.Key_Up, Key.Key_Down, Key.Key_Down, Key.Key_End]
                self.driver.qtbot.keyClick(control, self.choose_item(keys))
                continue
            self.driver.click_widget(control)
            if menu := QApplication.activePopupWidget():
                self.click_random_menu_item(menu)

    @register_action(60)
    def operate_iteration_table(self):
        iteration_table = self.show_tab("step").iteration_table
        table, qtbot = iteration_table.table, self.driver.qtbot
        if not table.isVisible():
            return
        viewport = table.viewport()
        position = self.draw_random_point(viewport)
        match self.rng.randrange(8):
            case 0 | 1:
                modifiers = [Modifier.NoModifier, Modifier.ShiftModifier]
                self.click_random_point(viewport, self.choose_item(modifiers))
            case 2 | 3:
                qtbot.keyClick(table, *self.choose_item(TABLE_KEYS))
            case 4:
                qtbot.mouseMove(viewport, position)
                qtbot.mousePress(viewport, LEFT_BUTTON, pos=position)
                qtbot.mouseMove(viewport, self.draw_random_point(viewport))
                qtbot.mouseRelease(viewport, LEFT_BUTTON)
            case 5:
                self.click_random_point(table.scroll_bar)
                angle = QPoint(0, self.choose_item([-12_000, -120, 30, 120]))
                wheel_state = Qt.MouseButton.NoButton, Modifier.NoModifier, Qt.ScrollPhase(0), False
                point = QPointF(position)
                event = QWheelEvent(point, point, QPoint(), angle, *wheel_state)
                QApplication.sendEvent(viewport, event)
            case 6:
                self.click_random_point(iteration_table.method_bar)
            case 7:
                table.customContextMenuRequested.emit(position)
                self.click_random_menu_item(iteration_table.context_menu)

    @register_action(50)
    def operate_tab_control(self):
        """Covers the variable selector, Compare methods, Use best, Exclude and the Log menu."""
        name = self.choose_item(["iterates", "answer", "conditions", "spread", "sweep", "measure"])
        self.operate_random_control(self.show_tab(name))

    @register_action(4)
    def export_table(self):
        view = self.show_tab(self.choose_item(["answer", "sweep"]))
        self.pause_playback()
        buttons = [button for button in view.findChildren(TableMenuButton) if button.isVisible()]
        for button in self.sample_optional_item(buttons):
            if button.isEnabled():
                self.driver.click_widget(button)
                self.click_random_menu_item(button.menu())

    @register_action(2)
    def open_measurements_with_outlier(self):
        problem = self.choose_item(MEASURED_PROBLEMS)
        rows = [[x, x + self.rng.gauss(0, 0.02)] for x in np.linspace(0, 1, 30).tolist()]
        rows[self.rng.randrange(30)][1] += 50
        if problem.get("yes_no"):
            rows = [[x, float(y > self.rng.random())] for x, y in rows]
        config = {"format": 1, "problem": {"kind": "measured", "measurements": rows, **problem}}
        self.driver.open_experiment(sa_core.Experiment.from_table(config))
        self.window.playback.seek_to_end()
        self.driver.wait_until_idle()
        panel = self.show_tab("measure")
        self.click_random_point(panel.table_view.viewport())
        self.click_random_control(panel.exclude_outliers_button, panel.exclude_button)
        for key in ("tolerance", "guess_rate", "lapse_rate"):
            path = "problem", key
            if self.is_sidebar_visible and path in self.driver.workspace.sidebar.problem_form.rows:
                self.driver.type_text(self.choose_item(["", "0.1", "0.6", "x = 1", "-1"]), *path)

    @register_action(3)
    def open_function_problem(self):
        def compute_objective(w, rng):
            if self.is_function_failing:
                raise RuntimeError("simulated failure")
            return float(np.abs(w / 4).sum()) + rng.normal()

        def compute_gradient(w, rng):
            return np.tanh(w) + compute_objective(0 * np.sign(w), rng)

        start = [3.0] * self.choose_item([1, 2, 3])
        problem, rule = self.choose_item(
            [({"objective": compute_objective}, "spsa"), ({"g": compute_gradient}, "plain")]
        )
        if self.draw_random_flag(2):
            problem["optimum"] = [0.0] * len(start)
        config = {
            "format": 1,
            "problem": {"kind": "function", **problem},
            "method": [{"rule": rule, "step": 0.1}],
            "start": start,
            "steps": 40,
        }
        self.driver.open_experiment(sa_core.Experiment.from_table(config))

    @register_action(20)
    def fail_function_or_run_trials(self):
        if not self.is_function_problem:
            return
        self.is_function_failing = self.draw_random_flag(3)
        panel = self.show_tab("conditions").findChild(TrialPanel)
        retry_button = self.driver.workspace.evaluation_error_banner.retry_button
        self.click_random_control(retry_button, panel.run_button)
        self.click_random_point(panel.outcome_label)

    @register_action(2)
    def import_data_file(self):
        def operate_dialog(dialog):
            na_values_field = dialog.format_fields.na_values_field
            for _change in range(self.rng.randrange(8)):
                if self.draw_random_flag(2):
                    self.driver.wait_until(dialog.progress_bar.isHidden)
                match self.rng.randrange(6):
                    case 0 | 1:
                        self.operate_random_control(dialog.line_picker)
                        self.click_random_point(dialog.line_picker.table.viewport())
                    case 2 | 3:
                        self.operate_random_control(dialog.candidate_selector)
                    case 4:
                        self.operate_random_control(dialog.format_fields)
                    case 5:
                        na_values_field.selectAll()
                        text = self.choose_item(NA_VALUES_TEXTS)
                        self.driver.qtbot.keyClicks(na_values_field, text)
                        na_values_field.editingFinished.emit()
            self.driver.wait_until(dialog.progress_bar.isHidden)
            self.driver.click_widget(dialog.ok_button)

        index = self.rng.randrange(len(DATA_FILE_TEXTS))
        path = self.directory / f"data{index}.csv"
        path.write_text(DATA_FILE_TEXTS[index], encoding="utf-8")
        self.driver.handle_next_dialog(DataImportDialog, operate_dialog)
        self.window.open_controller.open_source(path)
