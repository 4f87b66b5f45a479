"""IBuilderConfig, and the objects that it takes."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from ingot import _tensorrt
from ingot.error import Error
from ingot.tensorrt import enums
from ingot.tensorrt.basics import Dims, Flags, IHostMemory, Managed
from ingot.tensorrt.callbacks import IInt8Calibrator, IProgressMonitor
from ingot.tensorrt.enums import BuilderFlag, DeviceType, MemoryPoolType
from ingot.tensorrt.generation import removed_in
from ingot.tensorrt.hints import ConfigHints, ProfileHints
from ingot.tensorrt.layer import ILayer
from ingot.tensorrt.reporting import Reporter

_Range = tuple[list[int], list[int], list[int]]


class IOptimizationProfile(ProfileHints):
    __slots__ = ("_shapes", "_values")

    def __init__(self, builder: Reporter) -> None:
        super().__init__(builder)
        self._shapes: dict[str, _Range] = {}
        self._values: dict[str, _Range] = {}

    def set_shape(self, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> None:
        is_ordered = all(0 <= a <= b <= c for a, b, c in zip(min, opt, max, strict=False))
        if not (is_ordered and len(min) == len(opt) == len(max)):
            raise Error(
                f"the shapes for '{input}' must have one rank, and 0 <= min <= opt <= max on each axis"
            )
        self._shapes[input] = list(Dims(min)), list(Dims(opt)), list(Dims(max))

    def get_shape(self, input: str) -> list[Dims]:
        return [Dims(shape) for shape in self._shapes.get(input, ())]

    def set_shape_input(self, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> None:
        self._values[input] = list(Dims(min)), list(Dims(opt)), list(Dims(max))

    def get_shape_input(self, input: str) -> list[list[int]]:
        return list(self._values.get(input, ()))

    def _to_native(self) -> _tensorrt.ProfileSettings:
        return _tensorrt.ProfileSettings(self._shapes, self._values)


class ITimingCache(Managed):
    """It holds nothing: Ingot keeps timings in its own cache folder, for every build."""

    __slots__ = ()

    def queryKeys(self) -> list[object]:
        return []

    def query(self, key: object) -> None:
        return None

    def update(self, key: object, value: object) -> bool:
        return False

    def serialize(self) -> IHostMemory:
        return IHostMemory(_tensorrt.TIMING_CACHE_NOTE)

    def combine(self, input_cache: ITimingCache, ignore_mismatch: bool) -> bool:
        return True

    def reset(self) -> bool:
        return True


def _use_calibrator(settings: _tensorrt.BuildSettings, calibrator: IInt8Calibrator) -> None:
    def next_batch(names: list[str]) -> list[int]:
        return [int(address) for address in calibrator.get_batch(names) or ()]

    def read_cache() -> str:
        cache = calibrator.read_calibration_cache()
        return "" if cache is None else bytes(cache).decode(errors="replace")

    def write_cache(text: str) -> None:
        calibrator.write_calibration_cache(memoryview(text.encode()))

    settings.set_calibrator(
        (int(calibrator.get_algorithm()), calibrator.get_batch_size(), next_batch, read_cache, write_cache)
    )


def _use_monitor(settings: _tensorrt.BuildSettings, monitor: IProgressMonitor) -> None:
    settings.set_monitor(
        lambda phase, steps: monitor.phase_start(phase, None, steps),
        lambda phase, step: bool(monitor.step_complete(phase, step)),
        monitor.phase_finish,
    )


@removed_in(10, "max_workspace_size")
@removed_in(11, "int8_calibrator", "set_calibration_profile", "get_calibration_profile")
@removed_in(11, "set_quantization_flag", "clear_quantization_flag", "get_quantization_flag")
class IBuilderConfig(ConfigHints, Flags):
    __slots__ = (
        "_calibration_profile",
        "_calibrator",
        "_devices",
        "_pools",
        "_previews",
        "_profiles",
        "_timing_cache",
        "algorithm_selector",
        "builder_optimization_level",
        "default_device_type",
        "engine_capability",
        "flags",
        "plugins_to_serialize",
        "profiling_verbosity",
        "progress_monitor",
        "runtime_platform",
    )
    all_build_routes = ""

    def __init__(self, builder: Reporter) -> None:
        super().__init__(builder)
        self.reset()

    def reset(self) -> None:
        self.flags = 1 << BuilderFlag.TF32
        self.builder_optimization_level = 3
        self.profiling_verbosity = enums.ProfilingVerbosity.LAYER_NAMES_ONLY
        self.progress_monitor: IProgressMonitor | None = None
        self.default_device_type = DeviceType.GPU
        self._calibrator: IInt8Calibrator | None = None
        self._devices: dict[ILayer, DeviceType] = {}
        self._pools: dict[MemoryPoolType, int] = {}
        self._previews: dict[enums.PreviewFeature, bool] = {}
        self._profiles: list[IOptimizationProfile] = []
        self._calibration_profile: IOptimizationProfile | None = None
        self._timing_cache: ITimingCache | None = None
        self._hints.clear()

        # The build refuses these, or warns of them.
        self.engine_capability = enums.EngineCapability.STANDARD
        self.runtime_platform = enums.RuntimePlatform.SAME_AS_BUILD
        self.algorithm_selector: object = None
        self.plugins_to_serialize: list[str] = []

    @property
    def int8_calibrator(self) -> IInt8Calibrator | None:
        return self._calibrator

    @int8_calibrator.setter
    def int8_calibrator(self, calibrator: IInt8Calibrator | None) -> None:
        self._calibrator = calibrator

    def set_memory_pool_limit(self, pool: MemoryPoolType, pool_size: int) -> None:
        """The workspace bounds the kernels' scratch memory, and nothing else."""
        self._pools[pool] = int(pool_size)

    def get_memory_pool_limit(self, pool: MemoryPoolType) -> int:
        return self._pools.get(pool, sys.maxsize)

    @property
    def max_workspace_size(self) -> int:
        return self.get_memory_pool_limit(MemoryPoolType.WORKSPACE)

    @max_workspace_size.setter
    def max_workspace_size(self, size: int) -> None:
        self.set_memory_pool_limit(MemoryPoolType.WORKSPACE, size)

    def add_optimization_profile(self, profile: IOptimizationProfile) -> int:
        self._profiles.append(profile)
        return len(self._profiles) - 1

    @property
    def num_optimization_profiles(self) -> int:
        return len(self._profiles)

    def set_calibration_profile(self, profile: IOptimizationProfile) -> bool:
        self._calibration_profile = profile
        return True

    def get_calibration_profile(self) -> IOptimizationProfile | None:
        return self._calibration_profile

    def create_timing_cache(self, serialized_timing_cache: Any) -> ITimingCache:
        return ITimingCache()

    def set_timing_cache(self, cache: ITimingCache, ignore_mismatch: bool) -> bool:
        self._timing_cache = cache
        return True

    def get_timing_cache(self) -> ITimingCache | None:
        return self._timing_cache

    def set_device_type(self, layer: ILayer, device_type: DeviceType) -> None:
        self._devices[layer] = device_type

    def is_device_type_set(self, layer: ILayer) -> bool:
        return layer in self._devices

    def reset_device_type(self, layer: ILayer) -> None:
        self._devices.pop(layer, None)

    def get_device_type(self, layer: ILayer) -> DeviceType:
        return self._devices.get(layer, self.default_device_type)

    def can_run_on_DLA(self, layer: ILayer) -> bool:
        return False

    def set_tactic_sources(self, tactic_sources: int) -> bool:
        self._tactic_sources = tactic_sources
        return True

    def get_tactic_sources(self) -> int:
        return self._tactic_sources

    def set_preview_feature(self, feature: enums.PreviewFeature, enable: bool) -> None:
        if enable != self.get_preview_feature(feature):
            self._warn_of_no_effect(f"the preview feature {feature.name}")
        self._previews[feature] = enable

    def get_preview_feature(self, feature: enums.PreviewFeature) -> bool:
        return self._previews.get(feature, False)

    def set_quantization_flag(self, flag: enums.QuantizationFlag) -> None:
        self.quantization_flags |= 1 << flag

    def clear_quantization_flag(self, flag: enums.QuantizationFlag) -> None:
        self.quantization_flags &= ~(1 << flag)

    def get_quantization_flag(self, flag: enums.QuantizationFlag) -> bool:
        return bool(self.quantization_flags & 1 << flag)

    def _to_native(self) -> _tensorrt.BuildSettings:
        settings = _tensorrt.BuildSettings()
        settings.flags = self.flags
        settings.workspace = max(self.get_memory_pool_limit(MemoryPoolType.WORKSPACE), 1)
        settings.optimization_level = self.builder_optimization_level
        settings.wants_dla = DeviceType.DLA in (self.default_device_type, *self._devices.values())
        settings.set_target(int(self.engine_capability), int(self.runtime_platform))
        settings.has_algorithm_selector = self.algorithm_selector is not None
        settings.plugin_libraries = list(self.plugins_to_serialize)
        settings.is_detailed = self.profiling_verbosity is enums.ProfilingVerbosity.DETAILED
        settings.profiles = [profile._to_native() for profile in self._profiles]
        if self._calibration_profile is not None:
            settings.calibration_profile = self._calibration_profile._to_native()
        if self._calibrator is not None and self.get_flag(BuilderFlag.INT8):
            _use_calibrator(settings, self._calibrator)
        if self.progress_monitor is not None:
            _use_monitor(settings, self.progress_monitor)
        return settings
