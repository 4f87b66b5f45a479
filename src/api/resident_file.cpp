#include "api/resident_file.h"

#include <algorithm>
#include <map>

namespace ingot::api {
namespace {

constexpr int kNoWeight = -1;

// A stretch of the file: one weight, or what lies between two.
struct Stretch {
  engine::Extent extent;
  int weight = kNoWeight;
  std::size_t kept_at = 0;  // Among the bytes that are no weights.
};

// They cover the file, in order. Equal weights share one stretch.
std::vector<Stretch> stretches_of(const engine::EngineFile& file, const engine::StoredPlan& stored) {
  std::map<std::uint64_t, int> weights;  // By offset.
  for (int i = 0; i < std::ssize(stored.weights); ++i) {
    if (stored.weights[i].bytes != 0) weights.emplace(stored.weights[i].offset, i);
  }
  std::vector<Stretch> stretches;
  std::size_t covered = 0;
  std::size_t kept = 0;
  const auto keep_up_to = [&](std::size_t end) {
    stretches.push_back({{covered, end - covered}, kNoWeight, kept});
    kept += end - covered;
  };
  for (const auto& [offset, weight] : weights) {
    if (offset < covered) continue;
    if (offset > covered) keep_up_to(offset);
    stretches.push_back({stored.weights[weight], weight});
    covered = offset + stored.weights[weight].bytes;
  }
  keep_up_to(file.size());  // The manifest, at least.
  return stretches;
}

std::size_t kept_bytes(const std::vector<Stretch>& stretches) {
  return stretches.back().kept_at + stretches.back().extent.bytes;
}

class ResidentBytes final : public ByteSource {
 public:
  ResidentBytes(const engine::EngineFile& file, const engine::StoredPlan& stored,
                std::shared_ptr<const runtime::LoadedPlan> loaded)
      : size_(file.size()),
        stretches_(stretches_of(file, stored)),
        kept_(kept_bytes(stretches_)),
        loaded_(std::move(loaded)) {
    for (const Stretch& stretch : stretches_) {
      if (stretch.weight == kNoWeight)
        file.read_unverified(stretch.extent.offset,
                             std::span(kept_).subspan(stretch.kept_at, stretch.extent.bytes));
    }
  }

  std::size_t size() const override { return size_; }

  void read(std::size_t offset, std::span<std::byte> to) const override {
    const auto start_of = [](const Stretch& stretch) { return stretch.extent.offset; };
    auto stretch = std::prev(std::ranges::upper_bound(stretches_, offset, {}, start_of));
    for (; !to.empty(); ++stretch) {
      const std::size_t skipped = offset - stretch->extent.offset;
      const std::size_t count = std::min(to.size(), stretch->extent.bytes - skipped);
      if (stretch->weight == kNoWeight) {
        std::copy_n(kept_.data() + stretch->kept_at + skipped, count, to.data());
      } else {
        const runtime::BorrowedStream stream(loaded_->resources());
        loaded_->device().download(to.data(), loaded_->weight(stretch->weight) + skipped, count,
                                   stream.get());
      }
      offset += count;
      to = to.subspan(count);
    }
  }

 private:
  std::size_t size_;
  std::vector<Stretch> stretches_;
  std::vector<std::byte> kept_;
  std::shared_ptr<const runtime::LoadedPlan> loaded_;
};

}  // namespace

std::size_t bytes_beside_weights(const engine::EngineFile& file, const engine::StoredPlan& stored) {
  return kept_bytes(stretches_of(file, stored));
}

engine::EngineFile resident_file(const engine::EngineFile& file, const engine::StoredPlan& stored,
                                 std::shared_ptr<const runtime::LoadedPlan> loaded) {
  return file.backed_by(std::make_shared<ResidentBytes>(file, stored, std::move(loaded)));
}

}  // namespace ingot::api
