// A CPU does not say how fast it can be, so its peaks are the best that Ingot's own kernels reach on it.
#pragma once

#include "ingot/outline.h"

namespace ingot::cli {

// Measures them, and gives each step its own.
void add_cpu_peaks(Outline& outline, int threads);

}  // namespace ingot::cli
