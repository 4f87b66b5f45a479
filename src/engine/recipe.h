// How to get a model's initializer back from the packed weight that holds its elements.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/array.h"

namespace ingot::engine {

struct RecipeView {
  // Engines store these by number, as ViewKind in manifest.fbs.
  enum class Kind : std::uint8_t {
    reshape,    // `numbers` is the new shape.
    transpose,  // Axis i of the result is axis numbers[i].
    slice,      // `numbers` is the axis, the start and the size.
    divide,     // In f32, by `divisors`, whose shape is `numbers`: the sizes of the first two axes, or 1.
    offset,     // `numbers` is what to add to integers of at most 8 bits, and the type of the result.
    pack_nibbles,
    unpack_nibbles,
  };
  Kind kind = Kind::reshape;
  Sizes numbers;
  std::vector<float> divisors;
};

struct Recipe {
  std::string initializer;
  // The packed weight.
  std::uint64_t offset = 0;
  DType dtype = DType::f32;
  Sizes shape;
  std::vector<RecipeView> views;
};

// The initializer's elements, in the packed weight's type unless a step says another.
Array unpack(const Recipe& recipe, Array packed);

}  // namespace ingot::engine
