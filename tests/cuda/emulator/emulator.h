// Runs a kernel's PTX on the CPU, so that the GPU's kernels are tested where there is no GPU.
//
// It is stricter than a GPU: it stops at any access that is misaligned or outside its allocation, and at a
// deadlock. Shared memory starts as NaN, and an asynchronous copy's place holds NaN until someone has waited
// for it. Kernels run one after the other and threads in a fixed order, so it finds few races. It knows
// nothing of ptxas, nor of time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string_view>

#pragma GCC visibility push(default)
namespace emulator {

// What would end a GPU's context, or an instruction that is not emulated.
struct Fault : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Region {
  std::uint64_t address = 0;
  std::span<std::byte> bytes;
};

struct Grid {
  unsigned blocks = 1;
  unsigned threads = 1;
  unsigned shared_bytes = 0;
  std::span<const std::byte> parameters;
  // The allocation round an address, or an empty one.
  std::function<Region(std::uint64_t)> find_memory;
};

struct Program;
std::shared_ptr<const Program> parse(std::string_view ptx);
std::size_t parameter_bytes(const Program& program);
std::size_t static_shared_bytes(const Program& program);
void run(const Program& program, const Grid& grid);

}  // namespace emulator
#pragma GCC visibility pop
