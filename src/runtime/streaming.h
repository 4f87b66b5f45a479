// For a limit too small for the weights: they stay on the host, and each run copies them into its arena just
// before the steps that read them.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/plan.h"

namespace ingot::runtime {

struct WeightUpload {
  std::uint32_t buffer = 0;
  std::uint32_t weight = 0;
  std::uint64_t bytes = 0;
};

// Consecutive steps of a stage, which are launched together.
struct Piece {
  std::uint32_t index = 0;  // Among all the pieces of the main block.
  std::uint32_t steps = 0;
  std::vector<WeightUpload> uploads;
};

// By stage of the main block.
using Pieces = std::vector<std::vector<Piece>>;

struct Streaming {
  std::int64_t resident = 0;  // That many of the largest weights stay on the device after all.
  bool overlaps = false;      // A piece's weights arrive while the piece before it runs.
};

// Turns the main block's large weights into temporaries, and leaves their Plan::weight_bytes at zero.
Pieces stream_weights(plan::Plan& plan, const Streaming& streaming);

// The plan as a back end is to launch it, with a stage for each piece.
plan::Plan split_into(plan::Plan plan, const Pieces& pieces);

}  // namespace ingot::runtime
