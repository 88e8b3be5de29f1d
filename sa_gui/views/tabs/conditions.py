"""The Conditions tab: each method's convergence conditions, diagnosis and clickable fixes."""

from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any, NamedTuple

from PySide6.QtCore import QUrl, Signal
from PySide6.QtWidgets import QWidget

from sa_core.algorithm.capabilities import Differentiable
from sa_core.algorithm.problem import Problem
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_number
from sa_core.diagnostics import Diagnosis, build_diagnostic_input, diagnose_method
from sa_core.engine.results.convergence_conditions import (
    ConvergenceCondition,
    Theorem,
    list_convergence_conditions,
    select_theorem,
)
from sa_core.engine.results.convergence_summary import describe_convergence
from sa_core.engine.results.measured_rate import estimate_log_log_slope
from sa_core.engine.results.snapshot import EstimateSnapshot, MethodSnapshot, Snapshot
from sa_gui.background_jobs import TaskRunner
from sa_gui.models.document import Document
from sa_gui.views.tabs.condition_format import describe_theorem, format_theorem
from sa_gui.widgets.controls import TextBlock, format_colored, format_method_row, format_muted_text
from sa_gui.widgets.layouts import vbox
from sa_gui.widgets.snapshot_query import SnapshotQuery
from sa_gui.widgets.snapshot_view import SnapshotView
from sa_gui.widgets.theme import current_theme
from sa_gui.widgets.typesetting import Typesetter

_MAX_SYNCHRONOUS_DIM = 8  # for more unknowns, bounding a nonlinear slope would delay a frame
_ITEM_SEPARATOR = " &nbsp; &nbsp; "


class _MethodAnalysis(NamedTuple):
    convergence_summary: str
    diagnosis: Diagnosis | None


class _Diagnostics(NamedTuple):
    theorem: Theorem
    conditions: list[ConvergenceCondition]
    note: str


class ConditionsFormatter:
    """The text of the Conditions tab that depends on the problem's family."""

    uses_loss_curves = False  # whether `describe_slope` reads the losses, which are slow to compute

    def get_pending_text(self) -> str:
        """Return the placeholder that is shown until the diagnosis is complete."""
        return _("Running trial simulations…")

    def get_fixes_heading(self, *, has_fixes: bool) -> str:
        return (
            _("Fixes verified by simulation:")
            if has_fixes
            else _("No candidate fix succeeded in simulation.")
        )

    def list_leading_notes(self, method: MethodSnapshot) -> list[str]:
        """Return the sentences that directly follow the conditions."""
        return []

    def compute_trailing_note(self, method: MethodSnapshot) -> str:
        """Return the sentence that follows the slope, or "". It may run on the worker thread."""
        return ""

    def describe_slope(self, method: MethodSnapshot) -> str:
        """Return a sentence describing the observed convergence rate, or "" if there is none."""
        if method.is_diverging or method.diverged_run_count:
            return ""
        slope = estimate_log_log_slope(method)
        return "" if slope is None else self.format_slope(method, format_number(round(slope, 2)))

    def format_slope(self, method: MethodSnapshot, slope: str) -> str:
        return _("Measured log-log slope so far: {slope}.").format(slope=slope)


@singledispatch
def get_conditions_formatter(problem: Problem) -> ConditionsFormatter:
    return ConditionsFormatter()


_TOOL_FACTORIES: dict[str, Callable[[Document], QWidget]] = {}


def register_conditions_tool(name: str, create_tool: Callable[[Document], QWidget]) -> None:
    """Register a widget above the conditions, which must hide itself when it does not apply."""
    _TOOL_FACTORIES[name] = create_tool


