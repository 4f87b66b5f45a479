// Operators on the bits of elements.
#include "frontend/onnx/ops/bits.h"

#include <bit>
#include <numeric>

#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

// Cuts a row of `from`-bit fields, taken as one string of bits, into `count` fields of `to` bits.
Value regroup_bits(Value fields, int from, int to, const Dim& count) {
  Graph& graph = fields.graph();
  const int axis = fields.rank() - 1;
  const auto number = [&](std::int64_t value) { return integer_scalar(graph, DType::u64, value); };
  const Value first_bit = iota(graph, count, DType::u64) * number(to);
  const Value skipped = binary(ScalarOp::rem, first_bit, number(from));
  const auto source = [&](int offset) {
    return cast(take(fields, axis, cast(first_bit / number(from), DType::i64) + offset), DType::u64);
  };
  Value bits = binary(ScalarOp::shift_right, source(0), skipped);
  const int most_skipped = from - std::gcd(from, to);
  for (int offset = 1; offset * from - most_skipped < to; ++offset) {
    bits = bits | binary(ScalarOp::shift_left, source(offset), number(std::int64_t{offset} * from) - skipped);
  }
  return bits & number(static_cast<std::int64_t>((std::uint64_t{1} << to) - 1));
}

// Each group of `digits` codes is one number in base `radix`, which takes `width` bits.
struct Packing {
  explicit Packing(Call& call) {
    const std::int64_t bits = call.integer("bits", 0);
    radix = bits >= 1 && bits <= 8 ? 1 << bits : call.integer("radix");
    const std::int64_t digits = call.integer("group_size", 1);
    if (radix < 2 || radix > 256 || digits < 1)
      fail(Code::bad_model, "it cannot pack {} digits of base {}", digits, radix);
    std::int64_t power = 1;
    for (std::int64_t i = 0; i < digits; ++i) {
      if (power > INT64_MAX / radix)
        fail(Code::bad_model, "{} digits of base {} take more than 63 bits", digits, radix);
      powers.push_back(power);
      power *= radix;
    }
    width = std::bit_width(static_cast<std::uint64_t>(power - 1));
  }

  std::int64_t digits() const { return std::ssize(powers); }
  Value place_values(Graph& graph) const {
    return constant(graph, Array::from_integers(DType::u64, {digits()}, powers));
  }

  std::int64_t radix = 0;
  Sizes powers;
  int width = 0;
};

Results lower_pack(Call& call) {
  const int axis = call.axis(call.input(0).rank(), -1);
  const Value codes = cast(move_axis(call.input(0), axis, -1), DType::u64);
  const Packing packing(call);
  const DType word = call.dtype("output_type", DType::u8);
  const Dim groups = ceil_div(codes.dim(-1), packing.digits());
  const Value digits =
      split_axis(pad_to(codes, -1, groups * packing.digits()), codes.rank() - 1, {groups, packing.digits()});
  const Value numbers =
      squeeze(reduce(ScalarOp::reduce_sum, digits * packing.place_values(call.graph()), {-1}), -1);
  if (word != DType::u8 && word != DType::u32) fail(Code::bad_type, "it cannot pack into {}", word);
  const Value words = regroup_bits(numbers, packing.width, bit_width(word),
                                   ceil_div(groups * packing.width, bit_width(word)));
  return move_axis(cast(words, word), -1, axis);
}

Results lower_unpack(Call& call) {
  const int axis = call.axis(call.input(0).rank(), -1);
  const Value words = move_axis(call.input(0), axis, -1);
  const Packing packing(call);
  const Dim count = sizes_in(as_scalar(call.input(1))).front();
  const Value numbers = unsqueeze(unpack_fields(words, packing.width, ceil_div(count, packing.digits())), -1);
  const Value digits = binary(ScalarOp::rem, numbers / packing.place_values(call.graph()),
                              integer_scalar(call.graph(), DType::u64, packing.radix));
  return move_axis(
      slice(merge_axes(cast(digits, DType::u8), words.rank() - 1, words.rank() + 1), -1, 0, count), -1, axis);
}

Results lower_bit_cast(Call& call) {
  const Value x = call.input(0);
  const DType to = call.dtype("to");
  const bool keeps_bits = !is_float(x.dtype()) && is_integer(to) && size_of(to) == size_of(x.dtype());
  return keeps_bits ? cast(x, to) : bitcast(x, to);
}

}  // namespace

Value unpack_fields(Value words, int width, const Dim& count) {
  if (words.dtype() != DType::u8 && words.dtype() != DType::u32)
    fail(Code::bad_type, "it cannot unpack {}", words.dtype());
  const int word_bits = bit_width(words.dtype());
  words.graph().require(is_at_most(count * width, words.dim(-1) * word_bits),
                        "{} words are too few for {} fields", {words.dim(-1), count});
  return regroup_bits(words, word_bits, width, count);
}

Operators bit_operators() {
  return {
      {"BitCast", lower_bit_cast, "Not to or from a float of fewer than 32 bits."},
      {"Pack", lower_pack},
      {"Unpack", lower_unpack},
  };
}

}  // namespace ingot::onnx
