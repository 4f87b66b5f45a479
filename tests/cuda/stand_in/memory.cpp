// The driver's functions for memory.
#include <sys/mman.h>

#include <cstring>

#include "machine.h"

using namespace stand_in;

namespace {

constexpr std::size_t kGranule = 512;

std::size_t total_bytes(const Machine& m) { return static_cast<std::size_t>(m.setting("mebibytes")) << 20; }

std::size_t free_bytes(const Machine& m) {
  std::size_t bytes = total_bytes(m);
  for (const auto& [address, allocation] : m.allocations) bytes -= allocation.bytes.size();
  return bytes;
}

// The lowest that is free, so that an address soon comes back for other memory, as it does on a GPU.
Address first_fit(const Machine& m, std::size_t bytes) {
  Address next = Machine::kFirstAddress;
  for (const auto& [address, allocation] : m.allocations) {
    if (next + bytes < address) break;
    next = address + (allocation.bytes.size() / kGranule + 1) * kGranule;
  }
  return next;
}

}  // namespace

PinnedMemory::PinnedMemory(std::size_t bytes)
    : memory(static_cast<std::byte*>(
                 mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
             bytes) {}

PinnedMemory::~PinnedMemory() { mprotect(memory.data(), memory.size(), PROT_NONE); }

STAND_IN_API int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return call(__func__, [&](Machine& m) {
    m.current();
    *free = free_bytes(m);
    *total = total_bytes(m);
  });
}

STAND_IN_API int cuMemAlloc_v2(Address* address, std::size_t bytes) {
  return call(__func__, [&](Machine& m) {
    const std::uint64_t context = m.current().id;
    m.check_no_capture();
    if (bytes == 0) m.refuse(invalid_value, "no bytes");
    if (bytes > free_bytes(m)) throw out_of_memory;
    *address = first_fit(m, bytes);
    const auto fresh = static_cast<std::byte>(m.setting("fresh_bytes"));
    m.allocations[*address] = {context, m.next_id++, std::vector(bytes, fresh)};
  });
}

STAND_IN_API int cuMemFree_v2(Address address) {
  return call(__func__, [&](Machine& m) {
    m.check_no_capture();
    m.memory(address, 0);
    if (m.allocations.erase(address) == 0) m.refuse(invalid_value, "the middle of an allocation");
    m.finish_all_work();
  });
}

STAND_IN_API int cuMemHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return call(__func__, [&](Machine& m) {
    m.check_no_capture();
    auto pinned = std::make_unique<PinnedMemory>(bytes);
    *memory = pinned->memory.data();
    m.add(std::move(pinned));
  });
}

STAND_IN_API int cuPointerGetAttributes(unsigned count, const int* attributes, void** answers,
                                        Address address) {
  constexpr int kMemoryType = 2;
  constexpr int kBufferId = 7;
  constexpr unsigned kOnDevice = 2;
  return call(__func__, [&](Machine& m) {
    const auto found = m.allocation_round(address);
    const bool is_known = found != m.allocations.end();
    for (unsigned i = 0; i < count; ++i) {
      if (attributes[i] == kMemoryType) {
        *static_cast<unsigned*>(answers[i]) = is_known ? kOnDevice : 0;
      } else if (attributes[i] == kBufferId) {
        *static_cast<std::uint64_t*>(answers[i]) = is_known ? found->second.id : 0;
      } else {
        m.refuse(invalid_value, "an attribute that the stand-in lacks");
      }
    }
  });
}

STAND_IN_API int cuMemcpyHtoDAsync_v2(Address to, const void* from, std::size_t bytes, Handle stream) {
  return call(__func__, [&](Machine& m) {
    m.stream(stream);
    std::memcpy(m.memory(to, bytes), from, bytes);
  });
}

STAND_IN_API int cuMemcpyDtoHAsync_v2(void* to, Address from, std::size_t bytes, Handle stream) {
  return call(__func__, [&](Machine& m) {
    m.stream(stream);
    std::memcpy(to, m.memory(from, bytes), bytes);
  });
}

STAND_IN_API int cuMemcpyDtoDAsync_v2(Address to, Address from, std::size_t bytes, Handle stream) {
  return call(__func__, [&](Machine& m) {
    m.stream(stream);
    std::memmove(m.memory(to, bytes), m.memory(from, bytes), bytes);
  });
}

STAND_IN_API int cuMemsetD8Async(Address to, unsigned char value, std::size_t bytes, Handle stream) {
  return call(__func__, [&](Machine& m) {
    m.stream(stream);
    std::memset(m.memory(to, bytes), value, bytes);
  });
}

STAND_IN_API int cuMemsetD2D8Async(Address to, std::size_t pitch, unsigned char value, std::size_t bytes,
                                   std::size_t rows, Handle stream) {
  return call(__func__, [&](Machine& m) {
    m.stream(stream);
    for (std::size_t row = 0; row < rows; ++row) std::memset(m.memory(to + row * pitch, bytes), value, bytes);
  });
}

struct RowsOnDevice {
  std::size_t x, y;
  int memory_type;
  const void* host;
  Address device;
  void* array;
  std::size_t pitch;
};

struct CopyOfRows {
  RowsOnDevice from, to;
  std::size_t bytes, rows;
};

STAND_IN_API int cuMemcpy2DAsync_v2(const CopyOfRows* copy, Handle stream) {
  return call(__func__, [&](Machine& m) {
    m.stream(stream);
    for (std::size_t row = 0; row < copy->rows; ++row) {
      std::memmove(m.memory(copy->to.device + row * copy->to.pitch, copy->bytes),
                   m.memory(copy->from.device + row * copy->from.pitch, copy->bytes), copy->bytes);
    }
  });
}
