#include "support/testing.h"

#include <cmath>
#include <limits>

#include "base/compare.h"
#include "base/dtype.h"
#include "base/math.h"

namespace ingot::testing {

std::int64_t random_integer(Random& random, std::int64_t low, std::int64_t high) {
  return std::uniform_int_distribution<std::int64_t>(low, high)(random);
}

Array random_array(Random& random, DType dtype, Sizes shape, double deviation) {
  std::normal_distribution<double> normal(0, deviation);
  const std::int64_t low = is_float(dtype) ? 0 : std::max<std::int64_t>(lowest_integer(dtype), -9);
  const std::int64_t high =
      is_float(dtype) || bit_width(dtype) > 8 ? 9 : std::min<std::int64_t>(highest_integer(dtype), 9);
  const bool real = is_float(dtype);
  std::vector<double> values(product(shape));
  for (double& value : values)
    value = real ? normal(random) : static_cast<double>(random_integer(random, low, high));
  return Array::from_reals(dtype, std::move(shape), values);
}

double relative_error(const Array& actual, const Array& expected) {
  return relative_difference(actual, expected);
}

::testing::AssertionResult are_close(const Arrays& actual, const Arrays& expected, double tolerance) {
  if (actual.size() != expected.size())
    return ::testing::AssertionFailure() << "the numbers of outputs differ";
  for (size_t i = 0; i < actual.size(); ++i) {
    const Array& got = actual[i];
    const Array& wanted = expected[i];
    if (got.dtype != wanted.dtype || got.shape != wanted.shape) {
      return ::testing::AssertionFailure()
             << fmt::format("output {} is {}{}, not {}{}", i, got.dtype, bracketed(got.shape), wanted.dtype,
                            bracketed(wanted.shape));
    }
    const double error = relative_error(got, wanted);
    if (is_float(got.dtype) ? error <= tolerance : got.integers() == wanted.integers()) continue;
    return ::testing::AssertionFailure() << fmt::format("output {}, {}{}, has a relative error of {}", i,
                                                        got.dtype, bracketed(got.shape), error);
  }
  return ::testing::AssertionSuccess();
}

}  // namespace ingot::testing
