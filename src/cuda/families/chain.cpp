// Two layers of the same rows as one kernel; see kernels/chain.cuh.
#include "ir/ops/chain.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/math.h"
#include "cuda/families/family.h"
#include "cuda/families/product.h"
#include "cuda/kernels/hopper_tile.h"
#include "ir/build.h"

namespace ingot::cuda {
namespace {

constexpr int kPieceBytes = 128;
constexpr int kPairsOfPiece = kPieceBytes / 2;
constexpr int kRowsOfChainWarp = 16;
constexpr int kRowsOfStrip = 64;
constexpr int kBytesOfChainStep = 32;
constexpr int kColumnsOfChunk = 64;

struct ChainTile {
  int groups = 1;
  int slots = 2;
};

// All but the number of rows.
struct ChainShape {
  std::int64_t input_bytes = 0;  // Of a row.
  std::int64_t middle_columns = 0;
  std::int64_t columns = 0;
  std::int64_t element_bytes = 1;  // Of the input and the middle.

  std::int64_t input_steps() const { return ceil_div(input_bytes, kBytesOfChainStep); }
  std::int64_t middle_pieces() const { return middle_columns * element_bytes / kPieceBytes; }
  // Zero if wgmma has none.
  int width() const {
    constexpr std::array kWidths{32, 64, 96, 128, 192, 256};
    const auto* found = std::ranges::lower_bound(kWidths, columns);
    return found != kWidths.end() ? *found : 0;
  }
  std::int64_t weight_bytes() const {
    return (middle_columns * ceil_div(input_bytes, kPieceBytes) + middle_pieces() * width()) * kPieceBytes;
  }
  std::int64_t shared_bytes(const ChainTile& tile) const {
    return kBarrierBytes + 4 * tile.groups * tile.slots * kSlotBytes + weight_bytes();
  }

  // The likely fastest first.
  std::vector<ChainTile> tiles(const Target& target) const {
    constexpr int kOtherRegisters = 72;  // With a chunk's sums.
    constexpr int kRegistersOfGroups = 512;
    constexpr int kMostSlots = 6;
    std::vector<ChainTile> all;
    if (width() == 0 || middle_columns * element_bytes % kPieceBytes != 0) return all;
    const std::int64_t registers = 4 * input_steps() + width() / 2 + kOtherRegisters;
    for (const int groups : {2, 3, 4}) {
      const std::int64_t room = (target.shared_bytes - shared_bytes({groups, 0})) / (4 * groups * kSlotBytes);
      if (registers <= kRegistersOfGroups / groups && room >= 2)
        all.push_back({groups, static_cast<int>(std::min<std::int64_t>(room, kMostSlots))});
    }
    return all;
  }
};

// One of the two, as if it ran alone.
Epilogue epilogue_of_link(const Fused& layer, const Operand& input, std::span<const Operand> extras,
                          const Operand& output) {
  return {Task{.fused = &layer,
               .inputs = {input},
               .epilogue_inputs = {extras.begin(), extras.end()},
               .outputs = {output}},
          1};
}

class ChainKernels {
 public:
  ChainKernels(const Emitter& emitter, const Task& task)
      : emitter_(emitter),
        task_(task),
        op_(*task.as<Chain>()),
        input_(task.inputs[0], 1),
        first_weights_(as_rows(task.inputs[1].constant)),
        second_weights_(as_rows(task.inputs[op_.second_weights()].constant)),
        middle_(middle_operand()),
        first_(epilogue_of_link(op_.first, input_.operand,
                                std::span(task.inputs).first(op_.second_weights()).subspan(2), middle_)),
        second_(epilogue_of_link(op_.second, middle_,
                                 std::span(task.inputs).subspan(op_.second_weights() + 1), task.outputs[0])),
        shape_{input_.columns.value() * element_bytes(), first_weights_.dim(0).value(),
               second_weights_.dim(0).value(), element_bytes()},
        backwards_(emitter.choose_backwards()) {}

