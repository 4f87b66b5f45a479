"""ATen operators as ONNX. PyTorch reduces most others to these.

Each takes the arguments of its schema, in order, and gives a name, or the names of its first few results.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import ml_dtypes
import numpy as np
import torch
from torch.fx import Node

from ingot.torch.attention import ATTENTION
from ingot.torch.borders import shape_of
from ingot.torch.constants import is_always_zero
from ingot.torch.translation import Translation, Unsupported, expression_of, is_tensor

Rule = TypeVar("Rule", bound=Callable[..., Any])
OPERATORS: dict[Any, Callable[..., Any]] = {}


def translate(t: Translation, node: Node) -> Any:
    t.source = node
    if node.target is operator.getitem:
        return t.values[node.args[0]][node.args[1]]
    if node.target not in OPERATORS:
        raise Unsupported("it has no translation")
    arguments = [
        node.args[i] if i < len(node.args) else node.kwargs.get(argument.name, argument.default_value)
        for i, argument in enumerate(node.target._schema.arguments)
    ]
    results = OPERATORS[node.target](t, *arguments)
    if not is_tensor(node) and any(user.args[1] >= len(results) for user in node.users if user.users):
        raise Unsupported("one of its later results is used")
    return results


def translates(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for name in names:
            packet, _, overload = name.partition(".")
            OPERATORS[getattr(getattr(torch.ops.aten, packet), overload or "default")] = rule
        return rule

    return register


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Unsupported(otherwise)


def rank_of(x: Node) -> int:
    return len(x.meta["val"].shape)


def axis_of(x: Node, axis: int) -> int:
    require(rank_of(x) > 0 and isinstance(axis, int), "it names an axis of a scalar, or a dynamic one")
    return axis % rank_of(x)


# ---- Element by element


def _direct(name: str, t: Translation, *operands: Any) -> str:
    require(t.result.dtype != torch.bool, "it does arithmetic on bools")
    return t.add(name, *map(t.operand, operands))


def _logical(name: str, t: Translation, *operands: Any) -> str:
    require(t.result.dtype == torch.bool, "it works on the bits of integers")
    return t.add(name, *map(t.operand, operands))


def _compare(name: str, t: Translation, a: Node, b: Any) -> str:
    other = b.meta["val"] if is_tensor(b) else 0 if isinstance(b, Node) else b
    dtype = torch.result_type(a.meta["val"], other)
    if dtype in (torch.float16, torch.bfloat16) and isinstance(b, float):
        # PyTorch rounds the number to the tensor's type first.
        b = float(np.array(b).astype(np.float16 if dtype == torch.float16 else ml_dtypes.bfloat16))
    dtype = torch.uint8 if dtype == torch.bool else dtype
    return t.add(name, t.get(a, dtype), t.get(b, dtype))


_SAME_NAME = "abs acos asin atan ceil cos cosh erf exp floor log neg reciprocal relu round sigmoid sin sinh"
for _name in [*_SAME_NAME.split(), "sqrt", "tan", "tanh"]:
    translates(_name)(functools.partial(_direct, _name.capitalize()))
for _name, _aten in {
    "Mul": ("mul.Tensor", "mul.Scalar"),
    "Div": ("div.Tensor", "div.Scalar"),
    "Pow": ("pow.Tensor_Tensor", "pow.Tensor_Scalar", "pow.Scalar"),
    "Max": ("maximum",),
    "Min": ("minimum",),
    "HardSwish": ("hardswish",),
    "Clip": ("clamp", "hardtanh"),
    "MatMul": ("mm", "bmm"),
}.items():
    translates(*_aten)(functools.partial(_direct, _name))
for _name, _aten in {
    "Not": ("logical_not", "bitwise_not"),
    "And": ("logical_and", "bitwise_and.Tensor"),
    "Or": ("logical_or", "bitwise_or.Tensor"),
    "Xor": ("logical_xor", "bitwise_xor.Tensor"),
}.items():
    translates(*_aten)(functools.partial(_logical, _name))
for _name, _stem in {
    "Equal": "eq",
    "Less": "lt",
    "LessOrEqual": "le",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
}.items():
    translates(f"{_stem}.Tensor", f"{_stem}.Scalar")(functools.partial(_compare, _name))


@translates("ne.Tensor", "ne.Scalar")
def differ(t: Translation, a: Node, b: Any) -> str:
    return t.Not(_compare("Equal", t, a, b))


def _scaled(t: Translation, x: Any, factor: Any) -> str:
    return t.operand(x) if factor == 1 else t.Mul(t.operand(x), t.operand(factor))


@translates("add.Tensor", "add.Scalar")
def add(t: Translation, a: Any, b: Any, alpha: Any) -> str:
    require(t.result.dtype != torch.bool, "it does arithmetic on bools")
    return t.Add(t.operand(a), _scaled(t, b, alpha))


@translates("sub.Tensor", "sub.Scalar")
def subtract(t: Translation, a: Any, b: Any, alpha: Any) -> str:
    return t.Sub(t.operand(a), _scaled(t, b, alpha))


@translates("remainder.Tensor", "remainder.Scalar")
def remainder(t: Translation, a: Node, b: Any) -> str:
    require(not t.result.dtype.is_floating_point, "it divides floats")
    return t.Mod(t.operand(a), t.operand(b))


@translates("fmod.Tensor", "fmod.Scalar")
def truncated_remainder(t: Translation, a: Node, b: Any) -> str:
    return t.Mod(t.operand(a), t.operand(b), fmod=1)


@translates("div.Tensor_mode", "div.Scalar_mode")
def divide(t: Translation, a: Node, b: Any, rounding: str | None) -> str:
    require(rounding is None or not t.result.dtype.is_floating_point, "it rounds a quotient of floats")
    x, y = t.operand(a), t.operand(b)
    return t.Div(t.Sub(x, t.Mod(x, y)) if rounding == "floor" else x, y)


@translates("rsqrt")
def reciprocal_root(t: Translation, x: Node) -> str:
    return t.Reciprocal(t.Sqrt(t.operand(x)))


@translates("silu")
def silu(t: Translation, x: Node) -> str:
    return t.Mul(t.get(x), t.Sigmoid(t.get(x)))


@translates("gelu")
def gelu(t: Translation, x: Node, approximate: str) -> str:
    return t.Gelu(t.get(x), approximate=approximate)


@translates("leaky_relu")
def leaky_relu(t: Translation, x: Node, slope: Any) -> str:
    return t.LeakyRelu(t.get(x), alpha=_real(slope))


@translates("elu")
def elu(t: Translation, x: Node, alpha: Any, scale: Any, input_scale: Any) -> str:
    require(input_scale == 1, "it scales its input")
    return t.Selu(t.get(x), alpha=_real(alpha), gamma=_real(scale))


@translates("where.self")
def where(t: Translation, condition: Node, a: Node, b: Node) -> str:
    return t.Where(t.get(condition, torch.bool), t.operand(a), t.operand(b))


def _real(number: Any) -> float:
    require(isinstance(number, int | float), "a number is known only in a run")
    return float(number)


# ---- Making and moving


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
    """PyTorch uses it to mark a pooled tensor as channels-last, which moves nothing."""
    shape, own = shape_of(x), x.meta["val"].stride()
    require(offset is None and shape == list(map(expression_of, sizes)), "it reads memory in another way")
    pairs = zip(shape, map(expression_of, own), map(expression_of, strides), strict=True)
    require(all(size == 1 or old == new for size, old, new in pairs), "it reads memory in another way")
    return t.Identity(t.get(x))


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


@translates("index.Tensor", "_unsafe_index.Tensor")
def index(t: Translation, x: Node, indices: Sequence[Node | None]) -> str:
    given = {axis: tensor for axis, tensor in enumerate(indices) if tensor is not None}
    require(all(i.meta["val"].dtype in (torch.int64, torch.int32) for i in given.values()), "it takes a mask")
    axes = list(given)
    if len(axes) == 1:
        return t.Gather(t.get(x), t.get(given[axes[0]]), axis=axes[0])
    # The axes of the indices take the place of those that they index if these are adjacent, or else go first.
    added = max(map(rank_of, given.values()))
    place = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    shape = t.sizes(t.result.shape[place : place + added])
    columns = (t.Unsqueeze(t.Expand(t.get(i, torch.int64), shape), t.sizes([-1])) for i in given.values())
    front = t.Transpose(t.get(x), perm=axes + [axis for axis in range(rank_of(x)) if axis not in given])
    order = [*range(added, added + place), *range(added), *range(added + place, t.result.dim())]
    return t.Transpose(t.GatherND(front, t.Concat(*columns, axis=-1)), perm=order or None)


# ---- Along axes


def _reduce(name: str, t: Translation, x: Node, axes: list[int] | None, keep: bool, *_: Any) -> str:
    require(t.result.dtype != torch.bool, "it does arithmetic on bools")
    return t.add(name, t.operand(x), t.sizes(axis_of(x, axis) for axis in axes or []), keepdims=int(keep))


for _name, _stem in {"Sum": "sum.dim_IntList", "Mean": "mean.dim", "Max": "amax", "Min": "amin"}.items():
    translates(_stem)(functools.partial(_reduce, "Reduce" + _name))


@translates("mean")
def mean_of_all(t: Translation, x: Node, _dtype: Any) -> str:
    return _reduce("ReduceMean", t, x, None, False)


@translates("linalg_vector_norm")
def norm(t: Translation, x: Node, order: Any, axes: list[int] | None, keep: bool, _dtype: Any) -> str:
    require(order in (1, 2), "its order is neither 1 nor 2")
    return _reduce(f"ReduceL{int(order)}", t, x, axes, keep)


@translates("any.dim")
def any_along(t: Translation, x: Node, axis: int, keep: bool) -> str:
    flags = t.cast(t.get(x, torch.bool), torch.bool, torch.int32)
    return t.cast(
        t.ReduceMax(flags, t.sizes([axis_of(x, axis)]), keepdims=int(keep)), torch.int32, t.result.dtype
    )


@translates("argmax")
def argmax(t: Translation, x: Node, axis: int | None, keep: bool) -> str:
    if axis is None:
        return t.reshape(t.ArgMax(t.reshape(t.get(x), [-1])), t.result.shape)
    return t.ArgMax(t.get(x), axis=axis_of(x, axis), keepdims=int(keep))


@translates("cumsum")
def running_sum(t: Translation, x: Node, axis: int, _dtype: Any) -> str:
    return t.CumSum(t.operand(x), t.get(axis_of(x, axis)))


@translates("_softmax")
def softmax(t: Translation, x: Node, axis: int, _widen: bool) -> str:
    return t.Softmax(t.get(x), axis=axis_of(x, axis))


@translates("_log_softmax")
def log_softmax(t: Translation, x: Node, axis: int, _widen: bool) -> str:
    return t.LogSoftmax(t.get(x), axis=axis_of(x, axis))


# ---- Layers


@translates("addmm")
def linear(t: Translation, bias: Node, a: Node, b: Node, beta: Any, alpha: Any) -> str:
    product = t.MatMul(t.get(a), t.get(b))
    product = product if alpha == 1 else t.Mul(product, t.operand(alpha))
    return product if beta == 0 else t.Add(product, _scaled(t, bias, beta))


def _per_axis(numbers: list[int], axes: int) -> list[int]:
    return list(numbers) * axes if len(numbers) == 1 else list(numbers)


@translates("convolution")
def convolution(t: Translation, x: Node, weight: Node, bias: Node | None, *geometry: Any) -> str:
    return _convolve(t, x, t.get(weight), t.get(bias), geometry)


def _convolve(t: Translation, x: Node, weight: str, bias: str, geometry: Sequence[Any]) -> str:
    strides, pads, dilations, is_transposed, extra, groups = geometry
    axes = rank_of(x) - 2
    return t.add(
        "ConvTranspose" if is_transposed else "Conv",
        t.get(x),
        weight,
        bias,
        strides=_per_axis(strides, axes),
        pads=_per_axis(pads, axes) * 2,
        dilations=_per_axis(dilations, axes),
        group=groups,
        output_padding=_per_axis(extra, axes) if is_transposed else None,
    )


def _or_filled(t: Translation, x: Node | None, value: int, shape: Sequence[Any]) -> str:
    return t.Expand(t.operand(value), t.sizes(shape)) if x is None else t.operand(x)


def _can_fold_into(t: Translation, x: Node, parameters: Sequence[Node | None]) -> bool:
    if x.target is not torch.ops.aten.convolution.default or x in t.inputs or len(x.users) > 1:
        return False
    _, weight, bias, _, _, _, is_transposed, *_ = x.args
    return not is_transposed and all(p is None or t.is_weight(p) for p in (weight, bias, *parameters))


def _convolve_and_norm(t: Translation, conv: Node, gain: str, mean: str, shift: str) -> str:
    """As PyTorch's ONNX exporter leaves it, which saves the engine a multiplication of each result."""
    x, weight, bias, *geometry = conv.args
    scaled = t.Mul(t.operand(weight), t.reshape(gain, [-1] + [1] * (rank_of(weight) - 1)))
    centred = t.Sub(t.operand(0 if bias is None else bias), mean)
    return _convolve(t, x, scaled, t.Add(t.Mul(centred, gain), shift), geometry)


