#pragma once

#include <cstdint>

namespace ingot {

// The keys that one query of an attention can see, as an i64 holds them. Those outside [first, end) get no
// weight, so a kernel skips them.
struct VisibleKeys {
  static constexpr int kPositionBits = 31;
  static constexpr std::int64_t kPlainBit = std::int64_t{1} << 2 * kPositionBits;

  std::int64_t first = 0;
  std::int64_t end = 0;
  bool is_plain = true;  // The mask is zero for all of these, so it need not be computed.

  std::int64_t packed() const { return first | end << kPositionBits | (is_plain ? kPlainBit : 0); }
  static VisibleKeys unpack(std::int64_t word) {
    constexpr std::int64_t kPositions = (std::int64_t{1} << kPositionBits) - 1;
    return {word & kPositions, word >> kPositionBits & kPositions, (word & kPlainBit) != 0};
  }
};

}  // namespace ingot
