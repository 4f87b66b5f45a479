// Sizes as expressions over symbols.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/text.h"
#include "shape/program.h"

namespace ingot {

// Where a size is expected to lie. It guides tuning and reports; no proof rests on it.
struct SizeHint {
  std::int64_t min = 1;
  std::int64_t opt = 1;
  std::int64_t max = 1;
};

struct Symbol {
  int id = 0;
  std::string name;             // Unique in its table.
  bool is_size = true;          // A size is never negative. A value read from a tensor may be.
  std::vector<SizeHint> hints;  // One for each profile; never empty.
};

struct Term;

// An int64 expression, kept as a polynomial in normal form, so most equal expressions compare equal.
class Dim {
 public:
  Dim() = default;
  Dim(std::int64_t value) : constant_(value) {}  // NOLINT(google-explicit-constructor)
  explicit Dim(std::shared_ptr<const Symbol> symbol);

  bool is_constant() const { return terms_ == nullptr; }
  // The value of a constant.
  std::int64_t value() const;
  // The symbol, if the expression is nothing else.
  const Symbol* as_symbol() const;

  // How many symbols and operations it would take to write it.
  std::int64_t length() const;

  // `symbols` is indexed by Symbol::id.
  std::int64_t evaluate(std::span<const std::int64_t> symbols) const;
  std::int64_t evaluate(const std::function<std::int64_t(const Symbol&)>& value_of) const;
  // The value at the first profile's optimum.
  std::int64_t typical() const;
  void for_each_symbol(const std::function<void(const Symbol&)>& visit) const;

  // Structural: false means "not known to be equal".
  friend bool operator==(const Dim& a, const Dim& b);

 private:
  friend struct Polynomial;
  std::int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

using Dims = std::vector<Dim>;

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
// A zero divisor gives zero, unless it cancels: (n * m) / n is m.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim floor_mod(const Dim& a, const Dim& b);
Dim round_up(const Dim& a, const Dim& multiple);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
// The size that two broadcast to, given that they do.
Dim broadcast(const Dim& a, const Dim& b);
Dim product(std::span<const Dim> dims);

// One of the operations on floats; see ShapeOp.
Dim real_operation(ShapeOp op, const Dim& a, const Dim& b = 0);

// Conditions are expressions whose value is 0 or 1. Their product is their conjunction.
Dim is_equal(const Dim& a, const Dim& b);
Dim is_less(const Dim& a, const Dim& b);
Dim is_at_most(const Dim& a, const Dim& b);
Dim is_multiple(const Dim& a, const Dim& of);
Dim either(const Dim& a, const Dim& b);
Dim select(const Dim& condition, const Dim& if_true, const Dim& if_false);
// Whether a condition holds for every value of the symbols. Unknown is false.
bool provably(const Dim& condition);

std::string to_string(const Dim& dim);
bool all_constant(std::span<const Dim> dims);
Dims to_dims(std::span<const std::int64_t> values);
// The values of constants.
std::vector<std::int64_t> values_of(std::span<const Dim> dims);
std::vector<std::int64_t> evaluate(std::span<const Dim> dims, std::span<const std::int64_t> symbols);

// Appends instructions that compute `dim`, through `emit`, which may return an equal earlier slot.
Slot compile_dim(const Dim& dim, const std::function<Slot(const ShapeInstruction&)>& emit);

// The symbols of one model, shared by its nested graphs.
class SymbolTable {
 public:
  // Always a new symbol; a name that is taken gets a suffix.
  Dim declare(std::string name, std::vector<SizeHint> hints = {}, bool is_size = true);

  int size() const { return static_cast<int>(symbols_.size()); }
  const Symbol& operator[](int id) const { return *symbols_[id]; }

 private:
  std::vector<std::shared_ptr<const Symbol>> symbols_;
  std::unordered_set<std::string> names_;
};

}  // namespace ingot

template <>
struct fmt::formatter<ingot::Dim> : ingot::ToStringFormatter {};
