#include "runtime/schedule.h"

#include <algorithm>

#include "base/error.h"

namespace ingot::runtime {
namespace {

constexpr std::size_t kCachedPlacements = 32;

}  // namespace

std::vector<StageBuffers> schedule_buffers(const plan::Block& block) {
  // One past each stage's last step. The last stage also takes whatever is used by the block's end.
  std::vector<std::uint32_t> ends;
  for (const plan::Stage& stage : block.stages) {
    const bool has_control = !std::holds_alternative<std::monostate>(stage.control);
    ends.push_back((ends.empty() ? 0 : ends.back()) + stage.steps.size() + (has_control ? 1 : 0));
  }
  const auto stage_of = [&](std::uint32_t step) {
    return std::upper_bound(ends.begin(), ends.end() - 1, step) - ends.begin();
  };

  std::vector<StageBuffers> stages(block.stages.size());
  for (std::uint32_t i = 0; i < block.buffers.size(); ++i) {
    const plan::Buffer& buffer = block.buffers[i];
    const std::size_t last = std::max<std::size_t>(buffer.stage, stage_of(buffer.last_step));
    switch (buffer.kind) {
      case plan::Buffer::Kind::output: stages[buffer.stage].outputs.push_back(i); break;
      case plan::Buffer::Kind::result: stages[last].expired.push_back(i); break;
      case plan::Buffer::Kind::temporary:
        if (last == buffer.stage) {
          stages[last].local.push_back(i);
        } else {
          stages[buffer.stage].lasting.push_back(i);
          stages[last].expired.push_back(i);
        }
        break;
      case plan::Buffer::Kind::status: stages[buffer.stage].status.push_back(i); break;
      case plan::Buffer::Kind::input:
      case plan::Buffer::Kind::weight: break;
    }
  }
  return stages;
}

std::int64_t buffer_bytes(const plan::Buffer& buffer, Integers slots) {
  const std::int64_t bytes = slots[buffer.bytes];
  if (bytes < 0 || bytes > (std::int64_t{1} << 48)) {
    fail(Code::bad_shape,
         "these inputs give a tensor inside the model a size of {} bytes; check their shapes", bytes);
  }
  return bytes;
}

Placement place_locals(const plan::Block& block, const StageBuffers& stage, Integers slots) {
  std::vector<Lifetime> lifetimes;
  lifetimes.reserve(stage.local.size());
  for (const std::uint32_t index : stage.local) {
    const plan::Buffer& buffer = block.buffers[index];
    lifetimes.push_back({buffer_bytes(buffer, slots), buffer.first_step, buffer.last_step});
  }
  return place(lifetimes);
}

std::shared_ptr<const Placement> PlacementCache::get(const plan::Block& block, const StageBuffers& stage,
                                                     Integers slots) {
  Sizes sizes;
  sizes.reserve(stage.local.size());
  for (const std::uint32_t index : stage.local) sizes.push_back(slots[block.buffers[index].bytes]);

  const std::scoped_lock lock(mutex_);
  const auto found = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const Entry& entry) { return entry.sizes == sizes; });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
  } else {
    entries_.push_front({std::move(sizes), std::make_shared<Placement>(place_locals(block, stage, slots))});
    if (entries_.size() > kCachedPlacements) entries_.pop_back();
  }
  return entries_.front().placement;
}

}  // namespace ingot::runtime
