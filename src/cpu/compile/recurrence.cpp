#include "cpu/compile/emit.h"
#include "cpu/compile/launch_writer.h"
#include "cpu/compile/packing.h"
#include "cpu/run/launches.h"

namespace ingot::cpu {

void emit_recurrence(const Recurrence& recurrence, const Task& task, BlockBuilder& block) {
  const bool is_lstm = recurrence.cell == Recurrence::Cell::lstm;
  const int directions = recurrence.direction == Recurrence::Direction::both ? 2 : 1;
  const Dim& steps = task.inputs[0].layout.shape[0];
  const Dim& batch = task.inputs[0].layout.shape[1];
  const Dim& hidden = task.inputs[1].layout.shape[2];
  const Packed weights =
      pack(task.inputs[1], {{directions, recurrence.gates(), hidden, hidden}, {0, 1, 3, 2}}, block);

  LaunchWriter launch(block);
  const RecurrenceConfig config{.steps = launch.size(steps),
                                .batch = launch.size(batch),
                                .hidden = launch.size(hidden),
                                .gates = recurrence.gates(),
                                .directions = directions,
                                .last_is_backward = recurrence.direction != Recurrence::Direction::forward,
                                .weights = launch.address(weights.address),
                                .states = launch.address(block.scratch(batch * hidden * directions * 2 * 4)),
                                .projected = launch.tensor(task.inputs[0]),
                                .lengths = launch.tensor(task.inputs[2]),
                                .first_hidden = launch.tensor(task.inputs[3]),
                                .first_cell_or_bias = launch.tensor(task.inputs[4]),
                                .output = launch.tensor(task.outputs[0]),
                                .last_hidden = launch.tensor(task.outputs[1]),
                                .last_cell = is_lstm ? launch.tensor(task.outputs[2]) : TensorRef()};
  launch.add_step(is_lstm ? "lstm" : "gru", config,
                  steps * batch * hidden * hidden * 2 * directions * recurrence.gates());
}

}  // namespace ingot::cpu
