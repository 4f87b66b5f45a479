#include "cpu/kernels/small_bytes.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/small_bytes.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/byte_dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2

using std::int64_t;

struct SmallBytes {
  static constexpr bool kTakesTwoWords = true;
  static constexpr int kUnroll = 4;

  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
    return PairsOfBytes::multiply_add(b, a, sum);
  }
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector next_a, Vector next_b, Vector sum) {
    Vector products;
    Vector more;
    asm volatile(
        "vpmaddubsw %4, %3, %1\n\tvpmaddubsw %6, %5, %2\n\tvpaddw %2, %1, %1\n\t"
        "vpmaddwd %7, %1, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(products.raw), "=&v"(more.raw)
        : "v"(a.raw), "v"(b.raw), "v"(next_a.raw), "v"(next_b.raw), "m"(PairsOfBytes::kPairsOfOnes));
    return sum;
  }
};

using Octets = hn::Repartition<std::uint8_t, Floats>;
using Counts = hn::Repartition<std::uint16_t, Floats>;
using CountVector = hn::Vec<Counts>;

// The products of neighbouring bytes, summed in pairs. `b` must be below 128.
HWY_INLINE CountVector dot_pairs(hn::Vec<Octets> a, hn::Vec<Octets> b) {
#if HWY_TARGET == HWY_AVX3
  return {_mm512_maddubs_epi16(a.raw, b.raw)};
#else
  return {_mm256_maddubs_epi16(a.raw, b.raw)};
#endif
}

// Of bytes up to 128. The square of that one comes out too small by 128.
HWY_INLINE CountVector squares_of_pairs(hn::Vec<Octets> sizes) {
  return dot_pairs(sizes, hn::Min(sizes, hn::Set(Octets(), 127)));
}
constexpr int kLostOfFourSquares = 4 * 128;

// Adds to each word the one that it is taken together with.
HWY_INLINE CountVector with_partners(CountVector pairs) {
  return pairs + hn::BitCast(Counts(), hn::Shuffle2301(hn::BitCast(Integers(), pairs)));
}

// The largest squares_of_pairs of four halved left-hand bytes that fits with any of these weights, which are
// two words of each column. It is in both halves of the result.
HWY_INLINE std::uint32_t room_beside(Panels weights, int64_t columns) {
  const auto squares = [](const float* words) HWY_ATTR {
    return squares_of_pairs(
        hn::BitCast(Octets(), hn::Abs(hn::BitCast(hn::RebindToSigned<Octets>(), load(words)))));
  };
  CountVector most = hn::Zero(Counts());
  for (int64_t column = 0; column < columns; column += kLanes) {
    const float* words = column_of(weights, column);
    most = hn::Max(most, squares(words) + squares(words + kPanelWidth));
  }
  const auto halves = hn::BitCast(Words(), most);
  const auto larger = hn::Max(hn::ShiftRight<16>(halves), halves & hn::Set(Words(), 0xffff));
  constexpr std::uint32_t kLargestSquare = INT16_MAX * INT16_MAX / 4;
  const std::uint32_t room =
      kLargestSquare / (hn::GetLane(hn::MaxOfLanes(Words(), larger)) + kLostOfFourSquares);
  return std::min<std::uint32_t>(room - kLostOfFourSquares, UINT16_MAX) * 0x10001;
}

// A bit for each word of a vector, set for both of a pair whose products might not fit in 16 bits. `room` is
// room_beside each, or zero.
HWY_INLINE std::uint64_t large_words(Vector words, Vector room) {
  const auto bytes = hn::BitCast(Octets(), words);
  const CountVector sums = with_partners(dot_pairs(bytes, hn::Set(Octets(), 1)));
  const CountVector squares = with_partners(squares_of_pairs(hn::AverageRound(bytes, hn::Zero(Octets()))));
  const CountVector excess =
      hn::Min(hn::ShiftRight<8>(sums), hn::SaturatedSub(squares, hn::BitCast(Counts(), room)));
  std::uint64_t lanes = 0;
  hn::StoreMaskBits(Integers(), hn::BitCast(Integers(), excess) == hn::Zero(Integers()),
                    reinterpret_cast<std::uint8_t*>(&lanes));
  return lanes ^ ((std::uint64_t{1} << kLanes) - 1);
}

HWY_INLINE bool fits_alone(float word) {
  constexpr std::uint32_t kLowBytes = 0x00ff00ff;
  const auto bytes = std::bit_cast<std::uint32_t>(word);
  return (((bytes & kLowBytes) + (bytes >> 8 & kLowBytes)) & ~kLowBytes) == 0;
}

// From the first words of a few rows.
bool has_small_words(const Product& product, std::uint32_t room) {
  constexpr int64_t kWordsPerLarge = 7;
  const int64_t words = std::min<int64_t>(product.depth, 32);
  const int64_t rows = std::min<int64_t>(product.rows, 128 / words);
  int64_t large = 0;
  const int64_t spacing = product.rows / rows;
  for (int64_t i = 0; i < rows && large * kWordsPerLarge <= rows * words; ++i) {
    const float* row = row_of(product, product.taps / 2, spacing * i);
    for (int64_t k = 0; k < words; k += kLanes)
      large += std::popcount(large_words(load_up_to(row + k, words - k), splat(std::bit_cast<float>(room))));
  }
  return large * kWordsPerLarge <= rows * words;
}

// The part of a product that comes from some consecutive words of its taps.
class SmallPiece {
 public:
  // The words in depth that are taken at a time, and the rows. They fit on the stack.
  static constexpr int64_t kDepth = 192;
  static constexpr int64_t kRows = 20;

  SmallPiece(const Product& product, int64_t first) : product_(product), piece_(product, first, kDepth) {}

