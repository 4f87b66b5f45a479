// RNN, GRU and LSTM. The usual cells become a Recurrence, and the others a Loop.
#include <algorithm>
#include <cctype>

#include "frontend/onnx/ops/idioms.h"
#include "ir/ops/recurrence.h"

namespace ingot::onnx {
namespace {

struct Activation {
  std::string name;  // In lower case.
  double alpha = 0;
  double beta = 0;

  Value operator()(Value x) const {
    if (name == "sigmoid") return unary(ScalarOp::sigmoid, x);
    if (name == "tanh") return unary(ScalarOp::tanh, x);
    if (name == "relu") return maximum(x, 0);
    if (name == "affine") return x * alpha + beta;
    if (name == "leakyrelu") return where(less(x, 0), x * alpha, x);
    if (name == "thresholdedrelu") return where(greater(x, alpha), x, 0);
    if (name == "scaledtanh") return unary(ScalarOp::tanh, x * beta) * alpha;
    if (name == "hardsigmoid") return clamp(x * alpha + beta, 0, 1);
    if (name == "elu") return where(less(x, 0), unary(ScalarOp::expm1, x) * alpha, x);
    if (name == "softsign") return x / (1 + unary(ScalarOp::abs, x));
    if (name == "softplus") return softplus(x);
    fail(Code::unsupported, "the activation '{}' is not supported", name);
  }
};

// The lists of alphas and betas have entries only for the activations that take them.
std::vector<Activation> read_activations(Call& call, const Names& names) {
  const std::map<std::string_view, double> default_alphas = {{"affine", 1},        {"elu", 1},
                                                             {"hardsigmoid", 0.2}, {"leakyrelu", 0.01},
                                                             {"scaledtanh", 1},    {"thresholdedrelu", 1}};
  const std::map<std::string_view, double> default_betas = {
      {"affine", 0}, {"hardsigmoid", 0.5}, {"scaledtanh", 1}};
  std::vector<double> alphas = call.reals("activation_alpha");
  std::vector<double> betas = call.reals("activation_beta");
  const auto next = [](std::vector<double>& given, const auto& defaults, std::string_view name) {
    const auto found = defaults.find(name);
    if (found == defaults.end()) return 0.0;
    if (given.empty()) return found->second;
    const double value = given.front();
    given.erase(given.begin());
    return value;
  };
  std::vector<Activation> activations;
  for (const std::string_view spelling : names) {
    std::string name(spelling);
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    activations.push_back({name, next(alphas, default_alphas, name), next(betas, default_betas, name)});
  }
  return activations;
}

// Both are [directions, gates * hidden, the width of what they multiply].
struct LayerWeights {
  Value input;
  Value recurrent;
};

LayerWeights float_weights(Call& call) { return {call.input_of_rank(1, 3), call.input_of_rank(2, 3)}; }

// What the operators share, laid out as a Recurrence takes it.
class Layer {
 public:
  Layer(Call& call, const LayerWeights& matrices, int gates, const Names& usual_activations)
      : call_(call),
        input_weights_(matrices.input),
        gates_(gates),
        batch_first_(call.flag("layout")),
        per_direction_(usual_activations.size()) {
    const std::string_view name = call.choice("direction", {"forward", "reverse", "bidirectional"});
    direction = name == "forward"   ? Recurrence::Direction::forward
                : name == "reverse" ? Recurrence::Direction::backward
                                    : Recurrence::Direction::both;
    directions_ = direction == Recurrence::Direction::both ? 2 : 1;
    x_ = swap_if_batch_first(call.input_of_rank(0, 3));
    hidden = call.constant_size(
        call.has("hidden_size") ? call.integer("hidden_size") : matrices.recurrent.dim(2), "the hidden size");
    weights = checked(of_own_type(matrices.recurrent), {directions_, hidden * gates, hidden},
                      "the recurrent weights");
    lengths = call.has_input(4)
                  ? checked(cast(checked_length(call.input_of_rank(4, 1), x_.dim(0)), DType::i32),
                            {x_.dim(1)}, "the lengths")
                  : broadcast_to(size_as(call.graph(), x_.dim(0), DType::i32), {x_.dim(1)});
    // Exporters write a threshold of zero for none.
    if (const double clip = call.real("clip", 0); clip > 0) clip_ = clip;
    call.ignore("output_sequence");

    Names usual;
    for (int i = 0; i < directions_; ++i)
      usual.insert(usual.end(), usual_activations.begin(), usual_activations.end());
    const Names given = call.texts("activations");
    activations_ = read_activations(call, given.empty() ? usual : given);
    if (activations_.size() < usual.size()) fail(Code::bad_model, "it needs {} activations", usual.size());
    is_usual = !clip_ && std::ranges::equal(usual, activations_, {}, {}, &Activation::name);
  }

