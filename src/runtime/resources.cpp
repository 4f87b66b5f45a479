#include "runtime/resources.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/error.h"
#include "base/mutex.h"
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
  static auto& latest = *new std::map<std::string, Resources*>;  // By the device's name.
  static BriefMutex mutex;
  const std::scoped_lock lock(mutex);
  if (const auto found = all.find(&device); found != all.end()) return found->second;
  Resources*& last = latest[device.name()];
  const std::size_t limit = last != nullptr ? last->ledger.usage().limit : limit_from_environment(device);
  Resources& resources = all.try_emplace(&device, device).first->second;
  resources.ledger.set_limit(limit);
  last = &resources;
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

std::vector<std::shared_ptr<Resources>> Resources::live_parts() {
  std::vector<std::shared_ptr<Resources>> live;
  const std::scoped_lock lock(mutex_);
  live.reserve(parts_.size());
  for (const auto& weak : parts_) {
    if (auto part = weak.lock()) live.push_back(std::move(part));
  }
  return live;
}

void Resources::trim() {
  pool.trim();
  for (const auto& part : live_parts()) part->trim();
}

void Resources::share_between_streams(const void* tensor) {
  pool.share_between_streams(tensor);
  for (const auto& part : live_parts()) part->share_between_streams(tensor);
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
