#pragma once

#include "nvinfer1/context.h"
#include "nvinfer1/plugin_registry.h"

namespace nvinfer1 {

class IRuntime : public facade::RuntimeHints {
 public:
  explicit IRuntime(ILogger& logger) : RuntimeHints(logger) { facade::core::plugin_logger() = &logger; }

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
  IRuntime* loadRuntime(char const* /*path*/) noexcept {
    lacks("TensorRT's lean runtime; its own runtime loads every engine of Ingot's");
    return nullptr;
  }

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
