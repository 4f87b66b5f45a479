#include "ir/folding_budget.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "ir/ops/fourier.h"
#include "ir/ops/map.h"
#include "ir/ops/ordered.h"
#include "ir/ops/products.h"
#include "ir/ops/recurrence.h"
#include "ir/ops/sources.h"
#include "ir/ops/views.h"

namespace ingot {
namespace {

// A step is what the reference evaluator needs for one operation on one element.
constexpr double kStepsPerNode = 200;
constexpr double kProductsPerStep = 8;

struct FoldingCost {
  double elements = 0;  // Of the largest array that is made.
  double steps = 0;
};

// An empty axis counts as 1, since the others are still looped over.
double extent_of(std::span<const Dim> shape) {
  double extent = 1;
  for (const Dim& size : shape) extent *= static_cast<double>(std::max<std::int64_t>(size.value(), 1));
  return extent;
}

FoldingCost cost_of_map(const Map& map, double result) {
  Dims row;
  for (const int axis : map.reduced_axes) row.push_back(map.shape[axis]);
  const auto instructions = static_cast<double>(map.program.code.size());
  return {std::max(result, extent_of(row)), extent_of(map.shape) * instructions};
}

// A composite without its own `evaluate` pays for its body when that is expanded.
FoldingCost cost_of(const Node& node) {
  const bool is_free =
      node.as<View>() != nullptr ? node.as<Reshape>() == nullptr : node.as<Constant>() != nullptr;
  if (is_free) return {};
  const double result = extent_of(node.types[0].shape);
  if (node.as<Reshape>() != nullptr)
    return {result, producer<Constant>(node.inputs[0]) != nullptr ? 0 : result};
  if (const auto* map = node.as<Map>()) return cost_of_map(*map, result);

  double elements = result;
  for (const Value input : node.inputs) elements = std::max(elements, extent_of(input.shape()));
  const auto extent_in = [&](int input, int first_axis) {
    return extent_of(std::span(node.inputs[input].shape()).subspan(first_axis));
  };
  double products = node.traits.is_product ? extent_of(Dims{node.op->multiply_adds(node)}) : 0;
  if (const auto* suppress = node.as<Suppress>())
    products = elements * static_cast<double>(suppress->most.value());
  if (node.as<Fourier>() != nullptr && !node.constant) {
    // It is in another's body, so its own is never paid for. That has about two passes of complex products.
    constexpr double kLongestPasses = 1024;
    products = 4 * elements * std::min(extent_in(0, 2), kLongestPasses);
  }
  if (const auto* conv = node.as<Conv>()) {
    // It pads each image, and copies out its windows.
    double padded = extent_in(0, 1);
    for (int axis = 0; axis < conv->window.rank(); ++axis) {
      const Dim size = node.inputs[0].dim(axis + 2);
      padded *= extent_of(Dims{size + conv->window.pad_begin[axis] + conv->window.pad_end[axis]}) /
                extent_of(Dims{size});
    }
    const double windows = extent_of(std::span(node.types[0].shape).subspan(2)) * extent_in(1, 1);
    elements = std::max({elements, padded, windows * static_cast<double>(conv->groups)});
  }
  return {elements, elements + products / kProductsPerStep};
}

[[noreturn]] void refuse_folding(const Node& node, const std::string& excess) {
  const std::string where =
      node.origins.empty() ? "" : fmt::format(" at node '{}'", node.graph->origin_name(node.origins.front()));
  fail(Code::unsupported,
       "the model's constants are too large to compute while building: {}{} (docs/reference/limits.md)",
       excess, where);
}

}  // namespace

double FoldingBudget::steps_for(std::span<const Node* const> nodes) const {
  const std::int64_t most_elements = limits::kFoldedElements.for_files_of(stored_bytes_);
  double steps = 0;
  for (const Node* node : nodes) {
    FoldingCost cost = cost_of(*node);
    if (node == nodes.back()) cost.elements = std::max(cost.elements, extent_of(node->types[0].shape));
    if (cost.elements > static_cast<double>(most_elements)) {
      refuse_folding(*node,
                     fmt::format("{:.0f} elements pass the limit of {}", cost.elements, most_elements));
    }
    steps += kStepsPerNode + cost.steps;
  }
  return steps + extent_of(nodes.back()->types[0].shape);
}

void FoldingBudget::check_steps(double steps, const Node& node) const {
  const std::int64_t most = limits::kFoldingSteps.for_files_of(stored_bytes_);
  if (steps > static_cast<double>(most)) refuse_folding(node, fmt::format("they pass {} operations", most));
}

void FoldingBudget::spend(std::span<const Node* const> nodes) {
  const double steps = steps_for(nodes);
  check_steps(steps_spent_ + steps, *nodes.back());
  steps_spent_ += steps;
}

void FoldingBudget::foresee(const Values& weights) const {
  const std::int64_t most_bytes = limits::kFoldedBytes.for_files_of(stored_bytes_);
  double bytes = 0;
  double steps = steps_spent_;
  for (const Value weight : weights) {
    if (producer<Constant>(weight) == nullptr) steps += steps_for(nodes_behind(std::span(&weight.node, 1)));
    check_steps(steps, *weight.node);
    bytes += extent_of(weight.shape()) * static_cast<double>(size_of(weight.dtype()));
    if (bytes > static_cast<double>(most_bytes))
      refuse_folding(*weight.node, fmt::format("they pass {} bytes", most_bytes));
  }
}

}  // namespace ingot
