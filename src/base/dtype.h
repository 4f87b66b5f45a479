// What the element types are, and how single elements convert.
#pragma once

#include <cstdint>

#include "ingot/dtype.h"

namespace ingot {

bool is_valid(DType type);
bool is_float(DType type);
bool is_integer(DType type);  // Not bool.
bool is_signed(DType type);
int bit_width(DType type);

// The type that arithmetic on `type` is done in: f32 for the narrower floats, i8 and u8 for the
// narrower integers, otherwise `type` itself.
DType arithmetic_type(DType type);

// The largest finite value of a float type.
double largest_finite(DType type);
// The bounds of an integer type or bool; that of u64 as its bit pattern.
std::int64_t lowest_integer(DType type);
std::int64_t highest_integer(DType type);

// Floats of at most 16 bits, to and from their bits. Encoding rounds to nearest even. A value too
// large becomes infinite, or NaN where the type has no infinity, or saturates where it has neither.
float decode_float(DType type, std::uint32_t bits);
std::uint32_t encode_float(DType type, float value);

// Keeps the low bits of `value` that `type` has, and extends them by its sign.
std::int64_t wrap_integer(DType type, std::int64_t value);

}  // namespace ingot
