"""ITensor, and what all layers share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from ingot import _tensorrt
from ingot.error import Error
from ingot.tensorrt.basics import Dims, Weights, WeightsLike, as_weights, nptype
from ingot.tensorrt.enums import ActivationType, DataType, LayerType, PoolingType, TensorLocation
from ingot.tensorrt.generation import MAJOR, removed_in
from ingot.tensorrt.reporting import Reporter

_Value = TypeVar("_Value")
_Layer = TypeVar("_Layer", bound="ILayer")


class LayerOwner(Reporter):
    """The part of a network that makes layers and tensors, and owns them."""

    __slots__ = ("_layers", "_native", "_tensors")

    def __init__(self, builder: Reporter, flags: int) -> None:
        super().__init__(builder)
        self._native = _tensorrt.Definition(MAJOR, flags)
        self._tensors: dict[_tensorrt.Tensor, ITensor] = {}
        self._layers: dict[_tensorrt.Layer, ILayer] = {}

    def _edit(self, change: Callable[..., object], *arguments: object) -> bool:
        """A change that fails is reported, and fails the build too."""
        try:
            change(*arguments)
        except Error as error:
            return self._refuse_edit(error)
        return True

    def _refuse_edit(self, error: Error) -> bool:
        self._native.note_refused_edit(str(error))
        self._report(error)
        return False

    def _tensor(self, native: _tensorrt.Tensor) -> ITensor:
        return self._tensors.setdefault(native, ITensor(self, native))

    def _keep(self, cls: type[_Layer], native: _tensorrt.Layer) -> _Layer:
        layer = self._layers[native] = cls(self, native)
        return layer

    def _add(
        self,
        cls: type[_Layer],
        layer_type: LayerType,
        inputs: Sequence[ITensor],
        settings: Mapping[str, Any],
        roles: Mapping[str, WeightsLike],
    ) -> _Layer:
        def add() -> _Layer:
            encoded = {key: encode(value) for key, value in settings.items() if value is not None}
            tensors = [tensor._native for tensor in inputs]
            layer = self._keep(cls, self._native.add_layer(int(layer_type), tensors, encoded))
            for role, weights in roles.items():
                layer._set_weights(role, weights)
            return layer

        return self._attempt(add)


@removed_in(11, "dynamic_range", "set_dynamic_range", "reset_dynamic_range")
class ITensor:
    __slots__ = ("__weakref__", "_native", "_network")
    is_execution_tensor = True
    is_shape_tensor = False
    """Any tensor may hold a shape. An input becomes a shape tensor when a profile gives its values."""

    def __init__(self, network: LayerOwner, native: _tensorrt.Tensor) -> None:
        self._network, self._native = network, native

    @property
    def location(self) -> TensorLocation:
        return TensorLocation.HOST if self._native.is_on_host else TensorLocation.DEVICE

    @location.setter
    def location(self, location: TensorLocation) -> None:
        self._native.is_on_host = location is TensorLocation.HOST

    @property
    def broadcast_across_batch(self) -> bool:
        return False

    @broadcast_across_batch.setter
    def broadcast_across_batch(self, broadcasts: bool) -> None:
        if broadcasts:
            self._network._refuse_edit(
                Error("Ingot does not broadcast an input across the batch", "unsupported")
            )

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
        self._network._edit(self._network._native.set_input_shape, self._native, list(Dims(shape)))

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
    value = value.encode() if isinstance(value, str) else value
    return [float(part) for part in value] if isinstance(value, Iterable) else [float(value)]


class Setting(Generic[_Value]):
    """A layer's attribute, which the library knows by key. With several keys, it sets them all."""

    def __init__(self, decode: Callable[[list[float]], _Value], *keys: str) -> None:
        self._decode, self._keys, self._is_read_only = decode, keys, False

    def read_only(self) -> Setting[_Value]:
        self._is_read_only = True
        return self

    def __get__(self, layer: ILayer | None, owner: type) -> _Value:
        if layer is None:
            return self  # type: ignore[return-value]
        return self._decode(layer._native.get(self._keys[0]))

    def __set__(self, layer: ILayer, value: _Value | Sequence[float]) -> None:
        if self._is_read_only:
            raise AttributeError("this setting is fixed when the layer is added")
        for key in self._keys:
            layer._set(key, value)


