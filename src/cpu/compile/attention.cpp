#include <bit>

#include "cpu/compile/family.h"
#include "cpu/compile/launch_writer.h"
#include "cpu/compile/translate.h"
#include "cpu/run/launches.h"
#include "ir/ops/attention.h"

namespace ingot::cpu {
namespace {

constexpr int kScoreRank = 4;

void emit_attention(const Task& task, DType operands, BlockBuilder& block) {
  const Attention& attention = *task.as<Attention>();
  const Dims& query = task.inputs[0].layout.shape;
  const Dims& value = task.inputs[2].layout.shape;
  LaunchWriter launch(block);
  std::vector<Operand> operands_of_scores(task.inputs.begin() + attention.first_extra(), task.inputs.end());
  std::vector<TensorRef> extras;
  for (const Operand& extra : operands_of_scores) extras.push_back(launch.tensor(extra, kScoreRank));
  operands_of_scores.push_back({.layout = Layout::dense({1, 1, query[2], value[2]})});
  const auto score_program = [&](bool with_mask) {
    const Program program =
        attention.whole_score(with_mask).with_accumulator_from(static_cast<int>(extras.size()));
    return translate(program, operands_of_scores, kScoreRank, DType::f32, launch);
  };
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
      .output = launch.tensor(task.outputs[0]),
      .visible = attention.has_visibility ? launch.tensor(task.inputs[Attention::visible]) : TensorRef(),
      .unmasked = attention.scores.code.empty() ? BytecodeProgram() : score_program(false),
      .masked = attention.has_visibility ? score_program(true) : BytecodeProgram(),
      .extras = launch.list(extras),
      .scale_bits = std::bit_cast<std::uint32_t>(static_cast<float>(attention.scale)),
      .zero_rows = static_cast<std::int32_t>(attention.zero_rows),
      .may_use_bf16 = operands == DType::bf16};
  launch.add_step("attention", config, 2 * query[0] * query[1] * query[2] * value[2] * (query[3] + value[3]));
}

bool accepts_attention(const Node& node) { return is_a<Attention>(node) && has_real_operands(node); }

// The keys and the values are packed anyway.
bool can_read_for_attention(const Node& node, int index, const Operand& operand) {
  return index > 0 || has_contiguous_rows(node, index, operand);
}

}  // namespace

extern const Family kAttentionFamily{{.can_read = can_read_for_attention, .can_write = has_contiguous_rows},
                                     accepts_attention,
                                     emit_attention,
                                     [](const Task& /*task*/) { return true; }};

}  // namespace ingot::cpu
