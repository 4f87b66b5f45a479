#include <algorithm>
#include <bit>

#include "cpu/kernels/kept_boxes.h"
#include "cpu/run/float_mode.h"
#include "cpu/run/kernels.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// Sorts as the score does, from the best down, and equal scores by their positions, which are its low half.
std::uint64_t visiting_key(float score, int64_t position) {
  constexpr std::uint32_t kSign = 1U << 31;
  const auto bits = std::bit_cast<std::uint32_t>(score == 0 ? 0.0F : score);
  const std::uint64_t rank = (bits & kSign) != 0 ? bits : ~(bits | kSign);
  return rank << 32 | static_cast<std::uint64_t>(position);
}

class ImageSuppression {
 public:
  ImageSuppression(const Call& call, int64_t image)
      : config_(call.config<SuppressConfig>()),
        classes_(call[config_.classes]),
        length_(call[config_.boxes] * classes_),
        most_(call[config_.most]),
        background_(call[config_.background]),
        shares_boxes_(call[config_.box_classes] == 1),
        least_score_(call.pointer(config_.thresholds)[0]),
        overlap_(call.pointer(config_.thresholds)[1]),
        scores_(call.pointer(config_.scores) + image * length_),
        corners_(call.pointer(config_.corners) + image / call[config_.images_per_boxes] *
                                                     call[config_.boxes] * call[config_.box_classes] * 4),
        keys_(call.pointer<std::uint64_t>(config_.keys) + image * length_),
        kept_(call.pointer(config_.kept) + image * most_ * KeptBoxes::kFields, most_),
        output_(call.pointer<int64_t>(config_.output) + image * most_) {}

  void run() {
    const int64_t count = collect_candidates();
    // The best few usually fill the output, so the rest are sorted only when they are needed.
    for (int64_t next = 0; next < count && kept_.count() < most_;) {
      const int64_t end = std::min(count, 2 * most_ + 8 * next);
      std::nth_element(keys_ + next, keys_ + end, keys_ + count);
      std::sort(keys_ + next, keys_ + end);
      for (; next < end && kept_.count() < most_; ++next) visit(static_cast<std::uint32_t>(keys_[next]));
    }
    std::fill(output_ + kept_.count(), output_ + most_, -1);
  }

 private:
  int64_t collect_candidates() {
    constexpr int kRun = 32;
    const float least = least_score_;
    // Few scores pass, and the compiler makes vector code of this test.
    const auto none_passes = [least](const float* run) {
      int passing = 0;
      for (int i = 0; i < kRun; ++i) passing += run[i] >= least ? 1 : 0;
      return passing == 0;
    };
    int64_t count = 0;
    for (int64_t first = 0; first < length_; first += kRun) {
      if (first + kRun <= length_ && none_passes(scores_ + first)) continue;
      for (int64_t i = first; i < std::min(first + kRun, length_); ++i) {
        if (scores_[i] >= least && (background_ < 0 || i % classes_ != background_))
          keys_[count++] = visiting_key(scores_[i], i);
      }
    }
    return count;
  }

  void visit(int64_t position) {
    const CandidateBox box(corners_ + 4 * (shares_boxes_ ? position / classes_ : position),
                           config_.across_classes != 0 ? 0 : position % classes_);
    if (kept_.has_rival_of(box, overlap_)) return;
    output_[kept_.count()] = position;
    kept_.add(box);
  }

  // A threshold that excludes zero is a subnormal number.
  const KernelFloatMode mode_{Subnormals::kept};
  const SuppressConfig& config_;
  int64_t classes_;
  int64_t length_;
  int64_t most_;
  int64_t background_;
  bool shares_boxes_;
  float least_score_;
  float overlap_;
  const float* scores_;
  const float* corners_;
  std::uint64_t* keys_;
  KeptBoxes kept_;
  int64_t* output_;
};

}  // namespace

void run_suppress(const Call& call) {
  const auto& suppress = call.config<SuppressConfig>();
  const int64_t images = call[suppress.images];
  call.team().for_each(images, images * call[suppress.boxes] * call[suppress.classes],
                       [&](int64_t image) { ImageSuppression(call, image).run(); });
}

}  // namespace ingot::cpu
