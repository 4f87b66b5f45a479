#include "ir/ops/blend.h"

#include "cpu/compile/family.h"
#include "cpu/compile/launch_writer.h"
#include "cpu/run/launches.h"

namespace ingot::cpu {
namespace {

bool accepts_blend(const Node& node) { return is_a<Blend>(node) && has_real_operands(node); }

void emit_blend(const Task& task, DType /*operands*/, BlockBuilder& block) {
  const Dims& taps = task.as<Blend>()->taps;
  const Dims& result = task.outputs[0].layout.shape;
  LaunchWriter launch(block);
  const BlendConfig config{.table = launch.address(task.inputs[0]),
                           .positions = launch.address(task.inputs[1]),
                           .weights = launch.address(task.inputs[2]),
                           .output = launch.address(task.outputs[0]),
                           .sizes = launch.sizes(std::span(task.inputs[0].layout.shape).first(taps.size())),
                           .taps = launch.sizes(taps),
                           .points = launch.size(result[0]),
                           .channels = launch.size(result[1])};
  launch.add_step("blend", config, 2 * product(result) * product(taps));
}

}  // namespace

extern const Family kBlendFamily{{}, accepts_blend, emit_blend};

}  // namespace ingot::cpu
