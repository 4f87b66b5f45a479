#include "base/parallel.h"

#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>
#include <thread>

namespace ingot {
namespace {

TEST(RunInParallel, RethrowsWhatTheEarliestJobThrew) {
  std::atomic<bool> second_has_failed = available_cores() == 1;
  const auto job = [&](std::size_t index) {
    if (index == 1) second_has_failed = true;
    while (!second_has_failed) std::this_thread::yield();
    throw std::runtime_error(std::to_string(index));
  };
  try {
    run_in_parallel(2, job);
    ADD_FAILURE() << "nothing was thrown";
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "0");
  }
}

TEST(RunInParallel, MayBeNestedBeyondItsThreads) {
  constexpr int kDepth = 10;
  std::atomic<int> leaves = 0;
  const std::function<void(int)> descend = [&](int depth) {
    if (depth == 0) return void(++leaves);
    run_in_parallel(2, [&](std::size_t) { descend(depth - 1); });
  };
  descend(kDepth);
  EXPECT_EQ(leaves, 1 << kDepth);
}

}  // namespace
}  // namespace ingot
