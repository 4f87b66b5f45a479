#include "cpu/run/team.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cfloat>
#include <stdexcept>
#include <thread>
#include <vector>

#include "base/parallel.h"
#include "cpu/run/float_mode.h"
#include "cpu/run/scratch.h"
#include "runtime/device.h"

namespace ingot::cpu {
namespace {

constexpr std::int64_t kMuchWork = std::int64_t{1} << 40;

bool runs_each_task_once(std::int64_t count) {
  std::vector<std::atomic<int>> runs(count);
  Team(0).for_each(count, kMuchWork, [&](std::int64_t task) { ++runs[task]; });
  return std::all_of(runs.begin(), runs.end(), [](const std::atomic<int>& times) { return times == 1; });
}

TEST(Team, ALongRunLetsAnotherThrough) {
  Team long_run(0);
  const auto step = [&] { long_run.for_each(100, kMuchWork, [](std::int64_t) {}); };
  step();
  std::atomic<int> finished = 0;
  const std::jthread other([&] { finished = runs_each_task_once(100) ? 1 : -1; });
  while (finished == 0) step();
  EXPECT_EQ(finished, 1);
}

TEST(Team, RunsEachTaskOnce) {
  for (int repeat = 0; repeat < 200; ++repeat) {
    for (const std::int64_t count : {0, 1, 2, 3, 17, 1000}) ASSERT_TRUE(runs_each_task_once(count));
  }
}

TEST(Team, CallersTogetherUseNoMoreThanTheCores) {
  std::atomic<int> working = 0;
  std::atomic<bool> was_oversubscribed = false;
  const int cores = available_cores();
  if (cores == 1) GTEST_SKIP() << "with one core, no run is shared";
  const auto call = [&] {
    for (int run = 0; run < 50; ++run) {
      Team(0).for_each(64, kMuchWork, [&](std::int64_t) {
        if (++working > cores) was_oversubscribed = true;
        std::this_thread::yield();
        --working;
      });
    }
  };
  std::vector<std::thread> callers(cores + 3);
  for (std::thread& caller : callers) caller = std::thread(call);
  for (std::thread& caller : callers) caller.join();
  EXPECT_FALSE(was_oversubscribed);
}

TEST(Team, OneThreadMeansTheCaller) {
  const std::thread::id caller = std::this_thread::get_id();
  Team(1).for_each(100, kMuchWork, [&](std::int64_t) { EXPECT_EQ(std::this_thread::get_id(), caller); });
}

TEST(Team, AFailureReachesTheCallerAndThePoolGoesOn) {
  const auto fail_last = [](std::int64_t task) {
    if (task == 99) throw std::runtime_error("failed");
  };
  EXPECT_THROW(Team(0).for_each(100, kMuchWork, fail_last), std::runtime_error);
  EXPECT_TRUE(runs_each_task_once(100));
}

TEST(Team, WorksInTheChildOfAFork) {
  ASSERT_TRUE(runs_each_task_once(1000));
  const pid_t child = fork();
  if (child == 0) _exit(runs_each_task_once(1000) ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(Team, WorkersTakeTheirSpaceFromTheMemoryThatIsLent) {
  if (available_cores() == 1) GTEST_SKIP() << "with one core, no run is shared";
  std::vector<std::byte> memory(kWorkerMemory);
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<std::byte*> taken = nullptr;
  Team(2, memory.data()).for_each(2, kMuchWork, [&](std::int64_t) {
    if (std::this_thread::get_id() != caller) taken = Scratch().take<std::byte>(kWorkerMemory);
    while (taken == nullptr) std::this_thread::yield();
  });
  EXPECT_EQ(taken, memory.data());
}

TEST(KernelFloatMode, FlushesSubnormalsAndRestoresTheCallersMode) {
  volatile float smallest = FLT_MIN;
  volatile float half = 1;
  {
    const KernelFloatMode mode;
    half = smallest / 2;
  }
  EXPECT_EQ(half, 0);
  half = smallest / 2;
  EXPECT_GT(half, 0);
}

TEST(Scratch, KeepsEarlierSpaceWhileItGrowsAndReusesItAfterwards) {
  const int* first = nullptr;
  for (int repeat = 0; repeat < 2; ++repeat) {
    Scratch scratch;
    int* small = scratch.take<int>(1);
    *small = 7;
    std::fill_n(scratch.take<int>(3 << 20), 3 << 20, 0);
    EXPECT_EQ(*small, 7);
    if (repeat == 0) first = small;
    EXPECT_EQ(small, first);
  }
}

}  // namespace
}  // namespace ingot::cpu
