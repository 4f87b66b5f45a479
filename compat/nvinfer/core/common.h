#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ingot/ingot.h"
#include "ingot/tensorrt/types.h"
#include "notation/engine_keys.h"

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

namespace key = notation::key;

// Records a CUevent.
void record_event(void* event, void* stream);

}  // namespace ingot::trt
