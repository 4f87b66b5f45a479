#include "ir/ops/in_place.h"

#include "base/dtype.h"
#include "cpu/compile/family.h"
#include "cpu/compile/translate.h"
#include "cpu/run/launches.h"

namespace ingot::cpu {
namespace {

std::int32_t encode_combiner(ScalarOp op, DType type) {
  // A sum of bools must stay 0 or 1.
  if (type == DType::boolean && op == ScalarOp::add) op = ScalarOp::max;
  return static_cast<std::int32_t>(operation_for(op).value_or(Operation::add));
}

void emit_scatter(const Task& task, DType /*operands*/, BlockBuilder& block) {
  const std::optional<ScalarOp> combine = task.as<Scatter>()->combine;
  const Operand& output = task.outputs[0];
  // Narrow floats are only ever replaced, which moves their bits.
  const DType bits = size_of(output.dtype) == 1 ? DType::u8 : DType::u16;
  const DType dtype = arithmetic_type(output.dtype) == output.dtype ? output.dtype : bits;
  LaunchWriter launch(block);
  const ScatterConfig config{.targets = launch.address(task.inputs[1]),
                             .updates = launch.address(task.inputs[2]),
                             .output = launch.address(output),
                             .rows = launch.size(output.layout.shape[0]),
                             .width = launch.size(output.layout.shape[1]),
                             .count = launch.size(task.inputs[1].layout.shape[0]),
                             .dtype = static_cast<std::int32_t>(dtype),
                             .replaces = !combine.has_value(),
                             .operation = encode_combiner(combine.value_or(ScalarOp::add), dtype)};
  launch.add_step("scatter", config);
}

void emit_update(const Task& task, DType /*operands*/, BlockBuilder& block) {
  const Operand& output = task.outputs[0];
  const Dims& shape = output.layout.shape;
  LaunchWriter launch(block);
  const UpdateConfig config{.part = launch.tensor(task.inputs[1], 3),
                            .starts = launch.address(task.inputs[2]),
                            .output = launch.address(output),
                            .matrices = launch.size(shape[0] * shape[1]),
                            .matrices_per_start = launch.size(shape[1]),
                            .length = launch.size(shape[2]),
                            .count = launch.size(task.inputs[1].layout.shape[2]),
                            .width = launch.size(shape[3]),
                            .element_bytes = static_cast<std::int32_t>(size_of(output.dtype)),
                            .wraps = task.as<Update>()->wraps};
  launch.add_step("update", config);
}

bool can_read_for_update(const Node& /*node*/, int index, const Operand& operand) {
  return index == 1 ? operand.layout.is_contiguous(3) : operand.layout.is_dense();
}

bool can_write_update(const Node& /*node*/, int /*index*/, const Operand& operand) {
  return operand.layout.is_dense();
}

}  // namespace

extern const Family kScatterFamily{{}, is_a<Scatter>, emit_scatter};
extern const Family kUpdateFamily{
    {.can_read = can_read_for_update, .can_write = can_write_update}, writes_slice, emit_update};

}  // namespace ingot::cpu
