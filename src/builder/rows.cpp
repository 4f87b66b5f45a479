// Follows the batch through the graph. Whatever has no rule here spoils the proof.
#include "builder/rows.h"

#include <algorithm>
#include <optional>

#include "ir/ops/sources.h"

namespace ingot::builder {
namespace {

// Where the rows lie in a tensor: position p of `axis` belongs to row p / inner % batch. A tensor without
// an axis is the same whatever the batch.
struct Rows {
  int axis = -1;
  Dim inner = 1;

  bool exist() const { return axis >= 0; }
  friend bool operator==(const Rows&, const Rows&) = default;
};

using Proof = std::optional<Rows>;

std::optional<Dim> exact_quotient(const Dim& a, const Dim& b) {
  const Dim quotient = floor_div(a, b);
  return quotient * b == a ? std::optional(quotient) : std::nullopt;
}

Dim elements_after(const Dims& shape, int axis) { return product(std::span(shape).subspan(axis + 1)); }

class RowTracker {
 public:
  explicit RowTracker(const Dim& batch) : batch_(batch) {}

  bool follow(const Node& node) {
    std::vector<Rows> inputs;
    for (const Value input : node.inputs) inputs.push_back(of(input));
    const Proof rows = axis_with_batch(node.op->sizes_used()) >= 0 ? std::nullopt : rule(node, inputs);
    if (!rows) return false;
    for (const Value output : node.outputs()) {
      if (!describes(*rows, output.shape())) return false;
      rows_[output] = *rows;
    }
    return true;
  }

  bool leads_with_rows(Value value) const { return of(value) == Rows{0} && value.dim(0) == batch_; }
  const Rows& of(Value value) const { return rows_.at(value); }

 private:
  bool uses_batch(const Dim& dim) const {
    bool found = false;
    dim.for_each_symbol([&](const Symbol& symbol) { found |= symbol.id == batch_.as_symbol()->id; });
    return found;
  }

  int axis_with_batch(const Dims& shape) const {
    const auto found =
        std::find_if(shape.begin(), shape.end(), [&](const Dim& dim) { return uses_batch(dim); });
    return found == shape.end() ? -1 : static_cast<int>(found - shape.begin());
  }

  // Whether the batch is a factor of the rows' axis, and of nothing else.
  bool describes(const Rows& rows, const Dims& shape) const {
    Dims rest = shape;
    if (rows.exist()) {
      const std::optional<Dim> outer = exact_quotient(shape[rows.axis], batch_ * rows.inner);
      if (!outer || uses_batch(rows.inner)) return false;
      rest[rows.axis] = *outer;
    }
    return axis_with_batch(rest) < 0;
  }

  Proof rule(const Node& node, const std::vector<Rows>& inputs) const {
    const Dims& shape = node.types.front().shape;
    const int axis = axis_with_batch(shape);
    if (std::ranges::none_of(inputs, &Rows::exist)) {
      // Only an input brings rows, and a broadcast gives each row the same.
      return node.as<Input>() != nullptr || node.traits.repeats ? Rows{axis} : Rows();
    }
    if (axis < 0) return std::nullopt;
    if (const std::optional<OperandAxes> axes = node.op->independent_along(node, axis))
      return along(axis, *axes, inputs);
    if (!node.traits.rearranges) return std::nullopt;

    // A reshape keeps the order of the elements.
    const Dim stride = inputs[0].inner * elements_after(node.inputs[0].shape(), inputs[0].axis);
    const std::optional<Dim> inner = exact_quotient(stride, elements_after(shape, axis));
    return inner ? Proof(Rows{axis, *inner}) : std::nullopt;
  }

  // The result's rows, if the operands have theirs alike, and just where the operation keeps slices apart.
  static Proof along(int axis, const OperandAxes& axes, const std::vector<Rows>& inputs) {
    const Dim& inner = std::ranges::find_if(inputs, &Rows::exist)->inner;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != (axes[i] == kWhole ? Rows() : Rows{axes[i], inner})) return std::nullopt;
    }
    return Rows{axis, inner};
  }

  Dim batch_;
  std::unordered_map<Value, Rows> rows_;
};

}  // namespace

int independent_rows(const Graph& graph) {
  if (!graph.controls.empty() || graph.outputs.empty() || graph.outputs.front().value.rank() == 0) return -1;
  const Dim& batch = graph.outputs.front().value.dim(0);
  if (batch.as_symbol() == nullptr) return -1;

  RowTracker tracker(batch);
  for (const NamedValue& input : graph.inputs) {
    if (!tracker.follow(*input.value.node)) return -1;
    if (tracker.of(input.value).exist() && !tracker.leads_with_rows(input.value)) return -1;
  }
  for (const Node* node : graph.nodes()) {
    if (!tracker.follow(*node)) return -1;
  }
  for (const NamedValue& output : graph.outputs) {
    if (!tracker.leads_with_rows(output.value)) return -1;
  }
  return batch.as_symbol()->id;
}

}  // namespace ingot::builder
