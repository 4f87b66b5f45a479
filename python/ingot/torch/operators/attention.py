"""Attention, in each form that PyTorch gives it."""

from __future__ import annotations

from typing import Any

from torch.fx import Node

from ingot.torch.attention import ATTENTION
from ingot.torch.borders import shape_of
from ingot.torch.constants import is_always_zero
from ingot.torch.operators.table import (
    OPERATORS,
    real,
    require,
    translates,
)
from ingot.torch.translation import Translation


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
            *map(t.get, (q, k, v, mask)), is_causal=int(causal), scale=None if scale is None else real(scale)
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
