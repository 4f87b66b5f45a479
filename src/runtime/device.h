// What the runtime asks of a back end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "plan/plan.h"

namespace ingot {

// A CUstream. The CPU ignores it, and does all work before a call returns.
using StreamHandle = void*;

namespace runtime {
struct OperatorInstances;
}

// The working space of one of the CPU's threads; see Frame::worker_memory.
constexpr std::size_t kWorkerMemory = std::size_t{2} << 20;

// One run of a block, as its kernels see it.
struct Frame {
  std::span<const std::int64_t> slots;
  std::span<std::byte* const> buffers;  // By index in Block::buffers.
  StreamHandle stream = nullptr;
  int threads = 0;  // For the CPU; 0 is all that the process may use.
  runtime::OperatorInstances* operators = nullptr;
  // If set, each thread but the caller takes kWorkerMemory from here, in place of space that it would keep.
  std::byte* worker_memory = nullptr;

  std::byte* address(const plan::Address& address) const {
    return buffers[address.buffer] + slots[address.byte_offset];
  }
  // The variant that applies, or null.
  const plan::Launch* choose(const plan::Step& step) const {
    for (const plan::Launch& launch : step.variants) {
      if (slots[launch.guard] != 0) return &launch;
    }
    return nullptr;
  }
};

// A plan's kernels, ready on one device. Safe from any number of threads.
class Executable {
 public:
  virtual ~Executable() = default;

  // Launches the steps of one stage, but not its control.
  virtual void launch(std::uint32_t block, std::uint32_t stage, const Frame& frame) = 0;
  // The same, but waits, and writes each step's time in seconds.
  virtual void profile(std::uint32_t block, std::uint32_t stage, const Frame& frame,
                       std::span<double> seconds) = 0;
};

// A point in a stream's work.
class Event {
 public:
  virtual ~Event() = default;
  virtual void record(StreamHandle stream) = 0;
  // Makes the stream's later work wait for the recorded point. The host does not wait.
  virtual void hold(StreamHandle stream) = 0;
  virtual bool reached() = 0;
  virtual void wait() = 0;
  // Both must have been made with `timed`, and reached.
  virtual double seconds_since(const Event& earlier) = 0;
};

// Work that a device repeats without the host.
class DeviceLoop {
 public:
  virtual ~DeviceLoop() = default;
  // Repeats it until its condition is false, but at least once and at most that often. It does not wait.
  virtual void launch(std::int32_t most, StreamHandle stream) = 0;
};

// The most that a device can do in a second, by its clocks and its architecture; 0 where that is not known.
struct Peak {
  double flops = 0;
  double memory_bytes = 0;
};

// Runs of bytes, each `pitch` after the last.
struct PitchedRows {
  std::byte* data = nullptr;
  std::size_t pitch = 0;
};

// The CPU, or one CUDA context of a GPU. Each exists once and lasts as long as the process. Safe from any
// thread.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;         // "cpu", "cuda:0"
  virtual std::string description() const = 0;  // "NVIDIA H100 80GB HBM3"
  virtual std::string target() const = 0;       // What to build for: "cpu", "sm_90".
  virtual bool can_run(const std::string& target) const = 0;
  // See Plan::code_release.
  virtual int newest_code_release() const { return 0; }
  // Whether its memory is the host's, so that mapped weights and callers' arrays are used in place.
  virtual bool is_host() const = 0;

  // Fails once the program has destroyed the CUDA context.
  virtual void check_exists() {}

  // Raw memory, aligned to plan::kAlignment. Only the accounting allocator calls these, also while
  // the thread captures a stream. A full device fails with Code::out_of_memory.
  virtual std::byte* allocate(std::size_t bytes) = 0;
  virtual void release(std::byte* memory, std::size_t bytes) noexcept = 0;
  // Host memory that kernels can reach at the same address. It lasts for as long as `check_exists` passes.
  virtual std::byte* allocate_shared(std::size_t bytes) { return allocate(bytes); }
  virtual std::size_t total_memory() const = 0;
  virtual std::size_t free_memory() const = 0;

  // Each is ordered on the stream. `upload` returns once its source may be reused, and `download` once
  // the bytes have arrived.
  virtual void upload(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle stream) = 0;
  virtual void download(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle stream) = 0;
  virtual void copy(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle stream) = 0;
  // Within the device, for `count` rows of `bytes` each.
  virtual void copy_rows(PitchedRows to, PitchedRows from, std::size_t bytes, std::size_t count,
                         StreamHandle stream) {
    for (std::size_t row = 0; row < count; ++row)
      copy(to.data + row * to.pitch, from.data + row * from.pitch, bytes, stream);
  }
  virtual void clear_rows(PitchedRows to, std::size_t bytes, std::size_t count, StreamHandle /*stream*/) {
    for (std::size_t row = 0; row < count && bytes > 0; ++row)
      std::memset(to.data + row * to.pitch, 0, bytes);
  }

  // Streams cost device memory, so the runtime pools them.
  virtual StreamHandle create_stream() = 0;
  virtual void synchronize(StreamHandle stream) = 0;
  // Waits for the work of all streams.
  virtual void wait_until_idle() {}
  virtual bool is_capturing(StreamHandle stream) = 0;
  virtual std::unique_ptr<Event> create_event(bool timed) = 0;

  // Records what `iteration` puts on the stream that it is given, which must set the bool at `condition`.
  // `counter` is four bytes for the loop's own use. Null if this device has no such loops.
  using Iteration = std::function<void(StreamHandle)>;
  virtual std::unique_ptr<DeviceLoop> record_loop(const Iteration& /*iteration*/,
                                                  const std::byte* /*condition*/, std::byte* /*counter*/) {
    return nullptr;
  }

  // Runs a user's code, which expects this device to be the thread's current one.
  virtual void as_current(const std::function<void()>& work) { work(); }

  // On the units that this launch's kernel uses.
  virtual Peak peak(const plan::Launch& /*launch*/) const { return {}; }

  // The plan must outlive the result.
  virtual std::unique_ptr<Executable> load(const plan::Plan& plan) = 0;
};

}  // namespace ingot
