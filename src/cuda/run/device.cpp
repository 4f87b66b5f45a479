#include "cuda/run/device.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "base/error.h"
#include "cuda/run/executable.h"
#include "cuda/run/peak.h"
#include "cuda/run/while_graph.h"

namespace ingot::cuda {
namespace {

class GpuEvent final : public Event {
 public:
  GpuEvent(Gpu& gpu, bool timed) : gpu_(gpu) {
    constexpr unsigned kWithoutTiming = 2;
    const ContextScope scope(gpu_);
    driver().create_event(&event_, timed ? 0 : kWithoutTiming);
  }
  GpuEvent(const GpuEvent&) = delete;
  GpuEvent& operator=(const GpuEvent&) = delete;
  ~GpuEvent() override {
    release_quietly(gpu_, [&] { driver().destroy_event(event_); });
  }

  void record(StreamHandle stream) override {
    const ContextScope scope(gpu_);
    driver().record_event(event_, stream);
  }
  void hold(StreamHandle stream) override {
    const ContextScope scope(gpu_);
    driver().stream_wait_event(stream, event_, 0);
  }
  bool reached() override {
    const ContextScope scope(gpu_);
    const CaptureExemption exemption;
    const Status status = driver().query_event.status(event_);
    if (status != 0 && status != kNotReady) throw_driver_error("cuEventQuery", status);
    return status == 0;
  }
  void wait() override {
    const ContextScope scope(gpu_);
    const CaptureExemption exemption;
    driver().synchronize_event(event_);
  }
  double seconds_since(const Event& earlier) override {
    const ContextScope scope(gpu_);
    float milliseconds = 0;
    driver().elapsed_milliseconds(&milliseconds, dynamic_cast<const GpuEvent&>(earlier).event_, event_);
    return milliseconds / 1e3;
  }

 private:
  Gpu& gpu_;
  EventHandle event_ = nullptr;
};

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(Gpu& gpu) : gpu_(gpu) {}

  std::string name() const override { return fmt::format("cuda:{}", gpu_.ordinal()); }
  std::string description() const override { return gpu_.name(); }
  std::string target() const override { return fmt::format("sm_{}", gpu_.capability()); }
  // A target may have a suffix that names the kernels that it was limited to.
  bool can_run(const std::string& built_for) const override {
    return built_for.substr(0, built_for.find('-')) == target();
  }
  int newest_code_release() const override { return driver_release(); }
  bool is_host() const override { return false; }

  void check_exists() override { const ContextScope scope(gpu_); }

  std::byte* allocate(std::size_t bytes) override {
    const ContextScope scope(gpu_);
    const CaptureExemption exemption;
    std::byte* memory = nullptr;
    const Status status = driver().allocate.status(&memory, std::max<std::size_t>(bytes, 1));
    if (status == kOutOfMemory) {
      fail(Code::out_of_memory, "{} has {} MiB free, too little for {} MiB more", name(), free_memory() >> 20,
           (bytes >> 20) + 1);
    }
    if (status != 0) throw_driver_error("cuMemAlloc", status);
    return memory;
  }
  std::byte* allocate_shared(std::size_t bytes) override {
    constexpr unsigned kMappedToDevice = 2;
    const ContextScope scope(gpu_);
    const CaptureExemption exemption;
    std::byte* memory = nullptr;
    driver().allocate_on_host(&memory, bytes, kMappedToDevice);
    return memory;
  }
  void release(std::byte* memory, std::size_t /*bytes*/) noexcept override {
    release_quietly(gpu_, [&] { driver().free(memory); });
  }
  std::size_t total_memory() const override { return memory_info().second; }
  std::size_t free_memory() const override { return memory_info().first; }

