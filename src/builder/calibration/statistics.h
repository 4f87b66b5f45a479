// Runs the float model with its tensors reduced where they are computed, so that none is kept or copied.
#pragma once

#include "builder/calibration/distribution.h"
#include "builder/calibration/trial.h"

namespace ingot::builder {

class Statistics {
 public:
  // The fewer bits the weights get, the more of their inputs' covariance is worth knowing.
  Statistics(const Trials& trials, bool packs_weights);

  void add(const Batch& batch);
  // Null for a site that has no name, or was always empty.
  const Distribution* find(const std::string& site) const;

 private:
  std::int64_t sketch_width_;
  std::map<std::string, Distribution> sites_;
  std::optional<Context> context_;  // Unless there is no site.
};

}  // namespace ingot::builder
