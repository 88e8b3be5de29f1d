"""The exact mean and covariance of a run's state after k steps of a linear update."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from sa_core.algorithm.plan import SimulationPlan
from sa_core.common.array_types import FloatArray, IntArray
from sa_core.formula.codegen import FormulaProgram, build_formula_program
from sa_core.jit import (
    ScalarTracer,
    VectorTracer,
    allocate_buffer,
    as_traced_array,
    generate_vector,
    load_kernel_arguments,
    range_loop,
    where,
)
from sa_core.jit.tracing import compile_kernel
from sa_core.theory.linear_rule import ExpressionMatrix, append_error_sum_state
from sa_core.theory.resumable_recursion import UNDERFLOW_THRESHOLD, CheckpointedRecursion


class MomentState(NamedTuple):
    """Moments of the state variables: the error, the optimizer state and, if averaged, Σ error."""

    mean: FloatArray  # shape (variable_count, dim)
    covariance: FloatArray  # a block matrix, with one block per pair of variables


@dataclass(frozen=True, eq=False)
class LinearErrorModel:
    """The observation g = H e + noise, where e is the error. A diagonal H is stored as one row."""

    jacobian: FloatArray
    initial_error: FloatArray
    affine_terms: FloatArray  # the optimum and the vector of ones as rows, in the basis of H
    covariance_jacobian: FloatArray  # H for the covariance; equal eigenvalues may be merged
    # Row 0 is the upper triangle of the noise covariance. Any further rows are the coefficients of
    # E[e] and E[e eᵀ], as in `LeastSquares.compute_row_noise_matrix`.
    noise_coefficients: FloatArray


@dataclass(frozen=True, eq=False)
class _KernelInputs:
    plan: SimulationPlan
    model: LinearErrorModel
    coefficient_program: FormulaProgram  # evaluates the rule's linear form, row by row
    index_pairs: IntArray  # the (i, j) of each entry of an upper triangle
    mean: FloatArray
    covariance: FloatArray
    scratch: FloatArray  # has the shape of `covariance`


def _emit_moment_loop(
    inputs: _KernelInputs, variable_count: int, is_diagonal: bool, has_state_dependent_noise: bool
) -> None:
    """Emit a kernel of (start_step, end_step) that advances the moments in `inputs` in place.

    Each step is z <- M z for the mean, and S <- M S Mᵀ + the noise term for the covariance.
    """
    arguments = load_kernel_arguments(("start_step", "end_step"))
    model, plan = inputs.model, inputs.plan
    mean = as_traced_array(inputs.mean, writable=True)
    covariance = as_traced_array(inputs.covariance, writable=True)
    scratch = as_traced_array(inputs.scratch, writable=True)
    block_size = len(covariance) // variable_count
    column_count = variable_count + 3  # the variables, g, the optimum and 1

    def apply_transition(
        z: list[VectorTracer], jacobian: FloatArray, *offsets: VectorTracer
    ) -> list[VectorTracer]:
        """Emit M z plus the affine terms `offsets`. `z` holds one vector per variable."""
        h = as_traced_array(jacobian)
        g = h * z[0] if is_diagonal else generate_vector(len(h), lambda i: h.get_row(i) @ z[0])
        next_z = [allocate_buffer(len(g)) for _variable in z]
        for buffer, row in zip(next_z, matrix, strict=True):
            total = sum(
                map(VectorTracer.__mul__, [*z[1:], g, *offsets], row[1:], strict=False),
                z[0] * row[0],
            )
            buffer.assign(where(abs(total) <= UNDERFLOW_THRESHOLD, 0.0, total))
        return [*next_z]

    def emit_pair_loop(
        emit_body: Callable[[ScalarTracer, ScalarTracer, ScalarTracer], None],
    ) -> None:
        for pair_index in range_loop(len(noise)):
            emit_body(pair_index, *as_traced_array(inputs.index_pairs).get_row(pair_index))

    def add_quadratic_noise(pair_index: ScalarTracer, i: ScalarTracer, j: ScalarTracer) -> None:
        second_moment = covariance.get_row(i)[j] + mean[i] * mean[j]
        coefficients = noise_coefficients.get_row(1 + block_size + pair_index)
        noise.assign(noise + second_moment * coefficients)

    def add_noise_to_covariance(pair_index: ScalarTracer, i: ScalarTracer, j: ScalarTracer) -> None:
        for p, q in np.ndindex(variable_count, variable_count):
            term = matrix[p][variable_count] * matrix[q][variable_count] * noise[pair_index]
            row_offset, column_offset = p * block_size, q * block_size
            covariance[(i + row_offset) * len(covariance) + j + column_offset] += term
            mirrored_index = (j + row_offset) * len(covariance) + i + column_offset
            covariance[mirrored_index] += where(i < j, term, 0.0)

    for k in range_loop(arguments["end_step"] + 1, arguments["start_step"] + 1):
        sum_weight = (k >= plan.first_averaged_step) * 1.0 if plan.is_averaged else 0.0
        a = plan.step_size_source.emit_value(k)
        entries = inputs.coefficient_program.emit_values(a, k * 1.0, sum_weight)
        matrix = [
            entries[offset : offset + column_count]
            for offset in range(0, len(entries), column_count)
        ]

        noise_coefficients = as_traced_array(model.noise_coefficients)
        noise = allocate_buffer(len(noise_coefficients))
        noise.assign(noise_coefficients.get_row(0))
        if has_state_dependent_noise:
            for i in range_loop(block_size):
                noise.assign(noise + mean[i] * noise_coefficients.get_row(1 + i))
            emit_pair_loop(add_quadratic_noise)

        offsets = map(as_traced_array(model.affine_terms).get_row, (0, 1))
        mean_rows: list[VectorTracer] = [mean.get_row(p) for p in range(variable_count)]
        for p, vector in enumerate(apply_transition(mean_rows, model.jacobian, *offsets)):
            mean.get_writable_row(p).assign(vector)

        # Each pass multiplies by M and transposes, so two passes give M S Mᵀ.
        for source, target in ((covariance, scratch), (scratch, covariance)):
            for i in range_loop(len(source)):
                z = [
                    source.get_row(i).get_subvector(p * block_size, block_size)
                    for p in range(variable_count)
                ]
                for p, vector in enumerate(apply_transition(z, model.covariance_jacobian)):
                    for j in range_loop(block_size):
                        target[(j + p * block_size) * len(target) + i] = vector[j]
        emit_pair_loop(add_noise_to_covariance)


class MomentRecursion(CheckpointedRecursion[MomentState, MomentState]):
    """The moments of `model` under the rule `linear_form`, from `derive_linear_form`."""

    def __init__(
        self, plan: SimulationPlan, linear_form: ExpressionMatrix, model: LinearErrorModel
    ) -> None:
        rows = append_error_sum_state(linear_form) if plan.is_averaged else linear_form
        block_size = model.covariance_jacobian.shape[1]
        program = build_formula_program(sum(rows, ()), ("a", "k", "sum_weight"))
        index_pairs = np.column_stack(np.triu_indices(block_size))
        self._build_inputs = partial(_KernelInputs, plan, model, program, index_pairs)
        is_diagonal = len(model.jacobian) == 1
        has_state_dependent_noise = len(model.noise_coefficients) > 1
        self._static_arguments = len(rows), is_diagonal, has_state_dependent_noise
        mean = np.outer(np.eye(len(rows))[0], model.initial_error)
        state_size = len(rows) * block_size
        super().__init__(MomentState(mean, np.zeros((state_size, state_size))))

    def build_stepper(self, state: MomentState) -> Callable[[int, int], None]:
        inputs = self._build_inputs(state.mean, state.covariance, state.covariance.copy())
        kernel = compile_kernel(
            lambda traced_inputs: _emit_moment_loop(traced_inputs, *self._static_arguments),
            inputs,
            key=(MomentRecursion, self._static_arguments),
            lane_count=1,
            call_argument_count=2,
        )
        return kernel.bind_arguments(inputs)

    def copy_state(self, state: MomentState) -> MomentState:
        return MomentState(state.mean.copy(), state.covariance.copy())

    def summarize_state(self, state: MomentState) -> MomentState:
        return state
