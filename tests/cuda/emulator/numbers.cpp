#include "numbers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

namespace emulator {

SmallFloat::SmallFloat(int exponent_bits, int mantissa_bits, bool has_infinity)
    : mantissa_bits_(mantissa_bits),
      least_exponent_(2 - (1 << (exponent_bits - 1))),
      sign_(Word{1} << (exponent_bits + mantissa_bits)),
      largest_finite_(has_infinity ? (low_bits(exponent_bits) << mantissa_bits) - 1 : sign_ - 2),
      values_(2 * sign_, NAN) {
  for (Word bits = 0; bits <= largest_finite_; ++bits) {
    const int binade = std::max(static_cast<int>(bits >> mantissa_bits) - 1, 0);
    const auto steps = static_cast<float>(bits - (static_cast<Word>(binade) << mantissa_bits));
    values_[bits] = std::ldexp(steps, least_exponent_ + binade - mantissa_bits);
  }
  if (has_infinity) values_[largest_finite_ + 1] = INFINITY;
  for (Word bits = 0; bits < sign_; ++bits) values_[sign_ | bits] = -values_[bits];
}

Word SmallFloat::encode(double value, bool saturates) const {
  if (std::isnan(value)) return sign_ - 1;
  const Word sign = std::signbit(value) ? sign_ : 0;
  const double size = std::min(std::abs(value), 2.0 * values_[largest_finite_]);
  const int exponent = std::max(std::ilogb(size), least_exponent_);
  const auto steps = static_cast<Word>(std::nearbyint(std::ldexp(size, mantissa_bits_ - exponent)));
  const Word bits = (static_cast<Word>(exponent - least_exponent_) << mantissa_bits_) + steps;
  return sign | std::min(bits, saturates ? largest_finite_ : largest_finite_ + 1);
}

std::optional<Type> Type::named(std::string_view name) {
  // Never destroyed: programs launch kernels until their very end.
  static const auto& types = *[] {
    auto* all = new std::map<std::string, Type, std::less<>>{
        {"f32", {real, 32}}, {"f64", {real, 64}}, {"tf32", {tf32, 32}}, {"pred", {predicate, 1}}};
    for (const int bits : {8, 16, 32, 64}) {
      const std::string width = std::to_string(bits);
      (*all)["b" + width] = (*all)["u" + width] = {unsigned_integer, bits};
      (*all)["s" + width] = {signed_integer, bits};
    }
    const auto add_small = [&](const std::string& base, int bits, const SmallFloat* format) {
      (*all)[base] = {real, bits, 1, format};
      (*all)[base + "x2"] = {real, bits, 2, format};
    };
    add_small("f16", 16, new SmallFloat(5, 10, true));
    add_small("bf16", 16, new SmallFloat(8, 7, true));
    add_small("e4m3", 8, new SmallFloat(4, 3, false));
    return all;
  }();
  const auto found = types.find(name);
  return found != types.end() ? std::optional(found->second) : std::nullopt;
}

Word Type::extend(Word word) const {
  const int above = 64 - bits * count;
  return kind == signed_integer ? to_word(as<std::int64_t>(word << above) >> above) : word << above >> above;
}

long double Type::decode(Word word) const {
  if (small != nullptr) return small->decode(word);
  if (kind == real) return bits == 32 ? as<float>(word) : as<double>(word);
  if (kind == signed_integer) return as<std::int64_t>(extend(word));
  return extend(word);
}

Word round_to_tf32(Word bits) {
  return std::isfinite(as<float>(bits)) ? (bits + kBelowTf32 / 2 + 1) & ~kBelowTf32 : bits;
}

}  // namespace emulator
