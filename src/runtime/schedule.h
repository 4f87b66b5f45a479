// When each buffer of a block comes and goes, and where a stage's temporaries lie for given sizes.
#pragma once

#include <list>
#include <memory>
#include <vector>

#include "base/mutex.h"
#include "runtime/placement.h"
#include "runtime/shapes.h"

namespace ingot::runtime {

// Indices into Block::buffers.
struct StageBuffers {
  std::vector<std::uint32_t> local;    // Temporaries that begin and end here. They share an arena.
  std::vector<std::uint32_t> lasting;  // Temporaries that begin here and outlive the stage.
  std::vector<std::uint32_t> outputs;  // Those first written here.
  std::vector<std::uint32_t> status;
  std::vector<std::uint32_t> expired;  // Lasting temporaries and results that are last used here.
};

std::vector<StageBuffers> schedule_buffers(const plan::Block& block);

// The size of a buffer. Fails if the inputs make it negative or absurd.
std::int64_t buffer_bytes(const plan::Buffer& buffer, Integers slots);

// Offsets for StageBuffers::local, in its order.
Placement place_locals(const plan::Block& block, const StageBuffers& stage, Integers slots);

// One stage's placements for the sizes that were seen last. Safe from any thread.
class PlacementCache {
 public:
  std::shared_ptr<const Placement> get(const plan::Block& block, const StageBuffers& stage, Integers slots);

 private:
  struct Entry {
    Sizes sizes;
    std::shared_ptr<const Placement> placement;
  };
  BriefMutex mutex_;
  std::list<Entry> entries_;  // The most recently used first.
};

}  // namespace ingot::runtime
