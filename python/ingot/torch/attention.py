"""Keeps attention as one operator.

Where none of its own kernels takes a call, as with a broadcast mask on a GPU, PyTorch spells the call out in
FP32 while it traces, and an engine would run that as nine steps.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.nn.functional import scaled_dot_product_attention

from ingot.torch.translation import memory_order_of

_ARGUMENTS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal", "scale", "enable_gqa")


def _empty_result(q: Tensor, v: Tensor, order: Sequence[int]) -> Tensor:
    return torch.empty_permuted((*q.shape[:-1], v.shape[-1]), order, dtype=q.dtype, device=q.device)


@torch.library.custom_op("ingot::attention", mutates_args=())  # type: ignore[untyped-decorator]
def _attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float | None, order: Sequence[int]
) -> Tensor:
    return _empty_result(q, v, order).copy_(scaled_dot_product_attention(q, k, v, mask, scale=scale))


_attention.register_fake(lambda q, _k, v, _mask, _scale, order: _empty_result(q, v, order))
ATTENTION = torch.ops.ingot.attention.default


def _attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor, scale: float | None, order: list[int]) -> Tensor:
    if mask.dtype == torch.bool:
        shown, hidden = (torch.scalar_tensor(x, dtype=q.dtype, device=q.device) for x in (0, -math.inf))
        mask = torch.where(mask, shown, hidden)
    return ATTENTION(q, k, v, mask, scale, order)


def _keep_whole(node: Node) -> None:
    given = dict(zip(_ARGUMENTS, node.args, strict=False)) | node.kwargs
    operands = [given.get(name) for name in _ARGUMENTS[:4]]
    if not all(isinstance(operand, Node) for operand in operands) or isinstance(given.get("scale"), Node):
        return
    if given.get("dropout_p") or given.get("is_causal") or given.get("enable_gqa"):
        return
    *inputs, mask, result = (each.meta["example_value"] for each in (*operands, node))
    # Autocast and the broadcasting of batches or heads stay with PyTorch.
    leading = [str(x.shape[:2]) for x in (*inputs, result)]
    if any(x.dtype != result.dtype or x.dim() != 4 for x in inputs) or len(set(leading)) > 1:
        return
    if mask.dtype not in (torch.bool, result.dtype):
        return
    node.target, node.kwargs = _attend, {}
    # Later views rely on the layout that PyTorch gave the result.
    node.args = (*operands, given.get("scale"), memory_order_of(result))


def keep_masked_attention_whole(module: GraphModule) -> None:
    for node in module.graph.find_nodes(op="call_function", target=scaled_dot_product_attention):
        _keep_whole(node)
    module.recompile()
