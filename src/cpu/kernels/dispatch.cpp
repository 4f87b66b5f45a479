#include "cpu/kernels/dispatch.h"

#include "base/error.h"
#include "cpu/kernels/targets.h"

// Must follow targets.h.
#include <hwy/targets.h>

namespace ingot::cpu {
namespace {

std::string name_of(std::int64_t target) {
  if (target == HWY_AVX3) return "avx512";
  if (target == HWY_AVX2) return "avx2";
  return target == HWY_BASELINE_NEON ? "neon" : "portable";
}

// Highway gives a better target a lower bit.
const std::vector<std::int64_t>& available_targets() {
  static const std::vector<std::int64_t> targets = [] {
    std::vector<std::int64_t> found;
    for (std::int64_t bits = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_STATIC_TARGET; bits != 0;
         bits &= bits - 1) {
      found.push_back(bits & -bits);
    }
    return found;
  }();
  return targets;
}

std::size_t chosen = 0;

}  // namespace

std::vector<std::string> available_instruction_sets() {
  std::vector<std::string> names;
  for (const std::int64_t target : available_targets()) names.push_back(name_of(target));
  return names;
}

std::string instruction_set() { return name_of(available_targets()[chosen]); }

void use_instruction_set(std::string_view name) {
  for (std::size_t i = 0; i < available_targets().size(); ++i) {
    if (name_of(available_targets()[i]) != name) continue;
    hwy::SetSupportedTargetsForTest(available_targets()[i]);
    chosen = i;
    return;
  }
  fail(Code::bad_argument, "the instruction set '{}' is not available here; choose from {}", name,
       join(available_instruction_sets()));
}

}  // namespace ingot::cpu