  void upload(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle stream) override {
    constexpr int kMemoryType = 2;
    if (bytes == 0) return;
    const ContextScope scope(gpu_);
    driver().upload(to, from, bytes, stream);
    // Pageable memory has been staged by now. Memory that the driver knows is read when the copy runs.
    unsigned type = 0;
    void* answer = &type;
    driver().pointer_attributes(1, &kMemoryType, &answer, from);
    if (type != 0) driver().synchronize_stream(stream);
  }
  void download(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle stream) override {
    const ContextScope scope(gpu_);
    if (bytes > 0) driver().download(to, from, bytes, stream);
    driver().synchronize_stream(stream);
  }
  void copy(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle stream) override {
    const ContextScope scope(gpu_);
    if (bytes > 0) driver().copy(to, from, bytes, stream);
  }
  void copy_rows(PitchedRows to, PitchedRows from, std::size_t bytes, std::size_t count,
                 StreamHandle stream) override {
    if (count <= 1 || bytes == 0 || std::max(to.pitch, from.pitch) > kLargestPitch)
      return Device::copy_rows(to, from, bytes, count, stream);
    const ContextScope scope(gpu_);
    const RowCopy rows{
        {.device = from.data, .pitch = from.pitch}, {.device = to.data, .pitch = to.pitch}, bytes, count};
    driver().copy_rows(&rows, stream);
  }
  void clear_rows(PitchedRows to, std::size_t bytes, std::size_t count, StreamHandle stream) override {
    if (bytes == 0) return;
    const ContextScope scope(gpu_);
    if (count > 1 && to.pitch <= kLargestPitch)
      return driver().fill_rows(to.data, to.pitch, 0, bytes, count, stream);
    for (std::size_t row = 0; row < count; ++row) driver().fill(to.data + row * to.pitch, 0, bytes, stream);
  }

  std::unique_ptr<DeviceLoop> record_loop(const Iteration& iteration, const std::byte* condition,
                                          std::byte* counter) override {
    if (!driver_has_loops()) return nullptr;
    std::call_once(has_loop_test_, [&] { loop_test_ = load_loop_test(gpu_); });
    return record_while_graph(gpu_, *loop_test_, iteration, condition, counter);
  }

  StreamHandle create_stream() override {
    constexpr unsigned kNonBlocking = 1;
    const ContextScope scope(gpu_);
    StreamHandle stream = nullptr;
    driver().create_stream(&stream, kNonBlocking);
    return stream;
  }
  void synchronize(StreamHandle stream) override {
    const ContextScope scope(gpu_);
    const CaptureExemption exemption;
    driver().synchronize_stream(stream);
  }
  void wait_until_idle() override {
    const ContextScope scope(gpu_);
    driver().synchronize_context();
  }
  bool is_capturing(StreamHandle stream) override {
    if (stream == nullptr) return false;
    int status = 0;
    const ContextScope scope(gpu_);
    driver().stream_is_capturing(stream, &status);
    return status != 0;
  }
  std::unique_ptr<Event> create_event(bool timed) override { return std::make_unique<GpuEvent>(gpu_, timed); }

  void as_current(const std::function<void()>& work) override {
    const ContextScope scope(gpu_);
    const CaptureExemption exemption;
    work();
  }

  Peak peak(const plan::Launch& launch) const override { return peak_of(gpu_, launch); }

  std::unique_ptr<Executable> load(const plan::Plan& plan) override {
    return make_executable(gpu_, *this, plan);
  }

 private:
  static constexpr std::size_t kLargestPitch = (std::size_t{1} << 31) - 1;

  std::pair<std::size_t, std::size_t> memory_info() const {
    const ContextScope scope(gpu_);
    std::pair<std::size_t, std::size_t> free_and_total;
    driver().memory_info(&free_and_total.first, &free_and_total.second);
    return free_and_total;
  }

  Gpu& gpu_;
  std::once_flag has_loop_test_;
  std::shared_ptr<const Module> loop_test_;
};

}  // namespace

Device& device(int ordinal) {
  static std::mutex mutex;
  static auto* const devices = new std::map<const Gpu*, GpuDevice>;  // Never destroyed, like the Gpus.
  Gpu& gpu = Gpu::get(ordinal);
  const std::lock_guard lock(mutex);
  return devices->try_emplace(&gpu, gpu).first->second;
}

}  // namespace ingot::cuda