@translates("_native_batch_norm_legit_no_training")
def batch_norm(t: Translation, x: Node, scale: Node | None, bias: Node | None, *rest: Any) -> list[str]:
    mean, variance, _momentum, epsilon = rest
    affine = _or_filled(t, scale, 1, shape_of(mean)), _or_filled(t, bias, 0, shape_of(mean))
    if _can_fold_into(t, x, (scale, bias, mean, variance)):
        gain = t.Div(affine[0], t.Sqrt(t.Add(t.operand(variance), t.operand(_real(epsilon)))))
        return [_convolve_and_norm(t, x, gain, t.operand(mean), affine[1])]
    return [
        t.BatchNormalization(t.get(x), *affine, t.operand(mean), t.operand(variance), epsilon=_real(epsilon))
    ]


@translates("native_layer_norm")
def layer_norm(t: Translation, x: Node, shape: list[Any], scale: Any, bias: Any, epsilon: Any) -> list[str]:
    inputs = t.get(x), _or_filled(t, scale, 1, shape), t.operand(bias)
    return [t.LayerNormalization(*inputs, axis=-len(shape), epsilon=_real(epsilon))]


@translates("native_group_norm")
def group_norm(t: Translation, x: Node, scale: Node | None, bias: Node | None, *rest: Any) -> list[str]:
    _batch, channels, _pixels, groups, epsilon = rest
    affine = _or_filled(t, scale, 1, [channels]), _or_filled(t, bias, 0, [channels])
    return [t.GroupNormalization(t.get(x), *affine, num_groups=groups, epsilon=_real(epsilon))]


