#include "base/math.h"
#include "cpu/compile/family.h"
#include "cpu/compile/packing.h"
#include "cpu/compile/product_output.h"
#include "cpu/kernels/byte_product.h"
#include "ir/build.h"
#include "ir/ops/weight_codes.h"

namespace ingot::cpu {
namespace {

std::int64_t codes_per_word(const PackedMatMul& op) { return 32 / op.bits; }

// Of [columns, depth].
PackedMatrix by_column(Value matrix) {
  const DType operands = matrix.dtype() == DType::u8 ? DType::u8 : DType::f32;
  return {matrix, {.shape = matrix.shape(), .order = {1, 0}, .operands = operands}};
}

plan::Address store_by_column(Value matrix, BlockBuilder& block) {
  return pack({.constant = matrix}, by_column(matrix).view, block).address;
}

// In whole words.
Value bytes_of_codes(const PackedMatMul& op, Value codes) {
  const Value bytes = op.bits == 4 ? pack_nibbles(codes) : codes;
  return pad_to(bytes, 1, round_up(bytes.dim(1), kBytesPerWord));
}

// Whether no word of its weights spans two blocks.
bool has_whole_words(const PackedMatMul& op, const Dim& depth) {
  return depth != 0 && (op.block % codes_per_word(op) == 0 || op.block >= depth.value());
}

void emit_coded_matmul(const Task& task, DType /*operands*/, BlockBuilder& block) {
  const PackedMatMul& op = *task.as<PackedMatMul>();
  const Operand& left = task.inputs[0];
  const Value codes = task.inputs[1].constant;
  const std::optional<double> one_zero = uniform_value(task.inputs[3].constant);
  const Value zeros =
      one_zero ? full(codes.graph(), {kPanelWidth, 1}, DType::f32, *one_zero) : task.inputs[3].constant;

  const ProductOutput output(task, ProductOutput::Kind::matrices, block);
  LaunchWriter launch(block);
  const CodedMatMulConfig config{.rows = launch.size(left.layout.shape[0]),
                                 .depth = launch.size(codes.dim(1)),
                                 .columns = launch.size(codes.dim(0)),
                                 .left = launch.tensor(left, 1),
                                 .codes = launch.address(store_by_column(bytes_of_codes(op, codes), block)),
                                 .scales = launch.address(store_by_column(task.inputs[2].constant, block)),
                                 .zeros = launch.address(store_by_column(zeros, block)),
                                 .has_one_zero = one_zero.has_value(),
                                 .bits = op.bits,
                                 .block = static_cast<std::int32_t>(ingot::round_up(
                                     std::min(op.block, codes.dim(1).value()), codes_per_word(op))),
                                 .rounds_input = op.rounds_input,
                                 .epilogue = output.config(launch)};
  launch.add_step(fmt::format("matmul by {}-bit weights{}", op.bits, output.name_suffix()), config,
                  2 * codes.dim(1) * product(task.outputs[0].layout.shape));
  output.finish();
}

bool accepts_packed_matmul(const Node& node) {
  const auto* op = anchor_as<PackedMatMul>(node);
  return op != nullptr && has_real_operands(node) && has_whole_words(*op, node.inputs[1].dim(1));
}

std::vector<PackedMatrix> matrices_of_coded_matmul(const Node& node) {
  return {by_column(bytes_of_codes(*node.as<PackedMatMul>(), node.inputs[1])), by_column(node.inputs[2])};
}

}  // namespace

extern const Family kPackedMatMulFamily{
    {.takes_epilogue = true, .can_read = can_read_for_matmul, .can_write = has_contiguous_rows},
    accepts_packed_matmul,
    emit_coded_matmul,
    nullptr,
    matrices_of_coded_matmul};

}  // namespace ingot::cpu
