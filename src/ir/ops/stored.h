// Operations that only say how a constant is stored.
#pragma once

#include "ir/ops/views.h"

namespace ingot {

// Its first input. The second is another constant with the same elements, so a weight that is made of this
// gives both back.
struct Twins final : View {
  std::string_view name() const override { return "twins"; }
  std::vector<Type> infer(const Values& inputs) const override { return {inputs[0].type()}; }
  Arrays evaluate(const Evaluation& evaluation) const override { return {evaluation.inputs[0]}; }
  std::optional<Layout> apply(const Layout& input) const override { return input; }
  Value apply_to_leading(Value input, int /*trailing*/) const override { return input; }
};

// A constant that is stored dense, in the order that it has here. Without this, a kernel would read what its
// views begin with.
struct Stored final : Op {
  std::string_view name() const override { return "stored"; }
  std::vector<Type> infer(const Values& inputs) const override { return {inputs[0].type()}; }
  Arrays evaluate(const Evaluation& evaluation) const override { return evaluation.inputs; }
};

}  // namespace ingot
