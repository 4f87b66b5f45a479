// Bounds the time and memory that go into computing one model's constants.
#pragma once

#include <atomic>

#include "ir/graph.h"

namespace ingot {

// Each check comes before the work, and fails with Code::unsupported. Safe from any thread, once it is set
// up.
class FoldingBudget {
 public:
  // The size of the model's files, with which the limits grow.
  void set_stored_bytes(std::int64_t bytes) { stored_bytes_ = bytes; }

  // For constant nodes that are about to be evaluated. The last one's result may be made dense.
  void spend(std::span<const Node* const> nodes);
  // Whether all of these can still be computed, and kept.
  void foresee(const Values& weights) const;

 private:
  double steps_for(std::span<const Node* const> nodes) const;
  void check_steps(double steps, const Node& node) const;

  std::int64_t stored_bytes_ = 0;
  std::atomic<double> steps_spent_ = 0;
};

}  // namespace ingot
