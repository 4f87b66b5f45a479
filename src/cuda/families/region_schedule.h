// How a Map's iteration space is dealt to threads. Pure, so it is tested without a GPU.
#pragma once

#include "cuda/target.h"
#include "ir/ops/map.h"
#include "lower/backend.h"

namespace ingot::cuda {

struct RegionAxis {
  Dim size;
  Dims strides;  // One for each input, and then the output's.
  bool reduced = false;
};

// A thread computes `lanes` neighbouring points along the vector axis. A row is shared by `members` threads,
// `member_stride` apart, each of which takes every members-th step along the reduced axes.
struct RegionSchedule {
  // Outermost first. The vector axis is counted in vectors, and its strides are per lane.
  std::vector<RegionAxis> axes;
  int vector_axis = 0;
  int lanes = 1;
  std::vector<bool> is_packed;  // For each operand: whether its lanes move as one.
  int members = 1;
  int member_stride = 1;
  int threads = 256;
  // If not zero, a thread's steps are so few that it keeps their values in registers between reductions.
  int kept_steps = 0;
  bool wide = false;  // Indices and offsets have 64 bits.
  Dim guard = 1;

  Dim rows() const;
  Dim steps() const;
  Dim blocks() const;
};

// `operands` are the inputs and then the output. The last schedule's guard always holds.
std::vector<RegionSchedule> schedule_region(const Map& map, std::span<const Operand> operands,
                                            const Target& target);

}  // namespace ingot::cuda
