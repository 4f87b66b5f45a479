// The layers of transformers and recurrent networks.
#include <limits>

#include "layer_writer.h"

namespace ingot::trt {
namespace {

using nvinfer1::AttentionIOForm;
using nvinfer1::CausalMaskKind;
using nvinfer1::RNNGateType;
using nvinfer1::RNNOperation;

bool is_packed(const LayerWriter& w, const std::string& key) {
  return w.choice<AttentionIOForm>(key) == AttentionIOForm::kPACKED_NHD;
}

// The tokens of all sequences in one row.
struct Tokens {
  std::string sequence;  // Each token's. A spare token has the number of sequences.
  std::string position;  // Within that.
  std::string lengths;   // Of the sequences.
};

std::string look_up(LayerWriter& w, const std::string& table, const std::string& index) {
  return w.op("Gather", {table, index}, {unchecked()});
}

// `x` is [tokens, heads, depth], and that input has the cumulative lengths.
Tokens packed_tokens(LayerWriter& w, const std::string& x, std::size_t input) {
  if (w.rank(x) != 3) refuse("the form PACKED_NHD has 3 axes, not {}", w.rank(x));
  if (!w.has_input(input)) refuse("the form PACKED_NHD needs the cumulative lengths");
  const std::string bounds = w.shape_input(input);
  const std::string starts = w.op("Slice", {bounds, w.list({0}), w.list({-1})});
  const std::string ends = w.op("Slice", {bounds, w.list({1}), w.sizes(bounds, 0, 1)});
  const std::string has_ended = w.op("LessOrEqual", {ends, w.positions(w.size(x, 0), 0, 2)});
  const std::string sequence =
      w.op("ReduceSum", {w.cast(has_ended, DType::i64), w.list({1})}, {{"keepdims", 0}});
  return {sequence, w.op("Sub", {w.positions(w.size(x, 0), 0, 1), look_up(w, bounds, sequence)}),
          w.op("Sub", {ends, starts})};
}

// `x` is [sequences, heads, positions, depth]. Without `lengths`, every position counts.
Tokens padded_tokens(LayerWriter& w, const std::string& x, const std::string& lengths) {
  if (w.rank(x) != 4) refuse("the form PADDED_BHND has 4 axes, not {}", w.rank(x));
  const std::string longest = w.size(x, 2);
  const std::string place = w.positions(w.op("Mul", {w.size(x, 0), longest}), 0, 1);
  return {w.op("Div", {place, longest}), w.op("Mod", {place, longest}),
          lengths.empty() ? w.op("Expand", {longest, w.sizes(x, 0, 1)}) : lengths};
}

// Either form as [1, heads, tokens, depth].
std::string as_one_sequence(LayerWriter& w, const std::string& x) {
  if (w.rank(x) == 3) return w.op("Unsqueeze", {w.transpose(x, {1, 0, 2}), w.list({0})});
  return w.op("Reshape", {w.transpose(x, {1, 0, 2, 3}),
                          w.join({w.list({1}), w.sizes(x, 1, 2), w.list({-1}), w.sizes(x, 3, 4)})});
}

// All the tokens attend as one sequence, under a mask that keeps their own sequences apart.
std::string attend_packed(LayerWriter& w, const Names& inputs) {
  constexpr int kQueryLengths = 5;
  constexpr int kKeyLengths = 6;
  if (w.has_input(3)) refuse("Ingot takes no mask with the form PACKED_NHD");
  if (w.choice<nvinfer1::AttentionNormalizationOp>("kind") == nvinfer1::AttentionNormalizationOp::kNONE)
    refuse("the form PACKED_NHD needs the softmax");
  const Tokens queries = is_packed(w, "query_form") ? packed_tokens(w, inputs[0], kQueryLengths)
                                                    : padded_tokens(w, inputs[0], {});
  const Tokens keys =
      is_packed(w, "key_value_form")
          ? packed_tokens(w, inputs[1], kKeyLengths)
          : padded_tokens(w, inputs[1], w.has_input(kKeyLengths) ? w.shape_input(kKeyLengths) : "");
  std::string end = look_up(w, keys.lengths, queries.sequence);
  const std::string so_far = w.op("Add", {queries.position, w.like(end, 1)});
  const auto causal = w.choice<CausalMaskKind>("causal");
  if (causal == CausalMaskKind::kUPPER_LEFT) end = w.op("Min", {end, so_far});
  if (causal == CausalMaskKind::kLOWER_RIGHT)
    end = w.op("Sub", {w.op("Add", {end, so_far}), look_up(w, queries.lengths, queries.sequence)});
  const std::string mask = w.op("And", {w.op("Equal", {keys.sequence, w.reshape(queries.sequence, {-1, 1})}),
                                        w.op("Less", {keys.position, w.reshape(end, {-1, 1})})});
  const std::string y = w.op(
      "Attention",
      {as_one_sequence(w, inputs[0]), as_one_sequence(w, inputs[1]), as_one_sequence(w, inputs[2]), mask},
      {{"scale", 1.0}});
  const std::string packed = w.transpose(w.op("Squeeze", {y, w.list({0})}), {1, 0, 2});
  if (w.rank(inputs[0]) == 3) return packed;
  const std::string shape =
      w.join({w.sizes(inputs[0], 0, 1), w.sizes(inputs[0], 2, 3), w.sizes(packed, 1, 3)});
  return w.transpose(w.op("Reshape", {packed, shape}), {0, 2, 1, 3});
}

// Which keys each query sees, beside those that ONNX's `is_causal` hides. Empty if it sees all.
std::string visible_keys(LayerWriter& w, const std::string& query, const std::string& key) {
  constexpr int kKeyLengths = 6;
  const bool ends_align = w.choice<CausalMaskKind>("causal") == CausalMaskKind::kLOWER_RIGHT;
  if (!ends_align && !w.has_input(kKeyLengths)) return {};
  const std::string keys = w.size(key, 2);
  std::string end = w.has_input(kKeyLengths) ? w.reshape(w.shape_input(kKeyLengths), {-1, 1, 1, 1}) : keys;
  if (ends_align) {
    const std::string queries = w.size(query, 2);
    const std::string later_queries =
        w.op("Sub", {w.op("Sub", {queries, w.like(queries, 1)}), w.positions(queries, 2, 4)});
    end = w.op("Sub", {end, later_queries});
  }
  return w.op("Less", {w.positions(keys, 3, 4), end});
}

// TensorRT does not scale the scores.
Names write_attention(LayerWriter& w) {
  w.ignore_input(4);  // It would only round the weights.
  w.ignore_input(5);  // The lengths of packed queries.
  Names inputs = w.unified({w.input(0), w.input(1), w.input(2)});
  if (is_packed(w, "query_form") || is_packed(w, "key_value_form")) return {attend_packed(w, inputs)};
  const bool starts_align = w.choice<CausalMaskKind>("causal") == CausalMaskKind::kUPPER_LEFT;
  std::string mask = visible_keys(w, inputs[0], inputs[1]);
  if (w.has_input(3)) {
    const std::string given = w.input(3);
    const double hidden = w.dtype(given) == DType::boolean ? 0 : -std::numeric_limits<double>::infinity();
    mask = mask.empty() ? given : w.op("Where", {mask, given, w.like(given, hidden)});
  }
  if (w.choice<nvinfer1::AttentionNormalizationOp>("kind") == nvinfer1::AttentionNormalizationOp::kNONE) {
    if (!mask.empty() || starts_align) refuse("it has a mask, and so needs the softmax");
    return {w.op("MatMul", {w.op("MatMul", {inputs[0], w.transpose(inputs[1], {0, 1, 3, 2})}), inputs[2]})};
  }
  if (!mask.empty()) inputs.push_back(mask);
  return {w.op("Attention", inputs, {{"scale", 1.0}, {"is_causal", starts_align}})};
}

Names write_rotary_embedding(LayerWriter& w) {
  Names inputs = w.unified({w.input(0), w.input(1), w.input(2)});
  if (w.has_input(3)) inputs.push_back(w.cast(w.input(3), DType::i64));
  return {w.op("RotaryEmbedding", inputs,
               {{"interleaved", w.integer("interleaved")},
                {"rotary_embedding_dim", w.integer("rotary_embedding_dim")}})};
}

std::string update_packed(LayerWriter& w) {
  constexpr int kLengths = 3;
  const std::string update = w.input(1);
  const Tokens tokens = packed_tokens(w, update, kLengths);
  const std::string position = w.op("Add", {tokens.position, look_up(w, w.shape_input(2), tokens.sequence)});
  const std::string shape = w.join({w.sizes(update, 0, 2), w.list({1})});
  const std::string places = w.op("Concat",
                                  {w.op("Expand", {w.reshape(tokens.sequence, {-1, 1, 1}), shape}),
                                   w.op("Expand", {w.positions(w.size(update, 1), 1, 3), shape}),
                                   w.op("Expand", {w.reshape(position, {-1, 1, 1}), shape})},
                                  {{"axis", 2}});
  return w.op("ScatterND", {w.input(0), places, update}, {unchecked()});
}

Names write_cache_update(LayerWriter& w) {
  if (is_packed(w, "update_form")) return {update_packed(w)};
  return {w.op("TensorScatter", {w.input(0), w.input(1), w.cast(w.input(2), DType::i64)},
               {{"axis", 2}, unchecked()})};
}

Names write_experts(LayerWriter& w) {
  constexpr int kInputs = 9;  // The tokens, their experts and scores, and three matrices and three biases.
  Names inputs;
  for (int i = 0; i < kInputs; ++i) inputs.push_back(i < 6 ? w.input(i) : w.optional_input(i));
  w.ignore_input(kInputs);  // A scale that would only round the activations.
  const Attributes attributes = {{"activation", w.named("activation", {"identity", "silu"})},
                                 {"swiglu_limit", w.real("swiglu_limit")},
                                 {"swiglu_alpha", w.real("swiglu_alpha")},
                                 {"swiglu_beta", w.real("swiglu_beta")}};
  return {w.op("ingot.GatedExperts", inputs, attributes)};
}

Names write_reverse_sequence(LayerWriter& w) {
  return {w.op("ReverseSequence", {w.input(0), w.cast(w.input(1), DType::i64)},
               {{"batch_axis", w.axis("batch_axis")}, {"time_axis", w.axis("sequence_axis")}})};
}

// One ONNX node for each layer of the stack.
class RecurrentWriter {
 public:
  explicit RecurrentWriter(LayerWriter& w)
      : w_(w),
        kind_(w.choice<RNNOperation>("kind")),
        hidden_(w.integer("hidden_size")),
        directions_(1 + w.integer("direction")) {}

