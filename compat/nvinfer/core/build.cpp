// From a definition and a builder's settings to Ingot's model and options.
#include "ingot/tensorrt/build.h"

#include <algorithm>
#include <utility>

#include "calibration.h"
#include "emitter.h"
#include "formats.h"
#include "settings_check.h"

namespace ingot::trt {
namespace {

using nvinfer1::BuilderFlag;

const NetworkTensor& input_named(const Definition& definition, const std::string& name) {
  const auto found = std::ranges::find(definition.inputs, name, &NetworkTensor::name);
  if (found == definition.inputs.end())
    refuse("a profile has '{}', which is not an input of the network", name);
  return **found;
}

// By a dynamic size's name, the fixed size that a concatenation holds it to.
std::map<std::string, std::int64_t> sizes_forced(Emitter& emitter) {
  std::map<std::string, std::int64_t> forced;
  for (const Layer& layer : emitter.definition.layers) {
    if (layer.type != LayerType::kCONCATENATION) continue;
    const Shape whole = emitter.network.info(emitter.value(*layer.outputs.front())).shape;
    for (const NetworkTensor* input : layer.inputs) {
      const TensorInfo part = emitter.network.info(emitter.value(*input));
      for (std::size_t axis = 0; axis < whole.size(); ++axis) {
        if (part.shape[axis] < 0 && whole[axis] >= 0) forced[part.axes[axis]] = whole[axis];
      }
    }
  }
  return forced;
}

// Programs that concatenate a dynamic batch with a constant's batch of 1 count on never setting its size.
void fix_forced_sizes(const Definition& definition, std::map<std::string, Shape>& shapes) {
  const auto is_dynamic = [](const auto& input) { return std::ranges::count(input.second, -1) > 0; };
  if (definition.parsed || definition.has_implicit_batch || std::ranges::none_of(shapes, is_dynamic)) return;
  try {
    Emitter emitter(definition, shapes);
    const std::map<std::string, std::int64_t> forced = sizes_forced(emitter);
    for (const NetworkTensor* input : definition.inputs) {
      const Names axes = emitter.network.info(emitter.value(*input)).axes;
      for (std::size_t axis = 0; axis < axes.size(); ++axis) {
        if (forced.contains(axes[axis])) shapes.at(input->name)[axis] = forced.at(axes[axis]);
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the build reports a wrong layer, if it is used.
  }
}

// TensorRT makes a dynamic size a fixed one where every profile gives it the same single value, or the
// network allows only one.
std::map<std::string, Shape> shapes_under(const Definition& definition,
                                          const std::vector<ProfileSettings>& profiles) {
  std::map<std::string, Shape> shapes;
  for (const NetworkTensor* input : definition.inputs) {
    Shape& shape = shapes[input->name] = input->input_shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      std::set<std::int64_t> sizes;
      for (const ProfileSettings& profile : profiles) {
        const auto found = profile.shapes.find(input->name);
        if (found == profile.shapes.end()) sizes.insert(-1);
        for (int i = 0; found != profile.shapes.end() && i < 3; ++i)
          sizes.insert(axis < found->second[i].size() ? found->second[i][axis] : -1);
      }
      if (shape[axis] < 0 && sizes.size() == 1) shape[axis] = *sizes.begin();
    }
  }
  fix_forced_sizes(definition, shapes);
  return shapes;
}

// The names of the nodes that an output depends on.
std::set<std::string> live_nodes(const Network& network) {
  const std::vector<NetworkNode> nodes = network.nodes();
  std::map<std::string, const NetworkNode*> unseen;
  for (const NetworkNode& node : nodes) {
    for (const std::string& output : node.outputs) unseen[output] = &node;
  }
  std::set<std::string> live;
  for (Names needed = network.outputs(); !needed.empty();) {
    const auto producer = unseen.extract(needed.back());
    needed.pop_back();
    if (!producer) continue;
    needed.insert(needed.end(), producer.mapped()->inputs.begin(), producer.mapped()->inputs.end());
    live.insert(producer.mapped()->name);
  }
  return live;
}

// Tells a monitor of Ingot's phases, one after another.
class Phases {
 public:
  explicit Phases(std::shared_ptr<ProgressMonitor> monitor) : monitor_(std::move(monitor)) {}

  void report(std::string_view phase, std::size_t done, std::size_t total) {
    if (!monitor_) return;
    if (phase != phase_ || done < done_ || total != total_) {
      finish_phase();
      monitor_->start(phase_ = phase, static_cast<int>(total_ = total));
      done_ = 0;
    }
    for (; done_ < std::min(done + 1, total); ++done_) {
      if (!monitor_->step(phase_, static_cast<int>(done_)))
        throw Error(Code::cancelled, "the progress monitor cancelled the build");
    }
  }

  // The engine may keep the function that reports, but the monitor need not outlive the build.
  void close() {
    finish_phase();
    monitor_.reset();
  }

 private:
  void finish_phase() {
    if (!phase_.empty()) monitor_->finish(std::exchange(phase_, {}));
  }

  std::shared_ptr<ProgressMonitor> monitor_;
  std::string phase_;
  std::size_t done_ = 0;
  std::size_t total_ = 0;
};

class Build {
 public:
  Build(Definition& definition, const BuildSettings& settings, const Log& log)
      : definition_(definition),
        settings_(settings),
        log_(log),
        shapes_(shapes_under(definition, settings.profiles)),
        emitter_(definition, shapes_, true) {}

  std::shared_ptr<LoadedEngine> run() {
    declare_ports();
    declare_debug_tensors();
    declare_written_inputs();
    add_profiles();
    choose_precision();
    describe();
    constexpr int kEffortByLevel[] = {0, 0, 1, 1, 2, 3};
    options_.effort = kEffortByLevel[std::clamp(settings_.optimization_level, 0, 5)];
    options_.scratch_limit = settings_.workspace;
    options_.log = native_log(log_);

    std::vector<std::shared_ptr<void>> kept = {settings_.allocator};
    for (const Layer& layer : definition_.layers) {
      if (layer.plugin) kept.push_back(layer.plugin);
    }
    return std::make_shared<LoadedEngine>(compile(), std::move(kept));
  }

 private:
  bool is_shape_tensor(const NetworkTensor& tensor) const {
    return std::ranges::any_of(settings_.profiles, [&](const ProfileSettings& profile) {
      return profile.values.contains(tensor.name);
    });
  }

  // An assertion has no result, so the first output passes through it.
  std::string after_assertions(std::string value) {
    for (const Layer& layer : definition_.layers) {
      if (layer.type != LayerType::kASSERTION) continue;
      const Numbers letters = layer.get("message");
      value = emitter_.network.add("ingot.Assert", {value, emitter_.value(*layer.inputs.at(0))},
                                   {{"message", std::string(letters.begin(), letters.end())}}, layer.name);
    }
    return value;
  }

  void declare_debug_tensors() {
    for (const NetworkTensor& tensor : definition_.tensors) {
      if (!tensor.is_debugged) continue;
      const std::string copy = emitter_.network.add("Identity", {emitter_.value(tensor)});
      emitter_.network.add_output(copy);
      options_.metadata[key::kDebugTensor + copy] = tensor.name;
    }
  }

  // The tensor that a layer has changed in place to make this one. Null if there is none.
  static const NetworkTensor* changed_into(const NetworkTensor& tensor) {
    const Layer* layer = tensor.producer;
    if (layer == nullptr) return nullptr;
    if (layer->type == LayerType::kKVCACHE_UPDATE) return layer->inputs.front();
    if (layer->plugin == nullptr) return nullptr;
    const auto output = std::ranges::find(layer->outputs, &tensor) - layer->outputs.begin();
    const int input = layer->plugin->aliased_input(static_cast<int>(output));
    return input < 0 ? nullptr : layer->inputs.at(input);
  }

  static const NetworkTensor* first_in_memory_of(const NetworkTensor& tensor) {
    const NetworkTensor* before = changed_into(tensor);
    return before == nullptr ? &tensor : first_in_memory_of(*before);
  }

  // A program finds a plugin's changes in its own input. So the last value of each is a hidden output.
  void declare_written_inputs() {
    std::map<const NetworkTensor*, const NetworkTensor*> last_values;
    for (const NetworkTensor& tensor : definition_.tensors) {
      if (tensor.producer == nullptr || tensor.producer->plugin == nullptr) continue;
      if (const NetworkTensor* first = first_in_memory_of(tensor); first->is_input)
        last_values[first] = &tensor;
    }
    for (const NetworkTensor* input : definition_.inputs) {
      if (!last_values.contains(input)) continue;
      const std::string copy = emitter_.network.add("Identity", {emitter_.value(*last_values[input])});
      emitter_.network.add_output(copy);
      options_.metadata[key::kWrittenInput + copy] = input->name;
      if (const DType own = to_native(definition_.type_of(*input)); own != emitter_.network.info(copy).dtype)
        options_.output_formats[copy] = to_string(own);
    }
  }

  void declare_port(const NetworkTensor& tensor, const std::string& native,
                    std::map<std::string, std::string>& formats) {
    Shape shape = emitter_.network.info(native).shape;
    if (definition_.has_implicit_batch && !shape.empty()) shape.erase(shape.begin());
    if (const auto format = choose_format(tensor.allowed_formats, tensor.name, shape);
        format != nvinfer1::TensorFormat::kLINEAR)
      options_.metadata[key::kFormat + native] = std::to_string(static_cast<int>(format));
    if (tensor.is_on_host && !is_shape_tensor(tensor))
      refuse("'{}' is to be on the host, where Ingot takes only shape tensors", tensor.name);
    if (native != tensor.name) options_.metadata[key::kAlias + native] = tensor.name;
    const DType own = emitter_.network.info(native).dtype;
    const DType bound = to_native(tensor.has_type ? tensor.type : from_native(own, definition_.generation));
    if (bound == own) return;
    formats[native] = to_string(bound);
    if (bound == DType::i8 && is_floating(own) && tensor.range > 0)
      formats[native] += fmt::format(":scale{}/127", tensor.range);
  }

  void declare_ports() {
    Network& network = emitter_.network;
    if (definition_.outputs.empty()) refuse("the network has no output; mark one");
    for (const NetworkTensor* input : definition_.inputs)
      declare_port(*input, emitter_.value(*input), options_.input_formats);
    for (const std::string& output : network.outputs()) network.remove_output(output);
    std::set<std::string> names;
    for (const NetworkTensor* output : definition_.outputs) {
      if (!names.insert(output->name).second) refuse("two outputs are named '{}'", output->name);
      // A node of a parsed model may hold on to a name that the user has given to another tensor.
      std::string native = emitter_.value(*output);
      if (output == definition_.outputs.front()) native = after_assertions(native);
      if (const NetworkTensor* first = first_in_memory_of(*output); first != output)
        options_.metadata[key::kAliasedInput + output->name] = first->name;
      if (native != output->name || std::ranges::count(network.inputs(), native) > 0)
        native = network.add_node({"Identity", {native}, {network.has(output->name) ? "" : output->name}})[0];
      network.add_output(native);
      declare_port(*output, native, options_.output_formats);
    }
  }

  // Where the network has fixed a size within the range, only that one is left.
  ShapeRange narrowed(ShapeRange range, const NetworkTensor& input) const {
    const Shape& shape = shapes_.at(input.name);
    if (std::set{shape.size(), range.min.size(), range.opt.size(), range.max.size()}.size() > 1) return range;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (input.input_shape[axis] < 0 && range.min[axis] <= shape[axis] && shape[axis] <= range.max[axis] &&
          shape[axis] >= 0)
        range.min[axis] = range.opt[axis] = range.max[axis] = shape[axis];
    }
    return range;
  }

  void add_profiles() {
    if (definition_.has_implicit_batch) {
      const std::int64_t most = std::max(settings_.max_batch_size, 1);
      options_.metadata[key::kMaxBatch] = std::to_string(most);
      if (!definition_.inputs.empty()) options_.profiles = {{{"batch", {{1}, {most}, {most}}}}};
      return;
    }
    for (const ProfileSettings& given : settings_.profiles) {
      Profile& profile = options_.profiles.emplace_back();
      for (const auto& [name, range] : given.shapes) {
        const NetworkTensor& input = input_named(definition_, name);
        profile[emitter_.value(input)] = narrowed({range[0], range[1], range[2]}, input);
      }
      for (const auto& [name, range] : given.values) {
        for (const Shape& values : range)
          options_.metadata[key::kShapeValues + input_named(definition_, name).name] +=
              shape_text(values) + "\n";
      }
    }
  }

  void choose_precision() {
    if (settings_.has(BuilderFlag::kTF32)) options_.precision = "tf32";
    if (definition_.is_strongly_typed) return;
    if (settings_.has(BuilderFlag::kBF16)) options_.precision = "bf16";
    if (settings_.has(BuilderFlag::kFP16)) options_.precision = "fp16";
    const std::set<std::string> live = live_nodes(emitter_.network);
    for (const Layer& layer : definition_.layers) {
      const std::string& name =
          layer.parsed_name.empty() || layer.is_rewritten ? layer.name : layer.parsed_name;
      const bool asks_for_fp32 =
          layer.get("precision") == Numbers{static_cast<double>(DataType::kFLOAT)} ||
          (layer.output_types.contains(0) && layer.output_types.at(0) == DataType::kFLOAT);
      if (asks_for_fp32 && live.contains(name)) options_.keep_fp32.push_back(name);
    }
  }

  void describe() {
    std::map<std::string, std::string>& metadata = options_.metadata;
    metadata[key::kName] = definition_.name;
    metadata[key::kProfiles] = std::to_string(std::max<std::size_t>(options_.profiles.size(), 1));
    if (settings_.has(BuilderFlag::kWEIGHT_STREAMING)) metadata[key::kStreamsWeights] = "1";
    if (settings_.is_detailed) metadata[key::kDetailed] = "1";
    if (settings_.has(BuilderFlag::kREFIT) || settings_.has(BuilderFlag::kREFIT_IDENTICAL) ||
        settings_.has(BuilderFlag::kREFIT_INDIVIDUAL) || settings_.has(BuilderFlag::kSTRIP_PLAN)) {
      metadata[key::kRefittable] = "1";
      describe_weights();
    }
  }

  // Which initializer each layer has in each WeightsRole, for IRefitter::setWeights.
  void describe_weights() {
    constexpr std::array<std::string_view, 5> kRoles = {"kernel", "bias", "shift", "scale", "constant"};
    auto weights = emitter_.layer_weights;
    for (const Layer& layer : definition_.layers) {
      const bool has_kernel =
          layer.type == LayerType::kCONVOLUTION || layer.type == LayerType::kDECONVOLUTION;
      for (std::size_t i = 1; has_kernel && !layer.parsed_name.empty() && i < layer.inputs.size(); ++i) {
        if (layer.inputs[i] != nullptr)
          weights[layer.name][std::string(kRoles.at(i - 1))] = layer.inputs[i]->parsed_name;
      }
    }
    for (const auto& [layer, roles] : weights) {
      for (const auto& [role, initializer] : roles) {
        const auto number = std::ranges::find(kRoles, role) - kRoles.begin();
        options_.metadata[fmt::format("{}{}.{}", key::kLayerWeights, number, layer)] = initializer;
      }
    }
  }

  Engine compile() {
    const auto phases = std::make_shared<Phases>(settings_.monitor);
    options_.progress = [phases](std::string_view phase, std::size_t done, std::size_t total) {
      phases->report(phase, done, total);
    };
    try {
      Engine engine = settings_.has(BuilderFlag::kINT8) && !definition_.is_strongly_typed
                          ? build_int8(emitter_, settings_, options_, log_)
                          : build(emitter_.network.to_onnx(), options_);
      phases->close();
      return engine;
    } catch (...) {
      phases->close();
      throw;
    }
  }

  Definition& definition_;
  const BuildSettings& settings_;
  const Log& log_;
  const std::map<std::string, Shape> shapes_;
  Emitter emitter_;
  Options options_ = {.device = current_device()};
};

}  // namespace

std::shared_ptr<LoadedEngine> build_engine(Definition& definition, const BuildSettings& settings,
                                           const Log& log) {
  check_settings(definition, settings, log);
  return Build(definition, settings, log).run();
}

}  // namespace ingot::trt
