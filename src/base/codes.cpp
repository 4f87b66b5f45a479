#include "base/codes.h"

#include <algorithm>

#include "base/dtype.h"

namespace ingot {

Array offset_codes(const Array& codes, int offset, DType to) {
  const Array source = codes.dense();
  const int mask = (1 << bit_width(codes.dtype)) - 1;
  const int sign = is_signed(codes.dtype) ? mask / 2 + 1 : 0;
  const int kept = (1 << bit_width(to)) - 1;
  Array result = Array::allocate(to, codes.shape);
  std::transform(source.as<std::uint8_t>(), source.as<std::uint8_t>() + source.count(),
                 result.as<std::uint8_t>(),
                 [=](std::uint8_t bits) { return (((bits & mask) ^ sign) - sign + offset) & kept; });
  return result;
}

Array pack_nibbles(const Array& codes) {
  const Array source = codes.dense();
  Sizes shape = codes.shape;
  shape.back() /= 2;
  Array pairs = Array::allocate(DType::u8, shape);
  const auto* from = source.as<std::uint8_t>();
  auto* to = pairs.as<std::uint8_t>();
  for (std::int64_t i = 0, count = pairs.count(); i < count; ++i) to[i] = from[2 * i] | from[2 * i + 1] << 4;
  return pairs;
}

Array unpack_nibbles(const Array& pairs) {
  const Array source = pairs.dense();
  Sizes shape = pairs.shape;
  shape.back() *= 2;
  Array codes = Array::allocate(DType::u8, shape);
  const auto* from = source.as<std::uint8_t>();
  auto* to = codes.as<std::uint8_t>();
  for (std::int64_t i = 0, count = pairs.count(); i < count; ++i) {
    to[2 * i] = from[i] & 15;
    to[2 * i + 1] = from[i] >> 4;
  }
  return codes;
}

}  // namespace ingot
