#pragma once

#include <set>

#include "nvinfer1/layers.h"
#include "nvinfer1/plugin_registry.h"

namespace nvinfer1 {

class IBuilder;

namespace facade {

// A conditional or a loop. Its layers share a number.
class Region {
 public:
  Region(INetworkDefinition& network, int number) : network_(network), number_(number) {}

  void setName(char const* name) noexcept { name_ = textOrEmpty(name); }
  char const* getName() const noexcept { return name_.c_str(); }

 protected:
  INetworkDefinition& network_;
  int number_;
  Text name_;
};

}  // namespace facade

class INetworkDefinition : public facade::LayerMakers {
 public:
  INetworkDefinition(IBuilder& builder, Object const* maker,
                     std::shared_ptr<facade::core::Definition> definition)
      : LayerMakers(maker, std::move(definition)), builder_(builder) {}

  IBuilder& getBuilder() const noexcept { return builder_; }

  ITensor* addInput(char const* name, DataType type, Dims const& dimensions) noexcept {
    return orNull(
        [&] { return wrap(&definition_->add_input(facade::text(name), type, facade::toShape(dimensions))); });
  }
  void markOutput(ITensor& tensor) noexcept {
    facade::edit(*this, *definition_, [&] { definition_->mark_output(tensor.core()); });
  }
  bool markOutputForShapes(ITensor& /*tensor*/) noexcept {
    return facade::edit(*this, *definition_,
                        [] { facade::core::fail("Ingot has no outputs on the host; use markOutput"); });
  }
  bool unmarkOutputForShapes(ITensor& /*tensor*/) noexcept { return false; }
  void removeTensor(ITensor& tensor) noexcept {
    facade::edit(*this, *definition_, [&] { definition_->remove_tensor(tensor.core()); });
  }
  bool markDebug(ITensor& tensor) noexcept { return tensor.core().is_debugged = true; }
  bool unmarkDebug(ITensor& tensor) noexcept {
    tensor.core().is_debugged = false;
    return true;
  }
  bool isDebugTensor(ITensor const& tensor) const noexcept { return tensor.core().is_debugged; }
  bool markUnfusedTensorsAsDebugTensors() noexcept {
    return lacks("debugging unfused tensors; mark each one");
  }
  bool unmarkUnfusedTensorsAsDebugTensors() noexcept { return true; }
  void unmarkOutput(ITensor& tensor) noexcept { definition_->unmark_output(tensor.core()); }

  std::int32_t getNbInputs() const noexcept { return static_cast<std::int32_t>(definition_->inputs.size()); }
  std::int32_t getNbOutputs() const noexcept {
    return static_cast<std::int32_t>(definition_->outputs.size());
  }
  std::int32_t getNbLayers() const noexcept { return static_cast<std::int32_t>(definition_->layers.size()); }
  ITensor* getInput(std::int32_t index) const noexcept {
    return index >= 0 && index < getNbInputs() ? wrap(definition_->inputs[index]) : nullptr;
  }
  ITensor* getOutput(std::int32_t index) const noexcept {
    return index >= 0 && index < getNbOutputs() ? wrap(definition_->outputs[index]) : nullptr;
  }
  ILayer* getLayer(std::int32_t index) const noexcept {
    return index >= 0 && index < getNbLayers() ? wrapByType(definition_->layers[index]) : nullptr;
  }

  void setName(char const* name) noexcept {
    succeeds([&] { definition_->name = facade::text(name); });
  }
  char const* getName() const noexcept { return definition_->name.c_str(); }
  bool setWeightsName(Weights weights, char const* name) noexcept {
    return succeeds([&] { definition_->weight_names[weights.values] = facade::text(name); });
  }
  // All weights can be refitted, whether marked or not.
  bool markWeightsRefittable(char const* name) noexcept {
    return succeeds([&] { refittable_.insert(facade::text(name)); });
  }
  bool unmarkWeightsRefittable(char const* name) noexcept {
    return refittable_.erase(facade::textOrEmpty(name)) > 0;
  }
  bool areWeightsMarkedRefittable(char const* name) const noexcept {
    return refittable_.count(facade::textOrEmpty(name)) > 0;
  }
  bool hasImplicitBatchDimension() const noexcept { return definition_->has_implicit_batch; }
  bool hasExplicitPrecision() const noexcept { return false; }
  NetworkDefinitionCreationFlags getFlags() const noexcept { return definition_->flags; }
  bool getFlag(NetworkDefinitionCreationFlag flag) const noexcept {
    return (getFlags() >> static_cast<int>(flag) & 1) != 0;
  }

  // ---- The layers that layers.h does not add

  IDistCollectiveLayer* addDistCollective(ITensor& /*input*/, CollectiveOperation /*collective*/,
                                          ReduceOperation /*reduction*/, std::int64_t /*root*/,
                                          std::int64_t* /*groups*/, std::int64_t /*groupSize*/) noexcept {
    lacks("networks that span several devices");
    return nullptr;
  }
  IIfConditional* addIfConditional() noexcept;
  ILoop* addLoop() noexcept;

