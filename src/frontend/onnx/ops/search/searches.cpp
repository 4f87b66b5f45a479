// ONNX Runtime's operators that generate text. Each becomes a loop round its decoder.
#include <functional>

#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/search/token_rules.h"
#include "ir/nested.h"

namespace ingot::onnx {
namespace {

// What a search carries from one token to the next.
struct Progress {
  Value is_done;    // [batch, 1]
  Value sequences;  // i32 [batch * beams, capacity], filled with the pad token.
  Values own;       // Of the kind of search.
  Values pasts;
};

// Appends a token to each row, by the logits.
using Choice = std::function<void(const SearchStep&, Value logits, Progress&)>;

Value scalar_setting(Call& call, int index) {
  return call.has_input(index) ? cast(as_scalar(call.input(index)), DType::f32) : Value();
}

Value goes_on(const Progress& progress) {
  return equal(as_scalar(reduce(ScalarOp::reduce_min, cast(progress.is_done, DType::i32), {0})), 0);
}

Value appended(Value sequences, const Dim& length, Value tokens) {
  Graph& graph = sequences.graph();
  return select(equal(coordinate(graph, sequences.shape(), sequences.rank() - 1), dim_scalar(graph, length)),
                cast(tokens, DType::i32), sequences);
}

// What the operators share. Their inputs from the repetition penalty on come in one order.
class Search {
 public:
  Search(Call& call, int penalty_input, Dim beam_count, Value given_prompt = {})
      : capacity(call.dim(1)),
        beams(std::move(beam_count)),
        pad_token(static_cast<double>(call.integer("pad_token_id"))),
        decoder_(call, penalty_input + 3, given_prompt, capacity),
        call_(call) {
    constexpr std::int64_t kLongestNgram = 256;
    batch = decoder_.prompt().dim(0);
    rules = {.end_token = call.integer("eos_token_id"),
             .prompt_length = decoder_.prompt().dim(1),
             .least_length = call.has_input(2) ? call.dim(2) : 0,
             .repetition_penalty = scalar_setting(call, penalty_input),
             .banned_ngram = call.integer("no_repeat_ngram_size", 0),
             .allowed = call.optional_input(penalty_input + 1)};
    if (call.has_input(penalty_input + 2))
      rules.allowed_first = repeat_each(call.input_of_rank(penalty_input + 2, 2), 0, beams);
    if (rules.banned_ngram > kLongestNgram)
      fail(Code::unsupported, "an n-gram has at most {} tokens", kLongestNgram);
    call.graph().require(is_less(rules.prompt_length, capacity),
                         "its max_length is {}, but must be more than the prompt's {} tokens",
                         {capacity, rules.prompt_length});
  }

  Value adjusted(const SearchStep& step, Value scores, const Progress& progress) const {
    return rules.apply(step, scores, slice(progress.sequences, 1, 0, step.length));
  }

  Progress run(Values own, const Choice& choose) {
    Graph& graph = call_.graph();
    const Dim length = rules.prompt_length;
    const Value prompt = repeat_each(decoder_.prompt(), 0, beams);
    const Decoder::Prediction first = decoder_.begin(beams);
    Progress progress{full(graph, {batch, 1}, DType::boolean, 0),
                      pad_axis(prompt, 1, 0, capacity - length, scalar_like(prompt, pad_token)),
                      std::move(own), first.pasts};
    choose({call_.scope(), std::identity(), length}, first.logits, progress);
    return finish(progress, choose);
  }

  Dim capacity;
  Dim beams;
  Dim batch;
  double pad_token;
  TokenRules rules;

 private:
  Progress finish(Progress progress, const Choice& choose) const {
    LoopBuilder loop(call_.graph(), capacity - rules.prompt_length - 1);
    loop.run_while(goes_on(progress));
    Progress inner{loop.carry(progress.is_done), loop.carry(progress.sequences)};
    for (const Value value : progress.own) inner.own.push_back(loop.carry(value));
    for (const Value past : progress.pasts)
      inner.pasts.push_back(loop.carry(past, decoder_.growing_axes(past)));

    const Scope::Capture capture = [&](Value value) { return loop.capture(value); };
    Scope scope = call_.scope().nested(loop.body(), capture, loop.iteration());
    const SearchStep step{scope, capture, rules.prompt_length + 1 + loop.iteration()};
    const Decoder::Prediction prediction = decoder_.next(step, inner.sequences, inner.pasts);
    inner.pasts = prediction.pasts;
    choose(step, prediction.logits, inner);

    Values next = {goes_on(inner), inner.is_done, inner.sequences};
    for (const Values* values : {&inner.own, &inner.pasts})
      next.insert(next.end(), values->begin(), values->end());
    const Values last = loop.finish(next, {});
    return {last[1], last[2], {last.begin() + 3, last.begin() + 3 + std::ssize(progress.own)}};
  }

