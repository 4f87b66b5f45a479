#pragma once

#include <cstring>

#include "nvinfer1/layers.h"
#include "nvinfer1/plugin_registry.h"

namespace nvinfer1 {

class IIfConditional;
class ILoop;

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
  std::string name_;
};

}  // namespace facade

class INetworkDefinition : public facade::TensorOwner {
  using Inputs = std::vector<ITensor*>;
  // Each is encoded only when the layer is added, where a bad value can be reported.
  struct Given {
    template <class T>
    Given(char const* name, T value) : key(name), encode([value] { return facade::numbers(value); }) {}
    char const* key;
    std::function<facade::core::Numbers()> encode;
  };
  using Settings = std::vector<Given>;
  using Roles = std::map<std::string, Weights>;

 public:
  INetworkDefinition(Object const* builder, std::shared_ptr<facade::core::Definition> definition)
      : TensorOwner(builder), definition_(std::move(definition)) {}

  ITensor* addInput(char const* name, DataType type, Dims const& dimensions) noexcept {
    return orNull(
        [&] { return wrap(&definition_->add_input(facade::text(name), type, facade::toShape(dimensions))); });
  }
  void markOutput(ITensor& tensor) noexcept {
    succeeds([&] { definition_->mark_output(tensor.core()); });
  }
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
  // A node of a parsed model is a plain ILayer.
  ILayer* getLayer(std::int32_t index) const noexcept {
    return index >= 0 && index < getNbLayers() ? wrapAs<ILayer>(definition_->layers[index]) : nullptr;
  }

  void setName(char const* name) noexcept {
    succeeds([&] { definition_->name = facade::text(name); });
  }
  char const* getName() const noexcept { return definition_->name.c_str(); }
  bool setWeightsName(Weights weights, char const* name) noexcept {
    return succeeds([&] { definition_->weight_names[weights.values] = facade::text(name); });
  }
  bool hasImplicitBatchDimension() const noexcept { return definition_->has_implicit_batch; }
  bool hasExplicitPrecision() const noexcept { return false; }
  NetworkDefinitionCreationFlags getFlags() const noexcept { return definition_->flags; }
  bool getFlag(NetworkDefinitionCreationFlag flag) const noexcept {
    return (getFlags() >> static_cast<int>(flag) & 1) != 0;
  }

