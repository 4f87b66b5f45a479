from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ingot import _native, expect
from ingot.archives import arrays_in
from ingot.context import Context
from ingot.error import Error
from ingot.info import EngineInfo, LoadReport, MemoryNeed, TensorInfo, engine_info, tensor_infos
from ingot.options import OTHER_NAMES, Options, to_native
from ingot.tensors import host_item

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Proto(Protocol):
    def SerializeToString(self) -> bytes: ...


Source = str | os.PathLike[str] | bytes | bytearray | memoryview | _Proto


class Engine:
    """A compiled model with its weights on a device. Safe from any thread. `build` and `load` make one."""

    def __init__(self, native: _native.Engine) -> None:
        self._native = native
        self._idle: list[Context] = []
        self.inputs: tuple[TensorInfo, ...] = tensor_infos(native.inputs())
        self._input_names = [tensor.name for tensor in self.inputs]
        self.outputs: tuple[TensorInfo, ...] = tensor_infos(native.outputs())
        self._has_state = bool(native.state())

    @property
    def device(self) -> str | None:
        """ "cpu" or "cuda:N". None if it was built for a GPU that is not here, and so can only be saved."""
        return self._native.device() or None

    @property
    def state(self) -> dict[str, str]:
        """The outputs that a context keeps, each with the input that it comes back as."""
        return self._native.state()

    @property
    def has_independent_rows(self) -> bool:
        """Whether it is proved that each row along the first axis gives the same results in any batch."""
        return self._native.has_independent_rows()

    @property
    def has_state_rows(self) -> bool:
        """Whether all its states are caches whose rows can each have a length of their own."""
        return self._native.has_state_rows()

    @property
    def metadata(self) -> dict[str, str]:
        return self._native.metadata()

    @property
    def load_report(self) -> LoadReport:
        return LoadReport(**self._native.load_report())

    def info(self) -> EngineInfo:
        """All that `ingot inspect` prints."""
        return engine_info(self._native.info())

    def memory(self, shapes: Mapping[str, Sequence[int]] | None = None) -> MemoryNeed:
        """For inputs of these shapes; those not named have their typical ones."""
        given = expect.by_name("shapes", {} if shapes is None else shapes)
        sizes = {name: expect.sizes(f"shapes['{name}']", shape) for name, shape in given.items()}
        return MemoryNeed(**self._native.memory(sizes))

    @property
    def weights(self) -> tuple[TensorInfo, ...]:
        """The model's initializers, which `refit` can replace."""
        return tensor_infos(self._native.weights())

    def refit(self, weights: Mapping[str, Any] | Source) -> None:
        """Replaces some weights by name, or all by those of a model of the same graph.

        Names come in a dict, a state dict, a .npz or a .safetensors file.
        Nothing is tuned. Other threads may run meanwhile: each run has wholly the old weights or the new.
        """
        if not isinstance(weights, Mapping):
            source = _path_or_bytes(weights)
            arrays = arrays_in(source)
            return self._native.refit(source) if arrays is None else self.refit(arrays)
        expect.by_name("weights", weights)
        others = json.loads(self.metadata.get(OTHER_NAMES, "{}"))
        weights = {
            known: value for name, value in weights.items() if (known := others.get(name, name)) is not None
        }
        types = {tensor.name: tensor.dtype for tensor in self.weights}
        return self._native.refit(
            [host_item(name, value, types.get(name)) for name, value in weights.items()]
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """The file appears whole or not at all."""
        self._native.save(expect.path("path", path))

    def to_bytes(self) -> bytes:
        return self._native.to_bytes()

    def create_context(self, threads: int | None = None) -> Context:
        """`threads` bounds the CPU threads of its runs."""
        return Context(self._native, self.inputs, self.outputs, expect.integer("threads", threads or 0))

    def __call__(self, /, *inputs: Any, **named: Any) -> dict[str, Any]:
        """Runs on inputs in the model's order, by keyword or in one dict. See `Context.run`."""
        if self._has_state:
            raise Error("this engine has state, which a context keeps; run one from `create_context`")
        if len(inputs) == 1 and type(inputs[0]) is np.ndarray and self.inputs:
            feed = {self._input_names[0]: inputs[0]}
        elif len(inputs) == 1 and isinstance(inputs[0], Mapping):
            feed = dict(inputs[0])
        elif len(inputs) <= len(self.inputs):
            feed = dict(zip(self._input_names, inputs, strict=False))
        else:
            raise Error(f"{len(inputs)} inputs were given, but the model has {self._input_names}")
        if named:
            if twice := feed.keys() & named.keys():
                raise Error(f"input '{min(twice)}' is given twice")
            feed |= named
        try:
            context = self._idle.pop()
        except IndexError:
            context = self.create_context()
        try:
            return context.run(feed)
        finally:
            self._idle.append(context)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.to_bytes(), "cpu" if self.device == "cpu" else "auto")

    def __repr__(self) -> str:
        def listed(tensors: tuple[TensorInfo, ...]) -> str:
            return ", ".join(f"{t.name}: {t.dtype}[{', '.join(map(str, t.shape))}]" for t in tensors)

        return f"<ingot.Engine on {self.device}: ({listed(self.inputs)}) -> ({listed(self.outputs)})>"


def _path_or_bytes(source: Source) -> str | bytes:
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if hasattr(source, "SerializeToString"):
        return source.SerializeToString()
    raise Error(
        f"a {type(source).__name__} is not a model; export it to ONNX, and give the path or the bytes"
    )


def build(model: Source, **options: Unpack[Options]) -> Engine:
    """Compiles an ONNX model, given as a path, as bytes or as a ModelProto; or a program of torch.export.

    See `Options`.
    """
    if "torch" in sys.modules and isinstance(model, sys.modules["torch"].export.ExportedProgram):
        from ingot.torch.exported import as_model

        with as_model(model, options) as (path, chosen):
            return build(path, **chosen)
    return Engine(_native.build(_path_or_bytes(model), to_native(options)))


def load(source: Source, **options: Unpack[Options]) -> Engine:
    """Loads an engine from a path or from bytes. Also takes a model, which is built once and then cached."""
    return Engine(_native.load(_path_or_bytes(source), to_native(options)))


# Every pickle of an engine holds this function's module and name, so they and its parameters must stay.
def _unpickle(data: bytes, device: str) -> Engine:
    return load(data, device=device)
