// The kernel for products whose time is that of reading or decoding the weights, on wgmma:
// kernels/streamed_product.cuh.
#pragma once

#include "cuda/families/few_rows.h"

namespace ingot::cuda {

// For a problem that few_rows_choices takes.
bool can_stream(const FewRowsProblem& problem, const Target& target);
// Right for any number of rows, and laid out for `rows` of them.
Kernel make_streamed_kernel(const Emitter& emitter, const FewRowsProblem& problem, int rows);

}  // namespace ingot::cuda
