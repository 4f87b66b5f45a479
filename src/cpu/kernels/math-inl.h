// Functions of f32 vectors, right for every argument: NaN, infinities and extremes too. The polynomials are
// minimax fits, and each comment gives the fit's own error.
#if defined(INGOT_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_MATH_INL_H
#undef INGOT_MATH_INL_H
#else
#define INGOT_MATH_INL_H
#endif

#include <cmath>
#include <limits>
#include <numbers>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

constexpr float kLog2E = std::numbers::log2e_v<float>;
// Of two: the smallest normal f32, and the smallest subnormal one.
constexpr float kLeastNormalPower = -126;
constexpr float kLeastPower = -149;

// Coefficients rise from the constant one.
template <class... Rest>
HWY_INLINE Vector polynomial(Vector x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(first));
  }
}

// x * 2^power, for a whole power between -250 and 250.
HWY_INLINE Vector scale_by_power_of_two(Vector x, Vector power) {
#if HWY_TARGET == HWY_AVX3
  return Vector{_mm512_scalef_ps(x.raw, power.raw)};
#else
  // In two steps, since 2^power itself may be out of range. A large addend moves the power to the low bits.
  const auto biased = hn::BitCast(Integers(), power + splat(0x1.8p23F + 254)) & hn::Set(Integers(), 511);
  const auto half = hn::ShiftRight<1>(biased);
  return x * hn::BitCast(Floats(), hn::ShiftLeft<23>(half)) *
         hn::BitCast(Floats(), hn::ShiftLeft<23>(biased - half));
#endif
}

