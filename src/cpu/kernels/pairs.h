// Products of bf16 operands. Two elements that are neighbours in depth share a 32-bit word, the first in
// its low half, so the layouts and the tiles are those of f32 at half the depth.
#pragma once

#include "cpu/kernels/loops.h"
#include "cpu/kernels/product.h"

namespace ingot::cpu {

// Whether the instruction set in use multiplies pairs of bf16. Any other widens them first, and is a little
// slower than it is in f32.
bool has_bf16_instruction();

void multiply_bf16_pairs(const Product& product);

// Rounds a left-hand matrix with an even count of columns to bf16. The strides of `to` count pairs.
void pair_columns(const Tile& from, std::int64_t rows, std::int64_t columns, const Tile& to);
// Rounds panels to bf16 in place. An odd last row is paired with zeros.
void pair_rows(Panels panels, std::int64_t count, std::int64_t depth);

}  // namespace ingot::cpu
