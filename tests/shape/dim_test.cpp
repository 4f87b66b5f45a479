#include "shape/dim.h"

#include <gtest/gtest.h>

#include <limits>
#include <random>

#include "shape/layout.h"

namespace ingot {
namespace {

class Shapes : public ::testing::Test {
 protected:
  SymbolTable symbols;
  Dim n = symbols.declare("n");
  Dim m = symbols.declare("m");
  Dim k = symbols.declare("k", {}, false);
};

TEST_F(Shapes, EqualExpressionsCompareEqual) {
  EXPECT_EQ((n + 1) * (n - 1), n * n - 1);
  EXPECT_EQ(floor_div(n * m * 768, m * 64), n * 12);
  EXPECT_EQ(floor_div(floor_div(n, 2), 2), floor_div(n, 4));
  EXPECT_EQ(min(n, std::numeric_limits<std::int64_t>::max()), n);
  EXPECT_EQ(broadcast(n, min(n, 512)), n);
  EXPECT_EQ(to_string(2 * n * m - n + 3), "-n + 2*n*m + 3");
}

TEST_F(Shapes, UnknownIsNotProved) {
  EXPECT_TRUE(provably(is_multiple(n * 64, 8)));
  EXPECT_TRUE(provably(is_at_most(min(n, 512), n)));
  EXPECT_FALSE(provably(is_less(0, n)));
  EXPECT_FALSE(provably(is_at_most(0, k)));
  EXPECT_NE(broadcast(n, m), n);
}

TEST_F(Shapes, SimplificationKeepsEveryValue) {
  std::mt19937_64 random(1);
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution<std::int64_t>(low, high)(random);
  };
  for (int round = 0; round < 3000; ++round) {
    const std::vector<std::int64_t> values{between(0, 9), between(0, 40), between(-9, 9)};
    std::vector<std::pair<Dim, std::int64_t>> pool{{n, values[0]}, {m, values[1]}, {k, values[2]}};
    for (int i = 0; i < 3; ++i) {
      const std::int64_t number = between(-4, 9);
      pool.emplace_back(number, number);
    }
    for (int i = 0; i < 6; ++i) {
      const auto [a, x] = pool[random() % pool.size()];
      const auto [b, y] = pool[random() % pool.size()];
      switch (between(0, 7)) {
        case 0: pool.emplace_back(a + b, x + y); break;
        case 1: pool.emplace_back(a - b, x - y); break;
        case 2: pool.emplace_back(a * b, x * y); break;
        case 3: pool.emplace_back(min(a, b), std::min(x, y)); break;
        case 4: pool.emplace_back(max(a, b), std::max(x, y)); break;
        case 5: pool.emplace_back(is_equal(a, b), x == y); break;
        case 6: pool.emplace_back(is_less(a, b), x < y); break;
        default:
          pool.emplace_back(y != 0 ? floor_div(a, b) : a, y != 0 ? apply(ShapeOp::floor_div, x, y) : x);
      }
      ASSERT_EQ(pool.back().first.evaluate(values), pool.back().second) << to_string(pool.back().first);
    }

    std::vector<ShapeInstruction> program;
    const Slot result = compile_dim(pool.back().first, [&](const ShapeInstruction& instruction) {
      program.push_back(instruction);
      return static_cast<Slot>(program.size() - 1);
    });
    std::vector<std::int64_t> slots(program.size());
    evaluate_slots(program, 0, static_cast<Slot>(program.size()), values, slots);
    ASSERT_EQ(slots[result], pool.back().second);
  }
}

TEST_F(Shapes, AReshapeKeepsStridesWhereAxesNest) {
  const Layout image = Layout::dense({n, 8, m, 5}, channels_last(4));
  const std::optional<Layout> flat = image.reshaped({n, 8, m * 5});
  ASSERT_TRUE(flat);
  EXPECT_EQ(flat->strides, (Dims{m * 40, 1, 8}));
  EXPECT_FALSE(image.reshaped({n, m * 40}));
  EXPECT_EQ(image.order(), channels_last(4));
}

TEST_F(Shapes, ASizeThatMayBeOneBroadcastsWithAStrideThatMayBeZero) {
  const Dim stride = Layout::dense({n}).broadcast_to({broadcast(n, m)}).strides[0];
  EXPECT_EQ(stride.evaluate(std::vector<std::int64_t>{1, 7, 0}), 0);
  EXPECT_EQ(stride.evaluate(std::vector<std::int64_t>{7, 7, 0}), 1);
}

}  // namespace
}  // namespace ingot
