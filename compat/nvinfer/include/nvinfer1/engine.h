// ICudaEngine and its inspector.
#pragma once

#include "nvinfer1/object.h"

namespace nvinfer1 {

class IExecutionContext;

class IEngineInspector : public facade::Object {
 public:
  IEngineInspector(Object const* maker, std::shared_ptr<facade::core::LoadedEngine> engine)
      : Object(maker), engine_(std::move(engine)) {}

  bool setExecutionContext(IExecutionContext const* context) noexcept {
    context_ = context;
    return true;
  }
  IExecutionContext const* getExecutionContext() const noexcept { return context_; }
  char const* getLayerInformation(std::int32_t index, LayerInformationFormat format) const noexcept {
    return orNull([&] { return (text_ = engine_->describe_layer(index, format)).c_str(); });
  }
  char const* getEngineInformation(LayerInformationFormat format) const noexcept {
    return orNull([&] { return (text_ = engine_->describe(format)).c_str(); });
  }

 private:
  std::shared_ptr<facade::core::LoadedEngine> engine_;
  IExecutionContext const* context_ = nullptr;
  mutable std::string text_;
};

class ICudaEngine : public facade::Object {
 public:
  ICudaEngine(Object const* maker, std::shared_ptr<facade::core::LoadedEngine> engine)
      : Object(maker), engine_(std::move(engine)) {}

  // Every strategy is the same: a context has no memory of its own. This one is in context.h.
  IExecutionContext* createExecutionContext(
      ExecutionContextAllocationStrategy strategy = ExecutionContextAllocationStrategy::kSTATIC) noexcept;
  IExecutionContext* createExecutionContextWithoutDeviceMemory() noexcept { return createExecutionContext(); }
  IEngineInspector* createEngineInspector() const noexcept { return new IEngineInspector(this, engine_); }
  IHostMemory* serialize() const noexcept {
    return orNull([&] { return new IHostMemory(engine_->serialize()); });
  }

  char const* getName() const noexcept { return engine_->name.c_str(); }
  std::int32_t getNbLayers() const noexcept { return engine_->layer_count(); }
  std::int32_t getNbOptimizationProfiles() const noexcept { return engine_->profile_count; }
  std::int32_t getMaxBatchSize() const noexcept { return engine_->max_batch_size; }
  bool hasImplicitBatchDimension() const noexcept { return engine_->has_implicit_batch; }
  bool isRefittable() const noexcept { return engine_->is_refittable; }
  std::int32_t getNbAuxStreams() const noexcept { return 0; }
  TacticSources getTacticSources() const noexcept { return 0; }
  EngineCapability getEngineCapability() const noexcept { return EngineCapability::kSTANDARD; }
  HardwareCompatibilityLevel getHardwareCompatibilityLevel() const noexcept {
    return HardwareCompatibilityLevel::kNONE;
  }
  ProfilingVerbosity getProfilingVerbosity() const noexcept {
    return engine_->is_detailed ? ProfilingVerbosity::kDETAILED : ProfilingVerbosity::kLAYER_NAMES_ONLY;
  }

  // ---- Memory

  std::size_t getDeviceMemorySize() const noexcept { return engine_->device_memory_size(); }
  std::size_t getDeviceMemorySizeForProfile(std::int32_t /*profile*/) const noexcept {
    return getDeviceMemorySize();
  }
  std::int64_t getDeviceMemorySizeV2() const noexcept {
    return static_cast<std::int64_t>(getDeviceMemorySize());
  }
  std::int64_t getDeviceMemorySizeForProfileV2(std::int32_t /*profile*/) const noexcept {
    return getDeviceMemorySizeV2();
  }
  std::size_t getWorkspaceSize() const noexcept { return getDeviceMemorySize(); }
  std::int64_t getStreamableWeightsSize() const noexcept { return engine_->streamable_weights_size(); }
  std::int64_t getWeightStreamingAutomaticBudget() const noexcept { return getStreamableWeightsSize(); }
  std::int64_t getWeightStreamingScratchMemorySize() const noexcept { return 0; }
  std::int64_t getWeightStreamingBudgetV2() const noexcept { return engine_->weight_budget(); }
  bool setWeightStreamingBudgetV2(std::int64_t bytes) noexcept {
    return succeeds([&] { engine_->set_weight_budget(bytes); });
  }

  // ---- Tensors by name

