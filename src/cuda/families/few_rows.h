// The kernel for products of a few rows by constant weights: kernels/few_rows.cuh.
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
};

// The most rows for which the kernel beats the usual ones; 0 if it cannot take the problem. It is right for
// any number, though.
std::int64_t most_few_rows(const FewRowsProblem& problem, const Target& target);
// Whether it is a PackedMatMul whose kernels all take Fused::pairs_columns.
bool can_pair_packed_columns(const Node& node, const Target& target);
// They cover all rows up to `most`, or any number without that.
std::vector<Choice> few_rows_choices(const Emitter& emitter, const FewRowsProblem& problem,
                                     std::optional<std::int64_t> most);

}  // namespace ingot::cuda