  // ---- Layers
  IActivationLayer* addActivation(ITensor& input, ActivationType type) noexcept {
    return add<IActivationLayer>(LayerType::kACTIVATION, {&input}, {{"kind", type}});
  }
  ICastLayer* addCast(ITensor& input, DataType toType) noexcept {
    return add<ICastLayer>(LayerType::kCAST, {&input}, {{"to_type", toType}});
  }
  IConcatenationLayer* addConcatenation(ITensor* const* inputs, std::int32_t nbInputs) noexcept {
    return add<IConcatenationLayer>(LayerType::kCONCATENATION, listed(inputs, nbInputs));
  }
  IConstantLayer* addConstant(Dims const& dimensions, Weights weights) noexcept {
    return add<IConstantLayer>(LayerType::kCONSTANT, {}, {{"shape", dimensions}}, {{"constant", weights}});
  }
  IConvolutionLayer* addConvolutionNd(ITensor& input, std::int64_t nbOutputMaps, Dims kernelSize,
                                      Weights kernel, Weights bias) noexcept {
    return add<IConvolutionLayer>(LayerType::kCONVOLUTION, {&input},
                                  {{"maps", nbOutputMaps}, {"window", kernelSize}},
                                  {{"kernel", kernel}, {"bias", bias}});
  }
  IConvolutionLayer* addConvolution(ITensor& input, std::int32_t nbOutputMaps, DimsHW kernelSize,
                                    Weights kernel, Weights bias) noexcept {
    return addConvolutionNd(input, nbOutputMaps, kernelSize, kernel, bias);
  }
  IDeconvolutionLayer* addDeconvolutionNd(ITensor& input, std::int64_t nbOutputMaps, Dims kernelSize,
                                          Weights kernel, Weights bias) noexcept {
    return add<IDeconvolutionLayer>(LayerType::kDECONVOLUTION, {&input},
                                    {{"maps", nbOutputMaps}, {"window", kernelSize}},
                                    {{"kernel", kernel}, {"bias", bias}});
  }
  IDeconvolutionLayer* addDeconvolution(ITensor& input, std::int32_t nbOutputMaps, DimsHW kernelSize,
                                        Weights kernel, Weights bias) noexcept {
    return addDeconvolutionNd(input, nbOutputMaps, kernelSize, kernel, bias);
  }
  IDequantizeLayer* addDequantize(ITensor& input, ITensor& scale) noexcept {
    return add<IDequantizeLayer>(LayerType::kDEQUANTIZE, {&input, &scale});
  }
  IDequantizeLayer* addDequantize(ITensor& input, ITensor& scale, DataType outputType) noexcept {
    return add<IDequantizeLayer>(LayerType::kDEQUANTIZE, {&input, &scale}, {{"to_type", outputType}});
  }
  IQuantizeLayer* addQuantize(ITensor& input, ITensor& scale) noexcept {
    return add<IQuantizeLayer>(LayerType::kQUANTIZE, {&input, &scale});
  }
  IQuantizeLayer* addQuantize(ITensor& input, ITensor& scale, DataType outputType) noexcept {
    return add<IQuantizeLayer>(LayerType::kQUANTIZE, {&input, &scale}, {{"to_type", outputType}});
  }
  IEinsumLayer* addEinsum(ITensor* const* inputs, std::int32_t nbInputs, char const* equation) noexcept {
    auto* const layer =
        equation == nullptr ? nullptr : add<IEinsumLayer>(LayerType::kEINSUM, listed(inputs, nbInputs));
    if (layer != nullptr)
      definition_->layers.back().set("equation",
                                     facade::core::Numbers(equation, equation + std::strlen(equation)));
    return layer;
  }
  IElementWiseLayer* addElementWise(ITensor& input1, ITensor& input2, ElementWiseOperation op) noexcept {
    return add<IElementWiseLayer>(LayerType::kELEMENTWISE, {&input1, &input2}, {{"kind", op}});
  }
  IFillLayer* addFill(Dims const& dimensions, FillOperation op) noexcept {
    return add<IFillLayer>(LayerType::kFILL, {}, {{"shape", dimensions}, {"kind", op}});
  }
  IFillLayer* addFill(Dims const& dimensions, FillOperation op, DataType outputType) noexcept {
    return add<IFillLayer>(LayerType::kFILL, {},
                           {{"shape", dimensions}, {"kind", op}, {"to_type", outputType}});
  }
  IFullyConnectedLayer* addFullyConnected(ITensor& input, std::int32_t nbOutputs, Weights kernel,
                                          Weights bias) noexcept {
    return add<IFullyConnectedLayer>(LayerType::kFULLY_CONNECTED, {&input}, {{"maps", nbOutputs}},
                                     {{"kernel", kernel}, {"bias", bias}});
  }
  IGatherLayer* addGather(ITensor& data, ITensor& indices, std::int32_t axis) noexcept {
    return add<IGatherLayer>(LayerType::kGATHER, {&data, &indices}, {{"axis", axis}});
  }
  IGatherLayer* addGatherV2(ITensor& data, ITensor& indices, GatherMode mode) noexcept {
    return add<IGatherLayer>(LayerType::kGATHER, {&data, &indices}, {{"mode", mode}});
  }
  IGridSampleLayer* addGridSample(ITensor& input, ITensor& grid) noexcept {
    return add<IGridSampleLayer>(LayerType::kGRID_SAMPLE, {&input, &grid});
  }
  IIdentityLayer* addIdentity(ITensor& input) noexcept {
    return add<IIdentityLayer>(LayerType::kIDENTITY, {&input});
  }
  ILRNLayer* addLRN(ITensor& input, std::int64_t window, float alpha, float beta, float k) noexcept {
    return add<ILRNLayer>(LayerType::kLRN, {&input},
                          {{"size", window}, {"alpha", alpha}, {"beta", beta}, {"k", k}});
  }
  IMatrixMultiplyLayer* addMatrixMultiply(ITensor& input0, MatrixOperation op0, ITensor& input1,
                                          MatrixOperation op1) noexcept {
    return add<IMatrixMultiplyLayer>(LayerType::kMATRIX_MULTIPLY, {&input0, &input1},
                                     {{"first", op0}, {"second", op1}});
  }
  IMatrixMultiplyLayer* addMatrixMultiply(ITensor& input0, bool transpose0, ITensor& input1,
                                          bool transpose1) noexcept {
    return addMatrixMultiply(input0, transpose0 ? MatrixOperation::kTRANSPOSE : MatrixOperation::kNONE,
                             input1, transpose1 ? MatrixOperation::kTRANSPOSE : MatrixOperation::kNONE);
  }
  INonZeroLayer* addNonZero(ITensor& input) noexcept {
    return add<INonZeroLayer>(LayerType::kNON_ZERO, {&input});
  }
  INormalizationLayer* addNormalization(ITensor& input, ITensor& scale, ITensor& bias,
                                        std::uint32_t axesMask) noexcept {
    return add<INormalizationLayer>(LayerType::kNORMALIZATION, {&input, &scale, &bias}, {{"axes", axesMask}});
  }
  INormalizationLayer* addNormalizationV2(ITensor& input, ITensor& scale, ITensor& bias,
                                          std::uint32_t axesMask) noexcept {
    return addNormalization(input, scale, bias, axesMask);
  }
  IOneHotLayer* addOneHot(ITensor& indices, ITensor& values, ITensor& depth, std::int32_t axis) noexcept {
    return add<IOneHotLayer>(LayerType::kONE_HOT, {&indices, &values, &depth}, {{"axis", axis}});
  }
  IPaddingLayer* addPaddingNd(ITensor& input, Dims const& prePadding, Dims const& postPadding) noexcept {
    return add<IPaddingLayer>(LayerType::kPADDING, {&input},
                              {{"pre_padding", prePadding}, {"post_padding", postPadding}});
  }
  IPaddingLayer* addPadding(ITensor& input, DimsHW prePadding, DimsHW postPadding) noexcept {
    return addPaddingNd(input, prePadding, postPadding);
  }
  IParametricReLULayer* addParametricReLU(ITensor& input, ITensor& slopes) noexcept {
    return add<IParametricReLULayer>(LayerType::kPARAMETRIC_RELU, {&input, &slopes});
  }
  IPoolingLayer* addPoolingNd(ITensor& input, PoolingType type, Dims const& windowSize) noexcept {
    return add<IPoolingLayer>(LayerType::kPOOLING, {&input}, {{"kind", type}, {"window", windowSize}});
  }
  IPoolingLayer* addPooling(ITensor& input, PoolingType type, DimsHW windowSize) noexcept {
    return addPoolingNd(input, type, windowSize);
  }
  IReduceLayer* addReduce(ITensor& input, ReduceOperation op, std::uint32_t reduceAxes,
                          bool keepDimensions) noexcept {
    return add<IReduceLayer>(LayerType::kREDUCE, {&input},
                             {{"kind", op}, {"axes", reduceAxes}, {"keep_dims", keepDimensions}});
  }
  IResizeLayer* addResize(ITensor& input) noexcept { return add<IResizeLayer>(LayerType::kRESIZE, {&input}); }
  IScaleLayer* addScale(ITensor& input, ScaleMode mode, Weights shift, Weights scale,
                        Weights power) noexcept {
    return add<IScaleLayer>(LayerType::kSCALE, {&input}, {{"mode", mode}},
                            {{"shift", shift}, {"scale", scale}, {"power", power}});
  }
  IScaleLayer* addScaleNd(ITensor& input, ScaleMode mode, Weights shift, Weights scale, Weights power,
                          std::int32_t channelAxis) noexcept {
    return add<IScaleLayer>(LayerType::kSCALE, {&input}, {{"mode", mode}, {"axis", channelAxis}},
                            {{"shift", shift}, {"scale", scale}, {"power", power}});
  }
  IScatterLayer* addScatter(ITensor& data, ITensor& indices, ITensor& updates, ScatterMode mode) noexcept {
    return add<IScatterLayer>(LayerType::kSCATTER, {&data, &indices, &updates}, {{"mode", mode}});
  }
  ISelectLayer* addSelect(ITensor& condition, ITensor& thenInput, ITensor& elseInput) noexcept {
    return add<ISelectLayer>(LayerType::kSELECT, {&condition, &thenInput, &elseInput});
  }
  IShapeLayer* addShape(ITensor& input) noexcept { return add<IShapeLayer>(LayerType::kSHAPE, {&input}); }
  IShuffleLayer* addShuffle(ITensor& input) noexcept {
    return add<IShuffleLayer>(LayerType::kSHUFFLE, {&input});
  }
  ISliceLayer* addSlice(ITensor& input, Dims const& start, Dims const& size, Dims const& stride) noexcept {
    return add<ISliceLayer>(LayerType::kSLICE, {&input},
                            {{"start", start}, {"size", size}, {"stride", stride}});
  }
  ISoftMaxLayer* addSoftMax(ITensor& input) noexcept {
    return add<ISoftMaxLayer>(LayerType::kSOFTMAX, {&input});
  }
  ISqueezeLayer* addSqueeze(ITensor& input, ITensor& axes) noexcept {
    return add<ISqueezeLayer>(LayerType::kSQUEEZE, {&input, &axes});
  }
  ITopKLayer* addTopK(ITensor& input, TopKOperation op, std::int32_t k, std::uint32_t reduceAxes) noexcept {
    return add<ITopKLayer>(LayerType::kTOPK, {&input}, {{"kind", op}, {"k", k}, {"axes", reduceAxes}});
  }
  IUnaryLayer* addUnary(ITensor& input, UnaryOperation op) noexcept {
    return add<IUnaryLayer>(LayerType::kUNARY, {&input}, {{"kind", op}});
  }
  IUnsqueezeLayer* addUnsqueeze(ITensor& input, ITensor& axes) noexcept {
    return add<IUnsqueezeLayer>(LayerType::kUNSQUEEZE, {&input, &axes});
  }
  ICumulativeLayer* addCumulative(ITensor& input, ITensor& axis, CumulativeOperation /*op*/, bool exclusive,
                                  bool reverse) noexcept {
    return add<ICumulativeLayer>(LayerType::kCUMULATIVE, {&input, &axis},
                                 {{"exclusive", exclusive}, {"reverse", reverse}});
  }
  IIfConditional* addIfConditional() noexcept;
  ILoop* addLoop() noexcept;

