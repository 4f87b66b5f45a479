// What the fuzzers share.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "ingot/engine.h"

namespace ingot::fuzz {

// Each fuzzer defines it. To return is to pass.
void try_input(std::string_view input);

// Whether `read` took its input. It may refuse it with an Error, but not with a broken invariant, nor with an
// exception of another type.
bool accepts(const std::function<void()>& read);

// Ends the process with a finding.
void expect(bool holds, std::string_view what);

Options on_cpu();

// Runs the engine on inputs of ones, if its steps are small. One with state takes two steps.
void run_if_small(const Engine& engine);

// y = x w, with x of [n, 16] and every weight 1.
const Bytes& small_model();

}  // namespace ingot::fuzz
