#include "frontend/onnx/ops/search/decoder.h"

#include <algorithm>

#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

bool takes(const GraphProto& graph, std::string_view name) {
  return std::ranges::count(graph.inputs, name, &ValueInfoProto::name) > 0;
}

std::optional<std::int64_t> declared_size(const ValueInfoProto& input, std::size_t axis) {
  return input.shape && axis < input.shape->size() ? (*input.shape)[axis].value : std::nullopt;
}

// The inputs that are not named take `others` in turn.
Values run_graph(Scope& outer, const GraphProto& graph, const std::map<std::string_view, Value>& named,
                 const Values& others) {
  Items arguments;
  auto other = others.begin();
  for (const ValueInfoProto& input : graph.inputs) {
    const auto found = named.find(input.name);
    if (found == named.end() && other == others.end())
      fail(Code::unsupported, "nothing feeds the input '{}' of its graph", input.name);
    const Value value = found != named.end() ? found->second : *other++;
    const bool wants_i64 = input.data_type == static_cast<int>(DType::i64);
    arguments.emplace_back(wants_i64 ? cast(value, DType::i64) : value);
  }
  Scope scope = outer.nested();
  Values results;
  for (const Item& result : scope.run(graph, arguments)) {
    if (!result.tensor || result.tensor.rank() < 2)
      fail(Code::bad_model, "the outputs of its graphs must be tensors with a batch and a further axis");
    results.push_back(result.tensor);
  }
  if (results.empty()) fail(Code::bad_model, "one of its graphs has no output");
  return results;
}

Value checked_past(Value past) {
  if (past.rank() != 4 && past.rank() != 5)
    fail(Code::bad_model, "a past is {}, but must have four or five axes", past.type());
  return past;
}

}  // namespace

Decoder::Decoder(Call& call, int mask_input, Value given_prompt, Dim capacity)
    : call_(call),
      decoder_(call.subgraph("decoder")),
      has_encoder_(call.has("encoder")),
      has_buffers_(takes(decoder_, "past_sequence_length")),
      capacity_(std::move(capacity)),
      vocabulary_(call.integer("vocab_size", -1)),
      prompt_(given_prompt),
      mask_(call.has_input(mask_input) ? call.input_of_rank(mask_input, 2) : Value()) {
  call.ignore("model_type");
  const auto start = static_cast<double>(call.integer("decoder_start_token_id", -1));
  const Value first = call.input_of_min_rank(0, 2);
  if (!has_encoder_) prompt_ = call.input_of_rank(0, 2);
  if (!prompt_) prompt_ = full(call.graph(), {first.dim(0), 1}, DType::i32, start);
  prompt_ = cast(prompt_, DType::i32);
  if (mask_ || first.rank() != 2) return;
  const Value is_token = cast(~equal(first, static_cast<double>(call.integer("pad_token_id"))), DType::i32);
  // T5 ends its text with a token that may be the padding too.
  mask_ = has_encoder_ ? minimum(scan(ScalarOp::add, is_token, 1), 1) : is_token;
}

Decoder::Prediction Decoder::begin(const Dim& beams) {
  Prediction first = has_encoder_ ? encode() : read_text();
  beams_ = beams;
  for (Value* rows : {&first.logits, &mask_, &first_position_}) {
    if (*rows) *rows = repeat_each(*rows, 0, beams);
  }
  for (auto& [name, rows] : encoded_) rows = repeat_each(rows, 0, beams);
  for (Values* pasts : {&first.pasts, &cross_pasts_}) {
    for (Value& past : *pasts) past = repeat_each(past, row_axis(checked_past(past)), beams);
  }
  return first;
}

Decoder::Prediction Decoder::read_text() {
  const Value is_token =
      cast(~equal(prompt_, static_cast<double>(call_.integer("pad_token_id"))), DType::i32);
  first_position_ = reduce(ScalarOp::reduce_sum, is_token, {1});
  Named named = buffer_inputs(call_.graph(), 0);
  named.insert({{"input_ids", prompt_},
                {"position_ids", (scan(ScalarOp::add, is_token, 1) - 1) * is_token},
                {"attention_mask", mask_}});
  const GraphProto& graph = call_.has("init_decoder") ? call_.subgraph("init_decoder") : decoder_;
  return predict(call_.scope(), graph, named, empty_pasts());
}

