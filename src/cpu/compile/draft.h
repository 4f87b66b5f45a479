// Bytecode while it is being made.
#pragma once

#include <vector>

#include "cpu/run/bytecode.h"

namespace ingot::cpu {

using Indices = std::vector<std::int32_t>;

// An instruction whose registers are not yet chosen.
struct Draft {
  Bytecode code;
  std::vector<GatherIndex> indices = {};
  std::vector<Link> links = {};
  Indices link_arguments = {};
  std::uint64_t axes = 0;  // A bit for each along which it is likely to vary.

  Indices operands() const;
  bool computes(Operation operation, Lane lane = Lane::f32) const;
  // Whether it is an f32 literal, and not NaN.
  bool is_number() const;
  float number() const;
};

std::vector<int> count_readers(const std::vector<Draft>& drafts, const Indices& live);

}  // namespace ingot::cpu
