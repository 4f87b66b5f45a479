#include "cuda/codegen/epilogue.h"

#include <algorithm>

#include "base/dtype.h"
#include "cuda/codegen/expression.h"
#include "cuda/codegen/prologue.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "ir/ops/products.h"

namespace ingot::cuda {
namespace {

constexpr std::string_view kEpilogueStruct = R"(struct {name} {{
{prologue}using Stored = {stored};
static constexpr bool kHasStaged = {has_staged}, kPairsColumns = {pairs_columns}, kHasSecond = {has_second};
static constexpr int kPartColumns = {part_columns}, kSums = {sum_count};
struct Result : Lanes<{result}, {lanes}> {{ {result_members}}};
struct Row {{ {row_members}}};
struct Loaded {{ {loaded_members}}};
static Row locate(const Args& args, u32 row) {{ return {{{locating}}}; }}
static void pin(Row& row) {{ {pinning}}}
static void prefetch(const Args& args, int column) {{ {prefetching}}}
static void load_early(const Args& args, int column) {{ {warming}}}
static Loaded load(const Args& args, const Row& row, int column, bool valid) {{
Loaded loaded = {{}};
{loading}return loaded;
}}
static Result apply(const Args& args, const Loaded& loaded, const Lanes<{sums}, {lanes}>& sums) {{
Result result;
{each_lane}{{
{applying}}}
return result;
}}
static void store(const Args& args, const Row& row, int column, bool valid, const Result& result) {{ {storing} }}
{functions}}};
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

  // It has the first result's type, and aligned rows.
  void add_second(const Matrix& second) {
    kernel_.pointer("second", second.operand.dtype, block_.address(second.operand),
                    KernelBuilder::Use::write);
    add_to_row(second, "second");
    result_members += fmt::format("Lanes<f32, {}> second; ", lanes_);
    functions +=
        "static Stored* second_of(const Args& args, const Row& row) { return args.second + row.second; }\n";
    storing +=
        fmt::format(" cuda::store<{}>(second_of(args, row) + column, result.second.lane, valid);", lanes_);
  }

  // They all have one layout.
  void add_sums(std::span<const Matrix> sums) {
    for (size_t i = 0; i < sums.size(); ++i)
      kernel_.pointer(fmt::format("sums{}", i), DType::f32, block_.address(sums[i].operand),
                      KernelBuilder::Use::write);
    add_to_row(sums[0], "sums");
    result_members += "f32 terms[kSums] = {}; ";
    functions += fmt::format(
        "static f32* sums_of(const Args& args, const Row& row, bool last) {{ return (last ? args.sums{} : "
        "args.sums0) + row.sums; }}\n",
        sums.size() - 1);
  }

  std::string result_members;
  std::string row_members;
  std::string loaded_members;
  std::string locating;
  std::string pinning;
  std::string prefetching;
  std::string warming;
  std::string loading;
  std::string storing;
  std::string functions;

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
    prefetching += fmt::format("fetch_into_l1(args.{} + column); ", name);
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
    : region_({{{.op = ScalarOp::accumulator, .type = arithmetic_type(sum_type(task.inputs[0].dtype))}}},
              task.outputs[0].dtype),
      sums_(sums.value_or(region_.program.code[0].type)),
      prologue_inputs_(task.prologue_inputs) {
  for (const Operand& input : task.epilogue_inputs) inputs_.emplace_back(input, column_axis);
  for (const Operand& output : task.outputs) outputs_.emplace_back(output, column_axis);
  if (const Fused* fused = task.fused) {
    region_ = fused->epilogue;
    prologue_ = fused->prologue;
    pairs_columns_ = fused->pairs_columns;
    part_columns_ = fused->part_columns;
  }
  if (size_of(task.inputs[0].dtype) > 1) take_bias();
}

void Epilogue::take_bias() {
  Program& program = region_.program;
  std::vector<int> additions;
  Values biases;
  for (int accumulator = 0; accumulator < (pairs_columns_ ? 2 : 1); ++accumulator) {
    const std::optional<Program::Addend> addend = program.loaded_addend(accumulator);
    if (!addend || !inputs_[program.code[addend->load].input].is_constant_row()) return;
    additions.push_back(addend->addition);
    biases.push_back(inputs_[program.code[addend->load].input].padded_row());
  }
  for (int i = 0; i < std::ssize(additions); ++i)
    program.code[additions[i]] = {.op = ScalarOp::accumulator, .input = i};
  bias_ = pairs_columns_ ? in_turns(concat(biases, 0)) : biases[0];
}

Value Epilogue::in_turns(Value halves) {
  const Dim inner = product(std::span(halves.shape()).subspan(1));
  const Value by_turn =
      reshape(halves, {2, floor_div(halves.dim(0), 2 * kColumnsOfTurn), kColumnsOfTurn * inner});
  return reshape(transpose(by_turn, {1, 0, 2}), halves.shape());
}

