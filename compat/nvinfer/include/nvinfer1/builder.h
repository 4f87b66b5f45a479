#pragma once

#include "nvinfer1/config.h"
#include "nvinfer1/context.h"
#include "nvinfer1/network.h"

namespace nvinfer1 {

class IBuilder : public facade::BuilderHints {
 public:
  explicit IBuilder(ILogger& logger) : BuilderHints(logger), ownConfig_(this) {
    facade::core::plugin_logger() = &logger;
  }

  INetworkDefinition* createNetworkV2(NetworkDefinitionCreationFlags flags) noexcept {
    return new INetworkDefinition(*this, this,
                                  std::make_shared<facade::core::Definition>(NV_TENSORRT_MAJOR, flags));
  }
  IBuilderConfig* createBuilderConfig() noexcept { return new IBuilderConfig(this); }
  IOptimizationProfile* createOptimizationProfile() noexcept {
    profiles_.emplace_back(new IOptimizationProfile(this));
    return profiles_.back().get();
  }

  IHostMemory* buildSerializedNetwork(INetworkDefinition& network, IBuilderConfig& config) noexcept {
    return orNull([&] { return new IHostMemory(build(network, config)->serialize()); });
  }
  bool buildSerializedNetworkToStream(INetworkDefinition& network, IBuilderConfig& config,
                                      IStreamWriter& writer) noexcept {
    return succeeds([&] {
      facade::core::Blob const blob = build(network, config)->serialize();
      auto const size = static_cast<std::int64_t>(blob.size);
      if (writer.write(blob.data, size) != size)
        facade::core::fail("the stream writer did not take the whole engine");
    });
  }
  ICudaEngine* buildEngineWithConfig(INetworkDefinition& network, IBuilderConfig& config) noexcept {
    return orNull([&] { return new ICudaEngine(this, build(network, config)); });
  }
  bool isNetworkSupported(INetworkDefinition const& network,
                          IBuilderConfig const& /*config*/) const noexcept {
    return succeeds([&] {
      for (auto const* output : network.core()->outputs) network.core()->shape_of(*output);
    });
  }

  // Either flag is always safe to set: where a type gains nothing, Ingot computes in a wider one.
  bool platformHasFastFp16() const noexcept { return true; }
  bool platformHasFastInt8() const noexcept { return true; }
  bool platformHasTf32() const noexcept { return true; }
  std::int32_t getNbDLACores() const noexcept { return 0; }
  std::int32_t getMaxDLABatchSize() const noexcept { return 0; }
  void reset() noexcept {
    maxBatchSize_ = 1;
    allocator_.reset();
    ownConfig_.reset();
  }

  void setMaxBatchSize(std::int32_t batchSize) noexcept { maxBatchSize_ = batchSize; }
  std::int32_t getMaxBatchSize() const noexcept { return maxBatchSize_; }
  void setGpuAllocator(IGpuAllocator* allocator) noexcept {
    succeeds([&] { allocator_ = facade::useAllocator(allocator); });
  }
  IPluginRegistry& getPluginRegistry() noexcept { return *nvinfer1::getPluginRegistry(); }

  // ---- Generation 7 also had the settings in the builder.

  INetworkDefinition* createNetwork() noexcept { return createNetworkV2(0); }
  ICudaEngine* buildCudaEngine(INetworkDefinition& network) noexcept {
    return buildEngineWithConfig(network, ownConfig_);
  }
  void setMaxWorkspaceSize(std::size_t bytes) noexcept { ownConfig_.setMaxWorkspaceSize(bytes); }
  std::size_t getMaxWorkspaceSize() const noexcept { return ownConfig_.getMaxWorkspaceSize(); }
  void setFp16Mode(bool mode) noexcept { setMode(BuilderFlag::kFP16, mode); }
  bool getFp16Mode() const noexcept { return ownConfig_.getFlag(BuilderFlag::kFP16); }
  void setHalf2Mode(bool mode) noexcept { setFp16Mode(mode); }
  bool getHalf2Mode() const noexcept { return getFp16Mode(); }
  void setInt8Mode(bool mode) noexcept { setMode(BuilderFlag::kINT8, mode); }
  bool getInt8Mode() const noexcept { return ownConfig_.getFlag(BuilderFlag::kINT8); }
  void setInt8Calibrator(IInt8Calibrator* calibrator) noexcept { ownConfig_.setInt8Calibrator(calibrator); }
  void setRefittable(bool mode) noexcept { setMode(BuilderFlag::kREFIT, mode); }
  void setStrictTypeConstraints(bool mode) noexcept { setMode(BuilderFlag::kSTRICT_TYPES, mode); }
  void setDebugSync(bool mode) noexcept { setMode(BuilderFlag::kDEBUG, mode); }
  void allowGPUFallback(bool mode) noexcept { setMode(BuilderFlag::kGPU_FALLBACK, mode); }
  void setDefaultDeviceType(DeviceType type) noexcept { ownConfig_.setDefaultDeviceType(type); }
  void setDLACore(std::int32_t core) noexcept { ownConfig_.setDLACore(core); }
  void setMinFindIterations(std::int32_t count) noexcept { ownConfig_.setMinTimingIterations(count); }
  void setAverageFindIterations(std::int32_t count) noexcept { ownConfig_.setAvgTimingIterations(count); }

 private:
  void setMode(BuilderFlag flag, bool mode) noexcept {
    mode ? ownConfig_.setFlag(flag) : ownConfig_.clearFlag(flag);
  }

  std::shared_ptr<facade::core::LoadedEngine> build(INetworkDefinition& network,
                                                    IBuilderConfig const& config) {
    facade::core::BuildSettings settings = config.core();
    settings.max_batch_size = maxBatchSize_;
    settings.allocator = allocator_;
    return facade::core::build_engine(*network.core(), settings, log());
  }

  IBuilderConfig ownConfig_;
  std::vector<std::unique_ptr<IOptimizationProfile>> profiles_;
  std::int32_t maxBatchSize_ = 1;
  std::shared_ptr<void> allocator_;
};

inline IBuilder* createInferBuilder(ILogger& logger) noexcept { return new IBuilder(logger); }

}  // namespace nvinfer1
