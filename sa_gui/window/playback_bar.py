"""The playback toolbar and the Run menu."""

import math
from bisect import bisect_right
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QIcon
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QWidget

from sa_core.common.i18n import N_, _
from sa_core.experiment.experiment import Experiment
from sa_gui.models.document import Document
from sa_gui.models.playback import PlaybackController
from sa_gui.models.presentation import get_presentation
from sa_gui.widgets.bindings import bind, on_appearance_change
from sa_gui.widgets.controls import Slider, create_action, create_label
from sa_gui.widgets.icons import get_icon
from sa_gui.widgets.theme import current_theme

PLAYBACK_SPEEDS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 1e4, 1e5, 1e6, math.inf)
_MAX_TIMELINE_TICKS = 1_000_000  # slider values are 32-bit, and a step count may be larger
_MIN_PLAYBACK_SECONDS = 6
_INDEX_TOOLTIP = N_(
    "k is the index of the last update.\n"
    "Update k uses aₖ, wₖ and the k-th sample or noise value, and produces wₖ₊₁.\n"
    "The current iterate is wₖ₊₁; at k = 0 it is the start, w₁."
)


class PlaybackBar(QToolBar):
    def __init__(self, playback: PlaybackController, document: Document, parent: QWidget) -> None:
        super().__init__(parent)
        bind(self.setWindowTitle, N_("Run"))
        self.playback, self._document = playback, document
        self._problem_kind = document.experiment.problem.kind
        self.setMovable(False)
        self.toggleViewAction().setVisible(False)
        bind(self.setToolButtonStyle, _get_button_style)
        bind(self.setIconSize, lambda: QSize(16, 16) * current_theme.scale_factor)
        self.run_menu = QMenu(self)
        bind(self.run_menu.setTitle, N_("&Run"))
        self.actions_by_name: dict[str, QAction] = {}
        self._create_actions(document)

        self.timeline_slider = Slider(N_("Timeline"))
        self.timeline_slider.setMinimumWidth(60)
        self.timeline_slider.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.timeline_slider.valueChanged.connect(self._seek_to_tick)
        self.step_label = create_label()
        for control in (self.timeline_slider, self.step_label):
            bind(control.setToolTip, _INDEX_TOOLTIP)
        self.speed_slider = Slider(N_("Speed"))
        self.speed_slider.setMaximum(len(PLAYBACK_SPEEDS) - 1)
        self.speed_slider.setFixedWidth(90)
        self.speed_slider.valueChanged.connect(
            lambda tick: playback.set_speed(PLAYBACK_SPEEDS[tick])
        )
        self._speed_label = create_label()
        bind(
            self._speed_label.setFixedWidth,
            lambda: self.fontMetrics().horizontalAdvance(_format_speed(1e6)) + 8,
        )
        speed_widgets = create_label(N_("Speed"), "note"), self.speed_slider, self._speed_label
        for widget in (create_label("  "), self.timeline_slider, self.step_label, *speed_widgets):
            self.addWidget(widget)
        self.addActions([self.actions_by_name["replications"], self.actions_by_name["seed"]])

        play_button = self.widgetForAction(self.actions_by_name["play"])
        play_button.setObjectName("play")
        bind(
            play_button.setMinimumWidth,
            lambda: self.fontMetrics().horizontalAdvance(_("Pause")) + 56,
        )
        playback.state_changed.connect(self._update_playback_controls)
        document.experiment_opened.connect(self._set_default_speed)
        document.state_changed.connect(self._on_document_changed)
        on_appearance_change(self, self._update_playback_controls)
        self._update_playback_controls()

    def _on_document_changed(self) -> None:
        experiment = self._document.experiment
        self.actions_by_name["replications"].setChecked(experiment.runs > 1)
        for name in ("replications", "seed"):
            self.actions_by_name[name].setVisible(
                get_presentation(experiment.problem).allows_replications
            )
        if experiment.problem.kind != self._problem_kind:
            self._set_default_speed(experiment)

    def _create_actions(self, document: Document) -> None:
        playback = self.playback
        for name, text, shortcuts, callback in (
            ("reset", N_("&Reset"), "Home; Ctrl+R", partial(playback.seek, 0)),
            ("back", N_("&Back"), "Left", partial(playback.seek_relative, -1)),
            ("play", N_("&Play or pause"), "Space; Ctrl+Return", self._toggle_playback),
            ("step", N_("&Step"), "Right", partial(playback.seek_relative, 1)),
            ("+10", N_("&10 steps"), "Shift+Right", partial(playback.seek_relative, 10)),
            ("+100", N_("10&0 steps"), "Ctrl+Shift+Right", partial(playback.seek_relative, 100)),
            ("end", N_("To the &end"), "End; Ctrl+E", playback.seek_to_end),
        ):
            self.actions_by_name[name] = action = create_action(self, text, shortcuts, callback)
            self.run_menu.addAction(action)
            if not name.startswith("+"):
                bind(action.setIcon, partial(_get_toolbar_icon, name))
                self.addAction(action)
        bind(self.actions_by_name["end"].setIconText, N_("End"))
        self.run_menu.addSeparator()
        for name, text, shortcuts, callback in (
            ("faster", N_("&Faster"), "]; Ctrl+]", partial(self._shift_speed, 1)),
            ("slower", N_("S&lower"), "[; Ctrl+[", partial(self._shift_speed, -1)),
            ("replications", N_("Repli&cations"), "M; Ctrl+Shift+M", document.toggle_replications),
            ("seed", N_("&New seed"), "N; Ctrl+Shift+R", document.randomize_seed),
        ):
            self.actions_by_name[name] = create_action(self, text, shortcuts, callback)
            self.run_menu.addAction(self.actions_by_name[name])
        self.actions_by_name["replications"].setCheckable(True)
        for name in ("replications", "seed"):
            bind(self.actions_by_name[name].setIcon, partial(_get_toolbar_icon, name))
        for action in self.actions_by_name.values():
            action.setIconVisibleInMenu(False)

    def _toggle_playback(self) -> None:
        if self.playback.is_running:
            self.playback.pause()
        else:
            self.playback.play()

    def _shift_speed(self, tick_count: int) -> None:
        self.speed_slider.setValue(self.speed_slider.value() + tick_count)

    def _set_default_speed(self, experiment: Experiment) -> None:
        """Select the highest speed at which the run lasts `_MIN_PLAYBACK_SECONDS`, if any."""
        self._problem_kind = experiment.problem.kind
        speed_index = bisect_right(PLAYBACK_SPEEDS, experiment.steps / _MIN_PLAYBACK_SECONDS) - 1
        self.playback.set_speed(PLAYBACK_SPEEDS[max(speed_index, 0)])

    def _seek_to_tick(self, tick: int) -> None:
        self.playback.seek(tick * self.playback.experiment.steps // self.timeline_slider.maximum())

    def _update_playback_controls(self) -> None:
        playback = self.playback
        play_action = self.actions_by_name["play"]
        step_count = playback.experiment.steps
        k = (
            playback.snapshot.k
            if playback.is_running and playback.snapshot
            else playback.target_step
        )
        text, icon_name = (_("Pause"), "pause") if playback.is_running else (_("Play"), "play")
        if play_action.iconText() != text:
            play_action.setIconText(text)
            play_action.setIcon(get_icon(icon_name, current_theme.background))
        self.timeline_slider.blockSignals(True)
        self.timeline_slider.setMaximum(min(step_count, _MAX_TIMELINE_TICKS))
        self.timeline_slider.blockSignals(False)
        self.timeline_slider.set_value_silently(
            min(k, step_count) * self.timeline_slider.maximum() // (step_count or 1)
        )
        widest_text = f"k = {step_count:,} / {step_count:,}"
        # With a fixed size, a new text does not invalidate the layout of the window.
        metrics = self.fontMetrics()
        self.step_label.setFixedSize(
            metrics.horizontalAdvance(widest_text) + 24, metrics.height() + 4
        )
        self.step_label.setText(f" k = {k:,} / {step_count:,}")
        self.speed_slider.set_value_silently(PLAYBACK_SPEEDS.index(playback.steps_per_second))
        self._speed_label.setText(_format_speed(playback.steps_per_second))


def _get_button_style() -> Qt.ToolButtonStyle:
    if current_theme.is_presenting:  # the large font leaves no space for text
        return Qt.ToolButtonStyle.ToolButtonIconOnly
    return Qt.ToolButtonStyle.ToolButtonTextBesideIcon


def _get_toolbar_icon(name: str) -> QIcon:
    return get_icon(name, current_theme.foreground)


def _format_speed(steps_per_second: float) -> str:
    return (
        _("unlimited")
        if math.isinf(steps_per_second)
        else _("{steps:,.0f}/s").format(steps=steps_per_second)
    )
