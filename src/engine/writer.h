#pragma once

#include <vector>

#include "engine/manifest.h"
#include "engine/sink.h"

namespace ingot::engine {

// Writes an engine file from front to back, holding no more than a chunk of it.
class EngineWriter {
 public:
  explicit EngineWriter(Sink& sink);

  // At the next multiple of plan::kAlignment.
  Extent append(std::span<const std::byte> bytes);
  // Straight after what came last.
  void put(std::span<const std::byte> bytes);
  // Fills in the checksums.
  void finish(Manifest manifest);

 private:
  void pad();
  void emit(std::span<const std::byte> chunk);

  Sink& sink_;
  std::uint64_t size_ = 0;
  std::vector<std::byte> pending_;
  std::vector<std::uint64_t> checksums_;
};

}  // namespace ingot::engine
