#include "engine/writer.h"

#include <algorithm>

#include "engine/checksum.h"
#include "plan/plan.h"

namespace ingot::engine {

EngineWriter::EngineWriter(Sink& sink) : sink_(sink) {
  const Header header;
  put(std::as_bytes(std::span(&header, 1)));
}

void EngineWriter::emit(std::span<const std::byte> chunk) {
  checksums_.push_back(checksum(chunk));
  sink_.write(chunk);
}

void EngineWriter::put(std::span<const std::byte> bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const auto piece = bytes.first(std::min(bytes.size(), kChunkBytes - pending_.size()));
    bytes = bytes.subspan(piece.size());
    if (piece.size() == kChunkBytes) {
      emit(piece);
      continue;
    }
    pending_.insert(pending_.end(), piece.begin(), piece.end());
    if (pending_.size() == kChunkBytes) {
      emit(pending_);
      pending_.clear();
    }
  }
}

void EngineWriter::pad() {
  static constexpr std::array<std::byte, plan::kAlignment> kZeros = {};
  put(std::span(kZeros).first(-size_ % plan::kAlignment));
}

Extent EngineWriter::append(std::span<const std::byte> bytes) {
  pad();
  const Extent extent = {size_, bytes.size()};
  put(bytes);
  return extent;
}

void EngineWriter::finish(Manifest manifest) {
  pad();
  if (!pending_.empty()) emit(pending_);
  manifest.checksums = std::move(checksums_);
  const std::vector<std::byte> encoded = encode_manifest(manifest);
  const Trailer trailer = {{size_, encoded.size()}, checksum(encoded)};
  sink_.write(encoded);
  sink_.write(std::as_bytes(std::span(&trailer, 1)));
}

}  // namespace ingot::engine
