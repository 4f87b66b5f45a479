"""Ingot within PyTorch.

compiled = torch.compile(model.eval(), backend="ingot", options={"precision": "fp16"})
"""

from ingot.torch.compiler import backend

__all__ = ["backend"]
