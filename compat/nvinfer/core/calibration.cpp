#include "calibration.h"

#include <algorithm>

#include "notation/calibration_cache.h"

namespace ingot::trt {
namespace {

std::string cache_of(const Engine& engine, nvinfer1::CalibrationAlgoType algorithm, int generation) {
  constexpr std::array kAlgorithms = {"LegacyCalibration", "EntropyCalibration", "EntropyCalibration2",
                                      "MinMaxCalibration"};
  const int release = generation == 7 ? 7203 : generation == 8 ? 8601 : 101600;
  return notation::format_calibration_cache(engine.info().ranges, release,
                                            kAlgorithms.at(static_cast<std::size_t>(algorithm)));
}

// Takes each batch from the device to the host.
class Batches {
 public:
  Batches(Emitter& emitter, const BuildSettings& settings, std::string device)
      : emitter_(emitter), settings_(settings), device_(std::move(device)) {}

  std::optional<Feed> operator()(const std::vector<TensorInfo>& inputs) const {
    std::vector<Text> names;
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
  if (!cache.empty()) calibration.ranges = notation::parse_calibration_cache(cache);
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
    settings.calibrator->write_cache(cache_of(engine, settings.calibrator->algorithm, definition.generation));
  return engine;
}

}  // namespace ingot::trt
