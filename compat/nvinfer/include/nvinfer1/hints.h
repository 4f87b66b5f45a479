// Written by compat/nvinfer/spec/generate.py. Change the tables there, and run it again.
#pragma once

#include "nvinfer1/object.h"

namespace nvinfer1 {

namespace facade {

class BuilderHints : public Object {
 public:
  using Object::Object;
  std::int32_t getMaxThreads() const noexcept { return hintMaxThreads_; }
  bool setMaxThreads(std::int32_t value) noexcept { return keepHint("MaxThreads", hintMaxThreads_, value); }

 private:
  std::int32_t hintMaxThreads_{1};
};

class ConfigHints : public Object {
 public:
  using Object::Object;
  std::int32_t getAvgTimingIterations() const noexcept { return hintAvgTimingIterations_; }
  bool setAvgTimingIterations(std::int32_t value) noexcept {
    return keepHint("AvgTimingIterations", hintAvgTimingIterations_, value);
  }
  char const* getBuildRoute() const noexcept { return hintBuildRoute_.c_str(); }
  bool setBuildRoute(char const* value) noexcept {
    return keepHint("BuildRoute", hintBuildRoute_, Text(value == nullptr ? "" : value));
  }
  std::int32_t getDLACore() const noexcept { return hintDLACore_; }
  bool setDLACore(std::int32_t value) noexcept { return keepHint("DLACore", hintDLACore_, value); }
  HardwareCompatibilityLevel getHardwareCompatibilityLevel() const noexcept {
    return hintHardwareCompatibilityLevel_;
  }
  bool setHardwareCompatibilityLevel(HardwareCompatibilityLevel value) noexcept {
    return keepHint("HardwareCompatibilityLevel", hintHardwareCompatibilityLevel_, value);
  }
  std::int64_t getL2LimitForTiling() const noexcept { return hintL2LimitForTiling_; }
  bool setL2LimitForTiling(std::int64_t value) noexcept {
    return keepHint("L2LimitForTiling", hintL2LimitForTiling_, value);
  }
  std::int32_t getMaxAuxStreams() const noexcept { return hintMaxAuxStreams_; }
  bool setMaxAuxStreams(std::int32_t value) noexcept {
    return keepHint("MaxAuxStreams", hintMaxAuxStreams_, value);
  }
  std::int32_t getMaxNbTactics() const noexcept { return hintMaxNbTactics_; }
  bool setMaxNbTactics(std::int32_t value) noexcept {
    return keepHint("MaxNbTactics", hintMaxNbTactics_, value);
  }
  std::int32_t getMinTimingIterations() const noexcept { return hintMinTimingIterations_; }
  bool setMinTimingIterations(std::int32_t value) noexcept {
    return keepHint("MinTimingIterations", hintMinTimingIterations_, value);
  }
  cudaStream_t getProfileStream() const noexcept { return hintProfileStream_; }
  bool setProfileStream(cudaStream_t value) noexcept {
    return keepHint("ProfileStream", hintProfileStream_, value);
  }
  std::uint32_t getQuantizationFlags() const noexcept { return hintQuantizationFlags_; }
  bool setQuantizationFlags(std::uint32_t value) noexcept {
    return keepHint("QuantizationFlags", hintQuantizationFlags_, value);
  }
  char const* getRemoteAutoTuningConfig() const noexcept { return hintRemoteAutoTuningConfig_.c_str(); }
  bool setRemoteAutoTuningConfig(char const* value) noexcept {
    return keepHint("RemoteAutoTuningConfig", hintRemoteAutoTuningConfig_,
                    Text(value == nullptr ? "" : value));
  }
  std::uint32_t getTacticSources() const noexcept { return hintTacticSources_; }
  bool setTacticSources(std::uint32_t value) noexcept {
    return keepHint("TacticSources", hintTacticSources_, value);
  }
  TilingOptimizationLevel getTilingOptimizationLevel() const noexcept { return hintTilingOptimizationLevel_; }
  bool setTilingOptimizationLevel(TilingOptimizationLevel value) noexcept {
    return keepHint("TilingOptimizationLevel", hintTilingOptimizationLevel_, value);
  }

