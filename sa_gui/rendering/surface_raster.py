"""Rasterizes a height field with the floating horizon algorithm.

Each pixel column samples the surface from near to far. A sample is visible if it projects above all
nearer samples, or below them for the underside, and colors the pixels beyond the old horizon.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QImage, QPainter

from sa_core.common.array_types import FloatArray
from sa_gui.rendering.painter_utils import get_pixel_ratio
from sa_gui.rendering.primitives import Viewport
from sa_gui.rendering.projection import RASTER_GRID_SIZE, Camera, HeightField

_VECTOR_OUTPUT_PIXEL_RATIO = 3.0  # image pixels per viewport pixel in SVG and PDF output
_MAX_COLUMN_COUNT = 1800
_MAX_LOW_RESOLUTION_COLUMN_COUNT = 440


@dataclass(frozen=True)
class SurfaceRaster:
    height_field: HeightField
    camera: Camera
    is_low_resolution: bool = False  # set during rotation

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        corner_x = self.camera.rotate_to_view([1, 1], [1, -1])[0]
        left = max(viewport.x_scale.low, -abs(corner_x).max())
        right = min(viewport.x_scale.high, abs(corner_x).max())
        (left_pixel, right_pixel), _ = viewport.to_pixels([left, right], 0)
        if right_pixel - left_pixel < 2 or viewport.height < 2:
            return
        left_pixel, right_pixel = math.ceil(left_pixel), math.floor(right_pixel)
        max_column_count = (
            _MAX_LOW_RESOLUTION_COLUMN_COUNT if self.is_low_resolution else _MAX_COLUMN_COUNT
        )
        pixel_ratio = min(
            get_pixel_ratio(painter) or _VECTOR_OUTPUT_PIXEL_RATIO,
            max_column_count / (right_pixel - left_pixel),
        )
        column_count, row_count = (
            math.ceil(pixel_ratio * (right_pixel - left_pixel)),
            math.ceil(pixel_ratio * viewport.height),
        )
        fractions = (
            left_pixel + (np.arange(column_count) + 0.5) * (right_pixel - left_pixel) / column_count
        ) / viewport.width
        view_x = viewport.x_scale.low + fractions * (viewport.x_scale.high - viewport.x_scale.low)
        projected_y, colors = self._sample_rays(
            view_x,
            min(column_count // 3 if self.is_low_resolution else column_count, RASTER_GRID_SIZE)
            + 2,
        )
        projected_y -= viewport.y_scale.low
        projected_y *= row_count / (viewport.y_scale.high - viewport.y_scale.low)
        pixels = np.ascontiguousarray(_rasterize_columns(projected_y, colors, row_count).T[::-1])
        image = QImage(
            pixels.data, column_count, row_count, QImage.Format.Format_ARGB32_Premultiplied
        )
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(
            QRectF(QPointF(left_pixel, 0), QPointF(right_pixel, viewport.height)), image.copy()
        )
        painter.restore()

    def _sample_rays(
        self, view_x: FloatArray, sample_count: int
    ) -> tuple[FloatArray, NDArray[np.uint32]]:
        """Sample the surface along each column's ray, from the domain's near to its far edge.

        Args:
            view_x: Horizontal view coordinate of each column, shape (column_count,).
            sample_count: Samples per ray.

        Returns:
            Projected y and ARGB color, each of shape (column_count, sample_count).
        """
        camera = self.camera
        starts = np.array(camera.rotate_to_world(view_x, 0))
        direction = np.array(camera.rotate_to_world(0, 1))[:, None]
        with np.errstate(all="ignore"):
            crossings = (-1 - starts) / direction, (1 - starts) / direction
        near_depth, far_depth = np.fmin(*crossings).max(axis=0), np.fmax(*crossings).min(axis=0)
        fractions = np.linspace(0, 1, sample_count, dtype=np.float32)

        def interpolate_samples(start: FloatArray, end: FloatArray) -> FloatArray:
            start, end = start.astype(np.float32), end.astype(np.float32)
            return start[:, None] + (end - start)[:, None] * fractions

        ends = (
            (starts + direction * depth + 1) * ((RASTER_GRID_SIZE - 1) / 2) + 0.5
            for depth in (near_depth, far_depth)
        )
        column, row = (
            interpolate_samples(*endpoints).astype(np.int32)
            for endpoints in zip(*ends, strict=True)
        )
        flat_indices = (row * RASTER_GRID_SIZE + column).astype(np.intp)
        projected_y = camera.project_y(
            interpolate_samples(near_depth, far_depth),
            self.height_field.upsampled_heights.take(flat_indices, mode="clip"),
        )
        colors = self.height_field.colors.take(flat_indices, mode="clip")
        if self.height_field.has_missing_values:
            is_missing = np.isnan(projected_y)
            colors[:, 1:][is_missing[:, :-1]] = 0
            first_defined_y = projected_y[
                np.arange(len(projected_y)), is_missing.argmin(axis=1), None
            ]
            projected_y = np.where(is_missing, np.nan_to_num(first_defined_y), projected_y)
        return projected_y, colors


def _rasterize_columns(
    projected_y: FloatArray, colors: NDArray[np.uint32], row_count: int
) -> NDArray[np.uint32]:
    """Fill each pixel column with the colors of its visible samples.

    Args:
        projected_y: In pixels from the bottom, shape (column_count, sample_count).
        colors: ARGB, of the same shape.
        row_count: Image height in pixels.

    Returns:
        ARGB pixels of shape (column_count, row_count), bottom row first.
    """
    sample_count = projected_y.shape[1]
    heights = projected_y.clip(0, row_count).astype(np.int32)
    # Spans from the bottom: transparent, underside (far to near), top (near to far), transparent.
    edges = np.zeros((len(projected_y), 2 * sample_count + 2), np.int32)
    np.minimum.accumulate(heights, axis=1, out=edges[:, sample_count:0:-1])
    np.maximum.accumulate(heights, axis=1, out=edges[:, sample_count + 1 : -1])
    edges[:, -1] = row_count
    span_colors = np.zeros((len(projected_y), 2 * sample_count + 1), np.uint32)
    underside_colors = colors - (colors >> 2 & 0x3F3F3F)  # a quarter darker
    span_colors[:, sample_count - 1 : 0 : -1] = underside_colors[:, 1:]
    span_colors[:, sample_count + 1 : -1] = colors[:, 1:]
    return np.repeat(span_colors.ravel(), np.diff(edges, axis=1).ravel()).reshape(
        len(projected_y), row_count
    )
