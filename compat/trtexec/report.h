// What is printed and exported. Each does what the flags ask for.
#pragma once

#include "trtexec/timing.h"

namespace ingot::trtexec {

// Fails on a wrong flag, before any time is spent.
void check_report_flags(const Flags& flags);

void report_layers(const Engine& engine, const Flags& flags);
void report_queries(const Trace& trace, const Flags& flags);
void report_steps(const std::vector<StepTimes>& steps, const Flags& flags);
void report_outputs(const Engine& engine, const Tensors& inputs, const Flags& flags);

}  // namespace ingot::trtexec
