#include "cpu/kernels/byte_pool.h"

#include <algorithm>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/byte_pool.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using Pixels = std::span<const std::uint8_t* const>;

// Returns whether the channels fill a vector of that many lanes. The last one may overlap.
template <int MostLanes>
HWY_INLINE bool pool_in_vectors(Pixels pixels, std::int64_t channels, bool are_signed, std::uint8_t* output) {
  const hn::CappedTag<std::uint8_t, MostLanes> bytes;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(bytes));
  if (channels < lanes) return false;
  const auto to_unsigned = hn::Set(bytes, are_signed ? 0x80 : 0);
  for (std::int64_t next = 0; next < channels; next += lanes) {
    const std::int64_t channel = std::min(next, channels - lanes);
    auto largest = hn::Zero(bytes);
    for (const std::uint8_t* pixel : pixels)
      largest = hn::Max(largest, hn::LoadU(bytes, pixel + channel) ^ to_unsigned);
    hn::StoreU(largest ^ to_unsigned, bytes, output + channel);
  }
  return true;
}

void pool_pixel(Pixels pixels, std::int64_t channels, bool are_signed, std::uint8_t* output) {
  if (pool_in_vectors<64>(pixels, channels, are_signed, output)) return;
  if (pool_in_vectors<16>(pixels, channels, are_signed, output)) return;
  pool_in_vectors<1>(pixels, channels, are_signed, output);
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void pool_max_bytes(std::span<const std::uint8_t* const> pixels, std::int64_t channels, bool are_signed,
                    std::uint8_t* output) {
  INGOT_DISPATCH(pool_pixel)(pixels, channels, are_signed, output);
}

}  // namespace ingot::cpu
#endif