  // The network keeps a clone of the plugin.
  IPluginV2Layer* addPluginV2(ITensor* const* inputs, std::int32_t nbInputs, IPluginV2& plugin) noexcept {
    return orNull([&] {
      auto* const builtIn = dynamic_cast<facade::BuiltInPlugin*>(&plugin);
      auto* const layer = wrapAs<IPluginV2Layer>(
          definition_->add_plugin(LayerType::kPLUGIN_V2, unwrapped(listed(inputs, nbInputs)),
                                  builtIn != nullptr ? builtIn->inner : facade::adaptClone(plugin)));
      layer->plugin_ = &plugin;
      return layer;
    });
  }
  IPluginV3Layer* addPluginV3(ITensor* const* inputs, std::int32_t nbInputs, ITensor* const* /*shapeInputs*/,
                              std::int32_t nbShapeInputs, IPluginV3& plugin) noexcept {
    return orNull([&] {
      if (nbShapeInputs > 0) throw std::invalid_argument("Ingot cannot run a plugin that has shape inputs");
      auto const clone =
          std::make_shared<facade::PluginV3Adapter>(facade::checkMade(plugin.clone(), "clone"));
      auto* const layer = wrapAs<IPluginV3Layer>(
          definition_->add_plugin(LayerType::kPLUGIN_V3, unwrapped(listed(inputs, nbInputs)), clone));
      layer->plugin_ = &plugin;
      return layer;
    });
  }

