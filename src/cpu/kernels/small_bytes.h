// Exact products of bytes on an x86 processor without VNNI, where most of the left-hand bytes are small, as
// after a ReLU. Four products are then summed in 16 bits, which saves a quarter of the multiplications.
//
// They surely fit if the four left-hand bytes sum to at most 255, or if the length of those as a vector,
// times that of any column's four weights, is below 2^15. The few words for which neither holds are
// multiplied apart.
#pragma once

#include "cpu/kernels/product.h"

namespace ingot::cpu {

// Does nothing, and gives false, if a sample has too many large words.
bool try_multiply_small(const Product& product);

}  // namespace ingot::cpu
