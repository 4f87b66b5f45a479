// Loops that apply a function of vectors to tiles of 32-bit elements.
#if defined(INGOT_ELEMENTWISE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ELEMENTWISE_INL_H
#undef INGOT_ELEMENTWISE_INL_H
#else
#define INGOT_ELEMENTWISE_INL_H
#endif

#include "cpu/kernels/loops.h"
#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

using Unary = Vector (*)(Vector);
using Binary = Vector (*)(Vector, Vector);
using Ternary = Vector (*)(Vector, Vector, Vector);

// One row of an argument that may be broadcast along it. Integers travel as their bits.
class RowReader {
 public:
  HWY_INLINE RowReader(const Tile& tile, std::int64_t row)
      : data_(tile.row<float>(row)), varies_(tile.column_stride != 0), first_(splat(*data_)) {}

  HWY_INLINE Vector at(std::int64_t column) const { return varies_ ? load(data_ + column) : first_; }
  HWY_INLINE Vector last(std::int64_t column, std::int64_t count) const {
    return varies_ ? load_first(data_ + column, count) : first_;
  }

 private:
  const float* data_;
  bool varies_;
  Vector first_;
};

template <Unary Function>
void unary(const LoopCall& __restrict call) {
  const std::int64_t columns = call.columns;
  for (std::int64_t row = 0; row < call.rows; ++row) {
    const float* x = call.arguments[0].row<float>(row);
    auto* result = call.result.row<float>(row);
    std::int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) store(Function(load(x + i)), result + i);
    if (i < columns) store_first(Function(load_first(x + i, columns - i)), result + i, columns - i);
  }
}

template <Binary Function>
void binary(const LoopCall& __restrict call) {
  const std::int64_t columns = call.columns;
  for (std::int64_t row = 0; row < call.rows; ++row) {
    const RowReader a(call.arguments[0], row);
    const RowReader b(call.arguments[1], row);
    auto* result = call.result.row<float>(row);
    std::int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) store(Function(a.at(i), b.at(i)), result + i);
    const std::int64_t left = columns - i;
    if (left > 0) store_first(Function(a.last(i, left), b.last(i, left)), result + i, left);
  }
}

template <Ternary Function>
void ternary(const LoopCall& __restrict call) {
  const std::int64_t columns = call.columns;
  for (std::int64_t row = 0; row < call.rows; ++row) {
    const RowReader a(call.arguments[0], row);
    const RowReader b(call.arguments[1], row);
    const RowReader c(call.arguments[2], row);
    auto* result = call.result.row<float>(row);
    std::int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) store(Function(a.at(i), b.at(i), c.at(i)), result + i);
    const std::int64_t left = columns - i;
    if (left > 0) store_first(Function(a.last(i, left), b.last(i, left), c.last(i, left)), result + i, left);
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
