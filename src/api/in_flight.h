#pragma once

#include <list>
#include <memory>

#include "runtime/device.h"

namespace ingot::api {

// The owners of memory that enqueued work still uses. Destruction waits for that work.
class InFlight {
 public:
  explicit InFlight(Device& device) : device_(device) {}
  InFlight(const InFlight&) = delete;
  InFlight& operator=(const InFlight&) = delete;
  ~InFlight();

  void keep(std::shared_ptr<const void> owner, std::size_t bytes, StreamHandle stream);
  void release_finished();

 private:
  struct Entry {
    std::unique_ptr<Event> done;
    std::shared_ptr<const void> owner;
    std::size_t bytes = 0;
  };
  void release_oldest();

  Device& device_;
  std::list<Entry> pending_;  // The oldest first.
  std::list<Entry> spare_;    // For their events.
  std::size_t bytes_ = 0;
};

}  // namespace ingot::api
