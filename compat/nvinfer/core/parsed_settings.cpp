// The settings of the commonest layers, from the attributes of ONNX nodes.
#include "parsed_settings.h"

#include <algorithm>
#include <optional>

#include "layer_writer.h"

namespace ingot::trt {
namespace {

using nvinfer1::PaddingMode;
using Settings = std::map<Text, Numbers>;

template <class Enum>
Numbers number_of(Enum value) {
  return {static_cast<double>(value)};
}

class NodeReader {
 public:
  NodeReader(const NetworkNode& node, const Network& model, int batch_axes)
      : node_(node), model_(model), batch_axes_(batch_axes) {}

  std::optional<Settings> read(LayerType type) const {
    switch (type) {
      case LayerType::kACTIVATION: return activation();
      case LayerType::kCONCATENATION: return Settings{{"axis", {axis(0)}}};
      case LayerType::kCONSTANT: return Settings{{"shape", sizes(node_.outputs[0])}};
      case LayerType::kCONVOLUTION:
      case LayerType::kDECONVOLUTION: return convolution();
      case LayerType::kELEMENTWISE:
        return node_.inputs.size() == 2 ? kind_among(kElementwiseOperators) : std::nullopt;
      case LayerType::kPOOLING: return pooling();
      case LayerType::kSOFTMAX: return softmax();
      case LayerType::kUNARY: return kind_among(kUnaryOperators);
      default: return std::nullopt;
    }
  }

 private:
  Numbers numbers(const std::string& name, Numbers fallback) const {
    const auto found = node_.attributes.find(name);
    if (found == node_.attributes.end()) return fallback;
    Numbers values(found->second.integers.begin(), found->second.integers.end());
    values.insert(values.end(), found->second.reals.begin(), found->second.reals.end());
    return values;
  }
  double number(const std::string& name, double fallback) const { return numbers(name, {fallback}).at(0); }
  bool says(const std::string& name, const std::string& text) const {
    return node_.attributes.contains(name) && node_.attributes.at(name).texts == Names{text};
  }
  Numbers sizes(const std::string& tensor) const {
    const Shape shape = model_.info(tensor).shape;
    return {shape.begin(), shape.end()};
  }
  double rank() const { return static_cast<double>(sizes(node_.outputs[0]).size()); }
  double axis(double fallback) const {
    const double given = number("axis", fallback);
    return (given < 0 ? given + rank() : given) - batch_axes_;
  }

  std::optional<Settings> kind_among(std::span<const char* const> operators) const {
    const auto found = std::ranges::find(operators, node_.op);
    if (found == operators.end()) return std::nullopt;
    return Settings{{"kind", number_of(found - operators.begin())}};
  }

  std::optional<Settings> activation() const {
    using enum nvinfer1::ActivationType;
    const std::map<std::string, nvinfer1::ActivationType> kinds = {
        {"Elu", kELU},
        {"HardSigmoid", kHARD_SIGMOID},
        {"LeakyRelu", kLEAKY_RELU},
        {"Relu", kRELU},
        {"Selu", kSELU},
        {"Sigmoid", kSIGMOID},
        {"Softplus", kSOFTPLUS},
        {"Softsign", kSOFTSIGN},
        {"Tanh", kTANH},
        {"Gelu", says("approximate", "tanh") ? kGELU_TANH : kGELU_ERF}};
    if (!kinds.contains(node_.op)) return std::nullopt;
    Settings settings = {{"kind", number_of(kinds.at(node_.op))}};
    // The layer's defaults are ONNX's.
    for (const auto& [attribute, key] : {std::pair("alpha", "alpha"), {"beta", "beta"}, {"gamma", "beta"}}) {
      if (node_.attributes.contains(attribute)) settings[key] = {number(attribute, 0)};
    }
    return settings;
  }

  // Before opset 13, any other axis stands for all that follow it too.
  std::optional<Settings> softmax() const {
    const double last = rank() - 1 - batch_axes_;
    if (node_.op != "Softmax" || axis(rank() <= 2 ? -1 : 1) != last) return std::nullopt;
    return Settings{{"axes", number_of(1 << static_cast<int>(last))}};
  }

  Settings window(const Numbers& size) const {
    const Numbers pads = numbers("pads", Numbers(2 * size.size(), 0));
    const PaddingMode mode = says("auto_pad", "SAME_UPPER")   ? PaddingMode::kSAME_UPPER
                             : says("auto_pad", "SAME_LOWER") ? PaddingMode::kSAME_LOWER
                                                              : PaddingMode::kEXPLICIT_ROUND_DOWN;
    const auto middle = pads.begin() + std::ssize(pads) / 2;
    return {{"window", size},
            {"stride", numbers("strides", Numbers(size.size(), 1))},
            {"dilation", numbers("dilations", Numbers(size.size(), 1))},
            {"pre_padding", {pads.begin(), middle}},
            {"post_padding", {middle, pads.end()}},
            {"padding_mode", number_of(mode)}};
  }

  std::optional<Settings> convolution() const {
    const Numbers extra = numbers("output_padding", {});
    if (std::ranges::count(extra, 0) != std::ssize(extra) || node_.attributes.contains("output_shape"))
      return std::nullopt;
    const Numbers kernel = sizes(node_.inputs.at(1));
    Settings settings = window({kernel.begin() + 2, kernel.end()});
    settings["maps"] = {sizes(node_.outputs[0]).at(1)};
    settings["groups"] = {number("group", 1)};
    return settings;
  }

  std::optional<Settings> pooling() const {
    using nvinfer1::PoolingType;
    Settings settings = window(numbers("kernel_shape", {}));
    const bool is_dilated = settings["dilation"] != Numbers(settings["window"].size(), 1);
    if (is_dilated || node_.outputs.size() != 1) return std::nullopt;
    settings["kind"] = number_of(node_.op == "MaxPool" ? PoolingType::kMAX : PoolingType::kAVERAGE);
    settings["excludes_padding"] = number_of(number("count_include_pad", 0) == 0);
    if (number("ceil_mode", 0) == 0 ||
        settings["padding_mode"] != number_of(PaddingMode::kEXPLICIT_ROUND_DOWN))
      return settings;
    // ONNX rounds up as Caffe does, whose padding is the same at both ends.
    if (settings["pre_padding"] != settings["post_padding"]) return std::nullopt;
    settings["padding_mode"] = number_of(PaddingMode::kCAFFE_ROUND_UP);
    return settings;
  }

  const NetworkNode& node_;
  const Network& model_;
  int batch_axes_;
};

}  // namespace

void read_settings(Layer& layer, const NetworkNode& node, const Network& model) {
  layer.has_settings = false;
  try {
    const NodeReader reader(node, model, layer.definition->has_implicit_batch ? 1 : 0);
    if (const std::optional<Settings> settings = reader.read(layer.type)) {
      layer.settings = *settings;
      layer.has_settings = true;
    }
  } catch (const Error& error) {
    if (error.code() != Code::unsupported) throw;  // Otherwise only a run can tell its ranks.
  }
}

}  // namespace ingot::trt
