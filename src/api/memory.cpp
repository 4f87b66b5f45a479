#include "ingot/memory.h"

#include <cstring>

#include "api/devices.h"
#include "base/error.h"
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

void copy_tensor(const TensorView& from, const TensorView& to, const std::string& device, Stream stream) {
  const std::size_t bytes = from.bytes();
  if (to.bytes() != bytes) fail(Code::bad_shape, "cannot copy {} bytes to a tensor of {}", bytes, to.bytes());
  if (bytes == 0) return;
  if (from.data == nullptr || to.data == nullptr) fail(Code::bad_argument, "cannot copy at a null address");
  Device& place = resources_of(device).device;
  const auto* source = from.as<const std::byte>();
  if (from.location == Location::host && to.location == Location::host) {
    std::memcpy(to.data, source, bytes);
  } else if (from.location == Location::host) {
    place.upload(to.as<std::byte>(), source, bytes, stream);
  } else if (to.location == Location::host) {
    place.download(to.as<std::byte>(), source, bytes, stream);
  } else {
    place.copy(to.as<std::byte>(), source, bytes, stream);
  }
}

void set_allocator(std::shared_ptr<Allocator> allocator, const std::string& device) {
  resources_of(device).ledger.set_allocator(std::move(allocator));
}

}  // namespace ingot
