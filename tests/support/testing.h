// What the C++ tests share: seeded data, comparisons, and a graph run on a real device.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "ir/build.h"
#include "ir/evaluate.h"
#include "lower/compile.h"
#include "runtime/device.h"

namespace ingot::testing {

using Random = std::mt19937_64;

std::int64_t random_integer(Random& random, std::int64_t low, std::int64_t high);  // Inclusive.
// Normal with that deviation for floats; small values for integers and bools.
Array random_array(Random& random, DType dtype, Sizes shape, double deviation = 1);

// |actual - expected| / |expected|. Infinite if a NaN or an infinity is not matched exactly.
double relative_error(const Array& actual, const Array& expected);
// Types and shapes must be equal, and integers exact.
::testing::AssertionResult are_close(const Arrays& actual, const Arrays& expected, double tolerance);

// Compiles `graph` once, runs each feed through the runtime with outputs and arena poisoned first, and
// compares with what the reference evaluator gave before any pass ran.
::testing::AssertionResult matches_reference(Graph& graph, Backend& backend, Device& device,
                                             const std::vector<Arrays>& feeds, double tolerance,
                                             const CompileOptions& options = {});

}  // namespace ingot::testing
