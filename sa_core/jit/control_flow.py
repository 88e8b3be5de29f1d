"""Branches, loops and mutable variables that execute at run time."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from llvmlite import ir

from sa_core.jit.ir_builder import current_function
from sa_core.jit.scalar import (
    ScalarOperand,
    ScalarTracer,
    as_scalar_tracer,
    convert_scalar,
    emit_select,
    get_element_type,
    get_vector_width,
    vector_type,
)


class MutableScalar:
    """A variable in a stack slot. Reading `value` emits a load, and assigning emits a store.

    Args:
        initial: Initial value, which also determines the element type.
        width: Element count; defaults to the lane count. With width 1 the variable is uniform
            and stores ignore the active mask.
    """

    def __init__(self, initial: ScalarOperand, width: int | None = None) -> None:
        function = current_function.get()
        self._element_type = get_element_type(as_scalar_tracer(initial).ir_value)
        self._width = width or function.lane_count
        self._ir_type = vector_type(self._element_type, self._width)
        self._stack_slot = function.allocate_stack_slot(self._ir_type)
        self._emit_store(initial)

    @property
    def value(self) -> ScalarTracer:
        builder = current_function.get().builder
        return ScalarTracer(builder.load(self._stack_slot, typ=self._ir_type))

    @value.setter
    def value(self, new_value: ScalarOperand) -> None:
        active_mask = current_function.get().active_mask
        if active_mask is not None and self._width > 1:
            new_value = emit_select(active_mask, new_value, self.value)
        self._emit_store(new_value)

    def _emit_store(self, value: ScalarOperand) -> None:
        ir_value = convert_scalar(value, self._element_type, self._width)
        current_function.get().builder.store(ir_value, self._stack_slot)


@contextmanager
def masked_if(
    condition: ScalarTracer, unlikely: bool = False, exit_block: Any = None
) -> Iterator[None]:
    """Emit a branch whose stores affect only the SIMD lanes where `condition` is true.

    Args:
        condition: Boolean, uniform or per lane. The body is skipped if no lane is active.
        unlikely: Set the LLVM branch weights against entering the body.
        exit_block: Basic block to jump to after the body; defaults to the code that follows.
    """
    function = current_function.get()
    builder = function.builder
    outer_mask = function.active_mask
    body_block = function.append_block()
    merge_block = function.append_block()
    is_any_lane_active = condition.ir_value
    if get_vector_width(is_any_lane_active) > 1:
        function.active_mask = condition if outer_mask is None else condition & outer_mask
        mask_bits = builder.bitcast(function.active_mask.ir_value, ir.IntType(function.lane_count))
        is_any_lane_active = builder.icmp_unsigned("!=", mask_bits, mask_bits.type(0))
    branch = builder.cbranch(is_any_lane_active, body_block, merge_block)
    if unlikely:
        branch.set_weights([1, 100])
    builder.position_at_end(body_block)
    yield
    builder.branch(exit_block or merge_block)
    builder.position_at_end(merge_block)
    function.active_mask = outer_mask


def while_loop(condition: MutableScalar, unlikely: bool = False) -> Iterator[None]:
    """Emit a loop around the body of `for _ in while_loop(...)`, which is traced once.

    Args:
        condition: Boolean that the body updates. The loop repeats while any active lane is true,
            and stores are masked as in `masked_if`.
        unlikely: Set the LLVM branch weights against entering the body.
    """
    function = current_function.get()
    header_block = function.append_block()
    function.builder.branch(header_block)
    function.builder.position_at_end(header_block)
    with masked_if(condition.value, unlikely, exit_block=header_block):
        yield


def range_loop(
    end: ScalarOperand, start: ScalarOperand = 0, stride: ScalarOperand = 1
) -> Iterator[ScalarTracer]:
    """Emit a loop over `range(start, end, stride)`, and yield the traced index once.

    `start` and `stride` must be uniform, and `stride` must be positive. If `end` differs between
    lanes, stores are masked as in `masked_if`.
    """
    counter = MutableScalar(start, 1)
    is_nonempty = as_scalar_tracer(start) < end
    is_in_range = MutableScalar(is_nonempty, get_vector_width(is_nonempty.ir_value))
    for _ in while_loop(is_in_range):
        index = counter.value
        yield index
        counter.value = index + stride
        is_in_range.value = counter.value < end


def memoize_last(key: ScalarTracer, compute_value: Callable[[], ScalarTracer]) -> ScalarTracer:
    """Emit a one-entry cache that lasts for one kernel call, and return the cached value.

    Args:
        key: Uniform positive float that rarely changes; 0 marks the empty cache.
        compute_value: Emits a uniform float that depends only on `key`.
    """
    with emit_with_builder(current_function.get().entry_builder):
        cached_key = MutableScalar(0.0, 1)
        cached_value = MutableScalar(0.0, 1)
    with masked_if(~cached_key.value.equals(key), unlikely=True):
        value = compute_value()
        cached_key.value = key
        cached_value.value = value
    return cached_value.value


@contextmanager
def open_preheader() -> Iterator[Any]:
    """Yield a builder for `emit_with_builder`, whose code runs before the enclosed code."""
    function = current_function.get()
    preheader_builder = ir.IRBuilder(function.builder.block)
    body_block = function.append_block()
    function.builder.position_at_end(body_block)
    yield preheader_builder
    preheader_builder.branch(body_block)


@contextmanager
def emit_with_builder(builder: Any) -> Iterator[None]:
    """Emit the enclosed code at the position of the LLVM `builder`."""
    function = current_function.get()
    outer_builder = function.builder
    function.builder = builder
    yield
    function.builder = outer_builder


@contextmanager
def block_loop_scope() -> Iterator[None]:
    """Open a preheader before the enclosed loop over blocks, for `hoist_from_block_loop`."""
    function = current_function.get()
    with open_preheader() as function.preheader_builder:
        yield
    function.preheader_builder = None


def hoist_from_block_loop() -> AbstractContextManager[None]:
    """Emit the enclosed code in the preheader of `block_loop_scope`, to run once per step.

    The code must be uniform across all runs.
    """
    return emit_with_builder(current_function.get().preheader_builder)
