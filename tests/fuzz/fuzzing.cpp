#include "fuzz/fuzzing.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <future>

#include "base/array.h"
#include "base/error.h"
#include "ingot/memory.h"
#include "ingot/network.h"

namespace ingot::fuzz {
namespace {

constexpr std::int64_t kFewElements = 1 << 14;
constexpr std::int64_t kLittleWork = 1 << 20;
constexpr std::chrono::milliseconds kLongestRun{100};

bool is_small(const Shape& shape) {
  double count = 1;
  for (const std::int64_t size : shape) count *= static_cast<double>(std::max<std::int64_t>(size, 1));
  return count < kFewElements;
}

bool is_quick(const Engine& engine) {
  const auto is_light = [](const StepInfo& step) {
    return step.flops >= 0 && step.flops < kLittleWork && step.bytes_moved >= 0 &&
           step.bytes_moved < kLittleWork;
  };
  const auto is_small_port = [](const TensorInfo& port) { return is_small(port.typical_shape); };
  const EngineInfo info = engine.info();
  return (info.plans.empty() || std::ranges::all_of(info.plans.front().steps, is_light)) &&
         std::ranges::all_of(engine.inputs(), is_small_port) &&
         std::ranges::all_of(info.outputs, is_small_port);
}

Array ones(DType dtype, const Shape& shape) {
  const double one = 1;
  return Array::from_reals(dtype, shape, {&one, 1});
}

// A loop may be endless.
void run_briefly(Context& context, const std::map<std::string, TensorView>& inputs) {
  std::future<void> run = std::async(std::launch::async, [&] { context.run(inputs); });
  while (run.wait_for(kLongestRun) == std::future_status::timeout) context.cancel();
  run.get();
}

}  // namespace

bool accepts(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    expect(error.code() != Code::internal, error.what());
    return false;
  }
}

void expect(bool holds, std::string_view what) {
  if (holds) return;
  fmt::print(stderr, "FINDING: {}\n", what);
  std::abort();
}

Options on_cpu() { return {.device = "cpu"}; }

void run_if_small(const Engine& engine) {
  if (!is_quick(engine)) return;
  set_memory_limit("24MiB", "cpu");  // A size that is read from data may be vast.
  std::vector<Array> arrays;
  std::map<std::string, TensorView> inputs;
  for (const TensorInfo& input : engine.inputs()) {
    const Array& array = arrays.emplace_back(ones(input.dtype, input.typical_shape));
    inputs[input.name] = {array.data, array.dtype, array.shape};
  }
  Context context = engine.create_context(1);
  run_briefly(context, inputs);
  if (engine.state().empty()) return;
  Context fork = context.fork();
  run_briefly(fork, inputs);
}

const Bytes& small_model() {
  static const Bytes model = [] {
    const Array weights = ones(DType::f32, {16, 16});
    Network network;
    const std::string x = network.add_input("x", DType::f32, {-1, 16}, {"n", ""});
    const std::string w = network.add_constant({{weights.data, weights.dtype, weights.shape}, weights.owner});
    network.add_output(network.add_node({"MatMul", {x, w}, {"y"}}).front());
    return network.to_onnx();
  }();
  return model;
}

}  // namespace ingot::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  ingot::fuzz::try_input({data, size});
  return 0;
}
