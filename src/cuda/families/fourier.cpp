#include "ir/ops/fourier.h"

#include <bit>

#include "cuda/families/family.h"

namespace ingot::cuda {
namespace {

constexpr std::int64_t kPointsPerThread = 4;

// A real row is transformed as half as many complex points.
std::int64_t complex_points(std::size_t parts, const Dim& length) {
  return length.value() / (parts == 1 ? 2 : 1);
}

bool accepts_fourier(const Node& node, const Setting& setting) {
  constexpr std::int64_t kMostThreads = 1024;
  if (!is_a<Fourier>(node, setting) || node.inputs[0].dtype() != DType::f32) return false;
  const Dim& length = node.inputs[0].dim(1);
  const std::int64_t points = complex_points(node.inputs.size(), length);
  return std::has_single_bit(static_cast<std::uint64_t>(length.value())) && points >= 4 * kPointsPerThread &&
         points <= kMostThreads * kPointsPerThread;
}

// The two parts may be interleaved. Any wider step would waste most of what each access moves.
bool has_near_columns(const Node& /*node*/, int /*index*/, const Operand& operand) {
  const Dim& step = operand.layout.strides[1];
  return step == 0 || step == 1 || step == 2;
}

void emit_fourier(const Emitter& emitter, const Task& task) {
  constexpr std::int64_t kFewestThreads = 128;
  const Dims& shape = task.inputs[0].layout.shape;
  const std::int64_t members = complex_points(task.inputs.size(), shape[1]) / kPointsPerThread;
  const auto threads = static_cast<int>(std::max(members, kFewestThreads));

  KernelBuilder kernel(emitter.target, "fourier.cuh");
  kernel.constant("bool", "kIsReal", task.inputs.size() == 1);
  kernel.constant("int", "kLength", shape[1]);
  kernel.constant("int", "kFrequencies", task.as<Fourier>()->frequencies);
  kernel.wide_size("rows", shape[0]);
  const auto declare = [&](const std::string& name, const Operand& part, KernelBuilder::Use use) {
    kernel.pointer(name, DType::f32, emitter.block.address(part), use);
    kernel.wide_size(name + "_row", part.layout.strides[0]);
    kernel.size(name + "_step", part.layout.strides[1]);
  };
  declare("real", task.inputs[0], KernelBuilder::Use::read);
  if (task.inputs.size() > 1) declare("imaginary", task.inputs[1], KernelBuilder::Use::read);
  declare("real_out", task.outputs[0], KernelBuilder::Use::write);
  declare("imaginary_out", task.outputs[1], KernelBuilder::Use::write);
  emitter.add_step("fourier", kernel.finish("in shared memory", "FourierRows<Args>::run",
                                            {ceil_div(shape[0] * members, threads), threads}));
}

}  // namespace

extern const Family kFourierFamily{
    {.can_read = has_near_columns, .can_write = has_near_columns}, accepts_fourier, emit_fourier};

}  // namespace ingot::cuda
