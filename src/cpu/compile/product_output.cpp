#include "cpu/compile/product_output.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "cpu/compile/family.h"
#include "cpu/compile/translate.h"
#include "ir/ops/products.h"

namespace ingot::cpu {
namespace {

// The start of an epilogue that a kernel does in registers; see Destination.
struct InRegisters {
  int bias = -1;  // An input of the epilogue.
  int residual = -1;
  float low = -INFINITY;
  float high = INFINITY;
  int result = -1;  // The instruction whose value that gives, or -1 for the accumulator.
};

// The one instruction that reads `value`, and reads it once; or -1.
int only_reader(const Program& program, int value) {
  int reader = -1;
  for (int i = value + 1; i <= program.result(); ++i) {
    for (const int argument : program.code[i].args) {
      if (argument != value) continue;
      if (reader >= 0) return -1;
      reader = i;
    }
  }
  return reader;
}

bool absorb_addend(InRegisters& part, const Instruction& addend, std::span<const Operand> inputs) {
  if (addend.op != ScalarOp::load || part.low > -INFINITY || part.high < INFINITY) return false;
  const Operand& input = inputs[addend.input];
  const int column_axis = input.layout.rank() - 1;
  if (input.dtype != DType::f32 || !input.layout.is_contiguous(column_axis)) return false;
  const bool is_one_row = input.layout.strides[column_axis - 1] == 0;
  int& role = is_one_row && part.bias < 0 ? part.bias : part.residual;
  if (role >= 0) return false;
  role = addend.input;
  return true;
}

bool absorb_bound(InRegisters& part, ScalarOp op, const Instruction& bound) {
  const auto value = static_cast<float>(bound.real);
  // A product's kernel would take a subnormal bound for zero.
  if (bound.op != ScalarOp::literal || std::fpclassify(value) == FP_SUBNORMAL ||
      !(value >= part.low && value <= part.high))
    return false;
  (op == ScalarOp::max ? part.low : part.high) = value;
  return true;
}

InRegisters match_register_part(const Program& program, std::span<const Operand> inputs) {
  const auto is_accumulator = [](const Instruction& i) { return i.op == ScalarOp::accumulator; };
  InRegisters part;
  if (std::count_if(program.code.begin(), program.code.end(), is_accumulator) != 1) return part;
  part.result = static_cast<int>(std::find_if(program.code.begin(), program.code.end(), is_accumulator) -
                                 program.code.begin());
  for (int reader = 0; (reader = only_reader(program, part.result)) >= 0; part.result = reader) {
    const Instruction& next = program.code[reader];
    if (next.args.size() != 2) break;
    const Instruction& other = program.code[next.args[next.args[0] == part.result ? 1 : 0]];
    const bool is_bound = next.op == ScalarOp::max || next.op == ScalarOp::min;
    const bool is_absorbed = next.op == ScalarOp::add ? absorb_addend(part, other, inputs)
                                                      : is_bound && absorb_bound(part, next.op, other);
    if (!is_absorbed) break;
  }
  return part;
}

// The epilogue, with the accumulator and `also` loaded from input `sums`.
Program reading_sums(Program program, int sums, int also = -1) {
  for (int i = 0; i <= program.result(); ++i) {
    if (program.code[i].op == ScalarOp::accumulator || i == also) {
      program.code[i] = {.op = ScalarOp::load, .type = program.code[i].type, .input = sums};
    }
  }
  return program;
}

}  // namespace

std::optional<Layout> as_pixels(const Layout& image) {
  AxisOrder axes = channels_last(image.rank());
  axes.pop_back();
  const std::optional<Dim> stride = image.merged_stride(axes);
  if (!stride) return std::nullopt;
  Dim pixels = 1;
  for (const int axis : axes) pixels = pixels * image.shape[axis];
  return Layout{{pixels, image.shape[1]}, {*stride, image.strides[1]}, image.offset};
}

ProductOutput::ProductOutput(const Task& task, Kind kind, BlockBuilder& block, bool can_stage)
    : task_(task),
      kind_(kind),
      block_(block),
      by_lines_(kind == Kind::image && can_stage && !as_pixels(task.outputs[0].layout)),
      in_kernel_(can_apply_in_kernel(can_stage)),
      sums_(task.outputs[0]) {
  sums_.dtype = sum_type(task.inputs[0].dtype);
  if (in_kernel_) return;
  const Dims shape = sums_.layout.shape;
  sums_ = block.scratch_tensor(sums_.dtype, shape);
  if (kind == Kind::image) sums_.layout = Layout::dense(shape, channels_last(static_cast<int>(shape.size())));
}

std::optional<Layout> ProductOutput::as_matrices(const Layout& layout) const {
  if (by_lines_) return layout.transposed(channels_last(layout.rank()));
  return kind_ == Kind::image ? as_pixels(layout) : layout;
}

bool ProductOutput::can_apply_in_kernel(bool can_stage) const {
  const auto is_matrix = [&](const Operand& operand) { return as_matrices(operand.layout).has_value(); };
  return (can_stage || !has_wrong_width()) && is_matrix(task_.outputs[0]) &&
         std::all_of(task_.epilogue_inputs.begin(), task_.epilogue_inputs.end(), is_matrix);
}

std::string ProductOutput::name_suffix() const {
  return in_kernel_ && task_.epilogue != nullptr ? " + " + summary_of(task_.epilogue->program) : "";
}

Program ProductOutput::epilogue() const {
  return task_.epilogue != nullptr ? task_.epilogue->program
                                   : Program{{{.op = ScalarOp::accumulator, .type = sums_.dtype}}};
}

EpilogueConfig ProductOutput::config(LaunchWriter& launch) const {
  std::vector<Operand> operands = in_kernel_ ? task_.epilogue_inputs : std::vector<Operand>();
  const auto sums = static_cast<int>(operands.size());
  operands.push_back(in_kernel_ ? task_.outputs[0] : sums_);

  std::vector<TensorRef> tensors;
  for (Operand& operand : operands) {
    const std::optional<Layout> matrices = as_matrices(operand.layout);
    INGOT_ASSERT(matrices.has_value());
    // The address first: a constant's is found from its own layout.
    TensorRef tensor = launch.tensor(operand, 0);
    operand.layout = *matrices;
    tensor.strides = launch.sizes(operand.layout.strides);
    tensors.push_back(tensor);
  }
  tensors.push_back(tensors.back());
  operands.back().dtype = sums_.dtype;

  const Program program = epilogue();
  const Dims& shape = operands.back().layout.shape;
  const bool starts_in_registers = in_kernel_ && !by_lines_ && task_.inputs[0].dtype == DType::f32;
  const InRegisters part = starts_in_registers ? match_register_part(program, operands) : InRegisters();
  EpilogueConfig config{.batch = launch.sizes(std::span(shape).first(shape.size() - 2)),
                        .operands = launch.list(tensors),
                        .stages_sums = in_kernel_ && (has_wrong_width() || by_lines_),
                        .line_length = by_lines_ ? launch.size(shape[shape.size() - 2]) : SizeRef(),
                        .bias = part.bias,
                        .residual = part.residual,
                        .low_bits = std::bit_cast<std::uint32_t>(part.low),
                        .high_bits = std::bit_cast<std::uint32_t>(part.high)};
  const bool is_finished = part.result == program.result() || program.code.size() == 1;
  if (in_kernel_ && (!is_finished || by_lines_ || sums_.dtype != task_.outputs[0].dtype)) {
    config.rest = translate(reading_sums(program, sums, part.result), operands,
                            static_cast<int>(shape.size()), task_.outputs[0].dtype, launch);
  }
  return config;
}

void ProductOutput::finish() const {
  if (in_kernel_) return;
  std::vector<Operand> inputs = task_.epilogue_inputs;
  const Program program = reading_sums(epilogue(), static_cast<int>(inputs.size()));
  inputs.push_back(sums_);
  const Operand& output = task_.outputs[0];
  emit_map(Map(output.layout.shape, program, output.dtype), inputs, output, block_);
}

}  // namespace ingot::cpu
