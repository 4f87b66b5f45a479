#include "runtime/resources.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/error.h"
#include "runtime/budget.h"
#include "runtime/byte_size.h"

namespace ingot::runtime {
namespace {

std::size_t limit_from_environment(const Device& device) {
  const char* text = std::getenv("INGOT_MEMORY_LIMIT");
  if (text == nullptr) return 0;
  try {
    return parse_byte_size(text, device.total_memory());
  } catch (const Error& error) {
    fail(error.code(), "INGOT_MEMORY_LIMIT: {}", error.what());
  }
}

}  // namespace

Resources::Resources(Device& device, Resources* whole)
    : device(device),
      ledger(
          device, [this] { trim(); }, whole == nullptr ? nullptr : &whole->ledger),
      pool(device, ledger),
      whole_(whole == nullptr ? *this : *whole) {}

Resources& Resources::of(Device& device) {
  // Never destroyed: engines may outlive static destructors, and the driver may be gone by then.
  static auto& all = *new std::map<const Device*, Resources>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (const auto found = all.find(&device); found != all.end()) return found->second;
  const std::size_t limit = limit_from_environment(device);
  Resources& resources = all.try_emplace(&device, device).first->second;
  resources.ledger.set_limit(limit);
  return resources;
}

std::shared_ptr<Resources> Resources::make_part(std::size_t limit) {
  auto part = std::make_shared<Resources>(device, this);
  part->ledger.set_limit(limit);
  const std::scoped_lock lock(mutex_);
  std::erase_if(parts_, [](const auto& other) { return other.expired(); });
  parts_.push_back(part);
  return part;
}

void Resources::trim() {
  pool.trim();
  std::unique_lock lock(mutex_);
  const std::vector<std::weak_ptr<Resources>> parts = parts_;
  lock.unlock();
  for (const auto& weak : parts) {
    if (const auto part = weak.lock()) part->trim();
  }
}

std::size_t Resources::Bound::room() const { return limit - std::min(limit, held + kHeadroom); }

Resources::Bound Resources::tightest_bound() {
  const MemoryUsage usage = ledger.usage();
  const Bound own = {usage.limit, usage.weights + usage.code, this};
  if (&whole_ == this) return own;
  const Bound outer = whole_.tightest_bound();
  return outer.limit != 0 && outer.limit - outer.held < own.limit - own.held ? outer : own;
}

BorrowedStream::BorrowedStream(Resources& resources) : resources_(resources.whole_) {
  if (resources_.device.is_host()) return;
  const std::scoped_lock lock(resources_.mutex_);
  if (resources_.idle_streams_.empty()) {
    // With room for them all, giving one back cannot fail.
    resources_.idle_streams_.reserve(resources_.stream_count_ + 1);
    resources_.idle_streams_.push_back(resources_.device.create_stream());
    ++resources_.stream_count_;
  }
  stream_ = resources_.idle_streams_.back();
  resources_.idle_streams_.pop_back();
}

BorrowedStream::~BorrowedStream() {
  if (resources_.device.is_host()) return;
  const std::scoped_lock lock(resources_.mutex_);
  resources_.idle_streams_.push_back(stream_);
}

}  // namespace ingot::runtime
