// Products of codes, written as quantised models have them.
#include "ir/ops/quantized.h"

#include <optional>
#include <utility>

#include "base/dtype.h"
#include "base/math.h"
#include "ir/ops/composites.h"
#include "kernel_test.h"

namespace ingot::testing {
namespace {

INGOT_KERNEL_SUITE(Codes, machines_for_products());

Array random_codes(Case& c, DType type, const Sizes& shape) {
  std::vector<double> values(product(shape));
  for (double& value : values) {
    value = is_float(type) ? static_cast<double>(c.between(-4, 4))
                           : static_cast<double>(c.between(lowest_integer(type), highest_integer(type)));
  }
  return Array::from_reals(type, shape, values);
}

// Every scale is a power of two and every term small, so all orders of the arithmetic give the same result.
class Layer {
 public:
  Layer(Case& c, DType type) : c_(c), type_(type) {}

  // From here on, the first axis of all activations has this size, which the build takes to be large.
  void set_batch(std::int64_t size) {
    constexpr std::int64_t kLarge = 1 << 16;
    batch_ = {size, c_.symbol(size, kLarge)};
  }

  Value activations(const Sizes& shape) {
    const Array elements = random_codes(c_, type_, with_channels_last(shape));
    Dims sizes = to_dims(elements.shape);
    if (batch_) sizes[0] = batch_->second;
    const Value stored = move_axis(c_.input(elements, sizes), -1, 1);
    return dequantize(stored, number(1), number(zero_point(type_)));
  }

  Value weights(const Sizes& shape, int axis) {
    return weights(shape, axis,
                   is_float(type_) ? type_ : c_.one_of<DType>({DType::i8, DType::i8, DType::i8, DType::u8}));
  }
  Value signed_weights(const Sizes& shape, int axis) {
    return weights(shape, axis, is_float(type_) ? type_ : DType::i8);
  }

  Value weights(const Sizes& shape, int axis, DType type) {
    const Value codes = constant(c_.graph(), random_codes(c_, type, shape));
    const double zero = type == DType::u8 ? c_.one_of<double>({128, 125}) : 0;
    const Value scale =
        along(codes, axis, is_float(type) ? std::vector{0.25, 0.5} : std::vector{0x1p-11, 0x1p-12});
    return dequantize(codes, scale, number(zero));
  }

  Value activated(Value y) {
    Dims shape = y.shape();
    if (batch_) shape[0] = batch_->first;
    if (c_.coin()) y = y + along(y, 1, {-3, 0.5, 7});
    if (c_.coin()) y = y + activations(values_of(shape)) * 0.25;
    if (c_.coin()) y = c_.coin() ? maximum(y, 0) : clamp(y, -20, 30);
    return y;
  }

  // To whole numbers, as the next layer's input. FP8 has few digits in its sums, so those stay small.
  Value rounded(Value y, Value& codes) {
    const double zero = zero_point(type_);
    if (is_float(type_)) y = unary(ScalarOp::floor, clamp(y, -4, 4));
    codes = quantize(y, number(1), number(zero), type_);
    return dequantize(codes, number(1), number(zero));
  }

  Value finished(Value y) {
    y = activated(y);
    if (c_.between(0, 3) == 0) return c_.coin() ? y : cast(y, DType::f16);
    const DType to = is_float(type_) ? type_ : c_.coin() ? DType::u8 : DType::i8;
    const Value codes =
        quantize(y, number(0.5), number(is_float(to) ? 0 : static_cast<double>(c_.between(0, 3))), to);
    return c_.between(0, 5) > 0 ? move_axis(codes, 1, -1) : codes;
  }

 private:
  static Sizes with_channels_last(Sizes shape) {
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    return shape;
  }
  Value number(double value) { return scalar(c_.graph(), DType::f32, value); }
  double zero_point(DType type) {
    return is_float(type) || c_.coin() ? 0 : static_cast<double>(c_.between(1, 100));
  }

  Value along(Value x, int axis, const std::vector<double>& choices) {
    Sizes shape(x.rank(), 1);
    shape[axis] = x.dim(axis).value();
    std::vector<double> values(shape[axis]);
    for (double& value : values) value = c_.one_of(choices);
    return constant(c_.graph(), Array::from_reals(DType::f32, shape, values));
  }

