// ONNX Runtime's operators on quantised weights.
#include "frontend/onnx/ops/bits.h"
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/windows.h"
#include "frontend/onnx/scope.h"
#include "ir/ops/views.h"

namespace ingot::onnx {
namespace {

Value unpacked_last_axis(Value bytes, std::int64_t bits, const Dim& count) {
  return bits == 8 ? bytes : cast(unpack_fields(bytes, static_cast<int>(bits), count), DType::u8);
}

// Only the rows that are taken are turned into floats. As in ONNX Runtime, an index out of range gives zeros.
Results lower_gather_block_quantized(Call& call) {
  const Value table = call.input_of_min_rank(0, 1);
  const Value scales = call.input_of_rank(2, table.rank());
  const int along = normalize_axis(call.integer("gather_axis", 0), table.rank());
  const int blocked = normalize_axis(call.integer("quantize_axis", 1), table.rank());
  const std::int64_t block = call.integer("block_size", 128);
  const std::int64_t bits = call.integer("bits", 4);
  const bool is_packed = table.dtype() == DType::u8 && bits != 8;
  if (block < 0 || (is_packed && (along == table.rank() - 1 || (bits != 2 && bits != 4))))
    fail(Code::bad_model, "it cannot have {} bits in blocks of {}, and gather along axis {}", bits, block,
         along);
  const Value indices = checked_index(call.input(1), table.dim(along));

  Value values = take(table, along, indices);
  if (is_packed) values = unpacked_last_axis(values, bits, table.dim(-1) * (8 / bits));
  const int axis = blocked > along ? blocked + indices.rank() - 1 : blocked;
  // A scale or a zero point for each of `values`.
  const auto spread = [&](Value parameters) {
    const bool is_shared = parameters.dim(along) == 1 && (table.dim(along) != 1 || along == blocked);
    const Value index = is_shared          ? indices * 0
                        : along == blocked ? indices / static_cast<double>(block)
                                           : indices;
    const Value taken = cast(take(parameters, along, index), DType::f32);
    if (along == blocked || block == 0) return taken;
    return slice(repeat_each(taken, axis, block), axis, 0, values.dim(axis));
  };
  Value zero = scalar(call.graph(), DType::f32, table.dtype() == DType::u8 ? 1 << (bits - 1) : 0);
  if (call.has_input(3)) {
    const Value given = call.input_of_rank(3, table.rank());
    zero = spread(is_packed ? unpacked_last_axis(given, bits, scales.dim(-1)) : given);
  }
  return cast((cast(values, DType::f32) - zero) * spread(scales), scales.dtype());
}

// What the sixteen values of bitsandbytes' two types stand for.
constexpr double kFp4Levels[] = {0,    1.0 / 192,  2.0 / 3,  1,  1.0 / 3,  1.0 / 2,  1.0 / 6,  1.0 / 4,
                                 -0.0, -1.0 / 192, -2.0 / 3, -1, -1.0 / 3, -1.0 / 2, -1.0 / 6, -1.0 / 4};
constexpr double kNf4Levels[] = {-1,
                                 -0.6961928009986877,
                                 -0.5250730514526367,
                                 -0.39491748809814453,
                                 -0.28444138169288635,
                                 -0.18477343022823334,
                                 -0.09105003625154495,
                                 0,
                                 0.07958029955625534,
                                 0.16093020141124725,
                                 0.24611230194568634,
                                 0.33791524171829224,
                                 0.44070982933044434,
                                 0.5626170039176941,
                                 0.7229568362236023,
                                 1};

Results lower_matmul_bnb4(Call& call) {
  call.ignore("training_mode");
  const Value x = call.input_of_min_rank(0, 1);
  const std::int64_t depth = per_axis(call, "K", 1, 1).front();
  const std::int64_t columns = per_axis(call, "N", 1, 1).front();
  const std::int64_t block = per_axis(call, "block_size", 1, 1).front();
  const std::int64_t type = call.integer("quant_type");
  if (type != 0 && type != 1) fail(Code::unsupported, "'quant_type' is {}, but must be 0 or 1", type);
  if (block % 2 != 0) fail(Code::bad_model, "'block_size' is {}, but must be even", block);
  const Value levels =
      constant(call.graph(), Array::from_reals(DType::f32, {16}, type == 0 ? kFp4Levels : kNf4Levels));
  const auto flat = [&](int index, const Dim& size) {
    return expect_size(merge_axes(call.input(index), 0, call.input(index).rank()), 0, size,
                       "its packed weights");
  };
  const Dim count = Dim(depth) * columns;
  const Dim blocks = ceil_div(count, block);
  Value bytes = reshape(pad_to(flat(1, ceil_div(count, 2)), 0, blocks * (block / 2)), {blocks, block / 2});
  const bool stays_packed = call.scope().options().keeps_weights_packed;
  if (stays_packed) bytes = call.graph().emit(AtRunTime(), {bytes});
  const Value pairs = cast(bytes, DType::i32);
  const Value scales = unsqueeze(cast(flat(2, blocks), DType::f32), 1);
  const auto decoded = [&](Value codes) {
    return merge_axes(cast(take(levels, 0, codes) * scales, x.dtype()), 0, 2);
  };
  // The first of two values is in the high bits.
  const Value even = decoded(binary(ScalarOp::shift_right, pairs, scalar_like(pairs, 4)));
  const Value odd = decoded(pairs & scalar_like(pairs, 15));

  const bool is_transposed = call.flag("transB", true);
  if (stays_packed && is_transposed && depth % 2 == 0) {
    // Two products cost a run less than interleaving the weights.
    const int last = x.rank() - 1;
    const auto half = [&](int first, Value values) {
      const Value weights = reshape(slice(values, 0, 0, depth / 2 * columns), {columns, depth / 2});
      return matmul(slice(expect_size(x, last, depth, "its input"), last, first, depth / 2, 2),
                    transpose(weights, {1, 0}));
    };
    return half(0, even) + half(1, odd);
  }
  const Value weights =
      reshape(slice(merge_axes(stack({even, odd}, 1), 0, 2), 0, 0, count), {columns, depth});
  return matmul(x, is_transposed ? transpose(weights, {1, 0}) : weights);
}

Value dequantized_input(Call& call, int values, int scale, int zero) {
  return call.apply("DequantizeLinear", {call.input(values), call.input(scale), call.optional_input(zero)},
                    {{"axis", -1}});
}

Results lower_quantized_attention(Call& call) {
  const Value bias = call.input(2);
  const Value x = cast(dequantized_input(call, 0, 3, 6), bias.dtype());
  const Value weights = cast(dequantized_input(call, 1, 4, 7), bias.dtype());
  return call.delegate("com.microsoft.Attention",
                       {x, weights, bias, call.optional_input(5), call.optional_input(8)});
}

Results lower_quantized_embedding(Call& call) {
  constexpr int kFirstTable = 2, kTables = 5, kMask = 7, kFirstScale = 8, kFirstZero = 13;
  Values inputs = {call.input(0), call.optional_input(1)};
  for (int i = 0; i < kTables; ++i) {
    const bool is_given = call.has_input(kFirstTable + i);
    inputs.push_back(is_given ? dequantized_input(call, kFirstTable + i, kFirstScale + i, kFirstZero + i)
                              : Value());
  }
  inputs.push_back(call.optional_input(kMask));
  return call.delegate("com.microsoft.EmbedLayerNormalization", inputs);
}

Results lower_qlinear_reduce_mean(Call& call) {
  const Value x = dequantized_input(call, 0, 1, 2);
  const Value y = call.apply("ReduceMean", {x, dim_vector(call.graph(), to_dims(call.integers("axes")))},
                             {{"keepdims", call.integer("keepdims")}});
  return call.apply("QuantizeLinear", {y, call.input(3), call.optional_input(4)},
                    {{"output_dtype", static_cast<int>(call.input(0).dtype())}});
}

}  // namespace

Operators microsoft_weight_operators() {
  return {
      {"com.microsoft.GatherBlockQuantized", lower_gather_block_quantized},
      {"com.microsoft.MatMulBnb4", lower_matmul_bnb4,
       "The weights become floats. With `--weight-precision` they stay in 4 bits, and each run decodes "
       "them."},
      {"com.microsoft.QAttention", lower_quantized_attention},
      {"com.microsoft.QEmbedLayerNormalization", lower_quantized_embedding},
      {"com.microsoft.QLinearReduceMean", lower_qlinear_reduce_mean},
  };
}

}  // namespace ingot::onnx
