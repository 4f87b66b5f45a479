// Decides the fusions that can lose: by timing them against their parts, where the back end can.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "lower/backend.h"
#include "passes/fuse/optional_fusions.h"

namespace ingot {

class FusionTrials {
 public:
  explicit FusionTrials(Backend& backend) : backend_(backend) {}

  // For the passes. They refer to this object.
  FusionRules rules();

  // Makes those of a pass's fusions that gain. `run_pass` rewrites the graph and those within it, and `lower`
  // makes a plan of it as it stands.
  void run(Graph& graph, const std::function<void()>& run_pass, const std::function<plan::Plan()>& lower);

  // The kinds that were made.
  std::vector<std::string> accepted() const;

 private:
  struct Trial {
    bool is_likely_gain = false;
    std::set<std::string> origins;
    double gain = 0;  // In seconds.
  };

  bool accepts(const FusionOffer& offer);
  void add_savings(const StepTime& step);
  // Closes the open trials, and returns the kinds that gain.
  std::vector<std::string> judge_by_steps(const plan::Plan& parts, const plan::Plan& fused);

  Backend& backend_;
  std::map<std::string, bool> verdicts_;  // By kind.
  std::map<std::string, Trial> open_;
};

}  // namespace ingot
