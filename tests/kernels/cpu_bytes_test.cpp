// The CPU's kernels for 8-bit codes and packed weights, with and without the instructions made for them.
#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/kernels/dispatch.h"
#include "cpu/kernels/extensions.h"
#include "ir/ops/composites.h"
#include "ir/ops/quantized.h"
#include "kernel_test.h"

namespace ingot::testing {
namespace {

constexpr std::array kByteInstructions{cpu::Extension::amx, cpu::Extension::avx512_vnni,
                                       cpu::Extension::avx_vnni, cpu::Extension::neon_dot_product};

class CpuBytes : public KernelTest {
 protected:
  void TearDown() override {
    cpu::allow_all_extensions();
    KernelTest::TearDown();
  }

  static void for_seeds(int count, const std::function<void(Case&)>& test) {
    KernelTest::for_seeds(count, [&](Case& c) {
      cpu::allow_all_extensions();
      const std::int64_t age = c.between(0, 2);
      if (age > 0) cpu::forbid(cpu::Extension::amx);
      if (age > 1) std::ranges::for_each(kByteInstructions, cpu::forbid);
      test(c);
    });
  }
};

INSTANTIATE_TEST_SUITE_P(, CpuBytes, ::testing::ValuesIn(cpu::available_instruction_sets()),
                         [](const auto& test) { return test.param; });

// Many are at either end of the type's range, where a sum of two products overflows 16 bits.
Value codes_from(Value reals, DType type) { return saturate(reals * 256, type); }

// Or most lie near some code, and a few far from it, as a layer's inputs do.
Value inputs_from(Case& c, Value reals, DType type) {
  if (c.between(0, 2) == 0) return codes_from(reals, type);
  const int center = c.one_of<int>({0, 60, 128, 255}) - (type == DType::i8 ? 128 : 0);
  return saturate(reals * reals * reals * c.one_of<int>({2, 6}) + center, type);
}

DType byte_type(Case& c) { return c.coin() ? DType::u8 : DType::i8; }

Value byte_image(Case& c, const Window& window, std::int64_t channels, DType type) {
  Dims shape = {c.maybe_symbol(c.between(1, 2)), channels + c.one_of<int>({0, 0, 1, 4})};
  for (int axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t span = (window.size[axis] - 1) * window.dilation[axis] + 1;
    shape.push_back(c.maybe_symbol(span + c.between(0, window.rank() == 1 ? 150 : 24 / window.rank())));
  }
  return slice(inputs_from(c, c.shuffled_input(shape), type), 1, shape[1] - channels, channels);
}

Window byte_window(Case& c) {
  Window window;
  for (auto axis = c.one_of<int>({1, 2, 2, 2, 3}); axis > 0; --axis) {
    window.size.push_back(c.one_of<std::int64_t>({1, 2, 3, 3, axis == 1 ? 5 : 1}));
    window.stride.push_back(c.one_of<std::int64_t>({1, 1, 2, 3}));
    window.dilation.push_back(c.one_of<std::int64_t>({1, 1, 1, 2}));
    window.pad_begin.emplace_back(c.between(0, window.size.back() / 2));
    window.pad_end.emplace_back(c.between(0, window.size.back() / 2));
  }
  return window;
}

// Scales are powers of two and addends are whole, so that every order of evaluation gives the same bits.
Value exact_epilogue(Case& c, Value sums) {
  if (c.between(0, 3) == 0) return c.coin() ? sums : sums + 7;
  Sizes by_channel(sums.rank(), 1);
  by_channel[1] = sums.dim(1).value();
  const auto whole = [&] { return unary(ScalarOp::round, c.weights(by_channel, 3)); };
  Value y = cast(binary(ScalarOp::rem, sums, scalar_like(sums, 4096)), DType::f32) / 16 + whole();
  if (c.coin()) y = cast(saturate(y, DType::i8), DType::f32) * 2;
  if (c.coin()) y = y + cast(codes_from(c.shuffled_input(sums.shape()), byte_type(c)), DType::f32) * 0.5;
  if (c.coin()) y = maximum(y, 3);
  return c.between(0, 3) == 0 ? y : saturate(y, byte_type(c));
}

Value byte_conv(Case& c, const Window& window, std::int64_t groups, std::int64_t channels,
                std::int64_t filters) {
  Sizes shape = {groups * filters, channels};
  shape.insert(shape.end(), window.size.begin(), window.size.end());
  const DType type = byte_type(c);
  Conv op(window, groups);
  if (c.coin()) op.fill = c.between(0, 255) - (type == DType::i8 ? 128 : 0);
  const Value image = byte_image(c, window, groups * channels, type);
  return exact_epilogue(c, c.graph().emit(op, {image, codes_from(c.weights(shape), DType::i8)}));
}

TEST_P(CpuBytes, MatMulsAreExact) {
  for_seeds(40, [](Case& c) {
    const auto depth = c.one_of<std::int64_t>({1, 4, 7, 64, 300, 1700});
    const Dim rows = c.maybe_symbol(c.one_of<std::int64_t>({0, 1, 7, 48, depth < 100 ? 300 : 17}));
    const Value left = inputs_from(c, c.shuffled_input({rows, depth}), byte_type(c));
    const Value right =
        codes_from(c.weights({depth, c.coin() ? 48 : c.between(1, depth < 1000 ? 150 : 40)}), DType::i8);
    EXPECT_TRUE(c.matches({exact_epilogue(c, c.graph().emit(MatMul(), {left, right}))}, 0));
  });
}

// Without VNNI, a pair of inputs that is far enough from the others would saturate with the extreme weights.
TEST_P(CpuBytes, EveryPairOfInputsIsExact) {
  std::ranges::for_each(kByteInstructions, cpu::forbid);
  constexpr std::int64_t kRows = 256;
  constexpr std::int64_t kOrdinary = 128;  // The first inputs of each row.
  const std::int64_t depth = kOrdinary + 2 * 256;
  std::vector<double> weights;
  for (std::int64_t k = 0; k < depth; ++k)
    weights.insert(weights.end(), {127, -128, k % 2 == 0 ? 127.0 : -128.0, k % 2 == 0 ? -128.0 : 127.0});

  for (const double usual : {0, 100, 128, 255}) {
    std::vector<double> inputs;
    for (int first = 0; first < kRows; ++first) {
      inputs.insert(inputs.end(), kOrdinary, usual);
      for (int second = 0; second < 256; ++second) inputs.insert(inputs.end(), {1.0 * first, 1.0 * second});
    }
    Case c(1);
    const Value left = c.input(Array::from_reals(DType::u8, {kRows, depth}, inputs));
    const Value right = constant(c.graph(), Array::from_reals(DType::i8, {depth, 4}, weights));
    EXPECT_TRUE(c.matches({c.graph().emit(MatMul(), {left, right})}, 0));
  }
}

// Without VNNI, four products are summed in 16 bits where they surely fit. Inputs that are parallel to their
// weights come nearest to overflowing.
TEST_P(CpuBytes, SumsOfFourAreExactAtEverySize) {
  std::ranges::for_each(kByteInstructions, cpu::forbid);
  constexpr std::int64_t kRows = 256;
  constexpr std::int64_t kOrdinary = 128;  // The first inputs of each row.
  constexpr std::int64_t kEach = 8;        // Inputs for each size of weight.
  for (const double usual : {0, 70}) {
    std::vector<double> weights(kOrdinary * 2, 20);
    for (int size = 1; size <= 128; ++size) {
      for (int k = 0; k < kEach; ++k) weights.insert(weights.end(), {std::min(size, 127) * 1.0, -1.0 * size});
    }
    const std::int64_t depth = std::ssize(weights) / 2;
    std::vector<double> inputs;
    for (int size = 0; size < kRows; ++size) {
      inputs.insert(inputs.end(), kOrdinary, usual);
      inputs.insert(inputs.end(), depth - kOrdinary, size);
    }
    Case c(1);
    const Value left = c.input(Array::from_reals(DType::u8, {kRows, depth}, inputs));
    const Value right = constant(c.graph(), Array::from_reals(DType::i8, {depth, 2}, weights));
    EXPECT_TRUE(c.matches({c.graph().emit(MatMul(), {left, right})}, 0));
  }
}

TEST_P(CpuBytes, ConvolutionsAreExact) {
  for_seeds(50, [](Case& c) {
    const auto groups = c.one_of<std::int64_t>({1, 1, 3});
    const auto channels = c.one_of<std::int64_t>({1, 3, 8, 17, groups == 1 ? 72 : 4});
    EXPECT_TRUE(c.matches({byte_conv(c, byte_window(c), groups, channels, c.between(2, 70 / groups))}, 0));
  });
}

TEST_P(CpuBytes, DepthwiseConvolutionsAreExact) {
  for_seeds(20, [](Case& c) {
    EXPECT_TRUE(c.matches({byte_conv(c, byte_window(c), c.one_of<std::int64_t>({2, 16, 21, 135}), 1, 1)}, 0));
  });
}

// As in MobileNet, with nothing but a scale and an offset between the layers.
TEST_P(CpuBytes, InvertedBottlenecksAreExact) {
  for_seeds(12, [](Case& c) {
    const auto layer = [&](Value x, std::int64_t filters, std::int64_t size, std::int64_t groups,
                           double factor) {
      const Dims pads(2, size / 2);
      const Value weights =
          codes_from(c.weights({filters, x.dim(1).value() / groups, size, size}, 0.3), DType::i8);
      const Value sums =
          c.graph().emit(Conv({{size, size}, {1, 1}, {1, 1}, pads, pads}, groups), {x, weights});
      const Value offsets = unary(ScalarOp::round, c.weights({1, filters, 1, 1}, 8));
      return saturate(cast(sums, DType::f32) * factor + offsets, DType::u8);
    };
    const auto width = c.one_of<std::int64_t>({40, 96, 200});
    const Value image = c.input({1, c.between(3, 9), c.between(7, 18), c.one_of<std::int64_t>({16, 24, 64})});
    const Value x = move_axis(inputs_from(c, image, DType::u8), -1, 1);
    const Value wide = layer(layer(x, width, 1, 1, 0x1p-10), width, 3, width, 0x1p-9);
    EXPECT_TRUE(c.matches({wide, layer(wide, c.one_of<int>({24, 130, 290}), 1, 1, 0x1p-8)}, 0));
  });
}

TEST_P(CpuBytes, LongDepthwiseSumsAreExact) {
  Case c(1);
  const Value image = saturate(c.input({1, 2, 640}) * 2 + 250, DType::u8);
  const Value weights = saturate(c.weights({2, 1, 601}) * 2 + 122, DType::i8);
  EXPECT_TRUE(c.matches({c.graph().emit(Conv({{601}, {1}, {1}, {0}, {0}}, 2), {image, weights})}, 0));
}

TEST_P(CpuBytes, MaxPools) {
  for_seeds(12, [](Case& c) {
    const Window window = byte_window(c);
    const Value image = byte_image(c, window, c.one_of<std::int64_t>({1, 5, 24, 75}), byte_type(c));
    EXPECT_TRUE(c.matches({c.graph().emit(Pool(Pool::Kind::max, window), {image})}, 0));
  });
}

TEST_P(CpuBytes, SignedTensorsKeepTheirValuesForEveryReader) {
  Case c(1);
  Graph& graph = c.graph();
  const Value scale = scalar(graph, DType::f32, 1.0 / 64);
  const Value zero = scalar(graph, DType::f32, 5);
  const Value codes = quantize(c.input({1, 8, 6, 6}), scale, zero, DType::i8);
  const Window window{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
  const Value joined = concat({codes, graph.emit(Pool(Pool::Kind::max, window), {codes})}, 1);
  const Value sums = graph.emit(Conv(window, 1), {joined, codes_from(c.weights({5, 16, 3, 3}), DType::i8)});
  EXPECT_TRUE(c.matches({sums, joined, dequantize(joined, scale, zero), cast(codes, DType::i32) + 1}, 0));
}

TEST_P(CpuBytes, SaturatesWhatIsOutOfRange) {
  const std::vector<double> edges{NAN,  INFINITY, -INFINITY, 3e9,   -3e9,   7e4,  -7e4,
                                  0.25, 0.75,     1.25,      -0.75, 127.25, 63.75};
  std::vector<double> reals;
  while (reals.size() < 400) reals.insert(reals.end(), edges.begin(), edges.end());
  Case c(1);
  const Value x = c.input(Array::from_reals(DType::f32, {std::ssize(reals)}, reals));
  EXPECT_TRUE(
      c.matches({saturate(x * 2, DType::u8), saturate(x + x, DType::i8), saturate(x, DType::i16)}, 0));
}

// The inputs lie at and beside the ties, where a quotient's last bit decides the code.
TEST_P(CpuBytes, QuantisingDividesExactly) {
  for_seeds(10, [](Case& c) {
    const float scale = static_cast<float>(c.between(1, 1 << 24)) * 0x1p-27F;
    std::vector<double> reals{NAN, INFINITY, -INFINITY, 3e38, -3e38};
    for (int code = 0; code < 255; ++code) {
      const float tie = (static_cast<float>(code) + 0.5F) * scale;
      reals.insert(reals.end(), {std::nextafter(tie, 0.0F), tie, std::nextafter(tie, INFINITY)});
    }
    const Value x = c.input(Array::from_reals(DType::f32, {std::ssize(reals)}, reals));
    EXPECT_TRUE(c.matches({saturate(x / scale, DType::u8)}, 0));
  });
}

TEST_P(CpuBytes, PackedWeights) {
  for_seeds(24, [](Case& c) {
    const int bits = c.coin() ? 4 : 8;
    const double top = (1 << bits) - 1;
    const auto depth = c.one_of<std::int64_t>({1, 13, 32, 100, 301});
    const auto block = c.one_of<std::int64_t>({2, 16, 24, 128, depth});
    const Sizes by_block{c.between(1, 150), (depth + block - 1) / block};
    const Value codes = saturate(minimum((c.weights({by_block[0], depth}, 0.3) + 0.5) * top, top), DType::u8);
    const Value zeros =
        c.coin() ? c.weights(by_block) + top / 2 : full(c.graph(), to_dims(by_block), DType::f32, 8);
    const Value x = c.shuffled_input({c.maybe_symbol(c.one_of<std::int64_t>({0, 1, 2, 3, 4, 5, 40})), depth});
    const Value y = c.graph().emit(PackedMatMul(bits, block), {x, codes, c.weights(by_block, 0.01), zeros});
    EXPECT_TRUE(c.matches({c.coin() ? y : maximum(y + c.weights({by_block[0]}), 0)}));
  });
}

}  // namespace
}  // namespace ingot::testing
