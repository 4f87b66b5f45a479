#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot::cuda {

// A kernel's use of a whole buffer, which lies at [begin, end).
struct Access {
  std::uint32_t buffer = 0;
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  bool reads = false;
  bool writes = false;
};

// Kernels further apart than this always run in order, which keeps the analysis linear.
constexpr int kReorderWindow = 32;

struct Dependencies {
  std::vector<int> direct;  // None follows from the others.
  // Bit i: it depends, directly or not, on the kernel i + 1 places before it.
  std::uint64_t ancestors = 0;
};

// Whether a second run of a kernel leaves what the first did: nothing that it writes is something that it
// reads.
bool is_repeatable(std::span<const Access> kernel);

// What each kernel of a sequence must wait for. Kernels that only write one buffer write different parts.
std::vector<Dependencies> find_dependencies(std::span<const std::vector<Access>> kernels);

}  // namespace ingot::cuda
