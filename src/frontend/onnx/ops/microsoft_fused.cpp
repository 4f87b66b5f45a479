// What ONNX Runtime's optimisers make of several operators. Ingot takes each apart, and fuses again.
#include <cmath>

#include "frontend/onnx/ops/experts.h"
#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

// The parameters that are left out have ONNX's defaults.
Value fused_activation(Call& call, Value x, std::string_view name, const std::vector<double>& parameters) {
  if (name.empty()) return x;
  const auto parameter = [&](std::size_t i) {
    return i < parameters.size() ? scalar_like(x, parameters[i]) : Value();
  };
  if (name == "Clip") return call.apply(name, {x, parameter(0), parameter(1)});
  ingot::Attributes attributes;
  if (!parameters.empty()) attributes["alpha"] = parameters[0];
  if (parameters.size() > 1) attributes[name == "Selu" ? "gamma" : "beta"] = parameters[1];
  return call.apply(name, {x}, attributes);
}

// FusedGemm and its kin put "activation_" before each attribute of the activation.
ingot::Attributes activation_attributes(Call& call) {
  ingot::Attributes attributes;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (call.has("activation_" + name)) attributes[name] = call.real("activation_" + name);
  }
  if (call.has("activation_axis")) attributes["axis"] = call.integer("activation_axis");
  return attributes;
}

Value product_with_activation(Call& call, std::string_view product) {
  const std::string_view activation = call.text("activation", "");
  const ingot::Attributes attributes = activation_attributes(call);
  const Value y = call.delegate(product, call.inputs()).front();
  return activation.empty() ? y : call.apply(activation, {y}, attributes);
}

Results lower_fused_gemm(Call& call) { return product_with_activation(call, "Gemm"); }
Results lower_fused_matmul_activation(Call& call) {
  return product_with_activation(call, "com.microsoft.FusedMatMul");
}

template <bool is_channels_last>
Results lower_fused_conv(Call& call) {
  const std::string_view activation = call.text("activation", "");
  const std::vector<double> parameters = call.reals("activation_params");
  const int channels = is_channels_last ? -1 : 1;
  const Values operands = {move_axis(call.input_of_min_rank(0, 3), channels, 1),
                           move_axis(call.input_of_min_rank(1, 3), channels, 1), call.optional_input(2)};
  Value y = move_axis(call.delegate("Conv", operands).front(), 1, channels);
  if (call.has_input(3)) y = y + call.input(3);
  return fused_activation(call, y, activation, parameters);
}

Results lower_nhwc_max_pool(Call& call) {
  return move_axis(call.delegate("MaxPool", {move_axis(call.input_of_min_rank(0, 3), -1, 1)}).front(), 1, -1);
}

Results lower_microsoft_qlinear_conv(Call& call) {
  const int channels = call.flag("channels_last") ? -1 : 1;
  Values operands = {move_axis(call.input_of_min_rank(0, 3), channels, 1)};
  for (int i = 1; i < call.input_count(); ++i) operands.push_back(call.optional_input(i));
  return move_axis(call.delegate("QLinearConv", operands).front(), 1, channels);
}

Results lower_gemm_fast_gelu(Call& call) {
  return call.apply("com.microsoft.FastGelu", {matmul(call.input(0), call.input(1)), call.optional_input(2)});
}

Results lower_bias_add(Call& call) { return call.input(0) + call.input(1) + call.input(2); }

Results lower_bias_dropout(Call& call) {
  Values results = call.delegate(
      "Dropout", {call.input(0) + call.input(1), call.optional_input(3), call.optional_input(4)});
  if (call.has_input(2)) results[0] = results[0] + call.input(2);
  return results;
}

// The bias has fewer rows. Each serves a run of neighbouring rows, or they repeat as a whole.
Results lower_bias_softmax(Call& call) {
  const Value x = call.input(0);
  const Dim width = product(sizes_of(x, call.axis(x.rank(), 1), x.rank()));
  const Dim biases = floor_div(product(call.input(1).shape()), width);
  const Dim repeats = floor_div(product(x.shape()), biases * width);
  const bool is_inner = call.flag("is_inner_broadcast");
  const Value rows = reshape(x, is_inner ? Dims{biases, repeats, width} : Dims{repeats, biases, width});
  const Value bias = reshape(call.input(1), is_inner ? Dims{biases, 1, width} : Dims{1, biases, width});
  return reshape(softmax(rows + bias, 2), x.shape());
}

Results lower_skip_group_norm(Call& call) {
  const bool is_channels_last = call.flag("channels_last", true);
  const auto by_channel = [&](Value y) { return is_channels_last ? y : move_axis(y, 3, 1); };
  const Value skip = call.input(3);
  Value sum =
      call.input_of_rank(0, 4) + (skip.rank() == 2 ? by_channel(unsqueeze(unsqueeze(skip, 1), 1)) : skip);
  if (call.has_input(4)) sum = sum + by_channel(align_at(call.input(4), 3, 4));
  const Values normal = call.delegate("com.microsoft.GroupNorm", {sum, call.input(1), call.input(2)},
                                      {{"channels_last", is_channels_last}});
  return {normal.front(), sum};
}

Results lower_gated_add(Call& call) { return call.input(0) + call.input(1) * call.input(2); }

Results lower_scaled_silu(Call& call) {
  const Value x = call.input(0);
  const double alpha = call.real("alpha", 1);
  return unary(ScalarOp::silu, call.has_input(1) ? x * cast(as_scalar(call.input(1)), x.dtype()) : x * alpha);
}

