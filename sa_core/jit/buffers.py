"""Vectors in memory: stack buffers, array arguments and kernel arguments."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from sa_core.jit.control_flow import range_loop
from sa_core.jit.ir_builder import FLOAT64, INT32, INT64, POINTER, current_function
from sa_core.jit.scalar import (
    ScalarOperand,
    ScalarTracer,
    as_scalar_tracer,
    convert_scalar,
    emit_select,
    get_vector_width,
    vector_type,
)
from sa_core.jit.vector import (
    Operand,
    VectorSlice,
    VectorTracer,
    iterate_slices,
    load_operand_slice,
)

IR_TYPE_BY_DTYPE: dict[Any, Any] = {
    np.dtype(float): FLOAT64,
    np.dtype(np.int64): INT64,
    np.dtype(np.int32): INT32,
}
VALUES_PER_CACHE_LINE = 8
_MAX_PREFETCH_LENGTH = 256  # elements
_MAX_UNROLLED_LENGTH = 4


class Buffer(VectorTracer):
    """A vector in memory, laid out as (length, lane_count). Indexing emits loads and stores.

    Args:
        pointer: IR pointer, or a function that emits one at each access.
        length: Number of coordinates.
        element_type: `FLOAT64`, `INT64`, or `INT32`, which is widened to int64 on load.
        is_shared: All lanes share one copy. Loads are invariant unless `is_writable` is set.
    """

    def __init__(
        self, pointer: Any, length: int, element_type: Any = FLOAT64, is_shared: bool = False
    ) -> None:
        self.pointer = pointer
        self._length = length
        self._element_type = element_type
        self.is_writable = not is_shared
        self._lane_count = 1 if is_shared else current_function.get().lane_count
        self.load_slice = self._emit_load  # type: ignore[assignment]

    @property
    def value(self) -> ScalarTracer:
        return self[0]

    @value.setter
    def value(self, new_value: ScalarOperand) -> None:
        self[0] = new_value

    def __setitem__(self, index: ScalarOperand, new_value: ScalarOperand) -> None:
        self.store_slice(VectorSlice(index), new_value)

    def get_view(self, index: ScalarOperand, length: int = 1) -> Buffer:
        """Return a writable buffer that aliases `length` coordinates from `index`."""
        return _BufferView(self, index, length)

    def _emit_addresses(self, vector_slice: VectorSlice) -> list[Any]:
        """Emit the address of `vector_slice`: one if its start is uniform, else one per lane."""
        builder = current_function.get().builder
        start = as_scalar_tracer(vector_slice.start).ir_value
        width = get_vector_width(start)
        if width == 1:
            offsets = [builder.mul(start, INT64(self._lane_count))]
        else:
            offsets = [
                builder.add(
                    builder.mul(
                        builder.extract_element(start, INT32(lane)), INT64(self._lane_count)
                    ),
                    INT64(lane % self._lane_count),
                )
                for lane in range(width)
            ]
        base = self.pointer() if callable(self.pointer) else self.pointer
        return [
            builder.gep(base, [offset], inbounds=True, source_etype=self._element_type)
            for offset in offsets
        ]

    def _emit_load(self, vector_slice: VectorSlice) -> ScalarTracer:
        """Emit a load of `vector_slice`, or a gather if its start differs between lanes."""
        function = current_function.get()
        builder = function.builder
        addresses = self._emit_addresses(vector_slice)
        load_width = vector_slice.width * self._lane_count if len(addresses) == 1 else 1
        load_type = vector_type(self._element_type, load_width)
        loads = [builder.load(address, align=4, typ=load_type) for address in addresses]
        if not self.is_writable:
            loads = [function.mark_invariant(load) for load in loads]
        if len(loads) == 1:
            ir_value = loads[0]
        else:
            ir_value = vector_type(load_type, len(loads))(ir.Undefined)
            for lane, load in enumerate(loads):
                ir_value = builder.insert_element(ir_value, load, INT32(lane))
        if self._element_type == INT32:
            ir_value = builder.zext(ir_value, vector_type(INT64, get_vector_width(ir_value)))
        return ScalarTracer(ir_value)

    def store_slice(self, vector_slice: VectorSlice, new_value: ScalarOperand) -> None:
        """Emit a store or scatter of `new_value` to `vector_slice`, in the active lanes only."""
        function = current_function.get()
        builder = function.builder
        addresses = self._emit_addresses(vector_slice)
        is_scatter = len(addresses) > 1
        width = len(addresses) if is_scatter else vector_slice.width * self._lane_count
        active_mask = function.active_mask
        if active_mask is not None and not is_scatter:
            new_value = emit_select(active_mask, new_value, self._emit_load(vector_slice))
        ir_value = convert_scalar(new_value, self._element_type, width)
        if self._element_type == INT32:
            ir_value = builder.trunc(ir_value, vector_type(INT32, width))
        if not is_scatter:
            builder.store(ir_value, addresses[0], align=4)
            return
        # The address of an inactive lane may be invalid, or in use by another thread.
        scratch_slot = function.allocate_stack_slot(self._element_type)
        for lane, address in enumerate(addresses):
            if active_mask is not None:
                is_active = builder.extract_element(active_mask.ir_value, INT32(lane))
                address = builder.select(is_active, address, scratch_slot)
            builder.store(builder.extract_element(ir_value, INT32(lane)), address, align=4)

    def assign(self, new_value: Operand) -> None:
        """Emit stores of `new_value`, a vector or a broadcast scalar, to all coordinates."""
        assign_buffers_simultaneously([(self, new_value)])


class _BufferView(Buffer):
    """`length` coordinates of `buffer` from the index `start`, which may differ between lanes."""

    def __init__(self, buffer: Buffer, start: ScalarOperand, length: int) -> None:
        super().__init__(None, length)
        self._buffer = buffer
        self._start = start

    def _emit_load(self, vector_slice: VectorSlice) -> ScalarTracer:
        return self._buffer.load_slice(vector_slice.with_offset(self._start))

    def store_slice(self, vector_slice: VectorSlice, new_value: ScalarOperand) -> None:
        self._buffer.store_slice(vector_slice.with_offset(self._start), new_value)


class ArrayArgument(Buffer):
    """A row-major NumPy array shared by all runs. `len` is the row length; indices are flat.

    Args:
        pointer: IR pointer to the data.
        array: Supplies the dtype and the row length at trace time.
        row_count: Length of the first axis at run time.
    """

    def __init__(self, pointer: Any, array: NDArray[Any], row_count: ScalarTracer) -> None:
        super().__init__(pointer, array.shape[-1], IR_TYPE_BY_DTYPE[array.dtype], is_shared=True)
        self.row_count = row_count

    def get_row(self, index: ScalarOperand) -> VectorTracer:
        """Return a lazy view of row `index`, which may differ between lanes."""
        return self.get_subvector(index * len(self), len(self))

    def get_subvector(self, start: ScalarOperand, length: int) -> VectorTracer:
        """Return a lazy view. If `start` differs between lanes, elements are loaded in pairs."""
        elements = super().get_subvector(start, length)
        lane_count = get_vector_width(as_scalar_tracer(start).ir_value)
        if lane_count == 1 or self.is_writable or self._element_type != FLOAT64:
            return elements

        def emit_slice(vector_slice: VectorSlice) -> ScalarTracer:
            column = vector_slice.start
            if not isinstance(column, int) or column | 1 >= length:
                return elements.load_slice(vector_slice)
            return self._gather_pairs(start + (column & ~1))[column & 1]

        return VectorTracer(length, emit_slice)

    def _gather_pairs(self, start: ScalarOperand) -> list[ScalarTracer]:
        """Emit the elements at the per-lane indices `start` and `start` + 1, in one load per lane.

        LLVM merges the loads of repeated calls with the same `start`.
        """
        function = current_function.get()
        builder = function.builder
        pairs = [
            function.mark_invariant(builder.load(address, align=8, typ=vector_type(FLOAT64, 2)))
            for address in self._emit_addresses(VectorSlice(start))
        ]
        lane_count = len(pairs)
        even_lanes, odd_lanes = (
            _concatenate_ir_vectors(pairs[::2]),
            _concatenate_ir_vectors(pairs[1::2]),
        )
        columns = []
        for column in (0, 1):
            indices = [(lane & 1) * lane_count + (lane & ~1) + column for lane in range(lane_count)]
            mask = vector_type(INT32, lane_count)(indices)
            columns.append(ScalarTracer(builder.shuffle_vector(even_lanes, odd_lanes, mask)))
        return columns

    def get_writable_row(self, index: ScalarOperand) -> Buffer:
        """Return a writable view of row `index`. Requires a lane count of 1."""
        return self.get_view(index * len(self), len(self))

    def prefetch_row(self, index: ScalarTracer) -> None:
        """Emit prefetches for the leading cache lines and the last element of row `index`."""
        prefetch_length = min(len(self), _MAX_PREFETCH_LENGTH)
        for column in [*range(0, prefetch_length - 1, VALUES_PER_CACHE_LINE), len(self) - 1]:
            self.prefetch_element(index * len(self) + column)

    def prefetch_element(self, index: ScalarTracer) -> None:
        """Emit a read prefetch into all data cache levels, for the uniform flat `index`."""
        (address,) = self._emit_addresses(VectorSlice(index))
        current_function.get().emit_call("llvm.prefetch.p0", None, address, *map(INT32, (0, 3, 1)))


def _concatenate_ir_vectors(ir_vectors: list[Any]) -> Any:
    """Emit the concatenation of LLVM vectors of equal width, whose count is a power of 2."""
    if len(ir_vectors) == 1:
        return ir_vectors[0]
    half_count = len(ir_vectors) // 2
    low, high = (
        _concatenate_ir_vectors(ir_vectors[:half_count]),
        _concatenate_ir_vectors(ir_vectors[half_count:]),
    )
    width = 2 * get_vector_width(low)
    mask = vector_type(INT32, width)([*range(width)])
    return current_function.get().builder.shuffle_vector(low, high, mask)


class KernelArgument(ScalarTracer):
    """An int64 passed with each kernel call: an integer or the address of an array."""

    @property
    def pointer(self) -> Any:
        return current_function.get().entry_builder.inttoptr(self.ir_value, POINTER)

    def as_int_buffer(self) -> Buffer:
        """Interpret the argument as the address of a read-only int64 array shared by all lanes."""
        return Buffer(self.pointer, 0, INT64, is_shared=True)

    def get_block_buffer(self, offset: ScalarTracer, length: int = 1) -> Buffer:
        """Return a view of shape (length, lane_count), `offset` elements into a float64 array."""
        builder = current_function.get().builder
        return Buffer(builder.gep(self.pointer, [offset.ir_value], source_etype=FLOAT64), length)


def load_kernel_arguments(names: Sequence[str]) -> dict[str, KernelArgument]:
    """Emit loads of the per-call arguments, whose `names` are in call order; key them by name."""
    function = current_function.get()
    return {
        name: KernelArgument(function.load_argument(slot, INT64)) for slot, name in enumerate(names)
    }


def assign_buffers_simultaneously(pairs: Sequence[tuple[Buffer, Operand]]) -> None:
    """Emit one pass that evaluates every new value of a slice before storing any of them.

    Args:
        pairs: (buffer, new value). All buffers have the same length.
    """
    for vector_slice in iterate_slices(len(pairs[0][0])):
        values = [load_operand_slice(new_value, vector_slice) for _buffer, new_value in pairs]
        for (buffer, _new_value), value in zip(pairs, values, strict=True):
            buffer.store_slice(vector_slice, value)


def allocate_buffer(length: int) -> Buffer:
    """Allocate an uninitialized float64 stack buffer of `length` coordinates per lane."""
    function = current_function.get()
    return Buffer(function.allocate_stack_slot(FLOAT64, length * function.lane_count), length)


def materialize_vector(vector: VectorTracer) -> Buffer:
    """Evaluate the lazy `vector` into a new buffer, so that later stores do not affect it."""
    buffer = allocate_buffer(len(vector))
    buffer.assign(vector)
    return buffer


def concatenate_vectors(vectors: Sequence[VectorTracer]) -> VectorTracer:
    """Copy `vectors`, of equal length, into one buffer. A single vector is returned unchanged."""
    if len(vectors) == 1:
        return vectors[0]
    buffer = allocate_buffer(len(vectors) * len(vectors[0]))
    for index, vector in enumerate(vectors):
        buffer.get_view(index * len(vector), len(vector)).assign(vector)
    return buffer


def generate_vector(
    length: int, emit_coordinate: Callable[[ScalarOperand], ScalarOperand]
) -> Buffer:
    """Fill a new buffer eagerly and in index order, as random draws require.

    Args:
        length: Number of coordinates. Longer vectors emit a loop.
        emit_coordinate: Emits the value at an index, which is an int or a tracer.
    """
    buffer = allocate_buffer(length)
    indices = range(length) if length <= _MAX_UNROLLED_LENGTH else range_loop(length)
    for index in indices:
        buffer[index] = emit_coordinate(index)
    return buffer


def pack_vector(values: Sequence[ScalarOperand]) -> Buffer:
    """Store the scalars `values` in a new buffer."""
    buffer = allocate_buffer(len(values))
    for index, value in enumerate(values):
        buffer[index] = value
    return buffer


def as_traced_array(array: Any, writable: bool = False) -> ArrayArgument:
    """Narrow the type of `array`, which tracing has replaced with an `ArrayArgument`.

    Args:
        array: An array attribute of the traced settings.
        writable: The kernel writes to the array, so loads must not be marked invariant.
    """
    assert isinstance(array, ArrayArgument)
    array.is_writable = writable
    return array


def as_constant_array(array: NDArray[Any]) -> ArrayArgument:
    """Return a traced view of an immutable `array`, such as a module-level table."""
    pointer = current_function.get().get_array_address(array)
    return ArrayArgument(pointer, array, as_scalar_tracer(len(array)))
