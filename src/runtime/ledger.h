// The accounting allocator: all that Ingot holds on a device passes through it.
#pragma once

#include <functional>
#include <memory>

#include "base/mutex.h"
#include "ingot/memory.h"
#include "runtime/device.h"

namespace ingot::runtime {

// The fields of MemoryUsage.
enum class Use : std::uint8_t { weights, code, arenas, staging, tensors };

class Ledger;

// Memory on the books, given back on destruction.
class Allocation {
 public:
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  std::byte* data() const { return data_; }
  std::size_t bytes() const { return bytes_; }
  Use use() const { return use_; }

 private:
  friend class Ledger;
  Allocation(Ledger& ledger, std::size_t bytes, Use use) : ledger_(ledger), bytes_(bytes), use_(use) {}

  Ledger& ledger_;
  std::size_t bytes_;
  Use use_;
  std::byte* data_ = nullptr;
  std::shared_ptr<Allocator> allocator_;
  std::unique_ptr<Allocation> in_whole_;  // If set, it owns the memory.
};

class Ledger {
 public:
  // `reclaim` frees what is only cached. It is called before an allocation is given up. If there is a
  // `whole`, this is a part of it, and takes its memory from there.
  Ledger(Device& device, std::function<void()> reclaim, Ledger* whole);

  std::unique_ptr<Allocation> allocate(std::size_t bytes, Use use);
  // Null, and nothing reclaimed, if the limit or the device has no room.
  std::unique_ptr<Allocation> try_allocate(std::size_t bytes, Use use);
  // Books memory that came some other way: mapped weights, loaded code.
  std::unique_ptr<Allocation> book(std::size_t bytes, Use use);

  MemoryUsage usage() const;
  void set_limit(std::size_t bytes);
  void set_allocator(std::shared_ptr<Allocator> allocator);

 private:
  friend class Allocation;
  std::unique_ptr<Allocation> try_enter(std::size_t bytes, Use use, bool with_memory);
  std::unique_ptr<Allocation> enter(std::size_t bytes, Use use, bool with_memory);
  std::byte* obtain(const Allocation& allocation);
  [[noreturn]] void refuse(std::size_t bytes, Use use) const;

  Device& device_;
  std::function<void()> reclaim_;
  Ledger* whole_;
  mutable BriefMutex mutex_;
  MemoryUsage usage_;
  std::shared_ptr<Allocator> allocator_;
};

}  // namespace ingot::runtime
