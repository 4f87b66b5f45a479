#include "kernel_test.h"

#include <algorithm>
#include <cstdlib>

#include "cpu/compile/backend.h"
#include "cpu/kernels/dispatch.h"
#include "cpu/run/device.h"
#include "cuda/backend.h"
#include "cuda/run/device.h"
#include "cuda/target.h"
#include "shape/layout.h"

namespace ingot::testing {
namespace {

// That of the running test.
std::string current_machine;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

// Without a GPU, this has the tests compile their kernels for sm_90 and run none.
bool only_compiles() { return std::getenv("INGOT_TEST_COMPILE_ONLY") != nullptr; }

std::string current_target() {
  const std::string target = only_compiles() ? "sm_90" : cuda::device(0).target();
  if (!cuda::Target::parse(target).has_async_copy) return target;
  return target + (current_machine.ends_with("_mma")   ? "-mma"
                   : current_machine.ends_with("_fma") ? "-fma"
                                                       : "");
}

::testing::AssertionResult matches_on_gpu(Graph& graph, const Arrays& feed, double tolerance, DType precision,
                                          int candidate) {
  if (precision == DType::f32 && current_machine.starts_with("gpu_f16")) {
    precision = DType::f16;
    tolerance = std::max(tolerance, 3e-3);
  }
  const bool tf32 = precision == DType::f32 && current_machine == "gpu_tf32";
  if (tf32) tolerance = std::max(tolerance, 3e-3);
  const char* cache = std::getenv("INGOT_CACHE_DIR");
  const std::unique_ptr<Backend> backend = cuda::make_backend({.target = current_target(),
                                                               .precision = precision,
                                                               .cache_folder = cache != nullptr ? cache : "",
                                                               .tf32 = tf32,
                                                               .forced_candidate = candidate});
  if (!only_compiles())
    return matches_reference(graph, *backend, cuda::device(0), {feed, feed}, tolerance,
                             {.precision = precision});
  compile(graph, *backend, {.precision = precision});
  return ::testing::AssertionSuccess();
}

}  // namespace

std::vector<std::string> machines() {
  std::vector<std::string> names = cpu::available_instruction_sets();
  names.emplace_back("gpu");
  return names;
}

std::vector<std::string> machines_for_products() {
  std::vector<std::string> names = machines();
  names.insert(names.end(), {"gpu_tf32", "gpu_f16", "gpu_f16_mma", "gpu_f16_fma"});
  return names;
}

void KernelTest::SetUp() {
  current_machine = GetParam();
  if (!current_machine.starts_with("gpu")) return cpu::use_instruction_set(current_machine);
  std::string reason;
  const bool can_run =
      (only_compiles() || cuda::device_count(&reason) > 0) && cuda::compiler_available(&reason);
  if (!can_run) GTEST_SKIP() << "needs a GPU: " << reason;
}

void KernelTest::TearDown() { cpu::use_instruction_set(cpu::available_instruction_sets().front()); }

bool KernelTest::runs_in_bf16() {
  if (!current_machine.starts_with("gpu")) return true;
  return !only_compiles() && cuda::Target::parse(current_target()).has_bf16();
}

Dim Case::symbol(std::int64_t value) {
  // Kernels are chosen for the hint, and must be right whether or not it is the truth.
  return symbol(value, seed_ % 3 == 0 ? 64 : std::max<std::int64_t>(value, 1));
}

Dim Case::symbol(std::int64_t value, std::int64_t hint) {
  symbol_values_.resize(graph_.symbols().size());
  symbol_values_.push_back(value);
  return graph_.symbols().declare("n", {{.opt = hint}});
}

Value Case::input(const Array& elements, const Dims& shape) {
  feed_.push_back(elements);
  return graph_.add_input(fmt::format("input{}", feed_.size()), {elements.dtype, shape});
}

Value Case::input(const Dims& shape, DType dtype, double deviation) {
  feed_.push_back(random_array(random_, dtype, evaluate(shape, symbol_values_), deviation));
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
  return constant(graph_, random_array(random_, DType::f32, shape, deviation));
}

::testing::AssertionResult Case::matches(const Values& outputs, double tolerance, DType precision) {
  for (const Value output : outputs)
    graph_.add_output(fmt::format("output{}", graph_.outputs.size()), output);
  if (current_machine.starts_with("gpu"))
    return matches_on_gpu(graph_, feed_, tolerance, precision, static_cast<int>(seed_ % 1000));
  return matches_reference(graph_, *cpu::make_backend(precision), cpu::device(), {feed_}, tolerance,
                           {.precision = precision});
}

void KernelTest::for_seeds(int count, const std::function<void(Case&)>& test) {
  // For a longer search than the suite's own.
  const char* factor = std::getenv("INGOT_TEST_SEED_FACTOR");  // NOLINT(concurrency-mt-unsafe)
  if (factor != nullptr) count *= std::stoi(factor);
  if (GetParam().starts_with("gpu")) count = (count + 2) / 3;  // Each case compiles its kernels.
  std::uint64_t first = 0;
  for (const char letter : GetParam()) first = first * 131 + letter;
  for (int i = 0; i < count && !HasFailure(); ++i) {
    SCOPED_TRACE(fmt::format("seed number {}", i));
    Case one(first + i);
    test(one);
  }
}

}  // namespace ingot::testing
