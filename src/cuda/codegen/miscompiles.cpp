#include "cuda/codegen/miscompiles.h"

#include <cstdint>
#include <cstring>

namespace ingot::cuda {

// The whole file is read as instructions, since a false alarm only costs the policy.
bool has_lost_copy_policy(std::string_view cubin) {
  constexpr std::uint64_t kOpcodeBits = 0xfff;
  constexpr std::uint64_t kCopyToUniformAddress = 0xdae;  // LDGSTS [R + UR]
  std::uint64_t instruction[2] = {};
  for (; cubin.size() >= sizeof instruction; cubin.remove_prefix(sizeof instruction)) {
    std::memcpy(instruction, cubin.data(), sizeof instruction);
    constexpr std::uint64_t kUniformRegisterBits = 0x3f;  // They are 0 if none was allocated.
    if ((instruction[0] & kOpcodeBits) == kCopyToUniformAddress &&
        (instruction[1] & kUniformRegisterBits) == 0)
      return true;
  }
  return false;
}

}  // namespace ingot::cuda
