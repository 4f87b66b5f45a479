// Threads that share engines, arenas, the CPU's workers and the cache. Each result must be the one that a
// thread alone gets. `scripts/sanitize` also runs these under ThreadSanitizer.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <future>
#include <latch>
#include <thread>

#include "small_models.h"

namespace ingot::testing {
namespace {

constexpr int kThreads = 8;
// The last is enough for the CPU's workers to join in.
const std::vector<Tensor> kFeeds = {rows(1), rows(3), rows(40), rows(200)};

void on_threads(int count, const std::function<void(int thread)>& work) {
  std::latch start(count);
  std::vector<std::future<void>> threads;
  for (int thread = 0; thread < count; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      start.arrive_and_wait();
      work(thread);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

// Runs on the first thread, for as long as the others work.
void beside(const std::function<void()>& disturb, const std::function<void(int thread)>& work) {
  std::atomic<int> working = kThreads - 1;
  on_threads(kThreads, [&](int thread) {
    if (thread == 0) {
      for (; working > 0; std::this_thread::yield()) disturb();
      return;
    }
    const std::shared_ptr<void> when_done(nullptr, [&](void*) { --working; });
    work(thread);
  });
}

// An engine, and what it gives for each feed.
struct Subject {
  explicit Subject(Engine built) : engine(std::move(built)) {
    for (const Tensor& x : kFeeds) expected.push_back(run(engine, x));
  }

  void check(Context& context, int first_feed, int runs) const {
    for (int i = first_feed; i < first_feed + runs; ++i)
      ASSERT_EQ(run(context, kFeeds[i % kFeeds.size()]), expected[i % kFeeds.size()]);
  }
  void check(int first_feed, int runs) const {
    Context context = engine.create_context();
    check(context, first_feed, runs);
  }

  Engine engine;
  std::vector<Floats> expected;
};

class Concurrency : public DeviceTest {
 protected:
  Concurrency() {
    std::string name = std::filesystem::temp_directory_path() / "ingot-test-XXXXXX";
    folder = mkdtemp(name.data());
    setenv("INGOT_CACHE_DIR", (folder / "cache").c_str(), 1);
  }
  ~Concurrency() override { std::filesystem::remove_all(folder); }

  std::filesystem::path folder;
};
INGOT_DEVICE_SUITE(Concurrency);

TEST_P(Concurrency, ThreadsShareOneEngine) {
  for (const Bytes& model : {layers(), loop_and_selection()}) {
    const Subject subject(build(model, options()));
    on_threads(kThreads, [&](int thread) { subject.check(thread, 12); });
  }
}

TEST_P(Concurrency, EnginesShareArenasWhileTheyAreTrimmed) {
  const Subject subjects[] = {Subject(build(layers(), options())),
                              Subject(build(layers(1), options("16MiB"))),
                              Subject(build(loop_and_selection(), options()))};
  beside(
      [&] {
        trim_memory(GetParam());
        EXPECT_GT(memory_usage(GetParam()).weights, 0);
      },
      [&](int thread) { subjects[thread % 3].check(thread, 12); });
}

TEST_P(Concurrency, ContextsAndOutputsMoveBetweenThreads) {
  const Subject subject(build(layers(), options()));
  std::vector<Context> contexts;
  for (int i = 0; i < kThreads; ++i) contexts.push_back(subject.engine.create_context());
  std::vector<Tensor> outputs(kThreads);
  for (int round = 0; round < 3; ++round) {
    on_threads(kThreads, [&](int thread) {
      const int mine = (thread + round) % kThreads;
      outputs[mine] = contexts[mine].run({{"x", kFeeds[2]}}).at("y");
      EXPECT_TRUE(
          std::equal(subject.expected[2].begin(), subject.expected[2].end(), outputs[mine].as<float>()));
    });
  }
}

TEST_P(Concurrency, ARunDuringARefitHasTheOldWeightsOrTheNew) {
  Engine engine = build(layers(), options());
  const auto refit_to = [&](int seed) {
    const Tensor w = weights(seed);
    refit(engine, {{"w0", w}, {"w1", w}, {"w2", w}, {"w3", w}});
  };
  const Tensor& x = kFeeds[2];
  const Floats old_result = run(engine, x);
  refit_to(1);
  const Floats new_result = run(engine, x);
  ASSERT_NE(old_result, new_result);

  std::atomic<int> refits = 0;
  beside(
      [&] {
        refit_to(refits % 2);
        ++refits;
      },
      [&](int /*thread*/) {
        Context context = engine.create_context();
        while (refits < 4) {
          const Floats result = run(context, x);
          ASSERT_TRUE(result == old_result || result == new_result);
          std::this_thread::sleep_for(std::chrono::milliseconds(5));  // Leaves the refit a core.
        }
      });
}

TEST_P(Concurrency, EnginesAreLoadedAndFreedBesideRuns) {
  const Subject subject(build(layers(), options()));
  subject.engine.save(folder / "layers.engine");
  trim_memory(GetParam());
  const std::size_t held = memory_usage(GetParam()).total();
  beside([&] { subject.check(0, 2); },
         [&](int thread) {
           for (int cycle = 0; cycle < 4; ++cycle) {
             const Options limited = options(thread % 3 == 0 ? "16MiB" : "");
             // The context alone keeps its engine.
             Context context = (thread % 2 == 0 ? load(folder / "layers.engine", limited)
                                                : load(subject.engine.to_bytes(), limited))
                                   .create_context();
             subject.check(context, thread + cycle, 2);
           }
         });
  trim_memory(GetParam());
  EXPECT_EQ(memory_usage(GetParam()).total(), held);
}

TEST_P(Concurrency, ThreadsFillTheCacheWhileItIsCleared) {
  const Bytes models[] = {layers(0), layers(1)};
  const Subject subjects[] = {Subject(build(models[0], options())), Subject(build(models[1], options()))};
  const auto load_and_check = [&](int thread) {
    const Engine engine = load(models[thread % 2], options());
    EXPECT_EQ(run(engine, kFeeds[1]), subjects[thread % 2].expected[1]);
    return engine.load_report().cache_miss;
  };
  on_threads(4, load_and_check);
  EXPECT_EQ(std::ranges::count(cache_entries(), true, &CacheEntry::is_engine), 2);
  on_threads(kThreads, [&](int thread) { EXPECT_EQ(load_and_check(thread), ""); });
  beside(clear_cache, load_and_check);
}

TEST_P(Concurrency, ThreadsSpecialiseOneEngine) {
  const Engine engine = build(squeeze(), options());
  on_threads(4, [&](int thread) {
    const Tensor& x = kFeeds[thread % 2];
    const Tensor y = engine.create_context().run({{"x", x}}).at("y");
    EXPECT_EQ(y.shape, x.shape[0] == 1 ? Shape{kWidth} : x.shape);
    EXPECT_TRUE(std::equal(x.as<float>(), x.as<float>() + x.count(), y.as<float>()));
  });
}

Tensor filled_with(float value) {
  Tensor x = rows(1);
  std::fill_n(x.as<float>(), x.count(), value);
  return x;
}

TEST_P(Concurrency, AnotherThreadCancelsALoopAndTheContextGoesOn) {
  Context context = build(endless_loop(), options()).create_context();
  std::future<Floats> endless = std::async(std::launch::async, [&] { return run(context, filled_with(1)); });
  while (endless.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready) context.cancel();
  try {
    endless.get();
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Code::cancelled);
  }
  EXPECT_EQ(run(context, filled_with(-1)), Floats(kWidth, -1));
}

TEST_P(Concurrency, AnInterruptEndsTheLoopOfItsOwnThreadAlone) {
  struct Stop {};
  const Engine engine = build(endless_loop(), options());
  Context context = engine.create_context();
  Context other = engine.create_context();
  std::future<Floats> endless = std::async(std::launch::async, [&] { return run(other, filled_with(1)); });
  {
    int checks = 0;
    const InterruptScope scope([&] {
      if (++checks == 2) throw Stop();
    });
    EXPECT_THROW(run(context, filled_with(1)), Stop);
  }
  EXPECT_EQ(run(context, filled_with(-1)), Floats(kWidth, -1));
  while (endless.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready) other.cancel();
  EXPECT_THROW(endless.get(), Error);
}

// Cancels `work` at each of its first few checks in turn.
void expect_cancelled_at_any_check(const std::function<void()>& work) {
  // Longer than the time between two checks, so that after it the next one is due.
  const auto pause = [] { std::this_thread::sleep_for(std::chrono::milliseconds(110)); };
  for (int last = 1; last <= 4; ++last) {
    int checks = 0;
    const InterruptScope scope([&] {
      if (++checks == last) throw Error(Code::cancelled, "enough");
      pause();
    });
    Network().add_input("starts the wait", DType::f32, {1});
    pause();
    try {
      work();
      EXPECT_LT(checks, last);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Code::cancelled);
    }
  }
}

TEST_P(Concurrency, AnInterruptIsNotTakenForDamageOrARefusal) {
  const Bytes model = layers();
  load(model, options());
  expect_cancelled_at_any_check([&] { load(model, options()); });
  expect_cancelled_at_any_check([&] { const Partition partition(model, options()); });
}

}  // namespace
}  // namespace ingot::testing
