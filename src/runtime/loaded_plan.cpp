#include "runtime/loaded_plan.h"

#include "base/error.h"
#include "base/math.h"
#include "runtime/stopwatch.h"

namespace ingot::runtime {

LoadedPlan::LoadedPlan(Resources& resources, plan::Plan plan, HostWeights weights)
    : resources_(resources), plan_(std::move(plan)) {
  for (const plan::Block& block : plan_.blocks) {
    blocks_.push_back({schedule_buffers(block), std::vector<PlacementCache>(block.stages.size())});
  }
  Stopwatch watch;
  place_weights(std::move(weights));
  costs_.upload = watch.lap();

  std::size_t code_bytes = 0;
  for (const plan::Bytes& code : plan_.code) code_bytes += code.size();
  code_memory_ = resources_.ledger.book(code_bytes, Use::code);
  executable_ = device().load(plan_);
  costs_.code = watch.lap();
}

LoadedPlan::~LoadedPlan() {
  try {
    device().wait_until_idle();  // Runs that were only enqueued still read the weights and the code.
  } catch (const Error&) {
    return;  // A device that has failed runs nothing more.
  }
}

void LoadedPlan::place_weights(HostWeights weights) {
  const std::size_t count = plan_.weight_bytes.size();
  INGOT_ASSERT(weights.addresses.size() == count);
  std::vector<std::size_t> offsets = {0};
  for (const std::uint64_t bytes : plan_.weight_bytes) {
    offsets.push_back(offsets.back() + round_up(static_cast<std::int64_t>(bytes), plan::kAlignment));
  }

  if (device().is_host()) {
    weight_memory_ = resources_.ledger.book(offsets.back(), Use::weights);
    for (const std::byte* address : weights.addresses) weights_.push_back(const_cast<std::byte*>(address));
    weight_owner_ = std::move(weights.owner);
    return;
  }

  weight_memory_ = resources_.ledger.allocate(offsets.back(), Use::weights);
  for (std::size_t i = 0; i < count; ++i) weights_.push_back(weight_memory_->data() + offsets[i]);
  // Weights that follow each other on the host, as they do in an engine file, go in one copy.
  const BorrowedStream stream(resources_);
  for (std::size_t first = 0, last = 0; first < count; first = ++last) {
    const std::byte* from = weights.addresses[first];
    while (last + 1 < count && weights.addresses[last + 1] == from + (offsets[last + 1] - offsets[first])) {
      ++last;
    }
    const std::size_t bytes = offsets[last] - offsets[first] + plan_.weight_bytes[last];
    if (bytes != 0) device().upload(weights_[first], from, bytes, stream.get());
  }
  device().synchronize(stream.get());
}

std::shared_ptr<const Placement> LoadedPlan::placement(std::uint32_t block, std::uint32_t stage,
                                                       Integers slots) const {
  return blocks_[block].placements[stage].get(plan_.blocks[block], buffers(block, stage), slots);
}

}  // namespace ingot::runtime
