// Instructions that only some of the processors with an instruction set have.
#pragma once

#include <cstdint>

namespace ingot::cpu {

enum class Extension : std::uint8_t { none, amx, avx512_bf16, avx512_vnni, avx_vnni, neon_dot_product };

bool can_use(Extension extension);
// For tests and measurements of the kernels that do without. No run may be in progress.
void forbid(Extension extension);
void allow_all_extensions();

}  // namespace ingot::cpu
