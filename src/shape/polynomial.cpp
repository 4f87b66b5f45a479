#include "shape/polynomial.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace ingot {
namespace {

// No tensor has more elements than this, which keeps products of a few sizes clear of INT64_MAX sentinels.
constexpr double kLargestSize = 0x1p48;

template <class T>
int order_of(const T& a, const T& b) {
  if (a < b) return -1;
  return b < a ? 1 : 0;
}

int compare_factors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return order_of(a.factors.size(), b.factors.size());
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (const int order = compare(*a.factors[i], *b.factors[i])) return order;
  }
  return 0;
}

constexpr size_t kMostTerms = 4096;

void check_length(std::int64_t length, size_t terms, int depth = 0) {
  if (length > limits::kExpressionLength || terms > kMostTerms || depth > limits::kExpressionDepth)
    fail(Code::unsupported, "the expression of a size passes the limits in docs/reference/limits.md");
}

int depth_of(const Dim& dim) {
  int depth = 0;
  for (const Term& term : Polynomial::terms(dim)) {
    for (const AtomPointer& factor : term.factors) depth = std::max(depth, factor->depth);
  }
  return depth;
}

bool is_condition(const Atom& atom) { return atom.op == ShapeOp::equal || atom.op == ShapeOp::less; }

Term times(const Term& a, const Term& b) {
  Term result{apply(ShapeOp::mul, a.coefficient, b.coefficient), a.factors};
  for (const AtomPointer& factor : b.factors) {
    auto at = result.factors.begin();
    while (at != result.factors.end() && compare(**at, *factor) < 0) ++at;
    const bool repeats = at != result.factors.end() && compare(**at, *factor) == 0;
    if (!repeats || !is_condition(*factor)) result.factors.insert(at, factor);
  }
  return result;
}

Interval times(Interval a, Interval b) {
  const auto product = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto corners = {product(a.low, b.low), product(a.low, b.high), product(a.high, b.low),
                        product(a.high, b.high)};
  return {std::min(corners), std::max(corners)};
}

// Tries to replace one linear atom by something that bounds it on the side that matters.
bool nonnegative_by_cases(const Dim& dim, int depth) {
  if (bounds_of(dim).low >= 0) return true;
  if (depth == 0) return false;
  for (const Term& term : Polynomial::terms(dim)) {
    if (term.factors.size() != 1) continue;
    const Atom& atom = *term.factors[0];
    const std::int64_t weight = term.coefficient;
    const Dim rest = dim - Polynomial::sum({term});
    const auto holds_with = [&](const Dim& x) { return nonnegative_by_cases(rest + weight * x, depth - 1); };
    if (atom.op == ShapeOp::min || atom.op == ShapeOp::max) {
      const bool either_bounds_it = (atom.op == ShapeOp::max) == (weight > 0);
      if (either_bounds_it) return holds_with(atom.a) || holds_with(atom.b);
      return holds_with(atom.a) && holds_with(atom.b);
    }
    if (atom.op == ShapeOp::floor_div && atom.b.is_constant() && atom.b.value() < (1 << 20) &&
        bounds_of(rest).high < 0x1p56) {
      // a - (b - 1) <= b * floor(a / b) <= a, and an integer above -1 is not negative.
      const Dim bound = weight > 0 ? atom.a - (atom.b - 1) : atom.a;
      if (nonnegative_by_cases(rest * atom.b + weight * bound + atom.b - 1, depth - 1)) return true;
    }
  }
  return false;
}

}  // namespace

std::span<const Term> Polynomial::terms(const Dim& dim) {
  return dim.terms_ ? std::span<const Term>(*dim.terms_) : std::span<const Term>();
}

std::vector<Term> Polynomial::all_terms(const Dim& dim) {
  std::vector<Term> all(terms(dim).begin(), terms(dim).end());
  if (dim.constant_ != 0) all.push_back({dim.constant_, {}});
  return all;
}

