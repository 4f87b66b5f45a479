#include "runtime/placement.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <optional>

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

Indices by_first_step(std::span<const Lifetime> buffers) {
  return sorted_by(buffers.size(), [&](auto i) { return buffers[i].first_step; });
}

// For each buffer, those alive with it; or nothing, if there are too many. A sweep, so that a long chain
// costs linear time.
std::optional<std::vector<Indices>> contemporaries(std::span<const Lifetime> buffers) {
  const std::size_t most_pairs = 500'000 + 64 * buffers.size();
  std::size_t pairs = 0;
  std::vector<Indices> result(buffers.size());
  Indices alive;
  for (const auto next : by_first_step(buffers)) {
    std::erase_if(alive, [&](auto i) { return buffers[i].last_step < buffers[next].first_step; });
    pairs += alive.size();
    if (pairs > most_pairs) return std::nullopt;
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

Placement place_in_turn(std::span<const Lifetime> buffers) {
  Placement placement{.offsets = std::vector<std::int64_t>(buffers.size())};
  std::multimap<std::int64_t, std::int64_t> free_offsets;  // By the room there.
  std::multimap<std::uint32_t, Extent> taken;              // By their last step.
  for (const auto next : by_first_step(buffers)) {
    for (; !taken.empty() && taken.begin()->first < buffers[next].first_step; taken.erase(taken.begin())) {
      const Extent& freed = taken.begin()->second;
      free_offsets.emplace(freed.end - freed.begin, freed.begin);
    }
    const std::int64_t bytes = round_up(buffers[next].bytes, plan::kAlignment);
    Extent room = {placement.bytes, placement.bytes + bytes};
    if (const auto found = free_offsets.lower_bound(bytes); found != free_offsets.end()) {
      room = {found->second, found->second + found->first};
      free_offsets.erase(found);
    }
    taken.emplace(buffers[next].last_step, room);
    placement.offsets[next] = room.begin;
    placement.bytes = std::max(placement.bytes, room.end);
  }
  return placement;
}

}  // namespace

Placement place(std::span<const Lifetime> buffers) {
  const auto size = [&](std::uint32_t i) { return round_up(buffers[i].bytes, plan::kAlignment); };
  const std::optional<std::vector<Indices>> others = contemporaries(buffers);
  if (!others) return place_in_turn(buffers);
  Placement placement{.offsets = std::vector<std::int64_t>(buffers.size(), -1)};
  std::vector<Extent> taken;
  for (const auto next : sorted_by(buffers.size(), [&](auto i) { return -size(i); })) {
    taken.clear();
    for (const auto other : (*others)[next]) {
      const std::int64_t offset = placement.offsets[other];
      if (offset >= 0) taken.push_back({offset, offset + size(other)});
    }
    placement.offsets[next] = tightest_gap(taken, size(next));
    placement.bytes = std::max(placement.bytes, placement.offsets[next] + size(next));
  }
  return placement;
}

}  // namespace ingot::runtime
