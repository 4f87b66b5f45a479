// Steps on the way from an initializer to quantised or scaled weights. They take constants only, and are
// operations of their own since whole models pass through them: as Maps, they would take the reference
// evaluator minutes.
#pragma once

#include "ir/graph.h"

namespace ingot {

// saturate(weights * a * b), all f32 and of one rank. The factors vary along the first two axes at most.
// The rounding errors of each filter are kept from adding up: see ErrorFeedback. A fourth operand may give
// the covariance of the layer's input, whose units are `a`. Weights that are rounded already stay as they
// are.
struct RoundWeights final : Op {
  explicit RoundWeights(DType to) : to(to) {}
  DType to;  // i8 or f8e4m3fn.

  std::string_view name() const override { return "round_weights"; }
  std::string attributes() const override { return to_string(to); }
  std::vector<Type> infer(const Values& inputs) const override { return {{to, inputs[0].shape()}}; }
  Arrays evaluate(const Evaluation& evaluation) const override;
};

// weights * factors, as for RoundWeights. No factor is far from 1, so a division gives the weights back.
struct ScaleWeights final : Op {
  std::string_view name() const override { return "scale_weights"; }
  std::vector<Type> infer(const Values& inputs) const override { return {inputs[0].type()}; }
  Arrays evaluate(const Evaluation& evaluation) const override;
};

// Integers of at most 8 bits, plus a number, as i8 or u8.
struct OffsetCodes final : Op {
  OffsetCodes(int offset, DType to) : offset(offset), to(to) {}
  int offset;
  DType to;

  std::string_view name() const override { return "offset_codes"; }
  std::string attributes() const override { return fmt::format("{} {}", offset, to); }
  std::vector<Type> infer(const Values& inputs) const override { return {{to, inputs[0].shape()}}; }
  Arrays evaluate(const Evaluation& evaluation) const override;
};

// See base/codes.h.
struct Nibbles final : Op {
  explicit Nibbles(bool packs) : packs(packs) {}
  bool packs;

  std::string_view name() const override { return packs ? "pack_nibbles" : "unpack_nibbles"; }
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
};

// [n, ...] of i8 -> [n] of i32.
struct SumCodes final : Op {
  std::string_view name() const override { return "sum_codes"; }
  std::vector<Type> infer(const Values& inputs) const override { return {{DType::i32, {inputs[0].dim(0)}}}; }
  Arrays evaluate(const Evaluation& evaluation) const override;
};

Value offset_codes(Value codes, int offset, DType to);
// An odd length is padded with a zero.
Value pack_nibbles(Value codes);
Value unpack_nibbles(Value pairs);
Value sum_codes(Value codes);

}  // namespace ingot
