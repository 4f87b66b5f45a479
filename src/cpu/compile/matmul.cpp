#include "cpu/compile/bytes.h"
#include "cpu/compile/family.h"
#include "cpu/compile/packing.h"
#include "cpu/compile/product_output.h"

namespace ingot::cpu {
namespace {

void emit_matmul(const Task& task, DType operands, BlockBuilder& block) {
  const Operand& right = task.inputs[1];
  const int rank = right.layout.rank();
  const Dim& depth = right.layout.shape[rank - 2];
  const Operand left = as_words(task.inputs[0], operands, row_major(rank), block);
  const Packed packed =
      pack(right, {.shape = right.layout.shape, .order = row_major(rank), .operands = operands}, block);

  const ProductOutput output(task, ProductOutput::Kind::matrices, block);
  LaunchWriter launch(block);
  const MatMulConfig config{
      .rows = launch.size(left.layout.shape[rank - 2]),
      .depth = launch.size(left.layout.shape.back()),
      .columns = launch.size(right.layout.shape[rank - 1]),
      .left = launch.tensor(left, rank - 1),
      .right = {.address = launch.address(packed.address), .strides = launch.sizes(packed.batch_strides)},
      .operands = static_cast<std::int32_t>(operands),
      .epilogue = output.config(launch)};
  launch.add_step("matmul" + output.name_suffix(), config, 2 * depth * product(task.outputs[0].layout.shape));
  output.finish();
}

bool accepts_matmul(const Node& node) {
  return is_a<MatMul>(node) && (has_real_operands(node) || is_byte_product(node));
}

bool is_wide_matmul(const Task& task) {
  const Dims& weights = task.inputs[1].layout.shape;
  return task.inputs[1].constant &&
         is_wide_layer(weights[weights.size() - 2].value(), weights.back().value());
}

}  // namespace

extern const Family kMatMulFamily{
    {.takes_epilogue = true, .can_read = can_read_for_matmul, .can_write = has_contiguous_rows},
    accepts_matmul,
    emit_matmul,
    is_wide_matmul};

}  // namespace ingot::cpu