class ConditionsPanel(SnapshotView):
    fix_selected = Signal(object)  # changes, with the keys of --set

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.fixes: list[dict[str, Any]] = []
        self.text_view = TextBlock(N_("Conditions"))
        self.text_view.anchorClicked.connect(self._select_fix)
        # A diagnosis runs trial simulations, so it is computed on a background thread.
        self.task_runner = TaskRunner(self)
        self.task_runner.progress_reported.connect(self._store_analysis)
        self.task_runner.succeeded.connect(self.refresh_view)
        self._analyzed_snapshot: Snapshot | None = None
        self._analyses: dict[int, _MethodAnalysis] = {}
        self._typesetter = Typesetter(self.text_view, 1.1)
        self._typesetter.typesetting_finished.connect(self.refresh_view)
        self.tools = {name: create_tool(document) for name, create_tool in _TOOL_FACTORIES.items()}
        vbox(*self.tools.values(), self.text_view, None, parent=self, margins=(12, 4, 12, 0))

    def refresh_appearance(self) -> None:
        self._analyzed_snapshot = None  # the cached analyses contain translated text
        super().refresh_appearance()

    def get_query(self, snapshot: Snapshot) -> SnapshotQuery[Any]:
        return _get_diagnostics_query(snapshot)

    def list_loss_estimates(self, snapshot: Snapshot) -> list[EstimateSnapshot]:
        return list(snapshot.visible_methods.values()) if _uses_loss_curves(snapshot) else []

    def render_snapshot(self, snapshot: Snapshot) -> None:
        is_new_experiment = (
            not self._analyzed_snapshot
            or self._analyzed_snapshot.experiment is not snapshot.experiment
        )
        if is_new_experiment:
            self._analyses = {}
        if is_new_experiment or (
            self._analyzed_snapshot is not snapshot and not self.task_runner.is_running
        ):
            self._analyzed_snapshot = snapshot
            self.task_runner.start(partial(_analyze_methods, snapshot))
        self.fixes = []
        diagnostics = _get_diagnostics_query(snapshot)(snapshot)
        self._typesetter.request_formulas(
            dict.fromkeys(
                condition.requirement.latex
                for item in diagnostics.values()
                for condition in item.conditions
            )
        )
        rows, descriptions = [], []
        for index, method in snapshot.visible_methods.items():
            theorem, conditions, note = diagnostics[index]
            # The diagnosis comes first, so that its links are visible without scrolling.
            diagnosis_html = "<br>".join(self._build_diagnosis_lines(index, method))
            html = (
                (f"<div>{diagnosis_html}</div>" if diagnosis_html else "")
                + format_theorem(
                    theorem, conditions, self._typesetter.svg_by_formula, self.devicePixelRatioF()
                )
                + "<br>".join(self._build_analysis_lines(index, method, note))
            )
            rows.append(format_method_row(method.name, index, [html]))
            descriptions += [method.name, *describe_theorem(theorem, conditions)]
        self.text_view.setAccessibleDescription("\n".join(descriptions))
        self.text_view.setText(f'<table cellspacing="0">{"".join(rows)}</table>')

    def _store_analysis(self, report: tuple[int, _MethodAnalysis] | float) -> None:
        if isinstance(report, tuple):
            index, analysis = report
            self._analyses[index] = analysis
            self.refresh_view()

    def _build_analysis_lines(self, index: int, method: MethodSnapshot, note: str) -> list[str]:
        """Return the rich-text lines below the conditions."""
        formatter = get_conditions_formatter(method.plan.problem)
        lines = [*map(format_muted_text, formatter.list_leading_notes(method))]
        if not (analysis := self._analyses.get(index)):
            return [*lines, format_muted_text(formatter.get_pending_text())]
        lines += [
            format_muted_text(sentence)
            for sentence in (analysis.convergence_summary, formatter.describe_slope(method), note)
            if sentence
        ]
        return lines

    def _build_diagnosis_lines(self, index: int, method: MethodSnapshot) -> list[str]:
        """Return the rich-text lines of the diagnosis, and append its fixes to `fixes`."""
        analysis = self._analyses.get(index)
        if not (analysis and analysis.diagnosis):
            return []
        formatter = get_conditions_formatter(method.plan.problem)
        cause = format_colored(str(analysis.diagnosis.cause), current_theme.error_color, bold=False)
        links = []
        for fix in analysis.diagnosis.fixes:
            text = format_colored(fix.label, current_theme.accent_color)
            links.append(f'<a href="{len(self.fixes)}" style="white-space: nowrap">{text}</a>')
            self.fixes.append(fix.changes)
        fixes_heading = formatter.get_fixes_heading(has_fixes=bool(links))
        return [cause, f"{format_muted_text(fixes_heading)} {_ITEM_SEPARATOR.join(links)}"]

    def _select_fix(self, link: QUrl) -> None:
        self.fix_selected.emit(self.fixes[int(link.path())])


def _analyze_methods(
    snapshot: Snapshot, report: Callable[[tuple[int, _MethodAnalysis]], None]
) -> None:
    for index, method in snapshot.visible_methods.items():
        summary = describe_convergence(method, snapshot.experiment.steps)
        diagnosis = diagnose_method(build_diagnostic_input(snapshot, index))
        report((index, _MethodAnalysis(summary, diagnosis)))


def _uses_loss_curves(snapshot: Snapshot) -> bool:
    return get_conditions_formatter(snapshot.experiment.problem).uses_loss_curves


def _compute_diagnostics(snapshot: Snapshot) -> dict[int, _Diagnostics]:
    diagnostics = {}
    for index, method in snapshot.visible_methods.items():
        if _uses_loss_curves(snapshot):
            _losses = method.available_losses  # fills the cache that `describe_slope` reads
        diagnostics[index] = _Diagnostics(
            select_theorem(method.plan),
            list_convergence_conditions(method, snapshot.experiment.steps),
            get_conditions_formatter(method.plan.problem).compute_trailing_note(method),
        )
    return diagnostics


_DIAGNOSTICS_QUERY = SnapshotQuery(_compute_diagnostics)
_EXPENSIVE_DIAGNOSTICS_QUERY = SnapshotQuery(_compute_diagnostics, always_expensive=True)


def _get_diagnostics_query(snapshot: Snapshot) -> SnapshotQuery[dict[int, _Diagnostics]]:
    problem = snapshot.experiment.problem
    has_slow_slope_check = (
        isinstance(problem, Differentiable)
        and not problem.is_linear
        and problem.dim > _MAX_SYNCHRONOUS_DIM
    )
    is_expensive = has_slow_slope_check or _uses_loss_curves(snapshot)
    return _EXPENSIVE_DIAGNOSTICS_QUERY if is_expensive else _DIAGNOSTICS_QUERY
