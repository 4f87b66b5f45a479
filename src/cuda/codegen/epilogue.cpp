#include "cuda/codegen/epilogue.h"

#include <algorithm>

#include "base/dtype.h"
#include "cuda/codegen/expression.h"
#include "ir/ops/products.h"

namespace ingot::cuda {
namespace {

constexpr std::string_view kEpilogueStruct = R"(struct Epilogue {{
using Stored = {stored};
using Result = Lanes<{result}, {lanes}>;
static constexpr bool kHasStaged = {has_staged};
struct Row {{ {row_members}}};
struct Loaded {{ {loaded_members}}};
static Row locate(const Args& args, u32 row) {{ return {{{locating}}}; }}
static void pin(Row& row) {{ {pinning}}}
static void load_early(const Args& args, int column) {{ {warming}}}
static Loaded load(const Args& args, const Row& row, int column, bool valid) {{
Loaded loaded;
{loading}return loaded;
}}
static Result apply(const Args& args, const Loaded& loaded, const Lanes<{sums}, {lanes}>& sums) {{
Result result;
{each_lane}{{
{applying}result[l] = {value};
}}
return result;
}}
static void store(const Args& args, const Row& row, int column, bool valid, const Result& result) {{ {storing} }}
}};
)";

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

// Collects the parts of kEpilogueStruct that reach memory. A tensor has one name in Args, Row and Loaded.
class TensorWriter {
 public:
  TensorWriter(KernelBuilder& kernel, BlockBuilder& block, int lanes)
      : kernel_(kernel), block_(block), lanes_(lanes) {}

  std::string each_lane() const {
    return fmt::format("_Pragma(\"unroll\") for (int l = 0; l < {}; ++l) ", lanes_);
  }

  // The kernel fills it.
  void add_staged(const Matrix& input) {
    loaded_members += fmt::format("Packed<{}, {}> staged; ", kernel_.type(input.operand.dtype), lanes_);
  }

  void add_input(const Matrix& input, const std::string& name) {
    if (input.is_constant_row() && arithmetic_type(input.operand.dtype) == DType::f32)
      return add_constant_row(input, name);
    if (!input.operand.is_iota) kernel_.pointer(name, input.operand.dtype, block_.address(input.operand));
    const Access at = add_to_row(input, name);
    if (at.is_packed) {
      loaded_members += fmt::format("Packed<{}, {}> {}; ", input.operand.dtype, lanes_, name);
      loading +=
          fmt::format("loaded.{0} = cuda::load<{1}>(args.{0} + row.{0} + column, valid);\n", name, lanes_);
      return;
    }
    const std::string element = input.operand.is_iota ? at.lane_offset
                                                      : fmt::format("cuda::load<1>(args.{} + {}, {})[0]",
                                                                    name, at.lane_offset, at.lane_valid);
    loaded_members += fmt::format("{} {}[{}]; ", arithmetic_type(input.operand.dtype), name, lanes_);
    loading += fmt::format("{}loaded.{}[l] = {};\n", each_lane(), name, element);
  }

  void add_output(const Matrix& output, const StoreWriter& store) {
    store.declare(kernel_, "output", block_.address(output.operand));
    const Access at = add_to_row(output, "output");
    storing =
        at.is_packed
            ? fmt::format("cuda::store<{}>(args.output + row.output + column, result.lane, valid);", lanes_)
            : fmt::format("{}cuda::store<1>(args.output + {}, result.lane + l, {});", each_lane(),
                          at.lane_offset, at.lane_valid);
  }

  std::string row_members;
  std::string loaded_members;
  std::string locating;
  std::string pinning;
  std::string warming;
  std::string loading;
  std::string storing;

 private:
  struct Access {
    bool is_packed = false;  // All lanes move at once. Otherwise lane `l` moves alone:
    std::string lane_offset;
    std::string lane_valid;
  };

  void add_constant_row(const Matrix& input, const std::string& name) {
    kernel_.pointer(name, DType::f32, block_.weight(input.padded_row()));
    const std::string values = fmt::format("load_constants<{}>(args.{} + column)", lanes_, name);
    loaded_members += fmt::format("Lanes<f32, {}> {}; ", lanes_, name);
    loading += fmt::format("loaded.{} = {};\n", name, values);
    warming += fmt::format("keep_in_l2(args.{} + column); hold({}); ", name, values);
  }

