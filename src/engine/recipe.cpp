#include "engine/recipe.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/codes.h"
#include "base/dtype.h"
#include "base/error.h"
#include "runtime/shapes.h"

namespace ingot::engine {
namespace {

bool is_small_integer(DType type) { return is_valid(type) && is_integer(type) && size_of(type) == 1; }

// `is_own` says that the array is the result of another division, and may be changed.
Array divided(const Array& array, const RecipeView& view, bool is_own) {
  Array result = is_own ? array : Array::allocate(DType::f32, array.shape);
  if (!is_own) copy_elements(array, result);
  const std::int64_t length = result.count() / result.shape[0];
  const std::int64_t run = length / view.numbers[1];
  // One for each element of a row, so that the division is a loop that vectorises.
  std::vector<float> divisors(length);
  for (std::int64_t i = 0; i < result.shape[0]; ++i) {
    if (i < view.numbers[0]) {
      for (std::int64_t j = 0; j < view.numbers[1]; ++j)
        std::fill_n(&divisors[j * run], run, view.divisors[i * view.numbers[1] + j]);
    }
    float* row = result.as<float>() + i * length;
    std::transform(row, row + length, divisors.begin(), row, std::divides{});
  }
  return result;
}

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
    case RecipeView::Kind::divide: {
      const auto spreads = [&](int axis) { return numbers[axis] == 1 || numbers[axis] == array.shape[axis]; };
      return numbers.size() == 2 && array.rank() >= 2 && array.count() > 0 && spreads(0) && spreads(1) &&
             numbers[0] * numbers[1] == std::ssize(view.divisors);
    }
    case RecipeView::Kind::offset:
      return numbers.size() == 2 && std::abs(numbers[0]) < 256 && is_small_integer(array.dtype) &&
             is_small_integer(static_cast<DType>(numbers[1]));
    case RecipeView::Kind::pack_nibbles:
      return array.dtype == DType::u8 && array.rank() > 0 && array.shape.back() % 2 == 0;
    case RecipeView::Kind::unpack_nibbles: return array.dtype == DType::u8 && array.rank() > 0;
  }
  return false;
}

}  // namespace

Array unpack(const Recipe& recipe, Array packed) {
  // No recipe of Ingot's comes near this, and nibbles that are unpacked again and again would pass any
  // memory.
  const std::int64_t most_elements = 16 * packed.count();
  bool follows_division = false;
  for (const RecipeView& view : recipe.views) {
    if (packed.count() > most_elements || !applies_to(view, packed)) {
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
      case RecipeView::Kind::divide: packed = divided(packed, view, follows_division); break;
      case RecipeView::Kind::offset:
        packed = offset_codes(packed, static_cast<int>(numbers[0]), static_cast<DType>(numbers[1]));
        break;
      case RecipeView::Kind::pack_nibbles: packed = pack_nibbles(packed); break;
      case RecipeView::Kind::unpack_nibbles: packed = unpack_nibbles(packed); break;
    }
    follows_division = view.kind == RecipeView::Kind::divide;
  }
  return packed;
}

}  // namespace ingot::engine
