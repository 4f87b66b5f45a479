"""Writes ATen nodes as ONNX.

All 16-bit floats are written as FP32, and the engine's precision narrows them again. PyTorch, too, computes
in FP32 between one stored tensor and the next.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import sympy
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from torch.fx import Node

from ingot.options import Options
from ingot.tensors import torch_to_numpy

OPSET = 23
_ALIGNMENT = 64
_HAS_RUN = "module_has_run"
_TYPES = {
    torch.float32: TensorProto.FLOAT,
    torch.float16: TensorProto.FLOAT16,
    torch.bfloat16: TensorProto.BFLOAT16,
    torch.float64: TensorProto.DOUBLE,
    torch.int64: TensorProto.INT64,
    torch.int32: TensorProto.INT32,
    torch.int16: TensorProto.INT16,
    torch.int8: TensorProto.INT8,
    torch.uint8: TensorProto.UINT8,
    torch.bool: TensorProto.BOOL,
    torch.complex64: TensorProto.FLOAT,
    torch.complex128: TensorProto.DOUBLE,
}
_NARROW = (torch.float16, torch.bfloat16)
_FOLDS = {"Add": "Add", "Mul": "Mul", "Max": "Max", "Min": "Min", "Mod": "Mod", "PythonMod": "Mod"}
_DIVISIONS = ("FloorDiv", "CleanDiv")


class Unsupported(Exception):
    """The node stays with PyTorch."""


def is_tensor(value: object) -> bool:
    return isinstance(value, Node) and isinstance(value.meta.get("val"), torch.Tensor)


def tensors_in(node: Node) -> list[torch.Tensor]:
    """The shapes and types of its results."""
    value = node.meta.get("val")
    return [v for v in (value if isinstance(value, list | tuple) else [value]) if isinstance(v, torch.Tensor)]


def expression_of(size: Any) -> Any:
    size = size.meta.get("val") if isinstance(size, Node) else size
    if isinstance(size, torch.SymInt):
        return size.node.expr
    if isinstance(size, int | sympy.Expr):
        return sympy.sympify(size)
    raise Unsupported("a number is known only in a run")


def symbols_of(nodes: Iterable[Node]) -> set[Any]:
    sizes = []
    for node in nodes:
        sizes += [node.meta.get("val"), *(size for tensor in tensors_in(node) for size in tensor.shape)]
    return {s for size in sizes if isinstance(size, torch.SymInt) for s in size.node.expr.free_symbols}


def memory_order(node: Node) -> list[int]:
    """The axes of its result from the outermost in memory to the innermost, as PyTorch would lay it out."""
    return memory_order_of(node.meta["val"])


def memory_order_of(tensor: torch.Tensor) -> list[int]:
    sizes, strides = (
        [n if isinstance(n, int) else n.node.hint or 0 for n in numbers]
        for numbers in (tensor.shape, tensor.stride())
    )
    movable = [axis for axis, size in enumerate(sizes) if size > 1 and strides[axis] > 0]
    moved = dict(zip(movable, sorted(movable, key=lambda axis: -strides[axis]), strict=True))
    return [moved.get(axis, axis) for axis in range(len(sizes))]


def parts_axis(tensor: torch.Tensor) -> list[int]:
    """What a complex tensor has in an engine, after its own sizes."""
    return [2] if tensor.is_complex() else []


def _is_whole_power(size: Any) -> bool:
    return bool(size.is_Pow and size.exp.is_Integer and size.exp > 0)


def _has_formula(size: Any) -> bool:
    if size.is_Integer or size.is_Symbol:
        return True
    is_known = type(size).__name__ in (*_FOLDS, *_DIVISIONS) or _is_whole_power(size)
    return is_known and all(map(_has_formula, size.args))


def _stored_type(dtype: torch.dtype) -> int:
    if dtype not in _TYPES:
        raise Unsupported(f"a tensor is {dtype}")
    return _TYPES[dtype]


def _computed_type(dtype: torch.dtype) -> int:
    return TensorProto.FLOAT if dtype in _NARROW else _stored_type(dtype)


class Translation:
    """An ONNX model in the making. `t.Relu(x)` adds a node, and gives the name of its result."""

    def __init__(self, device: torch.device, folder: Path | None = None, is_standalone: bool = False) -> None:
        """The weights go into `folder`, since a model cannot hold more than 2 GB."""
        self.device, self._folder = device, folder
        self.is_standalone = is_standalone  # Whether the engine will run without PyTorch.
        self.values: dict[Node, Any] = {}
        self.inputs: set[Node] = set()
        self._stored: dict[Node, str] = {}  # The inputs, before they are widened.
        self._weights: set[Node] = set()
        self.carried: set[Any] = set()  # Each of these sizes is the length of an empty input.
        self.own_state: dict[str, str] = {}  # As the build option, for what `add_state` needs.
        self.source: Node | None = None  # What is being translated.
        self._graph = onnx.GraphProto(name="torch")
        self._nodes: list[tuple[onnx.NodeProto, Node | None]] = []
        self._from_data: dict[Any, str] = {}
        self._axes: dict[Any, tuple[str, int]] = {}

    # ---- For the operators

    @property
    def result(self) -> Any:
        """The shape and type of the first result of the node that is being translated."""
        assert self.source is not None
        return tensors_in(self.source)[0]

    def __getattr__(self, operator: str) -> Callable[..., str]:
        if not operator[0].isupper():
            raise AttributeError(operator)
        return functools.partial(self.add, operator)

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.add_with_results(1, operator, *inputs, **attributes)[0]

    def add_with_results(self, count: int, operator: str, *inputs: str, **attributes: Any) -> list[str]:
        given = {key: value for key, value in attributes.items() if value is not None}
        for value in given.values():
            if any(
                isinstance(v, Node | torch.SymInt) for v in (value if isinstance(value, list) else [value])
            ):
                raise Unsupported("an attribute is known only in a run")
        name = f"{self.source.name if self.source else ''}/{len(self._nodes)}"
        results = [name, *(f"{name}/{i}" for i in range(1, count))]
        self._nodes.append((helper.make_node(operator, inputs, results, name, **given), self.source))
        return results

    @staticmethod
    def source_of(name: str) -> str:
        return name.partition("/")[0]

    def get(self, operand: Any, dtype: torch.dtype | None = None) -> str:
        """A tensor or a number, in the given type. None is an input that is left out."""
        if operand is None:
            return ""
        if is_tensor(operand):
            return self.cast(self.values[operand], operand.meta["val"].dtype, dtype)
        dtype = dtype or torch.int64
        if isinstance(operand, Node | torch.SymInt):
            return self.cast(self.Squeeze(self.sizes([operand])), torch.int64, dtype)
        try:
            with np.errstate(over="ignore"):
                return self._constant(
                    np.array(operand, helper.tensor_dtype_to_np_dtype(_computed_type(dtype)))
                )
        except (OverflowError, TypeError, ValueError):
            raise Unsupported(f"{operand} does not fit in {dtype}") from None

    def is_weight(self, node: Node) -> bool:
        """Also if autocast has given it another type."""
        is_cast = node.target is torch.ops.aten._to_copy.default and node not in self.inputs
        return (node.args[0] if is_cast else node) in self._weights

    def pick(self, table: Node, choose: Callable[[str], str]) -> str:
        """What `choose` takes from a tensor. Of a 16-bit input, only that much is widened."""
        if table not in self._stored:
            return choose(self.get(table))
        return self._widened(choose(self._stored[table]), table.meta["val"].dtype)

    def operand(self, operand: Any) -> str:
        """The same in the type of the result."""
        return self.get(operand, self.result.dtype)

    def cast(self, name: str, dtype: torch.dtype, to: torch.dtype | None) -> str:
        if to is None or _computed_type(to) == _computed_type(dtype):
            return name
        return self.Cast(name, to=_computed_type(to))

    def sizes(self, sizes: Iterable[Any]) -> str:
        """A vector of numbers that may be dynamic."""
        expressions = [expression_of(size) for size in sizes]
        if all(expression.is_Integer for expression in expressions):
            return self._constant(np.array([int(expression) for expression in expressions], np.int64))
        return self.Concat(*map(self._size, expressions), axis=0)

    def define_size(self, size: Any, vector: str) -> None:
        """For one that depends on the data."""
        self._from_data[expression_of(size)] = vector

    def reshape(self, name: str, shape: Iterable[Any]) -> str:
        return self.Reshape(name, self.sizes(shape), allowzero=1)

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant/{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _must_be_carried(self, size: Any) -> bool:
        """A symbol; or an axis of some tensor, and so not negative, whose formula Ingot lacks."""
        if size.is_Symbol:
            return True
        if _has_formula(size) or self.source is None:
            return False
        tensors = (tensor for node in self.source.graph.nodes for tensor in tensors_in(node))
        return any(size == expression_of(extent) for tensor in tensors for extent in tensor.shape)

    def _size(self, size: Any) -> str:
        if size.is_Integer:
            return self.sizes([size])
        if size in self._from_data:
            return self._from_data[size]
        if size not in self._axes and self._must_be_carried(size):
            self.carried.add(size)
            self._declare_input(str(size), torch.float32, [size, 0])
        if size in self._axes:
            name, axis = self._axes[size]
            return self.Shape(name, start=axis, end=axis + 1)
        kind = type(size).__name__
        if kind in _FOLDS:
            return functools.reduce(functools.partial(self.add, _FOLDS[kind]), map(self._size, size.args))
        if _is_whole_power(size):
            return functools.reduce(self.Mul, [self._size(size.base)] * int(size.exp))
        if kind in _DIVISIONS:
            a, b = map(self._size, size.args)
            rounds_down = all(argument.is_nonnegative for argument in size.args)
            return self.Div(a if rounds_down else self.Sub(a, self.Mod(a, b)), b)
        raise Unsupported(f"a size is {size}")

    # ---- The borders. Under torch.compile, tensors cross them with their axes in the order of memory.

    def _order_of(self, node: Node) -> list[int]:
        tensor = node.meta["val"]
        order = list(range(tensor.dim())) if self.is_standalone else memory_order(node)
        return [*order, len(order)] if tensor.is_complex() else order

    def add_input(self, node: Node) -> None:
        tensor = self._checked(node.meta["val"], is_constant=node.op == "get_attr")
        order = self._order_of(node)
        self._declare_input(
            node.name, tensor.dtype, [[*tensor.shape, *parts_axis(tensor)][axis] for axis in order]
        )
        self.inputs.add(node)
        self.source = None
        name = (
            self.Transpose(node.name, perm=np.argsort(order).tolist())
            if order != sorted(order)
            else node.name
        )
        self._stored[node] = name
        self.values[node] = self._widened(name, tensor.dtype)

    def add_weight(self, node: Node, weight: torch.Tensor, name: str = "") -> None:
        assert self._folder is not None
        weight = torch.view_as_real(weight) if weight.is_complex() else weight
        stored = self._graph.initializer.add(
            name=name or node.name,
            data_type=_stored_type(weight.dtype),
            dims=weight.shape,
            data_location=TensorProto.EXTERNAL,
        )
        with (self._folder / "weights").open("ab") as file:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            place = {"location": "weights", "offset": file.tell()}
            place["length"] = file.write(torch_to_numpy(weight.contiguous()).reshape(-1).view(np.uint8).data)
        for key, value in place.items():
            stored.external_data.add(key=key, value=str(value))
        self.source = None
        self._weights.add(node)
        self.values[node] = self._widened(stored.name, weight.dtype)

    def add_state(self, node: Node, first: torch.Tensor) -> None:
        """A state starts as zeros. For another first value, a flag tells the first run from the rest."""
        self.add_input(node)
        if not first.any():
            return
        if not self.own_state:
            self._declare_input(_HAS_RUN, torch.bool, [1])
            self._nodes.append(
                (helper.make_node("Identity", [self.get([True], torch.bool)], [f"{_HAS_RUN}_next"]), None)
            )
            self._graph.output.append(
                helper.make_tensor_value_info(f"{_HAS_RUN}_next", TensorProto.BOOL, [1])
            )
            self.own_state[f"{_HAS_RUN}_next"] = _HAS_RUN
        later = self.values[node]
        del self._stored[node]
        self.add_weight(node, first, f"{node.name}_first")
        self._weights.remove(node)
        self.values[node] = self.Where(self.reshape(_HAS_RUN, []), later, self.values[node])

    def add_output(self, node: Node, name: str = "") -> None:
        self.source = None
        order, dtype = self._order_of(node), _stored_type(node.meta["val"].dtype)
        value = self.values[node] if order == sorted(order) else self.Transpose(self.values[node], perm=order)
        self._nodes.append((helper.make_node("Cast", [value], [name or node.name], to=dtype), None))
        self._graph.output.append(helper.make_tensor_value_info(name or node.name, dtype, None))

    def keep(self, node: Node, results: Sequence[str]) -> None:
        """Makes them outputs, of a model that will not run."""
        for tensor in tensors_in(node)[: len(results)]:
            self._checked(tensor)
        self._graph.output.extend(helper.make_empty_tensor_value_info(name) for name in results)

    def _checked(self, tensor: torch.Tensor, is_constant: bool = False) -> torch.Tensor:
        _stored_type(tensor.dtype)
        is_in_reach = tensor.device == self.device or (is_constant and tensor.is_cpu)
        if not is_in_reach or tensor.layout != torch.strided or tensor.is_conj():
            raise Unsupported(f"a tensor is not a dense one on {self.device}")
        return tensor

    def _widened(self, name: str, dtype: torch.dtype) -> str:
        return self.Cast(name, to=TensorProto.FLOAT) if dtype in _NARROW else name

    def _declare_input(self, name: str, dtype: torch.dtype, shape: Sequence[Any]) -> None:
        sizes = [expression_of(size) for size in shape]
        axes = [int(size) if size.is_Integer else f"size {size}" for size in sizes]
        self._graph.input.append(helper.make_tensor_value_info(name, _stored_type(dtype), axes))
        for axis, size in enumerate(sizes):
            self._axes.setdefault(size, (name, axis))

    # ---- The result

    def _live_nodes(self) -> list[tuple[onnx.NodeProto, Node | None]]:
        wanted, live = {output.name for output in self._graph.output}, []
        for node, source in reversed(self._nodes):
            if wanted.intersection(node.output):
                wanted.update(node.input)
                live.append((node, source))
        return live[::-1]

    def own_precision(self) -> Options:
        """The options that store each tensor no more narrowly than PyTorch does."""
        sources = {node.name: tensors_in(source) for node, source in self._live_nodes() if source}
        dtypes = {name: tensors[0].dtype for name, tensors in sources.items() if tensors}
        for dtype, precision in ((torch.bfloat16, "bf16"), (torch.float16, "fp16")):
            if dtype in dtypes.values():
                wide = [name for name, other in dtypes.items() if other == torch.float32]
                return {"precision": precision, "keep_fp32": wide}
        return {}

    def model(self) -> onnx.ModelProto:
        model = helper.make_model(self._graph, opset_imports=[helper.make_opsetid("", OPSET)])
        model.graph.node.extend(node for node, _ in self._live_nodes())
        return model

    def save(self) -> Path:
        assert self._folder is not None
        path = self._folder / "model.onnx"
        path.write_bytes(self.model().SerializeToString())
        return path
