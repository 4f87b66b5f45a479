// Products of u8 on the left and i8 on the right. Four elements that are neighbours in depth share a 32-bit
// word, so the layouts and the tiles are those of f32 at a quarter of the depth. The sums are exact.
#pragma once

#include "cpu/kernels/product.h"

namespace ingot::cpu {

constexpr std::int64_t kBytesPerWord = 4;

// Whether the instruction set in use sums four products of bytes at once. Any other is far slower.
bool has_byte_instruction();

void multiply_bytes(const Product& product);

}  // namespace ingot::cpu
