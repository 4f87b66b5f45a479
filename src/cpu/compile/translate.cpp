#include "cpu/compile/translate.h"

#include <algorithm>
#include <bit>

#include "base/dtype.h"
#include "base/error.h"
#include "cpu/compile/assemble.h"
#include "ir/scalar.h"

namespace ingot::cpu {
namespace {

Lane lane_of(DType type) {
  switch (arithmetic_type(type)) {
    case DType::f32: return Lane::f32;
    case DType::f64: return Lane::f64;
    case DType::u32:
    case DType::i64: return Lane::i64;
    case DType::u64: return Lane::u64;
    default: return Lane::i32;
  }
}

Operation conversion_to(Lane lane) {
  switch (lane) {
    case Lane::f32: return Operation::to_f32;
    case Lane::f64: return Operation::to_f64;
    case Lane::i32: return Operation::to_i32;
    case Lane::i64: return Operation::to_i64;
    case Lane::u64:
    case Lane::u8: break;
  }
  return Operation::to_u64;
}

std::uint64_t integer_bits(Lane lane, std::int64_t value) {
  return bytes_of(lane) == 4 ? static_cast<std::uint32_t>(value) : static_cast<std::uint64_t>(value);
}

std::uint64_t real_bits(Lane lane, double value) {
  return lane == Lane::f32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                           : std::bit_cast<std::uint64_t>(value);
}

std::uint64_t identity_bits(ScalarOp reduction, DType type) {
  const Lane lane = lane_of(type);
  const Element identity = identity_of(reduction, type);
  return is_float(type) ? real_bits(lane, identity.real) : integer_bits(lane, identity.integer);
}

// Whether the result can leave the range of its type, when that is held in a wider lane.
bool may_overflow(ScalarOp op) {
  switch (op) {
    case ScalarOp::neg:
    case ScalarOp::abs:
    case ScalarOp::add:
    case ScalarOp::sub:
    case ScalarOp::mul:
    case ScalarOp::div:
    case ScalarOp::pow:
    case ScalarOp::shift_left:
    case ScalarOp::reduce_sum:
    case ScalarOp::reduce_prod: return true;
    default: return false;
  }
}

class Translator {
 public:
  Translator(const Program& program, std::span<const Operand> inputs, int rank, LaunchWriter& launch)
      : program_(program), inputs_(inputs), rank_(rank), launch_(launch) {}

  std::vector<Draft> run(DType output) {
    int stored = 0;
    if (is_plain_load_of(output)) {
      // The bits go through as they are: faster, and a NaN keeps its payload.
      for (int i = 0; i < program_.result(); ++i) values_.push_back(translate(program_.code[i]));
      stored = load_bits(program_.code.back());
    } else if (output == DType::boolean && is_all_logic()) {
      for (const Instruction& instruction : program_.code) values_.push_back(translate_logic(instruction));
      stored = values_.back();
    } else {
      for (const Instruction& instruction : program_.code) values_.push_back(translate(instruction));
      stored = narrow(cast(values_.back(), program_.code.back().type, arithmetic_type(output)), output);
    }
    Bytecode store = with_arguments({.action = Action::store}, {stored});
    store.operand = static_cast<std::int32_t>(inputs_.size());
    add(store, size_of(output));
    return std::move(drafts_);
  }

 private:
  bool is_plain_load_of(DType type) const {
    const Instruction& last = program_.code.back();
    return last.op == ScalarOp::load && inputs_[last.input].dtype == type;
  }

  bool is_all_logic() const {
    return std::ranges::all_of(program_.code, [&](const Instruction& instruction) {
      using enum ScalarOp;
      const ScalarOp op = instruction.op;
      if (op == load)
        return inputs_[instruction.input].dtype == DType::boolean && instruction.type == DType::boolean;
      return op == bit_and || op == bit_or || op == bit_xor || op == bit_not;
    });
  }

