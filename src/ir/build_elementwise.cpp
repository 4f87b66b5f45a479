#include "base/dtype.h"
#include "base/error.h"
#include "ir/build.h"
#include "ir/ops/map.h"

namespace ingot {
namespace {

// One instruction on the operands, which are broadcast to one shape.
Value apply_instruction(Instruction instruction, Values operands, DType result) {
  Graph& graph = operands[0].graph();
  Dims shape = operands[0].shape();
  for (const Value operand : operands) shape = broadcast_shapes(graph, shape, operand.shape());
  Program program;
  for (Value& operand : operands) {
    operand = broadcast_to(operand, shape);
    const int input = static_cast<int>(instruction.args.size());
    instruction.args.push_back(
        program.append({.op = ScalarOp::load, .type = arithmetic_type(operand.dtype()), .input = input}));
  }
  instruction.type = arithmetic_type(result);
  program.append(std::move(instruction));
  return graph.emit(Map(shape, std::move(program), result), std::move(operands));
}

void expect_defined(ScalarOp op, DType type) {
  const bool floats_only = op >= ScalarOp::floor && op <= ScalarOp::gelu_tanh;
  const bool bitwise = op == ScalarOp::bit_not || (op >= ScalarOp::bit_and && op <= ScalarOp::shift_right);
  if (is_float(type) ? bitwise : floats_only)
    fail(Code::bad_type, "{} is not defined for {}", name_of(op), type);
}

void expect_same_type(ScalarOp op, Value a, Value b) {
  if (a.dtype() == b.dtype()) return;
  fail(Code::bad_type, "the operands of {} must have one type, but are {} and {}", name_of(op), a.dtype(),
       b.dtype());
}

Value as_value(const ValueOrNumber& x, Value like) { return x.value ? x.value : scalar_like(like, x.number); }

Value combine(ScalarOp op, const ValueOrNumber& a, const ValueOrNumber& b) {
  INGOT_ASSERT(a.value || b.value);
  return binary(op, as_value(a, b.value), as_value(b, a.value));
}

Value store_as(Value x, DType type) { return x.graph().emit(Map(x.shape(), Program::copy(type), type), {x}); }

}  // namespace

Value unary(ScalarOp op, Value x) {
  expect_defined(op, x.dtype());
  return apply_instruction({op}, {x}, x.dtype());
}

Value binary(ScalarOp op, Value a, Value b) {
  expect_same_type(op, a, b);
  expect_defined(op, a.dtype());
  const bool compares = op == ScalarOp::equal || op == ScalarOp::less || op == ScalarOp::less_equal;
  return apply_instruction({op}, {a, b}, compares ? DType::boolean : a.dtype());
}

Value select(Value condition, Value if_true, Value if_false) {
  if (condition.dtype() != DType::boolean)
    fail(Code::bad_type, "a condition must be bool, but is {}", condition.dtype());
  expect_same_type(ScalarOp::select, if_true, if_false);
  return apply_instruction({ScalarOp::select}, {condition, if_true, if_false}, if_true.dtype());
}

Value cast(Value x, DType to) {
  if (x.dtype() == to) return x;
  const DType wide = arithmetic_type(to);
  if (arithmetic_type(x.dtype()) != wide) x = apply_instruction({ScalarOp::cast}, {x}, wide);
  if (to == wide) return store_as(x, to);
  if (is_float(to)) return apply_instruction({.op = ScalarOp::round_to, .storage = to}, {x}, to);
  // Wrapped here, since fusion may leave out the store that would do it.
  x = store_as(x, wide);
  const Value spare_bits = scalar_like(x, 8 - bit_width(to));
  return store_as(binary(ScalarOp::shift_right, binary(ScalarOp::shift_left, x, spare_bits), spare_bits), to);
}

Value saturate(Value x, DType to) {
  INGOT_ASSERT(x.dtype() == DType::f32 && bit_width(to) <= 16);
  return apply_instruction({.op = ScalarOp::saturate, .storage = to}, {x}, to);
}

Value checked(Value values, const Dim& first, const Dim& end, const std::string& message) {
  Graph& graph = values.graph();
  const DType type = values.dtype();
  INGOT_ASSERT(type == DType::i32 || type == DType::i64);
  const auto bound = [&](const Dim& size) {
    const Dim within =
        type == DType::i64 ? size : max(min(size, highest_integer(type)), lowest_integer(type));
    return dim_tensor(graph, {within}, {}, type);
  };
  const Values operands{values, bound(first), bound(end)};
  return apply_instruction({.op = ScalarOp::check, .integer = graph.declare_fault(message, operands)},
                           operands, type);
}

Value widened(Value x) { return cast(x, arithmetic_type(x.dtype())); }

Value bitcast(Value x, DType to) {
  if (x.dtype() == to) return x;
  if (size_of(to) != size_of(x.dtype()) || size_of(to) < 4) {
    fail(Code::unsupported, "the bits of {} cannot be read as {}", x.dtype(), to);
  }
  return apply_instruction({ScalarOp::bitcast}, {x}, to);
}

Value scalar_like(Value x, double value) { return scalar(x.graph(), x.dtype(), value); }

Value operator+(ValueOrNumber a, ValueOrNumber b) { return combine(ScalarOp::add, a, b); }
Value operator-(ValueOrNumber a, ValueOrNumber b) { return combine(ScalarOp::sub, a, b); }
Value operator*(ValueOrNumber a, ValueOrNumber b) { return combine(ScalarOp::mul, a, b); }
Value operator/(ValueOrNumber a, ValueOrNumber b) { return combine(ScalarOp::div, a, b); }
Value operator-(Value x) { return unary(ScalarOp::neg, x); }
Value operator&(Value a, Value b) { return binary(ScalarOp::bit_and, a, b); }
Value operator|(Value a, Value b) { return binary(ScalarOp::bit_or, a, b); }
Value operator~(Value x) { return unary(ScalarOp::bit_not, x); }
Value minimum(ValueOrNumber a, ValueOrNumber b) { return combine(ScalarOp::min, a, b); }
Value maximum(ValueOrNumber a, ValueOrNumber b) { return combine(ScalarOp::max, a, b); }
Value clamp(Value x, ValueOrNumber low, ValueOrNumber high) { return minimum(maximum(x, low), high); }
Value equal(ValueOrNumber a, ValueOrNumber b) { return combine(ScalarOp::equal, a, b); }
Value less(ValueOrNumber a, ValueOrNumber b) { return combine(ScalarOp::less, a, b); }
Value less_equal(ValueOrNumber a, ValueOrNumber b) { return combine(ScalarOp::less_equal, a, b); }
Value greater(ValueOrNumber a, ValueOrNumber b) { return less(b, a); }
Value greater_equal(ValueOrNumber a, ValueOrNumber b) { return less_equal(b, a); }

Value where(Value condition, ValueOrNumber if_true, ValueOrNumber if_false) {
  INGOT_ASSERT(if_true.value || if_false.value);
  return select(condition, as_value(if_true, if_false.value), as_value(if_false, if_true.value));
}

}  // namespace ingot
