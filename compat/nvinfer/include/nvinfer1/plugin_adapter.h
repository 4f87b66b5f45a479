// What the adapters of all kinds of plugin share.
#pragma once

#include "ingot/tensorrt/plugin.h"
#include "nvinfer1/object.h"
#include "nvinfer1/plugins.h"

namespace nvinfer1 {
namespace facade {

inline Text textOrEmpty(char const* given) { return given == nullptr ? "" : given; }

inline void checkStatus(std::int32_t status, char const* call) {
  if (status != 0) core::fail(Text(call) + " returned " + core::text_of(status));
}

template <class T>
T* checkMade(T* made, char const* call) {
  if (made == nullptr) core::fail(Text(call) + " returned null");
  return made;
}

inline core::Fields copyFields(PluginFieldCollection const* collection, bool withData) {
  core::Fields fields;
  for (std::int32_t i = 0; collection != nullptr && i < collection->nbFields; ++i) {
    PluginField const& field = collection->fields[i];
    fields.push_back(core::Field{textOrEmpty(field.name), field.type, field.length, {}});
    if (!withData || field.data == nullptr || field.length < 0) continue;
    std::size_t const size =
        field.type == PluginFieldType::kDIMS ? sizeof(Dims) : core::field_size(field.type);
    fields.back().bytes.assign(static_cast<char const*>(field.data), size * field.length);
  }
  return fields;
}

// The fields as a creator takes them. Plugins keep pointers to their data, so this lives as long as they do.
class LentFields {
 public:
  explicit LentFields(core::Fields fields) : owned_(std::move(fields)) {
    for (core::Field const& field : owned_)
      views_.emplace_back(field.name.c_str(), field.bytes.c_str(), field.type, field.length);
    collection_ = PluginFieldCollection{static_cast<std::int32_t>(views_.size()), views_.data()};
  }
  LentFields(LentFields const&) = delete;
  LentFields& operator=(LentFields const&) = delete;

  PluginFieldCollection const* get() const { return &collection_; }

 private:
  core::Fields owned_;
  std::vector<PluginField> views_;
  PluginFieldCollection collection_;
};

// A plugin's inputs and then its outputs, in each of the forms that its functions take.
struct PluginTensors {
  // `skippedAxes` is 1 for the kinds of plugin that never see the batch.
  PluginTensors(core::PluginTensors const& in, core::PluginTensors const& out, std::size_t skippedAxes)
      : nbInputs(static_cast<std::int32_t>(in.size())), nbOutputs(static_cast<std::int32_t>(out.size())) {
    for (core::PluginTensor const& tensor : in) add(tensor, skippedAxes);
    for (core::PluginTensor const& tensor : out) add(tensor, skippedAxes);
  }

  void add(core::PluginTensor const& tensor, std::size_t skippedAxes) {
    core::Shape sizes, min, opt, max;
    for (std::size_t axis = skippedAxes; axis < tensor.shape.size(); ++axis) {
      ingot::SymbolicSize const& size = tensor.shape[axis];
      sizes.push_back(size.value());
      min.push_back(size.hint().min);
      opt.push_back(size.hint().opt);
      max.push_back(size.hint().max);
    }
    dims.push_back(toDims(sizes));
    types.push_back(tensor.type);
    plain.push_back(PluginTensorDesc{dims.back(), tensor.type, TensorFormat::kLINEAR, 1.0F});
    ranged.push_back(DynamicPluginTensorDesc{plain.back(), toDims(min), toDims(max), toDims(opt)});
  }

  std::int32_t nbInputs;
  std::int32_t nbOutputs;
  std::vector<Dims> dims;
  std::vector<DataType> types;
  std::vector<PluginTensorDesc> plain;
  std::vector<DynamicPluginTensorDesc> ranged;
};

inline std::vector<DimsExprs> toExpressions(core::PluginTensors const& tensors, IExprBuilder& builder) {
  std::vector<DimsExprs> all;
  for (core::PluginTensor const& tensor : tensors) {
    if (tensor.shape.size() > Dims::MAX_DIMS) core::fail("an input has more axes than Dims can hold");
    all.push_back(DimsExprs{static_cast<std::int32_t>(tensor.shape.size()), {}});
    for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis)
      all.back().d[axis] = builder.keep(tensor.shape[axis]);
  }
  return all;
}

inline std::vector<ingot::SymbolicSize> toSizes(DimsExprs const& expressions) {
  if (expressions.nbDims < 0 || expressions.nbDims > Dims::MAX_DIMS) core::fail("an output has no shape");
  std::vector<ingot::SymbolicSize> sizes;
  for (std::int32_t axis = 0; axis < expressions.nbDims; ++axis)
    sizes.push_back(checkMade(expressions.d[axis], "the shape rule")->size());
  return sizes;
}

class PluginAdapter : public core::Plugin {
 public:
  // Tries the inputs' own types, and then those to which TensorRT would convert them.
  core::PluginTensors configure(core::PluginTensors& inputs,
                                core::PluginTensors const& shapeInputs) override {
    core::PluginTensors const given = inputs;

    for (int attempt = 0; attempt < 4; ++attempt) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        DataType const type = given[i].type;
        bool const isFloat = type == DataType::kFLOAT || type == DataType::kHALF || type == DataType::kBF16;
        if (type == DataType::kINT64 && (attempt > 0 || NV_TENSORRT_MAJOR < 10))
          inputs[i].type = DataType::kINT32;
        if (isFloat && attempt > 1) inputs[i].type = attempt == 2 ? DataType::kFLOAT : DataType::kHALF;
      }
      core::PluginTensors const outputs = outputsFor(inputs, shapeInputs);
      PluginTensors const all(inputs, outputs, skippedAxes());
      std::int32_t accepted = 0;
      while (accepted < all.nbInputs + all.nbOutputs && accepts(accepted, all)) ++accepted;
      if (accepted < all.nbInputs + all.nbOutputs) continue;
      settle(all, batchOf(inputs));
      return outputs;
    }
    core::fail("it supports neither FP32 nor FP16 in the linear format");
  }

  std::shared_ptr<LentFields> fields;

 protected:
  static std::int32_t batchOf(core::PluginTensors const& inputs) {
    return inputs.empty() || inputs[0].shape.empty()
               ? 1
               : static_cast<std::int32_t>(inputs[0].shape[0].hint().max);
  }

  virtual std::size_t skippedAxes() const = 0;
  virtual core::PluginTensors outputsFor(core::PluginTensors const& inputs,
                                         core::PluginTensors const& shapeInputs) = 0;
  virtual bool accepts(std::int32_t position, PluginTensors const& all) = 0;
  virtual void settle(PluginTensors const& all, std::int32_t maxBatch) = 0;
};

}  // namespace facade
}  // namespace nvinfer1
