#include "cpu/kernels/pairs.h"

#include "cpu/kernels/extensions.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/bf16_pairs.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/widened-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;
using Word = hn::Vec<Words>;

HWY_INLINE Word high_half(Word bits) { return bits & hn::Set(Words(), 0xffff0000); }

struct PairsToFloats {
  static HWY_INLINE Halves left(Vector pairs) {
    const Word bits = hn::BitCast(Words(), pairs);
    return {hn::BitCast(Floats(), hn::ShiftLeft<16>(bits)), hn::BitCast(Floats(), high_half(bits))};
  }
  static HWY_INLINE Halves right(Vector pairs) { return left(pairs); }
  static void multiply(Product product) {
    product.operands = DType::f32;
    cpu::multiply(product);
  }
};

#if HWY_TARGET == HWY_AVX3
// Highway has no target with this instruction, and an intrinsic would need one.
struct PairInstruction {
  static constexpr int kUnroll = 1;
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};

bool is_native() { return can_use(Extension::avx512_bf16); }
#else
bool is_native() { return false; }
#endif

void multiply_strip(const Product& product) {
#if HWY_TARGET == HWY_AVX3
  if (is_native()) return cover_with_tiles<PairInstruction>(product);
#endif
  multiply_widened<PairsToFloats>(product);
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
