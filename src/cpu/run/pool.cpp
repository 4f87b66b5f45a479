#include "cpu/run/pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

#include "base/parallel.h"
#include "cpu/run/float_mode.h"

namespace ingot::cpu {
namespace {

// Longer than the gap between two steps or two runs in a row, and far shorter than that between two frames.
constexpr std::chrono::microseconds kSpinTime{500};
constexpr int kSpinsPerCheck = 256;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// std::atomic::wait shares a table of waiters across the process, which a fork leaves inconsistent.
void futex(std::atomic<std::uint32_t>& word, int operation, std::uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

// A thread inherits its signal mask, and the program's handlers should run on the program's own threads.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

std::atomic<Pool*> the_pool = nullptr;

// The child of a fork has none of the workers, and the mutex may be held for ever, so it abandons the pool.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { the_pool = nullptr; });

}  // namespace

void Worker::start() {
  const SignalsBlocked blocked;
  std::thread([this] { serve(); }).detach();
}

void Worker::offer(Job job, void* context, int member) {
  job_ = job;
  context_ = context;
  member_ = member;
  state_.store(offered, std::memory_order_release);
}

void Worker::wake() {
  if (is_asleep_.load(std::memory_order_relaxed)) futex(state_, FUTEX_WAKE_PRIVATE, 1);
}

void Worker::withdraw() {
  std::uint32_t seen = state_.load(std::memory_order_acquire);
  if (seen == offered && state_.compare_exchange_strong(seen, idle, std::memory_order_acquire)) return;
  for (int spins = 1; state_.load(std::memory_order_acquire) == working; ++spins) {
    relax();
    if (spins % kSpinsPerCheck == 0) std::this_thread::yield();  // It may be waiting for this very core.
  }
}

void Worker::await_offer() {
  auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (int spins = 1; state_.load(std::memory_order_relaxed) != offered; ++spins) {
    relax();
    if (spins % kSpinsPerCheck != 0 || std::chrono::steady_clock::now() < deadline) continue;
    is_asleep_ = true;
    if (state_.load() == idle) futex(state_, FUTEX_WAIT_PRIVATE, idle);
    is_asleep_ = false;
    deadline = std::chrono::steady_clock::now() + kSpinTime;
  }
}

void Worker::serve() {
  pthread_setname_np(pthread_self(), "ingot-worker");
  const KernelFloatMode mode;
  while (true) {
    await_offer();
    std::uint32_t expected = offered;
    if (!state_.compare_exchange_strong(expected, working, std::memory_order_acquire)) continue;
    job_(context_, member_);
    state_.store(idle, std::memory_order_release);
  }
}

Pool::Pool() : cores_(available_cores()), free_cores_(cores_) { workers_.reserve(cores_); }

Pool& Pool::instance() {
  Pool* pool = the_pool.load(std::memory_order_acquire);
  if (pool != nullptr) return *pool;
  std::unique_ptr<Pool> fresh(new Pool);
  return the_pool.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
}

// Null if the system refuses another thread; the work then goes on with fewer.
Worker* Pool::spare_worker() {
  if (spare_ != nullptr) return std::exchange(spare_, spare_->next);
  try {
    auto worker = std::make_unique<Worker>();
    worker->start();
    return workers_.emplace_back(std::move(worker)).get();
  } catch (const std::exception&) {
    return nullptr;
  }
}

Worker* Pool::borrow(int helpers) {
  std::unique_lock lock(mutex_);
  const std::uint64_t ticket = next_ticket_++;
  changed_.wait(lock, [&] { return now_serving_ == ticket && free_cores_ > 0; });
  ++now_serving_;
  --free_cores_;

  Worker* workers = nullptr;
  for (; helpers > 0 && free_cores_ > 0; --helpers, --free_cores_) {
    Worker* worker = spare_worker();
    if (worker == nullptr) break;
    worker->next = std::exchange(workers, worker);
  }
  if (now_serving_ != next_ticket_) changed_.notify_all();
  return workers;
}

void Pool::give_back(Worker* workers) {
  const std::lock_guard lock(mutex_);
  ++free_cores_;
  while (workers != nullptr) {
    Worker* worker = std::exchange(workers, workers->next);
    worker->next = std::exchange(spare_, worker);
    ++free_cores_;
  }
  if (now_serving_ != next_ticket_) changed_.notify_all();
}

}  // namespace ingot::cpu
