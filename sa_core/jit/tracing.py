"""Traces and compiles a function of settings, and reuses the kernel for other values.

The function receives a proxy for the settings. Numbers and arrays read from the proxy become kernel
arguments. Booleans, strings, tuples and None are static: the kernel is specialized to them, and is
reused only for settings with equal static values.
"""

import struct
import threading
from collections.abc import Callable, Hashable
from operator import attrgetter
from types import MethodType
from typing import Any

import numpy as np

from sa_core.jit.buffers import ArrayArgument
from sa_core.jit.ir_builder import FLOAT64, INT64, POINTER, FunctionBuilder, current_function
from sa_core.jit.llvm_backend import compile_object_code, load_object_code
from sa_core.jit.scalar import ScalarTracer

_MAX_CACHED_KERNELS = 300  # each takes some tens of kilobytes
_STATIC_TYPES = (bool, np.bool_, str, tuple, type(None))
_kernel_cache: list[CompiledKernel[Any]] = []  # most recently used first
_cache_lock = threading.Lock()


class CompiledKernel[Result]:
    """A native function, with the signature of the settings that it was specialized to.

    See `compile_kernel` for the arguments. `trace_result` is the return value of `emit_body`.
    """

    def __init__(
        self,
        emit_body: Callable[..., Result],
        settings: object,
        key: Hashable,
        lane_count: int,
        call_argument_count: int,
    ) -> None:
        self.cache_key = key
        self._signatures: dict[str, tuple[Any, Any]] = {}
        self._tracers: dict[str, Any] = {}
        function = FunctionBuilder(lane_count, call_argument_count)
        token = current_function.set(function)
        try:
            self.trace_result = emit_body(_SettingsProxy(settings, "", self))
            self.native_function = load_object_code(compile_object_code(function.finalize_ir()))
            self._argument_getters = function.argument_getters
        finally:
            current_function.reset(token)
            self._tracers.clear()

    def trace_attribute(self, path: str, value: Any) -> Any:
        """Return the tracer for `value` at the dotted `path`, and add `path` to the signature."""
        if path not in self._tracers:
            self._signatures[path] = attrgetter(path), _compute_signature(value)
            self._tracers[path] = self._create_tracer(path, value)
        return self._tracers[path]

    def _create_tracer(self, path: str, value: Any) -> Any:
        """Return a static `value` unchanged, else a tracer bound to `path` or a nested proxy."""
        if isinstance(value, _STATIC_TYPES):
            return value
        add_argument = current_function.get().add_argument
        if isinstance(value, np.ndarray):
            row_count = ScalarTracer(
                add_argument(lambda settings: len(attrgetter(path)(settings)), INT64)
            )
            return ArrayArgument(add_argument(attrgetter(path), POINTER), value, row_count)
        if isinstance(value, int | float):
            return ScalarTracer(
                add_argument(attrgetter(path), INT64 if isinstance(value, int) else FLOAT64)
            )
        return _SettingsProxy(value, f"{path}.", self)

    def matches_signature(self, settings: object) -> bool:
        """Return whether `settings` has the static values, types and row shapes of this kernel."""
        return all(
            _compute_signature(getter(settings)) == signature
            for getter, signature in self._signatures.values()
        )

    def bind_arguments(self, settings: object) -> Callable[..., None]:
        """Bind the values in `settings`; return a function of the per-call ints and arrays."""
        bound_values = [getter(settings) for getter in self._argument_getters]
        packed_values = _pack_arguments(bound_values)

        # `_keep_alive` holds the arrays whose addresses are in `packed_values`.
        def call_kernel(*call_arguments: Any, _keep_alive: object = bound_values) -> None:
            self.native_function(_pack_arguments(call_arguments) + packed_values)

        return call_kernel


def _compute_signature(value: Any) -> Any:
    """Return the properties of `value` that the generated code depends on."""
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous, (
            f"Expected a C-contiguous array, got strides {value.strides}."
        )
        return value.dtype, value.shape[1:]
    if isinstance(value, _STATIC_TYPES):
        return value
    return float if isinstance(value, float) else type(value)


def _pack_arguments(values: Any) -> bytes:
    """Pack `values` into 8 bytes each: a float64, an int64 or an array's address."""
    numbers = [value.ctypes.data if isinstance(value, np.ndarray) else value for value in values]
    return struct.pack("".join(["d" if isinstance(n, float) else "q" for n in numbers]), *numbers)


class _SettingsProxy:
    """Traces attribute reads. Methods run on the proxy; properties run on the wrapped object."""

    def __init__(self, target: object, path: str, kernel: CompiledKernel[Any]) -> None:
        vars(self).update(_target=target, _path=path, _kernel=kernel)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # for isinstance and super
        return type(self._target)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._target, name)
        if isinstance(value, MethodType):
            return MethodType(value.__func__, self)
        return self._kernel.trace_attribute(self._path + name, value)


def compile_kernel[Result](
    emit_body: Callable[..., Result],
    settings: object,
    key: Hashable,
    lane_count: int,
    call_argument_count: int,
) -> CompiledKernel[Result]:
    """Return a matching kernel from the LRU cache, or trace and compile a new one.

    Args:
        emit_body: Emits the kernel, given a proxy for `settings`.
        settings: Object whose attributes supply the bound arguments and the static values.
        key: Everything that affects the generated code and is not read from `settings`.
        lane_count: Runs per block.
        call_argument_count: Leading arguments passed with each call, which `emit_body` loads with
            `load_kernel_arguments`.
    """
    with _cache_lock:
        kernel = next(
            (
                cached
                for cached in _kernel_cache
                if cached.cache_key == key and cached.matches_signature(settings)
            ),
            None,
        )
        kernel = kernel or CompiledKernel(emit_body, settings, key, lane_count, call_argument_count)
        _kernel_cache[:] = [
            kernel,
            *(cached for cached in _kernel_cache[:_MAX_CACHED_KERNELS] if cached is not kernel),
        ]
    return kernel
