#include "cpu/kernels/cells.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/cells.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

HWY_INLINE Vector projected(const CellStep& step, int gate, int64_t unit) {
  return load_up_to(step.projected + gate * step.projected_gate_stride + unit, step.units - unit);
}

HWY_INLINE Vector recurrent(const CellStep& step, int gate, int64_t unit) {
  return load_up_to(step.recurrent + gate * step.recurrent_gate_stride + unit, step.units - unit);
}

HWY_INLINE Vector gate_input(const CellStep& step, int gate, int64_t unit) {
  return projected(step, gate, unit) + recurrent(step, gate, unit);
}

void lstm_units(const CellStep& step, float* cell) {
  for (int64_t i = 0; i < step.units; i += kLanes) {
    const int64_t left = step.units - i;
    const Vector input = sigmoid(gate_input(step, 0, i));
    const Vector output = sigmoid(gate_input(step, 1, i));
    const Vector forget = sigmoid(gate_input(step, 2, i));
    const Vector candidate = tanh(gate_input(step, 3, i));
    const Vector state = hn::MulAdd(forget, load_up_to(cell + i, left), input * candidate);
    store_up_to(state, cell + i, left);
    store_up_to(output * tanh(state), step.hidden + i, left);
  }
}

void gru_units(const CellStep& step, const float* previous, const float* bias) {
  for (int64_t i = 0; i < step.units; i += kLanes) {
    const int64_t left = step.units - i;
    const Vector update = sigmoid(gate_input(step, 0, i));
    const Vector reset = sigmoid(gate_input(step, 1, i));
    const Vector candidate =
        tanh(hn::MulAdd(reset, recurrent(step, 2, i) + load_up_to(bias + i, left), projected(step, 2, i)));
    store_up_to(hn::MulAdd(update, load_up_to(previous + i, left), (splat(1) - update) * candidate),
                step.hidden + i, left);
  }
}

void rnn_units(const CellStep& step, const float* bias) {
  for (int64_t i = 0; i < step.units; i += kLanes) {
    const int64_t left = step.units - i;
    store_up_to(tanh(gate_input(step, 0, i) + load_up_to(bias + i, left)), step.hidden + i, left);
  }
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void step_lstm(const CellStep& step, float* cell) { INGOT_DISPATCH(lstm_units)(step, cell); }

void step_gru(const CellStep& step, const float* previous, const float* bias) {
  INGOT_DISPATCH(gru_units)(step, previous, bias);
}

void step_rnn(const CellStep& step, const float* bias) { INGOT_DISPATCH(rnn_units)(step, bias); }

}  // namespace ingot::cpu
#endif
