#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

Value elu(Value x, double alpha) { return where(less(x, 0), alpha * unary(ScalarOp::expm1, x), x); }

Value leaky_relu(Value x, ValueOrNumber slope) { return where(less(x, 0), x * slope, x); }

Value gelu(Call& call, Value x) {
  const bool exact = call.choice("approximate", {"none", "tanh"}) == "none";
  return unary(exact ? ScalarOp::gelu : ScalarOp::gelu_tanh, x);
}

Value swish(Value x, double alpha) {
  return alpha == 1 ? unary(ScalarOp::silu, x) : x * unary(ScalarOp::sigmoid, x * alpha);
}

Results lower_celu(Call& call) {
  const Value x = call.input(0);
  const double alpha = call.real("alpha", 1);
  return maximum(x, 0) + minimum(alpha * unary(ScalarOp::expm1, x / alpha), 0);
}

Results lower_selu(Call& call) {
  return elu(call.input(0), call.real("alpha", 1.6732632423543772)) * call.real("gamma", 1.0507009873554805);
}

Results lower_prelu(Call& call) {
  const Value x = call.input(0);
  const Value slope = call.input(1);
  // Before opset 7, a vector had one slope for each channel.
  const bool per_channel = call.opset() < 7 && slope.rank() == 1 && x.rank() > 1;
  return leaky_relu(x, per_channel ? align_at(slope, 1, x.rank()) : slope);
}

Results lower_hard_sigmoid(Call& call) {
  return clamp(call.input(0) * call.real("alpha", 0.2) + call.real("beta", 0.5), 0, 1);
}

Results lower_hard_swish(Call& call) {
  const Value x = call.input(0);
  return x * clamp(x * (1.0 / 6) + 0.5, 0, 1);
}

Results lower_mish(Call& call) {
  const Value x = call.input(0);
  return x * unary(ScalarOp::tanh, softplus(x));
}

Results lower_softsign(Call& call) {
  const Value x = call.input(0);
  return x / (1 + unary(ScalarOp::abs, x));
}

Results lower_thresholded_relu(Call& call) {
  const Value x = call.input(0);
  return where(greater(x, call.real("alpha", 1)), x, 0);
}

Results lower_shrink(Call& call) {
  const Value x = to_float(call.input(0));
  const double bias = call.real("bias", 0);
  const double lambda = call.real("lambd", 0.5);
  return cast(where(less(x, -lambda), x + bias, where(greater(x, lambda), x - bias, 0)),
              call.input(0).dtype());
}

// Before opset 13, the axis and all that follow it were taken as one.
Value over_rows(Call& call, Value (*function)(Value x, int axis)) {
  const Value x = call.input(0);
  if (call.opset() >= 13) return function(x, call.axis(x.rank(), -1));
  const int axis = call.axis(x.rank(), x.rank() > 1 ? 1 : 0);
  return reshape(function(merge_axes(x, axis, x.rank()), axis), x.shape());
}

Value hardmax(Value x, int axis) {
  const Value first = first_true(equal(x, reduce(ScalarOp::reduce_max, x, {axis})) | is_nan(x), axis);
  return cast(equal(coordinate(x.graph(), x.shape(), axis), first), x.dtype());
}

Value with_bias(Call& call) { return call.has_input(1) ? call.input(0) + call.input(1) : call.input(0); }

Results lower_bias_split_gelu(Call& call) {
  const Value x = call.input_of_rank(0, 3) + call.input(1);
  const Value halves = split_axis(x, 2, {2, floor_div(x.dim(2), 2)});
  return pick(halves, 2, 0) * unary(ScalarOp::gelu, pick(halves, 2, 1));
}

}  // namespace

Operators activation_operators() {
  return {
      {"Celu", lower_celu},
      {"Elu", [](Call& call) -> Results { return elu(call.input(0), call.real("alpha", 1)); }},
      {"GeGLU", [](Call& call) -> Results { return gelu(call, call.input(0)) * call.input(1); }},
      {"Gelu", [](Call& call) -> Results { return gelu(call, call.input(0)); }},
      {"HardSigmoid", lower_hard_sigmoid},
      {"HardSwish", lower_hard_swish},
      {"Hardmax", [](Call& call) -> Results { return over_rows(call, hardmax); }},
      {"LeakyRelu",
       [](Call& call) -> Results { return leaky_relu(call.input(0), call.real("alpha", 0.01)); }},
      {"LogSoftmax", [](Call& call) -> Results { return over_rows(call, log_softmax); }},
      {"Mish", lower_mish},
      {"PRelu", lower_prelu},
      {"Relu", [](Call& call) -> Results { return maximum(call.input(0), 0); }},
      {"Selu", lower_selu},
      {"Shrink", lower_shrink},
      {"Softmax", [](Call& call) -> Results { return over_rows(call, softmax); }},
      {"Softplus", [](Call& call) -> Results { return softplus(call.input(0)); }},
      {"Softsign", lower_softsign},
      {"SwiGLU",
       [](Call& call) -> Results { return swish(call.input(0), call.real("alpha", 1)) * call.input(1); }},
      {"Swish", [](Call& call) -> Results { return swish(call.input(0), call.real("alpha", 1)); }},
      {"ThresholdedRelu", lower_thresholded_relu},
      {"com.microsoft.BiasGelu",
       [](Call& call) -> Results { return unary(ScalarOp::gelu, with_bias(call)); }},
      {"com.microsoft.BiasSplitGelu", lower_bias_split_gelu},
      {"com.microsoft.FastGelu",
       [](Call& call) -> Results { return unary(ScalarOp::gelu_tanh, with_bias(call)); }},
      {"com.microsoft.Gelu", [](Call& call) -> Results { return unary(ScalarOp::gelu, call.input(0)); }},
      {"com.microsoft.QuickGelu",
       [](Call& call) -> Results { return swish(call.input(0), call.real("alpha", 1.702)); }},
  };
}

}  // namespace ingot::onnx
