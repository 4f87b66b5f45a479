#include "frontend/onnx/ops/search/token_rules.h"

#include <cfloat>

#include "frontend/onnx/ops/idioms.h"
#include "ir/ops/in_place.h"

namespace ingot::onnx {
namespace {

// Not minus infinity, which a softmax of a row without any allowed token would turn into NaN.
constexpr double kBanned = -FLT_MAX;

Value is_one_of(Value token, std::initializer_list<std::int64_t> ids) {
  Value found = scalar(token.graph(), DType::boolean, 0);
  for (const std::int64_t id : ids) found = found | equal(token, static_cast<double>(id));
  return found;
}

// [rows, vocabulary]: whether a token is among those of its row that `counts`.
Value is_among(Value tokens, Value counts, const Dim& vocabulary) {
  Graph& graph = tokens.graph();
  const Dim& rows = tokens.dim(0);
  const Value places = unsqueeze(iota(graph, rows), 1) * dim_scalar(graph, vocabulary) +
                       checked_id(cast(tokens, DType::i64), vocabulary);
  const Value marks =
      reshape(broadcast_to(cast(counts, DType::i32), tokens.shape()), {product(tokens.shape()), 1});
  const Value sums = scatter_rows(full(graph, {rows * vocabulary, 1}, DType::i32, 0),
                                  merge_axes(places, 0, 2), marks, ScalarOp::add);
  return greater(reshape(sums, {rows, vocabulary}), 0);
}

// For each position: whether the `size` - 1 tokens before it are the last of its row.
Value would_repeat(Value tokens, std::int64_t size) {
  Graph& graph = tokens.graph();
  const Value place = coordinate(graph, tokens.shape(), 1, DType::i32);
  Value repeats = greater_equal(place, static_cast<double>(size - 1));
  for (std::int64_t back = 1; back < size; ++back) {
    const Value last =
        gather(tokens, {0, size_as(graph, tokens.dim(1) - back, DType::i32)}, {tokens.dim(0), 1});
    repeats = repeats & equal(gather(tokens, {0, place - static_cast<double>(back)}, tokens.shape()), last);
  }
  return repeats;
}

// Timestamps come in pairs, never go back, and win if they are together likelier than any word.
Value with_timestamp_rules(Value scores, Value tokens, const WhisperTokens& ids, std::int64_t end_token) {
  constexpr double kLatestFirstTime = 50;  // One second.
  Graph& graph = scores.graph();
  const auto first_time = static_cast<double>(ids.first_time);
  const Value token = coordinate(graph, scores.shape(), 1, DType::i32);
  const Value is_time = greater_equal(token, first_time);
  const Value was_time = greater_equal(tokens, first_time);
  const Value place = coordinate(graph, tokens.shape(), 1, DType::i32);
  const Value length = size_as(graph, tokens.dim(1), DType::i32);
  const auto from_end = [&](Value back) { return gather(tokens, {0, length - back}, {tokens.dim(0), 1}); };
  const Value one = scalar_like(length, 1);

  const Value has_begun = less(reduce(ScalarOp::reduce_min, where(was_time, place + 1, length), {1}), length);
  const Value ends_in_time = greater_equal(from_end(one), first_time);
  const Value is_pair_whole = ~has_begun | greater_equal(from_end(one + 1), first_time);
  const Value since_time = reduce(ScalarOp::reduce_min, where(was_time, length - place, length + 1), {1});
  const Value earliest = from_end(since_time) + where(ends_in_time & ~is_pair_whole, 0, one);
  const Value is_banned =
      is_one_of(token, {ids.no_timestamps, ids.start_of_lm}) |
      (has_begun & is_one_of(token, {ids.start, ids.translate, ids.transcribe})) |
      (ends_in_time & select(is_pair_whole, is_time, less(token, static_cast<double>(end_token)))) |
      (is_time & less(token, earliest)) | (~has_begun & greater(token, first_time + kLatestFirstTime));
  scores = where(is_banned, kBanned, scores);

  const Value times = where(is_time, scores, kBanned);
  const Value best_time = reduce(ScalarOp::reduce_max, times, {1});
  const Value any_time =
      best_time +
      unary(ScalarOp::log, reduce(ScalarOp::reduce_sum, unary(ScalarOp::exp, times - best_time), {1}));
  const Value best_word = reduce(ScalarOp::reduce_max, where(is_time, kBanned, scores), {1});
  return where(~is_time & greater(any_time, best_word), kBanned, scores);
}

}  // namespace

Value TokenRules::apply(const SearchStep& step, Value scores, Value tokens) const {
  Graph& graph = scores.graph();
  const Dim vocabulary = scores.dim(1);
  if (repetition_penalty) {
    const Value factor = step.capture(repetition_penalty);
    scores = select(is_among(tokens, scalar(graph, DType::boolean, 1), vocabulary),
                    select(less(scores, 0), scores * factor, scores / factor), scores);
  }
  if (banned_ngram > 0)
    scores = where(is_among(tokens, would_repeat(tokens, banned_ngram), vocabulary), kBanned, scores);
  if (allowed) scores = where(equal(step.capture(allowed), 0), kBanned, scores);
  if (allowed_first && step.length == prompt_length) scores = where(equal(allowed_first, 0), kBanned, scores);
  const Value is_end = is_one_of(coordinate(graph, scores.shape(), 1), {end_token});
  scores =
      where(is_end & size_as(graph, is_less(step.length, least_length), DType::boolean), kBanned, scores);
  if (temperature) scores = maximum(scores / step.capture(temperature), kBanned);
  if (penalties) scores = scores - step.capture(penalties);
  if (!wants_timestamps) return scores;
  return select(step.capture(wants_timestamps), with_timestamp_rules(scores, tokens, whisper, end_token),
                scores);
}

}  // namespace ingot::onnx
