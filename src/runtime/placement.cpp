#include "runtime/placement.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/math.h"
#include "plan/plan.h"

namespace ingot::runtime {
namespace {

using Indices = std::vector<std::uint32_t>;

struct Extent {
  std::int64_t begin;
  std::int64_t end;
};

template <class Key>
Indices sorted_by(std::size_t count, const Key& key) {
  Indices order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return key(a) < key(b); });
  return order;
}

// For each buffer, those alive with it. A sweep, so that a long chain costs linear time.
std::vector<Indices> contemporaries(std::span<const Lifetime> buffers) {
  std::vector<Indices> result(buffers.size());
  Indices alive;
  for (const auto next : sorted_by(buffers.size(), [&](auto i) { return buffers[i].first_step; })) {
    std::erase_if(alive, [&](auto i) { return buffers[i].last_step < buffers[next].first_step; });
    for (const auto other : alive) result[other].push_back(next);
    result[next] = alive;
    alive.push_back(next);
  }
  return result;
}

std::int64_t tightest_gap(std::vector<Extent>& taken, std::int64_t bytes) {
  std::sort(taken.begin(), taken.end(), [](Extent a, Extent b) { return a.begin < b.begin; });
  std::int64_t free_from = 0;
  std::int64_t best = -1;
  std::int64_t best_size = std::numeric_limits<std::int64_t>::max();
  for (const Extent& extent : taken) {
    const std::int64_t gap = extent.begin - free_from;
    if (gap >= bytes && gap < best_size) {
      best = free_from;
      best_size = gap;
    }
    free_from = std::max(free_from, extent.end);
  }
  return best >= 0 ? best : free_from;
}

}  // namespace

Placement place(std::span<const Lifetime> buffers) {
  const auto size = [&](std::uint32_t i) { return round_up(buffers[i].bytes, plan::kAlignment); };
  const std::vector<Indices> others = contemporaries(buffers);
  Placement placement{.offsets = std::vector<std::int64_t>(buffers.size(), -1)};
  std::vector<Extent> taken;
  for (const auto next : sorted_by(buffers.size(), [&](auto i) { return -size(i); })) {
    taken.clear();
    for (const auto other : others[next]) {
      const std::int64_t offset = placement.offsets[other];
      if (offset >= 0) taken.push_back({offset, offset + size(other)});
    }
    placement.offsets[next] = tightest_gap(taken, size(next));
    placement.bytes = std::max(placement.bytes, placement.offsets[next] + size(next));
  }
  return placement;
}

}  // namespace ingot::runtime