def _pool(t: Translation, name: str, x: Node, window: Any, strides: Any, pads: Any, **attributes: Any) -> str:
    require(rank_of(x) == 4, "it has no batch axis")
    geometry = {"kernel_shape": _per_axis(window, 2), "strides": _per_axis(strides or window, 2)}
    return t.add(name, t.get(x), pads=_per_axis(pads, 2) * 2, **geometry, **attributes)


@translates("max_pool2d_with_indices")
def max_pool(t: Translation, x: Node, window: Any, strides: Any, pads: Any, *rest: Any) -> list[str]:
    dilations, ceil = rest
    return [
        _pool(t, "MaxPool", x, window, strides, pads, dilations=_per_axis(dilations, 2), ceil_mode=int(ceil))
    ]


@translates("avg_pool2d")
def average_pool(t: Translation, x: Node, window: Any, strides: Any, pads: Any, *rest: Any) -> str:
    ceil, counts_padding, divisor = rest
    require(divisor is None, "it has a divisor")
    return _pool(
        t, "AveragePool", x, window, strides, pads, ceil_mode=int(ceil), count_include_pad=int(counts_padding)
    )


@translates("_adaptive_avg_pool2d")
def adaptive_pool(t: Translation, x: Node, sizes: list[Any]) -> str:
    window = [whole / expression_of(part) for whole, part in zip(shape_of(x)[-2:], sizes, strict=True)]
    require(all(size.is_Integer for size in window), "its windows differ in size")
    return _pool(t, "AveragePool", x, [int(size) for size in window], None, [0])


