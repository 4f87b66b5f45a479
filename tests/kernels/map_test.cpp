#include <cmath>

#include "kernel_test.h"

namespace ingot::testing {
namespace {

INGOT_KERNEL_SUITE(Maps, machines());

// Of rank 1 to 4, with axes that are empty, short, or longer than a tile.
Dims random_shape(Case& c, bool may_be_empty = true) {
  Dims shape;
  std::int64_t room = 30000;
  for (std::int64_t axis = c.between(1, 4); axis > 0; --axis) {
    auto size = c.one_of<std::int64_t>({1, 2, 3, 5, 16, 17, 40, 70, 300, 2100, 9000});
    if (size > room) size = std::min<std::int64_t>(room, c.between(1, 7));
    room /= size;
    if (may_be_empty && c.between(0, 30) == 0) size = 0;
    shape.insert(shape.begin() + c.between(0, static_cast<std::int64_t>(shape.size())), c.maybe_symbol(size));
  }
  return shape;
}

Dims with_some_ones(Case& c, Dims shape) {
  for (Dim& size : shape) size = c.coin() ? size : Dim(1);
  return shape;
}

std::vector<int> some_axes(Case& c, int rank) {
  std::vector<int> axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (c.coin() || (axes.empty() && axis == rank - 1)) axes.push_back(axis);
  }
  return axes;
}

TEST_P(Maps, ElementwiseOnAnyLayout) {
  for_seeds(40, [](Case& c) {
    const Dims shape = random_shape(c);
    const Value x = c.shuffled_input(shape);
    const Value y = c.shuffled_input(with_some_ones(c, shape));
    const Value z = c.shuffled_input(with_some_ones(c, shape));
    const int axis = static_cast<int>(c.between(0, x.rank() - 1));
    const Value position =
        cast(coordinate(c.graph(), shape, axis, c.coin() ? DType::i32 : DType::i64), DType::f32);
    const Value reversed = slice(x, axis, shape[axis] - 1, shape[axis], -1);
    EXPECT_TRUE(c.matches({where(less(y, z), x * y, unary(ScalarOp::tanh, z) - reversed) + position}));
  });
}

TEST_P(Maps, CopiesOfEverySizeOfElement) {
  for_seeds(30, [](Case& c) {
    const auto dtype = c.one_of<DType>({DType::u8, DType::f16, DType::f32, DType::i32, DType::i64});
    const Dims shape = random_shape(c);
    const Value x = c.shuffled_input(shape, dtype);
    const Value y = broadcast_to(c.shuffled_input(with_some_ones(c, shape), dtype), shape);
    EXPECT_TRUE(c.matches({x, concat({x, y}, static_cast<int>(c.between(0, x.rank() - 1)))}, 0));
  });
}

TEST_P(Maps, ConcatsThatGrow) {
  for_seeds(6, [](Case& c) {
    const Dim rows = c.maybe_symbol(c.between(1, 5));
    Values parts = {c.input({rows, 8})};
    Values outputs;
    for (int i = 0; i < 4; ++i) {
      const Value all = concat(parts, 1);
      parts.push_back(unary(ScalarOp::tanh, matmul(all, c.weights({all.dim(1).value(), 8}, 0.1))));
      if (c.coin()) outputs.push_back(all);
    }
    outputs.insert(outputs.end(), {concat(parts, 1), concat({parts[0], parts[1], parts[3]}, 1),
                                   concat({parts[0], parts[1], parts[2]}, 0)});
    EXPECT_TRUE(c.matches(outputs));
  });
}

TEST_P(Maps, ReductionsOverAnyAxes) {
  for_seeds(60, [](Case& c) {
    const auto dtype =
        c.one_of<DType>({DType::f32, DType::f32, DType::f32, DType::f64, DType::i8, DType::i64});
    const auto op = c.one_of<ScalarOp>({ScalarOp::reduce_sum, ScalarOp::reduce_max, ScalarOp::reduce_min});
    const Dims shape = random_shape(c);
    const Value x = c.shuffled_input(shape, dtype);
    const Value broadcast = broadcast_to(c.input(with_some_ones(c, shape), dtype), shape);
    const std::vector<int> axes = some_axes(c, x.rank());
    EXPECT_TRUE(c.matches({reduce(op, x * x, axes), reduce(op, unary(ScalarOp::abs, broadcast), axes)}));
  });
}

TEST_P(Maps, RowsWithSeveralReductions) {
  for_seeds(40, [](Case& c) {
    const Dims shape = random_shape(c);
    const Value x = c.shuffled_input(shape);
    const std::vector<int> axes = some_axes(c, x.rank());
    const Value centred = x - mean(x, axes);
    const Value normal = centred / unary(ScalarOp::sqrt, mean(centred * centred, axes) + 0.1);
    EXPECT_TRUE(c.matches({normal * c.input(with_some_ones(c, shape)), softmax(x * 3, axes[0])}));
  });
}

TEST_P(Maps, RowsThatThreadsShare) {
  for_seeds(4, [](Case& c) {
    const Value x =
        c.shuffled_input({c.between(1, 2), c.one_of<std::int64_t>({1, 4, 9}), c.between(9000, 40000)});
    const std::vector<int> axes = c.coin() ? std::vector{2} : std::vector{1, 2};
    const Value centred = x - mean(x, axes);
    EXPECT_TRUE(c.matches({centred / mean(centred * centred, axes), reduce(ScalarOp::reduce_max, x, axes)}));
  });
}

TEST_P(Maps, ALongSumKeepsItsSmallAddends) {
  Case c(1);
  const Value x =
      broadcast_to(c.input(Array::from_reals(DType::f32, {1, 3}, std::vector{0.1, 0.7, 1.3})), {400000, 3});
  const Value wide = broadcast_to(c.input({1, 70}), {20000, 70});
  EXPECT_TRUE(c.matches({reduce(ScalarOp::reduce_sum, x, {0, 1}), reduce(ScalarOp::reduce_sum, wide, {0})}));
}

// 0.7F * 10 rounds up to 7, but is just below it when fused with the addition.
TEST_P(Maps, WhatIsRoundedIsNotFused) {
  if (GetParam().starts_with("gpu")) GTEST_SKIP() << "its compiler decides what to fuse";
  Case c(1);
  const Value x = c.input(Array::from_reals(DType::f32, {1}, std::vector{0.7}));
  EXPECT_TRUE(c.matches({unary(ScalarOp::floor, x * 10 + -6)}, 0));
}

TEST_P(Maps, MaximumAndMinimumKeepANaN) {
  for (const int position : {0, 17, 69}) {
    std::vector<double> values(140, 1.0);
    values[position] = NAN;
    Case c(1);
    const Value x = c.input(Array::from_reals(DType::f32, {2, 70}, values));
    EXPECT_TRUE(c.matches({reduce(ScalarOp::reduce_max, x, {1}), reduce(ScalarOp::reduce_min, x, {1}),
                           reduce(ScalarOp::reduce_max, x, {0}), reduce(ScalarOp::reduce_prod, x, {1})}));
  }
}

TEST_P(Maps, GathersWithIndicesOutOfRange) {
  for_seeds(50, [](Case& c) {
    const Dims shape = random_shape(c);
    const auto dtype = c.one_of<DType>({DType::f32, DType::f32, DType::u8, DType::bf16, DType::i64});
    Dims source_shape = shape;
    std::vector<AxisIndex> indices;
    for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
      if (c.coin()) {
        indices.emplace_back(axis);
        continue;
      }
      source_shape[axis] = c.between(0, 6);
      const auto index_type = c.one_of<DType>({DType::i32, DType::i64, DType::u8});
      indices.emplace_back(c.coin() ? c.input(with_some_ones(c, shape), index_type)
                                    : coordinate(c.graph(), shape, axis, DType::i32) - 1);
    }
    c.input(shape);  // Binds the symbols.
    EXPECT_TRUE(c.matches({gather(c.shuffled_input(source_shape, dtype), indices, shape)}, 0));
  });
}

TEST_P(Maps, LargeTranspositions) {
  for_seeds(GetParam() == "gpu" ? 12 : 1, [](Case& c) {
    const auto sizes = c.one_of<Sizes>({{3, 32, 6000}, {5, 3001, 37}, {2, 700, 400}, {2, 9000, 32}});
    const auto dtype = c.one_of<DType>({DType::f32, DType::f16, DType::i32});
    const Value x = c.input({c.maybe_symbol(sizes[0]), c.maybe_symbol(sizes[1]), sizes[2]}, dtype);
    EXPECT_TRUE(c.matches({transpose(x, c.coin() ? AxisOrder{0, 2, 1} : AxisOrder{2, 1, 0})}));
  });
}

}  // namespace
}  // namespace ingot::testing
