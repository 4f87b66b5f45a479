// Products of 8-bit codes by constant weights, and what their kernels need of them.
#pragma once

#include "ir/ops/products.h"

namespace ingot::cpu {

// A MatMul or a Conv of u8 or i8, by a constant matrix or constant filters.
bool is_byte_product(const Node& node);

// Gives each such product u8 on the left, and a depth of whole words. Needs Quantize and Dequantize still
// whole: a tensor of i8 is then stored as u8 from the start.
void prepare_byte_products(Graph& graph);

}  // namespace ingot::cpu
