#include "runtime/resources.h"

#include <cstdlib>
#include <map>

#include "base/error.h"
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

Resources::Resources(Device& device)
    : device(device), ledger(device, [this] { pool.trim(); }), pool(device, ledger) {}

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

BorrowedStream::BorrowedStream(Resources& resources) : resources_(resources) {
  if (resources.device.is_host()) return;
  const std::scoped_lock lock(resources.mutex_);
  if (resources.idle_streams_.empty()) resources.idle_streams_.push_back(resources.device.create_stream());
  stream_ = resources.idle_streams_.back();
  resources.idle_streams_.pop_back();
}

BorrowedStream::~BorrowedStream() {
  if (resources_.device.is_host()) return;
  const std::scoped_lock lock(resources_.mutex_);
  resources_.idle_streams_.push_back(stream_);
}

}  // namespace ingot::runtime