  Decoder decoder_;
  Call& call_;
};

// ---- One sequence for each row

// `pick_tokens` gives [batch, 1] from the scores. The end token itself is written as padding.
Value search_singly(Search& search, const std::function<Value(const SearchStep&, Value)>& pick_tokens) {
  const Choice choose = [&](const SearchStep& step, Value logits, Progress& progress) {
    const Value tokens = pick_tokens(step, search.adjusted(step, logits, progress));
    progress.is_done = progress.is_done | equal(tokens, static_cast<double>(search.rules.end_token));
    progress.sequences =
        appended(progress.sequences, step.length, where(progress.is_done, search.pad_token, tokens));
  };
  return search.run({}, choose).sequences;
}

Results lower_greedy_search(Call& call) {
  Search search(call, 3, 1);
  return search_singly(search, [](const SearchStep&, Value scores) { return top_k(scores, 1, 1, true); });
}

// [rows, 1] in [0, 1), which the seed and the step decide: the Park-Miller generator, with squarings between.
Value uniform_draws(Value seed, const Dim& step, const Dim& rows) {
  constexpr double kModulus = 2147483647;
  constexpr double kMultiplier = 48271;
  Graph& graph = seed.graph();
  const Value modulus = scalar(graph, DType::i64, kModulus);
  Value state = modulo(seed, modulus);
  const Value zero = scalar(graph, DType::i64, 0);
  for (const Value more : {dim_scalar(graph, step), unsqueeze(iota(graph, rows), 1), zero, zero}) {
    state = modulo((state + more + 1) * kMultiplier, modulus);
    state = modulo(state * state + state, modulus);
  }
  return cast(state, DType::f32) / (kModulus * (1 + 1e-6));
}

Results lower_sampling(Call& call) {
  for (const char* name : {"custom", "filter_value"})
    call.ignore(name);  // Both filters keep the same tokens.
  Search search(call, 3, 1);
  if (const double temperature = call.real("temperature", 1); temperature > 0)
    search.rules.temperature = scalar(call.graph(), DType::f32, temperature);
  const double penalty = call.real("presence_penalty", 0);
  if (call.has_input(7)) search.rules.penalties = cast(call.input_of_rank(7, 2), DType::f32) * penalty;
  const Value seed =
      cast(call.has_input(8) ? as_scalar(call.input(8)) : dim_scalar(call.graph(), 0), DType::i64);
  const double share = call.real("top_p", 0);
  const auto least = static_cast<double>(std::max<std::int64_t>(call.integer("min_tokens_to_keep", 0), 1));

  return search_singly(search, [&](const SearchStep& step, Value scores) {
    const Value order = argsort(scores, 1, true);
    const Value chances = take_along(softmax(scores, 1), 1, order);
    const Value before = scan(ScalarOp::add, chances, 1) - chances;
    const Value is_kept = less(before, share) | less(coordinate(scores.graph(), scores.shape(), 1), least);
    const Value drawn = uniform_draws(step.capture(seed), step.length, scores.dim(0)) *
                        reduce(ScalarOp::reduce_sum, where(is_kept, chances, 0), {1});
    const Value passed = cast(is_kept & greater(chances, 0) & less_equal(before, drawn), DType::i64);
    return take_along(order, 1, maximum(reduce(ScalarOp::reduce_sum, passed, {1}) - 1, 0));
  });
}

// ---- Beams

// Some sequences for each row of the batch.
struct Hypotheses {
  Value scores;     // [batch, count]
  Value sequences;  // [batch, count, capacity]

  Hypotheses at(Value places) const {
    const Dims shape = {places.dim(0), places.dim(1), sequences.dim(2)};
    return {take_along(scores, 1, places), gather(sequences, {0, unsqueeze(places, 2), 2}, shape)};
  }

