// Operations in which the order of elements matters, so that no Map can express them. Their types are all
// arithmetic types (base/dtype.h).
#pragma once

#include "ir/graph.h"
#include "ir/program.h"

namespace ingot {

// The inclusive running sum or product down the columns of [matrices, length, width].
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

// The first `count` positions of each row's Sort. A row has at least that many elements.
struct TopK final : Op {
  TopK(Dim count, bool descending) : count(std::move(count)), descending(descending) {}
  Dim count;
  bool descending;

  std::string_view name() const override { return "top_k"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Values expand(const Values& inputs) const override;

  Traits traits() const override { return {.layouts = Layouts::dense, .is_composite = true}; }
  std::optional<OperandAxes> independent_along(const Node& node, int along) const override {
    return along_batch(node, along);
  }
};

// The i64 positions of the first `count` true elements of a vector, and zeros where it has fewer.
struct TruePositions final : Op {
  explicit TruePositions(Dim count) : count(std::move(count)) {}
  Dim count;

  std::string_view name() const override { return "true_positions"; }
  std::string attributes() const override { return to_string(count); }
  std::vector<Type> infer(const Values& /*inputs*/) const override { return {{DType::i64, {count}}}; }
  Values expand(const Values& inputs) const override;

  Traits traits() const override { return {.layouts = Layouts::dense, .is_composite = true}; }
};

// Greedy non-maximum suppression.
//   scores      f32 [images, boxes, classes], fewer than 2^31 for each image
//   corners     f32 [sets, boxes, classes or 1, 4]; each set serves images / sets neighbouring images
//   thresholds  f32 [2]: the least score of a candidate, and the least overlap of rivals
//   ->          i64 [images, most]
// An image's candidates are visited from the best score down, equal ones in their order. Each is kept unless
// it rivals one kept before (base/candidate_box.h). The result has the positions in [boxes, classes] of those
// kept, and then -1.
struct Suppress final : Op {
  Dim most = 1;
  std::int64_t background = -1;  // A class that has no candidates.
  bool across_classes = false;   // Whether boxes of different classes can be rivals.

  std::string_view name() const override { return "suppress"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;

  Traits traits() const override { return {.layouts = Layouts::dense}; }
};

}  // namespace ingot
