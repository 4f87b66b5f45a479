"""Pooling, over two axes or three."""

from __future__ import annotations

import functools
from typing import Any

from torch.fx import Node

from ingot.torch.borders import shape_of
from ingot.torch.operators.table import (
    per_axis,
    rank_of,
    require,
    translates,
)
from ingot.torch.translation import Translation, expression_of


def _pool(
    axes: int, t: Translation, name: str, x: Node, window: Any, strides: Any, pads: Any, **attributes: Any
) -> str:
    require(rank_of(x) == axes + 2, "it has no batch axis")
    geometry = {"kernel_shape": per_axis(window, axes), "strides": per_axis(strides or window, axes)}
    return t.add(name, t.get(x), pads=per_axis(pads, axes) * 2, **geometry, **attributes)


def _max_pool(axes: int, t: Translation, x: Node, *arguments: Any) -> list[str]:
    *geometry, dilations, ceil = arguments
    return [_pool(axes, t, "MaxPool", x, *geometry, dilations=per_axis(dilations, axes), ceil_mode=int(ceil))]


def _average_pool(axes: int, t: Translation, x: Node, *arguments: Any) -> str:
    *geometry, ceil, counts_padding, divisor = arguments
    require(divisor is None, "it has a divisor")
    return _pool(
        axes, t, "AveragePool", x, *geometry, ceil_mode=int(ceil), count_include_pad=int(counts_padding)
    )


def _adaptive_pool(axes: int, t: Translation, x: Node, sizes: list[Any]) -> str:
    window = [whole / expression_of(part) for whole, part in zip(shape_of(x)[-axes:], sizes, strict=True)]
    require(all(size.is_Integer for size in window), "its windows differ in size")
    return _pool(axes, t, "AveragePool", x, [int(size) for size in window], None, [0])


for _axes in 2, 3:
    translates(f"max_pool{_axes}d_with_indices")(functools.partial(_max_pool, _axes))
    translates(f"avg_pool{_axes}d")(functools.partial(_average_pool, _axes))
    translates(f"_adaptive_avg_pool{_axes}d")(functools.partial(_adaptive_pool, _axes))
