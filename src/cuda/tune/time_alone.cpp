#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/math.h"
#include "cuda/run/kernel_call.h"
#include "cuda/tune/tuner.h"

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

// The tensors of one problem. Each link of a chain has weights of its own, as the layers of a model do.
class Bench {
 public:
  Bench(TuningDevice& device, const plan::Block& block, std::span<const std::int64_t> slots,
        std::span<const Entrant> entrants)
      : device_(device), block_(block), slots_(slots), buffers_(block.buffers.size()) {
    for (const Entrant& entrant : entrants) {
      const std::vector<plan::Address>& addresses = entrant.launch->addresses;
      for (size_t i = 0; i < addresses.size(); ++i) {
        const std::uint32_t buffer = addresses[i].buffer;

        std::int64_t& end = is_weight(buffer) ? weight_bytes_ : tensor_bytes_;
        if (offsets_.emplace(buffer, end).second) end += round_up(bytes_of(buffer), plan::kAlignment);
      }
    }
    // Only the first result is compared: kernels may divide a row's sums as they like.
    const plan::Launch& first = *entrants[0].launch;
    result_ = first.addresses.at(std::countr_zero(header_of(first).writes)).buffer;

    constexpr std::int64_t kBytesInChain = 256 << 20;
    constexpr std::int64_t kMoreThanL2 = 96 << 20;
    links_ =
        static_cast<int>(std::clamp<std::int64_t>(kBytesInChain / (tensor_bytes_ + weight_bytes_), 3, 24));
    weight_sets_ = static_cast<int>(
        std::clamp<std::int64_t>(kMoreThanL2 / std::max<std::int64_t>(weight_bytes_, 1), 1, links_));
    memory_ = device.noise(tensor_bytes_ + weight_sets_ * weight_bytes_);
    if (memory_ != nullptr) return;
    weight_sets_ = 1;
    memory_ = device.noise(tensor_bytes_ + weight_bytes_);
  }

  bool fits() const { return memory_ != nullptr; }

  Fingerprint fingerprint(const LoadedLaunch& kernel, DType type) {
    const Frame frame = frame_for(0);
    std::byte* result = frame.buffers[result_];
    Fingerprint sums{};
    auto* on_host = reinterpret_cast<std::byte*>(sums.data());
    device_.device.upload(memory_, on_host, sizeof sums, device_.stream);
    device_.run({.data = result, .bytes = bytes_of(result_), .kind = TuningJob::fill, .seed = 1});
    KernelCall(kernel.function, *kernel.launch, frame).launch(device_.stream);
    const auto kind = type == DType::f16   ? TuningJob::sum_f16
                      : type == DType::f32 ? TuningJob::sum_f32
                                           : TuningJob::sum_bf16;
    device_.run({.data = result,
                 .bytes = bytes_of(result_),
                 .sums = reinterpret_cast<double*>(memory_),
                 .kind = kind});
    device_.device.download(on_host, memory_, sizeof sums, device_.stream);
    return sums;
  }

  double seconds(const LoadedLaunch& kernel, int runs) {
    KernelGraph chain(device_.gpu);
    for (int previous = -1; previous + 1 < links_; ++previous) {
      chain.add(kernel, frame_for((previous + 1) % weight_sets_), std::span(&previous, previous < 0 ? 0 : 1));
    }
    return device_.seconds(chain, runs) / links_;
  }

 private:
  bool is_weight(std::uint32_t buffer) const {
    return block_.buffers[buffer].kind == plan::Buffer::Kind::weight;
  }
  std::int64_t bytes_of(std::uint32_t buffer) const {
    return std::max<std::int64_t>(slots_[block_.buffers[buffer].bytes], 0);
  }

  Frame frame_for(int weight_set) {
    for (const auto& [buffer, offset] : offsets_) {
      buffers_[buffer] =
          memory_ + offset + (is_weight(buffer) ? tensor_bytes_ + weight_set * weight_bytes_ : 0);
    }
    return {slots_, buffers_, device_.stream};
  }

  TuningDevice& device_;
  const plan::Block& block_;
  std::span<const std::int64_t> slots_;
  std::vector<std::byte*> buffers_;
  std::map<std::uint32_t, std::int64_t> offsets_;
  std::uint32_t result_ = 0;
  std::byte* memory_ = nullptr;  // A fingerprint, the tensors, and the sets of weights.
  std::int64_t tensor_bytes_ = round_up(sizeof(Fingerprint), plan::kAlignment);
  std::int64_t weight_bytes_ = 0;
  int links_ = 0;
  int weight_sets_ = 0;
};

}  // namespace

std::vector<double> time_alone(TuningDevice& device, const plan::Block& block,
                               std::span<const std::int64_t> slots, std::span<const Entrant> entrants,
                               DType result) {
  Bench bench(device, block, slots, entrants);
  if (!bench.fits()) return {};

  std::vector<Fingerprint> results;
  std::vector<double> seconds;
  for (const Entrant& entrant : entrants) {
    results.push_back(bench.fingerprint(device.load(entrant), result));
    seconds.push_back(bench.seconds(device.load(entrant), 2));
  }
  // Rounding to an integer can turn the smallest difference into a large one.
  const bool comparable = result == DType::f32 || result == DType::f16 || result == DType::bf16;
  for (size_t i = 0; comparable && i < results.size(); ++i) {
    const auto allies = std::count_if(results.begin(), results.end(),
                                      [&](const Fingerprint& other) { return agree(results[i], other); });
    if (2 * allies <= std::ssize(results)) seconds[i] = INFINITY;
  }

  // The clock drifts as the GPU warms, so the close ones run again, side by side.
  const double best = *std::min_element(seconds.begin(), seconds.end());
  for (size_t i = 0; std::isfinite(best) && i < seconds.size(); ++i) {
    if (seconds[i] < 1.08 * best) seconds[i] = bench.seconds(device.load(entrants[i]), 5);
  }
  return seconds;
}

}  // namespace ingot::cuda
