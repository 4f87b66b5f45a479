"""Models of one node, and the arrays that they are made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
RANDOM = np.random.default_rng(0)
OPSET = 23


@dataclass(frozen=True)
class Weight:
    """An operand that is known while building."""

    array: Array


@dataclass(frozen=True)
class Node:
    op: str
    # An array is an input, and None a gap. Anything else is an initializer.
    operands: Sequence[Any]
    attributes: dict[str, Any] = field(default_factory=dict)
    results: int = 1
    opset: int = OPSET

    def model_and_feed(self) -> tuple[onnx.ModelProto, dict[str, Array]]:
        names = ["" if operand is None else f"x{i}" for i, operand in enumerate(self.operands)]
        given = {name: operand for name, operand in zip(names, self.operands, strict=True) if name}
        feed = {name: x for name, x in given.items() if isinstance(x, np.ndarray)}
        results = [f"y{i}" for i in range(self.results)]
        graph = helper.make_graph(
            [helper.make_node(self.op, names, results, **self.attributes)],
            self.op,
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
                for name, x in feed.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [numpy_helper.from_array(stored(x), name) for name, x in given.items() if name not in feed],
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10
        ), feed


# By name. Each makes its arrays only when it is asked for.
Cases = dict[str, Callable[[], Node]]


def node(op: str, *operands: Any, results: int = 1, opset: int = OPSET, **attributes: Any) -> Node:
    return Node(op, operands, attributes, results, opset)


def stored(operand: Any) -> Array:
    if isinstance(operand, Weight):
        return operand.array
    array = np.asarray(operand)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def normal(*shape: int, scale: float = 1) -> Array:
    return RANDOM.standard_normal(shape, np.float32) * np.float32(scale)


def uniform(low: float, high: float, *shape: int) -> Array:
    return RANDOM.uniform(low, high, shape).astype(np.float32)


def integers(end: int, *shape: int, dtype: Any = np.int64, low: int = 0) -> Array:
    return RANDOM.integers(low, end, shape).astype(dtype)


def octets(*shape: int) -> Array:
    return integers(256, *shape, dtype=np.uint8)


def mask(share: float, *shape: int) -> Array:
    return uniform(0, 1, *shape) < share


def weight(*shape: int) -> Weight:
    return Weight(normal(*shape, scale=0.05))


def boxes(count: int, extent: float, largest: float) -> Array:
    """Rows of x1, y1, x2 and y2 within a square picture."""
    corners = uniform(0, extent - largest, count, 2)
    return np.hstack([corners, corners + uniform(16, largest, count, 2)])
