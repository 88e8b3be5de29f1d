"""Selects the value grid that the problem plot shows: which method's, and learned or exact."""

from sa_core.algorithm.plot_specs import PlotSpec
from sa_core.common.i18n import N_
from sa_core.engine.families.mdp.value_grid import build_value_grid
from sa_core.engine.results.snapshot import Snapshot
from sa_core.problems.mdp.plot_spec import ValueGridPlotSpec
from sa_gui.families.mdp.grid_marks import LabeledValueGrid
from sa_gui.families.mdp.method_selector import ValueGridOptions, ValueGridSelector
from sa_gui.families.mdp.value_grid import build_value_grid_figure
from sa_gui.figures.estimates import list_visible_estimates
from sa_gui.figures.layers import LayerVisibility
from sa_gui.figures.problem_figure import (
    ProblemFigureBuilder,
    build_problem_figure,
    supports_iterate_history,
)
from sa_gui.models.document import Document
from sa_gui.rendering.figure import Figure
from sa_gui.views.plots.problem_view import PlotTool, ProblemView, register_plot_tool
from sa_gui.widgets.theme import current_theme

_LEGIBLE_CELL_WIDTH = 52  # pixels
_MAX_WALK_COLUMN_COUNT = 9
_WIDE_ASPECT_RATIO = 1.5  # columns per row; below it, the height limits the cell size


class ValueGridTool(PlotTool):
    def __init__(self, document: Document, plot: ProblemView) -> None:
        super().__init__(plot)
        self._plot = plot
        self._requested_width = 0
        self._options = document.view.get_options(ValueGridOptions)
        self.grid_selector = ValueGridSelector(self._options)
        self.grid_selector.currentChanged.connect(plot.refresh_view)
        plot.add_row(self.grid_selector)
        tooltip = N_("Show the values that this learner converges to")
        self.exact_button = plot.add_toggle_button(N_("exact"), tooltip, self._set_exact_values)
        self.exact_button.hide()

    def update_controls(self, snapshot: Snapshot, spec: PlotSpec) -> None:
        estimates, width = [], 0
        if isinstance(spec, ValueGridPlotSpec):
            estimates, width = list_visible_estimates(snapshot), _compute_required_width(spec)
        self.exact_button.setVisible(isinstance(spec, ValueGridPlotSpec))
        self.grid_selector.set_choices(
            [(name, color) for _method, _estimate, name, color in estimates]
        )
        self.exact_button.setChecked(self._options.shows_exact_values)
        if width != self._requested_width:
            self._requested_width = width
            self._plot.width_requested.emit(width)

    def _set_exact_values(self, is_shown: bool) -> None:
        self._options.shows_exact_values = is_shown
        self._plot.refresh_view()


def _compute_required_width(spec: ValueGridPlotSpec) -> int:
    """Return the plot width in pixels that a wide grid needs, or 0 if any width is enough."""
    row_count, column_count = len(spec.map_rows), len(spec.map_rows[0])
    if column_count <= _WIDE_ASPECT_RATIO * row_count:
        return 0
    if spec.cell_names:  # a long walk is legible as a chart, without its cell labels
        column_count = min(column_count, _MAX_WALK_COLUMN_COUNT)
    return round(column_count * _LEGIBLE_CELL_WIDTH * current_theme.scale_factor)


@build_problem_figure.register
def _build_selected_grid(
    spec: ValueGridPlotSpec, snapshot: Snapshot, builder: ProblemFigureBuilder
) -> Figure:
    options = builder.view.get_options(ValueGridOptions)
    grids = [
        LabeledValueGrid(name, color, build_value_grid(method, estimate.w))
        for method, estimate, name, color in list_visible_estimates(snapshot)
    ]
    if grids and not options.shows_exact_values:
        shows_visits = LayerVisibility(builder.view).is_visible("visits", snapshot)
        return build_value_grid_figure(spec, grids[options.selected_index], grids, shows_visits)
    first_method = snapshot.methods[0]
    grid = (
        grids[options.selected_index].value_grid
        if grids
        else build_value_grid(first_method, first_method.w)
    )
    exact_labeled_grid = LabeledValueGrid(
        grid.problem.optimum_name, current_theme.muted_color, grid.exact_grid
    )
    return build_value_grid_figure(spec, exact_labeled_grid, grids, shows_visits=False)


supports_iterate_history.register(ValueGridPlotSpec, lambda _spec: False)
register_plot_tool("value_grid", ValueGridTool)