  // The network keeps a clone of the plugin.
  IPluginV2Layer* addPluginV2(ITensor* const* inputs, std::int32_t nbInputs, IPluginV2& plugin) noexcept {
    return orNull([&] {
      auto* const builtIn = plugin.ingotBuiltIn();
      auto* const layer = wrapAs<IPluginV2Layer>(
          definition_->add_plugin(LayerType::kPLUGIN_V2, unwrapped(listed(inputs, nbInputs)),
                                  builtIn != nullptr ? builtIn->inner : facade::adaptClone(plugin)));
      layer->plugin_ = &plugin;
      return layer;
    });
  }
  IPluginV3Layer* addPluginV3(ITensor* const* inputs, std::int32_t nbInputs, ITensor* const* shapeInputs,
                              std::int32_t nbShapeInputs, IPluginV3& plugin) noexcept {
    return orNull([&] {
      auto const clone =
          std::make_shared<facade::PluginV3Adapter>(facade::checkMade(plugin.clone(), "clone"));
      auto* const layer = wrapAs<IPluginV3Layer>(
          definition_->add_plugin(LayerType::kPLUGIN_V3, unwrapped(listed(inputs, nbInputs)), clone,
                                  unwrapped(listed(shapeInputs, nbShapeInputs))));
      layer->plugin_ = &plugin;
      return layer;
    });
  }

  // Not TensorRT's.
  std::shared_ptr<facade::core::Definition> const& core() const noexcept { return definition_; }

 private:
  friend class IIfConditional;
  friend class ILoop;

  IBuilder& builder_;
  std::set<facade::Text> refittable_;
  std::vector<std::shared_ptr<facade::Region>> regions_;
};

class IIfConditional : public facade::Region {
 public:
  explicit IIfConditional(INetworkDefinition& network) : Region(network, network.core()->add_region()) {}

  IConditionLayer* setCondition(ITensor& condition) noexcept {
    return own(network_.add<IConditionLayer>(LayerType::kCONDITION, {&condition}, {{"region", number_}}));
  }
  IIfConditionalInputLayer* addInput(ITensor& input) noexcept {
    return own(network_.add<IIfConditionalInputLayer>(LayerType::kCONDITIONAL_INPUT, {&input},
                                                      {{"region", number_}}));
  }
  IIfConditionalOutputLayer* addOutput(ITensor& ifTrue, ITensor& ifFalse) noexcept {
    return own(network_.add<IIfConditionalOutputLayer>(LayerType::kCONDITIONAL_OUTPUT, {&ifTrue, &ifFalse},
                                                       {{"region", number_}}));
  }

 private:
  template <class Layer>
  Layer* own(Layer* layer) noexcept {
    if (layer != nullptr) layer->conditional_ = this;
    return layer;
  }
};

class ILoop : public facade::Region {
 public:
  explicit ILoop(INetworkDefinition& network) : Region(network, network.core()->add_region()) {}

  ITripLimitLayer* addTripLimit(ITensor& tensor, TripLimit limit) noexcept {
    return own(network_.add<ITripLimitLayer>(LayerType::kTRIP_LIMIT, {&tensor},
                                             {{"region", number_}, {"kind", limit}}));
  }
  IRecurrenceLayer* addRecurrence(ITensor& initialValue) noexcept {
    return own(
        network_.add<IRecurrenceLayer>(LayerType::kRECURRENCE, {&initialValue}, {{"region", number_}}));
  }
  IIteratorLayer* addIterator(ITensor& tensor, std::int32_t axis = 0, bool reverse = false) noexcept {
    return own(network_.add<IIteratorLayer>(LayerType::kITERATOR, {&tensor},
                                            {{"region", number_}, {"axis", axis}, {"reverse", reverse}}));
  }
  ILoopOutputLayer* addLoopOutput(ITensor& tensor, LoopOutput kind, std::int32_t axis = 0) noexcept {
    return own(network_.add<ILoopOutputLayer>(LayerType::kLOOP_OUTPUT, {&tensor},
                                              {{"region", number_}, {"kind", kind}, {"axis", axis}}));
  }

 private:
  template <class Layer>
  Layer* own(Layer* layer) noexcept {
    if (layer != nullptr) layer->loop_ = this;
    return layer;
  }
};

inline IIfConditional* INetworkDefinition::addIfConditional() noexcept {
  regions_.push_back(std::make_shared<IIfConditional>(*this));
  return static_cast<IIfConditional*>(regions_.back().get());
}

inline ILoop* INetworkDefinition::addLoop() noexcept {
  regions_.push_back(std::make_shared<ILoop>(*this));
  return static_cast<ILoop*>(regions_.back().get());
}

}  // namespace nvinfer1
