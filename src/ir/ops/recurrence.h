#pragma once

#include <functional>

#include "ir/graph.h"

namespace ingot {

// The serial part of an LSTM, a GRU or a plain RNN with the usual activations. The input's projection, which
// is one large product, comes before it. Gates are in ONNX's order: i, o, f, c for an LSTM; z, r, h for a
// GRU.
//   0 projected  [steps, batch, directions, gates * hidden], with the biases added
//   1 weights    [directions, gates * hidden, hidden]
//   2 lengths    [batch], i32, clamped to [0, steps]; later steps give zeros and leave the state alone
//   3 h          [directions, batch, hidden]
//   4 LSTM: c    [directions, batch, hidden]
//     GRU: bias  [directions, hidden], added to the candidate's recurrent product before the reset gate
//                multiplies it (ONNX's linear_before_reset)
//     RNN: bias  [directions, hidden], added to the recurrent product
//   -> y [steps, batch, directions, hidden], the last h and, for an LSTM, the last c
// A backward direction starts at step length - 1. All but `lengths` have one type.
struct Recurrence final : Op {
  static constexpr int kLengths = 2;
  enum class Cell { lstm, gru, rnn };
  enum class Direction { forward, backward, both };
  Recurrence(Cell cell, Direction direction) : cell(cell), direction(direction) {}
  Cell cell;
  Direction direction;

  int gates() const { return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1; }
  std::string_view cell_name() const {
    return cell == Cell::lstm ? "lstm" : cell == Cell::gru ? "gru" : "rnn";
  }

  std::string_view name() const override { return "recurrence"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  Values expand(const Values& inputs) const override;

  Traits traits() const override { return {.is_composite = true, .is_product = true}; }
  Role role(const Node& /*node*/, int operand) const override {
    return operand == kLengths ? Role::exact : Role::matrix;
  }
  std::optional<OperandAxes> independent_along(const Node& node, int axis) const override;
  Dim multiply_adds(const Node& node) const override;
};

// One step of a recurrent cell: the next state, whose first value is also the step's output. `input` and the
// state are [directions, batch, ...].
using CellStep = std::function<Values(Value input, const Values& parameters, const Values& state)>;

// A Loop over the steps of `projected`, which is laid out as a Recurrence's is; so are `lengths` and the
// results, which are y and the last state.
Values loop_over_steps(Value projected, Value lengths, Recurrence::Direction direction,
                       const Values& parameters, const Values& state, const CellStep& step);

}  // namespace ingot
