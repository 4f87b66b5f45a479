// The operations that make atoms, and the rules by which they avoid making one.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "shape/polynomial.h"

namespace ingot {
namespace {

constexpr Interval kCondition{0, 1};

// Whether a - b and its neighbours are safe from wrapping, as they are not near an INT64_MAX sentinel.
bool can_subtract(const Dim& a, const Dim& b) {
  const auto modest = [](const Dim& dim) {
    return std::abs(static_cast<double>(Polynomial::constant(dim))) < 0x1p60;
  };
  return modest(a) && modest(b);
}

// Whether a + gap <= b, for a gap of 0 or 1.
bool provably_below(const Dim& a, const Dim& b, int gap) {
  if (bounds_of(a).high < bounds_of(b).low) return true;
  return can_subtract(a, b) && provably_nonnegative(b - a - gap);
}

std::optional<Term> divide_exactly(Term term, const Term& divisor) {
  if (divisor.coefficient != -1 && term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient = apply(ShapeOp::floor_div, term.coefficient, divisor.coefficient);
  for (const AtomPointer& factor : divisor.factors) {
    const auto found = std::find_if(term.factors.begin(), term.factors.end(),
                                    [&](const AtomPointer& mine) { return compare(*mine, *factor) == 0; });
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

// Long division by the divisor's term of highest degree.
std::optional<Dim> divide_exactly(Dim dividend, const Dim& divisor) {
  constexpr int kMostSteps = 64;
  const Term& leading = Polynomial::terms(divisor).back();
  Dim quotient;
  for (int step = 0; step < kMostSteps && !dividend.is_constant(); ++step) {
    const std::optional<Term> term = divide_exactly(Polynomial::terms(dividend).back(), leading);
    if (!term) return std::nullopt;
    const Dim part = Polynomial::sum({*term});
    quotient = quotient + part;
    dividend = dividend - part * divisor;
  }
  return dividend == 0 ? std::optional(quotient) : std::nullopt;
}

Dim divide_by_constant(const Dim& dividend, std::int64_t divisor) {
  // Multiples of the divisor come out whole.
  std::vector<Term> whole;
  std::vector<Term> left;
  std::int64_t common = divisor;
  for (const Term& term : Polynomial::terms(dividend)) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.factors});
    } else {
      left.push_back(term);
      common = std::gcd(common, term.coefficient % divisor);
    }
  }
  const std::int64_t constant = Polynomial::constant(dividend);
  whole.push_back({apply(ShapeOp::floor_div, constant, divisor), {}});
  const Dim quotient = Polynomial::sum(std::move(whole));
  if (left.empty()) return quotient;

  for (Term& term : left) term.coefficient /= common;
  const Dim variable = Polynomial::sum(std::move(left));
  const std::int64_t offset = floor_mod(constant, divisor).value() / common;
  divisor /= common;

  const Atom* inner = Polynomial::as_atom(variable, ShapeOp::floor_div);
  constexpr std::int64_t kSafeFactor = 1 << 30;
  if (inner != nullptr && inner->b.is_constant() && std::max(inner->b.value(), divisor) < kSafeFactor) {
    return quotient + floor_div(inner->a + offset * inner->b, inner->b * divisor);
  }
  const Interval range = bounds_of(variable + offset);
  const auto scale = static_cast<double>(divisor);
  const Interval bounds{std::floor(range.low / scale), std::floor(range.high / scale)};
  if (bounds.low == bounds.high) return quotient + static_cast<std::int64_t>(bounds.low);
  return quotient + Polynomial::atom(ShapeOp::floor_div, variable + offset, divisor, bounds);
}

Dim commutative_atom(ShapeOp op, const Dim& a, const Dim& b, Interval bounds) {
  return compare(a, b) > 0 ? Polynomial::atom(op, a, b, bounds) : Polynomial::atom(op, b, a, bounds);
}

// Whether `whole` is already a broadcast of `part` with something.
bool includes_in_broadcast(const Dim& whole, const Dim& part) {
  if (whole == part) return true;
  const Atom* atom = Polynomial::as_atom(whole, ShapeOp::broadcast);
  return atom != nullptr && (includes_in_broadcast(atom->a, part) || includes_in_broadcast(atom->b, part));
}

}  // namespace

