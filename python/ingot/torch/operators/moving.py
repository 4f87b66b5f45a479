"""Making tensors, and moving their elements."""

from __future__ import annotations

import itertools
from typing import Any

import torch
from torch.fx import Node

from ingot.torch.borders import has_dense_strides, shape_of
from ingot.torch.operators.table import (
    axis_of,
    rank_of,
    require,
    translates,
)
from ingot.torch.translation import Translation, expression_of, memory_order


@translates("clone", "alias", "detach", "lift_fresh_copy", "_to_copy")
def convert(t: Translation, x: Node, *_: Any) -> str:
    return t.Identity(t.operand(x))


@translates("scalar_tensor", "expand")
def broadcast(t: Translation, value: Any, *_: Any) -> str:
    return t.Expand(t.operand(value), t.sizes(t.result.shape))


@translates("full", "full_like", "copy")
def fill(t: Translation, _shape: Any, value: Any, *_: Any) -> str:
    return broadcast(t, value)


@translates("arange.start_step")
def count(t: Translation, start: Any, _end: Any, step: Any, *_: Any) -> str:
    if not t.result.dtype.is_floating_point:
        start, step = (int(number) if isinstance(number, float) else number for number in (start, step))
    is_whole = all(not isinstance(number, float) for number in (start, step))
    dtype = torch.int64 if is_whole else torch.float64
    steps = t.cast(t.Range(t.get(0), t.get(t.result.shape[0]), t.get(1)), torch.int64, dtype)
    scaled = steps if step == 1 else t.Mul(steps, t.get(step, dtype))
    return t.cast(scaled if start == 0 else t.Add(scaled, t.get(start, dtype)), dtype, t.result.dtype)


@translates("view", "_unsafe_view", "unsqueeze", "squeeze.dim", "squeeze.dims")
def reshape(t: Translation, x: Node, *_: Any) -> str:
    return t.reshape(t.get(x), t.result.shape)


@translates("as_strided")
def restride(t: Translation, x: Node, sizes: list[Any], strides: list[Any], offset: Any) -> str:
    """PyTorch also uses it to mark a pooled tensor as channels-last, which moves nothing."""
    tensor, shape = x.meta["val"], shape_of(x)
    if offset is None and shape == list(map(expression_of, sizes)):
        pairs = zip(shape, map(expression_of, tensor.stride()), map(expression_of, strides), strict=True)
        if all(size == 1 or old == new for size, old, new in pairs):
            return t.Identity(t.get(x))
    is_all_its_memory = has_dense_strides(x) and expression_of(tensor.storage_offset()) == 0
    require(is_all_its_memory and not getattr(x.target, "is_view", False), "it reads a view's memory")
    places = t.get(offset or 0)
    for size, stride in zip(sizes, strides, strict=True):
        steps = t.Mul(t.Range(t.get(0), t.get(size), t.get(1)), t.get(stride))
        places = t.Add(t.Unsqueeze(places, t.sizes([-1])), steps)
    return t.Gather(t.reshape(t.Transpose(t.get(x), perm=memory_order(x) or None), [-1]), places)


@translates("permute")
def permute(t: Translation, x: Node, axes: list[int]) -> str:
    return t.Transpose(t.get(x), perm=[axis_of(x, axis) for axis in axes] or None)


@translates("slice.Tensor")
def slice_(t: Translation, x: Node, axis: int, start: Any, end: Any, step: Any) -> str:
    bounds = 0 if start is None else start, 2**63 - 1 if end is None else end
    return t.Slice(t.get(x), *(t.sizes([number]) for number in (*bounds, axis, step)))


@translates("select.int")
def select(t: Translation, x: Node, axis: int, index: Any) -> str:
    return t.Gather(t.get(x), t.get(index), axis=axis)


@translates("split_with_sizes")
def split(t: Translation, x: Node, sizes: list[Any], axis: int) -> list[str]:
    bounds = itertools.accumulate(map(expression_of, sizes), initial=0)
    return [slice_(t, x, axis, start, end, 1) for start, end in itertools.pairwise(bounds)]


@translates("slice_scatter")
def replace_slice(t: Translation, x: Node, source: Node, axis: int, start: Any, _end: Any, step: Any) -> str:
    require(step == 1, "it has a step")
    start = expression_of(0 if start is None else start)
    require(start.is_nonnegative, "it counts from the end")
    after = slice_(t, x, axis, start + shape_of(source)[axis], None, 1)
    return t.Concat(slice_(t, x, axis, 0, start, 1), t.operand(source), after, axis=axis)


@translates("cat")
def concatenate(t: Translation, tensors: list[Node], axis: int) -> str:
    # PyTorch lets an empty vector stand beside tensors of any rank.
    return t.Concat(*(t.operand(x) for x in tensors if rank_of(x) == t.result.dim()), axis=axis)


@translates("repeat")
def repeat(t: Translation, x: Node, counts: list[Any]) -> str:
    return t.Tile(t.reshape(t.get(x), [1] * (len(counts) - rank_of(x)) + shape_of(x)), t.sizes(counts))


@translates("constant_pad_nd")
def pad(t: Translation, x: Node, amounts: list[Any], value: Any) -> str:
    axes = [-1 - i for i in range(len(amounts) // 2)]
    return t.Pad(t.get(x), t.sizes([*amounts[::2], *amounts[1::2]]), t.operand(value), t.sizes(axes))


@translates("empty.memory_format", "empty_permuted", "empty_strided")
def empty(t: Translation, *_: Any) -> str:
    return broadcast(t, 0)


@translates("flip")
def flip(t: Translation, x: Node, axes: list[int]) -> str:
    require(axes, "it flips nothing")
    starts, ends, steps = (t.sizes([number] * len(axes)) for number in (-1, -(2**63), -1))
    return t.Slice(t.get(x), starts, ends, t.sizes(axis_of(x, axis) for axis in axes), steps)


@translates("diagonal")
def diagonal(t: Translation, x: Node, offset: int, rows: int, columns: int) -> str:
    shape, rows, columns = shape_of(x), axis_of(x, rows), axis_of(x, columns)
    others = [axis for axis in range(len(shape)) if axis not in (rows, columns)]
    matrices = t.Transpose(t.get(x), perm=[*others, rows, columns])
    flat = t.reshape(matrices, [*(shape[axis] for axis in others), shape[rows] * shape[columns]])
    steps = t.Mul(t.Range(t.get(0), t.get(t.result.shape[-1]), t.get(1)), t.sizes([shape[columns] + 1]))
    return t.Gather(
        flat, t.Add(steps, t.sizes([offset if offset >= 0 else -offset * shape[columns]])), axis=-1
    )
