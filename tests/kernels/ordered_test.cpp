#include "ir/ops/ordered.h"

#include <cmath>

#include "base/dtype.h"
#include "ir/ops/blend.h"
#include "ir/ops/fourier.h"
#include "ir/ops/in_place.h"
#include "kernel_test.h"

namespace ingot::testing {
namespace {

INGOT_KERNEL_SUITE(Ordered, machines());

DType any_arithmetic_type(Case& c) {
  return c.one_of<DType>({DType::f32, DType::f32, DType::f64, DType::i8, DType::u16, DType::i32, DType::i64});
}

// Integers, most of which lie in [0, bound).
Value indices_below(Case& c, const Dims& shape, std::int64_t bound, DType dtype = DType::i64) {
  const auto half = static_cast<double>(bound) / 2;
  return cast(c.input(shape, DType::f32, half / 2 + 1) + half, dtype);
}

TEST_P(Ordered, Scans) {
  for_seeds(16, [](Case& c) {
    const auto sizes = c.one_of<Sizes>(
        {{3, 0, 2}, {9, 17, 1}, {5, 300, 1}, {1, 20011, 1}, {2, 9004, 1}, {2, 5000, 3}, {7, 40, 300}});
    const Dims shape = {c.maybe_symbol(sizes[0]), c.maybe_symbol(sizes[1]), sizes[2]};
    const Value x = c.input(shape, any_arithmetic_type(c));
    const Value factors = is_float(x.dtype()) ? where(less(x, 0), scalar_like(x, -1), 1) : x;
    EXPECT_TRUE(c.matches({scan(ScalarOp::add, x, 1), scan(ScalarOp::mul, factors, 1)}));
  });
}

TEST_P(Ordered, SortsAndSelections) {
  for_seeds(16, [](Case& c) {
    const auto sizes = c.one_of<Sizes>({{2, 0}, {9, 1}, {40, 70}, {3, 1000}, {2, 4097}, {1, 30011}});
    Value x = c.input({c.maybe_symbol(sizes[0]), c.maybe_symbol(sizes[1])}, any_arithmetic_type(c));
    if (is_float(x.dtype()) && c.coin()) x = where(greater(x, 3), NAN, unary(ScalarOp::round, x * 4));
    const Dim count = min(x.dim(1), c.one_of<std::int64_t>({1, 20, 300, 1024, 2000}));
    EXPECT_TRUE(c.matches({top_k(x, 1, count, c.coin()), argsort(x, 1, c.coin())}));
  });
}

// No early element is any guide to the best ones, or all are equal.
TEST_P(Ordered, SelectionsFromRowsInOrder) {
  for_seeds(4, [](Case& c) {
    const Value position = iota(c.graph(), 30000, DType::i32);
    const Value is_regular = equal(binary(ScalarOp::rem, position, scalar_like(position, 16)), 0);
    const Value x = c.input({1}, DType::i8);
    const Value row =
        cast(x, DType::i32) + position * cast(is_regular, DType::i32) * static_cast<double>(c.between(-1, 1));
    const Dim count = c.one_of<std::int64_t>({50, 1000});
    EXPECT_TRUE(c.matches({top_k(row, 0, count, true), top_k(row, 0, count, false)}));
  });
}

// A few of a GPU's threads find all the best.
TEST_P(Ordered, SelectionsFromRowsThatRepeat) {
  Case c(1);
  const Value position = iota(c.graph(), 30000, DType::i32);
  const Value row =
      cast(binary(ScalarOp::rem, position, scalar_like(position, 256)), DType::f32) + c.input({30000}) * 0.01;
  EXPECT_TRUE(c.matches({top_k(row, 0, 5, true), top_k(row, 0, 150, false)}));
}

TEST_P(Ordered, SortPutsNaNLastAndKeepsTiesInOrder) {
  Case c(1);
  const Value x = c.input(Array::from_reals(
      DType::f32, {10}, std::vector<double>{NAN, 0.0, -0.0, INFINITY, -NAN, -1, 1e-40, 0.0, -2, -1e-40}));
  EXPECT_TRUE(c.matches({argsort(x, 0, false), argsort(x, 0, true)}));
}

TEST_P(Ordered, TruePositions) {
  for_seeds(4, [](Case& c) {
    const Value mask = greater(c.input({c.maybe_symbol(c.between(0, 9000))}), c.one_of<double>({-3, 0, 2.5}));
    EXPECT_TRUE(c.matches({c.graph().emit(TruePositions(c.between(1, 200)), {mask})}));
  });
}

TEST_P(Ordered, Scatters) {
  for_seeds(20, [](Case& c) {
    const auto sizes = c.one_of<Sizes>({{0, 3, 4}, {9, 70, 0}, {9, 64, 12}, {700, 4, 5000}, {3, 1, 9000}});
    const auto combine = c.one_of<std::optional<ScalarOp>>(
        {std::nullopt, ScalarOp::add, ScalarOp::mul, ScalarOp::min, ScalarOp::max});
    const DType dtype = combine == ScalarOp::mul ? DType::i32
                        : !combine && c.coin()   ? DType::f16
                                                 : any_arithmetic_type(c);
    const Value x = c.input({c.maybe_symbol(sizes[0]), c.maybe_symbol(sizes[1])}, dtype);
    const Dim count = c.maybe_symbol(sizes[2]);
    EXPECT_TRUE(c.matches(
        {scatter_rows(x, indices_below(c, {count}, sizes[0]), c.input({count, x.dim(1)}, dtype), combine)}));
  });
}

TEST_P(Ordered, ScattersInRuns) {
  for_seeds(10, [](Case& c) {
    const auto sizes = c.one_of<Sizes>({{1, 5, 70}, {37, 9, 100}, {600, 40, 33}, {3, 7, 2000}});
    const Dim runs = c.maybe_symbol(sizes[0]);
    const Dims shape = {runs, c.maybe_symbol(sizes[2])};
    const Value within = minimum(indices_below(c, shape, sizes[1]), sizes[1] - 1);
    const Value targets = where(less(within, 0), -1, coordinate(c.graph(), shape, 0) * sizes[1] + within);
    const DType dtype = any_arithmetic_type(c);
    EXPECT_TRUE(c.matches(
        {scatter_rows(c.input({runs * sizes[1], 1}, dtype), reshape(targets, {product(shape)}),
                      c.input({product(shape), 1}, dtype), c.coin() ? ScalarOp::add : ScalarOp::max, runs)}));
  });
}

TEST_P(Ordered, Updates) {
  for_seeds(10, [](Case& c) {
    const auto dtype = c.one_of<DType>({DType::f32, DType::f16, DType::u8, DType::i64});
    Dims shape = {c.maybe_symbol(c.between(1, 4)), 3, c.maybe_symbol(12),
                  c.maybe_symbol(c.one_of<std::int64_t>({1, 6, 64}))};
    const Value x = c.input(shape, dtype);
    shape[2] = c.maybe_symbol(c.between(0, 12));
    EXPECT_TRUE(c.matches(
        {update_slice(x, c.input(shape, dtype), 2, indices_below(c, {shape[0]}, 12) - 2, c.coin())}));
  });
}

// On a GPU, what computes the part stores it in its place.
TEST_P(Ordered, UpdatesByComputedParts) {
  for_seeds(30, [](Case& c) {
    const auto dtype = c.one_of<DType>({DType::f32, DType::f16, DType::i64});
    Dims shape = {c.maybe_symbol(c.between(1, 4)), c.one_of<int>({1, 3}), c.maybe_symbol(12),
                  c.one_of<int>({8, 64})};
    const Value x = c.input(shape, dtype);
    const Value starts = c.coin() ? c.input(Array::from_integers(DType::i64, {}, Sizes{c.between(-2, 11)}))
                                  : indices_below(c, {shape[0]}, 12);
    shape[2] = c.maybe_symbol(c.between(0, 12));
    const Value other = c.between(0, 3) == 0 ? slice(x, 2, 0, shape[2]) : c.input(shape, dtype);
    EXPECT_TRUE(c.matches({update_slice(x, maximum(c.shuffled_input(shape, dtype), other), 2, starts)}));
  });
}

// Placement must not let an update overwrite what is still needed.
TEST_P(Ordered, UpdatesOfValuesThatAreReadAgain) {
  for_seeds(16, [](Case& c) {
    const Value top = c.input({4, 8}) * 2;
    const Value old = concat({top, c.input({4, 8}) * 3}, 0);
    const Value start = cast(c.input(Dims{}) * 0.1, DType::i64);
    const Value once = update_slice(old, c.coin() ? slice(old, 0, 1, 3) : c.input({3, 8}), 0, start);
    const Value twice = update_slice(once, c.input({2, 8}), 0, start + 1);
    Values outputs = {twice + 1};
    for (const Value earlier : {top, old, once}) {
      if (c.between(0, 2) == 0)
        outputs.insert(c.coin() ? outputs.begin() : outputs.end(), c.coin() ? earlier : earlier - 1);
    }
    EXPECT_TRUE(c.matches(outputs));
  });
}

TEST_P(Ordered, Blends) {
  for_seeds(8, [](Case& c) {
    const Dims taps = {1, c.between(1, 9), c.between(0, 7)};
    const Dims by_tap = {taps[0] + taps[1] + taps[2], c.maybe_symbol(c.between(1, 90))};
    const Value table =
        c.shuffled_input({5, c.maybe_symbol(6), 7, c.maybe_symbol(c.one_of<std::int64_t>({1, 24, 83}))});
    EXPECT_TRUE(c.matches(
        {c.graph().emit(Blend(taps), {table, indices_below(c, by_tap, 6, DType::i32), c.input(by_tap)})}));
  });
}

TEST_P(Ordered, FourierTransforms) {
  for_seeds(8, [](Case& c) {
    const auto length = c.one_of<std::int64_t>({32, 64, 100, 128, 1024, 2048, 8192});
    const Dims shape = {c.between(1, 2), c.maybe_symbol(c.between(1, length > 1024 ? 2 : 7)), length};
    const Complex y = fourier_transform({c.input(shape), c.coin() ? c.input(shape) : Value()},
                                        c.coin() ? length : length / 2 + 1);
    const Value pairs = concat({unsqueeze(y.real, 3), unsqueeze(y.imaginary, 3)}, 3);
    EXPECT_TRUE(c.matches({c.one_of<Value>({y.imaginary, pairs, transpose(pairs, {0, 2, 1, 3})})}));
  });
}

}  // namespace
}  // namespace ingot::testing
