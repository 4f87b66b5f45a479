from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from ingot.error import Error
from ingot.tensorrt import enums, layers
from ingot.tensorrt.basics import Dims, Sizes, WeightsLike, as_weights
from ingot.tensorrt.enums import DataType, LayerType
from ingot.tensorrt.layer import ILayer, ITensor
from ingot.tensorrt.layer_bases import IPluginV2Layer, IPluginV3Layer
from ingot.tensorrt.plugin_types import IPluginV2, IPluginV3
from ingot.tensorrt.plugins import native_plugin
from ingot.tensorrt.reporting import Reporter

_Layer = TypeVar("_Layer", bound=ILayer)


class INetworkDefinition(layers.LayerMakers):
    __slots__ = ("_builder", "_flags", "_refittable")
    has_explicit_precision = False

    def __init__(self, builder: Reporter, flags: int) -> None:
        super().__init__(builder, flags)
        self._builder, self._flags = builder, flags
        self._refittable: set[str] = set()

    @property
    def builder(self) -> Reporter:
        return self._builder

    @property
    def flags(self) -> int:
        return self._flags

    @property
    def name(self) -> str:
        return self._native.name

    @name.setter
    def name(self, name: str) -> None:
        self._native.name = name

    @property
    def has_implicit_batch_dimension(self) -> bool:
        return self._native.has_implicit_batch

    @property
    def num_inputs(self) -> int:
        return len(self._native.inputs())

    @property
    def num_outputs(self) -> int:
        return len(self._native.outputs())

    @property
    def num_layers(self) -> int:
        return self._native.layer_count()

    def get_flag(self, flag: enums.NetworkDefinitionCreationFlag) -> bool:
        return bool(self.flags >> int(flag) & 1)

    def get_input(self, index: int) -> ITensor:
        return self._tensor(self._native.inputs()[index])

    def get_output(self, index: int) -> ITensor:
        return self._tensor(self._native.outputs()[index])

    def get_layer(self, index: int) -> ILayer:
        native = self._native.layer(range(self.num_layers)[index])
        return self._layers.get(native) or self._keep(
            layers.CLASSES.get(LayerType(native.type()), ILayer), native
        )

    __getitem__ = get_layer

    def __len__(self) -> int:
        return self.num_layers

    def __bool__(self) -> bool:
        return True

    def add_input(self, name: str, dtype: DataType, shape: Sizes) -> ITensor:
        return self._attempt(
            lambda: self._tensor(self._native.add_input(name, int(dtype), list(Dims(shape))))
        )

    def mark_output(self, tensor: ITensor) -> None:
        self._edit(self._native.mark_output, tensor._native)

    def mark_output_for_shapes(self, tensor: ITensor) -> bool:
        return self._refuse_edit(Error("Ingot has no outputs on the host; use mark_output", "unsupported"))

    def unmark_output_for_shapes(self, tensor: ITensor) -> bool:
        return False

    def remove_tensor(self, tensor: ITensor) -> None:
        self._edit(self._native.remove_tensor, tensor._native)

    def unmark_output(self, tensor: ITensor) -> None:
        self._native.unmark_output(tensor._native)

    def set_weights_name(self, weights: WeightsLike, name: str) -> bool:
        return self._succeeds(self._native.name_weights, as_weights(weights)._address, name)

    def mark_weights_refittable(self, name: str) -> bool:
        """All weights can be refitted, whether marked or not."""
        self._refittable.add(name)
        return True

    def unmark_weights_refittable(self, name: str) -> bool:
        was_marked = name in self._refittable
        self._refittable.discard(name)
        return was_marked

    def are_weights_marked_refittable(self, name: str) -> bool:
        return name in self._refittable

    def mark_debug(self, tensor: ITensor) -> bool:
        tensor._native.is_debugged = True
        return True

    def unmark_debug(self, tensor: ITensor) -> bool:
        tensor._native.is_debugged = False
        return True

    def is_debug_tensor(self, tensor: ITensor) -> bool:
        return tensor._native.is_debugged

    def mark_unfused_tensors_as_debug_tensors(self) -> bool:
        return self._lacks("debugging unfused tensors; mark each one")

    def unmark_unfused_tensors_as_debug_tensors(self) -> bool:
        return True

    # ---- The layers that layers.py does not add

    def add_dist_collective(self, *arguments: object, **settings: object) -> None:
        self._lacks("networks that span several devices")

    def add_if_conditional(self) -> IIfConditional:
        return IIfConditional(self)

    def add_loop(self) -> ILoop:
        return ILoop(self)

    def add_plugin_v2(self, inputs: Sequence[ITensor], plugin: IPluginV2 | IPluginV3) -> IPluginV2Layer:
        return self._add_plugin(IPluginV2Layer, LayerType.PLUGIN_V2, inputs, plugin)

    def add_plugin_v3(
        self, inputs: Sequence[ITensor], shape_inputs: Sequence[ITensor], plugin: IPluginV2 | IPluginV3
    ) -> IPluginV3Layer:
        return self._add_plugin(IPluginV3Layer, LayerType.PLUGIN_V3, inputs, plugin, shape_inputs)

    def add_plugin(self, tuple: Any, aot: bool | None = None) -> IPluginV3Layer:
        """Takes what a call of `plugin.op` gives. `aot` chooses between its `aot_impl` and its `impl`."""
        inputs, shape_inputs, plugin = tuple
        return self.add_plugin_v3(inputs, shape_inputs, plugin if aot is None else plugin.choosing(aot))

    def _add_plugin(
        self,
        cls: type[_Layer],
        layer_type: LayerType,
        inputs: Sequence[ITensor],
        plugin: IPluginV2 | IPluginV3,
        shape_inputs: Sequence[ITensor] = (),
    ) -> _Layer:
        def add() -> _Layer:
            tensors, shapes = ([tensor._native for tensor in given] for given in (inputs, shape_inputs))
            native = self._native.add_plugin(int(layer_type), tensors, native_plugin(plugin), shapes)
            layer = self._keep(cls, native)
            layer._owner = plugin
            return layer

        return self._attempt(add)


