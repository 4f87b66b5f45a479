// How to get a model's initializer back from the packed weight that holds its elements.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/array.h"

namespace ingot::engine {

struct RecipeView {
  enum class Kind : std::uint8_t {
    reshape,    // `numbers` is the new shape.
    transpose,  // Axis i of the result is axis numbers[i].
    slice,      // `numbers` is the axis, the start and the size.
  };
  Kind kind = Kind::reshape;
  Sizes numbers;
};

struct Recipe {
  std::string initializer;
  // The packed weight.
  std::uint64_t offset = 0;
  DType dtype = DType::f32;
  Sizes shape;
  std::vector<RecipeView> views;
};

// The initializer's elements, in the packed weight's type.
Array unpack(const Recipe& recipe, Array packed);

}  // namespace ingot::engine