  // Not TensorRT's.
  std::shared_ptr<facade::core::Definition> const& core() const noexcept { return definition_; }

 private:
  friend class IIfConditional;
  friend class ILoop;

  static Inputs listed(ITensor* const* inputs, std::int32_t count) {
    return inputs == nullptr || count < 0 ? Inputs() : Inputs(inputs, inputs + count);
  }

  static std::vector<facade::core::NetworkTensor*> unwrapped(Inputs const& inputs) {
    std::vector<facade::core::NetworkTensor*> tensors;
    for (ITensor* input : inputs) tensors.push_back(input == nullptr ? nullptr : &input->core());
    return tensors;
  }

  template <class Layer>
  Layer* wrapAs(facade::core::Layer& layer) const {
    std::unique_ptr<ILayer>& wrapper = layers_[&layer];
    if (!wrapper) wrapper.reset(new Layer(*this, layer));
    return static_cast<Layer*>(wrapper.get());
  }

  facade::core::Layer* addCore(LayerType type, Inputs const& inputs, Settings const& settings,
                               Roles const& roles) noexcept {
    return orNull([&] {
      std::map<std::string, facade::core::Numbers> encoded;
      for (Given const& setting : settings) encoded[setting.key] = setting.encode();
      facade::core::Layer& layer = definition_->add_layer(type, unwrapped(inputs), encoded);
      layer.weights = roles;
      return &layer;
    });
  }

