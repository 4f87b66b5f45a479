// TensorRT's plugins for BERT. Their tensors are [sequence, batch, hidden, 1, 1] or, without the padding,
// [tokens, hidden, 1, 1].
#include "frontend/onnx/ops/attention.h"
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/packed_rows.h"
#include "frontend/onnx/ops/plugins.h"

namespace ingot::onnx {
namespace {

int hidden_axis(Value x) { return x.rank() == 4 && x.dim(2) == 1 ? 1 : 2; }

Value by_hidden_unit(Call& call, std::string_view name, Value x) {
  return align_at(weights_attribute(call, name, x.dtype()), hidden_axis(x), x.rank());
}

// The plugins have no epsilon. This one only keeps 0 / 0 away.
Value normalized_hidden(Call& call, Value x, std::string_view gain, std::string_view bias) {
  return call.apply("LayerNormalization", {x, by_hidden_unit(call, gain, x), by_hidden_unit(call, bias, x)},
                    {{"axis", hidden_axis(x)}, {"epsilon", 1e-30}});
}

Value with_unit_axes(Value x) { return reshape(x, joined(x.shape(), {1, 1})); }

Results lower_plugin_gelu(Call& call) {
  call.ignore("type_id");
  const Value x = call.input_of_min_rank(0, call.has("bias") ? 3 : 0);
  return call.apply("Gelu", {call.has("bias") ? x + by_hidden_unit(call, "bias", x) : x},
                    {{"approximate", "tanh"}});
}

Results lower_plugin_skip_norm(Call& call) {
  call.ignore("type_id");
  Value sum = call.input_of_min_rank(0, 3) + cast(call.input(1), call.input(0).dtype());
  if (call.has("ld")) sum = expect_size(sum, hidden_axis(sum), call.integer("ld"), "the hidden units");
  if (call.has("bias")) sum = sum + by_hidden_unit(call, "bias", sum);
  return normalized_hidden(call, sum, "gamma", "beta");
}

Value as_table(Call& call, Value elements, const Dim& width) {
  const Dim rows =
      floor_div(elements.dim(0), std::max<std::int64_t>(call.constant_size(width, "its width"), 1));
  return reshape(elements, {rows, width});
}

Results lower_plugin_product(Call& call) {
  call.ignore("type_id");
  const Value x = call.input_of_min_rank(0, 3);
  const Value rows = reshape(x, sizes_of(x, 0, hidden_axis(x) + 1));
  const Value weights = expect_size(as_table(call, weights_attribute(call, "W", x.dtype()), rows.dim(-1)), 0,
                                    call.integer("out_dims"), "its weights");
  return with_unit_axes(matmul(rows, transpose(weights, {1, 0})));
}

Results lower_plugin_embedding(Call& call) {
  for (const char* name : {"full_mask", "mha_type_id"})
    call.ignore(name);  // They choose how a mask is packed.
  const DType dtype = call.flag("output_fp16") ? DType::f16 : DType::f32;
  const bool is_packed = call.input_count() == 4;
  const Value ids = call.input_of_rank(0, is_packed ? 1 : 2);
  const Value places = is_packed ? PackedRows(call.input_of_rank(2, 1), ids.dim(0)).position
                                 : coordinate(call.graph(), ids.shape(), 0);
  const Dim width = weights_attribute(call, "bert_embeddings_layernorm_beta", dtype).dim(0);
  const auto embedded = [&](std::string_view table, Value rows) {
    return look_up(
        as_table(call, weights_attribute(call, fmt::format("bert_embeddings_{}_embeddings", table), dtype),
                 width),
        rows);
  };
  const Value sum = with_unit_axes(embedded("word", ids) + embedded("token_type", call.input(1)) +
                                   embedded("position", places));
  const Value y =
      normalized_hidden(call, sum, "bert_embeddings_layernorm_gamma", "bert_embeddings_layernorm_beta");
  if (!is_packed) {
    const Value is_padding = equal(pad_axis(call.input_of_rank(2, 2), 0, 0, 1), 0);
    return {y, cast(transpose(first_true(is_padding, 0), {1, 0}), DType::i32)};
  }
  call.ignore_input(3);
  const std::string_view version = call.text("plugin_version", "2");
  const bool is_megatron = version == "3" || version == "5";
  return {y, is_megatron ? sum : scalar(call.graph(), dtype, 0)};
}

// `joint` is [batch, positions, 3 * hidden], with each head's query, key and value side by side.
Value attend_to_own_row(Call& call, Value joint, Value lengths) {
  const std::int64_t heads = call.integer("num_heads");
  const Value by_head =
      split_heads(expect_size(joint, 2, Dim(call.integer("hidden_size")) * 3, "its input"), heads);
  const Values parts = split(by_head, 3, Dims(3, floor_div(by_head.dim(3), 3)));
  AttentionProblem problem = {parts[0], parts[1], parts[2]};
  problem.scale = attention_scale(call, problem.queries);
  if (lengths) problem.mask(less(problem.key_position(), align_at(cast(lengths, DType::i32), 0, 4)));
  return join_heads(problem.attend());
}

Results lower_plugin_attention(Call& call) {
  for (const char* name : {"type_id", "dq_probs", "use_int8_scale_max"}) call.ignore(name);
  const bool has_mask = call.flag("has_mask");
  if (!call.flag("var_seqlen")) {
    const Value x = call.input_of_min_rank(0, 3);
    Value lengths = has_mask ? call.input_of_min_rank(1, 1) : Value();
    if (lengths) lengths = reshape(lengths, {x.dim(1)});
    const Value y = attend_to_own_row(call, transpose(reshape(x, sizes_of(x, 0, 3)), {1, 0, 2}), lengths);
    return with_unit_axes(transpose(y, {1, 0, 2}));
  }
  // The last input has as many elements as the longest row.
  call.ignore_input(1);
  const Value x = call.input_of_min_rank(0, 2);
  const PackedRows rows(call.input_of_rank(2, 1), x.dim(0));
  const Value padded = rows.padded(reshape(x, sizes_of(x, 0, 2)), call.input_of_rank(3, 1).dim(0));
  return with_unit_axes(rows.packed(attend_to_own_row(call, padded, rows.lengths())));
}

}  // namespace

Operators bert_plugin_operators() {
  return {
      {"trt.CustomEmbLayerNormPluginDynamic", plugin<lower_plugin_embedding>,
       "Its mask is each row's length."},
      {"trt.CustomFCPluginDynamic", plugin<lower_plugin_product>},
      {"trt.CustomGeluPluginDynamic", plugin<lower_plugin_gelu>},
      {"trt.CustomQKVToContextPluginDynamic", plugin<lower_plugin_attention>, "In floats."},
      {"trt.CustomSkipLayerNormPluginDynamic", plugin<lower_plugin_skip_norm>, "In floats."},
  };
}

}  // namespace ingot::onnx
