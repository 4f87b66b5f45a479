// A fixture that runs each test on every instruction set that this processor has.
#pragma once

#include "cpu/compile/backend.h"
#include "cpu/kernels/dispatch.h"
#include "cpu/run/device.h"
#include "support/testing.h"

namespace ingot::cpu {

// A graph under construction, with the data to feed it.
class Case {
 public:
  explicit Case(std::uint64_t seed) : random_(seed) {}

  Graph& graph() { return graph_; }
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return testing::random_integer(random_, low, high);
  }
  bool coin() { return between(0, 1) == 1; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[between(0, static_cast<std::int64_t>(choices.size()) - 1)];
  }

  // A size that is known only at run time. Some input must have it as a dimension.
  Dim symbol(std::int64_t value);
  // A constant or a symbol, by chance.
  Dim maybe_symbol(std::int64_t value) { return coin() ? symbol(value) : Dim(value); }

  Value input(const Array& elements);
  Value input(const Dims& shape, DType dtype = DType::f32, double deviation = 1);
  // Of that shape, but with its axes in a random order in memory.
  Value shuffled_input(const Dims& shape, DType dtype = DType::f32);
  Value weights(const Sizes& shape, double deviation = 1);

  ::testing::AssertionResult matches(const Values& outputs, double tolerance = 1e-5,
                                     DType precision = DType::f32);

 private:
  testing::Random random_;
  Graph graph_;
  Sizes symbol_values_;
  Arrays feed_;
};

class KernelTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { use_instruction_set(GetParam()); }
  void TearDown() override { use_instruction_set(available_instruction_sets().front()); }

  // Each instruction set gets seeds of its own, so that together they cover more shapes.
  static void for_seeds(int count, const std::function<void(Case&)>& test);
};

#define INGOT_KERNEL_SUITE(Suite)                                                      \
  using Suite = KernelTest;                                                            \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(available_instruction_sets()), \
                           [](const auto& test) { return test.param; })

}  // namespace ingot::cpu
