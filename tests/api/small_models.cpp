#include "small_models.h"

#include <algorithm>
#include <random>

namespace ingot::testing {
namespace {

using Names = std::vector<std::string>;

Tensor random_matrix(std::int64_t count, int seed, float deviation) {
  Tensor matrix = Tensor::allocate(DType::f32, {count, kWidth});
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, deviation);
  std::generate_n(matrix.as<float>(), matrix.count(), [&] { return normal(random); });
  return matrix;
}

Network with_input() {
  Network network;
  network.add_input("x", DType::f32, {-1, kWidth}, {"rows"});
  return network;
}

std::vector<TensorInfo> loop_inputs() {
  return {{"iteration", DType::i64}, {"goes on", DType::boolean}, {"state", DType::f32, {-1, kWidth}}};
}

}  // namespace

Tensor weights(int seed) { return random_matrix(kWidth, 1000 + seed, 0.3F); }
Tensor rows(std::int64_t count) { return random_matrix(count, static_cast<int>(count), 1); }

Bytes layers(int seed) {
  Network network = with_input();
  std::string x = "x";
  for (int i = 0; i < 4; ++i) {
    const std::string w = network.add_constant(weights(seed), "w" + std::to_string(i));
    x = network.add("Tanh", {network.add("MatMul", {x, w})});
  }
  network.add_output(network.add("Softmax", {x}), "y");
  return network.to_onnx();
}

Bytes loop_and_selection() {
  Network network = with_input();
  const Attribute body = network.nest(loop_inputs(), [&](const Names& given) {
    const std::string next = network.add("Sin", {given[2]});
    return Names{network.add("Identity", {given[1]}), next, network.add("Neg", {next})};
  });
  const std::string count = network.add_scalar(3, DType::i64);
  const std::string stacked = network.add_node({"Loop", {count, "", "x"}, {"", ""}, {{"body", body}}}).back();
  const std::string flat = network.add("Reshape", {stacked, network.add_integers({-1})});
  const std::string is_kept = network.add("Greater", {flat, network.add_scalar(0)});
  network.add_output(network.add("Compress", {flat, is_kept}), "y");
  return network.to_onnx();
}

Bytes endless_loop() {
  Network network = with_input();
  const auto is_positive = [&](const std::string& x) {
    return network.add("Greater", {network.add("ReduceSum", {x}, {{"keepdims", 0}}), network.add_scalar(0)});
  };
  const Attribute body = network.nest(loop_inputs(), [&](const Names& given) {
    return Names{is_positive(given[2]), network.add("Abs", {given[2]})};
  });
  network.add_output(network.add("Loop", {"", is_positive("x"), "x"}, {{"body", body}}), "y");
  return network.to_onnx();
}

// A Network refuses a rank that it cannot know, so this one is written as protobuf.
Bytes squeeze() {
  const auto number = [](int field, char value) { return std::string{static_cast<char>(field << 3), value}; };
  const auto part = [](int field, const std::string& bytes) {
    return std::string{static_cast<char>(field << 3 | 2), static_cast<char>(bytes.size())} + bytes;
  };
  const std::string shape = part(1, part(2, "rows")) + part(1, number(1, kWidth));
  const std::string input = part(1, "x") + part(2, part(1, number(1, 1) + part(2, shape)));
  const std::string node = part(1, "x") + part(2, "y") + part(4, "Squeeze");
  const std::string graph = part(1, node) + part(11, input) + part(12, part(1, "y"));
  static const std::string model = number(1, 10) + part(7, graph) + part(8, number(2, 21));
  return {model.data(), model.size()};
}

Floats run(Context& context, const Tensor& x) {
  const Tensor y = context.run({{"x", x}}).at("y");
  return {y.as<float>(), y.as<float>() + y.count()};
}

Floats run(const Engine& engine, const Tensor& x) {
  Context context = engine.create_context();
  return run(context, x);
}

void DeviceTest::SetUp() {
  std::string reason;
  if (GetParam() == "cuda" && gpu_count(&reason) == 0) GTEST_SKIP() << "needs a GPU: " << reason;
}

Options DeviceTest::options(const std::string& memory_limit) {
  return {.device = GetParam(), .memory_limit = memory_limit, .effort = 0};
}

}  // namespace ingot::testing
