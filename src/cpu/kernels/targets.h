// The instruction sets that kernels are built for. It must come before any header of Highway.
#pragma once

#include <cstddef>

// Its assertions are all that would need its library.
#define HWY_IS_DEBUG_BUILD 0

// AVX-512, AVX2, NEON and the portable fallback. Naming those to keep also leaves out the targets that later
// releases of Highway add.
#define HWY_DISABLED_TARGETS                                                                  \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR | HWY_BASELINE_NEON | HWY_BASELINE_SSSE3 | \
     HWY_BASELINE_SSE4))

// The version of a kernel for the instruction set in use. Highway's own dispatch would need its library,
// which takes milliseconds to start, and shares its choice with the rest of the process.
#define INGOT_DISPATCH(function)                                                               \
  ([] {                                                                                        \
    static constexpr decltype(&HWY_STATIC_DISPATCH(function)) kVersions[] = {                  \
        &HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function)}; \
    return kVersions[::ingot::cpu::dispatch_index()];                                          \
  }())

namespace ingot::cpu {

// Into INGOT_DISPATCH's list.
std::size_t dispatch_index();

}  // namespace ingot::cpu