  // [directions, gates * hidden]: the input's, or the recurrence's.
  Value bias(bool recurrent) const {
    const Dim width = hidden * gates_;
    if (!call_.has_input(3)) return full(x_.graph(), {directions_, width}, x_.dtype(), 0);
    const Value both = checked(of_own_type(call_.input_of_rank(3, 2)), {directions_, width * 2}, "the bias");
    return slice(both, 1, recurrent ? width : 0, width);
  }

  // The input's share of every gate at every step, in one product.
  Value project(Value bias) const {
    const Value rows =
        checked(input_weights_, {directions_, hidden * gates_, input_weights_.dim(2)}, "the weights");
    const Value sums = matmul(x_, transpose(merge_axes(rows, 0, 2), {1, 0})) + merge_axes(bias, 0, 2);
    return split_axis(sums, 2, {directions_, hidden * gates_});
  }

  Value state(int input) const {
    const Dims shape = {directions_, x_.dim(1), hidden};
    if (!call_.has_input(input)) return full(x_.graph(), shape, x_.dtype(), 0);
    return checked(swap_if_batch_first(of_own_type(call_.input_of_rank(input, 3))), shape,
                   "the initial state");
  }

  Value gate(Value all, int which, int count = 1) const {
    return slice(all, all.rank() - 1, hidden * which, hidden * count);
  }

  // Applies each direction's activation number `which` to [directions, batch, hidden].
  Value activate(int which, Value x, bool clipped = true) const {
    if (clip_ && clipped) x = clamp(x, -*clip_, *clip_);
    const Value forward = activations_[which](x);
    if (directions_ == 1) return forward;
    return select(equal(coordinate(x.graph(), x.shape(), 0), 0), forward,
                  activations_[per_direction_ + which](x));
  }

  Results finish(Values results) const {
    results[0] = batch_first_ ? transpose(results[0], {1, 0, 2, 3}) : transpose(results[0], {0, 2, 1, 3});
    for (std::size_t i = 1; i < results.size(); ++i) results[i] = swap_if_batch_first(results[i]);
    return results;
  }

  Recurrence::Direction direction;
  Dim hidden;
  Value weights;
  Value lengths;
  bool is_usual = false;

 private:
  static Value checked(Value x, const Dims& shape, std::string_view what) {
    for (int axis = 0; axis < x.rank(); ++axis) x = expect_size(x, axis, shape[axis], what);
    return x;
  }

  Value of_own_type(Value other) const {
    if (other.dtype() != x_.dtype())
      fail(Code::bad_type, "its input is {}, but a weight or a state is {}", x_.dtype(), other.dtype());
    return other;
  }

  Value swap_if_batch_first(Value x) const { return batch_first_ ? transpose(x, {1, 0, 2}) : x; }

