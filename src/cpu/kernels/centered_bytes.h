// Products of bytes on an x86 processor without VNNI.
//
// Its vpmaddubsw multiplies u8 by i8 and adds the products in pairs, but saturates at 16 bits. That cannot
// happen while the two i8 add up to 128 or less in size. Weights fill their range, but most activations lie
// near some center, so the two sides trade their signs:
//
//   a w = (a - center) (w + 128) - 128 (a - center) + center w
//
// The few words that lie too far from the center are left out, and multiplied in 16 bits. So the sums are
// exact, and only the time depends on the data.
#pragma once

#include "cpu/kernels/product.h"

namespace ingot::cpu {

// Does nothing and returns false on another processor, or where too many words would be left out.
bool try_multiply_centered(const Product& product);

}  // namespace ingot::cpu
