#pragma once

#include <functional>

#include "ir/graph.h"

namespace ingot {

// The discrete Fourier transform of each row, in f32 or f64.
//   real, and optionally imaginary  [batch, rows, length], whose length is constant
//   ->  real and imaginary          [batch, rows, frequencies], the first so many
struct Fourier final : Op {
  explicit Fourier(std::int64_t frequencies) : frequencies(frequencies) {}
  std::int64_t frequencies;

  std::string_view name() const override { return "fourier"; }
  std::string attributes() const override { return std::to_string(frequencies); }
  std::vector<Type> infer(const Values& inputs) const override;
  Values expand(const Values& inputs) const override;

  Traits traits() const override { return {.is_composite = true}; }
  std::optional<OperandAxes> independent_along(const Node& node, int along) const override {
    return along_all_but(2, node, along);
  }
};

struct Complex {
  Value real;
  Value imaginary;  // Null for a real signal.

  Complex mapped(const std::function<Value(Value)>& change) const {
    return {change(real), imaginary ? change(imaginary) : Value()};
  }
  Complex conjugate() const;
};

// Along the last axis.
Complex fourier_transform(const Complex& x, std::int64_t frequencies);

}  // namespace ingot
