#include "plugins.h"

#include <span>

#include "built_in_plugins.h"
#include "ingot/tensorrt/engine.h"
#include "plugin_fields.h"
#include "plugin_registry.h"

namespace ingot::trt {
namespace {

// Attributes beside a plugin's own.
constexpr const char* kVersion = "plugin_version";
constexpr const char* kSpace = "plugin_namespace";
constexpr const char* kState = "ingot.state";        // What Plugin::save gave.
constexpr const char* kInstance = "ingot.instance";  // What remember_instance gave.
constexpr const char* kAliases = "ingot.aliases";    // Plugin::aliased_input of each output.
constexpr const char* kIsConfigured = "ingot.is_configured";

std::shared_ptr<Plugin> living_instance(const Attributes& attributes) {
  const auto number = attributes.find(kInstance);
  return number == attributes.end() ? nullptr : find_instance(number->second.integers.at(0));
}

Attributes attributes_of(const Plugin& plugin) {
  return {
      {kVersion, plugin.name().version}, {kSpace, plugin.name().space}, {kState, state_of(plugin.save())}};
}

std::shared_ptr<Plugin> plugin_for(const std::string& type, const Attributes& attributes) {
  const auto text = [&](const char* key, const char* fallback) {
    const auto found = attributes.find(key);
    return found == attributes.end() || found->second.texts.empty() ? fallback : found->second.texts.front();
  };
  const PluginName name = {type, text(kVersion, "1"), text(kSpace, "")};
  const std::shared_ptr<Creator> creator = find_creator(name);
  if (const auto instance = living_instance(attributes)) {
    if (!attributes.contains(kIsConfigured)) return instance;
    if (!creator) return instance->clone();
  }
  if (!creator)
    refuse("no creator is registered for version {} in the namespace '{}'", name.version, name.space);
  if (attributes.contains(kState)) return creator->restore(saved_fields(attributes.at(kState).texts));
  Fields fields;
  for (const Field& declared : creator->field_names()) {
    if (attributes.contains(declared.name))
      fields.push_back(field_of(declared, attributes.at(declared.name)));
  }
  return creator->create(fields);
}

class PluginOperator final : public CustomOperator {
 public:
  PluginOperator(const std::string& type, const Attributes& attributes)
      : plugin_(plugin_for(type, attributes)) {
    for (const char* key : {kInstance, kVersion, kSpace, kShapeInputs, kAliases}) {
      if (attributes.contains(key)) identity_[key] = attributes.at(key);
    }
    if (attributes.contains(kAliases)) aliases_ = attributes.at(kAliases).integers;
  }

  std::vector<TensorType> infer(std::vector<TensorType>& inputs) override {
    PluginTensors given;
    PluginTensors shape_inputs;
    for (const TensorType& input : inputs) {
      const bool is_for_shapes = given.size() == run_input_count(inputs.size());
      (is_for_shapes ? shape_inputs : given)
          .push_back(
              {from_native(input.dtype), {input.shape.begin() + (is_for_shapes ? 1 : 0), input.shape.end()}});
    }
    std::vector<TensorType> outputs;
    for (const PluginTensor& output : plugin_->configure(given, shape_inputs))
      outputs.push_back({to_native(output.type), output.shape});
    for (std::size_t i = 0; i < given.size(); ++i) inputs[i].dtype = to_native(given[i].type);
    identity_.erase(kAliases);
    for (int i = 0; i < std::ssize(outputs); ++i) {
      const int input = plugin_->aliased_input(i);
      if (input >= std::ssize(given)) refuse("its output {} aliases input {}, which it lacks", i, input);
      identity_[kAliases].integers.push_back(input);
    }
    return outputs;
  }

  std::optional<Attributes> save() const override {
    Attributes saved = identity_;
    saved.merge(attributes_of(*plugin_));
    saved[kIsConfigured] = 1;
    return saved;
  }

  std::size_t prepare(const OperatorCall& call) override {
    return plugin_->prepare(described(run_inputs(call)), described(call.outputs));
  }

  // Where there is no GPU, a plugin's addresses are on the host, like the program's own.
  void run_cpu(const OperatorCall& call) override {
    if (device_ != "cpu")
      refuse("a TensorRT plugin cannot run on the CPU while there is a GPU; set INGOT_DEVICE=cpu");
    run_cuda(call);
  }

  void run_cuda(const OperatorCall& call) override {
    addresses_.clear();
    for (const TensorView& input : run_inputs(call)) addresses_.push_back(input.data);
    const std::size_t first_output = addresses_.size();
    for (const TensorView& output : call.outputs) addresses_.push_back(output.data);
    // Others may still read the input, so the plugin changes a copy of it.
    for (std::size_t i = 0; i < aliases_.size(); ++i) {
      if (aliases_[i] < 0) continue;
      copy_tensor(call.inputs.at(aliases_[i]), call.outputs.at(i), device_, call.stream);
      addresses_[aliases_[i]] = call.outputs[i].data;
    }
    plugin_->enqueue(addresses_.data(), addresses_.data() + first_output, call.scratch, call.stream);
  }
  bool has_cuda() const override { return true; }

 private:
  std::size_t run_input_count(std::size_t all) const {
    const auto found = identity_.find(kShapeInputs);
    return all - (found == identity_.end() ? 0 : found->second.integers.size());
  }
  std::span<const TensorView> run_inputs(const OperatorCall& call) const {
    return std::span(call.inputs).first(run_input_count(call.inputs.size()));
  }

  static PluginTensors described(std::span<const TensorView> views) {
    PluginTensors tensors;
    for (const TensorView& view : views)
      tensors.push_back({from_native(view.dtype), {view.shape.begin(), view.shape.end()}});
    return tensors;
  }

  std::shared_ptr<Plugin> plugin_;
  Attributes identity_;
  std::vector<void*> addresses_;
  std::vector<std::int64_t> aliases_;
  std::string device_ = current_device();
};

}  // namespace

void register_type(const std::string& type) {
  register_operator(
      type, [type](const Attributes& given) { return std::make_unique<PluginOperator>(type, given); });
}

NetworkNode node_of(const std::shared_ptr<Plugin>& plugin) {
  if (std::optional<NetworkNode> own = built_in_node(*plugin)) return std::move(*own);
  const std::string type = plugin->name().type;
  if (type.find('.') != std::string::npos) refuse("a plugin's type cannot have a dot, as '{}' has", type);
  register_type(type);
  NetworkNode node = {"trt.plugins." + type, {}, {}, attributes_of(*plugin)};
  node.attributes[kInstance] = remember_instance(plugin);
  return node;
}

}  // namespace ingot::trt
