// One step of a recurrent cell, after its product.
#pragma once

#include <cstdint>

namespace ingot::cpu {

// Some units of one sequence. Gates are in the order of ir/ops/recurrence.h.
struct CellStep {
  std::int64_t units;
  const float* projected;
  std::int64_t projected_gate_stride;
  const float* recurrent;  // The previous state times the weights.
  std::int64_t recurrent_gate_stride;
  float* hidden;  // Receives the new state.
};

// `cell` is updated in place.
void step_lstm(const CellStep& step, float* cell);
void step_gru(const CellStep& step, const float* previous, const float* bias);
void step_rnn(const CellStep& step, const float* bias);

}  // namespace ingot::cpu
