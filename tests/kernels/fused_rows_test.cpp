// Norms and gates that the layers around them take in. On a GPU, the seeds go through each step's candidates.
#include <cmath>

#include "ir/evaluate.h"
#include "ir/ops/quantized.h"
#include "kernel_test.h"

namespace ingot::testing {
namespace {

INGOT_KERNEL_SUITE(FusedRows, (std::vector<std::string>{"gpu_f16", "gpu_f16_mma"}));

Value rows_of(Case& c, std::int64_t width) {
  const std::int64_t rows =
      c.one_of<std::int64_t>({c.between(1, 130), c.between(600, 700), c.between(4300, 4500)});
  return cast(c.input({c.maybe_symbol(rows), width}, DType::f16), DType::f32);
}

Value layer(Case& c, Value x, std::int64_t columns) {
  const std::int64_t depth = x.dim(1).value();
  const Value y = matmul(x, c.weights({depth, columns}, 1 / std::sqrt(depth)));
  return c.coin() ? y + c.weights({columns}) : y;
}

Value random_norm(Case& c, Value x) {
  const std::int64_t width = x.dim(1).value();
  if (c.coin()) x = x - mean(x, {1});
  Value y = x / unary(ScalarOp::sqrt, mean(x * x, {1}) + 1e-5);
  if (c.between(0, 3) > 0) y = y * (c.weights({width}, 0.3) + 2);
  return c.coin() ? y + c.weights({width}) : y;
}

Value gated(Case& c, Value x, std::int64_t columns) {
  return unary(ScalarOp::silu, layer(c, x, columns)) * layer(c, x, columns);
}

TEST_P(FusedRows, ANormBeforeEachBranch) {
  for_seeds(48, [](Case& c) {
    const auto width = c.one_of<std::int64_t>({96, 128, 256, 320});
    const Value x = layer(c, rows_of(c, c.one_of<int>({40, 648})), width) + 1;
    const Value branch = maximum(layer(c, random_norm(c, x), 136), 0);
    EXPECT_TRUE(c.matches({cast(x + layer(c, branch, width), DType::f16)}));
  });
}

TEST_P(FusedRows, ANormAfterEachBranch) {
  for_seeds(36, [](Case& c) {
    const auto width = c.one_of<std::int64_t>({48, 128, 192});
    const Value x = random_norm(c, layer(c, rows_of(c, 72), width) - 2);
    const Value y = random_norm(c, x + layer(c, maximum(layer(c, x, 520), 0), width));
    EXPECT_TRUE(c.matches({cast(layer(c, y, 40), DType::f16)}));
  });
}

TEST_P(FusedRows, Gates) {
  for_seeds(48, [](Case& c) {
    Value x = layer(c, rows_of(c, 24), c.one_of<int>({64, 320}));
    if (c.coin()) x = random_norm(c, x);
    const Value y = gated(c, x, c.one_of<int>({8, 40, 264, 512}));
    EXPECT_TRUE(c.matches({cast(layer(c, y, 16), DType::f16)}, 5e-3));
  });
}

INGOT_KERNEL_SUITE(Chained, std::vector<std::string>{"gpu_f16"});

TEST_P(Chained, SmallPerceptrons) {
  for_seeds(30, [](Case& c) {
    constexpr std::int64_t kManyRows = 1 << 16;
    const auto width = c.one_of<std::int64_t>({24, 64, 96, 136});
    const Dim rows = c.symbol(c.one_of<std::int64_t>({1, 70, 1000}), kManyRows);
    const Value x = cast(c.input({rows, width}, DType::f16), DType::f32);
    const Value hidden = unary(ScalarOp::gelu, layer(c, x, c.one_of<int>({64, 192, 256})));
    const Value y = c.coin() ? x + layer(c, hidden, width) : layer(c, hidden, c.one_of<int>({8, 40, 176}));
    Values outputs{cast(y, DType::f16)};
    if (c.coin()) outputs.push_back(cast(hidden, DType::f16));
    EXPECT_TRUE(c.matches(outputs, 5e-3));
  });
}

// With weights of 8 or 4 bits.
Value packed_layer(Case& c, Value x, std::int64_t columns, int bits, std::int64_t block, bool has_zeros) {
  const std::int64_t depth = x.dim(1).value();
  const std::int64_t blocks = depth / block;
  const auto by_block = [&](Value values) {
    return reshape(broadcast_to(unsqueeze(values, 1), {blocks, block, columns}), {depth, columns});
  };
  const double half_range = 1 << (bits - 1);
  const DType type = bits == 4 ? DType::i4 : DType::i8;
  const auto integers = [&](const Sizes& shape, double deviation) {
    return constant(c.graph(), evaluate_constant(saturate(c.weights(shape, deviation), type)));
  };
  const Value zeros = has_zeros ? by_block(cast(integers({blocks, columns}, 2), DType::f32)) : Value();
  const Value scales = by_block(c.weights({blocks, columns}, 2 / half_range / std::sqrt(depth)));
  const Value y =
      matmul(x, dequantize(integers({depth, columns}, half_range / 2), scales, zeros, {0, block}));
  return c.coin() ? y + c.weights({columns}) : y;
}

// The kernels for few rows, with each number of rows that they are laid out for.
TEST_P(FusedRows, PackedLayersAroundANorm) {
  for_seeds(48, [](Case& c) {
    const int bits = c.one_of<int>({4, 8});
    const auto block = c.one_of<std::int64_t>({32, 32, 96});
    const bool has_zeros = c.coin();
    const auto packed = [&](Value x, std::int64_t columns) {
      return packed_layer(c, x, columns, bits, block, has_zeros);
    };
    const std::int64_t rows = c.one_of<std::int64_t>({1, 7, 9, 32, 50, 100, 200, 300, 700});
    const Value input = cast(c.input({rows, c.one_of<int>({96, 1152})}, DType::f16), DType::f32);
    const Value x = packed(input, c.one_of<int>({96, 768}));
    const Value y =
        x / unary(ScalarOp::sqrt, mean(x * x, {1}) + 1e-5) * (c.weights({x.dim(1).value()}, 0.1) + 1);
    const Value inner = unary(ScalarOp::silu, packed(y, 288)) * packed(y, 288);
    EXPECT_TRUE(c.matches({cast(x + packed(inner, x.dim(1).value()), DType::f16), packed(input, 75)}, 5e-3));
  });
}

TEST_P(FusedRows, FewRowsByLargeLayers) {
  for_seeds(12, [](Case& c) {
    const std::int64_t rows = c.one_of<std::int64_t>({2, 11, 32, 41});
    const Value x = layer(c, cast(c.input({rows, 2056}, DType::f16), DType::f32), 2048);
    const Value y = random_norm(c, x);
    EXPECT_TRUE(c.matches({cast(c.coin() ? gated(c, y, 1032) : layer(c, y, 2051), DType::f16)}, 5e-3));
  });
}

// The factor of such a row is 1e6, and the reference gives exactly the offset.
TEST_P(FusedRows, ARowOfEqualElementsGivesTheOffset) {
  Case c(1);
  const Value x =
      matmul(cast(c.input({70, 8}, DType::f16), DType::f32), full(c.graph(), {8, 64}, DType::f32, 0.25));
  const Value centred = x - mean(x, {1});
  const Value y =
      centred / unary(ScalarOp::sqrt, mean(centred * centred, {1}) + 1e-12) * (c.weights({64}, 0.1) + 1) +
      c.weights({64});
  EXPECT_TRUE(c.matches({cast(layer(c, y, 32), DType::f16)}));
}

}  // namespace
}  // namespace ingot::testing
