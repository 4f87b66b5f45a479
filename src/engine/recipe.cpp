#include "engine/recipe.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "runtime/shapes.h"

namespace ingot::engine {
namespace {

bool applies_to(const RecipeView& view, const Array& array) {
  const Sizes& numbers = view.numbers;
  switch (view.kind) {
    case RecipeView::Kind::reshape: return runtime::bytes_of(array.dtype, numbers) == array.bytes();
    case RecipeView::Kind::transpose: {
      Sizes axes(array.shape.size());
      std::iota(axes.begin(), axes.end(), 0);
      return std::is_permutation(numbers.begin(), numbers.end(), axes.begin(), axes.end());
    }
    case RecipeView::Kind::slice:
      return numbers.size() == 3 && *std::min_element(numbers.begin(), numbers.end()) >= 0 &&
             numbers[0] < array.rank() && numbers[2] <= array.shape[numbers[0]] - numbers[1];
  }
  return false;
}

}  // namespace

Array unpack(const Recipe& recipe, Array packed) {
  for (const RecipeView& view : recipe.views) {
    if (!applies_to(view, packed)) {
      fail(Code::bad_engine, "the engine's recipe for '{}' is damaged; build it again from the model",
           recipe.initializer);
    }
    const Sizes& numbers = view.numbers;
    switch (view.kind) {
      case RecipeView::Kind::reshape: packed = packed.reshaped(numbers); break;
      case RecipeView::Kind::transpose:
        packed = packed.transposed(std::vector<int>(numbers.begin(), numbers.end()));
        break;
      case RecipeView::Kind::slice:
        packed = packed.sliced(static_cast<int>(numbers[0]), numbers[1], numbers[2]);
        break;
    }
  }
  return packed;
}

}  // namespace ingot::engine
