#include "api/in_flight.h"

namespace ingot::api {
namespace {

// A host that runs far ahead of the GPU would otherwise fill its memory with inputs.
constexpr std::size_t kMostBytesInFlight = std::size_t{1} << 30;
// Enough to keep the GPU busy, however large they are.
constexpr std::size_t kFewestRunsInFlight = 4;

}  // namespace

InFlight::~InFlight() {
  try {
    for (const Entry& entry : pending_) entry.done->wait();
  } catch (const std::exception&) {
    return;  // A device that has failed runs nothing more.
  }
}

void InFlight::release_oldest() {
  bytes_ -= pending_.front().bytes;
  spare_.splice(spare_.begin(), pending_, pending_.begin());
  spare_.front().owner = nullptr;
}

void InFlight::release_finished() {
  while (!pending_.empty() && pending_.front().done->reached()) release_oldest();
}

void InFlight::keep(std::shared_ptr<const void> owner, std::size_t bytes, StreamHandle stream) {
  if (device_.is_host() || device_.is_capturing(stream)) return;
  release_finished();
  if (spare_.empty()) spare_.push_back({device_.create_event(false)});
  Entry& entry = spare_.front();
  entry.done->record(stream);
  entry.owner = std::move(owner);
  entry.bytes = bytes;
  bytes_ += bytes;
  pending_.splice(pending_.end(), spare_, spare_.begin());
  while (bytes_ > kMostBytesInFlight && pending_.size() > kFewestRunsInFlight) {
    pending_.front().done->wait();
    release_oldest();
  }
}

}  // namespace ingot::api
