// What ONNX's attention operators and ONNX Runtime's share. Tensors are [batch, heads, positions, depth].
#pragma once

#include <limits>

#include "frontend/onnx/call.h"

namespace ingot::onnx {

// From and to [batch, positions, heads * depth].
Value split_heads(Value x, const Dim& heads);
Value join_heads(Value x);

// The attribute "scale"; if that is left out or zero, one over the root of the depth.
double attention_scale(Call& call, Value queries);

// Rotates pairs of the leading elements of the last axis. `cos` and `sin` have one element for each pair.
Value rotate(Value x, Value cos, Value sin, bool interleaved);

struct AttentionProblem {
  Value queries;
  Value keys;
  Value values;
  double scale = 1;
  double softcap = 0;
  Value sinks;  // [heads]: a further logit for each row, which takes weight but has no value.
  Value bias;

  // Positions, shaped to broadcast against the scores.
  Value query_position() const;
  Value key_position() const;
  void add_bias(Value more);
  void mask(Value is_visible, double penalty = -std::numeric_limits<double>::infinity());

  // The stages of the computation, in f32 or wider, for the operators that expose them.
  Value scores() const;
  Value capped_scores() const;
  Value biased_scores() const;
  Value probabilities() const;
  Value weighted_values(Value weights) const;

  // A row that sees no key is zero.
  Value attend() const;
};

}  // namespace ingot::onnx