 private:
  std::int32_t hintAvgTimingIterations_{1};
  Text hintBuildRoute_{};
  std::int32_t hintDLACore_{-1};
  HardwareCompatibilityLevel hintHardwareCompatibilityLevel_{HardwareCompatibilityLevel::kNONE};
  std::int64_t hintL2LimitForTiling_{-1};
  std::int32_t hintMaxAuxStreams_{-1};
  std::int32_t hintMaxNbTactics_{-1};
  std::int32_t hintMinTimingIterations_{1};
  cudaStream_t hintProfileStream_{nullptr};
  std::uint32_t hintQuantizationFlags_{0};
  Text hintRemoteAutoTuningConfig_{};
  std::uint32_t hintTacticSources_{0};
  TilingOptimizationLevel hintTilingOptimizationLevel_{TilingOptimizationLevel::kNONE};
};

class ContextHints : public Object {
 public:
  using Object::Object;
  ProfilingVerbosity getNvtxVerbosity() const noexcept { return hintNvtxVerbosity_; }
  bool setNvtxVerbosity(ProfilingVerbosity value) noexcept {
    return keepHint("NvtxVerbosity", hintNvtxVerbosity_, value);
  }
  std::size_t getPersistentCacheLimit() const noexcept { return hintPersistentCacheLimit_; }
  bool setPersistentCacheLimit(std::size_t value) noexcept {
    return keepHint("PersistentCacheLimit", hintPersistentCacheLimit_, value);
  }
  IGpuAllocator* getTemporaryStorageAllocator() const noexcept { return hintTemporaryStorageAllocator_; }
  bool setTemporaryStorageAllocator(IGpuAllocator* value) noexcept {
    return keepHint("TemporaryStorageAllocator", hintTemporaryStorageAllocator_, value);
  }

 private:
  ProfilingVerbosity hintNvtxVerbosity_{ProfilingVerbosity::kLAYER_NAMES_ONLY};
  std::size_t hintPersistentCacheLimit_{0};
  IGpuAllocator* hintTemporaryStorageAllocator_{nullptr};
};

class ProfileHints : public Object {
 public:
  using Object::Object;
  float getExtraMemoryTarget() const noexcept { return hintExtraMemoryTarget_; }
  bool setExtraMemoryTarget(float value) noexcept {
    return keepHint("ExtraMemoryTarget", hintExtraMemoryTarget_, value);
  }

 private:
  float hintExtraMemoryTarget_{1.0};
};

class RefitterHints : public Object {
 public:
  using Object::Object;
  std::int32_t getMaxThreads() const noexcept { return hintMaxThreads_; }
  bool setMaxThreads(std::int32_t value) noexcept { return keepHint("MaxThreads", hintMaxThreads_, value); }
  bool getWeightsValidation() const noexcept { return hintWeightsValidation_; }
  bool setWeightsValidation(bool value) noexcept {
    return keepHint("WeightsValidation", hintWeightsValidation_, value);
  }

 private:
  std::int32_t hintMaxThreads_{1};
  bool hintWeightsValidation_{true};
};

class RuntimeHints : public Object {
 public:
  using Object::Object;
  std::int32_t getMaxThreads() const noexcept { return hintMaxThreads_; }
  bool setMaxThreads(std::int32_t value) noexcept { return keepHint("MaxThreads", hintMaxThreads_, value); }
  std::int32_t getDLACore() const noexcept { return hintDLACore_; }
  bool setDLACore(std::int32_t value) noexcept { return keepHint("DLACore", hintDLACore_, value); }
  bool getEngineHostCodeAllowed() const noexcept { return hintEngineHostCodeAllowed_; }
  bool setEngineHostCodeAllowed(bool value) noexcept {
    return keepHint("EngineHostCodeAllowed", hintEngineHostCodeAllowed_, value);
  }
  std::uint32_t getTempfileControlFlags() const noexcept { return hintTempfileControlFlags_; }
  bool setTempfileControlFlags(std::uint32_t value) noexcept {
    return keepHint("TempfileControlFlags", hintTempfileControlFlags_, value);
  }
  char const* getTemporaryDirectory() const noexcept { return hintTemporaryDirectory_.c_str(); }
  bool setTemporaryDirectory(char const* value) noexcept {
    return keepHint("TemporaryDirectory", hintTemporaryDirectory_, Text(value == nullptr ? "" : value));
  }

 private:
  std::int32_t hintMaxThreads_{1};
  std::int32_t hintDLACore_{-1};
  bool hintEngineHostCodeAllowed_{false};
  std::uint32_t hintTempfileControlFlags_{3};
  Text hintTemporaryDirectory_{};
};

}  // namespace facade

}  // namespace nvinfer1
