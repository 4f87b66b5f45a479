#pragma once

#include "nvinfer1/context.h"
#include "nvinfer1/plugin_registry.h"

namespace nvinfer1 {

class IRuntime : public facade::Object {
 public:
  explicit IRuntime(ILogger& logger) : Object(logger) { facade::core::plugin_logger() = &logger; }

  ICudaEngine* deserializeCudaEngine(void const* blob, std::size_t size,
                                     IPluginFactory* /*factory*/ = nullptr) noexcept {
    return orNull([&] {
      return new ICudaEngine(this, facade::core::LoadedEngine::deserialize(blob, size, log(), allocator_));
    });
  }
  ICudaEngine* deserializeCudaEngine(IStreamReader& reader) noexcept {
    return deserializeFrom([&](void* to, std::int64_t bytes) { return reader.read(to, bytes); });
  }
  ICudaEngine* deserializeCudaEngine(IStreamReaderV2& reader) noexcept {
    return deserializeFrom([&](void* to, std::int64_t bytes) { return reader.read(to, bytes, nullptr); });
  }

  void setGpuAllocator(IGpuAllocator* allocator) noexcept {
    succeeds([&] { allocator_ = facade::useAllocator(allocator); });
  }
  IPluginRegistry& getPluginRegistry() noexcept { return *nvinfer1::getPluginRegistry(); }

  std::int32_t getNbDLACores() const noexcept { return 0; }
  std::int32_t getDLACore() const noexcept { return -1; }
  void setDLACore(std::int32_t core) noexcept {
    if (core >= 0) log()(facade::core::kWarning, "Ingot has no DLA back end, so engines run on the GPU");
  }

  // These have no meaning here.
  bool setMaxThreads(std::int32_t /*count*/) noexcept { return true; }
  std::int32_t getMaxThreads() const noexcept { return 1; }
  void setEngineHostCodeAllowed(bool /*allowed*/) noexcept {}
  bool getEngineHostCodeAllowed() const noexcept { return false; }
  void setTemporaryDirectory(char const* /*path*/) noexcept {}
  void setTempfileControlFlags(TempfileControlFlags /*flags*/) noexcept {}

 private:
  template <class Read>
  ICudaEngine* deserializeFrom(Read const& read) noexcept {
    return orNull([&] {
      std::vector<char> whole;
      std::vector<char> piece(1 << 20);
      for (std::int64_t count = 0; (count = read(piece.data(), static_cast<std::int64_t>(piece.size()))) > 0;)
        whole.insert(whole.end(), piece.begin(), piece.begin() + count);
      return deserializeCudaEngine(whole.data(), whole.size());
    });
  }

  std::shared_ptr<void> allocator_;
};

inline IRuntime* createInferRuntime(ILogger& logger) noexcept { return new IRuntime(logger); }

}  // namespace nvinfer1
