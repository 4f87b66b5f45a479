#include "cuda/compile/tuner.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "cuda/kernels/tuning_job.h"
#include "cuda/run/device.h"
#include "cuda/run/graph.h"
#include "cuda/run/kernel_call.h"

namespace ingot::cuda {
namespace {

// Sums in 64 buckets, and then the sum of squares.
using Fingerprint = std::array<double, 65>;

bool agree(const Fingerprint& a, const Fingerprint& b) {
  constexpr double kTolerance = 2e-2;  // Relative L2; bf16 rounding alone is 4e-3.
  double distance = 0;
  for (size_t i = 0; i + 1 < a.size(); ++i) distance += (a[i] - b[i]) * (a[i] - b[i]);
  return distance <= kTolerance * kTolerance * std::max(a.back(), b.back());
}

std::vector<std::int64_t> slots_at(const plan::Plan& plan, const plan::Block& block, int profile) {
  std::vector<std::int64_t> symbols;
  for (const plan::SymbolInfo& symbol : plan.symbols) symbols.push_back(symbol.opt[profile]);
  std::vector<std::int64_t> slots(block.shape_program.size());
  evaluate_slots(block.shape_program, 0, static_cast<Slot>(slots.size()), symbols, slots);
  return slots;
}

}  // namespace

// The tensors of one problem. Each link of a chain has weights of its own, as the layers of a model do.
class Tuner::Bench {
 public:
  Bench(Tuner& tuner, const plan::Block& block, std::vector<std::int64_t> slots,
        const std::vector<Entrant>& entrants)
      : tuner_(tuner), block_(block), slots_(std::move(slots)), buffers_(block.buffers.size()) {
    constexpr std::int64_t kMostWeightBytes = 96 << 20;
    std::int64_t weight_bytes = 0;
    std::int64_t tensor_bytes = round_up(sizeof(Fingerprint), plan::kAlignment);
    for (const Entrant& entrant : entrants) {
      const std::vector<plan::Address>& addresses = entrant.launch->addresses;
      for (size_t i = 0; i < addresses.size(); ++i) {
        const std::uint32_t buffer = addresses[i].buffer;
        if ((header_of(*entrant.launch).writes >> i & 1) != 0) result_ = buffer;
        std::int64_t& end = is_weight(buffer) ? weight_bytes : tensor_bytes;
        if (offsets_.emplace(buffer, end).second) end += round_up(bytes_of(buffer), plan::kAlignment);
      }
    }
    links_ = static_cast<int>(std::clamp<std::int64_t>((256 << 20) / (tensor_bytes + weight_bytes), 3, 24));
    weight_sets_ = static_cast<int>(
        std::clamp<std::int64_t>(kMostWeightBytes / std::max<std::int64_t>(weight_bytes, 1), 1, links_));
    tensor_bytes_ = tensor_bytes;
    weight_bytes_ = weight_bytes;
  }

  bool allocate() {
    while (!tuner_.reserve(total_bytes())) {
      if (weight_sets_ == 1) return false;
      weight_sets_ = 1;
    }
    run_helper({.data = tuner_.memory_, .bytes = total_bytes(), .kind = TuningJob::fill});
    return true;
  }

  // False if the shape at which it would be timed is not one that the launches are for.
  bool applies(const plan::Launch& launch) const { return slots_[launch.guard] != 0; }

  Fingerprint fingerprint(const LoadedLaunch& kernel, DType type) {
    const Frame frame = frame_for(0);
    std::byte* result = frame.buffers[result_];
    Fingerprint sums{};
    tuner_.device_.upload(tuner_.memory_, reinterpret_cast<std::byte*>(sums.data()), sizeof sums,
                          tuner_.stream_);
    run_helper({.data = result, .bytes = bytes_of(result_), .kind = TuningJob::fill, .seed = 1});
    tuner_.device_.synchronize(tuner_.stream_);  // The kernel reads its weights without waiting.
    KernelCall(kernel.function, *kernel.launch, frame).launch(tuner_.stream_);
    const auto kind = type == DType::f16   ? TuningJob::sum_f16
                      : type == DType::f32 ? TuningJob::sum_f32
                                           : TuningJob::sum_bf16;
    run_helper({.data = result,
                .bytes = bytes_of(result_),
                .sums = reinterpret_cast<double*>(tuner_.memory_),
                .kind = kind});
    tuner_.device_.download(reinterpret_cast<std::byte*>(sums.data()), tuner_.memory_, sizeof sums,
                            tuner_.stream_);
    return sums;
  }

  double seconds(const LoadedLaunch& kernel, int runs) {
    KernelGraph chain(tuner_.gpu_);
    for (int previous = -1; previous + 1 < links_; ++previous) {
      chain.add(kernel, frame_for((previous + 1) % weight_sets_), std::span(&previous, previous < 0 ? 0 : 1));
    }
    return time_graph(chain, links_, runs, tuner_.device_, tuner_.stream_);
  }

