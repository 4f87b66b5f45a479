// One plugin of each kind, written as TensorRT's users write them. Their addresses are on the host.
#pragma once

#include <cmath>
#include <cstring>

#include "NvInfer.h"

#if NV_TENSORRT_MAJOR >= 8
#define NOEXCEPT noexcept
#define CONST_OUTPUTS const
#else
#define NOEXCEPT
#define CONST_OUTPUTS
#endif

namespace plugins {

using namespace nvinfer1;

inline std::int64_t volume(const Dims& dims) {
  std::int64_t count = 1;
  for (int axis = 0; axis < dims.nbDims; ++axis) count *= dims.d[axis];
  return count;
}

struct State {
  float factor;
  std::int64_t count;  // Of one item of the batch, learnt while building.
};

template <class Base, class Self>
class PluginV2 : public Base {
 public:
  const char* getPluginType() const NOEXCEPT override { return Self::type(); }
  const char* getPluginVersion() const NOEXCEPT override { return "1"; }
  int getNbOutputs() const NOEXCEPT override { return 1; }
  int initialize() NOEXCEPT override { return 0; }
  void terminate() NOEXCEPT override {}
  size_t getSerializationSize() const NOEXCEPT override { return sizeof state; }
  void serialize(void* buffer) const NOEXCEPT override { std::memcpy(buffer, &state, sizeof state); }
  void destroy() NOEXCEPT override { delete this; }
  Base* clone() const NOEXCEPT override { return new Self(static_cast<const Self&>(*this)); }
  void setPluginNamespace(const char* space) NOEXCEPT override { space_ = space; }
  const char* getPluginNamespace() const NOEXCEPT override { return space_; }

  State state = {};

 private:
  const char* space_ = "";
};

// The sum of each item of the batch, times the factor, by way of the workspace.
class Sum final : public PluginV2<IPluginV2, Sum> {
 public:
  static const char* type() { return "Sum"; }
  Dims getOutputDimensions(int, const Dims*, int) NOEXCEPT override { return Dims{1, {1}}; }
  bool supportsFormat(DataType type, PluginFormat format) const NOEXCEPT override {
    return type == DataType::kFLOAT && format == PluginFormat::kLINEAR;
  }
  void configureWithFormat(const Dims* in, int, const Dims*, int, DataType, PluginFormat,
                           int) NOEXCEPT override {
    state.count = volume(in[0]);
  }
  size_t getWorkspaceSize(int batch) const NOEXCEPT override { return batch * sizeof(float); }
  int enqueue(int batch, const void* const* in, void* CONST_OUTPUTS* out, void* workspace,
              cudaStream_t) NOEXCEPT override {
    auto* sums = static_cast<float*>(std::memset(workspace, 0, batch * sizeof(float)));
    for (std::int64_t i = 0; i < batch * state.count; ++i)
      sums[i / state.count] += state.factor * static_cast<const float*>(in[0])[i];
    std::memcpy(out[0], sums, batch * sizeof(float));
    return 0;
  }
};

// factor * x, rounded to int32. It runs only while it is attached to a context.
class Round final : public PluginV2<IPluginV2Ext, Round> {
 public:
  static const char* type() { return "Round"; }
  DataType getOutputDataType(int, const DataType*, int) const NOEXCEPT override { return DataType::kINT32; }
  Dims getOutputDimensions(int, const Dims* inputs, int) NOEXCEPT override { return inputs[0]; }
  bool supportsFormat(DataType type, PluginFormat) const NOEXCEPT override {
    return type == DataType::kFLOAT;
  }
  void configurePlugin(const Dims*, int, const Dims* out, int, const DataType*, const DataType* outTypes,
                       const bool*, const bool*, PluginFormat, int) NOEXCEPT override {
    state.count = outTypes[0] == DataType::kINT32 ? volume(out[0]) : 0;
  }
  void attachToContext(cudnnContext*, cublasContext*, IGpuAllocator*) NOEXCEPT override {
    is_attached_ = true;
  }
  size_t getWorkspaceSize(int) const NOEXCEPT override { return 0; }
  int enqueue(int batch, const void* const* in, void* CONST_OUTPUTS* out, void*,
              cudaStream_t) NOEXCEPT override {
    for (std::int64_t i = 0; i < batch * state.count; ++i)
      static_cast<int*>(out[0])[i] =
          static_cast<int>(std::lround(state.factor * static_cast<const float*>(in[0])[i]));
    return is_attached_ ? 0 : 1;
  }

