// Where the 8-bit codes of a product's left operand come from, which decides what they cost.
#pragma once

#include <cstdint>

namespace ingot {

enum class CodeSource : std::uint8_t {
  given,     // The graph has them already.
  epilogue,  // The step before would store them instead of floats.
  own_step,  // A step would be added to make them.
};

}  // namespace ingot
