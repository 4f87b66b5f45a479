#include "ir/ops/weight_codes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/codes.h"
#include "base/dtype.h"
#include "base/error.h"
#include "ir/build.h"

namespace ingot {
namespace {

// Each weight waits for the one before it, so several filters are rounded side by side.
constexpr std::int64_t kFiltersAtOnce = 8;

// Inputs that are rectified, or smooth, share a mean, and that multiplies the sum of a filter's rounding
// errors, above all of those in one channel's window. So a weight near a tie goes the way that cancels the
// errors so far. A whole number never moves.
void round_to_i8(const float* weights, std::int64_t filters, std::int64_t length, std::int64_t taps,
                 std::int8_t* codes) {
  constexpr float kFeedback = 0.1F;
  constexpr float kWindowFeedback = 0.5F;
  constexpr float kLargestNudge = 0.45F;
  constexpr float kDropsFractions = 0x1.8p23F;
  float lost[kFiltersAtOnce] = {};
  float lost_in_window[kFiltersAtOnce] = {};
  for (std::int64_t j = 0; j < length; ++j) {
    if (j % taps == 0) std::ranges::fill(lost_in_window, 0);
    for (std::int64_t i = 0; i < filters; ++i) {
      const float weight = std::clamp(weights[i * length + j], -127.0F, 127.0F);
      const float nudge = std::clamp(kFeedback * lost[i] + kWindowFeedback * lost_in_window[i],
                                     -kLargestNudge, kLargestNudge);
      const float code = weight + nudge + kDropsFractions - kDropsFractions;
      lost[i] += weight - code;
      lost_in_window[i] += weight - code;
      codes[i * length + j] = static_cast<std::int8_t>(code);
    }
  }
}

// As encode_float does it, without looking up the format.
std::uint8_t nearest_e4m3(float x) {
  const std::uint32_t sign = std::bit_cast<std::uint32_t>(x) >> 24 & 0x80;
  const float magnitude = std::min(std::abs(x), 448.0F);
  const auto bits = std::bit_cast<std::uint32_t>(magnitude);
  const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(magnitude + 0x1p14F) & 0xf;
  const std::uint32_t normal = (bits - (120U << 23) + 0x7ffff + (bits >> 20 & 1)) >> 20;
  return static_cast<std::uint8_t>(sign | (magnitude < 0x1p-6F ? subnormal : normal));
}

// Row `i` of a factor, spread over a row of the weights.
void multiply_by_row(const Array& factor, std::int64_t i, std::span<float> row) {
  const float* values = factor.as<float>() + (factor.shape[0] > 1 ? i * factor.shape[1] : 0);
  const std::int64_t run = std::ssize(row) / factor.shape[1];
  if (run == 1) {
    for (std::size_t j = 0; j < row.size(); ++j) row[j] *= values[j];
    return;
  }
  for (std::int64_t j = 0; j < factor.shape[1]; ++j) {
    for (std::int64_t k = 0; k < run; ++k) row[j * run + k] *= values[j];
  }
}

}  // namespace

Arrays RoundWeights::evaluate(const Evaluation& evaluation) const {
  const Array weights = evaluation.inputs[0].dense();
  const Array factors[] = {evaluation.inputs[1].dense(), evaluation.inputs[2].dense()};
  const Array codes = evaluation.allocate_output();
  const std::int64_t length = weights.count() / weights.shape[0];
  std::vector<float> rows;
  for (std::int64_t first = 0; first < weights.shape[0]; first += kFiltersAtOnce) {
    const std::int64_t filters = std::min(kFiltersAtOnce, weights.shape[0] - first);
    const std::int64_t start = first * length;
    rows.assign(weights.as<float>() + start, weights.as<float>() + start + filters * length);
    for (std::int64_t i = 0; i < filters; ++i) {
      for (const Array& factor : factors)
        multiply_by_row(factor, first + i, std::span(rows).subspan(i * length, length));
    }
    if (to == DType::i8) {
      round_to_i8(rows.data(), filters, length, length / weights.shape[1], codes.as<std::int8_t>() + start);
    } else {
      std::ranges::transform(rows, codes.as<std::uint8_t>() + start, nearest_e4m3);
    }
  }
  return {codes};
}

Arrays OffsetCodes::evaluate(const Evaluation& evaluation) const {
  return {offset_codes(evaluation.inputs[0], offset, to)};
}

std::vector<Type> Nibbles::infer(const Values& inputs) const {
  Type type = inputs[0].type();
  type.shape.back() = packs ? floor_div(type.shape.back(), 2) : type.shape.back() * 2;
  return {type};
}

Arrays Nibbles::evaluate(const Evaluation& evaluation) const {
  return {packs ? pack_nibbles(evaluation.inputs[0]) : unpack_nibbles(evaluation.inputs[0])};
}

Arrays SumCodes::evaluate(const Evaluation& evaluation) const {
  const Array codes = evaluation.inputs[0].dense();
  const Array sums = evaluation.allocate_output();
  for (std::int64_t i = 0; i < sums.count(); ++i) {
    const std::int64_t length = codes.count() / sums.count();
    const std::int8_t* row = codes.as<std::int8_t>() + i * length;
    sums.as<std::uint32_t>()[i] = std::accumulate(row, row + length, std::uint32_t{0});
  }
  return {sums};
}

Value offset_codes(Value codes, int offset, DType to) {
  INGOT_ASSERT(codes.is_constant() && size_of(codes.dtype()) == 1);
  if (offset == 0 && codes.dtype() == to) return codes;
  return codes.graph().emit(OffsetCodes(offset, to), {codes});
}

Value pack_nibbles(Value codes) {
  INGOT_ASSERT(codes.is_constant());
  if (const auto* inner = producer<Nibbles>(codes); inner != nullptr && !inner->packs)
    return codes.node->inputs[0];
  return codes.graph().emit(Nibbles(true), {pad_to(codes, -1, round_up(codes.dim(-1), 2))});
}

Value unpack_nibbles(Value pairs) {
  INGOT_ASSERT(pairs.is_constant());
  return pairs.graph().emit(Nibbles(false), {pairs});
}

Value sum_codes(Value codes) {
  INGOT_ASSERT(codes.is_constant() && codes.dtype() == DType::i8);
  return codes.graph().emit(SumCodes(), {codes});
}

}  // namespace ingot
