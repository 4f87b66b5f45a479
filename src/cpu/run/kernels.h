// What a plan can launch. Each reads its config, cuts the work into tasks, and calls cpu/kernels.
#pragma once

#include "cpu/run/call.h"
#include "cpu/run/launches.h"

namespace ingot::cpu {

void run_map(const Call& call);
void run_scan(const Call& call);
void run_sort(const Call& call);
void run_scatter(const Call& call);

}  // namespace ingot::cpu
