#include "engine/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ingot::engine {

std::uint64_t checksum(std::span<const std::byte> bytes, std::uint64_t seed) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return checksum_avx2(bytes.data(), bytes.size(), seed);
#endif
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace ingot::engine
