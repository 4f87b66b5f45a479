#pragma once

#include "cpu/kernels/loops.h"

namespace ingot::cpu {

// Copies between tiles with any strides. Elements take 1, 2, 4 or 8 bytes.
void copy_tile(const Tile& from, const Tile& to, std::int64_t rows, std::int64_t columns, int element_bytes);

// Each word of `to` gets the bytes of one column in four neighbouring rows.
void interleave_bytes(const Tile& bytes, std::int64_t words, std::int64_t columns, const Tile& to);

}  // namespace ingot::cpu
