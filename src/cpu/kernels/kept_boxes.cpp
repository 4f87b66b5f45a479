#include "cpu/kernels/kept_boxes.h"

#include <bit>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/kept_boxes.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

bool find_rival(const KeptBoxes& kept, const CandidateBox& box, float overlap) {
  using enum KeptBoxes::Field;
  const Vector own_area = splat(box.area());
  const IntegerVector own_group = hn::Set(Integers(), static_cast<std::int32_t>(box.group));
  for (int64_t first = 0; first < kept.count(); first += kLanes) {
    // The lanes past the end are empty boxes, which rival none.
    const auto field = [&](KeptBoxes::Field which)
                           HWY_ATTR { return load_up_to(kept.field(which) + first, kept.count() - first); };
    const auto shared = [&](KeptBoxes::Field low, KeptBoxes::Field high, int axis) HWY_ATTR {
      return hn::Max(hn::Min(field(high), splat(box.high[axis])) - hn::Max(field(low), splat(box.low[axis])),
                     zeros());
    };
    const Vector intersection = shared(low_0, high_0, 0) * shared(low_1, high_1, 1);
    const auto meets =
        hn::And(intersection > zeros(), hn::RebindMask(Floats(), as_integers(field(group)) == own_group));
    const auto overlaps = intersection / (field(area) + own_area - intersection) >= splat(overlap);
    if (!hn::AllFalse(Floats(), hn::And(meets, overlaps))) return true;
  }
  return false;
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void KeptBoxes::add(const CandidateBox& box) {
  const float fields[kFields] = {box.low[0],  box.low[1],
                                 box.high[0], box.high[1],
                                 box.area(),  std::bit_cast<float>(static_cast<std::int32_t>(box.group))};
  for (int i = 0; i < kFields; ++i) space_[i * capacity_ + count_] = fields[i];
  ++count_;
}

bool KeptBoxes::has_rival_of(const CandidateBox& box, float overlap) const {
  return INGOT_DISPATCH(find_rival)(*this, box, overlap);
}

}  // namespace ingot::cpu
#endif
