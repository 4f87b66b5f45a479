# Written by compat/nvinfer/spec/generate.py. Change the tables there, and run it again.
from ingot.tensorrt import enums
from ingot.tensorrt.reporting import Hint, Reporter


class BuilderHints(Reporter):
    __slots__ = ()
    max_threads: Hint[int] = Hint(1)


class ConfigHints(Reporter):
    __slots__ = ()
    avg_timing_iterations: Hint[int] = Hint(1)
    build_route: Hint[str] = Hint("")
    DLA_core: Hint[int] = Hint(-1)
    hardware_compatibility_level: Hint[enums.HardwareCompatibilityLevel] = Hint(
        enums.HardwareCompatibilityLevel.NONE
    )
    l2_limit_for_tiling: Hint[int] = Hint(-1)
    max_aux_streams: Hint[int] = Hint(-1)
    max_num_tactics: Hint[int] = Hint(-1)
    min_timing_iterations: Hint[int] = Hint(1)
    profile_stream: Hint[int] = Hint(0)
    quantization_flags: Hint[int] = Hint(0)
    remote_auto_tuning_config: Hint[str] = Hint("")
    _tactic_sources: Hint[int] = Hint(0)
    tiling_optimization_level: Hint[enums.TilingOptimizationLevel] = Hint(enums.TilingOptimizationLevel.NONE)


class ContextHints(Reporter):
    __slots__ = ()
    nvtx_verbosity: Hint[enums.ProfilingVerbosity] = Hint(enums.ProfilingVerbosity.LAYER_NAMES_ONLY)
    persistent_cache_limit: Hint[int] = Hint(0)
    temporary_allocator: Hint[object] = Hint(None)


class ProfileHints(Reporter):
    __slots__ = ()
    extra_memory_target: Hint[float] = Hint(1.0)


class RefitterHints(Reporter):
    __slots__ = ()
    max_threads: Hint[int] = Hint(1)
    weights_validation: Hint[bool] = Hint(True)


class RuntimeHints(Reporter):
    __slots__ = ()
    max_threads: Hint[int] = Hint(1)
    DLA_core: Hint[int] = Hint(-1)
    engine_host_code_allowed: Hint[bool] = Hint(False)
    tempfile_control_flags: Hint[int] = Hint(3)
    temporary_directory: Hint[str] = Hint("")
