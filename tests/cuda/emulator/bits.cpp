// Moves, logic and comparisons.
#include <cmath>

#include "warp.h"

namespace emulator {
namespace {

using Half = std::uint32_t;

Action move(const Statement& s) {
  const std::vector<int>& targets = s.operands[0].registers;
  const std::vector<int>& sources = s.operands[1].registers;
  if (targets.size() == sources.size()) return lanewise<Word>(s, [](Word word) { return word; });
  const int width = s.type().bits;
  return
      [=, target_bits = width / std::ssize(targets), source_bits = width / std::ssize(sources)](Warp& warp) {
        warp.each_lane([&](int lane) {
          Word whole = 0;
          for (int i = 0; i < std::ssize(sources); ++i)
            whole |= (warp[sources[i]][lane] & low_bits(source_bits)) << i * source_bits;
          for (int i = 0; i < std::ssize(targets); ++i) warp[targets[i]][lane] = whole >> i * target_bits;
        });
      };
}

Half permute_bytes(Half low, Half high, Half selectors) {
  constexpr Half kReplicatesSign = 8;
  const Word bytes = Word{high} << 32 | low;
  Half result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    const auto byte = as<std::int8_t>(bytes >> selectors % 8 * 8);
    result |= Half{as<std::uint8_t>((selectors & kReplicatesSign) != 0 ? byte >> 7 : byte)} << 8 * i;
  }
  return result;
}

Half look_up_logic(Half a, Half b, Half c, Half table) {
  Half result = 0;
  for (int row = 0; row < 8; ++row) {
    if ((table >> row & 1) != 0)
      result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
  }
  return result;
}

Action shift(const Statement& s) {
  const Type type = s.type();
  if (s.name() == "shl")
    return lanewise<Word, Half>(s, [](Word a, Half by) { return by < 64 ? a << by : 0; });
  if (s.name() == "shf") {
    return lanewise<Half, Half, Half>(
        s, [clamps = s.has("clamp"), is_left = s.has("l")](Half low, Half high, Half by) {
          const Word both = Word{high} << 32 | low;
          by = clamps ? std::min(by, 32U) : by % 32;
          return is_left ? both << by >> 32 : both >> by;
        });
  }
  if (type.kind == Type::signed_integer) {
    return lanewise<Word, Half>(s, [above = 64 - type.bits](Word a, Half by) {
      return as<std::int64_t>(a << above) >> above >> std::min(by, 63U);
    });
  }
  return lanewise<Word, Half>(
      s, [mask = low_bits(type.bits)](Word a, Half by) { return by < 64 ? (a & mask) >> by : 0; });
}

Action field(const Statement& s) {
  using Place = std::uint8_t;
  const Type type = s.type();
  if (s.name() == "bfi") {
    return lanewise<Word, Word, Place, Place>(s, [](Word part, Word whole, int at, int length) {
      return at < 64 ? (whole & ~(low_bits(length) << at)) | (part & low_bits(length)) << at : whole;
    });
  }
  return lanewise<Word, Place, Place>(s, [type](Word whole, int at, int length) -> Word {
    if (length == 0) return 0;
    at = std::min(at, type.bits - 1);
    return Type{type.kind, std::min(length, type.bits - at)}.extend(whole >> at);
  });
}

template <class T>
Action compare(const Statement& s) {
  enum Outcome { less = 1, equal = 2, greater = 4, unordered = 8 };
  static const std::map<std::string, int> kOrdered = {
      {"eq", equal},   {"ne", less | greater},  {"lt", less},       {"le", less | equal},
      {"gt", greater}, {"ge", greater | equal}, {"lo", less},       {"ls", less | equal},
      {"hi", greater}, {"hs", greater | equal}, {"nan", unordered}, {"num", less | equal | greater}};
  const std::string& test = s.words[1];
  if (s.size() != 3 || s.operands[0].registers.size() != 1) return {};
  const int accepted = test.back() == 'u' ? kOrdered.at(test.substr(0, 2)) | unordered : kOrdered.at(test);
  const Word truth = s.name() == "set" ? ~Word{0} : 1;
  return lanewise<T, T>(s, [=](T a, T b) {
    const int outcome = a < b ? less : a == b ? equal : a > b ? greater : unordered;
    return (outcome & accepted) != 0 ? truth : 0;
  });
}

Action comparison(const Statement& s) {
  if (s.name() == "set" && s.type().is_real()) return {};
  const Type type = s.type(s.name() == "set" ? 1 : 0);
  if (type.small != nullptr) return {};
  if (type.is_real()) return type.bits == 32 ? compare<float>(s) : compare<double>(s);
  const bool is_signed = type.kind == Type::signed_integer;
  if (type.bits == 16) return is_signed ? compare<std::int16_t>(s) : compare<std::uint16_t>(s);
  if (type.bits == 32) return is_signed ? compare<std::int32_t>(s) : compare<std::uint32_t>(s);
  return is_signed ? compare<std::int64_t>(s) : compare<std::uint64_t>(s);
}

}  // namespace

Action bind_bits(const Statement& s) {
  const std::string& name = s.name();
  const int width = s.type().bits;
  const Word mask = low_bits(width);
  if (name == "mov") return move(s);
  if (name == "and") return lanewise<Word, Word>(s, std::bit_and());
  if (name == "or") return lanewise<Word, Word>(s, std::bit_or());
  if (name == "xor") return lanewise<Word, Word>(s, std::bit_xor());
  if (name == "not") return lanewise<Word>(s, std::bit_not());
  if (name == "selp")
    return lanewise<Word, Word, Word>(s, [](Word a, Word b, Word first) { return (first & 1) != 0 ? a : b; });
  if (name == "setp" || name == "set") return comparison(s);
  if (name == "shl" || name == "shr" || name == "shf") return shift(s);
  if (name == "bfi" || name == "bfe") return field(s);
  if (name == "prmt" && s.words.size() == 2) return lanewise<Half, Half, Half>(s, permute_bytes);
  if (name == "lop3") return lanewise<Half, Half, Half, Half>(s, look_up_logic);
  if (name == "popc") return lanewise<Word>(s, [=](Word a) { return std::popcount(a & mask); });
  if (name == "clz") return lanewise<Word>(s, [=](Word a) { return width - std::bit_width(a & mask); });
  if (name == "bfind" && s.type().kind == Type::unsigned_integer) {
    return lanewise<Word>(s, [=, gives_shift = s.has("shiftamt")](Word a) {
      const int length = static_cast<int>(std::bit_width(a & mask));
      return gives_shift && length > 0 ? width - length : length - 1;
    });
  }
  if (name == "brev") {
    return lanewise<Word>(s, [=](Word a) {
      Word reversed = 0;
      for (int bit = 0; bit < width; ++bit) reversed = reversed << 1 | (a >> bit & 1);
      return reversed;
    });
  }
  return {};
}

}  // namespace emulator
