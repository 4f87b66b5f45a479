"""Plugins written in Python, as the library runs them."""

from __future__ import annotations

import weakref
from abc import ABC, abstractmethod
from typing import Any

from ingot import _native
from ingot.error import Error
from ingot.tensorrt.basics import Dims
from ingot.tensorrt.enums import DataType, PluginCapabilityType, PluginFieldType, TensorRTPhase
from ingot.tensorrt.plugin_types import (
    DimsExprs,
    DynamicPluginTensorDesc,
    FieldParts,
    IDimensionExpr,
    IExprBuilder,
    IPluginCreatorV3One,
    IPluginResourceContext,
    IPluginV3,
    PluginField,
    PluginFieldCollection,
    PluginTensorDesc,
)

# Each is (type, sizes).
_Tensors = list[tuple[int, list[_native.SymbolicSize]]]
_Described = list[DynamicPluginTensorDesc]
_FLOATS = {int(DataType.FLOAT), int(DataType.HALF), int(DataType.BF16)}


def _describe(tensors: _Tensors) -> _Described:
    return [
        DynamicPluginTensorDesc(
            PluginTensorDesc(Dims(size.value() for size in shape), DataType(number)),
            *(Dims(size.hint()[which] for size in shape) for which in range(3)),
        )
        for number, shape in tensors
    ]


def _expressions(tensors: _Tensors) -> list[DimsExprs]:
    return [DimsExprs(map(IDimensionExpr, shape)) for _, shape in tensors]


def _plain(described: _Described) -> list[PluginTensorDesc]:
    return [tensor.desc for tensor in described]


class _Adapter(ABC):
    def __init__(self, plugin: Any) -> None:
        self.plugin = plugin
        self._running: tuple[list[PluginTensorDesc], list[PluginTensorDesc]] | None = None

    def clone(self) -> _Adapter:
        return type(self)(self.plugin.clone())

    def aliased_input(self, output: int) -> int:
        return -1

    def configure(self, given: _Tensors, shape_inputs: _Tensors) -> tuple[_Tensors, _Tensors]:
        """Tries the inputs' own types, and then those to which TensorRT would convert them."""
        for to in (None, DataType.FLOAT, DataType.HALF):
            inputs = [(int(to) if to and number in _FLOATS else number, shape) for number, shape in given]
            made = self._outputs(
                [DataType(number) for number, _ in inputs], _expressions(inputs), _expressions(shape_inputs)
            )
            outputs = [(int(dtype), [size._native for size in shape]) for dtype, shape in made]
            everything = _describe(inputs + outputs)
            if all(self._accepts(position, everything, len(inputs)) for position in range(len(everything))):
                self._settle(_describe(inputs), _describe(outputs))
                return inputs, outputs
        raise Error("it supports neither FP32 nor FP16 in the linear format")

    def prepare(self, inputs: _Tensors, outputs: _Tensors) -> int:
        if self._running is None:
            self._start()
        self._running = _plain(_describe(inputs)), _plain(_describe(outputs))
        return self._change_shapes(_describe(inputs), _describe(outputs))

    def enqueue(self, addresses: list[int], workspace: int, stream: int) -> None:
        assert self._running is not None
        count = len(self._running[0])
        self._runner().enqueue(*self._running, addresses[:count], addresses[count:], workspace, stream)

    def _runner(self) -> Any:
        return self.plugin

    @abstractmethod
    def _outputs(
        self, types: list[DataType], shapes: list[DimsExprs], values: list[DimsExprs]
    ) -> list[tuple[DataType, DimsExprs]]: ...
    @abstractmethod
    def _accepts(self, position: int, everything: _Described, input_count: int) -> bool: ...
    @abstractmethod
    def _settle(self, inputs: _Described, outputs: _Described) -> None: ...
    @abstractmethod
    def _start(self) -> None: ...
    @abstractmethod
    def _change_shapes(self, inputs: _Described, outputs: _Described) -> int: ...


