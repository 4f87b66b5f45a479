#include "ingot/tensorrt/engine.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <nlohmann/json.hpp>
#include <sstream>

#include "common.h"
#include "formats.h"
#include "notation/layer_info.h"

namespace ingot::trt {
namespace {

using nvinfer1::LayerInformationFormat;
using nvinfer1::OptProfileSelector;

using notation::Json;

// A model's names need not be UTF-8.
std::string json_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

bool lies_between(const Shape& least, const Shape& given, const Shape& most) {
  return std::ranges::equal(least, given, std::less_equal()) &&
         std::ranges::equal(given, most, std::less_equal());
}

std::string metadata_or(const Engine& engine, const std::string& name, const std::string& fallback) {
  const auto found = engine.metadata().find(name);
  return found == engine.metadata().end() ? fallback : found->second;
}

}  // namespace

// What costs a second reading of the plan.
struct LoadedEngine::Details {
  std::once_flag is_read;
  std::vector<DimensionInfo> dimensions;
  std::vector<Profile> profiles;
  PlanInfo plan;
  std::once_flag is_described;
  Json layers = Json::array();

  const Json& layers_of(const Engine& engine, bool is_detailed) {
    std::call_once(is_described, [&] {
      for (const StepInfo& step : plan.steps) layers.push_back(notation::layer_name(step));
      if (is_detailed) layers = notation::detailed_layers(engine, plan.steps);
    });
    return layers;
  }
};

LoadedEngine::LoadedEngine(const Engine& engine, std::vector<std::shared_ptr<void>> kept)
    : name(metadata_or(engine, key::kName, "Unnamed Network 0")),
      has_implicit_batch(engine.metadata().contains(key::kMaxBatch)),
      max_batch_size(std::stoi(metadata_or(engine, key::kMaxBatch, "1"))),
      is_refittable(engine.metadata().contains(key::kRefittable)),
      is_detailed(engine.metadata().contains(key::kDetailed)),
      kept_(std::move(kept)),
      engine_(std::make_shared<Engine>(engine)),
      details_(std::make_shared<Details>()) {
  for (const auto* tensors : {&engine.inputs(), &engine.outputs()}) {
    for (const TensorInfo& tensor : *tensors) {
      if (const auto debugged = engine.metadata().find(key::kDebugTensor + tensor.name);
          debugged != engine.metadata().end()) {
        debug_tensors[debugged->second] = tensor.name;
        continue;
      }
      if (const auto written = engine.metadata().find(key::kWrittenInput + tensor.name);
          written != engine.metadata().end()) {
        written_inputs[written->second] = tensor.name;
        continue;
      }
      Port& port =
          ports.emplace_back(Port{metadata_or(engine, key::kAlias + tensor.name, tensor.name), tensor.name,
                                  from_native(tensor.dtype), tensor.shape, tensors == &engine.inputs()});
      if (port.is_input && std::ranges::count(engine.outputs(), tensor.name, &TensorInfo::name) > 0)
        port.name = name_of_passed_input(port.name);
      if (tensor.is_sequence || to_native(port.type) != tensor.dtype)
        refuse("TensorRT's interface has no type for '{}'; build the engine through that interface",
               port.name);
      if (has_implicit_batch && !port.shape.empty()) port.shape.erase(port.shape.begin());
      set_format(port,
                 nvinfer1::TensorFormat(std::stoi(metadata_or(engine, key::kFormat + tensor.name, "0"))));
      std::istringstream values(metadata_or(engine, key::kShapeValues + port.name, ""));
      for (std::string text; std::getline(values, text);) port.shape_values.push_back(parse_shape_text(text));
    }
  }
  // An engine from `ingot build` tells its profiles only through its dynamic sizes.
  profile_count = std::stoi(metadata_or(engine, key::kProfiles, "0"));
  if (profile_count == 0)
    profile_count =
        details().dimensions.empty() ? 1 : static_cast<int>(details().dimensions.front().opt.size());
  for (int profile = 0; profile < profile_count; ++profile) {
    for (const Port& port : ports)
      binding_names_.push_back(profile == 0 ? port.name
                                            : Text(fmt::format("{} [profile {}]", port.name, profile)));
  }
}

std::shared_ptr<LoadedEngine> LoadedEngine::deserialize(const void* data, std::size_t size, const Log& log,
                                                        std::shared_ptr<void> allocator) {
  if (data == nullptr || size == 0) refuse("the serialised engine is empty");
  // The caller may free its bytes, and still serialise or refit the engine.
  constexpr std::align_val_t kAlignment{256};
  const std::shared_ptr<void> copy(operator new(size, kAlignment),
                                   [](void* at) { operator delete(at, kAlignment); });
  Bytes bytes(std::memcpy(copy.get(), data, size), size);
  bytes.owner = copy;
  return std::make_shared<LoadedEngine>(load(bytes, {.device = current_device(), .log = native_log(log)}),
                                        std::vector{std::move(allocator)});
}

const LoadedEngine::Details& LoadedEngine::details() const {
  std::call_once(details_->is_read, [&] {
    EngineInfo info = engine_->info();
    details_->dimensions = std::move(info.dimensions);
    details_->profiles = std::move(info.profiles);
    for (PlanInfo& plan : info.plans) {
      if (plan.is_current && (plan.target == "cpu") == (engine_->device() == "cpu"))
        details_->plan = std::move(plan);
    }
  });
  return *details_;
}

Blob LoadedEngine::serialize() const {
  const Bytes bytes = engine_->to_bytes();
  return {bytes.data, bytes.size, bytes.owner};
}

int LoadedEngine::find(const Text& tensor) const {
  const auto found = std::ranges::find(ports, tensor, &Port::name);
  return found == ports.end() ? -1 : static_cast<int>(found - ports.begin());
}

const Port& LoadedEngine::port(const Text& tensor) const {
  if (const int index = find(tensor); index >= 0) return ports[index];
  refuse("the engine has no tensor named '{}'; it has '{}'", tensor,
         fmt::join(binding_names_.begin(), binding_names_.begin() + std::ssize(ports), "', '"));
}

int LoadedEngine::find_binding(const Text& binding) const {
  const auto found = std::ranges::find(binding_names_, binding);
  return found == binding_names_.end() ? -1 : static_cast<int>(found - binding_names_.begin());
}

const Text& LoadedEngine::binding_name(int index) const {
  if (index < 0 || index >= binding_count())
    refuse("there is no binding {}; the engine has {}", index, binding_count());
  return binding_names_[index];
}

const Port& LoadedEngine::binding(int index) const {
  binding_name(index);
  return ports[index % ports.size()];
}

Shape LoadedEngine::profile_shape(const Port& input, int profile,
                                  nvinfer1::OptProfileSelector selector) const {
  if (!input.is_input) refuse("'{}' is an output, and profiles are for inputs", input.name);
  if (profile < 0 || profile >= profile_count)
    refuse("there is no profile {}; the engine has {}", profile, profile_count);
  if (has_implicit_batch) return input.shape;
  const TensorInfo& tensor = engine_->inputs()[&input - ports.data()];
  if (profile < std::ssize(details().profiles)) {
    const auto given = details().profiles[profile].find(tensor.name);
    if (given != details().profiles[profile].end() && given->second.opt.size() == tensor.shape.size())
      return std::array{given->second.min, given->second.opt, given->second.max}.at(
          static_cast<int>(selector));
  }
  Shape shape = tensor.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    for (const DimensionInfo& size : details().dimensions) {
      if (size.name != tensor.axes[axis] || tensor.shape[axis] >= 0) continue;
      shape[axis] = std::array{size.min, size.opt, size.max}.at(static_cast<int>(selector)).at(profile);
    }
  }
  return shape;
}

