#pragma once

#include <array>
#include <functional>
#include <map>
#include <vector>

#include "engine/writer.h"
#include "lower/compile.h"

namespace ingot::builder {

// The most that packing a weight holds under a memory limit, beside the piece that is being written: what it
// reads of the model, and each step that is no view.
std::size_t bytes_to_pack(Value weight);

// Writes each distinct run of bytes once, so that plans for similar devices share their weights. It holds
// little at a time, however large the model.
class TensorWriter {
 public:
  // `drop_pages` takes what has been read of the model out of the resident set. Under a memory limit,
  // weights are packed one at a time.
  TensorWriter(engine::EngineWriter& writer, std::function<void()> drop_pages, bool is_limited = false)
      : writer_(writer), drop_pages_(std::move(drop_pages)), is_limited_(is_limited) {}

  engine::Extent append(const Array& tensor);
  // Packs the weights, on all cores.
  std::vector<engine::Extent> append_all(const CompiledPlan& compiled, const ProgressHook& progress);

 private:
  using Piece = std::span<const std::byte>;

  // The elements in order. A strided tensor is never copied whole.
  void for_each_piece(const Array& tensor, const std::function<void(Piece)>& use);

  engine::EngineWriter& writer_;
  std::function<void()> drop_pages_;
  bool is_limited_;
  std::size_t read_since_drop_ = 0;
  std::map<std::array<std::uint64_t, 3>, engine::Extent> written_;  // By size and two hashes.
};

}  // namespace ingot::builder
