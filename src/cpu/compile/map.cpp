#include "cpu/compile/family.h"
#include "cpu/compile/translate.h"
#include "cpu/run/launches.h"
#include "lower/step_names.h"

namespace ingot::cpu {

std::string summary_of(const Program& program) {
  const std::vector<std::string_view> names = operations_of(program);
  return names.empty() ? "copy" : join(names, " + ");
}

void emit_map(const Map& map, std::span<const Operand> inputs, const Operand& output, BlockBuilder& block) {
  const auto rank = static_cast<int>(map.shape.size());
  LaunchWriter launch(block);
  std::vector<TensorRef> operands;
  for (const Operand& input : inputs) operands.push_back(launch.tensor(input, rank));
  operands.push_back(launch.tensor(output));

  const MapConfig config{.shape = launch.sizes(map.shape),
                         .reduced_axes = launch.list(map.reduced_axes),
                         .one_per_row = map.one_per_row(),
                         .operands = launch.list(operands),
                         .program = translate(map.program, inputs, rank, output.dtype, launch)};
  launch.add_step(summary_of(map.program), config);
}

extern const Family kMapFamily{{}, is_a<Map>, [](const Task& task, DType /*operands*/, BlockBuilder& block) {
                                 emit_map(*task.as<Map>(), task.inputs, task.outputs[0], block);
                               }};

}  // namespace ingot::cpu
