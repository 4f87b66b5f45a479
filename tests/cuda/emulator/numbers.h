// PTX's types, and the floats that C++ lacks.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

namespace emulator {

using Word = std::uint64_t;

template <class T>
T as(Word word) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(word);
  } else {
    const auto bits = static_cast<std::conditional_t<sizeof(T) == 4, std::uint32_t, Word>>(word);
    T value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }
}

// A signed integer is extended, as a load into a wider register does.
template <class T>
Word to_word(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Word>(value);
  } else {
    std::conditional_t<sizeof(T) == 4, std::uint32_t, Word> bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    return bits;
  }
}

constexpr Word low_bits(int count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }

class SmallFloat {
 public:
  SmallFloat(int exponent_bits, int mantissa_bits, bool has_infinity);
  float decode(Word bits) const { return values_[bits & (values_.size() - 1)]; }
  // To the nearest, with ties to even.
  Word encode(double value, bool saturates = false) const;

 private:
  int mantissa_bits_;
  int least_exponent_;
  Word sign_;
  Word largest_finite_;
  std::vector<float> values_;
};

struct Type {
  enum Kind { unsigned_integer, signed_integer, real, tf32, predicate };
  Kind kind = unsigned_integer;
  int bits = 0;                       // Of one element.
  int count = 1;                      // Two in f16x2.
  const SmallFloat* small = nullptr;  // For a float of under 32 bits.

  static std::optional<Type> named(std::string_view name);
  int bytes() const { return bits * count / 8; }
  bool is_real() const { return kind == real || kind == tf32; }
  // An integer's low bits, with its sign or with zeros above.
  Word extend(Word word) const;
  // The value of the lowest element.
  long double decode(Word word) const;
};

constexpr Word kBelowTf32 = low_bits(13);
Word round_to_tf32(Word bits);

}  // namespace emulator
