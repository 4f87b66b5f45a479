#include "cuda/run/dependencies.h"

#include <algorithm>

namespace ingot::cuda {
namespace {

bool conflicts(const Access& a, const Access& b) {
  if (a.begin >= b.end || b.begin >= a.end || (!a.writes && !b.writes)) return false;
  return a.buffer != b.buffer || a.reads || b.reads;
}

bool conflicts(const std::vector<Access>& first, const std::vector<Access>& second) {
  return std::any_of(first.begin(), first.end(), [&](const Access& a) {
    return std::any_of(second.begin(), second.end(), [&](const Access& b) { return conflicts(a, b); });
  });
}

}  // namespace

bool is_repeatable(std::span<const Access> kernel) {
  return std::ranges::none_of(kernel, [&](const Access& written) {
    return written.writes && std::ranges::any_of(kernel, [&](const Access& read) {
             return read.reads && read.begin < written.end && written.begin < read.end;
           });
  });
}

std::vector<Dependencies> find_dependencies(std::span<const std::vector<Access>> kernels) {
  std::vector<Dependencies> all(kernels.size());
  for (int kernel = 0; kernel < std::ssize(kernels); ++kernel) {
    Dependencies& mine = all[kernel];
    // Following every kernel of the second window covers all before it: each follows its own second window.
    for (int distance = 1; distance <= std::min(kernel, 2 * kReorderWindow); ++distance) {
      const int earlier = kernel - distance;
      const std::uint64_t bit = std::uint64_t{1} << (distance - 1);
      if ((mine.ancestors & bit) != 0) continue;
      if (distance < kReorderWindow && !conflicts(kernels[earlier], kernels[kernel])) continue;
      mine.direct.push_back(earlier);
      mine.ancestors |= bit | (distance < 64 ? all[earlier].ancestors << distance : 0);
    }
  }
  return all;
}

}  // namespace ingot::cuda