  Dim flops() const { return 2 * input_.rows * shape_.middle_columns * (input_.columns + shape_.columns); }

  std::vector<Choice> choices() const {
    const Dims problem{input_.rows, input_.columns, shape_.middle_columns, shape_.columns};
    return choices_by_size(emitter_, input_.rows, task_.outputs[0].dtype, problem,
                           [&](std::int64_t, const SizeAt&) {
                             Options options;
                             for (const ChainTile& tile : shape_.tiles(emitter_.target))
                               options.push_back({label_of(tile), [&, tile] { return make_kernel(tile); }});
                             return options;
                           });
  }

 private:
  static std::string label_of(const ChainTile& tile) {
    return fmt::format("wgmma chain, {} warpgroups, {} slots", tile.groups, tile.slots);
  }
  std::int64_t element_bytes() const { return static_cast<std::int64_t>(size_of(input_.operand.dtype)); }

  // [columns, depth]
  static Value as_rows(Value weights) {
    return weights.rank() == 2 ? transpose(weights, {1, 0})
                               : reshape(weights, {weights.dim(0), weights.dim(1)});
  }

  // It has no memory: only its type and its shape count.
  Operand middle_operand() const {
    Dims shape = input_.operand.layout.shape;
    shape[1] = first_weights_.dim(0);
    return {.dtype = op_.first.epilogue.dtype(), .layout = Layout::dense(shape)};
  }

  TensorMapSpec piece_map(const Matrix& matrix) const {
    return matrix.tensor_map(emitter_.block, kRowsOfChainWarp,
                             kPieceBytes / static_cast<int>(size_of(matrix.operand.dtype)));
  }

  void declare_layer(KernelBuilder& kernel, const std::string& name, const std::string& struct_name,
                     const Epilogue& epilogue, Value weights, int panel_rows) const {
    BlockBuilder& block = emitter_.block;
    const auto lanes = static_cast<int>(4 / size_of(epilogue.output().operand.dtype));
    const Dim pairs = weights.dim(1).value() * element_bytes() / 2;
    kernel.map(name + "_weight_map", {block.weight(lanes == 4 ? in_quads(weights) : weights),
                                      {pairs, weights.dim(0)},
                                      {pairs},
                                      {kPairsOfPiece, panel_rows}});
    if (const Matrix* staged = epilogue.stageable()) kernel.map(name + "_staged_map", piece_map(*staged));
    kernel.constant("bool", fmt::format("k{}HasBias", struct_name), epilogue.has_bias());
    if (epilogue.has_bias()) kernel.pointer(name + "_bias", DType::f32, block.weight(epilogue.padded_bias()));
    epilogue.define(kernel, block, lanes, true, struct_name);
  }

  void declare_kept(KernelBuilder& kernel) const {
    kernel.constant("int", "kKeptStep", op_.kept_step);
    if (op_.kept_step == 0) return;
    const Matrix kept(task_.outputs[1], 1);
    if (op_.kept_step == 1) return kernel.map("middle_map", piece_map(kept), KernelBuilder::Use::write);
    kernel.pointer("kept", DType::u8, emitter_.block.address(kept.operand), KernelBuilder::Use::write);
    kernel.wide_size("kept_pitch", kept.row_strides.empty() ? 0 : kept.row_strides[0] * element_bytes());
    kernel.size("height", middle_.layout.shape[2]);
    kernel.size("width", middle_.layout.shape[3]);
    kernel.size("kept_height", kept.operand.layout.shape[2]);
    kernel.size("kept_width", kept.operand.layout.shape[3]);
  }