  Names write() {
    const std::string given = w_.input(0);
    const std::string leading = w_.sizes(given, 0, w_.rank(given) - 2);
    std::string x = sequence_first(given);
    const std::string lengths = w_.has_input(3) ? w_.reshape(w_.input(3), {-1}) : "";
    std::vector<Names> final_states(w_.layer.outputs.size() - 1);
    for (int layer = 0; layer < w_.integer("layers"); ++layer) {
      Names inputs = {x, matrices(layer, true, w_.shape(x).back()), matrices(layer, false, hidden_),
                      biases(layer), lengths};
      for (std::size_t state = 0; state < final_states.size(); ++state)
        inputs.push_back(initial_state(1 + state, layer));
      const Names results = w_.network.add_node(
          {operator_name(), inputs, Names(w_.layer.outputs.size()), attributes(), w_.layer.name});
      x = w_.reshape(w_.transpose(results[0], {0, 2, 1, 3}), {0, 0, directions_ * hidden_});
      for (std::size_t state = 0; state < final_states.size(); ++state)
        final_states[state].push_back(results[1 + state]);
    }
    const auto batch_first = [&](const std::string& y) {
      const std::string turned = w_.transpose(y, {1, 0, 2});
      return w_.op("Reshape", {turned, w_.join({leading, w_.sizes(turned, 1, 3)})});
    };
    Names results = {batch_first(x)};
    for (const Names& states : final_states) results.push_back(batch_first(w_.join(states)));
    return results;
  }