def _attend(
    t: Translation, q: Node, k: Node, v: Node, mask: Any, dropout: Any, causal: bool, scale: Any
) -> list[str]:
    require(dropout == 0, "it has dropout")
    # While it is compiled, transformers makes a mask even where nothing is hidden.
    if mask is not None and is_always_zero(mask):
        mask = None
    # ONNX pads a mask that is narrower than the keys, where PyTorch broadcasts it.
    is_narrow = mask is not None and shape_of(mask)[-1:] in ([], [1]) and shape_of(k)[2] != 1
    require(not is_narrow, "its mask is broadcast along the keys")
    return [
        t.Attention(
            *map(t.get, (q, k, v, mask)), is_causal=int(causal), scale=None if scale is None else _real(scale)
        )
    ]


def whole_attention(t: Translation, q: Node, k: Node, v: Node, *rest: Any) -> str:
    mask, scale, _order = rest
    return _attend(t, q, k, v, mask, 0, False, scale)[0]


OPERATORS[ATTENTION] = whole_attention


# PyTorch has chosen among its kernels by now.
@translates("_scaled_dot_product_flash_attention_for_cpu")
def cpu_attention(t: Translation, q: Node, k: Node, v: Node, *rest: Any) -> list[str]:
    dropout, causal, mask, scale = rest
    return _attend(t, q, k, v, mask, dropout, causal, scale)


@translates("_scaled_dot_product_flash_attention")
def flash_attention(t: Translation, q: Node, k: Node, v: Node, *rest: Any) -> list[str]:
    dropout, causal, _debug, scale = rest
    require(not causal or shape_of(q)[2] == shape_of(k)[2], "its causal mask is not square")
    return _attend(t, q, k, v, None, dropout, causal, scale)


@translates("_scaled_dot_product_efficient_attention", "_scaled_dot_product_cudnn_attention")
def masked_attention(t: Translation, q: Node, k: Node, v: Node, *rest: Any) -> list[str]:
    mask, _statistics, dropout, causal, *_, scale = rest
    return _attend(t, q, k, v, mask, dropout, causal, scale)
