// Arithmetic on integers. It is done in unsigned words, which wrap round.
#include "warp.h"

namespace emulator {
namespace {

__extension__ using Double = unsigned __int128;

template <class T>
Word high_product(T a, T b) {
  using Wide = std::conditional_t<sizeof(T) == sizeof(Word), Double, Word>;
  return static_cast<Word>(static_cast<Wide>(a) * static_cast<Wide>(b) >> 8 * sizeof(T));
}

// With `cc` it sets the carry, and addc, subc and madc take that in.
template <class T>
Action with_carry(const Statement& s) {
  using Unsigned = std::make_unsigned_t<T>;
  const bool multiplies = s.name().starts_with("mad");
  return [s, multiplies, subtracts = s.name().starts_with("sub"), is_high = s.has("hi"),
          takes_carry = s.name().back() == 'c', gives_carry = s.has("cc")](Warp& warp) {
    warp.each_lane([&](int lane) {
      Word first = warp[s[1]][lane];
      const Word second = warp[s[2]][lane];
      if (multiplies) first = is_high ? high_product(as<T>(first), as<T>(second)) : first * second;
      const Double term =
          Double{as<Unsigned>(warp[s[s.size() - 1]][lane])} + (takes_carry ? warp[Program::kCarry][lane] : 0);
      const Double sum = subtracts ? as<Unsigned>(first) - term : as<Unsigned>(first) + term;
      warp[s[0]][lane] = static_cast<Word>(sum);
      if (gives_carry) warp[Program::kCarry][lane] = static_cast<Word>(sum >> 8 * sizeof(T)) & 1;
    });
  };
}

template <class T>
Action divide(const Statement& s) {
  return lanewise<T, T>(s, [wants_rest = s.name() == "rem"](T a, T b) -> Word {
    if (b == 0) return ~Word{0};
    if (std::is_signed_v<T> && b == T(-1)) return wants_rest ? 0 : -to_word(a);
    return to_word(wants_rest ? a % b : a / b);
  });
}

template <class T>
Action arithmetic(const Statement& s) {
  const std::string& name = s.name();
  if (s.has("sat")) return {};
  if (s.has("cc") || name == "addc" || name == "subc" || name == "madc") return with_carry<T>(s);
  if (name == "add") return lanewise<Word, Word>(s, std::plus());
  if (name == "sub") return lanewise<Word, Word>(s, std::minus());
  if (name == "neg") return lanewise<Word>(s, std::negate());
  if (name == "mul" && s.has("hi")) return lanewise<T, T>(s, [](T a, T b) { return high_product(a, b); });
  if (name == "mul") return lanewise<T, T>(s, [](T a, T b) { return to_word(a) * to_word(b); });
  if (name == "mad" && s.has("hi"))
    return lanewise<T, T, Word>(s, [](T a, T b, Word c) { return high_product(a, b) + c; });
  if (name == "mad")
    return lanewise<T, T, Word>(s, [](T a, T b, Word c) { return to_word(a) * to_word(b) + c; });
  if (name == "div" || name == "rem") return divide<T>(s);
  if (name == "min") return lanewise<T, T>(s, [](T a, T b) { return std::min(a, b); });
  if (name == "max") return lanewise<T, T>(s, [](T a, T b) { return std::max(a, b); });
  if (name == "abs") return lanewise<T>(s, [](T a) { return a > 0 ? to_word(a) : -to_word(a); });
  return {};
}

// dp4a has four pairs of bytes. dp2a has two halves, which meet the low or the high two bytes.
Action dot_product(const Statement& s) {
  const int count = s.name() == "dp4a" ? 4 : 2;
  const int first_byte = s.has("hi") ? 2 : 0;
  const Type left{s.type(0).kind, 32 / count};
  const Type right{s.type(1).kind, 8};
  return lanewise<Word, Word, Word>(s, [=](Word a, Word b, Word sum) {
    for (int i = 0; i < count; ++i)
      sum += left.extend(a >> i * left.bits) * right.extend(b >> 8 * (first_byte + i));
    return sum;
  });
}

}  // namespace

Action bind_integers(const Statement& s) {
  if (s.name() == "dp4a" || s.name() == "dp2a") return dot_product(s);
  const Type type = s.type();
  if (type.is_real()) return {};
  const bool is_signed = type.kind == Type::signed_integer;
  if (type.bits == 16) return is_signed ? arithmetic<std::int16_t>(s) : arithmetic<std::uint16_t>(s);
  if (type.bits == 32) return is_signed ? arithmetic<std::int32_t>(s) : arithmetic<std::uint32_t>(s);
  if (type.bits == 64) return is_signed ? arithmetic<std::int64_t>(s) : arithmetic<std::uint64_t>(s);
  return {};
}

}  // namespace emulator
