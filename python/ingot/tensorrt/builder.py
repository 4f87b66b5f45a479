from __future__ import annotations

from ingot import _tensorrt
from ingot.error import Error
from ingot.tensorrt.basics import IHostMemory
from ingot.tensorrt.callbacks import IInt8Calibrator, ILogger, IStreamWriter
from ingot.tensorrt.config import IBuilderConfig, IOptimizationProfile
from ingot.tensorrt.engine import ICudaEngine
from ingot.tensorrt.enums import BuilderFlag, MemoryPoolType
from ingot.tensorrt.generation import removed_in
from ingot.tensorrt.hints import BuilderHints
from ingot.tensorrt.network import INetworkDefinition
from ingot.tensorrt.plugins import IPluginRegistry
from ingot.tensorrt.reporting import AllocatorHolder, Hint


@removed_in(10, "build_engine", "build_cuda_engine")
@removed_in(11, "platform_has_fast_fp16", "platform_has_fast_int8", "platform_has_tf32")
class Builder(AllocatorHolder, BuilderHints):
    __slots__ = (
        "fp16_mode",
        "int8_calibrator",
        "int8_mode",
        "max_batch_size",
        "max_workspace_size",
        "refittable",
        "strict_type_constraints",
    )
    # Generation 7 had these in the builder too.
    debug_sync = Hint(False)
    min_find_iterations = Hint(1)
    average_find_iterations = Hint(1)

    # Each flag is always safe to set: where a type gains nothing, Ingot computes in a wider one.
    platform_has_fast_fp16 = platform_has_fast_int8 = platform_has_tf32 = True
    num_DLA_cores = max_DLA_batch_size = 0

    def __init__(self, logger: ILogger) -> None:
        super().__init__(logger)
        self.reset()

    def reset(self) -> None:
        self.max_batch_size = 1
        # Generation 7 also had these settings in the builder.
        self.max_workspace_size = 0
        self.fp16_mode = self.int8_mode = self.refittable = self.strict_type_constraints = False
        self.int8_calibrator: IInt8Calibrator | None = None

    def create_network(self, flags: int = 0) -> INetworkDefinition:
        return INetworkDefinition(self, int(flags))

    def create_builder_config(self) -> IBuilderConfig:
        return IBuilderConfig(self)

    def create_optimization_profile(self) -> IOptimizationProfile:
        return IOptimizationProfile(self)

    def get_plugin_registry(self) -> IPluginRegistry:
        return IPluginRegistry()

    def is_network_supported(self, network: INetworkDefinition, config: IBuilderConfig) -> bool:
        return all(self._succeeds(output.shape) for output in network._native.outputs())

    def build_serialized_network(self, network: INetworkDefinition, config: IBuilderConfig) -> IHostMemory:
        return self._attempt(lambda: IHostMemory(self._build(network, config).serialize()))

    def build_serialized_network_to_stream(
        self, network: INetworkDefinition, config: IBuilderConfig, writer: IStreamWriter
    ) -> bool:
        def write() -> None:
            plan = self._build(network, config).serialize()
            if writer.write(plan) != len(plan):
                raise Error("the stream writer did not take the whole engine", "io")

        return self._succeeds(write)

    def build_engine_with_config(self, network: INetworkDefinition, config: IBuilderConfig) -> ICudaEngine:
        return self._attempt(lambda: ICudaEngine(self, self._build(network, config)))

    build_engine = build_engine_with_config

    def build_cuda_engine(self, network: INetworkDefinition) -> ICudaEngine:
        config = self.create_builder_config()
        config.int8_calibrator = self.int8_calibrator
        if self.max_workspace_size:
            config.set_memory_pool_limit(MemoryPoolType.WORKSPACE, self.max_workspace_size)
        modes = {
            BuilderFlag.FP16: self.fp16_mode,
            BuilderFlag.INT8: self.int8_mode,
            BuilderFlag.REFIT: self.refittable,
        }
        config.flags |= sum(1 << flag for flag, is_set in modes.items() if is_set)
        return self.build_engine_with_config(network, config)

    def _build(self, network: INetworkDefinition, config: IBuilderConfig) -> _tensorrt.Engine:
        settings = config._to_native()
        settings.max_batch_size = self.max_batch_size
        settings.set_allocator(self._lease)
        return _tensorrt.build_engine(network._native, settings, self._log())
