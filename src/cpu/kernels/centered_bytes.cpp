#include "cpu/kernels/centered_bytes.h"

#include <bit>
#include <optional>

#include "cpu/kernels/byte_product.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/centered_bytes.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/byte_dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2

using std::int64_t;
using Bytes = hn::Repartition<std::uint8_t, Floats>;
using Shorts = hn::Repartition<std::int16_t, Floats>;
using ByteVector = hn::Vec<Bytes>;
using ShortVector = hn::Vec<Shorts>;

// The words in depth that are taken at a time, and the rows. They fit on the stack.
constexpr int64_t kPieceDepth = 128;
constexpr int64_t kPieceRows = 24;
static_assert(kPieceDepth * 2 * 128 <= 1 << 15, "a column's pairs of weights are summed in 16 bits");

HWY_INLINE ByteVector as_bytes(Vector x) { return hn::BitCast(Bytes(), x); }

// Of signed bytes.
HWY_INLINE ShortVector sums_of_pairs(ByteVector bytes) {
#if HWY_TARGET == HWY_AVX3
  return {_mm512_maddubs_epi16(hn::Set(Bytes(), 1).raw, bytes.raw)};
#else
  return {_mm256_maddubs_epi16(hn::Set(Bytes(), 1).raw, bytes.raw)};
#endif
}

HWY_INLINE Vector multiply_shorts(ShortVector shorts, int factor) {
  const ShortVector factors = hn::Set(Shorts(), static_cast<std::int16_t>(factor));
  return TwoShorts::multiply_add(hn::BitCast(Floats(), shorts), hn::BitCast(Floats(), factors), zeros());
}

class Center {
 public:
  struct Words {
    ByteVector centered;
    hn::Mask<Integers> are_near;
  };

  explicit Center(int value)
      : value_(value),
        bytes_(all(value)),
        lowest_(all(std::max(value - 128, 0))),
        highest_(all(std::min(value + 127, 255))) {}

  int value() const { return value_; }

  // A whole vector, or what is left of a row.
  HWY_INLINE Words read(const float* words, int64_t left) const {
    const ByteVector bytes = as_bytes(
        HWY_LIKELY(left >= kLanes) ? load(words)
                                   : hn::IfThenElse(hn::FirstN(Floats(), left), load_first(words, left),
                                                    hn::BitCast(Floats(), bytes_)));
    const ByteVector centered = bytes - bytes_;
    const ByteVector wrapped = bytes ^ hn::Min(hn::Max(bytes, lowest_), highest_);
    const auto too_far = hn::VecFromMask(Shorts(), hn::Abs(sums_of_pairs(centered)) > hn::Set(Shorts(), 128));
    return {centered,
            hn::BitCast(Integers(), wrapped | hn::BitCast(Bytes(), too_far)) == hn::Zero(Integers())};
  }

 private:
  static ByteVector all(int value) { return hn::Set(Bytes(), static_cast<std::uint8_t>(value)); }

  int value_;
  ByteVector bytes_;
  ByteVector lowest_;
  ByteVector highest_;
};

// From the first words of a few rows.
std::optional<int> find_center(const Product& product) {
  // With more outliers than that, widening all the words is faster.
  constexpr int64_t kWordsPerOutlier = 10;
  const int64_t rows = std::min<int64_t>(product.rows, 4);
  const int64_t words = std::min<int64_t>(product.depth, 32);
  const auto sampled = [&](int64_t i) { return row_of(product, product.taps / 2, product.rows / rows * i); };

  int sum = 0;
  for (int64_t i = 0; i < rows; ++i) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(sampled(i));
    for (int64_t k = 0; k < words * kBytesPerWord; ++k) sum += bytes[k];
  }
  // A center that is nearer to an end would waste some of its reach.
  const Center center(std::clamp(sum / static_cast<int>(rows * words * kBytesPerWord), 64, 191));

  int64_t outliers = 0;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t k = 0; k < words; k += kLanes)
      outliers += kLanes - static_cast<int64_t>(
                               hn::CountTrue(Integers(), center.read(sampled(i) + k, words - k).are_near));
  }
  return outliers * kWordsPerOutlier <= rows * words ? std::optional(center.value()) : std::nullopt;
}

// The part of a product that comes from some consecutive words of its taps.
class Piece {
 public:
  Piece(const Product& product, int center, int64_t first)
      : center_(center), product_(product), piece_(product, first, kPieceDepth) {}

  HWY_NOINLINE void multiply() {
    take_weights();
    for (int64_t row = 0; row < product_.rows;) {
      const int64_t rows = ceil_div(product_.rows - row, ceil_div(product_.rows - row, kPieceRows));
      for (int64_t i = 0; i < rows; ++i) take_row(row + i, left_ + i * piece_.words);
      cover_with_tiles<PairsOfBytes>({.rows = rows,
                                      .columns = product_.columns,
                                      .depth = piece_.words,
                                      .left = {.data = left_, .stride = piece_.words, .is_cached = true},
                                      .right = {right_, piece_.words * kPanelWidth},
                                      .destination = product_.destination.at(row, 0),
                                      .accumulates = true,
                                      .upcoming = piece_.upcoming,
                                      .upcoming_panels = row == 0 ? piece_.upcoming_panels : 0});
      row += rows;
    }
  }

