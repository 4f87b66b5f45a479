// What all the engines on one device share.
#pragma once

#include <mutex>
#include <vector>

#include "runtime/ledger.h"
#include "runtime/pool.h"

namespace ingot::runtime {

class Resources {
 public:
  explicit Resources(Device& device);

  // The process's own, which last as long as it does and heed INGOT_MEMORY_LIMIT.
  static Resources& of(Device& device);

  Device& device;
  Ledger ledger;
  MemoryPool pool;

 private:
  friend class BorrowedStream;
  std::mutex mutex_;
  std::vector<StreamHandle> idle_streams_;
};

// A stream of the device's pool, for a call that waits for its own work.
class BorrowedStream {
 public:
  explicit BorrowedStream(Resources& resources);
  BorrowedStream(const BorrowedStream&) = delete;
  BorrowedStream& operator=(const BorrowedStream&) = delete;
  ~BorrowedStream();

  StreamHandle get() const { return stream_; }

 private:
  Resources& resources_;
  StreamHandle stream_ = nullptr;
};

}  // namespace ingot::runtime
