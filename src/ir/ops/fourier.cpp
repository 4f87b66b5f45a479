#include "ir/ops/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "ir/build.h"
#include "ir/evaluate.h"

namespace ingot {
namespace {

// Up to this length, one matrix product beats splitting the transform.
constexpr std::int64_t kLongestDirect = 512;

Complex complex_product(const Complex& a, const Complex& b, Value (*times)(Value, Value)) {
  if (!a.imaginary) return {times(a.real, b.real), times(a.real, b.imaginary)};
  return {times(a.real, b.real) - times(a.imaginary, b.imaginary),
          times(a.real, b.imaginary) + times(a.imaginary, b.real)};
}

Complex operator*(const Complex& a, const Complex& b) {
  return complex_product(a, b, [](Value x, Value y) { return x * y; });
}

// exp(-2 pi i * steps / period), from exact integers.
Complex roots_of_unity(Value steps, std::int64_t period, DType dtype) {
  const Value within = binary(ScalarOp::rem, steps, dim_scalar(steps.graph(), period));
  const Value angle = cast(within, DType::f64) * (-2 * std::numbers::pi / static_cast<double>(period));
  // Stored, so that no kernel computes them again for each signal.
  const auto table = [&](ScalarOp op) {
    return constant(steps.graph(), evaluate_constant(cast(unary(op, angle), dtype)));
  };
  return {table(ScalarOp::cos), table(ScalarOp::sin)};
}

Complex root_table(Value like, std::int64_t rows, std::int64_t columns, std::int64_t period) {
  return roots_of_unity(unsqueeze(iota(like.graph(), rows), 1) * iota(like.graph(), columns), period,
                        like.dtype());
}

// Cooley and Tukey: transforms of length `inner`, a twiddle, and transforms of length n / inner.
Complex transform_in_two(const Complex& x, std::int64_t n, std::int64_t inner) {
  const Dim& rows = x.real.dim(0);
  const auto swapped = [](Value part) { return move_axis(part, -1, -2); };
  const Complex columns =
      x.mapped([&](Value part) { return swapped(reshape(part, {rows, inner, n / inner})); });
  const Complex twiddled = fourier_transform(columns, inner) * root_table(x.real, n / inner, inner, n);
  return fourier_transform(twiddled.mapped(swapped), n / inner).mapped([&](Value part) {
    return reshape(swapped(part), {rows, n});
  });
}

// Bluestein: a prime length as a convolution with a chirp, through transforms of a power of two.
Complex transform_by_chirp(const Complex& x, std::int64_t n) {
  Graph& graph = x.real.graph();
  const auto size = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * n - 1)));
  const Complex chirp = roots_of_unity(iota(graph, n) * iota(graph, n), 2 * n, x.real.dtype());
  const Value distance = minimum(iota(graph, size), static_cast<double>(size) - iota(graph, size));
  const Complex filter =
      chirp.conjugate().mapped([&](Value part) { return gather(part, {distance}, {size}); });
  const Complex padded = (x * chirp).mapped([&](Value part) { return pad_to(part, -1, size); });
  const Complex spectrum = fourier_transform(padded, size) * fourier_transform(filter, size);
  const Complex convolved = fourier_transform(spectrum.conjugate(), size).conjugate();
  return convolved.mapped([&](Value part) { return slice(part, -1, 0, n) / static_cast<double>(size); }) *
         chirp;
}

}  // namespace

std::vector<Type> Fourier::infer(const Values& inputs) const {
  const Type type{inputs[0].dtype(), {inputs[0].dim(0), inputs[0].dim(1), frequencies}};
  return {type, type};
}

Values Fourier::expand(const Values& inputs) const {
  const std::int64_t n = inputs[0].dim(2).value();
  const Complex x = Complex{inputs[0], inputs.size() > 1 ? inputs[1] : Value()}.mapped(
      [&](Value part) { return reshape(part, {part.dim(0) * part.dim(1), n}); });
  auto factor = static_cast<std::int64_t>(std::sqrt(static_cast<double>(n)));
  while (n % factor != 0) --factor;
  const Complex y = n <= kLongestDirect ? complex_product(x, root_table(x.real, n, frequencies, n), matmul)
                    : factor == 1       ? transform_by_chirp(x, n)
                                        : transform_in_two(x, n, factor);
  const auto wanted = [&](Value part) {
    return reshape(slice(part, 1, 0, frequencies), infer(inputs)[0].shape);
  };
  return {wanted(y.real), wanted(y.imaginary)};
}

Complex Complex::conjugate() const { return {real, imaginary ? -imaginary : Value()}; }

Complex fourier_transform(const Complex& x, std::int64_t frequencies) {
  Dims shape = x.real.shape();
  const std::span<const Dim> leading = std::span(shape).first(shape.size() - 1);
  const std::size_t batch_axes = leading.empty() ? 0 : leading.size() - 1;
  const Dims rows = {product(leading.first(batch_axes)), product(leading.subspan(batch_axes)), shape.back()};
  Values parts = {reshape(x.real, rows)};
  if (x.imaginary) parts.push_back(reshape(x.imaginary, rows));
  const Values results = x.real.graph().add(std::make_shared<Fourier>(frequencies), parts);
  shape.back() = frequencies;
  return {reshape(results[0], shape), reshape(results[1], shape)};
}

}  // namespace ingot