 private:
  struct Outlier {
    const float* word;
    int64_t depth;  // In the piece.
  };

  HWY_INLINE void take_weights() {
    const int64_t words = piece_.words;
    for (int64_t column = 0; column < product_.columns; column += kLanes) {
      const float* from = column_of(piece_.weights, column);
      float* to = right_ + column / kPanelWidth * words * kPanelWidth + column % kPanelWidth;
      ShortVector sums = hn::Zero(Shorts());
      for (int64_t k = 0; k < words; ++k) {
        const ByteVector bytes = as_bytes(load(from + k * kPanelWidth));
        sums += sums_of_pairs(bytes);
        store(hn::BitCast(Floats(), bytes ^ hn::Set(Bytes(), 128)), to + k * kPanelWidth);
      }
      store(multiply_shorts(sums, center_.value()), column_terms_ + column);
    }
  }

  // Centers it for the tiles, and adds to its sums all that they will not.
  HWY_INLINE void take_row(int64_t row, float* centered) {
    const Center center = center_;
    Outlier* outliers_end = outliers_;
    ShortVector sums = hn::Zero(Shorts());
    for (RowRun run(product_, piece_, row); run; run.next()) {
      const float* words = run.data();
      const int64_t count = run.size();
      const int64_t done = run.start();
      for (int64_t k = 0; k < count; k += kLanes) {
        auto [bytes, are_near] = center.read(words + k, count - k);
        if (HWY_UNLIKELY(!hn::AllTrue(Integers(), are_near))) {
          bytes = hn::BitCast(Bytes(), hn::IfThenElseZero(are_near, hn::BitCast(Integers(), bytes)));
          std::uint64_t lanes = 0;
          hn::StoreMaskBits(Integers(), hn::Not(are_near), reinterpret_cast<std::uint8_t*>(&lanes));
          for (; lanes != 0; lanes &= lanes - 1) {
            const int64_t word = k + std::countr_zero(lanes);
            *outliers_end++ = {words + word, done + word};
          }
        }
        store(hn::BitCast(Floats(), bytes), centered + done + k);
        sums += sums_of_pairs(bytes);
      }
    }

    const IntegerVector row_term = hn::SumOfLanes(Integers(), as_integers(multiply_shorts(sums, -128)));
    float* destination = product_.destination.at(row, 0).data;
    const int64_t columns = product_.columns;
    const bool accumulates = piece_.accumulates;
    for (int64_t column = 0; column < columns; column += kLanes) {
      IntegerVector start = row_term + as_integers(load(column_terms_ + column));
      if (accumulates) start += as_integers(load_up_to(destination + column, columns - column));
      store_up_to(as_floats(start), destination + column, columns - column);
    }
    for (const Outlier* outlier = outliers_; outlier != outliers_end; ++outlier) add(*outlier, destination);
  }

  HWY_INLINE void add(const Outlier& outlier, float* sums) const {
    const auto less_center = [&](Vector shorts) {
      const ShortVector center = hn::Set(Shorts(), static_cast<std::int16_t>(center_.value()));
      return hn::BitCast(Floats(), hn::BitCast(Shorts(), shorts) - center);
    };
    const Halves left = BytesToShorts::left(splat(*outlier.word));
    add_widened_word({less_center(left.first), less_center(left.second)},
                     {piece_.weights.data + outlier.depth * kPanelWidth, piece_.weights.stride},
                     product_.columns, sums);
  }

  HWY_ALIGN float right_[kPieceDepth * kPreparedStripWidth];
  HWY_ALIGN float left_[kPieceDepth * kPieceRows + kLanes];  // A row's last vector is stored whole.
  HWY_ALIGN float column_terms_[kPreparedStripWidth];
  Outlier outliers_[kPieceDepth];  // Of one row.
  Center center_;
  const Product& product_;
  DepthPiece piece_;
};

bool multiply_centered(const Product& product) {
  const int64_t depth = product.taps * product.depth;
  const std::optional<int> center = depth > 0 && product.rows > 0 ? find_center(product) : std::nullopt;
  if (!center) return false;
  for (int64_t first = 0; first < depth; first += kPieceDepth) Piece(product, *center, first).multiply();
  return true;
}

#else

bool multiply_centered(const Product& /*product*/) { return false; }

#endif

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

bool try_multiply_centered(const Product& product) { return INGOT_DISPATCH(multiply_centered)(product); }

}  // namespace ingot::cpu
#endif
