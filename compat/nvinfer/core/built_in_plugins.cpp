#include "built_in_plugins.h"

#include <iterator>
#include <sstream>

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
  bool is_built_in() const override { return true; }
  int output_count() const override { return outputs_; }
  std::shared_ptr<Plugin> clone() const override { return std::make_shared<BuiltIn>(*this); }
  Fields save() const override { return fields_; }
  PluginTensors configure(PluginTensors& /*inputs*/, const PluginTensors& /*shape_inputs*/) override {
    refuse_call();
  }
  std::size_t prepare(const PluginTensors& /*in*/, const PluginTensors& /*out*/) override { refuse_call(); }
  void enqueue(const void* const* /*in*/, void** /*out*/, void* /*workspace*/, void* /*stream*/) override {
    refuse_call();
  }

  NetworkNode node() const {
    NetworkNode node = {"trt." + name_.type};
    node.attributes["plugin_version"] = name_.version;
    for (const Field& field : fields_) {
      Attribute& attribute = node.attributes[field.name];
      if (field.type == PluginFieldType::kFLOAT32) attribute.reals = elements_in<float>(field);
      if (field.type == PluginFieldType::kINT64) attribute.integers = elements_in<std::int64_t>(field);
      if (field.type == PluginFieldType::kCHAR) attribute.texts.emplace_back(field.bytes.c_str());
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

// The operators are in src/frontend/onnx/ops.
struct Description {
  const char* type;
  const char* versions;
  int outputs;
  const char* integer_fields;
  const char* float_fields;
};

constexpr const char* kBatchedNmsIntegers =
    "shareLocation backgroundLabelId numClasses topK keepTopK isNormalized clipBoxes scoreBits "
    "caffeSemantics";
constexpr Description kBuiltIns[] = {
    {"BatchedNMS_TRT", "1", 4, kBatchedNmsIntegers, "scoreThreshold iouThreshold"},
    {"BatchedNMSDynamic_TRT", "1", 4, kBatchedNmsIntegers, "scoreThreshold iouThreshold"},
    {"Clip_TRT", "1", 1, "", "clipMin clipMax"},
    {"CustomEmbLayerNormPluginDynamic", "1 2 3 4 5 6", 2, "output_fp16 full_mask mha_type_id",
     "bert_embeddings_layernorm_beta bert_embeddings_layernorm_gamma bert_embeddings_word_embeddings "
     "bert_embeddings_token_type_embeddings bert_embeddings_position_embeddings"},
    {"CustomFCPluginDynamic", "1", 1, "out_dims type_id", "W"},
    {"CustomGeluPluginDynamic", "1", 1, "type_id", "bias"},
    {"CustomQKVToContextPluginDynamic", "1 2 4 5", 1,
     "type_id hidden_size num_heads has_mask var_seqlen use_int8_scale_max", "dq_probs"},
    {"CustomSkipLayerNormPluginDynamic", "1 2 5 6", 1, "ld type_id", "beta gamma bias"},
    {"EfficientNMS_TRT", "1", 4,
     "max_output_boxes background_class score_activation class_agnostic box_coding",
     "score_threshold iou_threshold"},
    {"GroupNormalizationPlugin", "1", 1, "num_groups", "eps"},
    {"InstanceNormalization_TRT", "1 2 3", 1, "relu", "epsilon scales bias alpha"},
    {"LReLU_TRT", "1", 1, "", "negSlope"},
    {"ModulatedDeformConv2d", "1 2", 1, "stride padding dilation group deformable_group", ""},
    {"MultiscaleDeformableAttnPlugin_TRT", "1 2", 1, "", ""},
    {"ROIAlign_TRT", "1 2", 1,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio", "spatial_scale"},
    {"ScatterElements", "1 2", 1, "axis", ""},
    {"ScatterND", "1", 1, "", ""},
};

std::vector<std::string> words_in(const char* text) {
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

class BuiltInCreator final : public Creator {
 public:
  BuiltInCreator(const Description& description, std::string version) : description_(description) {
    name = {description.type, std::move(version), ""};
    is_built_in = true;
  }

  Fields field_names() const override {
    Fields fields;
    for (const std::string& field : words_in(description_.float_fields))
      fields.push_back({field, PluginFieldType::kFLOAT32, 1});
    for (const std::string& field : words_in(description_.integer_fields))
      fields.push_back({field, PluginFieldType::kINT32, 1});
    return fields;
  }
  std::shared_ptr<Plugin> create(const Fields& fields) const override {
    return std::make_shared<BuiltIn>(name, description_.outputs, fields);
  }
  std::shared_ptr<Plugin> restore(const Fields& saved) const override { return create(saved); }

 private:
  Description description_;
};

}  // namespace

std::vector<std::shared_ptr<Creator>> built_in_creators() {
  std::vector<std::shared_ptr<Creator>> creators;
  for (const Description& description : kBuiltIns) {
    for (const std::string& version : words_in(description.versions))
      creators.push_back(std::make_shared<BuiltInCreator>(description, version));
  }
  return creators;
}

std::optional<NetworkNode> built_in_node(const Plugin& plugin) {
  const auto* own = plugin.is_built_in() ? static_cast<const BuiltIn*>(&plugin) : nullptr;
  return own == nullptr ? std::nullopt : std::optional(own->node());
}

}  // namespace ingot::trt
