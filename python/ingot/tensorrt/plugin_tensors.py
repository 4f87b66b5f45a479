"""The shapes and tensors that the functions of `tensorrt.plugin` take and give."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ingot.error import Error
from ingot.tensorrt.basics import nptype
from ingot.tensorrt.enums import DataType, DimensionOperation, TensorFormat
from ingot.tensorrt.plugin_types import IDimensionExpr, IExprBuilder


def combined(operation: DimensionOperation, first: ShapeExpr | int, second: ShapeExpr | int) -> ShapeExpr:
    one, other = ShapeExpr(first), ShapeExpr(second)
    return ShapeExpr(lambda: IExprBuilder().operation(operation, one.resolve(), other.resolve()))


def _operator(name: str, is_reflected: bool = False) -> Callable[[ShapeExpr, ShapeExpr | int], ShapeExpr]:
    operation = DimensionOperation[name]
    return lambda own, other: (
        combined(operation, other, own) if is_reflected else combined(operation, own, other)
    )


class ShapeExpr:
    """A size. It is resolved late, since a size tensor has no index until it is returned."""

    resolve: Callable[[], IDimensionExpr]

    def __init__(self, value: ShapeExpr | IDimensionExpr | int | Callable[[], IDimensionExpr] = 0) -> None:
        if isinstance(value, ShapeExpr):
            self.resolve = value.resolve
        elif callable(value):
            self.resolve = value
        else:
            known = value if isinstance(value, IDimensionExpr) else IExprBuilder().constant(value)
            self.resolve = lambda: known

    @property
    def is_constant(self) -> bool:
        return self.resolve().is_constant()

    def constant_value(self) -> int:
        if not self.is_constant:
            raise Error("this size is dynamic, so it has no constant value")
        return self.resolve().get_constant_value()

    def __bool__(self) -> bool:
        return self.constant_value() != 0

    __add__ = __radd__ = _operator("SUM")
    __mul__ = __rmul__ = _operator("PROD")
    __sub__, __rsub__ = _operator("SUB"), _operator("SUB", True)
    __floordiv__, __rfloordiv__ = _operator("FLOOR_DIV"), _operator("FLOOR_DIV", True)
    __lt__, __gt__ = _operator("LESS"), _operator("LESS", True)
    __eq__ = _operator("EQUAL")  # type: ignore[assignment]


class ShapeExprs(list[Any]):
    def __init__(self, given: int | Iterable[Any] = 0) -> None:
        super().__init__(map(ShapeExpr, [0] * given if isinstance(given, int) else given))

    @classmethod
    def from_tuple(cls, shape_exprs: Iterable[Any]) -> ShapeExprs:
        return cls(shape_exprs)

    def numel(self) -> ShapeExpr:
        return functools.reduce(lambda product, size: product * size, self, ShapeExpr(1))


class Shape(list[int]):
    def numel(self) -> int:
        return math.prod(self)

    @property
    def is_dynamic(self) -> bool:
        return -1 in self


class TensorDesc:
    format = TensorFormat.LINEAR
    scale = 1.0
    is_size_tensor = False
    _aliased: TensorDesc | None = None

    def __init__(self, shape_expr: Iterable[Any] = (), dtype: DataType = DataType.FLOAT) -> None:
        self.shape_expr, self.dtype = ShapeExprs(shape_expr), dtype

    @property
    def ndim(self) -> int:
        return len(self.shape_expr)

    @property
    def shape(self) -> Shape:
        return Shape(ShapeExpr(size).resolve().get_constant_value() for size in self.shape_expr)

    def numel(self) -> int:
        return self.shape.numel()

    def like(self) -> TensorDesc:
        return TensorDesc(self.shape_expr, self.dtype)

    def aliased(self) -> TensorDesc:
        """For an output that the plugin writes over this input."""
        output = self.like()
        output._aliased = self
        return output

    def get_aliased(self) -> TensorDesc | None:
        return self._aliased


class SizeTensorDesc(TensorDesc):
    """An output that holds a size of another."""

    is_size_tensor = True

    def __init__(self, opt: ShapeExpr | int, upper_bound: ShapeExpr | int) -> None:
        super().__init__((), DataType.INT32)
        self.opt, self.upper_bound, self.index = ShapeExpr(opt), ShapeExpr(upper_bound), -1

    def expr(self) -> ShapeExpr:
        def resolve() -> IDimensionExpr:
            if self.index < 0:
                raise Error("a size tensor must be returned as an output, before its size is read")
            return IExprBuilder().declare_size_tensor(
                self.index, self.opt.resolve(), self.upper_bound.resolve()
            )

        return ShapeExpr(resolve)


@dataclass
class Tensor:
    data_ptr: int
    dtype: DataType
    shape: Shape
    format = TensorFormat.LINEAR
    scale = 1.0

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(self.ndim))

    def numel(self) -> int:
        return self.shape.numel()

    def aliased(self, shape: Iterable[int] | None = None) -> Tensor:
        """The start of the same memory, in another shape."""
        view = Tensor(self.data_ptr, self.dtype, Shape(self.shape if shape is None else shape))
        if view.numel() > self.numel():
            raise Error(f"a tensor of {self.shape} has no room for {view.shape}")
        return view

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        typestr = np.dtype(nptype(self.dtype)).str
        return {"shape": tuple(self.shape), "typestr": typestr, "data": (self.data_ptr, False), "version": 3}
