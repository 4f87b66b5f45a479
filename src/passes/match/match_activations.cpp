// Exporters spell an activation in many orders and with constants rounded in many ways. So the sums and
// products around an erf, a tanh or a sigmoid are multiplied out, and the coefficients are compared.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "passes/fuse/region_builder.h"

namespace ingot {
namespace {

constexpr int kDeepestSpelling = 10;
constexpr int kLongestSpelling = 24;
// Adding a large number and taking it away again rounds, which the algebra would not see.
constexpr double kLargestCoefficient = 32;

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

Cubic scaled(Cubic p, double factor) {
  for (double& coefficient : p) coefficient *= factor;
  return p;
}

Cubic plus(Cubic p, const Cubic& q) {
  for (std::size_t i = 0; i < p.size(); ++i) p[i] += q[i];
  return p;
}

std::optional<Cubic> times(const Cubic& p, const Cubic& q) {
  Cubic result{};
  for (std::size_t i = 0; i < p.size(); ++i) {
    for (std::size_t j = 0; j < q.size(); ++j) {
      if (p[i] == 0 || q[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += p[i] * q[j];
    }
  }
  return result;
}

// plain(x) + gain(x) * curve(argument(x)), where the curve is erf or tanh.
struct CurveForm {
  Cubic plain{};
  Cubic gain{};
  ScalarOp curve = ScalarOp::erf;
  Cubic argument{};

  bool has_curve() const { return gain != Cubic{}; }
  bool is_number() const { return !has_curve() && plain == Cubic{plain[0]}; }
  bool is_modest() const {
    const auto fits = [](double coefficient) { return std::abs(coefficient) <= kLargestCoefficient; };
    return std::ranges::all_of(plain, fits) && std::ranges::all_of(gain, fits);
  }
};

using MaybeForm = std::optional<CurveForm>;

MaybeForm apply_curve(ScalarOp op, const CurveForm& x) {
  if (x.has_curve()) return std::nullopt;
  // Both curves are odd, so the argument may be made to rise.
  const double sign = x.plain[1] < 0 ? -1 : 1;
  if (op != ScalarOp::sigmoid) return CurveForm{{}, {sign}, op, scaled(x.plain, sign)};
  return CurveForm{{0.5}, {sign / 2}, ScalarOp::tanh, scaled(x.plain, sign / 2)};
}

MaybeForm sum_of_forms(CurveForm a, const CurveForm& b) {
  if (a.has_curve() && b.has_curve() && (a.curve != b.curve || a.argument != b.argument)) return std::nullopt;
  if (!a.has_curve()) return CurveForm{plus(a.plain, b.plain), b.gain, b.curve, b.argument};
  return CurveForm{plus(a.plain, b.plain), plus(a.gain, b.gain), a.curve, a.argument};
}

MaybeForm product_of_forms(const CurveForm& a, const CurveForm& b) {
  if (b.has_curve()) return a.has_curve() ? std::nullopt : product_of_forms(b, a);
  const std::optional<Cubic> plain = times(a.plain, b.plain);
  const std::optional<Cubic> gain = times(a.gain, b.plain);
  return plain && gain ? MaybeForm({*plain, *gain, a.curve, a.argument}) : std::nullopt;
}

CurveForm scaled(const CurveForm& x, double factor) {
  return {scaled(x.plain, factor), scaled(x.gain, factor), x.curve, x.argument};
}

bool is_curve(ScalarOp op) { return op == ScalarOp::erf || op == ScalarOp::tanh || op == ScalarOp::sigmoid; }

MaybeForm combine_forms(ScalarOp op, const CurveForm& a, const CurveForm& b) {
  switch (op) {
    case ScalarOp::neg: return scaled(a, -1);
    case ScalarOp::add: return sum_of_forms(a, b);
    case ScalarOp::sub: return sum_of_forms(a, scaled(b, -1));
    case ScalarOp::mul: return product_of_forms(a, b);
    case ScalarOp::div: return b.is_number() ? MaybeForm(scaled(a, 1 / b.plain[0])) : std::nullopt;
    default: return apply_curve(op, a);
  }
}

// Instruction `index` as a function of instruction `source`, if it has that form.
MaybeForm form_of(const Program& program, int index, int source, int depth = 0) {
  const Instruction& at = program.code[index];
  if (index == source) return CurveForm{{0, 1}};
  if (at.op == ScalarOp::literal) return CurveForm{{at.real}};
  const bool is_arithmetic = at.op == ScalarOp::neg || at.op == ScalarOp::add || at.op == ScalarOp::sub ||
                             at.op == ScalarOp::mul || at.op == ScalarOp::div;
  if (!(is_arithmetic || is_curve(at.op)) || index < source || depth == kDeepestSpelling) return std::nullopt;
  const MaybeForm a = form_of(program, at.args[0], source, depth + 1);
  const MaybeForm b = a && at.args.size() == 2 ? form_of(program, at.args[1], source, depth + 1) : a;
  const MaybeForm result = b ? combine_forms(at.op, *a, *b) : std::nullopt;
  return result && result->is_modest() ? result : std::nullopt;
}

// But for how the constants are rounded, which moves no activation by more than f32 rounds it.
bool is_nearly(const Cubic& found, const Cubic& wanted) {
  constexpr Cubic kTolerances = {0, 1e-6, 0, 1e-5};
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (!(std::abs(found[i] - wanted[i]) <= kTolerances[i] * wanted[i])) return false;
  }
  return true;
}

// Each is x / 2 * (1 + curve(argument(x))).
std::optional<ScalarOp> activation_of(const CurveForm& form) {
  constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kTanhCube = 0.044715;
  if (form.plain != form.gain || !is_nearly(form.gain, {0, 0.5})) return std::nullopt;
  if (form.curve == ScalarOp::erf)
    return is_nearly(form.argument, {0, 1 / std::numbers::sqrt2}) ? std::optional(ScalarOp::gelu)
                                                                  : std::nullopt;
  if (is_nearly(form.argument, {0, 0.5})) return ScalarOp::silu;
  if (is_nearly(form.argument, {0, kTanhSlope, 0, kTanhSlope * kTanhCube})) return ScalarOp::gelu_tanh;
  return std::nullopt;
}

}  // namespace

void match_activations(Program& program) {
  int last_curve = -kLongestSpelling;
  for (int index = 0; index <= program.result(); ++index) {
    Instruction& at = program.code[index];
    if (is_curve(at.op)) last_curve = index;
    const bool may_end_one = at.op == ScalarOp::mul || at.op == ScalarOp::add || at.op == ScalarOp::sub;
    if (!may_end_one || at.type != DType::f32 || index - last_curve >= kLongestSpelling) continue;
    for (int source = last_curve - 1; source >= 0; --source) {
      const MaybeForm form = form_of(program, index, source);
      const std::optional<ScalarOp> activation = form ? activation_of(*form) : std::nullopt;
      if (!activation) continue;
      at = {*activation, DType::f32, {source}};
      break;
    }
  }
}

}  // namespace ingot