Dim Polynomial::sum(std::vector<Term> terms) {
  std::sort(terms.begin(), terms.end(),
            [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
  Dim result;
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      result.constant_ = apply(ShapeOp::add, result.constant_, term.coefficient);
    } else if (!merged.empty() && compare_factors(merged.back(), term) == 0) {
      merged.back().coefficient = apply(ShapeOp::add, merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (!merged.empty()) result.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  check_length(result.length(), Polynomial::terms(result).size());
  return result;
}

Dim Polynomial::atom(ShapeOp op, const Dim& a, const Dim& b, Interval bounds) {
  Atom made{op, nullptr, a, b, bounds, 1 + a.length() + b.length(), 1 + std::max(depth_of(a), depth_of(b))};
  check_length(made.length, 1, made.depth);
  return sum({Term{1, {std::make_shared<const Atom>(std::move(made))}}});
}

const Atom* Polynomial::as_atom(const Dim& dim, ShapeOp op) {
  if (dim.constant_ != 0 || terms(dim).size() != 1) return nullptr;
  const Term& term = terms(dim)[0];
  const bool bare = term.coefficient == 1 && term.factors.size() == 1 && term.factors[0]->op == op;
  return bare ? term.factors[0].get() : nullptr;
}

int compare(const Atom& a, const Atom& b) {
  if (&a == &b) return 0;
  if (a.op != b.op) return order_of(a.op, b.op);
  if (a.op == ShapeOp::symbol) return order_of(a.symbol->id, b.symbol->id);
  const int order = compare(a.a, b.a);
  return order != 0 ? order : compare(a.b, b.b);
}

int compare(const Dim& a, const Dim& b) {
  const std::span<const Term> left = Polynomial::terms(a);
  const std::span<const Term> right = Polynomial::terms(b);
  if (left.size() != right.size()) return order_of(left.size(), right.size());
  for (size_t i = 0; left.data() != right.data() && i < left.size(); ++i) {
    if (const int order = compare_factors(left[i], right[i])) return order;
    if (const int order = order_of(left[i].coefficient, right[i].coefficient)) return order;
  }
  return order_of(Polynomial::constant(a), Polynomial::constant(b));
}

Interval bounds_of(const Dim& dim) {
  const auto constant = static_cast<double>(Polynomial::constant(dim));
  Interval total{constant, constant};
  for (const Term& term : Polynomial::terms(dim)) {
    const auto coefficient = static_cast<double>(term.coefficient);
    Interval bounds{1, 1};
    for (const AtomPointer& factor : term.factors) bounds = times(bounds, factor->bounds);
    bounds = times(bounds, {coefficient, coefficient});
    total = {total.low + bounds.low, total.high + bounds.high};
  }
  return total;
}

bool provably_nonnegative(const Dim& dim) { return nonnegative_by_cases(dim, 4); }

Dim::Dim(std::shared_ptr<const Symbol> symbol) {
  const Interval bounds = symbol->is_size ? Interval{0, kLargestSize} : Interval{-0x1p63, 0x1p63};
  const auto atom = std::make_shared<const Atom>(Atom{ShapeOp::symbol, std::move(symbol), {}, {}, bounds});
  *this = Polynomial::sum({Term{1, {atom}}});
}

std::int64_t Dim::length() const {
  std::int64_t total = 0;
  for (const Term& term : Polynomial::terms(*this)) {
    for (const AtomPointer& factor : term.factors) total += factor->length;
  }
  return total;
}

bool operator==(const Dim& a, const Dim& b) { return a.constant_ == b.constant_ && compare(a, b) == 0; }

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return apply(ShapeOp::add, a.value(), b.value());
  std::vector<Term> terms = Polynomial::all_terms(a);
  for (Term& term : Polynomial::all_terms(b)) terms.push_back(std::move(term));
  return Polynomial::sum(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return apply(ShapeOp::mul, a.value(), b.value());
  if (a == 1) return b;
  if (b == 1) return a;
  std::vector<Term> terms;
  const std::vector<Term> right = Polynomial::all_terms(b);
  for (const Term& x : Polynomial::all_terms(a)) {
    for (const Term& y : right) terms.push_back(times(x, y));
    check_length(0, terms.size());
  }
  return Polynomial::sum(std::move(terms));
}

Dim operator-(const Dim& a) { return a * -1; }
Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

}  // namespace ingot
