// The arithmetic of ir/program.h on single elements, where C++'s own differs from it or is undefined.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace ingot::cpu::scalar {

// A type in which arithmetic on T wraps, and is not promoted to int first.
template <class T>
using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T,
                                    std::conditional_t<sizeof(T) <= 4, std::uint32_t, std::uint64_t>>;

template <class T>
T add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
T sub(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <class T>
T mul(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <class T>
T neg(T x) {
  return static_cast<T>(-static_cast<Wrapping<T>>(x));
}

template <class T>
bool is_nan(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(x);
  return false;
}

template <class T>
bool is_negative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

template <class T>
T abs(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(x);
  return is_negative(x) ? neg(x) : x;
}

template <class T>
T bit_and(T a, T b) {
  return a & b;
}

template <class T>
T bit_or(T a, T b) {
  return a | b;
}

template <class T>
T bit_xor(T a, T b) {
  return a ^ b;
}

template <class T>
T min(T a, T b) {
  return a < b || is_nan(a) ? a : b;
}

template <class T>
T max(T a, T b) {
  return a > b || is_nan(a) ? a : b;
}

template <class T>
std::int32_t equal(T a, T b) {
  return a == b;
}

template <class T>
std::int32_t less(T a, T b) {
  return a < b;
}

template <class T>
std::int32_t less_equal(T a, T b) {
  return a <= b;
}

template <class T>
T select(std::int32_t condition, T if_true, T if_false) {
  return condition != 0 ? if_true : if_false;
}

template <class T>
T div(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return 0;
    if (is_negative(b) && b == T(-1)) return neg(a);  // The lowest value over -1 would trap.
  }
  return a / b;
}

template <class T>
T rem(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == 0 || (is_negative(b) && b == T(-1)) ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

template <class T>
T pow(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (is_negative(exponent)) {
      if (base == T(-1)) return (exponent & 1) != 0 ? base : 1;
      return base == 1 ? 1 : 0;
    }
    T power = 1;
    for (; exponent != 0; exponent >>= 1, base = mul(base, base)) {
      if ((exponent & 1) != 0) power = mul(power, base);
    }
    return power;
  } else {
    return std::pow(base, exponent);
  }
}

template <class T>
bool shifts_all_out(T count) {
  return static_cast<Wrapping<T>>(count) >= 8 * sizeof(T);
}

template <class T>
T shift_left(T x, T count) {
  return shifts_all_out(count) ? 0 : static_cast<T>(static_cast<Wrapping<T>>(x) << count);
}

template <class T>
T shift_right(T x, T count) {
  if (shifts_all_out(count)) return is_negative(x) ? T(-1) : 0;
  return x >> count;
}

template <class To, class From>
To cast(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Wide = std::conditional_t<std::is_same_v<To, std::uint64_t>, std::uint64_t, std::int64_t>;
    using Limits = std::numeric_limits<Wide>;
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return static_cast<To>(Limits::min());
    if (x >= static_cast<From>(Limits::max())) return static_cast<To>(Limits::max());
    return static_cast<To>(static_cast<Wide>(x));
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace ingot::cpu::scalar
