// Recognises a region as a layer norm, an RMS norm or one of their kin, however it was spelled:
//
//   y = (x - mean) * factor * scale + offset
//
// The mean may be absent. The factor is any function of the sums of a row's x and x * x.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "ir/program.h"

namespace ingot {

struct RowNorm {
  Value x;
  // Reduces input 0, the squares of x, and input 1, x itself, or else sums of parts of each. It loads input 1
  // only if there is a mean.
  Program statistics;
  int factor = 0;           // An instruction of that.
  std::optional<int> mean;  // The same.
  Value scale;              // A constant f32 for each column, or nothing.
  Value offset;             // The same.
};

// For a Map whose rows are its last axis. Roundings to the type of its result are left out.
std::optional<RowNorm> match_row_norm(const Node& node);

}  // namespace ingot
