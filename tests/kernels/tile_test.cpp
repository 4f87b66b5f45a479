// The GPU's tiles, on problems large enough to fill them. The seeds go through each step's candidates.
#include <array>
#include <cfloat>
#include <cmath>

#include "ir/ops/attention.h"
#include "ir/ops/composites.h"
#include "ir/ops/recurrence.h"
#include "kernel_test.h"

namespace ingot::testing {
namespace {

INGOT_KERNEL_SUITE(Tiles, (std::vector<std::string>{"gpu_f16", "gpu_f16_mma"}));

INGOT_KERNEL_SUITE(FloatTiles, (std::vector<std::string>{"gpu", "gpu_tf32"}));

Value narrow_input(Case& c, const Dims& shape) { return cast(c.input(shape, DType::f16), DType::f32); }
Value narrow_image(Case& c, const Dims& shape) { return move_axis(narrow_input(c, shape), -1, 1); }

// Stored as f16 with its channels last, so that TMA can write it.
Value finished(Case& c, Value y, int axis) {
  y = move_axis(y, axis, -1);
  if (c.coin()) y = y + c.weights({y.dim(-1).value()});
  if (c.between(0, 3) == 0) y = y * c.weights({y.dim(-1).value()});
  if (c.coin()) y = y + narrow_input(c, y.shape());
  if (c.coin()) y = c.coin() ? maximum(y, 0) : unary(c.coin() ? ScalarOp::gelu : ScalarOp::silu, y);
  return cast(y, DType::f16);
}

void expect_matmul(Case& c, std::int64_t rows, std::int64_t columns, std::int64_t depth) {
  const Value x = narrow_input(c, {c.maybe_symbol(rows), depth});
  EXPECT_TRUE(c.matches({finished(c, matmul(x, c.weights({depth, columns}, 1 / std::sqrt(depth))), 1)}));
}

void expect_conv(Case& c, const Window& window, std::int64_t side, std::int64_t groups, std::int64_t channels,
                 std::int64_t filters) {
  const Value x = narrow_image(c, {c.maybe_symbol(3), side, c.maybe_symbol(side + 3), groups * channels});
  const double deviation = 1 / std::sqrt(channels * window.size[0] * window.size[1]);
  const Value weights = c.weights({groups * filters, channels, window.size[0], window.size[1]}, deviation);
  EXPECT_TRUE(c.matches({finished(c, conv(x, weights, window, groups), 1)}));
}

Window square_window(Case& c, std::int64_t size) {
  const std::int64_t stride = c.between(1, 2);
  const auto dilation = c.one_of<std::int64_t>({1, 1, 1, 2});
  return {{size, size},
          {stride, stride},
          {dilation, dilation},
          {size / 2, size / 2},
          {size / 2, c.between(0, size / 2)}};
}

// All in f32, with the channels last.
Value finished_wide(Case& c, Value y, int axis) {
  y = move_axis(y, axis, -1) + c.weights({y.dim(axis).value()});
  return maximum(c.coin() ? y + c.input(y.shape()) : y, 0);
}

TEST_P(FloatTiles, Products) {
  for_seeds(60, [](Case& c) {
    const auto columns = c.one_of<std::int64_t>({24, 96, 200, 384});
    const Value x = c.input({c.maybe_symbol(c.coin() ? c.between(1, 130) : c.between(4200, 4400)), 228});
    EXPECT_TRUE(c.matches({finished_wide(c, matmul(x, c.weights({228, columns}, 0.1)), 1)}));
  });
}

TEST_P(FloatTiles, Convolutions) {
  for_seeds(45, [](Case& c) {
    const auto channels = c.one_of<std::int64_t>({3, 12, 32, 72});
    const Window window = c.coin() ? square_window(c, 3) : Window{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
    const Value x = move_axis(c.input({c.maybe_symbol(3), c.one_of<int>({11, 70}), 45, channels}), -1, 1);
    const Value filters = c.weights({c.one_of<int>({32, 88}), channels, 3, 3}, 0.1);
    EXPECT_TRUE(c.matches({finished_wide(c, conv(x, filters, window), 1)}));
  });
}

TEST_P(FloatTiles, LongAttention) {
  for_seeds(18, [](Case& c) {
    const Dims shape{2, 2, c.maybe_symbol(c.between(129, 900)), c.one_of<int>({30, 64, 80, 128})};
    const Attention attention(1 / std::sqrt(shape[3].value()));
    EXPECT_TRUE(c.matches({attend(attention, c.input(shape), c.input(shape), c.input(shape), {}, {})}));
  });
}

TEST_P(Tiles, FewRowsAndDeepProducts) {
  for_seeds(90, [](Case& c) {
    expect_matmul(c, c.between(1, 130), c.one_of<int>({96, 200, 384}), c.one_of<int>({776, 1536}));
  });
}

TEST_P(Tiles, ManyRows) {
  for_seeds(60, [](Case& c) {
    expect_matmul(c, c.between(40000, 45000), c.one_of<int>({16, 24, 96, 144}), c.one_of<int>({16, 24, 72}));
  });
}

TEST_P(Tiles, WideTiles) {
  for_seeds(60, [](Case& c) { expect_matmul(c, c.between(2050, 2200), c.one_of<int>({384, 504}), 456); });
}

TEST_P(Tiles, DeepProductsThatFillTheGpuOnce) {
  for_seeds(36, [](Case& c) { expect_matmul(c, c.between(500, 520), 384, 2048); });
}

TEST_P(Tiles, ProductsOfTwoActivations) {
  for_seeds(45, [](Case& c) {
    const Dim batch = c.coin() ? c.maybe_symbol(c.between(2, 40)) : 1;
    const auto depth = c.one_of<std::int64_t>({64, 100, 328});
    const Value left = narrow_input(c, {batch, c.one_of<int>({50, 256}), depth});
    const Value right = narrow_input(c, {batch, depth, c.one_of<int>({64, 72, 200, 256})});
    EXPECT_TRUE(c.matches({finished(c, matmul(left, right), 2)}));
  });
}

TEST_P(Tiles, Convolutions) {
  for_seeds(90, [](Case& c) {
    expect_conv(c, square_window(c, c.one_of<int>({1, 3, 3})), 23, 1, c.one_of<int>({16, 24, 64, 96, 136}),
                c.one_of<int>({32, 88, 128}));
  });
}

// Here the cost model's favourites, which seeds of their own select, walk patches.
TEST_P(Tiles, NarrowConvolutionsOfLargePictures) {
  for (int seed = 0; seed < 10 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Case c(3000 * seed + 1 + seed % 2);
    const Window window{{3, 3}, {1, 1}, {1, 1}, {1, c.between(0, 1)}, {1, 1}};
    const std::int64_t channels = std::array{16, 24, 64, 72, 64}[seed % 5];
    expect_conv(c, window, 93, seed % 5 == 4 ? 2 : 1, channels,
                seed % 5 == 4 ? 64 : c.one_of<int>({24, 64, 88}));
  }
}

// Their weights are too many to stay in shared memory.
TEST_P(Tiles, DeepAndNarrowConvolutionsOfLargePictures) {
  for (int seed = 0; seed < 4 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Case c(3000 * seed + 1000);
    const Window window{{3, 3}, {1, 1}, {1, 1}, {1, c.between(0, 1)}, {1, 1}};
    expect_conv(c, window, 75, 1, seed % 2 == 0 ? 192 : 200, seed < 2 ? 64 : 56);
  }
}

TEST_P(Tiles, FirstLayers) {
  for_seeds(36, [](Case& c) {
    expect_conv(c, square_window(c, c.one_of<int>({3, 7})), 70, 1, c.one_of<int>({1, 3}), 32);
  });
}

TEST_P(Tiles, GroupedAndDepthwiseConvolutions) {
  for_seeds(72, [](Case& c) {
    const auto width = c.one_of<int>({1, 1, 4, 24, 64});
    expect_conv(c, square_window(c, width == 1 && c.coin() ? 5 : 3), 14, width < 8 ? 48 : 4, width, width);
  });
}

TEST_P(Tiles, DepthwiseThenPointwise) {
  for_seeds(60, [](Case& c) {
    const auto channels = c.one_of<std::int64_t>({8, 40, 144, 584});
    const std::int64_t size = c.between(0, 3) == 0 ? 5 : 3;
    Window window = square_window(c, size);
    window.dilation = {1, 1};
    const Value x =
        narrow_image(c, {c.maybe_symbol(2), c.between(3, 15), c.maybe_symbol(c.between(3, 30)), channels});
    const Value sums =
        conv(x, c.weights({channels, 1, size, size}, 0.3), window, channels) + c.weights({channels, 1, 1});
    const Value middle = c.coin() ? clamp(sums, 0, 6) : unary(ScalarOp::sigmoid, sums);
    const Value filters =
        c.weights({c.one_of<int>({3, 24, 100, 168}), channels, 1, 1}, 1 / std::sqrt(channels));
    EXPECT_TRUE(c.matches({finished(c, conv(middle, filters, {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}), 1)}));
  });
}

TEST_P(Tiles, ABlockAndItsShortcut) {
  for_seeds(6, [](Case& c) {
    const auto term = [&](std::int64_t channels, std::int64_t stride) {
      const Window window{{1, 1}, {stride, stride}, {1, 1}, {0, 0}, {0, 0}};
      const Value x = narrow_image(c, {2, 130 * stride - c.between(0, stride - 1), 127 * stride, channels});
      return conv(x, c.weights({128, channels, 1, 1}, 0.2), window) + c.weights({128, 1, 1});
    };
    EXPECT_TRUE(c.matches({finished(c, term(8, 1) + term(16, c.between(1, 2)), 1)}));
  });
}

TEST_P(Tiles, LongAttention) {
  for_seeds(54, [](Case& c) {
    const auto depth = c.one_of<std::int64_t>({32, 40, 64, 80, 128, 160, 256, 512});
    const Dims shape{c.maybe_symbol(2), depth > 128 ? 1 : c.one_of<int>({2, 2, 2, 24}),
                     c.maybe_symbol(c.between(129, 400)), depth};
    const auto heads = [&] {
      return transpose(narrow_input(c, {shape[0], shape[2], shape[1], depth}), {0, 2, 1, 3});
    };
    const Values inputs{heads(), heads(), heads()};
    const Dims scores{shape[0], shape[1], shape[2], shape[2]};
    const Value key = coordinate(c.graph(), scores, 3);
    const Value last =
        c.coin() ? coordinate(c.graph(), scores, 2) : coordinate(c.graph(), scores, 0) * 200 - 1;
    const Value bias = where(less_equal(key, last), scalar(c.graph(), DType::f32, 0), -FLT_MAX);
    const Value mask = c.between(0, 2) > 0 ? bias : Value();
    EXPECT_TRUE(
        c.matches({attend(Attention(1 / std::sqrt(depth)), inputs[0], inputs[1], inputs[2], {}, mask)}));
  });
}

TEST_P(Tiles, AttentionOfManySequences) {
  for_seeds(12, [](Case& c) {
    const Dims shape{c.maybe_symbol(23), 12, c.between(70, 100), c.one_of<int>({24, 64})};
    const auto heads = [&] { return narrow_input(c, shape); };
    EXPECT_TRUE(c.matches({attend(Attention(0.2), heads(), heads(), heads(), {}, {})}));
  });
}

TEST_P(Tiles, WeightsBeyondTheCache) {
  for_seeds(6, [](Case& c) { expect_matmul(c, c.between(129, 140), 14000, 1024); });
}

TEST_P(Tiles, WideRecurrences) {
  for_seeds(24, [](Case& c) {
    using Cell = Recurrence::Cell;
    const Recurrence op(c.one_of<Cell>({Cell::lstm, Cell::gru, Cell::rnn}), Recurrence::Direction::both);
    const auto hidden = c.one_of<std::int64_t>({64, 96, 256});
    const Dim batch = c.maybe_symbol(c.one_of<int>({1, 11}));
    const Dims state{2, batch, hidden};
    const Values inputs{c.input({c.maybe_symbol(13), batch, 2, op.gates() * hidden}),
                        c.weights({2, op.gates() * hidden, hidden}, 0.05), c.input({batch}, DType::i32) + 10,
                        c.input(state), c.input(op.cell == Recurrence::Cell::lstm ? state : Dims{2, hidden})};
    EXPECT_TRUE(c.matches(c.graph().add(std::make_shared<Recurrence>(op), inputs)));
  });
}

TEST_P(Tiles, AFewLongReductions) {
  for_seeds(12, [](Case& c) {
    const Value x = c.coin() ? c.input({2, 1, 245760}) : c.input({2, 300, 301});
    EXPECT_TRUE(c.matches({mean(x * x, {1, 2}), x - reduce(ScalarOp::reduce_max, x, {1, 2})}));
  });
}

}  // namespace
}  // namespace ingot::testing
