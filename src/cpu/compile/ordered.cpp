#include <bit>

#include "base/candidate_box.h"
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

void emit_scan(const Task& task, DType /*operands*/, BlockBuilder& block) {
  const Scan& scan = *task.as<Scan>();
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

void emit_sort(const Task& task, DType /*operands*/, BlockBuilder& block) {
  const Sort& sort = *task.as<Sort>();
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

void emit_scatter(const Task& task, DType /*operands*/, BlockBuilder& block) {
  const Scatter& scatter = *task.as<Scatter>();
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

void emit_suppress(const Task& task, DType /*operands*/, BlockBuilder& block) {
  const Suppress& suppress = *task.as<Suppress>();
  const Dims& shape = task.inputs[0].layout.shape;
  LaunchWriter launch(block);
  const SuppressConfig config{
      .scores = launch.address(task.inputs[0]),
      .corners = launch.address(task.inputs[1]),
      .output = launch.address(task.outputs[0]),
      .keys = launch.address(block.scratch(product(shape) * 8)),
      .kept = launch.address(block.scratch(shape[0] * suppress.most * std::int64_t{sizeof(CandidateBox)})),
      .images = launch.size(shape[0]),
      .boxes = launch.size(shape[1]),
      .classes = launch.size(shape[2]),
      .box_classes = launch.size(task.inputs[1].layout.shape[2]),
      .most = launch.size(suppress.most),
      .background = launch.size(suppress.background),
      .least_score_bits = std::bit_cast<std::uint32_t>(suppress.least_score),
      .overlap_bits = std::bit_cast<std::uint32_t>(suppress.overlap),
      .across_classes = suppress.across_classes};
  launch.add_step("suppress", config);
}

}  // namespace

extern const Family kScanFamily{{}, is_a<Scan>, emit_scan};
extern const Family kSortFamily{{}, is_a<Sort>, emit_sort};
extern const Family kScatterFamily{{}, is_a<Scatter>, emit_scatter};
extern const Family kSuppressFamily{{}, is_a<Suppress>, emit_suppress};

}  // namespace ingot::cpu
