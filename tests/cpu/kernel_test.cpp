#include "kernel_test.h"

#include <algorithm>
#include <cstdlib>

#include "shape/layout.h"

namespace ingot::cpu {

Dim Case::symbol(std::int64_t value) {
  symbol_values_.resize(graph_.symbols().size());
  symbol_values_.push_back(value);
  return graph_.symbols().declare("n");
}

Value Case::input(const Array& elements) {
  feed_.push_back(elements);
  return graph_.add_input(fmt::format("input{}", feed_.size()), {elements.dtype, to_dims(elements.shape)});
}

Value Case::input(const Dims& shape, DType dtype, double deviation) {
  feed_.push_back(testing::random_array(random_, dtype, evaluate(shape, symbol_values_), deviation));
  return graph_.add_input(fmt::format("input{}", feed_.size()), {dtype, shape});
}

Value Case::shuffled_input(const Dims& shape, DType dtype) {
  AxisOrder order = row_major(static_cast<int>(shape.size()));
  std::shuffle(order.begin(), order.end(), random_);
  Dims stored;
  for (const int axis : order) stored.push_back(shape[axis]);
  return transpose(input(stored, dtype), inverse(order));
}

Value Case::weights(const Sizes& shape, double deviation) {
  return constant(graph_, testing::random_array(random_, DType::f32, shape, deviation));
}

::testing::AssertionResult Case::matches(const Values& outputs, double tolerance, DType precision) {
  for (const Value output : outputs)
    graph_.add_output(fmt::format("output{}", graph_.outputs.size()), output);
  return testing::matches_reference(graph_, *make_backend(precision), device(), {feed_}, tolerance,
                                    {.precision = precision});
}

void KernelTest::for_seeds(int count, const std::function<void(Case&)>& test) {
  // For a longer search than the suite's own.
  const char* factor = std::getenv("INGOT_TEST_SEED_FACTOR");  // NOLINT(concurrency-mt-unsafe)
  if (factor != nullptr) count *= std::stoi(factor);
  std::uint64_t first = 0;
  for (const char letter : GetParam()) first = first * 131 + letter;
  for (int i = 0; i < count && !HasFailure(); ++i) {
    SCOPED_TRACE(fmt::format("seed number {}", i));
    Case one(first + i);
    test(one);
  }
}

}  // namespace ingot::cpu
