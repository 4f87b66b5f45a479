// The user's feeds, cut and joined into what the model takes.
#pragma once

#include <deque>

#include "builder/calibration/trial.h"

namespace ingot::builder {

// Fails unless the feed has these inputs and no others: each as a batch, as one row, or as a stack of
// batches.
void check_feed(const Feed& feed, const std::vector<TensorInfo>& inputs);

class Batches {
 public:
  Batches(const Graph& graph, const Calibration& calibration);

  // A last, partial batch of a fixed size is filled with its own rows again.
  std::optional<Batch> next();
  // How many of the user's inputs the last one held.
  std::int64_t inputs_in_last() const { return inputs_in_last_; }

 private:
  void add_feed(const Feed& feed);
  void add_rows(const Batch& tensors);
  Batch take_rows();

  const Calibration& calibration_;
  std::vector<TensorInfo> inputs_;
  // The size of every input's first axis, if that is fixed. It is 1 where rows are proved independent, which
  // takes the least memory, and 0 where feeds run as they come.
  std::int64_t rows_ = 0;
  std::deque<Batch> pending_;  // Single rows, unless feeds run as they come.
  std::int64_t inputs_in_last_ = 0;
  bool has_ended_ = false;
};

}  // namespace ingot::builder
