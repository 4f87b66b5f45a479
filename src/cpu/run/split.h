// Cutting work into tasks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/math.h"

namespace ingot::cpu {

struct Range {
  std::int64_t first;
  std::int64_t size;

  std::int64_t end() const { return first + size; }
};

// A length cut into nearly equal parts, at multiples of `unit`.
class Split {
 public:
  Split(std::int64_t length, std::int64_t parts, std::int64_t unit = 1)
      : length_(length),
        unit_(unit),
        parts_(std::max<std::int64_t>(1, std::min(parts, ceil_div(length, unit)))),
        units_per_part_(ceil_div(length, unit) / parts_),
        longer_parts_(ceil_div(length, unit) % parts_) {}

  // Into the fewest parts of at most `longest`, rounded up to a multiple of `unit`.
  static Split at_most(std::int64_t length, std::int64_t longest, std::int64_t unit = 1) {
    return {length, ceil_div(length, round_up(longest, unit)), unit};
  }

  // The same, but into more parts if that lets `threads` finish together, while they stay `shortest` long.
  // Each part makes `tasks_per_part` tasks.
  static Split balanced(std::int64_t length, std::int64_t shortest, std::int64_t longest, std::int64_t unit,
                        std::int64_t tasks_per_part, int threads) {
    const auto idle_share = [&](std::int64_t parts) {
      const std::int64_t tasks = parts * tasks_per_part;
      return 1 - static_cast<double>(tasks) / static_cast<double>(round_up(tasks, threads));
    };
    constexpr double kTolerable = 0.04;
    std::int64_t best = at_most(length, longest, unit).parts();
    for (std::int64_t parts = best + 1; idle_share(best) > kTolerable && parts * shortest <= length;
         ++parts) {
      if (idle_share(parts) < idle_share(best)) best = parts;
    }
    return {length, best, unit};
  }

  std::int64_t parts() const { return parts_; }
  std::int64_t longest() const { return (*this)[0].size; }

  Range operator[](std::int64_t part) const {
    const std::int64_t first = start_of(part);
    return {first, std::min(length_, start_of(part + 1)) - first};
  }

 private:
  std::int64_t start_of(std::int64_t part) const {
    return (part * units_per_part_ + std::min(part, longer_parts_)) * unit_;
  }

  std::int64_t length_;
  std::int64_t unit_;
  std::int64_t parts_;
  std::int64_t units_per_part_;
  std::int64_t longer_parts_;
};

}  // namespace ingot::cpu
