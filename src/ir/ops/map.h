#pragma once

#include <optional>

#include "ir/graph.h"
#include "ir/program.h"

namespace ingot {

// A region: indexed loads, a scalar expression, optional reductions and a store. Every elementwise
// operator, reduction, gather, padding and resampling is one, and fusion makes larger ones of them.
//
// The program runs for each point of `shape`. Every input's shape begins with `shape`, broadcast
// explicitly; see ScalarOp::load for inputs with further axes. The points that differ only along
// `reduced_axes` form a row, over which the program's reductions run.
struct Map final : Op {
  Map(Dims shape, Program program, DType dtype)
      : shape(std::move(shape)), program(std::move(program)), dtype(dtype) {}
  Dims shape;
  Program program;
  DType dtype;                    // Of the result, as stored.
  std::vector<int> reduced_axes;  // Ascending. Empty exactly if the program has no reduction.
  // The result is the same along a row, and is stored once for it: the reduced axes have size 1. It then
  // depends only on reductions, and on loads that are broadcast along the row.
  bool one_per_row = false;
  // An earlier instruction that is stored too, as a second result. Only the last pass sets it.
  struct Also {
    int instruction = 0;
    DType dtype = DType::f32;
  };
  std::optional<Also> also;

  std::string_view name() const override { return "map"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  bool varies() const override;
};

// An operation with one result, and a program applied to each element before it is stored. The node's
// inputs are the operation's and then the program's, which have the result's shape and are not indexed.
struct Fused final : Op {
  Fused(std::shared_ptr<const Op> anchor, int anchor_inputs, Program epilogue, DType dtype)
      : anchor(std::move(anchor)),
        anchor_inputs(anchor_inputs),
        epilogue(std::move(epilogue)),
        dtype(dtype) {}
  std::shared_ptr<const Op> anchor;
  int anchor_inputs;
  Program epilogue;  // Its input 0 is the node's input `anchor_inputs`. It has no reduction.
  DType dtype;       // Of the result, as stored.

  std::string_view name() const override { return anchor->name(); }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  bool varies() const override;
};

// Runs a Map's program. `accumulator` is for an epilogue.
Array evaluate_map(const Map& map, std::span<const Array> inputs, std::span<const std::int64_t> symbols,
                   const Array* accumulator = nullptr);

// The node's operation, or its anchor if it is Fused.
const Op& anchor_of(const Node& node);

template <class T>
const T* anchor_as(const Node& node) {
  return dynamic_cast<const T*>(&anchor_of(node));
}

}  // namespace ingot