  // The best of both, as many as these are.
  Hypotheses merged_with(const Hypotheses& more) const {
    const Hypotheses all{concat({scores, more.scores}, 1), concat({sequences, more.sequences}, 1)};
    return all.at(top_k(all.scores, 1, scores.dim(1), true));
  }
};

// Its own values in a Progress are the open beams' sums of log probabilities, and the finished hypotheses.
class BeamSearch {
 public:
  explicit BeamSearch(Call& call)
      : search(call, 6, max(call.dim(3), 1), call.has_input(10) ? call.input_of_rank(10, 2) : Value()),
        call_(call),
        length_penalty_(call.has_input(5) ? scalar_setting(call, 5) : scalar(call.graph(), DType::f32, 1)),
        stops_early_(call.flag("early_stopping")) {}

  Results run() {
    // All the beams begin alike, so only the first may go on.
    constexpr double kHeadStart = 1e9;
    Graph& graph = call_.graph();
    const Dim returned = call_.dim(4);
    graph.require(min(is_at_most(1, returned), is_at_most(returned, call_.dim(3))),
                  "it cannot return {} sequences of {} beams", {returned, call_.dim(3)});
    const Dims shape = {search.batch, search.beams};
    const Value sums =
        broadcast_to(cast(greater(iota(graph, search.beams), 0), DType::f32) * -kHeadStart, shape);
    const Progress last =
        search.run({sums, full(graph, shape, DType::f32, -kInfinity),
                    full(graph, joined(shape, {search.capacity}), DType::i32, search.pad_token)},
                   std::bind_front(&BeamSearch::choose, this));

    const Value open_scores = normalized(last.own[0], search.capacity, length_penalty_);
    const Hypotheses best = Hypotheses{last.own[1], last.own[2]}.merged_with(
        {where(last.is_done, -kInfinity, open_scores), split_axis(last.sequences, 0, shape)});
    return {slice(best.sequences, 1, 0, returned), slice(best.scores, 1, 0, returned)};
  }

  Search search;

 private:
  static Value normalized(Value sums, const Dim& length, Value penalty) {
    return sums / binary(ScalarOp::pow, size_as(sums.graph(), length, DType::f32), penalty);
  }

  // Of twice as many candidates as there are beams, at least half do not end.
  void choose(const SearchStep& step, Value logits, Progress& progress) const {
    Graph& graph = logits.graph();
    const Dims shape = {search.batch, search.beams};
    const Value vocabulary = dim_scalar(graph, logits.dim(1));
    graph.require(is_at_most(2, logits.dim(1)), "its vocabulary has {} tokens", {logits.dim(1)});
    logits = expect_size(logits, 0, product(shape), "the rows of its logits");
    const Value scores = split_axis(search.adjusted(step, log_softmax(logits, 1), progress), 0, shape);
    const Value all_sums = merge_axes(scores + unsqueeze(progress.own[0], 2), 1, 3);
    const Value best = top_k(all_sums, 1, search.beams * 2, true);
    const Value tokens = modulo(best, vocabulary);
    const Value ends = equal(tokens, static_cast<double>(search.rules.end_token));
    Hypotheses candidates =
        Hypotheses{progress.own[0], split_axis(progress.sequences, 0, shape)}.at(best / vocabulary);
    candidates.scores = take_along(all_sums, 1, best);

    const Value ended_scores = normalized(candidates.scores, step.length, step.capture(length_penalty_));
    const Hypotheses finished = Hypotheses{progress.own[1], progress.own[2]}.merged_with(
        {slice(where(ends & ~progress.is_done, ended_scores, -kInfinity), 1, 0, search.beams),
         slice(candidates.sequences, 1, 0, search.beams)});
    const Value worst = slice(finished.scores, 1, search.beams - 1, 1);
    progress.is_done = progress.is_done | (stops_early_ ? greater(worst, -kInfinity)
                                                        : greater_equal(worst, slice(ended_scores, 1, 0, 1)));

    const Value places = top_k(cast(ends, DType::i32), 1, search.beams, false);
    const Hypotheses open = candidates.at(places);
    progress.sequences =
        merge_axes(appended(open.sequences, step.length, unsqueeze(take_along(tokens, 1, places), 2)), 0, 2);
    progress.own = {open.scores, finished.scores, finished.sequences};
    const Value first_row = unsqueeze(iota(graph, search.batch), 1) * dim_scalar(graph, search.beams);
    const Value origins = merge_axes(first_row + take_along(best / vocabulary, 1, places), 0, 2);
    for (Value& past : progress.pasts) past = take(past, Decoder::row_axis(past), origins);
  }

