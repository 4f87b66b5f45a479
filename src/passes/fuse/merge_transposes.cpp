// Exporters cut a picture into patches with several transpositions and reshapes in turn, and each reshape
// that joins axes costs a copy. With every axis split finely enough at the start, one transposition does it.
#include <algorithm>
#include <list>
#include <optional>
#include <vector>

#include "ir/build.h"
#include "ir/ops/views.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// The axes of a tensor, split into parts that move as wholes.
class AxisParts {
 public:
  explicit AxisParts(const Dims& shape) {
    for (const Dim& size : shape) {
      if (size != 1) moved_.push_back(original_.insert(original_.end(), size));
    }
  }

  // Follows a transposition of the elements so far, seen in that shape. False if its axes cut across parts.
  bool follow(const Dims& shape, const AxisOrder& order) {
    std::vector<std::list<Part>> by_axis;
    for (const Dim& size : shape) {
      const std::optional<std::list<Part>> parts = take(size);
      if (!parts) return false;
      by_axis.push_back(*parts);
    }
    if (!moved_.empty()) return false;
    for (const int axis : order) moved_.splice(moved_.end(), by_axis[axis]);
    return true;
  }

  // Does at once to the tensor what was followed.
  Value apply(Value x) {
    AxisOrder order;
    for (const Part part : moved_) order.push_back(static_cast<int>(std::distance(original_.begin(), part)));
    return transpose(reshape(x, {original_.begin(), original_.end()}), order);
  }

 private:
  using Part = std::list<Dim>::iterator;

  static std::optional<Dim> exact_quotient(const Dim& a, const Dim& b) {
    const Dim quotient = floor_div(a, b);
    return quotient * b == a ? std::optional(quotient) : std::nullopt;
  }

  // The next parts that make up an axis of that size. The last may be the outer piece of a larger one.
  std::optional<std::list<Part>> take(Dim size) {
    std::list<Part> taken;
    while (size != 1) {
      if (moved_.empty()) return std::nullopt;
      const auto next = moved_.front();
      if (const std::optional<Dim> rest = exact_quotient(size, *next)) {
        taken.splice(taken.end(), moved_, moved_.begin());
        size = *rest;
        continue;
      }
      const std::optional<Dim> inner = exact_quotient(*next, size);
      if (!inner) return std::nullopt;
      *next = *inner;
      taken.push_back(original_.insert(next, size));
      break;
    }
    return taken;
  }

  std::list<Dim> original_;  // The sizes of the parts, as the tensor has them.
  std::list<Part> moved_;
};

// The same tensor, from one transposition; nothing if there is no such one.
Value with_one_transpose(Value value) {
  const Value source = rearranged_from(value);
  std::vector<const Node*> transposes;
  for (Value view = value; view != source; view = view.node->inputs[0]) {
    if (view.node->as<Transpose>() != nullptr) transposes.insert(transposes.begin(), view.node);
  }
  if (transposes.empty() || product(source.shape()) == 0) return {};

  AxisParts parts(source.shape());
  for (const Node* node : transposes) {
    if (!parts.follow(node->inputs[0].shape(), node->as<Transpose>()->order)) return {};
  }
  return reshape(parts.apply(source), value.shape());
}

}  // namespace

void merge_transposes(Graph& graph) {
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (node.constant || node.generated || !node.traits.rearranges) return {};
    const Value written = graph.add(node.op, inputs)[0];
    const int copies = copies_behind(written);
    const Value merged = copies > 0 ? with_one_transpose(written) : Value();
    return {merged && copies_behind(merged) < copies ? merged : written};
  });
}

}  // namespace ingot
