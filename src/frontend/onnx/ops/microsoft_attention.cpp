// The attention operators that ONNX Runtime's optimiser and model builder write.
#include "frontend/onnx/ops/attention.h"
#include "frontend/onnx/ops/bits.h"
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/scope.h"
#include "ir/ops/in_place.h"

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
Value attend_with_masks(Call& call, AttentionProblem& problem, const Dim& past, int mask_input,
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

// A KV cache either grows with each step, or is a buffer of which the first `used` positions count.
struct Past {
  Value keys;
  Value values;
  Value used;     // Null if it grows.
  Value origins;  // [batch, beams, positions], or null: the beam in whose row each position lies.
};

// Each row of the batch as its beam sees it. The positions from `past` on are its own.
Value along_beams(Value cache, Value origins, const Dim& past) {
  Graph& graph = cache.graph();
  const Dim& beams = origins.dim(1);
  const Value rows = expect_size(merge_axes(origins, 0, 2), 0, cache.dim(0), "the rows of beams");
  graph.require(is_at_most(past, rows.dim(1)), "its beams have {} positions, and its past {}",
                {rows.dim(1), past});
  const Value beam = checked_id(slice(rows, 1, 0, past), beams);
  const Value first =
      repeat_each(iota(graph, origins.dim(0), beam.dtype()), 0, beams) * size_as(graph, beams, beam.dtype());
  const Value row = reshape(unsqueeze(first, 1) + beam, {cache.dim(0), 1, past, 1});
  const Dims shape = {cache.dim(0), cache.dim(1), past, cache.dim(3)};
  return concat(
      {gather(slice(cache, 2, 0, past), {row, 1, 2, 3}, shape), slice(cache, 2, past, cache.dim(2) - past)},
      2);
}

// Puts the past before the problem's keys and values, and makes `past` the present. Gives its length before.
Dim prepend(Past& past, AttentionProblem& problem) {
  Graph& graph = past.keys.graph();
  const Dim length = past.used ? sizes_in(as_scalar(past.used)).front() : past.keys.dim(2);
  const Dim total = length + problem.keys.dim(2);
  for (const auto& [cache, fresh] : {std::pair{&past.keys, &problem.keys}, {&past.values, &problem.values}}) {
    if (past.used) {
      graph.require(is_at_most(total, cache->dim(2)), "its cache of {} positions has no room for {}",
                    {cache->dim(2), total});
      *cache = update_slice(*cache, *fresh, 2, size_as(graph, length, DType::i64));
    } else {
      *cache = concat({*cache, *fresh}, 2);
      graph.require(is_equal(cache->dim(2), total), "it has {} keys, but {} values", {total, cache->dim(2)});
    }
    *fresh = slice(*cache, 2, 0, total);
    if (past.origins) *fresh = along_beams(*fresh, past.origins, length);
  }
  return length;
}

// Queries, keys and values from one product.
AttentionProblem projected_operands(Call& call, Value x) {
  Value projected = matmul(x, call.input_of_rank(1, 2));
  if (call.has_input(2)) projected = projected + call.input_of_rank(2, 1);
  const Dims widths = call.has("qkv_hidden_sizes") ? to_dims(call.integers("qkv_hidden_sizes"))
                                                   : Dims(3, floor_div(projected.dim(2), 3));
  if (widths.size() != 3) fail(Code::bad_model, "'qkv_hidden_sizes' must have three values");
  const Values parts = split(projected, 2, widths);
  const std::int64_t heads = call.integer("num_heads");
  return {split_heads(parts[0], heads), split_heads(parts[1], heads), split_heads(parts[2], heads)};
}

Results lower_fused_attention(Call& call) {
  refuse_flag(call, "do_rotary");
  call.ignore("rotary_embedding_dim");
  AttentionProblem problem = projected_operands(call, call.input_of_rank(0, 3));
  Past cache = {problem.keys, problem.values};
  Dim past;
  const bool is_buffer = call.flag("past_present_share_buffer");
  if (call.has_input(4)) {
    const Value both = expect_size(call.input_of_rank(4, 5), 0, 2, "the first axis of the past");
    cache = {pick(both, 0, 0), pick(both, 0, 1), is_buffer ? call.input(6) : Value()};
    past = prepend(cache, problem);
  }
  const Value y = attend_with_masks(call, problem, past, 3, 5);
  if (!call.wants_output(1)) return y;
  return {y, stack({cache.keys, cache.values}, 0)};
}

// Queries, keys and values come apart, packed as [batch, positions, heads, 3 or 2, depth], or by heads
// already.
AttentionProblem multi_head_operands(Call& call, const Values& given, int bias_input) {
  const std::int64_t heads = call.integer("num_heads");
  Values operands;
  std::vector<bool> takes_bias;
  for (int input = 0; input < 3 && operands.size() < 3; ++input) {
    const Value x = given[input];
    if (!x || x.rank() < 3) fail(Code::bad_model, "its input {} is missing, or has too few axes", input);
    if (x.rank() == 5) {
      const Value packed = expect_size(x, 3, 3 - input, "the packed axis");
      for (int i = 0; i < 3 - input; ++i) operands.push_back(transpose(pick(packed, 3, i), {0, 2, 1, 3}));
    } else {
      operands.push_back(x.rank() == 4 ? x : split_heads(x, heads));
    }
    takes_bias.resize(operands.size(), x.rank() != 4);
  }
  if (!call.has_input(bias_input)) return {operands[0], operands[1], operands[2]};
  Dims widths;
  for (const Value x : operands) widths.push_back(x.dim(1) * x.dim(3));
  const Values biases = split(call.input_of_rank(bias_input, 1), 0, widths);
  for (int i = 0; i < 3; ++i) {
    if (takes_bias[i])
      operands[i] = operands[i] + reshape(biases[i], {operands[i].dim(1), 1, operands[i].dim(3)});
  }
  return {operands[0], operands[1], operands[2]};
}

// MultiHeadAttention and its form for decoding differ in the order of their inputs.
struct MultiHeadInputs {
  int bias, mask, score_bias, past_keys, past_length, beam_origins;
};

Results multi_head_attention(Call& call, const Values& operands, const MultiHeadInputs& at) {
  AttentionProblem problem = multi_head_operands(call, operands, at.bias);
  Past cache = {problem.keys, problem.values};
  Dim past;
  // Cross attention is given these too, and has no past.
  for (const int input : {at.past_length, at.beam_origins}) call.ignore_input(input);
  if (call.has_input(at.past_keys)) {
    cache = {call.input_of_rank(at.past_keys, 4), call.input_of_rank(at.past_keys + 1, 4),
             call.optional_input(at.past_length),
             call.has_input(at.beam_origins) ? call.input_of_rank(at.beam_origins, 3) : Value()};
    past = prepend(cache, problem);
  }
  const Value y = attend_with_masks(call, problem, past, at.mask, at.score_bias);
  if (!call.wants_output(3)) return {y, cache.keys, cache.values};
  return {y, cache.keys, cache.values, cast(problem.biased_scores(), y.dtype())};
}

Values first_three_inputs(Call& call) {
  return {call.input(0), call.optional_input(1), call.optional_input(2)};
}

Results lower_multi_head_attention(Call& call) {
  return multi_head_attention(
      call, first_three_inputs(call),
      {.bias = 3, .mask = 4, .score_bias = 5, .past_keys = 6, .past_length = 8, .beam_origins = 9});
}

Results lower_decoder_attention(Call& call) {
  for (const char* implied : {"past_present_share_buffer", "output_qk"}) call.ignore(implied);
  call.ignore_input(8);  // The number of beams, which their origins tell too.
  Values operands = first_three_inputs(call);
  if (!operands[1]) operands = split(call.input_of_rank(0, 3), 2, Dims(3, floor_div(operands[0].dim(2), 3)));
  return multi_head_attention(
      call, operands,
      {.bias = 10, .mask = 3, .score_bias = 4, .past_keys = 5, .past_length = 7, .beam_origins = 9});
}

// ---- Tokens without their padding. `offsets` is [batch, positions], and begins with each token's place in
// that.

Value places_of_tokens(Value offsets, const Dim& tokens) {
  const Value all = merge_axes(offsets, 0, 2);
  all.graph().require(is_at_most(tokens, all.dim(0)), "it has {} tokens, and {} offsets",
                      {tokens, all.dim(0)});
  return cast(checked_id(slice(all, 0, 0, tokens), all.dim(0)), DType::i64);
}

Value with_padding(Value tokens, Value offsets) {
  const Value rows = merge_axes(tokens, 1, tokens.rank());
  const Value zeros = full(tokens.graph(), {product(offsets.shape()), rows.dim(1)}, rows.dtype(), 0);
  return reshape(scatter_rows(zeros, places_of_tokens(offsets, rows.dim(0)), rows),
                 joined(offsets.shape(), sizes_of(tokens, 1, tokens.rank())));
}

Results lower_remove_padding(Call& call) {
  Graph& graph = call.graph();
  const Value x = call.input_of_rank(0, 3);
  const Value counts =
      checked_length(expect_size(call.input_of_rank(1, 1), 0, x.dim(0), "the counts"), x.dim(1));
  const Value is_token = merge_axes(less(iota(graph, x.dim(1), counts.dtype()), unsqueeze(counts, 1)), 0, 2);
  const Value tokens = true_positions(is_token);
  const Value place = iota(graph, is_token.dim(0));
  const Value seen = scan(ScalarOp::add, cast(is_token, DType::i64), 0);
  const Value order = select(is_token, seen - 1, size_as(graph, tokens.dim(0), DType::i64) + place - seen);
  const Value column = unsqueeze(cast(place, DType::i32), 1);
  return {take(merge_axes(x, 0, 2), 0, tokens),
          reshape(scatter_rows(column, order, column), sizes_of(x, 0, 2)),
          pad_axis(scan(ScalarOp::add, counts, 0), 0, 1, 0), reduce(ScalarOp::reduce_max, counts, {0})};
}

Results lower_restore_padding(Call& call) {
  return with_padding(call.input_of_rank(0, 2), call.input_of_rank(1, 2));
}

// The offsets are followed by the rows' cumulative lengths, and a bias.
Value attend_and_pack(Call& call, AttentionProblem problem, int offsets_input) {
  const Value offsets = call.input(offsets_input);
  const Dim& batch = offsets.dim(0);
  const Value ends =
      cast(expect_size(call.input_of_rank(offsets_input + 1, 1), 0, batch + 1, "the cumulative lengths"),
           DType::i32);
  call.ignore("mask_filter_value");
  problem.scale = attention_scale(call, problem.queries);
  problem.mask(
      less(problem.key_position(), align_at(slice(ends, 0, 1, batch) - slice(ends, 0, 0, batch), 0, 4)));
  if (call.has_input(offsets_input + 2)) problem.add_bias(call.input(offsets_input + 2));
  return take(merge_axes(join_heads(problem.attend()), 0, 2), 0,
              places_of_tokens(offsets, call.input(0).dim(0)));
}

Results lower_packed_attention(Call& call) {
  return attend_and_pack(
      call, projected_operands(call, with_padding(call.input_of_rank(0, 2), call.input_of_rank(3, 2))), 3);
}

Results lower_packed_multi_head_attention(Call& call) {
  Values operands(3);
  for (int i = 0; i < 3; ++i) {
    if (call.has_input(i)) operands[i] = with_padding(call.input_of_min_rank(i, 2), call.input_of_rank(4, 2));
  }
  return attend_and_pack(call, multi_head_operands(call, operands, 3), 4);
}

// ---- Rotary embedding and grouped queries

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
  if (!cache) cache = full(fresh.graph(), {fresh.dim(0), fresh.dim(1), 0, fresh.dim(3)}, fresh.dtype(), 0);
  if (cache.dtype() != fresh.dtype())
    fail(Code::bad_type, "its cache is {}, but what it appends is {}", cache.dtype(), fresh.dtype());
  for (const int axis : {0, 1, 3})
    cache = expect_size(cache, axis, fresh.dim(axis), fmt::format("axis {} of the cache", axis));
  return fresh.graph().emit(Append(length), {cache, fresh, reshape(cast(start, DType::i64), {fresh.dim(0)})});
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

// How GroupQueryAttention stores its keys or its values: as they are, or scaled to 8 or 4 bits.
class CacheFormat {
 public:
  CacheFormat(Call& call, std::string_view attribute, int past_input, int scale_input) : call_(call) {
    bits_ = call.integer("kv_cache_bit_width", 8);
    if (call.choice(attribute, {"NONE", "PER_TENSOR", "PER_CHANNEL"}) == "NONE") return;
    if (bits_ != 8 && bits_ != 4) fail(Code::bad_model, "a cache cannot have {} bits", bits_);
    stored_ = call.input_of_rank(past_input, 4).dtype();
    scale_ = cast(call.input(scale_input), DType::f32);
    const Dim heads = call.input(past_input).dim(1);
    const Dim count = product(scale_.shape());
    scale_ = reshape(scale_, count == 1 ? Dims{} : Dims{heads, 1, floor_div(count, heads)});
  }

  Value encode(Value x) const {
    if (!scale_) return x;
    const Value scaled = cast(x, DType::f32) / scale_;
    if (is_float(stored_)) return call_.apply("Cast", {scaled}, {{"to", static_cast<int>(stored_)}});
    const double half = 1 << (bits_ - 1);
    const Value whole = clamp(call_.apply("Round", {scaled}), -half, half - 1);
    if (bits_ == 8) return cast(whole, stored_);
    // Two to a byte, the first in the low half, each with 8 added.
    const Value pairs = split_axis(whole + half, 3, {floor_div(x.dim(3), 2), 2});
    return cast(pick(pairs, 4, 0) + pick(pairs, 4, 1) * 16, stored_);
  }

  Value decode(Value stored, DType dtype) const {
    if (!scale_) return stored;
    const Value whole = bits_ == 8 ? cast(stored, DType::f32)
                                   : cast(unpack_fields(stored, 4, stored.dim(3) * 2), DType::f32) - 8;
    return cast(whole * scale_, dtype);
  }

 private:
  Call& call_;
  std::int64_t bits_ = 8;
  DType stored_ = DType::f32;
  Value scale_;
};

// The position in the first row of a sliding cache, after `length` tokens. When it is full, it drops all that
// lies before the window.
Value first_resident(Value length, const Dim& capacity, std::int64_t window) {
  Graph& graph = length.graph();
  const Value dropped = size_as(graph, capacity - window + 1, DType::i32);
  return (maximum(length - size_as(graph, capacity, DType::i32), 0) + dropped - 1) / dropped * dropped;
}

void normalize_heads(Call& call, AttentionProblem& problem) {
  const double shared = call.real("qk_norm_epsilon", 1e-6);
  const auto normalize = [&](Value& x, int input, std::string_view attribute) {
    const double epsilon = call.real(attribute, shared);
    if (call.has_input(input))
      x = call.apply("RMSNormalization", {x, call.input_of_rank(input, 1)}, {{"epsilon", epsilon}});
  };
  normalize(problem.queries, 14, "q_norm_epsilon");
  normalize(problem.keys, 15, "k_norm_epsilon");
}

Results lower_group_query_attention(Call& call) {
  Graph& graph = call.graph();
  refuse_flag(call, "qk_output");
  AttentionProblem problem = grouped_operands(call);
  normalize_heads(call, problem);
  const Dim count = problem.queries.dim(2);
  const Dim total = sizes_in(as_scalar(call.input(6))).front();
  const bool slides = call.flag("sliding_window_cache");
  const std::int64_t window = call.integer("local_window_size", -1);
  const Dim held = slides || call.has_input(3) ? call.input_of_rank(3, 4).dim(2) : 0;
  const Dim capacity = max(total, held);
  const auto by_row = [&](Value x) { return reshape(x, {problem.queries.dim(0), 1, 1, 1}); };
  const Value length = by_row(checked_id(cast(call.input(5), DType::i32), capacity)) + 1;
  // The rows of a first prompt are padded at the end, so they all begin at 0.
  const Value is_first = size_as(graph, is_equal(total, count), DType::boolean);
  const Value start =
      call.has_input(16)
          ? maximum(length - by_row(checked_length(cast(call.input(16), DType::i32), count)), 0)
          : where(is_first, 0, maximum(length - size_as(graph, count, DType::i32), 0));

  for (const int input : {7, 8, 9}) call.ignore_input(input);
  const bool interleaved = call.flag("rotary_interleaved");
  if (call.flag("do_rotary")) {
    const Value ids = call.has_input(9) ? position_ids(call.input(9), count)
                                        : merge_axes(start, 1, 4) + iota(graph, count, DType::i32);
    for (Value* x : {&problem.queries, &problem.keys}) {
      *x = rotate_at(*x, ids, call.input_of_rank(7, 2), call.input_of_rank(8, 2), interleaved);
    }
  }

  if (slides) {
    if (window <= 0) fail(Code::bad_model, "a sliding cache needs a 'local_window_size'");
    graph.require(is_at_most(window, held), "its cache of {} positions is smaller than its window", {held});
  }
  const Value first = slides ? first_resident(start, held, window) : Value();
  const auto append = [&](Value& fresh, int input, const CacheFormat& format) {
    const Value past = call.has_input(input) ? call.input_of_rank(input, 4) : Value();
    const Dim length_before = past ? past.dim(2) : 0;
    graph.require(is_equal(length_before, held), "it has {} past keys, but {} past values",
                  {held, length_before});
    const Value all = append_to_cache(past, format.encode(fresh), slides ? start - first : start,
                                      slides ? held + count : capacity);
    fresh = format.decode(slides ? all : slice(all, 2, 0, total), fresh.dtype());
    if (!slides) return all;
    const Dims shape = {all.dim(0), all.dim(1), held, all.dim(3)};
    const Value row = coordinate(graph, shape, 2, DType::i32) + first_resident(length, held, window) - first;
    return gather(all, {0, 1, row, 3}, shape);
  };
  const Value keys = append(problem.keys, 3, CacheFormat(call, "k_quant_type", 3, 12));
  const Value values = append(problem.values, 4, CacheFormat(call, "v_quant_type", 4, 13));

  problem.scale = attention_scale(call, problem.queries);
  problem.softcap = call.real("softcap", 0);
  const Value position = problem.query_position() + start;
  const Value key = slides ? problem.key_position() + first : problem.key_position();
  Value is_visible = less(key, length);
  if (call.flag("causal", true)) is_visible = is_visible & less_equal(key, position);
  if (window > 0 && window < INT32_MAX)
    is_visible = is_visible & less(position - static_cast<double>(window), key);
  problem.mask(is_visible);
  if (call.has_input(10) && slides) {
    const Value bias = call.input_of_rank(10, 4);
    const Dims shape = {problem.queries.dim(0), bias.dim(1), bias.dim(2), held + count};
    const Value rows = broadcast_to(bias, {shape[0], shape[1], shape[2], bias.dim(3)});
    problem.add_bias(gather(rows, {0, 1, 2, key}, shape));
  } else if (call.has_input(10)) {
    problem.add_bias(call.input(10));
  }
  if (call.integer("smooth_softmax", 0) == 1) problem.sinks = full(graph, {1}, DType::f32, 0);
  if (call.has_input(11)) problem.sinks = call.input_of_rank(11, 1);
  return {join_heads(problem.attend()), keys, values};
}

}  // namespace

Operators microsoft_attention_operators() {
  return {
      {"com.microsoft.Attention", lower_fused_attention, "No rotary embedding."},
      {"com.microsoft.DecoderMaskedMultiHeadAttention", lower_decoder_attention,
       "The cache is laid out as on ONNX Runtime's CPU."},
      {"com.microsoft.GroupQueryAttention", lower_group_query_attention, "No output of its scores."},
      {"com.microsoft.MultiHeadAttention", lower_multi_head_attention},
      {"com.microsoft.PackedAttention", lower_packed_attention, "It restores the padding while it attends."},
      {"com.microsoft.PackedMultiHeadAttention", lower_packed_multi_head_attention,
       "It restores the padding while it attends."},
      {"com.microsoft.RemovePadding", lower_remove_padding},
      {"com.microsoft.RestorePadding", lower_restore_padding},
      {"com.microsoft.RotaryEmbedding", lower_microsoft_rotary_embedding},
  };
}

}  // namespace ingot::onnx
