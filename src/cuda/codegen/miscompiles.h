// Faults of NVIDIA's assembler that a cubin shows.
#pragma once

#include <string_view>

namespace ingot::cuda {

// Before release 13.4, ptxas may lose the cache policy of a cp.async whose shared address it holds partly in
// a uniform register. The GPU then stops at an illegal instruction. Which kernels it happens to cannot be
// told from their source. This reads sm_90's encoding, so only kernels for sm_90 give such a policy.
bool has_lost_copy_policy(std::string_view cubin);

}  // namespace ingot::cuda
