// The kernels for products of a few rows by constant weights: kernels/few_rows.cuh, and streamed_product.h.
#pragma once

#include <optional>
#include <vector>

#include "cuda/codegen/epilogue.h"

namespace ingot::cuda {

// For weights of 4 or 8 bits. Both are f32 [columns, blocks], and constant.
struct BlockScales {
  Value scales;
  Value zeros;
  std::int64_t block = 0;
};

struct FewRowsProblem {
  const Epilogue& epilogue;
  DType type;  // Of the input.
  plan::Address input;
  Dim input_pitch;
  Dim rows;
  plan::Address weights;  // [columns, depth], without gaps.
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  int bits = 16;
  std::optional<BlockScales> quantized;

  // What a kernel holds of one column's scales and zero points, for that much of the depth.
  int parameter_bytes(int of_depth) const;
  // The members of Args that both kernels have, and an Epilogue for runs of `lanes` columns.
  void declare(KernelBuilder& kernel, BlockBuilder& block, int lanes) const;
};

// The most rows for which these kernels beat the usual ones; 0 if they cannot take the problem. They are
// right for any number, though.
std::int64_t most_few_rows(const FewRowsProblem& problem, const Target& target);
// Whether it is a PackedMatMul whose kernels all do what Backend::fuses_rows asks.
bool can_fuse_packed_rows(const Node& node, const Target& target);
// They cover the rows up to most_few_rows, or else all.
std::vector<Choice> few_rows_choices(const Emitter& emitter, const FewRowsProblem& problem, bool takes_all);

}  // namespace ingot::cuda
