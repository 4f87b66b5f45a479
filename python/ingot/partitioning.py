"""For a framework that hands Ingot what it can run, and keeps the rest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ingot import _native, expect
from ingot.engine import Engine, Source, _path_or_bytes
from ingot.error import Error
from ingot.options import Options, to_native

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class NodeInfo:
    name: str
    operator_name: str
    outputs: tuple[str, ...]
    refusal: str
    """Why it is left to the caller. Empty if Ingot can take it."""


@dataclass(frozen=True)
class Part:
    """Nodes that can run in one go, once the parts before them have."""

    is_taken: bool
    """By Ingot. Otherwise it is the caller's."""
    nodes: tuple[NodeInfo, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    _whole: _native.Partition = field(repr=False)
    _index: int = field(repr=False)

    @cached_property
    def engine(self) -> Engine:
        """For one of Ingot's parts. It is built, or found in the cache, on first use."""
        return Engine(self._whole.load(self._index))

    def model(self) -> bytes:
        """The part as an ONNX model."""
        return self._whole.model(self._index)


@dataclass(frozen=True)
class Partition:
    nodes: tuple[NodeInfo, ...]
    parts: tuple[Part, ...]
    """In the order in which they run. Ingot's and the caller's alternate."""


def partition(
    model: Source, *, min_nodes: int = 1, excluded: Iterable[str] = (), **options: Unpack[Options]
) -> Partition:
    """Cuts an ONNX model into as few parts as its dependencies allow. The parts inherit the options.

    The caller keeps what Ingot cannot run, the operators and nodes in `excluded`, and each part that would
    have fewer than `min_nodes`.
    """
    names = [excluded] if isinstance(excluded, str) else expect.texts("excluded", excluded)
    min_nodes = max(expect.integer("min_nodes", min_nodes), 0)
    whole = _native.Partition(_path_or_bytes(model), to_native(options), min_nodes, names)
    nodes = tuple(NodeInfo(*node) for node in whole.nodes())
    parts = (
        Part(is_taken, tuple(nodes[i] for i in members), inputs, outputs, whole, index)
        for index, (is_taken, members, inputs, outputs) in enumerate(whole.parts())
    )
    return Partition(nodes, tuple(parts))


def group_nodes(is_taken: Sequence[bool], reads: Sequence[Iterable[int]]) -> list[list[int]]:
    """How `partition` cuts, for a graph that is not ONNX: the nodes of each part, in the order of a run.

    Each node has the earlier nodes that it reads. All in a part are taken, or none.
    """
    flags = [bool(taken) for taken in expect.items("is_taken", is_taken)]
    sources = [expect.sizes("reads", read) for read in expect.items("reads", reads)]
    if len(flags) != len(sources):
        raise Error(f"is_taken has {len(flags)} nodes, but reads has {len(sources)}")
    if any(node < 0 for read in sources for node in read):
        raise Error("reads has a negative number; nodes count from 0")
    return _native.group_nodes(list(zip(flags, sources, strict=True)))
