// A fixture that runs each test on every instruction set that this processor has, and on the GPU.
#pragma once

#include "support/testing.h"

namespace ingot::testing {

// The CPU's instruction sets, and "gpu".
std::vector<std::string> machines();
// Also "gpu_tf32", "gpu_f16", and "gpu_f16_mma" and "gpu_f16_fma", which are limited to the kernels of older
// GPUs.
std::vector<std::string> machines_for_products();

// A graph under construction, with the data to feed it.
class Case {
 public:
  // On a GPU, the seed also says which of its candidates each step takes.
  explicit Case(std::uint64_t seed) : seed_(seed), random_(seed) {}

  Graph& graph() { return graph_; }
  std::int64_t between(std::int64_t low, std::int64_t high) { return random_integer(random_, low, high); }
  bool coin() { return between(0, 1) == 1; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[between(0, static_cast<std::int64_t>(choices.size()) - 1)];
  }

  // A size that is known only at run time. Some input must have it as a dimension.
  Dim symbol(std::int64_t value);
  // The same, where the build is told to expect another.
  Dim symbol(std::int64_t value, std::int64_t hint);
  // A constant or a symbol, by chance.
  Dim maybe_symbol(std::int64_t value) { return coin() ? symbol(value) : Dim(value); }

  Value input(const Array& elements) { return input(elements, to_dims(elements.shape)); }
  Value input(const Array& elements, const Dims& shape);
  Value input(const Dims& shape, DType dtype = DType::f32, double deviation = 1);
  // Of that shape, but with its axes in a random order in memory.
  Value shuffled_input(const Dims& shape, DType dtype = DType::f32);
  Value weights(const Sizes& shape, double deviation = 1);

  ::testing::AssertionResult matches(const Values& outputs, double tolerance = 1e-5,
                                     DType precision = DType::f32);

 private:
  std::uint64_t seed_;
  Random random_;
  Graph graph_;
  Sizes symbol_values_;
  Arrays feed_;
};

class KernelTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override;

  static bool runs_in_bf16();
  // Each machine gets seeds of its own, so that together they cover more shapes.
  static void for_seeds(int count, const std::function<void(Case&)>& test);
};

#define INGOT_KERNEL_SUITE(Suite, machines)                        \
  using Suite = KernelTest;                                        \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(machines), \
                           [](const auto& test) { return test.param; })

}  // namespace ingot::testing
