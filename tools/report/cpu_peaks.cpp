#include "report/cpu_peaks.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <thread>

#include "ingot/benchmark.h"
#include "ingot/build.h"
#include "ingot/network.h"
#include "support/stopwatch.h"

namespace ingot::cli {
namespace {

// Each byte is the same, which makes a small normal number of any type.
Tensor patterned(DType dtype, Shape shape) {
  Tensor tensor = Tensor::allocate(dtype, std::move(shape));
  std::memset(tensor.data, 0x3c, tensor.bytes());
  return tensor;
}

double best_seconds(const Engine& engine, const Tensor& x, int threads, double seconds_to_try) {
  Benchmark benchmark(engine, {{"x", x}}, threads);
  double best = benchmark.time();
  for (const Stopwatch watch; watch.seconds() < seconds_to_try;) best = std::min(best, benchmark.time());
  return best;
}

// Of a large product, in a precision as StepInfo names it; or 0 if there is no such product here.
double measure_arithmetic(const std::string& precision, int threads) {
  constexpr std::int64_t kWidth = 1024;
  constexpr std::int64_t kRowsPerThread = 768, kMostThreads = 64;
  const std::int64_t cores = std::clamp<std::int64_t>(std::thread::hardware_concurrency(), 1, kMostThreads);
  const std::int64_t rows = kRowsPerThread * (threads > 0 ? std::min<std::int64_t>(threads, cores) : cores);
  const bool in_bytes = precision == "int8";
  const Tensor x = patterned(in_bytes ? DType::u8 : DType::f32, {rows, kWidth});
  Network network;
  network.add_input("x", x.dtype, x.shape);
  const std::string weights =
      network.add_constant(patterned(in_bytes ? DType::i8 : DType::f32, {kWidth, kWidth}));
  network.add_output(network.add(in_bytes ? "MatMulInteger" : "MatMul", {"x", weights}));
  const Engine engine =
      build(network.to_onnx(), {.device = "cpu", .precision = precision == "bf16" ? "bf16" : "fp32"});
  if (std::ranges::count(engine.info().plans.front().steps, precision, &StepInfo::precision) == 0) return 0;
  return 2.0 * static_cast<double>(rows * kWidth * kWidth) / best_seconds(engine, x, threads, 0.15);
}

// How fast data moves depends on which cache, if any, can hold it all.
class Bandwidths {
 public:
  explicit Bandwidths(int threads) : threads_(threads) {}

  // For the next smaller size that is measured, so that it errs on the fast side.
  double for_data_of(std::int64_t bytes) {
    std::int64_t size = kSmallest;
    while (size < kLargest && 2 * size <= bytes) size *= 2;
    // A write first reads its cache line, so which of the two is faster depends on the machine.
    if (!rates_.contains(size))
      rates_[size] = std::max(measure("Neg", size, 2), measure("ReduceMax", size, 1));
    return rates_[size];
  }

 private:
  static constexpr std::int64_t kSmallest = 512 << 10;  // Below this, the call's own cost would show.
  static constexpr std::int64_t kLargest = 256 << 20;

  double measure(const std::string& op, std::int64_t bytes, int tensors) const {
    const Tensor x = patterned(DType::f32, {bytes / tensors / 4});
    Network network;
    network.add_output(network.add(op, {network.add_input("x", x.dtype, x.shape)}));
    const Engine engine = build(network.to_onnx(), {.device = "cpu"});
    return static_cast<double>(bytes) / best_seconds(engine, x, threads_, 0.03);
  }

  int threads_;
  std::map<std::int64_t, double> rates_;
};

// A step's tensors were written just before it, but between two uses of its weights come all the others.
double peak_bandwidth_of(const OutlineNode& node, std::int64_t all_weights, Bandwidths& bandwidths) {
  const std::int64_t bytes = node.step.bytes_moved / node.calls;
  const std::int64_t weights = std::min(node.weight_bytes, bytes);
  double seconds = static_cast<double>(bytes - weights) / bandwidths.for_data_of(bytes - weights);
  if (weights > 0)
    seconds += static_cast<double>(weights) / bandwidths.for_data_of(node.calls > 1 ? weights : all_weights);
  return seconds > 0 ? static_cast<double>(bytes) / seconds : 0;
}

}  // namespace

void add_cpu_peaks(Outline& outline, int threads) {
  Bandwidths bandwidths(threads);
  std::map<std::string, double> arithmetic;
  for (OutlineNode& node : outline.nodes) {
    if (node.calls == 0) continue;
    StepInfo& step = node.step;
    step.peak_bandwidth =
        peak_bandwidth_of(node, static_cast<std::int64_t>(outline.memory.weights), bandwidths);
    if (step.flops == 0) continue;
    const std::string precision =
        step.precision.empty() ? "fp32" : step.precision.substr(0, step.precision.find(','));
    if (!arithmetic.contains(precision)) arithmetic[precision] = measure_arithmetic(precision, threads);
    step.peak_flops = arithmetic[precision] * node.shortcut;
  }
}

}  // namespace ingot::cli
