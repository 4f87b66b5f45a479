#include <algorithm>

#include "cuda/finish.h"
#include "cuda/run/dependencies.h"
#include "cuda/run/launch_format.h"

namespace ingot::cuda {

void keep_branches_apart(plan::Block& block) {
  constexpr int kFurthest = 12;  // In steps. Further costs memory, and gains little.
  std::uint32_t first_step = 0;
  for (const plan::Stage& stage : block.stages) {
    // As if no two buffers shared memory.
    std::vector<std::vector<Access>> accesses(stage.steps.size());
    for (size_t step = 0; step < accesses.size(); ++step) {
      for (const plan::Launch& launch : stage.steps[step].variants) {
        const LaunchHeader header = header_of(launch);
        for (size_t i = 0; i < launch.addresses.size(); ++i) {
          const std::uint32_t buffer = launch.addresses[i].buffer;
          if (block.buffers[buffer].kind != plan::Buffer::Kind::temporary) continue;
          accesses[step].push_back({buffer, buffer, buffer + std::uintptr_t{1}, (header.reads >> i & 1) != 0,
                                    (header.writes >> i & 1) != 0});
        }
      }
    }

    const std::vector<Dependencies> dependencies = find_dependencies(accesses);
    for (int step = 0; step < std::ssize(accesses); ++step) {
      for (int other = std::max(step - kFurthest, 0); other < step; ++other) {
        if ((dependencies[step].ancestors >> (step - other - 1) & 1) != 0) continue;
        for (const Access& access : accesses[other]) {
          std::uint32_t& last = block.buffers[access.buffer].last_step;
          last = std::max(last, first_step + step);
        }
      }
    }
    first_step += stage.steps.size() + 1;
  }
}

}  // namespace ingot::cuda
