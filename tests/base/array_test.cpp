#include "base/array.h"

#include <cmath>

#include "base/dtype.h"
#include "support/testing.h"

namespace ingot {
namespace {

TEST(NarrowFloats, EveryValueSurvivesARoundTrip) {
  for (const DType type : {DType::f16, DType::bf16, DType::f8e4m3fn, DType::f8e4m3fnuz, DType::f8e5m2,
                           DType::f8e5m2fnuz, DType::f4e2m1}) {
    for (std::uint32_t bits = 0; bits < 1U << bit_width(type); ++bits) {
      const float value = decode_float(type, bits);
      ASSERT_TRUE(std::isnan(value) || encode_float(type, value) == bits) << to_string(type) << " " << bits;
    }
  }
}

TEST(NarrowFloats, RoundToNearestEvenAndOverflowByTheirKind) {
  const auto rounded = [](DType type, float value) { return decode_float(type, encode_float(type, value)); };
  EXPECT_EQ(rounded(DType::f16, 2049), 2048);
  EXPECT_EQ(rounded(DType::f16, 2051), 2052);
  EXPECT_EQ(rounded(DType::f16, 65519), 65504);
  EXPECT_EQ(rounded(DType::f16, 65520), INFINITY);
  EXPECT_EQ(largest_finite(DType::f8e4m3fn), 448);
  EXPECT_TRUE(std::isnan(rounded(DType::f8e4m3fn, 500)));
  EXPECT_EQ(rounded(DType::f4e2m1, 500), 6);
}

TEST(Arrays, TheFastConversionToF16IsTheExactOne) {
  testing::Random random(1);
  for (const double deviation : {1e-7, 1e-4, 1.0, 1e5}) {
    const Array wide = testing::random_array(random, DType::f32, {5000}, deviation);
    const Array narrow = wide.converted(DType::f16);
    for (int i = 0; i < 5000; ++i)
      ASSERT_EQ(narrow.as<std::uint16_t>()[i], encode_float(DType::f16, wide.as<float>()[i]));
  }
}

TEST(Arrays, TheFastConversionFromF16IsTheExactOne) {
  for (std::uint32_t bits = 0; bits < 0x10000; ++bits) {
    Array half = Array::from_integers(DType::u16, {1}, Sizes{bits});
    half.dtype = DType::f16;
    const float found = half.converted(DType::f32).as<float>()[0];
    const float exact = decode_float(DType::f16, bits);
    ASSERT_TRUE(std::isnan(exact) ? std::isnan(found) : found == exact) << bits;
  }
}

TEST(Arrays, ViewsReadTheRightElements) {
  const Array x = Array::from_integers(DType::i32, {2, 3}, Sizes{0, 1, 2, 3, 4, 5});
  EXPECT_EQ(x.transposed(std::vector{1, 0}).reshaped({6}).integers(), (Sizes{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(x.sliced(1, 2, 2, -2).integers(), (Sizes{2, 0, 5, 3}));
  EXPECT_EQ(x.sliced(1, 1, 2).reshaped({2, 1, 2}).data, x.data + 4);
}

}  // namespace
}  // namespace ingot
