#include "cpu/run/team.h"

#include <algorithm>
#include <exception>
#include <memory>
#include <utility>

#include "base/math.h"
#include "cpu/run/pool.h"
#include "cpu/run/scratch.h"
#include "runtime/device.h"

namespace ingot::cpu {
namespace {

// Handing work to another thread and hearing back takes about as long as this many vector instructions.
constexpr std::int64_t kWorkPerThread = 4096;

// After this long a run queues for its cores again, so that a short one never waits for the whole of a long
// one.
constexpr std::chrono::milliseconds kTurn{10};

// Shares count in batches of tasks, so that their bounds fit in half a word.
std::int64_t batch_size(std::int64_t tasks) { return (tasks >> 30) + 1; }

constexpr std::uint64_t pack_bounds(std::uint64_t first, std::uint64_t end) { return first | (end << 32); }

}  // namespace

bool Tasks::claim() {
  for (; spent_shares_ < shares_.size(); ++spent_shares_) {
    const bool is_own = spent_shares_ == 0;
    std::atomic<std::uint64_t>& bounds = shares_[(member_ + spent_shares_) % shares_.size()].bounds;
    std::uint64_t seen = bounds.load(std::memory_order_relaxed);
    while (true) {
      const std::int64_t first = static_cast<std::uint32_t>(seen);
      const std::int64_t end = static_cast<std::uint32_t>(seen >> 32);
      if (first == end) break;
      // A fraction of what is left: few claims, and yet the threads finish together.
      const std::int64_t taken = ceil_div(end - first, 8);
      const std::uint64_t rest = is_own ? pack_bounds(first + taken, end) : pack_bounds(first, end - taken);
      if (!bounds.compare_exchange_weak(seen, rest, std::memory_order_relaxed)) continue;
      const std::int64_t batch = batch_size(count_);
      next_ = (is_own ? first : end - taken) * batch;
      end_ = std::min(count_, next_ + taken * batch);
      return true;
    }
    // The others' shares lie in other cores' caches, and one after another they would take microseconds.
    if (is_own) {
      for (const Share& share : shares_) __builtin_prefetch(&share);
    }
  }
  return false;
}

struct Team::Job {
  static void join(void* context, int member) noexcept {
    Job& job = *static_cast<Job*>(context);
    try {
      std::optional<Scratch::Loan> loan;
      if (member > 0 && job.worker_memory != nullptr)
        loan.emplace(std::span(job.worker_memory + (member - 1) * kWorkerMemory, kWorkerMemory));
      Tasks tasks(job.shares, member, job.count);
      job.invoke(job.body, tasks);
    } catch (...) {
      if (!job.has_failed.exchange(true)) job.failure = std::current_exception();
    }
  }

  Invoke invoke;
  const void* body;
  std::int64_t count;
  std::span<Tasks::Share> shares;
  std::byte* worker_memory;
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure = nullptr;
};

Team::Team(int threads, std::byte* worker_memory)
    : threads_(Pool::instance().cores()), worker_memory_(worker_memory) {
  if (threads > 0) threads_ = std::min(threads_, threads);
}

Team::~Team() {
  if (has_borrowed_) Pool::instance().give_back(workers_);
}

std::int64_t Team::members_for(std::int64_t count, std::int64_t work) const {
  return std::min<std::int64_t>({threads_, count, work / kWorkPerThread});
}

void Team::take_turn() {
  using Clock = std::chrono::steady_clock;
  if (has_borrowed_ && Clock::now() < end_of_turn_) return;
  if (std::exchange(has_borrowed_, false)) Pool::instance().give_back(workers_);
  workers_ = Pool::instance().borrow(threads_ - 1);
  has_borrowed_ = true;
  end_of_turn_ = Clock::now() + kTurn;
  worker_count_ = 0;
  for (const Worker* worker = workers_; worker != nullptr; worker = worker->next) ++worker_count_;
}

void Team::share(std::int64_t count, std::int64_t members, Invoke invoke, const void* body) {
  take_turn();
  members = std::min<std::int64_t>(members, worker_count_ + 1);

  Scratch scratch;
  Job job{invoke, body, count, scratch.take_span<Tasks::Share>(members), worker_memory_};
  const std::int64_t batches = ceil_div(count, batch_size(count));
  for (std::int64_t i = 0; i < members; ++i) {
    std::construct_at(&job.shares[i].bounds, pack_bounds(batches * i / members, batches * (i + 1) / members));
  }

  const auto for_each_worker = [&](const auto& action) {
    Worker* worker = workers_;
    for (int member = 1; member < members; ++member, worker = worker->next) action(*worker, member);
  };
  for_each_worker([&](Worker& worker, int member) { worker.offer(Job::join, &job, member); });
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for_each_worker([](Worker& worker, int /*member*/) { worker.wake(); });
  Job::join(&job, 0);
  for_each_worker([](const Worker& worker, int /*member*/) { worker.prefetch(); });
  for_each_worker([](Worker& worker, int /*member*/) { worker.withdraw(); });
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace ingot::cpu