const Shape& LoadedEngine::profile_values(const Port& input, int profile,
                                          nvinfer1::OptProfileSelector selector) const {
  const std::size_t index = 3 * static_cast<std::size_t>(profile) + static_cast<std::size_t>(selector);
  if (index >= input.shape_values.size()) refuse("profile {} has no values for '{}'", profile, input.name);
  return input.shape_values[index];
}

// Programs size their buffers by a profile's maximum, so a larger shape would overrun them.
void LoadedEngine::check_shape(const Port& input, int profile, const Shape& shape) const {
  if (has_implicit_batch || std::ranges::count(input.shape, -1) == 0 ||
      profile >= std::ssize(details().profiles))
    return;
  const Profile& given = details().profiles[profile];
  const auto is_given = [&](const std::string& key) { return given.contains(key); };
  if (!is_given(input.native_name) &&
      std::ranges::none_of(engine_->inputs()[&input - ports.data()].axes, is_given))
    return;
  const Shape least = profile_shape(input, profile, OptProfileSelector::kMIN);
  const Shape most = profile_shape(input, profile, OptProfileSelector::kMAX);
  if (!lies_between(least, shape, most)) {
    refuse("input '{}' cannot be {}: profile {} takes {} to {}; build the engine with a wider profile",
           input.name, shape_text(shape), profile, shape_text(least), shape_text(most));
  }
}

