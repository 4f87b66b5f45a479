#include "runtime/loaded_plan.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/math.h"
#include "runtime/budget.h"
#include "runtime/byte_size.h"
#include "runtime/custom_steps.h"
#include "runtime/stopwatch.h"

namespace ingot::runtime {

LoadedPlan::LoadedPlan(Resources& resources, plan::Plan plan, HostWeights weights, Allowance allowance)
    : own_resources_(std::move(allowance.part)),
      resources_(own_resources_ ? *own_resources_ : resources),
      plan_(std::move(plan)),
      host_weights_(std::move(weights)) {
  INGOT_ASSERT(host_weights_.file || host_weights_.addresses.size() == plan_.weight_bytes.size());
  fit_to_limit(allowance.is_shared);
  for (const plan::Block& block : plan_.blocks) {
    blocks_.push_back({schedule_buffers(block), std::vector<PlacementCache>(block.stages.size())});
  }
  Stopwatch watch;
  place_weights();
  costs_.upload = watch.lap();

  std::size_t code_bytes = 0;
  for (const plan::Bytes& code : plan_.code) code_bytes += code.size();
  code_memory_ = resources_.ledger.book(code_bytes, Use::code);
  executable_ = load_executable(resources_, streams_weights() ? split_plan_ : plan_);
  costs_.code = watch.lap();
}

LoadedPlan::~LoadedPlan() {
  try {
    device().wait_until_idle();  // Runs that were only enqueued still read the weights and the code.
  } catch (const std::exception&) {
    return;  // A device that has failed runs nothing more.
  }
}

void LoadedPlan::fit_to_limit(bool is_shared) {
  const Resources::Bound bound = resources_.tightest_bound();
  if (bound.limit == 0) return;
  const SmallestLimits smallest = smallest_limits(plan_, device().is_host());
  check_limit(smallest, bound.limit, bound.held);
  resident_limit_ = bound.held + smallest.resident;
  if (is_shared) {
    const std::size_t weights = std::reduce(plan_.weight_bytes.begin(), plan_.weight_bytes.end());
    resident_limit_ = std::max(resident_limit_, bound.held + weights + smallest.streamed);
  }
  if (bound.limit >= resident_limit_) return;

  const Image& image = host_weights_.image;
  if (device().is_host() ? !image.is_file && !host_weights_.file : !image.owner) {
    fail(
        Code::out_of_memory,
        "under a memory limit of {} the weights must be read from the engine's file during each run; load it "
        "from a file, or raise the limit to {}",
        format_byte_size(bound.limit), format_limit(resident_limit_));
  }
  // The process's limit is also for the engines still to come.
  const Streaming streaming = bound.owner == own_resources_.get() && !is_shared
                                  ? choose_streaming(plan_, device().is_host(), bound.limit - bound.held)
                                  : Streaming();
  overlaps_ = streaming.overlaps;
  pieces_ = stream_weights(plan_, streaming);
  split_plan_ = split_into(plan_, pieces_);
}

void LoadedPlan::place_weights() {
  const std::size_t count = plan_.weight_bytes.size();
  if (!host_weights_.checksums.empty() && resources_.tightest_bound().limit == 0) borrow_weights();
  const auto is_borrowed = [&](std::size_t weight) { return shares_weights() && shared_weights_[weight]; };
  std::vector<std::size_t> offsets = {0};
  for (std::size_t i = 0; i < count; ++i) {
    const auto bytes = static_cast<std::int64_t>(is_borrowed(i) ? 0 : plan_.weight_bytes[i]);
    offsets.push_back(offsets.back() + round_up(bytes, plan::kAlignment));
  }

  // Where the rest is streamed, the small weights would keep the whole file's pages in memory.
  const bool reads_in_place = device().is_host() && !streams_weights() && !host_weights_.file;
  weight_memory_ = reads_in_place ? resources_.ledger.book(offsets.back(), Use::weights)
                                  : resources_.ledger.allocate(offsets.back(), Use::weights);
  for (std::size_t i = 0; i < count; ++i) {
    std::byte* const own = reads_in_place ? const_cast<std::byte*>(host_weights_.addresses[i])
                                          : weight_memory_->data() + offsets[i];
    weights_.push_back(is_borrowed(i) ? shared_weights_[i].get() : own);
  }
  if (!reads_in_place) copy_resident_weights(offsets);
  if (shares_weights()) offer_weights();
  if (!reads_in_place && !streams_weights()) host_weights_ = {};
}

WeightKey LoadedPlan::key_of(std::size_t weight) const {
  return {&resources_, host_weights_.checksums[weight], plan_.weight_bytes[weight]};
}

void LoadedPlan::borrow_weights() {
  // A loan keeps all of the lender's weights alive, which a small one is not worth.
  constexpr std::uint64_t kLeastBytes = 64 << 10;
  for (std::size_t i = 0; i < plan_.weight_bytes.size(); ++i)
    shared_weights_.push_back(plan_.weight_bytes[i] < kLeastBytes ? nullptr : borrow_weight(key_of(i)));
  host_weights_.image.drop_pages(host_weights_.image.bytes);
}

void LoadedPlan::offer_weights() {
  const std::shared_ptr<const void> image = device().is_host() ? host_weights_.image.owner : nullptr;
  offered_ = std::make_shared<std::pair<std::shared_ptr<Allocation>, std::shared_ptr<const void>>>(
      weight_memory_, image);
  for (std::size_t i = 0; i < weights_.size(); ++i) {
    if (!shared_weights_[i]) offer_weight(key_of(i), {offered_, weights_[i]});
  }
}

void LoadedPlan::copy_resident_weights(std::span<const std::size_t> offsets) {
  const auto source_of = [&](std::size_t weight) {
    return host_weights_.file ? host_weights_.file->offset_of(weight)
                              : reinterpret_cast<std::uintptr_t>(host_weights_.addresses[weight]);
  };
  // Weights that follow each other at their source, as they do in an engine file, go in one copy.
  struct Run {
    std::size_t first;
    std::size_t bytes;
  };
  std::vector<Run> runs;
  for (std::size_t first = 0, last = 0; first < weights_.size(); first = ++last) {
    while (last + 1 < weights_.size() &&
           source_of(last + 1) == source_of(first) + (offsets[last + 1] - offsets[first]))
      ++last;
    runs.push_back(
        {first, std::min<std::size_t>(offsets[last] + plan_.weight_bytes[last], offsets[last + 1]) -
                    offsets[first]});
  }

  const BorrowedStream stream(resources_);
  if (host_weights_.file) {
    host_weights_.file->read_all([&](std::size_t offset, std::span<const std::byte> piece) {
      for (const auto& [first, bytes] : runs) {
        const std::size_t begin = std::max(offset, source_of(first));
        const std::size_t end = std::min(offset + piece.size(), source_of(first) + bytes);
        if (begin < end)
          device().upload(weights_[first] + (begin - source_of(first)), &piece[begin - offset], end - begin,
                          stream.get());
      }
    });
  } else {
    for (const auto& [first, bytes] : runs) upload(weights_[first], first, bytes, stream.get());
  }
  device().synchronize(stream.get());
}

void LoadedPlan::upload(std::byte* to, std::size_t weight, std::size_t bytes, StreamHandle stream) const {
  if (bytes == 0) return;
  if (host_weights_.file) return host_weights_.file->read(weight, to);
  const std::byte* from = host_weights_.addresses[weight];
  // On the CPU, the pages that were read count against the limit until they are dropped.
  const bool on_host = device().is_host();
  for (std::span<const std::byte> rest(from, bytes); !rest.empty();) {
    const auto part = on_host ? host_weights_.image.first_page_of(rest) : rest;
    device().upload(to + (part.data() - from), part.data(), part.size(), stream);
    if (on_host) host_weights_.image.drop_pages(part);
    rest = rest.subspan(part.size());
  }
}

std::shared_ptr<const Placement> LoadedPlan::placement(std::uint32_t block, std::uint32_t stage,
                                                       Integers slots) const {
  return blocks_[block].placements[stage].get(plan_.blocks[block], buffers(block, stage), slots);
}

void LoadedPlan::launch(std::uint32_t block, std::uint32_t stage, const Frame& frame,
                        std::span<double> seconds) const {
  const auto launch_steps = [&](std::uint32_t index, std::size_t count) {
    if (seconds.empty()) return executable_->launch(block, index, frame);
    executable_->profile(block, index, frame, seconds.first(count));
    seconds = seconds.subspan(count);
  };
  if (block != 0 || !streams_weights()) return launch_steps(stage, seconds.size());
  stream(pieces_[stage], frame, [&](const Piece& piece) { launch_steps(piece.index, piece.steps); });
}

void LoadedPlan::stream(const std::vector<Piece>& pieces, const Frame& frame,
                        const std::function<void(const Piece&)>& launch_piece) const {
  const auto send = [&](const Piece& piece, StreamHandle stream) {
    for (const WeightUpload& weight : piece.uploads)
      upload(frame.buffers[weight.buffer], weight.weight, weight.bytes, stream);
  };
  if (!overlaps_) {
    for (const Piece& piece : pieces) {
      send(piece, frame.stream);
      launch_piece(piece);
    }
    return;
  }

  const BorrowedStream copies(resources_);
  const std::unique_ptr<Event> has_room = device().create_event(false);
  const std::unique_ptr<Event> has_arrived = device().create_event(false);
  has_room->record(frame.stream);
  for (const Piece& piece : pieces) {
    has_room->hold(copies.get());
    send(piece, copies.get());
    has_arrived->record(copies.get());
    // The next piece's weights may take the place of anything that is dead before this one starts.
    has_room->record(frame.stream);
    has_arrived->hold(frame.stream);
    launch_piece(piece);
  }
}

// Only a GPU's weights are ever written again.
std::shared_lock<std::shared_mutex> LoadedPlan::keep_weights() const {
  return device().is_host() ? std::shared_lock<std::shared_mutex>() : std::shared_lock(weights_in_use_);
}

void LoadedPlan::take_weights_of(const LoadedPlan& other) const {
  INGOT_ASSERT(weight_memory_->bytes() == other.weight_memory_->bytes() && !device().is_host());
  const std::unique_lock lock(weights_in_use_);
  device().wait_until_idle();
  const BorrowedStream stream(resources_);
  device().copy(weight_memory_->data(), other.weight_memory_->data(), weight_memory_->bytes(), stream.get());
  device().synchronize(stream.get());
}

void LoadedPlan::refuse_run(std::size_t bytes, const Resources::Bound& bound) const {
  std::size_t needed = bound.held + kHeadroom + bytes;
  if (streams_weights()) {
    // Under a larger limit, more of the weights would be resident.
    if (own_resources_) needed = bound.limit + kSpareShare * bytes;
    if (needed + (std::size_t{1} << 20) >= resident_limit_) needed = resident_limit_ + bytes;
  }
  fail(Code::out_of_memory,
       "these inputs do not fit the memory limit of {}; use smaller ones, or raise it to {}",
       format_byte_size(bound.limit), format_limit(needed));
}

}  // namespace ingot::runtime
