#include "builder/tensor_writer.h"

#include <algorithm>

#include "base/parallel.h"
#include "engine/checksum.h"
#include "ir/evaluate.h"

namespace ingot::builder {
namespace {

// For each core: how much is packed at once, before it is written and freed.
constexpr std::size_t kBatchBytes = 4 << 20;

// An initializer that is stored as it is need not be aligned, nor copied.
Array without_gaps(const Array& tensor) { return tensor.is_dense() ? tensor : tensor.dense(); }

}  // namespace

void TensorWriter::for_each_piece(std::span<const std::byte> bytes,
                                  const std::function<void(std::span<const std::byte>)>& use) {
  while (!bytes.empty()) {
    const auto piece = bytes.first(std::min(bytes.size(), kBatchBytes));
    use(piece);
    bytes = bytes.subspan(piece.size());
    read_since_drop_ += piece.size();
    if (read_since_drop_ < kBatchBytes) continue;
    drop_pages_();
    read_since_drop_ = 0;
  }
}

engine::Extent TensorWriter::append(const Array& tensor) {
  const Array dense = without_gaps(tensor);
  const std::span<const std::byte> bytes(dense.data, dense.bytes());
  std::array<std::uint64_t, 3> key = {bytes.size(), 0, 1};
  for_each_piece(bytes, [&](auto piece) {
    key = {key[0], engine::checksum(piece, key[1]), engine::checksum(piece, key[2])};
  });

  const auto [entry, is_new] = written_.try_emplace(key);
  if (is_new) {
    entry->second = {writer_.append({}).offset, bytes.size()};
    for_each_piece(bytes, [&](auto piece) { writer_.put(piece); });
  }
  return entry->second;
}

std::vector<engine::Extent> TensorWriter::append_all(const CompiledPlan& compiled,
                                                     const ProgressHook& progress) {
  const std::vector<std::uint64_t>& sizes = compiled.plan.weight_bytes;
  const std::size_t most_bytes = is_limited_ ? 1 : kBatchBytes * available_cores();
  std::vector<engine::Extent> extents;
  while (extents.size() < sizes.size()) {
    const std::size_t first = extents.size();
    if (progress) progress("packing weights", first, sizes.size());
    std::size_t end = first;
    for (std::size_t bytes = 0; end < sizes.size() && bytes < most_bytes; ++end) bytes += sizes[end];
    Arrays batch(end - first);
    run_in_parallel(batch.size(), [&](std::size_t i) {
      batch[i] = without_gaps(evaluate_constant(compiled.weights[first + i]));
    });
    for (const Array& weight : batch) extents.push_back(append(weight));
  }
  return extents;
}

}  // namespace ingot::builder