class _V2Adapter(_Adapter):
    def __init__(self, plugin: Any) -> None:
        super().__init__(plugin)
        self.name = plugin.plugin_type, plugin.plugin_version, plugin.plugin_namespace
        self.output_count = plugin.num_outputs

    def save(self) -> list[FieldParts]:
        data = bytes(self.plugin.serialize())
        return [("", int(PluginFieldType.UNKNOWN), len(data), data)]

    def _outputs(
        self, types: list[DataType], shapes: list[DimsExprs], values: list[DimsExprs]
    ) -> list[tuple[DataType, DimsExprs]]:
        return [
            (
                self.plugin.get_output_datatype(i, types),
                self.plugin.get_output_dimensions(i, shapes, IExprBuilder()),
            )
            for i in range(self.output_count)
        ]

    def _accepts(self, position: int, everything: _Described, input_count: int) -> bool:
        return bool(self.plugin.supports_format_combination(position, _plain(everything), input_count))

    def _settle(self, inputs: _Described, outputs: _Described) -> None:
        self.plugin.configure_plugin(inputs, outputs)

    def _start(self) -> None:
        self.plugin.initialize()
        weakref.finalize(self, self.plugin.terminate)

    def _change_shapes(self, inputs: _Described, outputs: _Described) -> int:
        self._settle(inputs, outputs)
        return int(self.plugin.get_workspace_size(_plain(inputs), _plain(outputs)))


class _V3Adapter(_Adapter):
    def __init__(self, plugin: Any, tactic: int = 0, workspace: int = 0) -> None:
        super().__init__(plugin)
        core = plugin.get_capability_interface(PluginCapabilityType.CORE)
        self.name = core.plugin_name, core.plugin_version, core.plugin_namespace
        self.output_count = getattr(self._builder(), "num_outputs", 0)
        self._tactic, self._workspace = tactic, workspace

    def save(self) -> list[FieldParts]:
        """The last field is Ingot's: a plugin restored for running need not say these things again."""
        own = PluginField("", f"{self._tactic} {self._workspace}".encode())
        return [field._parts() for field in (*self._runner().get_fields_to_serialize(), own)]

    def aliased_input(self, output: int) -> int:
        builder = self._builder()
        return int(builder.get_aliased_input(output)) if hasattr(builder, "get_aliased_input") else -1

    def _builder(self) -> Any:
        return self.plugin.get_capability_interface(PluginCapabilityType.BUILD)

    def _runner(self) -> Any:
        return self.plugin.get_capability_interface(PluginCapabilityType.RUNTIME)

    def _outputs(
        self, types: list[DataType], shapes: list[DimsExprs], values: list[DimsExprs]
    ) -> list[tuple[DataType, DimsExprs]]:
        builder = self._builder()
        return list(
            zip(
                builder.get_output_data_types(types),
                builder.get_output_shapes(shapes, values, IExprBuilder()),
                strict=True,
            )
        )

    def _accepts(self, position: int, everything: _Described, input_count: int) -> bool:
        return bool(self._builder().supports_format_combination(position, everything, input_count))

    def _settle(self, inputs: _Described, outputs: _Described) -> None:
        self._builder().configure_plugin(inputs, outputs)
        self._workspace = self._builder().get_workspace_size(inputs, outputs)
        self._tactic = int(next(iter(self._builder().get_valid_tactics()), 0))

    def _start(self) -> None:
        self.plugin = self._runner().attach_to_context(IPluginResourceContext())
        self._runner().set_tactic(self._tactic)

    def _change_shapes(self, inputs: _Described, outputs: _Described) -> int:
        self._runner().on_shape_change(_plain(inputs), _plain(outputs))
        builder = self._builder()
        return max(
            self._workspace, 0 if builder is None else int(builder.get_workspace_size(inputs, outputs))
        )


def adapt(plugin: object) -> object:
    return _V3Adapter(plugin) if isinstance(plugin, IPluginV3) else _V2Adapter(plugin)


class CreatorAdapter:
    def __init__(self, creator: Any, namespace: str) -> None:
        self.creator = creator
        self.name = creator.name, creator.plugin_version, namespace

    def field_names(self) -> list[FieldParts]:
        return [(field.name, int(field.type), 0, b"") for field in self.creator.field_names]

    def create(self, fields: list[FieldParts]) -> object:
        phase = [TensorRTPhase.BUILD] if isinstance(self.creator, IPluginCreatorV3One) else []
        return adapt(self._make(fields, *phase))

    def restore(self, saved: list[FieldParts]) -> object:
        if not isinstance(self.creator, IPluginCreatorV3One):
            return adapt(self.creator.deserialize_plugin(self.creator.name, saved[0][3]))
        return _V3Adapter(self._make(saved[:-1], TensorRTPhase.RUNTIME), *map(int, saved[-1][3].split()))

    def _make(self, fields: list[FieldParts], *phase: TensorRTPhase) -> Any:
        collection = PluginFieldCollection(PluginField._from_parts(*parts) for parts in fields)
        return self.creator.create_plugin(self.creator.name, collection, *phase)
