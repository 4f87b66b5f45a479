// The interfaces of plugins and their creators.
#pragma once

#include "ingot/symbolic_size.h"
#include "nvinfer1/callbacks.h"

namespace nvinfer1 {

// clang-format off
enum class PluginVersion : std::uint8_t { kV2, kV2_EXT, kV2_IOEXT, kV2_DYNAMICEXT, kV2_DYNAMICEXT_PYTHON = 67 };
// clang-format on

class PluginField {
 public:
  PluginField(char const* name_ = nullptr, void const* data_ = nullptr,
              PluginFieldType type_ = PluginFieldType::kUNKNOWN, std::int32_t length_ = 0) noexcept
      : name(name_), data(data_), type(type_), length(length_) {}

  char const* name;
  void const* data;
  PluginFieldType type;
  std::int32_t length;
};

struct PluginFieldCollection {
  std::int32_t nbFields;
  PluginField const* fields;
};

struct PluginTensorDesc {
  Dims dims;
  DataType type;
  TensorFormat format;
  float scale;
};

struct DynamicPluginTensorDesc {
  PluginTensorDesc desc;
  Dims min;
  Dims max;
  Dims opt;
};

class IDimensionExpr {
 public:
  explicit IDimensionExpr(ingot::SymbolicSize size) : size_(std::move(size)) {}

  bool isConstant() const noexcept { return size_.is_constant(); }
  DimensionSize getConstantValue() const noexcept { return static_cast<DimensionSize>(size_.value()); }
  bool isSizeTensor() const noexcept {
    return !isConstant() && size_.expression()->operation == ingot::SymbolicSize::Operation::read;
  }
  ingot::SymbolicSize const& size() const noexcept { return size_; }

 private:
  ingot::SymbolicSize size_;
};

class IExprBuilder {
 public:
  IDimensionExpr const* constant(std::int64_t value) { return keep(value); }
  IDimensionExpr const* operation(DimensionOperation op, IDimensionExpr const& first,
                                  IDimensionExpr const& second) {
    using Operation = ingot::SymbolicSize::Operation;
    static Operation const kOperations[] = {Operation::add,  Operation::multiply,  Operation::max,
                                            Operation::min,  Operation::subtract,  Operation::equal,
                                            Operation::less, Operation::floor_div, Operation::ceil_div};
    return keep(ingot::SymbolicSize::apply(kOperations[static_cast<int>(op)], first.size(), second.size()));
  }
  IDimensionExpr const* declareSizeTensor(std::int32_t outputIndex, IDimensionExpr const& /*opt*/,
                                          IDimensionExpr const& upper) {
    return keep(ingot::SymbolicSize::read_from(outputIndex, upper.size()));
  }

  // Not TensorRT's.
  IDimensionExpr const* keep(ingot::SymbolicSize const& size) {
    expressions_.emplace_back(new IDimensionExpr(size));
    return expressions_.back().get();
  }