  template <class Layer>
  Layer* add(LayerType type, Inputs const& inputs, Settings const& settings = {},
             Roles const& roles = {}) noexcept {
    facade::core::Layer* const layer = addCore(type, inputs, settings, roles);
    return layer == nullptr ? nullptr : wrapAs<Layer>(*layer);
  }

  std::shared_ptr<facade::core::Definition> definition_;
  mutable std::map<facade::core::Layer*, std::unique_ptr<ILayer>> layers_;
  std::vector<std::shared_ptr<facade::Region>> regions_;
};

class IIfConditional : public facade::Region {
 public:
  explicit IIfConditional(INetworkDefinition& network) : Region(network, network.core()->add_region()) {}

  IConditionLayer* setCondition(ITensor& condition) noexcept {
    return network_.add<IConditionLayer>(LayerType::kCONDITION, {&condition}, {{"region", number_}});
  }
  IIfConditionalInputLayer* addInput(ITensor& input) noexcept {
    return network_.add<IIfConditionalInputLayer>(LayerType::kCONDITIONAL_INPUT, {&input},
                                                  {{"region", number_}});
  }
  IIfConditionalOutputLayer* addOutput(ITensor& ifTrue, ITensor& ifFalse) noexcept {
    return network_.add<IIfConditionalOutputLayer>(LayerType::kCONDITIONAL_OUTPUT, {&ifTrue, &ifFalse},
                                                   {{"region", number_}});
  }
};

class ILoop : public facade::Region {
 public:
  explicit ILoop(INetworkDefinition& network) : Region(network, network.core()->add_region()) {}

  ITripLimitLayer* addTripLimit(ITensor& tensor, TripLimit limit) noexcept {
    return network_.add<ITripLimitLayer>(LayerType::kTRIP_LIMIT, {&tensor},
                                         {{"region", number_}, {"kind", limit}});
  }
  IRecurrenceLayer* addRecurrence(ITensor& initialValue) noexcept {
    return network_.add<IRecurrenceLayer>(LayerType::kRECURRENCE, {&initialValue}, {{"region", number_}});
  }
  IIteratorLayer* addIterator(ITensor& tensor, std::int32_t axis = 0, bool reverse = false) noexcept {
    return network_.add<IIteratorLayer>(LayerType::kITERATOR, {&tensor},
                                        {{"region", number_}, {"axis", axis}, {"reverse", reverse}});
  }
  ILoopOutputLayer* addLoopOutput(ITensor& tensor, LoopOutput kind, std::int32_t axis = 0) noexcept {
    return network_.add<ILoopOutputLayer>(LayerType::kLOOP_OUTPUT, {&tensor},
                                          {{"region", number_}, {"kind", kind}, {"axis", axis}});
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
