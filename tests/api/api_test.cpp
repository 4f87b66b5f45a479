// The public API, through libingot.so. The model is the format's fixture: x [batch, 24] to y [batch, 24].
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <numeric>

#include "ingot/ingot.h"

namespace ingot {
namespace {

std::vector<float> elements(const TensorView& tensor) {
  return {tensor.as<float>(), tensor.as<float>() + tensor.count()};
}

struct Api : ::testing::Test {
  Api() { std::iota(x.begin(), x.end(), -30.0F); }

  Engine engine = build(INGOT_FIXTURE, {.device = "cpu"});
  Context context = engine.create_context();
  std::vector<float> x = std::vector<float>(72);
  TensorView input{x.data(), DType::f32, {3, 24}};

  std::vector<float> expected() const {
    return elements(engine.create_context().run({{"x", input}}).at("y"));
  }
};

TEST_F(Api, EnqueueWritesToBoundMemory) {
  std::vector<float> y(72);
  context.bind("x", input);
  EXPECT_EQ(context.output_shape("y"), (Shape{3, 24}));
  context.bind("y", TensorView{y.data(), DType::f32, context.output_shape("y")});
  context.enqueue();
  EXPECT_EQ(y, expected());

  context.bind("x", TensorView{x.data(), DType::f32, {2, 24}});
  EXPECT_THROW(context.enqueue(), Error);
}

TEST_F(Api, AnUnboundOutputIsTakenOnce) {
  context.bind("x", input);
  context.enqueue();
  EXPECT_EQ(elements(context.take_output("y")), expected());
  EXPECT_THROW(context.take_output("y"), Error);
}

TEST_F(Api, RunKeepsNoAddress) {
  context.run({{"x", input}});
  EXPECT_THROW(context.enqueue(), Error);
}

TEST_F(Api, LoadsFromUnalignedBytesThatTheCallerThenFrees) {
  const Bytes saved = engine.to_bytes();
  std::vector<char> copy(saved.size + 1);
  std::copy_n(static_cast<const char*>(saved.data), saved.size, &copy[1]);
  const Engine loaded = load(Bytes(&copy[1], saved.size), {.device = "cpu"});
  std::fill(copy.begin(), copy.end(), 0);
  EXPECT_EQ(elements(loaded.create_context().run({{"x", input}}).at("y")), expected());
}

TEST_F(Api, ObjectsMayBeFreedInAnyOrder) {
  Tensor y;
  {
    Context orphan = build(INGOT_FIXTURE, {.device = "cpu", .memory_limit = "64MiB"}).create_context();
    orphan.bind("x", input);
    orphan.enqueue();
    y = orphan.take_output("y");
  }
  EXPECT_EQ(elements(y), expected());
}

TEST_F(Api, ItsOwnOutputsCountAgainstTheLimit) {
  constexpr std::int64_t kRows = 200'000;  // The output takes 20 MiB, and the activations as much again.
  std::vector<float> many(kRows * 24);
  std::copy(x.begin(), x.end(), many.end() - 72);
  Context limited = build(INGOT_FIXTURE, {.device = "cpu", .memory_limit = "32MiB"}).create_context();
  limited.bind("x", TensorView{many.data(), DType::f32, {kRows, 24}});
  limited.enqueue();
  const Tensor y = limited.take_output("y");
  const std::vector<float> last_rows = expected();
  for (int i = 0; i < 72; ++i) EXPECT_NEAR(y.as<float>()[y.count() - 72 + i], last_rows[i], 1e-5);
}

TEST_F(Api, TheCallerCanSupplyTheActivations) {
  alignas(256) std::byte memory[4096];
  trim_memory("cpu");
  context.bind("x", input);
  ASSERT_LE(context.activation_bytes(), sizeof memory);
  context.set_activation_memory(memory, sizeof memory);
  context.enqueue();
  EXPECT_EQ(memory_usage("cpu").arenas, 0);
  EXPECT_EQ(elements(context.take_output("y")), expected());
}

TEST_F(Api, TheCallerCanSupplyAnAllocator) {
  struct Counting final : Allocator {
    void* allocate(std::size_t bytes, std::size_t alignment) override {
      held += bytes;
      return std::aligned_alloc(alignment, bytes);
    }
    void release(void* memory, std::size_t bytes) noexcept override {
      held -= bytes;
      std::free(memory);
    }
    std::size_t held = 0;
  };
  const auto allocator = std::make_shared<Counting>();
  set_allocator(allocator, "cpu");
  expected();
  EXPECT_GT(allocator->held, 0);
  EXPECT_EQ(allocator->held, memory_usage("cpu").arenas);
  set_allocator(nullptr, "cpu");
  EXPECT_EQ(allocator->held, 0);
}

// y = x + w, of one f32 each, with w in a file. Each field is short enough for a length of one byte.
std::string model_with_weights_in(const std::string& file) {
  const auto number = [](int id, char value) { return std::string{static_cast<char>(id << 3), value}; };
  const auto field = [](int id, const std::string& bytes) {
    return std::string{static_cast<char>(id << 3 | 2), static_cast<char>(bytes.size())} + bytes;
  };
  const std::string type = field(2, field(1, number(1, 1) + field(2, field(1, number(1, 1)))));
  const std::string node = field(1, "x") + field(1, "w") + field(2, "y") + field(4, "Add");
  const std::string location = field(13, field(1, "location") + field(2, file)) + number(14, 1);
  const std::string weight = number(1, 1) + number(2, 1) + field(8, "w") + location;
  const std::string graph =
      field(1, node) + field(5, weight) + field(11, field(1, "x") + type) + field(12, field(1, "y") + type);
  return number(1, 8) + field(7, graph) + field(8, number(2, 17));
}

TEST(Partition, FindsTheWeightsBesideTheFileThatBorrowedBytesStandFor) {
  std::string name = ::testing::TempDir() + "ingot-test-XXXXXX";
  const std::filesystem::path folder = mkdtemp(name.data());
  std::ofstream(folder / "w.bin") << std::string(sizeof(float), '\0');
  const std::string onnx = model_with_weights_in("w.bin");
  Bytes model(onnx.data(), onnx.size());
  model.path = folder / "model.onnx";
  EXPECT_TRUE(Partition(model).parts().at(0).is_taken);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace ingot
