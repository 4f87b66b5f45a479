"""Builds a model in code, or adds to one."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from ingot import _native, attributes, expect
from ingot.dtypes import number_of
from ingot.engine import Source, _path_or_bytes
from ingot.error import Error
from ingot.info import TensorInfo, tensor_infos
from ingot.tensors import input_item

# A dynamic size is -1, None or a name. Those of one name are equal.
DeclaredShape = Sequence[int | str | None]


def _sizes_and_axes(shape: DeclaredShape) -> tuple[list[int], list[str]]:
    given = expect.items("shape", shape)
    sizes = [-1 if size is None or isinstance(size, str) else size for size in given]
    return expect.sizes("shape", sizes), [size if isinstance(size, str) else "" for size in given]


class Network:
    """A graph of ONNX operators (opset 21) and custom ones, whose tensors go by name. `build` takes one.

    network = ingot.Network()
    x = network.add_input("x", np.float32, ["batch", 784])
    network.add_output(network.add("Relu", network.add("MatMul", x, weights)), "y")
    """

    def __init__(self, model: Source | None = None) -> None:
        """It may begin with an ONNX model, of any opset."""
        self._native = _native.Network() if model is None else _native.Network(_path_or_bytes(model))

    def add_input(self, name: str, dtype: DTypeLike, shape: DeclaredShape) -> str:
        return self._native.add_input(expect.text("name", name), number_of(dtype), *_sizes_and_axes(shape))

    def add_constant(self, array: ArrayLike, name: str = "") -> str:
        expect.text("name", name)
        return self._native.add_constant(input_item(name, array, None), name)

    def add(self, op: str, /, *inputs: str | ArrayLike | None, name: str = "", **attributes: Any) -> str:
        """A node with one output. An input is a tensor's name, an array, or None to leave it out."""
        return self.add_node(op, inputs, 1, name=name, **attributes)[0]

    def add_node(
        self,
        op: str,
        inputs: Sequence[str | ArrayLike | None],
        outputs: int | Sequence[str],
        /,
        name: str = "",
        **given: Any,
    ) -> list[str]:
        """`outputs` is their names or their count. A node that is refused changes nothing."""
        expect.text("op", op)
        expect.text("name", name)
        inputs = expect.items("inputs", inputs)
        results = [""] * outputs if isinstance(outputs, int) else expect.texts("outputs", outputs)
        names = ["" if x is None else x if isinstance(x, str) else self.add_constant(x) for x in inputs]
        return self._native.add_node(op, names, results, attributes.to_native(given), name)

    def nest(
        self, inputs: Sequence[tuple[DTypeLike, DeclaredShape]], body: Callable[..., Sequence[str]]
    ) -> object:
        """A graph for If, Loop or Scan. `body` gets its inputs, adds nodes, and gives its outputs."""
        expect.function("body", body)
        pairs = [expect.items("an input", pair) for pair in expect.items("inputs", inputs)]
        if any(len(pair) != 2 for pair in pairs):
            raise Error("give each input of a nested graph as (dtype, shape)")
        types = [(number_of(dtype), *_sizes_and_axes(shape)) for dtype, shape in pairs]
        return self._native.nest(types, lambda names: expect.texts("what body gives", body(*names)))

    def add_output(self, tensor: str, name: str = "") -> None:
        self._native.add_output(expect.text("tensor", tensor), expect.text("name", name))

    def remove_output(self, name: str) -> None:
        self._native.remove_output(expect.text("name", name))

    def redeclare_input(self, input: str, shape: DeclaredShape, name: str = "") -> None:
        """Gives an input other sizes, or another name. Nodes still know it by its old name."""
        expect.text("input", input)
        self._native.redeclare_input(input, expect.text("name", name or input), *_sizes_and_axes(shape))

    @property
    def inputs(self) -> list[str]:
        return self._native.inputs()

    @property
    def outputs(self) -> list[str]:
        return self._native.outputs()

    def info(self, tensor: str) -> TensorInfo:
        """Any tensor's type and shape."""
        return tensor_infos([self._native.info(expect.text("tensor", tensor))])[0]

    def to_onnx(self) -> bytes:
        """Weights that were in separate files stay there: save such a model beside them, to build it."""
        return self._native.to_onnx()

    SerializeToString = to_onnx  # As a ModelProto has it, which `build` and `load` take.

    def save(self, path: str | os.PathLike[str]) -> None:
        try:
            Path(expect.path("path", path)).write_bytes(self.to_onnx())
        except OSError as error:
            raise Error(f"cannot write '{path}': {error.strerror}", "io") from error
