#include "cpu/run/device.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "cpu/kernels/dispatch.h"
#include "cpu/kernels/extensions.h"
#include "cpu/run/executable.h"
#include "cpu/run/pages.h"

namespace ingot::cpu {
namespace {

// The value on the first line of a file in /proc that reads "key: value", or nothing.
std::string proc_value(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key)) continue;
    const std::size_t value = line.find_first_not_of(": \t", key.size());
    if (value != std::string::npos) return line.substr(value);
  }
  return {};
}

// All work is done before a call returns, so an event is only a time.
class CpuEvent final : public Event {
 public:
  explicit CpuEvent(bool timed) : timed_(timed) {}

  void record(StreamHandle /*stream*/) override {
    if (timed_) time_ = std::chrono::steady_clock::now();
  }
  void hold(StreamHandle /*stream*/) override {}
  bool reached() override { return true; }
  void wait() override {}
  double seconds_since(const Event& earlier) override {
    return std::chrono::duration<double>(time_ - static_cast<const CpuEvent&>(earlier).time_).count();
  }

 private:
  bool timed_;
  std::chrono::steady_clock::time_point time_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice() {
    const char* name = std::getenv("INGOT_CPU_ISA");  // NOLINT(concurrency-mt-unsafe)
    if (name != nullptr && *name != '\0') use_instruction_set(name);
    const char* amx = std::getenv("INGOT_CPU_AMX");  // NOLINT(concurrency-mt-unsafe)
    if (amx != nullptr && std::string_view(amx) == "0") forbid(Extension::amx);
  }

  std::string name() const override { return "cpu"; }
  std::string description() const override {
    const std::string model = proc_value("/proc/cpuinfo", "model name");
    return (model.empty() ? "CPU" : model) + " (" + instruction_set() + ")";
  }
  std::string target() const override { return "cpu"; }
  bool can_run(const std::string& target) const override { return target == "cpu"; }
  bool is_host() const override { return true; }

  std::byte* allocate(std::size_t bytes) override { return allocate_pages(bytes); }
  void release(std::byte* memory, std::size_t bytes) noexcept override { release_pages(memory, bytes); }
  std::size_t total_memory() const override { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }
  std::size_t free_memory() const override {
    // This counts the file cache, which the system gives up on demand.
    const std::string kibibytes = proc_value("/proc/meminfo", "MemAvailable");
    if (!kibibytes.empty()) return std::strtoull(kibibytes.c_str(), nullptr, 10) * 1024;
    return sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  }

  void upload(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle stream) override {
    copy(to, from, bytes, stream);
  }
  void download(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle stream) override {
    copy(to, from, bytes, stream);
  }
  void copy(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle /*stream*/) override {
    if (bytes > 0) std::memmove(to, from, bytes);
  }

  StreamHandle create_stream() override { return nullptr; }
  void synchronize(StreamHandle /*stream*/) override {}
  bool is_capturing(StreamHandle /*stream*/) override { return false; }
  std::unique_ptr<Event> create_event(bool timed) override { return std::make_unique<CpuEvent>(timed); }

  std::unique_ptr<Executable> load(const plan::Plan& plan) override { return make_executable(plan); }
};

}  // namespace

Device& device() {
  static Device& cpu = *new CpuDevice;  // Never destroyed: static engines may outlive any static of ours.
  return cpu;
}

}  // namespace ingot::cpu