  Access add_to_row(const Matrix& matrix, const std::string& name) {
    row_members += fmt::format("i64 {}; ", name);
    locating += row_offset(kernel_, matrix) + ", ";
    pinning += fmt::format("asm volatile(\"\" : \"+l\"(row.{})); ", name);

    const Operand& operand = matrix.operand;
    const bool has_whole_runs = provably(is_multiple(matrix.columns, lanes_));
    const bool is_aligned =
        provably(is_vector_aligned(operand.dtype, lanes_, operand.layout.offset, matrix.row_strides));
    const bool has_simple_stride = matrix.column_stride == 0 || matrix.column_stride == 1;
    const std::string stride =
        has_simple_stride ? to_string(matrix.column_stride) : kernel_.variable(matrix.column_stride);
    return {.is_packed = matrix.column_stride == 1 && has_whole_runs && is_aligned && !operand.is_iota,
            .lane_offset = fmt::format("row.{} + (column + l) * {}", name, stride),
            .lane_valid = has_whole_runs
                              ? "valid"
                              : fmt::format("valid && column + l < {}", kernel_.variable(matrix.columns))};
  }

  KernelBuilder& kernel_;
  BlockBuilder& block_;
  int lanes_;
};

}  // namespace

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
  if (term.op != ScalarOp::load || !inputs_[term.input].is_constant_row()) return;

  bias_ = inputs_[term.input].padded_row();
  *reader = {.op = ScalarOp::accumulator};
}

const Matrix* Epilogue::stageable() const {
  const auto found = std::find_if(inputs_.begin(), inputs_.end(), [&](const Matrix& input) {
    return input.is_plain() && !input.is_constant_row() &&
           size_of(input.operand.dtype) == size_of(output_.operand.dtype);
  });
  return found != inputs_.end() ? &*found : nullptr;
}

int Epilogue::cost() const {
  constexpr int kCostly = 6;
  int total = 0;
  for (const Instruction& at : program_.code)
    total += is_costly(at.op) ? kCostly : static_cast<int>(!at.args.empty());
  return total;
}

// A kernel may hold its sums in the type that the program would convert them to.
bool Epilogue::gives_sums(const Instruction& at) const {
  if (at.op == ScalarOp::cast)
    return at.type == sums_ && program_.code[at.args[0]].op == ScalarOp::accumulator;
  return at.op == ScalarOp::accumulator;
}

void Epilogue::define(KernelBuilder& kernel, BlockBuilder& block, int lanes, bool staged) const {
  TensorWriter tensors(kernel, block, lanes);
  const Matrix* by_tma = staged ? stageable() : nullptr;
  if (by_tma != nullptr) tensors.add_staged(*by_tma);

  const StoreWriter store(program_, {program_.result(), output_.operand.dtype});
  ScalarWriter scalars(kernel, block, program_, store.maths);
  const auto source_of = [&](int index, ScalarWriter::Arguments) -> std::optional<std::string> {
    const Instruction& at = program_.code[index];
    if (gives_sums(at)) return "sums[l]";
    if (at.op != ScalarOp::load) return std::nullopt;
    if (&inputs_[at.input] == by_tma) return "loaded.staged[l]";
    const std::string name = "operand_" + scalars.name(index);
    tensors.add_input(inputs_[at.input], name);
    return fmt::format("loaded.{}[l]", name);
  };
  const std::string applying = scalars.statements({&store.instruction, 1}, source_of);
  if (!staged) tensors.add_output(output_, store);

  kernel.include("scalar.cuh");
  kernel.type(store.dtype);
  if (store.saturates) kernel.include("saturating.cuh");
  using fmt::arg;
  kernel.define(fmt::format(
      kEpilogueStruct, arg("stored", store.type), arg("result", program_.code[store.instruction].type),
      arg("sums", sums_), arg("lanes", lanes), arg("has_staged", by_tma != nullptr),
      arg("row_members", tensors.row_members), arg("loaded_members", tensors.loaded_members),
      arg("locating", tensors.locating), arg("pinning", tensors.pinning), arg("warming", tensors.warming),
      arg("loading", tensors.loading), arg("each_lane", tensors.each_lane()), arg("applying", applying),
      arg("value", scalars.name(store.instruction)), arg("storing", tensors.storing)));
}

}  // namespace ingot::cuda
