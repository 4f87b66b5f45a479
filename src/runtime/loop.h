#pragma once

#include "runtime/block_run.h"

namespace ingot::runtime {

// Runs a Repeat's body at most `limit` times. Every result has memory of its own.
std::vector<DeviceTensor> run_loop(const RunState& state, const plan::Repeat& repeat, std::int64_t limit,
                                   std::vector<DeviceTensor> arguments);

}  // namespace ingot::runtime
