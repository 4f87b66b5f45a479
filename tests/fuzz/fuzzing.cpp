#include "fuzz/fuzzing.h"

#include <algorithm>
#include <cstdlib>

#include "base/array.h"
#include "base/error.h"
#include "engine/reader.h"
#include "ingot/network.h"

namespace ingot::fuzz {
namespace {

constexpr std::int64_t kFewBytes = 1 << 14;

bool is_small(const Shape& shape) {
  double count = 1;
  for (const std::int64_t size : shape) count *= static_cast<double>(std::max<std::int64_t>(size, 1));
  return count < kFewBytes;
}

// A loop may be endless, and a size that is read from data may be vast.
bool is_quick(const Engine& engine) {
  const Bytes bytes = engine.to_bytes();
  const engine::EngineFile file({{static_cast<const std::byte*>(bytes.data), bytes.size}}, "the engine");
  const std::vector<engine::StoredPlan>& plans = file.manifest().plans;
  if (plans.empty() || file.plan(plans.front()).blocks.front().stages.size() > 1) return false;
  const auto is_light = [](const StepInfo& step) {
    return step.flops >= 0 && step.flops < kFewBytes && step.bytes_moved >= 0 && step.bytes_moved < kFewBytes;
  };
  const auto is_small_port = [](const TensorInfo& port) { return is_small(port.typical_shape); };
  const EngineInfo info = engine.info();
  return std::ranges::all_of(info.plans.front().steps, is_light) &&
         std::ranges::all_of(info.inputs, is_small_port) && std::ranges::all_of(info.outputs, is_small_port);
}

Array ones(DType dtype, const Shape& shape) {
  const double one = 1;
  return Array::from_reals(dtype, shape, {&one, 1});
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
  std::vector<Array> arrays;
  std::map<std::string, TensorView> inputs;
  for (const TensorInfo& input : engine.inputs()) {
    const Array& array = arrays.emplace_back(ones(input.dtype, input.typical_shape));
    inputs[input.name] = {array.data, array.dtype, array.shape};
  }
  Context context = engine.create_context(1);
  context.run(inputs);
  if (!engine.state().empty()) context.fork().run(inputs);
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
