#include "cpu/kernels/dispatch.h"

#include <atomic>

#include "base/error.h"
#include "cpu/kernels/targets.h"

// Must follow targets.h.
#include <hwy/detect_targets.h>

namespace ingot::cpu {
namespace {

// In the order of INGOT_DISPATCH's list.
constexpr std::string_view kNames[] = {HWY_ARCH_ARM ? "neon" : "portable", "avx2", "avx512"};

// How many of the list this processor can run.
std::size_t count_usable() {
#if HWY_ARCH_X86
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
    return 1;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return has_avx512 ? 3 : 2;
#else
  return 1;
#endif
}

// A build whose flags already demand AVX-512 has no version for AVX2.
bool is_built(std::size_t index) { return index != 1 || (HWY_TARGETS & HWY_AVX2) != 0; }

std::atomic<std::size_t>& chosen() {
  static std::atomic<std::size_t> index = count_usable() - 1;
  return index;
}

}  // namespace

std::size_t dispatch_index() { return chosen().load(std::memory_order_relaxed); }

std::vector<std::string> available_instruction_sets() {
  std::vector<std::string> names;
  for (std::size_t i = count_usable(); i-- > 0;) {
    if (is_built(i)) names.emplace_back(kNames[i]);
  }
  return names;
}

std::string instruction_set() { return std::string(kNames[dispatch_index()]); }

void use_instruction_set(std::string_view name) {
  for (std::size_t i = 0; i < count_usable(); ++i) {
    if (kNames[i] != name || !is_built(i)) continue;
    chosen() = i;
    return;
  }
  fail(Code::bad_argument, "the instruction set '{}' is not available here; choose from {}", name,
       join(available_instruction_sets()));
}

}  // namespace ingot::cpu
