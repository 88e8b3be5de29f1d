"""The scalar tracer, which holds one uniform value or one value per SIMD lane."""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir

from sa_core.jit.ir_builder import BOOL, FLOAT64, INT32, INT64, current_function

type ScalarOperand = ScalarTracer | float

_MAX_EXPANDED_POWER = 16


def _build_binary_operator(
    float_opcode: str, int_opcode: str | None, reflected: bool = False
) -> Callable[[ScalarTracer, Any], ScalarTracer]:
    """Build an operator method that promotes its operands and emits one instruction.

    Args:
        float_opcode: `IRBuilder` method for floats; empty if floats are unsupported.
        int_opcode: `IRBuilder` method for integers, or None to convert integers to floats.
        reflected: Swap the operands, as in `__rsub__`.
    """

    def emit_operation(self: ScalarTracer, other: Any) -> ScalarTracer:
        if not isinstance(other, ScalarTracer | int | float):
            return NotImplemented  # type: ignore[no-any-return]
        operands = promote_types(self, other, force_float=not int_opcode)
        if reflected:
            operands.reverse()
        opcode = float_opcode if get_element_type(operands[0]) == FLOAT64 else int_opcode
        return ScalarTracer(getattr(current_function.get().builder, str(opcode))(*operands))

    return emit_operation


def _build_comparison(predicate: str) -> Callable[[ScalarTracer, Any], ScalarTracer]:
    """Build a method that emits a signed or ordered comparison, which is false for NaN."""

    def emit_comparison(self: ScalarTracer, other: Any) -> ScalarTracer:
        if not isinstance(other, ScalarTracer | int | float):
            return NotImplemented  # type: ignore[no-any-return]
        builder = current_function.get().builder
        left, right = promote_types(self, other)
        if get_element_type(left) == FLOAT64:
            return ScalarTracer(builder.fcmp_ordered(predicate, left, right))
        return ScalarTracer(builder.icmp_signed(predicate, left, right))

    return emit_comparison


