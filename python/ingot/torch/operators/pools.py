"""Pooling, over two axes or three."""

from __future__ import annotations

import functools
import math
from typing import Any

from torch.fx import Node

from ingot.torch.borders import shape_of
from ingot.torch.operators.table import (
    per_axis,
    require,
    translates,
    used_results,
)
from ingot.torch.translation import Translation, expression_of


def _pool(
    axes: int,
    t: Translation,
    name: str,
    x: Node,
    window: Any,
    strides: Any,
    pads: Any,
    *,
    count: int = 1,
    **attributes: Any,
) -> list[str]:
    geometry = {"kernel_shape": per_axis(window, axes), "strides": per_axis(strides or window, axes)}
    return t.add_with_results(count, name, t.get(x), pads=per_axis(pads, axes) * 2, **geometry, **attributes)


def _max_pool(axes: int, t: Translation, x: Node, *arguments: Any) -> list[str]:
    *geometry, dilations, ceil = arguments
    attributes: dict[str, Any] = {"dilations": per_axis(dilations, axes), "ceil_mode": int(ceil)}
    values, *places = _pool(axes, t, "MaxPool", x, *geometry, count=used_results(t.source), **attributes)
    # ONNX counts through the whole tensor, and PyTorch through one channel.
    return [values, *(t.Mod(own, t.sizes([math.prod(shape_of(x)[2:])])) for own in places)]


def _average_pool(axes: int, t: Translation, x: Node, *arguments: Any) -> str:
    *geometry, ceil, counts_padding, divisor = arguments
    require(divisor is None, "it has a divisor")
    return _pool(
        axes, t, "AveragePool", x, *geometry, ceil_mode=int(ceil), count_include_pad=int(counts_padding)
    )[0]


def _adaptive_pool(axes: int, t: Translation, x: Node, sizes: list[Any]) -> str:
    window = [whole / expression_of(part) for whole, part in zip(shape_of(x)[-axes:], sizes, strict=True)]
    require(all(size.is_Integer for size in window), "its windows differ in size")
    return _pool(axes, t, "AveragePool", x, [int(size) for size in window], None, [0])[0]


for _axes in 2, 3:
    translates(f"max_pool{_axes}d_with_indices")(functools.partial(_max_pool, _axes))
    translates(f"avg_pool{_axes}d")(functools.partial(_average_pool, _axes))
    translates(f"_adaptive_avg_pool{_axes}d")(functools.partial(_adaptive_pool, _axes))
