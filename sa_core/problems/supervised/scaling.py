"""The coefficients of a linear model, and their conversion between internal and user units.

A model has one output, or one per class; w concatenates the outputs' coefficients. The simulation
may use standardized features, while results are reported in the data's units.
"""

from functools import cached_property

import numpy as np

from sa_core.common.array_types import FloatArray
from sa_core.common.i18n import N_, _
from sa_core.common.settings import declare_setting
from sa_core.jit import VectorTracer, as_traced_array, clip, concatenate_vectors, materialize_vector
from sa_core.problems.dataset import DatasetProblem
from sa_core.problems.supervised.design_matrix import build_design_matrix, compute_feature_scaling


class LinearModelProblem(DatasetProblem):
    has_target = True

    target: str | None = None
    standardize: bool = declare_setting(
        True,
        N_("Standardize"),
        N_(
            "Scale each feature to mean 0 and standard deviation 1. Results are in the data's "
            "units."
        ),
        is_advanced=True,
    )

    @property
    def column_count(self) -> int:
        """The number of coefficients per output: the intercept and one per feature."""
        return int(self.samples.shape[1])

    @property
    def output_count(self) -> int:
        return 1

    @property
    def dim(self) -> int:
        return self.output_count * self.column_count

    def get_coordinate_name(self, index: int) -> str:
        output_index, column_index = divmod(index, self.column_count)
        name = self.dataset.column_names[column_index - 1] if column_index else _("intercept")
        return (
            f"{self.dataset.class_names[output_index]}: {name}" if self.output_count > 1 else name
        )

    @cached_property
    def _feature_scaling(self) -> tuple[FloatArray, FloatArray]:
        return compute_feature_scaling(self.dataset)

    @cached_property
    def sample_matrix(self) -> FloatArray:
        return build_design_matrix(
            self.samples, self._feature_scaling if self.standardize else None
        )

    @property
    def design_matrix(self) -> FloatArray:
        """`sample_matrix` without its leading column of ones, shape (row_count, column_count)."""
        return self.sample_matrix[:, 1:]

    def _to_data_units(self, w: FloatArray) -> FloatArray:
        mean, sd = self._feature_scaling
        with np.errstate(all="ignore"):
            blocks: FloatArray = w.reshape(-1, self.column_count) * np.append(1, 1 / sd)
            # Not a matrix product, whose rounding would depend on the number of rows.
            blocks[:, 0] -= np.einsum("ij,j->i", blocks[:, 1:], mean)
        return blocks.reshape(w.shape)

    def to_user_units(self, w: FloatArray) -> FloatArray:
        """Convert `w`, of shape (point_count, dim), to the data's units.

        Softmax is invariant to a common shift, so coefficients are centered across the classes.
        """
        w = self._to_data_units(w) if self.standardize else w
        if self.output_count == 1:
            return w
        with np.errstate(all="ignore"):
            blocks = w.reshape(len(w), self.output_count, self.column_count)
            return np.asarray(blocks - blocks.mean(axis=1, keepdims=True)).reshape(w.shape)

    def to_internal_units(self, w: FloatArray) -> FloatArray:
        if not self.standardize:
            return w
        mean, sd = self._feature_scaling
        blocks = w.reshape(-1, self.column_count)
        with np.errstate(all="ignore"):
            return np.column_stack(
                [blocks[:, 0] + blocks[:, 1:] @ mean, blocks[:, 1:] * sd]
            ).reshape(w.shape)

    # Traced versions for the compiled loop

    @cached_property
    def unit_conversion(self) -> FloatArray:
        """Each coefficient's scale factor and feature mean, shape (2, column_count)."""
        mean, sd = (
            self._feature_scaling
            if self.standardize
            else np.outer([0, 1], np.ones(self.column_count - 1))
        )
        with np.errstate(all="ignore"):
            return np.array([np.append(1, 1 / sd), np.append(0, mean)])

    def emit_user_units(self, w: VectorTracer) -> VectorTracer:
        scale, feature_mean = map(as_traced_array(self.unit_conversion).get_row, (0, 1))
        blocks = w.split(len(scale))
        if self.standardize:
            blocks = [
                (block * scale).subtract_from_first((block * scale) @ feature_mean)
                for block in blocks
            ]
        if len(blocks) > 1:
            mean = materialize_vector(sum(blocks[1:], blocks[0]) / len(blocks))
            blocks = [block - mean for block in blocks]
        return concatenate_vectors(blocks)

    def clip_to_bounds(
        self, w: VectorTracer, low: VectorTracer, high: VectorTracer
    ) -> VectorTracer:
        """Emit `w` clipped to the bounds `low` and `high`, which are in user units.

        The slopes are clipped first, because they shift the intercept's bounds in internal units.
        """
        scale, feature_mean = map(as_traced_array(self.unit_conversion).get_row, (0, 1))
        blocks: list[VectorTracer] = []
        length = len(scale)
        for block, block_low, block_high in zip(
            w.split(length), low.split(length), high.split(length), strict=True
        ):
            clipped_block = materialize_vector(clip(block, block_low / scale, block_high / scale))
            shift = (clipped_block * scale) @ feature_mean
            clipped_block[0] = clip(block[0], block_low[0] + shift, block_high[0] + shift)
            blocks.append(clipped_block)
        return concatenate_vectors(blocks)