 private:
  std::vector<std::unique_ptr<IDimensionExpr>> expressions_;
};

class DimsExprs {
 public:
  std::int32_t nbDims;
  IDimensionExpr const* d[Dims::MAX_DIMS];
};

// ---- The second generation

#if NV_TENSORRT_MAJOR == 7
using PluginOutputs = void**;
#else
using PluginOutputs = void* const*;
#endif

class IPluginV2Ext;
class IPluginV2IOExt;
class IPluginV2DynamicExt;
namespace facade {
class BuiltInPlugin;
}

class IPluginV2 {
 public:
  virtual ~IPluginV2() = default;
  virtual std::int32_t getTensorRTVersion() const { return NV_TENSORRT_VERSION; }
  virtual char const* getPluginType() const = 0;
  virtual char const* getPluginVersion() const = 0;
  virtual std::int32_t getNbOutputs() const = 0;
  virtual Dims getOutputDimensions(std::int32_t index, Dims const* inputs, std::int32_t nbInputDims) = 0;
  virtual bool supportsFormat(DataType type, PluginFormat format) const = 0;
  virtual void configureWithFormat(Dims const* inputDims, std::int32_t nbInputs, Dims const* outputDims,
                                   std::int32_t nbOutputs, DataType type, PluginFormat format,
                                   std::int32_t maxBatchSize) = 0;
  virtual std::int32_t initialize() = 0;
  virtual void terminate() = 0;
  virtual std::size_t getWorkspaceSize(std::int32_t maxBatchSize) const = 0;
  virtual std::int32_t enqueue(std::int32_t batchSize, void const* const* inputs, PluginOutputs outputs,
                               void* workspace, cudaStream_t stream) = 0;
  virtual std::size_t getSerializationSize() const = 0;
  virtual void serialize(void* buffer) const = 0;
  virtual void destroy() = 0;
  virtual IPluginV2* clone() const = 0;
  virtual void setPluginNamespace(char const* pluginNamespace) = 0;
  virtual char const* getPluginNamespace() const = 0;

  // These are not TensorRT's. They stand for dynamic_cast, which a program may be compiled without.
  virtual IPluginV2Ext* ingotExt() noexcept { return nullptr; }
  virtual IPluginV2IOExt* ingotIOExt() noexcept { return nullptr; }
  virtual IPluginV2DynamicExt* ingotDynamicExt() noexcept { return nullptr; }
  virtual facade::BuiltInPlugin* ingotBuiltIn() noexcept { return nullptr; }
};

class IPluginV2Ext : public IPluginV2 {
 public:
  IPluginV2Ext* ingotExt() noexcept final { return this; }
  virtual DataType getOutputDataType(std::int32_t index, DataType const* inputTypes,
                                     std::int32_t nbInputs) const = 0;
  virtual bool isOutputBroadcastAcrossBatch(std::int32_t /*outputIndex*/, bool const* /*inputIsBroadcasted*/,
                                            std::int32_t /*nbInputs*/) const {
    return false;
  }
  virtual bool canBroadcastInputAcrossBatch(std::int32_t /*inputIndex*/) const { return false; }
  virtual void configurePlugin(Dims const* inputDims, std::int32_t nbInputs, Dims const* outputDims,
                               std::int32_t nbOutputs, DataType const* inputTypes,
                               DataType const* outputTypes, bool const* inputIsBroadcast,
                               bool const* outputIsBroadcast, PluginFormat floatFormat,
                               std::int32_t maxBatchSize) = 0;
  // A handle is null unless the plugin's own library links cuDNN or cuBLAS.
  virtual void attachToContext(cudnnContext* /*cudnn*/, cublasContext* /*cublas*/,
                               IGpuAllocator* /*allocator*/) {}
  virtual void detachFromContext() {}
  IPluginV2Ext* clone() const override = 0;

 protected:
  void configureWithFormat(Dims const*, std::int32_t, Dims const*, std::int32_t, DataType, PluginFormat,
                           std::int32_t) override {}
};

// The later kinds replace some functions of the earlier ones with others of the same name.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Woverloaded-virtual"

class IPluginV2IOExt : public IPluginV2Ext {
 public:
  IPluginV2IOExt* ingotIOExt() noexcept final { return this; }
  virtual void configurePlugin(PluginTensorDesc const* in, std::int32_t nbInput, PluginTensorDesc const* out,
                               std::int32_t nbOutput) = 0;
  virtual bool supportsFormatCombination(std::int32_t pos, PluginTensorDesc const* inOut,
                                         std::int32_t nbInputs, std::int32_t nbOutputs) const = 0;

 protected:
  void configurePlugin(Dims const*, std::int32_t, Dims const*, std::int32_t, DataType const*, DataType const*,
                       bool const*, bool const*, PluginFormat, std::int32_t) override {}
  bool supportsFormat(DataType, PluginFormat) const override { return false; }
};

class IPluginV2DynamicExt : public IPluginV2Ext {
 public:
  enum : std::int32_t { kFORMAT_COMBINATION_LIMIT = 100 };

