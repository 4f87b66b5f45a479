// ONNX Runtime's INT8 operators for cuBLASLt. Each is the float operator between a dequantisation and a
// quantisation, as in the model that they were fused from.
#include "frontend/onnx/ops/attention.h"
#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

constexpr std::int64_t kColumnMajor = 0;
constexpr std::int64_t kRowMajor = 1;

void require_order(Call& call, std::initializer_list<const char*> names, std::int64_t order) {
  for (const char* name : names) {
    if (call.integer(name, order) != order) fail(Code::unsupported, "its '{}' must be {}", name, order);
  }
}

Value scaled_up(Call& call, Value values, int scale) {
  return call.apply("DequantizeLinear", {values, call.input(scale)}, {{"axis", -1}});
}

Value scaled_down(Call& call, Value x, int scale) {
  return call.apply("QuantizeLinear", {x, call.input(scale), scalar(call.graph(), DType::i8, 0)});
}

Value rounded_to_scale(Call& call, Value x, int scale) {
  return call.has_input(scale) ? scaled_up(call, scaled_down(call, x, scale), scale) : x;
}

// The weights keep their shape, though their elements are stored column by column.
Value ordered_product(Call& call, Value x, int weights, int scale, int bias) {
  const Value stored = call.input_of_rank(weights, 2);
  const Value matrix = transpose(reshape(stored, {stored.dim(1), stored.dim(0)}), {1, 0});
  const Value y = matmul(x, scaled_up(call, matrix, scale));
  return call.has_input(bias) ? y + call.input(bias) : y;
}

Results lower_ordered_matmul(Call& call) {
  require_order(call, {"order_A", "order_Y"}, kRowMajor);
  require_order(call, {"order_B"}, kColumnMajor);
  const Value y = ordered_product(call, scaled_up(call, call.input(0), 1), 2, 3, 5);
  return scaled_down(call, call.has_input(6) ? y + scaled_up(call, call.input(6), 7) : y, 4);
}

Results lower_ordered_gelu(Call& call) {
  require_order(call, {"order_X", "order_Y"}, call.integer("order_X", kRowMajor));
  return scaled_down(call, call.apply("Gelu", {scaled_up(call, call.input(0), 1)}), 2);
}

Results lower_ordered_norm(Call& call) {
  require_order(call, {"order_X", "order_Y"}, kRowMajor);
  const Value bias = call.has_input(3) ? cast(call.input(3), DType::f32) : Value();
  const Values inputs = {scaled_up(call, call.input(0), 1), cast(call.input(2), DType::f32), bias};
  return scaled_down(
      call,
      call.apply("LayerNormalization", inputs,
                 {{"axis", call.integer("axis", -1)}, {"epsilon", call.real("epsilon", 1e-5)}}),
      4);
}

Results lower_ordered_attention(Call& call) {
  constexpr int kResultScales = 2, kWeights = 5, kWeightScales = 8, kBiases = 11;
  constexpr int kScoreScale = 14, kSoftmaxScale = 15, kOutputScale = 16, kMask = 17;
  require_order(call, {"order_input", "order_output"}, kRowMajor);
  require_order(call, {"order_weight"}, kColumnMajor);
  call.ignore("qkv_hidden_sizes");
  if (call.flag("unidirectional")) fail(Code::unsupported, "'unidirectional' is not supported");
  const Value x = scaled_up(call, call.input_of_rank(0, 3), 1);
  const auto projected = [&](int i) {
    const Value y = ordered_product(call, x, kWeights + i, kWeightScales + i, kBiases + i);
    return split_heads(rounded_to_scale(call, y, kResultScales + i), call.integer("num_heads"));
  };
  const AttentionProblem problem = {projected(0), projected(1), projected(2)};
  Value scores =
      rounded_to_scale(call, problem.scores(), kScoreScale) * attention_scale(call, problem.queries);
  if (call.has_input(kMask)) {
    const Value mask = call.input_of_rank(kMask, 2);
    scores = where(equal(split_axis(mask, 1, {1, 1, mask.dim(1)}), 0), -10000, scores);
  }
  const Value weights = rounded_to_scale(call, softmax(scores, 3), kSoftmaxScale);
  return scaled_down(call, join_heads(problem.weighted_values(weights)), kOutputScale);
}

}  // namespace

Operators microsoft_ordered_operators() {
  constexpr const char* kOrders = "In the orders that ONNX Runtime's optimiser writes.";
  return {
      {"com.microsoft.QOrderedAttention", lower_ordered_attention, kOrders},
      {"com.microsoft.QOrderedGelu", lower_ordered_gelu},
      {"com.microsoft.QOrderedLayerNormalization", lower_ordered_norm, kOrders},
      {"com.microsoft.QOrderedMatMul", lower_ordered_matmul, kOrders},
  };
}

}  // namespace ingot::onnx
