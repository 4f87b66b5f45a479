"""Products, convolutions and norms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node

from ingot.torch.borders import shape_of
from ingot.torch.operators.table import (
    per_axis,
    rank_of,
    real,
    require,
    scaled_by,
    translates,
    used_results,
)
from ingot.torch.translation import Translation


@translates("addmm")
def linear(t: Translation, bias: Node, a: Node, b: Node, beta: Any, alpha: Any) -> str:
    product = t.MatMul(t.get(a), t.get(b))
    product = product if alpha == 1 else t.Mul(product, t.operand(alpha))
    return product if beta == 0 else t.Add(product, scaled_by(t, bias, beta))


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
        strides=per_axis(strides, axes),
        pads=per_axis(pads, axes) * 2,
        dilations=per_axis(dilations, axes),
        group=groups,
        output_padding=per_axis(extra, axes) if is_transposed else None,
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
        gain = t.Div(affine[0], t.Sqrt(t.Add(t.operand(variance), t.operand(real(epsilon)))))
        return [_convolve_and_norm(t, x, gain, t.operand(mean), affine[1])]
    return [
        t.BatchNormalization(t.get(x), *affine, t.operand(mean), t.operand(variance), epsilon=real(epsilon))
    ]


@translates("native_layer_norm")
def layer_norm(t: Translation, x: Node, shape: list[Any], scale: Any, bias: Any, epsilon: Any) -> list[str]:
    inputs = t.get(x), _or_filled(t, scale, 1, shape), t.operand(bias)
    attributes = {"axis": -len(shape), "epsilon": real(epsilon)}
    return t.add_with_results(used_results(t.source), "LayerNormalization", *inputs, **attributes)


@translates("native_group_norm")
def group_norm(t: Translation, x: Node, scale: Node | None, bias: Node | None, *rest: Any) -> list[str]:
    _batch, channels, _pixels, groups, epsilon = rest
    affine = _or_filled(t, scale, 1, [channels]), _or_filled(t, bias, 0, [channels])
    return [t.GroupNormalization(t.get(x), *affine, num_groups=groups, epsilon=real(epsilon))]


@translates("_native_batch_norm_legit.no_stats")
def norm_by_own_statistics(
    t: Translation, x: Node, scale: Node | None, bias: Node | None, *rest: Any
) -> list[str]:
    """PyTorch writes an instance norm so, with a batch of one."""
    _training, _momentum, epsilon = rest
    require(shape_of(x)[0] == 1 and rank_of(x) > 2, "it takes statistics across a batch")
    affine = _or_filled(t, scale, 1, shape_of(x)[1:2]), _or_filled(t, bias, 0, shape_of(x)[1:2])
    return [t.InstanceNormalization(t.get(x), *affine, epsilon=real(epsilon))]
