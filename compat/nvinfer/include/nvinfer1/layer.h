// ITensor, and what all layers share.
#pragma once

#include "ingot/tensorrt/definition.h"
#include "nvinfer1/object.h"

namespace nvinfer1 {

class ITensor;

namespace facade {

// The part of a network that its tensors and layers need. It owns the tensors.
class TensorOwner : public Object {
 public:
  using Object::Object;
  ITensor* wrap(core::NetworkTensor* tensor) const;

 private:
  mutable std::map<core::NetworkTensor*, std::shared_ptr<ITensor>> tensors_;
};

// A change that fails is reported, and fails the build too.
inline bool edit(Object const& network, core::Definition& definition,
                 std::function<void()> const& change) noexcept {
  return network.succeeds([&] {
    core::catching(change, [&](std::exception const& error) {
      definition.note_refused_edit(error.what());
      return true;
    });
  });
}

}  // namespace facade

class ITensor {
 public:
  ITensor(facade::Object const& network, facade::core::NetworkTensor& tensor)
      : network_(network), tensor_(tensor) {}
  ITensor(ITensor const&) = delete;
  ITensor& operator=(ITensor const&) = delete;

  void setName(char const* name) noexcept {
    network_.succeeds([&] { tensor_.name = facade::text(name); });
  }
  char const* getName() const noexcept { return tensor_.name.c_str(); }

  // Only an input's can be set.
  void setDimensions(Dims const& dimensions) noexcept {
    change([&] { tensor_.definition->set_input_shape(tensor_, facade::toShape(dimensions)); });
  }
  Dims getDimensions() const noexcept {
    return network_.attempt(facade::invalidDims(),
                            [&] { return facade::toDims(tensor_.definition->shape_of(tensor_)); });
  }
  void setDimensionName(std::int32_t index, char const* name) noexcept {
    change([&] {
      tensor_.axis_names.resize(tensor_.input_shape.size());
      tensor_.axis_names.at(index) = name == nullptr ? "" : name;
    });
  }
  char const* getDimensionName(std::int32_t index) const noexcept {
    bool const isNamed =
        static_cast<std::size_t>(index) < tensor_.axis_names.size() && !tensor_.axis_names[index].empty();
    return isNamed ? tensor_.axis_names[index].c_str() : nullptr;
  }

  void setType(DataType type) noexcept {
    change([&] {
      tensor_.type = type;
      tensor_.has_type = true;
    });
  }
  DataType getType() const noexcept {
    return network_.attempt(DataType::kFLOAT, [&] { return tensor_.definition->type_of(tensor_); });
  }

  bool setDynamicRange(float min, float max) noexcept {
    if (!(min <= max)) return false;
    tensor_.range = std::max(-min, max);
    return true;
  }
  void resetDynamicRange() noexcept { tensor_.range = 0; }
  bool dynamicRangeIsSet() const noexcept { return tensor_.range > 0; }
  float getDynamicRange() const noexcept { return tensor_.range; }
  float getDynamicRangeMin() const noexcept { return -tensor_.range; }
  float getDynamicRangeMax() const noexcept { return tensor_.range; }

  void setAllowedFormats(TensorFormats formats) noexcept { tensor_.allowed_formats = formats; }
  TensorFormats getAllowedFormats() const noexcept { return tensor_.allowed_formats; }
  bool isNetworkInput() const noexcept { return tensor_.is_input; }
  bool isNetworkOutput() const noexcept { return tensor_.definition->is_output(tensor_); }
  // Any tensor may hold a shape. An input becomes a shape tensor when a profile gives its values.
  bool isShapeTensor() const noexcept { return false; }
  bool isExecutionTensor() const noexcept { return true; }
  void setLocation(TensorLocation location) noexcept {
    tensor_.is_on_host = location == TensorLocation::kHOST;
  }
  TensorLocation getLocation() const noexcept {
    return tensor_.is_on_host ? TensorLocation::kHOST : TensorLocation::kDEVICE;
  }
  void setBroadcastAcrossBatch(bool broadcasts) noexcept {
    change([&] {
      if (broadcasts) facade::core::fail("Ingot does not broadcast an input across the batch");
    });
  }
  bool getBroadcastAcrossBatch() const noexcept { return false; }

  // Not TensorRT's.
  facade::core::NetworkTensor& core() const noexcept { return tensor_; }

 private:
  void change(std::function<void()> const& work) noexcept {
    facade::edit(network_, *tensor_.definition, work);
    tensor_.definition->changed(tensor_);
  }

