#include "calibration.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <sstream>

namespace ingot::trt {
namespace {

using Ranges = std::map<std::string, TensorRange>;

constexpr float kLargestCode = 127;
// A cache has a symmetric scale for each tensor, which is all that TensorRT knows. Beside it, lines whose
// names end in these hold the rest of Ingot's range, so that a build from the cache equals the one that wrote
// it.
constexpr std::string_view kLow = " [ingot low]";
constexpr std::string_view kHigh = " [ingot high]";
constexpr std::string_view kChannel = " [ingot channel scale]";

std::string write_cache(const Ranges& ranges, nvinfer1::CalibrationAlgoType algorithm, int generation) {
  constexpr std::array kAlgorithms = {"LegacyCalibration", "EntropyCalibration", "EntropyCalibration2",
                                      "MinMaxCalibration"};
  std::string text = fmt::format("TRT-{}-{}\n",
                                 generation == 7   ? 7203
                                 : generation == 8 ? 8601
                                                   : 101600,
                                 kAlgorithms.at(static_cast<std::size_t>(algorithm)));
  for (const auto& entry : ranges) {
    const auto add_line = [&](std::string_view suffix, float value) {
      text += fmt::format("{}{}: {:08x}\n", entry.first, suffix, std::bit_cast<std::uint32_t>(value));
    };
    const TensorRange& range = entry.second;
    const float widest = range.channel_scales.empty() ? 1 : std::ranges::max(range.channel_scales);
    add_line("", std::max(-range.low, range.high) * widest / kLargestCode);
    add_line(kLow, range.low);
    add_line(kHigh, range.high);
    for (const float scale : range.channel_scales) add_line(kChannel, scale);
  }
  return text;
}

Ranges read_cache(const std::string& text) {
  Ranges ranges;
  std::istringstream lines(text.substr(0, text.find('\0')));
  std::string line;
  std::getline(lines, line);
  if (line.find("Calibration") == std::string::npos && !line.starts_with("TRT-"))
    refuse("the calibration cache does not begin like one; delete it, to calibrate again");
  while (std::getline(lines, line)) {
    if (line.ends_with('\r')) line.pop_back();
    if (line.empty()) continue;
    const std::size_t colon = line.rfind(": ");
    const char* const end = line.data() + line.size();
    std::uint32_t bits = 0;
    if (colon == std::string::npos || std::from_chars(line.data() + colon + 2, end, bits, 16).ptr != end)
      refuse("the calibration cache has the line '{}', which is not a name and a scale", line);
    const auto value = std::bit_cast<float>(bits);
    const std::string name = line.substr(0, colon);
    const auto range_before = [&](std::string_view suffix) -> TensorRange& {
      return ranges[name.substr(0, name.size() - suffix.size())];
    };
    if (name.ends_with(kLow)) {
      range_before(kLow).low = value;
    } else if (name.ends_with(kHigh)) {
      range_before(kHigh).high = value;
    } else if (name.ends_with(kChannel)) {
      range_before(kChannel).channel_scales.push_back(value);
    } else if (std::isfinite(value) && value > 0) {
      ranges[name] = {-value * kLargestCode, value * kLargestCode};
    }
  }
  return ranges;
}

// Takes each batch from the device to the host.
class Batches {
 public:
  Batches(Emitter& emitter, const BuildSettings& settings, std::string device)
      : emitter_(emitter), settings_(settings), device_(std::move(device)) {}

  std::optional<Feed> operator()(const std::vector<TensorInfo>& inputs) const {
    Names names;
    for (const NetworkTensor* input : emitter_.definition.inputs) names.push_back(input->name);
    const std::vector<void*> addresses = settings_.calibrator->next_batch(names);
    if (addresses.empty()) return std::nullopt;
    if (addresses.size() != names.size())
      refuse("the calibrator gave {} addresses for {} inputs", addresses.size(), names.size());
    Feed feed;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const NetworkTensor& input = *emitter_.definition.inputs[i];
      const TensorInfo& info = *std::ranges::find(inputs, emitter_.value(input), &TensorInfo::name);
      const Tensor& batch = feed[info.name] = Tensor::allocate(info.dtype, shape_of(input, info));
      copy_tensor({addresses[i], batch.dtype, batch.shape}, batch, device_);
    }
    return feed;
  }

 private:
  Shape shape_of(const NetworkTensor& input, const TensorInfo& info) const {
    const auto& given = settings_.calibration_profile.shapes;
    Shape shape = given.contains(input.name) ? given.at(input.name)[1] : info.typical_shape;
    if (emitter_.definition.has_implicit_batch) shape.front() = settings_.calibrator->batch_size;
    return shape;
  }

  Emitter& emitter_;
  const BuildSettings& settings_;
  std::string device_;
};

}  // namespace

Engine build_int8(Emitter& emitter, const BuildSettings& settings, Options options, const Log& log) {
  const Definition& definition = emitter.definition;
  const Bytes model = emitter.network.to_onnx();
  if (std::ranges::count(definition.layers, LayerType::kDEQUANTIZE, &Layer::type) > 0)
    return build(model, options);

  Calibration& calibration = options.calibration;
  const std::string cache = settings.calibrator ? settings.calibrator->read_cache() : "";
  if (!cache.empty()) calibration.ranges = read_cache(cache);
  const bool calibrates = settings.calibrator && cache.empty();
  for (const NetworkTensor& tensor : definition.tensors) {
    if (tensor.range > 0 && !calibrates)
      calibration.ranges[tensor.parsed_name.empty() ? tensor.name : tensor.parsed_name] = {-tensor.range,
                                                                                           tensor.range};
  }
  if (calibrates) {
    calibration.next = Batches(emitter, settings, options.device);
    if (settings.calibrator->algorithm == nvinfer1::CalibrationAlgoType::kMINMAX_CALIBRATION)
      calibration.method = "minmax";
  } else if (calibration.ranges.empty()) {
    refuse(
        "the flag INT8 needs a calibrator, a calibration cache, dynamic ranges, or a model with its own "
        "scales");
  } else if (std::ranges::none_of(calibration.ranges,
                                  [&](const auto& range) { return emitter.network.has(range.first); })) {
    log(kWarning,
        "the calibration cache names none of this network's tensors, so every layer stays in float");
  }
  options.precision = "int8";
  Engine engine = build(model, options);
  if (calibrates)
    settings.calibrator->write_cache(
        write_cache(engine.info().ranges, settings.calibrator->algorithm, definition.generation));
  return engine;
}

}  // namespace ingot::trt
