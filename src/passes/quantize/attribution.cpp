#include "passes/quantize/attribution.h"

#include <algorithm>

namespace ingot {
namespace {

struct TriedBundle {
  std::size_t first = 0;
  std::size_t end = 0;
  double variance = 0;

  std::size_t size() const { return end - first; }
  double gain_of_halving() const { return size() > 1 ? variance : -1; }
};

}  // namespace

std::vector<double> attribute_variance(std::size_t parts, std::size_t most_trials,
                                       const VarianceTrial& trial) {
  const std::size_t at_first = parts <= most_trials ? parts : (most_trials + 1) / 2;
  std::vector<TriedBundle> bundles;
  for (std::size_t i = 0; i < at_first; ++i) {
    const std::size_t first = i * parts / at_first;
    const std::size_t end = (i + 1) * parts / at_first;
    bundles.push_back({first, end, trial(first, end)});
  }

  for (std::size_t trials = at_first; bundles.size() < parts && trials < most_trials; ++trials) {
    TriedBundle& worst = *std::ranges::max_element(bundles, {}, &TriedBundle::gain_of_halving);
    const std::size_t middle = worst.first + worst.size() / 2;
    const TriedBundle half{worst.first, middle, trial(worst.first, middle)};
    // Errors are only about independent, so a small remainder says nothing of the other half.
    constexpr double kLeastKnownShare = 0.25;
    double rest = std::max(worst.variance - half.variance, 0.0);
    if (rest < kLeastKnownShare * worst.variance && trials + 1 < most_trials) {
      rest = trial(middle, worst.end);
      ++trials;
    }
    worst = {middle, worst.end, rest};
    bundles.push_back(half);
  }

  std::vector<double> variances(parts);
  for (const TriedBundle& bundle : bundles)
    std::fill_n(&variances[bundle.first], bundle.size(),
                bundle.variance / static_cast<double>(bundle.size()));
  return variances;
}

}  // namespace ingot
