// Products of bytes or of bf16 on Intel's matrix unit. It reads panels as they are.
#pragma once

#include "cpu/kernels/product.h"

namespace ingot::cpu {

// Each of its eight registers holds a square of this many words.
constexpr std::int64_t kAmxSide = 16;

// Whether the instruction set in use has the unit.
bool has_amx();
// The same, and the product is of a size that repays it.
bool suits_amx(const Product& product);
void multiply_on_amx(const Product& product);

}  // namespace ingot::cpu
