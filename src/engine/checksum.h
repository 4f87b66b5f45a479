#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ingot::engine {

// XXH3, 64 bits, with the widest vectors that the CPU has.
std::uint64_t checksum(std::span<const std::byte> bytes, std::uint64_t seed = 0);

// The same, for a CPU that is known to have AVX2.
std::uint64_t checksum_avx2(const void* data, std::size_t bytes, std::uint64_t seed);

}  // namespace ingot::engine