 private:
  const char* operator_name() const {
    return kind_ == RNNOperation::kLSTM ? "LSTM" : kind_ == RNNOperation::kGRU ? "GRU" : "RNN";
  }

  // In ONNX's order.
  std::vector<RNNGateType> gates() const {
    using enum RNNGateType;
    if (kind_ == RNNOperation::kLSTM) return {kINPUT, kOUTPUT, kFORGET, kCELL};
    if (kind_ == RNNOperation::kGRU) return {kUPDATE, kRESET, kHIDDEN};
    return {kINPUT};
  }

  Attributes attributes() const {
    Attributes all = {{"hidden_size", hidden_},
                      {"direction", directions_ == 2 ? "bidirectional" : "forward"}};
    if (kind_ == RNNOperation::kGRU) all["linear_before_reset"] = 1;
    if (kind_ == RNNOperation::kRELU) all["activations"] = Names(directions_, "Relu");
    return all;
  }

  // [..., steps, width] as [steps, batch, width]
  std::string sequence_first(const std::string& x) {
    const std::string rows =
        w_.op("Reshape", {x, w_.join({w_.list({-1}), w_.sizes(x, w_.rank(x) - 2, w_.rank(x))})});
    return w_.transpose(rows, {1, 0, 2});
  }

  std::string initial_state(std::size_t input, int layer) {
    if (!w_.has_input(input)) return {};
    const std::string all = sequence_first(w_.batched({w_.input(input)})[0]);
    return w_.op("Slice", {all, w_.list({layer * directions_}), w_.list({(layer + 1) * directions_})});
  }

