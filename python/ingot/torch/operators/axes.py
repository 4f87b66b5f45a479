"""Along axes: reductions, scans and orders."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from torch.fx import Node

from ingot.torch.borders import shape_of
from ingot.torch.operators.table import (
    axis_of,
    rank_of,
    require,
    translates,
)
from ingot.torch.translation import Translation


def _reduce(name: str, t: Translation, x: Node, axes: list[int] | None, keep: bool, *_: Any) -> str:
    require(t.result.dtype != torch.bool, "it does arithmetic on bools")
    return t.add(name, t.operand(x), t.sizes(axis_of(x, axis) for axis in axes or []), keepdims=int(keep))


def _reduce_all(name: str, t: Translation, x: Node, *_: Any) -> str:
    return _reduce(name, t, x, None, False)


for _name, _stem in {"Sum": "sum.dim_IntList", "Mean": "mean.dim", "Max": "amax", "Min": "amin"}.items():
    translates(_stem)(functools.partial(_reduce, "Reduce" + _name))


for _name, _stem in {"Mean": "mean", "Prod": "prod", "Max": "max", "Min": "min"}.items():
    translates(_stem)(functools.partial(_reduce_all, "Reduce" + _name))


@translates("prod.dim_int")
def product_along(t: Translation, x: Node, axis: int, keep: bool, _dtype: Any) -> str:
    return _reduce("ReduceProd", t, x, [axis], keep)


@translates("var.correction")
def variance(t: Translation, x: Node, axes: list[int] | None, correction: Any, keep: bool) -> str:
    along = [axis_of(x, axis) for axis in axes or range(rank_of(x))]
    centred = t.Sub(t.get(x), t.ReduceMean(t.get(x), t.sizes(along)))
    count = t.cast(
        t.Squeeze(t.sizes([math.prod(shape_of(x)[axis] for axis in along)])), torch.int64, t.result.dtype
    )
    freedom = t.Max(t.Sub(count, t.operand(1 if correction is None else correction)), t.operand(0))
    return t.Div(t.ReduceSum(t.Mul(centred, centred), t.sizes(along), keepdims=int(keep)), freedom)


@translates("linalg_vector_norm")
def norm(t: Translation, x: Node, order: Any, axes: list[int] | None, keep: bool, _dtype: Any) -> str:
    require(order in (1, 2), "its order is neither 1 nor 2")
    return _reduce(f"ReduceL{int(order)}", t, x, axes, keep)


@translates("any", "any.dim", "any.dims")
def any_along(t: Translation, x: Node, axes: int | list[int] | None = None, keep: bool = False) -> str:
    require(axes != [], "it reduces no axis")
    along = t.sizes(axis_of(x, axis) for axis in ([axes] if isinstance(axes, int) else axes or []))
    counts = t.ReduceMax(t.cast(t.get(x, torch.bool), torch.bool, torch.int32), along, keepdims=int(keep))
    return t.cast(t.Greater(counts, t.get(0, torch.int32)), torch.bool, t.result.dtype)


def _position(name: str, t: Translation, x: Node, axis: int | None, keep: bool) -> str:
    if axis is None:
        return t.reshape(t.add(name, t.reshape(t.get(x), [-1])), t.result.shape)
    return t.add(name, t.get(x), axis=axis_of(x, axis), keepdims=int(keep))


def _extreme(name: str, t: Translation, x: Node, axis: int, keep: bool) -> list[str]:
    return [_reduce("Reduce" + name, t, x, [axis], keep), _position("Arg" + name, t, x, axis, keep)]


for _name in "Max", "Min":
    translates("arg" + _name.lower())(functools.partial(_position, "Arg" + _name))
    translates(_name.lower() + ".dim")(functools.partial(_extreme, _name))


@translates("topk")
def top(t: Translation, x: Node, count: Any, axis: int, is_largest: bool, _sorted: bool = True) -> list[str]:
    require(t.result.dtype != torch.bool, "it orders bools")
    return t.add_with_results(
        2, "TopK", t.get(x), t.sizes([count]), axis=axis_of(x, axis), largest=int(is_largest)
    )


@translates("sort")
def sort(t: Translation, x: Node, axis: int, descends: bool) -> list[str]:
    return top(t, x, shape_of(x)[axis_of(x, axis)], axis, descends)


@translates("sort.stable")
def sort_stably(t: Translation, x: Node, _stable: bool | None, axis: int, descends: bool) -> list[str]:
    return sort(t, x, axis, descends)


@translates("cumsum")
def running_sum(t: Translation, x: Node, axis: int, _dtype: Any) -> str:
    return t.CumSum(t.operand(x), t.get(axis_of(x, axis)))


@translates("_softmax")
def softmax(t: Translation, x: Node, axis: int, _widen: bool) -> str:
    return t.Softmax(t.get(x), axis=axis_of(x, axis))


@translates("_log_softmax")
def log_softmax(t: Translation, x: Node, axis: int, _widen: bool) -> str:
    return t.LogSoftmax(t.get(x), axis=axis_of(x, axis))