// Older encoders also take the decoder's first step. They give its logits, their own hidden states, the
// decoder's pasts, and then the cross attention's. Newer ones give only the last.
Decoder::Prediction Decoder::encode() {
  const GraphProto& encoder = call_.subgraph("encoder");
  encoded_["encoder_input_ids"] = call_.input(0);
  if (mask_) encoded_["encoder_attention_mask"] = mask_;
  Named named = encoded_;
  named["decoder_input_ids"] = prompt_;
  const Values results = run_graph(call_.scope(), encoder, named, {});

  if (encoder.outputs.front().name != "logits") {
    cross_pasts_ = results;
    named.merge(buffer_inputs(call_.graph(), 0));
    named["input_ids"] = prompt_;
    Values pasts = empty_pasts();
    pasts.insert(pasts.end(), results.begin(), results.end());
    return predict(call_.scope(), decoder_, named, pasts);
  }
  const std::ptrdiff_t own = std::ssize(decoder_.outputs) - 1;
  if (own < 0 || std::ssize(results) < 2 + own) fail(Code::bad_model, "its encoder has too few outputs");
  encoded_["encoder_hidden_states"] = results[1];
  cross_pasts_.assign(results.begin() + 2 + own, results.end());
  Prediction first{last_logits(results[0]), {results.begin() + 2, results.begin() + 2 + own}};
  for (Value& past : first.pasts) {
    if (has_buffers_) past = pad_axis(past, checked_past(past).rank() - 2, 0, capacity_ - past.dim(-2));
  }
  return first;
}

Values Decoder::empty_pasts() const {
  Values pasts;
  for (const ValueInfoProto& input : decoder_.inputs) {
    if (pasts.size() + 1 >= decoder_.outputs.size()) break;
    if (!input.shape || input.shape->size() < 4) continue;
    const std::size_t rank = input.shape->size();
    const auto heads = declared_size(input, rank - 3);
    const auto depth = declared_size(input, rank - 1);
    if (!heads || !depth || *heads < 0 || *depth < 0)
      fail(Code::bad_model, "its decoder does not declare the heads of '{}'", input.name);
    const Dims one = {prompt_.dim(0), *heads, has_buffers_ ? capacity_ : 0, *depth};
    const DType dtype = input.data_type == static_cast<int>(DType::f16) ? DType::f16 : DType::f32;
    pasts.push_back(full(call_.graph(), rank == 4 ? one : joined({2}, one), dtype, 0));
  }
  return pasts;
}

// The search moves the pasts with their beams, so each beam finds all its positions in its own row.
Decoder::Named Decoder::buffer_inputs(Graph& graph, const Dim& seen) const {
  if (!has_buffers_) return {};
  const Dims shape = {prompt_.dim(0), beams_, capacity_};
  return {{"past_sequence_length", dim_tensor(graph, {seen}, {1}, DType::i32)},
          {"beam_width", dim_tensor(graph, {beams_}, {1}, DType::i32)},
          {"cache_indirection", broadcast_to(coordinate(graph, shape, 1, DType::i32), shape)}};
}

Decoder::Prediction Decoder::next(const SearchStep& step, Value sequences, const Values& pasts) const {
  Graph& graph = step.scope.graph();
  const Dim seen = step.length - 1;
  Named named = buffer_inputs(graph, seen);
  for (const auto& [name, value] : encoded_) named[name] = step.capture(value);
  const bool rereads = has_encoder_ && declared_size(decoder_.inputs.at(0), 1) != 1;
  named["input_ids"] = rereads ? slice(sequences, 1, 0, step.length) : slice(sequences, 1, seen, 1);

  Values given;
  for (const Value past : pasts)
    given.push_back(has_buffers_ || rereads ? past : expect_size(past, past.rank() - 2, seen, "a past"));
  for (const Value past : cross_pasts_) given.push_back(step.capture(past));
  if (!has_encoder_) {
    const Value mask = step.capture(mask_);
    named["position_ids"] = step.capture(first_position_) + size_as(graph, seen - prompt_.dim(1), DType::i32);
    named["attention_mask"] = pad_axis(mask, 1, 0, step.length - mask.dim(1), scalar_like(mask, 1));
  }
  return predict(step.scope, decoder_, named, given);
}

std::vector<int> Decoder::growing_axes(Value past) const {
  return has_buffers_ ? std::vector<int>() : std::vector{past.rank() - 2};
}

Decoder::Prediction Decoder::predict(Scope& scope, const GraphProto& graph, const Named& named,
                                     const Values& pasts) const {
  const Values results = run_graph(scope, graph, named, pasts);
  if (results.size() != decoder_.outputs.size())
    fail(Code::bad_model, "its decoders differ in their outputs");
  Prediction prediction{last_logits(results[0])};
  for (std::size_t i = 1; i < results.size(); ++i) prediction.pasts.push_back(checked_past(results[i]));
  return prediction;
}

// A vocabulary may be padded for speed.
Value Decoder::last_logits(Value logits) const {
  if (logits.rank() != 3) fail(Code::bad_model, "its logits are {}, but must have three axes", logits.type());
  const Value last = cast(pick(logits, 1, logits.dim(1) - 1), DType::f32);
  return vocabulary_ > 0 ? slice(last, 1, 0, min(last.dim(1), vocabulary_)) : last;
}

}  // namespace ingot::onnx