 private:
  bool is_weight(std::uint32_t buffer) const {
    return block_.buffers[buffer].kind == plan::Buffer::Kind::weight;
  }
  std::int64_t bytes_of(std::uint32_t buffer) const {
    return std::max<std::int64_t>(slots_[block_.buffers[buffer].bytes], 0);
  }
  std::int64_t total_bytes() const { return tensor_bytes_ + weight_sets_ * weight_bytes_; }

  Frame frame_for(int weight_set) {
    for (const auto& [buffer, offset] : offsets_) {
      buffers_[buffer] =
          tuner_.memory_ + offset + (is_weight(buffer) ? tensor_bytes_ + weight_set * weight_bytes_ : 0);
    }
    return {slots_, buffers_, tuner_.stream_};
  }

  void run_helper(TuningJob job) const {
    const LaunchConfig config{{528, 1, 1}, {256, 1, 1}, 0, tuner_.stream_, nullptr, 0};
    void* arguments[] = {&job};
    driver().launch(&config, tuner_.helper_, arguments, nullptr);
  }

  Tuner& tuner_;
  const plan::Block& block_;
  std::vector<std::int64_t> slots_;
  std::vector<std::byte*> buffers_;
  std::map<std::uint32_t, std::int64_t> offsets_;
  std::uint32_t result_ = 0;
  std::int64_t tensor_bytes_ = 0;
  std::int64_t weight_bytes_ = 0;
  int links_ = 0;
  int weight_sets_ = 0;
};

std::string tuning_device_name(const BackendOptions& options) {
  return Gpu::get(options.tuning_device).name();
}

Tuner::Tuner(const BackendOptions& options, const std::string& helper_cubin)
    : gpu_(Gpu::get(options.tuning_device)),
      device_(device(options.tuning_device)),
      memory_limit_(options.memory_limit),
      stream_(device_.create_stream()) {
  helper_ = load(helper_cubin, true);
  if (options.cache_folder.empty()) return;
  lock_file_ = open((options.cache_folder / "tuning.lock").c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666);
  if (lock_file_ >= 0) flock(lock_file_, LOCK_EX);
}

Tuner::~Tuner() {
  release_quietly(gpu_, [&] { driver().destroy_stream(stream_); });
  if (memory_ != nullptr) device_.release(memory_, capacity_);
  if (lock_file_ >= 0) close(lock_file_);
}

bool Tuner::reserve(std::size_t bytes) {
  if (bytes <= capacity_) return true;
  if ((memory_limit_ != 0 && bytes > memory_limit_) || bytes > (device_.free_memory() + capacity_) / 10 * 9)
    return false;
  if (memory_ != nullptr) device_.release(std::exchange(memory_, nullptr), std::exchange(capacity_, 0));
  memory_ = device_.allocate(bytes);
  capacity_ = bytes;
  return true;
}

FunctionHandle Tuner::load(const std::string& cubin, bool prefers_cache) {
  return modules_.emplace_back(gpu_.load(std::as_bytes(std::span(cubin)), prefers_cache))->function();
}

std::vector<double> Tuner::time(const plan::Plan& plan, const plan::Block& block, const Choice& choice,
                                const std::vector<Entrant>& entrants) {
  const ContextScope scope(gpu_);
  Bench bench(*this, block, slots_at(plan, block, choice.profile), entrants);
  if (!bench.applies(*entrants[0].launch) || !bench.allocate()) return {};

  std::vector<LoadedLaunch> kernels;
  std::vector<Fingerprint> results;
  std::vector<double> seconds;
  for (const Entrant& entrant : entrants) {
    kernels.push_back({entrant.launch, load(*entrant.cubin, header_of(*entrant.launch).prefers_cache != 0)});
    results.push_back(bench.fingerprint(kernels.back(), choice.result));
    seconds.push_back(bench.seconds(kernels.back(), 2));
  }
  // Rounding to an integer can turn the smallest difference into a large one.
  const bool comparable =
      choice.result == DType::f32 || choice.result == DType::f16 || choice.result == DType::bf16;
  for (size_t i = 0; comparable && i < results.size(); ++i) {
    const auto allies = std::count_if(results.begin(), results.end(),
                                      [&](const Fingerprint& other) { return agree(results[i], other); });
    if (2 * allies <= std::ssize(results)) seconds[i] = INFINITY;
  }

  // The clock drifts as the GPU warms, so the close ones run again, side by side.
  const double best = *std::min_element(seconds.begin(), seconds.end());
  for (size_t i = 0; std::isfinite(best) && i < seconds.size(); ++i) {
    if (seconds[i] < 1.08 * best) seconds[i] = bench.seconds(kernels[i], 5);
  }
  return seconds;
}

}  // namespace ingot::cuda
