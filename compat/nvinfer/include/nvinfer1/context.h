#pragma once

#include <map>

#include "nvinfer1/engine.h"
#include "nvinfer1/hints.h"

namespace nvinfer1 {

class IExecutionContext : public facade::ContextHints {
 public:
  explicit IExecutionContext(ICudaEngine const& engine, IRuntimeConfig* config = nullptr)
      : ContextHints(&engine),
        config_(config),
        original_(&engine),
        originalLifetime_(engine.lifetime()),
        engine_(this, engine.core()),
        context_(engine.core()) {
    context_.bindings_repeat = NV_TENSORRT_MAJOR < 10;
  }

  // An engine that was freed first lives on in its contexts.
  ICudaEngine const& getEngine() const noexcept { return originalLifetime_.expired() ? engine_ : *original_; }

  // ---- Running

  bool enqueueV3(cudaStream_t stream) noexcept {
    return succeeds([&] { context_.enqueue(stream, inputConsumed_); });
  }
  bool enqueue(std::int32_t batchSize, void* const* bindings, cudaStream_t stream,
               cudaEvent_t* inputConsumed) noexcept {
    return succeeds([&] {
      context_.set_bindings(bindings, batchSize);
      context_.enqueue(stream, inputConsumed == nullptr ? nullptr : *inputConsumed);
    });
  }
  bool enqueueV2(void* const* bindings, cudaStream_t stream, cudaEvent_t* inputConsumed) noexcept {
    return enqueue(1, bindings, stream, inputConsumed);
  }
  bool execute(std::int32_t batchSize, void* const* bindings) noexcept {
    return succeeds([&] {
      context_.set_bindings(bindings, batchSize);
      context_.execute();
    });
  }
  bool executeV2(void* const* bindings) noexcept { return execute(1, bindings); }

  // ---- Shapes

  bool setInputShape(char const* name, Dims const& dims) noexcept {
    return succeeds([&] { context_.set_input_shape(engine_.port(name), facade::toShape(dims)); });
  }
  Dims getTensorShape(char const* name) const noexcept {
    return attempt(facade::invalidDims(), [&] { return facade::toDims(context_.shape(engine_.port(name))); });
  }
  Dims getTensorStrides(char const* name) const noexcept {
    return attempt(facade::invalidDims(), [&] {
      facade::core::Port const& port = engine_.port(name);
      return facade::toDims(facade::core::strides_in_format(port, context_.shape(port)));
    });
  }
  std::int64_t getMaxOutputSize(char const* name) const noexcept {
    return attempt<std::int64_t>(-1, [&] { return context_.max_output_size(engine_.port(name)); });
  }
  std::int32_t inferShapes(std::int32_t nbMaxNames, char const** tensorNames) noexcept {
    return attempt(-1, [&] {
      auto const missing = context_.unspecified_inputs();
      auto const count = static_cast<std::int32_t>(missing.size());
      for (std::int32_t i = 0; i < std::min(count, nbMaxNames); ++i)
        tensorNames[i] = missing[i]->name.c_str();
      return count;
    });
  }
  bool allInputDimensionsSpecified() const noexcept { return context_.has_input_shapes(); }
  bool allInputShapesSpecified() const noexcept {
    return attempt(false,
                   [&] { return !context_.has_input_shapes() || context_.unspecified_inputs().empty(); });
  }

  bool setBindingDimensions(std::int32_t index, Dims const& dims) noexcept {
    return setInputShape(engine_.nameOf(index), dims);
  }
  Dims getBindingDimensions(std::int32_t index) const noexcept {
    return getTensorShape(engine_.nameOf(index));
  }
  Dims getStrides(std::int32_t index) const noexcept { return getTensorStrides(engine_.nameOf(index)); }
  bool setInputShapeBinding(std::int32_t index, std::int32_t const* data) noexcept {
    return succeeds([&] {
      facade::core::Port const& input = engine_.core()->binding(index);
      facade::core::Shape const shape = context_.shape(input);
      std::vector<std::int32_t>& values = shapeValues_[&input];
      values.assign(data, data + (shape.empty() ? 1 : std::max<std::int64_t>(shape[0], 0)));
      context_.set_address(input, values.data());
    });
  }
  bool getShapeBinding(std::int32_t index, std::int32_t* data) const noexcept {
    return succeeds([&] {
      std::vector<std::int32_t> const& values = shapeValues_.at(&engine_.core()->binding(index));
      std::copy(values.begin(), values.end(), data);
    });
  }

  // ---- Addresses

  bool setTensorAddress(char const* name, void* data) noexcept { return setInputTensorAddress(name, data); }
  bool setOutputTensorAddress(char const* name, void* data) noexcept {
    return setInputTensorAddress(name, data);
  }
  bool setInputTensorAddress(char const* name, void const* data) noexcept {
    return succeeds([&] { context_.set_address(engine_.port(name), data); });
  }
  void const* getTensorAddress(char const* name) const noexcept { return getOutputTensorAddress(name); }
  void* getOutputTensorAddress(char const* name) const noexcept {
    return orNull([&] { return context_.address(engine_.port(name)); });
  }

  bool setOutputAllocator(char const* name, IOutputAllocator* allocator) noexcept {
    return succeeds([&] {
      facade::core::Port const& output = engine_.port(name);
      char const* const lasting = output.name.c_str();
      facade::core::OutputAllocator adapted;
      adapted.allocate = [=](void* current, std::size_t bytes, void* stream) {
        return allocator->reallocateOutputAsync(lasting, current, bytes, 256,
                                                static_cast<cudaStream_t>(stream));
      };
      adapted.notify_shape = [=](facade::core::Shape const& shape) {
        allocator->notifyShape(lasting, facade::toDims(shape));
      };
      context_.set_output_allocator(output, allocator == nullptr ? facade::core::OutputAllocator() : adapted);
      allocators_[&output] = allocator;
    });
  }
  IOutputAllocator* getOutputAllocator(char const* name) const noexcept {
    return orNull([&] { return allocators_[&engine_.port(name)]; });
  }

