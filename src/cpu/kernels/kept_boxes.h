#pragma once

#include "base/candidate_box.h"

namespace ingot::cpu {

// The boxes that a suppression has kept, with an array for each field, so that many are compared at once.
class KeptBoxes {
 public:
  enum Field { low_0, low_1, high_0, high_1, area, group, kFields };

  // `space` has room for kFields * capacity floats.
  KeptBoxes(float* space, std::int64_t capacity) : space_(space), capacity_(capacity) {}

  std::int64_t count() const { return count_; }
  const float* field(Field which) const { return space_ + which * capacity_; }

  void add(const CandidateBox& box);
  // See CandidateBox::rivals.
  bool has_rival_of(const CandidateBox& box, float overlap) const;

 private:
  float* space_;
  std::int64_t capacity_;
  std::int64_t count_ = 0;
};

}  // namespace ingot::cpu
