"""What plugins are given, and the classes from which those written in Python derive."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ingot import _native
from ingot.tensorrt.basics import Dims
from ingot.tensorrt.enums import (
    DataType,
    DimensionOperation,
    PluginCapabilityType,
    PluginFieldType,
    TensorFormat,
)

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
    def __init__(self, native: _native.SymbolicSize) -> None:
        self._native = native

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
        return IDimensionExpr(upper._native.read_from(output_index))


# These classes hold only what a plugin may leave out.


class IPluginV2:
    plugin_type = plugin_namespace = ""
    plugin_version = "1"
    num_outputs = 1

    def destroy(self) -> None:
        pass


class IPluginV2DynamicExt(IPluginV2):
    FORMAT_COMBINATION_LIMIT = 100

    def initialize(self) -> int | None:
        return 0

    def terminate(self) -> None:
        pass

    def serialize(self) -> bytes:
        return b""

    def get_workspace_size(self, in_desc: list[PluginTensorDesc], out_desc: list[PluginTensorDesc]) -> int:
        return 0


class IPluginV3:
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

    def get_valid_tactics(self) -> Sequence[int]:
        return []

    def get_workspace_size(
        self, in_desc: list[DynamicPluginTensorDesc], out_desc: list[DynamicPluginTensorDesc]
    ) -> int:
        return 0


class IPluginV3OneBuildV2(IPluginV3OneBuild):
    def get_aliased_input(self, output_index: int) -> int:
        return -1


class IPluginV3OneRuntime:
    def set_tactic(self, tactic: int) -> None:
        pass

    def get_fields_to_serialize(self) -> PluginFieldCollection:
        return PluginFieldCollection()


class IPluginResource:
    def clone(self) -> IPluginResource:
        raise NotImplementedError

    def release(self) -> None:
        raise NotImplementedError


class IPluginCreatorInterface:
    name = plugin_namespace = ""
    plugin_version = "1"
    field_names: Sequence[PluginField] = ()


class IPluginCreator(IPluginCreatorInterface):
    pass


class IPluginCreatorV3One(IPluginCreatorInterface):
    pass
