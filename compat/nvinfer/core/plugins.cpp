#include "plugins.h"

#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <random>
#include <set>

#include "ingot/tensorrt/engine.h"

namespace ingot::trt {
namespace {

using nvinfer1::PluginFieldType;

// Attributes beside a plugin's own.
constexpr const char* kVersion = "plugin_version";
constexpr const char* kSpace = "plugin_namespace";
constexpr const char* kState = "ingot.state";        // What Plugin::save gave.
constexpr const char* kInstance = "ingot.instance";  // Into Registry::instances.
constexpr const char* kIsConfigured = "ingot.is_configured";

template <class T, class Given>
void append_as(std::string& bytes, const std::vector<Given>& values) {
  for (const Given value : values) {
    const auto element = static_cast<T>(value);
    bytes.append(reinterpret_cast<const char*>(&element), sizeof element);
  }
}

template <class T>
std::vector<T> elements_in(const Field& field) {
  const auto* first = reinterpret_cast<const T*>(field.bytes.data());
  return {first, first + field.bytes.size() / sizeof(T)};
}

// A plugin that is one of Ingot's own operators. Its fields become that node's attributes.
class BuiltIn final : public Plugin {
 public:
  BuiltIn(PluginName name, int outputs, Fields fields)
      : name_(std::move(name)), outputs_(outputs), fields_(std::move(fields)) {}

  PluginName name() const override { return name_; }
  int output_count() const override { return outputs_; }
  std::shared_ptr<Plugin> clone() const override { return std::make_shared<BuiltIn>(*this); }
  Fields save() const override { return fields_; }
  PluginTensors configure(PluginTensors& /*inputs*/) override { refuse_call(); }
  std::size_t prepare(const PluginTensors& /*in*/, const PluginTensors& /*out*/) override { refuse_call(); }
  void enqueue(const void* const* /*in*/, void** /*out*/, void* /*workspace*/, void* /*stream*/) override {
    refuse_call();
  }

  NetworkNode node() const {
    NetworkNode node = {name_.type};
    for (const Field& field : fields_) {
      Attribute& attribute = node.attributes[field.name];
      if (field.type == PluginFieldType::kFLOAT32) attribute.reals = elements_in<float>(field);
      if (field.type == PluginFieldType::kINT64) attribute.integers = elements_in<std::int64_t>(field);
      if (field.type != PluginFieldType::kINT32) continue;
      for (const std::int32_t value : elements_in<std::int32_t>(field)) attribute.integers.push_back(value);
    }
    return node;
  }

 private:
  [[noreturn]] void refuse_call() const { refuse("{} runs only as a part of a network", name_.type); }

  PluginName name_;
  int outputs_;
  Fields fields_;
};

class EfficientNmsCreator final : public Creator {
 public:
  EfficientNmsCreator() { name = {"EfficientNMS_TRT", "1", ""}; }

