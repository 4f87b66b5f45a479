// Mutexes that work in the child of a fork, whichever threads held them in the parent.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

namespace ingot {

// How many forks lie between the first process and this one.
int fork_depth();
// The one that made the last of them.
std::thread::id forking_thread();

// For a few changes to shared data. A fork waits until no thread holds one, so the child finds the data
// whole. Its holder must not wait for other work, nor call a user's code.
class BriefMutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

// For taking turns at long work. A fork does not wait for it, and the child finds it free.
class TurnMutex {
 public:
  void lock();
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
  std::atomic<int> fork_depth_ = fork_depth();
};

}  // namespace ingot