  int translate_logic(const Instruction& instruction) {
    const int one = literal(Lane::u8, 1);
    if (instruction.op == ScalarOp::load)
      return compute(Operation::min, Lane::u8, {load_bits(instruction), one});
    const int second = instruction.op == ScalarOp::bit_not ? one : values_[instruction.args.back()];
    const Operation operation = operation_for(instruction.op).value_or(Operation::bit_xor);
    return compute(operation, Lane::u8, {values_[instruction.args.front()], second});
  }

  static Bytecode with_arguments(Bytecode code, const std::vector<int>& arguments) {
    std::copy(arguments.begin(), arguments.end(), code.arguments.begin());
    code.argument_count = static_cast<std::uint16_t>(arguments.size());
    return code;
  }

  int add(Bytecode code, std::size_t element_bytes) {
    code.element_bytes = static_cast<std::uint8_t>(element_bytes);
    Draft draft{code};
    for (const int operand : draft.operands()) draft.axes |= drafts_[operand].axes;
    drafts_.push_back(draft);
    return static_cast<int>(drafts_.size()) - 1;
  }

  int literal(Lane lane, std::uint64_t bits) { return add({.bits = bits, .lane = lane}, bytes_of(lane)); }
  int integer(Lane lane, std::int64_t value) { return literal(lane, integer_bits(lane, value)); }

  int compute(Operation operation, Lane lane, const std::vector<int>& arguments, std::size_t result_bytes,
              DType small_float = DType::f32) {
    const Bytecode code{
        .action = Action::compute, .operation = operation, .lane = lane, .small_float = small_float};
    return add(with_arguments(code, arguments), result_bytes);
  }
  int compute(Operation operation, Lane lane, const std::vector<int>& arguments) {
    return compute(operation, lane, arguments, bytes_of(lane));
  }

  int is_nonzero(int value, Lane lane) {
    const int is_zero = compute(Operation::equal, lane, {value, literal(lane, 0)}, 4);
    return compute(Operation::bit_xor, Lane::i32, {is_zero, integer(Lane::i32, 1)});
  }

  int low_bits(int value, Lane lane, int count) {
    return compute(Operation::bit_and, lane, {value, integer(lane, (std::int64_t{1} << count) - 1)});
  }

  // Brings a value in the lane of `type` back into the type's range.
  int wrap(int value, DType type) {
    const Lane lane = lane_of(type);
    if (type == DType::boolean) return is_nonzero(value, lane);
    const int spare_bits = (8 * bytes_of(lane)) - bit_width(type);
    if (is_float(type) || spare_bits == 0) return value;
    if (!is_signed(type)) return low_bits(value, lane, bit_width(type));
    const int shift = integer(lane, spare_bits);
    return compute(Operation::shift_right, lane,
                   {compute(Operation::shift_left, lane, {value, shift}), shift});
  }

  int cast(int value, DType from, DType to) {
    if (from == to) return value;
    const Lane source = lane_of(from);
    const Lane target = lane_of(to);
    if (to == DType::boolean) return is_nonzero(value, source);
    if (source != target) value = compute(conversion_to(target), source, {value}, bytes_of(target));
    return wrap(value, to);
  }

  // From the bits of a stored element to its lane.
  int widen(int bits, DType type) {
    switch (type) {
      case DType::f16: return compute(Operation::from_f16, Lane::f32, {bits}, 4, type);
      case DType::bf16: return compute(Operation::from_bf16, Lane::f32, {bits});
      case DType::i8: return compute(Operation::from_i8, Lane::i32, {bits});
      case DType::u8: return compute(Operation::from_u8, Lane::i32, {bits});
      case DType::i16: return compute(Operation::from_i16, Lane::i32, {bits});
      case DType::u16: return compute(Operation::from_u16, Lane::i32, {bits});
      case DType::u32: return compute(Operation::from_u32, Lane::i64, {bits});
      default: break;
    }
    if (size_of(type) > 1) return bits;
    if (is_float(type)) return compute(Operation::from_small_float, Lane::f32, {bits}, 4, type);
    const int byte = compute(Operation::from_u8, Lane::i32, {bits});
    return type == DType::boolean ? compute(Operation::min, Lane::i32, {byte, integer(Lane::i32, 1)})
                                  : wrap(byte, type);
  }

