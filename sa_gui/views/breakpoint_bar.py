"""The bar that edits the breakpoint condition. Hidden until the user opens it."""

from PySide6.QtWidgets import QFrame, QLineEdit

from sa_core.common.i18n import N_, _
from sa_core.simulation.breakpoint import build_breakpoint_variables
from sa_gui.models.playback import PlaybackController
from sa_gui.widgets.bindings import bind, on_appearance_change
from sa_gui.widgets.controls import create_button, create_label, set_invalid_style
from sa_gui.widgets.icons import bind_muted_icon
from sa_gui.widgets.layouts import hbox

_MAX_HINT_VARIABLES = 12
_COMMON_VARIABLES = ("k", "distance", "w", "g", "a")  # listed first in the hint


class BreakpointBar(QFrame):
    def __init__(self, playback: PlaybackController) -> None:
        super().__init__()
        self._playback = playback
        self.setProperty("role", "banner")
        self.condition_input = QLineEdit(
            playback.breakpoint_condition, placeholderText="distance > 10"
        )
        bind(self.condition_input.setAccessibleName, N_("Breakpoint"))
        self.condition_input.editingFinished.connect(self._commit_condition)
        self.condition_input.returnPressed.connect(self._commit_and_clear_focus)
        self.hint_label = create_label(role="note", word_wrap=True)
        self.error_label = create_label(role="error", word_wrap=True)
        self.hit_label = create_label(role="heading", word_wrap=True)
        self.remove_button = create_button("", N_("Remove the breakpoint"))
        bind_muted_icon(self.remove_button, "remove")
        self.remove_button.clicked.connect(self.clear_and_hide)
        message_labels = (self.hint_label, 5), (self.error_label, 5), (self.hit_label, 5)
        name_label = create_label(N_("Breakpoint"))
        hbox(
            name_label,
            (self.condition_input, 2),
            *message_labels,
            self.remove_button,
            parent=self,
            margins=(10, 3, 6, 3),
        )
        playback.breakpoint_changed.connect(self._update_messages)
        on_appearance_change(self, self._update_messages)
        self._is_open = bool(playback.breakpoint_condition)
        self._update_messages()
        if not self._is_open:
            self.hide()

    def show_and_focus(self) -> None:
        self._is_open = True
        self._update_messages()
        self.show()
        self.condition_input.setFocus()
        self.condition_input.selectAll()

    def clear_and_hide(self) -> None:
        self._is_open = False
        self.condition_input.setText("")
        self._playback.set_breakpoint("")
        self.hide()

    def _commit_condition(self) -> None:
        if self.condition_input.isModified():
            self.condition_input.setModified(False)
            self._playback.set_breakpoint(self.condition_input.text())

    def _commit_and_clear_focus(self) -> None:
        """Commit the condition and, if it is valid, return the Space key to playback."""
        self._commit_condition()
        error = self._playback.breakpoint_error
        if not error:
            self.condition_input.clearFocus()
        elif error.position is not None:
            self.condition_input.setSelection(error.position, 1)

    def _update_messages(self) -> None:
        error = self._playback.breakpoint_error
        hit = self._playback.breakpoint_hit
        set_invalid_style(self.condition_input, bool(error))
        self.error_label.setText(error.reason if error else "")
        template = _("Paused at step {k:,}: {method} satisfies {condition}")
        if hit and hit.coordinate_name:
            template = _(
                "Paused at step {k:,}: {method} satisfies {condition} in coordinate "
                "{coordinate_name}"
            )
        self.hit_label.setText(template.format(**hit._asdict()) if hit else "")
        # Build the hint only when it is visible: a large MDP has thousands of variables.
        shows_hint = self._is_open and not (error or hit)
        self.hint_label.setText(self._format_variable_hint() if shows_hint else "")
        for label in (self.hint_label, self.error_label, self.hit_label):
            label.setVisible(bool(label.text()))

    def _format_variable_hint(self) -> str:
        variables = {
            name: location
            for plan in self._playback.experiment.plans
            for name, location in build_breakpoint_variables(plan).items()
        }
        sorted_names = sorted(variables, key=lambda name: variables[name] is not None)
        names = list(dict.fromkeys([*_COMMON_VARIABLES, *sorted_names]))
        if len(names) > _MAX_HINT_VARIABLES:
            names = [*names[:_MAX_HINT_VARIABLES], "…"]
        return _("Variables: {names}").format(names=", ".join(names))
