#include "ir/ops/fourier.h"

#include <algorithm>
#include <bit>

#include "cuda/families/family.h"

namespace ingot::cuda {
namespace {

constexpr std::int64_t kPointsPerThread = 4;
constexpr std::int64_t kMostFourierThreads = 1024;

// A real row is transformed as half as many complex points.
std::int64_t complex_points(std::size_t parts, const Dim& length) {
  return length.value() / (parts == 1 ? 2 : 1);
}

bool accepts_fourier(const Node& node, const Setting& setting) {
  if (!is_a<Fourier>(node, setting) || node.inputs[0].dtype() != DType::f32) return false;
  const Dim& length = node.inputs[0].dim(2);
  const std::int64_t points = complex_points(node.inputs.size(), length);
  return std::has_single_bit(static_cast<std::uint64_t>(length.value())) && points >= 4 * kPointsPerThread &&
         points <= kMostFourierThreads * kPointsPerThread;
}

// The two parts may be interleaved. Any wider step would waste most of what each access moves.
bool is_near(const Dim& step) { return step == 1 || step == 2; }

bool has_near_columns(const Node& /*node*/, int /*index*/, const Operand& operand) {
  return is_near(operand.layout.strides[2]) || operand.layout.strides[2] == 0;
}

// A spectrogram is usually wanted by frequency, and then by frame.
bool has_near_rows_or_columns(const Node& node, int index, const Operand& operand) {
  return has_near_columns(node, index, operand) || is_near(operand.layout.strides[1]);
}

// Whether each number's two parts can be written at once.
bool are_aligned_pairs(const Operand& real, const Operand& imaginary) {
  const auto is_even = [](const Dim& size) { return provably(is_multiple(size, 2)); };
  return real.buffer == imaginary.buffer && real.layout.strides == imaginary.layout.strides &&
         imaginary.layout.offset == real.layout.offset + 1 && is_even(real.layout.offset) &&
         std::ranges::all_of(real.layout.strides, is_even);
}

void emit_fourier(const Emitter& emitter, const Task& task) {
  constexpr std::int64_t kFewestThreads = 128;
  constexpr std::int64_t kRowsPerSector = 4;
  const Dims& shape = task.inputs[0].layout.shape;
  const Dim rows = shape[0] * shape[1];
  const bool rows_are_neighbours = is_near(task.outputs[0].layout.strides[1]);
  const std::int64_t members = complex_points(task.inputs.size(), shape[2]) / kPointsPerThread;
  const auto threads = static_cast<int>(
      std::clamp(members * (rows_are_neighbours ? kRowsPerSector : 1), kFewestThreads, kMostFourierThreads));

  KernelBuilder kernel(emitter.target, "fourier.cuh");
  kernel.constant("bool", "kIsReal", task.inputs.size() == 1);
  kernel.constant("int", "kLength", shape[2]);
  kernel.constant("bool", "kRowsAreNeighbours", rows_are_neighbours);
  kernel.constant("bool", "kWritesPairs", are_aligned_pairs(task.outputs[0], task.outputs[1]));
  kernel.constant("int", "kFrequencies", task.as<Fourier>()->frequencies);
  kernel.size("rows", rows);
  kernel.size("rows_per_batch", shape[1]);
  const auto declare = [&](const std::string& name, const Operand& part, KernelBuilder::Use use) {
    kernel.pointer(name, DType::f32, emitter.block.address(part), use);
    kernel.wide_size(name + "_batch", part.layout.strides[0]);
    kernel.wide_size(name + "_row", part.layout.strides[1]);
    kernel.wide_size(name + "_step", part.layout.strides[2]);
  };
  declare("real", task.inputs[0], KernelBuilder::Use::read);
  if (task.inputs.size() > 1) declare("imaginary", task.inputs[1], KernelBuilder::Use::read);
  declare("real_out", task.outputs[0], KernelBuilder::Use::write);
  declare("imaginary_out", task.outputs[1], KernelBuilder::Use::write);
  emitter.add_step("fourier", kernel.finish("in shared memory", "FourierRows<Args>::run",
                                            {ceil_div(rows * members, threads), threads}));
}

}  // namespace

extern const Family kFourierFamily{
    {.can_read = has_near_columns, .can_write = has_near_rows_or_columns}, accepts_fourier, emit_fourier};

}  // namespace ingot::cuda