  HWY_NOINLINE void multiply(bool measures_weights) {
    std::fill_n(room_, piece_.words + kLanes, 0.0F);
    for (int64_t k = 0; measures_weights && k + 1 < piece_.words; k += 2)
      room_[k] = room_[k + 1] = std::bit_cast<float>(
          room_beside({piece_.weights.data + k * kPanelWidth, piece_.weights.stride}, product_.columns));
    for (int64_t row = 0; row < product_.rows; row += kRows) {
      const int64_t rows = std::min(kRows, product_.rows - row);
      Suspect* suspects_end = suspects_;
      for (int64_t i = 0; i < rows; ++i) suspects_end = take_row(row + i, i, suspects_end);
      Large* large_end = large_;
      for (const Suspect* suspect = suspects_; suspect != suspects_end; ++suspect)
        large_end = take_out(*suspect, large_end);
      cover_with_tiles<SmallBytes>({.rows = rows,
                                    .columns = product_.columns,
                                    .depth = piece_.words,
                                    .left = {.data = left_, .stride = piece_.words, .is_cached = true},
                                    .right = piece_.weights,
                                    .destination = product_.destination.at(row, 0),
                                    .accumulates = piece_.accumulates,
                                    .upcoming = piece_.upcoming,
                                    .upcoming_panels = row == 0 ? piece_.upcoming_panels : 0});
      for (const Large* large = large_; large != large_end; ++large) add(*large, row);
    }
  }

 private:
  struct Large {
    float word;
    std::uint16_t row;    // Among those taken.
    std::uint16_t depth;  // In the piece.
  };

  // A vector of a row that has large words.
  struct Suspect {
    std::uint16_t row;
    std::uint16_t depth;
    std::uint32_t lanes;  // The first of each such pair.
  };

  // Copies it for the tiles, and lists its suspects. A branch on those would often be mispredicted.
  HWY_INLINE Suspect* take_row(int64_t row, int64_t place, Suspect* suspect) {
    constexpr std::uint32_t kFirstOfEachPair = 0x5555;
    const int64_t words = piece_.words;
    float* copy = left_ + place * words;
    const float* source = row_of(product_, piece_.first_tap, row) + piece_.first_word;
    if (piece_.first_word + words > product_.depth) source = join_taps(row, copy);
    for (int64_t k = 0; k < words; k += kLanes) {
      const Vector some = load_up_to(source + k, words - k);
      store(some, copy + k);
      const auto lanes = static_cast<std::uint32_t>(large_words(some, load(room_ + k))) & kFirstOfEachPair;
      *suspect = {static_cast<std::uint16_t>(place), static_cast<std::uint16_t>(k), lanes};
      suspect += lanes != 0 ? 1 : 0;
    }
    return suspect;
  }

  // Lists its large words, and leaves zeros for them.
  HWY_INLINE Large* take_out(const Suspect& suspect, Large* large) {
    float* copy = left_ + suspect.row * piece_.words;
    for (std::uint32_t lanes = suspect.lanes; lanes != 0; lanes &= lanes - 1) {
      const auto take = [&](int64_t word) {
        *large++ = {std::exchange(copy[word], 0.0F), suspect.row, static_cast<std::uint16_t>(word)};
      };
      const int64_t word = suspect.depth + std::countr_zero(lanes);
      take(word);
      if (word + 1 < piece_.words && !fits_alone(copy[word + 1])) take(word + 1);
    }
    return large;
  }

  HWY_INLINE const float* join_taps(int64_t row, float* copy) const {
    for (RowRun run(product_, piece_, row); run; run.next()) {
      const float* words = run.data();
      const int64_t count = run.size();
      for (int64_t k = 0; k < count; k += kLanes)
        store(load_up_to(words + k, count - k), copy + run.start() + k);
    }
    return copy;
  }

  HWY_INLINE void add(const Large& large, int64_t first_row) const {
    const Panels weights{piece_.weights.data + large.depth * kPanelWidth, piece_.weights.stride};
    float* sums = product_.destination.at(first_row + large.row, 0).data;
    const Vector word = splat(large.word);
    const int64_t columns = product_.columns;
    if (!fits_alone(large.word)) return add_widened_word(BytesToShorts::left(word), weights, columns, sums);
    for (int64_t column = 0; column < columns; column += kLanes) {
      const Vector sum = load_up_to(sums + column, columns - column);
      store_up_to(SmallBytes::multiply_add(word, load(column_of(weights, column)), sum), sums + column,
                  columns - column);
    }
  }

  HWY_ALIGN float left_[kDepth * kRows + kLanes];  // A row's last vector is stored whole.
  HWY_ALIGN float room_[kDepth + kLanes];
  Suspect suspects_[kDepth / kLanes * kRows];
  Large large_[kDepth * kRows];
  const Product& product_;
  DepthPiece piece_;
};

bool multiply_small(const Product& product) {
  const int64_t depth = product.taps * product.depth;
  if (depth < 2 || product.rows == 0) return false;
  // Measuring the weights costs about as much as two rows do.
  constexpr int64_t kFewestRowsToMeasure = 24;
  const bool measures_weights = !has_small_words(product, 0);
  if (measures_weights && (product.rows < kFewestRowsToMeasure ||
                           !has_small_words(product, room_beside(product.right, product.columns))))
    return false;
  for (int64_t first = 0; first < depth; first += SmallPiece::kDepth)
    SmallPiece(product, first).multiply(measures_weights);
  return true;
}

#else

bool multiply_small(const Product& /*product*/) { return false; }

#endif

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

bool try_multiply_small(const Product& product) { return INGOT_DISPATCH(multiply_small)(product); }

}  // namespace ingot::cpu
#endif