  Kernel make_kernel(const ChainTile& tile) const {
    KernelBuilder kernel(emitter_.target, "chain.cuh");
    kernel.constant("int", "kGroups", tile.groups);
    kernel.constant("int", "kSlots", tile.slots);
    kernel.constant("int", "kInputSteps", shape_.input_steps());
    kernel.constant("int", "kWidth", shape_.width());
    kernel.map("input_map", piece_map(input_));
    kernel.map("output_map", piece_map(second_.output()), KernelBuilder::Use::write);
    declare_layer(kernel, "first", "First", first_, first_weights_, kColumnsOfChunk);
    declare_layer(kernel, "second", "Second", second_, second_weights_, shape_.width());
    declare_kept(kernel);
    const Dim strips = ceil_div(input_.rows, kRowsOfStrip);
    kernel.size("rows", input_.rows);
    kernel.size("strips", strips);
    kernel.size("columns", shape_.columns);
    kernel.size("middle_pieces", shape_.middle_pieces());
    kernel.size("backwards", backwards_ ? 1 : 0);
    kernel.use_tensor_cores(middle_.dtype);
    const std::string entry = fmt::format("Chain<{}, {}, Args, First, Second>::run",
                                          kernel.type(input_.operand.dtype), kernel.type(middle_.dtype));
    constexpr int kThreadsOfGroup = 128;
    return kernel.finish(label_of(tile), entry,
                         {min(strips, emitter_.target.processors), kThreadsOfGroup * tile.groups,
                          static_cast<int>(shape_.shared_bytes(tile))});
  }

  const Emitter& emitter_;
  const Task& task_;
  const Chain& op_;
  Matrix input_;
  Value first_weights_;
  Value second_weights_;
  Operand middle_;
  Epilogue first_;
  Epilogue second_;
  ChainShape shape_;
  bool backwards_;
};

bool accepts_chain(const Node& node, const Setting& setting) {
  const auto* op = node.as<Chain>();
  if (op == nullptr || !setting.target.has_wgmma || !setting.target.compiles_all_bytes()) return false;
  const Type& input = node.inputs[0].type();
  const Type middle = op->middle_type(node.inputs);
  // One name must describe the precision of both.
  const bool are_alike = is_float(input.dtype) ? middle.dtype == input.dtype
                                               : middle.dtype == DType::u8 || middle.dtype == DType::i8;
  const auto row_bytes = [](const Type& type) {
    return type.shape[1].value() * static_cast<std::int64_t>(size_of(type.dtype));
  };
  const auto has_plain_rows = [&](const Type& type) {
    const bool has_type = size_of(type.dtype) == 1 || type.dtype == DType::f16 || type.dtype == DType::bf16;
    return has_type && row_bytes(type) > 0 && row_bytes(type) % kChunkBytes == 0;
  };
  if (!are_alike || !has_plain_rows(input) || !has_plain_rows(node.types[0])) return false;
  const ChainShape shape{row_bytes(input), middle.shape[1].value(), node.output().dim(1).value(),
                         static_cast<std::int64_t>(size_of(input.dtype))};
  return !shape.tiles(setting.target).empty();
}

bool is_chain_layout(const Node& /*node*/, int /*index*/, const Operand& operand) {
  return Matrix(operand, 1).is_plain();
}

bool can_read_for_chain(const Node& node, int index, const Operand& operand) {
  return index > 0 || is_chain_layout(node, index, operand);
}

void emit_chain(const Emitter& emitter, const Task& task) {
  const Chain& op = *task.as<Chain>();
  const ChainKernels kernels(emitter, task);
  const char* layer = task.inputs[0].layout.rank() > 2 ? "conv 1x1" : "matmul";
  emitter.add_step(
      fmt::format("{} + {}", step_name(layer, &op.first.epilogue), step_name(layer, &op.second.epilogue)),
      kernels.choices(), kernels.flops());
}

}  // namespace

extern const Family kChainFamily{
    {.can_read = can_read_for_chain, .can_write = is_chain_layout, .row_alignment = kChunkBytes},
    accepts_chain,
    emit_chain};

}  // namespace ingot::cuda
