"""What plugins are given, and the classes from which those written in Python derive."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ingot import _native
from ingot.tensorrt.basics import Dims
from ingot.tensorrt.callbacks import IVersionedInterface
from ingot.tensorrt.enums import (
    DataType,
    DimensionOperation,
    PluginCapabilityType,
    PluginFieldType,
    TensorFormat,
    TensorRTPhase,
)
from ingot.tensorrt.generation import NUMBER

# (name, type, length, bytes)
FieldParts = tuple[str, int, int, bytes]

_NUMBERS = {
    PluginFieldType[name.upper()]: np.dtype(name)
    for name in ("float16", "float32", "float64", "int8", "int16", "int32", "int64")
}
# In the order of ingot::SymbolicSize::Operation.
_OPERATIONS = ("SUM", "SUB", "PROD", "FLOOR_DIV", "CEIL_DIV", "MIN", "MAX", "EQUAL", "LESS")


class PluginField:
    def __init__(
        self, name: str = "", data: Any = None, type: PluginFieldType = PluginFieldType.UNKNOWN
    ) -> None:
        self.name, self.data, self.type = name, data, type

    @property
    def size(self) -> int:
        return self._parts()[2]

    @classmethod
    def _from_parts(cls, name: str, number: int, length: int, data: bytes) -> PluginField:
        kind = PluginFieldType(number)
        return cls(name, np.frombuffer(data, _NUMBERS.get(kind, np.uint8)) if data else None, kind)

    def _parts(self) -> FieldParts:
        data = b"" if self.data is None else self.data
        array = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else np.asarray(data)
        kind = self.type
        if kind is PluginFieldType.UNKNOWN:
            kind = next((number for number, dtype in _NUMBERS.items() if dtype == array.dtype), kind)
        return self.name, int(kind), array.size if kind in _NUMBERS else array.nbytes, array.tobytes()


class PluginFieldCollection(list[PluginField]):
    pass


@dataclass
class PluginTensorDesc:
    dims: Dims
    type: DataType
    format: TensorFormat = TensorFormat.LINEAR
    scale: float = 1.0


@dataclass
class DynamicPluginTensorDesc:
    desc: PluginTensorDesc
    min: Dims
    opt: Dims
    max: Dims


class IDimensionExpr:
    def __init__(self, native: _native.SymbolicSize, is_size_tensor: bool = False) -> None:
        self._native, self._is_size_tensor = native, is_size_tensor

    def is_size_tensor(self) -> bool:
        return self._is_size_tensor

    def is_constant(self) -> bool:
        return self._native.value() >= 0

    def get_constant_value(self) -> int:
        return self._native.value()


class DimsExprs(list[Any]):
    def __init__(self, given: int | Iterable[IDimensionExpr] = 0) -> None:
        super().__init__([None] * given if isinstance(given, int) else given)


class IExprBuilder:
    def constant(self, value: int) -> IDimensionExpr:
        return IDimensionExpr(_native.SymbolicSize(int(value)))

    def operation(
        self, op: DimensionOperation, first: IDimensionExpr, second: IDimensionExpr
    ) -> IDimensionExpr:
        return IDimensionExpr(first._native.apply(_OPERATIONS.index(op.name), second._native))

    def declare_size_tensor(
        self, output_index: int, opt: IDimensionExpr, upper: IDimensionExpr
    ) -> IDimensionExpr:
        return IDimensionExpr(upper._native.read_from(output_index), is_size_tensor=True)


# A plugin must have each method here that raises.


class IPluginV2:
    plugin_type = plugin_namespace = ""
    plugin_version = "1"
    num_outputs = 1
    tensorrt_version = NUMBER

    def clone(self) -> IPluginV2:
        raise NotImplementedError

    @property
    def serialization_size(self) -> int:
        return len(self.serialize())

    def initialize(self) -> int | None:
        return 0

    def terminate(self) -> None:
        pass

    def serialize(self) -> bytes:
        return b""

    def destroy(self) -> None:
        pass


class IPluginV2DynamicExt(IPluginV2):
    FORMAT_COMBINATION_LIMIT = 100

    def get_output_datatype(self, index: int, input_types: list[DataType]) -> DataType:
        raise NotImplementedError

    def get_output_dimensions(
        self, output_index: int, inputs: list[DimsExprs], expr_builder: IExprBuilder
    ) -> DimsExprs:
        raise NotImplementedError

    def supports_format_combination(self, pos: int, in_out: list[PluginTensorDesc], num_inputs: int) -> bool:
        raise NotImplementedError

    def configure_plugin(self, inp: Any, out: Any) -> None:
        raise NotImplementedError

    def enqueue(
        self, input_desc: Any, output_desc: Any, inputs: Any, outputs: Any, workspace: int, stream: int
    ) -> None:
        raise NotImplementedError

    def get_serialization_size(self) -> int:
        return self.serialization_size

    def get_workspace_size(self, in_desc: list[PluginTensorDesc], out_desc: list[PluginTensorDesc]) -> int:
        return 0


class IPluginV3(IVersionedInterface):
    def clone(self) -> IPluginV3:
        raise NotImplementedError

    def get_capability_interface(self, type: PluginCapabilityType) -> Any:
        return self

    def destroy(self) -> None:
        pass


class IPluginV3OneCore:
    plugin_name = plugin_namespace = ""
    plugin_version = "1"


class IPluginV3OneBuild:
    DEFAULT_FORMAT_COMBINATION_LIMIT = format_combination_limit = 100
    timing_cache_id = metadata_string = ""
    num_outputs = 1

    def get_output_data_types(self, input_types: list[DataType]) -> list[DataType]:
        raise NotImplementedError

    def get_output_shapes(
        self, inputs: list[DimsExprs], shape_inputs: list[DimsExprs], expr_builder: IExprBuilder
    ) -> list[DimsExprs]:
        raise NotImplementedError

    def supports_format_combination(self, pos: int, in_out: Any, num_inputs: int) -> bool:
        raise NotImplementedError

    def configure_plugin(self, inp: Any, out: Any) -> None:
        raise NotImplementedError

    def get_valid_tactics(self) -> Sequence[int]:
        return []

    def get_workspace_size(
        self, in_desc: list[DynamicPluginTensorDesc], out_desc: list[DynamicPluginTensorDesc]
    ) -> int:
        return 0


class IPluginV3OneBuildV2(IPluginV3OneBuild):
    def get_aliased_input(self, output_index: int) -> int:
        return -1


class IPluginResourceContext:
    """Ingot lends a plugin neither of these."""

    error_recorder = gpu_allocator = None


class IPluginV3OneRuntime:
    def attach_to_context(self, context: IPluginResourceContext) -> IPluginV3:
        raise NotImplementedError

    def on_shape_change(self, inp: list[PluginTensorDesc], out: list[PluginTensorDesc]) -> None:
        raise NotImplementedError

    def enqueue(
        self, input_desc: Any, output_desc: Any, inputs: Any, outputs: Any, workspace: int, stream: int
    ) -> None:
        raise NotImplementedError

    def set_tactic(self, tactic: int) -> None:
        pass

    def get_fields_to_serialize(self) -> PluginFieldCollection:
        return PluginFieldCollection()


class IPluginResource:
    def clone(self) -> IPluginResource:
        raise NotImplementedError

    def release(self) -> None:
        raise NotImplementedError


class IPluginCreatorInterface(IVersionedInterface):
    name = plugin_namespace = ""
    plugin_version = "1"
    field_names: Sequence[PluginField] = ()


class IPluginCreator(IPluginCreatorInterface):
    tensorrt_version = NUMBER

    def create_plugin(self, name: str, field_collection: Sequence[PluginField]) -> IPluginV2:
        raise NotImplementedError

    def deserialize_plugin(self, name: str, serialized_plugin: bytes) -> IPluginV2:
        raise NotImplementedError


class IPluginCreatorV3One(IPluginCreatorInterface):
    def create_plugin(
        self, name: str, field_collection: Sequence[PluginField], phase: TensorRTPhase
    ) -> IPluginV3:
        raise NotImplementedError
