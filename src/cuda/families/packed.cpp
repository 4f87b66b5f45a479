// Products whose weights stay in 4 or 8 bits. Up to some rows, a kernel decodes them as it multiplies; more
// repay unpacking them first, where there is room.
#include <algorithm>

#include "base/dtype.h"
#include "cuda/codegen/epilogue.h"
#include "cuda/families/family.h"
#include "cuda/families/few_rows.h"
#include "cuda/families/product.h"
#include "ir/build.h"
#include "ir/ops/quantized.h"
#include "ir/ops/weight_codes.h"

namespace ingot::cuda {
namespace {

constexpr std::int64_t kChunkCodes = 16;

class PackedKernels {
 public:
  PackedKernels(const Emitter& emitter, const Task& task)
      : emitter_(emitter),
        task_(task),
        op_(*task.as<PackedMatMul>()),
        rows_(task.inputs[0].layout.shape[0]),
        columns_(task.inputs[1].layout.shape[0].value()),
        depth_(task.inputs[1].layout.shape[1].value()),
        epilogue_(task, 1) {}

  void emit() const {
    constexpr std::int64_t kFewRowsInF32 = 8;
    const DType type = task_.inputs[0].dtype;
    const FewRowsProblem problem = on_tensor_cores();
    const std::int64_t most_rows = most_few_rows(problem, emitter_.target);
    const Dim bytes = columns_ * depth_ * static_cast<std::int64_t>(size_of(type));
    const Dim unpacks =
        is_less(std::max(most_rows, kFewRowsInF32), rows_) * emitter_.block.scratch_fits(bytes);
    if (unpacks != 1) {
      emitter_.only_if(1 - unpacks)
          .add_step(step_name("packed matmul", task_.epilogue),
                    most_rows > 0 ? few_rows_choices(emitter_, problem, true) : plain_choices(),
                    2 * rows_ * columns_ * depth_);
    }
    if (unpacks == 0) return;

    const Operand weights{.dtype = type,
                          .layout = Layout::dense({depth_, columns_}, AxisOrder{1, 0}),
                          .buffer = emitter_.block.scratch(bytes * unpacks).buffer};
    const MatMul plain;
    Task product = task_;
    product.op = &plain;
    product.inputs = {task_.inputs[0], weights};
    emitter_.only_if(unpacks).add_step("unpack weights", unpack(weights));
    emit_product(emitter_.only_if(unpacks), product);
  }

 private:
  // A constant with a row for each column, in the order of the kernels' columns.
  Value by_column(Value rows) const { return epilogue_.pairs_columns() ? Epilogue::in_turns(rows) : rows; }
  Value scales() const { return by_column(task_.inputs[2].constant); }
  Value zeros() const { return by_column(task_.inputs[3].constant); }

  plan::Address packed_weights() const {
    const Value codes = task_.inputs[1].constant;
    return emitter_.block.weight(by_column(op_.bits == 4 ? pack_nibbles(codes) : codes));
  }

  FewRowsProblem on_tensor_cores() const {
    const Operand& input = task_.inputs[0];
    return {epilogue_,
            input.dtype,
            emitter_.block.address(input),
            input.layout.strides[0],
            rows_,
            packed_weights(),
            columns_,
            depth_,
            op_.bits,
            BlockScales{scales(), zeros(), op_.block}};
  }

  KernelBuilder with_weights() const {
    BlockBuilder& block = emitter_.block;
    KernelBuilder kernel(emitter_.target, "packed.cuh");
    kernel.pointer("codes", DType::u8, packed_weights());
    kernel.pointer("scales", DType::f32, block.weight(scales()));
    const std::optional<double> zero = uniform_value(zeros());
    kernel.constant("bool", "kHasZeros", !zero);
    zero ? kernel.constant("f32", "kZero", *zero)
         : kernel.pointer("zeros", DType::f32, block.weight(zeros()));
    kernel.size("columns", columns_);
    kernel.size("chunks", depth_ / kChunkCodes);
    kernel.size("blocks", task_.inputs[2].layout.shape[1]);
    kernel.size("block_chunks", op_.block / kChunkCodes);
    return kernel;
  }

  Kernel unpack(const Operand& weights) const {
    constexpr int kThreads = 256;
    KernelBuilder kernel = with_weights();
    kernel.pointer("unpacked", weights.dtype, emitter_.block.address(weights), KernelBuilder::Use::write);
    kernel.size("threads", columns_ * depth_ / kChunkCodes);  // Unused, but a run checks that it is an int.
    return kernel.finish("unpack", fmt::format("unpack_weights<{}>", op_.bits),
                         {ceil_div(Dim(columns_ * depth_ / kChunkCodes), kThreads), kThreads});
  }

  Kernel multiply(int rows) const {
    constexpr int kWarps = 4;
    // More columns share the loads of the input, as long as they leave enough warps.
    const int columns = columns_ >= 32 * std::int64_t{emitter_.target.processors} ? 4 : 2;
    const Operand& input = task_.inputs[0];
    KernelBuilder kernel = with_weights();
    kernel.pointer("input", input.dtype, emitter_.block.address(input));
    kernel.constant("bool", "kHasBias", epilogue_.has_bias());
    if (epilogue_.has_bias())
      kernel.pointer("bias", DType::f32, emitter_.block.weight(epilogue_.padded_bias()));
    kernel.size("rows", rows_);
    kernel.wide_size("input_pitch", input.layout.strides[0]);
    epilogue_.define(kernel, emitter_.block, 1);
    return kernel.finish(
        fmt::format("packed {}x{}", rows, columns),
        fmt::format("PackedProduct<{}, {}, {}, Args, Epilogue>::run", op_.bits, rows, columns),
        {ceil_div(rows_, rows) * ceil_div(Dim(columns_), kWarps * columns), 32 * kWarps});
  }

  std::vector<Choice> plain_choices() const {
    const Dim is_one = is_at_most(rows_, 1);
    std::vector<Choice> choices;
    if (is_one != 0) choices.push_back({.guard = is_one, .candidates = {multiply(1)}});
    if (is_one != 1) choices.push_back({.candidates = {multiply(4)}});
    return choices;
  }

  const Emitter& emitter_;
  const Task& task_;
  const PackedMatMul& op_;
  Dim rows_;
  std::int64_t columns_;
  std::int64_t depth_;
  Epilogue epilogue_;
};

bool accepts_packed_product(const Node& node, const Setting& /*setting*/) {
  const auto* op = anchor_as<PackedMatMul>(node);
  return op != nullptr && node.inputs[1].dim(1).value() % kChunkCodes == 0 && op->block % kChunkCodes == 0 &&
         size_of(node.inputs[0].dtype()) > 1;
}

void emit_packed_product(const Emitter& emitter, const Task& task) { PackedKernels(emitter, task).emit(); }

}  // namespace

extern const Family kPackedProductFamily{{.takes_epilogue = true,
                                          .can_read = can_read_for_product,
                                          .can_write = can_write_product,
                                          .row_alignment = kChunkBytes},
                                         accepts_packed_product,
                                         emit_packed_product};

}  // namespace ingot::cuda
