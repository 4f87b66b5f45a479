"""A group of nodes, as the engine that a compiled graph calls."""

from __future__ import annotations

import functools
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.fx import Node
from torch.utils.dlpack import to_dlpack

from ingot.context import Context
from ingot.engine import load
from ingot.options import Options
from ingot.torch.operators import translate
from ingot.torch.snapshot import Snapshot, Tensors
from ingot.torch.translation import Translation, as_array, expression_of, memory_order, symbols_of


class _OnCurrentStream:
    """A tensor for DLPack. PyTorch's own export also orders streams, which is slow and needless here."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._tensor = tensor

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, self._tensor.get_device()

    def __dlpack__(self, stream: int) -> object:
        return to_dlpack(self._tensor)


@dataclass
class _Build:
    """The engine for one set of weights."""

    context: Context
    snapshot: Snapshot
    changes: Counter[int]  # How often each weight has changed.
    fed: list[int]  # The weights that are inputs of the engine.
    carried: tuple[Any, ...]  # The sizes that no input's shape gives.


class EnginePart(torch.nn.Module):  # type: ignore[misc]
    """Modules of one class share a compiled graph, so there is an engine for each set of weights."""

    def __init__(
        self,
        nodes: Sequence[Node],
        reads: Sequence[Node],
        outputs: Sequence[Node],
        weights: set[Node],
        device: torch.device,
        options: Options,
    ) -> None:
        super().__init__()
        self.inputs = [node for node in reads if node not in weights]
        self.weights = [node for node in reads if node in weights]
        self.symbols = sorted(symbols_of(n for node in nodes for n in (node, *node.all_input_nodes)), key=str)
        self._nodes, self._outputs, self._device, self._options = nodes, outputs, device, options
        self._orders = {node: memory_order(node) for node in (*reads, *outputs)}
        self._permuted = {node for node, order in self._orders.items() if order != sorted(order)}
        self._output_shapes = functools.lru_cache(1024)(self._find_output_shapes)
        self._carriers = functools.lru_cache(1024)(self._find_carriers)
        self._builds: dict[tuple[int, ...], _Build] = {}
        self._building = threading.Lock()

    def run(self, sizes: tuple[int, ...], inputs: Tensors, weights: Tensors) -> list[torch.Tensor]:
        """The arguments are the values of `symbols`, `inputs` and `weights`."""
        key = tuple(map(id, weights))
        if (build := self._builds.get(key)) is not None:
            results = self._launch(build, sizes, inputs, weights)
            # Looking at every weight takes a while, so the GPU starts first.
            if not build.snapshot.changes(weights):
                return results
        with self._building:
            build = self._rebuild(key, sizes, inputs, weights)
        return self._launch(build, sizes, inputs, weights)

    def _launch(
        self, build: _Build, sizes: tuple[int, ...], inputs: Tensors, weights: Tensors
    ) -> list[torch.Tensor]:
        device = self._device
        share = _OnCurrentStream if device.type == "cuda" else as_array
        fed = [*zip(self.inputs, inputs, strict=True), *((self.weights[i], weights[i]) for i in build.fed)]
        feed = {node.name: share(self._in_order(node, tensor).contiguous()) for node, tensor in fed}
        if build.carried:
            for name, extents in self._carriers(build.carried, sizes).items():
                feed[name] = share(torch.empty(extents, device=device))
        results, places = [], {}
        for node, shape in zip(self._outputs, self._output_shapes(sizes), strict=True):
            dtype = node.meta["val"].dtype
            results.append(torch.empty_permuted(shape, self._orders[node], dtype=dtype, device=device))
            places[node.name] = share(self._in_order(node, results[-1]))
        stream = torch._C._cuda_getCurrentRawStream(device.index) if device.type == "cuda" else None
        build.context.run(feed, places, stream)
        return results

    def _in_order(self, node: Node, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.permute(self._orders[node]) if node in self._permuted else tensor

    def _find_output_shapes(self, sizes: tuple[int, ...]) -> list[list[int]]:
        values = dict(zip(self.symbols, sizes, strict=True))
        return [
            [int(expression_of(size).subs(values)) for size in node.meta["val"].shape]
            for node in self._outputs
        ]

    def _find_carriers(self, carried: tuple[Any, ...], sizes: tuple[int, ...]) -> dict[str, tuple[int, int]]:
        """The names and shapes of the empty inputs that bring those sizes."""
        values = dict(zip(self.symbols, sizes, strict=True))
        return {str(size): (int(size.subs(values)), 0) for size in carried}

    def _rebuild(
        self, key: tuple[int, ...], sizes: tuple[int, ...], inputs: Tensors, weights: Tensors
    ) -> _Build:
        old = self._builds.get(key)
        changes = old.changes + Counter(old.snapshot.changes(weights)) if old else Counter()
        # Once is a checkpoint being loaded. What changes again is state, and not worth more builds.
        fed = [i for i, count in sorted(changes.items()) if count > 1]
        given = dict(zip(self.inputs, inputs, strict=True)) | {self.weights[i]: weights[i] for i in fed}

        with tempfile.TemporaryDirectory(prefix="ingot-") as folder:
            translation = Translation(self._device, Path(folder))
            for node in given:
                translation.add_input(node)
            for node, weight in zip(self.weights, weights, strict=True):
                if node not in given:
                    translation.add_weight(node, weight)
            for node in self._nodes:
                translation.values[node] = translate(translation, node)
            for node in self._outputs:
                translation.add_output(node)
            carried = tuple(translation.carried)
            shapes = {node.name: tuple(self._in_order(node, tensor).shape) for node, tensor in given.items()}
            shapes |= self._carriers(carried, sizes)
            options = translation.own_precision() | self._options
            options.update({"device": str(self._device), "shapes": shapes})
            engine = load(translation.save(), **options)

        if old is None:
            # An `id` stands for a tensor only while that lives.
            for weight in weights:
                weakref.finalize(weight, self._builds.pop, key, None).atexit = False
        context = engine.create_context(torch.get_num_threads())
        self._builds[key] = _Build(context, Snapshot(weights, fed), changes, fed, carried)
        return self._builds[key]
