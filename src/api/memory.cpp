#include "ingot/memory.h"

#include "api/devices.h"
#include "runtime/byte_size.h"
#include "runtime/resources.h"

namespace ingot {
namespace {

runtime::Resources& resources_of(const std::string& device) {
  return runtime::Resources::of(*api::first_present(api::resolve_targets({.device = device})).device);
}

}  // namespace

MemoryUsage memory_usage(const std::string& device) { return resources_of(device).ledger.usage(); }

void set_memory_limit(const std::string& limit, const std::string& device) {
  runtime::Resources& resources = resources_of(device);
  resources.ledger.set_limit(runtime::parse_byte_size(limit, resources.device.total_memory()));
}

void trim_memory(const std::string& device) {
  resources_of(device).trim();
  api::host_outputs().trim();
}

void set_allocator(std::shared_ptr<Allocator> allocator, const std::string& device) {
  resources_of(device).ledger.set_allocator(std::move(allocator));
}

}  // namespace ingot
