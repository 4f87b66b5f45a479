"""Operators of the user's own, for the nodes of a model that Ingot does not know."""

from __future__ import annotations

import ctypes
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ingot import _native, attributes, expect
from ingot.dtypes import DTYPES, number_of

# (address, type number, shape)
_Place = tuple[int, int, list[int]]
_Types = list[tuple[int, list[_native.SymbolicSize]]]
_ADD, _SUBTRACT, _MULTIPLY, _FLOOR_DIV = range(4)

# The native module only borrows them.
_factories: list[object] = []


class SymbolicSize:
    """A size that only a run knows. It takes +, -, * and //."""

    def __init__(self, native: _native.SymbolicSize) -> None:
        self._native = native

    @staticmethod
    def read_from(output: int, bound: Size) -> SymbolicSize:
        """A size that the operator writes to another output. It gets room for `bound`."""
        return SymbolicSize(_to_native(bound).read_from(output))

    def __add__(self, other: Size) -> Size:
        return _apply(self, _ADD, other)

    def __sub__(self, other: Size) -> Size:
        return _apply(self, _SUBTRACT, other)

    def __rsub__(self, other: Size) -> Size:
        return _apply(other, _SUBTRACT, self)

    def __mul__(self, other: Size) -> Size:
        return _apply(self, _MULTIPLY, other)

    def __floordiv__(self, other: Size) -> Size:
        return _apply(self, _FLOOR_DIV, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return _apply(other, _FLOOR_DIV, self)

    __radd__ = __add__
    __rmul__ = __mul__


Size = int | SymbolicSize


def _to_native(size: Size) -> _native.SymbolicSize:
    return size._native if isinstance(size, SymbolicSize) else _native.SymbolicSize(size)


def _apply(a: Size, operation: int, b: Size) -> Size:
    return SymbolicSize(_to_native(a).apply(operation, _to_native(b)))


@dataclass
class TensorType:
    dtype: DTypeLike
    shape: Sequence[Size]


class CustomOperator:
    """One node's operator. The build makes one, and so does each context at its first run."""

    def infer(self, inputs: list[TensorType]) -> Sequence[TensorType]:
        """The shape rule. It may change an input's `dtype`, to have that input converted."""
        raise NotImplementedError

    def save(self) -> Mapping[str, Any] | None:
        """Asked after `infer`. Contexts make their operators from the answer, if there is one."""
        return None

    def run_cpu(self, inputs: list[NDArray[Any]], outputs: list[NDArray[Any]]) -> None:
        """Writes into `outputs`. The arrays last only for this call."""
        raise NotImplementedError

    def run_cuda(self, inputs: list[Any], outputs: list[Any], stream: int) -> None:
        """The tensors have `__cuda_array_interface__`, and the work goes on `stream`.

        Without it, an engine on a GPU takes the tensors to the host and back, for `run_cpu`.
        """
        raise NotImplementedError


class _CudaView:
    def __init__(self, address: int, number: int, shape: list[int]) -> None:
        self.shape, self.dtype = tuple(shape), DTYPES[number]
        self.__cuda_array_interface__ = {
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (address, False),
            "version": 3,
        }


def _host_view(address: int, number: int, shape: list[int], is_writable: bool) -> NDArray[Any]:
    dtype = DTYPES[number]
    memory = (ctypes.c_byte * (math.prod(shape) * dtype.itemsize)).from_address(address)
    array = np.frombuffer(memoryview(memory), dtype).reshape(shape)
    array.flags.writeable = is_writable
    return array


class _Adapter:
    def __init__(self, operator: CustomOperator) -> None:
        self._operator = operator
        self.has_cuda = type(operator).run_cuda is not CustomOperator.run_cuda

    def infer(self, given: _Types) -> list[_Types]:
        inputs = [
            TensorType(
                DTYPES[number], [SymbolicSize(size) if size.value() < 0 else size.value() for size in shape]
            )
            for number, shape in given
        ]
        outputs = self._operator.infer(inputs)
        return [
            [(number_of(t.dtype), [_to_native(size) for size in t.shape]) for t in types]
            for types in (inputs, outputs)
        ]

    def save(self) -> dict[str, Any] | None:
        saved = self._operator.save()
        return None if saved is None else attributes.to_native(saved)

    def run_cpu(self, inputs: list[_Place], outputs: list[_Place], stream: int) -> None:
        self._operator.run_cpu(
            [_host_view(*at, False) for at in inputs], [_host_view(*at, True) for at in outputs]
        )

    def run_cuda(self, inputs: list[_Place], outputs: list[_Place], stream: int) -> None:
        self._operator.run_cuda([_CudaView(*at) for at in inputs], [_CudaView(*at) for at in outputs], stream)


def register_operator(name: str, factory: Callable[..., CustomOperator] | None) -> None:
    """`name` is a node's "domain.OpType", or its "OpType" in any domain.

    `factory` gets the attributes by keyword. A process must register an operator before it builds or loads an
    engine that has it. None takes the name away again.
    """
    expect.text("name", name)
    if factory is None:
        _native.unregister_operator(name)
        return
    expect.function("factory", factory)
    _factories.append(lambda given: _Adapter(factory(**attributes.from_native(given))))
    _native.register_operator(name, _factories[-1])


def load_operators(library: str | os.PathLike[str]) -> None:
    """Registers the operators of a shared library; see include/ingot/operator.h."""
    _native.load_operators(expect.path("library", library))
