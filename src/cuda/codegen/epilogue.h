#pragma once

#include "cuda/codegen/matrix.h"
#include "cuda/families/emitter.h"

namespace ingot::cuda {

// What happens to a product's sums. A leading addition of a constant row is taken out as the bias; the rest
// becomes this struct, for runs of `lanes` neighbouring columns:
//
//   Row locate(args, row)                        the row's offset in every tensor
//   void load_early(args, column)                its constant rows, which need not wait for other kernels
//   Loaded load(args, Row, column, valid)        the other operands, early enough to hide their latency
//   Lanes apply(args, Loaded, Lanes sums)
//   void store(args, Row, column, valid, Lanes)
class Epilogue {
 public:
  // `sums` is the type that the kernel has them in, if that is not the accumulator's.
  Epilogue(const Task& task, int column_axis, std::optional<DType> sums = std::nullopt);

  const Matrix& output() const { return output_; }
  bool has_bias() const { return static_cast<bool>(bias_); }
  // Constant f32, with zeros for a tile beyond the last column.
  Value padded_bias() const { return bias_; }
  // An operand that is as large as the result, in bytes too, and can arrive by TMA, if there is one.
  const Matrix* stageable() const;
  // Roughly, in instructions for each element.
  int cost() const;

  // If `staged`, the kernel stores the result itself, and fills Loaded::staged with the stageable operand.
  void define(KernelBuilder& kernel, BlockBuilder& block, int lanes, bool staged = false) const;

 private:
  void take_bias();
  bool gives_sums(const Instruction& at) const;

  Program program_;
  DType sums_;
  std::vector<Matrix> inputs_;
  Matrix output_;
  Value bias_;
};

}  // namespace ingot::cuda
