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

// The sum leaves the rounded integer in the low bits.
std::uint8_t nearest_i8(float x) {
  return static_cast<std::uint8_t>(std::bit_cast<std::uint32_t>(std::clamp(x, -127.0F, 127.0F) + 0x1.8p23F));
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
void multiply_by_row(const Array& factor, std::int64_t i, std::vector<float>& row) {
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
  std::vector<float> row(weights.count() / weights.shape[0]);
  for (std::int64_t i = 0; i < weights.shape[0]; ++i) {
    std::copy_n(weights.as<float>() + i * row.size(), row.size(), row.begin());
    for (const Array& factor : factors) multiply_by_row(factor, i, row);
    std::uint8_t* out = codes.as<std::uint8_t>() + i * row.size();
    if (to == DType::i8) std::transform(row.begin(), row.end(), out, nearest_i8);
    if (to != DType::i8) std::transform(row.begin(), row.end(), out, nearest_e4m3);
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
