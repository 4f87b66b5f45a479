#include "passes/quantize/attribution.h"

#include <gtest/gtest.h>

#include <numeric>

namespace ingot {
namespace {

std::vector<double> attributed(const std::vector<double>& truth, std::size_t most_trials) {
  std::size_t trials = 0;
  std::vector<double> found =
      attribute_variance(truth.size(), most_trials, [&](std::size_t first, std::size_t end) {
        ++trials;
        return std::min(std::reduce(truth.data() + first, truth.data() + end), 1e6);  // As a NaN is capped.
      });
  EXPECT_LE(trials, std::min(truth.size(), most_trials));
  return found;
}

TEST(Attribution, IsExactWithATrialForEachPart) {
  const std::vector<double> truth{3, 0, 1e6, 0.5};
  EXPECT_EQ(attributed(truth, 4), truth);
  EXPECT_TRUE(attributed({}, 4).empty());
}

TEST(Attribution, FindsAFewCulpritsAmongMany) {
  std::vector<double> truth(200, 1);
  truth[0] = truth[77] = truth[199] = 300;
  const std::vector<double> found = attributed(truth, 40);
  for (std::size_t i = 0; i < truth.size(); ++i) EXPECT_EQ(found[i] > 100, truth[i] > 100) << i;
}

TEST(Attribution, AVastErrorDoesNotFallOnItsNeighbours) {
  std::vector<double> truth(128, 1);
  truth[40] = 1e6;
  const std::vector<double> found = attributed(truth, 32);
  for (std::size_t i = 0; i < truth.size(); ++i) EXPECT_NEAR(found[i], truth[i], 1) << i;
}

}  // namespace
}  // namespace ingot
