// Compiled with -mavx2 on x86-64. The system's libxxhash is built for SSE2.
#ifdef __AVX2__

#define XXH_INLINE_ALL
#include <immintrin.h>
#include <xxhash.h>

#include "engine/checksum.h"

namespace ingot::engine {

std::uint64_t checksum_avx2(const void* data, std::size_t bytes, std::uint64_t seed) {
  const std::uint64_t sum = XXH3_64bits_withSeed(data, bytes, seed);
  // GCC leaves it out here, and the host's SSE code, such as libm's, would then run many times slower.
  _mm256_zeroupper();
  return sum;
}

}  // namespace ingot::engine

#endif
