#include "cuda/families/transposition.h"

#include <algorithm>

#include "base/dtype.h"
#include "cuda/codegen/expression.h"

namespace ingot::cuda {
namespace {

struct CopiedAxis {
  Dim size;
  Dim input_stride;
  Dim output_stride;
};

// In the output's order, and merged where they nest.
std::vector<CopiedAxis> copied_axes(const Layout& input, const Layout& output) {
  std::vector<CopiedAxis> axes;
  for (const int axis : output.order()) {
    if (output.shape[axis] == 1) continue;
    CopiedAxis next{output.shape[axis], input.strides[axis], output.strides[axis]};
    if (!axes.empty() && axes.back().input_stride == next.input_stride * next.size &&
        axes.back().output_stride == next.output_stride * next.size) {
      next.size = next.size * axes.back().size;
      axes.pop_back();
    }
    axes.push_back(std::move(next));
  }
  return axes;
}

bool is_plain_copy(const Map& map, std::span<const Operand> operands) {
  const auto has_tile_type = [](const Operand& operand) {
    return !operand.is_iota && size_of(operand.dtype) > 1 && size_of(arithmetic_type(operand.dtype)) == 4;
  };
  return map.program.is_copy() && operands.size() == 2 && std::ranges::all_of(operands, has_tile_type);
}

// How many neighbours along `contiguous` one access can take. What holds at the typical sizes is guarded for.
int lanes_along(const Operand& operand, const CopiedAxis& contiguous, Dims other_strides, Dim& guard) {
  std::erase(other_strides, Dim(1));
  for (int lanes = 4; lanes > 1; lanes /= 2) {
    const Dim fits = is_multiple(contiguous.size, lanes) *
                     is_vector_aligned(operand.dtype, lanes, operand.layout.offset, other_strides);
    if (fits.typical() == 0) continue;
    guard = guard * fits;
    return lanes;
  }
  return 1;
}

void define_matrices(KernelBuilder& kernel, const std::vector<CopiedAxis>& others) {
  std::string body;
  for (auto axis = others.rbegin(); axis != others.rend(); ++axis) {
    const std::string size = kernel.expression(axis->size, false);
    const std::string input_stride = kernel.expression(axis->input_stride, true);
    body += fmt::format("at.input += number % {0} * {1};\nat.output += number % {0} * {2};\nnumber /= {0};\n",
                        size, input_stride, kernel.expression(axis->output_stride, true));
  }
  kernel.define(
      fmt::format("struct Matrices {{\nstatic MatrixOffsets locate(const Args& args, u32 number) "
                  "{{\nMatrixOffsets at;\n{}return at;\n}}\n}};\n",
                  body));
}

}  // namespace

std::optional<Choice> transposing_copy(const Emitter& emitter, const Map& map,
                                       std::span<const Operand> operands) {
  constexpr int kThreads = 256;
  constexpr int kTileSide = 64;
  constexpr int kShortestSide = kTileSide / 2;
  // A smaller copy is over before its tiles would fill the GPU.
  constexpr std::int64_t kFewestElements = 1 << 19;
  if (!is_plain_copy(map, operands) || product(map.shape).typical() < kFewestElements) return std::nullopt;
  const Operand& input = operands[0];
  const Operand& output = operands[1];
  std::vector<CopiedAxis> others = copied_axes(input.layout, output.layout);
  Dims input_strides;
  Dims output_strides;
  for (const CopiedAxis& axis : others) {
    input_strides.push_back(axis.input_stride);
    output_strides.push_back(axis.output_stride);
  }
  const CopiedAxis down = others.back();
  others.pop_back();
  const auto contiguous = std::ranges::find(others, Dim(1), &CopiedAxis::input_stride);
  if (down.output_stride != 1 || contiguous == others.end() || std::ranges::count(input_strides, Dim(1)) != 1)
    return std::nullopt;
  const CopiedAxis across = std::move(*contiguous);
  others.erase(contiguous);
  if (std::min(across.size.typical(), down.size.typical()) < kShortestSide) return std::nullopt;

  const int tile_across = across.size.typical() == kShortestSide ? kShortestSide
                          : down.size.typical() == kShortestSide ? 2 * kTileSide
                                                                 : kTileSide;
  const int tile_down = kTileSide * kTileSide / tile_across;
  Dim guard = is_less(product(map.shape), INT32_MAX / 2);
  KernelBuilder kernel(emitter.target, "transposition.cuh");
  kernel.constant("int", "kAcross", tile_across);
  kernel.constant("int", "kDown", tile_down);
  kernel.constant("int", "kInLanes", lanes_along(input, across, input_strides, guard));
  kernel.constant("int", "kOutLanes", lanes_along(output, down, output_strides, guard));
  kernel.pointer("input", input.dtype, emitter.block.address(input));
  kernel.pointer("output", output.dtype, emitter.block.address(output), KernelBuilder::Use::write);
  kernel.size("across", across.size);
  kernel.size("down", down.size);
  kernel.wide_size("input_pitch", down.input_stride);
  kernel.wide_size("output_pitch", across.output_stride);
  define_matrices(kernel, others);
  Dim blocks = ceil_div(across.size, tile_across) * ceil_div(down.size, tile_down);
  for (const CopiedAxis& axis : others) blocks = blocks * axis.size;
  const std::string entry =
      fmt::format("Transposition<{}, {}, Matrices, Args>::run", input.dtype, output.dtype);
  return Choice{.guard = guard,
                .candidates = {kernel.finish("tiles in shared memory", entry, {blocks, kThreads})}};
}

}  // namespace ingot::cuda
