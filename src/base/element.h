// Elements of any type, held in the widest of their family, for code that need not be fast.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ingot/dtype.h"

namespace ingot {

// `real` for a float type; `integer` for the others, u64 as its bit pattern.
union Element {
  double real;
  std::int64_t integer;
};

// `stride` is in elements. The memory need not be aligned.
void load_elements(DType type, const std::byte* from, std::int64_t stride, Element* to, std::int64_t count);
void store_elements(DType type, const Element* from, std::byte* to, std::int64_t stride, std::int64_t count);

// In place, as the `cast` instruction does (ir/program.h). Floats are rounded only when they are stored.
void cast_elements(DType from, DType to, Element* elements, std::int64_t count);

}  // namespace ingot
