#include "base/dtype.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace ingot {
namespace {

enum class Family { boolean, signed_integer, unsigned_integer, real };

// What a float type does with its largest exponent.
enum class Specials {
  ieee,               // Infinities and NaNs.
  nan_at_top,         // Numbers, but for one NaN with every bit set.
  nan_at_minus_zero,  // Numbers; the bits of -0 mean NaN.
  none,
};

struct Traits {
  DType type;
  std::string_view name;
  std::string_view numpy_name;
  int bits;
  Family family;
  int mantissa_bits = 0;
  int bias = 0;
  Specials specials = Specials::ieee;
};

constexpr Traits kTraits[] = {
    {DType::f32, "f32", "float32", 32, Family::real, 23, 127},
    {DType::f16, "f16", "float16", 16, Family::real, 10, 15},
    {DType::i64, "i64", "int64", 64, Family::signed_integer},
    {DType::i32, "i32", "int32", 32, Family::signed_integer},
    {DType::boolean, "bool", "bool", 8, Family::boolean},
    {DType::bf16, "bf16", "bfloat16", 16, Family::real, 7, 127},
    {DType::f64, "f64", "float64", 64, Family::real, 52, 1023},
    {DType::i8, "i8", "int8", 8, Family::signed_integer},
    {DType::i16, "i16", "int16", 16, Family::signed_integer},
    {DType::u8, "u8", "uint8", 8, Family::unsigned_integer},
    {DType::u16, "u16", "uint16", 16, Family::unsigned_integer},
    {DType::u32, "u32", "uint32", 32, Family::unsigned_integer},
    {DType::u64, "u64", "uint64", 64, Family::unsigned_integer},
    {DType::f8e4m3fn, "f8e4m3fn", "float8_e4m3fn", 8, Family::real, 3, 7, Specials::nan_at_top},
    {DType::f8e4m3fnuz, "f8e4m3fnuz", "float8_e4m3fnuz", 8, Family::real, 3, 8, Specials::nan_at_minus_zero},
    {DType::f8e5m2, "f8e5m2", "float8_e5m2", 8, Family::real, 2, 15},
    {DType::f8e5m2fnuz, "f8e5m2fnuz", "float8_e5m2fnuz", 8, Family::real, 2, 16, Specials::nan_at_minus_zero},
    {DType::f8e8m0, "f8e8m0", "float8_e8m0fnu", 8, Family::real, 0, 127, Specials::nan_at_top},
    {DType::f4e2m1, "f4e2m1", "float4_e2m1fn", 4, Family::real, 1, 1, Specials::none},
    {DType::i4, "i4", "int4", 4, Family::signed_integer},
    {DType::u4, "u4", "uint4", 4, Family::unsigned_integer},
    {DType::i2, "i2", "int2", 2, Family::signed_integer},
    {DType::u2, "u2", "uint2", 2, Family::unsigned_integer},
};

const Traits& traits(DType type) {
  for (const Traits& entry : kTraits) {
    if (entry.type == type) return entry;
  }
  fail(Code::bad_type, "{} is not an element type", static_cast<int>(type));
}

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

std::uint32_t sign_bit(const Traits& format) { return 1U << (format.bits - 1); }

// The bits of the largest finite value.
std::uint32_t largest_bits(const Traits& format) {
  const std::uint32_t all = sign_bit(format) - 1;
  if (format.specials == Specials::ieee) return all - (1U << format.mantissa_bits);
  return format.specials == Specials::nan_at_top ? all - 1 : all;
}

// f8e8m0 is a bare exponent: it has no sign, no mantissa and no zero.
std::uint32_t encode_power_of_two(float value) {
  // Its smallest value is a subnormal f32, which a product takes for zero.
  if (value == 0) return 0;
  if (!(value > 0) || std::isinf(value)) return 0xff;
  return std::min((std::bit_cast<std::uint32_t>(value) + 0x400000U) >> 23, 0xffU);
}

}  // namespace

bool is_valid(DType type) {
  return std::any_of(std::begin(kTraits), std::end(kTraits), [&](const Traits& t) { return t.type == type; });
}

bool is_float(DType type) { return traits(type).family == Family::real; }
bool is_integer(DType type) { return type != DType::boolean && !is_float(type); }
bool is_signed(DType type) { return is_float(type) || traits(type).family == Family::signed_integer; }
int bit_width(DType type) { return traits(type).bits; }
std::size_t size_of(DType type) { return (bit_width(type) + 7) / 8; }
std::string to_string(DType type) { return std::string(traits(type).name); }

