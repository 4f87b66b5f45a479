#pragma once

#include <optional>

#include "ir/region.h"

namespace ingot {

// A region on its own. Every elementwise operator, reduction, gather, padding and resampling is one, and
// fusion makes larger ones of them.
//
// Every input's shape begins with `shape`, broadcast explicitly; see ScalarOp::load for inputs with further
// axes.
struct Map final : Op, Region {
  Map(Dims shape, Program program, DType dtype)
      : Region(std::move(program), dtype), shape(std::move(shape)) {}
  Map(Dims shape, Region region) : Region(std::move(region)), shape(std::move(shape)) {}
  Dims shape;

  std::string_view name() const override { return "map"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override { return result_types(shape, inputs); }
  Arrays evaluate(const Evaluation& evaluation) const override;
  bool varies() const override { return !all_constant(program.sizes_read()) || !all_constant(shape); }

  Traits traits() const override { return {.layouts = Layouts::any}; }
  Role role(const Node& node, int operand) const override;
  Dims sizes_used() const override { return program.sizes_read(); }
  std::optional<OperandAxes> independent_along(const Node& node, int axis) const override;
  const Region* region() const override { return this; }
  std::shared_ptr<const Op> with_region(const Region& region) const override;
};

// A product, its anchor, with an epilogue: a region that runs on each of its sums, before anything is stored.
// The node's inputs are the anchor's, the prologue's, and then the epilogue's, which have the shape of the
// sums and are not indexed.
//
// The last passes may give a MatMul of two matrices more, if its family has KernelFamily::fuses_rows.
struct Fused final : Op {
  Fused(std::shared_ptr<const Op> anchor, int anchor_inputs, Region epilogue)
      : anchor(std::move(anchor)), anchor_inputs(anchor_inputs), epilogue(std::move(epilogue)) {}

  std::shared_ptr<const Op> anchor;
  int anchor_inputs;
  Region epilogue;
  // Its f32 operands are wide for the sake of their range alone, and may be rounded to the digits of f16.
  bool rounds_operands = false;
  // The epilogue has half as many columns, and reads a sum from each half of the anchor's.
  bool pairs_columns = false;
  // Adds up the rows of its inputs, which are f32 [rows, parts], and works out the epilogue's row values.
  std::optional<Region> prologue;
  // If the epilogue reduces, it adds up parts of a row, each of this many columns, and stores [rows, parts].
  // A kernel chooses which columns form a part, so only the sum of all parts has a meaning.
  int part_columns = 0;

  int first_epilogue_input() const;

  std::string_view name() const override { return anchor->name(); }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  bool varies() const override { return anchor->varies() || !all_constant(epilogue.program.sizes_read()); }

  Traits traits() const override;
  Role role(const Node& node, int operand) const override;
  Dim multiply_adds(const Node& node) const override { return anchor->multiply_adds(node); }
  std::optional<int> filter_axis(const Node& node) const override { return anchor->filter_axis(node); }
  const Region* region() const override { return &epilogue; }
  std::shared_ptr<const Op> with_region(const Region& region) const override;
};

// The inputs that the node's region loads: the last ones.
std::span<const Value> region_inputs(const Node& node);

// The node's operation, or its anchor if it is Fused.
const Op& anchor_of(const Node& node);

template <class T>
const T* anchor_as(const Node& node) {
  return dynamic_cast<const T*>(&anchor_of(node));
}

}  // namespace ingot