const Matrix* Epilogue::stageable() const {
  const auto found = std::find_if(inputs_.begin(), inputs_.end(), [&](const Matrix& input) {
    return input.is_plain() && !input.is_constant_row() &&
           size_of(input.operand.dtype) == size_of(output().operand.dtype);
  });
  return found != inputs_.end() ? &*found : nullptr;
}

int Epilogue::cost() const {
  constexpr int kCostly = 6;
  int total = 0;
  for (const Instruction& at : region_.program.code)
    total += is_costly(at.op) ? kCostly : static_cast<int>(!at.args.empty());
  return pairs_columns_ ? total / 2 : total;
}

// What the kernel has in registers. It may hold its sums in the type that the program would convert them to.
std::optional<std::string> Epilogue::given_by_kernel(const Instruction& at) const {
  if (at.op == ScalarOp::row_value) return fmt::format("loaded.row_values[{}]", at.input);
  if (at.op == ScalarOp::accumulator) return at.input == 0 ? "sums[l]" : "loaded.partners[l]";
  const bool converts_sums = at.op == ScalarOp::cast && at.type == sums_ &&
                             region_.program.code[at.args[0]].op == ScalarOp::accumulator;
  return converts_sums ? std::optional<std::string>("sums[l]") : std::nullopt;
}

void Epilogue::define(KernelBuilder& kernel, BlockBuilder& block, int lanes, bool staged,
                      std::string_view name) const {
  const Program& program = region_.program;
  TensorWriter tensors(kernel, block, lanes);
  const Matrix* by_tma = staged ? stageable() : nullptr;
  if (by_tma != nullptr) tensors.add_staged(*by_tma);
  if (prologue_) tensors.loaded_members += "Prologue::Values row_values; ";
  if (pairs_columns_) tensors.loaded_members += fmt::format("Lanes<f32, {}> partners; ", lanes);

  const StoreWriter store(program, region_.stores[0]);
  ScalarWriter scalars(kernel, block, program, store.maths);
  const auto source_of = [&](int index, ScalarWriter::Arguments arguments) -> std::optional<std::string> {
    const Instruction& at = program.code[index];
    if (at.op == ScalarOp::reduce_sum) return arguments[0];  // The kernel adds up the terms.
    if (at.op != ScalarOp::load) return given_by_kernel(at);
    if (&inputs_[at.input] == by_tma) return "loaded.staged[l]";
    const std::string operand = fmt::format("{}_{}", name, scalars.name(index));
    tensors.add_input(inputs_[at.input], operand);
    return fmt::format("loaded.{}[l]", operand);
  };
  std::vector<int> values = region_.stored_values();
  values[0] = store.instruction;
  std::string applying = scalars.statements(values, source_of);
  applying += fmt::format("result[l] = {};\n", scalars.name(values[0]));
  if (!staged) tensors.add_output(output(), store);

  const auto sum_count = std::ranges::count(region_.stores, true, &Store::one_per_row);
  const size_t first_sum = values.size() - sum_count;
  if (first_sum > 1) {
    applying += fmt::format("result.second[l] = {};\n", scalars.name(values[1]));
    tensors.add_second(outputs_[1]);
  }
  for (size_t i = first_sum; i < values.size(); ++i)
    applying += fmt::format("result.terms[{}] += {};\n", i - first_sum, scalars.name(values[i]));
  if (sum_count > 0) tensors.add_sums(std::span(outputs_).subspan(first_sum));

  kernel.include("scalar.cuh");
  kernel.type(store.dtype);
  if (store.saturates) kernel.include("saturating.cuh");
  using fmt::arg;
  kernel.define(fmt::format(
      kEpilogueStruct, arg("name", name),
      arg("prologue", prologue_source(kernel, block, prologue_ ? &*prologue_ : nullptr, prologue_inputs_)),
      arg("stored", store.type), arg("result", program.code[store.instruction].type), arg("sums", sums_),
      arg("lanes", lanes), arg("has_staged", by_tma != nullptr), arg("pairs_columns", pairs_columns_),
      arg("has_second", first_sum > 1), arg("part_columns", part_columns_), arg("sum_count", sum_count),
      arg("result_members", tensors.result_members), arg("row_members", tensors.row_members),
      arg("loaded_members", tensors.loaded_members), arg("locating", tensors.locating),
      arg("pinning", tensors.pinning), arg("prefetching", tensors.prefetching),
      arg("warming", tensors.warming), arg("loading", tensors.loading), arg("each_lane", tensors.each_lane()),
      arg("applying", applying), arg("storing", tensors.storing), arg("functions", tensors.functions)));
}

}  // namespace ingot::cuda
