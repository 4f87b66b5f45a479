// The part of a network that makes layers and owns them.
#pragma once

#include "nvinfer1/layer.h"

namespace nvinfer1 {
namespace facade {

class LayerOwner : public TensorOwner {
 public:
  LayerOwner(Object const* builder, std::shared_ptr<core::Definition> definition)
      : TensorOwner(builder), definition_(std::move(definition)) {}

 protected:
  using Inputs = std::vector<ITensor*>;
  // Each is encoded only when the layer is added, where a bad value can be reported.
  struct Given {
    template <class T>
    Given(char const* name, T value) : key(name), encode([value] { return numbers(value); }) {}
    char const* key;
    std::function<core::Numbers()> encode;
  };
  using Settings = std::vector<Given>;
  using Roles = std::map<Text, Weights>;

  static Inputs listed(ITensor* const* inputs, std::int32_t count) {
    return inputs == nullptr || count < 0 ? Inputs() : Inputs(inputs, inputs + count);
  }

  static std::vector<core::NetworkTensor*> unwrapped(Inputs const& inputs) {
    std::vector<core::NetworkTensor*> tensors;
    for (ITensor* input : inputs) tensors.push_back(input == nullptr ? nullptr : &input->core());
    return tensors;
  }

  template <class Layer>
  Layer* wrapAs(core::Layer& layer) const {
    std::unique_ptr<ILayer>& wrapper = layers_[&layer];
    if (!wrapper) wrapper.reset(new Layer(*this, layer));
    return static_cast<Layer*>(wrapper.get());
  }

  core::Layer* addCore(LayerType type, Inputs const& inputs, Settings const& settings,
                       Roles const& roles) noexcept {
    return orNull([&] {
      std::map<Text, core::Numbers> encoded;
      for (Given const& setting : settings) encoded[setting.key] = setting.encode();
      core::Layer& layer = definition_->add_layer(type, unwrapped(inputs), encoded);
      layer.weights = roles;
      return &layer;
    });
  }

  template <class Layer>
  Layer* add(LayerType type, Inputs const& inputs, Settings const& settings = {},
             Roles const& roles = {}) noexcept {
    core::Layer* const layer = addCore(type, inputs, settings, roles);
    return layer == nullptr ? nullptr : wrapAs<Layer>(*layer);
  }

  std::shared_ptr<core::Definition> definition_;
  mutable std::map<core::Layer*, std::unique_ptr<ILayer>> layers_;
};

}  // namespace facade
}  // namespace nvinfer1
