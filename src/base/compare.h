#pragma once

#include "base/array.h"

namespace ingot {

// |actual - expected| / |expected| in the L2 norm, or the difference itself where all of `expected` is zero.
// Infinite if the shapes differ, or a NaN or an infinity is not matched exactly.
double relative_difference(const Array& actual, const Array& expected);

}  // namespace ingot
