// The inside of a Dim: a constant plus terms, each a coefficient times a product of atoms.
#pragma once

#include <limits>

#include "shape/dim.h"

namespace ingot {

// Bounds on a value. Doubles, so that they saturate; beyond 2^53 they are approximate.
struct Interval {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

// A symbol, or an operation that a polynomial cannot express.
struct Atom {
  ShapeOp op = ShapeOp::symbol;
  std::shared_ptr<const Symbol> symbol;
  Dim a;
  Dim b;
  Interval bounds;
  // Atoms share their operands, so these can double with each operation.
  std::int64_t length = 1;
  int depth = 0;
};

using AtomPointer = std::shared_ptr<const Atom>;

struct Term {
  std::int64_t coefficient = 1;
  std::vector<AtomPointer> factors;  // Sorted. Empty only for the constant, and only outside a Dim.
};

struct Polynomial {
  static std::int64_t constant(const Dim& dim) { return dim.constant_; }
  static std::span<const Term> terms(const Dim& dim);
  // The terms with the constant among them, unless it is zero.
  static std::vector<Term> all_terms(const Dim& dim);
  static Dim sum(std::vector<Term> terms);
  // As it stands, with no simplification.
  static Dim atom(ShapeOp op, const Dim& a, const Dim& b, Interval bounds);
  // The atom, if the expression is nothing else and it has that operation.
  static const Atom* as_atom(const Dim& dim, ShapeOp op);
};

// A total order; zero means structurally equal.
int compare(const Dim& a, const Dim& b);
int compare(const Atom& a, const Atom& b);

Interval bounds_of(const Dim& dim);
bool provably_nonnegative(const Dim& dim);

}  // namespace ingot
