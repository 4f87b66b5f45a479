#pragma once

#include <string>
#include <string_view>

#include "cuda/codegen/matrix.h"
#include "cuda/families/emitter.h"
#include "ir/region.h"

namespace ingot::cuda {

// What happens to a product's sums. A leading addition of a constant row is taken out as the bias; the rest
// becomes this struct, for runs of `lanes` neighbouring columns:
//
//   Row locate(args, row)                        the row's offset in every tensor
//   void prefetch(args, column)                  brings its constant rows into L1
//   void load_early(args, column)                its constant rows, which need not wait for other kernels
//   Loaded load(args, Row, column, valid)        the other operands, early enough to hide their latency
//   Lanes apply(args, Loaded, Lanes sums)
//   void store(args, Row, column, valid, Lanes)
//
// Where columns are paired, the kernel puts the second sums in Loaded::partners, and `column` is the
// result's. kernels/fused_rows.cuh runs a prologue, and stores the sums of an epilogue that reduces.
class Epilogue {
 public:
  // `sums` is the type that the kernel has them in, if that is not the accumulator's.
  Epilogue(const Task& task, int column_axis, std::optional<DType> sums = std::nullopt);

  const Matrix& output() const { return outputs_[0]; }
  // See Fused.
  bool pairs_columns() const { return pairs_columns_; }
  int part_columns() const { return part_columns_; }
  bool has_prologue() const { return prologue_.has_value(); }
  // Paired columns lie in turns of 8 from each half, so that a thread holds both. This so orders the first
  // axis.
  static constexpr int kColumnsOfTurn = 8;
  static Value in_turns(Value halves);
  bool has_bias() const { return static_cast<bool>(bias_); }
  // Constant f32, with zeros for a tile beyond the last column.
  Value padded_bias() const { return bias_; }
  // An operand that is as large as the result, in bytes too, and can arrive by TMA, if there is one.
  const Matrix* stageable() const;
  // Roughly, in instructions for each element.
  int cost() const;

  // If `staged`, the kernel stores the result itself, and fills Loaded::staged with the stageable operand.
  // `name` is the struct's.
  void define(KernelBuilder& kernel, BlockBuilder& block, int lanes, bool staged = false,
              std::string_view name = "Epilogue") const;

 private:
  void take_bias();
  std::optional<std::string> given_by_kernel(const Instruction& at) const;

  Region region_;
  DType sums_;
  std::vector<Matrix> inputs_;
  std::vector<Matrix> outputs_;
  std::optional<Region> prologue_;
  std::vector<Operand> prologue_inputs_;
  bool pairs_columns_ = false;
  int part_columns_ = 0;
  Value bias_;
};

}  // namespace ingot::cuda
