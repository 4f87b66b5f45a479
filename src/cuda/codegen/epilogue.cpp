#include "cuda/codegen/epilogue.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/math.h"
#include "cuda/codegen/expression.h"
#include "cuda/families/family.h"
#include "ir/build.h"

namespace ingot::cuda {
namespace {

bool is_constant_row(const Matrix& matrix) {
  return matrix.operand.stored && matrix.operand.layout.offset.is_constant() &&
         matrix.column_stride.is_constant() && matrix.columns.is_constant() &&
         std::all_of(matrix.row_strides.begin(), matrix.row_strides.end(),
                     [](const Dim& stride) { return stride == 0; });
}

// With room for a tile beyond the last column.
Dim padded_width(const Dim& columns) {
  constexpr std::int64_t kWidestTile = 256;
  return round_up(columns, 8) + kWidestTile;
}

Value padded_row(const Matrix& row) {
  const Value flat = reshape(row.operand.stored, {product(row.operand.stored.shape())});
  const Dim count = row.column_stride == 0 ? 1 : row.columns;
  const Value values = cast(slice(flat, 0, row.operand.layout.offset, count, row.column_stride), DType::f32);
  return pad_to(broadcast_to(values, {row.columns}), 0, padded_width(row.columns));
}

// Sizes and strides are arguments, so that layers that differ only in those share a kernel.
std::string row_offset(KernelBuilder& kernel, const Matrix& matrix) {
  std::string offset = matrix.operand.is_iota ? kernel.variable(matrix.operand.layout.offset) : "0";
  Dim inner = 1;
  for (size_t axis = matrix.row_sizes.size(); axis-- > 0; inner = inner * matrix.row_sizes[axis]) {
    if (matrix.row_strides[axis] == 0) continue;
    offset += " + row";
    if (inner != 1) offset += fmt::format(" / u32({})", kernel.variable(inner));
    if (axis > 0) offset += fmt::format(" % u32({})", kernel.variable(matrix.row_sizes[axis]));
    offset += " * " + kernel.variable(matrix.row_strides[axis]);
  }
  return offset;
}

// One tensor's part of the struct.
struct Accessor {
  Accessor(KernelBuilder& kernel, const Matrix& matrix, std::string name, int lanes) : name(std::move(name)) {
    const bool whole_runs = provably(is_multiple(matrix.columns, lanes));
    const bool aligned = provably(
        is_vector_aligned(matrix.operand.dtype, lanes, matrix.operand.layout.offset, matrix.row_strides));
    is_packed = matrix.column_stride == 1 && whole_runs && aligned && !matrix.operand.is_iota;
    const bool is_simple = matrix.column_stride == 0 || matrix.column_stride == 1;
    const std::string stride =
        is_simple ? to_string(matrix.column_stride) : kernel.variable(matrix.column_stride);
    lane_offset = fmt::format("row.{} + (column + l) * {}", this->name, stride);
    lane_valid =
        whole_runs ? "valid" : fmt::format("valid && column + l < {}", kernel.variable(matrix.columns));
  }