  void setDeviceMemory(void* memory) noexcept { setDeviceMemoryV2(memory, engine_.getDeviceMemorySizeV2()); }
  void setDeviceMemoryV2(void* memory, std::int64_t size) noexcept {
    succeeds([&] {
      context_.set_device_memory(memory, static_cast<std::size_t>(std::max<std::int64_t>(size, 0)));
    });
  }
  std::size_t updateDeviceMemorySizeForShapes() noexcept {
    return attempt<std::size_t>(0, [&] { return context_.device_memory_size(); });
  }

  // ---- Settings

  bool setOptimizationProfile(std::int32_t profile) noexcept {
    return succeeds([&] { context_.set_profile(profile); });
  }
  bool setOptimizationProfileAsync(std::int32_t profile, cudaStream_t /*stream*/) noexcept {
    return setOptimizationProfile(profile);
  }
  std::int32_t getOptimizationProfile() const noexcept { return context_.profile(); }

  void setProfiler(IProfiler* profiler) noexcept {
    profiler_ = profiler;
    context_.profiler = nullptr;
    if (profiler == nullptr) return;
    context_.profiler = [this](facade::Text const& layer, float ms) {
      emitsProfile_ ? profiler_->reportLayerTime(layer.c_str(), ms) : unreported_.push_back({layer, ms});
    };
  }
  IProfiler* getProfiler() const noexcept { return profiler_; }
  void setEnqueueEmitsProfile(bool emits) noexcept { emitsProfile_ = emits; }
  bool getEnqueueEmitsProfile() const noexcept { return emitsProfile_; }
  bool reportToProfiler() const noexcept {
    if (profiler_ == nullptr) return false;
    for (auto const& time : unreported_) profiler_->reportLayerTime(time.first.c_str(), time.second);
    unreported_.clear();
    return true;
  }

  bool setInputConsumedEvent(cudaEvent_t event) noexcept {
    inputConsumed_ = event;
    return true;
  }
  cudaEvent_t getInputConsumedEvent() const noexcept { return inputConsumed_; }
  void setName(char const* name) noexcept { name_ = name == nullptr ? "" : name; }
  char const* getName() const noexcept { return name_.c_str(); }

  IRuntimeConfig* getRuntimeConfig() const noexcept { return config_; }
  void setAuxStreams(cudaStream_t* /*streams*/, std::int32_t count) noexcept {
    if (count > 0) warnOfNoEffect("setAuxStreams");
  }
  bool setCommunicator(void* /*communicator*/) noexcept {
    return lacks("networks that span several devices");
  }

  // ---- Debugging

  void setDebugSync(bool sync) noexcept { keepHint("DebugSync", debugSync_, sync); }
  bool getDebugSync() const noexcept { return debugSync_; }
  bool setDebugListener(IDebugListener* listener) noexcept {
    listener_ = listener;
    context_.debug_listener = nullptr;
    if (listener == nullptr) return true;
    context_.debug_listener = [listener](facade::Text const& name, void const* data, DataType type,
                                         facade::core::Shape const& shape, void* stream) {
      listener->processDebugTensor(data, TensorLocation::kDEVICE, type, facade::toDims(shape), name.c_str(),
                                   static_cast<cudaStream_t>(stream));
    };
    return true;
  }
  IDebugListener* getDebugListener() noexcept { return listener_; }
  bool setTensorDebugState(char const* name, bool state) noexcept {
    return succeeds([&] { context_.debug_state(facade::text(name)) = state; });
  }
  bool getDebugState(char const* name) const noexcept {
    return attempt(false, [&] { return context_.debug_state(facade::text(name)); });
  }
  bool setAllTensorsDebugState(bool state) noexcept {
    for (auto const& tensor : engine_.core()->debug_tensors) context_.debug_state(tensor.first) = state;
    return true;
  }
  bool setUnfusedTensorsDebugState(bool state) noexcept {
    return !state || lacks("debugging unfused tensors; mark each one");
  }
  bool getUnfusedTensorsDebugState() const noexcept { return false; }

 private:
  IRuntimeConfig* config_;
  ICudaEngine const* original_;
  std::weak_ptr<void> originalLifetime_;
  ICudaEngine engine_;
  mutable facade::core::RunContext context_;
  mutable std::map<facade::core::Port const*, IOutputAllocator*> allocators_;
  std::map<facade::core::Port const*, std::vector<std::int32_t>> shapeValues_;
  IProfiler* profiler_ = nullptr;
  IDebugListener* listener_ = nullptr;
  bool debugSync_ = false;
  bool emitsProfile_ = true;
  mutable std::vector<std::pair<facade::Text, float>> unreported_;
  cudaEvent_t inputConsumed_ = nullptr;
  facade::Text name_;
};

inline IExecutionContext* ICudaEngine::createExecutionContext(
    ExecutionContextAllocationStrategy /*strategy*/) noexcept {
  return orNull([&] { return new IExecutionContext(*this); });
}

inline IExecutionContext* ICudaEngine::createExecutionContext(IRuntimeConfig* config) noexcept {
  return orNull([&] { return new IExecutionContext(*this, config); });
}

}  // namespace nvinfer1
