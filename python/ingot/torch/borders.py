"""The tensors that enter and leave an engine, which has their axes in the order of memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.utils._sympy.printers import PythonPrinter

from ingot.torch.translation import expression_of, memory_order, parts_axis

Shapes = tuple[tuple[int, ...], ...]


def shape_of(node: Node) -> list[Any]:
    return [expression_of(size) for size in node.meta["val"].shape]


def shape_in_memory(node: Node) -> list[Any]:
    shape = shape_of(node)
    return [shape[axis] for axis in memory_order(node)] + parts_axis(node.meta["val"])


def dense_strides(node: Node) -> list[Any]:
    shape, strides, stride = shape_of(node), {}, expression_of(1)
    for axis in reversed(memory_order(node)):
        strides[axis], stride = stride, stride * shape[axis]
    return [strides[axis] for axis in range(len(shape))]


def is_dense_argument(node: Node) -> bool:
    """PyTorch's guards hold the graph's own arguments to their strides. Other tensors may have any."""
    return node.op == "placeholder" and has_dense_strides(node)


def has_dense_strides(node: Node) -> bool:
    axes = zip(
        shape_of(node), map(expression_of, node.meta["val"].stride()), dense_strides(node), strict=True
    )
    return all(size == 1 or stride == dense for size, stride, dense in axes)


def evaluator(symbols: Sequence[Any], shapes: Sequence[Sequence[Any]]) -> Callable[..., Shapes]:
    """A function of the symbols' values. SymPy's own substitution takes longer than a model's run.

    Shapes without symbols are the same objects in every result.
    """
    show = PythonPrinter().doprint
    listed = "".join(
        "(" + "".join(f"{show(expression_of(size))}, " for size in shape) + "), " for shape in shapes
    )
    source = f"lambda {', '.join(map(str, symbols))}: ({listed})"
    function: Callable[..., Shapes] = eval(source, {"math": math, "torch": torch})
    return function