std::optional<DType> parse_dtype(std::string_view name) {
  if (name == "fp8") return DType::f8e4m3fn;
  const std::string plain = name.starts_with("fp") ? "f" + std::string(name.substr(2)) : std::string(name);
  for (const Traits& entry : kTraits) {
    if (plain == entry.name || name == entry.numpy_name) return entry.type;
  }
  return std::nullopt;
}

DType arithmetic_type(DType type) {
  if (is_float(type)) return type == DType::f64 ? type : DType::f32;
  if (bit_width(type) >= 8) return type;
  return is_signed(type) ? DType::i8 : DType::u8;
}

double largest_finite(DType type) {
  if (type == DType::f64) return std::numeric_limits<double>::max();
  if (type == DType::f32) return std::numeric_limits<float>::max();
  return decode_float(type, type == DType::f8e8m0 ? 0xfe : largest_bits(traits(type)));
}

std::int64_t lowest_integer(DType type) { return is_signed(type) ? -highest_integer(type) - 1 : 0; }

std::int64_t highest_integer(DType type) {
  if (type == DType::boolean) return 1;
  const int value_bits = bit_width(type) - (is_signed(type) ? 1 : 0);
  return static_cast<std::int64_t>(~std::uint64_t{0} >> (64 - value_bits));
}

float decode_float(DType type, std::uint32_t bits) {
  if (type == DType::bf16) return std::bit_cast<float>(bits << 16);
  if (type == DType::f8e8m0) return bits == 0xff ? kNan : std::ldexp(1.0F, static_cast<int>(bits) - 127);
  const Traits& format = traits(type);
  const bool negative = (bits & sign_bit(format)) != 0;
  const std::uint32_t magnitude = bits & (sign_bit(format) - 1);
  if (format.specials == Specials::nan_at_minus_zero && negative && magnitude == 0) return kNan;

  float value = kNan;
  if (magnitude <= largest_bits(format)) {
    const int exponent = static_cast<int>(magnitude >> format.mantissa_bits);
    const std::uint32_t one = 1U << format.mantissa_bits;
    const std::uint32_t significand = (magnitude & (one - 1)) + (exponent > 0 ? one : 0);
    const int power = std::max(exponent, 1) - format.bias - format.mantissa_bits;
    value = static_cast<float>(significand) * std::bit_cast<float>((power + 127) << 23);
  } else if (format.specials == Specials::ieee && magnitude == largest_bits(format) + 1) {
    value = std::numeric_limits<float>::infinity();
  }
  return negative ? -value : value;
}

std::uint32_t encode_float(DType type, float value) {
  if (type == DType::f8e8m0) return encode_power_of_two(value);
  const Traits& format = traits(type);
  const std::uint32_t sign = std::signbit(value) ? sign_bit(format) : 0;
  const bool unsigned_zero = format.specials == Specials::nan_at_minus_zero;
  if (std::isnan(value)) {
    if (format.specials == Specials::none) return sign ^ sign_bit(format);
    return unsigned_zero ? sign_bit(format) : sign | (sign_bit(format) - 1);
  }

  // Shift the significand to the target's precision. A carry out of it raises the exponent, as it should.
  const std::uint32_t bits = std::bit_cast<std::uint32_t>(value) & 0x7fffffff;
  const std::uint32_t significand = (bits & 0x7fffff) | (bits >> 23 != 0 ? 0x800000 : 0);
  const int exponent = std::max(static_cast<int>(bits >> 23), 1) - 127 + format.bias;
  const int shift = std::min(23 - format.mantissa_bits + std::max(1 - exponent, 0), 31);
  const std::uint32_t half_or_less = (1U << (shift - 1)) - 1 + ((significand >> shift) & 1);
  const std::uint32_t magnitude =
      ((significand + half_or_less) >> shift) + (std::max(exponent - 1, 0) << format.mantissa_bits);

  if (magnitude <= largest_bits(format)) return unsigned_zero && magnitude == 0 ? 0 : sign | magnitude;
  if (unsigned_zero) return sign_bit(format);
  return sign | (largest_bits(format) + (format.specials == Specials::none ? 0 : 1));
}

std::int64_t wrap_integer(DType type, std::int64_t value) {
  if (type == DType::boolean) return value & 1;
  const int spare = 64 - bit_width(type);
  const std::uint64_t shifted = static_cast<std::uint64_t>(value) << spare;
  if (is_signed(type)) return static_cast<std::int64_t>(shifted) >> spare;
  return static_cast<std::int64_t>(shifted >> spare);
}

}  // namespace ingot