  IPluginV2DynamicExt* ingotDynamicExt() noexcept final { return this; }
  IPluginV2DynamicExt* clone() const override = 0;
  virtual DimsExprs getOutputDimensions(std::int32_t outputIndex, DimsExprs const* inputs,
                                        std::int32_t nbInputs, IExprBuilder& exprBuilder) = 0;
  virtual bool supportsFormatCombination(std::int32_t pos, PluginTensorDesc const* inOut,
                                         std::int32_t nbInputs, std::int32_t nbOutputs) = 0;
  virtual void configurePlugin(DynamicPluginTensorDesc const* in, std::int32_t nbInputs,
                               DynamicPluginTensorDesc const* out, std::int32_t nbOutputs) = 0;
  virtual std::size_t getWorkspaceSize(PluginTensorDesc const* inputs, std::int32_t nbInputs,
                                       PluginTensorDesc const* outputs, std::int32_t nbOutputs) const = 0;
  virtual std::int32_t enqueue(PluginTensorDesc const* inputDesc, PluginTensorDesc const* outputDesc,
                               void const* const* inputs, void* const* outputs, void* workspace,
                               cudaStream_t stream) = 0;

 protected:
  Dims getOutputDimensions(std::int32_t, Dims const*, std::int32_t) override { return Dims{-1, {}}; }
  bool supportsFormat(DataType, PluginFormat) const override { return false; }
  void configurePlugin(Dims const*, std::int32_t, Dims const*, std::int32_t, DataType const*, DataType const*,
                       bool const*, bool const*, PluginFormat, std::int32_t) override {}
  std::size_t getWorkspaceSize(std::int32_t) const override { return 0; }
  std::int32_t enqueue(std::int32_t, void const* const*, PluginOutputs, void*, cudaStream_t) override {
    return 1;
  }
};

#pragma GCC diagnostic pop

// ---- The third generation

class IPluginCapability : public IVersionedInterface {};

class IPluginV3 : public IVersionedInterface {
 public:
  virtual IPluginCapability* getCapabilityInterface(PluginCapabilityType type) = 0;
  virtual IPluginV3* clone() = 0;
};

class IPluginResource : public IVersionedInterface {
 public:
  virtual std::int32_t release() = 0;
  virtual IPluginResource* clone() = 0;
};

class IPluginResourceContext {
 public:
  virtual ~IPluginResourceContext() = default;
  virtual IGpuAllocator* getGpuAllocator() const { return nullptr; }
  virtual IErrorRecorder* getErrorRecorder() const { return nullptr; }
};

class IPluginV3OneCore : public IPluginCapability {
 public:
  virtual char const* getPluginName() const = 0;
  virtual char const* getPluginVersion() const = 0;
  virtual char const* getPluginNamespace() const = 0;
};

class IPluginV3OneBuild : public IPluginCapability {
 public:
  enum : std::int32_t { kDEFAULT_FORMAT_COMBINATION_LIMIT = 100 };

