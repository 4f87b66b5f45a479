"""Reading and writing at positions that tensors give."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.fx import Node

from ingot.torch.borders import shape_of
from ingot.torch.operators.standalone import true_places
from ingot.torch.operators.table import (
    axis_of,
    rank_of,
    require,
    translates,
)
from ingot.torch.translation import Translation, is_tensor

# In ONNX a negative index counts from the end. These operators refuse one.
_FROM_START = {"ingot_from_start": 1}


@translates("embedding")
def embedding(t: Translation, table: Node, indices: Node, *_: Any) -> str:
    return t.pick(table, lambda rows: t.Gather(rows, t.get(indices), **_FROM_START))


@translates("index_select")
def index_select(t: Translation, x: Node, axis: int, indices: Node) -> str:
    return t.Gather(t.get(x), t.reshape(t.get(indices), [-1]), axis=axis_of(x, axis), **_FROM_START)


@translates("gather")
def gather(t: Translation, x: Node, axis: int, indices: Node, _sparse: bool) -> str:
    return t.GatherElements(t.get(x), t.get(indices), axis=axis_of(x, axis), **_FROM_START)


class _Indices:
    """Integer tensors that index some axes of x, and leave the others whole."""

    def __init__(self, t: Translation, x: Node, indices: Sequence[Node | None]) -> None:
        self._t = t
        self.given = {axis: tensor for axis, tensor in enumerate(indices) if tensor is not None}
        tensors = [index.meta["val"] for index in self.given.values()]
        require(all(tensor.dtype in (torch.int64, torch.int32) for tensor in tensors), "it takes a mask")
        self.shape = list(torch.broadcast_shapes(*(tensor.shape for tensor in tensors)))
        axes = list(self.given)
        self.whole = [axis for axis in range(rank_of(x)) if axis not in self.given]
        self.indexed_first = axes + self.whole
        # The axes of the indices replace the indexed ones if those are adjacent, or else go first.
        self.place = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        added, rank = len(self.shape), len(self.shape) + len(self.whole)
        self.to_result = [*range(added, added + self.place), *range(added), *range(added + self.place, rank)]

    def tuples(self) -> str:
        t, shape = self._t, self._t.sizes(self.shape)
        spread = (t.Expand(t.get(index, torch.int64), shape) for index in self.given.values())
        return t.Concat(*(t.Unsqueeze(column, t.sizes([-1])) for column in spread), axis=-1)


@translates("index.Tensor", "_unsafe_index.Tensor")
def index(t: Translation, x: Node, indices: Sequence[Node | None]) -> str:
    if len(indices) == 1 and indices[0] is not None and indices[0].meta["val"].dtype == torch.bool:
        return t.GatherND(t.get(x), true_places(t, indices[0]))
    at = _Indices(t, x, indices)
    if len(at.given) == 1:
        ((axis, positions),) = at.given.items()
        return t.Gather(t.get(x), t.get(positions), axis=axis)
    front = t.Transpose(t.get(x), perm=at.indexed_first)
    return t.Transpose(t.GatherND(front, at.tuples()), perm=at.to_result or None)


def _put_under_mask(t: Translation, x: Node, mask: Node, value: Node, adds: bool) -> str:
    rest = rank_of(x) - rank_of(mask)
    chosen = t.reshape(t.get(mask), shape_of(mask) + [1] * rest)
    values = t.operand(value)
    if rank_of(value) > rest and shape_of(value)[0] != 1:
        # Each chosen place takes the next row. The first, of zeros, is for the places before those.
        flags = t.cast(t.reshape(t.get(mask), [math.prod(shape_of(mask))]), torch.bool, torch.int64)
        counts = t.reshape(t.CumSum(flags, t.get(0)), shape_of(mask))
        values = t.Gather(t.Pad(values, t.sizes([1, 0]), "", t.sizes([0])), counts)
    return t.Where(chosen, t.Add(t.get(x), values) if adds else values, t.get(x))


@translates("index_put", "_unsafe_index_put")
def put(t: Translation, x: Node, indices: Sequence[Node | None], values: Node, adds: bool) -> str:
    require(not adds or t.result.dtype != torch.bool, "it does arithmetic on bools")
    if len(indices) == 1 and indices[0] is not None and indices[0].meta["val"].dtype == torch.bool:
        return _put_under_mask(t, x, indices[0], values, adds)
    at = _Indices(t, x, indices)
    whole = [shape_of(x)[axis] for axis in at.whole]
    selected = [*whole[: at.place], *at.shape, *whole[at.place :]]
    require(rank_of(values) <= len(selected), "its values have more axes than their place")
    updates = t.Transpose(
        t.Expand(t.operand(values), t.sizes(selected)), perm=np.argsort(at.to_result).tolist() or None
    )
    front = t.Transpose(t.get(x), perm=at.indexed_first)
    written = t.ScatterND(front, at.tuples(), updates, reduction="add" if adds else "none")
    return t.Transpose(written, perm=np.argsort(at.indexed_first).tolist())


def _scatter(t: Translation, x: str, axis: int, indices: Node, source: Any, reduction: str) -> str:
    require(rank_of(indices) == t.result.dim() > 0, "it scatters a scalar")
    require(reduction == "none" or t.result.dtype != torch.bool, "it does arithmetic on bools")
    shape = t.sizes(shape_of(indices))
    # A source may be larger than the indices.
    updates = (
        t.Slice(t.operand(source), t.sizes([0] * rank_of(indices)), shape)
        if is_tensor(source)
        else t.Expand(t.operand(source), shape)
    )
    return t.ScatterElements(x, t.get(indices), updates, axis=axis, reduction=reduction, **_FROM_START)


@translates("scatter.src", "scatter.value")
def scatter(t: Translation, x: Node, axis: int, indices: Node, source: Any) -> str:
    return _scatter(t, t.get(x), axis, indices, source, "none")


@translates("scatter_add")
def scatter_sums(t: Translation, x: Node, axis: int, indices: Node, source: Node) -> str:
    return _scatter(t, t.get(x), axis, indices, source, "add")


@translates("scatter_reduce.two")
def scatter_reducing(t: Translation, x: Node, axis: int, indices: Node, source: Node, *rest: Any) -> str:
    kind, includes_self = rest
    dtype = t.result.dtype
    low, high = (
        (-math.inf, math.inf) if dtype.is_floating_point else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    )
    reductions = {
        "sum": ("add", 0),
        "mean": ("add", 0),
        "prod": ("mul", 1),
        "amax": ("max", low),
        "amin": ("min", high),
    }
    reduction, neutral = reductions[kind]
    start = t.get(x) if includes_self else _scatter(t, t.get(x), axis, indices, neutral, "none")
    reduced = _scatter(t, start, axis, indices, source, reduction)
    if kind != "mean":
        return reduced
    counts = _scatter(
        t, t.Expand(t.operand(int(includes_self)), t.sizes(shape_of(x))), axis, indices, 1, "add"
    )
    counts = t.Max(counts, t.operand(1))
    return t.Div(reduced if dtype.is_floating_point else t.Sub(reduced, t.Mod(reduced, counts)), counts)


@translates("masked_scatter")
def scatter_under_mask(t: Translation, x: Node, mask: Node, source: Node) -> str:
    shape = t.sizes(t.result.shape)
    chosen = t.reshape(t.Expand(t.get(mask), shape), [-1])
    counts = t.CumSum(t.cast(chosen, torch.bool, torch.int64), t.get(0))
    # Its first element is for the places before the first chosen one, so the source may be empty.
    padded = t.Concat(
        t.Expand(t.operand(0), t.sizes([1])), t.reshape(t.get(source), [math.prod(shape_of(source))]), axis=0
    )
    return t.Reshape(
        t.Where(chosen, t.Gather(padded, counts), t.reshape(t.Expand(t.get(x), shape), [-1])), shape
    )


@translates("grid_sampler_2d")
def sample_grid(t: Translation, x: Node, grid: Node, mode: int, padding: int, aligns_corners: bool) -> str:
    return t.GridSample(
        t.get(x),
        t.get(grid),
        mode=("linear", "nearest", "cubic")[mode],
        padding_mode=("zeros", "border", "reflection")[padding],
        align_corners=int(aligns_corners),
    )
