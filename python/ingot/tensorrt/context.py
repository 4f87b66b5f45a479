from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot import _tensorrt
from ingot.error import Error
from ingot.tensorrt.basics import Dims, nptype
from ingot.tensorrt.callbacks import IDebugListener, IOutputAllocator, IProfiler
from ingot.tensorrt.enums import DataType, TensorLocation
from ingot.tensorrt.generation import MAJOR, removed_in
from ingot.tensorrt.hints import ContextHints
from ingot.tensorrt.reporting import Hint

# A tensor's name or, before generation 10, a binding's index.
Key = str | int

_ALIGNMENT = 256


@removed_in(11, "all_shape_inputs_specified")
@removed_in(
    10,
    "execute",
    "execute_async",
    "execute_async_v2",
    "set_binding_shape",
    "get_binding_shape",
    "get_strides",
    "set_shape_input",
)
class IExecutionContext(ContextHints):
    __slots__ = (
        "_allocators",
        "_config",
        "_device_memory",
        "_engine",
        "_input_consumed",
        "_listener",
        "_native",
        "_port",
        "_profiler",
        "_shape_values",
        "_times",
        "enqueue_emits_profile",
        "name",
    )
    debug_sync = Hint(False)

    def __init__(self, engine: Any, config: object) -> None:
        """`engine` is the ICudaEngine that makes it."""
        super().__init__(engine)
        self._engine, self._config = engine, config
        self.name = ""
        self._listener: IDebugListener | None = None
        self.enqueue_emits_profile = True
        self._native = _tensorrt.Context(engine._native)
        self._native.bindings_repeat = MAJOR < 10
        self._port = engine._port
        self._allocators: dict[str, IOutputAllocator | None] = {}
        self._shape_values: dict[str, NDArray[Any]] = {}
        self._profiler: IProfiler | None = None
        self._times: list[tuple[str, float]] = []
        self._input_consumed = 0
        self._device_memory = 0

    @property
    def engine(self) -> Any:
        return self._engine

    def get_runtime_config(self) -> object:
        return self._config

    # ---- Running

    def execute_async_v3(self, stream_handle: int) -> bool:
        return self._after_run(
            self._succeeds(self._native.enqueue, int(stream_handle or 0), self._input_consumed)
        )

    def execute_async(
        self,
        batch_size: int = 1,
        bindings: Sequence[int] = (),
        stream_handle: int = 0,
        input_consumed: int | None = None,
    ) -> bool:
        return self._succeeds(self._bind, bindings, batch_size) and self._after_run(
            self._succeeds(self._native.enqueue, int(stream_handle or 0), int(input_consumed or 0))
        )

    def execute_async_v2(
        self, bindings: Sequence[int], stream_handle: int, input_consumed: int | None = None
    ) -> bool:
        return self.execute_async(1, bindings, stream_handle, input_consumed)

    def execute(self, batch_size: int = 1, bindings: Sequence[int] = ()) -> bool:
        return self._execute(bindings, batch_size)

    def execute_v2(self, bindings: Sequence[int]) -> bool:
        return self._execute(bindings, 1)

    def _execute(self, bindings: Sequence[int], batch_size: int) -> bool:
        return self._succeeds(self._bind, bindings, batch_size) and self._after_run(
            self._succeeds(self._native.execute)
        )

    def _bind(self, bindings: Sequence[int], batch_size: int) -> None:
        needed = self.engine.num_io_tensors * (self._native.profile() + 1 if MAJOR < 10 else 1)
        if len(bindings) < needed:
            raise Error(f"there are {len(bindings)} bindings, but the engine needs {needed}")
        self._native.set_bindings([int(address or 0) for address in bindings], batch_size)

    def _after_run(self, has_run: bool) -> bool:
        if self._times and self.enqueue_emits_profile:
            self.report_to_profiler()
        return has_run

    # ---- Shapes

    def set_input_shape(self, name: Key, shape: Sequence[int]) -> bool:
        return self._succeeds(lambda: self._native.set_input_shape(self._port(name), list(Dims(shape))))

    def get_tensor_shape(self, name: Key) -> Dims:
        return Dims(self._attempt(lambda: self._native.shape(self._port(name)), ()))

    def get_tensor_strides(self, name: Key) -> Dims:
        return self._attempt(
            lambda: Dims(self._port(name).strides(self._native.shape(self._port(name)))), Dims()
        )

    def get_max_output_size(self, name: str) -> int:
        return self._attempt(lambda: self._native.max_output_size(self._port(name)), -1)

    def infer_shapes(self) -> list[str]:
        return [port.name for port in self._native.unspecified_inputs()]

    @property
    def all_binding_shapes_specified(self) -> bool:
        return self._native.has_input_shapes()

    @property
    def all_shape_inputs_specified(self) -> bool:
        return not any(port.shape_values for port in self._native.unspecified_inputs())

    def set_shape_input(self, binding: int, shape: Sequence[int]) -> bool:
        name = self._port(binding).name
        values = self._shape_values[name] = np.array(shape, nptype(self.engine.get_tensor_dtype(name)))
        return self.set_tensor_address(name, values.ctypes.data)

    def set_binding_shape(self, binding: int, shape: Sequence[int]) -> bool:
        return self.set_input_shape(binding, shape)

    def get_binding_shape(self, binding: int) -> Dims:
        return self.get_tensor_shape(binding)

    get_strides = get_tensor_strides

    # ---- Addresses

    def set_tensor_address(self, name: str, memory: int) -> bool:
        return self._succeeds(lambda: self._native.set_address(self._port(name), int(memory or 0)))

    def get_tensor_address(self, name: str) -> int:
        return self._attempt(lambda: self._native.address(self._port(name)), 0)

    def set_output_allocator(self, name: str, output_allocator: IOutputAllocator | None) -> bool:
        self._allocators[name] = output_allocator
        if output_allocator is None:
            return self._succeeds(lambda: self._native.clear_output_allocator(self._port(name)))

        def allocate(current: int, size: int, stream: int) -> int:
            return int(output_allocator.reallocate_output_async(name, current, size, _ALIGNMENT, stream) or 0)

        def notify(shape: list[int]) -> None:
            output_allocator.notify_shape(name, Dims(shape))

        return self._succeeds(lambda: self._native.set_output_allocator(self._port(name), allocate, notify))

    def get_output_allocator(self, name: str) -> IOutputAllocator | None:
        return self._allocators.get(name)

    def set_device_memory(self, memory: int, size: int) -> None:
        self._device_memory = int(memory or 0)
        self._native.set_device_memory(self._device_memory, size)

    @property
    def device_memory(self) -> int:
        return self._device_memory

    @device_memory.setter
    def device_memory(self, memory: int) -> None:
        self.set_device_memory(memory, self.engine.device_memory_size)

    def update_device_memory_size_for_shapes(self) -> int:
        return self._attempt(self._native.device_memory_size, 0)

    # ---- Settings

    @property
    def active_optimization_profile(self) -> int:
        return self._native.profile()

    @active_optimization_profile.setter
    def active_optimization_profile(self, profile_index: int) -> None:
        self.set_optimization_profile_async(profile_index, 0)

    def set_optimization_profile_async(self, profile_index: int, stream_handle: int) -> bool:
        return self._succeeds(self._native.set_profile, profile_index)

    @property
    def profiler(self) -> IProfiler | None:
        return self._profiler

    @profiler.setter
    def profiler(self, profiler: IProfiler | None) -> None:
        times = self._times  # Not `self`: Python cannot see a cycle that passes through the library.
        self._profiler = profiler
        self._native.profiler = None if profiler is None else lambda layer, ms: times.append((layer, ms))

    def report_to_profiler(self) -> bool:
        if self._profiler is None:
            return False
        for layer, ms in self._times:
            self._profiler.report_layer_time(layer, ms)
        self._times.clear()
        return True

    def set_input_consumed_event(self, event: int) -> bool:
        self._input_consumed = int(event or 0)
        return True

    def get_input_consumed_event(self) -> int:
        return self._input_consumed

    def set_aux_streams(self, aux_streams: Sequence[int]) -> None:
        if aux_streams:
            self._warn_of_no_effect("set_aux_streams")

    def set_communicator(self, communicator: object) -> bool:
        return self._lacks("networks that span several devices")

    # ---- Debugging

    def set_debug_listener(self, listener: IDebugListener | None) -> bool:
        def report(name: str, address: int, dtype: int, shape: list[int], stream: int) -> None:
            assert listener is not None
            listener.process_debug_tensor(
                address, TensorLocation.DEVICE, DataType(dtype), Dims(shape), name, stream
            )

        self._listener = listener
        self._native.set_debug_listener(None if listener is None else report)
        return True

    def get_debug_listener(self) -> IDebugListener | None:
        return self._listener

    def set_tensor_debug_state(self, name: str, flag: bool) -> bool:
        return self._succeeds(self._native.set_debug_state, name, flag)

    def get_debug_state(self, name: str) -> bool:
        return self._attempt(lambda: self._native.debug_state(name), False)

    def set_all_tensors_debug_state(self, flag: bool) -> bool:
        return all(self.set_tensor_debug_state(name, flag) for name in self._engine._native.debug_tensors)

    @property
    def unfused_tensors_debug_state(self) -> bool:
        return False

    @unfused_tensors_debug_state.setter
    def unfused_tensors_debug_state(self, flag: bool) -> None:
        if flag:
            self._lacks("debugging unfused tensors; mark each one")
