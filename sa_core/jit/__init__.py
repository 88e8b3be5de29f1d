"""A tracing JIT compiler from Python to machine code, through LLVM.

A kernel's Python function runs once with tracers in place of numbers, and each operation on a
tracer emits LLVM IR. A block is a group of runs that execute together, one per SIMD lane, so the
same source serves one run or eight. A uniform value is the same in all lanes and has width 1.

Python's `if` and `for` execute at trace time; `masked_if`, `while_loop` and `range_loop` emit
control flow that executes at run time.
"""

from sa_core.jit.buffers import (
    Buffer,
    allocate_buffer,
    as_constant_array,
    as_traced_array,
    concatenate_vectors,
    generate_vector,
    load_kernel_arguments,
    materialize_vector,
    pack_vector,
)
from sa_core.jit.control_flow import (
    MutableScalar,
    block_loop_scope,
    hoist_from_block_loop,
    masked_if,
    range_loop,
    while_loop,
)
from sa_core.jit.math_ops import (
    broadcast,
    clip,
    emit_mean,
    emit_step_power,
    exp,
    log,
    maximum,
    minimum,
    sqrt,
    where,
)
from sa_core.jit.run_state import RunState
from sa_core.jit.scalar import ScalarTracer, call_libm
from sa_core.jit.vector import VectorTracer, map_elementwise

__all__ = [
    "Buffer",
    "MutableScalar",
    "RunState",
    "ScalarTracer",
    "VectorTracer",
    "allocate_buffer",
    "as_constant_array",
    "as_traced_array",
    "block_loop_scope",
    "broadcast",
    "call_libm",
    "clip",
    "concatenate_vectors",
    "emit_mean",
    "emit_step_power",
    "exp",
    "generate_vector",
    "hoist_from_block_loop",
    "load_kernel_arguments",
    "log",
    "map_elementwise",
    "masked_if",
    "materialize_vector",
    "maximum",
    "minimum",
    "pack_vector",
    "range_loop",
    "sqrt",
    "where",
    "while_loop",
]  # fmt: skip
