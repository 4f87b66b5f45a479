#include "cpu/compile/integers.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/fold.h"
#include "ir/ops/map.h"
#include "passes/rewrite.h"

namespace ingot::cpu {
namespace {

struct Bounds {
  double low = -INFINITY;
  double high = INFINITY;

  double magnitude() const { return std::max(-low, high); }
};

// What wraps, or is a float, may be anything that the type holds.
Bounds within(DType type, Bounds bounds = {}) {
  if (is_float(type) || bit_width(type) > 32) return {};
  const Bounds all{static_cast<double>(lowest_integer(type)), static_cast<double>(highest_integer(type))};
  return bounds.low >= all.low && bounds.high <= all.high ? bounds : all;
}

// Zero is always within them, which covers padding and an index out of range. Looks `levels` nodes back.
Bounds bounds_of(Value value, int levels = 4);

Bounds bounds_of(const Program& program, const Values& inputs, int levels) {
  std::vector<Bounds> values;
  for (const Instruction& at : program.code) {
    const auto argument = [&](int i) { return values[at.args[i]]; };
    const auto literal = static_cast<double>(at.integer);
    Bounds bounds;
    switch (at.op) {
      case ScalarOp::load: bounds = bounds_of(inputs[at.input], levels); break;
      case ScalarOp::literal: bounds = {std::min(literal, 0.0), std::max(literal, 0.0)}; break;
      case ScalarOp::cast: bounds = argument(0); break;
      case ScalarOp::add:
        bounds = {argument(0).low + argument(1).low, argument(0).high + argument(1).high};
        break;
      case ScalarOp::sub:
        bounds = {argument(0).low - argument(1).high, argument(0).high - argument(1).low};
        break;
      default: break;
    }
    values.push_back(within(at.type, bounds));
  }
  return values.back();
}

Bounds bounds_of(Value value, int levels) {
  const Value root = ViewChain(value).root;
  if (bit_width(root.dtype()) <= 8 || is_float(root.dtype()) || levels == 0) return within(root.dtype());
  if (const auto* map = producer<Map>(root)) {
    return within(root.dtype(), bounds_of(map->program, root.node->inputs, levels - 1));
  }
  if (!root.is_constant() || product(root.shape()).value() > kSmallTensor) return within(root.dtype());
  Bounds bounds{0, 0};
  for (const double element : evaluate_constant(root).reals()) {
    bounds = {std::min(bounds.low, element), std::max(bounds.high, element)};
  }
  return bounds;
}

bool is_integer_product(const Node& node) {
  return (node.as<MatMul>() != nullptr || node.as<Conv>() != nullptr) && node.inputs[0].dtype() == DType::i32;
}

// The innermost part of what is summed over.
const Dim& depth_of(const Node& node) { return node.inputs[1].dim(node.as<Conv>() != nullptr ? 1 : -2); }

bool is_exact_in_f32(const Node& node) {
  Dim terms = depth_of(node);
  if (const auto* conv = node.as<Conv>()) {
    // Winograd's transforms round, and they are used from four channels on.
    if (!provably(is_less(terms, 4))) return false;
    terms = terms * product(to_dims(conv->window.size));
  }
  const double largest_term = bounds_of(node.inputs[0]).magnitude() * bounds_of(node.inputs[1]).magnitude();
  return terms.is_constant() && static_cast<double>(terms.value()) * largest_term <= 0x1p24;
}

}  // namespace

void multiply_short_integers_as_floats(Graph& graph) {
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (!is_integer_product(node) || node.constant || !is_exact_in_f32(node)) return {};
    return {
        cast(graph.add(node.op, {cast(inputs[0], DType::f32), cast(inputs[1], DType::f32)})[0], DType::i32)};
  });
}

}  // namespace ingot::cpu
