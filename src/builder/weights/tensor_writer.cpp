#include "builder/weights/tensor_writer.h"

#include <algorithm>
#include <utility>

#include "base/math.h"
#include "base/parallel.h"
#include "engine/checksum.h"
#include "ir/evaluate.h"
#include "ir/ops/sources.h"
#include "ir/ops/views.h"

namespace ingot::builder {
namespace {

constexpr std::size_t kPieceBytes = 4 << 20;  // What is read and written at once.
constexpr std::size_t kBatchBytes =
    16 << 20;  // For each core: what is packed while the batch before is written.

// An initializer that is stored as it is need not be aligned, nor copied.
Array without_gaps(const Array& tensor) { return tensor.is_dense() ? tensor : tensor.dense(); }

std::size_t bytes_of(Value constant) {
  return product(evaluate(constant.shape(), std::span<const std::int64_t>())) * size_of(constant.dtype());
}

}  // namespace

std::size_t bytes_to_pack(Value weight) {
  if (producer<Constant>(weight) != nullptr) return 0;
  std::size_t bytes = 0;
  std::unordered_map<const Node*, Layout> views;
  for (const Node* node : nodes_behind(std::span(&weight.node, 1))) {
    if (node->is(Form::view)) {
      const Value input = node->inputs[0];
      const auto known = views.find(input.node);
      if (auto layout =
              view_of(*node).apply(known != views.end() ? known->second : Layout::dense(input.shape()))) {
        views.emplace(node, *std::move(layout));
        continue;
      }
    }
    for (const Value result : node->outputs()) bytes += bytes_of(result);
  }
  return bytes;
}

void TensorWriter::for_each_piece(const Array& tensor, const std::function<void(Piece)>& use) {
  if (!tensor.is_dense() && tensor.bytes() > kPieceBytes) {
    int axis = 0;
    while (tensor.shape[axis] == 1) ++axis;
    const std::int64_t rows = tensor.shape[axis];
    const auto step = std::max<std::int64_t>(1, kPieceBytes / (tensor.bytes() / rows));
    for (std::int64_t row = 0; row < rows; row += step)
      for_each_piece(tensor.sliced(axis, row, std::min(step, rows - row)), use);
    return;
  }
  const Array dense = without_gaps(tensor);
  for (Piece bytes(dense.data, dense.bytes()); !bytes.empty();) {
    const Piece piece = bytes.first(std::min(bytes.size(), kPieceBytes));
    use(piece);
    bytes = bytes.subspan(piece.size());
    read_since_drop_ += piece.size();
    if (read_since_drop_ < kPieceBytes) continue;
    drop_pages_();
    read_since_drop_ = 0;
  }
}

engine::Extent TensorWriter::append(const Array& tensor) {
  std::array<std::uint64_t, 3> key = {tensor.bytes(), 0, 1};
  for_each_piece(tensor, [&](Piece piece) {
    key = {key[0], engine::checksum(piece, key[1]), engine::checksum(piece, key[2])};
  });

  const auto [entry, is_new] = written_.try_emplace(key);
  if (is_new) {
    entry->second = {writer_.append({}).offset, tensor.bytes()};
    for_each_piece(tensor, [&](Piece piece) { writer_.put(piece); });
  }
  return entry->second;
}

std::vector<engine::Extent> TensorWriter::append_all(const CompiledPlan& compiled,
                                                     const ProgressHook& progress) {
  const std::vector<std::uint64_t>& sizes = compiled.plan.weight_bytes;
  const std::size_t most_bytes = kBatchBytes * available_cores();
  std::vector<engine::Extent> extents;
  Arrays packed;  // Those after the ones that are written.
  while (extents.size() < sizes.size()) {
    if (progress) progress("packing weights", extents.size(), sizes.size());
    const std::size_t first = extents.size() + packed.size();
    if (is_limited_) {
      extents.push_back(append(evaluate_constant(compiled.weights[first])));
      drop_pages_();
      continue;
    }
    std::size_t end = first;
    for (std::size_t bytes = 0; end < sizes.size() && bytes < most_bytes; ++end) bytes += sizes[end];

    const Arrays to_write = std::exchange(packed, Arrays(end - first));
    run_in_parallel(1 + packed.size(), [&](std::size_t job) {
      if (job > 0) {
        packed[job - 1] = without_gaps(evaluate_constant(compiled.weights[first + job - 1]));
        return;
      }
      for (const Array& weight : to_write) extents.push_back(append(weight));
    });
  }
  return extents;
}

}  // namespace ingot::builder
