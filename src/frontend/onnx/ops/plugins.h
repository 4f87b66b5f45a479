// What the operators that stand for TensorRT's plugins share.
#pragma once

#include "frontend/onnx/operators.h"

namespace ingot::onnx {

// What tells TensorRT's parser which plugin to make.
template <Results (*lower)(Call&)>
Results plugin(Call& call) {
  for (const char* name : {"plugin_version", "plugin_namespace", "name", "version", "namespace"})
    call.ignore(name);
  return lower(call);
}

// A plugin's weights are attributes: a tensor, or a list of floats. The result is a vector.
Value weights_attribute(Call& call, std::string_view name, DType dtype);

// [batch, boxes, classes], in which all but the best `count` scores of each class are minus infinity.
Value best_of_each_class(Call& call, Value scores, std::int64_t count);

// For boxes of these areas: which of `count` feature maps mmdeploy pools each from.
Value pyramid_level(Call& call, Value areas, std::int64_t count);

}  // namespace ingot::onnx
