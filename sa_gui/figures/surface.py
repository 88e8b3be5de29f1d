"""The 3D surface plot, with the trajectories and the direction arrows of the current step."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from sa_core.algorithm.plot_specs import ContourPlotSpec
from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import _
from sa_core.engine.results.snapshot import Snapshot
from sa_core.simulation.step_details import StepDetails
from sa_gui.figures.contour import (
    build_plane_legend,
    build_plane_scales,
    project_trajectory,
    select_plotted_samples,
)
from sa_gui.figures.cross_section import PlaneSlice, get_start_point
from sa_gui.figures.downsampling import sample_ensemble_points
from sa_gui.figures.end_markers import enlarge_overlapped_markers
from sa_gui.figures.estimates import list_visible_estimates
from sa_gui.figures.layers import LayerGroup
from sa_gui.figures.surface_mesh import SurfaceMesh
from sa_gui.rendering.annotations import Annotation, AnnotationGroup
from sa_gui.rendering.axis_scale import AxisScale
from sa_gui.rendering.figure import BackgroundLayer, Figure, create_legend_entry
from sa_gui.rendering.layer_cache import CachedLayer
from sa_gui.rendering.polyline import resample_polyline
from sa_gui.rendering.primitives import Arrow, CrossMarkers, Line, Mark, Scatter
from sa_gui.rendering.projection import (
    DOMAIN_HALF_DIAGONAL,
    MAX_SURFACE_HEIGHT,
    Camera,
    OcclusionMap,
)
from sa_gui.rendering.surface_raster import SurfaceRaster
from sa_gui.widgets.theme import current_theme

_RESAMPLE_SPACING = 0.04  # between the vertices of a resampled trajectory, in normalized units
_MAX_INSERTED_POINTS = 400  # per trajectory
_ARROW_LENGTH = 0.42
_OCCLUDED_OPACITY = 0.4  # for lines behind the surface


class SurfaceFigureBuilder:
    """Builds surface figures, caching the mesh until the problem, plane, axes or theme change."""

    def __init__(self) -> None:
        self._cached_mesh: tuple[object, SurfaceMesh] | None = None

    def build_figure(
        self,
        snapshot: Snapshot,
        spec: ContourPlotSpec,
        plane: PlaneSlice,
        camera: Camera,
        is_rotating: bool,
    ) -> Figure:
        problem = snapshot.experiment.problem
        samples = select_plotted_samples(spec)
        x_scale, y_scale = build_plane_scales(snapshot, plane, samples, margin=0.1)
        cache_key = (*problem.to_dict().values(), plane, x_scale, y_scale, current_theme.is_dark)
        if not self._cached_mesh or self._cached_mesh[0] != cache_key:
            self._cached_mesh = cache_key, SurfaceMesh(spec, plane, x_scale, y_scale)
        scene = _Scene(self._cached_mesh[1], plane, camera)

        low, high = camera.project_y(
            [-DOMAIN_HALF_DIAGONAL, DOMAIN_HALF_DIAGONAL], [0, MAX_SURFACE_HEIGHT]
        ).tolist()
        view_x_scale, view_y_scale = (
            AxisScale("", -DOMAIN_HALF_DIAGONAL - 0.3, DOMAIN_HALF_DIAGONAL + 0.2),
            AxisScale("", low - 0.14, high + 0.04),
        )
        figure = Figure(spec.title, view_x_scale, view_y_scale, has_equal_aspect=True)
        figure.background_layer = BackgroundLayer(
            (cache_key, camera, is_rotating),
            lambda _viewport: scene.build_background_marks(samples, is_rotating),
        )
        ensemble_marks = [
            scene.build_scatter(w, color, 2, 0.5) for w, color in sample_ensemble_points(snapshot)
        ]
        figure.marks.append(LayerGroup("cloud", [*ensemble_marks]))
        figure.marks += scene.build_trajectory_marks(snapshot)
        start_marker = scene.build_scatter(get_start_point(snapshot), current_theme.foreground, 14)
        optima = problem.optima
        # Occluded optima show only the smaller of the two crosses.
        figure.marks.append(replace(start_marker, is_hollow=True))
        figure.marks.append(
            CrossMarkers(*scene.project_to_view(optima), current_theme.foreground, 4)
        )
        figure.marks.append(
            CrossMarkers(
                *scene.project_unoccluded(scene.project_onto_surface(optima)),
                current_theme.foreground,
                7,
            )
        )
        if reference := snapshot.methods[0].plan.reference:
            figure.marks.append(
                scene.build_scatter(np.array(reference), current_theme.foreground, 5)
            )
        figure.legend += [
            create_legend_entry("○", _("initial iterate w₁")),
            *build_plane_legend(snapshot, plane),
        ]
        _add_step_arrows(figure, scene, snapshot)
        return figure


_get_occlusion_map = lru_cache(maxsize=1)(OcclusionMap)


class _Scene:
    """Projects points of the problem onto the surface mesh and then into view coordinates."""

    def __init__(self, mesh: SurfaceMesh, plane: PlaneSlice, camera: Camera) -> None:
        self._mesh, self._plane, self._camera = mesh, plane, camera
        self._occlusion_map = _get_occlusion_map(mesh.height_field, camera)

    def build_background_marks(self, samples: FloatArray, is_rotating: bool) -> list[Mark]:
        mesh, camera = self._mesh, self._camera
        axis_marks, axis_labels = mesh.build_axes(camera)
        marks = [
            *axis_marks,
            SurfaceRaster(mesh.height_field, camera, is_rotating),
            Line(
                *self.project_unoccluded(mesh.contours),
                current_theme.foreground,
                1 / current_theme.scale_factor,
                0.22,
            ),
            Line(*self.project_unoccluded(mesh.boundary), current_theme.muted_color, 1.3),
            Scatter(
                *self.project_unoccluded(mesh.project_onto_surface(mesh.normalize_points(samples))),
                current_theme.muted_color,
                3,
                0.6,
            ),
        ]
        return [*marks, axis_labels] if is_rotating else [CachedLayer(marks), axis_labels]

    def project_unoccluded(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Project (u, v, z) `points`, shape (3, point_count), to view x and y; NaN if occluded."""
        u, v, z = points
        return self._camera.project_points(
            u, v, np.where(self._occlusion_map.is_occluded(u, v, z), np.nan, z)
        )

    def project_onto_surface(self, w: FloatArray) -> FloatArray:
        """Return the surface points (u, v, z), shape (3, point_count), of the iterates `w`."""
        return self._mesh.project_onto_surface(
            self._mesh.normalize_points(self._plane.project_points(np.atleast_2d(w)))
        )

    def project_to_view(self, w: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._camera.project_points(*self.project_onto_surface(w))

    def build_scatter(self, w: FloatArray, color: str, size: float, alpha: float = 1.0) -> Scatter:
        return Scatter(*self.project_to_view(w), color, size, alpha)

    def build_trajectory_marks(self, snapshot: Snapshot) -> list[Mark]:
        estimates = [
            (estimate, color)
            for method, estimate, _name, color in list_visible_estimates(snapshot)
            if method.last_step
        ]
        occluded_lines, lines = [], []
        for estimate, color in estimates:
            vertices = project_trajectory(estimate, self._plane)
            domain_points = self._mesh.normalize_points(vertices)
            u, v, z = self._mesh.project_onto_surface(
                resample_polyline(
                    domain_points + 1, (2, 2), _RESAMPLE_SPACING, _MAX_INSERTED_POINTS
                )
                - 1
            )
            x, y = self._camera.project_points(u, v, z)
            is_occluded = self._occlusion_map.is_occluded(u, v, z)
            width = 2.6 if len(vertices) <= 300 else 1.8
            lines.append(Line(x, np.where(is_occluded, np.nan, y), color, width))
            if is_occluded.any():
                dilated_mask = is_occluded | np.roll(is_occluded, 1) | np.roll(is_occluded, -1)
                occluded_lines.append(
                    Line(x, np.where(dilated_mask, y, np.nan), color, width, _OCCLUDED_OPACITY)
                )
        markers = [self.build_scatter(estimate.w, color, 9) for estimate, color in estimates]
        markers = enlarge_overlapped_markers(markers, overlap_distance=0.02)
        marker_outlines = [
            replace(marker, color=current_theme.background, size=marker.size + 3)
            for marker in markers
        ]
        return [*occluded_lines, *lines, *marker_outlines, *markers]

    def build_step_arrows(self, step: StepDetails, color: str) -> list[Mark]:
        arrows, labels = [], []
        for name, direction, is_rule_direction in _list_step_directions(step):
            arrow_color = color if is_rule_direction else current_theme.foreground
            if arrow := self._build_tangent_arrow(
                step.w_before, -self._plane.project_points(direction), arrow_color
            ):
                (x, tip_x), (y, tip_y) = arrow.x, arrow.y
                arrows.append(arrow)
                labels.append(Annotation(name, (tip_x, tip_y), (tip_x - x, tip_y - y), arrow_color))
        return [AnnotationGroup(labels, has_background=True), *arrows] if arrows else []

    def _build_tangent_arrow(
        self, w: FloatArray, direction: FloatArray, color: str
    ) -> Arrow | None:
        """Build an arrow tangent to the surface at `w`, or return None if it is undefined."""
        tail = self.project_onto_surface(w)[:, 0]
        norm = math.hypot(*direction)
        if not 0 < norm < math.inf or np.isnan(tail).any():
            return None
        tangent = np.append(
            direction / norm,
            self._mesh.compute_directional_derivative(tail[:2], direction / norm),
        )
        tip = tail + _ARROW_LENGTH * tangent / math.hypot(*tangent)
        x, y = self._camera.project_points(*np.column_stack([tail, tip]))
        return Arrow((x[0], x[1]), (y[0], y[1]), color)


def _add_step_arrows(figure: Figure, scene: _Scene, snapshot: Snapshot) -> None:
    """Add one method's step arrows to `figure`, preferring a method with momentum."""
    candidates = [
        (step, method.name, current_theme.get_method_color(index))
        for index, method in snapshot.visible_methods.items()
        if (step := method.last_step) and not method.diverged_at
    ]
    if candidates:
        step, name, color = max(
            candidates,
            key=lambda candidate: (
                _has_momentum(candidate[0]),
                len(_list_step_directions(candidate[0])),
            ),
        )
        figure.marks += scene.build_step_arrows(step, color)
        label = _("current step of {method}, not to scale").format(method=name)
        figure.legend.append(create_legend_entry("→", label, color))


def _has_momentum(step: StepDetails) -> bool:
    """Return whether the update direction is part of the optimizer state."""
    return step.plan.rule.equations.direction_name in step.plan.rule.equations.state_names


def _list_step_directions(step: StepDetails) -> list[tuple[str, FloatArray, bool]]:
    """Return (label, vector, is_rule_direction) tuples. The update is opposite to each vector."""
    if step.plan.rule.is_gradient_free:
        gradient_name = _("−gradient estimate")
    else:
        is_exact = step.plan.is_noiseless or not step.plan.problem.is_noisy
        gradient_name = _("−gradient") if is_exact else _("−stochastic gradient")
    directions = [(gradient_name, step.observation, False)]
    if step.direction is not None and step.plan.rule.equations.direction_name != "g":
        name = _("momentum") if _has_momentum(step) else _("update direction")
        directions.append((name, step.direction, True))
    return directions
