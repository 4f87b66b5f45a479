#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace ingot::cpu {

class Worker;

// For estimates of work.
constexpr std::int64_t vectors_in(std::int64_t elements) { return elements / 16; }

// One thread's supply of task numbers. Each thread has a contiguous share, so that it tends to read what it
// wrote in the step before. When that is spent, it takes from the ends of the others'.
class Tasks {
 public:
  struct alignas(64) Share {
    std::atomic<std::uint64_t> bounds;  // The first task left, and in the high half the end.
  };

  explicit Tasks(std::int64_t count) : end_(count) {}
  Tasks(std::span<Share> shares, int member, std::int64_t count)
      : shares_(shares), member_(member), count_(count) {}

  std::optional<std::int64_t> next() {
    if (next_ == end_ && !claim()) return std::nullopt;
    return next_++;
  }

 private:
  bool claim();

  std::span<Share> shares_;
  std::size_t member_ = 0;
  std::size_t spent_shares_ = 0;
  std::int64_t count_ = 0;
  std::int64_t next_ = 0;
  std::int64_t end_ = 0;
};

// The threads of one run. It borrows them from the pool when they are first needed, so a tiny model never
// waits for a large one.
class Team {
 public:
  // Zero is all that the process may use, which is also the limit. See Frame for `worker_memory`.
  explicit Team(int threads, std::byte* worker_memory = nullptr);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  // How many to plan for. Fewer may come, if other runs hold the cores.
  int threads() const { return threads_; }

  // Calls body(Tasks&) on each thread that joins in, and returns when all `count` tasks are done. `work` is
  // their total in vector instructions, roughly; a job too small to share stays on the calling thread.
  template <class Body>
  void run(std::int64_t count, std::int64_t work, const Body& body) {
    const std::int64_t members = members_for(count, work);
    if (members <= 1) {
      Tasks tasks(count);
      body(tasks);
    } else {
      share(
          count, members, [](const void* f, Tasks& tasks) { (*static_cast<const Body*>(f))(tasks); }, &body);
    }
  }

  // The same, with body(task) called for each.
  template <class Body>
  void for_each(std::int64_t count, std::int64_t work, const Body& body) {
    run(count, work, [&](Tasks& tasks) {
      while (const auto task = tasks.next()) body(*task);
    });
  }

 private:
  using Invoke = void (*)(const void* body, Tasks& tasks);
  struct Job;

  std::int64_t members_for(std::int64_t count, std::int64_t work) const;
  void take_turn();
  void share(std::int64_t count, std::int64_t members, Invoke invoke, const void* body);

  int threads_;
  std::byte* worker_memory_;
  bool has_borrowed_ = false;
  std::chrono::steady_clock::time_point end_of_turn_;
  Worker* workers_ = nullptr;
  int worker_count_ = 0;
};

}  // namespace ingot::cpu
