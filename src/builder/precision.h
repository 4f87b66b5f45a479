// What the names of the precisions stand for.
#pragma once

#include <optional>
#include <string>

#include "ingot/dtype.h"

namespace ingot::builder {

// The type of the tensors that are floats: f32 for no name, and f16 beside 8-bit codes.
DType parse_precision(const std::string& precision);
// That of the weights' codes, for "int8" and "fp8".
std::optional<DType> code_type(const std::string& precision);
// 4 for "int4", 8 for "int8", and 0 for no name.
int weight_bits(const std::string& weight_precision);

}  // namespace ingot::builder