  Call& call_;
  Value input_weights_;
  int gates_;
  bool batch_first_;
  std::size_t per_direction_;
  int directions_ = 1;
  Value x_;
  std::optional<double> clip_;
  std::vector<Activation> activations_;
};

Results lower_rnn(Call& call) {
  const Layer layer(call, float_weights(call), 1, {"tanh"});
  if (layer.is_usual) {
    return layer.finish(call.graph().add(
        std::make_shared<Recurrence>(Recurrence::Cell::rnn, layer.direction),
        {layer.project(layer.bias(false)), layer.weights, layer.lengths, layer.state(5), layer.bias(true)}));
  }
  const CellStep step = [&](Value input, const Values& parameters, const Values& state) -> Values {
    return {layer.activate(0, input + matmul(state[0], parameters[0]))};
  };
  return layer.finish(loop_over_steps(layer.project(layer.bias(false) + layer.bias(true)), layer.lengths,
                                      layer.direction, {transpose(layer.weights, {0, 2, 1})},
                                      {layer.state(5)}, step));
}

Results lower_gru(Call& call) {
  const Layer layer(call, float_weights(call), 3, {"sigmoid", "tanh"});
  const bool resets_product = call.flag("linear_before_reset");
  const Value candidate_bias = layer.gate(layer.bias(true), 2);
  const Value projected =
      layer.project(layer.bias(false) + pad_to(layer.gate(layer.bias(true), 0, 2), 1, layer.hidden * 3));
  if (layer.is_usual && resets_product) {
    return layer.finish(
        call.graph().add(std::make_shared<Recurrence>(Recurrence::Cell::gru, layer.direction),
                         {projected, layer.weights, layer.lengths, layer.state(5), candidate_bias}));
  }
  const CellStep step = [&](Value input, const Values& parameters, const Values& state) -> Values {
    const Value h = state[0];
    const Value sums = layer.gate(input, 0, 2) + matmul(h, parameters[0]);
    const Value update = layer.activate(0, layer.gate(sums, 0));
    const Value reset = layer.activate(0, layer.gate(sums, 1));
    const Value recalled = resets_product ? reset * (matmul(h, parameters[1]) + parameters[2])
                                          : matmul(reset * h, parameters[1]) + parameters[2];
    return {(1 - update) * layer.activate(1, layer.gate(input, 2) + recalled) + update * h};
  };
  const Value columns = transpose(layer.weights, {0, 2, 1});
  const Values parameters = {layer.gate(columns, 0, 2), layer.gate(columns, 2), unsqueeze(candidate_bias, 1)};
  return layer.finish(
      loop_over_steps(projected, layer.lengths, layer.direction, parameters, {layer.state(5)}, step));
}

Results lstm_with(Call& call, const LayerWeights& weights) {
  const Layer layer(call, weights, 4, {"sigmoid", "tanh", "tanh"});
  const bool couples_gates = call.flag("input_forget");
  const bool has_peepholes = call.has_input(7);
  const Value projected = layer.project(layer.bias(false) + layer.bias(true));
  if (layer.is_usual && !couples_gates && !has_peepholes) {
    return layer.finish(
        call.graph().add(std::make_shared<Recurrence>(Recurrence::Cell::lstm, layer.direction),
                         {projected, layer.weights, layer.lengths, layer.state(5), layer.state(6)}));
  }
  const CellStep step = [&](Value input, const Values& parameters, const Values& state) -> Values {
    const Value sums = input + matmul(state[0], parameters[0]);
    const auto opening = [&](int which, Value c) {
      const Value sum = layer.gate(sums, which);
      return layer.activate(0, has_peepholes ? sum + layer.gate(parameters[1], which) * c : sum);
    };
    const Value admitted = opening(0, state[1]);
    const Value kept = couples_gates ? 1 - admitted : opening(2, state[1]);
    const Value c = kept * state[1] + admitted * layer.activate(1, layer.gate(sums, 3));
    return {opening(1, c) * layer.activate(2, c, false), c};
  };
  Values parameters = {transpose(layer.weights, {0, 2, 1})};
  if (has_peepholes) {
    parameters.push_back(
        unsqueeze(expect_size(call.input_of_rank(7, 2), 1, layer.hidden * 3, "the peepholes"), 1));
  }
  return layer.finish(loop_over_steps(projected, layer.lengths, layer.direction, parameters,
                                      {layer.state(5), layer.state(6)}, step));
}

Results lower_lstm(Call& call) { return lstm_with(call, float_weights(call)); }

// The codes are transposed. The scale, and the zero point after it, are for each direction or for each of its
// columns.
Value dequantized_weights(Call& call, int codes, int scale) {
  const auto per_column = [&](int index) {
    const Value given = call.input_of_min_rank(index, 1);
    return unsqueeze(given.rank() == 1 ? unsqueeze(given, 1) : call.input_of_rank(index, 2), 1);
  };
  const Value centered_codes =
      cast(call.input_of_rank(codes, 3), DType::f32) - cast(per_column(scale + 1), DType::f32);
  return transpose(centered_codes * per_column(scale), {0, 2, 1});
}

Results lower_dynamic_quantize_lstm(Call& call) {
  return lstm_with(call, {dequantized_weights(call, 1, 8), dequantized_weights(call, 2, 10)});
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU", lower_gru,
       "One kernel with `linear_before_reset` and the usual activations, otherwise a loop."},
      {"LSTM", lower_lstm, "One kernel with the usual activations and no peepholes, otherwise a loop."},
      {"RNN", lower_rnn, "One kernel with the usual activation, otherwise a loop."},
      {"com.microsoft.DynamicQuantizeLSTM", lower_dynamic_quantize_lstm,
       "An LSTM in float on the dequantised weights. Its input and state are not rounded to 8 bits."},
  };
}

}  // namespace ingot::onnx