  int narrow(int value, DType type) {
    if (type == DType::f16) return compute(Operation::to_f16, Lane::f32, {value}, 2, type);
    if (type == DType::bf16) return compute(Operation::to_bf16, Lane::f32, {value}, 2);
    if (type == DType::u32) return compute(Operation::to_i32, Lane::i64, {value}, 4);
    if (size_of(type) > 2) return value;
    if (size_of(type) == 2) return compute(Operation::to_16_bits, Lane::i32, {value}, 2);
    if (is_float(type)) return compute(Operation::to_small_float, Lane::f32, {value}, 1, type);
    if (is_integer(type) && bit_width(type) < 8) value = low_bits(value, Lane::i32, bit_width(type));
    return compute(Operation::to_8_bits, Lane::i32, {value}, 1);
  }

  int saturate(int value, DType to) {
    const double high = is_float(to) ? largest_finite(to) : static_cast<double>(highest_integer(to));
    const double low = is_float(to) ? -high : static_cast<double>(lowest_integer(to));
    const int lowest = literal(Lane::f32, real_bits(Lane::f32, low));
    const int highest = literal(Lane::f32, real_bits(Lane::f32, high));
    if (is_integer(to)) return compute(Operation::saturate, Lane::f32, {value, lowest, highest});
    return widen(narrow(compute(Operation::clamp, Lane::f32, {value, lowest, highest}), to), to);
  }

  int bitcast(int value, DType from, DType to) {
    if (from == DType::u32) value = narrow(value, from);
    return to == DType::u32 ? widen(value, to) : value;
  }

  int load_bits(const Instruction& instruction) {
    const Operand& input = inputs_[instruction.input];
    const Action action = instruction.args.empty() ? Action::load : Action::gather;
    const int loaded = add({.action = action, .operand = instruction.input}, size_of(input.dtype));
    for (int axis = 0; axis < rank_; ++axis) {
      if (input.layout.strides[axis] != 0) drafts_[loaded].axes |= std::uint64_t{1} << (axis % 64);
    }
    int axis = rank_;
    for (const int index : instruction.args) {
      drafts_[loaded].axes |= drafts_[values_[index]].axes;
      drafts_[loaded].indices.push_back(
          {values_[index], launch_.size(input.layout.shape[axis]), launch_.size(input.layout.strides[axis])});
      ++axis;
    }
    return loaded;
  }

  int translate(const Instruction& instruction) {
    const DType type = instruction.type;
    const Lane lane = lane_of(type);
    std::vector<int> arguments;
    arguments.reserve(instruction.args.size());
    for (const int argument : instruction.args) arguments.push_back(values_[argument]);
    const DType argument_type = arguments.empty() ? type : program_.code[instruction.args.back()].type;

    switch (instruction.op) {
      case ScalarOp::load: {
        const DType stored = inputs_[instruction.input].dtype;
        return cast(widen(load_bits(instruction), stored), arithmetic_type(stored), type);
      }
      case ScalarOp::literal:
        return is_float(type) ? literal(lane, real_bits(lane, instruction.real))
                              : integer(lane, instruction.integer);
      case ScalarOp::size:
        return cast(add({.action = Action::size, .operand = launch_.size(instruction.size).index}, 8),
                    DType::i64, type);
      case ScalarOp::cast: return cast(arguments[0], argument_type, type);
      case ScalarOp::bitcast: return bitcast(arguments[0], argument_type, type);
      case ScalarOp::round_to: return widen(narrow(arguments[0], instruction.storage), instruction.storage);
      case ScalarOp::saturate: return saturate(arguments[0], instruction.storage);
      case ScalarOp::check:
        return add(with_arguments({.bits = static_cast<std::uint64_t>(instruction.integer),
                                   .action = Action::check,
                                   .operand = launch_.address(launch_.block().fault()).index},
                                  arguments),
                   bytes_of(lane));
      case ScalarOp::bit_not: {
        const std::int64_t all_bits = is_signed(type) ? -1 : highest_integer(type);
        return compute(Operation::bit_xor, lane, {arguments[0], integer(lane, all_bits)});
      }
      default: break;
    }

    const std::optional<Operation> operation = operation_for(instruction.op);
    INGOT_ASSERT(operation.has_value());
    const int result = compute(*operation, lane_of(argument_type), arguments, bytes_of(lane));
    if (is_reduction(instruction.op)) {
      drafts_[result].code.action = Action::reduce;
      drafts_[result].axes = 0;
      drafts_[result].code.bits = identity_bits(instruction.op, type);
    }
    return may_overflow(instruction.op) ? wrap(result, type) : result;
  }

