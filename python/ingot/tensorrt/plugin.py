"""`tensorrt.plugin`: a plugin as two or three decorated functions."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from ingot.error import Error
from ingot.tensorrt import plugin_tensors
from ingot.tensorrt.enums import DataType, DimensionOperation, PluginFieldType
from ingot.tensorrt.plugin_kernels import Kernel, KernelLaunchParams
from ingot.tensorrt.plugin_tensors import Shape, ShapeExpr, ShapeExprs, SizeTensorDesc, Tensor, TensorDesc
from ingot.tensorrt.plugin_types import (
    DimsExprs,
    IExprBuilder,
    IPluginCreatorV3One,
    IPluginV3,
    IPluginV3OneBuildV2,
    IPluginV3OneCore,
    IPluginV3OneRuntime,
    PluginField,
    PluginFieldCollection,
    PluginTensorDesc,
)
from ingot.tensorrt.plugins import get_plugin_registry

__all__ = [
    "AutoTuneCombination",
    "KernelLaunchParams",
    "Shape",
    "ShapeExpr",
    "ShapeExprs",
    "SizeTensorDesc",
    "SymExpr",
    "SymExprs",
    "SymInt32",
    "SymIntExprs",
    "Tensor",
    "TensorDesc",
    "aot_impl",
    "autotune",
    "cdiv",
    "from_shape_expr",
    "impl",
    "max",
    "min",
    "op",
    "register",
    "size_tensor",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_AOT = "aot"  # The attribute by which a node chooses between the `aot_impl` and the `impl`.
_TYPE_NAMES = {"FP32": "FLOAT", "FP16": "HALF"}

# `op.space.name(...)` gives what INetworkDefinition.add_plugin takes.
op = SimpleNamespace()
SymExpr = SymInt32 = ShapeExpr
SymExprs = SymIntExprs = ShapeExprs
size_tensor = SizeTensorDesc


def from_shape_expr(shape_expr: Iterable[Any], dtype: DataType) -> TensorDesc:
    return TensorDesc(shape_expr, dtype)


def cdiv(a: ShapeExpr | int, b: ShapeExpr | int) -> ShapeExpr:
    return plugin_tensors.combined(DimensionOperation.CEIL_DIV, a, b)


def min(a: ShapeExpr | int, b: ShapeExpr | int) -> ShapeExpr:
    return plugin_tensors.combined(DimensionOperation.MIN, a, b)


def max(a: ShapeExpr | int, b: ShapeExpr | int) -> ShapeExpr:
    return plugin_tensors.combined(DimensionOperation.MAX, a, b)


def _options(text: str) -> list[set[str]]:
    """In "A|B*C", the first option is A, and the second is B or C."""
    return [
        {_TYPE_NAMES.get(name.strip(), name.strip()) for name in part.split("*")} for part in text.split("|")
    ]


class AutoTuneCombination:
    """The types and layouts that a plugin takes. The n-th options of all its tensors go together."""

    def __init__(
        self, io_types: str | None = None, layouts: str | None = None, tactics: Iterable[int] = ()
    ) -> None:
        self._positions: dict[int, tuple[str, str]] = {}
        self._tactics = list(tactics)
        types, orders = io_types.split(",") if io_types else [], (layouts or "LINEAR").split(",")
        for position, names in enumerate(types):
            self.pos([position], names, orders[position % len(orders)])

    def pos(self, pos: Iterable[int], io_types: str, layouts: str = "LINEAR") -> None:
        self._positions |= dict.fromkeys(pos, (io_types, layouts))

    def tactics(self, tactics: Iterable[int]) -> None:
        self._tactics = list(tactics)

    def _takes(self, types: Sequence[DataType]) -> bool:
        wanted = [
            (_options(text), name)
            for position, texts in self._positions.items()
            for text, name in zip(texts, (types[position].name, "LINEAR"), strict=True)
        ]
        turns = range(sorted([1, *(len(options) for options, _ in wanted)])[-1])
        return any(all(name in options[turn % len(options)] for options, name in wanted) for turn in turns)


def _element_type(name: str, annotation: Any) -> Any:
    """Of an attribute's field."""
    plain = {int: np.int64, float: np.float64, bool: np.int8, str: np.uint8, bytes: np.uint8}
    if annotation in plain:
        return plain[annotation]
    # NDArray[T] is ndarray[Any, dtype[T]], or an alias with T alone.
    while arguments := typing.get_args(annotation):
        annotation = arguments[-1]
    if not (isinstance(annotation, type) and issubclass(annotation, np.number)):
        raise Error(f"annotate '{name}' as TensorDesc, int, float, bool, str, bytes or NDArray[type]")
    return annotation


