// What a memory limit leaves room for. The ledger enforces a limit; this plans to stay within it.
#pragma once

#include <functional>

#include "runtime/shapes.h"
#include "runtime/streaming.h"

namespace ingot::runtime {

// Kept free under a limit for what no ledger sees: the driver's rounding, its streams and graphs, and on the
// CPU the mapped pages that are being read, and the working space of two threads.
constexpr std::size_t kHeadroom = std::size_t{8} << 20;

// The smallest limits under which a plan runs its largest hinted shapes, one row at a time if it can.
struct SmallestLimits {
  std::size_t resident = 0;  // With its weights on the device.
  std::size_t streamed = 0;
  std::size_t to_build = 0;  // Where it is being built in the same memory.
};

SmallestLimits smallest_limits(const plan::Plan& plan, bool on_host);

// Of the room that streaming all the weights would leave, one part in this many stays free for larger shapes.
constexpr std::size_t kSpareShare = 4;

// The fastest way to stream within `limit`.
Streaming choose_streaming(const plan::Plan& plan, bool on_host, std::size_t limit);

// Fails with Code::out_of_memory, and the smallest limit that would do, unless `limit` does. `others` is how
// much of it other engines hold.
void check_limit(const SmallestLimits& smallest, std::size_t limit, std::size_t others = 0);

// The largest count from 1 to `most` that `fits`, or 0. Need grows with the count.
std::int64_t most_that_fit(std::int64_t most, const std::function<bool(std::int64_t)>& fits);

}  // namespace ingot::runtime
