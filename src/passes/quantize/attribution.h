// Finds how much of a model's error each of its parts causes, with a limited number of trials.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace ingot {

// The variance of the error that the parts from `first` to before `end` cause together.
using VarianceTrial = std::function<double(std::size_t first, std::size_t end)>;

// Each part's variance. With fewer trials than parts, neighbours are tried together, and the worst of those
// bundles are halved, since a few parts usually cause most of the error. Parts that stay together share
// alike.
std::vector<double> attribute_variance(std::size_t parts, std::size_t most_trials,
                                       const VarianceTrial& trial);

}  // namespace ingot
