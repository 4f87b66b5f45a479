#include "frontend/onnx/ops/attention.h"

#include <array>
#include <cmath>

#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/scope.h"
#include "ir/nested.h"
#include "ir/ops/attention.h"
#include "ir/ops/composites.h"

namespace ingot::onnx {

Value split_heads(Value x, const Dim& heads) {
  if (x.rank() != 3) fail(Code::bad_shape, "{} must be [batch, positions, heads * depth]", x.type());
  return transpose(split_axis(x, 2, {heads, floor_div(x.dim(2), heads)}), {0, 2, 1, 3});
}

Value join_heads(Value x) { return merge_axes(transpose(x, {0, 2, 1, 3}), 2, 4); }

double attention_scale(Call& call, Value queries) {
  const double given = call.real("scale", 0);
  return given != 0
             ? given
             : 1 / std::sqrt(static_cast<double>(call.constant_size(queries.dim(-1), "the depth of a head")));
}

Value rotate(Value x, Value cos, Value sin, bool interleaved) {
  const int axis = x.rank() - 1;
  const Dim& pairs = cos.dim(-1);
  x.graph().require(is_at_most(pairs * 2, x.dim(axis)), "{} pairs do not fit in a head of depth {}",
                    {pairs, x.dim(axis)});
  const int side = interleaved ? -1 : -2;
  const Value paired =
      widen(split_axis(slice(x, axis, 0, pairs * 2), axis, interleaved ? Dims{pairs, 2} : Dims{2, pairs}));
  const Value sign = coordinate(x.graph(), paired.shape(), side, paired.dtype()) * 2 - 1;
  const auto by_pair = [&](Value table) { return unsqueeze(cast(table, paired.dtype()), side); };
  const Value turned = paired * by_pair(cos) + flip(paired, paired.rank() + side) * sign * by_pair(sin);
  const Value rest = slice(x, axis, pairs * 2, x.dim(axis) - pairs * 2);
  return concat({merge_axes(cast(turned, x.dtype()), axis, axis + 2), rest}, axis);
}

Value AttentionProblem::query_position() const {
  return align_at(iota(queries.graph(), queries.dim(2), DType::i32), 2, 4);
}
Value AttentionProblem::key_position() const {
  return align_at(iota(keys.graph(), keys.dim(2), DType::i32), 3, 4);
}

void AttentionProblem::add_bias(Value more) {
  more = cast(more, arithmetic_type(queries.dtype()));
  bias = bias ? bias + more : more;
}

void AttentionProblem::mask(Value is_visible, double penalty) {
  add_bias(where(is_visible, 0, scalar(queries.graph(), DType::f32, penalty)));
}

namespace {

Value for_each_query_head(Value x, const Dim& heads) {
  x.graph().require(is_multiple(heads, x.dim(1)), "{} query heads cannot share {} key heads",
                    {heads, x.dim(1)});
  return expect_size(repeat_each(x, 1, floor_div(heads, x.dim(1))), 1, heads, "the axis of heads");
}

}  // namespace

Value AttentionProblem::scores() const {
  return matmul(widen(queries), transpose(for_each_query_head(widen(keys), queries.dim(1)), {0, 1, 3, 2})) *
         scale;
}

Value AttentionProblem::capped_scores() const {
  return softcap > 0 ? unary(ScalarOp::tanh, scores() / softcap) * softcap : scores();
}

Value AttentionProblem::biased_scores() const { return bias ? capped_scores() + bias : capped_scores(); }

Value AttentionProblem::probabilities() const {
  Value logits = biased_scores();
  if (sinks) {
    const Value sink = cast(align_at(sinks, 1, 4), logits.dtype());
    logits = concat({logits, broadcast_to(sink, joined(sizes_of(logits, 0, 3), {1}))}, 3);
  }
  const Value sees_nothing = equal(reduce(ScalarOp::reduce_max, logits, {3}), -kInfinity);
  return slice(where(sees_nothing, 0, softmax(logits, 3)), 3, 0, keys.dim(2));
}

Value AttentionProblem::weighted_values(Value weights) const {
  return cast(matmul(weights, for_each_query_head(cast(values, weights.dtype()), queries.dim(1))),
              queries.dtype());
}

Value AttentionProblem::attend() const {
  if (!is_float(queries.dtype()))
    fail(Code::bad_type, "the queries are {}, but must be floats", queries.dtype());
  if (sinks || queries.dtype() == DType::f64 || values.dtype() != queries.dtype()) {
    return weighted_values(probabilities());
  }
  if (keys.dtype() != queries.dtype())
    fail(Code::bad_type, "the queries are {}, but the keys {}", queries.dtype(), keys.dtype());
  const Dim& heads = queries.dim(1);
  queries.graph().require(is_multiple(heads, keys.dim(1)), "{} query heads cannot share {} key heads",
                          {heads, keys.dim(1)});
  const Value k =
      expect_size(expect_size(keys, 0, queries.dim(0), "the batch of keys"), 3, queries.dim(3), "a key");
  Value v = values;
  for (int axis = 0; axis < 3; ++axis)
    v = expect_size(v, axis, k.dim(axis), fmt::format("axis {} of the values", axis));
  Attention op(softcap > 0 ? scale / softcap : scale,
               bias ? Attention::ZeroRows::without_keys : Attention::ZeroRows::none);
  if (softcap > 0) {
    const int capped =
        op.scores.append({ScalarOp::tanh, DType::f32, {op.scores.append({.op = ScalarOp::accumulator})}});
    op.scores.append(
        {ScalarOp::mul, DType::f32, {capped, op.scores.append(Instruction::literal(DType::f32, softcap))}});
  }
  return ingot::attend(std::move(op), queries, k, v, {}, bias);
}

namespace {

void apply_mask_input(AttentionProblem& problem, Value mask) {
  const int axis = mask.rank() - 1;
  if (axis < 0) fail(Code::bad_shape, "its mask is a scalar");
  // A mask that is too short hides the keys beyond it.
  const Dim missing = problem.keys.dim(2) - mask.dim(axis);
  if (mask.dtype() == DType::boolean) return problem.mask(pad_axis(mask, axis, 0, missing));
  problem.add_bias(pad_axis(to_float(mask), axis, 0, missing, scalar_like(to_float(mask), -kInfinity)));
}

void apply_position_masks(Call& call, AttentionProblem& problem, const Dim& past) {
  Graph& graph = call.graph();
  Value offset = size_as(graph, past, DType::i32);
  if (call.has_input(6)) {
    const Value length =
        align_at(cast(checked_length(call.input_of_rank(6, 1), problem.keys.dim(2)), DType::i32), 0, 4);
    problem.mask(less(problem.key_position(), length));
    offset = length - size_as(graph, problem.queries.dim(2), DType::i32);
  }
  const Value position = problem.query_position() + offset;
  const auto reach = [&](std::string_view name) {
    return static_cast<double>(std::min<std::int64_t>(call.integer(name, -1), 1 << 30));
  };
  if (call.flag("is_causal")) problem.mask(less_equal(problem.key_position(), position));
  if (const double left = reach("left_window_size"); left >= 0)
    problem.mask(less_equal(position - left, problem.key_position()));
  if (const double right = reach("right_window_size"); right >= 0)
    problem.mask(less_equal(problem.key_position(), position + right));
}

Results lower_attention(Call& call) {
  const bool is_packed = call.input(0).rank() == 3;
  const auto by_heads = [&](int input, std::string_view heads) {
    if (is_packed) return split_heads(call.input(input), call.integer(heads));
    const Value x = call.input_of_rank(input, 4);
    return call.has(heads) ? expect_size(x, 1, call.integer(heads), "the axis of heads") : x;
  };
  AttentionProblem problem = {by_heads(0, "q_num_heads"), by_heads(1, "kv_num_heads"),
                              by_heads(2, "kv_num_heads")};
  const Dim past = call.has_input(4) ? call.input_of_rank(4, 4).dim(2) : 0;
  if (call.has_input(4)) {
    problem.keys = concat({call.input(4), problem.keys}, 2);
    problem.values = concat({call.input(5), problem.values}, 2);
  }
  problem.scale = attention_scale(call, problem.queries);
  problem.softcap = call.real("softcap", 0);
  call.ignore("softmax_precision");  // It is never below f32.
  if (call.has_input(3)) apply_mask_input(problem, call.input(3));
  apply_position_masks(call, problem, past);

  const Value y = problem.attend();
  Values results = {is_packed ? join_heads(y) : y, problem.keys, problem.values};
  const std::int64_t stage = call.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) fail(Code::bad_model, "'qk_matmul_output_mode' is {}", stage);
  constexpr std::array kStages = {&AttentionProblem::scores, &AttentionProblem::capped_scores,
                                  &AttentionProblem::biased_scores, &AttentionProblem::probabilities};
  if (call.wants_output(3)) results.push_back(cast((problem.*kStages[stage])(), y.dtype()));
  return results;
}

Results lower_flex_attention(Call& call) {
  AttentionProblem problem = {call.input_of_rank(0, 4), call.input_of_rank(1, 4), call.input_of_rank(2, 4)};
  problem.scale = attention_scale(call, problem.queries);
  const DType precision = call.dtype("softmax_precision", arithmetic_type(problem.queries.dtype()));
  if (!call.has("score_mod") && !call.has("prob_mod")) return problem.attend();
  const auto modified = [&](std::string_view name, Value x) {
    if (!call.has(name)) return x;
    const Items results = call.scope().nested().run(call.subgraph(name), {x});
    if (results.size() != 1 || !results[0].tensor) fail(Code::bad_model, "'{}' must give one tensor", name);
    return broadcast_to(results[0].tensor, x.shape());
  };
  const Value scores = modified("score_mod", cast(problem.scores(), precision));
  return problem.weighted_values(modified("prob_mod", softmax(scores, 3)));
}

Results lower_rotary_embedding(Call& call) {
  const bool is_packed = call.input(0).rank() == 3;
  const std::int64_t heads = call.integer("num_heads", 0);
  const Value x = is_packed ? split_heads(call.input(0), heads) : call.input_of_rank(0, 4);
  const std::int64_t rotated = call.integer("rotary_embedding_dim", 0);
  const auto table = [&](int input) {
    const Value rows = call.has_input(3) ? look_up(call.input_of_rank(input, 2), call.input_of_rank(3, 2))
                                         : call.input_of_rank(input, 3);
    return unsqueeze(expect_size(rows, 2, floor_div(rotated > 0 ? rotated : x.dim(3), 2), "a row of angles"),
                     1);
  };
  const Value y = rotate(x, table(1), table(2), call.flag("interleaved"));
  return is_packed ? join_heads(y) : y;
}

// The state is [batch, heads, key depth, value depth], and is updated once for each token.
Results lower_linear_attention(Call& call) {
  const DType dtype = call.input(0).dtype();
  const std::int64_t key_heads = call.integer("kv_num_heads");
  const std::int64_t heads = call.integer("v_num_heads", 0) > 0 ? call.integer("v_num_heads") : key_heads;
  const std::int64_t query_heads = call.integer("q_num_heads");
  const std::int64_t output_heads = std::max(heads, query_heads);
  const Dim length = call.input_of_rank(1, 3).dim(1);
  const auto by_heads = [&](int input, const Dim& count) {
    const Value tokens = expect_size(call.input_of_rank(input, 3), 1, length, "the axis of tokens");
    return cast(split_heads(tokens, count), DType::f32);
  };
  const Value queries = for_each_query_head(by_heads(0, query_heads), output_heads);
  const Value keys = for_each_query_head(by_heads(1, key_heads), heads);
  const Value values = by_heads(2, heads);
  const std::string_view rule = call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  call.ignore("chunk_size");
  const Dims state_shape = {keys.dim(0), heads, keys.dim(3), values.dim(3)};
  const Value past = call.has_input(3) ? call.input(3) : scalar(call.graph(), dtype, 0);

  LoopBuilder loop(call.graph(), keys.dim(2));
  Value state = loop.carry(broadcast_to(cast(past, DType::f32), state_shape));
  const auto row = [&](Value all) { return slice(loop.capture(all), 2, loop.iteration(), 1); };
  const auto column = [&](Value all) { return transpose(row(all), {0, 1, 3, 2}); };
  const auto read = [&](Value with, Value memory) {
    return reduce(ScalarOp::reduce_sum, with * memory, {2});
  };
  if (rule.starts_with("gated")) state = state * unary(ScalarOp::exp, column(by_heads(4, heads)));
  Value update = row(values);
  if (rule.ends_with("delta"))
    update = row(by_heads(5, call.input_of_rank(5, 3).dim(2))) * (update - read(column(keys), state));
  state = state + column(keys) * update;
  Values stacked = {squeeze(read(column(queries), for_each_query_head(state, output_heads)), 2)};
  if (call.wants_output(2)) stacked.push_back(state);

  const Values last = loop.finish({state}, stacked);
  const Value y = merge_axes(move_axis(last[1], 0, 1), 2, 4) * attention_scale(call, keys);
  Values results = {cast(y, dtype), cast(last[0], past.dtype())};
  if (call.wants_output(2)) results.push_back(cast(move_axis(last[2], 0, 1), past.dtype()));
  return results;
}

}  // namespace

Operators attention_operators() {
  return {
      {"Attention", lower_attention},
      {"LinearAttention", lower_linear_attention, "A loop over the tokens."},
      {"RotaryEmbedding", lower_rotary_embedding},
      {"ai.onnx.preview.FlexAttention", lower_flex_attention},
  };
}

}  // namespace ingot::onnx
