#include "cpu/kernels/amx.h"

#include "cpu/kernels/extensions.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/amx.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3

using std::int64_t;

constexpr int64_t kSide = kAmxSide;
// Four squares of sums, two of each operand.
constexpr int64_t kBlock = 2 * kSide;
enum Square : int { sums00, sums01, sums10, sums11, left0, left1, right0, right1 };

// Releasing the registers spares the system from saving them at each switch of threads.
class Squares {
 public:
  Squares() {
    struct alignas(64) Shapes {
      std::uint8_t palette[16] = {1};
      std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Shapes kShapes;
    asm volatile("ldtilecfg %0" : : "m"(kShapes));
  }
  Squares(const Squares&) = delete;
  Squares& operator=(const Squares&) = delete;
  ~Squares() { asm volatile("tilerelease"); }
};

template <Square S>
HWY_INLINE void clear_square() {
  asm volatile("tilezero %%tmm%c0" : : "i"(S));
}

template <Square S>
HWY_INLINE void load_square(const float* from, int64_t stride) {
  asm volatile("tileloadd (%0,%1,4), %%tmm%c2" : : "r"(from), "r"(stride), "i"(S) : "memory");
}

// For what would only push the left-hand rows out of the first-level cache.
template <Square S>
HWY_INLINE void stream_square(const float* from, int64_t stride) {
  asm volatile("tileloaddt1 (%0,%1,4), %%tmm%c2" : : "r"(from), "r"(stride), "i"(S) : "memory");
}

template <Square S>
HWY_INLINE void store_square(float* to, int64_t stride) {  // NOLINT(readability-non-const-parameter)
  asm volatile("tilestored %%tmm%c2, (%0,%1,4)" : : "r"(to), "r"(stride), "i"(S) : "memory");
}

template <bool OfBytes, Square Sums, Square Left, Square Right>
HWY_INLINE void add_product() {
  if constexpr (OfBytes) {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
  } else {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
  }
}

template <bool OfBytes>
class AmxProduct {
 public:
  explicit AmxProduct(const Product& product)
      : product_(product),
        depth_(product.taps * product.depth),
        pitch_(round_up(depth_, kSide)),
        panels_(ceil_div(product.columns, kPanelWidth)) {}

  void run() {
    copy_last_weights();
    const int64_t steps = ceil_div(product_.rows, kBlock) * ceil_div(panels_, 2) * (pitch_ / kSide);
    lines_per_step_ = ceil_div(product_.upcoming_panels * depth_, steps);
    for (int64_t row = 0; row < product_.rows; row += kBlock) {
      const int64_t rows = std::min(kBlock, product_.rows - row);
      find_left(row, rows);
      // Whole squares of plain sums are stored where they belong.
      const Destination& to = product_.destination;
      const bool is_direct = OfBytes && rows % kSide == 0 && product_.columns % kSide == 0;
      const Sums sums = is_direct ? Sums{to.data + row * to.row_stride, to.row_stride, product_.accumulates}
                                  : Sums{sums_[0], kStripWidth, false};
      for (int64_t panel = 0; panel < panels_; panel += 2) {
        const bool is_wide = panel + 1 < panels_;
        if (rows > kSide) {
          is_wide ? multiply_block<true, true>(panel, sums) : multiply_block<true, false>(panel, sums);
        } else {
          is_wide ? multiply_block<false, true>(panel, sums) : multiply_block<false, false>(panel, sums);
        }
      }
      if (!is_direct) finish(row, rows);
    }
  }

 private:
  struct Sums {
    float* data;
    int64_t stride;
    bool accumulates;
  };

  // The last step in depth may be short, and what follows a panel may not be a number.
  void copy_last_weights() {
    if (depth_ == pitch_) return;
    for (int64_t panel = 0; panel < panels_; ++panel) {
      const float* weights = product_.right.data + panel * product_.right.stride;
      for (int64_t i = 0, k = pitch_ - kSide; i < kSide; ++i, ++k)
        store(k < depth_ ? load(weights + k * kPanelWidth) : zeros(), last_weights_[panel][i]);
    }
  }

  // The unit needs whole squares with one stride. Anything else is copied.
  void find_left(int64_t row, int64_t rows) {
    const LeftRows& left = product_.left;
    if (left.table == nullptr && depth_ == pitch_ && rows % kSide == 0) {
      left_ = left.data + row * left.stride + left.offset;
      left_stride_ = left.stride;
      return;
    }
    left_ = copied_left_;
    left_stride_ = pitch_;
    const int64_t depth = product_.depth;
    for (int64_t i = 0; i < rows; ++i) {
      float* to = copied_left_ + i * pitch_;
      if (depth_ != pitch_) store(zeros(), to + pitch_ - kSide);
      for (int64_t tap = 0; tap < product_.taps; ++tap, to += depth) {
        const float* from[1];
        find_rows(from, product_, tap, row + i);
        for (int64_t k = 0; k < depth; k += kLanes)
          store_up_to(load_up_to(from[0] + k, depth - k), to + k, depth - k);
      }
    }
  }