def _aot_field(aot: bool) -> PluginField:
    return PluginField(_AOT, np.array([aot], np.int32))


class _Definition(IPluginCreatorV3One):
    def __init__(self, plugin_id: str, describe: Callable[..., Any]) -> None:
        self.plugin_namespace, _, self.name = plugin_id.rpartition("::")
        if not self.plugin_namespace:
            raise Error(f"a plugin's id must be 'namespace::name', and not '{plugin_id}'")
        self.describe, self.signature = describe, inspect.signature(describe)
        self.run: Callable[..., Any] | None = None
        self.compile: Callable[..., Any] | None = None
        self.tune: Callable[..., Any] | None = None
        hints = typing.get_type_hints(describe)
        self.output_count = len(typing.get_args(hints.get("return"))) or 1
        self.inputs = [name for name in self.signature.parameters if hints.get(name) is TensorDesc]
        self.attributes = {
            name: hints.get(name) for name in self.signature.parameters if name not in self.inputs
        }
        self.field_names = [
            self._field(name, b"" if kind in (str, bytes) else 0) for name, kind in self.attributes.items()
        ]
        self.field_names.append(_aot_field(False))

    def _field(self, name: str, value: Any) -> PluginField:
        kind = self.attributes[name]
        if kind in (str, bytes):
            return PluginField(
                name, value.encode() if isinstance(value, str) else value, PluginFieldType.CHAR
            )
        array = np.asarray(value, _element_type(name, kind)).ravel()
        return PluginField(name, array, PluginFieldType[array.dtype.name.upper()])

    def value_of(self, field: PluginField) -> Any:
        kind = self.attributes[field.name]
        if kind in (str, bytes):
            data = b"" if field.data is None else bytes(field.data)
            return data if kind is bytes else data.rstrip(b"\0").decode()
        array = np.asarray([] if field.data is None else field.data).astype(_element_type(field.name, kind))
        return kind(array[0]) if kind in (int, float, bool) else array

    def create_plugin(self, name: str, fields: Sequence[PluginField], phase: object = None) -> _Plugin:
        return _Plugin(self, fields)

    def __call__(self, *arguments: Any, **named: Any) -> tuple[list[Any], list[Any], _Plugin]:
        given = self.signature.bind(*arguments, **named)
        given.apply_defaults()
        fields = [self._field(name, given.arguments[name]) for name in self.attributes]
        return [given.arguments[name] for name in self.inputs], [], _Plugin(self, fields)


