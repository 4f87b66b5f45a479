"""The kernel that a plugin's `aot_impl` gives, loaded and launched through the CUDA driver."""

from __future__ import annotations

import ctypes
import functools
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ingot import _tensorrt
from ingot.error import Error
from ingot.tensorrt.plugin_tensors import ShapeExpr

_MAX_DYNAMIC_SHARED_SIZE = 8  # A CUfunction_attribute.
# Triton's compiler adds pointers to scratch memory after a kernel's own parameters.
_NULL_PARAMETERS = 2


@dataclass
class KernelLaunchParams:
    grid_x: ShapeExpr | int = 1
    grid_y: ShapeExpr | int = 1
    grid_z: ShapeExpr | int = 1
    block_x: ShapeExpr | int = 1
    block_y: ShapeExpr | int = 1
    block_z: ShapeExpr | int = 1
    shared_mem: ShapeExpr | int = 0


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: Any) -> None:
    if status := getattr(_driver(), function)(*arguments):
        name = ctypes.c_char_p(b"an unknown error")
        _driver().cuGetErrorName(status, ctypes.byref(name))
        raise Error(f"{function} failed for the kernel of its `aot_impl`: {name.value!r}", "device")


def _as_bytes(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text


def _numbers(sizes: Iterable[ShapeExpr | int]) -> list[int]:
    return [ShapeExpr(size).resolve().get_constant_value() for size in sizes]


class Kernel:
    """For one set of shapes. Its parameters are the inputs, the extra numbers, and the outputs."""

    def __init__(
        self,
        name: str | bytes,
        code: str | bytes,
        launch: KernelLaunchParams,
        extra: Iterable[ShapeExpr | int],
    ) -> None:
        if _tensorrt.current_device() == "cpu":
            raise Error("an `aot_impl` is a GPU's kernel, so the CPU needs its `impl`", "unsupported")
        self._name, self._code = _as_bytes(name), _as_bytes(code)
        self._sizes = _numbers(getattr(launch, field.name) for field in fields(launch))
        self._extra = [ctypes.c_int32(number) for number in _numbers(extra)]

    @functools.cached_property
    def _function(self) -> ctypes.c_void_p:
        """Loaded at the first launch, when the engine's CUDA context is current."""
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        _call("cuModuleLoadData", ctypes.byref(module), self._code)
        weakref.finalize(self, _driver().cuModuleUnload, module).atexit = False
        _call("cuModuleGetFunction", ctypes.byref(function), module, self._name)
        _call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_SIZE, self._sizes[-1])
        return function

    def launch(self, inputs: Sequence[int], outputs: Sequence[int], stream: int) -> None:
        if 0 in self._sizes[:-1]:
            return
        after = [*outputs, *[0] * _NULL_PARAMETERS]
        values = [*map(ctypes.c_void_p, inputs), *self._extra, *map(ctypes.c_void_p, after)]
        parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        _call("cuLaunchKernel", self._function, *self._sizes, ctypes.c_void_p(stream), parameters, None)
