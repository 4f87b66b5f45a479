#include "cpu/compile/byte_tensors.h"
#include "cpu/compile/bytes.h"
#include "cpu/compile/family.h"
#include "cpu/compile/packing.h"
#include "cpu/compile/product_output.h"

namespace ingot::cpu {
namespace {

// Whether to read the right operand where it lies. Packing it costs a pass, which few rows do not repay.
Dim stays_unpacked(const Task& task) {
  constexpr std::int64_t kMostRows = 8;
  constexpr std::int64_t kLeastDepth = 64;
  const Operand& right = task.inputs[1];
  const int rank = right.layout.rank();
  if (right.constant || task.inputs[0].dtype != DType::f32 || right.layout.strides[rank - 2] != 1) return 0;
  return is_at_most(task.inputs[0].layout.shape[rank - 2], kMostRows) *
         is_at_most(kLeastDepth, right.layout.shape[rank - 2]);
}

LaunchSpec unpacked_matmul(const Task& task, const ProductOutput& output, const Dim& guard,
                           BlockBuilder& block) {
  const Layout& right = task.inputs[1].layout;
  const int rank = right.rank();
  LaunchWriter launch(block);
  return launch.finish(UnpackedMatMulConfig{.rows = launch.size(task.inputs[0].layout.shape[rank - 2]),
                                            .depth = launch.size(right.shape[rank - 2]),
                                            .columns = launch.size(right.shape[rank - 1]),
                                            .left = launch.tensor(task.inputs[0], rank - 1),
                                            .right = launch.tensor(task.inputs[1]),
                                            .right_type = static_cast<std::int32_t>(task.inputs[1].dtype),
                                            .epilogue = output.config(launch)},
                       guard);
}

void emit_matmul(const Task& task, DType operands, BlockBuilder& block) {
  const Operand& right = task.inputs[1];
  const int rank = right.layout.rank();
  const Dim is_unpacked = stays_unpacked(task);
  const Operand left =
      is_unpacked == 1 ? task.inputs[0] : as_words(task.inputs[0], operands, row_major(rank), block);
  std::optional<Packed> packed;
  if (is_unpacked != 1) {
    packed = pack(right,
                  {.shape = right.layout.shape,
                   .order = row_major(rank),
                   .operands = operands,
                   .is_needed = 1 - is_unpacked},
                  block);
  }

  const ProductOutput output(task, ProductOutput::Kind::matrices, block);
  std::vector<LaunchSpec> variants;
  if (is_unpacked != 0) variants.push_back(unpacked_matmul(task, output, is_unpacked, block));
  if (packed) {
    LaunchWriter launch(block);
    variants.push_back(launch.finish(MatMulConfig{
        .rows = launch.size(left.layout.shape[rank - 2]),
        .depth = launch.size(left.layout.shape.back()),
        .columns = launch.size(right.layout.shape[rank - 1]),
        .left = launch.tensor(left, rank - 1),
        .right = {.address = launch.address(packed->address), .strides = launch.sizes(packed->batch_strides)},
        .operands = static_cast<std::int32_t>(operands),
        .epilogue = output.config(launch)}));
  }
  block.add_step("matmul" + output.name_suffix(), std::move(variants),
                 2 * right.layout.shape[rank - 2] * product(task.outputs[0].layout.shape));
  output.finish();
}

bool accepts_matmul(const Node& node) {
  return is_a<MatMul>(node) &&
         (has_real_operands(node) || is_byte_product(node) || has_whole_byte_words(node));
}

bool accepts_plain_matmul(const Node& node) {
  return is_a<MatMul>(node) && (node.inputs[0].dtype() == DType::f64 || node.inputs[0].dtype() == DType::i32);
}

void emit_plain_matmul(const Task& task, DType /*operands*/, BlockBuilder& block) {
  const Dims& shape = task.outputs[0].layout.shape;
  const Dim& depth = task.inputs[0].layout.shape.back();
  LaunchWriter launch(block);
  const PlainMatMulConfig config{.batch = launch.sizes(std::span(shape).first(shape.size() - 2)),
                                 .rows = launch.size(shape[shape.size() - 2]),
                                 .depth = launch.size(depth),
                                 .columns = launch.size(shape.back()),
                                 .left = launch.tensor(task.inputs[0]),
                                 .right = launch.tensor(task.inputs[1]),
                                 .result = launch.tensor(task.outputs[0]),
                                 .dtype = static_cast<std::int32_t>(task.outputs[0].dtype)};
  launch.add_step("matmul", config, 2 * depth * product(shape));
}

bool is_wide_matmul(const Task& task) {
  const Dims& weights = task.inputs[1].layout.shape;
  return (task.inputs[1].constant || has_pairs_of_bf16(task.inputs[1])) && all_constant(weights) &&
         is_wide_layer(weights[weights.size() - 2].value(), weights.back().value());
}

std::vector<PackedMatrix> matrices_of_matmul(const Node& node) {
  const Value right = node.inputs[1];
  if (!right.is_constant() || right.rank() != 2 || right.dtype() != DType::f32) return {};
  return {{right, {.shape = right.shape(), .order = row_major(2)}}};
}

}  // namespace

extern const Family kMatMulFamily{
    {.takes_epilogue = true, .can_read = can_read_for_matmul, .can_write = has_contiguous_rows},
    accepts_matmul,
    emit_matmul,
    is_wide_matmul,
    matrices_of_matmul};

extern const Family kPlainMatMulFamily{{.can_read = can_read_for_matmul, .can_write = has_contiguous_rows},
                                       accepts_plain_matmul,
                                       emit_plain_matmul};

}  // namespace ingot::cpu
