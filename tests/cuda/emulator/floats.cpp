// Arithmetic on floats, and conversions. An approximate instruction is as exact as the C library.
#include <cfenv>
#include <cmath>
#include <limits>

#include "warp.h"

namespace emulator {
namespace {

Action with_rounding(const Statement& s, Action action) {
  const auto has = [&](const std::string& mode) { return s.has(mode) || s.has(mode + "i"); };
  const int mode = has("rz") ? FE_TOWARDZERO : has("rm") ? FE_DOWNWARD : has("rp") ? FE_UPWARD : FE_TONEAREST;
  if (!action || mode == FE_TONEAREST) return action;
  return [mode, action = std::move(action)](Warp& warp) {
    std::fesetround(mode);
    action(warp);
    std::fesetround(FE_TONEAREST);
  };
}

template <class T>
T flushed(T value) {
  return std::abs(value) < std::numeric_limits<T>::min() ? std::copysign(T{0}, value) : value;
}

template <class T>
T saturated(T value) {
  return value > 0 ? std::min(value, T{1}) : T{0};
}

// The first Count operands are each a T.
template <class T, int kCount>
Action apply(const Statement& s, auto function) {
  const auto bind = [&](auto adjusted) {
    if constexpr (kCount == 1) return lanewise<T>(s, adjusted);
    if constexpr (kCount == 2) return lanewise<T, T>(s, adjusted);
    if constexpr (kCount == 3) return lanewise<T, T, T>(s, adjusted);
  };
  if (s.has("sat")) return bind([=](auto... values) { return saturated<T>(function(values...)); });
  if (s.has("ftz")) return bind([=](auto... values) { return flushed<T>(function(flushed(values)...)); });
  return bind(function);
}

template <class T>
Action extreme(const Statement& s) {
  return apply<T, 2>(s, [keeps_nan = s.has("NaN"), wants_less = s.name() == "min"](T a, T b) {
    if (std::isnan(a) || std::isnan(b)) return keeps_nan ? a + b : std::isnan(a) ? b : a;
    const bool is_less = a < b || (a == b && std::signbit(a));
    return is_less == wants_less ? a : b;
  });
}

template <class T>
Action arithmetic(const Statement& s) {
  const std::string& name = s.name();
  if (name == "add") return apply<T, 2>(s, std::plus());
  if (name == "sub") return apply<T, 2>(s, std::minus());
  if (name == "mul") return apply<T, 2>(s, std::multiplies());
  if (name == "div") return apply<T, 2>(s, std::divides());
  if (name == "neg") return apply<T, 1>(s, std::negate());
  if (name == "fma" || name == "mad") return apply<T, 3>(s, [](T a, T b, T c) { return std::fma(a, b, c); });
  if (name == "min" || name == "max") return extreme<T>(s);
  if (name == "copysign") return apply<T, 2>(s, [](T sign, T size) { return std::copysign(size, sign); });
  if (name == "testp" && s.has("finite")) return lanewise<T>(s, [](T a) { return std::isfinite(a); });
  static const std::map<std::string, T (*)(T)> kFunctions = {
      {"abs", [](T a) { return std::abs(a); }},   {"rcp", [](T a) { return 1 / a; }},
      {"sqrt", [](T a) { return std::sqrt(a); }}, {"rsqrt", [](T a) { return 1 / std::sqrt(a); }},
      {"ex2", [](T a) { return std::exp2(a); }},  {"lg2", [](T a) { return std::log2(a); }},
      {"sin", [](T a) { return std::sin(a); }},   {"cos", [](T a) { return std::cos(a); }},
      {"tanh", [](T a) { return std::tanh(a); }}};
  return kFunctions.contains(name) ? apply<T, 1>(s, kFunctions.at(name)) : Action();
}

Action small_arithmetic(const Statement& s) {
  const Type type = s.type();
  const auto each_element = [type](auto function) {
    return [=](auto... words) {
      Word result = 0;
      for (int shift = 0; shift < type.bits * type.count; shift += type.bits)
        result |= type.small->encode(function(double{type.small->decode(words >> shift)}...)) << shift;
      return result;
    };
  };
  if (s.name() == "sub") return lanewise<Word, Word>(s, each_element(std::minus()));
  if (s.name() != "fma") return {};
  return lanewise<Word, Word, Word>(s, each_element([](double a, double b, double c) { return a * b + c; }));
}

// ---- Conversions. A long double holds any value of any type.

Word clamp_to_integer(Type to, long double value) {
  if (std::isnan(value)) return to.bits == 64 ? Word{1} << 63 : 0;
  const bool is_signed = to.kind == Type::signed_integer;
  const long double highest = low_bits(is_signed ? to.bits - 1 : to.bits);
  value = std::clamp(std::rint(value), is_signed ? -highest - 1 : 0, highest);
  return is_signed ? to_word(static_cast<std::int64_t>(value)) : static_cast<Word>(value);
}

std::function<Word(Word)> element_conversion(const Statement& s, Type to, Type from) {
  const bool saturates = s.has("sat") || s.has("satfinite");
  if (to.kind == Type::tf32) return round_to_tf32;
  if (!to.is_real() && (from.is_real() || saturates))
    return [=](Word word) { return clamp_to_integer(to, from.decode(word)); };
  if (!to.is_real()) return [=](Word word) { return to.extend(from.extend(word)); };
  if (to.small != nullptr)
    return [=](Word word) { return to.small->encode(static_cast<double>(from.decode(word)), saturates); };
  const bool is_whole = s.has("rni") || s.has("rzi") || s.has("rmi") || s.has("rpi");
  return [=](Word word) {
    long double value = from.decode(word);
    if (is_whole) value = std::rint(value);
    if (saturates) value = saturated(value);
    return to.bits == 32 ? to_word(static_cast<float>(value)) : to_word(static_cast<double>(value));
  };
}

Action conversion(const Statement& s) {
  const Type to = s.type(0);
  const Type from = s.type(1);
  const std::function<Word(Word)> convert = element_conversion(s, to, from);
  const auto pair = [=](Word high, Word low) {
    return (convert(high) & low_bits(to.bits)) << to.bits | (convert(low) & low_bits(to.bits));
  };
  if (s.has("pack"))
    return lanewise<Word, Word, Word>(
        s, [=](Word high, Word low, Word rest) { return rest << 2 * to.bits | pair(high, low); });
  if (to.count == 1) return lanewise<Word>(s, convert);
  if (from.count == 1) return lanewise<Word, Word>(s, pair);
  return lanewise<Word>(s, [=](Word both) { return pair(both >> from.bits, both); });
}

}  // namespace

Action bind_floats(const Statement& s) {
  const Type type = s.type();
  if (!type.is_real()) return {};
  if (type.small != nullptr) return small_arithmetic(s);
  return with_rounding(s, type.bits == 32 ? arithmetic<float>(s) : arithmetic<double>(s));
}

Action bind_conversion(const Statement& s) {
  return s.name() == "cvt" ? with_rounding(s, conversion(s)) : Action();
}

}  // namespace emulator