  Case& c_;
  DType type_;
  std::optional<std::pair<std::int64_t, Dim>> batch_;
};

// The CPU multiplies FP8 as floats, which Winograd's transforms round.
DType any_code(Case& c) {
  const bool has_fp8 = KernelTest::GetParam().starts_with("gpu");
  return c.one_of<DType>({DType::u8, DType::u8, DType::i8, has_fp8 ? DType::f8e4m3fn : DType::i8});
}

TEST_P(Codes, MatMul) {
  for_seeds(45, [](Case& c) {
    Layer layer(c, any_code(c));
    const auto depth = c.one_of<std::int64_t>({16, 50, 65, 128, 400});
    const auto columns = c.one_of<std::int64_t>({7, 16, 48, 70, 128, 192, 272});
    const Value x = layer.activations({c.one_of<std::int64_t>({5, 49, 300}), depth});
    EXPECT_TRUE(c.matches({layer.finished(matmul(x, layer.weights({depth, columns}, 1)))}, 0));
  });
}

TEST_P(Codes, Convolutions) {
  for_seeds(60, [](Case& c) {
    Layer layer(c, any_code(c));
    const auto size = c.one_of<std::int64_t>({1, 3, 3});
    const auto stride = c.one_of<std::int64_t>({1, 1, 2});
    const Dims pads{c.between(0, size / 2), size / 2};
    const auto groups = c.one_of<std::int64_t>({1, 1, 1, 2});
    const auto channels = c.one_of<std::int64_t>({3, 16, 24, 32, 64, size > 1 ? 4 : 160});
    const auto filters = c.one_of<std::int64_t>({10, 32, 64, 128});
    const Value x =
        layer.activations({c.between(1, 2), groups * channels, c.between(5, 13), c.between(5, 13)});
    const Value y = conv(x, layer.weights({groups * filters, channels, size, size}, 0),
                         {{size, size}, {stride, stride}, {1, 1}, pads, pads}, groups);
    EXPECT_TRUE(c.matches({layer.finished(y)}, 0));
  });
}

INGOT_KERNEL_SUITE(ChainedCodes, std::vector<std::string>{"gpu_f16"});

TEST_P(ChainedCodes, BottlenecksWithTheirShortcuts) {
  for_seeds(54, [](Case& c) {
    Layer layer(c, any_code(c));
    const auto depth = c.one_of<std::int64_t>({16, 64, 128, 208});
    const auto width = c.one_of<std::int64_t>({128, 256, depth <= 128 ? 512 : 384});
    const auto filters = c.one_of<std::int64_t>({16, 64, 80, 128, 256});
    const std::int64_t batch = c.between(1, 5);
    layer.set_batch(batch);
    const auto pointwise = [&](Value x, std::int64_t count) {
      return conv(x, layer.signed_weights({count, x.dim(1).value(), 1, 1}, 0),
                  {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}});
    };
    const Value x = layer.activations({batch, depth, c.between(3, 9), c.between(3, 9)});
    Value codes;
    Values outputs{
        layer.finished(pointwise(layer.rounded(layer.activated(pointwise(x, width)), codes), filters))};
    const std::int64_t step = c.between(0, 3);
    for (int axis = 2; step > 1 && axis < 4; ++axis)
      codes = slice(codes, axis, 0, ceil_div(codes.dim(axis), step), step);
    if (step > 0) outputs.push_back(move_axis(codes, 1, -1));
    EXPECT_TRUE(c.matches(outputs, 0));
  });
}

TEST_P(ChainedCodes, EachWarpTakesSeveralStrips) {
  for_seeds(6, [](Case& c) {
    Layer layer(c, DType::u8);
    const std::int64_t rows = c.between(35'000, 36'000);
    layer.set_batch(rows);
    Value codes;
    const Value sums = matmul(layer.activations({rows, 16}), layer.signed_weights({16, 128}, 1));
    const Value middle = layer.rounded(layer.activated(sums), codes);
    Values outputs{layer.finished(matmul(middle, layer.signed_weights({128, 16}, 1)))};
    if (c.coin()) outputs.push_back(codes);
    EXPECT_TRUE(c.matches(outputs, 0));
  });
}

INGOT_KERNEL_SUITE(NormedCodes, (std::vector<std::string>{"gpu_f16", "gpu_f16_mma"}));

TEST_P(NormedCodes, AResidualAdditionComputesItsNormAgain) {
  for_seeds(18, [](Case& c) {
    Layer layer(c, c.coin() ? DType::u8 : DType::i8);
    const auto width = c.one_of<std::int64_t>({48, 192, 328});
    const auto rows = c.one_of<std::int64_t>({1, 70, 700});
    layer.set_batch(rows);
    Value x = matmul(layer.activations({rows, 32}), layer.signed_weights({32, width}, 1));
    if (c.coin()) x = x - mean(x, {1});
    x = x / unary(ScalarOp::sqrt, mean(x * x, {1}) + 1e-5) * (c.weights({width}, 0.3) + 2) +
        c.weights({width});
    const Value step = scalar_like(x, 0.1);
    const Value rounded = dequantize(quantize(x, step, {}, DType::i8), step, {});
    EXPECT_TRUE(
        c.matches({cast(x + matmul(rounded, layer.signed_weights({width, width}, 1)), DType::f16)}, 5e-3));
  });
}

TEST_P(Codes, DepthwiseConvolutions) {
  for_seeds(15, [](Case& c) {
    Layer layer(c, any_code(c));
    const auto channels = c.one_of<std::int64_t>({10, 32, 75});
    const Value x = layer.activations({2, channels, c.between(3, 14), c.between(3, 14)});
    const Window window{{3, 3}, {c.between(1, 2), 1}, {1, 1}, {1, 1}, {1, 0}};
    EXPECT_TRUE(
        c.matches({layer.finished(conv(x, layer.weights({channels, 1, 3, 3}, 0), window, channels))}, 0));
  });
}

TEST_P(Codes, MaxPool) {
  for_seeds(12, [](Case& c) {
    Layer layer(c, c.one_of<DType>({DType::u8, DType::i8, DType::f8e4m3fn}));
    const Window window{{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}};
    const Value x = layer.activations({2, c.one_of<std::int64_t>({5, 32}), 9, 12});
    EXPECT_TRUE(c.matches({c.graph().emit(Pool(Pool::Kind::max, window), {x})}, 0));
  });
}

TEST_P(Codes, OfARegionWhoseFloatsAreWantedToo) {
  for_seeds(9, [](Case& c) {
    const auto length = c.one_of<std::int64_t>({7, 64, 768, 5000});
    const Value x =
        unary(ScalarOp::round, c.input({c.maybe_symbol(c.between(1, 9)), 3, length}, DType::f32, 20));
    const Value y = c.coin() ? x - reduce(ScalarOp::reduce_max, x, {2}) : x + 3;
    const Value steps = where(less(c.weights({length}), 0), scalar_like(x, 2), 4);
    const Value rows = reshape(y, {y.dim(0) * 3, length});
    EXPECT_TRUE(c.matches({y, quantize(rows, steps, {}, c.coin() ? DType::i8 : DType::f8e4m3fn, false)}, 0));
  });
}

TEST_P(Codes, SaturationRoundsToEvenAndStopsAtTheEnds) {
  const std::vector<double> values{NAN,   INFINITY, -INFINITY, 0.5,  1.5, -2.5, 127.5, -128.5,
                                   255.5, 254.5,    1e30,      -0.0, 460, 7e4,  -7e4,  0.001};
  Case c(1);
  const Value x = c.input(Array::from_reals(DType::f32, {16}, values));
  Values results;
  for (const DType to : {DType::u8, DType::i8, DType::i4, DType::u16, DType::i16, DType::f8e4m3fn})
    results.insert(results.end(), {saturate(x, to), cast(saturate(x, to), DType::f32) + 1});
  EXPECT_TRUE(c.matches(results, 0));
}

TEST_P(Codes, PackedWeights) {
  for_seeds(24, [](Case& c) {
    const auto type = c.one_of<DType>({DType::i4, DType::u4, DType::i8, DType::u8});
    const auto block = c.one_of<std::int64_t>({16, 32, 128});
    const std::int64_t blocks = c.between(1, 9);
    const std::int64_t depth = blocks * block - c.one_of<std::int64_t>({0, 0, 0, 3});
    const auto columns = c.one_of<std::int64_t>({9, 64, 200});
    const auto by_block = [&](Value values) {
      const Value repeated = broadcast_to(unsqueeze(values, 1), {blocks, block, columns});
      return slice(reshape(repeated, {blocks * block, columns}), 0, 0, depth);
    };
    const Value zero = constant(c.graph(), random_codes(c, type, {blocks, columns}));
    const Value weights = dequantize(constant(c.graph(), random_codes(c, type, {depth, columns})),
                                     by_block(c.weights({blocks, columns}, 0.01)),
                                     c.coin() ? by_block(cast(zero, DType::f32)) : Value(), {0, block});
    const Value y =
        matmul(c.input({c.maybe_symbol(c.one_of<std::int64_t>({1, 3, 20, 150})), depth}), weights);
    EXPECT_TRUE(c.matches({c.coin() ? y : maximum(y + c.weights({columns}), 0)}));
  });
}

}  // namespace
}  // namespace ingot::testing