 private:
  bool is_attached_ = false;
};

// factor * x
class Times final : public PluginV2<IPluginV2IOExt, Times> {
 public:
  static const char* type() { return "Times"; }
  DataType getOutputDataType(int, const DataType* types, int) const NOEXCEPT override { return types[0]; }
  Dims getOutputDimensions(int, const Dims* inputs, int) NOEXCEPT override { return inputs[0]; }
  bool supportsFormatCombination(int at, const PluginTensorDesc* all, int, int) const NOEXCEPT override {
    return all[at].type == DataType::kFLOAT;
  }
  void configurePlugin(const PluginTensorDesc* in, int, const PluginTensorDesc*, int) NOEXCEPT override {
    state.count = volume(in[0].dims);
  }
  size_t getWorkspaceSize(int) const NOEXCEPT override { return 0; }
  int enqueue(int batch, const void* const* in, void* CONST_OUTPUTS* out, void*,
              cudaStream_t) NOEXCEPT override {
    for (std::int64_t i = 0; i < batch * state.count; ++i)
      static_cast<float*>(out[0])[i] = state.factor * static_cast<const float*>(in[0])[i];
    return state.factor < 0 ? 5 : 0;
  }
};

// x and then factor * x, along the first axis, by way of the workspace.
class Twice final : public PluginV2<IPluginV2DynamicExt, Twice> {
 public:
  static const char* type() { return "Twice"; }
  DataType getOutputDataType(int, const DataType* types, int) const NOEXCEPT override { return types[0]; }
  DimsExprs getOutputDimensions(int, const DimsExprs* inputs, int, IExprBuilder& builder) NOEXCEPT override {
    DimsExprs shape = inputs[0];
    shape.d[0] = builder.operation(DimensionOperation::kPROD, *shape.d[0], *builder.constant(2));
    return shape;
  }
  bool supportsFormatCombination(int at, const PluginTensorDesc* all, int, int) NOEXCEPT override {
    return all[at].type == DataType::kFLOAT;
  }
  void configurePlugin(const DynamicPluginTensorDesc*, int, const DynamicPluginTensorDesc*,
                       int) NOEXCEPT override {}
  size_t getWorkspaceSize(const PluginTensorDesc* in, int, const PluginTensorDesc*,
                          int) const NOEXCEPT override {
    return volume(in[0].dims) * sizeof(float);
  }
  int enqueue(const PluginTensorDesc* descriptions, const PluginTensorDesc*, const void* const* in,
              void* const* out, void* workspace, cudaStream_t) NOEXCEPT override {
    const std::int64_t count = volume(descriptions[0].dims);
    const auto* x = static_cast<float*>(std::memcpy(workspace, in[0], count * sizeof(float)));
    for (std::int64_t i = 0; i < 2 * count; ++i)
      static_cast<float*>(out[0])[i] = i < count ? x[i] : state.factor * x[i - count];
    return 0;
  }
};

template <class Base>
class Creator : public Base {
 public:
  const char* getPluginVersion() const NOEXCEPT override { return "1"; }
  const char* getPluginNamespace() const NOEXCEPT override { return ""; }
  const PluginFieldCollection* getFieldNames() NOEXCEPT override { return &fields_; }

