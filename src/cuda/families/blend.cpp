#include "ir/ops/blend.h"

#include "base/dtype.h"
#include "cuda/families/family.h"

namespace ingot::cuda {
namespace {

bool accepts_blend(const Node& node, const Setting& setting) {
  return is_a<Blend>(node, setting) && node.inputs[0].dtype() != DType::f64;
}

// A function of an axis. Constant sizes are literals, so that their loops unroll.
std::string function_of_axis(KernelBuilder& kernel, std::string_view name, const Dims& sizes) {
  std::vector<std::string> expressions;
  for (const Dim& size : sizes) expressions.push_back(kernel.expression(size, true));
  return fmt::format(
      "static i64 {}(const Args& args, int axis) {{ const i64 all[] = {{{}}}; return all[axis]; }}\n", name,
      join(expressions));
}

void emit_blend(const Emitter& emitter, const Task& task) {
  constexpr int kThreads = 256;
  const Dims& taps = task.as<Blend>()->taps;
  const Operand& table = task.inputs[0];
  const Layout& result = task.outputs[0].layout;
  int lanes = kChunkBytes / static_cast<int>(size_of(table.dtype));
  while (!provably(is_multiple(result.shape[1], lanes) * is_multiple(result.offset, lanes))) lanes /= 2;

  KernelBuilder kernel(emitter.target, "blend.cuh");
  kernel.constant("int", "kLanes", lanes);
  kernel.constant("int", "kAxes", taps.size());
  kernel.pointer("table", table.dtype, emitter.block.address(table));
  kernel.pointer("positions", DType::i32, emitter.block.address(task.inputs[1]));
  kernel.pointer("weights", DType::f32, emitter.block.address(task.inputs[2]));
  kernel.pointer("output", table.dtype, emitter.block.address(task.outputs[0]), KernelBuilder::Use::write);
  kernel.wide_size("points", result.shape[0]);
  kernel.wide_size("channels", result.shape[1]);
  const std::string sizes = function_of_axis(kernel, "size", table.layout.shape);
  kernel.define(fmt::format("struct Axes {{\n{}{}}};\n", sizes, function_of_axis(kernel, "taps", taps)));
  emitter.add_step("blend",
                   kernel.finish("channels last", fmt::format("BlendRows<{}, Axes, Args>::run", table.dtype),
                                 {.blocks = ceil_div(product(result.shape), lanes * kThreads),
                                  .threads = kThreads,
                                  .prefers_cache = true}));
}

}  // namespace

extern const Family kBlendFamily{{}, accepts_blend, emit_blend};

}  // namespace ingot::cuda