  facade::Object const& network_;
  facade::core::NetworkTensor& tensor_;
};

inline ITensor* facade::TensorOwner::wrap(core::NetworkTensor* tensor) const {
  if (tensor == nullptr) return nullptr;
  std::shared_ptr<ITensor>& wrapper = tensors_[tensor];
  if (!wrapper) wrapper = std::make_shared<ITensor>(*this, *tensor);
  return wrapper.get();
}

namespace facade {

// Between the values of settings and the lists of numbers that hold them.
template <class T, bool = std::is_enum<T>::value>
struct Setting {
  static core::Numbers encode(T value) { return {static_cast<double>(value)}; }
  static T decode(core::Numbers const& numbers) { return numbers.empty() ? T() : static_cast<T>(numbers[0]); }
};

template <class T>
struct Setting<T, true> {
  static core::Numbers encode(T value) { return Setting<int>::encode(static_cast<int>(value)); }
  static T decode(core::Numbers const& numbers) { return static_cast<T>(Setting<int>::decode(numbers)); }
};

template <>
struct Setting<Dims> {
  static core::Numbers encode(Dims const& dims) {
    core::Shape const shape = toShape(dims);
    return core::Numbers(shape.begin(), shape.end());
  }
  static Dims decode(core::Numbers const& numbers) { return toDims(numbers); }
};

template <>
struct Setting<DimsHW> : Setting<Dims> {
  static DimsHW decode(core::Numbers const& numbers) {
    Dims const dims = toDims(numbers);
    return DimsHW(dims.d[0], dims.d[1]);
  }
};

template <>
struct Setting<Permutation> {
  static core::Numbers encode(Permutation const& value) {
    return core::Numbers(value.order, value.order + Dims::MAX_DIMS);
  }
  static Permutation decode(core::Numbers const& numbers) {
    Permutation value{};
    for (std::size_t i = 0; i < numbers.size(); ++i) value.order[i] = static_cast<std::int32_t>(numbers[i]);
    return value;
  }
};

template <>
struct Setting<char const*> {
  static core::Numbers encode(char const* value) {
    Text const letters = text(value);
    return core::Numbers(letters.begin(), letters.end());
  }
};

template <class T>
core::Numbers numbers(T const& value) {
  return Setting<T>::encode(value);
}

}  // namespace facade

class ILayer {
 public:
  ILayer(facade::TensorOwner const& network, facade::core::Layer& layer) : network_(network), layer_(layer) {}
  ILayer(ILayer const&) = delete;
  ILayer& operator=(ILayer const&) = delete;
  virtual ~ILayer() = default;

  LayerType getType() const noexcept { return layer_.type; }
  bool setName(char const* name) noexcept {
    return network_.succeeds([&] { layer_.name = facade::text(name); });
  }
  char const* getName() const noexcept { return layer_.name.c_str(); }
  bool setMetadata(char const* metadata) noexcept {
    metadata_ = metadata == nullptr ? "" : metadata;
    return true;
  }
  char const* getMetadata() const noexcept { return metadata_.c_str(); }

  std::int32_t getNbInputs() const noexcept { return static_cast<std::int32_t>(layer_.inputs.size()); }
  std::int32_t getNbOutputs() const noexcept { return static_cast<std::int32_t>(layer_.outputs.size()); }
  ITensor* getInput(std::int32_t index) const noexcept {
    return index >= 0 && index < getNbInputs() ? network_.wrap(layer_.inputs[index]) : nullptr;
  }
  ITensor* getOutput(std::int32_t index) const noexcept {
    return index >= 0 && index < getNbOutputs() ? network_.wrap(layer_.outputs[index]) : nullptr;
  }
  bool setInput(std::int32_t index, ITensor& tensor) noexcept { return setOperand(index, &tensor); }
  bool setNbRanks(std::int32_t ranks) noexcept {
    return edit([&] {
      if (ranks != 1) facade::core::fail("Ingot runs a layer on one device");
    });
  }
  std::int32_t getNbRanks() const noexcept { return 1; }

  void setPrecision(DataType type) noexcept { set("precision", type); }
  DataType getPrecision() const noexcept { return get<DataType>("precision"); }
  bool precisionIsSet() const noexcept { return !layer_.get("precision").empty(); }
  void resetPrecision() noexcept { layer_.set("precision", {}); }

  void setOutputType(std::int32_t index, DataType type) noexcept {
    edit([&] { layer_.set_output_type(index, type); });
  }
  DataType getOutputType(std::int32_t index) const noexcept {
    if (outputTypeIsSet(index)) return layer_.output_types.at(index);
    return getOutput(index) == nullptr ? DataType::kFLOAT : getOutput(index)->getType();
  }
  bool outputTypeIsSet(std::int32_t index) const noexcept { return layer_.output_types.count(index) != 0; }
  void resetOutputType(std::int32_t index) noexcept {
    layer_.output_types.erase(index);
    layer_.definition->changed(layer_);
  }

 protected:
  bool edit(std::function<void()> const& change) noexcept {
    return facade::edit(network_, *layer_.definition, change);
  }
  template <class T>
  bool set(char const* key, T const& value) noexcept {
    return edit([&] { layer_.set(key, facade::numbers(value)); });
  }
  template <class T>
  T get(char const* key) const noexcept {
    return network_.attempt(T(), [&] { return facade::Setting<T>::decode(layer_.get(key)); });
  }
  char const* getText(char const* key) const noexcept {
    return network_.orNull([&] {
      facade::core::Numbers const letters = layer_.get(key);
      return text_.assign(letters.begin(), letters.end()).c_str();
    });
  }
  bool setRole(facade::Text const& role, Weights weights) noexcept {
    return edit([&] { layer_.set_weights(role, weights); });
  }
  Weights getRole(facade::Text const& role) const noexcept {
    return network_.attempt(Weights{DataType::kFLOAT, nullptr, 0}, [&] { return layer_.get_weights(role); });
  }
  bool setOperand(std::int32_t index, ITensor* tensor) noexcept {
    return edit([&] { layer_.set_input(index, tensor == nullptr ? nullptr : &tensor->core()); });
  }

  facade::TensorOwner const& network_;
  facade::core::Layer& layer_;

 private:
  facade::Text metadata_;
  mutable facade::Text text_;
};

}  // namespace nvinfer1
