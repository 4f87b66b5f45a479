#pragma once

#include <cstdint>
#include <span>

namespace ingot::cpu {

// One output pixel's channels: the largest of each among the `pixels`, or the lowest byte if there are none.
void pool_max_bytes(std::span<const std::uint8_t* const> pixels, std::int64_t channels, bool are_signed,
                    std::uint8_t* output);

}  // namespace ingot::cpu
