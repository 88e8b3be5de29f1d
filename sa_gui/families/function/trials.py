"""Trial runs with other step sizes, which call the function and so start only on request."""

from collections.abc import Callable
from functools import partial
from html import escape
from typing import NamedTuple

from PySide6.QtWidgets import QWidget

from sa_core.algorithm.schedules import scale_schedule
from sa_core.common.errors import EvaluationError, InputError
from sa_core.common.i18n import _
from sa_core.common.number_format import format_number
from sa_core.engine.step_replay import StepReplay
from sa_core.experiment.experiment import Experiment
from sa_gui.background_jobs import TaskRunner
from sa_gui.models.document import Document
from sa_gui.views.tabs.conditions import register_conditions_tool
from sa_gui.widgets.bindings import on_appearance_change
from sa_gui.widgets.controls import (
    create_label,
    create_push_button,
    format_colored,
    format_muted_text,
)
from sa_gui.widgets.layouts import hbox, vbox
from sa_gui.widgets.theme import current_theme

_STEP_SIZE_FACTORS = (0.1, 1, 10)


class TrialOutcome(NamedTuple):
    method_index: int
    step_text: str
    describe_result: Callable[[], str]  # in the current language


class TrialPanel(QWidget):
    """The panel that runs step size trials, visible only if the problem calls Python."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._experiment = document.experiment
        self.outcomes: list[TrialOutcome] = []
        self.run_button = create_push_button("")
        self.run_button.clicked.connect(self._toggle_trials)
        self.note_label = create_label(role="note", word_wrap=True)
        self.outcome_label = create_label(word_wrap=True, rich_text=True)
        self.outcome_label.linkActivated.connect(self._apply_step_size)
        self.task_runner = TaskRunner(self)
        self.task_runner.progress_reported.connect(self._store_outcome)
        self.task_runner.succeeded.connect(self._update_widgets)
        self.task_runner.failed.connect(self._update_widgets)
        button_row = hbox(self.run_button, (self.note_label, 1), spacing=8)
        vbox(button_row, self.outcome_label, parent=self, margins=(0, 0, 0, 4))
        document.state_changed.connect(self._discard_stale_trials)
        on_appearance_change(self, self._update_widgets)
        self.hide()

    def _discard_stale_trials(self) -> None:
        if self._document.experiment is not self._experiment:
            self._experiment = self._document.experiment
            self.task_runner.cancel()
            self.outcomes = []
            self._update_widgets()

    def _toggle_trials(self) -> None:
        if self.task_runner.is_running:
            self.task_runner.cancel()
        else:
            self.outcomes = []
            self.task_runner.start(partial(_run_trials, self._experiment))
        self._update_widgets()

    def _store_outcome(self, report: TrialOutcome | float) -> None:
        if isinstance(report, TrialOutcome):
            self.outcomes.append(report)
            self._update_widgets()

    def _apply_step_size(self, link: str) -> None:
        outcome = self.outcomes[int(link)]
        self._document.set_value(("method", outcome.method_index, "step"), outcome.step_text)

    def _update_widgets(self) -> None:
        experiment = self._experiment
        self.setVisible(experiment.plans[0].calls_python)
        self.run_button.setText(_("Stop") if self.task_runner.is_running else _("Run trials"))
        note = _(
            "Calls your function in {count} more runs of {steps:,} steps, with each method's step "
            "size times 0.1, 1 and 10. One run each, so small differences may be noise."
        )
        run_count = len(_STEP_SIZE_FACTORS) * len(_list_visible_indices(experiment))
        self.note_label.setText(note.format(count=run_count, steps=experiment.steps))
        lines = [
            f"{escape(experiment.method_labels[outcome.method_index])} &nbsp; "
            f'<a href="{index}">{format_colored(outcome.step_text, current_theme.accent_color)}</a>'
            f" &nbsp; {format_muted_text(outcome.describe_result())}"
            for index, outcome in enumerate(self.outcomes)
        ]
        self.outcome_label.setText("<br>".join(lines))
        self.outcome_label.setVisible(bool(lines))


def _list_visible_indices(experiment: Experiment) -> list[int]:
    return [index for index, method in enumerate(experiment.methods) if not method.hidden]


def _run_trials(experiment: Experiment, report: Callable[[TrialOutcome], None]) -> None:
    for index in _list_visible_indices(experiment):
        schedule = experiment.plans[index].schedule
        for factor in _STEP_SIZE_FACTORS:
            step_text = str(schedule if factor == 1 else scale_schedule(schedule, factor))
            report(TrialOutcome(index, step_text, _run_trial(experiment, index, step_text)))


def _run_trial(experiment: Experiment, method_index: int, step_text: str) -> Callable[[], str]:
    """Simulate the primary run of the method at `method_index` with the step size `step_text`.

    Returns a function that formats the result in the current language.
    """
    first_step = experiment.steps // 2 + 1
    value_sum = 0.0
    try:
        plan = experiment.replace({("method", method_index, "step"): step_text}).plans[method_index]
        for k, records in StepReplay(plan).generate_record_chunks(range(experiment.steps + 1)):
            if diverged_at := int(records[-1]["diverged_at"]):
                return lambda: _("diverged at k = {k:,}").format(k=diverged_at)
            value_sum += float(records["observed_value"][max(first_step - k, 0) :].sum())
    except (EvaluationError, InputError) as error:
        return partial(str, str(error).partition("\n")[0])
    if plan.has_distance:
        distance = format_number(float(records[-1][f"{plan.estimate_fields[-1]}_distance"]))
        return lambda: _("final distance {distance}").format(distance=distance)
    mean_value = format_number(value_sum / (experiment.steps + 1 - first_step))
    if plan.rule.is_gradient_free:
        return lambda: _("mean objective {value} in the second half").format(value=mean_value)
    return lambda: _("mean norm of g {value} in the second half").format(value=mean_value)


register_conditions_tool("trials", TrialPanel)
