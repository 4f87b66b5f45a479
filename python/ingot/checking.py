"""Is an engine right, and if not, where does it go wrong?"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ingot import _native, expect, sequences
from ingot.engine import Engine
from ingot.tensors import input_item


@dataclass(frozen=True)
class CheckReport:
    passed: bool
    """Whether every output is within the tolerance."""
    tolerance: float
    errors: dict[str, float]
    """Each output's relative error in the L2 norm. Infinite if the shapes, NaNs or infinities differ."""
    node: str
    """The first node of the model at which something goes wrong. Empty if nothing does."""
    finding: str


def check(engine: Engine, inputs: Mapping[str, Any], tolerance: float | None = None) -> CheckReport:
    """Compares the engine with the slow reference evaluator. The tolerance follows the precision."""
    expect.instance("engine", engine, Engine)
    types = {tensor.name: tensor.dtype for tensor in engine.inputs}
    tensors = sequences.flatten(expect.by_name("inputs", inputs), engine.inputs)
    items = [input_item(name, value, types.get(name)) for name, value in tensors.items()]
    return CheckReport(**_native.check(engine._native, items, expect.number("tolerance", tolerance or 0)))
