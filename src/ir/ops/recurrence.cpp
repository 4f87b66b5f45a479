#include "ir/ops/recurrence.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "ir/build.h"
#include "ir/nested.h"

namespace ingot {
namespace {

using Reals = std::vector<double>;

bool is_backward(Recurrence::Direction direction, std::int64_t index) {
  return direction == Recurrence::Direction::backward || index == 1;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// The rows of `weights` times `h`.
Reals recurrent_product(std::span<const double> weights, std::span<const double> h) {
  Reals sums(weights.size() / h.size());
  for (std::size_t row = 0; row < sums.size(); ++row) {
    for (std::size_t i = 0; i < h.size(); ++i) sums[row] += weights[row * h.size() + i] * h[i];
  }
  return sums;
}

void step_lstm(const double* input, const Reals& product, std::span<double> h, std::span<double> c) {
  for (std::size_t i = 0; i < h.size(); ++i) {
    const auto gate = [&](int which) { return input[which * h.size() + i] + product[which * h.size() + i]; };
    c[i] = sigmoid(gate(2)) * c[i] + sigmoid(gate(0)) * std::tanh(gate(3));
    h[i] = sigmoid(gate(1)) * std::tanh(c[i]);
  }
}

void step_gru(const double* input, const Reals& product, std::span<double> h, const double* bias) {
  const std::size_t hidden = h.size();
  for (std::size_t i = 0; i < hidden; ++i) {
    const double update = sigmoid(input[i] + product[i]);
    const double reset = sigmoid(input[hidden + i] + product[hidden + i]);
    const double candidate = std::tanh(input[2 * hidden + i] + reset * (product[2 * hidden + i] + bias[i]));
    h[i] = (1 - update) * candidate + update * h[i];
  }
}

void step_rnn(const double* input, const Reals& product, std::span<double> h, const double* bias) {
  for (std::size_t i = 0; i < h.size(); ++i) h[i] = std::tanh(input[i] + product[i] + bias[i]);
}

// Reverses each backward direction of [steps, batch, directions, width] within its row's length, so that
// every direction runs forwards. It is its own inverse. Steps past the length become zeros.
Value in_running_order(Value x, Value lengths, Recurrence::Direction direction) {
  Graph& graph = x.graph();
  const Value step = coordinate(graph, x.shape(), 0, DType::i32);
  const Value length = reshape(lengths, {1, x.dim(1), 1, 1});
  Value source = step;
  if (direction == Recurrence::Direction::backward) source = length - 1 - step;
  if (direction == Recurrence::Direction::both) {
    source = where(equal(coordinate(graph, x.shape(), 2, DType::i32), 1), length - 1 - step, step);
  }
  return gather(x, {where(less(step, length), source, -1), 1, 2, 3}, x.shape());
}

}  // namespace

std::string Recurrence::attributes() const {
  constexpr std::string_view kDirections[] = {"forward", "backward", "both"};
  return fmt::format("{} {}", cell_name(), kDirections[static_cast<int>(direction)]);
}

std::optional<OperandAxes> Recurrence::independent_along(const Node& /*node*/, int axis) const {
  if (axis != 1) return std::nullopt;
  return OperandAxes{1, kWhole, 0, 1, cell == Cell::lstm ? 1 : kWhole};
}

Dim Recurrence::multiply_adds(const Node& node) const {
  return product(node.inputs[0].shape()) * node.inputs[1].dim(2);
}

std::vector<Type> Recurrence::infer(const Values& inputs) const {
  INGOT_ASSERT(inputs.size() == 5 && inputs[0].rank() == 4 && inputs[3].rank() == 3);
  const Type& state = inputs[3].type();
  const Type y = {state.dtype, {inputs[0].dim(0), state.shape[1], state.shape[0], state.shape[2]}};
  if (cell != Cell::lstm) return {y, state};
  return {y, state, state};
}

Arrays Recurrence::evaluate(const Evaluation& evaluation) const {
  const Arrays& inputs = evaluation.inputs;
  const Sizes shape = evaluation.output_shape();
  const std::int64_t steps = shape[0];
  const std::int64_t batch = shape[1];
  const std::int64_t directions = shape[2];
  const std::int64_t hidden = shape[3];
  const std::int64_t width = gates() * hidden;
  const Reals projected = inputs[0].reals();
  const Reals weights = inputs[1].reals();
  const Sizes lengths = inputs[2].integers();
  Reals h = inputs[3].reals();
  Reals c_or_bias = inputs[4].reals();
  Reals y(steps * batch * directions * hidden);

  for (std::int64_t d = 0; d < directions && hidden > 0; ++d) {
    for (std::int64_t b = 0; b < batch; ++b) {
      const std::int64_t state = (d * batch + b) * hidden;
      const std::span<double> row_h = std::span(h).subspan(state, hidden);
      const std::int64_t length = std::clamp<std::int64_t>(lengths[b], 0, steps);
      for (std::int64_t i = 0; i < length; ++i) {
        const std::int64_t step = is_backward(direction, d) ? length - 1 - i : i;
        const std::int64_t row = (step * batch + b) * directions + d;
        const Reals product =
            recurrent_product(std::span(weights).subspan(d * width * hidden, width * hidden), row_h);
        if (cell == Cell::lstm) {
          step_lstm(&projected[row * width], product, row_h, std::span(c_or_bias).subspan(state, hidden));
        } else {
          (cell == Cell::gru ? step_gru : step_rnn)(&projected[row * width], product, row_h,
                                                    &c_or_bias[d * hidden]);
        }
        std::ranges::copy(row_h, y.begin() + row * hidden);
      }
    }
  }

  const DType dtype = inputs[3].dtype;
  Arrays results = {Array::from_reals(dtype, shape, y), Array::from_reals(dtype, inputs[3].shape, h)};
  if (cell == Cell::lstm) results.push_back(Array::from_reals(dtype, inputs[3].shape, c_or_bias));
  return results;
}

Values Recurrence::expand(const Values& inputs) const {
  const DType dtype = inputs[0].dtype();
  // The state stays wide from step to step, so that its rounding errors do not add up.
  const DType wide = arithmetic_type(dtype);
  const Dim hidden = inputs[3].dim(2);
  const auto gate = [&](Value all, int which) { return slice(all, 2, hidden * which, hidden); };
  const auto product = [&](Value h, Value weights) { return cast(matmul(cast(h, dtype), weights), wide); };

  const CellStep lstm = [&](Value input, const Values& parameters, const Values& state) -> Values {
    const Value sums = cast(input, wide) + product(state[0], parameters[0]);
    const auto opening = [&](int which) { return unary(ScalarOp::sigmoid, gate(sums, which)); };
    const Value c = opening(2) * state[1] + opening(0) * unary(ScalarOp::tanh, gate(sums, 3));
    return {opening(1) * unary(ScalarOp::tanh, c), c};
  };
  const CellStep gru = [&](Value input, const Values& parameters, const Values& state) -> Values {
    const Value x = cast(input, wide);
    const Value sums = product(state[0], parameters[0]);
    const Value update = unary(ScalarOp::sigmoid, gate(x, 0) + gate(sums, 0));
    const Value reset = unary(ScalarOp::sigmoid, gate(x, 1) + gate(sums, 1));
    const Value candidate = unary(ScalarOp::tanh, gate(x, 2) + reset * (gate(sums, 2) + parameters[1]));
    return {(1 - update) * candidate + update * state[0]};
  };
  const CellStep rnn = [&](Value input, const Values& parameters, const Values& state) -> Values {
    return {unary(ScalarOp::tanh, cast(input, wide) + product(state[0], parameters[0]) + parameters[1])};
  };

  Values parameters = {transpose(inputs[1], {0, 2, 1})};
  Values state = {cast(inputs[3], wide)};
  if (cell == Cell::lstm) {
    state.push_back(cast(inputs[4], wide));
  } else {
    parameters.push_back(unsqueeze(cast(inputs[4], wide), 1));
  }
  Values results = loop_over_steps(inputs[0], inputs[2], direction, parameters, state,
                                   cell == Cell::lstm  ? lstm
                                   : cell == Cell::gru ? gru
                                                       : rnn);
  for (Value& result : results) result = cast(result, dtype);
  return results;
}

Values loop_over_steps(Value projected, Value lengths, Recurrence::Direction direction,
                       const Values& parameters, const Values& state, const CellStep& step) {
  Graph& graph = projected.graph();
  const Dim& steps = projected.dim(0);
  lengths = clamp(lengths, 0, dim_tensor(graph, {steps}, {}, DType::i32));
  const Value ordered = transpose(in_running_order(projected, lengths, direction), {0, 2, 1, 3});

  LoopBuilder loop(graph, steps);
  Values current;
  for (const Value value : state) current.push_back(loop.carry(value));
  Values inner_parameters;
  for (const Value value : parameters) inner_parameters.push_back(loop.capture(value));
  const Value input = squeeze(slice(loop.capture(ordered), 0, loop.iteration(), 1), 0);
  const Value is_running = less(dim_tensor(loop.body(), {loop.iteration()}, {}, DType::i32),
                                reshape(loop.capture(lengths), {1, projected.dim(1), 1}));
  Values next = step(input, inner_parameters, current);
  for (std::size_t i = 0; i < next.size(); ++i) next[i] = select(is_running, next[i], current[i]);

  Values results = loop.finish(next, {next.front()});
  const Value y = in_running_order(transpose(results.back(), {0, 2, 1, 3}), lengths, direction);
  results.pop_back();
  results.insert(results.begin(), y);
  return results;
}

}  // namespace ingot
