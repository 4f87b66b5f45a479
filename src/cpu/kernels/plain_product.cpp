#include "cpu/kernels/plain_product.h"

#include <algorithm>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/plain_product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

template <class T>
class PlainMultiplier {
 public:
  explicit PlainMultiplier(const PlainProduct& product) : product_(product) {}

  void run() {
    int64_t first = 0;
    do {
      const int64_t depth = std::min(kPlainSliceDepth, product_.depth - first);
      pack(first, depth);
      for (int64_t column = 0; column < product_.columns; column += kTileWidth) {
        int64_t row = 0;
        for (; row + kTileRows <= product_.rows; row += kTileRows)
          multiply_tile<kTileRows>(row, column, first, depth);
        for (; row < product_.rows; ++row) multiply_tile<1>(row, column, first, depth);
      }
    } while ((first += kPlainSliceDepth) < product_.depth);
  }

 private:
  using Tag = hn::ScalableTag<T>;
  static constexpr int kWidth = static_cast<int>(hn::MaxLanes(Tag()));
  static constexpr int kStrip = kPlainStripBytes / sizeof(T);
  static constexpr int kTileRows = 6;
  static constexpr int kVectors = kRegisters / 8;
  static constexpr int kTileWidth = kVectors * kWidth;

  void pack(int64_t first, int64_t depth) {
    const Tile right = product_.right;
    const int64_t columns = product_.columns;
    for (int64_t i = 0; i < depth; ++i) {
      const T* source = right.row<T>(first + i);
      if (right.column_stride == 1 && columns == kStrip) {
        std::copy_n(source, kStrip, slice_[i]);
      } else {
        for (int64_t j = 0; j < kStrip; ++j) slice_[i][j] = j < columns ? source[j * right.column_stride] : 0;
      }
    }
  }

  template <int Rows>
  HWY_NOINLINE void multiply_tile(int64_t row, int64_t column, int64_t first, int64_t depth) const {
    const Tile left = product_.left;
    const T* elements = left.row<T>(row) + first;
    hn::Vec<Tag> sums[Rows][kVectors];
    for (auto& line : sums) {
      for (auto& sum : line) sum = hn::Zero(Tag());
    }
    for (int64_t i = 0; i < depth; ++i) {
#pragma GCC unroll 6
      for (int r = 0; r < Rows; ++r) {
        const auto factor = hn::Set(Tag(), elements[r * left.row_stride + i]);
        for (int v = 0; v < kVectors; ++v) {
          const auto weights = hn::Load(Tag(), slice_[i] + column + v * kWidth);
          if constexpr (std::is_floating_point_v<T>) {
            sums[r][v] = hn::MulAdd(factor, weights, sums[r][v]);
          } else {
            sums[r][v] += factor * weights;
          }
        }
      }
    }
    const int64_t count = std::min<int64_t>(kTileWidth, product_.columns - column);
#pragma GCC unroll 6
    for (int r = 0; r < Rows; ++r) {
      T* result = product_.result.template row<T>(row + r) + column;
      T part[kTileWidth];
      T* target = count == kTileWidth ? result : part;
      if (target == part && first > 0) std::fill(std::copy_n(result, count, part), part + kTileWidth, 0);
      for (int v = 0; v < kVectors; ++v) {
        T* place = target + v * kWidth;
        hn::StoreU(first > 0 ? sums[r][v] + hn::LoadU(Tag(), place) : sums[r][v], Tag(), place);
      }
      if (target == part) std::copy_n(part, count, result);
    }
  }

  const PlainProduct product_;
  HWY_ALIGN T slice_[kPlainSliceDepth][kStrip];
};

// Integers are unsigned here, so that they wrap.
void multiply_any(const PlainProduct& product) {
  product.dtype == DType::f64 ? PlainMultiplier<double>(product).run()
                              : PlainMultiplier<std::uint32_t>(product).run();
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void multiply_plainly(const PlainProduct& product) { INGOT_DISPATCH(multiply_any)(product); }

}  // namespace ingot::cpu
#endif