  Call& call_;
  Value length_penalty_;
  bool stops_early_;
};

Results lower_beam_search(Call& call) {
  BeamSearch beams(call);
  TokenRules& rules = beams.search.rules;
  if (const Value given = scalar_setting(call, 14)) rules.temperature = where(greater(given, 0), given, 1);
  call.ignore("no_speech_token_id");
  if (call.flag("decoder_output_cross_qk"))
    fail(Code::unsupported, "'decoder_output_cross_qk' is not supported");
  const auto id = [&](std::string_view name) { return call.integer(fmt::format("{}_token_id", name), -1); };
  rules.whisper = {call.integer("decoder_start_token_id", -1),
                   id("translate"),
                   id("transcribe"),
                   id("start_of_lm"),
                   id("no_timestamps"),
                   id("beginning_timestamp")};
  if (call.has_input(11)) {
    if (rules.whisper.first_time < 0)
      fail(Code::bad_model, "timestamps need a 'beginning_timestamp_token_id'");
    rules.wants_timestamps = equal(as_scalar(call.input(11)), 1);
  }
  return beams.run();
}

// ---- Whisper's alignment of tokens with time

// The cheapest path through a matrix, from corner to corner: [2, steps] of rows and columns.
Results lower_dynamic_time_warping(Call& call) {
  Graph& graph = call.graph();
  const Value given = cast(call.input_of_min_rank(0, 2), DType::f32);
  const Dim& rows = given.dim(-2);
  const Dim& columns = given.dim(-1);
  const Dim diagonals = rows + columns - 1;

  // A cell needs only the two diagonals before its own. Each has a place for every row, after one for row -1.
  LoopBuilder forward(graph, diagonals);
  const Value nowhere = full(graph, {rows + 1}, DType::f32, kInfinity);
  const Value older = forward.carry(where(equal(iota(graph, rows + 1), 0), 0, nowhere));
  const Value newer = forward.carry(nowhere);
  const Value row = iota(forward.body(), rows);
  const Value column = dim_scalar(forward.body(), forward.iteration()) - row;
  const Value corner = slice(older, 0, 0, rows);
  const Value above = slice(newer, 0, 0, rows);
  const Value left = slice(newer, 0, 1, rows);
  const Value is_from_corner = less(corner, above) & less(corner, left);
  const Value is_from_above = less(above, corner) & less(above, left);
  const Value own = gather(forward.capture(reshape(given, {rows, columns})), {0, column}, {rows});
  const Value sums = own + select(is_from_corner, corner, select(is_from_above, above, left));
  const Value next =
      pad_axis(where(is_inside(column, columns), sums, kInfinity), 0, 1, 0, scalar_like(sums, kInfinity));
  const Value back = cast(stack({is_from_corner | is_from_above, ~is_from_above}, 1), DType::i32);
  const Value steps_back = forward.finish({newer, next}, {back}).back();

  LoopBuilder backward(graph, diagonals);
  backward.run_while(scalar(graph, DType::boolean, 1));
  const Value cell = backward.carry(dim_tensor(graph, {rows - 1, columns - 1}, {2}, DType::i32));
  const Value diagonal = reduce(ScalarOp::reduce_sum, cell, {0});
  const Value before = cell - gather(backward.capture(steps_back), {diagonal, slice(cell, 0, 0, 1), 0}, {2});
  const Value is_within = greater_equal(as_scalar(reduce(ScalarOp::reduce_min, before, {0})), 0);
  return transpose(flip(backward.finish({is_within, before}, {cell}).back(), 0), {1, 0});
}

}  // namespace

Operators search_operators() {
  return {
      {"com.microsoft.BeamSearch", lower_beam_search, "No output of each step's scores."},
      {"com.microsoft.DynamicTimeWarping", lower_dynamic_time_warping},
      {"com.microsoft.GreedySearch", lower_greedy_search},
      {"com.microsoft.Sampling", lower_sampling, "A seed gives other draws than in ONNX Runtime."},
      {"com.microsoft.WhisperBeamSearch", lower_beam_search,
       "Only the sequences and their scores. No `extra_decoding_ids`."},
  };
}

}  // namespace ingot::onnx
