"""ATen operators as ONNX. PyTorch reduces most others to these."""

from typing import Any

from torch._decomp import core_aten_decompositions

# Each of these adds its operators to the table.
from ingot.torch.operators import (  # noqa: F401
    attention,
    axes,
    complex_numbers,
    elementwise,
    indexing,
    layers,
    moving,
    pools,
    standalone,
)
from ingot.torch.operators.restatements import restatements
from ingot.torch.operators.table import OPERATORS, translate

__all__ = ["OPERATORS", "decompositions", "translate"]


def decompositions() -> dict[Any, Any]:
    """PyTorch's own rules for the operators that have no translation, and ours for the rarer cases."""
    rules = {op: rule for op, rule in core_aten_decompositions().items() if op not in OPERATORS}
    return rules | restatements()
