// Quantised operators, as the arithmetic that defines them.
#include "frontend/onnx/ops/bits.h"
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/windows.h"
#include "ir/ops/quantized.h"
#include "ir/ops/weight_codes.h"

namespace ingot::onnx {
namespace {

Value as_reals(Value parameter) { return parameter ? cast(parameter, DType::f32) : Value(); }

// Makes a scale or a zero point broadcast against x: it is one number, one for each position along `axis`,
// or one for each block along it.
Value spread_over(Value parameter, Value x, std::int64_t axis, std::int64_t block = 0) {
  if (!parameter) return {};
  if (product(parameter.shape()) == 1) return as_scalar(parameter);
  const int along = normalize_axis(axis, x.rank());
  if (block <= 0) return parameter.rank() == 1 ? align_at(parameter, along, x.rank()) : parameter;
  if (parameter.rank() != x.rank())
    fail(Code::bad_shape, "{} cannot hold the blocks of {}", parameter.type(), x.type());
  const Value blocks = expect_size(parameter, along, ceil_div(x.dim(along), block), "the axis of blocks");
  return slice(repeat_each(blocks, along, block), along, 0, x.dim(along));
}

bool can_saturate(DType to) { return is_float(to) ? bit_width(to) <= 8 : bit_width(to) <= 16; }

Value round_into(Value steps, Value zero, DType to, bool saturate = true) {
  steps = widen(steps);
  if (is_integer(to)) steps = unary(ScalarOp::round, steps);
  if (zero) steps = steps + cast(zero, steps.dtype());
  if (saturate && steps.dtype() == DType::f32 && can_saturate(to)) return ingot::saturate(steps, to);
  if (is_float(to)) return cast(saturate ? clamp(steps, -largest_finite(to), largest_finite(to)) : steps, to);
  if (bit_width(to) > 16) steps = cast(steps, DType::f64);
  return cast(clamp(steps, static_cast<double>(lowest_integer(to)), static_cast<double>(highest_integer(to))),
              to);
}

Value parameter_of(Call& call, int input) {
  const Value x = call.input(0);
  return spread_over(as_reals(call.optional_input(input)), x, call.integer("axis", 1),
                     call.integer("block_size", 0));
}

Results lower_quantize(Call& call) {
  const Value x = call.input(0);
  const DType scale_type = call.input(1).dtype();
  const Value zero = parameter_of(call, 2);
  const DType precision = call.dtype("precision", scale_type == DType::f8e8m0 ? DType::f32 : scale_type);
  const DType to = call.dtype("output_dtype", zero ? call.input(2).dtype() : DType::u8);
  const bool saturates = call.flag("saturate", true) || is_integer(to);
  if (precision == DType::f32 && saturates && can_saturate(to))
    return quantize(x, parameter_of(call, 1), zero, to);
  const Value steps = widen(cast(x, precision)) / widen(cast(parameter_of(call, 1), precision));
  return round_into(cast(steps, precision), zero, to, saturates);
}

Results lower_dequantize(Call& call) {
  const DType to = call.dtype("output_dtype", call.input(1).dtype());
  Blocks blocks;
  if (const std::int64_t size = call.integer("block_size", 0); size > 0)
    blocks = {normalize_axis(call.integer("axis", 1), call.input(0).rank()), size};
  return cast(dequantize(call.input(0), parameter_of(call, 1), parameter_of(call, 2), blocks), to);
}

struct Quantized {
  Value values;
  Value scale;
  Value zero;
};

Quantized quantize_dynamically(Value x) {
  const std::vector<int> axes = axis_range(0, x.rank());
  const Value low = as_scalar(minimum(reduce(ScalarOp::reduce_min, x, axes), 0));
  const Value high = as_scalar(maximum(reduce(ScalarOp::reduce_max, x, axes), 0));
  const Value scale = where(equal(low, high), 1, (high - low) / 255);
  const Value zero = round_into(-low / scale, {}, DType::u8);
  return {quantize(x, scale, zero, DType::u8), scale, zero};
}

Results lower_dynamic_quantize(Call& call) {
  const Quantized y = quantize_dynamically(call.input(0));
  return {y.values, y.scale, y.zero};
}

// A vector of parameters goes along the rows of `a` or the columns of `b`.
Value integer_product(Value a, Value a_zero, Value b, Value b_zero) {
  const bool has_floats = is_float(a.dtype()) || is_float(b.dtype());
  const auto operand = [&](Value codes, Value zero, int axis) {
    if (!has_floats) return centered(codes, spread_over(zero ? cast(zero, DType::i32) : zero, codes, axis));
    return dequantize(codes, scalar(codes.graph(), DType::f32, 1), spread_over(as_reals(zero), codes, axis));
  };
  return matmul(operand(a, a_zero, -2), operand(b, b_zero, -1));
}

// The product of two quantised matrices, as f32 multiples of `unit`.
Value real_product(const Quantized& a, const Quantized& b, Value unit = {}) {
  const Value sums = cast(integer_product(a.values, a.zero, b.values, b.zero), DType::f32);
  const Value scale = widen(spread_over(a.scale, sums, -2)) * widen(spread_over(b.scale, sums, -1));
  return sums * (unit ? scale / widen(spread_over(unit, sums, -2)) : scale);
}

Quantized quantized_input(Call& call, int first) {
  return {call.input(first), call.input(first + 1), call.optional_input(first + 2)};
}

Results lower_matmul_integer(Call& call) {
  return integer_product(call.input(0), call.optional_input(2), call.input(1), call.optional_input(3));
}

Results lower_qlinear_matmul(Call& call) {
  const Value steps = real_product(quantized_input(call, 0), quantized_input(call, 3), call.input(6));
  return round_into(steps, spread_over(call.input(7), steps, -2), call.input(7).dtype());
}

Value plus_optional(Value y, Value bias) { return bias ? y + cast(bias, y.dtype()) : y; }

Results lower_dynamic_quantize_matmul(Call& call) {
  return plus_optional(real_product(quantize_dynamically(call.input(0)), quantized_input(call, 1)),
                       call.optional_input(4));
}

Results lower_matmul_integer_to_float(Call& call) {
  const Value y = real_product({call.input(0), call.input(2), call.optional_input(4)},
                               {call.input(1), call.input(3), call.optional_input(5)});
  return cast(plus_optional(y, call.optional_input(6)), call.input(2).dtype());
}

Value integer_conv(Call& call, Value x, Value x_zero, Value weights, Value weight_zero) {
  return convolve(call, centered(x, spread_over(x_zero, x, 1)),
                  centered(weights, spread_over(weight_zero, weights, 0)));
}

Results lower_conv_integer(Call& call) {
  return integer_conv(call, call.input(0), call.optional_input(2), call.input(1), call.optional_input(3));
}

Results lower_qlinear_conv(Call& call) {
  const Quantized x = quantized_input(call, 0);
  const Quantized weights = quantized_input(call, 3);
  Value sums = integer_conv(call, x.values, x.zero, weights.values, weights.zero);
  sums = plus_optional(sums, spread_over(call.optional_input(8), sums, 1));
  const Value scale = as_scalar(x.scale) * spread_over(weights.scale, sums, 1) / as_scalar(call.input(6));
  return round_into(cast(sums, DType::f32) * scale, as_scalar(call.input(7)), call.input(7).dtype());
}

Results lower_matmul_n_bits(Call& call) {
  const Value x = call.input(0);
  const std::int64_t depth = per_axis(call, "K", 1, 1).front();
  const std::int64_t columns = per_axis(call, "N", 1, 1).front();
  const std::int64_t block = per_axis(call, "block_size", 1, 1).front();
  const std::int64_t bits = call.integer("bits", 4);
  if (bits < 2 || bits > 8) fail(Code::unsupported, "'bits' is {}, but must be from 2 to 8", bits);
  if (call.flag("weight_prepacked"))
    fail(Code::unsupported, "weights that are packed for another runtime are not supported");
  constexpr std::int64_t kAccuracyOfInt8 = 4;
  const bool rounds_input = call.integer("accuracy_level", 0) == kAccuracyOfInt8;  // The least that will do.
  const Dim blocks = ceil_div(Dim(depth), block);
  const auto by_column = [&](Value all) {
    return reshape(all, {columns, floor_div(product(all.shape()), columns)});
  };
  const auto unpacked = [&](Value words, const Dim& count) {
    words = by_column(words);
    if (!words.is_constant() || words.dtype() != DType::u8 || (bits != 4 && bits != 8) ||
        words.dim(1).value() * 8 < count.value() * bits) {
      return cast(unpack_fields(words, static_cast<int>(bits), count), DType::u8);
    }
    return slice(bits == 4 ? unpack_nibbles(words) : words, 1, 0, count);
  };

  const Value codes = unpacked(call.input(1), depth);
  Value zero = call.optional_input(3);
  if (zero) zero = zero.dtype() == DType::u8 ? unpacked(zero, blocks) : by_column(zero);
  zero =
      zero ? spread_over(as_reals(zero), codes, 1, block) : scalar(call.graph(), DType::f32, 1 << (bits - 1));
  const Value scale = spread_over(as_reals(by_column(call.input(2))), codes, 1, block);
  const Value weights = dequantize(codes, scale, zero, {1, block, bits <= 4, rounds_input});
  return plus_optional(matmul(x, transpose(cast(weights, x.dtype()), {1, 0})), call.optional_input(5));
}

}  // namespace

Operators quantization_operators() {
  return {
      {"ConvInteger", lower_conv_integer},
      {"DequantizeLinear", lower_dequantize},
      {"DynamicQuantizeLinear", lower_dynamic_quantize},
      {"MatMulInteger", lower_matmul_integer},
      {"QLinearConv", lower_qlinear_conv},
      {"QLinearMatMul", lower_qlinear_matmul},
      {"QuantizeLinear", lower_quantize},
      {"com.microsoft.DequantizeLinear", lower_dequantize},
      {"com.microsoft.DynamicQuantizeMatMul", lower_dynamic_quantize_matmul},
      {"com.microsoft.MatMulIntegerToFloat", lower_matmul_integer_to_float},
      {"com.microsoft.MatMulNBits", lower_matmul_n_bits, "No `g_idx`."},
      {"com.microsoft.QuantizeLinear", lower_quantize},
  };
}

}  // namespace ingot::onnx
