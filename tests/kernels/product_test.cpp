// Matrix products, convolutions and pooling, with their epilogues.
#include <cmath>

#include "ir/ops/composites.h"
#include "kernel_test.h"

namespace ingot::testing {
namespace {

INGOT_KERNEL_SUITE(Products, machines_for_products());

// Some of what may follow a product, in registers or not. Channels lie along `axis`.
Value random_epilogue(Case& c, Value y, int axis) {
  Dims per_channel(y.rank(), 1);
  per_channel[axis] = y.dim(axis);
  if (c.coin()) y = y + c.input(per_channel);
  if (c.coin()) y = y + move_axis(c.input(move_axis(y, axis, -1).shape()), -1, axis);
  switch (c.between(0, 7)) {
    case 0: return maximum(y, 0);
    case 1: return clamp(y, -0.5, 2);
    case 2: return unary(ScalarOp::silu, y);
    case 3: return maximum(y, 0) * y + c.shuffled_input(y.shape());
    case 4:
      return y +
             cast(coordinate(c.graph(), y.shape(), static_cast<int>(c.between(0, y.rank() - 1))), DType::f32);
    case 5: return cast(y, DType::f64);
    default: return y;
  }
}

Value weights_or_input(Case& c, const Sizes& shape) {
  return c.between(0, 3) > 0 ? c.weights(shape, 0.2) : c.shuffled_input(to_dims(shape));
}

Window random_window(Case& c, int rank) {
  Window window;
  for (int axis = 0; axis < rank; ++axis) {
    window.size.push_back(c.one_of<std::int64_t>({1, 2, 3, 3, rank < 3 ? 5 : 1, rank < 3 ? 7 : 2}));
    window.stride.push_back(c.one_of<std::int64_t>({1, 1, 2, 2, 3}));
    window.dilation.push_back(c.one_of<std::int64_t>({1, 1, 1, 2}));
    window.pad_begin.emplace_back(c.between(0, window.size.back() / 2));
    window.pad_end.emplace_back(c.between(0, window.size.back() / 2));
  }
  return window;
}

Value image_for(Case& c, const Window& window, std::int64_t channels) {
  const std::int64_t most_extra = window.rank() == 1 ? 600 : window.rank() == 2 ? 18 : 4;
  Dims shape = {c.maybe_symbol(c.between(1, 2)), channels};
  for (int axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t span = (window.size[axis] - 1) * window.dilation[axis] + 1;
    const std::int64_t least = span - window.pad_begin[axis].value() - window.pad_end[axis].value();
    shape.push_back(c.maybe_symbol(std::max<std::int64_t>(least, 1) + c.between(0, most_extra)));
  }
  if (c.coin()) return c.input(shape);
  // Channels last, and a slice of a wider tensor.
  shape.erase(shape.begin() + 1);
  shape.emplace_back(channels + c.between(0, 1));
  return slice(move_axis(c.input(shape), -1, 1), 1, 0, channels);
}

Value random_conv(Case& c, const Window& window, std::int64_t groups, std::int64_t channels,
                  std::int64_t filters) {
  Sizes shape = {groups * filters, channels};
  shape.insert(shape.end(), window.size.begin(), window.size.end());
  const Value x = image_for(c, window, groups * channels);
  return random_epilogue(c, conv(x, weights_or_input(c, shape), window, groups), 1);
}

TEST_P(Products, MatMulByWeights) {
  for_seeds(40, [](Case& c) {
    const auto depth = c.one_of<std::int64_t>({1, 3, 16, 50, 900});
    const std::int64_t columns = c.between(1, 150);
    const Dim rows = c.maybe_symbol(c.one_of<std::int64_t>({0, 1, 2, 7, 13, 49, depth < 100 ? 300 : 20}));
    const Value y = matmul(c.shuffled_input({rows, depth}), weights_or_input(c, {depth, columns}));
    EXPECT_TRUE(c.matches({random_epilogue(c, y, 1)}));
  });
}

// As a language model's layer has them when its weights are inputs.
TEST_P(Products, FewRowsByATransposedInput) {
  for_seeds(20, [](Case& c) {
    const Dim depth = c.maybe_symbol(c.between(60, 200));
    const Dim rows = c.maybe_symbol(c.between(0, 10));
    const Dim columns = c.maybe_symbol(c.between(1, 150));
    const Value y =
        matmul(c.input({2, rows, depth}), transpose(c.input({c.between(1, 2), columns, depth}), {0, 2, 1}));
    EXPECT_TRUE(c.matches({random_epilogue(c, y, 2)}));
  });
}

// On the CPU, several strips of columns then share each slice of the rows.
TEST_P(Products, MatMulWhoseRowsOutgrowTheCache) {
  for_seeds(1, [](Case& c) {
    const std::int64_t depth = c.between(4100, 4200);
    const Value y =
        matmul(c.input({c.maybe_symbol(42), depth}), c.weights({depth, c.between(129, 150)}, 0.02));
    EXPECT_TRUE(c.matches({random_epilogue(c, y, 1)}));
  });
}

TEST_P(Products, BatchedMatMul) {
  for_seeds(30, [](Case& c) {
    const Dim outer = c.maybe_symbol(c.between(1, 3));
    const Dim depth = c.maybe_symbol(c.between(0, 40));
    const Value a = c.shuffled_input({outer, 3, c.maybe_symbol(c.between(1, 30)), depth});
    const Value b = c.shuffled_input({c.coin() ? outer : Dim(1), 3, depth, c.maybe_symbol(c.between(1, 80))});
    EXPECT_TRUE(c.matches({random_epilogue(c, matmul(a, b), 3)}));
  });
}

TEST_P(Products, AClampInRegistersKeepsANaN) {
  Case c(1);
  const Value x = c.input(Array::from_reals(DType::f32, {3, 1}, std::vector<double>{NAN, INFINITY, 1}));
  EXPECT_TRUE(c.matches({clamp(matmul(x, c.weights({1, 20})), 0, 6)}));
}

TEST_P(Products, Convolutions) {
  for_seeds(50, [](Case& c) {
    const Window window = random_window(c, static_cast<int>(c.between(1, 3)));
    const auto groups = c.one_of<std::int64_t>({1, 1, 3});
    const auto channels = c.one_of<std::int64_t>({1, 3, 8, 17});
    EXPECT_TRUE(c.matches({random_conv(c, window, groups, channels, c.between(1, groups == 1 ? 70 : 18))}));
  });
}

TEST_P(Products, ConvolutionsDeeperThanASlice) {
  for_seeds(4, [](Case& c) {
    const Window window{{3, 2}, {3, 3}, {1, 1}, {1, 0}, {1, 1}};
    EXPECT_TRUE(c.matches({random_conv(c, window, 1, c.coin() ? 150 : 800, 18)}));
  });
}

TEST_P(Products, ThreeByThreeConvolutions) {
  for_seeds(16, [](Case& c) {
    const Window window{{3, 3}, {1, 1}, {1, 1}, {c.between(0, 2), 1}, {1, c.between(0, 2)}};
    const auto groups = c.one_of<std::int64_t>({1, 1, 2, 9});
    const std::int64_t least = groups > 2 ? 4 : 16;
    EXPECT_TRUE(c.matches({random_conv(c, window, groups, c.between(least, 8 + 62 / groups),
                                       c.between(least, 10 + 80 / groups))}));
  });
}

// With operands that bf16 holds exactly, only the order of the sums differs from the reference.
TEST_P(Products, InBf16) {
  for_seeds(20, [](Case& c) {
    const auto exact = [](Value x) { return unary(ScalarOp::round, x * 8) / 8; };
    const auto channels = c.one_of<std::int64_t>({32, 33, 50, 100});
    const std::int64_t filters = c.between(32, 80);
    const Value rows = exact(c.shuffled_input({c.maybe_symbol(c.between(1, 70)), channels * 9}));
    const Window window = random_window(c, static_cast<int>(c.between(1, 2)));
    const std::int64_t groups = c.between(1, 2);
    Sizes shape = {groups * filters, channels};
    shape.insert(shape.end(), window.size.begin(), window.size.end());
    const Value image =
        conv(exact(image_for(c, window, groups * channels)), exact(c.weights(shape)), window, groups);
    const Value product = matmul(rows, exact(c.weights({channels * 9, filters})));
    EXPECT_TRUE(c.matches({random_epilogue(c, product, 1), random_epilogue(c, image, 1)}, 1e-5, DType::bf16));
  });
}

TEST_P(Products, Bf16RoundsItsOperands) {
  if (!runs_in_bf16()) GTEST_SKIP() << "no kernel runs in bf16 here";
  for (const double tolerance : {1e-4, 5e-3}) {
    Case c(1);
    const auto result = c.matches({matmul(c.input({9, 64}), c.weights({64, 64}))}, tolerance, DType::bf16);
    EXPECT_EQ(static_cast<bool>(result), tolerance > 1e-3);
  }
}

// As quantised operators are imported: bytes less their zero points, with sums too large for f32 to hold.
TEST_P(Products, OfQuantisedIntegersAreExact) {
  for_seeds(20, [](Case& c) {
    const auto less_zero_point = [&](Value x) {
      const Value bytes = cast(clamp(unary(ScalarOp::abs, x) * 200, 0, 255), DType::u8);
      return cast(bytes, DType::i32) - static_cast<double>(c.between(0, 3));
    };
    const std::int64_t filters = c.between(1, 70);
    const auto depth = c.one_of<std::int64_t>({1, 2, 7, 50, 1001, 2000});
    const Value product = matmul(less_zero_point(c.shuffled_input({c.maybe_symbol(c.between(1, 20)), depth})),
                                 less_zero_point(weights_or_input(c, {depth, filters})));
    const Window window = random_window(c, 2);
    const auto channels = c.one_of<std::int64_t>({1, 3, 4, 18});
    const std::int64_t groups = c.between(1, 2);
    const Value weights =
        c.weights({groups * (channels == 1 ? 1 : 5), channels, window.size[0], window.size[1]});
    const Value image = conv(less_zero_point(image_for(c, window, groups * channels)),
                             less_zero_point(weights), window, groups);
    const auto requantised = [&](Value sums) {
      return c.coin() ? sums + 7 : cast(sums, c.coin() ? DType::f32 : DType::u8);
    };
    EXPECT_TRUE(c.matches({requantised(product), requantised(image)}, 0));
  });
}

TEST_P(Products, OfWideIntegersAreExact) {
  Case c(1);
  const Value weights = cast(c.weights({40, 20}, 100), DType::i32);
  EXPECT_TRUE(c.matches({matmul(cast(c.input({5, 40}, DType::f32, 1e5), DType::i32), weights)}, 0));
}

TEST_P(Products, DepthwiseConvolutions) {
  for_seeds(50, [](Case& c) {
    const Window window = random_window(c, c.one_of<int>({1, 2, 2, 2, 3}));
    EXPECT_TRUE(c.matches({random_conv(c, window, c.one_of<std::int64_t>({2, 16, 21, 135}), 1, 1)}));
  });
}

TEST_P(Products, DepthwiseConvolutionsWithLargeFilters) {
  for_seeds(6, [](Case& c) {
    const Sizes size = c.one_of<Sizes>({{13, 13}, {31, 5}, {3, 31}});
    const Window window{size, {c.between(1, 2), 1}, {c.between(1, 2), 1}, {size[0] / 2, 2}, {1, size[1] / 2}};
    EXPECT_TRUE(c.matches({random_conv(c, window, c.one_of<std::int64_t>({3, 16}), 1, 1)}));
  });
}

TEST_P(Products, DepthwiseConvolutionsOfLongRows) {
  for_seeds(12, [](Case& c) {
    const std::int64_t channels = c.one_of<std::int64_t>({2, 3, 7, 20});
    const std::int64_t taps = c.between(2, 15);
    const Window window{
        {2, taps}, {1, 1}, {1, c.between(1, 2)}, {1, c.between(0, taps)}, {0, c.between(0, taps)}};
    const Value sums = conv(c.input({2, channels, 3, c.between(60, 130)}), c.weights({channels, 1, 2, taps}),
                            window, channels);
    EXPECT_TRUE(c.matches({maximum(sums + c.weights({channels, 1, 1}), 0)}));
  });
}

TEST_P(Products, Pooling) {
  for_seeds(30, [](Case& c) {
    const Window window = random_window(c, static_cast<int>(c.between(1, 3)));
    const Value x = image_for(c, window, c.one_of<std::int64_t>({1, 5, 16, 75}));
    EXPECT_TRUE(c.matches({c.graph().emit(Pool(c.coin() ? Pool::Kind::max : Pool::Kind::sum, window), {x})}));
  });
}

}  // namespace
}  // namespace ingot::testing