  std::string name;
  bool is_packed;
  std::string lane_offset;
  std::string lane_valid;
};

}  // namespace

Matrix::Matrix(const Operand& operand, int column_axis)
    : operand(operand),
      rows(1),
      columns(operand.layout.shape[column_axis]),
      column_stride(operand.layout.strides[column_axis]) {
  for (int axis = 0; axis < operand.layout.rank(); ++axis) {
    const Dim& size = operand.layout.shape[axis];
    const Dim& stride = operand.layout.strides[axis];
    if (axis == column_axis || size == 1) continue;
    rows = rows * size;
    if (!row_sizes.empty() && row_strides.back() == stride * size) {
      row_sizes.back() = row_sizes.back() * size;
      row_strides.back() = stride;
    } else {
      row_sizes.push_back(size);
      row_strides.push_back(stride);
    }
  }
}

bool Matrix::is_plain() const {
  const bool is_half = operand.dtype == DType::f16 || operand.dtype == DType::bf16;
  const bool is_bytes = size_of(operand.dtype) == 1 && provably(is_multiple(columns, 16));
  if ((!is_half && !is_bytes) || operand.is_iota || row_sizes.size() > 1 ||
      (column_stride != 1 && columns != 1))
    return false;
  return (row_strides.empty() || row_strides[0].typical() > 0) &&
         provably(is_vector_aligned(operand.dtype, 16, operand.layout.offset, row_strides));
}

Dim Matrix::in_pairs(const Dim& count) const {
  return size_of(operand.dtype) == 1 ? floor_div(count, 2) : count;
}

TensorMapSpec Matrix::tensor_map(BlockBuilder& block, int box_rows, int box_columns) const {
  return {block.address(operand),
          {in_pairs(columns), rows},
          {row_strides.empty() ? round_up(columns, 8) : in_pairs(row_strides[0])},
          {static_cast<int>(in_pairs(box_columns).value()), box_rows}};
}

Epilogue::Epilogue(const Task& task, int column_axis, std::optional<DType> sums)
    : program_{{{.op = ScalarOp::accumulator, .type = arithmetic_type(sum_type(task.inputs[0].dtype))}}},
      sums_(sums.value_or(program_.code[0].type)),
      output_(task.outputs[0], column_axis) {
  for (const Operand& input : task.epilogue_inputs) inputs_.emplace_back(input, column_axis);
  if (task.epilogue != nullptr) program_ = task.epilogue->program;
  if (size_of(task.inputs[0].dtype) > 1) take_bias();
}

void Epilogue::take_bias() {
  std::vector<Instruction>& code = program_.code;
  const auto is_sums = [&](int index) { return code[index].op == ScalarOp::accumulator; };
  Instruction* reader = nullptr;
  for (Instruction& at : code) {
    if (std::none_of(at.args.begin(), at.args.end(), is_sums)) continue;
    if (reader != nullptr) return;
    reader = &at;
  }
  if (reader == nullptr || reader->op != ScalarOp::add) return;
  const Instruction& term = code[reader->args[is_sums(reader->args[0]) ? 1 : 0]];
  if (term.op != ScalarOp::load || !is_constant_row(inputs_[term.input])) return;

  bias_ = padded_row(inputs_[term.input]);
  *reader = {.op = ScalarOp::accumulator};
}

const Matrix* Epilogue::stageable() const {
  const auto found = std::find_if(inputs_.begin(), inputs_.end(), [&](const Matrix& input) {
    return input.is_plain() && !is_constant_row(input) &&
           size_of(input.operand.dtype) == size_of(output_.operand.dtype);
  });
  return found != inputs_.end() ? &*found : nullptr;
}

int Epilogue::cost() const {
  int total = 0;
  for (const Instruction& at : program_.code)
    total += is_costly(at.op) ? 6 : static_cast<int>(!at.args.empty());
  return total;
}

void Epilogue::define(KernelBuilder& kernel, BlockBuilder& block, int lanes, bool staged) const {
  const std::vector<Instruction>& code = program_.code;
  const StoreWriter store(program_, {program_.result(), output_.operand.dtype});

  const std::string each_lane = fmt::format("_Pragma(\"unroll\") for (int l = 0; l < {}; ++l) ", lanes);
  std::string row_members;
  std::string locating;
  std::string pinning;
  const auto add_tensor = [&](const Matrix& matrix, const std::string& name) {
    row_members += fmt::format("i64 {}; ", name);
    locating += row_offset(kernel, matrix) + ", ";
    pinning += fmt::format("asm volatile(\"\" : \"+l\"(row.{})); ", name);
    return Accessor(kernel, matrix, name, lanes);
  };

  std::string loaded_members;
  std::string loading;
  std::string warming;

  const Matrix* by_tma = staged ? stageable() : nullptr;
  if (by_tma != nullptr)
    loaded_members = fmt::format("Packed<{}, {}> staged; ", kernel.type(by_tma->operand.dtype), lanes);
  const auto load = [&](const Matrix& input, const std::string& name) -> std::string {
    if (&input == by_tma) return "loaded.staged[l]";
    if (is_constant_row(input) && arithmetic_type(input.operand.dtype) == DType::f32) {
      kernel.pointer(name, DType::f32, block.weight(padded_row(input)));
      loaded_members += fmt::format("Lanes<f32, {}> {}; ", lanes, name);
      loading += fmt::format("loaded.{0} = load_constants<{1}>(args.{0} + column);\n", name, lanes);
      warming += fmt::format("keep_in_l2(args.{1} + column); hold(load_constants<{0}>(args.{1} + column)); ",
                             lanes, name);
      return fmt::format("loaded.{}[l]", name);
    }
    if (!input.operand.is_iota) kernel.pointer(name, input.operand.dtype, block.address(input.operand));
    const Accessor at = add_tensor(input, name);
    if (at.is_packed) {
      loaded_members += fmt::format("Packed<{}, {}> {}; ", input.operand.dtype, lanes, name);
      loading +=
          fmt::format("loaded.{0} = cuda::load<{1}>(args.{0} + row.{0} + column, valid);\n", name, lanes);
    } else {
      const std::string element = input.operand.is_iota ? at.lane_offset
                                                        : fmt::format("cuda::load<1>(args.{} + {}, {})[0]",
                                                                      name, at.lane_offset, at.lane_valid);
      loaded_members += fmt::format("{} {}[{}]; ", arithmetic_type(input.operand.dtype), name, lanes);
      loading += fmt::format("{}loaded.{}[l] = {};\n", each_lane, name, element);
    }
    return fmt::format("loaded.{}[l]", name);
  };
  ScalarWriter writer(kernel, block, program_, store.maths);
  const std::string applying = writer.statements(
      {&store.instruction, 1}, [&](int index, auto /*arguments*/) -> std::optional<std::string> {
        const Instruction& at = code[index];
        if (at.op == ScalarOp::load) return load(inputs_[at.input], "operand_" + writer.name(index));
        const bool converts_sums =
            at.op == ScalarOp::cast && at.type == sums_ && code[at.args[0]].op == ScalarOp::accumulator;
        if (at.op == ScalarOp::accumulator || converts_sums) return "sums[l]";
        return std::nullopt;
      });

  std::string storing;
  if (!staged) {
    store.declare(kernel, "output", block.address(output_.operand));
    const Accessor at = add_tensor(output_, "output");
    storing =
        at.is_packed
            ? fmt::format("cuda::store<{}>(args.output + row.output + column, result.lane, valid);", lanes)
            : fmt::format("{}cuda::store<1>(args.output + {}, result.lane + l, {});", each_lane,
                          at.lane_offset, at.lane_valid);
  }
  kernel.include("scalar.cuh");
  kernel.type(store.dtype);
  if (store.saturates) kernel.include("saturating.cuh");
  kernel.define(fmt::format(R"(struct Epilogue {{
using Stored = {};
using Result = Lanes<{}, {}>;
static constexpr bool kHasStaged = {};
struct Row {{ {}}};
struct Loaded {{ {}}};
static Row locate(const Args& args, u32 row) {{ return {{{}}}; }}
static void pin(Row& row) {{ {}}}
static void load_early(const Args& args, int column) {{ {}}}
static Loaded load(const Args& args, const Row& row, int column, bool valid) {{
Loaded loaded;
{}return loaded;
}}
static Result apply(const Args& args, const Loaded& loaded, const Lanes<{}, {}>& sums) {{
Result result;
{}{{
{}result[l] = {};
}}
return result;
}}
static void store(const Args& args, const Row& row, int column, bool valid, const Result& result) {{ {} }}
}};
)",
                            store.type, code[store.instruction].type, lanes, by_tma != nullptr, row_members,
                            loaded_members, locating, pinning, warming, loading, sums_, lanes, each_lane,
                            applying, writer.name(store.instruction), storing));
}

}  // namespace ingot::cuda
