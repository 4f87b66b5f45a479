// The memory and streams of a device.
#pragma once

#include <memory>
#include <vector>

#include "base/mutex.h"
#include "runtime/ledger.h"
#include "runtime/pool.h"
#include "runtime/status.h"

namespace ingot::runtime {

// All the engines on a device share one. An engine with a limit of its own has a part, whose memory counts
// in the whole too.
class Resources {
 public:
  explicit Resources(Device& device, Resources* whole = nullptr);

  // The process's own, which last as long as it does and heed INGOT_MEMORY_LIMIT. A GPU has
  // one for each CUDA context, and a new one takes over the limit of the last.
  static Resources& of(Device& device);

  std::shared_ptr<Resources> make_part(std::size_t limit);
  // Frees the idle memory of this and of its parts.
  void trim();
  // See MemoryPool. The tensor may be of a part.
  void share_between_streams(const void* tensor);

  struct Bound {
    std::size_t limit = 0;  // Zero is none.
    std::size_t held = 0;   // By weights and code, which no run can displace.
    Resources* owner = nullptr;

    std::size_t room() const;  // For a run.
  };
  // Of its own limit and the whole's, the one that leaves less room.
  Bound tightest_bound();

  Device& device;
  Ledger ledger;
  MemoryPool pool;
  StatusPool& statuses() { return whole_.statuses_; }
  // Under a limit runs take turns, so that none fails for what another holds.
  TurnMutex turn;

 private:
  friend class BorrowedStream;
  std::vector<std::shared_ptr<Resources>> live_parts();

  Resources& whole_;  // Itself, unless it is a part.
  StatusPool statuses_{device};
  BriefMutex mutex_;
  std::vector<std::weak_ptr<Resources>> parts_;
  std::vector<StreamHandle> idle_streams_;
  std::size_t stream_count_ = 0;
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
