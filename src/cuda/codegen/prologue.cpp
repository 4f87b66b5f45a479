#include "cuda/codegen/prologue.h"

#include <optional>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "cuda/codegen/expression.h"

namespace ingot::cuda {
namespace {

constexpr std::string_view kNoPrologue =
    "struct Prologue { static constexpr int kInputs = 0, kParts = 1; using Values = int; };\n";

constexpr std::string_view kPrologueStruct = R"(struct Prologue {{
static constexpr int kInputs = {inputs}, kParts = {parts};
using Values = Lanes<f32, {values}>;
static const f32* parts(const Args& args, int input, int row) {{ return {locating}nullptr; }}
static Values run(const Args& args, const Lanes<f32, kInputs>& totals) {{
{statements}return {{{results}}};
}}
}};
)";

}  // namespace

std::string prologue_source(KernelBuilder& kernel, BlockBuilder& block, const Region* prologue,
                            std::span<const Operand> inputs) {
  if (prologue == nullptr) return std::string(kNoPrologue);
  std::string locating;
  for (size_t i = 0; i < inputs.size(); ++i) {
    kernel.pointer(fmt::format("parts{}", i), DType::f32, block.address(inputs[i]));
    locating += fmt::format("input == {0} ? args.parts{0} + row * {1} : ", i,
                            kernel.variable(inputs[i].layout.strides[0]));
  }
  // Each norm has literals of its own.
  const Program& program = prologue->program;
  ScalarWriter scalars(kernel, block, program, {.is_fast = true, .passes_literals = true});
  // Only sums read the inputs, and the kernel has taken those.
  const auto source_of = [&](int index, ScalarWriter::Arguments arguments) -> std::optional<std::string> {
    const Instruction& at = program.code[index];
    if (at.op == ScalarOp::load) return fmt::format("totals[{}]", at.input);
    if (at.op == ScalarOp::sqrt) return fmt::format("op::fast::sqrt({})", arguments[0]);
    if (at.op == ScalarOp::div) return fmt::format("__fdividef({})", join(arguments));
    return at.op == ScalarOp::reduce_sum ? std::optional(arguments[0]) : std::nullopt;
  };
  const std::string statements = scalars.statements(prologue->stored_values(), source_of);
  std::vector<std::string> results;
  for (const int value : prologue->stored_values()) results.push_back(scalars.name(value));

  using fmt::arg;
  return fmt::format(kPrologueStruct, arg("inputs", inputs.size()), arg("parts", inputs[0].layout.shape[1]),
                     arg("values", results.size()), arg("locating", locating), arg("statements", statements),
                     arg("results", join(results)));
}

}  // namespace ingot::cuda
