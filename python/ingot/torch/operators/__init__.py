"""ATen operators as ONNX. PyTorch reduces most others to these."""

from typing import Any

from torch._decomp import core_aten_decompositions

# Each of these adds its operators to the table.
from ingot.torch.operators import attention, axes, elementwise, indexing, layers, moving, pools  # noqa: F401
from ingot.torch.operators.table import OPERATORS, translate

__all__ = ["OPERATORS", "decompositions", "translate"]


def decompositions() -> dict[Any, Any]:
    """PyTorch's own rules for the operators that have no translation."""
    return {op: rule for op, rule in core_aten_decompositions().items() if op not in OPERATORS}
