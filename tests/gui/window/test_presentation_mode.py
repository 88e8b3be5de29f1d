import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from tests.gui.figures.test_views import get_inspector_text

Key = Qt.Key


@pytest.fixture
def presentation_driver(driver):
    driver.window.open_controller.open_preset("running-mean")
    press_keys(driver, Key.Key_F5)
    driver.wait_until(lambda: driver.window.isFullScreen() and driver.window.isActiveWindow())
    driver.wait_until_idle()
    return driver


def press_keys(driver, *keys):
    for key in keys:
        # No window manager reactivates the window after the progress dialog of a slow load.
        driver.window.activateWindow()
        driver.wait_until(driver.window.isActiveWindow)
        driver.qtbot.keyClick(driver.window, key)


def test_presentation_is_full_screen_and_plots_fill_60_percent_of_height(presentation_driver):
    window = presentation_driver.window
    workspace = presentation_driver.workspace
    assert window.isFullScreen()
    assert (window.menu_bar.isVisible(), workspace.settings_scroll_area.isVisible()) == (
        False,
        False,
    )
    assert workspace.step_inspector.isVisible()
    presentation_driver.wait_until(
        lambda: workspace.convergence_view.height() >= 0.6 * window.height()
    )
    press_keys(presentation_driver, Key.Key_F9)
    assert workspace.settings_scroll_area.isVisible()
    press_keys(presentation_driver, Key.Key_Escape)
    presentation_driver.wait_until(
        lambda: not window.isFullScreen() and window.menu_bar.isVisible()
    )


def test_presentation_mode_scales_and_restores_all_fonts(presentation_driver):
    def get_font_sizes():
        visible_widgets = (
            widget
            for widget in presentation_driver.window.findChildren(QWidget)
            if widget.isVisible()
        )
        return {round(widget.font().pointSizeF(), 2) for widget in visible_widgets}

    presentation_sizes = sorted(get_font_sizes())
    press_keys(presentation_driver, Key.Key_F5)
    presentation_driver.wait_until(presentation_driver.window.menu_bar.isVisible)
    table_size, text_size = sorted(get_font_sizes())
    assert presentation_sizes == pytest.approx([1.45 * table_size, 1.45 * text_size], abs=0.01)


def test_page_keys_play_finish_and_navigate_lessons(presentation_driver):
    playback = presentation_driver.window.playback
    document = presentation_driver.window.document
    press_keys(presentation_driver, Key.Key_PageDown)
    assert playback.is_playing
    press_keys(presentation_driver, Key.Key_PageDown)
    assert presentation_driver.assert_matches_fresh_run().k == 200
    press_keys(presentation_driver, Key.Key_PageDown)
    assert (presentation_driver.assert_matches_fresh_run().k, document.preset_name) == (
        0,
        "root-through-noise",
    )
    assert not presentation_driver.workspace.tab_panel.isVisible()
    press_keys(presentation_driver, Key.Key_Right, Key.Key_PageUp)
    assert (presentation_driver.assert_matches_fresh_run().k, document.preset_name) == (
        0,
        "root-through-noise",
    )
    press_keys(presentation_driver, Key.Key_PageUp)
    assert document.preset_name == "running-mean"


def test_number_keys_maximize_one_plot(presentation_driver):
    workspace = presentation_driver.workspace
    panels = workspace.problem_view, workspace.convergence_view, workspace.tab_panel
    for key, expected_visibility in (
        (Key.Key_1, [1, 0, 0]),
        (Key.Key_2, [0, 1, 0]),
        (Key.Key_Escape, [1, 1, 1]),
    ):
        press_keys(presentation_driver, key, Key.Key_Right)
        assert [widget.isVisible() for widget in panels] == expected_visibility
        k = presentation_driver.assert_matches_fresh_run().k
    assert (k, presentation_driver.window.isFullScreen()) == (3, True)


def test_toolbar_combo_selects_tab(presentation_driver):
    tab_combo = presentation_driver.workspace.tab_panel.tab_combo
    assert presentation_driver.window.playback_bar.actions()[-2].defaultWidget() is tab_combo
    assert presentation_driver.window.playback_bar.actions()[-2].isVisible()
    options = [tab_combo.itemText(row) for row in range(tab_combo.count())]
    assert options == ["No details", "Current step", "Results"]
    presentation_driver.qtbot.keyClick(tab_combo, Key.Key_Down)
    assert presentation_driver.workspace.results_panel.isVisible()
    for _row in range(2):
        presentation_driver.qtbot.keyClick(tab_combo, Key.Key_Up)
    assert not presentation_driver.workspace.tab_panel.isVisible()


def test_short_tab_panel_omits_details_to_fit_every_update(presentation_driver):
    window, workspace = presentation_driver.window, presentation_driver.workspace
    window.showNormal()
    window.resize(1280, 720)
    press_keys(presentation_driver, Key.Key_Right)
    presentation_driver.wait_until(lambda: "x₁ = " in get_inspector_text(presentation_driver))
    presentation_driver.click_widget(workspace.lesson_banner.collapse_button)
    presentation_driver.wait_until(lambda: "x₁ = " not in get_inspector_text(presentation_driver))
    assert get_inspector_text(presentation_driver).count("w2 = ") == 2
    assert "sample mean" in workspace.step_inspector.toolTip()


def test_leaving_presentation_mode_restores_sidebar_width(driver):
    sidebar_area = driver.workspace.settings_scroll_area
    initial_width = sidebar_area.width()
    driver.change_appearance("Presentation mode")
    driver.window.showNormal()  # the offscreen platform's screen is only 800 pixels wide
    driver.window.resize(1280, 720)
    driver.change_appearance("Presentation mode")
    assert sidebar_area.width() == initial_width
