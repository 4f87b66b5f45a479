#include "cuda/compile/epilogue.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/math.h"
#include "cuda/compile/expression.h"
#include "cuda/compile/families.h"
#include "ir/build.h"

namespace ingot::cuda {
namespace {

bool is_constant_row(const Matrix& matrix) {
  return matrix.operand.stored && matrix.operand.layout.offset.is_constant() &&
         matrix.column_stride.is_constant() && matrix.columns.is_constant() &&
         std::all_of(matrix.row_strides.begin(), matrix.row_strides.end(),
                     [](const Dim& stride) { return stride == 0; });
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
  if (!hides_fast_maths(operand.dtype) || row_sizes.size() > 1 || (column_stride != 1 && columns != 1))
    return false;
  return (row_strides.empty() || row_strides[0].typical() > 0) &&
         provably(is_vector_aligned(operand.dtype, 8, operand.layout.offset, row_strides));
}

TensorMapSpec Matrix::tensor_map(BlockBuilder& block, int box_rows, int box_columns) const {
  return {block.address(operand),
          {columns, rows},
          {row_strides.empty() ? round_up(columns, 8) : row_strides[0]},
          {box_columns, box_rows}};
}

Epilogue::Epilogue(const Task& task, int column_axis)
    : program_(task.epilogue != nullptr ? *task.epilogue : Program{{{.op = ScalarOp::accumulator}}}),
      output_(task.outputs[0], column_axis) {
  for (const Operand& input : task.epilogue_inputs) inputs_.emplace_back(input, column_axis);
  take_bias();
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

  const Matrix& row = inputs_[term.input];
  const Value flat = reshape(row.operand.stored, {product(row.operand.stored.shape())});
  const Dim count = row.column_stride == 0 ? 1 : row.columns;
  bias_ = broadcast_to(cast(slice(flat, 0, row.operand.layout.offset, count, row.column_stride), DType::f32),
                       {row.columns});
  *reader = {.op = ScalarOp::accumulator};
}

Value Epilogue::padded_bias(Graph* graph) const {
  constexpr std::int64_t kWidestTile = 256;
  const Dim padded = round_up(output_.columns, 8) + kWidestTile;
  return bias_ ? pad_to(bias_, 0, padded) : full(*graph, {padded}, DType::f32, 0);
}

const Matrix* Epilogue::stageable() const {
  const auto found = std::find_if(inputs_.begin(), inputs_.end(), [](const Matrix& input) {
    return input.is_plain() && !is_constant_row(input);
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
  std::vector<bool> needed(code.size());
  needed.back() = true;
  for (int index = program_.result(); index >= 0; --index) {
    for (const int argument : code[index].args) needed[argument] = needed[argument] || needed[index];
  }

  const std::string each_lane = fmt::format("_Pragma(\"unroll\") for (int l = 0; l < {}; ++l) ", lanes);
  std::string row_members;
  std::string locating;
  std::string pinning;
  const auto add_tensor = [&](const Matrix& matrix, const std::string& name, KernelBuilder::Use use) {
    if (!matrix.operand.is_iota)
      kernel.pointer(name, matrix.operand.dtype, block.address(matrix.operand), use);
    row_members += fmt::format("i64 {}; ", name);
    locating += row_offset(kernel, matrix) + ", ";
    pinning += fmt::format("asm volatile(\"\" : \"+l\"(row.{})); ", name);
    return Accessor(kernel, matrix, name, lanes);
  };

  std::string loaded_members;
  std::string loading;
  std::string applying;
  const Matrix* by_tma = staged ? stageable() : nullptr;
  if (by_tma != nullptr) loaded_members = fmt::format("Packed<{}, 2> staged; ", by_tma->operand.dtype);
  const auto load = [&](const Matrix& input, const std::string& name) -> std::string {
    if (&input == by_tma) return "loaded.staged[l]";
    const Accessor at = add_tensor(input, name, KernelBuilder::Use::read);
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
  // Numbered as they come, so that the source does not depend on what was dropped.
  std::vector<std::string> names(code.size());
  for (int index = 0, count = 0; index < std::ssize(code); ++index) {
    if (!needed[index]) continue;
    const Instruction& at = code[index];
    names[index] = fmt::format("v{}", count++);
    std::vector<std::string> arguments;
    for (const int argument : at.args) arguments.push_back(names[argument]);
    std::string value = "sums[l]";
    if (at.op == ScalarOp::load) value = load(inputs_[at.input], "operand_" + names[index]);
    if (at.op != ScalarOp::load && at.op != ScalarOp::accumulator)
      value = scalar_expression(kernel, at, arguments, hides_fast_maths(output_.operand.dtype));
    applying += fmt::format("const {} {} = {};\n", at.type, names[index], value);
  }

  std::string storing;
  if (!staged) {
    const Accessor at = add_tensor(output_, "output", KernelBuilder::Use::write);
    storing =
        at.is_packed
            ? fmt::format("cuda::store<{}>(args.output + row.output + column, result.lane, valid);", lanes)
            : fmt::format("{}cuda::store<1>(args.output + {}, result.lane + l, {});", each_lane,
                          at.lane_offset, at.lane_valid);
  }
  kernel.include("scalar.cuh");
  kernel.define(fmt::format(R"(struct Epilogue {{
using Stored = {};
using Result = Lanes<{}, {}>;
static constexpr bool kHasStaged = {};
struct Row {{ {}}};
struct Loaded {{ {}}};
static Row locate(const Args& args, u32 row) {{ return {{{}}}; }}
static void pin(Row& row) {{ {}}}
static Loaded load(const Args& args, const Row& row, int column, bool valid) {{
Loaded loaded;
{}return loaded;
}}
static Result apply(const Args& args, const Loaded& loaded, const Lanes<f32, {}>& sums) {{
Result result;
{}{{
{}result[l] = {};
}}
return result;
}}
static void store(const Args& args, const Row& row, int column, bool valid, const Result& result) {{ {} }}
}};
)",
                            output_.operand.dtype, code.back().type, lanes, by_tma != nullptr, row_members,
                            loaded_members, locating, pinning, loading, lanes, each_lane, applying,
                            names.back(), storing));
}

}  // namespace ingot::cuda
