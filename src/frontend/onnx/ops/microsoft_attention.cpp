// The attention operators that ONNX Runtime's optimiser and model builder write.
#include "frontend/onnx/ops/attention.h"
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/scope.h"

namespace ingot::onnx {
namespace {

// A mask says which keys to see in one of three ways: a count for each row of the batch; those counts and
// then the first key of each row; or a flag for each key.
Value visible_keys(Call& call, const AttentionProblem& problem, Value mask) {
  mask = cast(mask, DType::i32);
  if (mask.rank() == 2) return greater(split_axis(mask, 1, {1, 1, mask.dim(1)}), 0);
  if (mask.rank() == 3) return greater(unsqueeze(mask, 1), 0);
  if (mask.rank() != 1) fail(Code::unsupported, "a mask of {} is not supported", mask.type());
  const Dim batch = problem.queries.dim(0);
  const auto part = [&](int which) { return align_at(slice(mask, 0, batch * which, batch), 0, 4); };
  const bool has_starts = call.scope().decide(is_less(batch, mask.dim(0)), "the kind of its mask");
  mask = expect_size(mask, 0, has_starts ? batch * 2 : batch, "the mask");
  const Value before_end = less(problem.key_position(), part(0));
  return has_starts ? before_end & less_equal(part(1), problem.key_position()) : before_end;
}

// What Attention and MultiHeadAttention do once they have their heads.
Value attend_with_masks(Call& call, AttentionProblem problem, const Dim& past, int mask_input,
                        int bias_input) {
  problem.scale = attention_scale(call, problem.queries);
  const double penalty = call.real("mask_filter_value", -10000);
  if (call.has_input(mask_input)) problem.mask(visible_keys(call, problem, call.input(mask_input)), penalty);
  if (call.flag("unidirectional")) {
    problem.mask(less_equal(problem.key_position(),
                            problem.query_position() + size_as(call.graph(), past, DType::i32)));
  }
  if (call.has_input(bias_input)) problem.add_bias(call.input(bias_input));
  return join_heads(problem.attend());
}

void refuse_flag(Call& call, std::string_view name) {
  if (call.flag(name)) fail(Code::unsupported, "its attribute '{}' is supported only as 0", name);
}

Results lower_fused_attention(Call& call) {
  refuse_flag(call, "do_rotary");
  refuse_flag(call, "past_present_share_buffer");
  call.ignore("rotary_embedding_dim");
  Value projected = matmul(call.input_of_rank(0, 3), call.input_of_rank(1, 2));
  if (call.has_input(2)) projected = projected + call.input_of_rank(2, 1);
  const Dims widths = call.has("qkv_hidden_sizes") ? to_dims(call.integers("qkv_hidden_sizes"))
                                                   : Dims(3, floor_div(projected.dim(2), 3));
  if (widths.size() != 3) fail(Code::bad_model, "'qkv_hidden_sizes' must have three values");
  const Values parts = split(projected, 2, widths);
  const std::int64_t heads = call.integer("num_heads");
  AttentionProblem problem = {split_heads(parts[0], heads), split_heads(parts[1], heads),
                              split_heads(parts[2], heads)};
  Dim past;
  if (call.has_input(4)) {
    const Value both = expect_size(call.input_of_rank(4, 5), 0, 2, "the first axis of the past");
    past = both.dim(3);
    problem.keys = concat({pick(both, 0, 0), problem.keys}, 2);
    problem.values = concat({pick(both, 0, 1), problem.values}, 2);
  }
  const Value y = attend_with_masks(call, problem, past, 3, 5);
  if (!call.wants_output(1)) return y;
  return {y, stack({problem.keys, problem.values}, 0)};
}

// Queries, keys and values come apart, packed as [batch, positions, heads, 3 or 2, depth], or by heads
// already.
Values multi_head_operands(Call& call) {
  const std::int64_t heads = call.integer("num_heads");
  Values operands;
  std::vector<bool> takes_bias;
  for (int input = 0; input < 3 && operands.size() < 3; ++input) {
    const Value x = call.input_of_min_rank(input, 3);
    if (x.rank() == 5) {
      const Value packed = expect_size(x, 3, 3 - input, "the packed axis");
      for (int i = 0; i < 3 - input; ++i) operands.push_back(transpose(pick(packed, 3, i), {0, 2, 1, 3}));
    } else {
      operands.push_back(x.rank() == 4 ? x : split_heads(x, heads));
    }
    takes_bias.resize(operands.size(), x.rank() != 4);
  }
  if (!call.has_input(3)) return operands;
  Dims widths;
  for (const Value x : operands) widths.push_back(x.dim(1) * x.dim(3));
  const Values biases = split(call.input_of_rank(3, 1), 0, widths);
  for (int i = 0; i < 3; ++i) {
    if (takes_bias[i])
      operands[i] = operands[i] + reshape(biases[i], {operands[i].dim(1), 1, operands[i].dim(3)});
  }
  return operands;
}

Results lower_multi_head_attention(Call& call) {
  const Values operands = multi_head_operands(call);
  AttentionProblem problem = {operands[0], operands[1], operands[2]};
  const Dim past = call.has_input(6) ? call.input_of_rank(6, 4).dim(2) : 0;
  if (call.has_input(6)) {
    problem.keys = concat({call.input(6), problem.keys}, 2);
    problem.values = concat({call.input(7), problem.values}, 2);
  }
  return {attend_with_masks(call, problem, past, 4, 5), problem.keys, problem.values};
}

// Ids are [batch, positions], or one number: the first position.
Value position_ids(Value ids, const Dim& count) {
  ids = cast(ids, DType::i64);
  if (ids.rank() == 2 && ids.dim(1) == count) return ids;
  if (product(ids.shape()) == 1) return reshape(ids, {1, 1}) + iota(ids.graph(), count);
  if (ids.rank() != 2)
    fail(Code::bad_shape, "its position ids are {}, but must be [batch, positions]", ids.type());
  return expect_size(ids, 1, count, "a row of position ids");
}

Value rotate_at(Value x, Value ids, Value cos, Value sin, bool interleaved) {
  return rotate(x, unsqueeze(look_up(cos, ids), 1), unsqueeze(look_up(sin, ids), 1), interleaved);
}

Results lower_microsoft_rotary_embedding(Call& call) {
  refuse_flag(call, "is_packed_batching");
  if (call.real("scale", 1) != 1) fail(Code::unsupported, "its attribute 'scale' is supported only as 1");
  const Value given = call.input(0);
  const Value cos = call.input_of_rank(2, 2);
  const std::int64_t heads = call.integer("num_heads", 0);
  const std::int64_t rotated = call.integer("rotary_embedding_dim", 0);
  const Value x = given.rank() == 3
                      ? split_heads(given, heads > 0 ? heads : floor_div(given.dim(2), cos.dim(1) * 2))
                      : call.input_of_rank(0, 4);
  const Dim pairs = floor_div(rotated > 0 ? rotated : x.dim(3), 2);
  call.graph().require(is_at_most(pairs, cos.dim(1)), "its tables have {} angles for {} pairs",
                       {cos.dim(1), pairs});
  const Value sin = expect_size(call.input_of_rank(3, 2), 1, cos.dim(1), "a row of sines");
  const Value y = rotate_at(x, position_ids(call.input(1), x.dim(2)), slice(cos, 1, 0, pairs),
                            slice(sin, 1, 0, pairs), call.flag("interleaved"));
  return given.rank() == 3 ? join_heads(y) : y;
}

// The cache with `fresh` written at each row's own `start`, and zeros after it.
Value append_to_cache(Value cache, Value fresh, Value start, const Dim& length) {
  const Dims shape = {fresh.dim(0), fresh.dim(1), length, fresh.dim(3)};
  const Value position = coordinate(fresh.graph(), shape, 2, DType::i32);
  const Value written = gather(fresh, {0, 1, position - start, 3}, shape);
  return cache ? select(less(position, start), gather(cache, {0, 1, position, 3}, shape), written) : written;
}

AttentionProblem grouped_operands(Call& call) {
  const std::int64_t heads = call.integer("num_heads");
  const std::int64_t key_heads = call.integer("kv_num_heads");
  if (call.has_input(1)) {
    return {split_heads(call.input(0), heads), split_heads(call.input(1), key_heads),
            split_heads(call.input(2), key_heads)};
  }
  const Values parts =
      split(split_heads(call.input(0), heads + 2 * key_heads), 1, {heads, key_heads, key_heads});
  return {parts[0], parts[1], parts[2]};
}

Results lower_group_query_attention(Call& call) {
  Graph& graph = call.graph();
  refuse_flag(call, "qk_output");
  AttentionProblem problem = grouped_operands(call);
  const Dim count = problem.queries.dim(2);
  const Dim total = sizes_in(as_scalar(call.input(6))).front();
  const Dim capacity = call.has_input(3) ? max(total, call.input_of_rank(3, 4).dim(2)) : total;
  const Value last_position = checked_id(cast(call.input(5), DType::i32), capacity);
  const Value length = reshape(last_position, {problem.queries.dim(0), 1, 1, 1}) + 1;
  // The rows of a first prompt are padded at the end, so they all begin at 0.
  const Value is_first = size_as(graph, is_equal(total, count), DType::boolean);
  const Value start = where(is_first, 0, maximum(length - size_as(graph, count, DType::i32), 0));

  for (const int input : {7, 8, 9}) call.ignore_input(input);
  const bool interleaved = call.flag("rotary_interleaved");
  if (call.flag("do_rotary")) {
    const Value ids = call.has_input(9) ? position_ids(call.input(9), count)
                                        : merge_axes(start, 1, 4) + iota(graph, count, DType::i32);
    for (Value* x : {&problem.queries, &problem.keys}) {
      *x = rotate_at(*x, ids, call.input_of_rank(7, 2), call.input_of_rank(8, 2), interleaved);
    }
  }
  const auto cache = [&](int input) {
    return call.has_input(input) ? call.input_of_rank(input, 4) : Value();
  };

  const Value keys = append_to_cache(cache(3), problem.keys, start, capacity);
  const Value values = append_to_cache(cache(4), problem.values, start, capacity);
  problem.keys = slice(keys, 2, 0, total);
  problem.values = slice(values, 2, 0, total);

  problem.scale = attention_scale(call, problem.queries);
  problem.softcap = call.real("softcap", 0);
  const Value position = problem.query_position() + start;
  Value is_visible = less(problem.key_position(), length);
  if (call.flag("causal", true)) is_visible = is_visible & less_equal(problem.key_position(), position);
  if (const std::int64_t window = call.integer("local_window_size", -1); window > 0 && window < INT32_MAX) {
    is_visible = is_visible & less(position - static_cast<double>(window), problem.key_position());
  }
  problem.mask(is_visible);
  if (call.has_input(10)) problem.add_bias(call.input(10));
  if (call.integer("smooth_softmax", 0) == 1) problem.sinks = full(graph, {1}, DType::f32, 0);
  if (call.has_input(11)) problem.sinks = call.input_of_rank(11, 1);
  return {join_heads(problem.attend()), keys, values};
}

}  // namespace

Operators microsoft_attention_operators() {
  return {
      {"com.microsoft.Attention", lower_fused_attention, "No rotary embedding, and no shared past buffer."},
      {"com.microsoft.GroupQueryAttention", lower_group_query_attention, "No quantised or sliding cache."},
      {"com.microsoft.MultiHeadAttention", lower_multi_head_attention,
       "No shared past buffer, and no beam indirection."},
      {"com.microsoft.RotaryEmbedding", lower_microsoft_rotary_embedding},
  };
}

}  // namespace ingot::onnx
