// The instruction sets that kernels are built for. It must come before any header of Highway.
#pragma once

// AVX-512, AVX2, NEON and the portable fallback. Naming those to keep also leaves out the targets that later
// releases of Highway add.
#define HWY_DISABLED_TARGETS                                                                  \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR | HWY_BASELINE_NEON | HWY_BASELINE_SSSE3 | \
     HWY_BASELINE_SSE4))
