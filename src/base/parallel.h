#pragma once

#include <cstddef>
#include <functional>

namespace ingot {

// The cores that this process may use, given its affinity and its cgroup's quota.
int available_cores();

// Runs job(0) to job(count - 1) on short-lived threads, for coarse work while building or loading.
// An exception stops the remaining jobs. That of the earliest job is rethrown.
void run_in_parallel(std::size_t count, const std::function<void(std::size_t)>& job);

}  // namespace ingot