Results lower_swiglu(Call& call) {
  call.ignore("round_activation");
  const Value both = call.input_of_min_rank(0, 1);
  const Dim half = floor_div(both.dim(-1), 2);
  const Values halves =
      call.has_input(1) ? Values{both, call.input(1)} : split(both, both.rank() - 1, {half, half});
  const double limit = call.real("limit", 0);
  const Swiglu swiglu = {call.real("activation_alpha", 1), call.real("activation_beta", 0),
                         limit > 0 ? limit : kInfinity};
  return swiglu(halves[0], halves[1]);
}

Results lower_gated_rms_norm(Call& call) {
  const Value x = call.input_of_min_rank(0, 1);
  const Value scale = widen(call.input_of_rank(1, 1));
  const Value groups = split_axis(widen(x), x.rank() - 1, {floor_div(x.dim(-1), scale.dim(0)), scale.dim(0)});
  const Value spread = unary(ScalarOp::sqrt, mean(square(groups), {x.rank()}) + call.real("epsilon", 1e-5));
  const bool is_sigmoid = call.choice("activation", {"silu", "swish", "sigmoid"}) == "sigmoid";
  const Value gate = unary(is_sigmoid ? ScalarOp::sigmoid : ScalarOp::silu, widen(call.input(2)));
  return cast(reshape(groups / spread * scale, x.shape()) * gate, x.dtype());
}

Results lower_gemma_rotary_embedding(Call& call) {
  const Value angles = unsqueeze(call.input_of_rank(0, 3), 1);
  const auto rotated = [&](int first) {
    const DType dtype = call.input(first).dtype();
    return call.input(first) * cast(unary(ScalarOp::cos, angles), dtype) +
           call.input(first + 1) * cast(unary(ScalarOp::sin, angles), dtype);
  };
  return {rotated(1), rotated(3)};
}

// T5's: near distances have a bucket each, and far ones share buckets that grow by a constant factor.
Results lower_relative_position_bias(Call& call) {
  Graph& graph = call.graph();
  const Value table = call.input_of_rank(0, 2);
  const Dims shape = {sizes_in(as_scalar(call.input(1))).front(), sizes_in(as_scalar(call.input(2))).front()};
  const Value ahead = coordinate(graph, shape, 1) - coordinate(graph, shape, 0);
  const bool looks_ahead = call.flag("is_bidirectional");
  const std::int64_t each_way =
      call.constant_size(table.dim(0), "the number of buckets") / (looks_ahead ? 2 : 1);
  const std::int64_t exact = each_way / 2;
  const auto buckets = static_cast<double>(each_way);
  const auto near = static_cast<double>(exact);
  const Value distance = looks_ahead ? unary(ScalarOp::abs, ahead) : maximum(-ahead, 0);
  const Value growth = unary(ScalarOp::log, cast(maximum(distance, 1), DType::f32) / near) /
                       std::log(call.real("max_distance") / near);
  const Value far = minimum(cast(growth * (buckets - near), DType::i64) + near, buckets - 1);
  Value bucket = where(less(distance, near), distance, far);
  if (looks_ahead) bucket = where(greater(ahead, 0), bucket + buckets, bucket);
  return unsqueeze(move_axis(take(table, 0, bucket), 2, 0), 0);
}

Results lower_gated_relative_position_bias(Call& call) {
  const Value query = call.input_of_rank(0, 3) + call.input(1);
  const std::int64_t count = call.integer("num_heads");
  if (count <= 0) fail(Code::bad_model, "'num_heads' cannot be {}", count);
  const Value heads = move_axis(split_axis(query, 2, {count, floor_div(query.dim(2), count)}), 2, 1);
  const Value both = matmul(heads, call.input_of_rank(3, 2)) + call.input(4);
  const Value gates =
      unary(ScalarOp::sigmoid,
            reduce(ScalarOp::reduce_sum, split_axis(both, 3, {2, floor_div(both.dim(3), 2)}), {4}));
  return (pick(gates, 3, 0) * (pick(gates, 3, 1) * call.input(5) - 1) + 2) * call.input(2);
}

}  // namespace

Operators microsoft_fused_operators() {
  return {
      {"com.microsoft.BiasAdd", lower_bias_add},
      {"com.microsoft.BiasDropout", lower_bias_dropout},
      {"com.microsoft.BiasSoftmax", lower_bias_softmax},
      {"com.microsoft.FusedConv", lower_fused_conv<false>},
      {"com.microsoft.FusedGemm", lower_fused_gemm},
      {"com.microsoft.FusedMatMulActivation", lower_fused_matmul_activation},
      {"com.microsoft.GatedAdd", lower_gated_add, "No `gate_weight`."},
      {"com.microsoft.GatedRelativePositionBias", lower_gated_relative_position_bias, "No `token_offset`."},
      {"com.microsoft.GatedRMSNorm", lower_gated_rms_norm},
      {"com.microsoft.GemmaRotaryEmbedding", lower_gemma_rotary_embedding},
      {"com.microsoft.GemmFastGelu", lower_gemm_fast_gelu},
      {"com.microsoft.NhwcConv", lower_fused_conv<true>},
      {"com.microsoft.NhwcFusedConv", lower_fused_conv<true>},
      {"com.microsoft.NhwcMaxPool", lower_nhwc_max_pool},
      {"com.microsoft.QLinearConv", lower_microsoft_qlinear_conv},
      {"com.microsoft.RelativePositionBias", lower_relative_position_bias},
      {"com.microsoft.ScaledSiLU", lower_scaled_silu},
      {"com.microsoft.SkipGroupNorm", lower_skip_group_norm},
      {"com.microsoft.SwiGLU", lower_swiglu},
  };
}

}  // namespace ingot::onnx
