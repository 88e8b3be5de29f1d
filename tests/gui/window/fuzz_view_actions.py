"""Fuzzer actions on the plots, lessons and window appearance."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication, QCheckBox

from sa_gui.dialogs.export import ExportDialog
from sa_gui.dialogs.lesson_editor import LessonEditor
from tests.gui.window.fuzz_actions import EditingFuzzer, register_action

LEFT_BUTTON = Qt.MouseButton.LeftButton
MDP_PRESETS = ["cliff", "q-learning", "td-learning", "td-or-monte-carlo", "exploration"]
SURFACE_PRESETS = ["valley", "saddle", "rosenbrock"]
LESSON_LINES = [
    "",
    "Try: $w_k$",
    "Q: **why",
    "A: so",
    "- $\\frac{1$",
    "# 问",
    "|a|b|\n|-|-|",
    "```",
    "<b>",
]


class ViewFuzzer(EditingFuzzer):
    def draw_random_point(self, widget):
        return QPoint(*(self.rng.randint(1, max(extent, 1)) for extent in widget.size().toTuple()))

    def select_random_index(self, selector):
        selector.setCurrentIndex(self.rng.randrange(selector.count()))

    @register_action(4)
    def open_mdp_or_surface_preset(self):
        self.window.open_controller.open_source(self.choose_item(MDP_PRESETS + SURFACE_PRESETS))

    @register_action(60)
    def drag_on_problem_plot(self):
        """Paint, rotate or pan; 1 drag in 10 runs another action before the mouse release."""
        workspace = self.driver.workspace
        qtbot = self.driver.qtbot
        viewport = workspace.problem_view.canvas.viewport()
        if workspace.problem_view.tools["map_brush"].cell_type_combo.isVisible():
            self.select_random_index(workspace.problem_view.tools["map_brush"].cell_type_combo)
        if viewport.isVisible():
            qtbot.mousePress(viewport, LEFT_BUTTON, pos=self.draw_random_point(viewport))
            for _move in range(self.choose_item([0, 0, 1, 2])):
                qtbot.mouseMove(viewport, self.draw_random_point(viewport))
            if self.draw_random_flag(10):
                self.choose_item(
                    [self.undo_or_redo, self.trigger_presenter_action, self.toggle_panel_visibility]
                )()
            qtbot.mouseRelease(viewport, LEFT_BUTTON, pos=self.draw_random_point(viewport))

    @register_action(160)
    def hover_over_plot(self):
        plot = self.choose_item(self.driver.workspace.splitter_layout.plots)
        widget = self.choose_item([plot.canvas.viewport(), plot.legend])
        if widget.isVisible():
            self.driver.qtbot.mouseMove(widget, self.draw_random_point(widget))

    @register_action(80)
    def click_plot_button(self):
        """Click a plot button such as 3D, exact, Pin or log y."""
        workspace = self.driver.workspace
        plot = self.choose_item(workspace.splitter_layout.plots)
        self.click_random_control(
            *plot.toggle_buttons,
            plot.reset_zoom_button,
            workspace.problem_view.tools["map_brush"].discard_button,
        )

    @register_action(40)
    def toggle_random_layer(self):
        plot = self.choose_item(self.driver.workspace.splitter_layout.plots)
        if plot.isVisible():
            for layer in self.sample_optional_item(
                [option.layer for option in plot.layers_button.options]
            ):
                self.driver.toggle_layer(plot, layer)

    @register_action(30)
    def select_value_grid(self):
        if (
            grid_selector := self.driver.workspace.problem_view.tools["value_grid"].grid_selector
        ).isVisible():
            self.select_random_index(grid_selector)

    @register_action(30)
    def select_metric_or_x_unit(self):
        plot = self.driver.workspace.convergence_view
        if (selector := self.choose_item([plot.metric_combo, plot.x_unit_combo])).isVisible():
            self.select_random_index(selector)
            selector.activated.emit(selector.currentIndex())

    @register_action(30)
    def select_random_tab(self):
        tabs = self.driver.workspace.tab_panel
        if tabs.tab_combo.isVisible():
            self.select_random_index(tabs.tab_combo)
            tabs.tab_combo.activated.emit(tabs.tab_combo.currentIndex())
        for index in self.sample_optional_item(
            [i for i in range(tabs.count()) if tabs.tabBar().isVisible()]
        ):
            if tabs.isTabVisible(index):
                tabs.setCurrentIndex(index)

    @register_action(5)
    def toggle_panel_visibility(self):
        self.trigger_translated_action(
            self.choose_item(["Maximize &first plot", "M&aximize second plot", "&Settings panel"])
        )

    @register_action(30)
    def trigger_keyboard_shortcut(self):
        """Trigger a shortcut; Escape also restores both plots and exits presentation mode."""
        if self.draw_random_flag(2):
            self.driver.qtbot.keyClick(self.window, Qt.Key.Key_Escape)
        else:
            self.trigger_translated_action(
                self.choose_item(["P&in the curves", "Next &quick setting"])
            )

    @register_action(15)
    def trigger_presenter_action(self):
        self.trigger_translated_action(
            self.choose_item(["Play, finish, next lesson"] * 2 + ["Reset, previous lesson"])
        )

    @register_action(8)
    def click_lesson_banner(self):
        banner = self.driver.workspace.lesson_banner
        self.click_random_control(
            banner.collapse_button,
            banner.next_button,
            banner.previous_button,
            banner.start_button,
            banner.start_screen_button,
            *banner.start_page_selector.buttons.values(),
        )
        self.driver.qtbot.mouseClick(
            banner.text_view.viewport(), LEFT_BUTTON, pos=self.draw_random_point(banner.text_view)
        )

    @register_action(1)
    def open_saved_course(self):
        if any(self.directory.glob("*.toml")):
            self.window.open_controller.open_source(self.directory)

    @register_action(2)
    def edit_lesson(self):
        def fill_editor(editor):
            editor.text_input.appendPlainText("\n".join(self.rng.choices(LESSON_LINES, k=4)))
            self.click_random_control(editor.add_question_button, *editor.tab_check_boxes.values())
            self.select_random_index(self.choose_item(editor.quick_setting_combos))
            self.driver.qtbot.wait(self.choose_item([1, 30]))
            editor.done(self.choose_item([0, 1, 1]))

        self.driver.handle_next_dialog(LessonEditor, fill_editor)
        self.trigger_translated_action(self.choose_item(["&New…", "&Edit lesson text…"]))

    @register_action(1)
    def preview_export(self):
        def randomize_options(dialog):
            options = dialog.options_form
            for _change in range(3):
                self.select_random_index(
                    self.choose_item(
                        [options.output_type_combo, options.size_combo, options.size_combo]
                    )
                )
                self.click_random_control(*options.findChildren(QCheckBox))
                spin_box = self.choose_item(
                    [options.width_spin_box, options.height_spin_box, options.font_size_spin_box]
                )
                spin_box.setValue(self.choose_item([spin_box.minimum(), spin_box.maximum(), 12]))
                self.driver.qtbot.wait(self.choose_item([1, 50]))

        if self.driver.workspace.problem_view.snapshot:
            self.driver.handle_next_dialog(ExportDialog, randomize_options)
            self.trigger_translated_action("&Plots as PNG, SVG, PDF or GIF…")

    @register_action(2)
    def change_appearance(self):
        if self.draw_random_flag(2):
            self.trigger_translated_action("&Presentation mode")
        elif self.draw_random_flag(2):
            self.trigger_translated_action(self.choose_item(["Light", "Dark"]))
        else:
            self.window.appearance.set_preference("language", self.choose_item(["en", "zh_CN"]))
        QApplication.processEvents()  # applies the deferred appearance change
