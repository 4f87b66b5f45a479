#include "builder/weights/block_rounding.h"

#include <algorithm>
#include <cmath>

#include "base/codes.h"

namespace ingot::builder {
namespace {

using Lanes = ErrorFeedback::Lanes;
constexpr int kSideBySide = ErrorFeedback::kFilters;

// One block of several filters: a value v stands for (v - zero) * step.
struct BlockGrid {
  Lanes step;
  Lanes zero;
  float highest;

  Lanes nearest(const Lanes& weights) const {
    Lanes values;
    for (int i = 0; i < kSideBySide; ++i)
      values[i] = rounded(std::min(std::max(weights[i] / step[i] + zero[i], 0.0F), highest));
    return values;
  }
  Lanes lost(const Lanes& weights, const Lanes& values) const {
    Lanes errors;
    for (int i = 0; i < kSideBySide; ++i) errors[i] = weights[i] - (values[i] - zero[i]) * step[i];
    return errors;
  }
};

// `share` is how much of the weights' range it covers. Its steps are exact in FP16.
BlockGrid grid_over(const Lanes& low, const Lanes& high, int bits, float share) {
  constexpr int kFractionBitsOfF16 = 10;
  constexpr float kSmallestStep = 1e-30F;
  BlockGrid grid{.highest = static_cast<float>((1 << bits) - 1)};
  for (int i = 0; i < kSideBySide; ++i) {
    const float step =
        std::max(bits == 4 ? high[i] / 15 - low[i] / 15 : std::max(high[i], -low[i]) / 127, kSmallestStep);
    grid.step[i] = with_fraction_bits(share * step, kFractionBitsOfF16);
    grid.zero[i] = bits == 4 ? rounded(-low[i] / step) : 128;
  }
  return grid;
}

// With so few values it pays to clip a little, or to find a step that happens to fit.
BlockGrid best_grid(std::span<const Lanes> block, std::int64_t first, int bits,
                    const ErrorFeedback& feedback) {
  Lanes low{};
  Lanes high{};
  for (const Lanes& weights : block) {
    for (int i = 0; i < kSideBySide; ++i) low[i] = std::min(low[i], weights[i]);
    for (int i = 0; i < kSideBySide; ++i) high[i] = std::max(high[i], weights[i]);
  }
  BlockGrid best = grid_over(low, high, bits, 1);
  if (bits == 8) return best;
  Lanes least;
  least.fill(INFINITY);
  for (const float share : {1.0F, 1.04F, 0.96F, 0.92F, 0.88F, 0.84F}) {
    const BlockGrid grid = grid_over(low, high, bits, share);
    Lanes total{};
    for (std::int64_t j = 0; j < std::ssize(block); ++j) {
      const Lanes lost = grid.lost(block[j], grid.nearest(block[j]));
      const float cost = feedback.cost_of(first + j);
      for (int i = 0; i < kSideBySide; ++i) total[i] += cost * lost[i] * lost[i];
    }
    for (int i = 0; i < kSideBySide; ++i) {
      if (total[i] < least[i]) best.step[i] = grid.step[i];
      least[i] = std::min(least[i], total[i]);
    }
  }
  return best;
}

// Of the filters from `first` on, whose weights are side by side in `columns`.
void round_side_by_side(std::span<const Lanes> columns, std::int64_t first, int bits,
                        const ErrorFeedback& feedback, const onnx::PackedInitializer& packed) {
  const std::int64_t depth = std::ssize(columns);
  const std::int64_t blocks = packed.scales.shape[1];
  const std::int64_t block = depth / blocks;
  const std::int64_t filters = std::min<std::int64_t>(kSideBySide, packed.scales.shape[0] - first);
  ErrorFeedback::Debt debt(feedback);
  for (std::int64_t b = 0; b < blocks; ++b) {
    const BlockGrid grid = best_grid(columns.subspan(b * block, block), b * block, bits, feedback);
    for (std::int64_t i = 0; i < filters; ++i) {
      packed.scales.as<float>()[(first + i) * blocks + b] = grid.step[i];
      if (packed.zeros) packed.zeros->as<float>()[(first + i) * blocks + b] = grid.zero[i];
    }
    for (std::int64_t j = b * block; j < (b + 1) * block; ++j) {
      Lanes wanted = debt.nudge();
      for (int i = 0; i < kSideBySide; ++i)
        wanted[i] = columns[j][i] + std::min(std::max(wanted[i], -grid.step[i]), grid.step[i]);
      const Lanes values = grid.nearest(wanted);
      debt.record(grid.lost(columns[j], values));
      for (std::int64_t i = 0; i < filters; ++i)
        packed.values.as<std::uint8_t>()[(first + i) * depth + j] = static_cast<std::uint8_t>(values[i]);
    }
  }
}

}  // namespace

std::optional<onnx::PackedInitializer> round_in_blocks(const Array& filters, int bits, std::int64_t block,
                                                       const ErrorFeedback& feedback) {
  const std::int64_t count = filters.shape[0];
  const std::int64_t depth = filters.shape[1];
  onnx::PackedInitializer packed{.values = Array::allocate(DType::u8, filters.shape),
                                 .scales = Array::allocate(DType::f32, {count, depth / block})};
  if (bits == 4) packed.zeros = Array::allocate(DType::f32, packed.scales.shape);
  std::vector<Lanes> columns(depth);
  const Array by_filter =
      Array::borrow(DType::f32, {depth, kSideBySide}, columns.data(), nullptr).transposed(std::array{1, 0});
  for (std::int64_t first = 0; first < count; first += kSideBySide) {
    const std::int64_t taken = std::min<std::int64_t>(kSideBySide, count - first);
    copy_elements(filters.sliced(0, first, taken), by_filter.sliced(0, 0, taken));
    const auto is_finite = [](const Lanes& weights) {
      return std::ranges::all_of(weights, [](float x) { return std::isfinite(x); });
    };
    if (!std::ranges::all_of(columns, is_finite)) return std::nullopt;
    round_side_by_side(columns, first, bits, feedback, packed);
  }
  if (bits == 4) packed.values = pack_nibbles(packed.values);
  return packed;
}

}  // namespace ingot::builder
