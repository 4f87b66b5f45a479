// Which instruction set the kernels use.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::cpu {

// Those that both this build and this processor have, best first: "avx512", "avx2", "neon", "portable".
std::vector<std::string> available_instruction_sets();
std::string instruction_set();
// For tests and measurements. No run may be in progress.
void use_instruction_set(std::string_view name);

}  // namespace ingot::cpu
