"""The runtime, an engine and its inspector."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ingot import _tensorrt
from ingot.error import Error
from ingot.tensorrt import enums
from ingot.tensorrt.basics import Dims, Flags, IHostMemory, as_buffer
from ingot.tensorrt.callbacks import IStreamReader, IStreamReaderV2
from ingot.tensorrt.context import IExecutionContext, Key
from ingot.tensorrt.enums import DataType, TensorFormat, TensorIOMode, TensorLocation
from ingot.tensorrt.generation import MAJOR, removed_in
from ingot.tensorrt.hints import RuntimeHints
from ingot.tensorrt.plugins import IPluginRegistry
from ingot.tensorrt.reporting import AllocatorHolder, Reporter

_PIECE_BYTES = 16 << 20


class IRuntimeConfig:
    """Every strategy is the same: a context has no memory of its own."""

    __slots__ = ("_strategy",)

    def __init__(self) -> None:
        self._strategy = enums.ExecutionContextAllocationStrategy.STATIC

    def set_execution_context_allocation_strategy(
        self,
        strategy: enums.ExecutionContextAllocationStrategy = enums.ExecutionContextAllocationStrategy.STATIC,
    ) -> None:
        self._strategy = strategy

    def get_execution_context_allocation_strategy(self) -> enums.ExecutionContextAllocationStrategy:
        return self._strategy


class ISerializationConfig(Flags):
    __slots__ = ("flags",)

    def __init__(self) -> None:
        self.flags = 0


class EngineInspector(Reporter):
    __slots__ = ("_native", "execution_context")

    def __init__(self, engine: ICudaEngine) -> None:
        super().__init__(engine)
        self._native = engine._native
        self.execution_context: IExecutionContext | None = None

    def get_layer_information(self, layer_index: int, format: enums.LayerInformationFormat) -> str:
        return self._attempt(lambda: self._native.describe_layer(layer_index, int(format)))

    def get_engine_information(self, format: enums.LayerInformationFormat) -> str:
        return self._native.describe(int(format))


@removed_in(
    11,
    "create_execution_context_without_device_memory",
    "device_memory_size",
    "get_device_memory_size_for_profile",
)
@removed_in(11, "has_implicit_batch_dimension", "minimum_weight_streaming_budget", "weight_streaming_budget")
@removed_in(
    10,
    "get_binding_bytes_per_component",
    "get_binding_format_desc",
    "get_profile_shape_input",
    "num_bindings",
    "max_batch_size",
    "get_binding_index",
    "get_binding_name",
    "get_binding_shape",
    "get_binding_dtype",
    "get_binding_format",
    "get_binding_vectorized_dim",
    "get_binding_components_per_element",
    "binding_is_input",
    "is_shape_binding",
    "is_execution_binding",
    "get_location",
    "get_profile_shape",
)
class ICudaEngine(Reporter):
    __slots__ = ("_native", "_ports")
    num_aux_streams = tactic_sources = weight_streaming_scratch_memory_size = 0
    engine_capability = enums.EngineCapability.STANDARD
    hardware_compatibility_level = enums.HardwareCompatibilityLevel.NONE

    def __init__(self, maker: Reporter, native: _tensorrt.Engine) -> None:
        super().__init__(maker)
        self._native = native
        self._ports = {native.binding_name(i): native.binding(i) for i in range(native.binding_count())}

    @property
    def name(self) -> str:
        return self._native.name

    @property
    def num_optimization_profiles(self) -> int:
        return self._native.profile_count

    @property
    def num_io_tensors(self) -> int:
        return len(self._ports) // self._native.profile_count

    @property
    def has_implicit_batch_dimension(self) -> bool:
        return self._native.has_implicit_batch

    @property
    def refittable(self) -> bool:
        return self._native.is_refittable

    @property
    def profiling_verbosity(self) -> enums.ProfilingVerbosity:
        verbosity = enums.ProfilingVerbosity
        return verbosity.DETAILED if self._native.is_detailed else verbosity.LAYER_NAMES_ONLY

    def _port(self, key: Key) -> _tensorrt.Port:
        if not isinstance(key, str):
            return self._native.binding(key)
        return self._ports.get(key) or self._native.port(key)

    def create_execution_context(
        self, strategy: object = None, runtime_config: object = None
    ) -> IExecutionContext:
        config = strategy if isinstance(strategy, IRuntimeConfig) else runtime_config
        return self._attempt(lambda: IExecutionContext(self, config))

    def create_runtime_config(self) -> IRuntimeConfig:
        return IRuntimeConfig()

    def create_serialization_config(self) -> ISerializationConfig:
        return ISerializationConfig()

    def serialize_with_config(self, config: ISerializationConfig) -> IHostMemory:
        if config.get_flag(enums.SerializationFlag.EXCLUDE_WEIGHTS):
            self._warn_of_no_effect("the flag EXCLUDE_WEIGHTS")
        return self.serialize()

    def get_engine_stat(self, stat: enums.EngineStat) -> int:
        return self._native.weights_size() if stat is enums.EngineStat.TOTAL_WEIGHTS_SIZE else 0

    def create_execution_context_without_device_memory(self) -> IExecutionContext:
        return self.create_execution_context()

    def create_engine_inspector(self) -> EngineInspector:
        return EngineInspector(self)

    def serialize(self) -> IHostMemory:
        return IHostMemory(self._native.serialize())

    @property
    def num_layers(self) -> int:
        return self._native.layer_count()

    # ---- Memory

    @property
    def device_memory_size(self) -> int:
        return self._native.device_memory_size()

    device_memory_size_v2 = device_memory_size

    def get_device_memory_size_for_profile(self, profile_index: int) -> int:
        return self._native.device_memory_size()

    get_device_memory_size_for_profile_v2 = get_device_memory_size_for_profile

    @property
    def streamable_weights_size(self) -> int:
        return self._native.streamable_weights_size()

    def get_weight_streaming_automatic_budget(self) -> int:
        return self.streamable_weights_size

    @property
    def weight_streaming_budget_v2(self) -> int:
        return self._native.weight_budget()

    @weight_streaming_budget_v2.setter
    def weight_streaming_budget_v2(self, size: int) -> None:
        self._succeeds(self._native.set_weight_budget, size)

    @property
    def minimum_weight_streaming_budget(self) -> int:
        return min(self.streamable_weights_size, 1)

    @property
    def weight_streaming_budget(self) -> int:
        """Here 0 is no streaming, and -1 the automatic budget."""
        budget = self.weight_streaming_budget_v2
        return 0 if budget == self.streamable_weights_size else budget

    @weight_streaming_budget.setter
    def weight_streaming_budget(self, size: int) -> None:
        self.weight_streaming_budget_v2 = self.streamable_weights_size if size <= 0 else size

    # ---- Tensors

    def is_debug_tensor(self, name: str) -> bool:
        return name in self._native.debug_tensors

    def get_aliased_input_tensor(self, name: str) -> str | None:
        return self._native.aliased_input(name)

    def __len__(self) -> int:
        return self.num_io_tensors if MAJOR >= 10 else len(self._ports)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._ports)[: len(self)])

    def __getitem__(self, key: Key) -> Any:
        return self._native.find_binding(key) if isinstance(key, str) else list(self)[key]

    def get_tensor_name(self, index: int) -> str:
        return self._attempt(lambda: self._native.binding_name(index))

    def get_tensor_mode(self, name: str) -> TensorIOMode:
        if name not in self._ports:
            return TensorIOMode.NONE
        return TensorIOMode.INPUT if self._ports[name].is_input else TensorIOMode.OUTPUT

    def get_tensor_shape(self, name: Key) -> Dims:
        return Dims(self._attempt(lambda: self._port(name).shape, ()))

    def get_tensor_dtype(self, name: Key) -> DataType:
        return DataType(self._attempt(lambda: self._port(name).type(), 0))

    def is_shape_inference_io(self, name: Key) -> bool:
        return bool(self._attempt(lambda: self._port(name).shape_values))

    def get_tensor_location(self, name: Key) -> TensorLocation:
        return TensorLocation.HOST if self.is_shape_inference_io(name) else TensorLocation.DEVICE

    def get_tensor_profile_shape(self, name: Key, profile_index: int) -> list[Dims]:
        def shapes() -> list[Dims]:
            return [Dims(self._native.profile_shape(self._port(name), profile_index, i)) for i in range(3)]

        return self._attempt(shapes, [])

    def get_tensor_profile_values(self, profile_index: int, name: Key) -> list[list[int]]:
        return self._attempt(lambda: self._port(name).shape_values[3 * profile_index :][:3], [])

    def get_tensor_format(self, name: Key, profile_index: int = 0) -> TensorFormat:
        return self._attempt(lambda: TensorFormat(self._port(name).format()), TensorFormat.LINEAR)

    def get_tensor_format_desc(self, name: Key, profile_index: int = 0) -> str:
        return self._attempt(lambda: self._port(name).format_text, "")

    def get_tensor_vectorized_dim(self, name: Key, profile_index: int = 0) -> int:
        return self._attempt(lambda: self._port(name).vectorized_axis, -1)

    def get_tensor_components_per_element(self, name: Key, profile_index: int = 0) -> int:
        return self._attempt(lambda: self._port(name).vector_size, -1)

    def get_tensor_bytes_per_component(self, name: Key, profile_index: int = 0) -> int:
        return max(int(self.get_tensor_dtype(name).itemsize), 1)

    # ---- Bindings

    @property
    def num_bindings(self) -> int:
        return len(self._ports)

    @property
    def max_batch_size(self) -> int:
        return self._native.max_batch_size

    def get_binding_index(self, name: str) -> int:
        return self._native.find_binding(name)

    def binding_is_input(self, binding: Key) -> bool:
        return self._attempt(lambda: self._port(binding).is_input, False)

    def is_execution_binding(self, binding: Key) -> bool:
        return not self.is_shape_inference_io(binding)

    def get_profile_shape(self, profile_index: int, binding: Key) -> list[Dims]:
        return self.get_tensor_profile_shape(binding, profile_index)

    get_profile_shape_input = get_tensor_profile_values
    get_binding_bytes_per_component = get_tensor_bytes_per_component
    get_binding_format_desc = get_tensor_format_desc
    get_binding_name = get_tensor_name
    get_binding_shape = get_tensor_shape
    get_binding_dtype = get_tensor_dtype
    get_binding_format = get_tensor_format
    get_binding_vectorized_dim = get_tensor_vectorized_dim
    get_binding_components_per_element = get_tensor_components_per_element
    get_location = get_tensor_location
    is_shape_binding = is_shape_inference_io


class Runtime(AllocatorHolder, RuntimeHints):
    __slots__ = ()
    num_DLA_cores = 0

    def load_runtime(self, path: str) -> None:
        self._lacks("TensorRT's lean runtime; its own runtime loads every engine of Ingot's")

    def get_plugin_registry(self) -> IPluginRegistry:
        return IPluginRegistry()

    def deserialize_cuda_engine(self, serialized_engine: Any, plugin_factory: object = None) -> ICudaEngine:
        return self._attempt(
            lambda: ICudaEngine(
                self, _tensorrt.deserialize(as_buffer(_bytes_of(serialized_engine)), self._log(), self._lease)
            )
        )


def _bytes_of(source: Any) -> Any:
    if isinstance(source, IStreamReaderV2):
        return b"".join(iter(lambda: source.read(_PIECE_BYTES, 0), b""))
    if isinstance(source, IStreamReader):
        return b"".join(iter(lambda: source.read(_PIECE_BYTES), b""))
    if source is None:
        raise Error("the serialised engine is None; the build that should have made it failed")
    return source
