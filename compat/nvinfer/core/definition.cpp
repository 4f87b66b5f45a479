#include "ingot/tensorrt/definition.h"

#include <algorithm>

#include "emitter.h"

namespace ingot::trt {
namespace {

// For the names that TensorRT gives to layers, which calibration caches hold. In the order of LayerType.
constexpr const char* kLayerWords[] = {"Convolution",
                                       "Cast",
                                       "Activation",
                                       "Pooling",
                                       "LRN",
                                       "Scale",
                                       "Softmax",
                                       "Deconvolution",
                                       "Concatenation",
                                       "ElementWise",
                                       "Plugin",
                                       "Unary",
                                       "Padding",
                                       "Shuffle",
                                       "Reduce",
                                       "TopK",
                                       "Gather",
                                       "Matrix Multiply",
                                       "Ragged Softmax",
                                       "Constant",
                                       "Identity",
                                       "PluginV2DynamicExt",
                                       "Slice",
                                       "Shape",
                                       "Parametric ReLU",
                                       "Resize",
                                       "TripLimit",
                                       "Recurrence",
                                       "Iterator",
                                       "LoopOutput",
                                       "Select",
                                       "Fill",
                                       "Quantize",
                                       "Dequantize"};

std::string word_for(LayerType type) {
  const auto number = static_cast<std::size_t>(type);
  if (type == LayerType::kFULLY_CONNECTED) return "Fully Connected";
  return number < std::size(kLayerWords) ? kLayerWords[number] : "Layer";
}

int output_count_of(const Layer& layer) {
  switch (layer.type) {
    case LayerType::kASSERTION:
    case LayerType::kCONDITION:
    case LayerType::kTRIP_LIMIT: return 0;
    case LayerType::kDYNAMIC_QUANTIZE:
    case LayerType::kNMS:
    case LayerType::kTOPK: return 2;
    case LayerType::kRNN_V2:
      return layer.get("kind").at(0) == static_cast<int>(nvinfer1::RNNOperation::kLSTM) ? 3 : 2;
    default: return 1;
  }
}

}  // namespace

Definition::Definition(int generation, std::uint32_t flags)
    : generation(generation),
      flags(flags),
      has_implicit_batch(generation < 10 && (flags & 1) == 0),
      is_strongly_typed(generation >= 11 || (generation == 10 && (flags & 2) != 0)) {}

Definition::~Definition() = default;

NetworkTensor& Definition::add_tensor(Text tensor_name, Layer* producer) {
  return tensors.emplace_back(NetworkTensor{this, std::move(tensor_name), producer});
}

NetworkTensor& Definition::add_input(const Text& input_name, DataType type, const Shape& shape) {
  if (std::ranges::count(inputs, input_name, &NetworkTensor::name) > 0)
    refuse("the network already has an input named '{}'", input_name);
  if (std::ranges::any_of(shape, [&](std::int64_t size) { return size < (has_implicit_batch ? 0 : -1); }))
    refuse("input '{}' cannot have the shape {}", input_name, shape_text(shape));
  NetworkTensor& input = add_tensor(input_name, nullptr);
  input.is_input = input.has_type = true;
  input.type = type;
  input.input_shape = shape;
  inputs.push_back(&input);
  probe_.reset();
  return input;
}

void Definition::add_outputs(Layer& layer) {
  const int count = output_count_of(layer);
  while (std::ssize(layer.outputs) < count) {
    const std::string suffix = count == 1 ? "" : fmt::format("_{}", layer.outputs.size() + 1);
    layer.outputs.push_back(&add_tensor(layer.name + "_output" + suffix, &layer));
  }
  layer.outputs.resize(count);
}

Layer& Definition::add_layer(LayerType type, std::vector<NetworkTensor*> layer_inputs,
                             std::map<Text, Numbers> settings) {
  for (const NetworkTensor* input : layer_inputs) {
    if (input == nullptr || input->definition != this)
      refuse("a layer's inputs must be tensors of its network");
  }
  const std::string layer_name = fmt::format("(Unnamed Layer* {}) [{}]", layers.size(), word_for(type));
  Layer& layer = layers.emplace_back(
      Layer{this, type, layer_name, {}, std::move(layer_inputs), {}, std::move(settings)});
  add_outputs(layer);
  if (layer.settings.contains("region")) probe_.reset();
  return layer;
}

Layer& Definition::add_plugin(LayerType type, std::vector<NetworkTensor*> layer_inputs,
                              std::shared_ptr<Plugin> plugin,
                              const std::vector<NetworkTensor*>& shape_inputs) {
  layer_inputs.insert(layer_inputs.end(), shape_inputs.begin(), shape_inputs.end());
  Layer& layer = add_layer(type, std::move(layer_inputs));
  layer.plugin = std::move(plugin);
  layer.shape_input_count = shape_inputs.size();
  layer.outputs.front()->name += "_0";
  for (int i = 1; i < layer.plugin->output_count(); ++i)
    layer.outputs.push_back(&add_tensor(fmt::format("{}_output_{}", layer.name, i), &layer));
  return layer;
}

void Definition::mark_output(NetworkTensor& tensor) {
  if (tensor.definition != this) refuse("tensor '{}' belongs to another network", tensor.name);
  if (tensor.is_input) refuse("input '{}' cannot be an output too; add an identity layer", tensor.name);
  if (!is_output(tensor)) outputs.push_back(&tensor);
}

void Definition::unmark_output(NetworkTensor& tensor) { std::erase(outputs, &tensor); }

void Definition::remove_tensor(NetworkTensor& tensor) {
  for (const Layer& layer : layers) {
    if (std::ranges::count(layer.inputs, &tensor) > 0)
      refuse("tensor '{}' cannot be removed, since layer '{}' reads it", tensor.name, layer.name);
  }
  std::erase(inputs, &tensor);
  std::erase(outputs, &tensor);
  probe_.reset();
}

void Definition::set_input_shape(NetworkTensor& input, const Shape& shape) {
  if (!input.is_input) refuse("'{}' is not an input of the network, so its shape cannot be set", input.name);
  input.input_shape = shape;
  probe_.reset();
}

void Definition::note_refused_edit(const Text& reason) {
  if (refused_edit.empty()) refused_edit = reason;
}

bool Definition::is_output(const NetworkTensor& tensor) const {
  return std::ranges::count(outputs, &tensor) > 0;
}

NetworkTensor* Definition::find_tensor(const Text& tensor_name) {
  const auto found = std::ranges::find(tensors, tensor_name, &NetworkTensor::name);
  return found == tensors.end() ? nullptr : &*found;
}

Emitter& Definition::probe() {
  if (!probe_) probe_ = std::make_unique<Emitter>(*this);
  return *probe_;
}

Shape Definition::shape_of(const NetworkTensor& tensor) {
  if (tensor.is_input) return tensor.input_shape;
  Shape shape = probe().network.info(probe().value(tensor)).shape;
  if (has_implicit_batch && !shape.empty()) shape.erase(shape.begin());
  return shape;
}

DataType Definition::type_of(const NetworkTensor& tensor) {
  if (tensor.has_type && (tensor.is_input || is_output(tensor))) return tensor.type;
  return from_native(probe().network.info(probe().value(tensor)).dtype, generation);
}

void Definition::changed(const NetworkTensor& tensor) {
  if (tensor.is_input) probe_.reset();
  if (tensor.parsed_name.empty() && tensor.producer != nullptr) changed(*tensor.producer);
}

void Definition::changed(const Layer& layer) {
  if (probe_ && (!layer.parsed_name.empty() || !probe_->forget(layer))) probe_.reset();
}

}  // namespace ingot::trt
