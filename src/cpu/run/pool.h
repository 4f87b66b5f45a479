// The process's worker threads, and the cores that they and their callers share.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace ingot::cpu {

// A thread that takes one job at a time. It spins for a moment after each, and then sleeps.
class alignas(128) Worker {
 public:
  using Job = void (*)(void* context, int member) noexcept;

  void start();
  // It does not wait for the store, so that offers to many workers travel side by side. After them all, the
  // caller puts a sequentially consistent fence, and then wakes each.
  void offer(Job job, void* context, int member);
  void wake();
  // Takes the offer back if the worker has not begun, and otherwise waits until it is done. So a worker that
  // is asleep, or that the system has set aside, delays nobody.
  void withdraw();
  void prefetch() const { __builtin_prefetch(&state_); }

  Worker* next = nullptr;  // In the list of whoever holds it.

 private:
  enum State : std::uint32_t { idle, offered, working };

  void serve();
  void await_offer();

  std::atomic<bool> is_asleep_ = false;
  // What changes with each job has a cache line to itself, so that walking the list never waits for one.
  alignas(64) std::atomic<std::uint32_t> state_ = idle;
  Job job_ = nullptr;
  void* context_ = nullptr;
  int member_ = 0;
};

// Lends cores to calling threads, in the order in which they ask. A caller counts as a core itself, so the
// threads at work never outnumber the cores.
class Pool {
 public:
  // It lasts as long as the process. The child of a fork gets a new one.
  static Pool& instance();

  int cores() const { return cores_; }

  // Waits for a core for the caller, and returns a list of at most `helpers` workers with one each.
  Worker* borrow(int helpers);
  void give_back(Worker* workers);

 private:
  Pool();
  Worker* spare_worker();

  const int cores_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int free_cores_;
  std::uint64_t next_ticket_ = 0;
  std::uint64_t now_serving_ = 0;
  Worker* spare_ = nullptr;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace ingot::cpu