class ScalarTracer:
    """A traced float64, int64 or boolean. `ir_value` is an LLVM scalar or vector.

    Arithmetic operators emit instructions; `>>` and `%` are unsigned.
    """

    def __init__(self, ir_value: Any) -> None:
        self.ir_value = ir_value

    @staticmethod
    def from_value(number: ScalarOperand, width: int = 1) -> ScalarTracer:
        """Convert `number` to a tracer, broadcast to at least `width` elements."""
        return ScalarTracer(*promote_types(number, width=width))

    __add__ = _build_binary_operator("fadd", "add")
    __radd__ = _build_binary_operator("fadd", "add", reflected=True)
    __sub__ = _build_binary_operator("fsub", "sub")
    __rsub__ = _build_binary_operator("fsub", "sub", reflected=True)
    __mul__ = _build_binary_operator("fmul", "mul")
    __rmul__ = _build_binary_operator("fmul", "mul", reflected=True)
    __truediv__ = _build_binary_operator("fdiv", None)
    __rtruediv__ = _build_binary_operator("fdiv", None, reflected=True)
    __and__ = _build_binary_operator("", "and_")
    __or__ = _build_binary_operator("", "or_")
    __xor__ = _build_binary_operator("", "xor")
    __rshift__ = _build_binary_operator("", "lshr")
    __mod__ = _build_binary_operator("", "urem")
    __lt__ = _build_comparison("<")
    __le__ = _build_comparison("<=")
    __gt__ = _build_comparison(">")
    __ge__ = _build_comparison(">=")
    equals = _build_comparison("==")

    def __neg__(self) -> ScalarTracer:
        return ScalarTracer(
            current_function.get().builder.fneg(*promote_types(self, force_float=True))
        )

    def __invert__(self) -> ScalarTracer:
        return self ^ True

    def __abs__(self) -> ScalarTracer:
        return call_libm("fabs", self)

    def __pow__(self, power: ScalarOperand) -> ScalarTracer:
        """Emit multiplications for a small constant integer `power`, else a call to `pow`."""
        if (
            isinstance(power, ScalarTracer)
            or power % 1
            or not 1 <= abs(power) <= _MAX_EXPANDED_POWER
        ):
            return call_libm("pow", self, power)
        if power < 0:
            return 1 / self**-power
        return self if power == 1 else self ** (power - power // 2) * self ** (power // 2)

    def __rpow__(self, base: float) -> ScalarTracer:
        return call_libm("pow", base, self)

    def __bool__(self) -> bool:
        raise TypeError("A tracer has no truth value at trace time. Use `masked_if` or `where`.")

    def to_int(self) -> ScalarTracer:
        """Emit a truncation to int64. The float must lie in [0, 2³¹)."""
        builder = current_function.get().builder
        width = get_vector_width(self.ir_value)
        truncated = builder.fptosi(self.ir_value, vector_type(INT32, width))
        return ScalarTracer(builder.zext(truncated, vector_type(INT64, width)))


@cache
def vector_type(element_type: Any, width: int) -> Any:
    """Return the IR type of `width` elements of `element_type`; a scalar type if `width` is 1."""
    return element_type if width == 1 else ir.VectorType(element_type, width)


def get_vector_width(ir_value: Any) -> int:
    """Return the element count of `ir_value`, which is 1 for an LLVM scalar."""
    return int(getattr(ir_value.type, "count", 1))


def get_element_type(ir_value: Any) -> Any:
    """Return the IR type of one element of the LLVM scalar or vector `ir_value`."""
    return getattr(ir_value.type, "element", ir_value.type)


def as_scalar_tracer(number: ScalarOperand) -> ScalarTracer:
    """Wrap a Python `number` as an IR constant; integers wrap around to signed 64 bits."""
    if isinstance(number, ScalarTracer):
        return number
    if isinstance(number, bool):
        return ScalarTracer(BOOL(int(number)))
    if isinstance(number, int):
        return ScalarTracer(INT64((number + 2**63) % 2**64 - 2**63))
    return ScalarTracer(FLOAT64(number))


def convert_scalar(number: ScalarOperand, element_type: Any, width: int) -> Any:
    """Emit the conversion and broadcast of `number`, and return the IR value.

    Args:
        number: A constant or a tracer.
        element_type: `FLOAT64` converts integers and booleans; other types convert nothing.
        width: Element count to which a uniform `number` is broadcast.
    """
    builder = current_function.get().builder
    ir_value = as_scalar_tracer(number).ir_value
    if element_type == FLOAT64 and get_element_type(ir_value) != FLOAT64:
        # Integer lanes are never negative, and AVX2 converts unsigned lanes faster.
        convert = builder.sitofp if ir_value.type == INT64 else builder.uitofp
        ir_value = convert(ir_value, vector_type(FLOAT64, get_vector_width(ir_value)))
    if get_vector_width(ir_value) < width:
        first_lane = builder.insert_element(
            vector_type(ir_value.type, width)(ir.Undefined), ir_value, INT32(0)
        )
        ir_value = builder.shuffle_vector(
            first_lane, first_lane, vector_type(INT32, width)([0] * width)
        )
    return ir_value


def promote_types(*numbers: ScalarOperand, force_float: bool = False, width: int = 1) -> list[Any]:
    """Emit conversions of `numbers` to a common type and width, and return the IR values.

    Args:
        numbers: Constants or tracers.
        force_float: Convert to float64 even if no operand is a float.
        width: Minimum element count of the results.
    """
    ir_values = [as_scalar_tracer(number).ir_value for number in numbers]
    element_types = [get_element_type(ir_value) for ir_value in ir_values]
    common_type = FLOAT64 if force_float or FLOAT64 in element_types else element_types[0]
    common_width = max(width, *map(get_vector_width, ir_values))
    return [convert_scalar(number, common_type, common_width) for number in numbers]


def emit_select(
    condition: ScalarTracer, if_true: ScalarOperand, if_false: ScalarOperand
) -> ScalarTracer:
    """Emit a branchless per-lane `select`: `if_true` where `condition` holds, else `if_false`."""
    choices = promote_types(if_true, if_false, width=get_vector_width(condition.ir_value))
    return ScalarTracer(current_function.get().builder.select(condition.ir_value, *choices))


def call_libm(name: str, *arguments: ScalarOperand) -> ScalarTracer:
    """Emit a call to a C math function, once per active lane unless a vector intrinsic exists.

    Args:
        name: The function's C name, such as "exp".
        arguments: Converted to float64.

    Returns:
        The float64 result, which is unspecified in inactive lanes.
    """
    function = current_function.get()
    operands = promote_types(*arguments, force_float=True)
    width = get_vector_width(operands[0])
    if width == 1:
        return ScalarTracer(function.emit_call(name, FLOAT64, *operands))
    if name in ("sqrt", "fabs", "floor", "ceil"):
        intrinsic = f"llvm.{name}.v{width}f64"
        return ScalarTracer(function.emit_call(intrinsic, operands[0].type, *operands))
    return _call_per_active_lane(name, operands)


def _call_per_active_lane(name: str, operands: list[Any]) -> ScalarTracer:
    """Emit a loop over the set bits of the active mask that calls the scalar function `name`."""
    function = current_function.get()
    builder = function.builder
    width = get_vector_width(operands[0])
    mask_type = ir.IntType(width)
    stack_slots = [function.allocate_stack_slot(FLOAT64, width) for _operand in operands]
    for operand, stack_slot in zip(operands, stack_slots, strict=True):
        builder.store(operand, stack_slot, 8)
    if function.active_mask is None:
        active_lanes = mask_type(-1)
    else:
        active_lanes = builder.bitcast(function.active_mask.ir_value, mask_type)
    preheader_block = builder.block
    loop_block = function.append_block()
    exit_block = function.append_block()
    builder.branch(loop_block)
    builder.position_at_end(loop_block)
    pending_lanes = builder.phi(mask_type)
    lane = builder.zext(builder.cttz(pending_lanes, BOOL(1)), INT64)
    addresses = [builder.gep(slot, [lane], source_etype=FLOAT64) for slot in stack_slots]
    lane_arguments = [builder.load(address, typ=FLOAT64) for address in addresses]
    builder.store(function.emit_call(name, FLOAT64, *lane_arguments), addresses[0])
    remaining_lanes = builder.and_(pending_lanes, builder.sub(pending_lanes, mask_type(1)))
    pending_lanes.add_incoming(active_lanes, preheader_block)
    pending_lanes.add_incoming(remaining_lanes, loop_block)
    has_remaining = builder.icmp_unsigned("!=", remaining_lanes, mask_type(0))
    builder.cbranch(has_remaining, loop_block, exit_block)
    builder.position_at_end(exit_block)
    return ScalarTracer(builder.load(stack_slots[0], align=8, typ=operands[0].type))