  const Program& program_;
  std::span<const Operand> inputs_;
  int rank_;
  LaunchWriter& launch_;
  std::vector<int> values_;  // For each instruction of the program, the draft that gives its value.
  std::vector<Draft> drafts_;
};

}  // namespace

std::optional<Operation> operation_for(ScalarOp op) {
  switch (op) {
    case ScalarOp::neg: return Operation::neg;
    case ScalarOp::abs: return Operation::abs;
    case ScalarOp::floor: return Operation::floor;
    case ScalarOp::ceil: return Operation::ceil;
    case ScalarOp::round: return Operation::round;
    case ScalarOp::sqrt: return Operation::sqrt;
    case ScalarOp::exp: return Operation::exp;
    case ScalarOp::expm1: return Operation::expm1;
    case ScalarOp::log: return Operation::log;
    case ScalarOp::log1p: return Operation::log1p;
    case ScalarOp::sin: return Operation::sin;
    case ScalarOp::cos: return Operation::cos;
    case ScalarOp::tan: return Operation::tan;
    case ScalarOp::asin: return Operation::asin;
    case ScalarOp::acos: return Operation::acos;
    case ScalarOp::atan: return Operation::atan;
    case ScalarOp::sinh: return Operation::sinh;
    case ScalarOp::cosh: return Operation::cosh;
    case ScalarOp::tanh: return Operation::tanh;
    case ScalarOp::asinh: return Operation::asinh;
    case ScalarOp::acosh: return Operation::acosh;
    case ScalarOp::atanh: return Operation::atanh;
    case ScalarOp::erf: return Operation::erf;
    case ScalarOp::sigmoid: return Operation::sigmoid;
    case ScalarOp::silu: return Operation::silu;
    case ScalarOp::gelu: return Operation::gelu;
    case ScalarOp::gelu_tanh: return Operation::gelu_tanh;
    case ScalarOp::add: return Operation::add;
    case ScalarOp::sub: return Operation::sub;
    case ScalarOp::mul: return Operation::mul;
    case ScalarOp::div: return Operation::div;
    case ScalarOp::rem: return Operation::rem;
    case ScalarOp::pow: return Operation::pow;
    case ScalarOp::min: return Operation::min;
    case ScalarOp::max: return Operation::max;
    case ScalarOp::bit_and: return Operation::bit_and;
    case ScalarOp::bit_or: return Operation::bit_or;
    case ScalarOp::bit_xor: return Operation::bit_xor;
    case ScalarOp::shift_left: return Operation::shift_left;
    case ScalarOp::shift_right: return Operation::shift_right;
    case ScalarOp::equal: return Operation::equal;
    case ScalarOp::less: return Operation::less;
    case ScalarOp::less_equal: return Operation::less_equal;
    case ScalarOp::select: return Operation::select;
    case ScalarOp::reduce_sum: return Operation::reduce_sum;
    case ScalarOp::reduce_prod: return Operation::reduce_prod;
    case ScalarOp::reduce_max: return Operation::reduce_max;
    case ScalarOp::reduce_min: return Operation::reduce_min;
    default: return std::nullopt;
  }
}

BytecodeProgram translate(const Program& program, std::span<const Operand> inputs, int rank, DType output,
                          LaunchWriter& launch) {
  return assemble(Translator(program, inputs, rank, launch).run(output), launch);
}

}  // namespace ingot::cpu