Dim floor_div(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return apply(ShapeOp::floor_div, a.value(), b.value());
  if (a == 0 || b == 0) return 0;
  if (b.is_constant() && b.value() > 0) return divide_by_constant(a, b.value());
  if (b.is_constant() && can_subtract(a, b)) return divide_by_constant(-a, -b.value());
  if (!b.is_constant()) {
    if (const std::optional<Dim> quotient = divide_exactly(a, b)) return *quotient;
  }
  const bool nonnegative = provably_nonnegative(a) && provably_nonnegative(b);
  // An atom's constant divisor is always positive; a vast negative one hides behind max().
  const Dim divisor = b.is_constant() ? Polynomial::atom(ShapeOp::max, b, b, {}) : b;
  return Polynomial::atom(ShapeOp::floor_div, a, divisor,
                          nonnegative ? Interval{0, bounds_of(a).high} : Interval{});
}

Dim ceil_div(const Dim& a, const Dim& b) {
  const bool simple = b.is_constant() && b.value() > 0 && can_subtract(a, b);
  return simple ? floor_div(a + b - 1, b) : -floor_div(-a, b);
}

Dim floor_mod(const Dim& a, const Dim& b) { return a - floor_div(a, b) * b; }
Dim round_up(const Dim& a, const Dim& multiple) { return ceil_div(a, multiple) * multiple; }

Dim min(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.value(), b.value());
  if (provably_below(a, b, 0)) return a;
  if (provably_below(b, a, 0)) return b;
  const Interval x = bounds_of(a);
  const Interval y = bounds_of(b);
  return commutative_atom(ShapeOp::min, a, b, {std::min(x.low, y.low), std::min(x.high, y.high)});
}

Dim max(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.value(), b.value());
  if (provably_below(a, b, 0)) return b;
  if (provably_below(b, a, 0)) return a;
  const Interval x = bounds_of(a);
  const Interval y = bounds_of(b);
  return commutative_atom(ShapeOp::max, a, b, {std::max(x.low, y.low), std::max(x.high, y.high)});
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (b == 1 || includes_in_broadcast(a, b)) return a;
  if (a == 1 || includes_in_broadcast(b, a)) return b;
  const Dim a_is_one = is_equal(a, 1);
  const Dim b_is_one = is_equal(b, 1);
  // If neither is ever 1 without the other, they must be equal, and the simpler will do.
  if (a_is_one == b_is_one) return compare(a, b) < 0 ? a : b;
  if (a_is_one == 0) return a;
  if (b_is_one == 0) return b;
  return commutative_atom(ShapeOp::broadcast, a, b, {0, std::max(bounds_of(a).high, bounds_of(b).high)});
}

Dim product(std::span<const Dim> dims) {
  Dim total = 1;
  for (const Dim& dim : dims) total = total * dim;
  return total;
}

Dim real_operation(ShapeOp op, const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return apply(op, a.value(), b.value());
  // A float's bits have its sign. Only a NaN's may not, and its floor is zero.
  Interval bounds;
  if (provably_nonnegative(a) && provably_nonnegative(b)) bounds.low = 0;
  return Polynomial::atom(op, a, b, bounds);
}

Dim is_equal(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  if (a.is_constant() && b.is_constant()) return 0;
  if (provably_below(a, b, 1) || provably_below(b, a, 1)) return 0;
  if (!can_subtract(a, b)) return commutative_atom(ShapeOp::equal, a, b, kCondition);

  // The normal form has the symbols on the left, the first of them positive.
  Dim difference = a - b;
  if (Polynomial::terms(difference).front().coefficient < 0) difference = -difference;
  const Dim target = -Dim(Polynomial::constant(difference));
  const Dim variable = difference + target;
  const Atom* capped = Polynomial::as_atom(variable, ShapeOp::min);
  if (capped != nullptr && provably_below(target, capped->b, 1)) return is_equal(capped->a, target);
  if (provably_nonnegative(difference) && provably_nonnegative(-difference)) return 1;
  return Polynomial::atom(ShapeOp::equal, variable, target, kCondition);
}

Dim is_less(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.value() < b.value() ? 1 : 0;
  if (provably_below(a, b, 1)) return 1;
  if (provably_below(b, a, 0)) return 0;
  return Polynomial::atom(ShapeOp::less, a, b, kCondition);
}

Dim is_at_most(const Dim& a, const Dim& b) { return 1 - is_less(b, a); }
Dim is_multiple(const Dim& a, const Dim& of) { return is_equal(floor_mod(a, of), 0); }
Dim either(const Dim& a, const Dim& b) { return a + b - a * b; }

Dim select(const Dim& condition, const Dim& if_true, const Dim& if_false) {
  // "n, unless that is 0: then 0" is how ONNX's Reshape reads a size, and so on.
  const Atom* test = Polynomial::as_atom(condition, ShapeOp::equal);
  if (test != nullptr && test->a - test->b == if_false - if_true) return if_false;
  return if_false + condition * (if_true - if_false);
}

bool provably(const Dim& condition) { return condition.is_constant() && condition.value() != 0; }

}  // namespace ingot