 private:
  PluginField field_ = {"factor", nullptr, PluginFieldType::kFLOAT32, 1};
  PluginFieldCollection fields_ = {1, &field_};
};

template <class Plugin>
class CreatorV2 final : public Creator<IPluginCreator> {
 public:
  const char* getPluginName() const NOEXCEPT override { return Plugin::type(); }
  void setPluginNamespace(const char*) NOEXCEPT override {}
  IPluginV2* createPlugin(const char*, const PluginFieldCollection* fields) NOEXCEPT override {
    const State state = {*static_cast<const float*>(fields->fields[0].data), 0};
    return deserializePlugin("", &state, sizeof state);
  }
  IPluginV2* deserializePlugin(const char*, const void* data, size_t size) NOEXCEPT override {
    auto* plugin = new Plugin;
    std::memcpy(&plugin->state, data, size);
    return plugin;
  }
};

// x + factor, in the shape that a shape input may give. One that is restored for running cannot build.
class Plus final : public IPluginV3,
                   public IPluginV3OneCore,
                   public IPluginV3OneBuild,
                   public IPluginV3OneRuntime {
 public:
  Plus(float factor, TensorRTPhase phase) : factor_(factor), phase_(phase) {}

  IPluginCapability* getCapabilityInterface(PluginCapabilityType type) NOEXCEPT override {
    if (type == PluginCapabilityType::kCORE) return static_cast<IPluginV3OneCore*>(this);
    if (type == PluginCapabilityType::kRUNTIME) return static_cast<IPluginV3OneRuntime*>(this);
    return phase_ == TensorRTPhase::kBUILD ? static_cast<IPluginV3OneBuild*>(this) : nullptr;
  }
  IPluginV3* clone() NOEXCEPT override { return new Plus(factor_, phase_); }
  const char* getPluginName() const NOEXCEPT override { return "Plus"; }
  const char* getPluginVersion() const NOEXCEPT override { return "1"; }
  const char* getPluginNamespace() const NOEXCEPT override { return ""; }

  int getNbOutputs() const NOEXCEPT override { return 1; }
  int configurePlugin(const DynamicPluginTensorDesc*, int, const DynamicPluginTensorDesc*,
                      int) NOEXCEPT override {
    return 0;
  }
  int getOutputDataTypes(DataType* out, int, const DataType* in, int) const NOEXCEPT override {
    out[0] = in[0];
    return 0;
  }
  int getOutputShapes(const DimsExprs* in, int, const DimsExprs* shapes, int shape_count, DimsExprs* out, int,
                      IExprBuilder&) NOEXCEPT override {
    out[0] = shape_count > 0 ? shapes[0] : in[0];
    return 0;
  }
  bool supportsFormatCombination(int at, const DynamicPluginTensorDesc* all, int, int) NOEXCEPT override {
    return all[at].desc.type == DataType::kFLOAT;
  }

  int onShapeChange(const PluginTensorDesc*, int, const PluginTensorDesc* out, int) NOEXCEPT override {
    count_ = volume(out[0].dims);
    return 0;
  }
  int enqueue(const PluginTensorDesc*, const PluginTensorDesc*, const void* const* in, void* const* out,
              void*, cudaStream_t) NOEXCEPT override {
    for (std::int64_t i = 0; i < count_; ++i)
      static_cast<float*>(out[0])[i] = static_cast<const float*>(in[0])[i] + factor_;
    return 0;
  }
  IPluginV3* attachToContext(IPluginResourceContext*) NOEXCEPT override { return clone(); }
  const PluginFieldCollection* getFieldsToSerialize() NOEXCEPT override { return &fields_; }

 private:
  float factor_;
  TensorRTPhase phase_;
  std::int64_t count_ = 0;
  PluginField field_ = {"factor", &factor_, PluginFieldType::kFLOAT32, 1};
  PluginFieldCollection fields_ = {1, &field_};
};

class PlusCreator final : public Creator<IPluginCreatorV3One> {
 public:
  const char* getPluginName() const NOEXCEPT override { return "Plus"; }
  IPluginV3* createPlugin(const char*, const PluginFieldCollection* fields,
                          TensorRTPhase phase) NOEXCEPT override {
    return new Plus(*static_cast<const float*>(fields->fields[0].data), phase);
  }
};

using SumCreator = CreatorV2<Sum>;
using RoundCreator = CreatorV2<Round>;
using TimesCreator = CreatorV2<Times>;
using TwiceCreator = CreatorV2<Twice>;

}  // namespace plugins
