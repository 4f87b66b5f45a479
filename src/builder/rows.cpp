// Follows the batch through the graph. Whatever has no rule here spoils the proof.
#include "builder/rows.h"

#include <algorithm>
#include <optional>

#include "ir/ops/composites.h"
#include "ir/ops/map.h"
#include "ir/ops/ordered.h"
#include "ir/ops/quantized.h"
#include "ir/ops/recurrence.h"
#include "ir/ops/sources.h"
#include "ir/ops/views.h"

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

Proof proved_if(bool holds, const Rows& rows) { return holds ? Proof(rows) : std::nullopt; }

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
    const Proof rows = attributes_use_batch(node) ? std::nullopt : rule(node, inputs);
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

  bool attributes_use_batch(const Node& node) const {
    Dims used;
    const auto add = [&](const Dims& dims) { used.insert(used.end(), dims.begin(), dims.end()); };
    if (const auto* tensor = node.as<DimTensor>()) add(tensor->elements);
    if (const auto* slice = node.as<Slice>()) add({slice->start, slice->step});
    if (const auto* conv = node.as<Conv>()) add(conv->window.pad_begin);
    if (const auto* pool = node.as<Pool>()) add(pool->window.pad_begin);
    if (const auto* map = node.as<Map>()) {
      for (const Instruction& instruction : map->program.code) used.push_back(instruction.size);
    }
    return axis_with_batch(used) >= 0;
  }

  Proof rule(const Node& node, const std::vector<Rows>& inputs) const {
    const Dims& shape = node.types.front().shape;
    if (node.as<Input>() != nullptr) return Rows{axis_with_batch(shape)};
    if (node.as<Broadcast>() != nullptr && !inputs[0].exist()) return Rows{axis_with_batch(shape)};
    if (std::none_of(inputs.begin(), inputs.end(), std::mem_fn(&Rows::exist))) return Rows();
    return node.as<View>() != nullptr ? view_rule(node, inputs[0]) : computation_rule(node, inputs);
  }

  Proof view_rule(const Node& node, const Rows& rows) const {
    const Dims& from = node.inputs[0].shape();
    const Dims& to = node.types.front().shape;
    if (const auto* transpose = node.as<Transpose>())
      return Rows{inverse(transpose->order)[rows.axis], rows.inner};
    if (const auto* slice = node.as<Slice>()) return proved_if(slice->axis != rows.axis, rows);
    if (node.as<Broadcast>() != nullptr) return proved_if(from[rows.axis] == to[rows.axis], rows);
    const int axis = axis_with_batch(to);
    if (node.as<Reshape>() == nullptr || axis < 0) return std::nullopt;
    const auto inner = exact_quotient(rows.inner * elements_after(from, rows.axis), elements_after(to, axis));
    return inner ? Proof(Rows{axis, *inner}) : std::nullopt;
  }

  static Proof computation_rule(const Node& node, const std::vector<Rows>& inputs) {
    const Rows& rows = inputs[0];
    const auto count = [&](const Rows& wanted) { return std::count(inputs.begin(), inputs.end(), wanted); };
    const bool all_alike = count(rows) == std::ssize(inputs);
    const bool first_alone = rows.exist() && count(Rows()) == std::ssize(inputs) - 1;

    if (const auto* map = node.as<Map>()) {
      const bool is_reduced = std::count(map->reduced_axes.begin(), map->reduced_axes.end(), rows.axis) > 0;
      return proved_if(all_alike && rows.axis < std::ssize(map->shape) && !is_reduced, rows);
    }
    if (node.as<Quantize>() != nullptr || node.as<Dequantize>() != nullptr) return proved_if(all_alike, rows);
    if (const auto* concat = node.as<Concat>())
      return proved_if(all_alike && concat->axis != rows.axis, rows);
    if (const auto* softmax = node.as<Softmax>()) return proved_if(softmax->axis != rows.axis, rows);
    if (node.as<MatMul>() != nullptr) {
      const int m = node.inputs[0].rank() - 2;
      return proved_if(all_alike ? rows.axis < m : first_alone && rows.axis == m, rows);
    }
    if (node.as<Attention>() != nullptr) return proved_if(all_alike && rows.axis == 0, rows);
    if (node.as<Conv>() != nullptr || node.as<Pool>() != nullptr || node.as<Scan>() != nullptr ||
        node.as<Sort>() != nullptr) {
      return proved_if(first_alone && rows.axis == 0, rows);
    }
    if (const auto* recurrence = node.as<Recurrence>()) {
      const Rows last = recurrence->cell == Recurrence::Cell::lstm ? Rows{1} : Rows();
      return proved_if(inputs == std::vector{Rows{1}, Rows(), Rows{0}, Rows{1}, last}, rows);
    }
    return std::nullopt;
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