class _Plugin(IPluginV3, IPluginV3OneCore, IPluginV3OneBuildV2, IPluginV3OneRuntime):
    def __init__(self, definition: _Definition, fields: Sequence[PluginField]) -> None:
        self.plugin_name, self.plugin_namespace = definition.name, definition.plugin_namespace
        self.num_outputs = definition.output_count
        self._definition, self._fields = definition, PluginFieldCollection(fields)
        self._values = {field.name: definition.value_of(field) for field in fields if field.name != _AOT}
        chosen = [bool(field.data[0]) for field in fields if field.name == _AOT]
        self._is_aot = chosen[-1] if chosen else definition.run is None
        self._tactic = 0
        self._aliases: dict[int, int] = {}

    def choosing(self, aot: bool) -> _Plugin:
        return _Plugin(self._definition, [*self._fields, _aot_field(aot)])

    def get_aliased_input(self, output_index: int) -> int:
        return self._aliases.get(output_index, -1)

    def clone(self) -> _Plugin:
        return _Plugin(self._definition, self._fields)

    def attach_to_context(self, context: object) -> _Plugin:
        return self.clone()

    def get_fields_to_serialize(self) -> PluginFieldCollection:
        return self._fields

    def _call(self, function: Callable[..., Any], inputs: Sequence[Any], **more: Any) -> Any:
        """The inputs come first, under any names. Of the rest, the function gets what it asks for."""
        names = list(inspect.signature(function).parameters)[len(inputs) :]
        return function(
            *inputs, **{name: value for name, value in (self._values | more).items() if name in names}
        )

    def get_output_data_types(self, input_types: list[DataType]) -> list[DataType]:
        """The types come with the shapes, so get_output_shapes fills this list."""
        self._input_types, self._output_types = input_types, list[DataType]()
        return self._output_types

    def get_output_shapes(
        self, inputs: list[DimsExprs], shape_inputs: object, expr_builder: IExprBuilder
    ) -> list[DimsExprs]:
        self._inputs = [TensorDesc(*pair) for pair in zip(inputs, self._input_types, strict=True)]
        given = [tensor.like() for tensor in self._inputs]
        made = self._call(self._definition.describe, given)
        self._outputs = (made,) if isinstance(made, TensorDesc) else tuple(made)
        if len(self._outputs) != self.num_outputs:
            raise Error(f"it gives {len(self._outputs)} outputs, but its annotation says {self.num_outputs}")
        for index, output in enumerate(self._outputs):
            if isinstance(output, SizeTensorDesc):
                output.index = index
            if (aliased := output.get_aliased()) is not None:
                self._aliases[index] = given.index(aliased)
        self._output_types += [output.dtype for output in self._outputs]
        return [
            DimsExprs(ShapeExpr(size).resolve() for size in output.shape_expr) for output in self._outputs
        ]

    def _combinations(self) -> list[AutoTuneCombination]:
        """Those that take the present types."""
        if self._definition.tune is None:
            return [AutoTuneCombination()]
        offered = self._call(self._definition.tune, self._inputs, outputs=self._outputs)
        return [
            combination
            for combination in offered
            if combination._takes(self._input_types + self._output_types)
        ]

    def supports_format_combination(self, pos: int, in_out: object, num_inputs: int) -> bool:
        return bool(self._combinations())

    def _implementation(self) -> Callable[..., Any]:
        function = self._definition.compile if self._is_aot else self._definition.run
        if function is None:
            kind = "aot_impl" if self._definition.run else "impl"
            raise Error(f"its `{kind}` is not registered in this process")
        return function

    def configure_plugin(self, inp: object, out: object) -> None:
        self._implementation()

    def get_valid_tactics(self) -> Sequence[int]:
        return self._combinations()[0]._tactics

    def set_tactic(self, tactic: int) -> None:
        self._tactic = tactic

    def on_shape_change(self, inp: list[PluginTensorDesc], out: list[PluginTensorDesc]) -> None:
        if self._is_aot:
            inputs, outputs = ([TensorDesc(own.dims, own.type) for own in tensors] for tensors in (inp, out))
            self._kernel = Kernel(
                *self._call(self._implementation(), inputs, outputs=tuple(outputs), tactic=self._tactic)
            )

    def enqueue(
        self, input_desc: Any, output_desc: Any, inputs: Any, outputs: Any, workspace: int, stream: int
    ) -> None:
        def tensors(descriptions: Any, addresses: Any) -> tuple[Tensor, ...]:
            return tuple(
                Tensor(at, own.type, Shape(own.dims)) for own, at in zip(descriptions, addresses, strict=True)
            )

        if self._is_aot:
            return self._kernel.launch(inputs, outputs, stream)
        made = tensors(output_desc, outputs)
        self._call(
            self._implementation(),
            tensors(input_desc, inputs),
            outputs=made,
            stream=stream,
            tactic=self._tactic,
        )


def register(plugin_id: str, lazy_register: bool = False) -> Callable[[_Function], _Function]:
    """For the function that describes the outputs. Its annotations are the plugin's signature."""

    def decorate(describe: _Function) -> _Function:
        definition = _Definition(plugin_id, describe)
        if not get_plugin_registry().register_creator(definition, definition.plugin_namespace):
            raise Error(f"the plugin '{plugin_id}' is registered already")
        setattr(
            vars(op).setdefault(definition.plugin_namespace, SimpleNamespace()), definition.name, definition
        )
        return describe

    return decorate


def _adding(part: str) -> Callable[[str], Callable[[_Function], _Function]]:
    def decorator(plugin_id: str) -> Callable[[_Function], _Function]:
        space, _, name = plugin_id.rpartition("::")
        definition = getattr(getattr(op, space, None), name, None)
        if definition is None:
            raise Error(f"the plugin '{plugin_id}' is not registered; call `register` first")

        def decorate(function: _Function) -> _Function:
            setattr(definition, part, function)
            return function

        return decorate

    return decorator


impl = _adding("run")
autotune = _adding("tune")
aot_impl = _adding("compile")
