// ICudaEngine and its inspector.
#pragma once

#include "nvinfer1/object.h"

namespace nvinfer1 {

class IExecutionContext;

// Every strategy is the same: a context has no memory of its own.
class IRuntimeConfig {
 public:
  virtual ~IRuntimeConfig() = default;
  void setExecutionContextAllocationStrategy(ExecutionContextAllocationStrategy strategy) noexcept {
    strategy_ = strategy;
  }
  ExecutionContextAllocationStrategy getExecutionContextAllocationStrategy() const noexcept {
    return strategy_;
  }

 private:
  ExecutionContextAllocationStrategy strategy_ = ExecutionContextAllocationStrategy::kSTATIC;
};

class ISerializationConfig {
 public:
  virtual ~ISerializationConfig() = default;
  bool setFlags(SerializationFlags flags) noexcept {
    flags_ = flags;
    return true;
  }
  SerializationFlags getFlags() const noexcept { return flags_; }
  bool setFlag(SerializationFlag flag) noexcept { return setFlags(flags_ | facade::bitOf(flag)); }
  bool clearFlag(SerializationFlag flag) noexcept { return setFlags(flags_ & ~facade::bitOf(flag)); }
  bool getFlag(SerializationFlag flag) const noexcept { return (flags_ & facade::bitOf(flag)) != 0; }

 private:
  SerializationFlags flags_ = 0;
};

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
  mutable facade::Text text_;
};

class ICudaEngine : public facade::Object {
 public:
  ICudaEngine(Object const* maker, std::shared_ptr<facade::core::LoadedEngine> engine)
      : Object(maker), engine_(std::move(engine)) {}

  // These two are in context.h.
  IExecutionContext* createExecutionContext(IRuntimeConfig* config) noexcept;
  IExecutionContext* createExecutionContext(
      ExecutionContextAllocationStrategy strategy = ExecutionContextAllocationStrategy::kSTATIC) noexcept;
  IExecutionContext* createExecutionContextWithoutDeviceMemory() noexcept { return createExecutionContext(); }
  IEngineInspector* createEngineInspector() const noexcept { return new IEngineInspector(this, engine_); }
  IHostMemory* serialize() const noexcept {
    return orNull([&] { return new IHostMemory(engine_->serialize()); });
  }

  IRuntimeConfig* createRuntimeConfig() noexcept { return new IRuntimeConfig; }
  ISerializationConfig* createSerializationConfig() noexcept { return new ISerializationConfig; }
  IHostMemory* serializeWithConfig(ISerializationConfig& config) const noexcept {
    if (config.getFlag(SerializationFlag::kEXCLUDE_WEIGHTS)) warnOfNoEffect("the flag EXCLUDE_WEIGHTS");
    return serialize();
  }

  std::int64_t getEngineStat(EngineStat stat) const noexcept {
    return stat == EngineStat::kTOTAL_WEIGHTS_SIZE ? engine_->weights_size() : 0;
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
  // Here 0 is no streaming, and -1 the automatic budget.
  bool setWeightStreamingBudget(std::int64_t bytes) noexcept {
    return setWeightStreamingBudgetV2(bytes <= 0 ? getStreamableWeightsSize() : bytes);
  }
  std::int64_t getWeightStreamingBudget() const noexcept {
    return getWeightStreamingBudgetV2() == getStreamableWeightsSize() ? 0 : getWeightStreamingBudgetV2();
  }
  std::int64_t getMinimumWeightStreamingBudget() const noexcept {
    return std::min<std::int64_t>(getStreamableWeightsSize(), 1);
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
  std::int32_t const* getProfileTensorValues(char const* name, std::int32_t profile,
                                             OptProfileSelector selector) const noexcept {
    return orNull([&] { return narrowValues_.keep(engine_->profile_values(port(name), profile, selector)); });
  }
  bool isDebugTensor(char const* name) const noexcept {
    return name != nullptr && engine_->debug_tensors.count(name) != 0;
  }
  char const* getAliasedInputTensor(char const* name) const noexcept {
    return orNull([&] { return engine_->aliased_input(facade::text(name)); });
  }
  TensorFormat getTensorFormat(char const* name, std::int32_t = 0) const noexcept {
    return attempt(TensorFormat::kLINEAR, [&] { return port(name).format; });
  }
  char const* getTensorFormatDesc(char const* name, std::int32_t = 0) const noexcept {
    return orNull([&] { return port(name).format_text.c_str(); });
  }
  std::int32_t getTensorVectorizedDim(char const* name, std::int32_t = 0) const noexcept {
    return attempt(-1, [&] { return port(name).vectorized_axis; });
  }
  std::int32_t getTensorComponentsPerElement(char const* name, std::int32_t = 0) const noexcept {
    return attempt(-1, [&] { return port(name).vector_size; });
  }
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
  std::int32_t const* getProfileShapeValues(std::int32_t profile, std::int32_t index,
                                            OptProfileSelector selector) const noexcept {
    return getProfileTensorValues(nameOf(index), profile, selector);
  }
  TensorFormat getBindingFormat(std::int32_t index) const noexcept { return getTensorFormat(nameOf(index)); }
  char const* getBindingFormatDesc(std::int32_t index) const noexcept {
    return getTensorFormatDesc(nameOf(index));
  }
  std::int32_t getBindingVectorizedDim(std::int32_t index) const noexcept {
    return getTensorVectorizedDim(nameOf(index));
  }
  std::int32_t getBindingComponentsPerElement(std::int32_t index) const noexcept {
    return getTensorComponentsPerElement(nameOf(index));
  }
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
  mutable facade::NarrowValues narrowValues_;
};

}  // namespace nvinfer1
