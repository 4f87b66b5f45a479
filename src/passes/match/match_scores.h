// What the input of an attention's softmax is made of. Needs Maps still unfused.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "ir/program.h"

namespace ingot {

// program(scale * product) + bias, as in Attention. The tensors have the scores' elements, but their batch
// axes may be grouped in any way.
struct Scores {
  const Node* product = nullptr;
  double scale = 1;
  Program program;  // May be empty.
  Values extras;
  Value bias;  // f32, if there is one.
};

std::optional<Scores> match_scores(Value value);

// Looks behind conversions, and behind reshapes that regroup the batch axes.
Value skip_regrouping(Value value);

}  // namespace ingot
