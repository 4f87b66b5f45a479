"""ITensor, and what all layers share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ingot import _tensorrt
from ingot.tensorrt.basics import Dims, Weights, WeightsLike, as_weights
from ingot.tensorrt.enums import DataType, LayerType, TensorLocation

if TYPE_CHECKING:
    from ingot.tensorrt.network import INetworkDefinition

_Value = TypeVar("_Value")


class ITensor:
    location = TensorLocation.DEVICE
    broadcast_across_batch = False
    is_execution_tensor = True
    is_shape_tensor = False
    """Any tensor may hold a shape. An input becomes a shape tensor when a profile gives its values."""

    def __init__(self, network: INetworkDefinition, native: _tensorrt.Tensor) -> None:
        self._network, self._native = network, native

    @property
    def name(self) -> str:
        return self._native.name

    @name.setter
    def name(self, name: str) -> None:
        self._native.name = name

    @property
    def shape(self) -> Dims:
        return Dims(self._network._attempt(self._native.shape, ()))

    @shape.setter
    def shape(self, shape: Sequence[int]) -> None:
        self._native.input_shape = list(Dims(shape))
        self._native.changed()

    @property
    def dtype(self) -> DataType:
        return DataType(self._network._attempt(self._native.type, 0))

    @dtype.setter
    def dtype(self, dtype: DataType) -> None:
        self._native.set_type(int(dtype))
        self._native.changed()

    @property
    def allowed_formats(self) -> int:
        return self._native.allowed_formats

    @allowed_formats.setter
    def allowed_formats(self, formats: int) -> None:
        self._native.allowed_formats = formats

    @property
    def dynamic_range(self) -> tuple[float, float] | None:
        return (-self._native.range, self._native.range) if self._native.range > 0 else None

    @dynamic_range.setter
    def dynamic_range(self, bounds: Sequence[float]) -> None:
        self.set_dynamic_range(*bounds)

    def set_dynamic_range(self, min: float, max: float) -> bool:
        if min <= max:
            self._native.range = float(-min if -min > max else max)
        return min <= max

    def reset_dynamic_range(self) -> None:
        self._native.range = 0

    def get_dimension_name(self, index: int) -> str | None:
        names = self._native.axis_names
        return names[index] or None if index < len(names) else None

    def set_dimension_name(self, index: int, name: str | None) -> None:
        names = [self.get_dimension_name(axis) or "" for axis in range(len(self.shape))]
        names[index] = name or ""
        self._native.axis_names = names
        self._native.changed()

    @property
    def is_network_input(self) -> bool:
        return self._native.is_input

    @property
    def is_network_output(self) -> bool:
        return self._native in self._network._native.outputs()


def encode(value: Any) -> list[float]:
    """Every setting of a layer is a list of numbers."""
    return [float(part) for part in value] if isinstance(value, Iterable) else [float(value)]


class Setting(Generic[_Value]):
    """A layer's attribute, which the library knows by key. With several keys, it sets them all."""

    def __init__(self, decode: Callable[[list[float]], _Value], *keys: str) -> None:
        self._decode, self._keys = decode, keys

    def __get__(self, layer: ILayer | None, owner: type) -> _Value:
        if layer is None:
            raise AttributeError("only a layer has settings")
        return self._decode(layer._native.get(self._keys[0]))

    def __set__(self, layer: ILayer, value: _Value | Sequence[float]) -> None:
        for key in self._keys:
            layer._network._succeeds(layer._native.set, key, encode(value))


def sizes(*keys: str) -> Setting[Dims]:
    return Setting(lambda numbers: Dims(map(int, numbers)), *keys)


def real(key: str) -> Setting[float]:
    return Setting(lambda numbers: numbers[0], key)


def whole(kind: Callable[[int], _Value], key: str) -> Setting[_Value]:
    """An int, a bool or an enum."""
    return Setting(lambda numbers: kind(int(numbers[0]) if numbers else 0), key)


class Role:
    """A layer's weights, which it keeps alive."""

    def __init__(self, role: str) -> None:
        self._role = role

    def __get__(self, layer: ILayer, owner: type) -> Any:
        return layer._weights.get(self._role, Weights()).numpy()

    def __set__(self, layer: ILayer, given: WeightsLike) -> None:
        layer._set_weights(self._role, given)


class ILayer:
    precision = whole(DataType, "precision")

    def __init__(self, network: INetworkDefinition, native: _tensorrt.Layer) -> None:
        self._network, self._native = network, native
        self._weights: dict[str, Weights] = {}
        self._output_types: dict[int, DataType] = {}
        self.metadata = ""

    @property
    def name(self) -> str:
        return self._native.name

    @name.setter
    def name(self, name: str) -> None:
        self._native.name = name

    @property
    def type(self) -> LayerType:
        return LayerType(self._native.type())

    @property
    def num_inputs(self) -> int:
        return len(self._native.inputs())

    @property
    def num_outputs(self) -> int:
        return len(self._native.outputs())

    def get_input(self, index: int) -> ITensor | None:
        tensor = self._native.inputs()[index] if index < self.num_inputs else None
        return None if tensor is None else self._network._tensor(tensor)

    def get_output(self, index: int) -> ITensor:
        return self._network._tensor(self._native.outputs()[index])

    def set_input(self, index: int, tensor: ITensor) -> None:
        self._network._succeeds(self._native.set_input, index, tensor._native)

    @property
    def precision_is_set(self) -> bool:
        return bool(self._native.get("precision"))

    def reset_precision(self) -> None:
        self._native.set("precision", [])

    def set_output_type(self, index: int, dtype: DataType) -> None:
        if self._network._succeeds(self._native.set_output_type, index, int(dtype)):
            self._output_types[index] = dtype

    def get_output_type(self, index: int) -> DataType:
        return self._output_types.get(index) or self.get_output(index).dtype

    def output_type_is_set(self, index: int) -> bool:
        return index in self._output_types

    def reset_output_type(self, index: int) -> None:
        self._output_types.pop(index, None)
        self._native.reset_output_type(index)

    def _set_weights(self, role: str, given: WeightsLike) -> None:
        weights = self._weights[role] = as_weights(given)
        self._network._succeeds(self._native.set_weights, role, weights._parts())
