// A CPU does not say how fast it can be, so its peaks are the best that Ingot's own kernels reach on it.
#pragma once

#include "report/report.h"

namespace ingot::cli {

// Measures them, and gives each step of the report its own.
void add_cpu_peaks(Report& report, int threads);

}  // namespace ingot::cli
