#include "cpu/compile/emit.h"
#include "cpu/compile/packing.h"
#include "cpu/compile/product_output.h"

namespace ingot::cpu {

void emit_matmul(const Task& task, BlockBuilder& block) {
  const Operand& left = task.inputs[0];
  const Operand& right = task.inputs[1];
  const int rank = left.layout.rank();
  const Dim& depth = left.layout.shape[rank - 1];
  const Packed packed = pack(right, {right.layout.shape, row_major(rank)}, block);

  const ProductOutput output(task, ProductOutput::Kind::matrices, block);
  LaunchWriter launch(block);
  const MatMulConfig config{
      .rows = launch.size(left.layout.shape[rank - 2]),
      .depth = launch.size(depth),
      .columns = launch.size(right.layout.shape[rank - 1]),
      .left = launch.tensor(left, rank - 1),
      .right = {.address = launch.address(packed.address), .strides = launch.sizes(packed.batch_strides)},
      .epilogue = output.config(launch)};
  launch.add_step("matmul" + output.name_suffix(), config, 2 * depth * product(task.outputs[0].layout.shape));
  output.finish();
}

}  // namespace ingot::cpu
