#include "nms_plugin.h"

namespace ingot::trt {
namespace {

using nvinfer1::PluginFieldType;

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

}  // namespace

std::shared_ptr<Creator> efficient_nms_creator() { return std::make_shared<EfficientNmsCreator>(); }

std::optional<NetworkNode> built_in_node(const Plugin& plugin) {
  const auto* own = dynamic_cast<const BuiltIn*>(&plugin);
  return own == nullptr ? std::nullopt : std::optional(own->node());
}

}  // namespace ingot::trt