  std::int32_t getNbIOTensors() const noexcept { return static_cast<std::int32_t>(engine_->ports.size()); }
  char const* getIOTensorName(std::int32_t index) const noexcept {
    return index >= 0 && index < getNbIOTensors() ? getBindingName(index) : nullptr;
  }
  TensorIOMode getTensorIOMode(char const* name) const noexcept {
    int const index = name == nullptr ? -1 : engine_->find(name);
    if (index < 0) return TensorIOMode::kNONE;
    return engine_->ports[index].is_input ? TensorIOMode::kINPUT : TensorIOMode::kOUTPUT;
  }
  Dims getTensorShape(char const* name) const noexcept {
    return attempt(facade::invalidDims(), [&] { return facade::toDims(port(name).shape); });
  }
  DataType getTensorDataType(char const* name) const noexcept {
    return attempt(DataType::kFLOAT, [&] { return port(name).type; });
  }
  bool isShapeInferenceIO(char const* name) const noexcept {
    return attempt(false, [&] { return !port(name).shape_values.empty(); });
  }
  TensorLocation getTensorLocation(char const* name) const noexcept {
    return isShapeInferenceIO(name) ? TensorLocation::kHOST : TensorLocation::kDEVICE;
  }
  Dims getProfileShape(char const* name, std::int32_t profile, OptProfileSelector selector) const noexcept {
    return attempt(facade::invalidDims(),
                   [&] { return facade::toDims(engine_->profile_shape(port(name), profile, selector)); });
  }
  std::int64_t const* getProfileTensorValuesV2(char const* name, std::int32_t profile,
                                               OptProfileSelector selector) const noexcept {
    return orNull([&] { return engine_->profile_values(port(name), profile, selector).data(); });
  }
  // Every tensor is dense and row-major.
  TensorFormat getTensorFormat(char const*, std::int32_t = 0) const noexcept { return TensorFormat::kLINEAR; }
  char const* getTensorFormatDesc(char const*, std::int32_t = 0) const noexcept {
    return "Row major linear format";
  }
  std::int32_t getTensorVectorizedDim(char const*, std::int32_t = 0) const noexcept { return -1; }
  std::int32_t getTensorComponentsPerElement(char const*, std::int32_t = 0) const noexcept { return 1; }
  std::int32_t getTensorBytesPerComponent(char const* name, std::int32_t = 0) const noexcept {
    return facade::core::element_size(getTensorDataType(name));
  }

  // ---- Tensors by binding index

  std::int32_t getNbBindings() const noexcept { return engine_->binding_count(); }
  std::int32_t getBindingIndex(char const* name) const noexcept {
    return name == nullptr ? -1 : engine_->find_binding(name);
  }
  char const* getBindingName(std::int32_t index) const noexcept {
    return orNull([&] { return engine_->binding_name(index).c_str(); });
  }
  bool bindingIsInput(std::int32_t index) const noexcept {
    return getTensorIOMode(nameOf(index)) == TensorIOMode::kINPUT;
  }
  Dims getBindingDimensions(std::int32_t index) const noexcept { return getTensorShape(nameOf(index)); }
  DataType getBindingDataType(std::int32_t index) const noexcept { return getTensorDataType(nameOf(index)); }
  bool isShapeBinding(std::int32_t index) const noexcept { return isShapeInferenceIO(nameOf(index)); }
  bool isExecutionBinding(std::int32_t index) const noexcept { return !isShapeBinding(index); }
  TensorLocation getLocation(std::int32_t index) const noexcept { return getTensorLocation(nameOf(index)); }
  Dims getProfileDimensions(std::int32_t index, std::int32_t profile,
                            OptProfileSelector selector) const noexcept {
    return getProfileShape(nameOf(index), profile, selector);
  }
  TensorFormat getBindingFormat(std::int32_t) const noexcept { return TensorFormat::kLINEAR; }
  char const* getBindingFormatDesc(std::int32_t index) const noexcept {
    return getTensorFormatDesc(nameOf(index));
  }
  std::int32_t getBindingVectorizedDim(std::int32_t) const noexcept { return -1; }
  std::int32_t getBindingComponentsPerElement(std::int32_t) const noexcept { return 1; }
  std::int32_t getBindingBytesPerComponent(std::int32_t index) const noexcept {
    return getTensorBytesPerComponent(nameOf(index));
  }

  // ---- Not TensorRT's

  std::shared_ptr<facade::core::LoadedEngine> const& core() const noexcept { return engine_; }
  facade::core::Port const& port(char const* name) const { return engine_->port(facade::text(name)); }
  char const* nameOf(std::int32_t binding) const noexcept {
    return orNull([&] { return engine_->binding(binding).name.c_str(); });
  }

 private:
  std::shared_ptr<facade::core::LoadedEngine> engine_;
};

}  // namespace nvinfer1
