#include "builder/precision.h"

#include "base/error.h"

namespace ingot::builder {

DType parse_precision(const std::string& precision) {
  if (precision.empty() || precision == "tf32") return DType::f32;
  if (code_type(precision)) return DType::f16;
  const std::optional<DType> type = parse_dtype(precision);
  if (type == DType::f32 || type == DType::f16 || type == DType::bf16) return *type;
  fail(Code::bad_argument, "'{}' is not a precision; use fp32, tf32, fp16, bf16, int8 or fp8", precision);
}

std::optional<DType> code_type(const std::string& precision) {
  if (precision == "int8") return DType::i8;
  return precision == "fp8" ? std::optional(DType::f8e4m3fn) : std::nullopt;
}

int weight_bits(const std::string& weight_precision) {
  if (weight_precision.empty()) return 0;
  if (weight_precision == "int4") return 4;
  if (weight_precision == "int8") return 8;
  fail(Code::bad_argument, "'{}' is not a precision for weights; use int4 or int8", weight_precision);
}

}  // namespace ingot::builder
