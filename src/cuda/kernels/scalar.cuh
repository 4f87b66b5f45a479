// The scalar operations of ir/program.h that are not plain C++ operators or CUDA's own functions.
#pragma once
#include "storage.cuh"

namespace ingot::cuda::op {

template <class T>
constexpr bool is_real = is_same<T, f32> || is_same<T, f64>;
template <class T>
constexpr bool is_signed = T(-1) < T(0);

template <class To, class From>
inline To cast(From x) {
  if constexpr (is_real<From> && !is_real<To> && !is_same<To, bool>) {
    if (x != x) return 0;
    return is_same<To, u64> ? To(u64(x)) : To(i64(x));  // The hardware saturates.
  }
  if constexpr (is_byte<From> && is_same<To, f32>) return byte_as_float(x);
  return To(x);
}

template <class Stored>
inline f32 round_to(f32 x) {
  return Storage<Stored>::decode(Storage<Stored>::encode(x));
}

// Integers wrap, so they are computed unsigned.
template <class T>
inline auto wrapping(T x) {
  if constexpr (is_real<T>) {
    return x;
  } else if constexpr (sizeof(T) == 8) {
    return u64(x);
  } else {
    return u32(x);
  }
}

template <class T>
inline T add(T a, T b) {
  return T(wrapping(a) + wrapping(b));
}
template <class T>
inline T sub(T a, T b) {
  return T(wrapping(a) - wrapping(b));
}
template <class T>
inline T mul(T a, T b) {
  return T(wrapping(a) * wrapping(b));
}
template <class T>
inline T neg(T x) {
  return T(-wrapping(x));
}

template <class T>
inline T abs(T x) {
  if constexpr (is_real<T>) return fabs(x);
  return is_signed<T> && x < T(1) ? neg(x) : x;
}

template <class T>
inline T div(T a, T b) {
  if constexpr (is_real<T>) return a / b;
  if (b == 0) return 0;
  return is_signed<T> && b == T(-1) ? neg(a) : T(a / b);
}

template <class T>
inline T rem(T a, T b) {
  if constexpr (is_real<T>) {
    return fmod(a, b);
  } else {
    return b == 0 || (is_signed<T> && b == T(-1)) ? T(0) : T(a % b);
  }
}

template <class T>
inline T pow(T base, T exponent) {
  if constexpr (is_real<T>) {
    return ::pow(base, exponent);
  } else {
    if (is_signed<T> && i64(exponent) < 0 && base != T(1) && base != T(-1)) return 0;
    T result = 1;
    for (u64 left = exponent; left != 0; left /= 2, base = mul(base, base)) {
      if (left % 2 != 0) result = mul(result, base);
    }
    return result;
  }
}

template <class T>
inline T min(T a, T b) {
  return a < b || a != a ? a : b;
}
template <class T>
inline T max(T a, T b) {
  return a > b || a != a ? a : b;
}

#if __CUDA_ARCH__ >= 800
inline f32 min(f32 a, f32 b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
inline f32 max(f32 a, f32 b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

template <int Low, int High>
inline int saturate(f32 x) {
  // An addition rounds at four times the rate of a conversion. fmaxf makes a NaN the lowest.
  if constexpr (Low == 0) return __float_as_int(fminf(fmaxf(x, 0), High) + 0x1p23f) & 0xffff;
  return ::max(::min(__float2int_rn(x), High), Low);
}
template <class Stored>
inline f32 saturate_float(f32 x, f32 largest) {
  return round_to<Stored>(max(min(x, largest), -largest));
}

template <class T>
inline T bit_not(T x) {
  return is_same<T, bool> ? T(!x) : T(~wrapping(x));
}
template <class T>
inline T shift_left(T x, T count) {
  return u64(count) < 8 * sizeof(T) ? T(wrapping(x) << count) : T(0);
}
template <class T>
inline T shift_right(T x, T count) {
  if (u64(count) < 8 * sizeof(T)) return T(x >> count);
  return is_signed<T> ? T(x >> (8 * sizeof(T) - 1)) : T(0);
}

template <class T>
inline T sigmoid(T x) {
  return 1 / (1 + ::exp(-x));
}
template <class T>
inline T silu(T x) {
  return x / (1 + ::exp(-x));
}
template <class T>
inline T gelu(T x) {
  return x / 2 * (1 + ::erf(x * T(0.70710678118654752)));
}
template <class T>
inline T gelu_tanh(T x) {
  return x / 2 * (1 + ::tanh(x * (T(0.79788456080286536) + T(0.03567740813630012) * x * x)));
}

// For results that are stored in 16 bits: each is within a fraction of that rounding.
namespace fast {

inline f32 exp2(f32 x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
inline f32 exp(f32 x) { return exp2(x * 1.44269504f); }

inline f32 sqrt(f32 x) {
  asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

inline f32 sigmoid(f32 x) {
  f32 result = 1 + exp(-x);
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(result));
  return result;
}

inline f32 tanh(f32 x) {
#if __CUDA_ARCH__ >= 750
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return tanhf(x);
#endif
}

// x / 2 * (1 + tanh(y))
inline f32 gate(f32 x, f32 y) { return 0.5f * x * tanh(y) + 0.5f * x; }
inline f32 silu(f32 x) { return gate(x, 0.5f * x); }
inline f32 gelu_tanh(f32 x) { return gate(x, x * (0.79788456f + 0.03567741f * x * x)); }

// An odd polynomial fitted so that its tanh is within 3e-5 of the erf.
inline f32 gelu(f32 x) {
  const f32 square = fminf(x * x, 49);
  return gate(x, x * (0.79750788f + square * (0.03700565f - square * 0.00035152f)));
}

}  // namespace fast
}  // namespace ingot::cuda::op
