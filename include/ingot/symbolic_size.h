// This header is C++11, since TensorRT's plugins come to it too.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace ingot {

// A size in a custom operator's shape rule: a number, or an expression of sizes that only a run knows.
class SymbolicSize {
 public:
  // The comparisons give 0 or 1. A zero divisor gives zero.
  enum class Operation { add, subtract, multiply, floor_div, ceil_div, min, max, equal, less, read };

  // The values that it takes at the first profile's shapes. They are hints, and bound nothing.
  struct Hint {
    std::int64_t min;
    std::int64_t opt;
    std::int64_t max;
  };

  struct Expression {
    Operation operation;
    std::vector<SymbolicSize> operands;  // Two, or none for an input's size.
    int variable;                        // Which input size.
  };

  SymbolicSize(std::int64_t value = 0) : hint_{value, value, value} {}

  // Ingot makes these, for the sizes of an operator's inputs.
  static SymbolicSize variable(int number, Hint hint) { return {{Operation::add, {}, number}, hint}; }

  // A size that depends on the data: the operator writes it to another output, which is one integer. It gets
  // room for `bound`, and packs the elements as for the true size. Such a model cannot be captured in a
  // graph.
  static SymbolicSize read_from(int output, const SymbolicSize& bound) {
    return {{Operation::read, {bound, output}, 0}, bound.hint_};
  }

  static SymbolicSize apply(Operation operation, const SymbolicSize& a, const SymbolicSize& b) {
    const Hint hint = {compute(operation, a.hint_.min, b.hint_.min),
                       compute(operation, a.hint_.opt, b.hint_.opt),
                       compute(operation, a.hint_.max, b.hint_.max)};
    return a.is_constant() && b.is_constant() ? SymbolicSize(hint.opt)
                                              : SymbolicSize({operation, {a, b}, 0}, hint);
  }

  bool is_constant() const { return expression_ == nullptr; }
  // -1 unless it is constant.
  std::int64_t value() const { return is_constant() ? hint_.opt : -1; }
  const Hint& hint() const { return hint_; }
  // Null for a constant.
  const Expression* expression() const { return expression_.get(); }

 private:
  SymbolicSize(Expression expression, Hint hint)
      : expression_(std::make_shared<const Expression>(std::move(expression))), hint_(hint) {}

  static std::int64_t divide_down(std::int64_t a, std::int64_t b) {
    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  }

  static std::int64_t compute(Operation operation, std::int64_t a, std::int64_t b) {
    switch (operation) {
      case Operation::add: return a + b;
      case Operation::subtract: return a - b;
      case Operation::multiply: return a * b;
      case Operation::floor_div: return divide_down(a, b);
      case Operation::ceil_div: return -divide_down(-a, b);
      case Operation::min: return std::min(a, b);
      case Operation::max: return std::max(a, b);
      case Operation::equal: return a == b ? 1 : 0;
      case Operation::less: return a < b ? 1 : 0;
      case Operation::read: return a;
    }
    return 0;
  }

  std::shared_ptr<const Expression> expression_;
  Hint hint_;
};

inline SymbolicSize operator+(const SymbolicSize& a, const SymbolicSize& b) {
  return SymbolicSize::apply(SymbolicSize::Operation::add, a, b);
}
inline SymbolicSize operator-(const SymbolicSize& a, const SymbolicSize& b) {
  return SymbolicSize::apply(SymbolicSize::Operation::subtract, a, b);
}
inline SymbolicSize operator*(const SymbolicSize& a, const SymbolicSize& b) {
  return SymbolicSize::apply(SymbolicSize::Operation::multiply, a, b);
}
// Rounds down.
inline SymbolicSize operator/(const SymbolicSize& a, const SymbolicSize& b) {
  return SymbolicSize::apply(SymbolicSize::Operation::floor_div, a, b);
}

}  // namespace ingot