  Fields field_names() const override {
    Fields fields = {{"score_threshold", PluginFieldType::kFLOAT32, 1},
                     {"iou_threshold", PluginFieldType::kFLOAT32, 1}};
    for (const char* field :
         {"max_output_boxes", "background_class", "score_activation", "class_agnostic", "box_coding"})
      fields.push_back({field, PluginFieldType::kINT32, 1});
    return fields;
  }
  std::shared_ptr<Plugin> create(const Fields& fields) const override {
    return std::make_shared<BuiltIn>(name, 4, fields);
  }
  std::shared_ptr<Plugin> restore(const Fields& saved) const override { return create(saved); }
};

struct Registry {
  std::mutex mutex;
  std::vector<std::shared_ptr<Creator>> creators = {std::make_shared<EfficientNmsCreator>()};
  std::map<std::int64_t, std::weak_ptr<Plugin>> instances;
  std::set<std::string> texts;
  // Another process must not take its own plugins for those that an engine names.
  std::int64_t next_instance = static_cast<std::int64_t>(std::random_device()()) << 30;
};

// Never destroyed: creators register, and may leave, while static objects are made and destroyed.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

std::shared_ptr<Plugin> living_instance(const Attributes& attributes) {
  const auto number = attributes.find(kInstance);
  if (number == attributes.end()) return nullptr;
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().instances.find(number->second.integers.at(0));
  return found == registry().instances.end() ? nullptr : found->second.lock();
}

Attributes attributes_of(const Plugin& plugin) {
  std::vector<std::string> state = {"fields"};  // A list of texts must not be empty.
  for (const Field& field : plugin.save()) {
    state.insert(state.end(), {field.name, std::to_string(static_cast<int>(field.type)),
                               std::to_string(field.length), field.bytes});
  }
  return {{kVersion, plugin.name().version}, {kSpace, plugin.name().space}, {kState, state}};
}

Fields saved_fields(const std::vector<std::string>& state) {
  Fields fields;
  for (std::size_t i = 1; i + 4 <= state.size(); i += 4) {
    fields.push_back({state[i], static_cast<PluginFieldType>(std::stoi(state[i + 1])),
                      std::stoi(state[i + 2]), state[i + 3]});
  }
  return fields;
}

// An ONNX node's attribute, in the type that the creator declares where that can hold it.
Field field_of(Field field, const Attribute& attribute) {
  if (!attribute.texts.empty()) {
    field.bytes = fmt::format("{}", fmt::join(attribute.texts, std::string_view("\0", 1)));
    return {field.name, PluginFieldType::kCHAR, static_cast<std::int32_t>(field.bytes.size()), field.bytes};
  }
  if (!attribute.tensors.empty()) {
    const Tensor& tensor = attribute.tensors.front();
    const std::map<DType, PluginFieldType> types = {
        {DType::f32, PluginFieldType::kFLOAT32}, {DType::f16, PluginFieldType::kFLOAT16},
        {DType::f64, PluginFieldType::kFLOAT64}, {DType::bf16, PluginFieldType::kBF16},
        {DType::i8, PluginFieldType::kINT8},     {DType::i16, PluginFieldType::kINT16},
        {DType::i32, PluginFieldType::kINT32},   {DType::i64, PluginFieldType::kINT64}};
    if (!types.contains(tensor.dtype))
      refuse("a plugin cannot take '{}' as {}", field.name, to_string(tensor.dtype));
    if (tensor.dtype == DType::i64 && field.type == PluginFieldType::kINT32)
      return field_of(field, Shape(tensor.as<std::int64_t>(), tensor.as<std::int64_t>() + tensor.count()));
    return {field.name, types.at(tensor.dtype), static_cast<std::int32_t>(tensor.count()),
            std::string(tensor.as<char>(), tensor.bytes())};
  }
  field.length = static_cast<std::int32_t>(attribute.reals.size() + attribute.integers.size());
  if (!attribute.reals.empty() || field.type == PluginFieldType::kFLOAT32) {
    field.type = PluginFieldType::kFLOAT32;
    append_as<float>(field.bytes, attribute.reals);
    append_as<float>(field.bytes, attribute.integers);
  } else if (field.type == PluginFieldType::kINT64) {
    append_as<std::int64_t>(field.bytes, attribute.integers);
  } else {
    field.type = PluginFieldType::kINT32;
    append_as<std::int32_t>(field.bytes, attribute.integers);
  }
  return field;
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

void register_type(const std::string& type) {
  register_operator(
      type, [type](const Attributes& given) { return std::make_unique<PluginOperator>(type, given); });
}

}  // namespace

NetworkNode node_of(const std::shared_ptr<Plugin>& plugin) {
  if (const auto* own = dynamic_cast<const BuiltIn*>(plugin.get())) return own->node();
  const std::string type = plugin->name().type;
  if (type.find('.') != std::string::npos) refuse("a plugin's type cannot have a dot, as '{}' has", type);
  register_type(type);
  NetworkNode node = {"trt.plugins." + type, {}, {}, attributes_of(*plugin)};
  const std::scoped_lock lock(registry().mutex);
  std::erase_if(registry().instances, [](const auto& entry) { return entry.second.expired(); });
  node.attributes[kInstance] = ++registry().next_instance;
  registry().instances[registry().next_instance] = plugin;
  return node;
}

bool register_creator(std::shared_ptr<Creator> creator) {
  const PluginName name = creator->name;
  const std::scoped_lock lock(registry().mutex);
  for (const std::shared_ptr<Creator>& known : registry().creators) {
    if (known->name.type == name.type && known->name.version == name.version &&
        known->name.space == name.space)
      return false;
  }
  registry().creators.push_back(std::move(creator));
  register_type(name.type);
  return true;
}

bool deregister_creator(const void* object) {
  const std::scoped_lock lock(registry().mutex);
  return std::erase_if(registry().creators, [&](const auto& known) { return known->object == object; }) > 0;
}

std::vector<std::shared_ptr<Creator>> all_creators() {
  const std::scoped_lock lock(registry().mutex);
  return registry().creators;
}

std::shared_ptr<Creator> find_creator(const PluginName& name) {
  for (const std::shared_ptr<Creator>& known : all_creators()) {
    if (known->name.type == name.type && known->name.version == name.version &&
        known->name.space == name.space)
      return known;
  }
  return nullptr;
}

void* open_plugin_library(const std::string& path) {
  load_operators(path);
  return dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
}

void* find_function(void* library, const char* name) { return dlsym(library, name); }

std::atomic<void*>& plugin_logger() {
  static std::atomic<void*> logger;
  return logger;
}

const char* lasting_text(const std::string& text) {
  const std::scoped_lock lock(registry().mutex);
  return registry().texts.insert(text).first->c_str();
}

std::size_t field_size(PluginFieldType type) {
  switch (type) {
    case PluginFieldType::kDIMS: return 0;
    case PluginFieldType::kFLOAT64:
    case PluginFieldType::kINT64: return 8;
    case PluginFieldType::kFLOAT32:
    case PluginFieldType::kINT32: return 4;
    case PluginFieldType::kFLOAT16:
    case PluginFieldType::kBF16:
    case PluginFieldType::kINT16: return 2;
    default: return 1;
  }
}

}  // namespace ingot::trt
