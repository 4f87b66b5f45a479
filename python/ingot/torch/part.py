"""A group of nodes, as the engine that a compiled graph calls."""

from __future__ import annotations

import functools
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch.fx import Node

from ingot import _native
from ingot.engine import Engine, load
from ingot.options import Options
from ingot.torch.borders import Shapes, dense_strides, evaluator, is_dense_argument, shape_in_memory, shape_of
from ingot.torch.operators import translate
from ingot.torch.translation import Translation, memory_order, symbols_of

Tensors = Sequence[torch.Tensor]

_REMEMBERED_SIZES = 64
_address_of = torch.Tensor.data_ptr


@dataclass
class _Build:
    """The engine for one set of constants."""

    engine: Engine
    carriers: list[str]  # The empty inputs that bring the sizes which no other input's shape gives.
    shapes: Callable[..., Shapes]  # Of the carriers, the inputs and the outputs.
    idle: list[_native.AddressCall] = field(default_factory=list)


class EnginePart(torch.nn.Module):  # type: ignore[misc]
    """Modules of one class share a compiled graph, so there is an engine for each set of constants."""

    def __init__(
        self,
        nodes: Sequence[Node],
        reads: Sequence[Node],
        outputs: Sequence[Node],
        constants: set[Node],
        device: torch.device,
        options: Options,
    ) -> None:
        super().__init__()
        self.inputs = [node for node in reads if node not in constants]
        self.constants = [node for node in reads if node in constants]
        self.symbols = sorted(symbols_of(n for node in nodes for n in (node, *node.all_input_nodes)), key=str)
        self._nodes, self._outputs, self._device, self._options = nodes, outputs, device, options
        self._may_have_gaps = [
            (i, memory_order(node)) for i, node in enumerate(self.inputs) if not is_dense_argument(node)
        ]
        self._output_types = [node.meta["val"].dtype for node in outputs]
        self._output_shapes = evaluator(self.symbols, [shape_of(node) for node in outputs])
        self._output_strides = evaluator(self.symbols, [dense_strides(node) for node in outputs])
        self._builds: dict[tuple[int, ...], _Build] = {}
        self._building = threading.Lock()

    def run(self, sizes: tuple[int, ...], inputs: Tensors, constants: Tensors) -> list[torch.Tensor]:
        """The arguments are the values of `symbols`, `inputs` and `constants`."""
        build = self._builds.get(tuple(map(id, constants))) or self._build(sizes, constants)
        if self._may_have_gaps:
            inputs = list(inputs)
            for i, order in self._may_have_gaps:
                inputs[i] = inputs[i].permute(order).contiguous()

        device = self._device
        layouts = zip(
            self._output_shapes(*sizes), self._output_strides(*sizes), self._output_types, strict=True
        )
        results = [
            torch.empty_strided(shape, strides, dtype=dtype, device=device)
            for shape, strides, dtype in layouts
        ]
        addresses = [0] * len(build.carriers) + [*map(_address_of, inputs), *map(_address_of, results)]
        stream = torch._C._cuda_getCurrentRawStream(device.index) if device.type == "cuda" else 0
        try:
            call = build.idle.pop()
        except IndexError:
            call = self._new_call(build)
        try:
            call.run(addresses, build.shapes(*sizes), stream)
        finally:
            build.idle.append(call)
        return results

    def _new_call(self, build: _Build) -> _native.AddressCall:
        inputs, outputs = ([node.name for node in nodes] for nodes in (self.inputs, self._outputs))
        return _native.AddressCall(
            build.engine._native, torch.get_num_threads(), build.carriers + inputs, outputs
        )

    def _translate(self, constants: Tensors, folder: Path) -> Translation:
        translation = Translation(self._device, folder)
        for node in self.inputs:
            translation.add_input(node)
        for node, tensor in zip(self.constants, constants, strict=True):
            translation.add_weight(node, tensor)
        for node in self._nodes:
            translation.values[node] = translate(translation, node)
        for node in self._outputs:
            translation.add_output(node)
        return translation

    def _build(self, sizes: tuple[int, ...], constants: Tensors) -> _Build:
        key = tuple(map(id, constants))
        with self._building, tempfile.TemporaryDirectory(prefix="ingot-") as folder:
            if key in self._builds:
                return self._builds[key]
            translation = self._translate(constants, Path(folder))
            fed = {str(size): [size, 0] for size in translation.carried}
            carriers = list(fed)
            fed |= {node.name: shape_in_memory(node) for node in self.inputs}
            shapes = evaluator(self.symbols, [*fed.values(), *map(shape_in_memory, self._outputs)])

            options = translation.own_precision() | self._options
            options.update(
                {"device": str(self._device), "shapes": dict(zip(fed, shapes(*sizes), strict=False))}
            )
            # Nothing else knows of these files.
            engine = load(translation.save(), **options | {"map_files": True, "share_weights": True})
            self._builds[key] = _Build(engine, carriers, functools.lru_cache(_REMEMBERED_SIZES)(shapes))
        # An `id` stands for a tensor only while that lives.
        for tensor in constants:
            weakref.finalize(tensor, self._builds.pop, key, None).atexit = False
        return self._builds[key]