HWY_INLINE Vector exp2(Vector x) {
#if HWY_TARGET == HWY_AVX3
  // This takes the floor off, and scaling takes the floor of its power. Both are right for any number.
  const Vector fraction{_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  const Vector power = x;
#else
  x = clamp(x, splat(-200), splat(200));
  const Vector power = hn::Floor(x);
  const Vector fraction = x - power;
#endif
  // 8e-8, relative.
  return scale_by_power_of_two(
      polynomial(fraction, 1.0F, 0.693151313F, 0.240164441F, 0.055799948F, 0.00901698169F, 0.00186715301F),
      power);
}

HWY_INLINE Vector exp(Vector x) {
  x = clamp(x, splat(-120), splat(120));
  const Vector whole = hn::Round(x * splat(kLog2E));
  // ln 2 in two parts, the first so short that its product is exact.
  const Vector rest =
      hn::NegMulAdd(whole, splat(1.42860677e-6F), hn::NegMulAdd(whole, splat(0.693145752F), x));
  // 9e-8, relative.
  const Vector fraction =
      polynomial(rest, 1.0F, 0.999999706F, 0.499991481F, 0.166676377F, 0.0418981309F, 0.00829029547F);
  const auto is_tiny = whole < splat(kLeastNormalPower + 1);
  if (HWY_LIKELY(hn::AllFalse(Floats(), is_tiny))) return scale_by_power_of_two(fraction, whole);
  // To underflow is slow, and a masked softmax does it all the time. A tiny float's bits are a whole number.
  const Vector scaled =
      scale_by_power_of_two(fraction, hn::IfThenElse(is_tiny, whole - splat(kLeastPower), whole));
  return hn::IfThenElse(is_tiny, as_floats(hn::NearestInt(scaled)), scaled);
}

HWY_INLINE Vector log(Vector x) {
  // x = mantissa * 2^exponent, with the mantissa between sqrt(1/2) and sqrt(2).
  const auto is_subnormal = x < splat(std::numeric_limits<float>::min());
  const auto bits = as_integers(hn::IfThenElse(is_subnormal, hn::ConvertTo(Floats(), as_integers(x)), x));
  const auto exponent = hn::ShiftRight<23>(bits - hn::BitCast(Integers(), splat(0.707106781F)));
  const Vector mantissa = hn::BitCast(Floats(), bits - hn::ShiftLeft<23>(exponent));
  // log(m) = 2 atanh((m - 1) / (m + 1)), whose series converges fast.
  const Vector ratio = (mantissa - splat(1)) / (mantissa + splat(1));
  const Vector series = ratio * polynomial(ratio * ratio, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  const Vector power =
      hn::ConvertTo(Floats(), exponent) + hn::IfThenElseZero(is_subnormal, splat(kLeastPower));
  Vector result = hn::MulAdd(power, splat(std::numbers::ln2_v<float>), series);

  using Limits = std::numeric_limits<float>;
  result = hn::IfThenElse(x < splat(Limits::infinity()), result, x);
  result = hn::IfThenElse(x == zeros(), splat(-Limits::infinity()), result);
  return hn::IfThenElse(x < zeros(), splat(Limits::quiet_NaN()), result);
}

HWY_INLINE Vector log1p(Vector x) {
  // Scaling by x / (sum - 1) makes up for the rounding of the sum.
  const Vector sum = x + splat(1);
  const auto is_own_result = hn::Or(sum == splat(1), x == splat(std::numeric_limits<float>::infinity()));
  return hn::IfThenElse(is_own_result, x, log(sum) * (x / (sum - splat(1))));
}

HWY_INLINE Vector expm1(Vector x) {
  // Taylor's series, where subtracting 1 would cancel.
  const Vector series = x * polynomial(x, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720,
                                       1.0F / 5040, 1.0F / 40320);
  return hn::IfThenElse(hn::Abs(x) < splat(0.5F), series, exp(at_least(x, splat(-40))) - splat(1));
}

// An angle as whole quarter turns, and the sine and the cosine of what is left.
struct ReducedAngle {
  // Beyond this, or without a fused multiplication, taking the turns off loses too many bits.
  static constexpr float kLargest = HWY_NATIVE_FMA ? 1e5F : 0;

  explicit HWY_INLINE ReducedAngle(Vector x) {
    const Vector turns = hn::Round(x * splat(2 / std::numbers::pi_v<float>));
    Vector rest = x;
    // These add up to pi / 2.
    for (const float part : {0x1.921fb6p0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F})
      rest = hn::NegMulAdd(turns, splat(part), rest);
    const Vector square = rest * rest;
    // Taylor's series, whose next terms are below 3e-9.
    sine = rest * polynomial(square, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880);
    cosine = polynomial(square, 1.0F, -1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320, -1.0F / 3628800);
    quarters = hn::NearestInt(turns);
  }

  HWY_INLINE Vector sine_after(int more_quarters) const {
    const IntegerVector all = quarters + hn::Set(Integers(), more_quarters);
    const auto is_odd = hn::RebindMask(Floats(), hn::TestBit(all, hn::Set(Integers(), 1)));
    return hn::Xor(hn::IfThenElse(is_odd, cosine, sine),
                   as_floats(hn::ShiftLeft<30>(all & hn::Set(Integers(), 2))));
  }

  Vector sine;
  Vector cosine;
  IntegerVector quarters;
};

// Replaces the results of arguments whose size exceeds `largest` with those of the C library.
HWY_INLINE Vector unless_beyond(float largest, Vector x, Vector results, float (*function)(float)) {
  const auto is_vast = hn::Abs(x) > splat(largest);
  if (HWY_LIKELY(hn::AllFalse(Floats(), is_vast))) return results;
  float lanes[kLanes];
  store(x, lanes);
  for (float& lane : lanes) lane = function(lane);
  return hn::IfThenElse(is_vast, load(lanes), results);
}

// Taking the turns off loses the sign of a zero.
HWY_INLINE Vector unless_zero(Vector x, Vector results) { return hn::IfThenElse(x == zeros(), x, results); }

HWY_INLINE Vector sin(Vector x) {
  return unless_beyond(ReducedAngle::kLargest, x, unless_zero(x, ReducedAngle(x).sine_after(0)), ::sinf);
}
HWY_INLINE Vector cos(Vector x) {
  return unless_beyond(ReducedAngle::kLargest, x, ReducedAngle(x).sine_after(1), ::cosf);
}
HWY_INLINE Vector tan(Vector x) {
  const ReducedAngle angle(x);
  return unless_beyond(ReducedAngle::kLargest, x, unless_zero(x, angle.sine_after(0) / angle.sine_after(1)),
                       ::tanf);
}

HWY_INLINE Vector atan(Vector x) {
  // Takes off an eighth or a quarter of a turn, which leaves at most a sixteenth.
  const Vector size = hn::Abs(x);
  const auto is_middle = size > splat(std::numbers::sqrt2_v<float> - 1);
  const auto is_large = size > splat(std::numbers::sqrt2_v<float> + 1);
  const auto by_size = [&](Vector small, Vector middle, Vector large) HWY_ATTR {
    return hn::IfThenElse(is_large, large, hn::IfThenElse(is_middle, middle, small));
  };
  const Vector rest = by_size(size, size - splat(1), splat(-1)) / by_size(splat(1), size + splat(1), size);
  // 2e-8, relative.
  const Vector series =
      rest * polynomial(rest * rest, 1.0F, -0.333329491F, 0.199777106F, -0.138776856F, 0.080537445F);
  constexpr float kPi = std::numbers::pi_v<float>;
  return hn::CopySignToAbs(series + by_size(zeros(), splat(kPi / 4), splat(kPi / 2)), x);
}

HWY_INLINE Vector asin(Vector x) { return atan(x / hn::Sqrt((splat(1) - x) * (splat(1) + x))); }
HWY_INLINE Vector acos(Vector x) { return splat(2) * atan(hn::Sqrt((splat(1) - x) / (splat(1) + x))); }

// Beyond this, exp(x) overflows.
constexpr float kLargestExponent = 88;

HWY_INLINE Vector sinh(Vector x) {
  const Vector growth = expm1(hn::Abs(x));
  const Vector size = splat(0.5F) * (growth + growth / (growth + splat(1)));
  return unless_beyond(kLargestExponent, x, hn::CopySignToAbs(size, x), ::sinhf);
}

HWY_INLINE Vector cosh(Vector x) {
  const Vector half = splat(0.5F) * exp(hn::Abs(x));
  return unless_beyond(kLargestExponent, x, half + splat(0.25F) / half, ::coshf);
}

// Beyond this, x * x nearly overflows.
constexpr float kLargestRoot = 1e18F;

HWY_INLINE Vector asinh(Vector x) {
  const Vector size = log1p(hn::Abs(x) + x * x / (splat(1) + hn::Sqrt(hn::MulAdd(x, x, splat(1)))));
  return unless_beyond(kLargestRoot, x, hn::CopySignToAbs(size, x), ::asinhf);
}

HWY_INLINE Vector acosh(Vector x) {
  const Vector excess = hn::IfThenElse(x < splat(1), splat(NAN), x - splat(1));
  return unless_beyond(kLargestRoot, x, log1p(excess + hn::Sqrt(excess * (x + splat(1)))), ::acoshf);
}

HWY_INLINE Vector atanh(Vector x) {
  const Vector size = hn::Abs(x);
  return hn::CopySign(splat(0.5F) * log1p(splat(2) * size / (splat(1) - size)), x);
}

// As std::fmod, exactly.
HWY_INLINE Vector remainder(Vector a, Vector b) {
  const Vector divisor = hn::Abs(b);
  const Vector quotient = hn::Abs(a) / divisor;
  const auto is_plain = hn::And(quotient < splat(0x1p23F), divisor < splat(INFINITY));
  if (HWY_NATIVE_FMA && hn::AllTrue(Floats(), is_plain)) {
    // The quotient may have rounded up to a whole number.
    const Vector rest = hn::NegMulAdd(hn::Floor(quotient), divisor, hn::Abs(a));
    return hn::CopySign(hn::IfThenElse(rest < zeros(), rest + divisor, rest), a);
  }
  float lanes[2][kLanes];
  store(a, lanes[0]);
  store(b, lanes[1]);
  for (int i = 0; i < kLanes; ++i) lanes[0][i] = std::fmod(lanes[0][i], lanes[1][i]);
  return load(lanes[0]);
}

HWY_INLINE Vector one_plus_exp_of_minus(Vector x) { return splat(1) + exp2(x * splat(-kLog2E)); }

HWY_INLINE Vector sigmoid(Vector x) { return splat(1) / one_plus_exp_of_minus(x); }
HWY_INLINE Vector silu(Vector x) { return x / one_plus_exp_of_minus(x); }

HWY_INLINE Vector gelu_tanh(Vector x) {
  return x / one_plus_exp_of_minus(x * polynomial(x * x, 1.59576912F, 1.59576912F * 0.044715F));
}

HWY_INLINE Vector tanh(Vector x) {
  const Vector size = hn::Abs(x);
  // 4e-8, relative.
  const Vector small =
      size * polynomial(x * x, 1.0F, -0.333329574F, 0.133209403F, -0.0526840362F, 0.0164585445F);
  const Vector growth = exp2(size * splat(2 * kLog2E));
  const Vector large = splat(1) - splat(2) / (growth + splat(1));
  return hn::CopySignToAbs(hn::IfThenElse(size < splat(0.55F), small, large), x);
}

// From here on, the normal distribution's tail is zero in f32.
constexpr float kEndOfTail = 12;

// The probability that a standard normal variable exceeds x, for x from 0 to kEndOfTail. 6e-8, absolute.
HWY_INLINE Vector normal_tail(Vector x) {
  return exp2(polynomial(x, -1.0F, -1.15110849F, -0.459169845F, -0.0526393733F, 0.00730395034F,
                         -0.000342430855F, -9.42917493e-05F, 1.90847627e-05F, -1.10586585e-06F));
}

HWY_INLINE Vector erf(Vector x) {
  const Vector size = hn::Abs(x);
  // 9e-9, relative.
  const Vector small =
      size * polynomial(x * x, 1.12837916F, -0.376125171F, 0.11281053F, -0.0266496952F, 0.00451610366F);
  const Vector tail = normal_tail(at_most(size * splat(std::numbers::sqrt2_v<float>), splat(kEndOfTail)));
  const Vector large = hn::NegMulAdd(splat(2), tail, splat(1));
  return hn::CopySignToAbs(hn::IfThenElse(size < splat(0.6F), small, large), x);
}

HWY_INLINE Vector gelu(Vector x) {
  const Vector size = at_most(hn::Abs(x), splat(kEndOfTail));
  return hn::NegMulAdd(size, normal_tail(size), at_least(x, zeros()));
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
