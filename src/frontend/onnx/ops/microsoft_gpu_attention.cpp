// The attention operators that ONNX Runtime has only for GPUs.
#include "frontend/onnx/ops/attention.h"
#include "frontend/onnx/ops/packed_rows.h"
#include "ir/ops/in_place.h"

namespace ingot::onnx {
namespace {

Results lower_masked_self_attention(Call& call) {
  const Value past = expect_size(call.input_of_rank(4, 5), 0, 2, "the first axis of the past");
  if (call.flag("do_rotary")) fail(Code::unsupported, "its attribute 'do_rotary' is supported only as 0");
  call.ignore("past_present_share_buffer");
  const Values results = call.apply("com.microsoft.DecoderMaskedMultiHeadAttention",
                                    {matmul(call.input_of_rank(0, 3), call.input_of_rank(1, 2)),
                                     {},
                                     {},
                                     call.optional_input(3),
                                     call.optional_input(5),
                                     pick(past, 0, 0),
                                     pick(past, 0, 1),
                                     call.input(6),
                                     call.optional_input(7),
                                     call.optional_input(8),
                                     call.input(2)},
                                    {{"num_heads", call.integer("num_heads")},
                                     {"scale", call.real("scale", 0)},
                                     {"mask_filter_value", call.real("mask_filter_value", -10000)}},
                                    3);
  return {results[0], stack({results[1], results[2]}, 0)};
}

// A token sees those within its window, and the global ones. A global token sees all, through weights of its
// own.
Results lower_longformer_attention(Call& call) {
  const Value x = call.input_of_rank(0, 3);
  const Dim& hidden = x.dim(2);
  // Stacked weights have the biases of the global keys and values after the local ones.
  const bool is_stacked = call.input_of_min_rank(1, 2).rank() == 3;
  const Value given = expect_size(call.input_of_rank(2, 1), 0, hidden * (is_stacked ? 5 : 3), "its bias");
  const Value global_bias =
      is_stacked ? concat({call.input_of_rank(5, 1), slice(given, 0, hidden * 3, hidden * 2)}, 0)
                 : call.input_of_rank(5, 1);
  const Value mask = call.input_of_rank(3, 2);
  const auto by_key = [&](Value flags) { return split_axis(flags, 1, {1, 1, flags.dim(1)}); };
  const auto problem_of = [&](Value weights, Value bias) {
    const Value joint = is_stacked ? merge_axes(transpose(weights, {1, 0, 2}), 1, 3) : weights;
    const Values parts = split(matmul(x, joint) + bias, 2, Dims(3, hidden));
    const std::int64_t heads = call.integer("num_heads");
    AttentionProblem problem = {split_heads(parts[0], heads), split_heads(parts[1], heads),
                                split_heads(parts[2], heads)};
    problem.scale = attention_scale(call, problem.queries);
    problem.add_bias(by_key(mask));
    return problem;
  };
  const Value is_global = greater(call.input_of_rank(6, 2), 0);
  AttentionProblem local = problem_of(call.input(1), slice(given, 0, 0, hidden * 3));
  const Value distance = unary(ScalarOp::abs, local.query_position() - local.key_position());
  local.mask(less_equal(distance, static_cast<double>(call.integer("window"))) | by_key(is_global));
  const Value global = problem_of(call.input_of_rank(4, is_stacked ? 3 : 2), global_bias).attend();
  const Value y = select(unsqueeze(is_global, 2), join_heads(global), join_heads(local.attend()));
  return where(unsqueeze(less(mask, 0), 2), 0, y);
}

// [blocks, block size, heads, depth], with each row of `fresh` written at its slot, unless that is negative.
Value written_to_pages(Value cache, Value fresh, Value slots) {
  const Dim count = cache.dim(0) * cache.dim(1);
  const Value rows = reshape(cache, {count, cache.dim(2) * cache.dim(3)});
  const Value targets = cast(checked(slots, -1, count, "slot {} is outside a cache of {}"), DType::i64);
  return reshape(scatter_rows(rows, targets, merge_axes(fresh, 1, 3)), cache.shape());
}

// The tokens of all rows come packed. Each row's pages are gathered, and its queries padded to the longest.
Results lower_paged_attention(Call& call) {
  constexpr int kSlots = 10, kSinks = 11, kNorms = 12, kBounds = 16;
  Graph& graph = call.graph();
  call.choice("kv_cache_layout", {"SEPARATE"});
  for (const char* name : {"k_quant_type", "v_quant_type"}) call.choice(name, {"NONE"});
  call.ignore_input(kBounds);
  const std::int64_t heads = call.integer("num_heads");
  const std::int64_t key_heads = call.integer("kv_num_heads");
  // Each token is a batch of its own, until its key is stored.
  const auto by_head = [&](int input, const Dim& count) {
    return split_heads(unsqueeze(call.input_of_rank(input, 2), 1), count);
  };
  Values parts = call.has_input(1)
                     ? Values{by_head(0, heads), by_head(1, key_heads), by_head(2, key_heads)}
                     : split(by_head(0, heads + 2 * key_heads), 1, {heads, key_heads, key_heads});

  const Value table = cast(call.input_of_rank(7, 2), DType::i32);
  const Dim& batch = table.dim(0);
  const Value past = cast(expect_size(call.input_of_rank(6, 1), 0, batch, "the past lengths"), DType::i32);
  const PackedRows rows(expect_size(call.input_of_rank(5, 1), 0, batch + 1, "the cumulative lengths"),
                        parts[0].dim(0));
  const Value position = take(past, 0, rows.row) + rows.position;
  const bool interleaved = call.flag("rotary_interleaved");
  const double epsilon = call.real("qk_norm_epsilon", 1e-6);
  for (const int i : {0, 1}) {
    if (call.has_input(kNorms + i))
      parts[i] = call.apply("RMSNormalization", {parts[i], call.input_of_rank(kNorms + i, 1)},
                            {{"epsilon", epsilon}});
    call.ignore_input(8 + i);
    if (!call.flag("do_rotary")) continue;
    const auto angles = [&](int input) {
      return look_up(call.input_of_rank(input, 2), align_at(position, 0, 3));
    };
    parts[i] = rotate(parts[i], angles(8), angles(9), interleaved);
  }

  const Dim page_size = call.input_of_rank(3, 4).dim(1);
  const Value page = size_as(graph, page_size, DType::i32);
  const Value own_page =
      gather(table, {rows.row, checked_id(position / page, table.dim(1))}, position.shape());
  const Value slots = call.has_input(kSlots)
                          ? call.input_of_rank(kSlots, 1)
                          : where(less(own_page, 0), -1, own_page * page + modulo(position, page));
  const Value keys = written_to_pages(call.input(3), squeeze(parts[1], 2), slots);
  const Value values = written_to_pages(call.input_of_rank(4, 4), squeeze(parts[2], 2), slots);

  const Value counts = rows.lengths();
  const Dim longest = read_dims(reduce(ScalarOp::reduce_max, cast(counts, DType::i64), {0}), true).front();
  const auto of_each_row = [&](Value cache) {
    return transpose(merge_axes(take(cache, 0, table), 1, 3), {0, 2, 1, 3});
  };
  AttentionProblem problem = {transpose(rows.padded(squeeze(parts[0], 2), longest), {0, 2, 1, 3}),
                              of_each_row(keys), of_each_row(values)};
  problem.scale = attention_scale(call, problem.queries);
  problem.softcap = call.real("softcap", 0);
  if (call.has_input(kSinks)) problem.sinks = call.input_of_rank(kSinks, 1);
  const Value query = problem.query_position() + align_at(past, 0, 4);
  const Value is_mapped = greater_equal(repeat_each(table, 1, page_size), 0);
  Value is_visible = split_axis(is_mapped, 1, {1, 1, is_mapped.dim(1)}) &
                     less(problem.key_position(), align_at(past + counts, 0, 4));
  if (call.flag("is_causal", true)) is_visible = is_visible & less_equal(problem.key_position(), query);
  if (const std::int64_t window = call.integer("local_window_size", -1); window > 0 && window < INT32_MAX)
    is_visible = is_visible & less(query - static_cast<double>(window), problem.key_position());
  // A page holds anything beyond its row's length, and zero times that may be NaN.
  const Value is_written =
      less(coordinate(graph, problem.values.shape(), 2, DType::i32), align_at(past + counts, 0, 4));
  problem.values = where(is_written, problem.values, 0);
  problem.mask(is_visible);
  return {rows.packed(join_heads(problem.attend())), keys, values};
}

}  // namespace

Operators microsoft_gpu_attention_operators() {
  return {
      {"com.microsoft.DecoderMaskedSelfAttention", lower_masked_self_attention,
       "No rotary embedding. The cache is laid out as on ONNX Runtime's CPU."},
      {"com.microsoft.LongformerAttention", lower_longformer_attention,
       "Its time is that of full attention."},
      {"com.microsoft.PagedAttention", lower_paged_attention,
       "Caches of floats, which it copies to its outputs. The caller feeds those back, or makes them a "
       "state."},
  };
}

}  // namespace ingot::onnx
