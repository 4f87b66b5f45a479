// Sizes at the points that the profiles name.
#pragma once

#include "shape/dim.h"

namespace ingot {

// A symbol with fewer hints keeps its last.
const SizeHint& hint_of(const Symbol& symbol, std::size_t profile);

// At least 1.
std::size_t count_profiles(const Dim& size);

// With every symbol at its minimum, its optimum or its maximum.
std::int64_t value_at(const Dim& size, std::size_t profile, std::int64_t SizeHint::* point);

// The three values, in order and not negative, which an expression need not leave them.
SizeHint hint_of(const Dim& size, std::size_t profile);

}  // namespace ingot
