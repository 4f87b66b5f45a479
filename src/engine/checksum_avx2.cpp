// Compiled with -mavx2 on x86-64. The system's libxxhash is built for SSE2.
#ifdef __AVX2__

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "engine/checksum.h"

namespace ingot::engine {

std::uint64_t checksum_avx2(const void* data, std::size_t bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(data, bytes, seed);
}

}  // namespace ingot::engine

#endif
