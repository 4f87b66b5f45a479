#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <exception>
#include <fstream>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "base/interrupt.h"

namespace ingot {
namespace {

constexpr double kUnlimited = 1 << 20;

// The smallest quota, in cores, of this process's cgroup and those above it.
double cgroup_quota() {
  double cores = kUnlimited;
  const auto limit_to = [&](double quota, double period) {
    if (quota > 0 && period > 0) cores = std::min(cores, quota / period);
  };

  double quota = 0;
  double period = 0;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  limit_to(quota, period);

  std::string group;
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    if (line.starts_with("0::/")) group = line.substr(3);
  }
  for (;; group.resize(group.rfind('/'))) {
    if (std::ifstream("/sys/fs/cgroup" + group + "/cpu.max") >> quota >> period) limit_to(quota, period);
    if (group.empty()) return cores;
  }
}

// A share of the threads that all calls may have together. Jobs may call run_in_parallel themselves, and
// without a bound they could start the square of the cores.
class ThreadAllowance {
 public:
  explicit ThreadAllowance(int wanted) {
    constexpr int kThreadsOfCore = 4;
    const int most = kThreadsOfCore * available_cores();
    int taken = in_use_;
    do {
      count_ = std::clamp(most - taken, 0, wanted);
    } while (!in_use_.compare_exchange_weak(taken, taken + count_));
  }
  ThreadAllowance(const ThreadAllowance&) = delete;
  ThreadAllowance& operator=(const ThreadAllowance&) = delete;
  ~ThreadAllowance() { in_use_ -= count_; }

  int count() const { return count_; }

 private:
  static inline std::atomic<int> in_use_ = 0;
  int count_ = 0;
};

}  // namespace

int available_cores() {
  static const int quota = static_cast<int>(std::ceil(cgroup_quota()));
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const int cores = known ? CPU_COUNT(&allowed) : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cores, quota));
}

void run_in_parallel(std::size_t count, const std::function<void(std::size_t)>& job) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  std::size_t failed_job = count;
  const auto work = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        Interrupts::check();
        job(index);
      } catch (...) {
        next = count;
        const std::lock_guard lock(mutex);
        if (index < failed_job) failure = std::current_exception();
        failed_job = std::min(failed_job, index);
      }
    }
  };
  {
    const ThreadAllowance allowance(static_cast<int>(std::clamp<std::size_t>(count, 1, available_cores())) -
                                    1);
    std::vector<std::jthread> helpers;
    try {
      for (int i = 0; i < allowance.count(); ++i) helpers.emplace_back(work);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The threads that did start do it all.
    }
    work();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ingot
