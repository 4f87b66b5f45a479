#include <bit>

#include "cpu/compile/emit.h"
#include "cpu/compile/launch_writer.h"
#include "cpu/run/launches.h"

namespace ingot::cpu {

void emit_attention(const Attention& attention, const Task& task, DType operands, BlockBuilder& block) {
  const Dims& query = task.inputs[0].layout.shape;
  const Dims& value = task.inputs[2].layout.shape;
  LaunchWriter launch(block);
  const AttentionConfig config{
      .batch = launch.size(query[0]),
      .heads = launch.size(query[1]),
      .key_heads = launch.size(value[1]),
      .queries = launch.size(query[2]),
      .keys = launch.size(value[2]),
      .depth = launch.size(query[3]),
      .value_depth = launch.size(value[3]),
      .query = launch.tensor(task.inputs[0]),
      .key = launch.tensor(task.inputs[1]),
      .value = launch.tensor(task.inputs[2]),
      .bias = task.inputs.size() > 3 ? launch.tensor(task.inputs[3]) : TensorRef(),
      .output = launch.tensor(task.outputs[0]),
      .scale_bits = std::bit_cast<std::uint32_t>(static_cast<float>(attention.scale)),
      .zero_undefined_rows = attention.zero_undefined_rows,
      .may_use_bf16 = operands == DType::bf16};
  launch.add_step("attention", config, 2 * query[0] * query[1] * query[2] * value[2] * (query[3] + value[3]));
}

}  // namespace ingot::cpu
