// Networks built in code, and custom operators.
#include <gtest/gtest.h>

#include "ingot/ingot.h"

namespace ingot {
namespace {

using Floats = std::vector<float>;

Tensor tensor_of(Floats values, Shape shape) {
  const auto owner = std::make_shared<Floats>(std::move(values));
  return {{owner->data(), DType::f32, std::move(shape)}, owner};
}

Floats run(const Engine& engine, const Tensor& x) {
  const Tensor y = engine.create_context().run({{engine.inputs()[0].name, x}}).at("y");
  return {y.as<float>(), y.as<float>() + y.count()};
}

template <class Work>
std::string failure_of(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

#define EXPECT_FAILS(work, words) EXPECT_PRED_FORMAT2(testing::IsSubstring, words, failure_of([&] { work; }))

Network dense_layer() {
  Network network;
  const std::string x = network.add_input("x", DType::f32, {-1, 2}, {"batch"});
  const std::string w = network.add_constant(tensor_of({1, 2, 3, -4, -5, -6}, {2, 3}), "w");
  network.add_node({"MatMul", {x, w}, {"product"}});
  network.add_output(network.add("LeakyRelu", {"product"}, {{"alpha", 0.5}}), "y");
  return network;
}

TEST(Network, KnowsShapesWhileBuildingAndRuns) {
  const Network network = dense_layer();
  EXPECT_EQ(network.info("product").shape, (Shape{-1, 3}));
  EXPECT_EQ(network.info("y").axes, (std::vector<std::string>{"batch", "3"}));
  EXPECT_EQ(run(build(network.to_onnx()), tensor_of({1, 0, 0, 1}, {2, 2})), (Floats{1, 2, 3, -2, -2.5, -3}));
}

TEST(Network, ARefusedNodeChangesNothing) {
  Network network = dense_layer();
  EXPECT_FAILS(network.add("MatMul", {"y", "w"}, {}, "second"), "second");
  EXPECT_FAILS(network.add("Relu", {"z"}), "no tensor named 'z'");
  EXPECT_FAILS(network.add("Blur", {"y"}), "not supported");
  EXPECT_FAILS(network.add_node({"Relu", {"x"}, {"w"}}), "already has");
  EXPECT_FAILS(network.redeclare_input("x", "x", {1, 5}), "MatMul");
  EXPECT_FAILS(Network().to_onnx(), "no output");
  EXPECT_EQ(run(build(network.to_onnx()), tensor_of({1, 0}, {1, 2})), (Floats{1, 2, 3}));
}

TEST(Network, ChangesAModel) {
  Network network(dense_layer().to_onnx());
  network.redeclare_input("x", "pixels", {1, 2});
  network.remove_output("y");
  network.add_output(network.add("Neg", {"product"}), "negated");
  EXPECT_EQ(network.info("negated").shape, (Shape{1, 3}));
  const auto outputs = build(network.to_onnx()).create_context().run({{"pixels", tensor_of({0, 1}, {1, 2})}});
  ASSERT_EQ(outputs.size(), 1);
  EXPECT_EQ(outputs.at("negated").as<float>()[2], 6);
}

TEST(Network, RemovesAnAttribute) {
  Network first;
  const std::string x = first.add_input("x", DType::f32, {1, 2});
  first.add_output(first.add_node({"HardSigmoid", {x}, {"y"}, {{"alpha", 0.125}, {"beta", 0.25}}})[0]);
  Network network(first.to_onnx());
  EXPECT_FAILS(network.remove_node_attribute("y", "gamma"), "no attribute 'gamma'");
  network.remove_node_attribute("y", "beta");
  EXPECT_FALSE(network.nodes()[0].attributes.contains("beta"));
  EXPECT_EQ(run(build(network.to_onnx()), tensor_of({0, 2}, {1, 2})), (Floats{0.5, 0.75}));
}

TEST(Network, NestsGraphs) {
  Network network;
  const std::string x = network.add_input("x", DType::f32, {-1});
  TensorInfo carried = network.info(x);
  carried.name.clear();
  std::string inner;
  const Attribute body =
      network.nest({{"", DType::i64}, {"", DType::boolean}, carried}, [&](const auto& given) {
        inner = network.add("Mul", {given[2], x});
        return std::vector{given[1], inner};
      });
  EXPECT_FALSE(network.has(inner));
  network.add_output(network.add("Loop", {network.add_scalar(2, DType::i64), "", x}, {{"body", body}}), "y");
  EXPECT_EQ(run(build(network.to_onnx()), tensor_of({2, 3}, {2})), (Floats{8, 27}));
}

// Repeats each element of a matrix's rows, and gives each row's sum too. It saves what it learnt from shapes.
class Repeat final : public CustomOperator {
 public:
  explicit Repeat(const Attributes& attributes) : times_(attributes.at("times").integers.at(0)) {
    if (attributes.count("width") != 0) width_ = attributes.at("width").integers.at(0);
  }

  std::vector<TensorType> infer(std::vector<TensorType>& inputs) override {
    inputs[0].dtype = DType::f32;
    const auto& shape = inputs[0].shape;
    width_ = shape[1].value();
    return {{DType::f32, {shape[0], shape[1] * times_}}, {DType::f32, {shape[0], 1}}};
  }
  std::optional<Attributes> save() const override { return Attributes{{"times", times_}, {"width", width_}}; }
  std::size_t prepare(const OperatorCall& call) override { return call.inputs[0].bytes(); }

  void run_cpu(const OperatorCall& call) override {
    if (call.inputs[0].shape[0] == 7) throw std::runtime_error("seven is unlucky");
    auto* copy = static_cast<float*>(call.scratch);
    std::copy_n(call.inputs[0].as<float>(), call.inputs[0].count(), copy);
    std::fill_n(call.outputs[1].as<float>(), call.outputs[1].count(), 0.0F);
    for (std::int64_t i = 0; i < call.inputs[0].count(); ++i) {
      std::fill_n(call.outputs[0].as<float>() + i * times_, times_, copy[i]);
      call.outputs[1].as<float>()[i / width_] += copy[i];
    }
  }

 private:
  std::int64_t times_;
  std::int64_t width_ = 0;
};

struct CustomOperators : testing::Test {
  CustomOperators() {
    register_operator("Repeat", [](const Attributes& given) { return std::make_unique<Repeat>(given); });
    const std::string x = network.add("Relu", {network.add_input("x", DType::f32, {-1, 2})});
    const std::string half = network.add("Cast", {x}, {{"to", static_cast<int>(DType::f16)}});
    const auto parts = network.add_node({"test.Repeat", {half}, {"repeated", ""}, {{"times", 2}}});
    network.add_output(network.add("Concat", {parts[1], network.add("Neg", {parts[0]})}, {{"axis", 1}}), "y");
  }

  Network network;
};

TEST_F(CustomOperators, RunBetweenOtherStepsAtAnyShape) {
  EXPECT_EQ(network.info("repeated").shape, (Shape{-1, 4}));
  const Engine engine = load(build(network.to_onnx()).to_bytes());
  Context context = engine.create_context();
  for (const std::int64_t rows : {1, 300, 2}) {
    const Tensor y = context.run({{"x", tensor_of(Floats(2 * rows, 3), {rows, 2})}}).at("y");
    EXPECT_EQ(Floats(y.as<float>() + y.count() - 5, y.as<float>() + y.count()), (Floats{6, -3, -3, -3, -3}));
  }
  const Tensor x = tensor_of({1, 2, -3, 4}, {2, 2});
  EXPECT_EQ(run(engine, x), (Floats{3, -1, -1, -2, -2, 4, 0, 0, -4, -4}));
  EXPECT_TRUE(check(engine, {{"x", x}}).passed);
  const std::vector<StepInfo> steps = Benchmark(engine, {{"x", x}}).profile(1);
  EXPECT_EQ(std::count_if(steps.begin(), steps.end(), [](const StepInfo& at) { return at.name == "Repeat"; }),
            1);
}

TEST_F(CustomOperators, FailuresNameTheOperator) {
  const Engine engine = build(network.to_onnx());
  EXPECT_FAILS(run(engine, tensor_of(Floats(14), {7, 2})), "custom operator 'Repeat': seven is unlucky");
  register_operator("Repeat", nullptr);
  EXPECT_FAILS(load(engine.to_bytes()), "'Repeat', which this process has not registered");
  EXPECT_FAILS(load_operators("/nonexistent.so"), "cannot load operators");
}

TEST(CustomOperator, MayReadASizeFromItsData) {
  struct Positives final : CustomOperator {
    std::vector<TensorType> infer(std::vector<TensorType>& inputs) override {
      return {{DType::f32, {SymbolicSize::read_from(1, inputs[0].shape[0])}}, {DType::i32, {}}};
    }
    void run_cpu(const OperatorCall& call) override {
      const float* x = call.inputs[0].as<float>();
      float* y = call.outputs[0].as<float>();
      *call.outputs[1].as<int>() = static_cast<int>(
          std::copy_if(x, x + call.inputs[0].count(), y, [](float value) { return value > 0; }) - y);
    }
  };
  register_operator("Positives", [](const Attributes&) { return std::make_unique<Positives>(); });
  Network network;
  network.add_output(
      network.add("Neg", {network.add("Positives", {network.add_input("x", DType::f32, {-1})})}), "y");
  const Engine engine = build(network.to_onnx());
  EXPECT_EQ(run(engine, tensor_of({1, -2, 3, 0}, {4})), (Floats{-1, -3}));
  EXPECT_EQ(run(engine, tensor_of({-1}, {1})), Floats());
}

TEST(ScratchLimit, PassesOverKernelsThatNeedMore) {
  Network network;
  const std::string x = network.add_input("x", DType::f32, {1, 64, 56, 56});
  const std::string w = network.add_constant(tensor_of(Floats(64 * 64 * 9, 0.5), {64, 64, 3, 3}));
  network.add_output(network.add("Conv", {x, w}), "y");
  const Engine bounded = build(network.to_onnx(), {.device = "cpu", .scratch_limit = 1024});
  EXPECT_GT(build(network.to_onnx(), {.device = "cpu"}).memory().scratch, 1024);
  EXPECT_LE(bounded.memory().scratch, 1024);
  EXPECT_EQ(run(bounded, tensor_of(Floats(64 * 56 * 56, 1), {1, 64, 56, 56})).back(), 32 * 9);
}

TEST(Network, AnOutputWithAnInputsNameCanBeBound) {
  Network network;
  network.add_output(network.add_input("x", DType::f32, {2}));
  Context context = build(network.to_onnx(), {.device = "cpu"}).create_context();
  const std::vector<float> given = {1, 2};
  std::vector<float> same(2);
  context.bind("x", {given.data(), DType::f32, {2}});
  context.bind_output("x", {same.data(), DType::f32, {2}});
  context.enqueue();
  EXPECT_EQ(same, given);
}

}  // namespace
}  // namespace ingot