def sizes(*keys: str) -> Setting[Dims]:
    return Setting(lambda numbers: Dims(map(int, numbers)), *keys)


def real(key: str) -> Setting[float]:
    return Setting(lambda numbers: numbers[0], key)


def reals(key: str) -> Setting[list[float]]:
    return Setting(list, key)


def text(key: str) -> Setting[str]:
    return Setting(lambda numbers: bytes(map(int, numbers)).decode(), key)


def whole(kind: Callable[[int], _Value], key: str) -> Setting[_Value]:
    """An int, a bool or an enum."""
    return Setting(lambda numbers: kind(int(numbers[0]) if numbers else 0), key)


class Role:
    """A layer's weights, which it keeps alive."""

    def __init__(self, role: str) -> None:
        self._role = role

    def __get__(self, layer: ILayer | None, owner: type) -> Any:
        return self if layer is None else layer._get_weights(self._role)

    def __set__(self, layer: ILayer, given: WeightsLike) -> None:
        layer._set_weights(self._role, given)


class Operand:
    """An optional input that has a name."""

    def __init__(self, index: int) -> None:
        self._index = index

    def __get__(self, layer: ILayer | None, owner: type) -> Any:
        return self if layer is None else layer.get_input(self._index)

    def __set__(self, layer: ILayer, tensor: ITensor | None) -> None:
        layer._network._edit(layer._native.set_input, self._index, tensor and tensor._native)


@removed_in(
    11,
    "precision",
    "precision_is_set",
    "reset_precision",
    "set_output_type",
    "output_type_is_set",
    "reset_output_type",
)
class ILayer:
    # All layers have the same slots, since programs cast one by assigning its `__class__`.
    __slots__ = ("__weakref__", "_native", "_network", "_output_types", "_owner", "_weights", "metadata")
    precision = whole(DataType, "precision")

    def __init__(self, network: LayerOwner, native: _tensorrt.Layer) -> None:
        self._network, self._native = network, native
        self._weights: dict[str, Weights] = {}
        self._output_types: dict[int, DataType] = {}
        self._owner: Any = None  # Its loop, its conditional or its plugin.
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

    @type.setter
    def type(self, kind: ActivationType | PoolingType) -> None:
        kinds = {LayerType.ACTIVATION: ActivationType, LayerType.POOLING: PoolingType}
        if not isinstance(kind, kinds.get(self.type, ())):
            raise AttributeError(f"the type of a layer of {self.type.name} cannot become {kind}")
        self._set("kind", kind)

    @property
    def num_ranks(self) -> int:
        return 1

    @num_ranks.setter
    def num_ranks(self, ranks: int) -> None:
        if ranks != 1:
            self._network._refuse_edit(Error("Ingot runs a layer on one device", "unsupported"))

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

    def set_input(self, index: int, tensor: ITensor) -> bool:
        return self._network._edit(self._native.set_input, index, tensor._native)

    @property
    def precision_is_set(self) -> bool:
        return bool(self._native.get("precision"))

    def reset_precision(self) -> None:
        self._native.set("precision", [])

    def set_output_type(self, index: int, dtype: DataType) -> None:
        if self._network._edit(self._native.set_output_type, index, int(dtype)):
            self._output_types[index] = dtype

    def get_output_type(self, index: int) -> DataType:
        return self._output_types.get(index) or self.get_output(index).dtype

    def output_type_is_set(self, index: int) -> bool:
        return index in self._output_types

    def reset_output_type(self, index: int) -> None:
        self._output_types.pop(index, None)
        self._native.reset_output_type(index)

    def _set(self, key: str, value: Any) -> None:
        self._network._edit(self._native.set, key, encode(value))

    def _get_weights(self, role: str) -> Any:
        if role in self._weights:
            return self._weights[role].numpy()
        dtype, values = self._native.weights(role)
        return np.frombuffer(values, nptype(DataType(dtype)))

    def _set_weights(self, role: str, given: WeightsLike) -> None:
        weights = self._weights[role] = as_weights(given)
        self._network._edit(self._native.set_weights, role, weights._parts())
