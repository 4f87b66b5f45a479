#include "plugin_fields.h"

namespace ingot::trt {
namespace {

using nvinfer1::PluginFieldType;

template <class T, class Given>
void append_as(std::string& bytes, const std::vector<Given>& values) {
  for (const Given value : values) {
    const auto element = static_cast<T>(value);
    bytes.append(reinterpret_cast<const char*>(&element), sizeof element);
  }
}

}  // namespace

std::vector<std::string> state_of(const Fields& fields) {
  std::vector<std::string> state = {"fields"};  // A list of texts must not be empty.
  for (const Field& field : fields) {
    state.insert(state.end(), {field.name, std::to_string(static_cast<int>(field.type)),
                               std::to_string(field.length), field.bytes});
  }
  return state;
}

Fields saved_fields(const std::vector<std::string>& state) {
  Fields fields;
  for (std::size_t i = 1; i + 4 <= state.size(); i += 4) {
    fields.push_back({state[i], static_cast<PluginFieldType>(std::stoi(state[i + 1])),
                      std::stoi(state[i + 2]), state[i + 3]});
  }
  return fields;
}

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
