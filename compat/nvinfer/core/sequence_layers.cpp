// The layers of transformers and recurrent networks.
#include <limits>

#include "layer_writer.h"

namespace ingot::trt {
namespace {

using nvinfer1::AttentionIOForm;
using nvinfer1::CausalMaskKind;
using nvinfer1::RNNGateType;
using nvinfer1::RNNOperation;

void check_padded(const LayerWriter& w, const std::string& key) {
  if (w.choice<AttentionIOForm>(key) != AttentionIOForm::kPADDED_BHND)
    refuse("Ingot takes only the form PADDED_BHND; pad the sequences");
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
  check_padded(w, "query_form");
  check_padded(w, "key_value_form");
  w.ignore_input(4);  // It would only round the weights.
  w.ignore_input(5);  // The lengths of packed queries.
  Names inputs = w.unified({w.input(0), w.input(1), w.input(2)});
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

Names write_cache_update(LayerWriter& w) {
  check_padded(w, "update_form");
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
