// Models for the tests of threads and of failures. They are small, but between them they use every kind of
// memory that a run has.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "ingot/ingot.h"

namespace ingot::testing {

using Floats = std::vector<float>;

constexpr std::int64_t kWidth = 32;

// Each takes x [rows, kWidth], and gives y.

// Several steps with an arena between them. Its weights are "w0" to "w3", each `weights(seed)`.
Bytes layers(int seed = 0);
// A loop that stacks its results, and then a size that depends on the data.
Bytes loop_and_selection();
// A loop that ends only if the sum of x is not positive.
Bytes endless_loop();
// Its rank depends on the number of rows, so each run chooses a variant.
Bytes squeeze();

Tensor weights(int seed);
Tensor rows(std::int64_t count);
Floats run(Context& context, const Tensor& x);
Floats run(const Engine& engine, const Tensor& x);

// The parameter is the device.
class DeviceTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  static Options options(const std::string& memory_limit = {});
};

#define INGOT_DEVICE_SUITE(Suite)                                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values("cpu", "cuda"), \
                           [](const auto& test) { return test.param; })

}  // namespace ingot::testing
