// ONNX Runtime's C interface, with exceptions in place of statuses.
#pragma once

#include <onnxruntime_c_api.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace ingot::ort {

// The oldest release that has all that the provider calls: 1.24.
constexpr std::uint32_t kApiVersion = 24;
static_assert(ORT_API_VERSION >= kApiVersion);

constexpr const char* kProviderName = "IngotExecutionProvider";

// It is set when the library is registered.
extern const OrtApi* api;

void check(OrtStatus* status);
// For a function that ONNX Runtime calls.
OrtStatus* guarded(const std::function<void()>& work) noexcept;
void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message);

// What a getter writes to its last argument.
template <class Object, class Result>
Result get(OrtStatus* (*getter)(const Object*, Result*) noexcept, const Object* object) {
  Result result{};
  check(getter(object, &result));
  return result;
}

template <class Object, class Item>
std::vector<Item> list(OrtStatus* (*count)(const Object*, std::size_t*) noexcept,
                       OrtStatus* (*fill)(const Object*, Item*, std::size_t) noexcept, const Object* object) {
  std::vector<Item> items(get(count, object));
  if (!items.empty()) check(fill(object, items.data(), items.size()));
  return items;
}

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

using Values = std::vector<const OrtValueInfo*>;

std::vector<const OrtNode*> nodes_of(const OrtGraph* graph);
// One that is left out is null.
Values inputs_of(const OrtNode* node);
Values outputs_of(const OrtNode* node);
std::string name_of(const OrtValueInfo* value);
// The name of its first output, which no other node has.
std::string key_of(const OrtNode* node);

struct TensorType {
  ONNXTensorElementDataType element;
  std::vector<std::int64_t> shape;
};

TensorType type_of(const OrtValue* tensor);

}  // namespace ingot::ort
