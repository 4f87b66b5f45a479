#include "ir/ops/weight_codes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/codes.h"
#include "base/dtype.h"
#include "base/error.h"
#include "ir/build.h"
#include "ir/ops/error_feedback.h"

namespace ingot {
namespace {

struct ToI8 {
  static constexpr float kLargest = 127;
  static float largest_nudge(float /*weight*/) { return 1; }
  static float nearest(float x) { return rounded(x); }
  static std::uint8_t bits_of(float value) { return static_cast<std::uint8_t>(static_cast<int>(value)); }
};

// As encode_float does it, without looking up the format.
struct ToE4M3 {
  static constexpr float kLargest = 448;
  static constexpr float kSmallestNormal = 0x1p-6F;
  static float largest_nudge(float weight) { return std::abs(weight) / 8 + 1; }
  // Adding 2^20 times its power of two leaves three bits of the fraction.
  static float nearest(float x) {
    const float power = std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) & 0x7f800000);
    const float large = std::max(power, kSmallestNormal) * 0x1.8p20F;
    return x + large - large;
  }
  static std::uint8_t bits_of(float value) {
    const std::uint32_t sign = std::bit_cast<std::uint32_t>(value) >> 24 & 0x80;
    const float magnitude = std::abs(value);
    const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(magnitude + 0x1p14F) & 0xf;
    const std::uint32_t normal = (std::bit_cast<std::uint32_t>(magnitude) - (120U << 23)) >> 20;
    return static_cast<std::uint8_t>(sign | (magnitude < kSmallestNormal ? subnormal : normal));
  }
};

// `weights` has ErrorFeedback::kFilters rows, of which the first `filters` count. An engine gets its weights
// back from these values, and must then find the same scale and the same values again. So the largest weight
// is never nudged, and a difference in the last bits is no loss.
template <class Format>
void round_filters(std::span<const float> weights, std::int64_t filters, const ErrorFeedback& feedback,
                   std::uint8_t* values) {
  constexpr float kLastBits = 0x1p-14F;
  const std::int64_t length = std::ssize(weights) / ErrorFeedback::kFilters;
  ErrorFeedback::Debt debt(feedback);
  for (std::int64_t j = 0; j < length; ++j) {
    ErrorFeedback::Lanes exact;
    for (int i = 0; i < ErrorFeedback::kFilters; ++i) exact[i] = weights[i * length + j];
    const ErrorFeedback::Lanes nudge = debt.nudge();
    ErrorFeedback::Lanes chosen;
    ErrorFeedback::Lanes lost;
    for (int i = 0; i < ErrorFeedback::kFilters; ++i) {
      const float room = std::max(Format::kLargest - std::abs(exact[i]), 0.0F);
      const float most = std::min(Format::largest_nudge(exact[i]), room);
      chosen[i] = Format::nearest(exact[i] + std::min(std::max(nudge[i], -most), most));
      const float error = exact[i] - chosen[i];
      lost[i] = std::abs(error) > kLastBits * std::abs(exact[i]) ? error : 0;
    }
    debt.record(lost);
    for (std::int64_t i = 0; i < filters; ++i)
      values[i * length + j] = Format::bits_of(std::clamp(chosen[i], -Format::kLargest, Format::kLargest));
  }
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

Arrays ScaleWeights::evaluate(const Evaluation& evaluation) const {
  const Array factors = evaluation.inputs[1].dense();
  const Array scaled = evaluation.allocate_output();
  copy_elements(evaluation.inputs[0], scaled);
  const std::int64_t length = scaled.count() / scaled.shape[0];
  for (std::int64_t i = 0; i < scaled.shape[0]; ++i)
    multiply_by_row(factors, i, std::span(scaled.as<float>() + i * length, length));
  return {scaled};
}

Arrays RoundWeights::evaluate(const Evaluation& evaluation) const {
  const Array weights = evaluation.inputs[0].dense();
  const Array factors[] = {evaluation.inputs[1].dense(), evaluation.inputs[2].dense()};
  const Array codes = evaluation.allocate_output();
  const std::int64_t length = weights.count() / weights.shape[0];
  const Array covariance =
      evaluation.inputs.size() > 3 ? evaluation.inputs[3].dense() : Array::zeros(DType::i8, {0});
  const std::int64_t channels = weights.shape[1];
  const ErrorFeedback feedback(
      std::span(covariance.as<std::int8_t>(), covariance.count()), channels, length / channels,
      std::span(factors[0].as<float>(), factors[0].shape[1] == channels ? channels : 0));
  std::vector<float> rows(ErrorFeedback::kFilters * length);
  for (std::int64_t first = 0; first < weights.shape[0]; first += ErrorFeedback::kFilters) {
    const std::int64_t filters = std::min<std::int64_t>(ErrorFeedback::kFilters, weights.shape[0] - first);
    std::copy_n(weights.as<float>() + first * length, filters * length, rows.begin());
    for (std::int64_t i = 0; i < filters; ++i) {
      for (const Array& factor : factors)
        multiply_by_row(factor, first + i, std::span(rows).subspan(i * length, length));
    }
    const auto round = to == DType::i8 ? round_filters<ToI8> : round_filters<ToE4M3>;
    round(rows, filters, feedback, codes.as<std::uint8_t>() + first * length);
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
