"""The vector tracer.

Vectors are lazy: no IR is emitted until a vector is indexed, reduced or stored, and all elementwise
operations are then fused into one pass. With one lane, that pass is vectorized over coordinates.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

from sa_core.jit.control_flow import MutableScalar, range_loop
from sa_core.jit.ir_builder import INT32, INT64, current_function
from sa_core.jit.scalar import (
    ScalarOperand,
    ScalarTracer,
    emit_select,
    get_vector_width,
    vector_type,
)

type Operand = VectorTracer | ScalarOperand
MAX_VECTOR_WIDTH = 16
_MIN_LOOP_LENGTH = 3 * MAX_VECTOR_WIDTH  # shorter vectors are fully unrolled


@dataclass(frozen=True, eq=False)
class VectorSlice:
    """`width` consecutive coordinates from `start`, which is an int or a tracer."""

    start: Any
    width: int = 1

    def with_offset(self, offset: ScalarOperand) -> VectorSlice:
        return VectorSlice(self.start + offset, self.width)


def iterate_slices(length: int) -> Iterator[VectorSlice]:
    """Yield slices that cover `length` coordinates, in increasing order.

    With several lanes, every slice has width 1. With one lane, slices are as wide as possible.
    A long vector emits a loop whose body is the caller's code for one slice with a traced `start`.
    """
    covered_length = 0
    has_single_lane = current_function.get().lane_count == 1
    if length >= _MIN_LOOP_LENGTH:
        width = MAX_VECTOR_WIDTH if has_single_lane else 1
        covered_length = length - length % width
        yield VectorSlice(0, width)
        yield from (VectorSlice(start, width) for start in range_loop(covered_length, width, width))
    if has_single_lane:
        for width in (MAX_VECTOR_WIDTH, MAX_VECTOR_WIDTH, 8, 4):
            if length - covered_length >= width:
                yield VectorSlice(covered_length, width)
                covered_length += width
    yield from map(VectorSlice, range(covered_length, length))


def map_elementwise(function: Callable[..., ScalarTracer], *operands: Operand) -> Any:
    """Apply `function` to each coordinate of `operands`, broadcasting scalars.

    Args:
        function: Emits the result for one scalar of each operand.
        operands: Scalars, and vectors of equal length.

    Returns:
        A lazy vector, or a scalar tracer if no operand is a vector.
    """
    vectors = [operand for operand in operands if isinstance(operand, VectorTracer)]

    def emit_slice(vector_slice: VectorSlice) -> ScalarTracer:
        return function(*(load_operand_slice(operand, vector_slice) for operand in operands))

    return VectorTracer(len(vectors[0]), emit_slice) if vectors else function(*operands)


def load_operand_slice(operand: Operand, vector_slice: VectorSlice) -> ScalarOperand:
    """Emit the coordinates `vector_slice` of a vector `operand`; return a scalar unchanged."""
    return operand.load_slice(vector_slice) if isinstance(operand, VectorTracer) else operand


def _build_elementwise_operator(
    operation: Any, reflected: bool = False
) -> Callable[[VectorTracer, Operand], VectorTracer]:
    """Build a vector method from the scalar `operation`; `reflected` swaps the operands."""

    def apply_operation(self: VectorTracer, other: Operand) -> VectorTracer:
        operands = (other, self) if reflected else (self, other)
        result: VectorTracer = map_elementwise(operation, *operands)
        return result

    return apply_operation


class VectorTracer:
    """A lazy vector with a length fixed at trace time.

    Args:
        length: Number of coordinates.
        emit_slice: Emits the coordinates in a `VectorSlice`. Cached per slice object, so that a
            shared subexpression is emitted once per pass.
    """

    def __init__(self, length: int, emit_slice: Callable[[VectorSlice], ScalarTracer]) -> None:
        self._length = length
        self.load_slice = cache(emit_slice)

    __add__ = _build_elementwise_operator(operator.add)
    __radd__ = _build_elementwise_operator(operator.add, reflected=True)
    __sub__ = _build_elementwise_operator(operator.sub)
    __rsub__ = _build_elementwise_operator(operator.sub, reflected=True)
    __mul__ = _build_elementwise_operator(operator.mul)
    __rmul__ = _build_elementwise_operator(operator.mul, reflected=True)
    __truediv__ = _build_elementwise_operator(operator.truediv)
    __pow__ = _build_elementwise_operator(operator.pow)
    __le__ = _build_elementwise_operator(operator.le)
    equals = _build_elementwise_operator(ScalarTracer.equals)

    def __abs__(self) -> VectorTracer:
        return VectorTracer(len(self), lambda vector_slice: abs(self.load_slice(vector_slice)))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: ScalarOperand) -> ScalarTracer:
        return self.load_slice(VectorSlice(index))

    def __iter__(self) -> Iterator[ScalarTracer]:
        return (self[index] for index in range(len(self)))

    def __matmul__(self, other: VectorTracer) -> ScalarTracer:
        return (self * other).sum()

    def get_subvector(self, start: ScalarOperand, length: int) -> VectorTracer:
        """Return a lazy view of `length` coordinates from index `start`."""
        return VectorTracer(
            length, lambda vector_slice: self.load_slice(vector_slice.with_offset(start))
        )

    def split(self, length: int) -> list[VectorTracer]:
        """Split the vector into consecutive lazy views of `length` coordinates each."""
        starts = range(0, len(self), length)
        if len(starts) <= 1:
            return [self]
        return [self.get_subvector(start, length) for start in starts]

    def sum(self) -> ScalarTracer:
        """Emit the sum of all coordinates."""
        return self.reduce(operator.add, 0.0)

    def all(self) -> ScalarTracer:
        """Emit the logical AND of all coordinates of a boolean vector."""
        if len(self) < MAX_VECTOR_WIDTH:
            return self.reduce(operator.and_, True)
        # A long vector of floats reduces faster than one of booleans.
        is_false = VectorTracer(
            len(self), lambda vector_slice: emit_select(self.load_slice(vector_slice), 0.0, 1.0)
        )
        return is_false.sum().equals(0)

    def reduce(
        self, combine: Callable[[ScalarTracer, ScalarTracer], ScalarTracer], identity: float
    ) -> ScalarTracer:
        """Emit a reduction, in an order that depends only on the length and the lane count.

        Args:
            combine: Emits an associative and commutative operation on two partial results.
            identity: Identity element of `combine`.
        """
        lane_count = current_function.get().lane_count
        accumulator = None
        if len(self) >= _MIN_LOOP_LENGTH:
            accumulator = MutableScalar(
                identity, lane_count if lane_count > 1 else MAX_VECTOR_WIDTH
            )
        partials = []
        for vector_slice in iterate_slices(len(self)):
            if accumulator and isinstance(vector_slice.start, ScalarTracer):
                accumulator.value = combine(accumulator.value, self.load_slice(vector_slice))
            else:
                partials.append(self.load_slice(vector_slice))
        if accumulator:
            partials.append(accumulator.value)
        if lane_count == 1:
            for width in (MAX_VECTOR_WIDTH, 8, 4, 2):
                widest_partials = [
                    part for part in partials if get_vector_width(part.ir_value) == width
                ]
                if widest_partials:
                    partials = [part for part in partials if part not in widest_partials]
                    partials.append(combine(*_split_halves(reduce(combine, widest_partials))))
        return reduce(combine, partials)

    def subtract_from_first(self, amount: ScalarTracer) -> VectorTracer:
        """Return a lazy vector with `amount` subtracted from coordinate 0."""
        basis_vector = self.build_basis_vector(0)

        def emit_slice(vector_slice: VectorSlice) -> ScalarTracer:
            if isinstance(vector_slice.start, int):
                excludes_first = vector_slice.start != 0
            else:  # the loop in `iterate_slices` starts after the first slice
                excludes_first = vector_slice.width == MAX_VECTOR_WIDTH
            if excludes_first:
                return self.load_slice(vector_slice)
            return self.load_slice(vector_slice) - emit_select(
                basis_vector.load_slice(vector_slice) > 0, amount, 0.0
            )

        return VectorTracer(len(self), emit_slice)

    def build_basis_vector(self, index: ScalarOperand) -> VectorTracer:
        """Return a lazy vector of the same length that is 1 at `index` and 0 elsewhere."""

        def emit_slice(vector_slice: VectorSlice) -> ScalarTracer:
            offsets = ScalarTracer(
                vector_type(INT64, vector_slice.width)(
                    [*range(vector_slice.width)] if vector_slice.width > 1 else 0
                )
            )
            return emit_select((offsets + vector_slice.start).equals(index), 1.0, 0.0)

        return VectorTracer(len(self), emit_slice)


def _split_halves(tracer: ScalarTracer) -> list[ScalarTracer]:
    """Emit the lower and the upper half of the LLVM vector in `tracer`."""
    builder = current_function.get().builder
    vector = tracer.ir_value
    half_width = get_vector_width(vector) // 2
    if half_width == 1:
        return [ScalarTracer(builder.extract_element(vector, INT32(lane))) for lane in (0, 1)]
    mask_type = vector_type(INT32, half_width)
    masks = [mask_type([*range(start, start + half_width)]) for start in (0, half_width)]
    return [ScalarTracer(builder.shuffle_vector(vector, vector, mask)) for mask in masks]
