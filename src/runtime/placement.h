// Where buffers go in an arena, so that those alive at the same time do not overlap.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot::runtime {

struct Lifetime {
  std::int64_t bytes = 0;
  std::uint32_t first_step = 0;
  std::uint32_t last_step = 0;  // Inclusive.
};

struct Placement {
  std::vector<std::int64_t> offsets;  // Multiples of plan::kAlignment.
  std::int64_t bytes = 0;
};

// Largest first, each into the tightest gap that its contemporaries leave. Where thousands are alive at
// once, which would take quadratic time, each takes the tightest room that is free when it begins.
Placement place(std::span<const Lifetime> buffers);

}  // namespace ingot::runtime
