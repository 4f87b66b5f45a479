#pragma once

#include "cuda/codegen/kernel_builder.h"
#include "ir/ops/attention.h"

namespace ingot::cuda {

// Defines an attention's two programs for one score, whose place is always within the tensors:
//
//   struct Programs {
//     static f32 keep(const Args&, Place);  // Once, for the first block of keys.
//     static f32 score(const Args&, Place, f32 scaled_product, f32 kept);
//     static f32 mask(const Args&, Place);
//   };
//
// With kHasLongCondition, the mask is also given in parts, as `condition ? if_true : if_false`.
void define_score_programs(KernelBuilder& kernel, BlockBuilder& block, const Attention& op,
                           std::span<const Operand> extras, int block_keys);

}  // namespace ingot::cuda
