#include "runtime/shared_weights.h"

#include <map>
#include <mutex>

#include "base/mutex.h"

namespace ingot::runtime {
namespace {

struct Offers {
  BriefMutex mutex;
  std::map<WeightKey, std::weak_ptr<std::byte>> weights;
  std::size_t live_at_last_sweep = 0;
};

// Never destroyed, since engines may outlive static objects.
Offers& offers() {
  static auto* const instance = new Offers;
  return *instance;
}

}  // namespace

void offer_weight(const WeightKey& key, const std::shared_ptr<std::byte>& weight) {
  Offers& all = offers();
  const std::lock_guard lock(all.mutex);
  if (all.weights.size() > 2 * all.live_at_last_sweep) {
    std::erase_if(all.weights, [](const auto& entry) { return entry.second.expired(); });
    all.live_at_last_sweep = all.weights.size();
  }
  all.weights[key] = weight;
}

std::shared_ptr<std::byte> borrow_weight(const WeightKey& key) {
  Offers& all = offers();
  const std::lock_guard lock(all.mutex);
  const auto found = all.weights.find(key);
  return found == all.weights.end() ? nullptr : found->second.lock();
}

}  // namespace ingot::runtime