void LoadedEngine::check_values(const Port& input, int profile, const Shape& values) const {
  const Shape& least = profile_values(input, profile, OptProfileSelector::kMIN);
  const Shape& most = profile_values(input, profile, OptProfileSelector::kMAX);
  if (!lies_between(least, values, most)) {
    refuse("input '{}' cannot hold {}: profile {} takes {} to {}; build the engine with a wider profile",
           input.name, values, profile, least, most);
  }
}

const char* LoadedEngine::aliased_input(const Text& output) const {
  const auto found = engine_->metadata().find(key::kAliasedInput + output);
  return found == engine_->metadata().end() ? nullptr : found->second.c_str();
}

std::int64_t LoadedEngine::weights_size() const {
  return static_cast<std::int64_t>(details().plan.typical_memory.weights);
}

std::size_t LoadedEngine::device_memory_size() const {
  return details().plan.largest_memory.activations + details().plan.largest_memory.scratch;
}

std::int64_t LoadedEngine::streamable_weights_size() const {
  const bool streams = engine_->metadata().contains(key::kStreamsWeights);
  return streams ? weights_size() : 0;
}

std::int64_t LoadedEngine::weight_budget() const {
  return weight_budget_ < 0 ? streamable_weights_size() : weight_budget_;
}

void LoadedEngine::set_weight_budget(std::int64_t bytes) {
  const std::int64_t weights = streamable_weights_size();
  if (weights == 0) refuse("the engine was not built with the flag WEIGHT_STREAMING");
  if (bytes < 0) refuse("a budget for weights cannot be negative");
  if (engine_.use_count() > 1) refuse("the budget for weights cannot change while the engine has contexts");
  // The CPU reads weights where they lie. A GPU needs room for a few layers' weights at the least, which
  // only a refusal tells.
  constexpr std::int64_t kLeast = 1 << 20;
  const MemoryNeed& need = details().plan.largest_memory;
  for (std::int64_t room = bytes; engine_->device() != "cpu"; room = std::max(2 * room, kLeast)) {
    const std::string limit = room >= weights ? "" : std::to_string(need.total() - need.weights + room);
    try {
      *engine_ = load(engine_->to_bytes(), {.device = engine_->device(), .memory_limit = limit});
      break;
    } catch (const Error& error) {
      if (error.code() != Code::out_of_memory || limit.empty()) throw;
    }
  }
  weight_budget_ = std::min(bytes, weights);
}

int LoadedEngine::layer_count() const { return static_cast<int>(details().plan.steps.size()); }

Text LoadedEngine::describe_layer(int index, LayerInformationFormat format) const {
  if (index < 0 || index >= layer_count())
    refuse("there is no layer {}; the engine has {}", index, layer_count());
  const StepInfo& step = details().plan.steps[index];
  if (format == LayerInformationFormat::kJSON)
    return json_text(details_->layers_of(*engine_, is_detailed)[index]);
  if (!is_detailed) return notation::layer_name(step);
  return fmt::format("Name: {}, LayerType: {}, TacticName: {}", notation::layer_name(step), step.name,
                     step.kernel);
}

Text LoadedEngine::describe(LayerInformationFormat format) const {
  if (format == LayerInformationFormat::kJSON) {
    details();
    const Json& layers = details_->layers_of(*engine_, is_detailed);
    return json_text({{"Layers", layers}, {"Bindings", binding_names_}}, 2) + "\n";
  }
  std::vector<std::string> layers;
  for (int i = 0; i < layer_count(); ++i) layers.push_back(describe_layer(i, format));
  return fmt::format("Layers:\n{}\n\nBindings:\n{}\n", fmt::join(layers, "\n"),
                     fmt::join(binding_names_, "\n"));
}

}  // namespace ingot::trt
