"""ATen's rarer cases, written with its usual ones. PyTorch applies these while it traces.

A rule gives NotImplemented for the cases that have a translation of their own.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions
from torch.nn.functional import pad
from torch.utils._pytree import tree_map

from ingot.torch.operators.table import Rule, overload_of, per_axis

aten = torch.ops.aten
_RULES: dict[Any, list[Callable[..., Any]]] = {}


def _restates(*names: str) -> Callable[[Rule], Rule]:
    """The rule takes the operator, and then its arguments."""

    def register(rule: Rule) -> Rule:
        for name in names:
            _RULES.setdefault(overload_of(name), []).append(rule)
        return rule

    return register


def _apply(op: Any, *arguments: Any, **named: Any) -> Any:
    results = (rule(op, *arguments, **named) for rule in _RULES[op])
    return next((result for result in results if result is not NotImplemented), NotImplemented)


def restatements() -> dict[Any, Callable[..., Any]]:
    return {op: functools.partial(_apply, op) for op in _RULES}


def _as_pytorch_does(op: Any, *arguments: Any, **named: Any) -> Any:
    return get_decompositions([op])[op](*arguments, **named)


_restates("_native_batch_norm_legit", "_native_batch_norm_legit_functional", "triu_indices")(_as_pytorch_does)

# ---- Scalars, bools and integers

_REDUCTIONS = ("amax", "amin", "max.dim", "min.dim")
_SCATTERS = ("scatter.src", "scatter.value", "scatter_add", "scatter_reduce.two")


@_restates(*_REDUCTIONS, *_SCATTERS, "_softmax", "_log_softmax", "cumsum", "argmax", "argmin", "topk", "sort")
@_restates("sort.stable", "sum.dim_IntList", "mean.dim", "prod.dim_int", "any.dim", "var.correction")
@_restates("gather", "index_select")
def _along_a_scalar(op: Any, x: Tensor, *rest: Any, **named: Any) -> Any:
    if x.dim() > 0 and all(value.dim() > 0 for value in rest if isinstance(value, Tensor)):
        return NotImplemented
    vectors = (
        value[None] if isinstance(value, Tensor) and value.dim() == 0 else value for value in (x, *rest)
    )
    results = op(*vectors, **named)
    if op is aten.gather.default:
        return results.reshape(rest[1].shape)
    return results if x.dim() > 0 else tree_map(lambda result: result.reshape(()), results)


@_restates(*_REDUCTIONS, "add.Tensor", "mul.Tensor", "maximum", "minimum", "max", "min", "sign", "sort")
@_restates("sort.stable", "scatter_add", "scatter_reduce.two")
def _on_bools(op: Any, *arguments: Any, **named: Any) -> Any:
    def is_bool(value: Any) -> bool:
        return value.dtype == torch.bool if isinstance(value, Tensor) else isinstance(value, bool)

    if not all(map(is_bool, arguments[: 2 if torch.Tag.pointwise in op.tags else 1])):
        return NotImplemented
    results = op(
        *(value.int() if isinstance(value, Tensor) and is_bool(value) else value for value in arguments),
        **named,
    )
    return results != 0 if isinstance(results, Tensor) else (results[0] != 0, results[1])


@_restates("index_put")
def _put_bools(op: Any, x: Tensor, indices: Any, values: Tensor, accumulate: bool = False) -> Any:
    return (
        op(x.int(), indices, values.int(), True) != 0
        if accumulate and x.dtype == torch.bool
        else NotImplemented
    )


@_restates("ceil", "floor", "round", "trunc")
def _round_integers(op: Any, x: Tensor) -> Any:
    return NotImplemented if x.is_floating_point() else x.clone()


@_restates("div.Tensor_mode", "div.Scalar_mode")
def _round_quotient(op: Any, a: Any, b: Any, rounding_mode: str | None) -> Any:
    if rounding_mode is None or not (quotient := torch.mul(a, b)).is_floating_point():
        return NotImplemented
    a, b = (v if isinstance(v, Tensor) else quotient.new_full((), v) for v in (a, b))
    if rounding_mode == "trunc":
        return (a / b).trunc()
    # The quotient itself may have been rounded up to a whole number.
    rest = torch.fmod(a, b)
    whole = ((a - rest) / b).round() - ((rest != 0) & ((rest < 0) != (b < 0))).to(quotient.dtype)
    return torch.where(b == 0, a / b, whole)


@_restates("flip")
def _flip_nothing(op: Any, x: Tensor, dims: Sequence[int]) -> Any:
    return NotImplemented if dims and x.dim() > 0 else x.clone()


@_restates("any.dims")
def _any_of_nothing(op: Any, x: Tensor, dim: Sequence[int] | None = None, keepdim: bool = False) -> Any:
    is_plain = x.dim() == 0 or (dim is not None and not dim)
    return (x != 0).to(torch.uint8 if x.dtype == torch.uint8 else torch.bool) if is_plain else NotImplemented


@_restates("slice_scatter")
def _replace_steps(
    op: Any, x: Tensor, source: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Any:
    is_plain = step == 1 and not (isinstance(start, int) and start < 0)
    return NotImplemented if is_plain else _as_pytorch_does(op, x, source, dim, start, end, step)


# ---- Pools


@_restates("max_pool2d_with_indices", "max_pool3d_with_indices", "avg_pool2d", "avg_pool3d")
@_restates("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def _without_batch(op: Any, x: Tensor, *rest: Any, **named: Any) -> Any:
    if x.dim() > (3 if "2d" in op.name() else 4):
        return NotImplemented
    return tree_map(lambda result: result[0], op(x[None], *rest, **named))


@_restates("avg_pool2d", "avg_pool3d")
def _with_divisor(
    op: Any,
    x: Tensor,
    window: Any,
    strides: Any = (),
    pads: Any = (0,),
    ceil: bool = False,
    _counts_padding: bool = True,
    divisor: int | None = None,
) -> Any:
    if divisor is None or not x.is_floating_point():
        return NotImplemented
    window, pads = (per_axis(numbers, x.dim() - 2) for numbers in (window, pads))
    # With these zeros round it, every window is whole.
    padded = pad(
        x, [n for size, own in zip(window[::-1], pads[::-1], strict=True) for n in (own, own + size)]
    )
    wanted = tuple(slice(size) for size in op(x, window, strides, pads, ceil).shape)
    return op(padded, window, strides)[wanted] * (math.prod(window) / divisor)


@_restates("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def _with_uneven_windows(op: Any, x: Tensor, sizes: Sequence[Any]) -> Any:
    pairs = list(zip(x.shape[2:], sizes, strict=True))
    if all(isinstance(whole * part, int) and (part == 0 or whole % part == 0) for whole, part in pairs):
        return NotImplemented
    for whole, part in pairs:
        cell = torch.arange(part, device=x.device)[:, None]
        first, end = cell * whole // part, ((cell + 1) * whole + part - 1) // part
        places = first + torch.arange(whole // part + 2, device=x.device)
        windows = x.movedim(2, -1)[..., torch.minimum(places, end - 1)]
        x = torch.where(places < end, windows, 0).sum(-1) / (end - first)[:, 0]
    return x


# ---- Distances and bags


@_restates("linalg_vector_norm")
def _along_negative_axes(
    op: Any, x: Tensor, order: float = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Any:
    # PyTorch traces the wrong shape for a negative axis of size 1.
    if x.dim() == 0 or all(axis >= 0 for axis in dim or ()):
        return NotImplemented
    return op(x, order, [axis % x.dim() for axis in dim], keepdim, dtype=dtype)


@_restates("linalg_vector_norm")
def _of_other_order(
    op: Any, x: Tensor, order: float = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Any:
    if order in (1, 2) and x.dim() > 0 and not x.is_complex():
        return NotImplemented
    sizes, along = x.to(dtype or x.dtype).abs(), list(range(x.dim())) if dim is None else dim
    if math.isinf(order):
        return (sizes.amax if order > 0 else sizes.amin)(along, keepdim)
    if order == 0:
        return (sizes != 0).to(sizes.dtype).sum(along, keepdim)
    wide = sizes.to(torch.promote_types(sizes.dtype, torch.float32))
    return wide.pow(order).sum(along, keepdim).pow(1 / order).to(sizes.dtype)


@_restates("_cdist_forward")
def _distances(op: Any, a: Tensor, b: Tensor, order: float, _mode: Any) -> Any:
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), order, -1)


@_restates("_pdist_forward")
def _distances_within(op: Any, x: Tensor, order: float = 2) -> Any:
    one, other = torch.triu_indices(len(x), len(x), 1, device=x.device)
    return torch.linalg.vector_norm(x[one] - x[other], order, -1)


@_restates("_embedding_bag", "_embedding_bag_forward_only")
def _bags(
    op: Any,
    table: Tensor,
    ids: Tensor,
    starts: Tensor,
    _scales: bool = False,
    mode: int = 0,
    _sparse: bool = False,
    factors: Tensor | None = None,
    lists_end: bool = False,
    padding: int = -1,
) -> Any:
    kind, count = ("sum", "mean", "amax")[mode], starts.shape[0] - int(lists_end)
    starts = starts[:count].long()
    marks = starts.new_zeros(ids.shape[0] + 1).scatter_add(0, starts, torch.ones_like(starts))
    # The padding goes into a further bag.
    bags = torch.where(ids == padding, count, marks.cumsum(0)[:-1] - 1)
    rows = aten.embedding(table, ids) * (1 if factors is None else factors[:, None])
    empty = rows.new_zeros(count + 1, table.shape[1])
    pooled = empty.scatter_reduce(0, bags[:, None].expand_as(rows), rows, kind, include_self=False)
    return pooled[:count].clone(), *(ids.new_empty(0) for _ in range(3))  # Only training reads those.
