#include "plugins.h"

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
    for (const char* key : {kInstance, kVersion, kSpace}) {
      if (attributes.contains(key)) identity_[key] = attributes.at(key);
    }
  }

  std::vector<TensorType> infer(std::vector<TensorType>& inputs) override {
    PluginTensors given;
    for (const TensorType& input : inputs) given.push_back({from_native(input.dtype), input.shape});
    std::vector<TensorType> outputs;
    for (const PluginTensor& output : plugin_->configure(given))
      outputs.push_back({to_native(output.type), output.shape});
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].dtype = to_native(given[i].type);
    return outputs;
  }

  std::optional<Attributes> save() const override {
    Attributes saved = identity_;
    saved.merge(attributes_of(*plugin_));
    saved[kIsConfigured] = 1;
    return saved;
  }

  std::size_t prepare(const OperatorCall& call) override {
    return plugin_->prepare(described(call.inputs), described(call.outputs));
  }

  // Where there is no GPU, a plugin's addresses are on the host, like the program's own.
  void run_cpu(const OperatorCall& call) override {
    if (!expects_host_)
      refuse("a TensorRT plugin cannot run on the CPU while there is a GPU; set INGOT_DEVICE=cpu");
    run_cuda(call);
  }

  void run_cuda(const OperatorCall& call) override {
    addresses_.clear();
    for (const TensorView& input : call.inputs) addresses_.push_back(input.data);
    for (const TensorView& output : call.outputs) addresses_.push_back(output.data);
    plugin_->enqueue(addresses_.data(), addresses_.data() + call.inputs.size(), call.scratch, call.stream);
  }
  bool has_cuda() const override { return true; }

 private:
  static PluginTensors described(const std::vector<TensorView>& views) {
    PluginTensors tensors;
    for (const TensorView& view : views)
      tensors.push_back({from_native(view.dtype), {view.shape.begin(), view.shape.end()}});
    return tensors;
  }

  std::shared_ptr<Plugin> plugin_;
  Attributes identity_;
  std::vector<void*> addresses_;
  bool expects_host_ = current_device() == "cpu";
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
