// What each operation of a shape program means, at any width of integer.
#pragma once

#include <algorithm>

#include "shape/program.h"

namespace ingot {

std::int64_t apply_to_reals(ShapeOp op, std::int64_t a, std::int64_t b);

// The result must fit in `Integer`.
template <class Integer>
Integer apply_without_overflow(ShapeOp op, Integer a, Integer b) {
  switch (op) {
    case ShapeOp::add: return a + b;
    case ShapeOp::mul: return a * b;
    case ShapeOp::floor_div: return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    case ShapeOp::min: return std::min(a, b);
    case ShapeOp::max: return std::max(a, b);
    case ShapeOp::broadcast: return a == 1 ? b : a;
    case ShapeOp::equal: return a == b ? 1 : 0;
    case ShapeOp::less: return a < b ? 1 : 0;
    default: return apply_to_reals(op, static_cast<std::int64_t>(a), static_cast<std::int64_t>(b));
  }
}

}  // namespace ingot
