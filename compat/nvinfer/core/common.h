#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ingot/ingot.h"
#include "ingot/tensorrt/types.h"

namespace ingot::trt {

using nvinfer1::DataType;
using nvinfer1::LayerType;

[[noreturn]] void throw_refusal(fmt::string_view pattern, fmt::format_args arguments);

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  throw_refusal(pattern, fmt::make_format_args(arguments...));
}

DType to_native(DataType type);
// Types that TensorRT lacks give the nearest that it has, and so does i64 before generation 10.
DataType from_native(DType type, int generation = 10);
bool is_floating(DType type);
// Whether asking for a layer's result in that type leaves its meaning, as FP16 or INT8 does for a float.
bool only_chooses_storage(DataType asked, DType own);

// Where a model's input is an output too, TensorRT gives the name to the output, and calls the input this.
inline std::string name_of_passed_input(const std::string& name) { return "__" + name; }

// "1x3x224x224"
std::string shape_text(const Shape& shape);
Shape parse_shape_text(const std::string& text);

// Passes Ingot's notes on as warnings, and its details as information.
std::function<void(Verbosity, std::string_view)> native_log(const Log& log);

// What an engine's metadata holds for this layer. Those that end in a dot are followed by a name.
namespace key {
constexpr const char* kName = "tensorrt.name";
constexpr const char* kMaxBatch = "tensorrt.max_batch_size";
constexpr const char* kProfiles = "tensorrt.profiles";
constexpr const char* kRefittable = "tensorrt.refittable";
constexpr const char* kDetailed = "tensorrt.detailed";
constexpr const char* kStreamsWeights = "tensorrt.streams_weights";
constexpr const char* kAlias = "tensorrt.alias.";
constexpr const char* kFormat = "tensorrt.format.";
constexpr const char* kDebugTensor = "tensorrt.debug.";
constexpr const char* kAliasedInput = "tensorrt.aliased_input.";
constexpr const char* kShapeValues = "tensorrt.shape_values.";
constexpr const char* kLayerWeights = "tensorrt.weights.";
}  // namespace key

// Records a CUevent.
void record_event(void* event, void* stream);

}  // namespace ingot::trt
