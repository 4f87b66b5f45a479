#include "base/dtype.h"
#include "cpu/compile/family.h"
#include "cpu/compile/launch_writer.h"
#include "cpu/kernels/kept_boxes.h"
#include "cpu/kernels/rank.h"
#include "cpu/run/launches.h"

namespace ingot::cpu {
namespace {

void emit_scan(const Task& task, DType /*operands*/, BlockBuilder& block) {
  const Operand& input = task.inputs[0];
  LaunchWriter launch(block);
  const ScanConfig config{.input = launch.address(input),
                          .output = launch.address(task.outputs[0]),
                          .matrices = launch.size(input.layout.shape[0]),
                          .length = launch.size(input.layout.shape[1]),
                          .width = launch.size(input.layout.shape[2]),
                          .dtype = static_cast<std::int32_t>(input.dtype),
                          .multiplies = task.as<Scan>()->combine == ScalarOp::mul};
  launch.add_step("scan", config);
}

// For Sort and TopK, which differ in the length of their results.
template <class Order>
void emit_rank(const Task& task, DType /*operands*/, BlockBuilder& block) {
  constexpr std::int64_t kLine = 64;
  const Operand& input = task.inputs[0];
  const Dim& rows = input.layout.shape[0];
  const Dim& length = input.layout.shape[1];
  const Dim& count = task.outputs[0].layout.shape[1];
  const Dim is_wide = size_of(input.dtype) > 4 ? 1 : is_less(INT32_MAX, length);
  const Dim row_bytes = round_up(ranking_bytes(length, count, is_wide), Dim(kLine));
  LaunchWriter launch(block);
  const RankConfig config{
      .input = launch.address(input),
      .output = launch.address(task.outputs[0]),
      .space =
          launch.address(block.scratch(is_less(RankConfig::kMostOwnBytes, row_bytes) * rows * row_bytes)),
      .rows = launch.size(rows),
      .length = launch.size(length),
      .count = launch.size(count),
      .row_bytes = launch.size(row_bytes),
      .dtype = static_cast<std::int32_t>(input.dtype),
      .descending = task.as<Order>()->descending};
  launch.add_step(std::string(task.op->name()), config);
}

void emit_true_positions(const Task& task, DType /*operands*/, BlockBuilder& block) {
  LaunchWriter launch(block);
  const TruePositionsConfig config{.mask = launch.address(task.inputs[0]),
                                   .output = launch.address(task.outputs[0]),
                                   .length = launch.size(task.inputs[0].layout.shape[0]),
                                   .count = launch.size(task.outputs[0].layout.shape[0])};
  launch.add_step("true positions", config);
}

void emit_suppress(const Task& task, DType /*operands*/, BlockBuilder& block) {
  const Suppress& suppress = *task.as<Suppress>();
  const Dims& shape = task.inputs[0].layout.shape;
  LaunchWriter launch(block);
  const SuppressConfig config{
      .scores = launch.address(task.inputs[0]),
      .corners = launch.address(task.inputs[1]),
      .thresholds = launch.address(task.inputs[2]),
      .output = launch.address(task.outputs[0]),
      .keys = launch.address(block.scratch(product(shape) * 8)),
      .kept = launch.address(block.scratch(shape[0] * suppress.most * KeptBoxes::kFields * 4)),
      .images = launch.size(shape[0]),
      .images_per_boxes = launch.size(floor_div(shape[0], task.inputs[1].layout.shape[0])),
      .boxes = launch.size(shape[1]),
      .classes = launch.size(shape[2]),
      .box_classes = launch.size(task.inputs[1].layout.shape[2]),
      .most = launch.size(suppress.most),
      .background = launch.size(suppress.background),
      .across_classes = suppress.across_classes};
  launch.add_step("suppress", config);
}

}  // namespace

extern const Family kScanFamily{{}, is_a<Scan>, emit_scan};
extern const Family kSortFamily{{}, is_a<Sort>, emit_rank<Sort>};
extern const Family kTopKFamily{{}, is_a<TopK>, emit_rank<TopK>};
extern const Family kTruePositionsFamily{{}, is_a<TruePositions>, emit_true_positions};
extern const Family kSuppressFamily{{}, is_a<Suppress>, emit_suppress};

}  // namespace ingot::cpu
