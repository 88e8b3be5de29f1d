"""The mouse tool that paints the cells of a grid map."""

import contextlib

import numpy as np
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QWidget

from sa_core.common.errors import InputError
from sa_core.common.i18n import N_, _
from sa_core.experiment.editing.families.mdp.map_editing import (
    BRUSH_LABELS,
    MAP_KEY_PATH,
    GridCell,
    get_grid_map,
    paint_map_cells,
)
from sa_core.problems.mdp.grid_map import START
from sa_gui.families.mdp.cell_colors import get_cell_fill_color
from sa_gui.families.mdp.cell_geometry import build_cell_outlines, find_cell
from sa_gui.families.mdp.grid_primitives import GridCells
from sa_gui.models.document import Document
from sa_gui.rendering.primitives import Mark, Scatter
from sa_gui.views.plots.problem_view import PlotTool, ProblemView, register_plot_tool
from sa_gui.widgets.bindings import on_appearance_change
from sa_gui.widgets.controls import ComboBox, create_button, create_label
from sa_gui.widgets.icons import create_swatch_icon
from sa_gui.widgets.layouts import NO_MARGINS, hbox
from sa_gui.widgets.theme import current_theme

_SAMPLES_PER_MOUSE_MOVE = 100  # one mouse move event can skip several cells


class MapBrush(PlotTool):
    """A brush that commits each stroke as one edit of the grid map.

    If the document rejects the edit, the next stroke is applied to the rejected map.
    """

    def __init__(self, document: Document, plot: ProblemView) -> None:
        super().__init__(plot)
        self._document = document
        self._canvas = plot.canvas
        self._stroke_cells: list[GridCell] = []
        self._last_position: complex | None = None
        self.cell_type_combo = ComboBox(
            N_("Select a cell type, then click or drag over the grid"), fit_contents=True
        )
        self._populate_combo()
        on_appearance_change(self, self._populate_combo)
        self.error_label = create_label(role="error", word_wrap=True)
        self.discard_button = create_button(
            N_("Discard"), N_("Revert to the last valid map"), "link"
        )
        self._error_row = QWidget()
        hbox((self.error_label, 1), self.discard_button, parent=self._error_row, margins=NO_MARGINS)
        plot.add_header_widget(self.cell_type_combo)
        plot.add_row(self._error_row)

        self.cell_type_combo.currentIndexChanged.connect(self._select_brush)
        self.discard_button.clicked.connect(
            lambda: self._commit_map(get_grid_map(document.experiment))
        )
        self._canvas.brush_moved.connect(self._extend_stroke)
        self._canvas.brush_released.connect(self._finish_stroke)
        document.state_changed.connect(self._update_widgets)
        self._update_widgets()

    def _populate_combo(self) -> None:
        with QSignalBlocker(self.cell_type_combo):
            self.cell_type_combo.set_items(
                {"": _("Paint: off")} | {symbol: _(label) for symbol, label in BRUSH_LABELS.items()}
            )
        for index, symbol in enumerate(BRUSH_LABELS, 1):
            self.cell_type_combo.setItemIcon(index, create_swatch_icon(get_cell_fill_color(symbol)))

    def _select_brush(self) -> None:
        self._document.view.brush = self.cell_type_combo.currentData()
        self._update_widgets()

    def _build_pending_map(self) -> str:
        """Return the rejected map, or else the active map, with the current stroke applied."""
        rejected_edit = self._document.rejected_edits.get(MAP_KEY_PATH)
        base_map = rejected_edit.text if rejected_edit else get_grid_map(self._document.experiment)
        return paint_map_cells(base_map, self._stroke_cells, self._document.view.brush)

    def _extend_stroke(self, x: float, y: float) -> None:
        position = complex(x, y)
        segment_points = np.linspace(
            position if self._last_position is None else self._last_position,
            position,
            _SAMPLES_PER_MOUSE_MOVE,
        )
        self._stroke_cells += dict.fromkeys(
            find_cell(point.real, point.imag) for point in segment_points.tolist()
        )
        self._last_position = position
        self._update_widgets()

    def _finish_stroke(self) -> None:
        text = self._build_pending_map()
        self._stroke_cells = []
        self._last_position = None
        if text:
            self._commit_map(text)

    def _commit_map(self, text: str) -> None:
        with contextlib.suppress(InputError):  # stored in `Document.rejected_edits`
            self._document.set_value(MAP_KEY_PATH, text)
        self._update_widgets()

    def _update_widgets(self) -> None:
        active_map = get_grid_map(self._document.experiment)
        rejected_edit = self._document.rejected_edits.get(MAP_KEY_PATH)
        brush = self._document.view.brush
        self.cell_type_combo.setCurrentIndex(self.cell_type_combo.findData(brush))
        self.cell_type_combo.setVisible(bool(active_map))
        self._canvas.set_brush_enabled(bool(active_map and brush))
        self._error_row.setVisible(bool(rejected_edit))
        if rejected_edit:
            template = _("The outlined cells have not been applied. {reason}")
            self.error_label.setText(template.format(reason=rejected_edit.error.reason))
        self._canvas.set_overlay(_build_diff_overlay(active_map, self._build_pending_map()))


def _build_diff_overlay(old_map: str, new_map: str) -> list[Mark]:
    """Build the primitives that highlight the cells of `new_map` that differ from `old_map`."""
    changes = {
        complex(column + 0.5, -row - 0.5): symbol
        for row, row_pair in enumerate(zip(old_map.split(), new_map.split(), strict=False))
        for column, (old_symbol, symbol) in enumerate(zip(*row_pair, strict=False))
        if symbol != old_symbol
    }
    if not changes:
        return []
    centers = np.array(list(changes))
    start_centers = centers[[symbol == START for symbol in changes.values()]]
    return [
        GridCells(centers.real, centers.imag, list(map(get_cell_fill_color, changes.values()))),
        build_cell_outlines(centers, current_theme.accent_color, 2),
        Scatter(
            start_centers.real, start_centers.imag, current_theme.foreground, 10, is_hollow=True
        ),
    ]


register_plot_tool("map_brush", MapBrush)
