#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ingot/export.h"

namespace ingot {

// Element types. Those narrower than a byte take one byte each in memory, in its low bits, as in
// ml_dtypes. The numbers are ONNX's, and are stored in engines.
enum class DType : std::uint8_t {
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
  f8e4m3fn = 17,
  f8e4m3fnuz = 18,
  f8e5m2 = 19,
  f8e5m2fnuz = 20,
  u4 = 21,
  i4 = 22,
  f4e2m1 = 23,
  f8e8m0 = 24,
  u2 = 25,
  i2 = 26,
};

// Bytes that one element takes in memory.
INGOT_API std::size_t size_of(DType type);
// "f32", "i64", "bool".
INGOT_API std::string to_string(DType type);
// Takes the names that to_string gives, NumPy's ("float32") and the precision flags' ("fp32").
INGOT_API std::optional<DType> parse_dtype(std::string_view name);

}  // namespace ingot
