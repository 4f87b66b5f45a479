#include "cpu/kernels/pairs.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/bf16_pairs.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;
using Word = hn::Vec<Words>;

HWY_INLINE Vector first_of(Vector pairs) {
  return hn::BitCast(Floats(), hn::ShiftLeft<16>(hn::BitCast(Words(), pairs)));
}
HWY_INLINE Word high_half(Word bits) { return bits & hn::Set(Words(), 0xffff0000); }
HWY_INLINE Vector second_of(Vector pairs) {
  return hn::BitCast(Floats(), high_half(hn::BitCast(Words(), pairs)));
}

// The pairs that are widened at a time, with the firsts before the seconds, and the rows. They fit on the
// stack.
constexpr int64_t kPairs = 32;
constexpr int64_t kRows = 48;

void widen(const float* pairs, int64_t count, float* to) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector both = load_up_to(pairs + i, count - i);
    store_up_to(first_of(both), to + i, count - i);
    store_up_to(second_of(both), to + count + i, count - i);
  }
}

// Adds the part of the product that comes from some pairs of one tap.
void multiply_widened(const Product& product, int64_t tap, int64_t first, int64_t pairs) {
  HWY_ALIGN float right[2 * kPairs * kStripWidth];
  HWY_ALIGN float left[2 * kPairs * kRows];
  const int64_t panel_size = 2 * pairs * kPanelWidth;
  const float* weights = product.right.data + (tap * product.depth + first) * kPanelWidth;
  for (int64_t panel = 0; panel * kPanelWidth < product.columns; ++panel) {
    widen(weights + panel * product.right.stride, pairs * kPanelWidth, right + panel * panel_size);
  }

  const bool is_last = tap == product.taps - 1 && first + pairs == product.depth;
  const Destination destination = is_last ? product.destination : product.destination.unfinished();
  for (int64_t row = 0; row < product.rows; row += kRows) {
    const int64_t rows = std::min(kRows, product.rows - row);
    for (int64_t i = 0; i < rows; ++i) {
      const float* source[1];
      find_rows(source, product, tap, row + i);
      widen(source[0] + first, pairs, left + i * 2 * kPairs);
    }
    multiply({.rows = rows,
              .columns = product.columns,
              .depth = 2 * pairs,
              .left = {.data = left, .stride = 2 * kPairs},
              .right = {right, panel_size},
              .destination = destination.at(row, 0),
              .accumulates = product.accumulates || tap > 0 || first > 0});
  }
}

#if HWY_TARGET == HWY_AVX3
// Highway has no target with this instruction, and an intrinsic would need one.
struct PairInstruction {
  static constexpr int kUnroll = 1;
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};

bool is_native() { return __builtin_cpu_supports("avx512bf16"); }
#else
bool is_native() { return false; }
#endif

void multiply_strip(const Product& product) {
#if HWY_TARGET == HWY_AVX3
  if (is_native()) return cover_with_tiles<PairInstruction>(product);
#endif
  for (int64_t tap = 0; tap < product.taps; ++tap) {
    for (int64_t first = 0; first < product.depth; first += kPairs) {
      multiply_widened(product, tap, first, std::min(kPairs, product.depth - first));
    }
  }
}

void pair_panel_rows(Panels panels, int64_t count, int64_t depth) {
  for (int64_t panel = 0; panel < count; ++panel) {
    auto* data = const_cast<float*>(panels.data + panel * panels.stride);
    for (int64_t row = 0; row < depth; row += 2) {
      for (int64_t i = 0; i < kPanelWidth; i += kLanes) {
        const float* source = data + row * kPanelWidth + i;
        const Word first = round_to_bf16(load(source));
        const Word second = round_to_bf16(row + 1 < depth ? load(source + kPanelWidth) : zeros());
        store(hn::BitCast(Floats(), hn::ShiftRight<16>(first) | high_half(second)),
              data + row / 2 * kPanelWidth + i);
      }
    }
  }
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

bool has_bf16_instruction() { return INGOT_DISPATCH(is_native)(); }

void multiply_bf16_pairs(const Product& product) { INGOT_DISPATCH(multiply_strip)(product); }

void pair_columns(const Tile& from, std::int64_t rows, std::int64_t columns, const Tile& to) {
  const Tile halves{to.data, 2 * to.row_stride, 1};
  best_loops().get(Operation::to_bf16, Lane::f32)({{from}, halves, rows, columns, DType::bf16});
}

void pair_rows(Panels panels, std::int64_t count, std::int64_t depth) {
  INGOT_DISPATCH(pair_panel_rows)(panels, count, depth);
}

}  // namespace ingot::cpu
#endif
