"""The Sweep tab: configures and runs a parameter sweep, and applies the selected cell."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from sa_core.algorithm.plan import SimulationPlan
from sa_core.algorithm.schedules import PowerSchedule
from sa_core.common.errors import InputError
from sa_core.common.i18n import N_, _
from sa_core.engine.results.snapshot import Snapshot
from sa_core.engine.results.sweep_ranking import SweepCell, SweepRanking
from sa_core.engine.successive_halving import count_max_function_calls, run_successive_halving
from sa_core.engine.sweep import SweepRanges
from sa_core.experiment.editing.sweep_ranges import list_sweep_parameters
from sa_core.experiment.experiment import Experiment
from sa_core.experiment.key_paths import scope_changes_to_method
from sa_core.export.table import Table
from sa_gui.background_jobs import TaskRunner
from sa_gui.figures.sweep import SweepAxis, SweepFigureBuilder
from sa_gui.models.presentation import get_presentation
from sa_gui.rendering.figure import Figure, build_message_figure
from sa_gui.views.plots.plot_view import PlotView
from sa_gui.views.tabs.sweep_axis import SweepAxisControls
from sa_gui.views.tabs.table_menu import TableMenuButton
from sa_gui.widgets.bindings import bind
from sa_gui.widgets.controls import ComboBox, create_label, create_push_button
from sa_gui.widgets.layouts import NO_MARGINS, hbox, vbox
from sa_gui.widgets.snapshot_view import SnapshotView
from sa_gui.widgets.theme import current_theme

_VALUES_PER_AXIS = {1: 40, 2: 20}  # keyed by the number of axes


class _SweepPlot(PlotView):
    results: SweepFigureBuilder | None = None
    is_stale = False

    def build_figure(self, snapshot: Snapshot) -> Figure:
        if self.results is None:
            return build_message_figure(
                _("Sweep"), _("Press Sweep to map the final error over these ranges.")
            )
        figure = self.results.build_figure()
        if self.is_stale:
            figure.title = _("Before the last edits: {title}").format(title=figure.title)
        return figure


class SweepPanel(SnapshotView):
    cell_selected = Signal(object)  # paths of settings, and their new values

    def __init__(self) -> None:
        super().__init__()
        self.method_combo = ComboBox(N_("Method"))
        self._method_label = create_label(N_("Method"), "note")
        self.axis_rows = (
            SweepAxisControls(N_("Parameters"), "method.step.scale", is_optional=False),
            SweepAxisControls(N_("and"), "method.step.power", is_optional=True),
        )
        self.equal_samples_check_box = QCheckBox()
        bind(self.equal_samples_check_box.setText, N_("Equal samples"))
        bind(self.equal_samples_check_box.setToolTip, N_("Count samples used, in place of steps"))
        self.start_button = create_push_button(N_("Sweep"))
        self.use_best_button = create_push_button(N_("Use best"))
        for control in (self.equal_samples_check_box, self.start_button, self.use_best_button):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.table_button = TableMenuButton(N_("Table"), "sweep", self._build_table)
        self.error_label = create_label(role="error", word_wrap=True)
        self.call_count_label = create_label(role="note", word_wrap=True)
        self.summary_label = create_label(word_wrap=True)
        self.plot_view = _SweepPlot()
        self.task_runner = TaskRunner(self)  # runs a sweep or a step-size suggestion
        self._is_sweeping = False
        self._is_sweep_pending = False  # a sweep starts as soon as the default ranges are known
        self._suggestion_digest = ""
        self._suggested_schedule: PowerSchedule | str | None = None
        self._sweep_input: tuple[Experiment, int] | None = None  # experiment, method index
        for combo_box in (self.method_combo, *(row.setting_combo for row in self.axis_rows)):
            combo_box.activated.connect(self.refresh_view)
        for row in self.axis_rows:
            for field in (row.min_input, row.max_input):
                field.textEdited.connect(self._update_call_count)
        self.equal_samples_check_box.toggled.connect(self._update_call_count)
        self.start_button.clicked.connect(self._start_or_cancel)
        self.use_best_button.clicked.connect(self._select_best_cell)
        self.task_runner.progress_reported.connect(self._show_ranking)
        self.task_runner.succeeded.connect(self._handle_task_result)
        self.task_runner.failed.connect(self._finish_sweep)
        self.plot_view.canvas.point_clicked.connect(self._select_clicked_cell)
        self._build_layout()

    def _build_layout(self) -> None:
        grid = QGridLayout()
        grid.setVerticalSpacing(4)
        grid.setColumnStretch(1, 1)
        grid.addWidget(self._method_label, 0, 0)
        grid.addWidget(self.method_combo, 0, 1, 1, 4)
        for grid_row, row in enumerate(self.axis_rows, 1):
            for column, widget in enumerate(row.widgets):
                grid.addWidget(widget, grid_row, column)
        button_row = hbox(
            self.equal_samples_check_box,
            self.start_button,
            self.use_best_button,
            self.table_button,
            spacing=6,
        )
        grid.addLayout(button_row, 3, 0, 1, 5)
        side_panel = QWidget()
        bind(side_panel.setFixedWidth, lambda: self.fontMetrics().horizontalAdvance("0") * 49)
        labels = self.call_count_label, self.error_label, self.summary_label
        vbox(grid, *labels, None, parent=side_panel, margins=(12, 8, 0, 0))
        self.error_label.hide()
        self.table_button.hide()
        hbox(side_panel, (self.plot_view, 1), parent=self, margins=NO_MARGINS)

    def refresh_appearance(self) -> None:
        if self.plot_view.results and self._sweep_input:
            _update_result_appearance(self.plot_view.results, *self._sweep_input)
        if self._is_sweeping or self._is_sweep_pending:
            self.start_button.setText(_("Cancel"))
        super().refresh_appearance()

    def clear_results(self) -> None:
        self.task_runner.cancel()
        self.plot_view.results = self._sweep_input = None
        self._suggestion_digest = ""
        for row in self.axis_rows:
            row.clear_choices()
        self._reset_controls(None)

    def render_snapshot(self, snapshot: Snapshot) -> None:
        experiment = snapshot.experiment
        results = self.plot_view.results
        method_index = max(
            min(self.method_combo.currentIndex(), len(experiment.method_names) - 1), 0
        )
        self.method_combo.set_choices(dict(enumerate(experiment.method_labels)), method_index)
        self._method_label.setHidden(self.method_combo.isHidden())
        if not self._is_sweeping:
            self._update_default_ranges(experiment, method_index)
        self.equal_samples_check_box.setVisible(self._varies_batch)
        self._update_call_count()
        self.plot_view.is_stale = self._are_results_stale(experiment)
        self.use_best_button.setEnabled(
            bool(results and results.ranking.best_cell and not self.plot_view.is_stale)
        )
        summary = results.summary_text if results and not self.plot_view.is_stale else ""
        if summary and results and not (self._is_sweeping or results.ranking.baseline_cell):
            summary = _("The sweep was stopped early, so no best cell is selected.")
        self.summary_label.setText(summary)
        self.table_button.setVisible(bool(results and not self._is_sweeping and results.cells))
        self.plot_view.set_snapshot(snapshot)

    def _build_table(self) -> Table:
        """Return a table with one row per sweep cell, from the last round that evaluated it."""
        results = self.plot_view.results
        assert results
        best_cell = results.ranking.best_cell
        return Table.from_records([cell.to_row(cell is best_cell) for cell in results.cells])

    @property
    def _varies_batch(self) -> bool:
        return any(row.setting_combo.currentData() == "method.batch" for row in self.axis_rows)

    @property
    def _uses_equal_samples(self) -> bool:
        return self._varies_batch and self.equal_samples_check_box.isChecked()

    def _build_axes(self) -> list[SweepAxis]:
        rows = [row for row in self.axis_rows if row.selected_setting]
        axes = [row.build_axis(_VALUES_PER_AXIS[len(rows)]) for row in rows]
        if len({axis.key for axis in axes}) < len(axes):
            message = _("Both axes vary {setting}. Choose two different settings.")
            raise InputError(message.format(setting=axes[0].label))
        return axes

    def _update_call_count(self) -> None:
        """Show how often a sweep of the current ranges would call a Python function."""
        text = ""
        if self.snapshot and self.snapshot.experiment.plans[0].calls_python:
            with suppress(InputError):  # an invalid range is reported when the sweep starts
                arguments = _build_sweep_arguments(
                    self.snapshot.experiment,
                    self.method_combo.currentIndex(),
                    self._build_axes(),
                    self._uses_equal_samples,
                )
                template = _("A sweep calls your function up to {count:,} times.")
                text = template.format(count=count_max_function_calls(*arguments))
        self.call_count_label.setText(text)
        self.call_count_label.setVisible(bool(text))

    def _update_default_ranges(self, experiment: Experiment, method_index: int) -> None:
        """Center the default ranges on the suggested step size, not the configured step size."""
        digest = experiment.compute_suggestion_digest(experiment.methods[method_index])
        if digest != self._suggestion_digest:
            self._suggestion_digest = digest
            self._suggested_schedule = None
            self.task_runner.start(partial(_suggest_schedule, experiment, method_index))
        settings = list_sweep_parameters(
            experiment,
            method_index,
            self._suggested_schedule or experiment.plans[method_index].schedule,
        )
        for row in self.axis_rows:
            row.set_choices(settings)

    def _are_results_stale(self, experiment: Experiment) -> bool:
        """Return whether a setting other than the swept ones has changed since the sweep."""
        if not (self._sweep_input and self.plot_view.results):
            return False
        swept_experiment, method_index = self._sweep_input
        fixed_values = {axis.key: axis.values[0] for axis in self.plot_view.results.axes}
        if self.plot_view.results.uses_equal_samples:
            fixed_values["steps"] = swept_experiment.steps
        try:
            swept_key = _build_comparison_key(swept_experiment, method_index, fixed_values)
            current_key = _build_comparison_key(experiment, method_index, fixed_values)
        except InputError, IndexError:
            return True
        return swept_key != current_key

    def _start_or_cancel(self) -> None:
        if self._is_sweeping or self._is_sweep_pending:
            if self._is_sweeping:
                self.task_runner.cancel()
            self._finish_sweep(None)
        elif self.task_runner.is_running or not self.axis_rows[0].selected_setting:
            # The suggestion is still running, or no snapshot has been rendered yet.
            self._is_sweep_pending = True
            self.start_button.setText(_("Cancel"))
        else:
            self._start_sweep()

    def _start_sweep(self) -> None:
        if not self.snapshot:
            return
        method_index = self.method_combo.currentIndex()
        experiment = self.snapshot.experiment
        try:
            axes = self._build_axes()
        except InputError as error:
            self._finish_sweep(error)
            return
        uses_equal_samples = self._uses_equal_samples
        name = experiment.method_labels[method_index]
        color = current_theme.get_method_color(method_index)
        self.plot_view.results = SweepFigureBuilder(
            axes, name, color, uses_equal_samples, _get_loss_label(experiment.plans[method_index])
        )
        self._sweep_input = (experiment, method_index)
        self._is_sweeping = True
        self._is_sweep_pending = False
        self.task_runner.start(
            lambda report: run_successive_halving(
                *_build_sweep_arguments(experiment, method_index, axes, uses_equal_samples), report
            )
        )
        self.error_label.hide()
        self.start_button.setText(_("Cancel"))
        self.refresh_view()

    def _show_ranking(self, ranking: SweepRanking | float) -> None:
        if isinstance(ranking, SweepRanking) and self.plot_view.results:
            self.plot_view.results.ranking = ranking
            if self.plot_view.is_stale:
                return
            if (summary := self.plot_view.results.summary_text) != self.summary_label.text():
                self.summary_label.setText(summary)
                self.plot_view.refresh_view()

    def _handle_task_result(self, result: SweepRanking | PowerSchedule | str) -> None:
        if isinstance(result, SweepRanking):
            self._show_ranking(result)
            self._finish_sweep(None)
            return
        self._suggested_schedule = result
        self.refresh_view()
        if self._is_sweep_pending and self.axis_rows[0].selected_setting:
            self._start_sweep()

    def _finish_sweep(self, error: Exception | None) -> None:
        self._reset_controls(error)
        self.refresh_view()

    def _reset_controls(self, error: Exception | None) -> None:
        self._is_sweeping = self._is_sweep_pending = False
        self.start_button.setText(_("Sweep"))
        self.error_label.setText(str(error or ""))
        self.error_label.setVisible(bool(error))

    def _select_best_cell(self) -> None:
        if self.plot_view.results:
            self._select_cell(self.plot_view.results.ranking.best_cell)

    def _select_clicked_cell(self, x: float, y: float) -> None:
        if self.plot_view.results:
            self._select_cell(self.plot_view.results.find_cell(x, y))

    def _select_cell(self, cell: SweepCell | None) -> None:
        if not (cell and self._sweep_input and self.plot_view.results and self.snapshot):
            return
        swept_experiment, method_index = self._sweep_input
        changes = scope_changes_to_method(method_index, cell.settings)
        if self.plot_view.results.uses_equal_samples:
            plan = swept_experiment.plans[method_index]
            cell_plan = replace(plan, batch_size=cell.settings["method.batch"])
            changes[("steps",)] = cell_plan.count_steps_for_samples(
                int(plan.count_samples(swept_experiment.steps))
            )
        try:
            self.snapshot.experiment.replace(changes)
        except InputError, IndexError:
            message = _(
                "The swept values of {settings} are invalid for this experiment. Sweep again."
            )
            labels = ", ".join(axis.label for axis in self.plot_view.results.axes)
            self.error_label.setText(message.format(settings=labels))
            self.error_label.show()
        else:
            self.cell_selected.emit(changes)


def _update_result_appearance(
    results: SweepFigureBuilder, swept_experiment: Experiment, method_index: int
) -> None:
    """Update the labels and color of `results` for the current language and theme."""
    plan = swept_experiment.plans[method_index]
    labels = {
        parameter.key: parameter.label
        for parameter in list_sweep_parameters(swept_experiment, method_index, plan.schedule)
    }
    results.axes = [replace(axis, label=labels.get(axis.key, axis.label)) for axis in results.axes]
    results.color = current_theme.get_method_color(method_index)
    results.loss_name = _get_loss_label(plan)


def _get_loss_label(plan: SimulationPlan) -> str:
    if plan.is_scored_by_observation:
        return _("observed objective") if plan.rule.is_gradient_free else _("observed norm of g")
    label = get_presentation(plan.problem).sweep_loss_label
    return _(label) if label else ""


def _isolate_method(experiment: Experiment, method_index: int, **changes: Any) -> Experiment:
    """Return `experiment` with only the method at `method_index`, updated with `changes`."""
    return experiment.replace(method=[experiment.methods[method_index].model_copy(update=changes)])


def _build_comparison_key(
    experiment: Experiment, method_index: int, fixed_values: dict[str, float]
) -> object:
    """Return a value that compares equal for experiments with the same sweep results.

    `fixed_values` overrides the swept settings. The step size is set explicitly, so that no
    suggestion has to be computed.
    """
    sweeps_step_size = any(key.startswith("method.step.") for key in fixed_values)
    step = (
        experiment.plans[method_index].schedule
        if sweeps_step_size
        else experiment.methods[method_index].step
    )
    normalized_experiment = _isolate_method(
        experiment, method_index, step=step or PowerSchedule()
    ).replace(scope_changes_to_method(0, fixed_values))
    return normalized_experiment.steps, normalized_experiment.plans, step is None


def _suggest_schedule(
    experiment: Experiment, method_index: int, _report: Callable[[Any], None]
) -> PowerSchedule | str:
    return _isolate_method(experiment, method_index, step=None).plans[0].schedule


def _build_sweep_arguments(
    experiment: Experiment, method_index: int, axes: list[SweepAxis], uses_equal_samples: bool
) -> tuple[Experiment, SweepRanges, int | None]:
    """Return the experiment, ranges and sample budget for `run_successive_halving`."""
    sample_budget = (
        int(experiment.plans[method_index].count_samples(experiment.steps))
        if uses_equal_samples
        else None
    )
    ranges = {axis.key: axis.values for axis in axes}
    return _isolate_method(experiment, method_index), ranges, sample_budget