  std::string gate_weights(int index, RNNGateType gate, bool is_for_input, const Shape& shape) {
    const std::string role = gate_role(index, gate, is_for_input, shape.size() == 1);
    const std::string given = w_.weights(role, shape);
    if (given.empty()) refuse("it lacks the weights {}", role);
    return w_.cast(given, w_.dtype(w_.input(0)));
  }

  std::string matrices(int layer, bool is_for_input, std::int64_t width) {
    const bool is_skipped = is_for_input && layer == 0 &&
                            w_.choice<nvinfer1::RNNInputMode>("input_mode") == nvinfer1::RNNInputMode::kSKIP;
    Names parts;
    for (int index = layer * directions_; index < (layer + 1) * directions_; ++index) {
      for (const RNNGateType gate : gates())
        parts.push_back(is_skipped ? identity_matrix()
                                   : gate_weights(index, gate, is_for_input, {hidden_, width}));
    }
    return w_.reshape(w_.join(parts), {directions_, -1, width});
  }

  std::string identity_matrix() {
    return w_.op("EyeLike", {w_.op("Expand", {w_.like(w_.input(0), 0), w_.list({hidden_, hidden_})})});
  }

  std::string biases(int layer) {
    Names parts;
    for (int index = layer * directions_; index < (layer + 1) * directions_; ++index) {
      for (const bool is_for_input : {true, false}) {
        for (const RNNGateType gate : gates())
          parts.push_back(gate_weights(index, gate, is_for_input, {hidden_}));
      }
    }
    return w_.reshape(w_.join(parts), {directions_, -1});
  }

  LayerWriter& w_;
  RNNOperation kind_;
  std::int64_t hidden_;
  int directions_;
};

Names write_recurrent(LayerWriter& w) { return RecurrentWriter(w).write(); }

}  // namespace

LayerFunctions sequence_layers() {
  return {{LayerType::kATTENTION_OUTPUT, write_attention},
          {LayerType::kKVCACHE_UPDATE, write_cache_update},
          {LayerType::kMOE, write_experts},
          {LayerType::kREVERSE_SEQUENCE, write_reverse_sequence},
          {LayerType::kRNN_V2, write_recurrent},
          {LayerType::kROTARY_EMBEDDING, write_rotary_embedding}};
}

}  // namespace ingot::trt
