#include "cpu/compile/emit.h"
#include "cpu/compile/translate.h"
#include "cpu/run/launches.h"

namespace ingot::cpu {
namespace {

std::int32_t encode_combiner(ScalarOp op, DType type) {
  // A sum of bools must stay 0 or 1.
  if (type == DType::boolean && op == ScalarOp::add) op = ScalarOp::max;
  return static_cast<std::int32_t>(operation_for(op).value_or(Operation::add));
}

}  // namespace

void emit_scan(const Scan& scan, const Task& task, BlockBuilder& block) {
  const Operand& input = task.inputs[0];
  LaunchWriter launch(block);
  const ScanConfig config{.input = launch.address(input),
                          .output = launch.address(task.outputs[0]),
                          .rows = launch.size(input.layout.shape[0]),
                          .length = launch.size(input.layout.shape[1]),
                          .dtype = static_cast<std::int32_t>(input.dtype),
                          .operation = encode_combiner(scan.combine, input.dtype)};
  launch.add_step("scan", config);
}

void emit_sort(const Sort& sort, const Task& task, BlockBuilder& block) {
  const Operand& input = task.inputs[0];
  LaunchWriter launch(block);
  const SortConfig config{.input = launch.address(input),
                          .output = launch.address(task.outputs[0]),
                          .keys = launch.address(block.scratch(product(input.layout.shape) * 8)),
                          .rows = launch.size(input.layout.shape[0]),
                          .length = launch.size(input.layout.shape[1]),
                          .dtype = static_cast<std::int32_t>(input.dtype),
                          .descending = sort.descending};
  launch.add_step("sort", config);
}

void emit_scatter(const Scatter& scatter, const Task& task, BlockBuilder& block) {
  const Operand& data = task.inputs[0];
  LaunchWriter launch(block);
  const ScatterConfig config{
      .data = launch.address(data),
      .targets = launch.address(task.inputs[1]),
      .updates = launch.address(task.inputs[2]),
      .output = launch.address(task.outputs[0]),
      .rows = launch.size(data.layout.shape[0]),
      .width = launch.size(data.layout.shape[1]),
      .count = launch.size(task.inputs[1].layout.shape[0]),
      .dtype = static_cast<std::int32_t>(data.dtype),
      .replaces = !scatter.combine.has_value(),
      .operation = encode_combiner(scatter.combine.value_or(ScalarOp::add), data.dtype)};
  launch.add_step("scatter", config);
}

}  // namespace ingot::cpu
