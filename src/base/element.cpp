#include "base/element.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "base/dtype.h"

namespace ingot {
namespace {

template <class T, class Widen>
void load_as(const std::byte* from, std::int64_t stride, Element* to, std::int64_t count, Widen widen) {
  for (std::int64_t i = 0; i < count; ++i) {
    T value;
    std::memcpy(&value, from + i * stride * std::int64_t{sizeof(T)}, sizeof(T));
    to[i] = widen(value);
  }
}

template <class T, class Narrow>
void store_as(const Element* from, std::byte* to, std::int64_t stride, std::int64_t count, Narrow narrow) {
  for (std::int64_t i = 0; i < count; ++i) {
    const T value = static_cast<T>(narrow(from[i]));
    std::memcpy(to + i * stride * std::int64_t{sizeof(T)}, &value, sizeof(T));
  }
}

std::int64_t truncate(double value, bool to_u64) {
  constexpr double kTwoTo63 = 0x1p63;
  if (std::isnan(value)) return 0;
  if (to_u64) {
    if (value >= 2 * kTwoTo63) return -1;
    return value <= 0 ? 0 : static_cast<std::int64_t>(static_cast<std::uint64_t>(value));
  }
  if (value >= kTwoTo63) return std::numeric_limits<std::int64_t>::max();
  return value <= -kTwoTo63 ? std::numeric_limits<std::int64_t>::min() : static_cast<std::int64_t>(value);
}

}  // namespace

void load_elements(DType type, const std::byte* from, std::int64_t stride, Element* to, std::int64_t count) {
  const auto real = [](double value) { return Element{.real = value}; };
  const auto integer = [](auto value) { return Element{.integer = static_cast<std::int64_t>(value)}; };
  const auto decode = [&](std::uint32_t bits) { return real(decode_float(type, bits)); };
  switch (type) {
    case DType::f32: return load_as<float>(from, stride, to, count, real);
    case DType::f64: return load_as<double>(from, stride, to, count, real);
    case DType::f16:
    case DType::bf16: return load_as<std::uint16_t>(from, stride, to, count, decode);
    case DType::i64:
    case DType::u64: return load_as<std::int64_t>(from, stride, to, count, integer);
    case DType::i32: return load_as<std::int32_t>(from, stride, to, count, integer);
    case DType::u32: return load_as<std::uint32_t>(from, stride, to, count, integer);
    case DType::i16: return load_as<std::int16_t>(from, stride, to, count, integer);
    case DType::u16: return load_as<std::uint16_t>(from, stride, to, count, integer);
    case DType::boolean:
      return load_as<std::uint8_t>(from, stride, to, count, [&](int byte) { return integer(byte != 0); });
    default: break;
  }
  if (is_float(type)) return load_as<std::uint8_t>(from, stride, to, count, decode);
  load_as<std::uint8_t>(from, stride, to, count, [&](int byte) { return integer(wrap_integer(type, byte)); });
}

void store_elements(DType type, const Element* from, std::byte* to, std::int64_t stride, std::int64_t count) {
  const auto real = [](Element element) { return element.real; };
  const auto integer = [](Element element) { return element.integer; };
  const auto encode = [&](Element element) { return encode_float(type, static_cast<float>(element.real)); };
  switch (type) {
    case DType::f32: return store_as<float>(from, to, stride, count, real);
    case DType::f64: return store_as<double>(from, to, stride, count, real);
    case DType::f16:
    case DType::bf16: return store_as<std::uint16_t>(from, to, stride, count, encode);
    case DType::i64:
    case DType::u64: return store_as<std::int64_t>(from, to, stride, count, integer);
    case DType::i32:
    case DType::u32: return store_as<std::uint32_t>(from, to, stride, count, integer);
    case DType::i16:
    case DType::u16: return store_as<std::uint16_t>(from, to, stride, count, integer);
    default: break;
  }
  if (is_float(type)) return store_as<std::uint8_t>(from, to, stride, count, encode);
  const int mask = (1 << bit_width(type)) - 1;
  store_as<std::uint8_t>(from, to, stride, count, [&](Element element) { return element.integer & mask; });
}

void cast_elements(DType from, DType to, Element* elements, std::int64_t count) {
  const bool from_float = is_float(from);
  const bool to_float = is_float(to);
  if (from == to || (from_float && to_float)) return;
  for (std::int64_t i = 0; i < count; ++i) {
    Element& element = elements[i];
    if (to == DType::boolean) {
      element.integer = from_float ? element.real != 0 : element.integer != 0;
    } else if (!to_float) {
      const std::int64_t whole = from_float ? truncate(element.real, to == DType::u64) : element.integer;
      element.integer = wrap_integer(to, whole);
    } else if (from == DType::u64) {
      element.real = static_cast<double>(static_cast<std::uint64_t>(element.integer));
    } else {
      element.real = static_cast<double>(element.integer);
    }
  }
}

}  // namespace ingot
