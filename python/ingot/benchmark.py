from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ingot import _native, expect
from ingot.engine import Engine
from ingot.info import StepInfo
from ingot.tensors import input_item


class Benchmark:
    """A context to be timed, with a stream of its own, and its inputs and outputs already on the device."""

    def __init__(self, engine: Engine, inputs: Mapping[str, Any], threads: int | None = None) -> None:
        expect.instance("engine", engine, Engine)
        expect.by_name("inputs", inputs)
        types = {tensor.name: tensor.dtype for tensor in engine.inputs}
        items = [input_item(name, value, types.get(name)) for name, value in inputs.items()]
        self._native = _native.Benchmark(engine._native, items, expect.integer("threads", threads or 0))

    def time(self) -> float:
        """The seconds of one run: between two events on a GPU, and by the clock on the CPU."""
        return self._native.time()

    def profile(self, runs: int = 20) -> list[StepInfo]:
        """Each step with its median time."""
        return [StepInfo(**step) for step in self._native.profile(expect.integer("runs", runs))]