  virtual std::int32_t configurePlugin(DynamicPluginTensorDesc const* in, std::int32_t nbInputs,
                                       DynamicPluginTensorDesc const* out, std::int32_t nbOutputs) = 0;
  virtual std::int32_t getOutputDataTypes(DataType* outputTypes, std::int32_t nbOutputs,
                                          DataType const* inputTypes, std::int32_t nbInputs) const = 0;
  virtual std::int32_t getOutputShapes(DimsExprs const* inputs, std::int32_t nbInputs,
                                       DimsExprs const* shapeInputs, std::int32_t nbShapeInputs,
                                       DimsExprs* outputs, std::int32_t nbOutputs,
                                       IExprBuilder& exprBuilder) = 0;
  virtual bool supportsFormatCombination(std::int32_t pos, DynamicPluginTensorDesc const* inOut,
                                         std::int32_t nbInputs, std::int32_t nbOutputs) = 0;
  virtual std::int32_t getNbOutputs() const = 0;
  virtual std::size_t getWorkspaceSize(DynamicPluginTensorDesc const* /*inputs*/, std::int32_t /*nbInputs*/,
                                       DynamicPluginTensorDesc const* /*outputs*/,
                                       std::int32_t /*nbOutputs*/) const {
    return 0;
  }
  virtual std::int32_t getValidTactics(std::int32_t* /*tactics*/, std::int32_t /*nbTactics*/) { return 0; }
  virtual std::int32_t getNbTactics() { return 0; }
  virtual char const* getTimingCacheID() { return nullptr; }
  virtual std::int32_t getFormatCombinationLimit() { return kDEFAULT_FORMAT_COMBINATION_LIMIT; }
  virtual char const* getMetadataString() { return nullptr; }
  virtual std::int32_t getAliasedInput(std::int32_t /*outputIndex*/) { return -1; }
};

class IPluginV3OneBuildV2 : public IPluginV3OneBuild {};

class IPluginV3OneRuntime : public IPluginCapability {
 public:
  virtual std::int32_t setTactic(std::int32_t /*tactic*/) { return 0; }
  virtual std::int32_t onShapeChange(PluginTensorDesc const* in, std::int32_t nbInputs,
                                     PluginTensorDesc const* out, std::int32_t nbOutputs) = 0;
  virtual std::int32_t enqueue(PluginTensorDesc const* inputDesc, PluginTensorDesc const* outputDesc,
                               void const* const* inputs, void* const* outputs, void* workspace,
                               cudaStream_t stream) = 0;
  virtual IPluginV3* attachToContext(IPluginResourceContext* context) = 0;
  virtual PluginFieldCollection const* getFieldsToSerialize() = 0;
};

// ---- Creators

class IPluginCreator;
class IPluginCreatorV3One;

class IPluginCreatorInterface : public IVersionedInterface {
 public:
  // These are not TensorRT's, and stand for dynamic_cast.
  virtual IPluginCreator* ingotV1() noexcept { return nullptr; }
  virtual IPluginCreatorV3One* ingotV3() noexcept { return nullptr; }
};

class IPluginCreator : public IPluginCreatorInterface {
 public:
  IPluginCreator* ingotV1() noexcept final { return this; }
  InterfaceInfo getInterfaceInfo() const override { return {"PLUGIN CREATOR_V1", 1, 0}; }
  virtual std::int32_t getTensorRTVersion() const { return NV_TENSORRT_VERSION; }
  virtual char const* getPluginName() const = 0;
  virtual char const* getPluginVersion() const = 0;
  virtual PluginFieldCollection const* getFieldNames() = 0;
  virtual IPluginV2* createPlugin(char const* name, PluginFieldCollection const* fc) = 0;
  virtual IPluginV2* deserializePlugin(char const* name, void const* serialData,
                                       std::size_t serialLength) = 0;
  virtual void setPluginNamespace(char const* pluginNamespace) = 0;
  virtual char const* getPluginNamespace() const = 0;
};

class IPluginCreatorV3One : public IPluginCreatorInterface {
 public:
  IPluginCreatorV3One* ingotV3() noexcept final { return this; }
  InterfaceInfo getInterfaceInfo() const override { return {"PLUGIN CREATOR_V3ONE", 1, 0}; }
  virtual IPluginV3* createPlugin(char const* name, PluginFieldCollection const* fc, TensorRTPhase phase) = 0;
  virtual PluginFieldCollection const* getFieldNames() = 0;
  virtual char const* getPluginName() const = 0;
  virtual char const* getPluginVersion() const = 0;
  virtual char const* getPluginNamespace() const = 0;
};

// Generation 7 passed one of these to deserializeCudaEngine, for plugins older than IPluginV2.
class IPluginFactory;

}  // namespace nvinfer1
