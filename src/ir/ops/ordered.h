// Primitives in which the order of elements matters, so that no Map can express them. Their types are
// all arithmetic types (base/dtype.h), and their operands reach a back end dense and row-major.
#pragma once

#include "ir/graph.h"
#include "ir/program.h"

namespace ingot {

// The inclusive running sum or product along the rows of [rows, length].
struct Scan final : Op {
  explicit Scan(ScalarOp combine) : combine(combine) {}
  ScalarOp combine;  // add or mul

  std::string_view name() const override { return "scan"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;

  Traits traits() const override { return {.layouts = Layouts::dense}; }
  std::optional<OperandAxes> independent_along(const Node& node, int along) const override {
    return along_batch(node, along);
  }
};

// The i64 positions that sort each row of [rows, length]. Equal elements keep their order, and NaN is
// larger than any number.
struct Sort final : Op {
  explicit Sort(bool descending) : descending(descending) {}
  bool descending;

  std::string_view name() const override { return "sort"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;

  Traits traits() const override { return {.layouts = Layouts::dense}; }
  std::optional<OperandAxes> independent_along(const Node& node, int along) const override {
    return along_batch(node, along);
  }
};

// data [rows, width], targets i64 [count], updates [count, width] -> a copy of data in which, for each i
// in turn, row targets[i] is combined with row i of updates. A target outside [0, rows) is skipped.
struct Scatter final : Op {
  explicit Scatter(std::optional<ScalarOp> combine) : combine(combine) {}
  std::optional<ScalarOp> combine;  // add, mul, min or max; nothing replaces the row.

  std::string_view name() const override { return "scatter"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;

  Traits traits() const override { return {.layouts = Layouts::dense}; }
};

// Greedy non-maximum suppression. scores f32 [images, boxes, classes], corners f32 [images, boxes, classes or
// 1, 4] -> i64 [images, most]. An image's candidates are visited from the best score down, equal ones in
// their order, and each is kept unless it rivals one kept before (base/candidate_box.h). The result has the
// positions in [boxes, classes] of those kept, and then -1. An image has fewer than 2^31 scores.
struct Suppress final : Op {
  std::int64_t most = 1;
  float least_score = 0;         // Of a candidate.
  std::int64_t background = -1;  // A class that has no candidates.
  float overlap = 0;
  bool across_classes = false;  // Whether boxes of different classes can be rivals.

  std::string_view name() const override { return "suppress"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;

  Traits traits() const override { return {.layouts = Layouts::dense}; }
};

}  // namespace ingot
