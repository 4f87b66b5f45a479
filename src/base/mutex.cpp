#include "base/mutex.h"

#include <pthread.h>

namespace ingot {
namespace {

// Shared by the holders of brief mutexes, and taken alone by a fork. A thread that nests them enters once.
pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_INITIALIZER;
thread_local int brief_mutexes_held = 0;
std::atomic<int> forks_so_far = 0;
std::thread::id last_to_fork;

void reopen_gate_in_child() {
  pthread_rwlock_init(&fork_gate, nullptr);  // It knows its holder by the parent's thread id.
  ++forks_so_far;
  last_to_fork = std::this_thread::get_id();
}

[[maybe_unused]] const int kForkHandlers =
    pthread_atfork([] { pthread_rwlock_wrlock(&fork_gate); }, [] { pthread_rwlock_unlock(&fork_gate); },
                   reopen_gate_in_child);

}  // namespace

int fork_depth() { return forks_so_far.load(std::memory_order_relaxed); }

std::thread::id forking_thread() { return last_to_fork; }

void BriefMutex::lock() {
  if (brief_mutexes_held++ == 0) pthread_rwlock_rdlock(&fork_gate);
  mutex_.lock();
}

void BriefMutex::unlock() {
  mutex_.unlock();
  if (--brief_mutexes_held == 0) pthread_rwlock_unlock(&fork_gate);
}

void TurnMutex::lock() {
  if (fork_depth_ != fork_depth()) {
    static BriefMutex renewing;
    const std::scoped_lock lock(renewing);
    if (fork_depth_ != fork_depth()) std::construct_at(&mutex_);
    fork_depth_ = fork_depth();
  }
  mutex_.lock();
}

}  // namespace ingot
