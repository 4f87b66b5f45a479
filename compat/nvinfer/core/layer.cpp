// A layer's settings, and their defaults.
#include <algorithm>
#include <limits>
#include <ranges>

#include "emitter.h"

namespace ingot::trt {
namespace {

using nvinfer1::ActivationType;

// Alpha and beta.
std::pair<double, double> activation_defaults(ActivationType kind) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  switch (kind) {
    case ActivationType::kLEAKY_RELU: return {0.01, 0};
    case ActivationType::kSELU: return {1.67326319, 1.05070102};
    case ActivationType::kCLIP: return {-kLargest, kLargest};
    case ActivationType::kHARD_SIGMOID: return {0.2, 0.5};
    default: return {1, 1};
  }
}

// The third axis from the end, or the first.
double channel_axis_of(const Layer& layer) {
  return static_cast<double>(
      std::max<std::size_t>(layer.definition->shape_of(*layer.inputs.at(0)).size(), 3) - 3);
}

Numbers default_setting(const Layer& layer, const std::string& key) {
  const LayerType type = layer.type;
  const std::size_t window = layer.settings.contains("window") ? layer.settings.at("window").size() : 0;
  if (key == "stride" || key == "dilation") return Numbers(window, 1);
  if (key == "pre_padding" || key == "post_padding") return Numbers(window, 0);
  if (key == "first_transpose" || key == "second_transpose") return {0, 1, 2, 3, 4, 5, 6, 7};
  if (type == LayerType::kACTIVATION && (key == "alpha" || key == "beta")) {
    const auto [alpha, beta] = activation_defaults(static_cast<ActivationType>(layer.get("kind").at(0)));
    return {key == "alpha" ? alpha : beta};
  }
  if (key == "axis" && type == LayerType::kCONCATENATION) return {channel_axis_of(layer)};
  if (key == "axis" && type == LayerType::kSCALE)
    return {std::max(channel_axis_of(layer), layer.definition->has_implicit_batch ? 0.0 : 1.0)};
  if (key == "axes" && type == LayerType::kSOFTMAX)
    return {static_cast<double>(1 << static_cast<int>(channel_axis_of(layer)))};
  if (key == "mode" && type == LayerType::kGRID_SAMPLE)
    return {static_cast<double>(nvinfer1::InterpolationMode::kLINEAR)};

  if (key == "data_length")
    return {static_cast<double>(layer.definition->shape_of(*layer.inputs.at(0)).back())};

  static const std::map<std::string, Numbers> kOthers = {
      {"axes", {}},
      {"beta", {1}},
      {"block_shape", {}},
      {"box_limit", {5000}},
      {"coordinates", {static_cast<double>(nvinfer1::ResizeCoordinateTransformation::kASYMMETRIC)}},
      {"cubic_coeff", {-0.75}},
      {"epsilon", {1e-5}},
      {"excludes_padding", {1}},
      {"groups", {1}},
      {"indices_type", {static_cast<double>(DataType::kINT32)}},
      {"precision", {}},
      {"rounding", {static_cast<double>(nvinfer1::ResizeRoundMode::kFLOOR)}},
      {"sample_mode", {static_cast<double>(nvinfer1::SampleMode::kFILL)}},
      {"scales", {}},
      {"sequence_axis", {1}},
      {"shape", {}},
      {"swiglu_alpha", {1}},
      {"swiglu_limit", {std::numeric_limits<double>::infinity()}},
      {"window", {}},
      {"zero_is_placeholder", {1}}};
  return kOthers.contains(key) ? kOthers.at(key) : Numbers{0};
}

void check_has_settings(const Layer& layer) {
  if (!layer.has_settings) {
    refuse(
        "layer '{}' is a node of an ONNX model whose settings cannot be read or changed; add a new layer, "
        "and "
        "give its output to the layers that read this one's",
        layer.name);
  }
}

// The tensor in which a node of an ONNX model has the weights of a role.
NetworkTensor* parsed_weights(const Layer& layer, const std::string& role) {
  if (layer.parsed_name.empty()) return nullptr;
  if (role == "constant") return layer.outputs.front();
  const std::size_t index = role == "kernel" ? 1 : 2;
  return index < layer.inputs.size() ? layer.inputs[index] : nullptr;
}

}  // namespace

Numbers Layer::get(const Text& key) const {
  if (settings.contains(key)) return settings.at(key);
  if (key != "precision") check_has_settings(*this);
  return default_setting(*this, key);
}

void Layer::set(const Text& key, Numbers values) {
  if (key == "precision") {
    settings[key] = std::move(values);
    return;
  }
  check_has_settings(*this);
  // A resize goes by the one of these two that was set last.
  if (type == LayerType::kRESIZE && (key == "shape" || key == "scales"))
    settings.erase(key == "shape" ? "scales" : "shape");
  settings[key] = std::move(values);
  is_rewritten = true;
  definition->changed(*this);
  if (type == LayerType::kRNN_V2) definition->add_outputs(*this);
}

nvinfer1::Weights Layer::get_weights(const Text& role) const {
  if (weights.contains(role)) return weights.at(role);
  check_has_settings(*this);
  if (const NetworkTensor* source = parsed_weights(*this, role)) {
    Emitter& probe = definition->probe();
    if (const std::optional<Tensor> values = probe.network.constant(probe.value(*source))) {
      lent.push_back(values->owner);
      return {from_native(values->dtype), values->data, values->count()};
    }
  }
  return {DataType::kFLOAT, nullptr, 0};
}

void Layer::set_weights(const Text& role, nvinfer1::Weights values) {
  check_has_settings(*this);
  if (NetworkTensor* replaced = parsed_weights(*this, role))
    std::ranges::replace(inputs | std::views::drop(1), replaced, nullptr);
  weights[role] = values;
  is_rewritten = true;
  definition->changed(*this);
}

void Layer::set_output_type(int index, DataType output_type) {
  if (index < 0 || index >= std::ssize(outputs)) refuse("layer '{}' has no output {}", name, index);
  if (!parsed_name.empty() &&
      !only_chooses_storage(output_type, to_native(definition->type_of(*outputs[index]))))
    refuse("layer '{}' is a node of an ONNX model, so its output's type cannot change; add a cast", name);
  output_types[index] = output_type;
  definition->changed(*this);
}

void Layer::set_input(int index, NetworkTensor* tensor) {
  constexpr int kMostInputs = 11;  // Those of a mixture of experts.
  const bool is_parsed = !parsed_name.empty();
  if (index < 0 || index >= std::max<int>(static_cast<int>(inputs.size()), is_parsed ? 0 : kMostInputs))
    refuse("layer '{}' has no input {}", name, index);
  if (tensor != nullptr && tensor->definition != definition)
    refuse("tensor '{}' belongs to another network", tensor->name);
  if (index >= std::ssize(inputs)) inputs.resize(index + 1);
  inputs[index] = tensor;
  definition->changed(*this);
}

}  // namespace ingot::trt
