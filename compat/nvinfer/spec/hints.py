"""The settings that steer TensorRT's own tuning, tracing or files, by the class that has them."""

from terms import BOOL, BYTES, FLOAT, INT, INT64, STREAM, TEXT, Hint, Type, enum

FLAGS = Type("std::uint32_t", "int")
THREADS = Hint("MaxThreads", "max_threads", INT, "1")

HINTS = {
    "Builder": [THREADS],
    "Config": [
        Hint("AvgTimingIterations", "avg_timing_iterations", INT, "1"),
        Hint("BuildRoute", "build_route", TEXT, '""'),
        Hint("DLACore", "DLA_core", INT, "-1"),
        Hint(
            "HardwareCompatibilityLevel",
            "hardware_compatibility_level",
            enum("HardwareCompatibilityLevel"),
            "NONE",
        ),
        Hint("L2LimitForTiling", "l2_limit_for_tiling", INT64, "-1"),
        Hint("MaxAuxStreams", "max_aux_streams", INT, "-1"),
        Hint("MaxNbTactics", "max_num_tactics", INT, "-1"),
        Hint("MinTimingIterations", "min_timing_iterations", INT, "1"),
        Hint("ProfileStream", "profile_stream", STREAM, "0"),
        Hint("QuantizationFlags", "quantization_flags", FLAGS, "0"),
        Hint("RemoteAutoTuningConfig", "remote_auto_tuning_config", TEXT, '""'),
        Hint("TacticSources", "_tactic_sources", FLAGS, "0"),
        Hint("TilingOptimizationLevel", "tiling_optimization_level", enum("TilingOptimizationLevel"), "NONE"),
    ],
    "Context": [
        Hint("NvtxVerbosity", "nvtx_verbosity", enum("ProfilingVerbosity"), "LAYER_NAMES_ONLY"),
        Hint("PersistentCacheLimit", "persistent_cache_limit", BYTES, "0"),
        Hint("TemporaryStorageAllocator", "temporary_allocator", Type("IGpuAllocator*", "object"), "None"),
    ],
    "Profile": [Hint("ExtraMemoryTarget", "extra_memory_target", FLOAT, "1.0")],
    "Refitter": [THREADS, Hint("WeightsValidation", "weights_validation", BOOL, "True")],
    "Runtime": [
        THREADS,
        Hint("DLACore", "DLA_core", INT, "-1"),
        Hint("EngineHostCodeAllowed", "engine_host_code_allowed", BOOL, "False"),
        Hint("TempfileControlFlags", "tempfile_control_flags", FLAGS, "3"),
        Hint("TemporaryDirectory", "temporary_directory", TEXT, '""'),
    ],
}
