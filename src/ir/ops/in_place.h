// Primitives whose result is their first operand with some parts changed. They are pure like all others; it
// is placement that lets the two share memory.
#pragma once

#include "ir/graph.h"
#include "ir/program.h"

namespace ingot {

// data [rows, width], targets i64 [count], updates [count, width] -> data in which, for each i in turn, row
// targets[i] is combined with row i of updates. A target outside [0, rows) is skipped.
struct Scatter final : Op {
  explicit Scatter(std::optional<ScalarOp> combine, Dim runs = 1) : combine(combine), runs(std::move(runs)) {}
  // add, mul, min or max, in an arithmetic type. Nothing replaces the row, in any type.
  std::optional<ScalarOp> combine;
  // A promise: the updates are this many runs of one length, and no two runs share a target.
  Dim runs;

  std::string_view name() const override { return "scatter"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override { return {inputs[0].type()}; }
  Arrays evaluate(const Evaluation& evaluation) const override;

  Traits traits() const override { return {.layouts = Layouts::dense, .updates_in_place = true}; }
  Dims sizes_used() const override { return {runs}; }
};

// A tensor with a slice replaced, in any type.
//   data    [batch, matrices, length, width]
//   part    [batch, matrices, count, width], with count at most length
//   starts  i64 [batch]: the row at which the part begins
struct Update final : Op {
  explicit Update(bool wraps) : wraps(wraps) {}
  bool wraps;  // Rows beyond either end come round, as in a ring. Otherwise they are dropped.

  std::string_view name() const override { return "update"; }
  std::string attributes() const override { return wraps ? "wraps" : ""; }
  std::vector<Type> infer(const Values& inputs) const override { return {inputs[0].type()}; }
  Arrays evaluate(const Evaluation& evaluation) const override;

  Traits traits() const override { return {.updates_in_place = true}; }
  Role role(const Node& /*node*/, int operand) const override {
    return operand < 2 ? Role::alike : Role::exact;
  }
  std::optional<OperandAxes> independent_along(const Node& /*node*/, int along) const override {
    return along == 0 ? std::optional(OperandAxes{0, 0, 0}) : std::nullopt;
  }
};

// Update's operands -> [batch, matrices, length, width]: each row's data before its start, then the part, and
// then zeros. If a caller has given the data and the result one buffer, the rest of that stays as it is.
struct Append final : Op {
  explicit Append(Dim length) : length(std::move(length)) {}
  Dim length;  // At least the data's.

  std::string_view name() const override { return "append"; }
  std::string attributes() const override { return to_string(length); }
  std::vector<Type> infer(const Values& inputs) const override;
  Values expand(const Values& inputs) const override;

  Role role(const Node& /*node*/, int operand) const override {
    return operand < 2 ? Role::alike : Role::exact;
  }
  std::optional<OperandAxes> independent_along(const Node& /*node*/, int along) const override {
    return along == 0 ? std::optional(OperandAxes{0, 0, 0}) : std::nullopt;
  }
};

// Whether an Update's kernel is to run it.
inline bool writes_slice(const Node& node) {
  return node.as<Update>() != nullptr || node.as<Append>() != nullptr;
}

// See Scatter; any element type will do here.
Value scatter_rows(Value data, Value targets, Value updates, std::optional<ScalarOp> combine = std::nullopt,
                   const Dim& runs = 1);

// `data` with `part` written along `axis`. `starts` is one integer, or one for each position along axis 0.
Value update_slice(Value data, Value part, int axis, Value starts, bool wraps = false);

}  // namespace ingot
