// Each allocation fails in its turn, on the host and on the device. That must give an error, leak nothing,
// and leave all that was made before in working order.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <limits>
#include <new>
#include <optional>

#include "small_models.h"

namespace ingot::testing {
namespace {

// A source of memory that can be told to run out.
class Supply {
 public:
  // After that many more, the next fails; and with `stays_empty`, so do all that follow.
  void run_out_after(long count, bool stays_empty) {
    stays_empty_ = stays_empty;
    left_ = count;
  }
  // Whether it ran out meanwhile.
  bool refill() { return left_.exchange(kPlenty) < 0; }
  bool grants() {
    const long left = left_--;
    return left > 0 || (left < 0 && !stays_empty_);
  }

  std::atomic<long> blocks_out = 0;

 private:
  static constexpr long kPlenty = std::numeric_limits<long>::max();
  std::atomic<long> left_ = kPlenty;
  std::atomic<bool> stays_empty_ = false;
};

constinit Supply host;
constinit Supply device;

void* take_from_host(std::size_t bytes, std::size_t alignment = alignof(std::max_align_t)) noexcept {
  void* memory = nullptr;
  if (!host.grants() || posix_memalign(&memory, std::max(alignment, sizeof memory), bytes) != 0)
    return nullptr;
  ++host.blocks_out;
  return memory;
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

void give_to_host(void* memory) noexcept {
  if (memory != nullptr) --host.blocks_out;
  std::free(memory);
}

}  // namespace
}  // namespace ingot::testing

// The sanitizers define every form themselves, so all are replaced, and not only those that the others call.
using ingot::testing::give_to_host;
using ingot::testing::or_throw;
using ingot::testing::take_from_host;
void* operator new(std::size_t bytes) { return or_throw(take_from_host(bytes)); }
void* operator new[](std::size_t bytes) { return or_throw(take_from_host(bytes)); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept { return take_from_host(bytes); }
void* operator new[](std::size_t bytes, const std::nothrow_t&) noexcept { return take_from_host(bytes); }
void* operator new(std::size_t bytes, std::align_val_t to) {
  return or_throw(take_from_host(bytes, static_cast<std::size_t>(to)));
}
void* operator new[](std::size_t bytes, std::align_val_t to) { return operator new(bytes, to); }
void operator delete(void* memory) noexcept { give_to_host(memory); }
void operator delete[](void* memory) noexcept { give_to_host(memory); }
void operator delete(void* memory, std::size_t) noexcept { give_to_host(memory); }
void operator delete[](void* memory, std::size_t) noexcept { give_to_host(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { give_to_host(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { give_to_host(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { give_to_host(memory); }
void operator delete[](void* memory, std::size_t, std::align_val_t) noexcept { give_to_host(memory); }

namespace ingot::testing {
namespace {

class DeviceAllocator final : public Allocator {
 public:
  explicit DeviceAllocator(bool is_gpu) {
    if (!is_gpu) return;
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    gpu_allocate_ = reinterpret_cast<decltype(gpu_allocate_)>(dlsym(driver, "cuMemAlloc_v2"));
    gpu_free_ = reinterpret_cast<decltype(gpu_free_)>(dlsym(driver, "cuMemFree_v2"));
  }

  void* allocate(std::size_t bytes, std::size_t alignment) override {
    if (!device.grants()) return nullptr;
    void* memory = nullptr;
    EXPECT_EQ(gpu_allocate_ ? gpu_allocate_(&memory, bytes) : posix_memalign(&memory, alignment, bytes), 0);
    ++device.blocks_out;
    return memory;
  }
  void release(void* memory, std::size_t /*bytes*/) noexcept override {
    gpu_free_ ? void(gpu_free_(memory)) : std::free(memory);
    --device.blocks_out;
  }

 private:
  int (*gpu_allocate_)(void**, std::size_t) = nullptr;
  int (*gpu_free_)(void*) = nullptr;
};

using Feed = std::map<std::string, TensorView>;
using Outputs = std::map<std::string, Tensor>;

class FailedAllocation : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped()) set_allocator(std::make_shared<DeviceAllocator>(GetParam() == "cuda"), GetParam());
  }
  void TearDown() override {
    if (!IsSkipped()) set_allocator(nullptr, GetParam());
    EXPECT_EQ(device.blocks_out, 0);
  }

  // `scenario` makes all its objects anew, and passes the calls that may fail to `attempt`, which says
  // whether they went through. Gives the number of errors.
  using Attempt = std::function<bool(const std::function<void()>&)>;
  static int fail_each(Supply& supply, const std::function<void(const Attempt&)>& scenario, int stride = 1) {
    int errors = 0;
    for (const bool stays_empty : {false, true}) {
      long granted = 0;
      bool ran_out = true;
      const Attempt attempt = [&](const std::function<void()>& calls) {
        std::optional<Code> failure;
        supply.run_out_after(granted, stays_empty);
        try {
          calls();
        } catch (const Error& error) {
          failure = error.code();
        }
        ran_out = supply.refill();
        if (failure) {
          EXPECT_TRUE(ran_out && failure == Code::out_of_memory) << "at allocation " << granted;
        }
        errors += failure ? 1 : 0;
        return !failure;
      };
      // What the process keeps for good is made here.
      scenario([](const std::function<void()>& calls) { return calls(), true; });
      const auto before = held();
      for (; ran_out && !HasFailure(); granted += stride) {
        scenario(attempt);
        const auto after = held();
        EXPECT_EQ(after, before) << "at allocation " << granted;
      }
    }
    return errors;
  }

  static std::tuple<long, long, std::size_t> held() {
    trim_memory(GetParam());
    const std::size_t booked = memory_usage(GetParam()).total();
    return {host.blocks_out, device.blocks_out, booked};
  }

  static Floats result_in(const Outputs& outputs) {
    const Tensor& y = outputs.at("y");
    return {y.as<float>(), y.as<float>() + y.count()};
  }

  const Tensor x = rows(3);
  const Feed feed = {{"x", x}};
};
INGOT_DEVICE_SUITE(FailedAllocation);

TEST_P(FailedAllocation, InALoad) {
  const std::filesystem::path file = ::testing::TempDir() + "ingot-" + std::to_string(getpid()) + ".engine";
  const Engine first = build(loop_and_selection(), options());
  const Floats expected = run(first, x);
  first.save(file);
  const auto load_with = [&](const auto& source, const Options& given, const Floats& result) {
    return [&, given](const Attempt& attempt) {
      std::optional<Engine> engine;
      if (attempt([&] { engine = load(source, given); })) {
        EXPECT_EQ(run(*engine, x), result);
      }
    };
  };
  EXPECT_GT(fail_each(host, load_with(file, options(), expected)), 100);
  std::filesystem::remove(file);

  const Engine second = build(layers(), options());
  const Bytes owned = second.to_bytes();
  const Bytes borrowed(owned.data, owned.size);
  const Floats result = run(second, x);
  EXPECT_GT(fail_each(host, load_with(borrowed, options("16MiB"), result)), 100);
  // The CPU reads its weights in place.
  EXPECT_EQ(fail_each(device, load_with(borrowed, options(), result)) > 0, GetParam() == "cuda");
  EXPECT_EQ(run(first, x), expected);
}

TEST_P(FailedAllocation, InAContextAndItsRuns) {
  const Tensor other = rows(5);
  const Feed other_feed = {{"x", other}};
  for (const auto& [model, limit] :
       {std::pair(layers(), ""), std::pair(layers(), "16MiB"), std::pair(loop_and_selection(), "")}) {
    const Engine built = build(model, options());
    const Bytes saved = built.to_bytes();
    const Floats expected = run(built, x);
    const Floats other_expected = run(built, other);
    const Options given = options(limit);
    const auto scenario = [&](const Attempt& attempt) {
      const Engine engine = load(saved, given);
      std::optional<Context> context;
      Outputs outputs;
      // On a GPU, the second run of a shape records a graph, and the third replays it.
      const bool has_run = attempt([&] {
        context = engine.create_context();
        for (const Feed* inputs : {&other_feed, &feed, &feed, &feed}) outputs = context->run(*inputs);
      });
      if (has_run) {
        EXPECT_EQ(result_in(outputs), expected);
      }
      if (!context) context = engine.create_context();
      EXPECT_EQ(run(*context, x), expected);
      EXPECT_EQ(run(*context, other), other_expected);
    };
    EXPECT_GT(fail_each(host, scenario), 20);
    EXPECT_GT(fail_each(device, scenario), 0);
  }
}

TEST_P(FailedAllocation, WithBoundTensors) {
  const Engine built = build(layers(), options());
  const Floats expected = run(built, x);
  const auto scenario = [&](const Attempt& attempt) {
    Context context = load(built.to_bytes(), options()).create_context();
    Floats y(expected.size());
    const TensorView place(y.data(), DType::f32, x.shape, Location::host);
    const auto calls = [&] {
      context.bind("x", x);
      context.output_shape("y");
      context.bind("y", place);
      context.enqueue();
      context.synchronize();
    };
    if (!attempt(calls)) calls();
    EXPECT_EQ(y, expected);
  };
  EXPECT_GT(fail_each(host, scenario), 5);
  EXPECT_GT(fail_each(device, scenario), 0);
}

// These allocate thousands of times, so only a sample fails.
TEST_P(FailedAllocation, InABuildOrARefit) {
  constexpr int kStride = 101;
  const Bytes model = layers();
  const Options given = options();
  const Engine built = build(model, given);
  const Floats expected = run(built, x);
  const auto building = [&](const Attempt& attempt) {
    std::optional<Engine> engine;
    if (attempt([&] { engine = build(model, given); })) {
      EXPECT_EQ(run(*engine, x), expected);
    }
  };
  EXPECT_GT(fail_each(host, building, kStride), 5);

  const Tensor w = weights(1);
  const Feed new_weights = {{"w2", w}};
  const auto refitting = [&](const Attempt& attempt) {
    Engine engine = load(built.to_bytes(), given);
    const bool has_refitted = attempt([&] { refit(engine, new_weights); });
    EXPECT_EQ(run(engine, x) != expected, has_refitted);
  };
  EXPECT_GT(fail_each(host, refitting, kStride), 5);
}

}  // namespace
}  // namespace ingot::testing
