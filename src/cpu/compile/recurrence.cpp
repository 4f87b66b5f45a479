#include "cpu/compile/family.h"
#include "cpu/compile/launch_writer.h"
#include "cpu/compile/packing.h"
#include "cpu/run/launches.h"

namespace ingot::cpu {
namespace {

void emit_recurrence(const Task& task, DType /*operands*/, BlockBuilder& block) {
  const Recurrence& recurrence = *task.as<Recurrence>();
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
  launch.add_step(std::string(recurrence.cell_name()), config,
                  steps * batch * hidden * hidden * 2 * directions * recurrence.gates());
}

bool accepts_recurrence(const Node& node) { return is_a<Recurrence>(node) && has_real_operands(node); }

bool can_read_for_recurrence(const Node& node, int index, const Operand& operand) {
  if (index == 1) return operand.constant || operand.layout.is_dense();
  return index == Recurrence::kLengths || has_contiguous_rows(node, index, operand);
}

}  // namespace

extern const Family kRecurrenceFamily{{.can_read = can_read_for_recurrence, .can_write = has_contiguous_rows},
                                      accepts_recurrence,
                                      emit_recurrence};

}  // namespace ingot::cpu