class _Region:
    """A conditional or a loop. Its layers share a number."""

    __slots__ = ("_network", "_number", "name")

    def __init__(self, network: INetworkDefinition) -> None:
        self._network, self._number = network, network._native.add_region()
        self.name = ""

    def _add(self, cls: type[_Layer], layer_type: LayerType, *inputs: ITensor, **settings: Any) -> _Layer:
        layer = self._network._add(cls, layer_type, inputs, settings | {"region": self._number}, {})
        if layer is not None:
            layer._owner = self
        return layer


class IIfConditional(_Region):
    __slots__ = ()

    def set_condition(self, condition: ITensor) -> layers.IConditionLayer:
        return self._add(layers.IConditionLayer, LayerType.CONDITION, condition)

    def add_input(self, input: ITensor) -> layers.IIfConditionalInputLayer:
        return self._add(layers.IIfConditionalInputLayer, LayerType.CONDITIONAL_INPUT, input)

    def add_output(
        self, true_subgraph_output: ITensor, false_subgraph_output: ITensor
    ) -> layers.IIfConditionalOutputLayer:
        branches = true_subgraph_output, false_subgraph_output
        return self._add(layers.IIfConditionalOutputLayer, LayerType.CONDITIONAL_OUTPUT, *branches)


class ILoop(_Region):
    __slots__ = ()

    def add_trip_limit(self, tensor: ITensor, kind: enums.TripLimit) -> layers.ITripLimitLayer:
        return self._add(layers.ITripLimitLayer, LayerType.TRIP_LIMIT, tensor, kind=kind)

    def add_recurrence(self, initial_value: ITensor) -> layers.IRecurrenceLayer:
        return self._add(layers.IRecurrenceLayer, LayerType.RECURRENCE, initial_value)

    def add_iterator(self, tensor: ITensor, axis: int = 0, reverse: bool = False) -> layers.IIteratorLayer:
        return self._add(layers.IIteratorLayer, LayerType.ITERATOR, tensor, axis=axis, reverse=reverse)

    def add_loop_output(
        self, tensor: ITensor, kind: enums.LoopOutput, axis: int = 0
    ) -> layers.ILoopOutputLayer:
        return self._add(layers.ILoopOutputLayer, LayerType.LOOP_OUTPUT, tensor, kind=kind, axis=axis)
