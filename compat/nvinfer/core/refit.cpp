#include "ingot/tensorrt/refit.h"

#include <algorithm>

#include "common.h"

namespace ingot::trt {

using nvinfer1::WeightsRole;

Refitter::Refitter(std::shared_ptr<LoadedEngine> engine) : engine_(std::move(engine)) {
  for (const TensorInfo& weights : weights_of(*engine_->native())) {
    names.push_back(weights.name);
    entries_[weights.name] = {
        {from_native(weights.dtype), nullptr, TensorView(nullptr, weights.dtype, weights.shape).count()},
        weights.shape,
        false};
  }
  // Each key ends in a role's number, a dot and a layer's name.
  const std::string_view prefix = key::kLayerWeights;
  for (const auto& [key, name] : engine_->native()->metadata()) {
    if (!key.starts_with(prefix) || !entries_.contains(name)) continue;
    layer_weights.push_back(
        {key.substr(prefix.size() + 2), static_cast<WeightsRole>(key.at(prefix.size()) - '0'), name});
  }
}

Refitter::Entry& Refitter::entry(const Text& name) const {
  if (!entries_.contains(name)) refuse("the engine has no weights named '{}'", name);
  return entries_.at(name);
}

nvinfer1::Weights Refitter::prototype(const Text& name) const { return entry(name).values; }

void Refitter::set(const Text& name, nvinfer1::Weights values, bool is_on_device) {
  Entry& known = entry(name);
  if (values.count != known.values.count || values.values == nullptr)
    refuse("'{}' has {} weights, but was given {}", name, known.values.count,
           values.values == nullptr ? 0 : values.count);
  known.values = values;
  known.is_on_device = is_on_device;
}

void Refitter::set(const Text& layer, WeightsRole role, nvinfer1::Weights values) {
  const auto found = std::ranges::find_if(
      layer_weights, [&](const LayerWeights& known) { return known.layer == layer && known.role == role; });
  if (found == layer_weights.end()) {
    refuse("layer '{}' has no weights in that role{}", layer,
           engine_->is_refittable ? "" : "; build with the flag REFIT");
  }
  set(found->name, values);
}

void Refitter::set_bytes(const Text& name, const void* data, std::size_t bytes) {
  const DataType type = entry(name).values.type;
  set(name, {type, data, static_cast<std::int64_t>(bytes) / element_size(type)});
}

bool Refitter::unset(const Text& name) {
  return std::exchange(entry(name).values.values, nullptr) != nullptr;
}

void Refitter::set_from_model(const void* data, std::size_t size, const Text& path) {
  Bytes given(data, size);
  given.path = path.c_str();
  const Bytes model =
      (data == nullptr ? Network(std::filesystem::path(path.c_str())) : Network(given)).to_onnx();
  model_ = {model.data, model.size, model.owner};
  model_path_ = model.path.string();
}

void Refitter::refit() {
  Engine& engine = *engine_->native();
  if (model_.data != nullptr) {
    Bytes model(model_.data, model_.size);
    model.path = model_path_.c_str();
    ingot::refit(engine, model);
    model_ = {};
  }
  std::map<std::string, TensorView> weights;
  std::vector<Tensor> downloaded;
  for (const auto& [name, entry] : entries_) {
    if (entry.values.values == nullptr) continue;
    TensorView& view = weights[name] = {entry.values.values, to_native(entry.values.type), entry.shape};
    if (!entry.is_on_device) continue;
    copy_tensor(view, downloaded.emplace_back(Tensor::allocate(view.dtype, view.shape)), engine.device());
    view = downloaded.back();
  }
  if (!weights.empty()) ingot::refit(engine, weights);
  for (auto& [name, entry] : entries_) entry.values.values = nullptr;
}

}  // namespace ingot::trt
