#include "cuda/codegen/expression.h"

#include <algorithm>
#include <bit>

#include "base/dtype.h"
#include "ir/scalar.h"

namespace ingot::cuda {
namespace {

// By its bits, which is exact, and covers infinities and NaN.
std::string literal(DType type, Element value) {
  if (type == DType::f32)
    return fmt::format("__uint_as_float({:#x})",
                       std::bit_cast<std::uint32_t>(static_cast<float>(value.real)));
  if (type == DType::f64)
    return fmt::format("__longlong_as_double({:#x}ull)", std::bit_cast<std::uint64_t>(value.real));
  return fmt::format("{}({:#x}ull)", type, static_cast<std::uint64_t>(value.integer));
}

const char* infix_of(ScalarOp op) {
  switch (op) {
    case ScalarOp::bit_and: return "&";
    case ScalarOp::bit_or: return "|";
    case ScalarOp::bit_xor: return "^";
    case ScalarOp::equal: return "==";
    case ScalarOp::less: return "<";
    case ScalarOp::less_equal: return "<=";
    default: return nullptr;
  }
}

std::string function_of(ScalarOp op, bool fast) {
  const bool is_activation = op >= ScalarOp::sigmoid && op <= ScalarOp::gelu_tanh;
  if (fast && (is_activation || op == ScalarOp::exp)) return fmt::format("op::fast::{}", name_of(op));
  if (op == ScalarOp::round) return "::rint";
  return fmt::format("{}::{}", op >= ScalarOp::floor && op <= ScalarOp::erf ? "" : "op", name_of(op));
}

}  // namespace

std::string ScalarWriter::statements(std::span<const int> targets, const Source& source) {
  const std::vector<bool> needed = program_.needed_for(targets);
  names_.assign(needed.size(), {});
  std::string text;
  for (int index = 0, count = 0; index <= program_.result(); ++index) {
    if (!needed[index]) continue;
    names_[index] = fmt::format("v{}", count++);
    std::vector<std::string> arguments;
    for (const int argument : program_.code[index].args) arguments.push_back(names_[argument]);
    const std::optional<std::string> given = source(index, arguments);
    text += fmt::format("const {} {} = {};\n", program_.code[index].type, names_[index],
                        given ? *given : expression(index, arguments));
  }
  return text;
}

void ElementAccess::add_indices(KernelBuilder& kernel, const Program& program, const Instruction& load,
                                ScalarWriter::Arguments indices, const Layout& layout, bool wide) {
  for (size_t k = 0; k < indices.size(); ++k) {
    const size_t axis = layout.shape.size() - indices.size() + k;
    const bool is_short = program.code[load.args[k]].type == DType::i32 && !wide;
    valid += fmt::format(" && {}({}) < {}", is_short ? "u32" : "u64", indices[k],
                         kernel.expression(layout.shape[axis], wide));
    offset += fmt::format(" + {}({}) * {}", wide ? "i64" : "i32", indices[k],
                          kernel.expression(layout.strides[axis], wide));
  }
}

std::string ScalarWriter::expression(int index, Arguments arguments, std::string_view is_real) {
  const Instruction& at = program_.code[index];
  switch (at.op) {
    case ScalarOp::check:
      kernel_.include("status.cuh");
      kernel_.pointer("fault", "Fault", block_.fault(), KernelBuilder::Use::write);
      return fmt::format("check({}, {}, args.fault, {})", join(arguments), is_real,
                         kernel_.variable(at.integer));
    case ScalarOp::literal:
      if (maths_.passes_literals && at.type == DType::f32 && at.real != 0 && at.real != 1) {
        const auto bits = std::bit_cast<std::int32_t>(static_cast<float>(at.real));
        return fmt::format("__int_as_float(int({}))", kernel_.variable(bits));
      }
      return literal(at.type, is_float(at.type) ? Element{.real = at.real} : Element{.integer = at.integer});
    case ScalarOp::size: return kernel_.expression(at.size, true);
    case ScalarOp::cast: return fmt::format("op::cast<{}>({})", at.type, arguments[0]);
    case ScalarOp::bitcast: return fmt::format("bit_cast<{}>({})", at.type, arguments[0]);
    case ScalarOp::round_to:
      return fmt::format("op::round_to<{}>({})", kernel_.type(at.storage), arguments[0]);
    case ScalarOp::saturate:
      if (is_float(at.storage))
        return fmt::format("op::saturate_float<{}>({}, {})", kernel_.type(at.storage), arguments[0],
                           literal(DType::f32, {.real = largest_finite(at.storage)}));
      return fmt::format("op::saturate<{}, {}>({})", lowest_integer(at.storage), highest_integer(at.storage),
                         arguments[0]);
    case ScalarOp::select: return fmt::format("{} ? {} : {}", arguments[0], arguments[1], arguments[2]);
    default: break;
  }
  if (const char* infix = infix_of(at.op)) return fmt::format("{} {} {}", arguments[0], infix, arguments[1]);
  return fmt::format("{}({})", function_of(at.op, maths_.is_fast && at.type == DType::f32), join(arguments));
}

std::string identity_expression(ScalarOp reduction, DType type) {
  return literal(type, identity_of(reduction, type));
}

Dim is_vector_aligned(DType type, int lanes, const Dim& offset, std::span<const Dim> others) {
  const std::int64_t multiple = std::min<std::int64_t>(lanes, 16 / static_cast<std::int64_t>(size_of(type)));
  Dim aligned = is_multiple(offset, multiple);
  for (const Dim& stride : others) aligned = aligned * is_multiple(stride, multiple);
  return aligned;
}

StoreWriter::StoreWriter(const Program& program, const Store& store)
    : instruction(store.value), dtype(store.dtype), type(to_string(dtype)) {
  const Instruction& last = program.code[store.value];
  saturates = last.op == ScalarOp::saturate && last.storage == dtype &&
              (dtype == DType::u8 || dtype == DType::i8 || dtype == DType::f8e4m3fn);
  maths.is_fast = saturates || dtype == DType::f16 || dtype == DType::bf16;
  maths.passes_literals = std::ranges::any_of(program.code, [](const Instruction& at) {
    return at.op == ScalarOp::saturate || at.type == DType::u8 || at.type == DType::i8;
  });
  if (!saturates) return;
  instruction = last.args[0];
  type = fmt::format("Saturating<{}>", dtype);
}

void StoreWriter::declare(KernelBuilder& kernel, const std::string& name, plan::Address address,
                          KernelBuilder::Use use) const {
  if (!saturates) return kernel.pointer(name, dtype, address, use);
  kernel.include("saturating.cuh");
  kernel.pointer(name, type, address, use);
}

}  // namespace ingot::cuda
