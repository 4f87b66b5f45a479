// Whole tensors of small integers, changed in ways that lose nothing.
#pragma once

#include "base/array.h"

namespace ingot {

// Both types are integers of at most 8 bits. The sums wrap.
Array offset_codes(const Array& codes, int offset, DType to);

// Neighbours along the last axis, of an even length, two to a byte with the first in its low half; and back.
Array pack_nibbles(const Array& codes);
Array unpack_nibbles(const Array& pairs);

}  // namespace ingot