  HWY_INLINE void fetch_upcoming() {
    if (fetched_panels_ >= product_.upcoming_panels) return;
    const float* line =
        product_.upcoming.data + fetched_panels_ * product_.upcoming.stride + fetched_lines_ * kPanelWidth;
    const int64_t count = std::min(lines_per_step_, depth_ - fetched_lines_);
    for (int64_t i = 0; i < count; ++i) prefetch_far(line + i * kPanelWidth);
    fetched_lines_ += count;
    if (fetched_lines_ < depth_) return;
    fetched_lines_ = 0;
    ++fetched_panels_;
  }

  HWY_INLINE const float* weights_at(int64_t panel, int64_t k) const {
    if (k + kSide > depth_) return last_weights_[panel][0];
    return product_.right.data + panel * product_.right.stride + k * kPanelWidth;
  }

  template <bool IsTall, bool IsWide>
  void multiply_block(int64_t panel, Sums sums) {
    float* top = sums.data + panel * kPanelWidth;
    float* bottom = IsTall ? top + kSide * sums.stride : top;
    if (sums.accumulates) {
      load_square<sums00>(top, sums.stride);
      if (IsWide) load_square<sums01>(top + kSide, sums.stride);
      if (IsTall) load_square<sums10>(bottom, sums.stride);
      if (IsTall && IsWide) load_square<sums11>(bottom + kSide, sums.stride);
    } else {
      clear_square<sums00>();
      clear_square<sums01>();
      clear_square<sums10>();
      clear_square<sums11>();
    }
    for (int64_t k = 0; k < pitch_; k += kSide) {
      load_square<left0>(left_ + k, left_stride_);
      stream_square<right0>(weights_at(panel, k), kPanelWidth);
      add_product<OfBytes, sums00, left0, right0>();
      if (IsWide) stream_square<right1>(weights_at(panel + 1, k), kPanelWidth);
      if (IsWide) add_product<OfBytes, sums01, left0, right1>();
      if (IsTall) load_square<left1>(left_ + kSide * left_stride_ + k, left_stride_);
      if (IsTall) add_product<OfBytes, sums10, left1, right0>();
      if (IsTall && IsWide) add_product<OfBytes, sums11, left1, right1>();
      fetch_upcoming();
    }
    store_square<sums00>(top, sums.stride);
    if (IsWide) store_square<sums01>(top + kSide, sums.stride);
    if (IsTall) store_square<sums10>(bottom, sums.stride);
    if (IsTall && IsWide) store_square<sums11>(bottom + kSide, sums.stride);
  }

  void finish(int64_t first_row, int64_t rows) const {
    const Product product = product_;
    if (panels_ == kMostVectors) return finish_columns<kMostVectors>(product, first_row, rows, 0);
    for (int64_t column = 0; column < product.columns; column += kLanes)
      finish_columns<1>(product, first_row, rows, column);
  }

  template <int Vectors>
  HWY_INLINE void finish_columns(const Product& product, int64_t first_row, int64_t rows,
                                 int64_t column) const {
    for (int64_t i = 0; i < rows; ++i) {
      Vector totals[1][Vectors];
      start_sums(totals, product, first_row + i, column);
      for (int v = 0; v < Vectors; ++v) {
        const Vector sums = load(&sums_[i][column + v * kLanes]);
        Vector& total = totals[0][v];
        total = OfBytes ? as_floats(as_integers(total) + as_integers(sums)) : total + sums;
      }
      finish_sums(totals, product, first_row + i, column);
    }
  }

  const Product& product_;
  int64_t depth_;  // Of all taps.
  int64_t pitch_;  // The same, in whole squares.
  int64_t panels_;
  const float* left_ = nullptr;
  int64_t left_stride_ = 0;
  int64_t lines_per_step_ = 0;
  int64_t fetched_panels_ = 0;
  int64_t fetched_lines_ = 0;
  HWY_ALIGN float sums_[kBlock][kStripWidth];
  HWY_ALIGN float last_weights_[kStripWidth / kPanelWidth][kSide][kPanelWidth];
  HWY_ALIGN float copied_left_[kBlock * kSliceDepth];
};

bool is_present() { return can_use(Extension::amx); }

void multiply_squares(const Product& product) {
  const Squares squares;
  if (product.operands == DType::u8) return AmxProduct<true>(product).run();
  AmxProduct<false>(product).run();
}

#else

bool is_present() { return false; }
void multiply_squares(const Product& /*product*/) {}

#endif

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

bool has_amx() { return INGOT_DISPATCH(is_present)(); }

bool suits_amx(const Product& product) {
  const std::int64_t depth = product.taps * product.depth;
  return product.rows >= kAmxSide / 2 && depth >= kAmxSide / 2 && depth <= kSliceDepth && has_amx();
}

void multiply_on_amx(const Product& product) { INGOT_DISPATCH(multiply_squares)(product); }

}  // namespace ingot::cpu
#endif
