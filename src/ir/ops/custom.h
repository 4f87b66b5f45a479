#pragma once

#include "base/custom_operators.h"
#include "ir/graph.h"

namespace ingot {

// A user's operator, about which nothing is known but its types. Its operands are dense and row-major.
struct Custom final : Op {
  OperatorRecipe recipe;
  std::vector<Type> results;
  int serial = 0;  // Keeps two nodes with different state apart.

  std::string_view name() const override { return "custom"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& /*inputs*/) const override { return results; }
  Arrays evaluate(const Evaluation& evaluation) const override;
  // It may have only a CUDA function, so it is never folded.
  bool varies() const override { return true; }

  Traits traits() const override { return {.layouts = Layouts::dense}; }
};

// Makes the registered operator, applies its shape rule, and adds its node.
Values custom(Graph& graph, const std::string& name, Attributes attributes, Values inputs);

}  // namespace ingot
